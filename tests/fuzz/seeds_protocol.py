# SPDX-License-Identifier: BSD-3-Clause
"""Writes seeds for fuzz_protocol into a folder: requests of each kind, and results to render."""

import json
import sys
from pathlib import Path

lines = (Path(__file__).parents[1] / "interface/commands.txt").read_text().splitlines()
stage = {"name": "a", "type": "shed", "port": 0, "channels": 2, "in_packets": 9, "out_pps": 1e6,
         "control": "web", "set_fraction": 0.3, "measured_fraction": None, "closed_ns": 5,
         "threshold": 2, "dropped": {"shed": 3}, "delay": {"p50_ns": 1200}, "outputs": ["b"]}
seeds = [
    {"names": True},
    {"load": [{"file": "a.conf", "line": n, "text": line} for n, line in enumerate(lines[:6])]},
    {"seconds": 2.0, "received": 9, "missed": 1, "dropped": {"shed": 4}, "stages": [stage],
     "lcores": [{"lcore": 1, "busy_fraction": 0.5, "stalled": True}]},
    {"workers": [{"name": "é", "reason": "long " * 20, "metrics": {"cpu": {"value": 41.5}}}]},
    {"config": "start\n"},
    *({"command": line} for line in lines),
]

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds):
    (folder / f"seed{number}").write_text(json.dumps(seed))
