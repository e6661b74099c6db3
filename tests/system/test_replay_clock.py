# SPDX-License-Identifier: BSD-3-Clause
"""Captures whose timestamps step back or are wild."""

import json

import pytest

import frames
from harness import dropped
from pcap import EPOCH, MS, SECOND, Packet

YEAR = 365 * 86400 * SECOND
GAP = 2 * MS
# With its overhead, a frame takes 1 ms at this rate, so packets that are GAP apart fill half.
LINK = ("--rate", "8mbit", "--keep", "4")


def stamped(*stamps):
    return [Packet(stamp, frames.udp(number=number, size=976))
            for number, stamp in enumerate(stamps)]


def steady(start, count=100):
    return range(start, start + count * GAP, GAP)


def steps(count, largest_ns, first_packet):
    return {"count": count, "largest_ns": largest_ns, "first_packet": first_packet}


@pytest.mark.parametrize("step", [SECOND, 3600 * SECOND, 50 * YEAR])
def test_the_spacing_after_a_step_is_kept(replay, step):
    packets = stamped(*steady(EPOCH), *steady(EPOCH + 99 * GAP - step))
    result = replay(packets, *LINK)
    # Only the packet at the step waits, for the one with which it arrives.
    packets[100] = packets[100]._replace(time_ns=packets[100].time_ns + MS)
    assert result.packets == packets
    assert result.stats["clock_steps"] == steps(1, step, 101)


def test_sparse_packets_keep_their_spacing_too(replay):
    result = replay(stamped(*(EPOCH + n * SECOND for n in (0, 2, 4, 2, 4, 6))))
    assert result.stats["seconds"] == pytest.approx(8)


def test_packets_that_wait_across_a_step_stay_in_their_own_time(replay):
    early = EPOCH - 10 * SECOND
    sent = replay(stamped(EPOCH, EPOCH, EPOCH, early, early + MS), *LINK).packets
    assert [packet.time_ns for packet in sent] == [
        EPOCH, EPOCH + MS, EPOCH + 2 * MS, early + 3 * MS, early + 4 * MS]


def test_steps_are_told_in_the_summary_and_the_report(replay, tmp_path):
    report = tmp_path / "report.html"
    packets = stamped(*(stamp for back in (0, 2, 9, 12)
                        for stamp in steady(EPOCH - back * SECOND, 51)))
    result = replay(packets, *LINK, "--report", report)
    assert dropped(result.stats) == 0
    assert result.stats["clock_steps"] == steps(3, 7100 * MS, 52)
    assert ("stepped back 3 times, by up to 7.100 s, first at packet 52"
            in " ".join(result.stdout.split()))
    assert "stepped back 3 times, by up to 7.1 s, first at packet 52" in report.read_text()


def test_less_than_a_second_is_no_step(replay, tmp_path):
    report = tmp_path / "report.html"
    result = replay(stamped(EPOCH, EPOCH - SECOND + 1), "--report", report)
    assert result.stats["clock_steps"] == steps(0, 0, None)
    assert "stepped" not in result.stdout + report.read_text()


@pytest.mark.parametrize("wild, length, slice_ms",
                         [(0, 400 * MS, 5), (EPOCH + 10 * YEAR, 10 * YEAR + 199 * MS, 2)],
                         ids=["zero", "ahead"])
def test_a_wild_stamp_costs_no_packet_and_does_not_squeeze_the_charts(replay, tmp_path, wild,
                                                                      length, slice_ms):
    report = tmp_path / "report.html"
    packets = stamped(*steady(EPOCH), wild, *steady(EPOCH + 101 * GAP))
    result = replay(packets, *LINK, "--report", report)
    delays = [out.time_ns - came.time_ns for came, out in zip(packets, result.packets, strict=True)]
    assert sorted(delays) == [0] * 200 + [MS]
    assert result.stats["clock_steps"]["count"] == 1
    assert result.stats["seconds"] == pytest.approx(length / SECOND, abs=0.01)
    assert f"in steps of {slice_ms} ms" in report.read_text()


def test_any_number_of_wild_stamps_fits_the_clock(replay):
    packets = stamped(*(stamp for n in range(200)
                        for stamp in (*steady(n * SECOND, 2), 130 * YEAR + 200 * n * SECOND)))
    result = replay(packets, *LINK)
    delays = {out.time_ns - came.time_ns for came, out in zip(packets, result.packets, strict=True)}
    assert delays == {0, MS}
    assert result.stats["clock_steps"]["count"] == 199


def test_duration_and_periods_run_on_across_steps_and_a_stamp_of_zero(replay):
    halves = [n * 500 * MS for n in range(4)]
    packets = stamped(EPOCH, 0, *(EPOCH + half for half in halves[1:]),
                      *(EPOCH - 9 * SECOND + half for half in halves * 2))
    result = replay(packets, "--duration", "3s", "--stats-period", "1", "--json")
    assert result.packets == packets[:8]
    assert [json.loads(line)["received"] for line in result.stdout.splitlines()] == [3, 6, 8]
    assert result.stderr == ""


def test_a_wild_stamp_that_ends_the_duration_is_named(replay):
    result = replay(stamped(EPOCH, EPOCH + 10 * YEAR, EPOCH + MS), "--duration", "1min")
    assert result.stats["received"] == 1
    assert "at packet 2, whose timestamp jumps 9.99 years ahead" in result.stderr
