# SPDX-License-Identifier: BSD-3-Clause
"""Honest traffic's losses in every flood scenario, through a FIFO and through weir.

It replays, so the machine does not affect the result. It fails if a figure is over its limit.
"""

import argparse
import concurrent.futures
import functools
import statistics
import sys
import tempfile
from pathlib import Path

import flood_limits
import harness
from programs import print_table

CONTENDERS = {
    "FIFO": flood_limits.fifo_options,
    "Triage off": lambda mbit: [*flood_limits.default_options(mbit),
                                *harness.commands("set stage relieve0 triage off")],
    "weir": flood_limits.default_options,
}
DETAILS = {"established": "Established", "fresh": "Fresh", "syns": "Lone SYNs",
           "answers": "Answers", "late": "Late flows", "p99": "p99, ms"}


def measure(seeds, name):
    with tempfile.TemporaryDirectory() as folder:
        return flood_limits.measure(Path(folder), name, seeds, CONTENDERS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(flood_limits.LIMITS), metavar="SCENARIO",
                        help=f"some of: {' '.join(flood_limits.LIMITS)}; or the path of a capture")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(1, 6))
    args = parser.parse_args()
    with concurrent.futures.ProcessPoolExecutor() as pool:
        found = dict(zip(args.names, pool.map(functools.partial(measure, args.seeds), args.names)))
    rows = {Path(name).stem: [*(own["all"] for own in each.values()),
                              *(each["weir"][key] for key in DETAILS)]
            for name, each in found.items()}
    rows["mean"] = list(map(statistics.mean, zip(*rows.values())))
    print_table(["Scenario", *CONTENDERS, *DETAILS.values()],
                [[name, *(f"{figure:.1f}" for figure in row)] for name, row in rows.items()])
    for name, each in found.items():
        if "crowd" in each["weir"]:
            print(f"{name}: the crowd itself loses {each['weir']['crowd']:.1f}, "
                  f"and {each['FIFO']['crowd']:.1f} in the FIFO")
    over = {name: flood_limits.misses(flood_limits.LIMITS.get(name, flood_limits.RECORDED),
                                      each["weir"], each["FIFO"]) for name, each in found.items()}
    if over := {name: misses for name, misses in over.items() if misses}:
        sys.exit(f"over the limit: {over}")


if __name__ == "__main__":
    main()
