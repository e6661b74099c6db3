# SPDX-License-Identifier: BSD-3-Clause
"""Floods and the traffic that must survive them, for the tests and the comparison with qdiscs.

Only the first 64 bytes of a frame are captured, which keeps large scenarios quick.
"""

import collections
import itertools
import random
import socket

import frames
import harness
import offers
import pcap

FRAME_BYTES = 1000


def link_pps(mbit):
    return mbit * 1e6 / 8 / (FRAME_BYTES + offers.OVERHEAD_BYTES)


def one_flow():
    return itertools.repeat(("198.51.100.1", 1024))


def many_ports():
    return itertools.cycle(("198.51.100.1", 1024 + port) for port in range(500))


def random_sources(seed=1):
    rng = random.Random(seed)
    while True:
        yield socket.inet_ntoa(rng.randbytes(4)), rng.randrange(1024, 65536)


class Scenario:
    """Numbered packets, each of a named kind."""

    def __init__(self, seconds):
        self.seconds = seconds
        self.offered = []  # (kind, packet), by number
        self._rng = random.Random(1)
        self._hosts = (f"10.1.{n // 250}.{n % 250 + 1}" for n in itertools.count())

    def add(self, kind, sources, pps, start_s=0.0, make=frames.udp):
        """Adds a stream. `sources` gives each packet's address and port."""
        start_ns = pcap.EPOCH + round((start_s + self._rng.random() / pps) * pcap.SECOND)
        numbers = range(len(self.offered), len(self.offered) + int(pps * (self.seconds - start_s)))
        made = (make(src, sport=sport, number=n) for n, (src, sport) in zip(numbers, sources))
        self.offered += ((kind, pcap.Packet(time_ns, data, FRAME_BYTES - len(data)))
                         for time_ns, data, _ in pcap.paced(made, pps, start_ns))
        return self

    def add_flows(self, kind, count, pps, **options):
        """Adds steady flows, each from a host of its own."""
        for host in itertools.islice(self._hosts, count):
            self.add(kind, itertools.repeat((host, 5000)), pps, **options)
        return self

    def packets(self):
        return sorted(packet for _, packet in self.offered)

    def outcome(self, delivered):
        """`delivered` is the packets that left, stamped with when they did."""
        return Outcome(self, {frames.number_of(data): time_ns for time_ns, data, _ in delivered})


class Outcome:
    def __init__(self, scenario, left_ns):
        self.left_ns = left_ns
        self.scenario = scenario
        self.offered = collections.Counter(kind for kind, _ in scenario.offered)
        self.delays_ms = collections.defaultdict(list)
        for number, time_ns in left_ns.items():
            kind, packet = scenario.offered[number]
            self.delays_ms[kind].append((time_ns - packet.time_ns) / pcap.MS)

    def loss(self, kind):
        return 1 - len(self.delays_ms[kind]) / self.offered[kind]

    def p99_ms(self, kind):
        return harness.percentile(self.delays_ms[kind], 99)

    def link_use(self, mbit, start_s=0.0):
        """The share of the link that was used while traffic was offered."""
        start_ns, end_ns = (pcap.EPOCH + seconds * pcap.SECOND
                            for seconds in (start_s, self.scenario.seconds))
        sent = sum(start_ns <= time_ns < end_ns for time_ns in self.left_ns.values())
        return sent / (link_pps(mbit) * (self.scenario.seconds - start_s))

    def last_packet_loss(self):
        """The share of sources whose last packet never left."""
        last = {frames.flow_of(packet.data): number
                for number, (_, packet) in enumerate(self.scenario.offered)}
        return sum(number not in self.left_ns for number in last.values()) / len(last)


def telemetry(seconds):
    """Sensors whose newest reading matters most, at three times a 10 Mbit/s link."""
    return Scenario(seconds).add_flows("busy", 4, 850).add_flows("quiet", 16, 10)
