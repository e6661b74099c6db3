# SPDX-License-Identifier: BSD-3-Clause
"""Overloads a live weir with IPv4 and IPv6 while reconfiguring, stalling and scraping it.

Fails if a control hello is lost, if memory grows, or if weir's counters disagree with each
other or with the frames that were put on the wire and taken off it.
"""

import argparse
import collections
import contextlib
import http.client
import os
import random
import re
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import frames
import harness
from wire import Wire

# About 26 Mbit/s, into a rate of 4 to 12.
DATA_PPS = 4000
DATA_PER_HELLO = 40
FRAME_SIZES = (90, 600, 1500)
CHANGE_PERIOD_S = 0.5
METRICS_PORT = 9480

# Stalls fall on both sides of the 400 ms after which the kernel forwards in weir's place.
CHANGES_PER_STALL = 20
STALL_MAX_S = 0.8

# Buffers and tables become resident as they are first used, so the first half only warms up.
GROWTH_MAX = 0.02

HELLO_BIT = 1 << 63
ICMPV6, OSPF, NEIGHBOUR_SOLICITATION = 58, 89, 135
HELLOS = (
    lambda n: frames.arp("192.0.2.1", "192.0.2.2", number=n),
    lambda n: frames.udp("192.0.2.1", "192.0.2.2", 49152, 3784, number=n),  # BFD
    lambda n: frames.tcp("2001:db8::1", "2001:db8::2", 49152, 179, number=n),  # BGP
    lambda n: frames.ip("192.0.2.1", "224.0.0.5", OSPF, n.to_bytes(44, "big")),
    lambda n: frames.ip("fe80::1", "ff02::1", ICMPV6,
                        bytes([NEIGHBOUR_SOLICITATION]) + n.to_bytes(23, "big")),
)


def data_frame(rng):
    """A third each: a few heavy flows, many light ones, and sources that never return."""
    host = rng.randrange(rng.choice((4, 500, 1 << 24)))
    if rng.random() < 0.5:
        hosts = f"10.{host >> 16}.{host >> 8 & 255}.{host & 255}", "192.0.2.9"
    else:
        hosts = f"2001:db8::{host >> 16:x}:{host & 0xffff:x}", "2001:db8:1::9"
    return frames.udp(*hosts, size=rng.choice(FRAME_SIZES), tos=host & 2)


class Traffic:
    """Sends at the client and counts at the server, on a thread of its own."""

    def __init__(self, wire, rng):
        self.client, self.server, self.rng = wire.client.raw("c0"), wire.server.raw("s0"), rng
        self.offered = self.delivered = self.hellos = 0
        self.missing_hellos = set()
        self.stop = threading.Event()

    def send_batch(self):
        number = HELLO_BIT | self.hellos
        self.missing_hellos.add(number)
        self.client.send(*(data_frame(self.rng) for _ in range(DATA_PER_HELLO)),
                         HELLOS[self.hellos % len(HELLOS)](number))
        self.hellos += 1
        self.offered += DATA_PER_HELLO + 1

    def collect(self):
        while frame := self.server.receive(timeout=0):
            self.delivered += 1
            if (number := frames.number_of(frame)) & HELLO_BIT:
                self.missing_hellos.remove(number)  # raises on a duplicate
        return self.delivered

    def run(self):
        due = time.monotonic()
        while not self.stop.wait(due - time.monotonic()):
            # After a pause of the whole machine, catching up would overrun the receive ring.
            due = max(due, time.monotonic() - 0.05) + DATA_PER_HELLO / DATA_PPS
            self.send_batch()
            self.collect()


def random_configuration(rng):
    def maybe(text):
        return rng.choice((text, ""))

    key = rng.choice(("flow", "connection", "src-ip", "src-ip/24/64+dst-port"))
    second_shed = maybe("extra")
    lines = [
        "stage add in rx port 0",
        f"stage add thin shed control default by {rng.choice(('packet', 'connection'))}",
        second_shed and 'stage add extra shed control six initial 0.1 match "ip6"',
        f"stage add queue relieve count {rng.choice((1, 8, 1024))} key {key}"
        f" budget {rng.choice((256, 2048, 8192))} {maybe('fair src-ip')} {maybe('codel on')}"
        f" {maybe('newcomers 25%')} {maybe('max-age 50ms')}",
        f"stage add gate valve threshold {rng.choice(('auto', 2, 16))} key {key}",
        f"stage add out tx port 1 rate {rng.randint(4, 12)}mbit",
        f"connect in thin {second_shed} queue gate out",
        rng.choice(("", "isolate thin queue", "isolate gate out",
                    f"parallel lanes width 2 key {key} queue gate")),
    ]
    return "\n".join(lines) + "\n"


def change(weir, path, rng):
    kind = rng.choice(("load", "SIGHUP", "set", "set", "set"))
    if kind == "set":
        weir.ctl(rng.choice((
            f"set shed default {rng.randint(0, 30)}%",
            f"set shed default 1 for {rng.randint(10, 500)}ms",
            f"set stage queue count {rng.randint(1, 64)}",
            f"set stage gate threshold {rng.randint(1, 32)}",
            f"set stage out rate {rng.randint(4, 12)}mbit",
        )))
        return
    # weir may still be reading the file after the last SIGHUP.
    path.with_suffix(".new").write_text(random_configuration(rng))
    path.with_suffix(".new").replace(path)
    if kind == "load":
        weir.ctl(f"load {path}")
    else:
        weir.process.send_signal(signal.SIGHUP)


def stall(weir, rng):
    weir.process.send_signal(signal.SIGSTOP)
    try:
        time.sleep(rng.uniform(0, STALL_MAX_S))
    finally:
        weir.process.send_signal(signal.SIGCONT)


def scrape(wire):
    connection = http.client.HTTPConnection("127.0.0.1", METRICS_PORT, harness.TIMEOUT_S)
    with wire.middle.entered(), contextlib.closing(connection):
        connection.request("GET", "/metrics")
        response = connection.getresponse()
        assert response.status == 200 and b"weir_" in response.read()


def resident_kb(weir):
    status = Path(f"/proc/{weir.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1])


def torment(weir, wire, sender, path, rng, seconds):
    """Returns the number of changes, and the peak of resident memory in each tenth of the run."""
    peaks, changes = collections.defaultdict(int), 0
    start = time.monotonic()
    while (tenth := int(10 * (time.monotonic() - start) / seconds)) < 10 and not sender.done():
        change(weir, path, rng)
        changes += 1
        if changes % CHANGES_PER_STALL == 0:
            stall(weir, rng)
        scrape(wire)
        weir.show(rng.choice(("flows", "workers", "placement", "config")))
        harness.assert_balanced(stats := weir.stats())
        if tenth not in peaks:
            print(f"{10 * tenth:3}%  {stats['received']:10} received {resident_kb(weir):8} kB",
                  file=sys.stderr)
        peaks[tenth] = max(peaks[tenth], resident_kb(weir))
        time.sleep(CHANGE_PERIOD_S)
    return changes, list(peaks.values())


def bypassed(weir):
    """Frames that the kernel forwarded while weir was stalled."""
    return weir.show("port xstats 0")["ports"][0].get("xdp_bypassed", 0)


def judge(traffic, stats, around, peaks):
    half = len(peaks) // 2
    warm_kb, last_kb = max(peaks[:half]), max(peaks[half:])
    drops = ", ".join(f"{reason} {count}" for reason, count in stats["dropped"].items() if count)
    checks = {
        f"hellos: {traffic.hellos} sent, {len(traffic.missing_hellos)} lost":
            not traffic.missing_hellos,
        f"offered {traffic.offered} = received {stats['received']} + missed {stats['missed']}"
        f" + bypassed {around}":
            traffic.offered == stats["received"] + stats["missed"] + around,
        f"delivered {traffic.delivered} = sent {stats['sent']} + bypassed {around}":
            traffic.delivered == stats["sent"] + around,
        f"overloaded: dropped {drops}":
            harness.dropped(stats) > stats["dropped"]["shed"],
        f"peak resident memory: {warm_kb} kB in the first half, {last_kb} kB in the second":
            last_kb <= warm_kb * (1 + GROWTH_MAX),
    }
    for text, passed in checks.items():
        print("ok    " if passed else "FAILED", text)
    return all(checks.values())


def print_kernel_drops(wire):
    """Frames that a veth loses are outside weir's counters, and would fail the sums."""
    for host, interface in wire.ends():
        counters = host.link(interface)["stats64"]
        for way in ("rx", "tx"):
            if lost := counters[way]["dropped"] + counters[way]["errors"]:
                print(f"{interface} lost {lost} in {way}", file=sys.stderr)


def print_surprises(weir):
    for line, count in collections.Counter(weir.stderr.splitlines()).items():
        if not re.search("reloaded|has run its time", line):
            print(f"{count} x {line}", file=sys.stderr)


def soak(cleanup, seconds, seed):
    rng = random.Random(seed)
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    path = folder / "weir.conf"
    path.write_text(random_configuration(rng))
    wire = Wire(cleanup)
    wire.middle.ip("link set lo up")
    name = harness.unique_name()
    cleanup.callback(harness.forget_instance, name)
    options = ["--inline", "m0", "m1", "-c", path, "--nb-cores", 2, "--metrics", METRICS_PORT,
               "--total-num-mbufs", 40000]
    weir = harness.Live(folder, options, name, wire.middle.prefix)
    cleanup.callback(print_surprises, weir)
    cleanup.callback(weir.close)
    weir.wait_until_ready()

    traffic = Traffic(wire, random.Random(seed + 1))
    sender = cleanup.enter_context(ThreadPoolExecutor()).submit(traffic.run)
    cleanup.callback(traffic.stop.set)
    changes, peaks = torment(weir, wire, sender, path, rng, seconds)
    traffic.stop.set()
    sender.result()

    def drained(stats):
        around = bypassed(weir)
        return (stats["received"] + stats["missed"] + around == traffic.offered
                and not stats["held"] and stats["sent"] + around == traffic.collect())

    with contextlib.suppress(AssertionError):  # judge() gives the figures
        weir.wait_for_stats(drained)
    traffic.collect()
    around = bypassed(weir)
    print_kernel_drops(wire)
    print(f"{seconds / 60:g} minutes, seed {seed}: {changes} changes, as many scrapes,"
          f" {changes // CHANGES_PER_STALL} stalls")
    return judge(traffic, weir.stop(), around, peaks)


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("minutes", nargs="?", type=float, default=30, help="default: 30")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.minutes < 0.1:
        parser.error("a soak takes at least 0.1 minutes")
    if os.geteuid() != 0:
        sys.exit("scripts/soak needs root, for network namespaces")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # so that it cleans up
    with contextlib.ExitStack() as cleanup:
        return 0 if soak(cleanup, 60 * args.minutes, args.seed) else 1


if __name__ == "__main__":
    sys.exit(main())
