# SPDX-License-Identifier: BSD-3-Clause
"""Worker metrics, rebalancing and automatic shedding, in a running weir.

The test itself plays the consumers: it works out their load from weir's counters and reports it.
The slow tests do that by the default clock, and check the times that the manual gives.
"""

import json
import os
import signal
import struct
import subprocess
import sys
import time

import pytest

import frames
import harness
import pcap
from harness import commands, wait_for

QUICK = "set balancer round 50ms sample 10ms expiry 10min"
BANK = ("stage add in rx port 0", "stage add cut shed control default by connection",
        "stage add spread balance key connection sticky off",
        "stage add a tx port 1", "stage add b tx port 2",
        "connect in cut spread a", "connect spread b")
LOPSIDED = [0] * 1000 + [*range(1, 1025)]  # one flow has half of the packets


@pytest.fixture
def flood(tmp_path):
    """EAL options for a port that repeats these flows without end, and two that take anything."""
    def options(sources=range(2048), lcores=2):
        packets = pcap.paced((frames.udp(sport=1024 + source) for source in sources), 1000)
        path = pcap.write(tmp_path / "flood.pcap", packets)
        return harness.eal(f"net_pcap0,rx_pcap={path},infinite_rx=1", "net_null1", "net_null2",
                           lcores=lcores) + ["--total-num-mbufs", 65536]
    return options


@pytest.fixture
def idle(live):
    """Starts the bank with no traffic."""
    def start(*lines, **options):
        ports = harness.eal("net_ring0", "net_null1", "net_null2")
        return live(*ports, "--idle-sleep=1ms", *commands(*BANK, QUICK, *lines), **options)
    return start


def workers(weir):
    return {worker["name"]: worker for worker in weir.show("workers")["workers"]}


def wait_for_worker(weir, name, **wanted):
    def reached():
        worker = workers(weir).get(name, {})
        return wanted.items() <= worker.items() and worker
    return wait_for(reached, f"{name} to have {wanted}")


def fraction(weir):
    return weir.show("shed default")["shed"][0]["fraction"]


def write_cell(weir, pin, index, value):
    key, word = struct.pack("I", index), struct.pack("iI", value, 0)
    harness.run("bpftool", "map", "update", "pinned", weir.pins / pin, "key", *key, "value", *word)


def read_map(weir, pin, index):
    done = harness.run("bpftool", "-j", "map", "lookup", "pinned", weir.pins / pin,
                       "key", *struct.pack("I", index))
    return json.loads(done.stdout)["formatted"]["value"]


def sent(name, before, after):
    return harness.stage(after, name)["out_packets"] - harness.stage(before, name)["out_packets"]


class Consumers:
    """a and b, whose cpu is `scale` times their share of the packets that weir receives."""

    def __init__(self, weir, **scales):
        self.weir, self.scales = weir, scales
        self.last = weir.stats()

    def report(self):
        last = self.last
        self.last = now = self.weir.wait_for_stats(
            lambda stats: stats["received"] > last["received"] + 100_000)
        cpu = {}
        for name, scale in self.scales.items():
            share = sent(name, last, now) / (now["received"] - last["received"])
            cpu[name] = min(100, scale * share)
            self.weir.ctl(f"set metric {name} cpu {cpu[name]:.2f}")
        return cpu

    def report_each_second(self, seconds):
        start = time.monotonic()
        for second in range(1, seconds + 1):
            time.sleep(max(0, start + second - time.monotonic()))
            yield second, self.report()


def distance_from_mean(cpu):
    return abs(cpu["a"] - cpu["b"]) / (cpu["a"] + cpu["b"])


def test_leases_move_from_the_busy_consumer_to_the_other(flood, live):
    weir = live(*flood(), *commands(*BANK, QUICK))
    consumers = Consumers(weir, a=180, b=60)
    wait_for(lambda: distance_from_mean(consumers.report()) <= 0.15, "the two to meet")
    a, b = workers(weir)["a"], workers(weir)["b"]
    assert a["leases"] < 100 and b["leases"] > 156
    assert "lease" in a["decision"] and "cpu was" in a["reason"]


@pytest.mark.slow
def test_90_and_30_meet_within_20_seconds_and_stop_moving(flood, live):
    weir = live(*flood(), *commands(*BANK))
    history = [(second, cpu, workers(weir)["a"]["leases"])
               for second, cpu in Consumers(weir, a=180, b=60).report_each_second(35)]
    for second, cpu, leases in history:
        print(f"{second:2} s  a {cpu['a']:.1f}  b {cpu['b']:.1f}  leases of a {leases}")
    assert all(distance_from_mean(cpu) <= 0.15 for _, cpu, _ in history[19:])
    assert len({leases for _, _, leases in history[19:]}) == 1


def test_channels_that_are_unequally_busy_trade_leases(flood, live):
    weir = live(*flood(LOPSIDED, lcores=4), *commands(
        "stage add in rx port 0", "stage add cut shed control default", "stage add out tx port 1",
        "connect in cut out", "parallel wide width 2 key flow cut", "colocate in out", QUICK))
    wait_for(lambda: sum(workers(weir).get(name, {}).get("leases", 0)
                         for name in ("lcore1", "lcore2")) == 256, "the leases to show")
    wait_for(lambda: workers(weir)["lcore1"]["leases"] != 128, "a lease to move")
    for metric in ("cpu", "memory", "network"):
        assert 0 <= workers(weir)["lcore1"]["metrics"][metric]["value"] <= 100
    assert harness.dropped(weir.stop()) == 0


def test_consumers_that_never_report_are_balanced_by_throughput(flood, live):
    weir = live(*flood(LOPSIDED), *commands(*BANK, QUICK))
    consumers = Consumers(weir)

    def even():
        last = consumers.last
        consumers.report()
        return distance_from_mean({name: sent(name, last, consumers.last) for name in "ab"}) <= 0.11

    wait_for(even, "the outputs to be even")
    assert workers(weir)["a"]["state"] == "unreported"
    assert "throughput was" in wait_for(lambda: workers(weir)["a"].get("reason"))


@pytest.mark.slow
def test_eight_consumers_share_a_zipf_load(tmp_path, live):
    packets = pcap.paced((frames.udp(sport=rank) for rank in range(1, 2001)
                          for _ in range(round(2000 / rank))), 1000)
    path = pcap.write(tmp_path / "zipf.pcap", packets)
    names = [f"w{port}" for port in range(1, 9)]
    weir = live(*harness.eal(f"net_pcap0,rx_pcap={path},infinite_rx=1",
                             *(f"net_null{port}" for port in range(1, 9))),
                "--total-num-mbufs", 65536, *commands(
                    "stage add in rx port 0", "stage add spread balance key flow sticky off",
                    "connect in spread", "set balancer every 0",
                    *(f"stage add {name} tx port {name[1]}" for name in names),
                    *(f"connect spread {name}" for name in names)))

    def busiest_over_mean():
        before = weir.stats()
        after = weir.wait_for_stats(lambda stats: stats["sent"] > before["sent"] + 2_000_000)
        loads = [sent(name, before, after) for name in names]
        return max(loads) * len(loads) / sum(loads)

    hashed = busiest_over_mean()
    weir.ctl("set balancer every 3")
    time.sleep(30)
    balanced = busiest_over_mean()
    print(f"busiest/mean {balanced:.2f}; static hashing {hashed:.2f}")
    assert balanced <= 1.15 < hashed


def test_a_failing_consumer_keeps_its_leases_and_an_expired_one_loses_them(idle):
    weir = idle()
    wait_for_worker(weir, "a", state="unreported", leases=128)
    weir.ctl("set metric a cpu 1")
    weir.ctl("set metric a cpu -1")
    wait_for_worker(weir, "a", state="failing", leases=128)

    weir.ctl("set balancer expiry 100ms")
    assert wait_for_worker(weir, "a", state="expired", leases=0)["reason"] == "it stopped reporting"
    wait_for_worker(weir, "b", state="unreported", leases=256)
    weir.wait_for_log("worker a has expired")

    weir.ctl("set balancer expiry 10min")
    weir.ctl("set metric a cpu 1")
    wait_for_worker(weir, "a", state="ok", leases=128)


def next_traffic(weir):
    """What a and b get of the next 100,000 packets, in which every connection occurs."""
    before = weir.stats()
    after = weir.wait_for_stats(lambda stats: stats["sent"] > before["sent"] + 100_000)
    return sent("a", before, after), sent("b", before, after)


def sticky_bank(flood, live):
    bank = (line.replace(" sticky off", "") for line in BANK)
    weir = live(*flood(), *commands(*bank, QUICK, "set balancer every 0"))
    assert all(next_traffic(weir))
    return weir


def test_live_connections_leave_an_expired_consumer_and_stay_where_they_went(flood, live):
    weir = sticky_bank(flood, live)
    weir.ctl("set metric a cpu 1")
    weir.ctl("set balancer expiry 100ms")
    wait_for_worker(weir, "a", state="expired", leases=0, rate_pps=0)
    next_traffic(weir)
    assert next_traffic(weir)[0] == 0

    weir.ctl("set balancer expiry 10min")
    weir.ctl("set metric a cpu 1")
    weir.ctl("set metric b cpu 90")
    weir.ctl("set balancer every 1")
    wait_for(lambda: workers(weir)["a"]["leases"] > 0, "leases to return")
    assert next_traffic(weir)[0] == 0
    assert harness.dropped(weir.stop()) == 0


def test_when_all_have_expired_connections_stay_until_one_is_back(flood, live):
    weir = sticky_bank(flood, live)
    for name in "ab":
        weir.ctl(f"set metric {name} cpu 1")
        wait_for_worker(weir, name, state="ok")
    wait_for(lambda: all(workers(weir)[name]["age_s"] > 0.1 for name in "ab"), "both to be silent")
    weir.ctl("set balancer expiry 100ms")
    for name in "ab":
        wait_for_worker(weir, name, state="expired", leases=128)
    assert all(next_traffic(weir))

    wait_for(lambda: weir.ctl("set metric a cpu 1") and workers(weir)["a"]["leases"] == 256,
             "a to take every lease")
    wait_for(lambda: weir.ctl("set metric a cpu 1") and next_traffic(weir)[1] == 0,
             "the connections to leave b")
    assert harness.dropped(weir.stop()) == 0


def test_a_worker_that_has_gone_is_forgotten_unless_the_configuration_names_it(idle):
    weir = idle()
    for name in ("a", "followed", "ranged", "stray"):
        weir.ctl(f"set metric {name} cpu 1")
    weir.ctl("set range ranged cpu 80")
    weir.ctl("set shed default auto followed cpu")
    weir.ctl("stage add deleted tx port 0")
    wait_for_worker(weir, "deleted", state="unreported")
    weir.ctl("stage del deleted")
    weir.ctl("set balancer expiry 20ms")
    wait_for(lambda: not {"stray", "deleted"} & set(workers(weir)), "the rows to be freed")
    assert set(workers(weir)) == {"a", "b", "lcore1", "followed", "ranged"}

    weir.ctl("set balancer expiry 10min")
    weir.ctl("set metric stray cpu 7")
    assert wait_for_worker(weir, "stray", state="ok")["metrics"]["cpu"]["value"] == 7


@pytest.mark.unsanitized
def test_workers_that_come_and_go_never_use_up_the_rows(idle):
    weir = idle("set range planned cpu 70", "set range a cpu 80")
    for generation in range(3):
        names = {f"pod{generation}-{number}" for number in range(130)}
        for name in names:
            weir.ctl(f"set metric {name} cpu 1")
        weir.ctl(f"set range pod{generation}-0 cpu 80")
        wait_for(lambda: min(worker.get("age_s") or 0 for name, worker in workers(weir).items()
                             if name in names) > 0.05, "all of them to be silent")
        weir.ctl("set balancer expiry 50ms")
        wait_for(lambda: not names & set(workers(weir)), "the rows to be freed")
        weir.ctl("set balancer expiry 10min")
    weir.wait_for_log("forgetting worker pod0-0 and its ranges")
    assert workers(weir)["planned"]["metrics"]["cpu"]["limit"] == 70
    assert workers(weir)["a"]["metrics"]["cpu"]["limit"] == 80


@pytest.mark.bpf
def test_bpftool_writes_are_honoured_or_reported(idle):
    weir = idle()
    cell = wait_for_worker(weir, "a", state="unreported")["metrics"]["cpu"]["cell"]
    write_cell(weir, "limits", cell, 80)
    write_cell(weir, "metrics", cell, 4150)
    wait_for_worker(weir, "a", state="ok")
    record = read_map(weir, "workers", cell // 8)
    assert record["name"] == "a"
    assert record["metrics"][0]["value_millionths"] == 41_500_000
    assert record["metrics"][0]["limit"] == 80
    assert read_map(weir, "metrics", cell)["stamp"] != 0

    write_cell(weir, "limits", cell, 300)
    wait_for_worker(weir, "a", state="invalid")
    write_cell(weir, "limits", cell, 80)
    write_cell(weir, "metrics", cell, 20000)
    assert wait_for_worker(weir, "a", state="failing")["metrics"]["cpu"]["value"] == 41.5
    weir.wait_for_log("the limit of cpu makes no sense: 300")
    weir.wait_for_log("a reading of cpu makes no sense: 20000")


AUTO = ("set range a cpu 80", "set shed default auto a cpu")


def test_automatic_shedding_holds_the_metric_and_lets_go(flood, live):
    weir = live(*flood(), *commands(*BANK, QUICK, "set balancer every 0", *AUTO))
    consumers = Consumers(weir, a=360)
    wait_for(lambda: 65 <= consumers.report()["a"] <= 85, "the metric to come down")
    assert fraction(weir) > 0.3
    consumers.scales["a"] = 120
    wait_for(lambda: consumers.report() and fraction(weir) == 0, "shedding to end")


@pytest.mark.slow
def test_tripled_load_is_held_within_15_seconds(flood, live):
    weir = live(*flood(), *commands(*BANK, "set balancer every 0", *AUTO))
    consumers = Consumers(weir)
    phases = []
    for scale, seconds in ((120, 3), (360, 28), (120, 15)):
        consumers.scales["a"] = scale
        phases.append([(cpu["a"], fraction(weir))
                       for _, cpu in consumers.report_each_second(seconds)])
        print(*(f"{cpu:.0f}@{shed:.2f}" for cpu, shed in phases[-1]))
    assert all(shed == 0 for _, shed in phases[0])
    assert all(65 <= cpu <= 85 for cpu, _ in phases[1][14:])
    assert phases[2][-1][1] == 0


def raise_fraction(weir):
    weir.ctl("set metric a cpu 100")
    return wait_for(lambda: fraction(weir), "shedding to begin")


def test_a_stale_metric_holds_the_fraction(idle):
    weir = idle(*AUTO)
    held = raise_fraction(weir)
    weir.ctl("set balancer expiry 50ms")
    weir.wait_for_log(f"shed default holds at {100 * held:g}%: cpu of a is stale")
    assert fraction(weir) == held


def test_the_fraction_stops_at_max(idle):
    weir = idle("set shed default auto a cpu max 20%")
    wait_for(lambda: weir.ctl("set metric a cpu 100") and "at its maximum of 20%" in weir.stderr)
    assert fraction(weir) == 0.2


@pytest.mark.bpf
@pytest.mark.parametrize("tool", ["weirctl", "bpftool"])
def test_a_manual_write_takes_control_back(idle, tool):
    weir = idle(*AUTO)
    raise_fraction(weir)
    assert "auto a cpu" in weir.ctl("show config").stdout
    if tool == "weirctl":
        weir.ctl("set shed default 5%")
    else:
        write_cell(weir, "shed", 0, 50_000)
    weir.ctl("set metric a cpu 100")
    weir.wait_for_log("shed default was set to 5%, which ends automatic control")
    assert fraction(weir) == 0.05
    assert "auto a cpu" not in weir.ctl("show config").stdout


def test_auto_refuses_names_that_do_not_exist(idle):
    weir = idle()
    assert "no worker 'c'" in weir.ctl("set shed default auto c cpu", status=2).stderr
    assert "no shed variable 'x'" in weir.ctl("set shed x auto a cpu", status=2).stderr


@pytest.mark.bpf
def test_a_timer_reverts_by_itself_and_across_a_restart(instance, idle):
    weir = idle("set shed default 10%", name=instance)
    weir.ctl("set shed default 70% for 50ms")
    wait_for(lambda: read_map(weir, "shed", 0)["ppm"] == 100_000, "the timer")
    weir.ctl("set shed default 70% for 1s")
    weir.kill()
    weir = idle(name=instance)
    wait_for(lambda: read_map(weir, "shed", 0)["ppm"] == 100_000, "the timer")


@pytest.mark.bpf
def test_a_killed_controller_leaves_its_fraction_to_a_person(instance, idle):
    weir = idle(*AUTO, name=instance)
    held = raise_fraction(weir)
    weir.kill()
    variable = idle(name=instance).show("shed default")["shed"][0]
    assert (variable["fraction"], variable["owner"]) == (held, "person")


@pytest.mark.unsanitized
def test_report_follows_a_process_until_it_ends(idle):
    weir = idle()
    program = "held = b'x' * (64 << 20)\nwhile True: pass"
    share = 100 * (64 << 20) / (os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE"))

    def reading(metric):
        return workers(weir)["a"]["metrics"].get(metric, {}).get("reading", -1)

    process = subprocess.Popen([sys.executable, "-c", program])
    reporter = subprocess.Popen(
        [harness.WEIRCTL, "--name", weir.name, "report", "a", "--pid", str(process.pid)],
        stderr=subprocess.PIPE, text=True)
    try:
        wait_for(lambda: reading("cpu") > 90, "a busy reading")
        wait_for(lambda: share - 0.01 <= reading("memory") <= 2 * share + 0.01, "its memory")
        process.send_signal(signal.SIGSTOP)
        wait_for(lambda: reading("cpu") == 0, "an idle reading")
        process.kill()
        _, stderr = reporter.communicate(timeout=harness.TIMEOUT_S)
        assert f"process {process.pid} has ended" in stderr
        assert reporter.returncode == 1
        wait_for_worker(weir, "a", state="failing")
    finally:
        for child in (process, reporter):
            child.kill()
            child.wait()
    assert "cannot watch process" in weir.ctl(f"report a --pid {process.pid}", status=1).stderr
