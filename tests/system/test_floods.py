# SPDX-License-Identifier: BSD-3-Clause
"""The default pipeline under floods, in replay. With -s, tests print what they measured."""

import functools
import itertools

import pytest

import frames
import harness
import pcap
import traffic

MBIT = 100
FLOOD_START_S = 0.2


def flooded(sources, seconds=2.2, **options):
    return traffic.Scenario(seconds).add("flood", sources, 5 * traffic.link_pps(MBIT),
                                         start_s=FLOOD_START_S, **options)


def with_triage(setting):
    return "-e", f"set stage relieve0 triage {setting}"


def run(replay, scenario, *options):
    result = replay(scenario.packets(), "--rate", f"{MBIT}mbit", *options)
    outcome = scenario.outcome(result.packets)
    for kind in filter(outcome.delays_ms.get, outcome.offered):
        print(f"\n{kind}: {outcome.loss(kind):.2%} lost, p99 {outcome.p99_ms(kind):.2f} ms", end="")
    assert outcome.link_use(MBIT, FLOOD_START_S) >= 0.98
    return outcome


def assert_unharmed(outcome, kind):
    assert outcome.loss(kind) <= 0.001
    assert outcome.p99_ms(kind) <= 3


@pytest.mark.parametrize("sources", [traffic.one_flow, traffic.many_ports])
def test_light_flows_do_not_feel_a_flood_from_one_host(replay, sources):
    assert_unharmed(run(replay, flooded(sources()).add_flows("light", 20, pps=50)), "light")


@pytest.mark.parametrize("triage", ["on", "off"])
def test_honest_flows_get_through_a_flood_from_random_sources(replay, triage):
    scenario = flooded(traffic.random_sources())
    scenario.add_flows("light", 20, pps=50).add_flows("busy", 1, pps=2000)
    scenario.add_flows("new", 10, pps=50, start_s=1)
    scenario.add("one-shot", traffic.random_sources(seed=2), pps=500, start_s=1)
    outcome = run(replay, scenario, *with_triage(triage))
    assert_unharmed(outcome, "light")
    assert outcome.loss("busy") <= 0.01
    # A new flow's first packet is just like the flood's. Triage may refuse it, and otherwise it
    # waits for the second. The rest do not wait.
    lost = outcome.offered["new"] - len(outcome.delays_ms["new"])
    assert lost <= (10 if triage == "on" else 0)
    assert sum(delay_ms > 3 for delay_ms in outcome.delays_ms["new"]) <= 10
    assert max(outcome.delays_ms["new"]) <= 20 + 3


def bgp(src, sport, number):
    return frames.tcp(src, sport=sport, dport=179, number=number)


def arp(src, sport, number):
    return frames.arp(src, number=number)


@pytest.mark.parametrize("sources", [traffic.one_flow, traffic.random_sources])
def test_a_flood_dressed_as_bgp_starves_neither_arp_nor_data(replay, sources):
    scenario = flooded(sources(), seconds=1.7, make=bgp)
    scenario.add_flows("light", 20, pps=50).add_flows("arp", 1, pps=50, make=arp)
    outcome = run(replay, scenario)
    assert outcome.loss("arp") == 0
    assert outcome.p99_ms("arp") <= 3
    assert outcome.loss("light") <= 0.001


@pytest.mark.parametrize("triage, reason", [("on", "triaged"), ("off", "budget")])
def test_arp_outlasts_a_stall_with_every_buffer_held_and_all_recovers(replay, triage, reason):
    """At a frame a second, tx is as good as stalled while both floods fill the reliever."""
    at = functools.partial(pcap.paced, pps=100_000)
    sources = traffic.random_sources()
    data = (frames.udp(src, sport=sport) for src, sport in itertools.islice(sources, 12_000))
    dressed = (bgp(src, sport, 0) for src, sport in itertools.islice(sources, 12_000))
    request = pcap.Packet(pcap.EPOCH + 110 * pcap.MS, frames.arp())
    later = list(pcap.paced((frames.udp(number=n) for n in range(1, 11)), pps=0.5,
                            start_ns=pcap.EPOCH + 10_000 * pcap.SECOND))
    result = replay(pcap.merge(at(data), at(dressed), [request], later), "--rate", "1pps",
                    *with_triage(triage))

    assert result.stats["dropped"][reason] > 0 and result.stats["dropped"]["protected_full"] > 0
    position = [packet.data for packet in result.packets].index(request.data)
    print(f"\nARP left as frame {position + 1} of {len(result.packets)}", end="")
    assert position < len(result.packets) / 10
    assert result.packets[-len(later):] == later
    assert result.stats["held"] == 0
    assert harness.stage(result.stats, "valve0")["in_flight"] == 0
