# SPDX-License-Identifier: BSD-3-Clause
"""Generated traffic as bare headers, which is quick enough for floods of a million packets.

A frame is cut off after its headers and has no checksums. Its destination MAC holds its number,
so that a scenario can tell afterwards which packets arrived, and when.
"""

import math
import struct
from typing import Iterable, Iterator, NamedTuple, Sequence

import frames
import pcap

ICMP, ICMPV6, IPV6_FRAGMENT = 1, 58, 44
PSH = 0x08
DONT_FRAGMENT, FIRST_FRAGMENT, LAST_FRAGMENT = 0x4000, 0x2000, 185
OVERHEAD_BYTES = 24

_IPV4 = struct.Struct("!HBBHHHBBH4s4s")
_IPV6 = struct.Struct("!HIHBB16s16s")
_TCP = struct.Struct("!HH8xBBH4x")
_UDP = struct.Struct("!HHH2x")


class Header(NamedTuple):
    src: bytes
    dst: bytes
    proto: int
    sport: int
    dport: int
    length: int  # of the frame, were it IPv4
    ttl: int
    flags: int = 0  # TCP's, or the type of ICMP
    window: int = 0
    tcp_bytes: int = 20
    fragment: int = 0  # IPv4's flags and offset
    dscp: int = 0

    @property
    def frame_bytes(self) -> int:
        return min(self.length + 20, 1514) if len(self.src) == 16 else self.length

    @property
    def wire_bytes(self) -> int:
        return self.frame_bytes + OVERHEAD_BYTES


class Offer(NamedTuple):
    second: float
    kind: str
    header: Header


def _transport(header: Header) -> bytes:
    if header.fragment & 0x1FFF:
        return b""
    if header.proto == frames.TCP:
        return _TCP.pack(header.sport, header.dport, header.tcp_bytes << 2, header.flags,
                         header.window)
    if header.proto == frames.UDP:
        return _UDP.pack(header.sport, header.dport, header.length - 34)
    return bytes([header.flags]) + bytes(7)


def _network(header: Header) -> bytes:
    if len(header.src) == 4:
        return _IPV4.pack(frames.IPV4, 0x45, header.dscp << 2, header.length - 14, 0,
                          header.fragment, header.ttl, header.proto, 0, header.src, header.dst)
    proto, extension = ICMPV6 if header.proto == ICMP else header.proto, b""
    if header.fragment & ~DONT_FRAGMENT:
        place = (header.fragment & 0x1FFF) << 3 | (header.fragment & FIRST_FRAGMENT > 0)
        proto, extension = IPV6_FRAGMENT, struct.pack("!BxH4x", proto, place)
    return _IPV6.pack(frames.IPV6, 6 << 28 | header.dscp << 22, header.frame_bytes - 54, proto,
                      header.ttl, header.src, header.dst) + extension


def time_ns(offer: Offer) -> int:
    return pcap.EPOCH + round(offer.second * pcap.SECOND)


def packets(offers: Iterable[Offer]) -> Iterator[pcap.Packet]:
    """Numbers them from 0."""
    for number, offer in enumerate(offers):
        header = offer.header
        data = (b"\2\0" + number.to_bytes(4, "big") + frames.SRC_MAC + _network(header)
                + _transport(header))
        yield pcap.Packet(time_ns(offer), data, max(header.frame_bytes - len(data), 0))


def number_of(frame: bytes) -> int:
    return int.from_bytes(frame[2:6], "big")


def header_of(packet: pcap.Packet) -> Header:
    """That of an untagged IPv4 frame from a real capture."""
    data = packet.data.ljust(14 + 60 + _TCP.size, b"\0")
    _, first, tos, _, _, fragment, ttl, proto, _, src, dst = _IPV4.unpack_from(data, 12)
    transport = 14 + 4 * (first & 15)
    sport, dport, offset, flags, window = _TCP.unpack_from(data, transport)
    return Header(src, dst, proto, sport, dport, len(packet.data) + packet.cut_bytes, ttl,
                  flags if proto == frames.TCP else data[transport], window, offset >> 4 << 2,
                  fragment, tos >> 2)


class Outcome:
    """What became of the offers from one second on. `delivered` are stamped as they left."""

    def __init__(self, offers: Sequence[Offer], delivered: Iterable[pcap.Packet],
                 from_second: float) -> None:
        self.from_second, self.end_second = from_second, offers[-1].second
        self.offered: dict[str, int] = {}
        self.delays_ms: dict[str, list[float]] = {}
        self.sent_bytes = 0
        for offer in offers:
            if offer.second >= from_second:
                self.offered[offer.kind] = self.offered.get(offer.kind, 0) + 1
        for left_ns, data, cut_bytes in delivered:
            offer = offers[number_of(data)]
            if offer.second >= from_second:
                self.delays_ms.setdefault(offer.kind, []).append(
                    (left_ns - time_ns(offer)) / pcap.MS)
            if from_second <= (left_ns - pcap.EPOCH) / pcap.SECOND < self.end_second:
                self.sent_bytes += len(data) + cut_bytes + OVERHEAD_BYTES

    def count(self, kinds: Iterable[str]) -> int:
        return sum(self.offered.get(kind, 0) for kind in kinds)

    def loss(self, kinds: Sequence[str]) -> float:
        return 1 - sum(len(self.delays_ms.get(kind, ())) for kind in kinds) / self.count(kinds)

    def delay_ms(self, kinds: Sequence[str], share: float) -> float:
        """The delay that this share of the packets that arrived did not exceed."""
        delays = sorted(delay for kind in kinds for delay in self.delays_ms.get(kind, ()))
        return delays[math.ceil(share * len(delays)) - 1] if delays else math.nan

    def link_use(self, mbit: float) -> float:
        return 8 * self.sent_bytes / (self.end_second - self.from_second) / (mbit * 1e6)
