# SPDX-License-Identifier: BSD-3-Clause
"""Replay's files, pipes, signals and terminal, and what it says when they fail."""

import contextlib
import json
import os
import pty
import re
import resource
import select
import signal
import subprocess

import pytest

import frames
import pcap
from harness import TIMEOUT_S, WEIR, assert_balanced, commands, run, wait_for, weir

PACKETS = list(pcap.paced((frames.udp(number=n, size=1000) for n in range(1000)), pps=1000))
RECORD_BYTES = len(pcap.record(PACKETS[0]))


def capture(packets=PACKETS):
    return pcap.header() + b"".join(map(pcap.record, packets))


@pytest.fixture
def source(tmp_path):
    return pcap.write(tmp_path / "in.pcap", PACKETS)


@contextlib.contextmanager
def piped_weir(*args, **options):
    options.setdefault("stdin", subprocess.PIPE)
    with subprocess.Popen([WEIR, "--read", "-", *args], bufsize=0, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(fd, condition):
    content = b""
    while not condition(content):
        assert select.select([fd], [], [], TIMEOUT_S)[0], content
        more = os.read(fd, 65536)
        assert more, content
        content += more
    return content


def the_one_line(stderr):
    [line] = stderr.splitlines()
    return line


def test_a_pipe_carries_nothing_but_the_capture():
    done = weir("--read", "-", "--write", "-", "--stats-period", "1", input=capture(), text=False)
    assert done.stdout == capture()


def test_a_packet_leaves_a_pipe_without_waiting_for_the_next():
    expected = capture(PACKETS[:1])
    with piped_weir("--write", "-", stdout=subprocess.PIPE) as process:
        process.stdin.write(expected)
        read_until(process.stdout.fileno(), lambda written: written == expected)
        process.stdin.close()
        assert process.wait(TIMEOUT_S) == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_input_and_what_was_read_still_drains(tmp_path, number):
    out, stats, report = tmp_path / "out.pcap", tmp_path / "stats.json", tmp_path / "report.html"
    with piped_weir("--write", out, "--rate", "4mbit", "--stats-json", stats,
                    "--report", report) as process:
        process.stdin.write(capture(PACKETS[:4])[:-1])
        wait_for(lambda: out.exists() and out.stat().st_size > RECORD_BYTES)
        process.send_signal(number)
        assert process.wait(TIMEOUT_S) == 0
    assert [packet.data for packet in pcap.read(out)] == [packet.data for packet in PACKETS[:3]]
    assert_balanced(json.loads(stats.read_text()))
    assert "interrupted" in report.read_text()


def test_a_stalled_reader_cannot_keep_weir_alive_after_a_signal(source):
    with source.open() as file, piped_weir("--write", "-", stdin=file, stdout=subprocess.PIPE,
                                           stderr=subprocess.PIPE) as process:
        assert process.stdout.read(1)
        process.terminate()
        assert process.wait(TIMEOUT_S) == 1
        assert b"cannot write standard output: Interrupted" in process.stderr.read()


def test_a_closed_pipe_is_reported(source):
    reader, writer = os.pipe()
    os.close(reader)
    done = weir("--read", source, "--write", "-", stdout=writer, status=1)
    os.close(writer)
    assert "cannot write standard output: Broken pipe" in done.stderr


@pytest.mark.parametrize("content, message", [
    (None, "No such file"),
    (b"", "is empty"),
    (capture()[:2], "is cut short"),
    (capture()[:10], "is cut short"),
    (b"Certainly no capture at all, but long enough.", "not a pcap or pcapng capture"),
], ids=["missing", "empty", "cut magic", "cut header", "text"])
def test_an_unreadable_input_gets_one_line_and_spares_the_output(tmp_path, content, message):
    path, out = tmp_path / "in.pcap", tmp_path / "out.pcap"
    if content is not None:
        path.write_bytes(content)
    out.write_text("precious")
    line = the_one_line(weir("--read", path, "--write", out, status=1).stderr)
    assert message in line and str(path) in line
    assert out.read_text() == "precious"


def test_a_folder_is_not_an_input(tmp_path):
    assert "Is a directory" in the_one_line(weir("--read", tmp_path, status=1).stderr)


@pytest.mark.parametrize("tail, message", [
    (pcap.record(PACKETS[5])[:7], "cut short: packet 6"),
    (pcap.record(PACKETS[5])[:-1], "cut short: packet 6"),
    (b"\x7f" * 100, "cannot read packet 6"),
], ids=["in a header", "in the data", "garbage"])
def test_what_precedes_the_damage_in_a_capture_is_still_written(replay, source, tail, message):
    source.write_bytes(capture(PACKETS[:5]) + tail)
    result = replay(source, "--rate", "1mbit", status=1)
    assert message in the_one_line(result.stderr)
    assert [packet.data for packet in result.packets] == [packet.data for packet in PACKETS[:5]]
    assert result.stats["sent"] == 5


def test_a_cut_pcapng_capture_is_written_up_to_the_cut(replay, source):
    pcapng = run("editcap", "-F", "pcapng", source, "-", text=False).stdout
    source.write_bytes(pcapng[:-1])
    result = replay(source, status=1)
    assert f"cut short: packet {len(PACKETS)}" in the_one_line(result.stderr)
    assert result.packets == PACKETS[:-1]


@pytest.mark.parametrize("option", ["--write", "--write-dropped", "--report"])
@pytest.mark.parametrize("path, cause", [("/dev/full", "No space left"),
                                         ("/nonexistent/out", "No such file")])
def test_an_output_that_cannot_be_written_gets_one_line(source, option, path, cause):
    done = weir("--read", source, "--shed", "0.5", option, path, status=1)
    assert f"cannot write {path}: {cause}" in the_one_line(done.stderr)


def test_a_failed_write_says_how_many_packets_the_file_lacks(source, tmp_path):
    out = tmp_path / "out.pcap"
    limit = 300_000

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    done = weir("--read", source, "--write", out, "--json", status=1, preexec_fn=limit_file_size)
    lacking = int(re.search(r"lacks the last (\d+)", done.stderr)[1])
    stats = json.loads(done.stdout)
    assert stats["sent"] - lacking == (limit - len(pcap.header())) // RECORD_BYTES
    assert stats["received"] < len(PACKETS)


@pytest.mark.parametrize("option", ["--write", "--write-dropped", "--report", "--stats-json"])
def test_no_output_may_be_the_input_under_any_name(source, tmp_path, option):
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    for name in (source, "soft", "hard"):
        done = weir("--read", source, option, name, status=2, cwd=tmp_path)
        assert "same file as --read" in the_one_line(done.stderr)
    with source.open() as redirected:
        weir("--read", "-", option, source, status=2, stdin=redirected)
    assert source.read_bytes() == capture()


@pytest.mark.parametrize("first, second", [("new.pcap", "./new.pcap"), ("-", "-")])
def test_two_outputs_may_not_share_a_file(source, tmp_path, first, second):
    done = weir("--read", source, "--write", first, "--write-dropped", second, status=2,
                cwd=tmp_path)
    assert "same file as --write" in the_one_line(done.stderr)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("options, status", [(["-e", "stage add out tx port 5"], 2),
                                             (["--check"], 0)])
def test_no_output_is_touched_unless_the_replay_starts(source, tmp_path, options, status):
    out = tmp_path / "out.pcap"
    out.write_text("precious")
    weir("--read", source, "--write", out, *options, status=status)
    assert out.read_text() == "precious"


def test_a_pipeline_that_never_reads_the_input_is_reported(replay):
    result = replay(PACKETS, *commands("stage add in rx port 1", "stage add out tx port 1",
                                       "connect in out"), status=1)
    assert "no rx stage reads port 0" in the_one_line(result.stderr)


@pytest.fixture
def terminal():
    ends = pty.openpty()
    yield ends
    for end in ends:
        os.close(end)


def test_a_capture_is_never_written_to_a_terminal(source, terminal):
    done = weir("--read", source, "--write", "-", stdout=terminal[1], status=2)
    assert "terminal" in the_one_line(done.stderr)


def test_a_terminal_shows_progress_until_the_end(terminal):
    screen, device = terminal
    with piped_weir(stderr=device) as process:
        process.stdin.write(capture(PACKETS[:7]))
        read_until(screen, lambda shown: b"\r7 packets" in shown)
        process.stdin.close()
        assert process.wait(TIMEOUT_S) == 0
    read_until(screen, lambda shown: shown.endswith(b"\r\033[K"))
