# SPDX-License-Identifier: BSD-3-Clause
"""Replay's clock, stamps, lengths and ports."""

import json
import struct

import pytest

import frames
import pcap
from harness import commands, dropped, stage
from pcap import EPOCH, MS, SECOND, US, Packet

YEAR = 365 * 86400 * SECOND

# With its 24 bytes of overhead, this frame takes 1 ms at 8 Mbit/s.
ONE_MS_BYTES = 976


def numbered(count, **options):
    return [frames.udp(number=number, **options) for number in range(count)]


def at(times, **options):
    return [Packet(EPOCH + time, frames.udp(number=number, **options))
            for number, time in enumerate(times)]


def times_of(packets):
    return [packet.time_ns - EPOCH for packet in packets]


def test_packets_that_do_not_wait_leave_as_they_came(replay):
    packets = at([1, 1, 2 * MS + 7, 3 * SECOND])
    assert replay(packets).packets == packets


def test_a_packet_that_waited_is_stamped_with_its_start_on_the_wire(replay):
    packets = at([0, 0, 100 * US, 10 * MS], size=ONE_MS_BYTES)
    assert times_of(replay(packets, "--rate", "8mbit").packets) == [0, MS, 2 * MS, 10 * MS]


def test_a_stamp_that_runs_a_little_backwards_arrives_with_the_packet_before_it(replay):
    packets = at([5 * SECOND, 4 * SECOND + 1, 6 * SECOND], size=ONE_MS_BYTES)
    assert replay(packets).packets == packets
    paced = replay(packets, "--rate", "8mbit").packets
    assert times_of(paced) == [5 * SECOND, 5 * SECOND + MS, 6 * SECOND]


@pytest.mark.parametrize("start", [0, 2**31 * SECOND - MS, (2**32 - 1) * SECOND])
def test_any_date_that_a_capture_can_hold_is_kept(replay, start):
    packets = [Packet(start, frame) for frame in numbered(3, size=ONE_MS_BYTES)]
    sent = replay(packets, "--rate", "8mbit").packets
    assert [packet.time_ns - start for packet in sent] == [0, MS, 2 * MS]


@pytest.mark.parametrize("rate", ["8mbit", "1kpps"])
def test_years_of_silence_earn_no_burst_and_leave_nothing_stuck(replay, rate):
    starts = [0, YEAR, 80 * YEAR]
    packets = at([start for start in starts for _ in range(3)], size=ONE_MS_BYTES)
    result = replay(packets, "--rate", rate, "--max-age", "1s", "--stats-period", "1")
    assert times_of(result.packets) == [start + n * MS for start in starts for n in range(3)]
    assert result.stats["seconds"] == pytest.approx(80 * YEAR / SECOND, abs=1)


def test_packets_with_one_stamp_still_arrive_one_at_a_time(replay):
    assert replay(at([0] * 500), "--keep", "1").stats["sent"] == 500


def test_valves_never_stay_closed_before_an_output_without_a_rate(replay):
    packets = at([n // 2 * SECOND for n in range(20)])
    result = replay(packets, *commands(
        "stage add in rx port 0", "stage add queue relieve count 1",
        "stage add outer valve threshold 1 per-key 1", "stage add inner valve threshold 1",
        "stage add out tx port 1", "connect in queue outer inner out"))
    assert result.packets == packets
    assert [stage(result.stats, name)["closed_ns"] for name in ("outer", "inner")] == [0, 0]


def test_back_pressure_holds_the_input_and_the_queues_drain_at_the_end(replay):
    result = replay(at([0] * 300, size=ONE_MS_BYTES), *commands(
        "stage add in rx port 0", "stage add out tx port 1 rate 8mbit queue 16", "connect in out"))
    assert [frames.number_of(packet.data) for packet in result.packets] == list(range(300))
    assert times_of(result.packets) == [n * MS for n in range(300)]


def test_rate_counts_the_original_length_of_a_cut_packet(replay):
    packets = [Packet(EPOCH, frame[:60], ONE_MS_BYTES - 60)
               for frame in numbered(3, size=ONE_MS_BYTES)]
    result = replay(packets, "--rate", "8mbit")
    assert times_of(result.packets) == [0, MS, 2 * MS]
    assert [packet[1:] for packet in result.packets] == [packet[1:] for packet in packets]


def test_records_of_every_size_survive_a_queue(replay):
    sizes = [0, 1, 13, 2047, 2048, 2049, 9000, 65535, 65536, 131056, 131057, pcap.SNAP_LENGTH]
    pattern = frames.udp() + bytes(range(251)) * 1100
    packets = [Packet(EPOCH, pattern[:size]) for size in sizes]
    packets.append(Packet(EPOCH, frames.udp(), cut_bytes=-10))
    sent = replay(packets, "--rate", "1gbit", "--key", "vlan").packets
    assert sorted(packet[1:] for packet in sent) == sorted(packet[1:] for packet in packets)


def test_a_record_longer_than_the_snap_length_is_not_cut(replay, tmp_path):
    packet = Packet(EPOCH, frames.udp(size=1514))
    path = tmp_path / "short.pcap"
    path.write_bytes(pcap.header(snap_length=1500) + pcap.record(packet))
    assert replay(path).packets == [packet]


@pytest.mark.parametrize("order", "<>")
def test_a_microsecond_capture_becomes_nanosecond_pcap(replay, tmp_path, order):
    frame = frames.udp()[14:]
    path = tmp_path / "old.pcap"
    path.write_bytes(struct.pack(order + "IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 9000, pcap.RAW_IP)
                     + struct.pack(order + "IIII", 7, 9, len(frame), len(frame)) + frame)
    assert replay(path).paths[0].read_bytes() == (
        pcap.header(pcap.RAW_IP, 9000) + pcap.record(Packet(7 * SECOND + 9 * US, frame)))


def test_each_write_is_the_next_port(replay):
    packets = list(pcap.paced([frames.udp(dport=53), frames.tcp()] * 5, pps=100))
    result = replay(packets, *commands(
        "stage add in rx port 0", 'stage add dns branch match "port 53"',
        "stage add first tx port 1", "stage add third tx port 3",
        "connect in dns first", "connect dns third"), writes=3)
    assert result.outputs == [packets[0::2], [], packets[1::2]]


def test_without_write_packets_are_only_counted(replay):
    stats = replay(at([0] * 10), "--rate", "1mbit", "--keep", "1", writes=0).stats
    assert stats["received"] == 10
    assert stats["sent"] > 0 and stats["dropped"]["relieved"] > 0


def test_one_seed_gives_one_result(replay):
    packets = list(pcap.paced((frames.udp(sport=n % 50, number=n) for n in range(3000)), 10_000))
    first, again, other = (replay(packets, "--shed", "0.3", "--rate", "1mbit", "--seed", seed)
                           for seed in (1, 1, 2))
    assert first.packets == again.packets != other.packets


def test_write_dropped_holds_exactly_the_missing_packets_with_their_own_stamps(replay, tmp_path):
    packets = list(pcap.paced(numbered(400, size=3000), pps=1000))
    path = tmp_path / "dropped.pcap"
    result = replay(packets, "--shed", "0.2", "--rate", "5mbit", "--keep", "2",
                    "--write-dropped", path)
    sent = {packet.data for packet in result.packets}
    lost = pcap.read(path)
    assert sorted(lost) == [packet for packet in packets if packet.data not in sent]
    assert len(lost) == dropped(result.stats) > result.stats["dropped"]["shed"] > 0


def test_duration_is_time_in_the_capture(replay):
    packets = at([n * SECOND for n in range(100)])
    assert replay(packets, "--duration", "1min").packets == packets[:60]


def test_stats_period_follows_the_capture_and_skips_silence(replay):
    result = replay(at([0, 500 * MS, 1500 * MS, YEAR]), "--stats-period", "1", "--json")
    assert [json.loads(line)["received"] for line in result.stdout.splitlines()] == [2, 3, 4]


def test_a_capture_without_packets_gives_a_capture_without_packets(replay):
    result = replay([])
    assert (result.stats["received"], result.packets) == (0, [])
