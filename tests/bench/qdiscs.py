#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Runs the same floods through weir and through Linux's qdiscs, for docs/results.md.

Prints a table and writes a plot. weir replays each capture. The qdiscs run under Debian's kernel
in qemu, whose clock counts instructions, so neither side feels the speed or load of this machine.

Usage: tests/bench/qdiscs.py PLOT.svg
"""

import math
import sys
import tempfile
from pathlib import Path

import harness
import pcap
import traffic
import vm

MBIT = 10
SECONDS = 12

TBF = f"root handle 1: tbf rate {MBIT}mbit burst 1600 limit 1m overhead {traffic.OVERHEAD_BYTES}"
WEIRS = {"weir": [], "weir, keep 1": ["--keep", 1]}
QDISCS = {
    "tbf+pfifo": [TBF, "parent 1: pfifo limit 1000"],
    "fq_codel": [TBF, "parent 1: fq_codel"],
    "fq_codel limit 32": [TBF, "parent 1: fq_codel limit 32"],
    # CAKE counts its overhead from the IP header.
    "CAKE": [f"root cake bandwidth {MBIT}mbit overhead {traffic.OVERHEAD_BYTES + 14}"],
}
COLOURS = ["#0072b2", "#56b4e9", "#777777", "#d55e00", "#e69f00", "#009e73"]


def flood(sources):
    scenario = traffic.Scenario(SECONDS).add("flood", sources, 3 * traffic.link_pps(MBIT))
    scenario.add_flows("light flows", 20, pps=10).add_flows("busy flow", 1, pps=200)
    return scenario.add("one-shot flows", traffic.random_sources(seed=2), pps=20)


def scenarios():
    """Name: the scenario, and the kinds of its packets that get a row."""
    honest = ["light flows", "busy flow", "one-shot flows"]
    return {
        "One flow": (flood(traffic.one_flow()), honest),
        "500 ports": (flood(traffic.many_ports()), honest),
        "Random sources": (flood(traffic.random_sources()), honest),
        "Random sources, twice": (flood(traffic.random_sources_twice()), honest),
        "Telemetry": (traffic.telemetry(SECONDS), ["busy", "quiet"]),
    }


def run_qdiscs(folder, captures):
    """Leaves what qdisc number Q made of capture C in C.Q."""
    script = ["echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6",
              "ip link add name in type veth peer name out", "ip link set out up",
              "ip link set in up"]
    for capture in captures:
        for number, setup in enumerate(QDISCS.values()):
            script += [f"tc qdisc add dev in {line}" for line in setup]
            script += [f"chrt 1 {harness.BUILD}/tests/bench/play_capture {capture} "
                       f"{capture}.{number} in out", "tc qdisc del dev in root"]
    status = vm.run("\n".join(script), folder, cpus=1, timeout_s=3600,
                    qemu_args=["-icount", "shift=1,sleep=off"])
    if status:
        sys.exit((folder / "vm.log").read_text(errors="replace"))


def measure(folder):
    """Returns (scenario, kind): (loss, p99 in ms or None) for each contender."""
    cases = scenarios()
    captures = [pcap.write(folder / f"{number}.pcap", scenario.packets())
                for number, (scenario, _) in enumerate(cases.values())]
    run_qdiscs(folder, captures)
    rows = {}
    for (name, (scenario, kinds)), capture in zip(cases.items(), captures):
        delivered = [harness.replay(folder, capture, "--rate", f"{MBIT}mbit", *options).packets
                     for options in WEIRS.values()]
        delivered += [pcap.read(Path(f"{capture}.{number}")) for number in range(len(QDISCS))]
        outcomes = [scenario.outcome(packets) for packets in delivered]
        for contender, outcome in zip([*WEIRS, *QDISCS], outcomes):
            if not 0.99 < (use := outcome.link_use(MBIT)) < 1.01:
                print(f"{name}: {contender} used {use:.0%} of the link", file=sys.stderr)
        for kind in kinds:
            rows[name, kind] = [(outcome.loss(kind),
                                 outcome.p99_ms(kind) if outcome.delays_ms[kind] else None)
                                for outcome in outcomes]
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
