# SPDX-License-Identifier: BSD-3-Clause
"""Fragments, tunnels, tags and ICMP errors around the untagged frames that frames.py builds."""

import itertools
import socket
import struct

import frames
import harness
import pcap
from frames import IPV4, IPV6, ethernet

ENDS4, ENDS6 = ("198.51.100.1", "198.51.100.2"), ("2001:db8:e::1", "2001:db8:e::2")


def is_ipv6(frame):
    return frame[14] >> 4 == 6


def fragments(frame, number, size=1480, extension=False):
    """With `extension`, IPv6 gets a header of options before the fragment header."""
    header_end = 54 if is_ipv6(frame) else 34
    data, made = frame[header_end:], []
    for start in range(0, len(data), size):
        part, more = data[start:start + size], start + size < len(data)
        if is_ipv6(frame):
            part = (bytes([44, 0, 1, 4, 0, 0, 0, 0]) * extension +
                    struct.pack("!BxHI", frame[20], start | more, number) + part)
            header = struct.pack("!4sHB", frame[14:18], len(part), 0 if extension else 44)
            made.append(frame[:14] + header + frame[21:54] + part)
        else:
            fixed = struct.pack("!2sHHH2s", frame[14:16], 20 + len(part), number & 0xFFFF,
                                more << 13 | start // 8, frame[22:24])
            made.append(frame[:14] + fixed + frames.checksum(fixed + frame[26:34]) + frame[26:34] +
                        part)
    return made


def icmp_error(frame, icmp_type, code=0, quoted_bytes=None):
    """From a router to the frame's source."""
    source = socket.inet_ntop(*((socket.AF_INET6, frame[22:38]) if is_ipv6(frame)
                                else (socket.AF_INET, frame[26:30])))
    router, protocol, quoted = (("2001:db8:9::9", 58, 128) if is_ipv6(frame)
                                else ("203.0.113.9", 1, 28))
    return frames.ip(router, source, protocol,
                     bytes([icmp_type, code]) + bytes(6) + frame[14:14 + (quoted_bytes or quoted)])


def _udp(port, header, payload, ends=ENDS4):
    return frames.udp(*ends, 49152, port, payload=bytes.fromhex(header) + payload)


def _gre(header, payload, ends=ENDS4):
    return frames.ip(*ends, 47, bytes.fromhex(header) + payload)


def _gtp(flags, rest, frame):
    length = len(bytes.fromhex(rest)) + len(frame) - 14
    return _udp(2152, f"{flags} ff {length:04x} 00000007 {rest}", frame[14:])


def _labels(rest):
    return ethernet(0x8847, bytes.fromhex("00010040 00020140") + rest)


# By the name in `set parser`, and a variant.
TUNNELS = {
    "vxlan": lambda f: _udp(4789, "08000000 00000100", f),
    "vxlan over IPv6": lambda f: _udp(4789, "08000000 00000100", f, ENDS6),
    "vxlan with GPE": lambda f: _udp(4790, f"0c00000{1 + is_ipv6(f)} 00000100", f[14:]),
    "vxlan with a tag inside": lambda f: _udp(4789, "08000000 00000100", TAGS["802.1Q"](f)),
    "geneve": lambda f: _udp(6081, "00006558 00000100", f),
    "geneve with options": lambda f: _udp(6081, f"0200{f[12:14].hex()} 00000100 ffff0101 00000000",
                                          f[14:]),
    "gre": lambda f: _gre("0000", f[12:]),
    "gre with all fields": lambda f: _gre(f"b000 {f[12:14].hex()} 00000000 00000005 00000009",
                                          f[14:], ENDS6),
    "gre bridging": lambda f: _gre("2000 6558 00000100", f),
    "erspan I": lambda f: _gre("0000 88be", f),
    "erspan II": lambda f: _gre("1000 88be 00000001 10000001 00000000", f),
    "erspan III": lambda f: _gre("1000 22eb 00000001 20000001 00000000 00000000", f),
    "erspan III with a subheader": lambda f: _gre(
        "1000 22eb 00000001 20000001 00000000 00000001 04000000 00000000", f),
    "gtp-u": lambda f: _gtp("30", "", f),
    "gtp-u with a sequence number": lambda f: _gtp("32", "00010085", f),
    "gtp-u with extensions": lambda f: _gtp("34", "00000085 01000140 01086800", f),
    "ip-in-ip": lambda f: frames.ip(*ENDS4, 41 if is_ipv6(f) else 4, f[14:]),
    "ip-in-ip over IPv6": lambda f: frames.ip(*ENDS6, 41 if is_ipv6(f) else 4, f[14:]),
    "pseudowire": lambda f: _labels(bytes.fromhex("00000c000001") + f[6:]),
    "pseudowire with a control word": lambda f: _labels(bytes(4) + f),
}


def _tag(text):
    return lambda frame: frame[:12] + bytes.fromhex(text) + frame[12:]


TAGS = {
    "802.1Q": _tag("8100 0005"),
    "802.1ad": _tag("88a8 0004 8100 0005"),
    "0x9200": _tag("9200 0005"),
    "0x8200": _tag("8200 0005"),
    "VN-Tag": _tag("8926 80010000 8100 0005"),
    "802.1BR": _tag("893f 000000010000"),
    "802.1ah": _tag("88a8 0004 88e7 00000001 020000000003 020000000004 8100 0005"),
    "FabricPath": _tag("8903 0060 020000000003 020000000004 8100 0005"),
    "SGT": _tag("8100 0005 8909 010100010010"),
    "SNAP": lambda f: _tag(f"{min(len(f) - 6, 1500):04x} aaaa03000000")(f),
    "PPPoE": lambda f: ethernet(0x8864, struct.pack("!HHHH", 0x1100, 1, len(f) - 12,
                                                    {IPV4: 0x21, IPV6: 0x57}[f[12] << 8 | f[13]])
                                + f[14:]),
    "MPLS": lambda f: _labels(f[14:]),
}


def exchange(number, make=frames.udp, **options):
    """A frame in each direction. Odd numbers are IPv6."""
    client, server = (f"2001:db8:1::{number:x}", "2001:db8:2::1") if number & 1 else (
        f"10.1.{number >> 8}.{number & 255}", "10.2.0.1")
    return [make(client, server, 30000 + number, 8000, **options),
            make(server, client, 8000, 30000 + number, **options)]


def stamped(frame, number):
    """The number goes in the source MAC address, which is in no key of an IP packet."""
    return frame[:6] + b"\2" + number.to_bytes(5, "big") + frame[12:]


def stamp_of(frame):
    return int.from_bytes(frame[7:12], "big")


def assortment():
    """Every tunnel alone, in every tag and in every other, and fragments and errors."""
    plain = [exchange(0)[0], exchange(1, frames.tcp)[0]]
    made = [outer(inner(frame)) for frame in plain for inner in TUNNELS.values()
            for outer in [bytes, *TUNNELS.values(), *TAGS.values()]
            if inner(frame)[12:14] != b"\x88\x47" or outer in (bytes, TUNNELS["vxlan"])]
    made += [wrap(frame) for frame in plain for wrap in TAGS.values()]
    for number, wrap in itertools.product((2, 3), (bytes, TUNNELS["vxlan"])):
        frame = exchange(number, size=200)[0]
        made += [*fragments(wrap(frame), 1, 128), *map(wrap, fragments(frame, 2, 96)),
                 wrap(icmp_error(frame, 3))]
    return made


def outcomes(replay, groups, *lines):
    """For each group, the set of its frames' fates: one of four outputs, or None if shed."""
    offered = [(group, frame) for group, members in enumerate(groups) for frame in members]
    result = replay(
        pcap.paced([stamped(frame, n) for n, (_, frame) in enumerate(offered)], 1000),
        *harness.commands("stage add in rx port 0", "stage add spread balance key connection",
                          "stage add half shed control half initial 50% by connection protect off",
                          "connect in half spread", *(line for n in range(1, 5) for line in (
                              f"stage add out{n} tx port {n}", f"connect spread out{n}")), *lines),
        writes=4)
    fates = {stamp_of(packet.data): output for output, packets in enumerate(result.outputs)
             for packet in packets}
    found = [set() for _ in groups]
    for number, (group, _) in enumerate(offered):
        found[group].add(fates.get(number))
    return found, result


def assert_whole_and_spread(found):
    assert [each for each in found if len(each) != 1] == []
    assert set().union(*found) == {None, 0, 1, 2, 3}
    assert 0.3 < found.count({None}) / len(found) < 0.7
