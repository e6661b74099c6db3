# SPDX-License-Identifier: BSD-3-Clause
"""A job's values, shared through real NATS servers."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import frames
import harness
import nats
import pcap
from harness import PINS, WEIRCTL, commands, eal, run, wait_for, weirctl

pytestmark = pytest.mark.bpf


@pytest.fixture
def cleanup():
    if "without NATS" in weirctl("--fleet", "none", "help", status=2).stderr:
        pytest.skip("needs a build with libnats")
    if not Path("/usr/sbin/nats-server").exists():
        pytest.skip("needs nats-server")
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def server(cleanup, tmp_path):
    return nats.Server(cleanup, tmp_path).start()


@pytest.fixture
def join(cleanup, tmp_path):
    return lambda *args, **options: nats.Agent(cleanup, tmp_path, *args, **options).start()


def job(server, command, *options, **run_options):
    """Runs a command on the job, and returns the rows of its result."""
    done = weirctl("--fleet", server.url, *options, "--json", command, **run_options)
    return done.stdout and json.loads(done.stdout)[command.split()[1]]


def local(member, command):
    done = weirctl("--name", member.name, "--json", command)
    return done.stdout and json.loads(done.stdout)[command.split()[1]]


def by_name(rows):
    return {row["name"]: row for row in rows}


def fractions(member):
    return {row["name"]: row["fraction"] for row in local(member, "show shed")}


def wait_for_fraction(members, fraction, variable="default"):
    wait_for(lambda: all(fractions(member).get(variable) == fraction for member in members),
             f"{variable} to be {fraction}")


def settle(server, member):
    """Returns when the member has dealt with every setting written so far."""
    marker = harness.unique_name()
    job(server, f"set shed {marker} 1")
    wait_for_fraction([member], 1, marker)


def listed(server, member):
    rows = [row for row in job(server, "show fleet") if row["name"].endswith("/" + member.name)]
    return rows[0] if rows else None


def metric(rows, worker, name):
    return by_name(rows).get(worker, {}).get("metrics", {}).get(name, {})


def test_three_running_members_shed_the_same_connections(server, join, live, tmp_path):
    """The first and third see the requests, and the second the replies."""
    ports = range(2000, 2400)
    requests = [frames.udp("10.0.0.1", "10.0.1.1", port, 53, number=port) for port in ports]
    replies = [frames.udp("10.0.1.1", "10.0.0.1", 53, port, number=port) for port in ports]
    members, outputs = [], []
    for n, traffic in enumerate([requests, replies, requests[::-1]]):
        source = pcap.write(tmp_path / f"in{n}.pcap", pcap.paced(traffic, 1000))
        outputs.append(tmp_path / f"out{n}.pcap")
        members.append(live(*eal(f"net_pcap0,rx_pcap={source},tx_pcap={outputs[n]}"), "-i",
                            "--idle-sleep", "--seed", n + 1, "--shed-by", "connection",
                            stdin=subprocess.PIPE))
        join(server.url, name=members[n].name).joined()

    job(server, "set shed default 0.5")
    wait_for(lambda: [(row["state"], row["shed"]["default"]["fraction"])
                      for row in job(server, "show fleet")] == [("ok", 0.5)] * 3, "the members")
    for member in members:
        member.ctl("start")
        member.wait_for_stats(lambda stats: stats["received"] == len(ports) and not stats["held"])
        member.stop()
        member.process.stdin.close()
    kept = [{frames.number_of(packet.data) for packet in pcap.read(path)} for path in outputs]
    assert kept[0] == kept[1] == kept[2]
    assert abs(len(kept[0]) - 200) <= 40


def test_a_sensor_on_another_host_drives_automatic_shedding(server, join, live, cleanup, tmp_path):
    weir = live(*eal("net_null0"), *commands(
        "stage add rx rx port 0", "stage add s shed control default",
        "stage add ids1 tx port 0 rate 10kpps", "connect rx s ids1"))
    join(server.url, name=weir.name).joined()
    job(server, "set range ids1 cpu 1")
    weir.ctl("set shed default auto ids1 cpu")
    busy = nats.Background(cleanup, tmp_path / "busy.log", ["sh", "-c", "while :; do :; done"])
    report = [WEIRCTL, "--fleet", server.url, "report", "ids1", "--pid", busy.start().process.pid]
    sensor = nats.Background(cleanup, tmp_path / "report.log", report).start()
    wait_for(lambda: fractions(weir)["default"] > 0, "the controller to react")

    job(server, "set shed default 1")
    settle(server, weir)
    assert by_name(local(weir, "show shed"))["default"]["owner"] == "auto"
    assert fractions(weir)["default"] < 1
    wait_for(lambda: any(row["name"] == "ids1" and (row["member"] or "").endswith(weir.name)
                         for row in job(server, "show workers")), "the member's workers")
    sensor.process.terminate()
    assert sensor.process.wait(harness.TIMEOUT_S) == 0


def test_a_late_joiner_gets_the_current_values(server, join):
    job(server, "set shed gone 1")
    server.delete("settings", "shed.gone")
    for command in ["set shed default 0.9", "set shed default 0.3", "set shed café.* 10%",
                    "set range ids1 cpu 80", "set metric ids1 cpu 41.5"]:
        job(server, command)
    member = join(server.url).joined()
    assert fractions(member) == {"default": 0.3, "café.*": 0.1} and "ignoring" not in member.log
    assert {row["name"]: row["fraction"] for row in job(server, "show shed")} == fractions(member)
    wait_for(lambda: metric(local(member, "show workers"), "ids1", "cpu").get("value"), "cpu")
    for rows in local(member, "show workers"), job(server, "show workers"):
        cpu = metric(rows, "ids1", "cpu")
        assert (cpu["value"], cpu["limit"]) == (41.5, 80)


def test_a_local_write_stands_until_the_job_is_next_written(server, join):
    job(server, "set shed default 0.3")
    member = join(server.url).joined()
    assert listed(server, member)["shed"]["default"] == {
        "fraction": 0.3, "owner": "fleet", "override": False}
    local(member, "set shed default 0.7")
    wait_for(lambda: listed(server, member)["shed"]["default"] == {
        "fraction": 0.7, "owner": "person", "override": True}, "the override to be listed")

    member.stop()
    assert not listed(server, member)
    member.start().joined()
    server.kill()
    server.start()
    settle(server, member)
    assert fractions(member)["default"] == 0.7

    job(server, "set shed default 0.3")
    wait_for_fraction([member], 0.3)


def test_a_timed_fraction_ends_without_the_server_or_the_agent(server, join):
    member = join(server.url).joined()
    job(server, "set shed default 0.2")
    job(server, "set shed default 1 for 10min")
    wait_for_fraction([member], 1)
    assert job(server, "show shed")[0]["restore_fraction"] == 0.2
    member.kill()
    job(server, "set shed default 0.9 for 1ms")
    assert fractions(member.start().joined())["default"] == 0.2

    job(server, "set shed default 0.8 for 1s")
    settle(server, member)
    member.kill()
    server.kill()
    wait_for_fraction([member], 0.2)


def test_an_agent_waits_for_its_server_and_outlives_its_storage_and_pins(cleanup, join, tmp_path):
    server = nats.Server(cleanup, tmp_path)
    member = join(server.url).wait_for_log("waiting")
    assert "cannot connect" in weirctl("--fleet", server.url, "show shed", status=1).stderr
    job(server.start(), "set shed default 0.3")
    wait_for_fraction([member], 0.3)
    member.wait_for_log("joined")  # fractions are applied before that

    server.kill()
    shutil.rmtree(server.store)
    member.wait_for_log("waiting", 2)
    server.start()
    settle(server, member)
    assert fractions(member)["default"] == 0.3
    job(server, "set shed default 0.4")
    wait_for_fraction([member], 0.4)

    shutil.rmtree(PINS / member.name)
    wait_for_fraction([member], 0.4)
    member.stop()


def test_a_watch_that_falls_silent_is_replaced(server, join):
    member = join(server.url).joined()
    stream = "KV_weir_settings_job"
    [consumer] = server.request(f"$JS.API.CONSUMER.NAMES.{stream}")["consumers"]
    assert server.request(f"$JS.API.CONSUMER.DELETE.{stream}.{consumer}")["success"]
    job(server, "set shed default 0.3")
    wait_for_fraction([member], 0.3)


@pytest.mark.unsanitized
def test_a_cluster_survives_one_server_and_members_survive_all(cleanup, join, tmp_path):
    servers = nats.cluster(cleanup, tmp_path)
    members = [join(server.url) for server in servers]
    for member in members:
        member.joined()
    job(servers[0], "set shed default 0.1")
    wait_for_fraction(members, 0.1)

    info = servers[0].request("$JS.API.STREAM.INFO.KV_weir_settings_job")
    assert info["config"]["num_replicas"] == 3
    servers.sort(key=lambda server: info["cluster"]["leader"] != f"s{server.port}")
    servers[0].kill()
    url = f"nats://{','.join(server.address for server in servers)}/job"
    wait_for(lambda: weirctl("--fleet", url, "set shed default 0.2", status=None).returncode == 0,
             "the election")
    wait_for_fraction(members, 0.2)

    for server in servers:
        server.kill()
    for member in members:
        wait_for(lambda: "waiting" in member.log.splitlines()[-1], "the agent to notice")
        assert fractions(member) == {"default": 0.2}
        member.stop()
        assert fractions(member) == {"default": 0.2}


def test_malformed_values_are_ignored_and_reported(server, join):
    member = join(server.url).joined()
    server.put("settings", "shed.default", b"30%\n")
    wait_for_fraction([member], 0.3)
    for count, value in enumerate([b"30", b"1\0x", b"\x1b[2J\xff"], 1):
        server.put("settings", "shed.default", value)
        member.wait_for_log("ignoring the job's shed.default", count)
    server.put("metrics", "shed.default", b"1")
    member.wait_for_log("wrong bucket")
    assert fractions(member) == {"default": 0.3} and "\x1b" not in member.log

    server.put("members", "member.a.b", b'{"name":"a/b","running":true,"shed":{},"workers":[1]}')
    for command, key in ("show shed", "shed.default"), ("show workers", "member.a.b"):
        assert f"ignoring the job's {key}" in weirctl("--fleet", server.url, command).stderr
    assert len(job(server, "show fleet")) == 1


@pytest.mark.slow
def test_members_and_readings_age_without_any_event(server, join):
    job(server, "set metric ids1 cpu 99")
    silent = join(server.url).joined()
    silent.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: listed(server, silent)["state"] == "lost", "the member to be lost")
    wait_for(lambda: metric(job(server, "show workers"), "ids1", "cpu")["age_s"] > 10, "old age")

    late = join(server.url).joined()
    job(server, "set metric ids2 cpu 1")
    wait_for(lambda: "ids2" in by_name(local(late, "show workers")), "the new reading")
    assert "ids1" not in by_name(local(late, "show workers"))
    wait_for(lambda: "ids1" not in by_name(job(server, "show workers")), "expiry", timeout=90)


@pytest.mark.parametrize("config, line", [("user: weir, password: {}", "weir:{}\r\n"),
                                          ("token: {}", "{}")])
def test_wrong_credentials_are_refused_and_no_secret_is_shown(cleanup, join, tmp_path, instance,
                                                              config, line):
    server = nats.Server(cleanup, tmp_path,
                         f"authorization {{ {config.format('sesame')} }}").start()
    right, wrong = tmp_path / "right", tmp_path / "wrong"
    right.write_text(line.format("sesame"))
    wrong.write_text(line.format("sesame2"))
    for options in [], ["--fleet-creds", wrong]:
        for command in "join", "show shed":
            said = weirctl("--name", instance, "--fleet", server.url, *options, command,
                           status=1).stderr
            assert "refused the credentials" in said and "sesame" not in said
    said = weirctl("--fleet", f"nats://weir:sesame@{server.address}/job", "join", status=2).stderr
    assert "--fleet-creds" in said and "sesame" not in said

    job(server, "set shed default 0.3", "--fleet-creds", right)
    member = join(server.url, "--fleet-creds", right).joined()
    assert fractions(member)["default"] == 0.3 and "sesame" not in member.log


def test_a_nats_creds_file_is_accepted_only_from_a_known_account(cleanup, tmp_path):
    operator, system, account, stranger, user = (nats.NKey(tmp_path, role) for role in "OAAAU")
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    limits = {**unlimited, **dict.fromkeys(["conn", "disk_storage", "streams", "consumer"], -1)}
    server = nats.Server(cleanup, tmp_path, f"""
        operator: {operator.issue(operator, type="operator")}
        system_account: {system.public}
        resolver: MEMORY
        resolver_preload {{
            {system.public}: {operator.issue(system, type="account")}
            {account.public}: {operator.issue(account, type="account", limits=limits)}
        }}""").start()

    def creds(issuer):
        path = tmp_path / "user.creds"
        path.write_text("".join(f"-----BEGIN {title}-----\n{text}\n------END {title}------\n\n"
                                for title, text in [
                                    ("NATS USER JWT", issuer.issue(user, type="user", **unlimited)),
                                    ("USER NKEY SEED", user.seed)]))
        return "--fleet-creds", path

    job(server, "set shed default 0.3", *creds(account))
    assert job(server, "show shed", *creds(account))[0]["fraction"] == 0.3
    said = weirctl("--fleet", server.url, *creds(stranger), "show shed", status=1).stderr
    assert "refused the credentials" in said and user.seed not in said


def certificate(folder, name, host):
    """Self-signed, so it is its own authority."""
    cert, key = folder / f"{name}.pem", folder / f"{name}.key"
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{host}", "-out", cert,
        "-keyout", key)
    return cert, key


def test_tls_checks_both_ends(cleanup, server, join, tmp_path):
    ours, our_key = certificate(tmp_path, "client", "client")
    identity = ["--fleet-cert", ours, "--fleet-key", our_key]

    def secure_server(host):
        cert, key = certificate(tmp_path, f"server-{host}", host)
        secure = nats.Server(cleanup, tmp_path, f'tls {{ cert_file: "{cert}", key_file: "{key}", '
                             f'ca_file: "{ours}", verify: true }}').start()
        secure.url = f"tls://localhost:{secure.port}/job"
        return secure, ["--fleet-ca", cert]

    good, trust = secure_server("localhost")
    job(good, "set shed default 0.3", *trust, *identity)
    assert fractions(join(good.url, *trust, *identity).joined())["default"] == 0.3

    misnamed, misplaced_trust = secure_server("elsewhere")
    for target, options in [(good, identity), (good, trust), (server, trust),
                            (misnamed, misplaced_trust + identity)]:
        assert "TLS" in weirctl("--fleet", target.url, *options, "show shed", status=1).stderr
    assert "TLS" in weirctl("--fleet", f"tls://{misnamed.address}/job", *misplaced_trust, *identity,
                            "show shed", status=1).stderr


@pytest.mark.parametrize("url", ["{}/job", "nats://{}", "nats://{}/", "nats://{}/a.b",
                                 "nats://{}00/job", "nats://{},/job", "nats://{}/" + "j" * 64])
def test_a_bad_url_is_refused_in_one_line(server, url):
    said = weirctl("--fleet", url.format(server.address), "show shed", status=2).stderr
    assert "nats://HOST:PORT/JOB" in said and said.count(os.linesep) == 1


def test_the_unit_is_sound_and_its_capabilities_are_enough(cleanup, server, instance, tmp_path):
    text = (harness.TOP / "packaging/weir-fleet@.service").read_text()
    unit = tmp_path / "weir-fleet@x.service"
    unit.write_text(text.replace("=weirctl ", f"={WEIRCTL} "))
    assert unit.name not in run("systemd-analyze", "verify", unit).stderr

    weirctl("--name", instance, "show shed")  # mounts bpffs, as systemd does at boot
    harness.forget_instance(instance)
    allowed = re.search("CapabilityBoundingSet=(.*)", text)[1].replace("CAP_", ",+").lower()
    agent = nats.Background(cleanup, tmp_path / "agent.log", [
        "setpriv", "--bounding-set=-all" + allowed.replace(" ", ""),
        WEIRCTL, "--name", instance, "--fleet", server.url, "join"])
    job(server, "set shed default 0.3")
    agent.start().wait_for_log("joined ")
    assert fractions(SimpleNamespace(name=instance)) == {"default": 0.3}


def test_every_command_works_in_a_job_with_very_many_keys(server, join):
    early = join(server.url).joined()
    job(server, "set range ids1 cpu 10")
    job(server, "set metric ids1 cpu 1")
    wait_for(lambda: metric(local(early, "show workers"), "ids1", "cpu").get("limit"), "the range")
    server.put_many("settings", [f"shed.v{n}" for n in range(9000)], b"0.5")
    server.put_many("metrics", [f"metric.w{n}.cpu" for n in range(9000)], b"5")

    job(server, "set shed default 0.25")
    job(server, "set range ids1 cpu 80")
    job(server, "set metric ids1 memory 40")
    late = join(server.url).joined()
    wait_for_fraction([early, late], 0.25)
    wait_for(lambda: metric(local(early, "show workers"), "ids1", "cpu")["limit"] == 80, "80")
    job(server, "set shed default 1 for 10min")
    wait_for_fraction([early, late], 1)
    shown = by_name(job(server, "show shed"))
    assert len(shown) == 9001 and shown["default"]["restore_fraction"] == 0.25
    workers = [row for row in job(server, "show workers") if not row["member"]]
    assert metric(workers, "ids1", "memory")["value"] == 40


def test_a_key_that_is_being_rewritten_is_never_missed(server):
    job(server, "set shed default 0.5")
    done = threading.Event()

    def rewrite():
        while not done.is_set():
            server.put("settings", "shed.busy", b"0.5")

    server.put("settings", "shed.busy", b"0.5")
    with ThreadPoolExecutor() as threads:
        writer = threads.submit(rewrite)
        try:
            for _ in range(30):
                assert set(by_name(job(server, "show shed"))) == {"busy", "default"}
        finally:
            done.set()
        writer.result()


def test_list_entries_reach_every_member_and_a_weir_that_starts_anew(server, instance, live, join):
    def entries(member):
        done = weirctl("--name", member.name, "--json", "show list bad", status=None)
        return done.stdout and {row["prefix"]: row["remaining_s"]
                                for row in json.loads(done.stdout)["prefixes"]}

    def start(**options):
        return live(*eal("net_null0,no-rx=1"), "-e", "list add bad 203.0.113.1", **options)

    def wait_for_entries(member):
        wait_for(lambda: entries(member).keys() == {"192.0.2.0/24", "2001:db8::1"}, "the entries")
        assert entries(member)["192.0.2.0/24"] is None
        assert 3500 < entries(member)["2001:db8::1"] <= 3600

    first = start(name=instance)
    join(server.url, name=instance)
    job(server, "list add bad 192.0.2.0/24 198.51.100.1")
    job(server, "list add bad 192.0.2.0/24 2001:db8::1 for 1h")
    job(server, "list del bad 198.51.100.1 203.0.113.1")
    wait_for_entries(first)
    first.stop()
    for pin in first.pins.glob("list_*"):
        pin.unlink()
    second = start(name=instance)
    wait_for_entries(second)
    assert [row["name"] for row in job(server, "show workers") if not row["member"]] == []
    job(server, "list del bad")
    wait_for(lambda: not second.show("list")["lists"], "the list to go")
    assert "without --fleet" in weirctl("--fleet", server.url, "list load bad x", status=2).stderr


def test_after_a_timed_write_the_fraction_is_the_fleets_again(server, join, live):
    weir = live(*eal("net_null0,no-rx=1"), "--idle-sleep")
    member = join(server.url, name=weir.name).joined()
    job(server, "set shed default 10%")
    job(server, "set shed default 50% for 500ms")
    wait_for_fraction([member], 0.5)
    wait_for(lambda: [(row["fraction"], row["owner"]) for row in local(member, "show shed default")]
             == [(0.1, "fleet")], "the fleet to own it again")
