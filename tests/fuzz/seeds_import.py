# SPDX-License-Identifier: BSD-3-Clause
"""Writes seeds for fuzz_import into a folder: the example, with and without its network."""

import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "docs/examples"

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
devices = (EXAMPLES / "ShapedDevices.csv").read_bytes()
(folder / "devices").write_bytes(devices)
(folder / "both").write_bytes(devices + b"\0" + (EXAMPLES / "network.json").read_bytes())
