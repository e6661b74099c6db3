# SPDX-License-Identifier: BSD-3-Clause
"""Which packets a reliever keeps, and how old they are when they leave."""

import collections

import pytest

import frames
import harness
import offers
import pcap
import traffic


def pipeline(relieve, valve="threshold 1", tx="rate 100pps"):
    middle = {"r": f"relieve {relieve}" if relieve else None, "v": f"valve {valve}"}
    stages = {"in": "rx port 0", **{name: text for name, text in middle.items() if text},
              "out": f"tx port 1 {tx}"}
    return harness.commands(*(f"stage add {name} {text}" for name, text in stages.items()),
                            "connect " + " ".join(stages))


def at_once(*made):
    return list(pcap.paced(made, pps=1e6))


def numbered(numbers, **options):
    return [frames.udp(number=number, **options) for number in numbers]


def numbers(result):
    return [frames.number_of(packet.data) for packet in result.packets]


def test_keep_three_behind_a_stalled_output_delivers_the_first_and_the_newest(replay):
    result = replay(at_once(*numbered(range(1, 9))), *pipeline("count 3"))
    assert numbers(result) == [1, 6, 7, 8]
    assert result.stats["dropped"]["relieved"] == 4


def test_a_valve_with_no_reliever_before_it_loses_nothing(replay):
    assert numbers(replay(at_once(*numbered(range(3000))), *pipeline(None))) == list(range(3000))


def test_arp_passes_a_closed_valve_that_follows_a_reliever(replay):
    offered = at_once(*numbered([1, 2, 3]), frames.arp(number=4))
    result = replay(offered, *pipeline("count 3", "threshold 1 complete reply timeout 1s", ""))
    assert numbers(result) == [1, 4, 2, 3]
    assert result.packets[1].time_ns == offered[3].time_ns


def test_per_key_holds_back_only_the_key_that_is_in_flight(replay):
    offered = at_once(*numbered([1, 2, 3, 4], sport=1), *numbered([5, 6], sport=2),
                      *numbered([7], sport=3))
    result = replay(offered, *pipeline("count 2", "threshold off per-key 1"))
    assert numbers(result) == [1, 5, 7, 3, 6, 4]


@pytest.mark.parametrize("options", [["--rate", "10mbit", "--keep", 1],
                                     pipeline("count 1", "threshold auto", "rate 10mbit")],
                         ids=["default", "plain"])
def test_no_key_starves_when_more_are_busy_than_the_link_can_carry(replay, options):
    scenario = traffic.Scenario(seconds=3).add_flows("busy", 100, pps=50)
    sent = collections.Counter(frames.flow_of(packet.data)
                               for packet in replay(scenario.packets(), *options).packets)
    assert len(sent) == 100
    assert min(sent.values()) >= 0.9 * 3 * traffic.link_pps(10) / 100


def test_keep_one_delivers_fresh_readings_on_a_full_link(replay):
    scenario = traffic.telemetry(seconds=5)
    outcome = scenario.outcome(replay(scenario.packets(), "--rate", "10mbit", "--keep", 1).packets)
    assert outcome.link_use(10) >= 0.99
    assert outcome.p99_ms("busy") <= 7
    assert outcome.loss("quiet") == 0
    assert outcome.last_packet_loss() == 0


def test_nothing_older_than_max_age_leaves(replay):
    scenario = traffic.telemetry(seconds=2)
    result = replay(scenario.packets(), "--rate", "10mbit", "--max-age", "20ms")
    outcome = scenario.outcome(result.packets)
    assert 19 < max(outcome.delays_ms["busy"] + outcome.delays_ms["quiet"]) <= 20
    assert outcome.link_use(10) >= 0.99
    assert result.stats["dropped"]["expired"] > 0


def test_nothing_older_than_max_age_leaves_after_a_stall(replay):
    """No request is answered, so the valve stays closed for half a second at a time."""
    scenario = traffic.Scenario(seconds=2).add_flows("data", 20, pps=100)
    result = replay(scenario.packets(), *pipeline(
        "count 100 max-age 5ms", "threshold 4 complete reply timeout 500ms", "rate 10mbit"))
    delays_ms = scenario.outcome(result.packets).delays_ms["data"]
    assert len(delays_ms) >= 16
    assert max(delays_ms) <= 5


@pytest.mark.parametrize("hosts", [("10.0.0.1", "10.0.1.1"), ("fd00::1", "fd00::2")],
                         ids=["ipv4", "ipv6"])
def test_codel_marks_packets_that_have_ecn_and_drops_the_others(replay, hosts):
    def send(tos):
        made = (frames.udp(*hosts, number=number, tos=tos) for number in range(550))
        return replay(pcap.paced(made, pps=1100), "--rate", "1000pps")

    capable, plain = send(tos=2), send(tos=0)
    changed = [data for _, data, _ in capable.packets
               if data != frames.udp(*hosts, number=frames.number_of(data), tos=2)]
    assert numbers(capable) == list(range(550))
    assert len(changed) == harness.stage(capable.stats, "relieve0")["marked"] > 0
    assert changed == [frames.udp(*hosts, number=frames.number_of(data), tos=3) for data in changed]
    assert plain.stats["dropped"]["codel"] == harness.dropped(plain.stats) > 0


@pytest.mark.parametrize("size", [200, 1000, 1514])
def test_a_sender_that_ignores_ecn_marks_builds_no_long_queue(replay, size):
    pps = 1.2 * 1e6 / 8 / (size + offers.OVERHEAD_BYTES)
    offered = list(pcap.paced((frames.udp(number=number, size=size, tos=2)
                               for number in range(int(45 * pps))), pps))
    result = replay(offered, "--rate", "1mbit")
    delay_ns = max(time_ns - offered[frames.number_of(data)].time_ns
                   for time_ns, data, _ in result.packets if frames.number_of(data) > 39 * pps)
    print(f"\nThe longest delay after 39 s is {delay_ns / 1e6:.0f} ms", end="")
    assert delay_ns < 0.5e9
