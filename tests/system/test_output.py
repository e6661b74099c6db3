# SPDX-License-Identifier: BSD-3-Clause
"""Output that nobody reads holds up nothing in a live weir, and is skipped in whole records."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time

import pytest

import frames
import harness
import pcap
from control import Client, config_file, on_wire, quiet_port
from harness import wait_for
from test_monitoring import scrape

OFTEN = "--json", "--stats-period", "1ms"
SKIPPED = re.compile(r"skipped (\d+) records? that standard (output|error) did not take")


class Channel:
    """A pipe or a terminal, which the test reads only when it chooses to."""

    def __init__(self, ends):
        self.reader, self.writer = ends
        self.text = b""

    def read(self):
        """Adds to self.text what is waiting, or the first megabyte of it."""
        for _ in range(16):
            if select.select([self.reader], [], [], 0)[0]:
                self.text += os.read(self.reader, 1 << 16)
        return self.text.decode()

    def fill(self):
        size = fcntl.fcntl(self.writer, fcntl.F_GETPIPE_SZ)
        os.write(self.writer, b"\n" * size)


@pytest.fixture
def pipe():
    ends = os.pipe()
    yield Channel(ends)
    for end in ends:
        os.close(end)


@pytest.fixture
def terminal():
    ends = pty.openpty()
    yield Channel(ends)
    for end in ends:
        os.close(end)


def run_for(weir, seconds):
    """Returns once weir has answered commands for this long."""
    start = weir.stats()["seconds"]
    weir.wait_for_stats(lambda stats: stats["seconds"] > start + seconds)


def assert_whole_records(text):
    assert text.endswith("\n")
    seconds = [json.loads(line)["seconds"] for line in text.splitlines()]
    assert seconds == sorted(seconds)


@pytest.mark.bpf
@pytest.mark.unsanitized
def test_a_pipe_that_nobody_reads_holds_up_nothing(pipe, wire, live):
    wire.middle.ip("link set lo up")
    weir = on_wire(live, wire, "--rate", "100pps", "--metrics", 9100, *OFTEN, stdout=pipe.writer)
    run_for(weir, 1)
    wire.client.raw("c0").send(*[frames.udp()] * 100)
    weir.wait_for_stats(lambda stats: stats["received"] == 100)
    with wire.middle.entered():
        assert scrape(9100)["weir_received_packets_total"] == 100
    assert os.get_blocking(pipe.writer)

    assert weir.stop()["received"] == 100
    assert_whole_records(pipe.read())
    assert SKIPPED.search(weir.stderr)[2] == "output"


def test_skipped_records_are_reported_when_the_reader_returns(pipe, live):
    weir = live(*quiet_port(), *OFTEN, stdout=pipe.writer)

    def reported():
        run_for(weir, 0.5)
        pipe.read()
        return SKIPPED.search(weir.stderr)

    assert int(wait_for(reported, "the report")[1]) > 0
    weir.process.terminate()
    wait_for(lambda: pipe.read() and weir.process.poll() is not None, "weir to exit")
    assert_whole_records(pipe.read())
    assert json.loads(pipe.text.splitlines()[-1]) == weir.wait()


def test_a_record_larger_than_the_pipe_is_not_cut(pipe, live, tmp_path):
    names = [f"{'s' * 20}{number}" for number in range(200)]
    config = config_file(tmp_path, "\n".join([
        "stage add in rx port 0", "stage add out tx port 0",
        *(f"stage add {name} shed control v" for name in names),
        *(f"connect {a} {b}" for a, b in zip(["in", *names], [*names, "out"]))]))
    weir = live(*quiet_port(), "-c", config, "--json", "--stats-period", "20ms", stdout=pipe.writer)
    run_for(weir, 0.2)
    weir.stop()
    assert_whole_records(pipe.read())
    assert len(pipe.text.splitlines()[0]) > 1 << 16


@pytest.mark.bpf
def test_a_log_that_nobody_reads_holds_up_nothing(pipe, wire, live):
    pipe.fill()
    weir = on_wire(live, wire, stderr=pipe.writer)
    with Client(weir) as client:
        # Each signal logs a line. The command keeps it from merging with the next.
        for _ in range(5000):
            weir.process.send_signal(signal.SIGHUP)
            client.run("show shed")
    assert wire.ping(1) == 1
    wait_for(lambda: SKIPPED.search(pipe.read()), "the report")
    assert SKIPPED.search(pipe.read())[2] == "error"
    assert all(line.count("weir: ") == 1 for line in pipe.read().split("\n")[:-1] if line)
    assert weir.stop()["sent"] >= 2


def test_dpdks_own_log_does_not_wait_for_its_reader_either(pipe, live):
    pipe.fill()
    weir = live("--log-level=debug", *quiet_port(), stdout=pipe.writer, stderr=pipe.writer)
    assert weir.stats()["forwarding"]
    wait_for(lambda: "EAL: " in pipe.read(), "the log")
    weir.stop()


@pytest.mark.bpf
@pytest.mark.unsanitized
def test_a_stopped_terminal_holds_up_nothing_even_at_the_prompt(terminal, wire, live, tmp_path):
    weir = on_wire(live, wire, "-i", stdin=terminal.writer, stdout=terminal.writer,
                   stderr=terminal.writer, env={**os.environ, "HOME": tmp_path})
    wait_for(lambda: "weir> " in terminal.read(), "the prompt")
    termios.tcflow(terminal.writer, termios.TCOOFF)
    os.write(terminal.reader, b"show stats\nset shed default 0.25\n")
    wait_for(lambda: harness.stage(weir.stats(), "shed0")["set_fraction"] == 0.25, "the command")
    weir.stop()
    assert termios.tcgetattr(terminal.writer)[3] & termios.ICANON


@pytest.mark.root
@pytest.mark.parametrize("path", ["-", "/dev/stdout"])
def test_final_statistics_that_nobody_takes_fail_the_run(pipe, instance, path):
    pipe.fill()
    done = harness.weir(*quiet_port(), "--name", instance, "--duration", "10ms", "--stats-json",
                        path, stdout=pipe.writer, status=1)
    assert "nothing reads standard output" in done.stderr


@pytest.mark.root
def test_a_write_error_still_fails_the_run(instance):
    with open("/dev/full", "w") as full:
        done = harness.weir(*quiet_port(), "--name", instance, "--duration", "10ms", stdout=full,
                            status=1)
    assert "cannot write the results" in done.stderr


@pytest.mark.parametrize("way", ["replay", "check"])
def test_a_replay_and_a_check_wait_for_their_reader(tmp_path, way):
    source = pcap.write(tmp_path / "in.pcap", pcap.paced([frames.udp()] * 1000, 1000))
    script = config_file(tmp_path, "show stats\n" * 1000)
    options = ["--read", source, *OFTEN] if way == "replay" else ["--check", "--json", "-c", script]
    expected = harness.weir(*options).stdout
    with subprocess.Popen([harness.WEIR, *options], stdout=subprocess.PIPE, text=True) as process:
        time.sleep(1.5)  # the reader's absence, which is longer than a live weir would wait
        assert process.stdout.read().count("\n") == expected.count("\n") >= 999
    assert process.returncode == 0
