# SPDX-License-Identifier: BSD-3-Clause
"""Writes seeds for fuzz_tables into a folder: a list and a sheet."""

import shutil
import sys
from pathlib import Path

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
shutil.copy(Path(__file__).parents[2] / "docs/examples/ShapedDevices.csv", folder)
(folder / "list").write_text("\ufeff; a list\r\n192.0.2.9/24 # one\n::ffff:1.2.3.4/120\n"
                             "10.0.0.1 - 10.0.9.9\n2001:db8::1-2001:db8:1::\n")
