# SPDX-License-Identifier: BSD-3-Clause
"""Unbound behind the reply valve, asked by dnsperf. With -s, the slow tests print their figures."""

import re

import pytest

import dns
import harness
from guide import Guide
from wire import SERVER_IP

CAPACITY = 4000  # answers a second


def assert_the_valve_hears_the_answers(weir, report):
    answered = int(re.search(r"Queries completed:\s+(\d+)", report)[1])
    valve = harness.stage(weir.wait_for_stats(
        lambda stats: harness.stage(stats, "asking")["in_flight"] == 0), "asking")
    assert valve["replies"] + valve["timeouts"] >= answered > 0
    assert valve["replies"] > 0


@pytest.mark.bpf
@pytest.mark.unsanitized
def test_dns_server_guide(cable, wire, instance, live, tmp_path):
    for place in (cable, wire):
        dns.start_unbound(place, tmp_path)
    names = {"host eth0": "host s0", "eth0": "m0", "eth1": "m1", "192.0.2.53": SERVER_IP}
    with Guide("guides/dns-server.md", tmp_path, instance, names) as guide:
        assert guide.run("--check").stderr == ""
        weir = live(*guide.options("--host"), name=instance, cwd=tmp_path,
                    prefix=cable.server.prefix)
        asked = guide.run("dnsperf", prefix=cable.client.prefix)
        assert_the_valve_hears_the_answers(weir, asked.stdout)
        guide.run("show stats")
        guide.run("threshold")
        assert harness.stage(weir.stats(), "asking")["threshold"] == 512
        weir.stop()

        weir = live(*guide.options("--inline"), name=instance, cwd=tmp_path,
                    prefix=wire.middle.prefix)
        assert wire.ping(1) == 1
        again = wire.client.run("sh", "-c", asked.args[-1], cwd=tmp_path)
        assert_the_valve_hears_the_answers(weir, again.stdout)


@pytest.mark.slow
@pytest.mark.bpf
@pytest.mark.parametrize("way", ["inline", "host"])
def test_an_overloaded_server_answers_as_many_and_much_sooner(wire, cable, live, tmp_path, way):
    def ask(title, **load):
        outcome = dns.ask(place.client, tmp_path, **load)
        print(f"\n{title}: {outcome}", end="")
        return outcome

    place, prefix, ports = ((wire, wire.middle.prefix, wire.inline) if way == "inline" else
                            (cable, cable.server.prefix, ("--host", "s0")))
    dns.start_unbound(place, tmp_path, CAPACITY)
    plain = live(*ports, prefix=prefix)
    assert place.ping(1) == 1
    capacity = ask("as fast as it answers", outstanding=1000)
    overload = {"outstanding": 65000, "qps": 4 * CAPACITY}
    unprotected = ask("unprotected", **overload)
    plain.stop()

    live(*ports, "-c", dns.EXAMPLE, prefix=prefix)
    protected = ask("behind the valve", **overload)
    assert protected.answered_per_s >= 0.9 * max(capacity.answered_per_s,
                                                 unprotected.answered_per_s)
    assert protected.p95_ms <= unprotected.p95_ms / 5


@pytest.mark.slow
@pytest.mark.bpf
def test_the_usual_clients_are_answered_in_a_flood_of_queries(cable, live, tmp_path):
    def ask_in_flood(title):
        flood = dns.start_flood(cable.client, "c0", tmp_path, 10 * CAPACITY, 20)
        outcome = dns.ask(cable.client, tmp_path, outstanding=5000, qps=500, seconds=8)
        print(f"\n{title}: {outcome}", end="")
        assert flood.poll() is None
        flood.kill()
        return outcome

    cable.skip_arp()
    cable.server.ip(dns.ROUTE_BACK)
    dns.start_unbound(cable, tmp_path, CAPACITY)
    weir = live("--host", "s0", "-c", dns.EXAMPLE, prefix=cable.server.prefix)
    dns.ask(cable.client, tmp_path, outstanding=5000, qps=500, seconds=3)
    protected = ask_in_flood("with --host")
    stats = weir.stop()
    unprotected = ask_in_flood("unprotected")
    assert stats["dropped"]["triaged"] > stats["sent"] and not stats["bypassed"]
    assert protected.answered_share >= 0.99 and unprotected.answered_share < 0.5
