# SPDX-License-Identifier: BSD-3-Clause
"""Overloads two live weirs, --inline and --host, while reconfiguring, stalling and scraping them.

Fails if a control hello is lost, if a frame goes round a healthy weir, if memory grows, or if
weir's counters disagree with each other or with the frames that were put on the wire and taken off.
"""

import argparse
import collections
import contextlib
import http.client
import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import frames
import harness
from wire import Cable, Wire
from wrappings import TUNNELS, fragments

# About 26 Mbit/s, into a rate of 4 to 12.
DATA_PPS = 4000
DATA_PER_HELLO = 40
FRAME_SIZES = (90, 600, 1500)
CHANGE_PERIOD_S = 0.5
METRICS_PORT = 9480

# Stalls fall on both sides of the time after which the kernel forwards in weir's place.
CHANGES_PER_STALL = 20
STALL_MAX_TIMEOUTS = 2
CHANGES_PER_REPLUG = 50

# Buffers and tables become resident as they are first used, so the first half only warms up.
GROWTH_MAX = 0.02

HELLO_OVERDUE_S = 3
HELLO_BIT = 1 << 63
EF, MPLS = 46 << 2, 0x8847
ICMPV6, OSPF, NEIGHBOUR_SOLICITATION = 58, 89, 135
HELLOS = (
    lambda n: frames.arp("192.0.2.1", "192.0.2.2", number=n),
    lambda n: frames.udp("192.0.2.1", "192.0.2.2", 49152, 3784, number=n),  # BFD
    lambda n: frames.tcp("2001:db8::1", "2001:db8::2", 49152, 179, number=n),  # BGP
    lambda n: frames.ip("192.0.2.1", "224.0.0.5", OSPF, n.to_bytes(44, "big")),
    lambda n: frames.ip("fe80::1", "ff02::1", ICMPV6,
                        bytes([NEIGHBOUR_SOLICITATION]) + n.to_bytes(23, "big")),
)


def data_frames(rng):
    """A third each: a few heavy flows, many light ones, and sources that never return."""
    host = rng.randrange(rng.choice((4, 500, 1 << 24)))
    if rng.random() < 0.5:
        hosts = f"10.{host >> 16}.{host >> 8 & 255}.{host & 255}", "192.0.2.9"
    else:
        hosts = f"2001:db8::{host >> 16:x}:{host & 0xffff:x}", "2001:db8:1::9"
    kind = rng.random()
    if kind < 0.03:
        pieces = fragments(frames.udp(*hosts, size=3000), rng.randrange(1 << 16), size=1400)
        return rng.sample(pieces, rng.choice((3, 3, 2))) if kind < 0.01 else pieces
    if kind < 0.13:
        return [rng.choice(list(TUNNELS.values()))(frames.udp(*hosts, size=600))]
    return [frames.udp(*hosts, size=rng.choice(FRAME_SIZES), tos=rng.choice((0, 2, EF)))]


class Inline:
    """Where a weir runs. `receivers` see what it has sent or bypassed, and nothing else."""

    name, options = "inline", ["--inline", "m0", "m1"]

    def __init__(self, cleanup):
        self.wire = Wire(cleanup)
        self.host = self.wire.middle

    def receivers(self):
        return [self.wire.server.raw("s0")]

    def replug(self, rng):
        side = rng.randrange(2)
        self.host.ip(f"link del m{side}")
        self.wire.plug(side)
        self.wire.wait_for_links()


class Host:
    name, options = "host", ["--host", "s0"]

    def __init__(self, cleanup):
        self.wire = Cable(cleanup)
        self.host = self.wire.server

    def receivers(self):
        """A socket for one protocol is served after the tc filter."""
        return [self.host.raw("s0", protocol)
                for protocol in (frames.IPV4, frames.IPV6, frames.ARP, MPLS)]

    def replug(self, rng):
        self.host.ip("link del s0")
        self.wire.plug()


class Traffic:
    """Sends at the client and counts at the server, on a thread of its own."""

    def __init__(self, place, rng):
        self.place, self.rng = place, rng
        self.offered = self.delivered = self.hellos = 0
        self.missing_hellos = {}  # when each was sent
        self.events = collections.deque(maxlen=20)  # the latest, with their times
        self.reported = 0
        self.stop = threading.Event()
        self.pause = threading.Lock()
        self.client, self.receivers = None, []
        self.connect()

    def connect(self):
        for end in filter(None, (self.client, *self.receivers)):
            end.sock.close()
        self.client, self.receivers = self.place.wire.client.raw("c0"), self.place.receivers()

    def send_batch(self):
        number = HELLO_BIT | self.hellos
        self.missing_hellos[number] = time.monotonic()
        batch = [frame for _ in range(DATA_PER_HELLO) for frame in data_frames(self.rng)]
        self.client.send(*batch, HELLOS[self.hellos % len(HELLOS)](number))
        self.hellos += 1
        self.offered += len(batch) + 1

    def collect(self):
        for receiver in self.receivers:
            while frame := receiver.receive(timeout=0):
                self.delivered += 1
                if (number := frames.number_of(frame)) & HELLO_BIT:
                    del self.missing_hellos[number]  # raises on a duplicate
        return self.delivered

    def run(self):
        due = time.monotonic()
        while not self.stop.wait(due - time.monotonic()):
            # After a pause of the whole machine, catching up would overrun the receive ring.
            due = max(due, time.monotonic() - 0.05) + DATA_PER_HELLO / DATA_PPS
            with self.pause:
                self.send_batch()
                self.collect()

    def note(self, event):
        self.events.append((time.monotonic(), event))

    def report_overdue(self):
        """Prints the hellos that have newly gone missing, among the events around them."""
        overdue = [(sent, number) for number, sent in self.missing_hellos.copy().items()
                   if number > self.reported and sent < time.monotonic() - HELLO_OVERDUE_S]
        if not overdue:
            return
        self.reported = max(overdue)[1]
        hellos = [(sent, f"overdue: a hello of kind {(number - HELLO_BIT) % len(HELLOS)}")
                  for sent, number in overdue]
        for when, text in sorted([*self.events, *hellos]):
            print(f"{self.place.name:6} {when:.3f} {text}", file=sys.stderr)

    def is_drained(self, stats):
        return (stats["received"] + stats["missed"] + stats["bypassed"] == self.offered
                and not stats["held"] and stats["sent"] + stats["bypassed"] == self.collect())


def random_configuration(rng):
    def maybe(text):
        return rng.choice((text, ""))

    key = rng.choice(("flow", "connection", "src-ip", "src-ip/24/64+dst-port"))
    block, extra, limit = maybe("block"), maybe("extra"), maybe("limit")
    classes = maybe("classes up")
    lines = [
        f"set parser tunnels {rng.choice(('all', 'none'))}"
        f" fragments {rng.choice(('follow', 'follow', 'apart'))}",
        "list add bad 10.128.0.0/10 2001:db8::ff:0/112",
        "class add site rate 6mbit",
        "class add heavy parent site rate 2mbit net 10.0.0.0/31,2001:db8::/127",
        "class add light parent site min 1mbit weight 2 net 10.0.1.0/24",
        "stage add in rx port 0",
        block and "stage add block shed control block initial 100% from bad",
        f"stage add thin shed control default by {rng.choice(('packet', 'connection'))}",
        extra and 'stage add extra shed control six initial 0.1 match "ip6"',
        limit and f"stage add limit police rate 150pps key src-ip keys {rng.choice((64, 4096))}",
        f"stage add queue relieve count {rng.choice((1, 8, 1024))} key {key}"
        f" budget {rng.choice((256, 2048, 8192))} {maybe('fair src-ip')} {maybe('codel on')}"
        f" {maybe('newcomers 25%')} {maybe('max-age 50ms')} {maybe('triage on')} {classes}"
        f" {classes and maybe('priority dscp')}",
        f"stage add gate valve threshold {rng.choice(('auto', 2, 16))} key {key}",
        f"stage add out tx port 1 rate {rng.randint(4, 12)}mbit",
        f"connect in {block} thin {extra} {limit} queue gate out",
        rng.choice(("", "isolate thin queue", "isolate gate out",
                    f"parallel lanes width 2 key {key} queue gate")),
    ]
    return "\n".join(lines) + "\n"


def change(weir, path, rng):
    """Returns what it has done."""
    kind = rng.choice(("load", "SIGHUP", "set", "set", "set"))
    if kind == "set":
        weir.ctl(command := rng.choice((
            f"set shed default {rng.randint(0, 30)}%",
            f"set shed default 1 for {rng.randint(10, 500)}ms",
            f"set stage queue count {rng.randint(1, 64)}",
            f"set stage gate threshold {rng.randint(1, 32)}",
            f"set stage out rate {rng.randint(4, 12)}mbit",
            f"list add bad 10.0.{rng.randrange(2)}.{rng.randrange(256)} for {rng.randint(1, 9)}s",
            f"set class heavy rate {rng.randint(1, 4)}mbit",
        )))
        return command
    # weir may still be reading the file after the last SIGHUP.
    path.with_suffix(".new").write_text(random_configuration(rng))
    path.with_suffix(".new").replace(path)
    if kind == "load":
        weir.ctl(f"load {path}")
    else:
        weir.process.send_signal(signal.SIGHUP)
    return f"{kind}: {'; '.join(filter(None, path.read_text().splitlines()))}"


def stall(weir, seconds):
    """Returns how many frames were bypassed for it."""
    before = weir.stats()["bypassed"]
    weir.process.send_signal(signal.SIGSTOP)
    try:
        time.sleep(seconds)
    finally:
        weir.process.send_signal(signal.SIGCONT)
    weir.wait_for_stats(lambda stats: not stats["bypass"])
    return weir.stats()["bypassed"] - before


def replug(weir, traffic, rng):
    """What a veth loses as it goes is in no counter, so the wire is emptied first."""
    def is_back():
        return (weir.stderr.count(" is back") > returns
                and all(port["link"] == "up" for port in weir.show("port summary all")["ports"]))

    returns = weir.stderr.count(" is back")
    with traffic.pause:
        weir.wait_for_stats(traffic.is_drained, "the wire to be empty")
        traffic.place.replug(rng)
        harness.wait_for(is_back, "weir to take the new interface")
        traffic.connect()


def scrape(host):
    connection = http.client.HTTPConnection("127.0.0.1", METRICS_PORT, harness.TIMEOUT_S)
    with host.entered(), contextlib.closing(connection):
        connection.request("GET", "/metrics")
        response = connection.getresponse()
        assert response.status == 200 and b"weir_" in response.read()


def resident_kb(weir):
    status = Path(f"/proc/{weir.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1])


def torment(weir, traffic, sender, path, rng, args):
    """Returns what it has done, and the peak of resident memory in each tenth of the run."""
    peaks, done = collections.defaultdict(int), collections.Counter()
    start, seconds = time.monotonic(), 60 * args.minutes
    while (tenth := int(10 * (time.monotonic() - start) / seconds)) < 10 and not sender.done():
        traffic.note(change(weir, path, rng))
        done["changes"] += 1
        if done["changes"] % CHANGES_PER_STALL == 0:
            done["stalls"] += 1
            traffic.note("a stall begins")
            done["bypassed in stalls"] += stall(
                weir, rng.uniform(0, STALL_MAX_TIMEOUTS * args.stall_timeout / 1000))
        if done["changes"] % CHANGES_PER_REPLUG == 0:
            done["interfaces made again"] += 1
            replug(weir, traffic, rng)
            traffic.note("an interface is back")
        traffic.report_overdue()
        scrape(traffic.place.host)
        weir.show(rng.choice(("flows", "workers", "placement", "config", "floods", "class")))
        harness.assert_balanced(stats := weir.stats())
        if tenth not in peaks:
            print(f"{traffic.place.name:6} {10 * tenth:3}% {stats['received']:10} received "
                  f"{stats['bypassed'] - done['bypassed in stalls']:6} wrongly bypassed "
                  f"{resident_kb(weir):8} kB", file=sys.stderr)
        peaks[tenth] = max(peaks[tenth], resident_kb(weir))
        time.sleep(CHANGE_PERIOD_S)
    return done, list(peaks.values())


def judge(traffic, stats, done, peaks):
    """Returns each check's text, and whether it passed."""
    half = len(peaks) // 2
    warm_kb, last_kb = max(peaks[:half]), max(peaks[half:])
    around = stats["bypassed"]
    drops = ", ".join(f"{reason} {count}" for reason, count in stats["dropped"].items() if count)
    return {
        f"hellos: {traffic.hellos} sent, {len(traffic.missing_hellos)} lost":
            not traffic.missing_hellos,
        f"bypassed while weir was healthy: {around - done['bypassed in stalls']}":
            around == done["bypassed in stalls"],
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


def print_kernel_drops(wire):
    """Frames that a veth loses are outside weir's counters, and would fail the sums."""
    for host, interface in wire.ends():
        counters = host.link(interface)["stats64"]
        for way in ("rx", "tx"):
            if lost := counters[way]["dropped"] + counters[way]["errors"]:
                print(f"{interface} lost {lost} in {way}", file=sys.stderr)


def print_surprises(weir):
    for line, count in collections.Counter(weir.stderr.splitlines()).items():
        if not re.search("reloaded|has run its time|flood|link (up|down)|has gone|is back", line):
            print(f"{count} x {line}", file=sys.stderr)


def soak(cleanup, place, args):
    rng = random.Random(f"{place.name} {args.seed}")
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    path = folder / "weir.conf"
    path.write_text(random_configuration(rng))
    place.host.ip("link set lo up")
    name = harness.unique_name()
    cleanup.callback(harness.forget_instance, name)
    options = [*place.options, "-c", path, "--nb-cores", 2, "--metrics", METRICS_PORT,
               "--total-num-mbufs", 40000, "--stall-timeout", f"{args.stall_timeout}ms"]
    weir = harness.Live(folder, options, name, place.host.prefix)
    cleanup.callback(print_surprises, weir)
    cleanup.callback(weir.close)
    weir.wait_until_ready()

    traffic = Traffic(place, random.Random(args.seed))
    sender = cleanup.enter_context(ThreadPoolExecutor()).submit(traffic.run)
    cleanup.callback(traffic.stop.set)
    done, peaks = torment(weir, traffic, sender, path, rng, args)
    traffic.stop.set()
    sender.result()
    with contextlib.suppress(AssertionError):  # judge() gives the figures
        weir.wait_for_stats(traffic.is_drained)
    traffic.collect()
    print_kernel_drops(place.wire)
    return done, judge(traffic, weir.stop(), done, peaks)


def run(kind, args):
    with contextlib.ExitStack() as cleanup:
        return soak(cleanup, kind(cleanup), args)


def terminate(*_):
    """So that every process cleans up."""
    for child in multiprocessing.active_children():
        child.terminate()
    sys.exit("terminated")


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("minutes", nargs="?", type=float, default=60, help="default: 60")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--stall-timeout", metavar="MS", type=int, default=400, help="default: 400")
    args = parser.parse_args()
    if args.minutes < 0.1:
        parser.error("a soak takes at least 0.1 minutes")
    if os.geteuid() != 0:
        sys.exit("scripts/soak needs root, for network namespaces")
    signal.signal(signal.SIGTERM, terminate)
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as processes:
        results = list(processes.map(run, (Inline, Host), (args, args)))
    for kind, (done, checks) in zip((Inline, Host), results):
        print(f"--{kind.name}, {args.minutes:g} minutes, seed {args.seed}:",
              ", ".join(f"{count} {what}" for what, count in done.items()))
        for text, passed in checks.items():
            print("ok    " if passed else "FAILED", text)
    return int(not all(all(checks.values()) for _, checks in results))


if __name__ == "__main__":
    sys.exit(main())
