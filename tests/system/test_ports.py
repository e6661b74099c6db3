# SPDX-License-Identifier: BSD-3-Clause
"""EAL start-up, the pool, and ports that EAL finds: here, DPDK's virtual devices."""

import itertools
import os
import random
import re

import pytest

import frames
import harness
import pcap

pytestmark = pytest.mark.root

NO_LCORES = ["--no-pci", "--no-huge", "-m", "512", "--no-shconf", "--no-telemetry",
             "--vdev", "net_null0"]
CPU = min(os.sched_getaffinity(0))


def own_lines(stderr):
    return [line for line in stderr.splitlines() if line.startswith("weir: ")]


def capture_port(folder, offered):
    """A port that reads these frames, and the file that it writes."""
    source = pcap.write(folder / "in.pcap", pcap.paced(offered, 1000))
    return f"net_pcap0,rx_pcap={source},tx_pcap={folder / 'out.pcap'}", folder / "out.pcap"


@pytest.mark.parametrize("vdevs, options, words", [
    ([], [], "no ports"),
    (["net_pcap0,rx_pcap=/nonexistent.pcap"], [], "no ports"),
    (["net_null0"], ["--portmask", "0x5"], "names a port that does not exist"),
    (["net_null0"], ["--mbuf-size", "100"], "--mbuf-size must be from 384"),
    (["net_null0"], ["--mbuf-size", "512"], "port 0 (net_null) cannot carry chained mbufs"),
    (["net_null0"], ["--max-pkt-len", "20000"], "--max-pkt-len must be from 128 to 16128"),
    (["net_pcap0,tx_pcap=/dev/null"], ["--rxq", "2"], "port 0 (net_pcap) allows at most --rxq 1"),
])
def test_ports_that_cannot_work_get_one_clear_line(instance, vdevs, options, words):
    status = 1 if vdevs and words == "no ports" else 2  # a device that is named may yet appear
    done = harness.weir(*harness.eal(*vdevs), *options, "--name", instance, status=status)
    (line,) = own_lines(done.stderr)
    assert words in line


def test_a_pool_that_does_not_fit_is_refused_with_a_fix_that_works(instance):
    eal = harness.eal("net_null0")
    options = ["--total-num-mbufs", 40_000, "--duration", "10ms", "--name", instance]
    eal[eal.index("-m") + 1] = "64"
    refusal = harness.weir(*eal, *options, status=2).stderr
    eal[eal.index("-m") + 1] = re.search(r"40000 mbufs need \d+ MB.* -m (\d+)", refusal)[1]
    harness.weir(*eal, *options)


def test_weirs_own_eal_options_do_not_limit_the_pool(replay):
    result = replay(pcap.paced([frames.udp()], 1000), "--total-num-mbufs", 150_000)
    assert result.stats["sent"] == 1 and result.stderr == ""


@pytest.mark.parametrize("lcores", [["-l", CPU], [f"-c{1 << CPU:x}"]])
def test_a_single_cpu_serves_both_threads(live, lcores):
    weir = live(*lcores, *NO_LCORES, "--")
    weir.wait_for_stats(lambda stats: stats["sent"] > 0)
    weir.wait_for_log("shares it with the control thread")


def test_an_option_of_weirs_before_the_dashes_is_refused(instance):
    done = harness.weir(*NO_LCORES, "--rate", "1mbit", "--", "--name", instance, status=2)
    assert "--rate" in done.stderr


def test_check_counts_the_ports_without_opening_them(tmp_path):
    vdev, output = capture_port(tmp_path, [frames.udp()])
    harness.weir(*harness.eal(vdev), "--check")
    assert not output.exists()
    stages = harness.commands("stage add a rx port 0", "stage add b tx port 1", "connect a b")
    assert "port 1" in harness.weir(*harness.eal(vdev), "--check", *stages, status=2).stderr


@pytest.mark.parametrize("options", [[], ["--max-pkt-len", 9018], ["--mbuf-size", 512]],
                         ids=["chained", "whole", "short-chains"])
def test_jumbo_frames_cross_unchanged(tmp_path, live, options):
    offered = [frames.udp(payload=os.urandom(size)) for size in (20, 1472, 2100, 8972)]
    vdev, output = capture_port(tmp_path, offered)
    weir = live(*harness.eal(vdev), *options)
    weir.wait_for_stats(lambda stats: stats["sent"] == len(offered))
    weir.stop()
    assert [packet.data for packet in pcap.read(output)] == offered


def test_a_frame_that_the_driver_would_cut_is_dropped_instead(tmp_path, live):
    vdev, output = capture_port(tmp_path, [frames.udp(size=20_000), frames.udp()])
    weir = live(*harness.eal(vdev))
    weir.wait_for_stats(lambda stats: stats["sent"] == stats["dropped"]["tx_error"] == 1)
    weir.stop()
    assert [packet.data for packet in pcap.read(output)] == [frames.udp()]


def test_port_commands_report_and_clear_the_devices_counters(tmp_path, live):
    vdev, _ = capture_port(tmp_path, [frames.udp(size=100)] * 7)
    weir = live(*harness.eal(vdev))
    weir.wait_for_stats(lambda stats: stats["sent"] == 7)
    (stats,) = weir.show("port stats all")["ports"]
    assert (stats["rx_packets"], stats["tx_packets"], stats["tx_bytes"]) == (7, 7, 700)
    assert weir.show("port xstats 0")["ports"][0]["rx_good_bytes"] == 700
    (summary,) = weir.show("port summary all")["ports"]
    assert (summary["name"], summary["driver"], summary["link"]) == ("net_pcap0", "net_pcap", "up")

    weir.ctl("clear port stats all")
    assert weir.show("port stats 0")["ports"][0]["rx_packets"] == 0
    assert weir.show("port xstats 0")["ports"][0]["rx_good_bytes"] == 0
    assert "no port 3" in weir.ctl("show port info 3", status=2).stderr
    assert "not supported" in weir.ctl("set flow_ctrl rx on 0", status=1).stderr


def test_testpmds_options_shape_the_ports(live):
    weir = live(*harness.eal("net_null0", "net_null1,no-rx=1", "net_null2,no-rx=1"),
                "--portmask", "0x6", "--rxq", 2, "--txq", 3, "--rxd", 256, "--txd", 512)
    ports = weir.show("port info all")["ports"]
    assert [port["port"] for port in ports] == [1, 2]
    keys = "rx_queues", "tx_queues", "rx_descriptors", "tx_descriptors"
    assert {tuple(port[key] for key in keys) for port in ports} == {(2, 3, 256, 512)}


def test_the_tx_ring_is_short_only_where_weir_holds_the_queue(live):
    weir = live(*harness.eal("net_null0,no-rx=1", "net_null1,no-rx=1"), *harness.commands(
        "stage add a rx port 0", "stage add b tx port 1 rate 1mbit", "connect a b",
        "stage add c rx port 1", "stage add d tx port 0", "connect c d"))
    assert [port["tx_descriptors"] for port in weir.show("port info all")["ports"]] == [1024, 128]


def mixed_frames(count):
    """Plain, tagged, protected and non-IP frames of a few lengths, in no order."""
    rng = random.Random(1)
    for number in range(count):
        hosts = rng.choice((("10.0.0.1", "10.0.0.2"), ("10.0.0.2", "10.0.0.2"), ("::2", "::1")))
        ports = rng.randrange(1 << 16), rng.choice((53, 53, 2000, 179, 3784))
        yield rng.choice((frames.udp, frames.tcp))(
            *hosts, *ports, number=number, size=rng.choice((90, 3000)),
            vlans=rng.choice(((), (), (), (7,)))) if number % 50 else frames.arp(number=number)


@pytest.mark.parametrize("bits", [128, 256])
def test_whole_bursts_are_shed_as_single_packets_are_at_any_vector_width(tmp_path, live, replay,
                                                                         bits):
    offered = list(mixed_frames(2000))
    options = ["--shed", 0.5, "--shed-by", "connection",
               "-e", 'set stage shed0 match "not dst port 2000 or greater 2500"']
    expected = replay(pcap.paced(offered, 1000), *options)
    assert 600 < expected.stats["dropped"]["shed"] < 900

    vdev, output = capture_port(tmp_path, offered)
    weir = live("--force-max-simd-bitwidth", bits, *harness.eal(vdev), *options)
    weir.wait_for_stats(lambda stats: stats["received"] == len(offered) and not stats["held"])
    weir.stop()
    assert [packet.data for packet in pcap.read(output)] == [p.data for p in expected.packets]


@pytest.mark.parametrize("bits", [128, 256])
def test_whole_bursts_are_keyed_rightly_at_any_vector_width(tmp_path, live, bits):
    """While the output all but stands still, a flow keeps its newest frame, unless it is BGP."""
    rng = random.Random(1)
    flows = list(itertools.product((frames.udp, frames.tcp), ("10.0.0.1", "10.0.0.2", "::1", "::2"),
                                   range(1000, 1010), ((), (7,))))
    offered, newest = [], {}
    for number in range(2000):
        make, src, sport, vlans = flow = rng.choice(flows)
        if number % 50 == 25:
            flow, make, sport = number, frames.tcp, 179
        offered.append(make(src, src, sport, number=number, size=90, vlans=vlans))
        newest[flow] = offered[-1]
    vdev, output = capture_port(tmp_path, offered)
    weir = live("--force-max-simd-bitwidth", bits, *harness.eal(vdev), "--keep", 1,
                "--rate", "1pps")
    weir.wait_for_stats(lambda stats: stats["received"] == len(offered))
    early = weir.stats()["sent"] + 3
    weir.ctl("set stage tx0 rate off")
    weir.wait_for_stats(lambda stats: not stats["held"])
    weir.stop()
    sent, kept = {packet.data for packet in pcap.read(output)}, set(newest.values())
    assert kept <= sent and len(sent - kept) <= early
