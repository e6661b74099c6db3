# SPDX-License-Identifier: BSD-3-Clause
"""Writes the seeds of fuzz_maps into the folder given."""

import struct
import sys
from pathlib import Path

META, SHED, TIMERS, NAMES, FLEET, METRICS, LIMITS, METRIC_NAMES, WORKERS = range(9)
TIMER_OWNER = 1 << 24 | 7


def write(map_id, offset, data):
    return struct.pack("<BHB", map_id, offset // 8, len(data)) + data


SEEDS = {
    "timer": write(SHED, 16, struct.pack("<iI", 500000, TIMER_OWNER))
    + write(TIMERS, 32, struct.pack("<QiI", 10**12 + 5, 1000, TIMER_OWNER))
    + write(NAMES, 128, "café".encode()),
    "cells": write(METRIC_NAMES, 0, b"ids1".ljust(64, b"\0") + b"cpu")
    + write(METRICS, 0, struct.pack("<iI", 4150, 0)) + write(LIMITS, 0, struct.pack("<i", 80)),
    "record": write(WORKERS, 0, struct.pack("<II64s24sQQQ64s8s", 2, 64, b"ids1", b"ok", 1, 2, 3,
                                            b"gave 2", b"busy"))
    + write(WORKERS, 376, b"\1")
    + write(WORKERS, 440, struct.pack("<64sIiIIqq", b"cpu", 0, 80, 1, 0, 41500000, 41500000)),
    "garbage": b"".join(write(map_id, 0, b"\xff" * 255) for map_id in range(9)),
    "job-shed": b"shed.a=2Eb 50% for 10s then 0.3",
    "job-range": b"range.ids1.cpu 80",
    "job-metric": b"metric.ids1.cpu 41.5",
}

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for name, seed in SEEDS.items():
    (folder / name).write_bytes(seed)
