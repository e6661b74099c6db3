# SPDX-License-Identifier: BSD-3-Clause
"""Runs the real binaries. Tests reach most of this through the fixtures in conftest.py."""

import json
import math
import os
import re
import shutil
import signal
import subprocess
import time
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pcap

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / os.environ.get("WEIR_BUILD", "build")
WEIR = BUILD / "dpdk_app/weir"
WEIRCTL = BUILD / "bpf/weirctl/weirctl"
CAPTURES = TOP / os.environ.get("WEIR_CAPTURES", "../shared/captures")
PINS = Path("/sys/fs/bpf/weir")
SOCKETS = Path("/run/weir")

# Only a hang should reach this, even under sanitizers on a busy machine.
TIMEOUT_S = 60

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")


def unique_name(prefix="t"):
    """Short enough for an interface, with room for a suffix."""
    return prefix + uuid.uuid4().hex[:8]


def wait_for(condition, what="the condition", timeout=TIMEOUT_S):
    """Polls until condition() is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.01)
    return value


def percentile(values, percent):
    ranked = sorted(values)
    return ranked[max(0, math.ceil(len(ranked) * percent / 100) - 1)]


def dropped(stats):
    return sum(stats["dropped"].values())


def stage(stats, name):
    """One stage's entry in the statistics."""
    return {entry["name"]: entry for entry in stats["stages"]}[name]


def assert_balanced(stats):
    totals = {key: stats[key] for key in ("received", "sent", "dropped", "held")}
    assert stats["received"] == stats["sent"] + dropped(stats) + stats["held"], totals


def commands(*lines):
    """Turns commands into -e options."""
    return [word for line in lines for word in ("-e", line)]


def eal(*vdevs, lcores=2):
    """EAL options that need no hugepages, ending in `--`. One of the lcores is the main one."""
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))))
    return ["--no-pci", "--no-huge", "-m", "512", "--file-prefix", unique_name("weir"),
            "--no-shconf", "--lcores", f"(0-{lcores - 1})@({cpus})",
            *(word for vdev in vdevs for word in ("--vdev", vdev)), "--"]


def _assert_exit(returncode, stderr, status):
    assert not _SANITIZER_REPORT.search(stderr), stderr
    assert status is None or returncode == status, f"status {returncode}, not {status}\n{stderr}"


def run(*argv, status=0, text=True, **options):
    """Runs a program to its end and checks its status, unless that is None."""
    options = {"stdout": subprocess.PIPE, "timeout": TIMEOUT_S, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(list(map(str, argv)), stderr=subprocess.PIPE, text=text, **options)
    _assert_exit(done.returncode, done.stderr if text else done.stderr.decode(), status)
    return done


def weir(*args, **options):
    return run(WEIR, *args, **options)


def weirctl(*args, **options):
    return run(WEIRCTL, *args, **options)


@dataclass
class Replay:
    """What one replay read, wrote and said."""

    source: Path
    paths: list  # of the files written, by port
    stats: dict  # None if weir failed before it had any
    stdout: str
    stderr: str

    @cached_property
    def outputs(self):
        return [pcap.read(path) for path in self.paths]

    @property
    def packets(self):
        return self.outputs[0]


def replay(folder, source, *args, writes=1, status=0, link_type=pcap.ETHERNET, **options):
    """Replays source, which is a path or an iterable of pcap.Packet, with its files in folder."""
    stem = folder / unique_name("replay")
    if not isinstance(source, Path):
        source = pcap.write(stem.with_suffix(".in.pcap"), source, link_type)
    paths = [stem.with_suffix(f".{port}.pcap") for port in range(1, writes + 1)]
    stats_path = stem.with_suffix(".json")
    done = weir("--read", source, *(word for path in paths for word in ("--write", path)),
                "--stats-json", stats_path, *args, status=status, **options)
    stats = None
    if status == 0 or (stats_path.exists() and stats_path.stat().st_size):
        stats = json.loads(stats_path.read_text())
        assert_balanced(stats)
    return Replay(source, paths, stats, done.stdout, done.stderr)


class Live:
    """A weir in the background. `prefix` is a command that executes it, such as nsenter."""

    def __init__(self, folder, args, name, prefix=(), **options):
        self.name = name
        self.pins = PINS / name
        self.socket = SOCKETS / f"{name}.sock"
        stem = folder / unique_name("live")
        self._stdout, self._stderr, self._stats = map(stem.with_suffix, (".out", ".err", ".json"))
        self._ended = False
        argv = [*prefix, WEIR, *args, "--name", name, "--stats-json", self._stats]
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                list(map(str, argv)),
                **{"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr, **options})

    @property
    def stdout(self):
        return self._stdout.read_text()

    @property
    def stderr(self):
        return self._stderr.read_text()

    def wait_for_log(self, text):
        """A thread of its own writes weir's messages, so they may trail a command's reply."""
        wait_for(lambda: text in self.stderr, f"the message {text!r}")

    def wait_until_ready(self):
        def answers():
            assert self.process.poll() is None, f"weir exited at start-up\n{self.stderr}"
            return self.socket.exists() and self.ctl("show stats", status=None).returncode == 0

        wait_for(answers, "weir to answer")

    def ctl(self, command, **options):
        """Sends one line through weirctl, and returns the finished process."""
        return weirctl("--name", self.name, command, **options)

    def show(self, what):
        return json.loads(weirctl("--name", self.name, "--json", f"show {what}").stdout)

    def stats(self):
        return self.show("stats")

    def wait_for_stats(self, condition, what="the statistics"):
        """Returns the first statistics for which condition(stats) is true."""
        return wait_for(lambda: condition(stats := self.stats()) and stats, what)

    def wait(self, status=0):
        """Waits for the exit and checks it. After a clean one, returns the last statistics."""
        self._ended = True
        try:
            self.process.wait(TIMEOUT_S)
        finally:
            self.process.kill()
        _assert_exit(self.process.returncode, self.stderr, status)
        if status != 0:
            return None
        stats = json.loads(self._stats.read_text())
        assert_balanced(stats)
        return stats

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        self.process.send_signal(signal.SIGCONT)
        return self.wait()

    def kill(self):
        self.process.kill()
        self.wait(status=-signal.SIGKILL)

    def close(self):
        if not self._ended:
            self.stop()


def forget_instance(name):
    """Removes what outlives a weir of this name."""
    shutil.rmtree(PINS / name, ignore_errors=True)
    for path in SOCKETS.glob(f"{name}.*"):
        path.unlink()
