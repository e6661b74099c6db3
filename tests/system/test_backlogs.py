# SPDX-License-Identifier: BSD-3-Clause
"""Changes beside a backlog or a slow expression. tests/bench/edits.py measures their times."""

import time

import pytest

import backlogs
import frames
import harness
from control import on_wire

pytestmark = pytest.mark.bpf

LIGHT = frames.udp(src="10.8.0.1")
HELD = 4000


def start_with_backlog(live, wire):
    """The backlog would take over six minutes to leave."""
    weir = on_wire(live, wire, "--rate", "10pps", "-e", "set stage relieve0 codel off")
    backlogs.fill(weir, wire, HELD)
    return weir


def frames_before_a_light_one(wire):
    receiver = wire.server.raw("s0")
    wire.client.raw("c0").send(LIGHT, LIGHT)
    return len(receiver.receive_until(LIGHT))


def test_a_renamed_reliever_takes_the_backlog_and_light_flows_still_go_first(wire, live, tmp_path):
    weir = start_with_backlog(live, wire)
    weir.ctl(f"load {backlogs.with_reliever_renamed(weir, tmp_path)}")
    stats = weir.stats()
    assert harness.dropped(stats) == 0 and harness.stage(stats, "newest")["held"] > HELD - 1000
    weir.ctl("set stage tx0 rate 1000pps")
    assert frames_before_a_light_one(wire) < 1000
    assert weir.stats()["bypassed"] == 0


def test_the_max_age_of_the_new_reliever_applies_to_the_backlog(wire, live, tmp_path):
    weir = start_with_backlog(live, wire)
    path = backlogs.with_reliever_renamed(weir, tmp_path)
    path.write_text(path.read_text() + "set stage newest max-age 1ms\n")
    weir.ctl(f"load {path}")
    stats = weir.wait_for_stats(lambda stats: not stats["held"])
    assert stats["dropped"]["expired"] == HELD - stats["sent"] > HELD - 1000


def test_a_deleted_relievers_backlog_is_dropped_counted_and_announced(wire, live):
    weir = start_with_backlog(live, wire)
    note = weir.ctl("stage del relieve0 reconnect").stderr
    assert "no reliever is left on their path" in note and "orphaned" in note
    stats = weir.wait_for_stats(lambda stats: not stats["held"])
    assert stats["dropped"]["orphaned"] == HELD - stats["sent"] > HELD - 1000
    assert frames_before_a_light_one(wire) == 0
    assert weir.stats()["bypassed"] == 0


def test_nothing_goes_round_weir_while_long_expressions_are_compiled(wire, live):
    weir = on_wire(live, wire, "--rate", "100pps")
    wire.skip_arp()
    wire.client.start("ping", "-nq", "-i", "0.002", "-w", harness.TIMEOUT_S, "10.0.0.2")
    weir.wait_for_stats(lambda stats: stats["held"])
    # Until one has taken longer than the stall timeout. Releases of libpcap differ tenfold.
    n_ports, seconds = 30, 0
    while seconds < 0.5:
        n_ports, start = n_ports * 4 // 3, time.monotonic()
        weir.ctl(f'set stage shed0 match "{backlogs.long_match(n_ports)}"')
        seconds = time.monotonic() - start
        weir.ctl(f"set stage tx0 rate {100 + n_ports}pps")
    assert weir.stats()["bypassed"] == 0
