# SPDX-License-Identifier: BSD-3-Clause
"""Writes seeds for fuzz_language into a folder: each command of the public interface."""

import sys
from pathlib import Path

INTERFACE = Path(__file__).parents[1] / "interface"
PIPELINE = ("stage add in rx port 0\nstage add split branch match udp\n"
            "stage add newest relieve count 4\nstage add out tx port 1\n"
            "connect in split newest out\nconnect split out\ncolocate in split out\n"
            "parallel wide width 2 key flow newest\ntag newest fast\n")

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
saved = (INTERFACE / "saved.conf").read_text()
for number, line in enumerate((saved + (INTERFACE / "commands.txt").read_text()).splitlines()):
    (folder / f"seed{number}").write_text(PIPELINE + line)
for path in INTERFACE.glob("*.conf"):
    (folder / path.name).write_text(path.read_text())
(folder / "after").write_text(PIPELINE + "stage add cut shed control v after newest\n"
                              "stage del newest reconnect\n")
(folder / "no-first-output").write_text(PIPELINE + "stage del newest\n")
