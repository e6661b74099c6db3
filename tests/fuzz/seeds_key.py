# SPDX-License-Identifier: BSD-3-Clause
"""Writes seeds for fuzz_key into a folder: every pair of parts."""

import itertools
import sys
from pathlib import Path

PARTS = ["flow", "connection", "hosts", "src-ip/24/64", "dst-ip/8", "src-port", "dst-port",
         "proto", "vlan", "dscp", "tcp-flags", "length", "ttl", "payload:0:4", "payload:1444:28"]

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for number, pair in enumerate(itertools.combinations(PARTS, 2)):
    (folder / f"seed{number}").write_text("+".join(pair))
