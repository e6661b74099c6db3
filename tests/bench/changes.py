# SPDX-License-Identifier: BSD-3-Clause
"""The longest CPU time for which a change keeps an lcore from polling, with 500,000 packets held.

The first row, in which nothing changes, is what the machine itself adds.
"""

import argparse
import subprocess

import programs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--flows", type=int, nargs="+", default=[4096, 500_000])
    parser.add_argument("--hugepages", action="store_true", help="needs 1 GB of them")
    args = parser.parse_args()
    first, last = programs.CPUS[0], programs.CPUS[-1]
    eal = programs.eal("changes", f"0@{first},1@{last},2@{first}", 1000, args.hugepages)
    for flows in args.flows:
        print(f"{flows:,} flows:\n", flush=True)
        subprocess.run([programs.BUILD / "tests/bench/bench_changes", *eal, "--log-level=4", "--",
                        str(args.repeats), str(flows)], check=True)
        print()


if __name__ == "__main__":
    main()
