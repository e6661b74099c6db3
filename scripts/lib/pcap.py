# SPDX-License-Identifier: BSD-3-Clause
"""Reads and writes classic pcap files, for the demo, the tests and the benchmarks."""

import heapq
import struct
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple

US = 1_000
MS = 1_000_000
SECOND = 1_000_000_000

# When generated captures begin: 2024-01-01 00:00:00 UTC.
EPOCH = 1_704_067_200 * SECOND

ETHERNET = 1
RAW_IP = 101
SNAP_LENGTH = 262144

_MAGIC_NS = 0xA1B23C4D
_NS_PER_TICK = {0xA1B2C3D4: US, _MAGIC_NS: 1}


class Packet(NamedTuple):
    time_ns: int
    data: bytes
    cut_bytes: int = 0  # original length less captured length


def header(link_type: int = ETHERNET, snap_length: int = SNAP_LENGTH) -> bytes:
    return struct.pack("<IHHiIII", _MAGIC_NS, 2, 4, 0, 0, snap_length, link_type)


def record(packet: Packet) -> bytes:
    size = len(packet.data)
    return struct.pack("<IIII", *divmod(packet.time_ns, SECOND), size,
                       size + packet.cut_bytes) + packet.data


def write(path: Path, packets: Iterable[Packet], link_type: int = ETHERNET) -> Path:
    """Writes a nanosecond capture and returns its path."""
    with path.open("wb") as file:
        file.write(header(link_type))
        file.writelines(map(record, packets))
    return path


def parse(content: bytes) -> list[Packet]:
    """Takes either byte order and either precision. Raises ValueError on a cut record."""
    order = "<" if struct.unpack_from("<I", content)[0] in _NS_PER_TICK else ">"
    ns_per_tick = _NS_PER_TICK[struct.unpack_from(order + "I", content)[0]]
    fields = struct.Struct(order + "IIII")
    packets = []
    offset = len(header())
    while offset + fields.size <= len(content):
        seconds, ticks, size, length = fields.unpack_from(content, offset)
        offset += fields.size + size
        packets.append(Packet(seconds * SECOND + ticks * ns_per_tick,
                              content[offset - size:offset], length - size))
    if offset != len(content):
        raise ValueError("the capture ends inside a record")
    return packets


def read(path: Path) -> list[Packet]:
    return parse(path.read_bytes())


def paced(frames: Iterable[bytes], pps: float, start_ns: int = EPOCH) -> Iterator[Packet]:
    """Stamps frames at an even rate."""
    for index, frame in enumerate(frames):
        yield Packet(start_ns + round(index * SECOND / pps), frame)


def merge(*streams: Iterable[Packet]) -> Iterable[Packet]:
    """Interleaves streams by time."""
    return heapq.merge(*streams, key=lambda packet: packet.time_ns)
