# SPDX-License-Identifier: BSD-3-Clause
"""pcapng files with several interfaces and sections, and the commands that weir suggests."""

import os
import re
import select
import shlex
import struct
import subprocess

import pytest

import frames
import pcap
from harness import TIMEOUT_S, WEIR, run
from pcap import ETHERNET, RAW_IP

NULL, PPP, SLL, USER = 0, 9, 113, 147
PACKETS = list(pcap.paced((frames.udp(number=n, size=101 + n) for n in range(4)), pps=1000))
A, B, C, D = PACKETS


class Section:
    """Builds a section block by block. Stamps are in microseconds unless `digits` says not."""

    def __init__(self, order="<"):
        self.order, self.content, self.ticks_ns = order, b"", []
        self.block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1)

    def block(self, kind, layout, *fields, data=b""):
        body = struct.pack(self.order + layout, *fields) + data + bytes(-len(data) % 4)
        length = struct.pack(self.order + "I", len(body) + 12)
        self.content += struct.pack(self.order + "I", kind) + length + body + length
        return self

    def interface(self, link_type=ETHERNET, snap_length=65535, digits=6):
        self.ticks_ns.append(10 ** (9 - digits))
        return self.block(1, "HHIHHB3xI", link_type, 0, snap_length, 9, 1, digits, 0)

    def packets(self, interface, *packets):
        for time_ns, data, _ in packets:
            self.block(6, "5I", interface, *divmod(time_ns // self.ticks_ns[interface], 2**32),
                       len(data), len(data), data=data)
        return self


@pytest.fixture
def saved(tmp_path):
    def save(*sections):
        (tmp_path / "in").write_bytes(b"".join(section.content for section in sections))
        return tmp_path / "in"
    return save


@pytest.mark.parametrize("order, other", ["<>", "><"])
def test_idle_interfaces_and_sections_are_ignored_wherever_they_are(replay, saved, order, other):
    path = saved(
        Section(other).interface(NULL),
        Section(order).interface(RAW_IP, 64).interface(digits=9).interface(ETHERNET, 96)
        .packets(1, A).interface(SLL, 0, digits=3).interface().packets(4, B).interface(PPP),
        Section(other).interface(),
        Section(order).interface(NULL).block(0x40000BAD, "I", 32473, data=bytes(300_000))
        .interface().packets(1, C, D).interface(RAW_IP),
        Section(other))
    assert replay(path).paths[0].read_bytes() == (
        pcap.header(ETHERNET, 65535) + b"".join(map(pcap.record, PACKETS)))


def test_two_raw_ip_interfaces_replay_beside_an_idle_ethernet_one(replay, saved):
    path = saved(Section().interface().interface(RAW_IP, 0).interface(RAW_IP, pcap.SNAP_LENGTH)
                 .packets(1, A).packets(2, B))
    assert replay(path).paths[0].read_bytes() == (
        pcap.header(RAW_IP) + pcap.record(A) + pcap.record(B))


def test_simple_and_obsolete_packet_blocks_find_their_interface(replay, saved):
    size = len(A.data)
    section = Section(">").interface().interface(NULL).interface().block(3, "I", size, data=A.data)
    for interface in (2, 1):
        section.block(2, "HH4I", interface, 7, 0, 0, size, size, data=A.data)
    result = replay(saved(section), status=1)
    assert [packet.data for packet in result.packets] == [A.data] * 2
    assert "mixes link types" in result.stderr


def test_a_file_with_only_idle_interfaces_has_no_packets(replay, saved):
    path = saved(Section().interface().interface(RAW_IP))
    assert replay(path).paths[0].read_bytes() == pcap.header(ETHERNET, 65535)


def test_a_packet_leaves_a_pcapng_pipe_without_waiting_for_the_next():
    with subprocess.Popen([WEIR, "--read", "-", "--write", "-"], bufsize=0, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        process.stdin.write(Section().interface(NULL).interface().packets(1, A).content)
        written = b""
        while len(written) < len(pcap.header() + pcap.record(A)):
            assert select.select([process.stdout], [], [], TIMEOUT_S)[0] and process.poll() is None
            written += os.read(process.stdout.fileno(), 4096)
        assert pcap.parse(written) == [A]


@pytest.mark.parametrize("tail, message", [
    (struct.pack("<3I", 6, 0, 0), "damaged"),
    (struct.pack("<8I", 6, 32, 1, 0, 0, 0, 0, 32), "damaged"),
    (struct.pack("<3I", 1, 12, 12), "damaged"),
    (struct.pack("<3I", 1, 2**31, 0), "damaged"),
    (struct.pack("<4I", 5, 16, 0, 20), "damaged"),
    (struct.pack("<3I", 1, 20, 0), "cut short"),
], ids=["no length", "no interface", "short", "huge", "two lengths", "cut"])
def test_what_precedes_a_broken_block_is_written(replay, saved, tail, message):
    section = Section().interface().packets(0, A)
    section.content += tail
    result = replay(saved(section), status=1)
    assert result.packets == [A]
    assert message in result.stderr and "packet 2" in result.stderr


def two_types(first, second):
    return [Section().interface(NULL, 96).interface(first).interface(second)
            .packets(1, A).packets(2, B).packets(1, C)]


# What differs, the file, and the packets of each file that the command makes.
MIXED = {
    "types": ("link types", two_types(RAW_IP, ETHERNET), [[B]]),
    "no ethernet": ("link types", two_types(SLL, RAW_IP), [[A, C]]),
    "unparsed types": ("link types", two_types(PPP, USER), [[A, C]]),
    "snap lengths": ("snap lengths", [
        Section(">").interface(RAW_IP).interface(ETHERNET, 101).packets(1, A).interface()
        .packets(2, B, C)], [[A, B, C]]),
    "snap lengths, then types": ("link types", [
        Section().interface(ETHERNET, 101).interface().interface(RAW_IP)
        .packets(0, A).packets(1, B).packets(2, C)], [[A, B]]),
    "byte orders": ("byte orders", [
        Section().interface().interface(RAW_IP).packets(0, A),
        Section(">").interface(NULL).interface(digits=9).packets(1, B, C)], [[A, B, C]]),
    "types by section": ("link types", [
        Section().interface(RAW_IP).packets(0, A),
        Section().interface().packets(0, B, C)], [[A], [B, C]]),
}


def follow_advice(result, folder):
    """Runs the command that a replay suggested, and returns the files that it made."""
    command = result.stderr.splitlines()[-1].rsplit(": ", 1)[1]
    run("sh", "-ec", command.replace("FILE", shlex.quote(str(result.source))), cwd=folder)
    return [folder / name for name in re.findall(r"\w+\.pcap\w*", command)]


@pytest.mark.parametrize("case, program", [
    *((case, None) for case in MIXED),
    ("types", "xz"), ("snap lengths", "bzip2"), ("types by section", "gzip")])
def test_the_suggested_command_works_on_the_file(replay, saved, tmp_path, case, program):
    difference, sections, expected = MIXED[case]
    path = saved(*sections)
    if program:
        path.write_bytes(run(program, "-c", path, text=False).stdout)
    result = replay(path, status=1)
    assert result.packets == [A] and f"mixes {difference}; " in result.stderr
    assert [replay(part).packets for part in follow_advice(result, tmp_path)] == expected


def test_a_mixed_section_is_parted_from_the_next_before_it_is_split(replay, saved, tmp_path):
    path = saved(*two_types(ETHERNET, RAW_IP), Section().interface().packets(0, D))
    mixed, rest = follow_advice(replay(path, status=1), tmp_path)
    [part] = follow_advice(replay(mixed, status=1), tmp_path)
    assert replay(part).packets + replay(rest).packets == [A, C, D]
