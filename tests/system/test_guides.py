# SPDX-License-Identifier: BSD-3-Clause
"""The shorter guides do what they say, and every example configuration loads."""

import re

import pytest

import frames
import harness
import pcap
from guide import Guide
from subscribers import EF, Outcome, Traffic
from test_xdp import cross, port

INTERFACES = {"eth0": "m0", "eth1": "m1"}


@pytest.mark.parametrize("path", sorted((harness.TOP / "docs/examples").glob("*.conf")),
                         ids=lambda path: path.name)
def test_example_passes_the_check(path):
    harness.weir("--check", "-c", path)


def test_slow_link_guide(wire, instance, live, tmp_path):
    upload = [frames.udp(size=1500)] * 4000
    pcap.write(tmp_path / "busy.pcap", pcap.paced(upload, 5000))
    with Guide("guides/slow-link.md", tmp_path, instance, INTERFACES) as guide:
        assert "relieved" in guide.run("--report").stdout
        assert (tmp_path / "plan.html").stat().st_size
        assert guide.run("--check").stderr == ""
        weir = live(*guide.options("--inline"), name=instance, prefix=wire.middle.prefix,
                    cwd=tmp_path)
        assert wire.ping(3) == 3
        assert "downgate" in guide.run("show stats").stdout
        guide.run_rest()
    assert weir.show("shed bulk")["shed"][0]["fraction"] == 0.5
    saved = (tmp_path / "tuned.conf").read_text()
    assert "rate 18mbit" in saved and "set shed bulk 0%" in saved


def reading(sensor, number, port=1000):
    return frames.udp(sport=port, dport=5005, payload=sensor.to_bytes(4, "big"), number=number,
                      size=200)


def test_freshest_telemetry_guide(wire, instance, live, tmp_path):
    # One gateway: sensor 1 alone is three times what the link carries, and sensor 2 is quiet.
    sent = [reading(2 if number % 100 == 50 else 1, number) for number in range(3000)]
    source = list(pcap.paced(sent, 1700))
    pcap.write(tmp_path / "sensors.pcap", source)

    def arrivals(name):
        return {frames.number_of(packet.data): packet.time_ns
                for packet in pcap.read(tmp_path / name)}

    def worst_age(name):
        return max(time - source[number].time_ns for number, time in arrivals(name).items())

    with Guide("guides/freshest-telemetry.md", tmp_path, instance, INTERFACES) as guide:
        for name in ("fresh.pcap", "stale.pcap", "by-id.pcap"):
            guide.run(name)
        assert worst_age("fresh.pcap") < 10 * pcap.MS and worst_age("stale.pcap") > 500 * pcap.MS
        quiet = set(range(50, 3000, 100))
        assert not quiet <= arrivals("fresh.pcap").keys()
        assert quiet | {2999} <= arrivals("by-id.pcap").keys()

        weir = live(*guide.options("--inline"), name=instance, prefix=wire.middle.prefix,
                    cwd=tmp_path)
        assert wire.ping(3) == 3
        guide.run_rest()
    collector = wire.server.raw("s0")
    wire.client.raw("c0").send(*sent[:200])
    collector.receive_until(sent[199])
    assert harness.stage(weir.stats(), "newest")["in_packets"] == 200


@pytest.mark.unsanitized
def test_small_isp_guide(wire, instance, live, tmp_path):
    traffic = Traffic(2)
    traffic.add("flat", ["100.64.0.1", "2001:db8:1::1"], 15e6, n_flows=50)
    traffic.add("call", ["100.64.0.1"], 95_200, wire_bytes=238, tos=EF)
    traffic.add("bakery", ["100.64.0.3", "100.64.0.9"], 60e6)
    pcap.write(tmp_path / "evening.pcap", traffic.packets())
    replacements = {**INTERFACES, "--report": "--write out.pcap --report"}
    with Guide("guides/small-isp.md", tmp_path, instance, replacements) as guide:
        guide.run("import")
        guide.run("printf")
        assert guide.run("--check").stderr == ""
        assert "North" in guide.run("--report").stdout
        outcome = Outcome(traffic, pcap.read(tmp_path / "out.pcap"), 1)
        assert [outcome.bps["flat"] + outcome.bps["call"], outcome.bps["bakery"]] == pytest.approx(
            [10e6, 45e6], rel=0.01)
        assert not outcome.lost("call")

        weir = live(*guide.options("--inline"), name=instance, prefix=wire.middle.prefix,
                    cwd=tmp_path)
        assert wire.ping(3) == 3
        for part in ("top 10", "class North", "set class", "class add"):
            guide.run(part)
        assert len(weir.show("class North")["classes"]) == 4
        guide.run_rest()
    assert [row["down"]["rate"] for row in weir.show("class North")["classes"]] == [
        "55mbit", "10mbit", "50mbit"]


def test_blocking_guide(wire, instance, live, tmp_path):
    (tmp_path / "drop.txt").write_text("; a list\n192.0.2.0/24 ; one\n198.51.100.0/25 ; two\n")
    listed, friend, other = offered = [frames.udp(source) for source in (
        "192.0.2.77", "198.51.100.1", "203.0.113.9")]
    pcap.write(tmp_path / "day.pcap", pcap.paced(offered * 4000, 6000))
    with Guide("guides/blocking.md", tmp_path, instance, INTERFACES) as guide:
        assert re.search(r"^shed +block +4000 .*\npoliced +limit +1500 ",
                         guide.run("--read").stdout, re.MULTILINE)
        weir = live(*guide.options("--inline"), name=instance, prefix=wire.middle.prefix,
                    cwd=tmp_path)
        guide.run("list load")
        guide.run("list add banned")
        assert cross(weir, wire, offered) == [friend]
        assert port(weir, "xstats")["xdp_shed"] == 2
        assert "203.0.113.9" in guide.run("show list banned").stdout
        assert "192.0.2.0/24" in guide.run("show list bad").stdout
        guide.run("list add friends")
        assert cross(weir, wire, offered) == [listed, friend]
        guide.run_rest()
    assert cross(weir, wire, offered) == [listed, friend, other]
