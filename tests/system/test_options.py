# SPDX-License-Identifier: BSD-3-Clause
"""weir's command line, its start-up commands and its exit statuses."""

import json
import os
import re
import signal
import subprocess

import frames
import harness
import pcap
import pytest
from control import PACED, config_file, null_port, quiet_port
from harness import commands, weir


def traffic(n=100, pps=1000):
    return pcap.paced((frames.udp(number=i) for i in range(n)), pps)


@pytest.fixture
def capture(tmp_path):
    return pcap.write(tmp_path / "in.pcap", traffic())


def refused(*args, status=2):
    """Returns the one line that weir must have said."""
    done = weir(*args, status=status)
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize("line, cause", [
    ("", "no ports"),
    ("--rate 1mbit", "no ports"),
    ("--raet 1mbit", "--rate"),
    ("-l 0-1", "EAL options go before --"),
    ("--check extra", "'extra'"),
    ("--check --json=yes", "takes no argument"),
    ("--check --rate", "needs RATE"),
    ("--check --rate 100", "mbit"),
    ("--check --rate 1mbit --rate 2mbit", "twice"),
    ("--check --shed 30", "--shed"),
    ("--check --keep 0", "--keep"),
    ("--check --key colour", "--key"),
    ("--check --duration 5", "ms"),
    ("--check --seed -1", "--seed"),
    ("--check --burst 65", "--burst"),
    ("--check --name ../up", "../up"),
    ("--check --write out.pcap", "--write needs --read"),
    ("--check --driver xdp", "--driver needs --inline"),
    ("--check --inline a", "two interfaces"),
    ("--check --inline a b --driver fast", "xdp|packet"),
    ("--check --inline a b --portmask 3", "--portmask needs EAL ports"),
    ("--check --inline a b --idle-sleep 1s", "--idle-sleep"),
    ("--check --inline a b --metrics example.org:80", "--metrics"),
    ("--check --inline a b -i --stats-period 1", "--stats-period"),
    ("--check --inline nosuch0 nosuch1", "nosuch0"),
    ("--check -c /nonexistent/weir.conf", "/nonexistent/weir.conf"),
    ("--read in.pcap --inline a b", "--inline cannot be used with --read"),
    ("--read in.pcap --metrics 9100", "--metrics cannot be used with --read"),
    ("--check --inline a b --socket-group no-such-group", "no-such-group"),
    ("--no-pci --check --", "--check is weir's own"),
    ("--no-pci -- --read in.pcap", "no EAL options"),
    ("--read in.pcap -i", "cannot be used with --read"),
])
def test_bad_usage_gets_one_line_that_names_the_cause(line, cause):
    assert cause in refused(*line.split())


def test_every_option_in_the_help_is_in_the_manual():
    options = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", weir("--help").stdout, re.MULTILINE))
    manual = (harness.TOP / "docs/reference/options.md").read_text()
    assert {"--read", "--inline", "--max-pkt-len"} <= options
    assert options <= set(re.findall(r"--[\w-]+", manual))


def test_shortcuts_set_the_default_pipeline():
    text = weir("--check", "--shed", "30%", "--shed-by", "hosts", "--rate", "5mbit", "--keep", "7",
                "--key", "src-ip", "--max-age", "20ms", "-e", "show config").stdout
    for expected in ("shed0 .*by hosts", "relieve1 relieve count 7 key src-ip .*max-age 20ms",
                     "tx0 tx port 1 rate 5mbit", "set shed default (30%|0.3)"):
        assert re.search(expected, text), text


def test_commands_edit_the_default_pipeline():
    text = weir("--check", *commands("set stage relieve0 count 5", "show config")).stdout
    assert "relieve0 relieve count 5 " in text and "relieve1 relieve count 1024 " in text


def test_a_shortcut_that_would_do_nothing_is_refused(tmp_path):
    path = config_file(tmp_path, PACED)
    assert "--keep" in refused("--check", "-c", path, "--keep", "4")
    assert "control default" in refused("--check", "-c", path, "--shed", "0.1")


def test_shed_overrides_the_file_and_e_overrides_both(tmp_path):
    path = config_file(tmp_path, "set shed default 0.1\n")

    def fraction(*args):
        done = weir("--check", "--json", "-c", path, *args, "-e", "show shed default")
        return json.loads(done.stdout)["shed"][0]["fraction"]

    assert fraction() == 0.1
    assert fraction("--shed", "0.2") == 0.2
    assert fraction("-e", "set shed default 0.3", "--shed", "0.2") == 0.3


@pytest.mark.parametrize("bad, cause", [
    ("stage ad x shed", "'ad'"),
    ("connect in nowhere", "nowhere"),
    ('set stage cut match "tcp prot 80"', "tcp prot 80"),
    ("set shed unknown 0.5", "unknown"),
    ("set shed v auto nobody cpu", "live ports"),
    ("stage add far tx port 7", "port 7"),
    ("top", "weirctl"),
])
def test_a_bad_command_is_reported_with_its_place_and_costs_no_file(tmp_path, capture, bad, cause):
    path = config_file(tmp_path, PACED.replace("tx port 0", "tx port 1") + f"\n# note\n{bad}\n")
    precious = config_file(tmp_path, "precious", "out.pcap")
    line = refused("--read", capture, "--write", precious, "-c", path)
    assert f"{path}:7: " in line
    assert cause in line
    assert precious.read_text() == "precious"


@pytest.mark.parametrize("lines, causes", [
    (["stage add lonely rx port 0"], ["lonely"]),
    (["stage add a shed control v", "stage add b shed control v", "connect a b", "connect b a"],
     ["cycle", "-e:4"]),
    (["tag shed0 gpu"], ["shed0", "gpu"]),
    (["colocate shed0 tx0", "isolate shed0 tx0"], ["shed0", "tx0"]),
    (["parallel r width 2 key flow shed0", "tag r fast"], ["region", "-e:2"]),
])
def test_a_graph_that_cannot_run_names_what_is_at_fault(lines, causes):
    line = refused("--check", *commands(*lines))
    assert all(cause in line for cause in causes), line


def test_tags_may_be_met_by_a_later_line():
    done = weir("--check", "--json", *commands(
        "tag tx0 fast", "set shed default 0.5", "set lcore 3 tags fast", "show placement"))
    rows = {row["stage"]: row for row in json.loads(done.stdout)["placement"]}
    assert rows["tx0"]["lcore"] == 3 and "fast" in rows["tx0"]["rule"]


def test_check_touches_nothing(tmp_path, instance, capture):
    run_dir = tmp_path / "run"
    out, stats = tmp_path / "out.pcap", tmp_path / "stats.json"
    for way in (null_port(), ["--read", capture, "--write", out]):
        weir(*way, "--check", "--name", instance, "--shed", "0.5", "--stats-json", stats,
             "-e", "start", env={**os.environ, "WEIR_RUN_DIR": str(run_dir)})
    assert not any(path.exists() for path in (run_dir, out, stats, harness.PINS / instance))


@pytest.mark.root
def test_inline_warns_when_nothing_would_queue(wire):
    def said(*args):
        return harness.run(*wire.middle.prefix, harness.WEIR, "--check", "--inline", "m0", "m1",
                           *args).stderr

    assert "--rate" in said()
    assert "--rate" not in said("--rate", "1mbit")
    assert "--rate" not in said("-e", "set stage valve0 threshold 8 complete reply")


def test_a_pool_that_cannot_hold_the_configuration_is_refused(capture):
    assert "mbufs" in refused("--read", capture, "--total-num-mbufs", "100")


def test_statistics_that_cannot_be_written_are_a_failure(tmp_path, capture):
    assert "missing" in refused("--read", capture, "--stats-json", tmp_path / "missing/s.json",
                                status=1)
    assert "No space" in weir("--read", capture, "--stats-json", "/dev/full", status=1).stderr
    with open("/dev/full", "w") as full:
        assert "standard output" in weir("--read", capture, stdout=full, status=1).stderr


def test_results_keep_out_of_a_capture_on_standard_output(capture):
    done = weir("--read", capture, "--write", "-", "-e", "show config", text=False)
    assert pcap.parse(done.stdout) == pcap.read(capture)
    assert b"stage add rx0" in done.stderr


def test_one_seed_gives_one_result(replay):
    def survivors(*args):
        return replay(traffic(), "--shed", "0.5", *args).packets

    assert survivors() == survivors()
    assert survivors("--seed", "7") == survivors("--seed", "7") != survivors("--seed", "8")


def test_an_interrupted_replay_still_sums_up(tmp_path):
    with subprocess.Popen([harness.WEIR, "--read", "-", "--json", "--stats-period", "10ms"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(pcap.header() + b"".join(map(pcap.record, traffic())))
        process.stdin.flush()
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        summary = json.loads(process.stdout.readlines()[-1])
        assert process.wait(harness.TIMEOUT_S) == 0
    assert summary["received"] == summary["sent"] > 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_live_weir_with_a_summary(live, number):
    running = live(*null_port(), "--json")
    running.wait_for_stats(lambda stats: stats["sent"])
    stats = running.stop(number)
    assert json.loads(running.stdout) == stats
    assert not list(harness.SOCKETS.glob(f"{running.name}.*"))


def test_duration_ends_the_run_and_stats_period_reports_on_the_way(live):
    running = live(*quiet_port(), "--json", "--duration", "300ms", "--stats-period", "0.05",
                   ready=False)
    assert running.wait()["seconds"] >= 0.299
    seconds = [json.loads(line)["seconds"] for line in running.stdout.splitlines()]
    assert len(seconds) >= 2 and seconds == sorted(seconds)


def test_no_port_is_bad_usage(live):
    running = live(*harness.eal(), ready=False)
    running.wait(status=2)
    assert "port" in running.stderr.splitlines()[-1]


def test_the_prompt_waits_for_start_and_lets_stages_replace_the_default(live):
    running = live(*null_port(), "-i", stdin=subprocess.PIPE)
    assert not running.stats()["forwarding"]
    running.process.stdin.write(f"{PACED}start\n".encode())
    running.process.stdin.flush()
    stats = running.wait_for_stats(lambda stats: stats["sent"])
    assert [stage["name"] for stage in stats["stages"]] == ["in", "cut", "out"]
    running.process.stdin.close()
    running.wait()


def test_a_script_fed_to_the_prompt_ends_at_its_first_failure():
    done = weir("--check", "-i", input="set stage nowhere count 1\nshow config\n", status=2)
    assert "nowhere" in done.stderr and "stage add" not in done.stdout


@pytest.mark.bpf
def test_an_inherited_fraction_is_announced_and_shed_overwrites_it(live, instance):
    first = live(*quiet_port(), "--shed", "0.3", name=instance)
    first.kill()
    second = live(*quiet_port(), name=instance)
    assert second.show("shed")["shed"][0]["fraction"] == 0.3
    second.stop()
    third = live(*quiet_port(), "--shed", "0", name=instance)
    assert third.show("shed")["shed"][0]["fraction"] == 0
    assert ["inherited" in run.stderr for run in (first, second, third)] == [False, True, False]


@pytest.mark.parametrize("options, status, message", [
    (["--stats-json", "."], 1, "cannot write .: Is a directory"),
    (["-e", "save link.conf"], 2, "link to a file that does not exist"),
    (["-e", 'set protect "udp" except arp limit'], 2, "'limit' needs a value"),
    (["-e", "set protect udp port 9"], 2, "only 'except NAMES' and 'limit R' may follow"),
    (commands(*(f"set range w{n} cpu 50" for n in range(257))), 2, "no room for worker 'w2"),
    (["--host", "lo", "--stall-timeout", "10ms"], 2, "--stall-timeout must be from 50ms to 10s")])
def test_what_would_be_lost_later_is_refused_at_once(tmp_path, options, status, message):
    (tmp_path / "link.conf").symlink_to("missing.conf")
    assert message in weir("--check", *options, cwd=tmp_path, status=status).stderr
