# SPDX-License-Identifier: BSD-3-Clause
"""--inline on a live wire between network namespaces."""

import contextlib
import math
import os
import signal
import socket
import statistics
import struct

import pytest

import frames
import harness
from wire import SERVER_IP

pytestmark = pytest.mark.root

PACKET = ("--driver", "packet")
either_driver = pytest.mark.parametrize("driver", [(), PACKET], ids=["default", "packet"])

LAST = frames.udp(sport=1, number=0xE0F)
SO_TIMESTAMPNS = 35


def start(live, wire, *options, **more):
    return live(*wire.inline, *options, prefix=wire.middle.prefix, **more)


def offer(weir, sender, offered):
    """Sends frames no faster than weir takes them, so that a busy machine loses none."""
    received = weir.stats()["received"]
    for first in range(0, len(offered), 2000):
        batch = offered[first:first + 2000]
        sender.send(*batch)
        received += len(batch)
        weir.wait_for_stats(lambda stats: stats["received"] >= received, "the frames to arrive")


def measure_loss(weir, wire, count=2000):
    receiver = wire.server.raw("s0")
    sent_before = weir.stats()["sent"]
    offer(weir, wire.client.raw("c0"), [frames.udp(sport=n % 50 + 1) for n in range(count)])
    sent = weir.wait_for_stats(lambda stats: stats["held"] == 0)["sent"] - sent_before
    assert all(receiver.receive() for _ in range(sent))
    assert receiver.receive(timeout=0) is None
    return 1 - sent / count


def put_first(weir):
    """Gives weir the CPU ahead of whatever else the machine runs, where that is allowed."""
    with contextlib.suppress(PermissionError):
        for thread in os.listdir(f"/proc/{weir.process.pid}/task"):
            os.sched_setscheduler(int(thread), os.SCHED_RR, os.sched_param(1))


def near(fraction, count=2000):
    return pytest.approx(fraction, abs=5 * math.sqrt(fraction * (1 - fraction) / count))


def tagged(frame, *tags):
    return frame[:12] + b"".join(struct.pack("!HH", *tag) for tag in tags) + frame[12:]


def port(weir, view, number):
    return weir.show(f"port {view} {number}")["ports"][0]


@either_driver
def test_ping_and_tcp_cross_the_wire(wire, live, driver):
    weir = start(live, wire, *driver, "--rate", "100mbit")
    assert wire.ping(5) == 5
    assert wire.iperf3("--bytes", "2M")["end"]["sum_received"]["bytes"] > 0
    assert wire.iperf3("--bytes", "2M", "--reverse")["end"]["sum_received"]["bytes"] >= 2 << 20
    stats = weir.stop()
    assert stats["sent"] > (2 << 20) / 1500
    assert stats["dropped"]["tx_error"] == 0


@pytest.mark.bpf
@either_driver
def test_bpftool_changes_the_loss_at_once_and_the_fraction_survives_kill(instance, wire, live,
                                                                         driver):
    weir = start(live, wire, *driver, name=instance)
    assert measure_loss(weir, wire) == 0
    for ppm in (1_000_000, 300_000):
        harness.run("bpftool", "map", "update", "pinned", weir.pins / "shed", "key", 0, 0, 0, 0,
                    "value", *struct.pack("<iI", ppm, 0))
        assert measure_loss(weir, wire) == near(ppm / 1e6)
    weir.kill()

    weir = start(live, wire, *driver, name=instance)
    weir.wait_for_log("30%")
    assert measure_loss(weir, wire) == near(0.3)


@either_driver
@pytest.mark.parametrize("size, count", [(64, 30_000), (1500, 4000)])
def test_the_rate_on_the_wire_is_within_two_percent(wire, live, driver, size, count):
    """The frames queue first, so that no sender competes for the CPU while they leave."""
    weir = start(live, wire, *driver, "--rate", "100pps", "--keep", count,
                 "-e", f"set stage relieve0 codel off budget {count}")
    receiver = wire.server.raw("s0").sock
    receiver.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    receiver.settimeout(harness.TIMEOUT_S)
    offer(weir, wire.client.raw("c0"), [frames.udp(size=size)] * count)
    put_first(weir)
    weir.ctl("set stage tx0 rate 100mbit")
    weir.wait_for_stats(lambda stats: stats["sent"] == count)

    stamps = []
    for _ in range(count):
        seconds, ns = struct.unpack("qq", receiver.recvmsg(1, 256)[1][0][2])
        stamps.append(seconds + ns / 1e9)
    # A frame may leave late but never early, so the most punctual one in each 20 ms shows the
    # pace. The median leaves out the stretches in which the machine stopped weir altogether.
    slot_s = (size + 24) * 8 / 100e6
    stretch = int(0.02 / slot_s)
    punctual = [min(range(first, first + stretch), key=lambda n: stamps[n] - n * slot_s)
                for first in range(0, count - stretch, stretch)]
    rates = [100e6 * slot_s * (last - first) / (stamps[last] - stamps[first])
             for first, last in zip(punctual, punctual[2:])]
    assert statistics.median(rates) == pytest.approx(100e6, rel=0.02)


def test_tags_and_jumbo_frames_cross_unchanged(make_wire, live):
    wire = make_wire(mtu=9000)
    start(live, wire, *PACKET)
    offered = [frames.udp(size=size) for size in (60, 1514, 1983, 2049, 9014)]
    offered += [tagged(frames.udp(size=9014), (0x8100, 5)),
                tagged(frames.udp(size=100), (0x8100, 0)),
                tagged(frames.udp(size=100), (0x88a8, 0xb005), (0x8100, 6)),
                frames.udp()[:14]]
    ends = wire.client.raw("c0"), wire.server.raw("s0")
    for sender, receiver in (ends, ends[::-1]):
        for frame in offered:
            sender.send(frame)
            assert receiver.receive() == frame


def test_a_frame_too_long_to_receive_is_counted_and_reported_but_never_cut(wire, live):
    weir = start(live, wire, *PACKET, "--mbuf-size", 2176)
    wire.set_mtu(9000)
    weir.wait_for_log("needs an --mbuf-size of at least 9150")
    harness.wait_for(lambda: all(port(weir, "summary", n)["mtu"] == 9000 for n in (0, 1)))
    receiver = wire.server.raw("s0")
    wire.client.raw("c0").send(frames.udp(size=5000), LAST)
    assert receiver.receive_until(LAST) == []
    assert weir.stop()["missed"] == 1
    assert "frames too long for weir reach m0" in weir.stderr


def test_a_frame_that_the_output_refuses_is_dropped_and_holds_up_no_other(wire, live):
    wire.middle.ip("link set m1 mtu 1000")
    weir = start(live, wire, *PACKET)
    receiver = wire.server.raw("s0")
    small = frames.udp(sport=1)
    wire.client.raw("c0").send(*[frames.udp(sport=1, size=1400), small] * 20, LAST)
    assert receiver.receive_until(LAST) == [small] * 20
    assert weir.stop()["dropped"]["tx_error"] == 20
    assert "m1 refuses frames" in weir.stderr


def test_the_appliances_own_frames_are_not_forwarded(wire, live):
    start(live, wire, *PACKET)
    receiver = wire.server.raw("s0")
    wire.middle.raw("m0").send(frames.udp(sport=1))
    wire.client.raw("c0").send(LAST)
    assert receiver.receive_until(LAST) == []


def test_frames_lost_before_rx_are_reported_as_missed(wire, live):
    weir = start(live, wire, *PACKET, "--rxd", 256)
    weir.ctl("stop")
    wire.client.raw("c0").send(*[frames.udp()] * 900)
    weir.ctl("start")
    stats = weir.wait_for_stats(lambda stats: stats["sent"] == 256)
    assert stats["missed"] == port(weir, "stats", 0)["rx_missed"] == 900 - 256


def test_interfaces_are_made_fit_and_then_left_as_found(wire, live):
    def state():
        link = wire.middle.link("m0")
        features = wire.middle.run("ethtool", "-k", "m0").stdout
        return "UP" in link["flags"], link["promiscuity"], "generic-receive-offload: on" in features

    wire.middle.run("ethtool", "-K", "m0", "gro", "on")
    wire.middle.ip("link set m0 down")
    weir = start(live, wire, *PACKET)
    assert state() == (True, 1, False)
    weir.ctl("set promisc 0 off")
    assert state() == (True, 0, False)
    weir.ctl("set promisc all on")
    assert state() == (True, 1, False)
    weir.stop(signal.SIGINT)
    assert state() == (False, 0, True)


@either_driver
def test_a_senders_checksum_offload_is_reported_with_the_fix(wire, live, driver):
    wire.client.run("ethtool", "-K", "c0", "tx", "on")
    wire.skip_arp()
    weir = start(live, wire, *driver)
    wire.client.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b"x", (SERVER_IP, 9))
    harness.wait_for(lambda: "ethtool -K" in weir.stderr and "tx off" in weir.stderr, "the advice")


def test_a_link_that_is_down_drops_as_link_down_and_recovers(wire, live):
    weir = start(live, wire, *PACKET)
    wire.server.ip("link set s0 down")
    harness.wait_for(lambda: port(weir, "summary", 1)["link"] == "down")
    wire.client.raw("c0").send(*[frames.udp()] * 10)
    weir.wait_for_stats(lambda stats: stats["dropped"]["link_down"] == 10)
    assert "LOWER_UP" in wire.client.link("c0")["flags"]

    wire.server.ip("link set s0 up")
    wire.wait_for_links()
    harness.wait_for(lambda: port(weir, "summary", 1)["link"] == "up")
    assert wire.ping(3) == 3


@either_driver
@pytest.mark.unsanitized
def test_link_follow_passes_a_failure_and_its_end_to_the_other_side(wire, live, driver):
    weir = start(live, wire, *driver, "--link-follow")
    ends = (wire.server, "s0"), (wire.client, "c0")
    for (host, pulled), (other, watched) in (ends, ends[::-1]):
        host.ip(f"link set {pulled} down")
        harness.wait_for(lambda: "LOWER_UP" not in other.link(watched)["flags"], "the link to fall")
        host.ip(f"link set {pulled} up")
        wire.wait_for_links()
        harness.wait_for(lambda: all(port(weir, "summary", n)["link"] == "up" for n in (0, 1)))
        assert wire.ping(3) == 3

    wire.server.ip("link set s0 down")
    harness.wait_for(lambda: port(weir, "info", 0)["held_down"])
    weir.stop()
    assert "UP" in wire.middle.link("m0")["flags"]


def test_check_works_without_the_right_to_touch_an_interface(wire):
    wire.middle.ip("link set m0 down")
    wire.middle.run("setpriv", "--bounding-set=-net_raw,-net_admin", harness.WEIR, *wire.inline,
                    "--check")


@pytest.mark.parametrize("options, words", [
    (["--inline", "m0", "nosuch0"], "no interface named 'nosuch0'"),
    (["--inline", "m0", "x" * 100], "no interface named"),
    (["--inline", "m0", "m0"], "two different interfaces"),
    (["--inline", "m0", "lo"], "lo is not an Ethernet interface"),
    (["--inline", "m0", "m1", "--max-pkt-len", "9000"], "ip link set m0 mtu"),
    (["--inline", "m0", "m1", "--mbuf-size", "512"], "--mbuf-size of at least 1650"),
])
def test_bad_interfaces_get_one_clear_line(instance, wire, options, words):
    status = 1 if "nosuch0" in options else 2  # that one may yet appear
    done = wire.middle.run(harness.WEIR, *options, "--name", instance, status=status)
    assert words in done.stderr and done.stderr.count("\n") == 1


def test_without_the_capabilities_weir_names_them(instance, wire):
    done = wire.middle.run("setpriv", "--bounding-set=-net_raw", harness.WEIR, *wire.inline,
                           "--name", instance, status=1)
    assert "CAP_NET_RAW" in done.stderr.splitlines()[-1]
