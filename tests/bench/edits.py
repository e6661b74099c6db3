#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Measures what a command costs a light flow on the wire of --inline, and how long it takes.

The light flow is a frame every millisecond. The peer is the first row, in which the command
changes nothing. A command's time includes starting weirctl. Needs root.
"""

import argparse
import contextlib
import time

import backlogs
import harness
import programs
from failover import Bench

SLOW = ("--rate", "5mbit", "-e", "set stage relieve0 codel off")
LARGE = ("--rate", "1kpps", *harness.commands(
    "set stage relieve0 codel off triage off budget 310000", "set stage tx1 rate off"))


def add_long_match(bench, weir):
    return f'set stage shed0 match "{backlogs.long_match(150)}"'


def beside_long_match(bench, weir):
    weir.ctl(add_long_match(bench, weir))
    return "set stage tx0 rate 50mbit"


def rename_reliever(bench, weir):
    backlogs.fill(weir, bench.wire, 8000, size=1400)
    return f"load {backlogs.with_reliever_renamed(weir, bench.folder)}"


def delete_reliever(bench, weir):
    backlogs.fill(weir, bench.wire, 8000, size=1400)
    return "stage del relieve0 reconnect"


def end_rate(bench, weir):
    backlogs.fill(weir, bench.wire, 310_000, flows=1000)
    assert weir.stats()["held"] >= 300_000
    return "set stage tx0 rate off"


# Name, weir's options, what prepares the command, and whether the light flow goes the other way.
CASES = [
    ("`show shed`", SLOW, lambda bench, weir: "show shed", False),
    ("A `match` of 150 ports is set", SLOW, add_long_match, False),
    ("A new `rate` beside that `match`", SLOW, beside_long_match, False),
    ("A reliever with 18 s of backlog is renamed", SLOW, rename_reliever, False),
    ("The same reliever is deleted", SLOW, delete_reliever, False),
    ("`rate off` with 300,000 held; the other direction", LARGE, end_rate, True),
]


def run_once(options, prepare, backwards):
    """Returns the command's time, the longest silence, and the frames that were bypassed."""
    with contextlib.ExitStack() as cleanup:
        bench = Bench(cleanup)
        weir = bench.start(*options)
        command, times = prepare(bench, weir), []

        def event():
            times.append(time.monotonic())
            weir.ctl(command)
            times.append(time.monotonic())

        gap_ms, _ = bench.measure(event, backwards)
        return (times[1] - times[0]) * 1000, gap_ms, weir.stats()["bypassed"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs, rows = parser.parse_args().runs, []
    for name, *case in CASES:
        took, gaps, bypassed = zip(*(run_once(*case) for _ in range(runs)))
        rows.append([name, programs.spread(took, 0), programs.spread(gaps, 0), str(sum(bypassed))])
    programs.print_table(["Command", "It takes, ms", "Longest silence, ms", "Bypassed"], rows)


if __name__ == "__main__":
    main()
