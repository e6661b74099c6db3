# SPDX-License-Identifier: BSD-3-Clause
"""The protocols that keep sessions alive, and what a frame costs on a wire."""

import pytest

import frames
import pcap
from frames import ethernet, ip, udp
from harness import commands
from test_tunnels import block, passed
from wrappings import TAGS


def link(ether_type, text):
    return ethernet(ether_type, bytes.fromhex(text).ljust(46, b"\0"))


def with_ttl_255(frame):
    return frame[:22] + b"\xff" + frame[23:]


KEEPALIVES = {
    "pppoe": [link(0x8863, "1109")],
    "ppp": [link(0x8864, f"1100 0001 000a {protocol}") for protocol in ("c021", "c223", "8021")],
    "eapol": [link(0x888E, "0101")],
    "dhcp": [udp("0.0.0.0", "255.255.255.255", 68, 67), udp(sport=67, dport=67),
             udp(sport=67, dport=68)],
    "dhcpv6": [udp("fe80::1", "ff02::1:2", 546, 547), udp("2001:db8::1", "fe80::1", 547, 546)],
    "igmp": [ip("10.0.0.1", "224.0.0.22", 2, bytes(8))],
    "mld": [ip("fe80::1", "ff02::16", 0, bytes([58, 0, 5, 2, 0, 0, 1, 0, 143]) + bytes(7))],
    "pim": [ip("10.0.0.1", "224.0.0.13", 103, bytes(8))],
    "ldp": [udp(dst="224.0.0.2", sport=646, dport=646), frames.tcp(sport=646),
            frames.tcp(dport=646)],
    "rsvp": [ip("10.0.0.1", "10.0.0.2", 46, bytes(8))],
    "eigrp": [ip("fe80::1", "ff02::a", 88, bytes(20))],
    "hsrp": [udp(dst="224.0.0.102", dport=1985), udp("fe80::1", "ff02::66", 2029, 2029)],
    "rip": [udp(dst="224.0.0.9", dport=520), with_ttl_255(udp(dport=520)),
            udp("fe80::1", "ff02::9", 521, 521)],
    "babel": [udp("fe80::1", "fe80::2", 6696, 6696), udp(dst="169.254.0.1", dport=6696)],
    "cfm": [link(0x8902, "0001")],
    "oam": [link(0x8809, "03")],
    "udld": [link(46, "aaaa03 00000c 0111")],
    "ptp": [link(0x88F7, "0002"), udp(dst="224.0.1.129", dport=319)],
}
ALL = [frame for group in KEEPALIVES.values() for frame in group]
PLACES = list(range(len(ALL)))

IMPOSTORS = [*(udp(dport=port) for port in (67, 68, 319, 320, 520, 646, 1985, 6696)),
             *(udp(sport=port) for port in (67, 520, 646)), udp(sport=68, dport=68),
             udp("2001:db8::1", "2001:db8::2", 521, 521), udp("2001:db8::1", "ff02::1:2", 5, 547),
             link(0x8864, "1100 0001 000a 003d")]


def test_keepalives_survive_and_floods_to_their_ports_do_not(replay):
    offered = [*ALL, *map(TAGS["802.1ad"], ALL), *IMPOSTORS]
    assert passed(replay, offered, "set shed default 1") == list(range(2 * len(ALL)))


@pytest.mark.parametrize("names", [list(KEEPALIVES)[::2], list(KEEPALIVES)[1::2]])
def test_except_takes_protocols_out(replay, names):
    kept = [place for place, frame in enumerate(ALL)
            if not any(frame in KEEPALIVES[name] for name in names)]
    assert passed(replay, ALL, "set shed default 1",
                  f"set protect default except {','.join(names)}") == kept


def test_a_shed_with_a_match_protects_them_only_if_it_says_so(replay):
    offered, every = [*ALL, frames.arp(), frames.tcp(dport=179)], 'match "greater 1"'
    assert passed(replay, offered, block(every)) == [len(ALL), len(ALL) + 1]
    assert len(passed(replay, offered, block(f"{every} protect on"))) == len(offered)
    assert len(passed(replay, offered, block(every), 'set protect "udp port 67"')) == 5

    # A reliever hands protected packets on by a lane of their own.
    result = replay(pcap.paced([udp(size=1500)] * 9 + offered, 1e6), "--rate", "1mbit", *commands(
        block('match "less 200"').replace("rx0", "relieve0")))
    assert len(result.packets) == 11


@pytest.mark.parametrize("options, size, wire_bytes", [
    ("", 42, 84), ("", 61, 85), ("min-frame 0", 42, 66), ("overhead 4", 42, 46),
    ("overhead 4 min-frame 64", 42, 68), ("overhead -14", 100, 86), ("overhead -200", 100, 1),
    ("overhead -4 framing atm", 100, 106), ("overhead -4 framing atm", 101, 159),
    ("overhead 16 framing ptm", 112, 130), ("overhead 16 framing ptm", 113, 132)])
@pytest.mark.parametrize("limit", ["set stage tx0 rate 8kbit",
                                   "class add c rate 8kbit net 0.0.0.0/0"])
def test_a_rate_counts_frames_as_the_wire_does(replay, limit, options, size, wire_bytes):
    result = replay(pcap.paced([udp(size=size)] * 21, 1e6), *commands(
        "set stage relieve0 codel off classes up", limit, f"set stage tx0 queue 64 {options}"))
    span_ns = result.packets[-1].time_ns - result.packets[0].time_ns
    assert span_ns == pytest.approx(20 * wire_bytes * pcap.MS, rel=1e-4)


def test_a_link_that_is_not_ethernet_pads_nothing(replay):
    result = replay(pcap.paced([udp(size=42)[14:]] * 2, 1e6), "--rate", "8kbit", link_type=101)
    assert result.packets[1].time_ns - result.packets[0].time_ns == 52 * pcap.MS
