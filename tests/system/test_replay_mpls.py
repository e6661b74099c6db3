# SPDX-License-Identifier: BSD-3-Clause
"""MPLS does not say what it carries: IP is keyed and marked, and Ethernet is left alone."""

import json

import pytest

import frames
import harness
import pcap

MPLS, BOTTOM_LABEL = 0x8847, bytes.fromhex("00064140")
HOSTS = {"ipv4": ("10.0.0.1", "10.0.1.1"), "ipv6": ("fd00::1", "fd00::2")}
each_version = pytest.mark.parametrize("hosts", HOSTS.values(), ids=HOSTS)
# Read as IP headers, these have ECN. Their "lengths" are long, short and zero.
each_address = pytest.mark.parametrize("mac", ["46025e005302", "460200100001", "62205e005302",
                                               "622000000001", "622000000000"])


def labelled_ip(frame):
    return frames.ethernet(MPLS, BOTTOM_LABEL + frame[14:]).ljust(60, b"\0")


def pseudowire(mac, frame):
    return frames.ethernet(MPLS, BOTTOM_LABEL + bytes.fromhex(mac) + frame[6:])


def overload(replay, made):
    """Offers a little more than the rate, so that CoDel acts."""
    return replay(pcap.paced(made, pps=1100), "--rate", "1000pps")


def flow_count(replay, made, snap_bytes):
    packets = [pcap.Packet(time_ns, data[:snap_bytes], max(0, len(data) - snap_bytes))
               for time_ns, data, _ in pcap.paced(made, pps=1000)]
    result = replay(packets, "--json", "-e", "show flows")
    return len(json.loads(result.stdout.splitlines()[0])["heaviest"])


@each_address
def test_ecn_marking_leaves_ethernet_over_mpls_unchanged(replay, mac):
    made = [pseudowire(mac, frames.udp(number=number, size=200)) for number in range(550)]
    result = overload(replay, made)
    assert [data for _, data, _ in result.packets if data != made[frames.number_of(data)]] == []
    assert harness.stage(result.stats, "relieve0")["marked"] == 0
    assert result.stats["dropped"]["codel"] > 0


@each_version
def test_ip_over_mpls_is_marked(replay, hosts):
    def make(number, tos):
        return labelled_ip(frames.udp(*hosts, number=number, tos=tos))

    result = overload(replay, [make(number, 2) for number in range(550)])
    changed = [data for _, data, _ in result.packets if data != make(frames.number_of(data), 2)]
    assert len(changed) == harness.stage(result.stats, "relieve0")["marked"] > 0
    assert changed == [make(frames.number_of(data), 3) for data in changed]


@each_version
def test_ip_over_mpls_keeps_its_key_when_padded_or_cut(replay, hosts):
    made = [labelled_ip(frames.udp(*hosts, sport=port, size=size))
            for port in range(1000, 1005) for size in (0, 64, 600, 1500)]
    assert flow_count(replay, made, 2000) == flow_count(replay, made, 96) == 5


@each_address
def test_ethernet_over_mpls_is_one_key_whether_whole_or_cut(replay, mac):
    made = [pseudowire(mac, frames.udp(sport=1000 + number, size=100 + 20 * number))
            for number in range(50)]
    assert flow_count(replay, made, 2000) == flow_count(replay, made, 96) == 1


@each_version
def test_ip_over_mpls_is_marked_when_cut(replay, hosts):
    made = [labelled_ip(frames.udp(*hosts, size=200, tos=2)) for _ in range(550)]
    packets = [pcap.Packet(time_ns, data[:96], len(data) - 96)
               for time_ns, data, _ in pcap.paced(made, pps=1100)]
    assert harness.stage(replay(packets, "--rate", "1000pps").stats, "relieve0")["marked"] > 0
