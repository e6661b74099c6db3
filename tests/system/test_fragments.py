# SPDX-License-Identifier: BSD-3-Clause
"""Fragments follow their datagram: in keys, expressions, valves and relievers."""

import collections
import json
import random

import pytest

import frames
import harness
import pcap
from harness import commands
from subscribers import pipeline
from test_tunnels import block, passed
from wrappings import (TAGS, TUNNELS, assert_whole_and_spread, exchange, fragments, outcomes,
                       stamp_of, stamped)

MBIT = 10


def large(number, serial=0, **options):
    return fragments(exchange(number, size=4000)[1], 100 * number + serial, 1440, **options)


def test_fragments_share_their_connections_verdict_and_output(replay):
    groups = [[*exchange(n), *large(n), *large(n), *map(TAGS["802.1Q"], large(n, 1)),
               *large(n, 2, extension=True)] for n in range(80)]
    assert_whole_and_spread(outcomes(replay, groups)[0])
    apart, _ = outcomes(replay, groups, "set parser fragments apart")
    assert sum(len(each) > 1 for each in apart) > 40


@pytest.mark.parametrize("order", [(2, 1, 0), (1, 0, 2), (0, 2, 1), (0, 0, 1, 1, 2, 2)])
def test_a_datagram_has_one_key_in_any_order(replay, order):
    groups = [[large(n // 2)[place] for place in order] for n in range(160)]
    assert_whole_and_spread(outcomes(replay, groups)[0])


@pytest.mark.parametrize("place, n_sources, known", [(1, 1 << 20, False), (0, 3, False),
                                                     (0, 1 << 20, True)],
                         ids=["later ones, forged", "first ones", "first ones, forged"])
def test_a_flood_of_fragments_does_not_part_those_of_others(replay, place, n_sources, known):
    def flood(number):
        source = number % n_sources
        return fragments(frames.udp(f"172.{source >> 16}.{source >> 8 & 255}.{source & 255}"),
                         number, 16)[place]

    honest = [large(number) for number in range(80)]
    before = [stamped(frame, n + 1) for n in range(80)
              for frame in [*exchange(n), *large(n, 1) * known, honest[n][0]]]
    after = [stamped(frame, n + 1) for n in range(80) for frame in honest[n][1:]]
    offered = [*before, *(stamped(flood(number), 0) for number in range(60000)), *after]
    result = replay(pcap.paced(offered, 100_000), "--shed", 0.5, "--shed-by", "connection")
    counts = collections.Counter(filter(None, (stamp_of(each.data) for each in result.packets)))
    assert set(counts.values()) == {5 + 3 * known} and 20 < len(counts) < 60


def test_match_ip_takes_later_fragments_with_the_first(replay):
    wanted = [*large(0), *large(1), *large(3, extension=True), *map(TAGS["MPLS"], large(2))]
    others = [part for n in (4, 5) for part in fragments(exchange(n, size=4000)[0], n)]
    places = list(range(len(wanted) + len(others)))
    assert passed(replay, wanted + others, block('match-ip "udp src port 8000"')) == places[12:]
    assert passed(replay, wanted + others, block('match-ip "not src port 8000"')) == places[:12]
    assert passed(replay, large(0)[::-1], block('match-ip "udp src port 8000"')) == [0, 1]


@pytest.mark.parametrize("query_bytes, reverse", [(100, False), (100, True), (3000, False)])
def test_an_answer_in_fragments_completes_one_query(replay, query_bytes, reverse):
    offered = []
    for number in range(50):
        query = exchange(number % 2, size=query_bytes)[0]
        offered += fragments(query, number) if query_bytes > 1500 else [query]
        offered += large(number % 2, number)[::-1 if reverse else 1]
    result = replay(pcap.paced(offered, 1000), *commands(
        "stage add in rx port 0", 'stage add pick branch match-ip "udp dst port 8000"',
        "stage add q relieve count 1", "stage add v valve threshold 1 complete reply",
        "stage add a tx port 1", "stage add b tx port 2", "connect in pick q v a",
        "connect pick b"), writes=2)
    valve = harness.stage(result.stats, "v")
    assert (valve["replies"], valve["timeouts"], result.stats["sent"]) == (50, 0, len(offered))


def overload(size, times, n_flows, spaced, seconds=4):
    """Returns the packets, and for each its flow, its datagram and how many frames that has."""
    rng, timed = random.Random(1), []
    gap_ns = 8e3 * size * 1.04 * n_flows / MBIT / times
    for flow in range(n_flows):
        frame, start_ns = exchange(flow, size=size)[0], rng.random() * gap_ns
        for serial in range(int(seconds * 1e9 / gap_ns)):
            parts = fragments(frame, serial, 1440)
            step_ns = gap_ns / len(parts) if spaced else 1e4
            for place, part in enumerate(parts):
                time_ns = start_ns + serial * gap_ns + place * step_ns
                timed.append((round(time_ns), flow, serial, len(parts), part))
    timed.sort()
    return ([pcap.Packet(pcap.EPOCH + each[0], stamped(each[4], n))
             for n, each in enumerate(timed)], [each[1:4] for each in timed])


def share_of_whole(result, origins):
    sent = [stamp_of(each.data) for each in result.packets]
    assert sorted(sent, key=lambda n: origins[n][0]) == sorted(
        sent, key=lambda n: (origins[n][0], n))
    counts = collections.Counter(origins[number] for number in sent)
    return sum(n for (_, _, n_parts), n in counts.items() if n == n_parts) / len(sent)


@pytest.mark.parametrize("options", [[], ["--keep", 1], ["--keep", 8, "--max-age", "30ms"],
                                     ["-e", "set stage relieve0 codel off budget 256"]],
                         ids=["default", "keep 1", "max-age", "budget"])
@pytest.mark.parametrize("size, times, n_flows, spaced", [
    (4000, 1.2, 1, True), (4000, 2, 20, True), (8000, 1.2, 20, False), (8000, 2, 1, False),
    (8000, 2, 4, True), (30000, 2, 3, False)])
def test_a_reliever_sends_whole_datagrams_in_order(replay, options, size, times, n_flows, spaced):
    packets, origins = overload(size, times, n_flows, spaced)
    result = replay(packets, "--rate", f"{MBIT}mbit", *options)
    assert share_of_whole(result, origins) > 0.97
    assert sum(len(each.data) for each in result.packets) > 0.9 * 4 * MBIT * 1e6 / 8


@pytest.mark.parametrize("options", [[], ["-e", "set stage relieve0 classes up"]])
def test_datagrams_under_the_rate_lose_nothing(replay, options):
    packets, _ = overload(4000, 0.8, 10, True)
    assert len(replay(packets, "--rate", f"{MBIT}mbit", *options).packets) == len(packets)


@pytest.mark.parametrize("lines", [
    [f"class add c rate {MBIT}mbit net 10.0.0.0/8", *pipeline("count 8 classes up")],
    [f"class add c rate {MBIT}mbit net 10.0.0.0/8", *pipeline("count 1024 codel on classes up")],
    pipeline("count 8", f"{MBIT}mbit"),
    [f"stage add p police rate {MBIT}mbit key src-ip after rx0"]],
    ids=["class", "class with CoDel", "tx", "police"])
def test_datagrams_between_plain_packets_stay_whole_and_within_the_rate(replay, lines):
    packets, origins = overload(8000, 2, 1, True)
    plain = [stamped(exchange(0)[0], len(origins) + n) for n in range(2400)]
    origins += [(1, n, 1) for n in range(len(plain))]
    result = replay(pcap.merge(packets, pcap.paced(plain, 600)), *commands(*lines))
    assert share_of_whole(result, origins) > 0.97
    assert sum(len(each.data) + 24 for each in result.packets
               if each.time_ns < pcap.EPOCH + 4 * pcap.SECOND) == pytest.approx(5e6, rel=0.03)


def test_datagrams_that_never_complete_do_not_get_round_a_reply_valve(replay):
    offered = [large(0, number)[place] for number in range(300) for place in (0, 1, 0, 2)]
    result = replay(pcap.paced(offered, 1000), *commands(
        *pipeline("count 1 budget 16"), "set stage gate threshold 8 complete reply"))
    assert len(result.packets) < 150


def test_swapping_two_fragments_gets_no_packet_past_a_selector(replay):
    gre = TUNNELS["gre"]
    frame = exchange(0, size=2000)[0]
    offered = [*fragments(gre(frame), 1)[::-1], *map(gre, fragments(gre(frame), 2)[::-1]),
               *fragments(gre(gre(frame)), 3)[::-1]]
    for selector in ("from bad", 'match-ip "udp port 8000"'):
        assert passed(replay, offered, "set parser tunnels all", "list add bad 10.1.0.0",
                      block(selector)) == [0, 2, 4]


def test_triage_refuses_whole_datagrams(replay):
    packets, origins = overload(4000, 4, 400, False)
    result = replay(packets, "--rate", f"{MBIT}mbit")
    assert result.stats["dropped"]["triaged"] > 1000 and share_of_whole(result, origins) > 0.97


def test_a_class_pays_for_and_counts_every_fragment(replay):
    packets, origins = overload(8000, 2, 4, True)
    result = replay(packets, "--json", *commands(
        "class add four rate 200pps net 10.0.0.0/8", "class add six rate 3mbit net 2001:db8::/32",
        *pipeline("count 4 classes up"), "show class"))
    assert share_of_whole(result, origins) > 0.97
    four, six, _ = (row["up"] for row in json.loads(result.stdout.splitlines()[0])["classes"])
    assert four["sent"] + six["sent"] == result.stats["sent"]
    assert four["dropped"] + six["dropped"] == sum(result.stats["dropped"].values())
    early = [each.data for each in result.packets if each.time_ns < pcap.EPOCH + 4 * pcap.SECOND]
    assert sum(data[12] == 8 for data in early) == pytest.approx(800, rel=0.02)
    assert sum(len(data) + 24 for data in early if data[12] != 8) == pytest.approx(1.5e6, rel=0.02)


def test_hellos_do_not_wait_for_the_large_datagrams_of_their_class(replay):
    packets, _ = overload(30000, 2, 1, False)
    hellos = pcap.paced([stamped(frames.tcp(dport=179, size=90), 1 << 30)] * 80, 20)
    result = replay(pcap.merge(packets, hellos), *commands(
        "class add four rate 2mbit net 10.0.0.0/8", *pipeline("count 4 max-age 50ms classes up")))
    assert sum(stamp_of(each.data) == 1 << 30 for each in result.packets) == 80
    assert len(result.packets) > 500


def test_large_datagrams_take_no_more_than_their_share_of_the_link(replay):
    packets, _ = overload(30000, 2, 1, False)
    plain = pcap.paced([stamped(frames.udp(size=1400), 1 << 30)] * 7000, 1750)
    result = replay(pcap.merge(packets, plain), "--rate", f"{MBIT}mbit", "--duration", "4s",
                    "-e", "set stage relieve0 codel off budget 512")
    assert sum(len(each.data) for each in result.packets
               if stamp_of(each.data) == 1 << 30) == pytest.approx(2.45e6, rel=0.03)


def test_changes_under_a_flood_of_fragments_lose_count_of_nothing(live, tmp_path):
    rng = random.Random(1)
    offered = [part for n in range(400) for part in fragments(exchange(n % 40, size=6000)[0], n)
               if rng.random() < 0.97]
    source = pcap.write(tmp_path / "loop.pcap", pcap.paced(offered, 1000))
    running = live(*harness.eal(f"net_pcap0,rx_pcap={source},infinite_rx=1", lcores=3),
                   "--total-num-mbufs", 20000, "--rate", "50mbit",
                   "-e", "set stage relieve0 budget 1000 triage off")
    stats = running.wait_for_stats(lambda stats: stats["dropped"]["budget"] > 10000)
    assert 500 < harness.stage(stats, "relieve0")["held"] <= 1000
    for line in ("set stage relieve0 key src-ip fair off", "set stage relieve0 budget 300 count 2",
                 "parallel r width 2 key hosts relieve0", "set stage relieve0 classes up",
                 "set parser fragments apart tunnels all", "set parser fragments follow",
                 "stage del relieve0 reconnect", "stage add q relieve count 4 after rx0"):
        sent = running.stats()["sent"]
        harness.assert_balanced(running.wait_for_stats(lambda stats: stats["sent"] > sent + 100))
        running.ctl(line)
    running.wait_for_stats(lambda stats: harness.stage(stats, "q")["held"] > 100)


def test_a_busy_rx_leaves_fragments_to_the_stages_until_they_meet_one(live, tmp_path):
    """The plain frames, which are all of one connection that is shed, make the rx stop looking."""
    plain = next(frame for frame in (exchange(n)[0] for n in range(100, 120)) if not harness.replay(
        tmp_path, pcap.paced([frame], 1), "--shed", 0.5, "--shed-by", "connection").packets)
    groups = [[*exchange(n), *large(n), *large(n, 1)] for n in range(40)]
    source = pcap.write(tmp_path / "in.pcap", pcap.paced(
        [plain] * 5000 + [stamped(frame, n) for n in range(40) for frame in groups[n]], 1000))
    running = live(*harness.eal(f"net_pcap0,rx_pcap={source},tx_pcap={tmp_path}/out.pcap"),
                   "--shed", 0.5, "--shed-by", "connection")
    running.wait_for_stats(lambda stats: stats["received"] == 5320 and not stats["held"])
    running.stop()
    counts = collections.Counter(stamp_of(each.data) for each in pcap.read(tmp_path / "out.pcap"))
    assert set(counts.values()) == {8} and 10 < len(counts) < 30
