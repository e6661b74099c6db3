#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Runs the same floods through weir and through Linux's qdiscs, for docs/results.md.

Prints a table and writes a plot. weir replays each capture. The qdiscs run under Debian's kernel
in qemu, whose clock counts instructions, so neither side feels the speed or load of this machine.

Usage: tests/bench/qdiscs.py PLOT.svg
"""

import collections
import math
import sys
import tempfile
from pathlib import Path

import floods
import harness
import honest
import offers
import pcap
import traffic
import vm

# A slow link and the mildest flood, so that the guest keeps up with short frames.
SEED = 2
TIMES_LINK = 5
FLOODS = {"Reflection": "reflection", "Botnet": "botnet", "SYNs": "syn", "Sources twice": "twice",
          "Mimicry": "mimicry", "One flow": "one-flow"}
CLASSES = {"established": [honest.ESTABLISHED], "fresh": honest.FRESH}

TBF = "root handle 1: tbf rate {mbit}mbit burst 1600 limit 1m overhead 24"
WEIRS = {"weir": [], "weir, keep 1": ["--keep", 1]}
QDISCS = {
    "tbf+pfifo": [TBF, "parent 1: pfifo limit 1000"],
    "fq_codel": [TBF, "parent 1: fq_codel"],
    "fq_codel limit 32": [TBF, "parent 1: fq_codel limit 32"],
    # CAKE counts its overhead from the IP header. By default it is also fair between destinations,
    # and a thousand flows to one host then take more CPU than the guest has.
    "CAKE": ["root cake bandwidth {mbit}mbit overhead 38 dual-srchost"],
}
COLOURS = ["#0072b2", "#56b4e9", "#777777", "#d55e00", "#e69f00", "#009e73"]

# judge turns the packets that arrived into the link's use and {row: (loss, p99 in ms or None)}.
Case = collections.namedtuple("Case", "mbit packets judge")


def flood(name):
    scenario = floods.make(name, SEED, TIMES_LINK)

    def judge(delivered):
        outcome = offers.Outcome(scenario.offers, delivered, scenario.start)
        return outcome.link_use(scenario.mbit), {
            row: (outcome.loss(kinds),
                  outcome.delay_ms(kinds, 0.99) if outcome.loss(kinds) < 1 else None)
            for row, kinds in CLASSES.items()}

    return Case(scenario.mbit, offers.packets(scenario.offers), judge)


def telemetry():
    scenario = traffic.telemetry(12)

    def judge(delivered):
        # A frame's number ends the 64 bytes that the capture had of it.
        outcome = scenario.outcome(each._replace(data=each.data[:64]) for each in delivered)
        return outcome.link_use(10), {kind: (outcome.loss(kind), outcome.p99_ms(kind))
                                      for kind in ("busy", "quiet")}

    return Case(10, scenario.packets(), judge)


def run_qdiscs(folder, runs):
    """Each run is a capture, lines for `tc -batch` that set up `in`, and the file to write."""
    script = ["echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6",
              "ip link add name in type veth peer name out", "ip link set out up",
              "ip link set in up",
              # It runs the qdisc, which the sender would otherwise starve.
              "chrt -p 2 $(grep -l '^ksoftirqd' /proc/[0-9]*/comm | cut -d/ -f3)"]
    for capture, setup, output in runs:
        script += ["tc -batch - <<END", *setup, "END",
                   f"chrt 1 {harness.BUILD}/tests/bench/play_capture {capture} {output} in out",
                   "tc qdisc del dev in root"]
    status = vm.run("\n".join(script), folder, cpus=1, timeout_s=3600,
                    qemu_args=["-icount", "shift=0,sleep=off"])
    if status:
        sys.exit((folder / "vm.log").read_text(errors="replace"))


def measure(folder):
    """Returns (scenario, row): (loss, p99 in ms or None) for each contender."""
    cases = {**{title: flood(name) for title, name in FLOODS.items()}, "Telemetry": telemetry()}
    captures = [pcap.write(folder / f"{number}.pcap", case.packets)
                for number, case in enumerate(cases.values())]
    run_qdiscs(folder, [
        (capture, [f"qdisc add dev in {line.format(mbit=case.mbit)}" for line in setup],
         f"{capture}.{number}")
        for case, capture in zip(cases.values(), captures)
        for number, setup in enumerate(QDISCS.values())])
    rows = collections.defaultdict(list)
    for (name, case), capture in zip(cases.items(), captures):
        delivered = [harness.replay(folder, capture, "--rate", f"{case.mbit}mbit", *options).packets
                     for options in WEIRS.values()]
        delivered += [pcap.read(Path(f"{capture}.{number}")) for number in range(len(QDISCS))]
        for contender, (use, results) in zip([*WEIRS, *QDISCS], map(case.judge, delivered)):
            if not 0.99 < use < 1.01:
                print(f"{name}: {contender} used {use:.0%} of the link", file=sys.stderr)
            for row, result in results.items():
                rows[name, row].append(result)
    return rows


def table(rows):
    def cell(loss, p99_ms):
        delay = "" if p99_ms is None else f", {p99_ms:.{0 if p99_ms >= 10 else 1}f} ms"
        return f"{loss:.1%}{delay}"

    heads = ["Scenario", "Traffic", *WEIRS, *QDISCS]
    lines = [heads, ["---"] * len(heads)]
    lines += [[*label, *(cell(*result) for result in results)] for label, results in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plot(rows):
    """Bars of loss, and of delay on a logarithmic scale."""
    top, row_height, bar_height, width = 70, 44, 6, 280
    bottom = top + row_height * len(rows)
    panels = [
        (250, "Packets lost", lambda loss: loss, {f"{n}%": n / 100 for n in range(0, 101, 25)}),
        (580, "p99 delay of the rest", lambda ms: (math.log10(max(ms, 0.1)) + 1) / 5,
         {"0.1": 0.1, "1 ms": 1, "10": 10, "100": 100, "1 s": 1000, "10 s": 10000}),
    ]
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="890" height="{bottom + 25}" '
             'font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>']

    def text(x, y, words, anchor="start"):
        parts.append(f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{words}</text>')

    def box(x, y, box_width, height, colour):
        parts.append(f'<rect x="{x:.0f}" y="{y}" width="{box_width:.0f}" height="{height}" '
                     f'fill="{colour}"/>')

    for number, name in enumerate([*WEIRS, *QDISCS]):
        box(40 + 140 * number, 14, 12, 12, COLOURS[number])
        text(57 + 140 * number, 24, name)
    for row, label in enumerate(rows):
        text(238, top + row * row_height + 22, ": ".join(label), "end")
    for column, (left, title, scale, ticks) in enumerate(panels):
        text(left + width / 2, top - 14, title, "middle")
        for label, value in ticks.items():
            box(left + width * scale(value), top - 5, 1, bottom - top + 2, "#dddddd")
            text(left + width * scale(value), bottom + 12, label, "middle")
        for row, results in enumerate(rows.values()):
            for number, result in enumerate(results):
                if result[column] is not None:
                    box(left, top + row * row_height + number * bar_height,
                        2 + width * scale(result[column]), bar_height - 1, COLOURS[number])
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as work:
        measured = measure(Path(work))
    print(table(measured))
    Path(sys.argv[1]).write_text(plot(measured))
