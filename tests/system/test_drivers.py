# SPDX-License-Identifier: BSD-3-Clause
"""weir on the habits of real DPDK drivers, as the mock NIC of nics.py has them."""

import functools
import json
import subprocess

import pytest

import frames
import harness
import nics
import pcap

pytestmark = pytest.mark.root

OSPF_MAC = bytes.fromhex("01005e000005")
LAST = frames.arp(number=1)

PLAIN = pytest.mark.unsanitized


@pytest.fixture
def start(live, tmp_path):
    return functools.partial(nics.start, live, tmp_path)


def full(mtu):
    """The longest frames with no, one and two tags."""
    return [frames.udp(size=mtu + 14, vlans=[7] * tags) for tags in range(3)]


def data(packets):
    return [packet.data for packet in packets]


def cross(source, sink, offered):
    """Which of these frames come out. LAST is a broadcast, and passes any filter."""
    before = len(sink.sent())
    source.offer([*offered, LAST])
    harness.wait_for(lambda: LAST in data(sink.sent()[before:]), "the last frame")
    harness.wait_for(lambda: not source.weir.stats()["held"], "weir to hold nothing")
    return [frame for frame in data(sink.sent()[before:]) if frame != LAST]


def column(weir, view, key):
    return [port[key] for port in weir.show(f"port {view} all")["ports"]]


def assert_frames_cross(ports, offered):
    for left, right in zip(ports[::2], ports[1::2]):
        assert cross(left, right, offered) == offered
        assert cross(right, left, offered) == offered


@PLAIN
def test_full_frames_with_two_tags_cross_whatever_a_device_adds_to_its_mtu(start):
    weir, ports = start(nics.I40E, nics.IGB, nics.IXGBE, {**nics.ENA, "promisc": 1},
                        nics.VMXNET3, nics.VIRTIO)
    assert_frames_cross(ports, full(1500))
    assert column(weir, "summary", "mtu") == [1500, 1504, 1508, 1508, 1508, 1508]
    assert "MTU" not in weir.stderr


@PLAIN
def test_jumbo_frames_cross_and_a_device_at_its_limit_says_so(start):
    weir, (left, right) = start(nics.VIRTIO, nics.VMXNET3, options=["--max-pkt-len", 9018])
    assert column(weir, "summary", "mtu") == [9008, 9000]
    assert cross(left, right, full(9000)) == full(9000)
    assert cross(right, left, full(9000)[:2]) == full(9000)[:2]
    weir.wait_for_log("port 1 (net_vmxnet3) allows an MTU of only 9000")


@PLAIN
def test_the_usual_length_carries_full_frames_on_a_virtio_whose_host_limits_the_mtu(start):
    weir, ports = start({**nics.VIRTIO, "max_mtu": 1500}, nics.I40E,
                        options=["--max-pkt-len", 1518])
    assert column(weir, "summary", "mtu") == [1500, 1500]
    assert_frames_cross(ports, full(1500)[:2])


@PLAIN
def test_a_device_that_cannot_take_two_tags_still_starts(start):
    weir, ports = start({**nics.VIRTIO, "max_mtu": 1500}, {**nics.IXGBEVF, "promisc": 1},
                        nics.I40E, nics.GVE)
    assert column(weir, "summary", "mtu") == [1500, 1500, 1500, 1460]
    assert_frames_cross(ports[:2], full(1500)[:1])
    assert cross(ports[2], ports[3], [*full(1500), *full(1460)]) == full(1460)
    assert weir.stats()["dropped"]["tx_error"] == 3
    for port, mtu in (("0 (net_virtio)", 1500), ("1 (net_mock)", 1500), ("3 (net_mock)", 1460)):
        weir.wait_for_log(f"port {port} allows an MTU of only {mtu}")


@PLAIN
@pytest.mark.parametrize("habits, length, limits", [
    (nics.VMXNET3, 9019, "86 to 9018"),
    (nics.I40E, 9729, "86 to 9728")])
def test_a_length_beyond_the_device_is_refused_with_its_limits(start, habits, length, limits):
    weir, _ = start(habits, options=["--max-pkt-len", length], ready=False)
    weir.wait(status=2)
    assert f"cannot carry --max-pkt-len {length}; it allows {limits}" in weir.stderr


@PLAIN
def test_multicast_arrives_where_promiscuous_mode_leaves_it_out(start):
    weir, (left, right) = start(nics.IAVF, nics.IAVF)
    offered = [OSPF_MAC + frames.udp()[6:], frames.udp()]
    assert cross(left, right, offered) == offered
    weir.ctl("set promisc 0 off")
    assert cross(left, right, offered) == []
    weir.ctl("set promisc 0 on")
    assert cross(left, right, offered) == offered


@PLAIN
def test_a_port_that_cannot_be_promiscuous_is_reported(start):
    weir, _ = start(nics.ENA, nics.IAVF, {**nics.VIRTIO, "promisc": 0}, nics.I40E)
    weir.wait_for_log("port 0 (net_mock) cannot be promiscuous")
    assert column(weir, "info", "promiscuous") == [False, True, True, True]
    assert "not supported" in weir.ctl("set promisc 0 on", status=1).stderr
    weir.stop()
    assert weir.stderr.count("promiscuous") == 1


def test_a_chain_that_the_device_rejects_is_dropped_and_the_rest_cross(start):
    weir, (left, right) = start({}, {"max_segs": 3},
                                options=["--max-pkt-len", 9018, "--mbuf-size", 2176, "--rxd", 64])
    offered = [frames.udp(size=size) for size in (64, 9000, 6000, 9000, 8000, 100)]
    assert cross(left, right, offered) == [frame for frame in offered if len(frame) <= 6000]
    assert weir.stats()["dropped"]["tx_error"] == 3


@PLAIN
def test_the_tx_ring_follows_the_speed_within_the_devices_limits(start):
    ten_gbit = {"speed_capa": 1 << 8 | 1 << 5}
    weir, _ = start({**ten_gbit, "speed": 100}, {"speed": 1000}, {"speed": 10_000},
                    {**ten_gbit, "speed": 100, "late_link": 1}, {**nics.VMXNET3, "speed": 100},
                    {"speed": 10_000, "max_txd": 512}, {**nics.VIRTIO, "speed": 10_000},
                    {"speed_capa": 0})
    assert column(weir, "info", "tx_descriptors") == [128, 256, 2048, 2048, 512, 512, 128, 128]


@PLAIN
def test_the_pool_covers_rings_that_the_device_makes_longer(start):
    weir, ports = start({"min_rxd": 32768}, {"min_rxd": 32768})
    assert column(weir, "info", "rx_descriptors") == [32768, 32768]
    assert_frames_cross(ports, full(1500))


@PLAIN
def test_the_mock_sends_at_its_speed(start):
    weir, (left, right) = start({}, {"speed": 10})
    left.play(pcap.paced([frames.udp(size=1226, number=n) for n in range(50)], 1e6))
    times = [packet.time_ns for packet in right.wait_for_sent(50)]
    assert times[0] >= pcap.EPOCH
    assert min(later - earlier for earlier, later in zip(times, times[1:])) >= pcap.MS


def connections(back=False):
    ends = [((f"10.0.0.{n}", 1000 + 7 * n), (f"10.9.0.{n * 3 % 250}", 80)) for n in range(1, 65)]
    ends = [pair[::-1] for pair in ends] if back else ends
    return [frames.tcp(src, dst, sport, dport) for (src, sport), (dst, dport) in ends]


def start_wide(start, habits):
    """Port 0 feeds a region of two channels, each with its own tx queue on port 1."""
    return start(habits, nics.IXGBE, lcores=3, options=["--idle-sleep", *harness.commands(
        "stage add in rx port 0", "stage add work shed control default",
        "stage add out tx port 1",
        "connect in work", "connect work out", "parallel wide width 2 key connection work",
        "set balancer every off")])


def channels(left, right, offered):
    """For each group of eight frames, how many crossed on the second channel."""
    counts = []
    for first in range(0, len(offered), 8):
        before = right.state()
        left.offer(offered[first:first + 8])
        right.wait_for_sent(before["sent"] + 8)
        counts.append(right.state()["tx_queues"][1] - before["tx_queues"][1])
    return counts


def assert_both_directions_share_a_channel(left, right):
    out = channels(left, right, connections())
    assert 0 < sum(out) < 64 and channels(left, right, connections(back=True)) == out


def test_a_device_that_gives_its_table_size_late_gets_rss_and_keeps_it_in_a_reset(start):
    weir, (left, right) = start_wide(start, nics.VMXNET3)
    for resets in range(2):
        if resets:
            left.do("die")
            wait_for_resets(weir, resets)
        assert column(weir, "info", "rss_buckets") == [64, 0]
        assert left.state()["table"] == [0, 1] * 32
        assert_both_directions_share_a_channel(left, right)
        assert left.state()["rx_queues"] == right.state()["tx_queues"]


@PLAIN
@pytest.mark.parametrize("habit, words", [("fixed_key", "did not take the RSS key"),
                                          ("hides_key", "cannot say whether it took the RSS key"),
                                          ("fixed_table", "did not take the RSS table")])
def test_a_hash_that_is_not_the_one_asked_for_is_not_used(start, habit, words):
    weir, (left, right) = start_wide(start, {**nics.IAVF, habit: 1})
    weir.wait_for_log(words)
    assert column(weir, "info", "rss_buckets") == [0, 0]
    assert_both_directions_share_a_channel(left, right)


@PLAIN
def test_rxq_spreads_tcp_on_a_device_that_names_only_kinds_of_packet(start):
    weir, (left, right) = start(nics.I40E, nics.IXGBE, options=["--rxq", 4])
    cross(left, right, connections())
    assert min(left.state()["rx_queues"]) > 0
    cross(right, left, [frames.tcp(sport=n) for n in range(1, 65)])
    assert max(right.state()["rx_queues"]) >= 64


def wait_for_resets(weir, count):
    harness.wait_for(lambda: weir.stderr.count("has been reset") == count, "the reset")
    harness.wait_for(lambda: column(weir, "summary", "link")[0] == "up", "the link")


@pytest.mark.parametrize("habits, times", [
    pytest.param(nics.IAVF, 2, id="iavf"),
    pytest.param({**nics.IGBVF, "keeps_stats": 1}, 1, id="igbvf", marks=PLAIN),
    pytest.param({**nics.ENA, "promisc": 1}, 1, id="ena", marks=PLAIN)])
def test_a_reset_brings_back_the_settings_and_loses_no_count(start, habits, times):
    weir, (left, right) = start(habits, {})
    weir.ctl("set flow_ctrl tx on 0")
    offered = [*full(1500), OSPF_MAC + frames.udp()[6:]]
    for resets in range(times + 1):
        if resets:
            left.do("die")
            wait_for_resets(weir, resets)
        assert cross(left, right, [frames.udp(size=3000), *offered]) == offered
        assert cross(right, left, offered) == offered
        assert left.state()["pause"] == 2
        xstats, rounds = weir.show("port xstats 0")["ports"][0], resets + 1
        expected = {"rx_packets": 5 * rounds, "tx_good_packets": 5 * rounds,
                    "rx_bytes": sum(map(len, [*offered, LAST])) * rounds, "rx_errors": rounds,
                    "rx_oversize_errors": rounds, "device_resets": resets,
                    "device_reset_failures": 0}
        assert {key: xstats[key] for key in expected} == expected
    assert weir.stop()["missed"] == times + 1
    assert weir.stderr.count("port 0 (net_mock) has stopped and asks for a reset") == times


def heartbeat(weir):
    dump = harness.run("bpftool", "map", "dump", "pinned", weir.pins / "meta").stdout
    return json.loads(dump)[0]["value"]["heartbeat_ns"]


@PLAIN
@pytest.mark.bpf
def test_a_device_that_stops_answering_holds_nothing_else_up(start):
    weir, (left, right, third, fourth) = start(nics.IAVF, {}, {}, {})

    def assert_the_rest_works():
        beat = heartbeat(weir)
        harness.wait_for(lambda: heartbeat(weir) > beat, "the heartbeat")
        assert_frames_cross([third, fourth], [frames.udp()])
        for view in ("info", "xstats"):
            assert len(weir.show(f"port {view} all")["ports"]) == 4
        weir.ctl("set promisc 1 on")
        for plugged, link in ((0, "down"), (1, "up")):
            fourth.do(f"cable {plugged}")
            harness.wait_for(lambda: column(weir, "summary", "link")[3] == link)

    left.do("hang 1")
    left.wait_for("blocked")
    assert_the_rest_works()
    assert "busy" in weir.ctl("set promisc 0 off", status=None).stderr
    # The device can no longer count these for weir.
    assert cross(left, right, [frames.udp()] * 9) == [frames.udp()] * 9

    for command in ("hang-reset 1", "die", "hang 0"):
        left.do(command)
    harness.wait_for(lambda: (state := left.state())["stops"] and state["blocked"])
    assert_the_rest_works()
    right.offer([frames.udp()] * 5)
    weir.wait_for_stats(lambda stats: stats["dropped"]["link_down"] == 5)
    weir.ctl("set flow_ctrl rx on 0")

    left.do("hang-reset 0")
    wait_for_resets(weir, 1)
    assert left.state()["pause"] == 1
    assert column(weir, "stats", "rx_packets")[0] == 10
    assert_frames_cross([left, right], [frames.udp()])


@PLAIN
def test_a_reset_waits_for_an_lcore_that_is_in_the_driver(start):
    weir, (left, right) = start(nics.IAVF, {})
    left.do("trap 1")
    left.wait_for("trapped")
    left.do("die")
    weir.wait_for_log("port 0: link down")
    assert left.state()["stops"] == 0
    left.do("trap 0")
    wait_for_resets(weir, 1)
    assert_frames_cross([left, right], [frames.udp()])


@PLAIN
def test_a_failed_reset_is_retried_and_does_not_stop_an_exit(start):
    weir, (left, right) = start(nics.IAVF, {})
    left.do("fail 2")
    left.do("die")
    wait_for_resets(weir, 1)
    assert weir.stderr.count("refused its reset: Input/output error; weir keeps trying") == 1
    assert column(weir, "xstats", "device_reset_failures") == [2, 0]
    assert_frames_cross([left, right], [frames.udp()])

    left.do("fail 1000")
    left.do("die")
    harness.wait_for(lambda: column(weir, "xstats", "device_reset_failures")[0] > 2)
    weir.stop()


@PLAIN
def test_resets_under_traffic_keep_order_and_leak_nothing(start):
    weir, (left, right) = start(nics.IAVF, nics.IAVF)
    offered = [frames.udp(number=n) for n in range(10_000)]
    left.play(pcap.paced(offered, 10_000))
    for resets, port in enumerate((left, right), 1):
        right.wait_for("sent")
        port.do("die")
        wait_for_resets(weir, resets)
    stats = weir.stop()
    numbers = [frames.number_of(frame) for frame in data(right.sent())]
    assert numbers == sorted(set(numbers)) and len(numbers) == stats["sent"] > 0


@PLAIN
def test_a_link_that_follows_its_partner_stays_down_through_a_reset(start):
    weir, (left, right) = start(nics.IAVF, {}, options=["--link-follow"])
    right.do("cable 0")
    left.wait_for("set_down")
    left.do("die")
    weir.wait_for_log("has been reset")
    assert left.state()["set_down"]

    left.do("hang-reset 1")
    left.do("die")
    left.wait_for("blocked")
    right.do("cable 1")
    harness.wait_for(lambda: not column(weir, "info", "held_down")[0])
    left.do("hang-reset 0")
    wait_for_resets(weir, 2)


@pytest.mark.slow
def test_full_frames_cross_virtios_vector_receive_path(live, tmp_path):
    """weir sends them to testpmd's net_vhost, which sends them back."""
    path = tmp_path / "vhost"
    with subprocess.Popen(
            ["dpdk-testpmd", *harness.eal(f"net_vhost0,iface={path}"), "--total-num-mbufs=4096"],
            stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as testpmd:
        try:
            harness.wait_for(path.exists, "testpmd")
            nic = nics.Nic(tmp_path, 0, {})
            virtio = f"net_virtio_user0,path={path},vectorized=1,mrg_rxbuf=0,in_order=0"
            nic.weir = weir = live("--log-level=pmd.net.virtio.init:info",
                                   *harness.eal(nic.vdev, virtio), "--max-pkt-len", 1518,
                                   env=nics.ENV)
            weir.wait_for_log("using vectorized Rx path")
            offered = full(1500) * 20
            assert cross(nic, nic, offered) == offered
            weir.stop()
        finally:
            testpmd.kill()
