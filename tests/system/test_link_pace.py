# SPDX-License-Identifier: BSD-3-Clause
"""Pacing to the link, on mock NICs. tests/bench/links.py has the figures."""

import pytest

import frames
import harness
import nics
import pcap
import slow_links


def paces(weir):
    return [port["link_pace"] for port in weir.show("port info all")["ports"]]


def test_the_queue_of_a_slow_link_forms_in_the_reliever(live, tmp_path):
    """The ring holds 157 ms, so a busy machine blurs nothing."""
    outcome = slow_links.overload(live, tmp_path, {"speed": 10}, ["--max-age", "5ms"], 1)
    assert outcome.flood_ms < 20 and outcome.light_ms < 20 and outcome.light_lost < 0.25


def test_line_rate_between_equal_ports_loses_nothing(live, tmp_path):
    weir, (left, right) = nics.start(live, tmp_path, {"speed": 10}, {"speed": 10},
                                     options=["--max-age", "5ms"])
    offered = [frames.udp(number=n, size=slow_links.FRAME_BYTES) for n in range(1000)]
    left.play(pcap.paced(offered, slow_links.line_rate_pps(10)))
    stats = weir.wait_for_stats(lambda stats: stats["received"] == 1000 and not stats["held"])
    assert harness.dropped(stats) == 0 and paces(weir) == ["off", "off"]


def test_the_pace_follows_the_speeds(live, tmp_path):
    weir, (left, right) = nics.start(live, tmp_path, {"speed": 100}, {"speed": 100})
    right.do("speed 10")
    harness.wait_for(lambda: paces(weir) == ["off", "9.9mbit"])
    weir.ctl("set stage tx0 pace off")
    assert paces(weir) == ["off", "off"]
    right.do("speed 1000")
    harness.wait_for(lambda: paces(weir) == ["99mbit", "off"])


def test_a_port_that_outruns_its_speed_bounds_nothing(live, tmp_path):
    weir, (left, right) = nics.start(live, tmp_path, {"speed": 10}, {"speed": 10})
    left.play(pcap.paced([frames.udp(size=1514)] * 6000, 3 * slow_links.line_rate_pps(10)))
    weir.wait_for_log("port 0 receives more than its speed of 10 Mbit/s")
    harness.wait_for(lambda: paces(weir) == ["off", "9.9mbit"])


def test_a_software_driver_is_not_paced(live, tmp_path):
    weir, _ = nics.start(live, tmp_path, {"speed": 10000}, {**nics.VIRTIO, "speed": 10})
    assert paces(weir) == ["9.9gbit", "off"]


@pytest.mark.parametrize("burst", [1, 7])
def test_a_small_burst_forwards_on_a_vector_driver(live, tmp_path, burst):
    _, (left, right) = nics.start(live, tmp_path, nics.I40E, nics.I40E, options=["--burst", burst])
    offered = [frames.udp(number=n) for n in range(20)]
    left.offer(offered)
    assert [packet.data for packet in right.wait_for_sent(20)] == offered
