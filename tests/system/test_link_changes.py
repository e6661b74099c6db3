# SPDX-License-Identifier: BSD-3-Clause
"""Interfaces and links that change under a running weir, in its default mode."""

import os
import re
import signal
import threading

import pytest

import frames
import harness
from test_bypass import pause, start, wait_for_wire
from test_xdp import LAST, connections, cross, open_tap

pytestmark = pytest.mark.bpf

either_driver = pytest.mark.parametrize("driver", ["xdp", "packet"])


def port(weir, view, number=0):
    return weir.show(f"port {view} {number}")["ports"][0]


def wait_for_links(weir, states="up up"):
    harness.wait_for(lambda: [entry["link"] for entry in weir.show("port summary all")["ports"]]
                     == states.split(), f"the links to be {states}")


def assert_forwards(weir, wire, offered=connections(20)):
    """Through weir, not round it."""
    wait_for_links(weir)
    assert sorted(cross(weir, wire, offered)) == sorted(offered)


def wait_until_crosses(wire, frame):
    """Returns with no copy of the frame still on its way."""
    sender, receiver = wire.client.raw("c0"), wire.server.raw("s0")
    harness.wait_for(lambda: sender.send(frame) or receiver.receive(timeout=0.1) == frame)
    sender.send(LAST)
    receiver.receive_until(LAST)


def last_logged(weir, number):
    return re.findall(rf"port {number}: link (\w+)", weir.stderr)[-1:]


@either_driver
def test_an_interface_that_is_made_again_forwards_again(wire, live, driver):
    weir = start(live, wire, "--driver", driver)
    assert_forwards(weir, wire)
    for side, states in ((0, "down up"), (1, "up down")):
        wire.middle.ip(f"link del m{side}")
        wait_for_links(weir, states)
        harness.wait_for(lambda: last_logged(weir, side) == ["down"], "the line")
        wire.plug(side)
        assert_forwards(weir, wire)
        assert wire.middle.link(f"m{side}")["promiscuity"] > 0
    assert port(weir, "stats")["rx_packets"] == 60
    assert wire.ping(1) == 1
    if driver == "xdp":
        weir.kill()
        wait_for_wire(wire)


@either_driver
def test_a_new_interface_with_the_old_index_is_noticed_although_events_were_lost(wire, live,
                                                                                 driver):
    weir = start(live, wire, "--driver", driver)
    index = wire.middle.link("m0")["ifindex"]
    pause(weir)
    wire.middle.ip(*(f"link set lo alias a{number} mtu {2000 + number}" for number in range(500)),
                   "link del m0")
    wire.plug(0, options=f"index {index}")
    with wire.middle.entered(), open("/proc/thread-self/net/netlink") as sockets:
        assert any(int(line.split()[8]) for line in list(sockets)[1:]), "no event was dropped"
    weir.process.send_signal(signal.SIGCONT)
    harness.wait_for(lambda: wire.ping(1, wait_s=0.1) and weir.stats()["sent"], "weir to forward")


@either_driver
def test_a_port_stays_with_an_interface_that_is_renamed(wire, live, driver):
    wire.middle.run("ethtool", "-K", "m0", "gro", "on")
    weir = start(live, wire, "--driver", driver)
    wire.middle.ip("link set m0 down", "link set m0 name left", "link set left up")
    harness.wait_for(lambda: port(weir, "summary")["name"] == "left")
    assert_forwards(weir, wire)
    weir.stop()
    assert "generic-receive-offload: on" in wire.middle.run("ethtool", "-k", "left").stdout


def test_an_interface_that_leaves_the_namespace_loses_the_program_until_it_returns(wire, live):
    weir = start(live, wire)
    wire.middle.ip(f"link set m0 netns {wire.server.name}")
    harness.wait_for(lambda: "xdp" not in wire.server.link("m0"), "the program to go")
    wire.server.ip(f"link set m0 netns {wire.middle.name}")
    assert_forwards(weir, wire)


def test_a_successor_without_native_xdp_takes_both_ports_to_the_generic_hook(wire, live):
    wire.middle.ip("link del m0")
    with open_tap(wire.middle, "t1") as far:
        with open_tap(wire.middle, "m0"):
            weir = live("--inline", "m0", "t1", prefix=wire.middle.prefix)
            assert port(weir, "info")["xdp_mode"] == "native"
        wait_for_links(weir, "down up")
        wire.plug(0)
        wait_for_links(weir)
        assert port(weir, "info")["xdp_mode"] == "generic"
        receiver = wire.client.raw("c0")
        for command in ("bypass off", "bypass on"):
            weir.ctl(command)
            os.write(far.fileno(), frames.udp())
            assert receiver.receive() == frames.udp()


def test_queues_that_are_added_get_sockets(make_wire, live):
    wire = make_wire(queues=4)
    wire.middle.run("ethtool", "-L", "m0", "rx", 1)
    weir = start(live, wire)
    wire.middle.run("ethtool", "-L", "m0", "rx", 4)
    harness.wait_for(lambda: port(weir, "info")["xdp_queues"] == 4)
    assert_forwards(weir, wire, connections(200))
    assert port(weir, "xstats")["xdp_bypassed"] == 0


def test_a_successor_that_is_unfit_is_reported_once_and_a_later_one_is_taken(wire, live):
    weir = start(live, wire)
    wire.middle.ip("link del m0", "tuntap add m0 mode tun")
    weir.wait_for_log("m0 is not an Ethernet interface")
    wait_for_links(weir, "down up")
    wire.middle.ip("link del m0")
    wire.plug(0)
    assert_forwards(weir, wire)
    assert weir.stderr.count("not an Ethernet interface") == 1


@pytest.mark.parametrize("options, drivers", [
    ((), ["xdp", "packet", "xdp"]),
    (("--driver", "packet"), ["packet"] * 3),
], ids=["default", "packet"])
def test_the_mtu_is_followed_with_the_driver_that_a_start_would_choose(wire, live, options,
                                                                       drivers):
    weir = start(live, wire, *options)
    for mtu, driver in zip((3000, 9000, 1500), drivers):
        wire.set_mtu(mtu)
        frame = frames.udp(size=mtu + 14)
        harness.wait_for(lambda: port(weir, "summary")["driver"] == driver)
        wait_until_crosses(wire, frame)
        assert_forwards(weir, wire, [frame] * 20)
    assert weir.stats()["bypassed"] == 0
    assert port(weir, "stats", 1)["tx_packets"] == weir.stats()["sent"]
    if not options:
        weir.wait_for_log("using af_packet, which has no bypass")
        weir.kill()
        wait_for_wire(wire)


def test_with_the_xdp_driver_forced_an_mtu_too_large_for_it_is_reported(wire, live):
    weir = start(live, wire, "--driver", "xdp")
    wire.set_mtu(9000)
    weir.wait_for_log("cannot carry an MTU of 9000")
    wait_until_crosses(wire, frames.udp(size=3800))
    missed = weir.stats()["missed"]
    wire.client.raw("c0").send(frames.udp(size=9000))
    weir.wait_for_stats(lambda stats: stats["missed"] == missed + 1)
    assert_forwards(weir, wire)


def test_the_last_link_state_in_the_log_is_the_true_one(wire, live):
    weir = start(live, wire)
    for state in ["down", "up"] * 6 + ["down"]:
        wire.server.ip(f"link set s0 {state}")
        wait_for_links(weir, f"up {state}")
    harness.wait_for(lambda: last_logged(weir, 1) == ["down"], "the line")
    wire.server.ip("link set s0 up")
    wait_for_links(weir)
    weir.stop()
    assert last_logged(weir, 1) == ["up"]


@pytest.fixture
def rtnl(tmp_path):
    """Returns a file and an environment for weir. While the file exists, the lock seems held."""
    held = tmp_path / "rtnl"
    return held, {**os.environ, "WEIR_FAULT": "rtnl", "WEIR_FAULT_FILE": str(held),
                  "LD_PRELOAD": str(harness.BUILD / "tests/system/faults.so"),
                  "ASAN_OPTIONS": "verify_asan_link_order=0"}


@pytest.mark.parametrize("ports", ["xdp", "packet", "net_af_packet"])
def test_commands_and_forwarding_do_not_wait_for_the_rtnl_lock(wire, live, rtnl, ports):
    held, env = rtnl
    options = ["--inline", "m0", "m1", "--driver", ports]
    if ports == "net_af_packet":
        options = harness.eal("net_af_packet0,iface=m0", "net_af_packet1,iface=m1")
    weir = live(*options, prefix=wire.middle.prefix, env=env)
    held.touch()
    try:
        wire.middle.ip("link set lo up")  # an event, on which weir asks about its interfaces
        for command in ("show port info all", "show port xstats all", "set shed default 0",
                        "set stage tx0 rate 1gbit", "stop", "start"):
            weir.ctl(command)
        assert_forwards(weir, wire)
    finally:
        held.unlink()
    wire.server.ip("link set s0 down")
    wait_for_links(weir, "up down")


@either_driver
@pytest.mark.parametrize("pulled", ["s0", "m1"])
def test_frames_offered_to_a_dead_link_never_count_as_sent(wire, live, rtnl, driver, pulled):
    """The news of the link is held up, so the driver itself has to notice."""
    held, env = rtnl
    weir = start(live, wire, "--driver", driver, env=env)
    host = wire.server if pulled == "s0" else wire.middle
    held.touch()
    try:
        host.ip(f"link set {pulled} down")
        wire.client.raw("c0").send(*connections(100))
        assert weir.wait_for_stats(lambda stats: stats["received"] == 100)["sent"] == 0
    finally:
        held.unlink()
    assert weir.wait_for_stats(lambda stats: not stats["held"])["sent"] == 0
    wait_for_links(weir, "up down")
    host.ip(f"link set {pulled} up")
    assert_forwards(weir, wire)


@either_driver
def test_under_traffic_a_lost_carrier_drops_as_link_down(wire, live, driver):
    def offer():
        while not done.wait(0.0002):
            sender.send(*[frames.udp()] * 4)

    weir = start(live, wire, "--driver", driver)
    sender, done = wire.client.raw("c0"), threading.Event()
    thread = threading.Thread(target=offer)
    thread.start()
    try:
        weir.wait_for_stats(lambda stats: stats["sent"] > 100)
        wire.server.ip("link set s0 down")
        weir.wait_for_stats(lambda stats: stats["dropped"]["link_down"] > 100)
    finally:
        done.set()
        thread.join()
    stats = weir.stop()
    # The packet driver may count its last burst as link_down although it was sent.
    assert 0 <= wire.server.link("s0")["stats64"]["rx"]["packets"] - stats["sent"] <= 64


@pytest.mark.parametrize("first, second", [("packet", "packet"), ("packet", "xdp"),
                                           ("xdp", "packet")])
def test_a_second_instance_on_an_interface_is_refused(instance, wire, live, first, second):
    weir = start(live, wire, "--driver", first)
    done = wire.middle.run(harness.WEIR, "--inline", "m1", "m0", "--driver", second,
                           "--name", instance, status=1)
    assert (f"m1 belongs to the instance '{weir.name}'" if first == "xdp" else
            f"m1 is in use by another instance of weir (process {weir.process.pid})") in done.stderr
    assert_forwards(weir, wire)
    if first == "packet":
        weir.kill()
        assert_forwards(start(live, wire, "--driver", second, name=instance), wire)
