# SPDX-License-Identifier: BSD-3-Clause
"""Writes seeds for fuzz_follow into a folder: runs of tunnels, tags, fragments and errors."""

import sys
from pathlib import Path

TOP = Path(__file__).parents[2]
sys.path += [str(TOP / "scripts/lib"), str(TOP / "tests/system")]

import wrappings  # noqa: E402

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
offered = [frame[:255] for frame in wrappings.assortment()]
for start in range(0, len(offered), 6):
    (folder / f"seed{start}").write_bytes(bytes([0x7F, start // 6 % 4]) + b"".join(
        bytes([len(frame)]) + frame for frame in offered[start:start + 8]))
