# SPDX-License-Identifier: BSD-3-Clause
"""Unbound as a server of a chosen capacity, dnsperf as its client, and a flood of queries."""

import random
import re
from typing import NamedTuple

import control
import frames
import harness
import pcap
from wire import CLIENT_IP, SERVER_IP

EXAMPLE = harness.TOP / "docs/examples/dns-server.conf"
QUERY = bytes.fromhex("1234 0100 0001 0000 0000 0000") + b"\3www\7example\0\0\1\0\1"

# The buffer is the one that Unbound's manual suggests for a busy server.
UNBOUND_CONF = f"""
server:
    interface: {SERVER_IP}
    access-control: 0.0.0.0/0 allow
    so-rcvbuf: 4m
    do-ip6: no
    do-daemonize: no
    use-syslog: no
    username: ""
    chroot: ""
    pidfile: ""
    module-config: "iterator"
    local-zone: "." static
    local-data: "www.example. A 192.0.2.80"
"""


def write_files(folder):
    (folder / "unbound.conf").write_text(UNBOUND_CONF)
    (folder / "queries.txt").write_text("www.example. A\n")


def start_unbound(wire, folder, answers_per_s=None):
    write_files(folder)
    env = answers_per_s and control.preloading("slow_server", WEIR_ANSWERS=str(answers_per_s))
    process = wire.server.start("unbound", "-c", folder / "unbound.conf", env=env)
    harness.wait_for(lambda: ":53" in wire.server.run("ss", "-Hlun").stdout, "Unbound to listen")
    return process


class Outcome(NamedTuple):
    asked_per_s: float
    answered_per_s: float
    answered_share: float
    p95_ms: float

    def __str__(self):
        return (f"asked {self.asked_per_s:.0f}/s, answered {self.answered_per_s:.0f}/s "
                f"({self.answered_share:.1%}), p95 {self.p95_ms:.1f} ms")


def ask(client, folder, outstanding, qps=None, seconds=5):
    options = ["-q", outstanding, *(["-Q", round(qps)] if qps else [])]
    report = client.run("dnsperf", "-s", SERVER_IP, "-d", folder / "queries.txt", "-c", 16,
                        "-l", seconds, "-t", 3, "-b", 4096, "-v", *options).stdout
    delays = [float(s) for s in re.findall(r"^> NOERROR \S+ A ([\d.]+)$", report, re.MULTILINE)]
    sent = int(re.search(r"Queries sent:\s+(\d+)", report)[1])
    assert not qps or sent >= 0.9 * qps * seconds, "the machine is too busy to offer the load"
    # The server works on after the last query, for as long as its queue lasts.
    return Outcome(sent / seconds, len(delays) / (seconds + (delays or [0])[-1]),
                   len(delays) / sent, 1000 * harness.percentile(delays or [float("inf")], 95))


# The answers to a flood must leave the server, as they would by a real default route.
ROUTE_BACK = f"route add default via {CLIENT_IP}"


def start_flood(client, interface, folder, qps, seconds):
    """Valid queries from forged sources, in the range that is set aside for benchmarks."""
    rng = random.Random(1)
    forged = (frames.udp(f"198.{rng.choice((18, 19))}.{rng.randrange(256)}.{rng.randrange(256)}",
                         SERVER_IP, rng.randrange(1024, 65536), 53, payload=QUERY)
              for _ in range(2 * qps))
    capture = pcap.write(folder / "flood.pcap", pcap.paced(forged, qps))
    return client.start("tcpreplay", "--quiet", "--timer=nano", f"--intf1={interface}",
                        f"--pps={qps}", f"--pps-multi={1 + qps // 2000}", f"--loop={seconds // 2}",
                        capture)
