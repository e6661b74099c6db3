# SPDX-License-Identifier: BSD-3-Clause
"""Builds Ethernet frames with valid checksums, and takes those same frames apart.

Addresses are text and choose the IP version. A frame may carry a number, which lets a
scenario tell afterwards which packets arrived and how long each one took.
"""

import socket
import struct
from typing import NamedTuple, Sequence

IPV4, ARP, VLAN, IPV6 = 0x0800, 0x0806, 0x8100, 0x86DD
TCP, UDP = 6, 17
FIN, SYN, RST, ACK = 0x01, 0x02, 0x04, 0x10

SRC_MAC = bytes.fromhex("020000000001")
DST_MAC = bytes.fromhex("020000000002")
BROADCAST = b"\xff" * 6


class Flow(NamedTuple):
    src: str
    dst: str
    sport: int
    dport: int


def address(text: str) -> bytes:
    return socket.inet_pton(socket.AF_INET6 if ":" in text else socket.AF_INET, text)


def checksum(data: bytes) -> bytes:
    # 2**16 is 1 modulo 0xffff, so the remainder is the one's complement sum of the words.
    total = int.from_bytes(data + bytes(len(data) % 2), "big") % 0xFFFF
    return (0xFFFF - total).to_bytes(2, "big")


def ethernet(ether_type: int, payload: bytes, vlans: Sequence[int] = (),
             src: bytes = SRC_MAC, dst: bytes = DST_MAC) -> bytes:
    tags = b"".join(struct.pack("!HH", VLAN, vlan) for vlan in vlans)
    return dst + src + tags + struct.pack("!H", ether_type) + payload


def ip(src: str, dst: str, protocol: int, payload: bytes, tos: int = 0,
       vlans: Sequence[int] = ()) -> bytes:
    """A whole frame around the payload of an IP packet."""
    addresses = address(src) + address(dst)
    if ":" in src:
        fixed = struct.pack("!IHBB", 6 << 28 | tos << 20, len(payload), protocol, 64)
        return ethernet(IPV6, fixed + addresses + payload, vlans)
    fixed = struct.pack("!BBHHHBB", 0x45, tos, 20 + len(payload), 0, 0, 64, protocol)
    return ethernet(IPV4, fixed + checksum(fixed + addresses) + addresses + payload, vlans)


def _body(src: str, header_bytes: int, payload: bytes, number: int | None, size: int) -> bytes:
    tail = b"" if number is None else number.to_bytes(8, "big")
    headers = 14 + (40 if ":" in src else 20) + header_bytes
    return payload.ljust(size - headers - len(tail), b"\0") + tail


def _transport_checksum(src: str, dst: str, protocol: int, segment: bytes) -> bytes:
    pseudo_header = address(src) + address(dst) + struct.pack("!HH", protocol, len(segment))
    return checksum(pseudo_header + segment)


def udp(src: str = "10.0.0.1", dst: str = "10.0.1.1", sport: int = 1000, dport: int = 2000, *,
        payload: bytes = b"", number: int | None = None, size: int = 64, tos: int = 0,
        vlans: Sequence[int] = ()) -> bytes:
    """A frame of at least `size` bytes, VLAN tags aside. The number fills its last eight."""
    body = _body(src, 8, payload, number, size)
    fixed = struct.pack("!HHH", sport, dport, 8 + len(body))
    check = _transport_checksum(src, dst, UDP, fixed + bytes(2) + body)
    return ip(src, dst, UDP, fixed + check + body, tos, vlans)


def tcp(src: str = "10.0.0.1", dst: str = "10.0.1.1", sport: int = 1000, dport: int = 2000, *,
        flags: int = ACK, seq: int = 0, ack: int = 0, payload: bytes = b"",
        number: int | None = None, size: int = 64, tos: int = 0,
        vlans: Sequence[int] = ()) -> bytes:
    """As udp()."""
    rest = bytes(2) + _body(src, 20, payload, number, size)
    fixed = struct.pack("!HHIIBBH", sport, dport, seq, ack, 5 << 4, flags, 0xFFFF)
    check = _transport_checksum(src, dst, TCP, fixed + bytes(2) + rest)
    return ip(src, dst, TCP, fixed + check + rest, tos, vlans)


def arp(src: str = "10.0.0.1", dst: str = "10.0.0.2", *, number: int = 0) -> bytes:
    """A request of 60 bytes. The number lies in its padding."""
    request = struct.pack("!HHBBH6s4s6s4s", 1, IPV4, 6, 4, 1, SRC_MAC, address(src), bytes(6),
                          address(dst))
    return ethernet(ARP, request + number.to_bytes(18, "big"), dst=BROADCAST)


def number_of(frame: bytes) -> int:
    return int.from_bytes(frame[-8:], "big")


def _network(frame: bytes) -> tuple[int, bytes]:
    offset = 12
    while (ether_type := int.from_bytes(frame[offset:offset + 2], "big")) == VLAN:
        offset += 4
    return ether_type, frame[offset + 2:]


def is_arp(frame: bytes) -> bool:
    return _network(frame)[0] == ARP


def flow_of(frame: bytes) -> Flow:
    """The addresses and ports of a frame that udp() or tcp() made."""
    ether_type, packet = _network(frame)
    family, layout = ((socket.AF_INET6, "!8x16s16sHH") if ether_type == IPV6
                      else (socket.AF_INET, "!12x4s4sHH"))
    src, dst, sport, dport = struct.unpack_from(layout, packet)
    return Flow(socket.inet_ntop(family, src), socket.inet_ntop(family, dst), sport, dport)
