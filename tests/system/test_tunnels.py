# SPDX-License-Identifier: BSD-3-Clause
"""Keys, expressions and lists through tunnels, tags and ICMP errors; and `spare`."""

import collections
import json

import pytest

import frames
import harness
import pcap
from harness import commands, weir
from wrappings import (ENDS4, TAGS, TUNNELS, assert_whole_and_spread, exchange, fragments,
                       icmp_error, outcomes, stamp_of, stamped)

ALL = "set parser tunnels all"
VXLAN, GRE = TUNNELS["vxlan"], TUNNELS["gre"]


def passed(replay, offered, *lines):
    """The places of the frames that pass."""
    numbered = [stamped(frame, number) for number, frame in enumerate(offered)]
    return [stamp_of(each.data) for each in
            replay(pcap.paced(numbered, 1000), *commands(*lines)).packets]


def block(selectors):
    return f"stage add b shed control b initial 100% {selectors} after rx0"


@pytest.mark.parametrize("name", ["vxlan", "geneve", "gre", "erspan", "gtp-u", "ip-in-ip",
                                  "pseudowire"])
def test_a_connection_has_one_key_bare_and_in_every_form_of_a_tunnel(replay, name):
    wraps = [bytes, *(wrap for title, wrap in TUNNELS.items() if title.split()[0] == name)]
    groups = [[wrap(frame) for frame in exchange(n) for wrap in wraps] for n in range(80)]
    found, result = outcomes(replay, groups, f"set parser tunnels {name}")
    assert_whole_and_spread(found)
    assert "warning: most" not in result.stderr

    others = {title.split()[0] for title in TUNNELS} - {name}
    found, _ = outcomes(replay, [group[1:2] for group in groups[::2]],
                        f"set parser tunnels {','.join(others)}")
    assert name == "pseudowire" or len(set().union(*found)) == 1


def test_tunnels_are_opened_two_deep_and_no_deeper(replay):
    def wire_in_gre(frame):
        return frames.ip(*ENDS4, 47, bytes(2) + TUNNELS["pseudowire"](frame)[12:])

    assert_whole_and_spread(outcomes(replay, [
        [frame, TAGS["802.1Q"](TUNNELS["erspan II"](TUNNELS["gtp-u"](frame))), wire_in_gre(frame),
         GRE(VXLAN(frame))] for frame in (exchange(n)[0] for n in range(80))], ALL)[0])
    found, _ = outcomes(replay, [[GRE(GRE(GRE(exchange(n)[0])))] for n in range(80)], ALL)
    assert len(set().union(*found)) == 1


def test_fragments_of_a_tunnel_and_in_one_follow_their_connection(replay):
    def forms(number):
        frame = exchange(number, size=3000)[0]
        yield from exchange(number)
        yield from fragments(VXLAN(frame), number)
        yield from map(GRE, fragments(frame, number))
        for place, inner in enumerate(fragments(frame, number + 1000)):
            yield from fragments(TUNNELS["vxlan over IPv6"](inner), 10 * number + place, 600)

    groups = [list(forms(number)) for number in range(80)]
    assert_whole_and_spread(outcomes(replay, groups, ALL)[0])
    assert passed(replay, groups[2] + groups[3], ALL, block('match-ip "udp port 8000"')) == []


def test_what_is_not_ip_in_a_tunnel_is_keyed_by_its_own_addresses(replay):
    def hellos(number):
        frame = frames.ethernet(0x88B5, bytes(2000), src=number.to_bytes(6, "big"))
        return [VXLAN(frame[:60]), *fragments(TUNNELS["erspan I"](frame), number)]

    assert_whole_and_spread(outcomes(replay, [hellos(number) for number in range(80)], ALL)[0])


def test_every_tag_is_seen_through(replay):
    assert_whole_and_spread(outcomes(replay, [
        [wrap(frame) for frame in exchange(n) for wrap in (bytes, *TAGS.values())]
        for n in range(80)])[0])


def test_an_icmp_error_follows_the_connection_that_it_quotes(replay):
    def with_errors(number):
        there, back = exchange(number, frames.tcp)
        first = fragments(exchange(number, frames.tcp, size=3000)[0], 1)[0]
        types = (1, 2, 3, 4) if number & 1 else (3, 4, 5, 11, 12)
        return [there, *(icmp_error(there, each) for each in types), icmp_error(first, 3, 4),
                TAGS["802.1Q"](icmp_error(back, 3, 4)), VXLAN(icmp_error(back, 3))]

    groups = [with_errors(number) for number in range(80)]
    assert_whole_and_spread(outcomes(replay, groups, ALL)[0])
    assert_whole_and_spread(outcomes(replay, groups, ALL, "set stage half by hosts",
                                     "set stage spread key hosts")[0])
    shown = replay(pcap.paced([groups[0][1], icmp_error(groups[0][0], 3, quoted_bytes=12)], 1),
                   "-e", "show flows", "-e", "show flows by hosts").stdout
    assert "icmp 203.0.113.9 > 10.1.0.0" in shown
    assert all(host in shown.split("key: hosts")[1] for host in ("10.2.0.1", "203.0.113.9"))


def test_match_ip_does_not_care_what_a_packet_is_wrapped_in(replay):
    wraps = [bytes, *TAGS.values(), *TUNNELS.values()]
    offered = [wrap(frame) for number in (0, 1) for wrap in wraps for frame in exchange(number)]
    assert passed(replay, offered, ALL, block('match-ip "udp dst port 8000 and len < 80"')) == list(
        range(1, len(offered), 2))
    assert passed(replay, [frames.arp(), frames.udp()],
                  block('match-ip "not tcp" protect off')) == [0]


def test_a_match_that_cannot_see_into_frames_is_mentioned_once(replay):
    def warnings(selector, *offered):
        return replay(pcap.paced(offered, 10), *commands(block(selector))).stderr.count("match-ip")

    tagged = TAGS["802.1Q"](frames.udp())
    assert warnings('match "udp"', tagged, tagged, TAGS["PPPoE"](frames.udp())) == 1
    assert warnings('match "tcp"', tagged) == warnings('match "udp"', frames.udp()) == 0
    assert warnings('match "udp or (vlan and udp)"', tagged) == 0


@pytest.mark.parametrize("line, n_bare, n_warnings", [
    ("set stage half by packet", 1, 1), ("set stage half by hosts", 1, 1), (ALL, 1, 0),
    ("set stage half by hosts", 3, 0)])
def test_a_feed_of_mostly_tunnels_is_mentioned_once(replay, line, n_bare, n_warnings):
    groups = [[*map(VXLAN, exchange(n)), *[frames.udp()] * n_bare] for n in range(1000)]
    assert outcomes(replay, groups, line)[1].stderr.count("set parser tunnels") == n_warnings


def test_nobody_escapes_a_list_or_a_class_by_wrapping_traffic(replay):
    def from_to(*sources):
        frame = frames.udp(sources[-1])
        for source in reversed(sources[:-1]):
            frame = frames.ip(source, "10.9.9.9", 4, frame[14:])
        return frame

    bad, friend, other = "192.0.2.1", "192.0.2.2", "192.0.2.3"
    offered = [from_to(bad, other), from_to(other, bad), from_to(other, bad, other),
               from_to(bad, friend), from_to(friend, bad), from_to(other, other)]
    lines = [f"list add bad {bad}", f"list add friends {friend}",
             block("from bad not-from friends")]
    assert passed(replay, offered, ALL, *lines) == [4, 5]
    assert passed(replay, offered, *lines) == [1, 2, 4, 5]

    shown = replay(pcap.paced(offered, 10), *commands(
        ALL, f"class add a net {bad}", f"class add b net {friend}", "set stage relieve0 classes up",
        "show class"), "--json").stdout.splitlines()[0]
    assert [row["up"]["sent"] for row in json.loads(shown)["classes"]] == [4, 1, 1]


@pytest.mark.parametrize("line, message", [
    ("set parser tunnels vxlan,genve", "did you mean 'geneve'?"),
    ("set parser tunnels vxlan,", "unknown name ''"),
    ("set parser", "an option must follow"),
    ("set protect default except dhpc", "did you mean 'dhcp'?"),
    ('set stage shed0 match-ip "vlan 5"', "match-ip sees only the IP packet"),
    ("set stage shed0 spare 1MB", "'spare' needs a key"),
    ("set stage shed0 by flow spare 2GB", "is not a size from 1B to 1GB"),
    ("set stage tx0 overhead -x", "from -65535 to 65535")])
def test_a_mistake_is_named(line, message):
    assert message in weir("--check", "-e", line, status=2).stderr


CUTOFF = "stage add cut shed control cut initial 100% by connection spare 10kB after rx0"


def test_spare_passes_the_beginning_of_each_connection_over_both_directions(replay):
    offered = [VXLAN(frame) for _ in range(20) for number in range(50)
               for frame in exchange(number, frames.tcp, size=950)]
    assert passed(replay, offered, ALL, CUTOFF) == list(range(500))

    half = collections.Counter(place // 2 % 50 for place in
                               passed(replay, offered, ALL, CUTOFF, "set shed cut 50%"))
    assert set(half.values()) == {10, 40} and len(half) == 50


def test_spare_cuts_between_datagrams_and_starts_afresh_for_a_new_connection(replay):
    datagrams = [part for n in range(5) for part in fragments(frames.udp(size=4000), n)]
    assert passed(replay, datagrams, CUTOFF) == list(range(9))

    data, syn = frames.tcp(size=6000), frames.tcp(flags=frames.SYN)
    times = [(0, data), (1, data), (2, data), (3, syn), (60, data), (90, syn), (91, data),
             (92, data), (93, data), (300, data)]
    result = replay([pcap.Packet(pcap.EPOCH + s * pcap.SECOND, stamped(frame, s))
                     for s, frame in times], "-e", CUTOFF)
    assert [stamp_of(each.data) for each in result.packets] == [0, 1, 90, 91, 92, 300]


def test_the_channels_of_a_region_count_a_key_together(live, tmp_path):
    source = pcap.write(tmp_path / "loop.pcap", pcap.paced(
        [frames.udp(sport=10000 + n, size=1000) for n in range(64)], 1000))
    running = live(*harness.eal(f"net_pcap0,rx_pcap={source},infinite_rx=1", lcores=3), *commands(
        CUTOFF, "parallel r width 2 key connection cut"))
    running.wait_for_stats(lambda stats: stats["dropped"]["shed"] > 10000)
    for line in ("set stage cut salt 1", "set parser tunnels gre"):
        running.ctl(line)
    assert running.stop()["sent"] == 640


def test_no_packet_is_left_behind_when_parser_and_reliever_change_at_once(live, tmp_path):
    """The shed parses them, and they wait in the ring while the change is made."""
    def load(tunnels, budget):
        path.write_text(f"""set parser tunnels {tunnels}
                            stage add in rx port 0
                            stage add cut shed control cut initial 1% by connection
                            stage add q relieve count 8 budget {budget}
                            stage add out tx port 1 rate 1mbit
                            connect in cut q out
                            isolate cut q""")
        return path

    path = tmp_path / "weir.conf"
    made = [wrap(frames.udp(sport=port)) for port in range(1, 200) for wrap in TUNNELS.values()]
    capture = pcap.write(tmp_path / "tunnels.pcap", pcap.paced(made, 1000))
    ports = harness.eal(f"net_pcap0,rx_pcap={capture},infinite_rx=1", "net_null1", lcores=3)
    running = live(*ports, "--total-num-mbufs", 40000, "-c", load("all", 4000))
    for _ in range(20):
        running.wait_for_stats(lambda stats: stats["held"] > 1000)
        running.ctl(f"load {load('none', 4001)}")
        harness.assert_balanced(running.stats())
        running.ctl(f"load {load('all', 4000)}")
