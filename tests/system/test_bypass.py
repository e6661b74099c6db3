# SPDX-License-Identifier: BSD-3-Clause
"""The wire when weir is not there. tests/bench/failover.py measures the gaps."""

import itertools
import json
import os
import signal
import time

import pytest

import frames
import harness
from test_xdp import LAST, connections, cross, port
from wire import SERVER_IP

pytestmark = pytest.mark.bpf


def start(live, wire, *options, **more):
    """With weir's own defaults, unlike wire.inline."""
    return live("--inline", "m0", "m1", *options, prefix=wire.middle.prefix, **more)


def through_kernel(wire, offered):
    """The frames that arrive with no weir to hold any."""
    receiver = wire.server.raw("s0")
    wire.client.raw("c0").send(*offered, LAST)
    return receiver.receive_until(LAST)


def wait_for_wire(wire):
    harness.wait_for(lambda: wire.ping(1, wait_s=0.1), "the wire to carry a ping")


def is_cut(wire):
    return wire.ping(2, wait_s=0.2) == 0


def interface_state(wire):
    link = wire.middle.link("m0")
    return {"xdp": "xdp" in link, "up": "UP" in link["flags"], "promisc": link["promiscuity"] > 0,
            "features": wire.middle.run("ethtool", "-k", "m0").stdout}


def test_after_kill_the_kernel_sheds_alike_until_a_restart_takes_over(instance, wire, live):
    options = "--shed-by", "connection"
    offered = connections(500)
    weir = start(live, wire, *options, "--shed", "0.3", name=instance)
    survivors = sorted(cross(weir, wire, offered))
    assert 0 < len(survivors) < len(offered)
    weir.ctl("set shed default 0")
    weir.kill()

    wait_for_wire(wire)
    assert wire.iperf3("--bytes", "1M")["end"]["sum_received"]["bytes"] > 0
    weir.ctl("set shed default 0.3")
    assert sorted(set(through_kernel(wire, offered)) & set(offered)) == survivors

    weir = start(live, wire, *options, name=instance)
    assert sorted(cross(weir, wire, offered)) == survivors


def test_a_timer_runs_out_while_weir_is_dead(wire, live):
    weir = start(live, wire)
    weir.ctl("set shed default 1 for 60min")
    weir.kill()
    harness.wait_for(lambda: wire.ping(1, wait_s=0.1) == 0 and wire.client.run(
        "ip", "neigh", "show", "nud", "reachable").stdout, "ARP alone to cross")

    # Brings the deadline forward to 1 ns after boot, and keeps the rest of the timer.
    timers = "pinned", weir.pins / "shed_timers", "key", 0, 0, 0, 0
    timer = json.loads(harness.run("bpftool", "-j", "map", "lookup", *timers).stdout)["value"]
    harness.run("bpftool", "map", "update", *timers, "value", 1, *[0] * 7, *timer[8:])
    assert wire.ping(1) == 1


def test_the_kernel_forwards_while_weir_is_stopped_and_then_gives_the_wire_back(wire, live):
    weir = start(live, wire)
    cross(weir, wire, connections(1))  # until the lcores run, a bypass is part of starting
    weir.process.send_signal(signal.SIGSTOP)
    os.waitpid(weir.process.pid, os.WUNTRACED)
    wait_for_wire(wire)
    weir.process.send_signal(signal.SIGCONT)
    weir.wait_for_log("the kernel has forwarded")
    received = weir.stats()["received"]
    harness.wait_for(lambda: wire.ping(1) and weir.stats()["received"] > received + 20)


@pytest.mark.unsanitized
def test_on_failure_block_cuts_the_wire_until_a_restart(instance, wire, live):
    weir = start(live, wire, "--on-failure", "block", name=instance)
    assert wire.ping(1) == 1
    weir.process.send_signal(signal.SIGSTOP)
    assert wire.ping(12, "-i", 0.05, wait_s=0.1) == 0  # for longer than a heartbeat lasts
    weir.kill()
    assert is_cut(wire)
    weir.ctl("bypass on")
    assert wire.ping(1) == 1
    assert "now blocked" in weir.ctl("bypass off").stderr
    start(live, wire, "--on-failure", "block", name=instance)
    assert wire.ping(1) == 1


def test_bypass_by_hand_goes_round_a_running_weir(wire, live):
    weir = start(live, wire, "--rate", "1pps")
    offered = connections(100)
    weir.ctl("bypass on")
    assert through_kernel(wire, offered) == offered
    assert port(weir, "info")["bypass"] and weir.stats()["received"] == 0
    assert "stop it first" in weir.ctl("detach", status=1).stderr
    weir.ctl("bypass off")
    assert cross(weir, wire, offered[:1]) == offered[:1]
    assert "stalled" not in weir.stderr


@pytest.mark.parametrize("ending", ["exit", "kill and exit", "kill and af_packet", "detach"])
def test_interfaces_end_up_as_they_were_found(instance, wire, live, ending):
    wire.middle.run("ethtool", "-K", "m0", "gro", "on")
    wire.middle.ip("link set m0 down")
    found = interface_state(wire)
    weir = start(live, wire, *(("--on-exit", "bypass", "--on-failure", "block")
                               if ending == "detach" else ()), name=instance)
    held = interface_state(wire)
    assert held["xdp"] and held["up"] and held["promisc"]
    assert "rx-vlan-offload: off" in held["features"]

    if ending.startswith("kill"):
        weir.kill()
        assert interface_state(wire) == held
        driver = "packet" if "af_packet" in ending else "xdp"
        weir = start(live, wire, "--driver", driver, name=instance)
        wire.wait_for_links()
        wait_for_wire(wire)
        weir.wait_for_stats(lambda stats: stats["sent"] > 0)
    weir.stop()
    if ending == "detach":
        assert interface_state(wire) == held
        wait_for_wire(wire)
        wire.middle.run(harness.WEIRCTL, "--name", instance, "detach")
    assert interface_state(wire) == found
    assert "no XDP program" in weir.ctl("detach").stderr


def test_an_upgrade_that_fails_leaves_the_bypass_in_place(instance, wire, live):
    start(live, wire, "--on-exit", "bypass", name=instance).stop()
    wire.middle.run(harness.WEIR, *wire.inline, "--name", instance, "-e", "nonsense", status=2)
    assert wire.ping(1) == 1

    refused = wire.middle.run(harness.WEIR, *wire.inline, "--name", instance + "b", status=1)
    harness.forget_instance(instance + "b")
    assert f"weirctl --name {instance} detach" in refused.stderr
    assert wire.ping(1) == 1

    assert "another network namespace" in harness.weirctl("--name", instance, "detach").stderr
    assert is_cut(wire)


@pytest.mark.parametrize("options", [(), ("--on-failure", "block")], ids=["default", "block"])
def test_after_a_crash_a_start_that_fails_late_leaves_the_bypass_in_place(instance, wire, live,
                                                                          options):
    def fail_late():
        wire.middle.run(harness.WEIR, "--inline", "m0", "m1", *options, "--name", instance,
                        *harness.commands("start", "set shed typo 10%"), status=2)

    found = interface_state(wire)
    fail_late()
    assert interface_state(wire) == found

    start(live, wire, name=instance).kill()
    fail_late()
    assert wire.ping(1) == 1
    start(live, wire, name=instance).stop()
    assert interface_state(wire) == found


def test_a_restart_under_traffic_logs_no_stall(instance, wire, live):
    start(live, wire, "--on-exit", "bypass", name=instance).stop()
    wire.client.start("ping", "-nqf", "-i", 0.002, "-w", harness.TIMEOUT_S, SERVER_IP)
    weir = start(live, wire, name=instance)
    weir.wait_for_stats(lambda stats: stats["sent"] > 100)
    weir.stop()
    assert "stalled" not in weir.stderr


def pause(weir):
    weir.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, weir.process.pid, os.WSTOPPED)


def test_frames_that_bypassed_ones_have_overtaken_are_dropped(wire, live):
    """Some wait in the reliever during the stall, and some in the socket's ring."""
    numbered = (frames.udp(number=number) for number in itertools.count())
    sender, receiver = wire.client.raw("c0"), wire.server.raw("s0")
    weir = start(live, wire, "--rate", "1pps", "--keep", 100, "-e", "set stage relieve0 codel off")
    sender.send(*itertools.islice(numbered, 50))
    weir.wait_for_stats(lambda stats: stats["received"] == 50 and stats["sent"])
    pause(weir)
    while receiver.receive(timeout=0):
        pass
    in_ring = 0
    while sender.send(next(numbered)) or not receiver.receive(timeout=0.02):
        in_ring += 1
    weir.process.send_signal(signal.SIGCONT)

    weir.ctl("set stage tx1 rate off")
    weir.ctl("set stage tx0 rate off")
    stats = weir.wait_for_stats(
        lambda stats: stats["received"] == 50 + in_ring and not stats["held"])
    assert receiver.receive(timeout=0) is None
    assert stats["dropped"]["overtaken"] == stats["received"] - stats["sent"] > in_ring
    wait_for_wire(wire)
    harness.wait_for(lambda: wire.ping(1) and weir.stats()["sent"] > stats["sent"])
    assert weir.stats()["dropped"]["overtaken"] == stats["dropped"]["overtaken"]


@pytest.mark.parametrize("in_ring", [1, 200])
def test_with_no_rate_only_protected_frames_leave_after_being_overtaken(wire, live, in_ring):
    """tx takes a short cut for a burst of few bytes."""
    sender, receiver = wire.client.raw("c0"), wire.server.raw("s0")
    weir = start(live, wire)
    unanswered = frames.arp(dst="192.0.2.9")
    pause(weir)
    sender.send(*[frames.udp()] * in_ring, unanswered)
    harness.wait_for(lambda: sender.send(frames.udp()) or receiver.receive(timeout=0.1))
    weir.process.send_signal(signal.SIGCONT)
    receiver.receive_until(unanswered)
    stats = weir.stop()
    assert stats["sent"] == 1
    assert stats["dropped"]["overtaken"] == stats["received"] - 1 >= in_ring


@pytest.mark.parametrize("options", [(), ("--on-failure", "block")], ids=["idle", "block"])
def test_a_stall_in_which_nothing_was_bypassed_loses_nothing(wire, live, options):
    offered = connections(50)
    sender, receiver = wire.client.raw("c0"), wire.server.raw("s0")
    weir = start(live, wire, *options)
    weir.ctl("stop")
    sender.send(*offered, LAST)
    pause(weir)
    time.sleep(0.6)  # for longer than a heartbeat lasts
    if options:
        sender.send(LAST)
    weir.process.send_signal(signal.SIGCONT)
    weir.ctl("start")
    assert receiver.receive_until(LAST) == offered
    assert "stalled" not in weir.stderr


@pytest.mark.parametrize("ending", ["kill", "stall"])
def test_a_link_that_weir_holds_down_does_not_cut_the_bypass(instance, wire, live, ending):
    weir = start(live, wire, "--link-follow", name=instance)
    wire.server.ip("link set s0 down")
    harness.wait_for(lambda: not interface_state(wire)["up"], "weir to hold m0 down")
    if ending == "kill":
        weir.kill()
    else:
        pause(weir)
        harness.wait_for(lambda: interface_state(wire)["up"], "m0 to come up")
        weir.process.send_signal(signal.SIGCONT)
        harness.wait_for(lambda: not interface_state(wire)["up"], "weir to hold m0 down again")
        pause(weir)
    wire.server.ip("link set s0 up")
    wait_for_wire(wire)


def test_the_bypass_survives_the_deletion_of_its_pins_under_a_running_weir(wire, live):
    weir = start(live, wire)
    (weir.pins / "xdp0").unlink()
    harness.wait_for((weir.pins / "xdp0").exists, "the pin to come back")
    assert cross(weir, wire, [frames.udp()]) == [frames.udp()]
    weir.kill()
    wait_for_wire(wire)


def test_bypass_is_not_promised_where_it_cannot_be_had(instance, wire):
    done = wire.middle.run(harness.WEIR, *wire.inline, "--driver", "packet", "--on-exit", "bypass",
                           "--name", instance, status=2)
    assert "--on-exit bypass needs --driver xdp" in done.stderr
