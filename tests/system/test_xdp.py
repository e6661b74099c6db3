# SPDX-License-Identifier: BSD-3-Clause
"""The xdp driver while weir runs: its frames, its verdicts and its counters."""

import fcntl
import math
import os
import select
import shutil
import struct
import time

import pytest

import frames
import harness
import pcap
import vm
import wrappings
from test_parser import readable

pytestmark = pytest.mark.bpf

PROBE = harness.BUILD / "tests/system/probe_xdp"

# Protected, and sent after the frames that a test is counting.
LAST = frames.arp(dst="10.0.0.99", number=0xE0F)


def start(live, wire, *options, **more):
    return live(*wire.inline, "--driver", "xdp", *options, prefix=wire.middle.prefix, **more)


def port(weir, view):
    return weir.show(f"port {view} 0")["ports"][0]


def connections(count):
    return [frames.udp(sport=10000 + number) for number in range(count)]


def cross(weir, wire, offered):
    """Returns the frames that arrive. They fit in the ring, so a busy machine loses none."""
    receiver = wire.server.raw("s0")
    before = weir.stats()
    wire.client.raw("c0").send(*offered)
    after = weir.wait_for_stats(
        lambda stats: stats["received"] == before["received"] + len(offered) and not stats["held"]
        and stats["received"] == stats["sent"] + harness.dropped(stats))
    arrived = [receiver.receive() for _ in range(after["sent"] - before["sent"])]
    assert receiver.receive(timeout=0) is None
    return arrived


def assert_about(count, trials, chance):
    assert abs(count - trials * chance) <= 5 * math.sqrt(trials * chance * (1 - chance))


def test_xdp_and_the_shedder_agree_on_random_frames(instance):
    assert min(map(int, harness.run(PROBE, instance).stdout.split())) > 10_000


def test_xdp_and_the_shedder_agree_on_the_public_captures(instance, captures):
    assert min(map(int, harness.run(PROBE, instance, *readable(captures)).stdout.split())) > 10_000


def test_early_drops_are_counted_as_shed_and_no_packet_is_judged_twice(wire, live):
    weir = start(live, wire, "--shed", "0.5")
    arrived = cross(weir, wire, connections(3000))
    assert_about(len(arrived), 3000, 0.5)
    shed = 3000 - len(arrived)
    assert port(weir, "xstats")["xdp_shed"] == shed
    stats = weir.stop()
    assert stats["dropped"]["shed"] == harness.stage(stats, "shed0")["dropped"]["shed"] == shed


def two_sheds(first, second):
    """XDP does the work of `first`. `second` follows an rx as well."""
    return harness.commands(
        "stage add in0 rx port 0", "stage add in1 rx port 1", "stage add out tx port 1",
        f"stage add first shed control a initial {first}",
        f"stage add second shed control b initial {second}",
        "connect in0 first second out", "connect in1 second")


def test_a_second_shed_stage_still_judges_what_xdp_let_through(wire, live):
    weir = start(live, wire, *two_sheds(0.5, 0.5))
    assert_about(len(cross(weir, wire, connections(3000))), 3000, 0.25)


def test_the_same_connections_are_shed_early_or_late(wire, live):
    weir = start(live, wire, "--shed", "0.3", "--shed-by", "connection",
                 "-e", "set stage shed0 salt 7")
    offered = connections(1000)
    early = cross(weir, wire, offered)
    assert port(weir, "xstats")["xdp_shed"] == 1000 - len(early) > 0
    weir.ctl('set stage shed0 match "udp"')
    assert sorted(cross(weir, wire, offered)) == sorted(early)
    assert port(weir, "xstats")["xdp_shed"] == 1000 - len(early)


def test_early_shedding_gives_way_at_once_to_what_only_weir_can_do(wire, live):
    weir = start(live, wire, "--shed", "1")
    for change, undo, survivors in [
            ("set stage shed0 observe on", "set stage shed0 observe off", 10),
            ('set protect "udp src port 10003"', "set protect default", 1),
            ("set stage valve1 threshold 8 complete reply", "set stage valve1 complete tx", 0)]:
        assert port(weir, "info")["early_shedding"]
        weir.ctl(change)
        assert len(cross(weir, wire, connections(10))) == survivors
        assert port(weir, "xstats")["xdp_shed"] == 0
        weir.ctl(undo)


def test_an_allowance_is_charged_once_and_its_verdict_holds_in_later_stages(wire, live):
    weir = start(live, wire, *two_sheds(0.5, 1), "-e", "set protect default limit 20pps")
    hellos = [frames.tcp(dport=179, number=number) for number in range(500)]
    begin = time.monotonic()
    arrived = cross(weir, wire, [*hellos, LAST])
    assert arrived[:20] == hellos[:20] and LAST in arrived
    assert len(arrived) <= 21 + 20 * (time.monotonic() - begin) + 1

    weir.ctl("set protect none")
    ospf = frames.ip("10.0.0.1", "10.0.0.9", 89, b"")
    assert cross(weir, wire, [ospf]) == []


def test_every_queue_is_served_and_frames_cross_unchanged(make_wire, live):
    wire = make_wire(mtu=3000, queues=4)
    wire.middle.run("ethtool", "-L", "m0", "rx", 4)
    weir = start(live, wire)
    assert port(weir, "info")["xdp_queues"] == 4
    plain = frames.udp(size=100)
    offered = [*connections(200), frames.udp(size=3014), frames.udp(size=3014, vlans=[5]),
               plain[:12] + bytes.fromhex("88a8b005 81000006") + plain[12:], plain[:14]]
    wire.middle.raw("m0").send(frames.udp(sport=1))  # the appliance's own, so not forwarded
    assert sorted(cross(weir, wire, offered)) == sorted(offered)
    assert port(weir, "xstats")["xdp_bypassed"] == 0


def test_frames_lost_before_rx_are_reported_as_missed(wire, live):
    weir = start(live, wire, "--rxd", 256)
    weir.ctl("stop")
    wire.client.raw("c0").send(*[frames.udp()] * 900)
    weir.ctl("start")
    assert weir.wait_for_stats(lambda stats: stats["sent"] == 256)["missed"] == 900 - 256


def open_tap(namespace, name):
    tunsetiff, tap_without_header = 0x400454CA, 0x1002
    with namespace.entered():
        tap = open("/dev/net/tun", "r+b", buffering=0)
        fcntl.ioctl(tap, tunsetiff, struct.pack("16sH22x", name.encode(), tap_without_header))
    return tap


def test_in_a_drivers_own_hook_weir_forwards_and_so_does_the_bypass(wire, live):
    def cross_taps():
        for frame in connections(5):
            os.write(near.fileno(), frame)
            assert select.select([far], [], [], harness.TIMEOUT_S)[0]
            assert far.read(2048) == frame

    with open_tap(wire.middle, "t0") as near, open_tap(wire.middle, "t1") as far:
        weir = live("--inline", "t0", "t1", "--driver", "xdp", "--on-failure", "block",
                    prefix=wire.middle.prefix)
        assert port(weir, "info")["xdp_mode"] == "native"
        cross_taps()
        weir.ctl("bypass on")
        cross_taps()
        assert port(weir, "xstats")["xdp_bypassed"] == weir.stop()["sent"] == 5


def test_weir_says_why_it_falls_back_to_af_packet(make_wire, live, instance):
    wire = make_wire(mtu=9000)
    reason = "the xdp driver cannot carry an MTU of 9000"
    forced = wire.middle.run(harness.WEIR, *wire.inline, "--driver", "xdp", "--name", instance,
                             status=2)
    assert reason in forced.stderr
    weir = live(*wire.inline, prefix=wire.middle.prefix)
    weir.wait_for_log(f"using af_packet, which has no bypass: {reason}")
    assert wire.ping(1, "-s", 8000) == 1
    assert "no XDP program" in weir.ctl("bypass on", status=1).stderr


def test_tags_that_a_veth_carries_beside_the_frame_cross_once_weirs_advice_is_taken(wire, live):
    """A bridge takes the tag out of the frame, and leaves it to the device to put back."""
    wire.client.ip("link add b0 type bridge mcast_snooping 0", "link add v0 type veth peer name v1",
                   "link set v1 master b0 up", "link set c0 master b0", "link set v0 up",
                   "link set b0 up")
    weir = start(live, wire)
    weir.wait_for_log("ethtool -K INTERFACE txvlan off")
    wire.client.run("ethtool", "-K", "c0", "txvlan", "off")
    sender, receiver, tagged = wire.client.raw("v0"), wire.server.raw("s0"), frames.udp(vlans=[5])
    assert harness.wait_for(lambda: sender.send(tagged) or receiver.receive(timeout=0.1)) == tagged


@pytest.mark.slow
def test_debians_kernel_accepts_the_program_and_agrees_too(tmp_path):
    """Its verifier is older than the host's may be, and bounds fewer loops."""
    status = vm.run(f"{shutil.copy(PROBE, tmp_path)} guest", tmp_path, cpus=1)
    assert status == 0, (tmp_path / "vm.log").read_text()


def test_xdp_and_the_shedder_agree_on_tunnels_tags_and_fragments(instance, tmp_path):
    path = pcap.write(tmp_path / "wrapped.pcap", pcap.paced(wrappings.assortment(), 1000))
    assert min(map(int, harness.run(PROBE, instance, path).stdout.split())) > 10_000


def test_xdp_leaves_to_the_stage_what_it_cannot_decide(wire, live, replay):
    def forms(number):
        frame = wrappings.exchange(number, size=1000)[0]
        return [frame, *wrappings.fragments(frame, number, 512), wrappings.icmp_error(frame, 3, 1),
                wrappings.TUNNELS["geneve"](frame), wrappings.TAGS["VN-Tag"](frame)]

    options = ("--shed", 0.5, "--shed-by", "connection", "-e", "set parser tunnels geneve")
    offered = [frame for number in range(60) for frame in forms(number)]
    kept = [each.data for each in replay(pcap.paced(offered, 1000), *options).packets]
    weir = start(live, wire, *options)
    assert cross(weir, wire, offered) == kept and len(kept) % 6 == 0
    assert port(weir, "xstats")["xdp_shed"] == (len(offered) - len(kept)) / 3 > 30
