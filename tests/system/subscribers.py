# SPDX-License-Identifier: BSD-3-Clause
"""Subscribers' traffic, for the tests of classes and the comparison with HTB and CAKE.

A frame is cut off after 96 bytes, which end with its stream's number and the time it was sent.
"""

import collections
import itertools
import random
import struct

import frames
import harness
import pcap

EF = 46 << 2
WIRE_BYTES = 1024  # of a full frame here
CAPTURED_BYTES = 96

_TAIL = struct.Struct("!IQ")


def addresses(number):
    """A subscriber's IPv4 address, and one in its IPv6 prefix."""
    return f"100.64.{number >> 8}.{number & 255}", f"2001:db8:{number:x}::1"


def nets(number):
    ipv4, ipv6 = addresses(number)
    return f"{ipv4},{ipv6}/48"


def pipeline(relieve, rate="off"):
    return ["stage add in rx port 0", f"stage add q relieve {relieve}",
            "stage add gate valve threshold auto", f"stage add out tx port 1 rate {rate}",
            "connect in q gate out"]


class Traffic:
    def __init__(self, seconds):
        self.seconds = seconds
        self.streams = []  # (name, wire bytes)
        self.offered = collections.Counter()
        self._packets = []
        self._rng = random.Random(1)

    def add(self, name, hosts, bps, n_flows=1, wire_bytes=WIRE_BYTES, tos=0, make=frames.udp,
            port=5000):
        """Adds an even stream to these hosts, over its flows in turn."""
        heads = [make("2001:db8:ffff::1" if ":" in host else "192.0.2.1", host, port + flow,
                      10000 + len(self.streams) % 50000, size=wire_bytes - 24,
                      tos=tos)[:CAPTURED_BYTES - _TAIL.size]
                 for flow, host in zip(range(max(n_flows, len(hosts))), itertools.cycle(hosts))]
        gap_ns, cut_bytes = round(8e9 * wire_bytes / bps), wire_bytes - 24 - CAPTURED_BYTES
        times = range(pcap.EPOCH + self._rng.randrange(gap_ns),
                      pcap.EPOCH + self.seconds * pcap.SECOND, gap_ns)
        number = len(self.streams)
        self._packets += [(time, head + _TAIL.pack(number, time), cut_bytes)
                          for time, head in zip(times, itertools.cycle(heads))]
        self.streams.append((name, wire_bytes))
        self.offered[name] += len(times)

    def packets(self):
        return map(pcap.Packet._make, sorted(self._packets))

    def run(self, replay, lines, *options, warm_up_s=1):
        config = "\n".join(lines)
        result = replay(self.packets(), "-c", "/dev/stdin", *options, input=config)
        return Outcome(self, result.packets, warm_up_s), result


class Outcome:
    """Rates are taken from the end of the warm-up to the end of the traffic."""

    def __init__(self, traffic, delivered, warm_up_s):
        self.offered = traffic.offered
        self.bps = collections.Counter()
        self.delays_ns = collections.defaultdict(list)
        start, end = (pcap.EPOCH + s * pcap.SECOND for s in (warm_up_s, traffic.seconds))
        for left_ns, data, _ in delivered:
            number, sent_ns = _TAIL.unpack_from(data, CAPTURED_BYTES - _TAIL.size)
            name, wire_bytes = traffic.streams[number]
            self.delays_ns[name].append(left_ns - sent_ns)
            if start <= left_ns < end:
                self.bps[name] += 8e9 * wire_bytes / (end - start)

    def lost(self, name):
        return self.offered[name] - len(self.delays_ns[name])

    def p95_ms(self, name):
        return harness.percentile(self.delays_ns[name], 95) / pcap.MS
