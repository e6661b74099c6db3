# SPDX-License-Identifier: BSD-3-Clause
"""The control socket, the instance's name, and what weir tells systemd."""

import contextlib
import grp
import json
import os
import select
import signal
import socket
import stat
import subprocess
import tempfile

import harness
import pytest
from control import PACED, Client, config_file, null_port, quiet_port
from harness import wait_for

CLIENTS_MAX = 64
REQUEST_MAX = 256 << 20
NOBODY = 65534


@pytest.fixture
def forwarding(live, tmp_path):
    return live(*null_port(), "-c", config_file(tmp_path, PACED))


def assert_serves_and_forwards(weir):
    sent = weir.stats()["sent"]
    weir.wait_for_stats(lambda stats: stats["sent"] > sent)


def test_a_second_instance_is_refused_before_it_touches_anything(live):
    first = live(*quiet_port(), "--shed", "0.2")
    second = live(*quiet_port(), "--shed", "0.9", name=first.name, ready=False)
    second.wait(status=1)
    [line] = second.stderr.splitlines()
    assert first.name in line and "already running" in line
    assert harness.stage(first.stats(), "shed0")["set_fraction"] == 0.2


def test_the_socket_that_a_kill_leaves_is_no_obstacle(live, instance):
    first = live(*quiet_port(), name=instance)
    first.kill()
    assert first.socket.exists()
    assert "not running" in first.ctl("show stats", status=1).stderr
    assert live(*quiet_port(), name=instance).stats()["forwarding"]


def can_connect(path, gid):
    connect = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
    done = harness.run("/usr/bin/python3", "-c", connect, path, user=NOBODY, group=gid,
                       extra_groups=[], cwd="/", status=None)
    assert done.returncode == 0 or "PermissionError" in done.stderr
    return done.returncode == 0


def test_the_socket_is_for_root_and_one_group(live):
    group = grp.getgrgid(NOBODY)
    private = live(*quiet_port(), umask=0)
    assert stat.S_IMODE(private.socket.stat().st_mode) == 0o600
    assert not can_connect(private.socket, group.gr_gid)
    shared = live(*quiet_port(), "--socket-group", group.gr_name, umask=0o077)
    assert can_connect(shared.socket, group.gr_gid)
    assert not can_connect(shared.socket, group.gr_gid - 1)


@pytest.mark.root
def test_an_ordinary_user_can_move_the_socket_or_do_without():
    with tempfile.TemporaryDirectory() as folder, open(harness.WEIR, "rb") as program:
        os.chown(folder, NOBODY, NOBODY)
        name = harness.unique_name()
        # Through a descriptor, because the build folder may be closed to that user.
        argv = [f"/proc/self/fd/{program.fileno()}", *quiet_port(), "--name", name]
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": folder,
                "pass_fds": [program.fileno()]}
        env = {**os.environ, "RUNTIME_DIRECTORY": folder}

        done = harness.run(*argv, "--duration", "10ms", env=env, **user)
        assert "WEIR_RUN_DIR" in done.stderr

        env["WEIR_RUN_DIR"] = f"{folder}/run"
        with subprocess.Popen(argv, env=env, stdout=subprocess.DEVNULL, **user) as process:
            try:
                wait_for(lambda: harness.weirctl("--name", name, "show stats", env=env,
                                                 status=None).returncode == 0)
            finally:
                process.terminate()
        assert process.returncode == 0


def test_garbled_requests_are_answered_in_turn_and_the_connection_goes_on(forwarding):
    garbage = [b"show stats", b"", b"\xff\x00\xfe", b"[]", b'{"command": 3}', b"[" * 100_000,
               b'{"command": "frobnicate"}', b'{"command": "quit"}']
    with Client(forwarding) as client:
        client.socket.sendall(b"\n".join(garbage) + b'\n{"command": "show config"}\n')
        client.socket.shutdown(socket.SHUT_WR)
        for line in garbage:
            assert (reply := client.reply())["error"] and not reply["ok"], line
        assert "stage add in rx" in client.reply()["result"]["config"]


def test_weir_opens_no_file_for_a_client(forwarding, tmp_path):
    target = tmp_path / "target.conf"
    other = config_file(tmp_path, PACED.replace("cut", "other"), "other.conf")
    with Client(forwarding) as client:
        for text in (f"save {target}", f"load {other}"):
            for request in ({"command": text}, {"load": [{"file": "f", "line": 1, "text": text}]}):
                client.send(**request)
                assert not client.reply()["ok"]
        assert "other" not in client.run("show config")["config"]
    assert not target.exists()


def test_silent_slow_and_deaf_clients_delay_nobody(forwarding):
    with Client(forwarding), Client(forwarding) as slow, Client(forwarding) as deaf:
        slow.socket.sendall(b'{"command": "show')
        deaf.socket.setblocking(False)
        with pytest.raises(BlockingIOError):
            for _ in range(10_000):
                deaf.socket.sendall(b'{"command": "show stats"}\n' * 1000)
        assert_serves_and_forwards(forwarding)
        slow.socket.sendall(b' stats"}\n')
        assert slow.reply()["ok"]


def test_a_client_that_dies_mid_request_has_it_run_whole_or_not_at_all(forwarding):
    with Client(forwarding) as client:
        client.socket.sendall(b'{"command": "set stage out queue 11"}')
    with Client(forwarding) as client:
        client.send(command="set stage cut by hosts")
    wait_for(lambda: "by hosts" in forwarding.show("config")["config"])
    assert "queue 64" in forwarding.show("config")["config"]


def test_weirctl_killed_before_its_reply_does_no_harm(forwarding):
    forwarding.process.send_signal(signal.SIGSTOP)
    with subprocess.Popen([harness.WEIRCTL, "--name", forwarding.name, "show stats"]) as client:
        def connected():
            with open("/proc/net/unix") as sockets:
                return sockets.read().count(str(forwarding.socket)) > 1

        try:
            wait_for(connected)
        finally:
            client.kill()
    forwarding.process.send_signal(signal.SIGCONT)
    assert_serves_and_forwards(forwarding)


def test_past_the_limit_the_quietest_client_makes_room(forwarding):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(forwarding)) for _ in range(CLIENTS_MAX)]
        for client in reversed(clients):
            client.run("show placement")
        newcomer = stack.enter_context(Client(forwarding))
        assert newcomer.run("show stats")["forwarding"]
        assert f"limit is {CLIENTS_MAX}" in clients[-1].reply()["error"]
        assert clients[0].run("show stats")["forwarding"]


def test_bytes_that_trickle_in_do_not_keep_a_clients_place(forwarding):
    with contextlib.ExitStack() as stack:
        slow = stack.enter_context(Client(forwarding))
        slow.run("show placement")
        slow.socket.sendall(b" ")
        others = [stack.enter_context(Client(forwarding)) for _ in range(CLIENTS_MAX - 1)]
        for client in others:
            client.run("show placement")
        slow.socket.sendall(b" ")
        others[-1].run("show placement")
        stack.enter_context(Client(forwarding)).run("show placement")
        assert others[0].run("show stats")["forwarding"]
        assert f"limit is {CLIENTS_MAX}" in slow.reply()["error"]


@pytest.mark.slow
def test_a_request_that_trickles_in_runs_out_of_time(forwarding):
    with Client(forwarding) as client:
        for _ in range(harness.TIMEOUT_S):
            client.socket.sendall(b" ")
            if select.select([client.socket], [], [], 1.3)[0]:
                break
        assert "not finished within 30 s" in client.reply()["error"]


def test_an_endless_request_is_cut_off(forwarding):
    with Client(forwarding) as client:
        with pytest.raises((BrokenPipeError, ConnectionResetError)):
            client.socket.sendall(b" " * 2 * REQUEST_MAX)
        assert "256 MiB" in client.reply()["error"]
    assert_serves_and_forwards(forwarding)


def test_long_requests_share_one_limit(forwarding):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(forwarding)) for _ in range(5)]
        for client, mib in zip(clients, (90, 78, 78, 78, 78)):
            client.socket.sendall(b" " * (mib << 20))
        assert "384 MiB" in clients[0].reply()["error"]
        clients[1].send(command="show stats")
        assert clients[1].reply()["ok"]


def test_systemd_hears_of_readiness_reloads_heartbeats_and_the_end(live, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        address = harness.unique_name()
        systemd.bind(f"\0{address}")
        systemd.settimeout(harness.TIMEOUT_S)

        def hear(wanted):
            while wanted not in systemd.recv(1000).decode().splitlines():
                pass

        running = live(*null_port(), "-c", config_file(tmp_path, PACED), ready=False, env={
            **os.environ, "NOTIFY_SOCKET": f"@{address}", "WATCHDOG_USEC": "400000"})
        hear("READY=1")
        with Client(running) as client:
            assert client.run("show stats")["forwarding"]
        hear("WATCHDOG=1")
        running.process.send_signal(signal.SIGHUP)
        hear("RELOADING=1")
        hear("READY=1")
        running.process.terminate()
        hear("STOPPING=1")
        running.wait()


@pytest.mark.bpf
@pytest.mark.unsanitized
def test_a_hung_lcore_stops_the_heartbeat_but_not_the_socket(live, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    # The pcap driver blocks its lcore once the pipe is full.
    running = live(*harness.eal("net_null0", f"net_pcap0,tx_pcap={pipe}"), "--idle-sleep", "-c",
                   config_file(tmp_path, PACED.replace("tx port 0", "tx port 1")))

    def heartbeat():
        dump = harness.run("bpftool", "map", "dump", "pinned", running.pins / "meta").stdout
        return json.loads(dump)[0]["value"]["heartbeat_ns"]

    def hung():
        before = heartbeat()
        return all(running.stats()["lcores"][0]["stalled"] for _ in range(2)) and (
            heartbeat() == before and before)

    try:
        last = wait_for(hung, "the heartbeat to stop")
    finally:
        os.set_blocking(reader, True)
        drain = subprocess.Popen(["cat"], stdin=reader, stdout=subprocess.DEVNULL)
        os.close(reader)
    wait_for(lambda: heartbeat() > last, "the heartbeat to return")
    running.stop()
    drain.wait(harness.TIMEOUT_S)
    assert heartbeat() == 0


@pytest.mark.bpf
def test_state_dir_brings_fractions_back_when_the_pins_are_gone(live, instance, tmp_path):
    first = live(*quiet_port(), "--state-dir", tmp_path, name=instance)
    first.ctl("set shed default 0.4")
    first.stop()
    harness.forget_instance(instance)
    second = live(*quiet_port(), "--state-dir", tmp_path, name=instance)
    assert harness.stage(second.stats(), "shed0")["set_fraction"] == 0.4
    second.wait_for_log("inherited")
