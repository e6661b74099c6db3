# SPDX-License-Identifier: BSD-3-Clause
"""Classes and priority: shares in replay, the commands, and real TCP."""

import json
import re

import pytest

import frames
import harness
import pcap
from harness import commands, eal, weir
from subscribers import EF, WIRE_BYTES, Traffic, addresses, nets, pipeline
from test_monitoring import fetch, free_port

MBIT = 1e6
DOWN = "count 1024 codel on classes down"


def by_name(result):
    return {row["name"]: row for row in result["classes"]}


def isp(n_access_points, n_each):
    """Of ten subscribers six are busy, in various ways. Returns the shares of those."""
    traffic, shares, lines = Traffic(4), {}, []
    for access_point in range(n_access_points):
        lines.append(f"class add ap{access_point} rate {0.32 * n_each}mbit")
        for number in range(access_point * n_each, (access_point + 1) * n_each):
            lines.append(f"class add s{number} parent ap{access_point} rate 20mbit "
                         f"net {nets(number)}")
            kind, hosts = number % 10, addresses(number)
            if kind < 6:
                traffic.add(number, (hosts[:1], hosts[1:], hosts)[kind % 3], 0.7 * MBIT,
                            n_flows=50 if kind & 1 else 1, tos=EF * (kind == 4))
                shares[number] = 0.5 * MBIT
            else:
                traffic.add(number, hosts, 0.05 * MBIT)
    return traffic, shares, lines


@pytest.mark.parametrize("n_access_points", [5, pytest.param(50, marks=pytest.mark.slow)])
def test_every_busy_subscriber_gets_its_share_and_light_ones_lose_nothing(replay, n_access_points):
    traffic, shares, lines = isp(n_access_points, 100)
    outcome, _ = traffic.run(replay, lines + pipeline(
        f"{DOWN} priority dscp budget {400 * n_access_points}"))
    for number in traffic.offered:
        if number in shares:
            assert outcome.bps[number] == pytest.approx(shares[number], rel=0.02), number
        else:
            assert not outcome.lost(number), number


def test_mins_come_first_and_weights_share_the_rest(replay):
    traffic = Traffic(3)
    for number in range(6):
        traffic.add(number, addresses(number), 12 * MBIT)
    traffic.add("other", ["10.9.9.9"], 1 * MBIT)
    outcome, result = traffic.run(replay, [
        "class add rich rate 10mbit/1kbit", "class add poor rate 3mbit",
        f"class add a parent rich min 4mbit net {nets(0)}",
        f"class add b parent rich weight 2 net {nets(1)}",
        f"class add c parent rich weight 9 rate 3mbit net {nets(2)}",
        f"class add d parent poor min 4mbit net {nets(3)}",
        f"class add e parent poor min 2mbit net {nets(4)}",
        f"class add f rate 500pps net {nets(5)}", *pipeline(DOWN), "show class"], "--json")
    assert [outcome.bps[number] / MBIT for number in range(6)] == pytest.approx(
        [5, 2, 3, 2, 1, 500 * 8 * WIRE_BYTES / MBIT], rel=0.01)
    shown = by_name(json.loads(result.stdout.splitlines()[0]))
    assert shown["a"]["parent"] == "rich" and shown["rich"]["parent"] is None
    assert shown["other"]["down"]["sent"] == traffic.offered["other"]
    assert shown["d"]["down"]["dropped"] == outcome.lost(3)
    assert shown["poor"]["down"]["sent_bytes"] == 1000 * sum(
        len(outcome.delays_ns[number]) for number in (3, 4))
    assert shown["poor"]["down"]["use_fraction"] == pytest.approx(1, abs=0.01)
    assert shown["a"]["up"]["sent"] == 0


def test_hosts_share_a_plan_equally_with_fair(replay):
    traffic = Traffic(3)
    traffic.add("many", ["100.64.0.1"], 10 * MBIT, n_flows=40)
    traffic.add("one", ["100.64.0.2"], 10 * MBIT)
    outcome, _ = traffic.run(replay, ["class add home rate 8mbit net 100.64.0.0/24",
                                      *pipeline(f"{DOWN} fair dst-ip")])
    assert [outcome.bps["many"], outcome.bps["one"]] == pytest.approx([4 * MBIT] * 2, rel=0.01)


def test_a_key_that_spans_classes_is_shaped_in_each(replay):
    traffic = Traffic(3)
    for number in (1, 2):
        traffic.add(number, addresses(number)[:1], 5 * MBIT)
    classes = [f"class add s{n} rate {n}mbit net {nets(n)}" for n in (1, 2)]
    outcome, _ = traffic.run(replay, classes + pipeline(f"{DOWN} key src-ip"))
    assert [outcome.bps[1], outcome.bps[2]] == pytest.approx([MBIT, 2 * MBIT], rel=0.01)


@pytest.mark.parametrize("key", ["flow", "dst-ip"])
def test_protected_packets_go_first_but_count_against_the_rate(replay, key):
    traffic = Traffic(5)
    for number, bps in enumerate([0.2 * MBIT, 20 * MBIT]):
        traffic.add(f"bgp{number}", addresses(number)[:1], bps, make=frames.tcp, port=179)
        traffic.add(number, addresses(number), 5 * MBIT, n_flows=50)
    outcome, _ = traffic.run(replay, [*(f"class add s{n} rate 2mbit net {nets(n)}" for n in (0, 1)),
                                      *pipeline(f"{DOWN} key {key}")])
    assert not outcome.lost("bgp0") and outcome.p95_ms("bgp0") == 0
    for number in (0, 1):
        assert outcome.bps[number] + outcome.bps[f"bgp{number}"] == pytest.approx(
            2 * MBIT, rel=0.01)


@pytest.mark.parametrize("parent", ["", "parent starved"], ids=["itself", "its parent"])
def test_a_class_that_mins_leave_nothing_for_keeps_its_hellos(replay, parent):
    traffic = Traffic(8)
    traffic.add("bgp", addresses(0)[:1], 20 * 8 * 120, wire_bytes=120, make=frames.tcp, port=179)
    for number in (0, 1):
        traffic.add(number, addresses(number), 2 * MBIT, n_flows=4)
    outcome, _ = traffic.run(replay, [
        "class add starved", f"class add s0 {parent} net {nets(0)}",
        f"class add s1 min 2mbit net {nets(1)}",
        *pipeline("count 8 max-age 50ms classes down", "1mbit")])
    assert not outcome.bps[0]
    assert not outcome.lost("bgp") and outcome.p95_ms("bgp") < 20


def test_hellos_are_no_way_round_the_slowest_plan(replay):
    traffic = Traffic(400)
    for _ in range(4):
        traffic.add("bgp", addresses(0)[:1], 10_000, make=frames.tcp, port=179)
    outcome, _ = traffic.run(replay, [f"class add s0 rate 8kbit net {nets(0)}",
                                      *pipeline("count 1 max-age 1ms classes down")], warm_up_s=200)
    assert 4000 < outcome.bps["bgp"] < 8000 * 1.02


@pytest.mark.parametrize("classes, relieve, rate", [
    ([f"class add s0 rate 1mbit net {nets(0)}"], "classes down priority dscp", "off"),
    (["class add ap rate 20mbit",
      *(f"class add s{n} parent ap min 0.1mbit net {nets(n)}" for n in range(20))],
     'classes down fair dst-ip priority "ip[1] = 184"', "1gbit"),
    ([], "fair dst-ip newcomers 25% priority dscp", "20mbit"),
], ids=["plan", "access point", "fair group"])
def test_a_call_beside_its_own_hosts_downloads_is_whole_and_prompt(replay, classes, relieve, rate):
    traffic = Traffic(4)
    for number in range(20):
        traffic.add(number, addresses(number)[:1], 2 * MBIT, n_flows=50, wire_bytes=1538)
    traffic.add("call", addresses(0)[:1], 95_200, wire_bytes=238, tos=EF)
    lines = classes + pipeline(f"count 1024 codel on {relieve}", rate)
    outcome, _ = traffic.run(replay, lines)
    assert not outcome.lost("call") and outcome.p95_ms("call") < 5
    assert outcome.bps[0] + outcome.bps["call"] == pytest.approx(MBIT, rel=0.02)
    assert traffic.run(replay, [*lines, "set stage q priority off"])[0].p95_ms("call") > 100


def test_marked_packets_go_first_only_within_their_share_and_in_order(replay):
    traffic = Traffic(4)
    traffic.add("marked", addresses(0)[:1], 10 * MBIT, tos=EF)
    traffic.add("rest", addresses(0)[:1], 10 * MBIT, n_flows=49)
    lines = [f"class add s rate 10mbit net {nets(0)}",
             *pipeline("count 64 classes down priority dscp priority-share 40%")]
    outcome, _ = traffic.run(replay, lines)
    assert outcome.bps["marked"] == pytest.approx((4 + 6 / 50) * MBIT, rel=0.04)

    mixed = [frames.udp(dst=addresses(0)[0], sport=n % 3, size=1000, tos=EF * (n % 7 < 2), number=n)
             for n in range(3000)]
    passed = [frames.number_of(each.data)
              for each in replay(pcap.paced(mixed, 2000), *commands(*lines)).packets]
    assert 1500 < len(passed) < 2500
    assert sorted(passed, key=lambda n: n % 3) == sorted(passed, key=lambda n: (n % 3, n))


def test_the_report_lists_classes_whose_names_stay_text(replay, tmp_path):
    traffic = Traffic(2)
    traffic.add(0, addresses(0), 2 * MBIT)
    traffic.run(replay, [f"class add <b>&x rate 1mbit net {nets(0)}", *pipeline(DOWN)],
                "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Classes, down" in page and "&#60;b&#62;&#38;x" in page and "<b>&x" not in page


@pytest.mark.parametrize("line, message", [
    ("class add c1", "there is a class 'c1' already"),
    ("class add other", "cannot name a class"),
    ("class add x parent c9", "unknown class 'c9'"),
    ("class add x parent c8", "too deep: the limit is 8"),
    ("set class c1 parent spare", "too deep: the limit is 8"),
    ("set class c2 parent c5", "cannot be put below itself"),
    ("class add x net 10.0.0.9/8", "10.0.0.0/8 belongs to the class 'spare' already"),
    ("class add x net 10.0.0.1,", "'' is not an address"),
    ("class add x rate 10mbit/2", "'2' needs a unit"),
    ("set class other rate 1mbit", "has no settings"),
    ("set class c1", "an option must follow"),
    ("class del c3", "has children, such as 'c4'")])
def test_a_mistake_is_named(line, message):
    tree = ["class add spare net 10.0.0.0/8", "class add c1",
            *(f"class add c{n} parent c{n - 1}" for n in range(2, 9))]
    assert message in weir("--check", *commands(*tree, line), status=2).stderr


def test_as_many_classes_as_the_limit_load_and_print_back():
    lines = [f"class add c{n} parent {f'c{n // 6 - 1}' if n > 5 else 'none'} rate 2mbit/1mbit "
             f"net 10.{n >> 16}.{n >> 8 & 255}.{n & 255}" for n in range(131072)]
    check = ("--check", "-c", "/dev/stdin", "-e", "set stage relieve0 classes down")
    printed = weir(*check, "-e", "show config", input="\n".join(lines)).stdout.splitlines()
    assert {line for line in printed if line.startswith("class")} == {
        line.replace(" parent none", "") for line in lines}
    assert "the limit is 131072" in weir(*check, "-e", "class add more", input="\n".join(lines),
                                         status=2).stderr


def looping(live, tmp_path, n_subscribers, *options, lcores=2):
    """A weir that is offered far more than any of its subscribers may have."""
    source = pcap.write(tmp_path / "loop.pcap", pcap.paced(
        [frames.udp(dst=addresses(n)[0], sport=port) for port in range(8)
         for n in range(n_subscribers)], 1000))
    return live(*eal(f"net_pcap0,rx_pcap={source},infinite_rx=1", lcores=lcores),
                "--total-num-mbufs", 40000, "-e", "set stage relieve0 classes down triage off",
                *options)


def assert_adds_up(running):
    running.ctl("stop")
    own = harness.stage(running.stats(), "relieve0")
    tops = [row["down"] for row in running.show("class")["classes"] if not row["parent"]]
    assert sum(row["sent"] for row in tops) == own["out_packets"] > 0
    assert sum(row["dropped"] for row in tops) == sum(own["dropped"].values()) > 0


def test_classes_change_under_traffic_and_keep_their_counts(live, tmp_path):
    tree = ["class add ap",
            *(f"class add s{n} parent ap rate 1kpps net {nets(n)}" for n in range(3))]
    port = free_port()
    running = looping(live, tmp_path, 4, "--metrics", f"127.0.0.1:{port}", *commands(*tree))

    def sent(name):
        return by_name(running.show(f"class {name}"))[name]["down"]["sent"]

    def wait_for_traffic(name):
        before = sent(name)
        harness.wait_for(lambda: sent(name) > before, f"traffic in {name}")

    for line, busy in [(f'class add "a\\"b" parent ap rate 1kpps net {nets(3)}', '"a\\"b"'),
                       ("set class s0 parent s1 rate 2kpps", "s0"), ("class del s2", "other"),
                       ("set stage relieve0 fair dst-ip priority dscp", "s1"),
                       (f"save {tmp_path}/saved.conf", "s0"), ("class add gone", "s0"),
                       (f"load {tmp_path}/saved.conf", "s0")]:
        running.ctl(line)
        if '"' not in busy:
            wait_for_traffic(busy)
    assert [(row["name"], row["depth"]) for row in running.show("class")["classes"]] == [
        ("ap", 1), ("s1", 2), ("s0", 3), ('a"b', 2), ("other", 1)]
    assert len(running.show("class top 2")["classes"]) == 2
    assert re.search(r"^  s0 +down +2kpps ", running.ctl("show class").stdout, re.MULTILINE)

    def scraped(query):
        return set(re.findall(r'weir_class_sent_bytes_total\{class="(.*?)",parent',
                              fetch(port, f"/metrics{query}")[1]))

    assert scraped("") == {"ap", "s1", "other"}
    assert scraped("?classes=all") == {"ap", "s1", "other", "s0", 'a\\"b'}
    assert_adds_up(running)
    running.ctl("clear stats")
    assert sent("ap") == 0


def test_a_subtree_stays_on_one_channel(live, tmp_path):
    running = looping(live, tmp_path, 16, *commands(
        "parallel r width 2 key flow relieve0", "class add a rate 1kpps", "class add b rate 1kpps",
        *(f"class add s{n} parent {'ab'[n % 2]} net {nets(n)}" for n in range(16))), lcores=3)
    running.wait_for_stats(lambda stats: stats["sent"] > 1000)
    assert_adds_up(running)
    most = 1000 * running.stats()["seconds"] + 20
    assert all(0 < by_name(running.show("class"))[name]["down"]["sent"] < most for name in "ab")


@pytest.mark.slow
@pytest.mark.parametrize("down, up", [(10, 2), (50, 10)])
def test_tcp_gets_its_plan_with_little_delay(wire, live, down, up):
    live(*wire.inline, *commands(
        f"class add home rate {down}mbit/{up}mbit net 10.0.0.1", "set stage relieve0 classes up",
        "set stage relieve1 classes down"), prefix=wire.middle.prefix)

    def ping():
        return wire.client.start("ping", "-nq", "-c", 100, "-i", 0.07, "10.0.0.2")

    def mean_ms(process):
        return float(re.search(r"= [\d.]+/([\d.]+)", process.stdout.read())[1])

    idle_ms = mean_ms(ping())
    for plan, options in [(down, ["-R"]), (up, [])]:
        pinging = ping()
        goodput = wire.iperf3("-t", 8, "-O", 1, "-C", "cubic", *options)["end"]["sum_received"]
        on_wire, added_ms = goodput["bits_per_second"] * 1538 / 1448, mean_ms(pinging) - idle_ms
        print(f"{plan} Mbit/s: {on_wire / plan / MBIT:.1%} of the plan, ping {added_ms:+.1f} ms")
        assert 0.95 < on_wire / plan / MBIT < 1.02 and added_ms < 10
