# SPDX-License-Identifier: BSD-3-Clause
"""Whatever holds up the control thread, traffic does not go round a weir whose lcores run."""

import json
import os
import re
import signal
import socket
from pathlib import Path

import pytest

import frames
import harness
from control import config_file, fault_env, on_wire
from harness import wait_for

pytestmark = pytest.mark.bpf

# Over twice the time after which XDP takes weir for dead.
LONG_NS = 1_000_000_000


def heartbeat_ns(weir):
    dump = harness.run("bpftool", "map", "dump", "pinned", weir.pins / "meta").stdout
    return json.loads(dump)[0]["value"]["heartbeat_ns"]


def assert_stays_in_the_wire(weir, wire, release):
    """Call it while the control thread is held up. release() lets that go on."""
    first = wait_for(lambda: heartbeat_ns(weir), "a heartbeat")
    wait_for(lambda: heartbeat_ns(weir) > first + LONG_NS, "the heartbeat to go on", timeout=10)
    wire.client.raw("c0").send(*[frames.udp()] * 100)
    release()
    weir.wait_for_stats(lambda stats: stats["received"] == 100)
    assert weir.show("port xstats 0")["ports"][0]["xdp_bypassed"] == 0


class SlowDisk:
    """A disk on which weir's first fsync lasts until release()."""

    def __init__(self, folder):
        self.folder = folder
        self._hold = folder / "hold"
        self._hold.touch()
        self.env = {**fault_env("disk"), "WEIR_FAULT_FILE": self._hold}

    def wait_for_writer(self):
        wait_for(lambda: list(self.folder.glob("*.tmp")), "weir to write a file")

    def release(self):
        self._hold.unlink(missing_ok=True)


@pytest.fixture
def disk(tmp_path, wire, live):
    """Ends before `live`, so that weir can exit after a failure."""
    disk = SlowDisk(tmp_path)
    yield disk
    disk.release()


@pytest.mark.unsanitized
def test_a_slow_disk_stops_neither_the_heartbeat_nor_the_watchdog(wire, live, disk):
    systemd = wire.middle.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    systemd.bind("\0systemd")
    systemd.settimeout(10)
    weir = on_wire(live, wire, "--state-dir", disk.folder, ready=False,
                   env={**disk.env, "NOTIFY_SOCKET": "@systemd", "WATCHDOG_USEC": "100000"})
    while systemd.recv(100) != b"READY=1":
        pass
    disk.wait_for_writer()
    # More than the socket can have queued by now.
    assert {systemd.recv(100) for _ in range(40)} == {b"WATCHDOG=1"}

    def release():
        systemd.close()
        disk.release()

    # Meanwhile nothing reads the socket, so the messages to systemd block as well.
    assert_stays_in_the_wire(weir, wire, release)


def test_a_reload_that_waits_for_its_file_does_not_stop_the_heartbeat(wire, live, tmp_path):
    config = config_file(tmp_path, "")
    weir = on_wire(live, wire, "-c", config)
    config.unlink()
    os.mkfifo(config)
    weir.process.send_signal(signal.SIGHUP)
    with config.open("w") as writer:
        writer.write("set stage tx0 rate 1mbit\n")
        assert_stays_in_the_wire(weir, wire, writer.close)


def test_weirs_own_threads_keep_off_the_workers_cpu_and_take_no_signals(wire, live):
    cpus = sorted(os.sched_getaffinity(0))
    eal = harness.eal()
    eal[eal.index("--lcores") + 1] = f"0@{cpus[0]},1@{cpus[-1]}"
    weir = live(*eal, "--inline", "m0", "m1", prefix=wire.middle.prefix)
    threads = {(task / "comm").read_text().strip(): task
               for task in Path(f"/proc/{weir.process.pid}/task").iterdir()}
    for name in "weir-heartbeat", "weir-stdout", "weir-stderr":
        assert os.sched_getaffinity(int(threads[name].name)) == {cpus[0]}
        blocked = int(re.search(r"SigBlk:\s*(\w+)", (threads[name] / "status").read_text())[1], 16)
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            assert blocked >> (number - 1) & 1


def test_commands_that_follow_start_do_not_stop_the_heartbeat(wire, live, disk):
    weir = on_wire(live, wire, *harness.commands("start", f"save {disk.folder}/saved.conf"),
                   env=disk.env, ready=False)
    disk.wait_for_writer()
    assert_stays_in_the_wire(weir, wire, disk.release)


def test_commands_before_start_leave_an_earlier_runs_bypass_on(instance, wire, live, disk):
    on_wire(live, wire, "--on-exit", "bypass", name=instance).stop()
    weir = on_wire(live, wire, "-e", f"save {disk.folder}/saved.conf", name=instance, env=disk.env,
                   ready=False)
    disk.wait_for_writer()
    assert wire.ping(20) == 20
    assert heartbeat_ns(weir) == 0
    disk.release()
    weir.wait_until_ready()
