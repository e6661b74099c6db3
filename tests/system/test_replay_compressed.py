# SPDX-License-Identifier: BSD-3-Clause
"""Compressed captures, from files and pipes, whole and broken."""

import functools
import random
import signal
import subprocess

import pytest

import frames
import pcap
from harness import TIMEOUT_S, WEIR, run, wait_for, weir

# Small blocks, so that a small capture has several.
PROGRAMS = {"gzip": [], "zstd": [], "xz": ["-0"], "bzip2": ["-1"], "lz4": ["-B4"]}
each_program = pytest.mark.parametrize("program", PROGRAMS)

NOISE = random.Random(1)
PACKETS = list(pcap.paced((frames.udp(number=n) + NOISE.randbytes(400).hex().encode()
                           for n in range(600)), pps=1000))
CAPTURE = pcap.header() + b"".join(map(pcap.record, PACKETS))


@functools.cache
def compress(program, content=CAPTURE):
    return run(program, "-c", *PROGRAMS[program], input=content, text=False).stdout


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "in").write_bytes(content)
        return tmp_path / "in"
    return save


@each_program
def test_a_compressed_file_is_known_by_its_content(replay, saved, program):
    assert replay(saved(compress(program))).packets == PACKETS


@each_program
def test_joined_streams_come_through_a_pipe(program):
    joined = compress(program, CAPTURE[:1001]) + compress(program, CAPTURE[1001:])
    assert weir("--read", "-", "--write", "-", input=joined, text=False).stdout == CAPTURE


def test_pcapng_may_be_compressed(replay, saved):
    pcapng = run("editcap", "-F", "pcapng", saved(CAPTURE), "-", text=False).stdout
    assert replay(saved(compress("zstd", pcapng))).packets == PACKETS


@each_program
def test_what_precedes_a_cut_is_written(replay, saved, program):
    result = replay(saved(compress(program)[:-20]), status=1)
    sent = len(result.packets)
    assert sent > 400 and result.packets == PACKETS[:sent]
    [line] = result.stderr.splitlines()
    assert f"packet {sent + 1} of {result.source}: its compressed data is cut short" in line


@each_program
def test_what_precedes_damage_is_written(replay, saved, program):
    second = compress(program)
    result = replay(saved(compress(program) + second[:10] + b"\xff" * 99 + second[109:]), status=1)
    sent = len(result.packets)
    assert sent > 400 and result.packets == PACKETS[:sent]
    [line] = result.stderr.splitlines()
    assert f"packet {sent + 1} of {result.source}: its compressed data is damaged" in line


@pytest.mark.parametrize("content, kept, message", [
    (CAPTURE, 50, "its compressed data is cut short"),
    (b"", None, "is empty"),
    (b"Certainly no capture at all, but long enough.", None, "not a pcap or pcapng capture"),
], ids=["cut", "empty", "text"])
def test_a_compressed_file_without_a_capture_spares_the_output(replay, saved, content, kept,
                                                               message):
    result = replay(saved(compress("gzip", content)[:kept]), status=1)
    [line] = result.stderr.splitlines()
    assert message in line and not result.paths[0].exists()


def test_a_signal_in_a_compressed_pipe_is_no_damage(tmp_path):
    out = tmp_path / "out.pcap"
    with subprocess.Popen([WEIR, "--read", "-", "--write", out], bufsize=0,
                          stdin=subprocess.PIPE) as process:
        process.stdin.write(compress("gzip")[:-20])
        wait_for(lambda: out.exists() and out.stat().st_size > len(CAPTURE) // 2)
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT_S) == 0
    sent = pcap.read(out)
    assert sent == PACKETS[:len(sent)]
