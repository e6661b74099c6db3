# SPDX-License-Identifier: BSD-3-Clause
"""What `show` says is what happened."""

import json
import math
import shutil
import subprocess

import frames
import harness
import pcap
import pytest
from control import PACED, Client, config_file, null_port
from harness import commands, stage, weir
from test_monitoring import scrape


def steady(n, pps, **fields):
    return pcap.paced((frames.udp(number=i, **fields) for i in range(n)), pps)


def test_shedding_is_within_four_sigma_and_the_statistics_say_so(replay):
    n = 100_000
    frame = frames.udp()
    run = replay(pcap.paced([frame] * n, 100_000), "--shed", "30%")
    lost = n - len(run.packets)
    assert abs(lost - 0.3 * n) <= 4 * math.sqrt(n * 0.3 * 0.7)
    shed = stage(run.stats, "shed0")
    assert run.stats["dropped"]["shed"] == shed["dropped"]["shed"] == lost
    assert (shed["set_fraction"], shed["measured_fraction"]) == (0.3, lost / n)
    assert (shed["in_bytes"], shed["out_bytes"]) == (n * len(frame), (n - lost) * len(frame))


@pytest.mark.parametrize("fraction, survivors", [("0", 1000), ("1", 0)])
def test_nothing_and_everything_are_exact(replay, fraction, survivors):
    assert len(replay(steady(1000, 1000), "--shed", fraction).packets) == survivors


def test_two_stages_share_one_variable_and_survivors_keep_bytes_and_order(replay):
    offered = list(steady(4000, 1000))
    run = replay(offered, *commands(
        "stage add in rx port 0", "stage add a shed control v", "stage add b shed control v",
        "stage add out tx port 1", "connect in a b out", "set shed v 0.5"))
    assert [stage(run.stats, name)["set_fraction"] for name in "ab"] == [0.5, 0.5]
    assert abs(len(run.packets) - 1000) <= 4 * math.sqrt(4000 * 0.25 * 0.75)
    numbers = sorted(frames.number_of(packet.data) for packet in run.packets)
    assert run.packets == [offered[number] for number in numbers]


def test_observe_measures_what_it_does_not_drop(replay):
    run = replay(steady(1000, 1000), "--shed", "1", "-e", "set stage shed0 observe on")
    shed = stage(run.stats, "shed0")
    assert (run.stats["sent"], shed["observed"], shed["measured_fraction"]) == (1000, 1000, 1)


def test_delay_percentiles_agree_with_the_capture(replay):
    offered = list(steady(2000, 2000))
    run = replay(offered, "--rate", "1kpps", "--keep", "50", "-e", "set stage relieve0 codel off")
    delays = [packet.time_ns - offered[frames.number_of(packet.data)].time_ns
              for packet in run.packets]
    shown = stage(run.stats, "tx0")["delay"]
    for key, percent in (("p50_ns", 50), ("p99_ns", 99)):
        assert shown[key] == pytest.approx(harness.percentile(delays, percent), rel=0.07)
    assert shown["mean_ns"] == pytest.approx(sum(delays) / len(delays), rel=0.001)
    assert stage(run.stats, "valve0")["closed_fraction"] > 0.9


def test_each_period_has_its_own_rate_starting_with_the_first(replay):
    slow = steady(1000, 1000)
    fast = pcap.paced([frames.udp()] * 10_000, 5000, pcap.EPOCH + 10**9)
    run = replay([*slow, *fast], "--json", "--stats-period", "1")
    first, second = map(json.loads, run.stdout.splitlines()[:2])
    assert first["received_pps"] == pytest.approx(1000, rel=0.01)
    assert second["received_pps"] == pytest.approx(5000, rel=0.01)
    assert second["sent_bps"] == pytest.approx(5000 * 8 * len(frames.udp()), rel=0.01)


def test_show_flows_names_the_heaviest_and_the_most_dropped(replay):
    run = replay(pcap.merge(steady(900, 900, sport=1), steady(300, 300, sport=2)), "--json",
                 "--shed", "1", *commands('set stage shed0 match "udp src port 2"', "show flows"))
    flows = json.loads(run.stdout.splitlines()[0])
    assert [(row["flow"], row["packets"]) for row in flows["heaviest"]] == [
        ("udp 10.0.0.1:1 > 10.0.1.1:2000", 900), ("udp 10.0.0.1:2 > 10.0.1.1:2000", 300)]
    assert flows["most_dropped"] == flows["heaviest"][1:]


def test_the_first_live_reading_has_a_rate(live, tmp_path):
    running = live(*null_port(), "-c", config_file(tmp_path, PACED), "-e", "stop")
    with Client(running) as client:
        client.run("start")
        stats = harness.wait_for(lambda: (stats := client.run("show stats"))["sent"] and stats)
    assert stats["sent_pps"] > 0
    assert stats["seconds"] > 1 or stats["sent_pps"] == pytest.approx(
        stats["sent"] / stats["seconds"], rel=0.001)


def test_the_counts_add_up_across_clear_stats(live):
    running = live(*null_port(), "--rate", "10kpps")
    running.wait_for_stats(lambda stats: stats["held"] and stats["sent"] and harness.dropped(stats))
    with Client(running) as client:
        client.run("stop")
        client.run("clear stats")
        stats = client.run("show stats")
        assert stats["received"] == stats["held"] > 0
        assert (stats["sent"], harness.dropped(stats), stats["seconds"]) == (0, 0, 0)
        assert all(entry["out_packets"] == 0 for entry in stats["stages"])
        assert client.run("show flows")["heaviest"] == []
        client.run("start")
        for _ in range(20):
            client.run("clear stats")
            harness.assert_balanced(client.run("show stats"))


@pytest.mark.bpf
def test_output_that_nobody_reads_is_counted(wire, live):
    wire.middle.ip("link set lo up")
    running = live("--inline", "m0", "m1", "--metrics", 9100, "--json", "--stats-period", "1ms",
                   prefix=wire.middle.prefix, stdout=subprocess.PIPE)
    with running.process.stdout as pipe:
        skipped = running.wait_for_stats(lambda stats: stats["skipped_output"])["skipped_output"]
        assert " of output that could not be written.\n" in running.ctl("show stats").stdout
        running.ctl("clear stats")
        since_clear = running.stats()["skipped_output"]
        with wire.middle.entered():
            assert scrape(9100)["weir_skipped_output_records_total"] >= skipped + since_clear
        running.process.terminate()
        pipe.read()
    running.wait()


def test_show_placement_lists_each_channel():
    done = weir("--check", "--json", "--nb-cores", "3", "-e", "show placement")
    rows = [row for row in json.loads(done.stdout)["placement"] if row["stage"] == "relieve0"]
    assert [row["channel"] for row in rows] == [0, 1, 2]
    assert {row["lcore"] for row in rows} == {1, 2, 3}


def test_graphviz_reads_the_graph_with_its_names_as_text():
    if not shutil.which("dot"):
        pytest.skip("needs graphviz")
    names = ['a"];x[', "b\\", "<b>&lt;\\N", "node"]
    first, second, third, fourth = (f"'{name}'" for name in names)
    graph = weir("--check", *commands(
        f"stage add {first} rx port 0", f"stage add {second} shed control v",
        f"stage add {third} relieve count 1", f"stage add {fourth} tx port 1",
        f"connect {first} {second} {third} {fourth}",
        f"parallel '}}\"' width 2 key flow {second} {third}", "show graph")).stdout
    drawn = json.loads(harness.run("dot", "-Tjson", input=graph).stdout)
    titles = [next(op["text"] for op in item["_ldraw_"] if op["op"] == "T")
              for item in drawn["objects"]]
    assert sorted(titles) == sorted([*names, '}"'])
    assert len(drawn["edges"]) == 3
    assert any(edge.get("style") == "dashed" for edge in drawn["edges"])
