# SPDX-License-Identifier: BSD-3-Clause
"""The police stage, in replay."""

import collections

import pytest

import frames
import harness
import pcap
from harness import commands, weir


def police(replay, packets, options):
    return replay(packets, *commands(f"stage add p police {options} after rx0"))


def stream(source, pps, seconds=5, make=frames.udp, **options):
    frame = make(source, "2001:db8:f::1" if ":" in source else "10.0.1.1", **options)
    return pcap.paced([frame] * (pps * seconds), pps)


def by_source(result):
    return collections.Counter(frames.flow_of(packet.data).src for packet in result.packets)


def test_a_heavy_key_gets_its_rate_and_a_light_one_everything(replay):
    result = police(replay, pcap.merge(*(stream(source, pps, size=976) for source, pps in [
        ("10.0.0.1", 1000), ("10.0.0.2", 99), ("2001:db8::1", 150)])), "rate 800kbit key src-ip")
    assert by_source(result) == {"10.0.0.1": 510, "10.0.0.2": 495, "2001:db8::1": 510}
    assert result.stats["dropped"]["policed"] == harness.dropped(result.stats) == 4730


def test_a_flood_of_new_keys_frees_no_heavy_one(replay):
    template = frames.udp()
    flood = pcap.paced((template[:26] + (0x0B000000 + n).to_bytes(4, "big") + template[30:]
                        for n in range(100_000)), 20_000)
    result = police(replay, pcap.merge(flood, stream("10.0.0.1", 1000), stream("10.0.0.2", 45)),
                    "rate 50pps key src-ip keys 40")
    passed = by_source(result)
    assert 225 <= passed["10.0.0.1"] <= 275 and passed["10.0.0.2"] == 225
    assert len(passed) == 100_002 and harness.stage(result.stats, "p")["untracked"]


@pytest.mark.parametrize("options, sport, n_passed", [
    ("", 179, 500), ("protect off", 179, 51), ("observe on", 1, 500), ("burst 1s", 1, 60),
    ('match "tcp port 2"', 1, 500), ('match "tcp port 1"', 1, 51)])
def test_options(replay, options, sport, n_passed):
    result = police(replay, stream("10.0.0.1", 100, make=frames.tcp, sport=sport),
                    f"rate 10pps key src-ip {options}")
    assert len(result.packets) == n_passed
    assert harness.stage(result.stats, "p")["observed"] == (449 if "observe" in options else 0)


@pytest.mark.parametrize("key, region, holds", [
    ("src-ip", "src-ip", True), ("flow", "src-ip", True), ("src-ip", "src-ip/24", True),
    ("dst-ip", "src-ip", False), ("src-ip", "flow", False), ("src-ip/24", "src-ip", False)])
def test_a_region_that_would_split_a_key_is_refused(key, region, holds):
    done = weir("--check", *commands(f"stage add p police rate 1mbit key {key} after rx0",
                                     f"parallel r width 2 key {region} p"),
                status=0 if holds else 2)
    assert holds or "police 'p' could not hold its rate" in done.stderr
