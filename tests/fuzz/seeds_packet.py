# SPDX-License-Identifier: BSD-3-Clause
"""Writes seeds for fuzz_packet into a folder: each IP packet under each link header."""

import itertools
import sys
from pathlib import Path

MACS = "00 00 020000000002 020000000001"
LINKS = [
    MACS + "{type}",
    MACS + "88a8 0001 8100 0002 {type}",
    MACS + "8847 00010040 00020140",
    MACS + "8864 110000010000 {ppp}",
    MACS + "0026 424203",
    "01 01",
    "02 02 0000 0001 0006 0200000000010000 {type}",
    "03 0e {type} 0000 00000002 0001 00 06 0200000000010000",
    "04 0d {family} 000000",
]
TRANSPORT = "03e8 00b3 00000000 00000000 50020000 00000000 4d534654"
IPV4 = [f"45000000 00000000 40{proto}0000 0a000001 0a000002" for proto in ("06", "11", "01")]
IPV6 = [f"60000000 0000{first}40" + "20010db8000000000000000000000001" * 2 + rest
        for first, rest in (("06", ""), ("3a", ""), ("00", "2c00000000000000 1100000100000007"))]

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for number, (link, ip) in enumerate(itertools.product(LINKS, IPV4 + IPV6)):
    names = (dict(type="0800", ppp="0021", family="02") if ip in IPV4 else
             dict(type="86dd", ppp="0057", family="1e"))
    (folder / f"seed{number}").write_bytes(bytes.fromhex(link.format(**names) + ip + TRANSPORT))
