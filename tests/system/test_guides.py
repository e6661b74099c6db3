# SPDX-License-Identifier: BSD-3-Clause
"""The slow-link and telemetry guides do what they say, and every example configuration loads."""

import pytest

import frames
import harness
import pcap
from guide import Guide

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
