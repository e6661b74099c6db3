# SPDX-License-Identifier: BSD-3-Clause
"""Triage in replay: who is lost in a flood, and what the operator is told."""

import functools
import html
import json
import re
import stat
import struct

import pytest

import flood_limits
import floods
import frames
import harness
import honest
import offers
import pcap

IN_CI = ["twice", "reflection", "botnet", "changing-quickly", "cold-reflection", "mimicry",
         "senior-copies", "crowd", "one-flow", "bursts"]
RECORDINGS = ["dns-fragments", "snmp-reflection", "syn-forged", "synack-reflection"]
SEED = 8  # a link of 11 Mbit/s

scenario_of = functools.cache(floods.make)


def assert_within_limits(folder, name, seeds, limits):
    contenders = {"weir": flood_limits.default_options}
    if any(map(callable, limits.values())):
        contenders["fifo"] = flood_limits.fifo_options
    found = flood_limits.measure(folder, name, seeds, contenders)
    assert flood_limits.misses(limits, found["weir"], found.get("fifo")) == {}


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", IN_CI)
def test_honest_traffic_is_within_its_limits(tmp_path, name):
    assert_within_limits(tmp_path, name, [7, 8], flood_limits.LIMITS[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", flood_limits.LIMITS)
def test_every_scenario_is_within_its_limits(tmp_path, name):
    assert_within_limits(tmp_path, name, range(1, 6), flood_limits.LIMITS[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", RECORDINGS)
def test_recorded_floods_are_within_their_limits(tmp_path, captures, name):
    assert_within_limits(tmp_path, str(captures / f"floods/{name}.pcap"), range(1, 6),
                         flood_limits.RECORDED)


def play(replay, scenario, *options, packets=None, seed=1):
    return replay(packets or offers.packets(scenario.offers), "--rate", f"{scenario.mbit}mbit",
                  "--seed", seed, *options)


def honest_loss(scenario, result, kinds=honest.KINDS):
    return offers.Outcome(scenario.offers, result.packets, scenario.start).loss(kinds)


def floods_of(result):
    return json.loads(result.stdout.splitlines()[0])["floods"]


SHOW_FLOODS = ("--json", "-e", "show floods")


@pytest.mark.parametrize("options, on", [
    ([], True), (["--max-age", "1s"], True), (["--keep", 4], False), (["--key", "hosts"], False)])
def test_the_default_pipeline_triages_unless_it_is_told_what_to_keep(options, on):
    config = harness.weir("--check", *options, "-e", "show config").stdout
    assert config.count(" triage on") == 2 * on


@pytest.mark.parametrize("name", ["none", "one-flow", "bursts"])
def test_it_changes_nothing_without_a_flood_from_many_sources(replay, name):
    scenario = scenario_of(name, SEED)
    result = play(replay, scenario, *SHOW_FLOODS)
    assert result.packets == play(replay, scenario, "-e", "set stage relieve0 triage off").packets
    assert floods_of(result) == [] and result.stderr == ""


def test_it_lets_go_of_a_few_hosts_that_open_many_flows_at_once(replay):
    """For a moment their flows are all newcomers, like those of a flood."""
    flows = [frames.udp(f"10.0.0.{host}", sport=port, size=1000)
             for port in range(1000, 1010) for host in range(1, 21)]
    result = replay(pcap.paced(flows * 60, pps=4000), "--rate", "10mbit", *SHOW_FLOODS)
    [flood] = floods_of(result)
    assert flood["seconds"] < 0.25 and not flood["active"]
    assert result.stats["dropped"]["triaged"] < 0.1 * harness.dropped(result.stats)


CLIENT = offers.Header(bytes([10, 0, 0, 1]), bytes([10, 0, 0, 2]), frames.UDP, 40000, 53, 87, 64)


def steady(kind, header, pps, start, end):
    return [offers.Offer(start + n / pps, kind, header) for n in range(int((end - start) * pps))]


def loss_beside(replay, vectors, start, own):
    """Of the kind "client", beside floods at its server that total five times 10 Mbit/s."""
    site = honest.Site(1)
    site.link_bytes = 10e6 / 8
    attack = floods.Attack(site, start)
    made = vectors(attack)
    flood = [offer._replace(header=offer.header._replace(dst=CLIENT.dst))
             for vector in made for offer in attack.send(vector, 5 / len(made))]
    sent = sorted(flood + own, key=lambda offer: offer.second)
    result = replay(offers.packets(sent), "--rate", "10mbit")
    return offers.Outcome(sent, result.packets, start).loss(["client"])


def test_a_new_heavy_flow_is_left_to_take_turns_with_a_flood(replay):
    """Only pings are usual, so it is as strange as the flood. But one source needs no triage."""
    def bots(attack):
        return [attack.botnet([bot._replace(proto=frames.UDP, length=554)
                               for bot in attack.bots()])]

    pings = steady("ping", CLIENT._replace(proto=offers.ICMP, flags=8), 50, 0, 6)
    upload = steady("client", CLIENT._replace(proto=frames.TCP, length=1514), 300, 3, 6)
    assert loss_beside(replay, bots, 2, pings + upload) < 0.01


def test_with_no_past_a_busy_client_is_told_from_two_floods_at_once(replay):
    assert loss_beside(replay, lambda attack: [attack.reflection(), attack.tcp(frames.SYN)], 0,
                       steady("client", CLIENT, 500, 0, 4)) < 0.02


def test_one_seed_gives_one_result_whatever_the_mac_addresses(replay):
    scenario = scenario_of("reflection", SEED)
    blank = [packet._replace(data=bytes(12) + packet.data[12:])
             for packet in offers.packets(scenario.offers)]
    first, second = play(replay, scenario), play(replay, scenario, packets=blank)
    assert first.stats["dropped"]["triaged"] > 1000
    assert ([(time_ns, data[12:]) for time_ns, data, _ in first.packets]
            == [(time_ns, data[12:]) for time_ns, data, _ in second.packets])


@pytest.mark.parametrize("options", [
    "fair src-ip", "fair off", "newcomers off", "count 2 budget 300", "max-age 8ms",
    "key src-ip/16"])
def test_with_any_options_it_spares_established_flows_and_keeps_order(replay, options):
    scenario = scenario_of("connections", SEED)
    result = play(replay, scenario, "-e", f"set stage relieve0 {options}")
    assert result.stats["dropped"]["triaged"] > 0.7 * harness.dropped(result.stats)
    assert honest_loss(scenario, result, [honest.ESTABLISHED]) < 0.05
    last = {}
    for number in (offers.number_of(packet.data) for packet in result.packets):
        flow = scenario.offers[number].header[:5]
        assert number > last.get(flow, -1)
        last[flow] = number


def test_it_works_with_a_rate_in_packets(replay):
    scenario = scenario_of("twice", SEED)
    calm_pps = sum(offer.second < scenario.start for offer in scenario.offers) / scenario.start
    flood_pps = sum(offer.kind == floods.FLOOD for offer in scenario.offers) / floods.FLOOD_SECONDS
    pps = round(1.4 * calm_pps)
    result = replay(offers.packets(scenario.offers), "--rate", f"{pps}pps", *SHOW_FLOODS)
    [flood] = floods_of(result)
    assert flood["times_link"] == pytest.approx((calm_pps + flood_pps) / pps, rel=0.1)
    assert honest_loss(scenario, result) < 0.02


def test_it_measures_an_output_that_no_rate_describes(replay):
    """Nothing replies in a replay, so the valve passes 100 packets in every 20 ms."""
    scenario = scenario_of("syn", SEED)
    result = replay(offers.packets(scenario.offers), *harness.commands(
        "stage add in rx port 0",
        "stage add r relieve count 64 fair src-ip newcomers 25% triage on",
        "stage add v valve threshold 100 complete reply timeout 20ms", "stage add out tx port 1",
        "connect in r v out"), *SHOW_FLOODS)
    during = sum(offer.second >= scenario.start for offer in scenario.offers) / floods.FLOOD_SECONDS
    assert floods_of(result)[0]["times_link"] == pytest.approx(during / 5000, rel=0.1)
    assert honest_loss(scenario, result) < 0.03


def test_protected_traffic_is_never_triaged(replay):
    scenario = scenario_of("cold-syn", SEED)
    hellos = list(pcap.paced((frames.tcp(f"10.9.{n}.1", dport=179, flags=frames.SYN)
                              for n in range(200)), 50))
    result = play(replay, scenario, packets=pcap.merge(offers.packets(scenario.offers), hellos))
    assert result.stats["dropped"]["triaged"] > 1000
    assert {packet.data for packet in hellos} <= {packet.data for packet in result.packets}


def matching(capture, expression):
    """The numbers of the packets that tcpdump selects."""
    done = harness.run("tcpdump", "-r", capture, "-w", "-", expression, text=False)
    return {offers.number_of(packet.data) for packet in pcap.parse(done.stdout)}


def in_vlans(packet):
    return packet._replace(data=packet.data[:12] + bytes.fromhex("88a8000781000009")
                           + packet.data[12:])


def in_pppoe(packet):
    protocol = 0x21 if packet.data[12] == 8 else 0x57
    session = struct.pack("!HBBHHH", 0x8864, 0x11, 0, 1, 1500, protocol)
    return packet._replace(data=packet.data[:12] + session + packet.data[14:])


@pytest.mark.unsanitized
@pytest.mark.parametrize("name, wrap", [
    ("reflection", None), ("reflection-ipv6", None), ("carpet", None), ("syn", None),
    ("syn-real", None), ("botnet", None), ("cold-botnet", None), ("five", None),
    ("reflection", in_vlans), ("botnet", in_pppoe)])
def test_tcpdump_finds_the_flood_by_the_expressions(replay, name, wrap):
    scenario = scenario_of(name, SEED)
    result = play(replay, scenario, *SHOW_FLOODS,
                  packets=map(wrap or (lambda packet: packet), offers.packets(scenario.offers)))
    assert honest_loss(scenario, result) < 0.06
    [flood] = floods_of(result)
    assert flood["stage"] == "relieve0" and flood["active"]
    assert flood["seconds"] == pytest.approx(floods.FLOOD_SECONDS, abs=0.3)
    kinds = {number: offer.kind for number, offer in enumerate(scenario.offers)}
    of_flood = {number for number, kind in kinds.items() if kind == floods.FLOOD}
    calm = {number for number in kinds if scenario.offers[number].second < scenario.start}
    found = set()
    for part in flood["parts"]:
        own = matching(result.source, part["expression"])
        assert len(own & of_flood) / len(of_flood) > part["of_drops"] - 0.07
        assert part["of_usual"] == (pytest.approx(len(own & calm) / len(calm), abs=0.015)
                                    if calm else None)
        found |= own
    assert len(found & of_flood) >= 0.9 * len(of_flood)
    assert len(found - of_flood) <= 0.08 * (len(kinds) - len(of_flood))


def test_the_start_and_the_end_are_logged_once_and_reported(replay, tmp_path):
    """The calm comes again after each of two floods."""
    scenario = scenario_of("reflection", SEED)
    thrice = [offer._replace(second=offer.second + 12 * turn)
              for turn in range(3) for offer in scenario.offers if offer.second + 12 * turn < 27]
    result = play(replay, scenario, "-e", "show floods", "--report", tmp_path / "report.html",
                  packets=offers.packets(thrice))
    assert re.findall(r"flood (began|ended) at relieve0", result.stderr) == 2 * ["began", "ended"]
    ages = re.findall(r"^relieve0: a flood began ([\d.]+)s ago and lasted 4", result.stdout, re.M)
    assert [round(float(age)) for age in ages] == [7, 19]
    assert harness.stage(result.stats, "relieve0")["floods"] == 2
    assert harness.stage(result.stats, "relieve0")["flooded"] == 0
    expression = re.search(r"^ +[\d.]+% +0% +(ip and udp and src port 123 .*)$",
                           result.stdout, re.M)
    page = html.unescape((tmp_path / "report.html").read_text())
    assert page.count("Flood at <code>relieve0") == 2 and expression[1] in page


def test_show_floods_says_why_it_has_nothing(replay):
    show = functools.partial(replay, pcap.paced([frames.udp()], 1), "-e", "show floods")
    assert show().stdout.startswith("There has been no flood.")
    assert "give a reliever `triage on`" in show("--keep", 1).stdout


@pytest.fixture
def learned(replay, tmp_path):
    """A state folder that knows a calm, and a function that plays the flood after it."""
    scenario = scenario_of("mimicry", SEED)
    packets = list(offers.packets(scenario.offers))
    n_calm = sum(offer.second < scenario.start for offer in scenario.offers)
    state = ("--state-dir", tmp_path / "state")
    play(replay, scenario, *state, packets=packets[:n_calm])

    def flood():
        result = play(replay, scenario, *state, packets=packets[n_calm:], seed=2)
        return honest_loss(scenario, result), result.stderr

    return tmp_path / "state/default.triage", flood


def test_what_is_usual_survives_a_restart(learned):
    path, flood = learned
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert flood()[0] < 0.06
    assert flood()[0] < 0.06, "a flood made it forget"
    path.unlink()
    assert flood()[0] > 0.1


@pytest.mark.parametrize("damage, reason", [
    (lambda saved: b"", "does not begin"), (lambda saved: saved[:-1], "cut short"),
    (lambda saved: saved + b"\n", "checksum"),
    (lambda saved: saved[:5000] + bytes([saved[5000] ^ 1]) + saved[5001:], "checksum"),
    (lambda saved: saved[:12] + b"\2" + saved[13:], "version 2")])
def test_a_damaged_file_is_reported_and_kept_and_learning_starts_afresh(learned, damage, reason):
    path, flood = learned
    path.write_bytes(damaged := damage(path.read_bytes()))
    loss, log = flood()
    assert re.search(f"{path} is damaged.*{reason}.*learns afresh", log)
    assert path.with_suffix(".triage.bad").read_bytes() == damaged
    assert 0.1 < loss < 0.26
    assert "damaged" not in flood()[1]
