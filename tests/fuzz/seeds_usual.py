# SPDX-License-Identifier: BSD-3-Clause
"""Writes seeds for fuzz_usual into a folder: sound figures, and samples with small traits."""

import random
import struct
import sys
from pathlib import Path

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
rng = random.Random(1)
for n in (0, 1, 20, 60):
    figures = rng.randbytes(32) + struct.pack("<ddddII", 10.0 * n, 1.0 if n else 0, 1, 1, n, n)
    samples = (struct.pack("<20H24x", rng.choice((4, 6)), rng.choice((6, 17)),
                           *(rng.randrange(2) for _ in range(16)), 0, 0) for _ in range(n))
    (folder / f"seed{n}").write_bytes(figures + b"".join(samples))
