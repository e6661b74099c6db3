# SPDX-License-Identifier: BSD-3-Clause
"""Packets a second on one worker core, as ratios to testpmd and rte_sched.

Every program reads 64-byte frames from net_pcap with infinite_rx=1. In each round a case runs
straight after its peers, and the ratio is taken within the round, so that drift of the machine
cancels. The peers run with bursts of 32 and of 64, and the faster counts.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import frames
import pcap
from programs import BUILD, CPUS, ONE_WORKER, eal, print_table, spread, weir

SPARE_MBUFS = 32768
TWO_WORKERS = f"0@{CPUS[0]},1@{CPUS[-1]},2@{CPUS[0]}"

# Name: flows, and frames in the loop.
INPUTS = {"1024": (1024, 4096), "65536": (65536, 131072), "new": (262144, 262144)}

RELIEVE = ["stage add in rx port 0", "stage add r relieve count 8 budget 8192",
           "stage add v valve threshold auto", "stage add out tx port 0 rate {pps}pps",
           "connect in r v out"]


def commands(*lines):
    return [word for line in lines for word in ("-e", line)]


def loop(port):
    return commands(f"stage add in{port} rx port {port}", f"stage add s{port} shed control default",
                    f"stage add r{port} relieve count 8", f"stage add v{port} valve threshold auto",
                    f"stage add out{port} tx port {port}",
                    f"connect in{port} s{port} r{port} v{port} out{port}")


class Case(NamedTuple):
    title: str
    options: list
    input: str = "1024"
    pace: float = 0  # the rate of tx, as a share of testpmd's
    sched: bool = False


CASES = {
    "clear": Case("Default pipeline, clear", ["--shed", "0"]),
    "shed": Case("Default pipeline, shedding 30%", ["--shed", "0.3"]),
    "connection": Case("Shedding 30% by `connection`",
                       ["--shed", "0.3", "--shed-by", "connection"]),
    "match": Case("Shedding 30% with one simple `match`", ["--shed", "0.3", *commands(
        'set stage shed0 match "udp dst port 2000 and src net 10.0.0.0/8"')]),
    "relieve": Case("`relieve count 8 budget 8192`, paced", commands(*RELIEVE), pace=0.25,
                    sched=True),
    "twofold": Case("The same, paced to a fifth", commands(*RELIEVE), pace=0.2),
    "default": Case("Default pipeline, paced", ["--shed", "0", "--rate", "{pps}pps"], pace=0.25,
                    sched=True),
    "many": Case("`relieve`, paced, 65,536 flows", commands(*RELIEVE), "65536", 0.25),
    "new": Case("`relieve`, paced, every packet a new flow", commands(*RELIEVE), "new", 0.25),
    "default-many": Case("Default pipeline, paced, 65,536 flows",
                         ["--shed", "0", "--rate", "{pps}pps"], "65536", 0.25),
    "default-new": Case("Default pipeline, paced, every packet a new flow",
                        ["--shed", "0", "--rate", "{pps}pps"], "new", 0.25),
}


class Bench:
    def __init__(self, folder, args):
        self.folder, self.seconds, self.hugepages = folder, args.seconds, args.hugepages

    def capture(self, name):
        path = self.folder / f"{name}.pcap"
        if not path.exists():
            n_flows, n_frames = INPUTS[name]
            flows = [frames.udp(f"10.{i >> 16}.{i >> 8 & 255}.{i & 255}", "192.0.2.1",
                                20000 + i % 30011, 2000) for i in range(n_flows)]
            order = flows * (n_frames // n_flows)
            random.Random(1).shuffle(order)
            pcap.write(path, pcap.paced(order, 1e6))
        return path

    def eal(self, name, lcores=ONE_WORKER, ports=1):
        """EAL's options, and the mbufs to ask for: the driver keeps one for each frame."""
        mbufs = ports * (INPUTS[name][1] + SPARE_MBUFS)
        options = eal("pcap", lcores, 200 + mbufs * 5 // 1000, self.hugepages)
        for port in range(ports):
            options += ["--vdev", f"net_pcap{port},rx_pcap={self.capture(name)},infinite_rx=1"]
        return options, str(mbufs)

    def testpmd(self, name, burst):
        options, mbufs = self.eal(name)
        with subprocess.Popen(
                ["stdbuf", "-oL", "dpdk-testpmd", *options, "--", "-i", "--total-num-mbufs", mbufs,
                 "--no-flush-rx", "--no-mlockall", "--burst", str(burst)], text=True,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            def rate_after(command):
                print(command, file=child.stdin, flush=True)
                return next(int(found[1]) for line in child.stdout
                            if (found := re.search(r"Rx-pps:\s*(\d+)", line)))
            rate_after("start\nshow port stats 0")
            time.sleep(self.seconds)
            pps = rate_after("show port stats 0")
            child.communicate("quit\n")
        return pps

    def sched(self, name, pps, burst):
        options, mbufs = self.eal(name)
        result = subprocess.run([BUILD / "tests/bench/sched_peer", *options, "--",
                                 str(self.seconds), str(pps), mbufs, str(burst)],
                                check=True, capture_output=True, text=True)
        stats = json.loads(result.stdout.splitlines()[-1])
        return stats["received"] / stats["seconds"], stats["sent"] / stats["seconds"]

    def weir(self, name, arguments, wrapper=(), **shape):
        options, mbufs = self.eal(name, **shape)
        path = self.folder / "stats.json"
        result = subprocess.run(
            [*weir(self.folder, wrapper), *options, "--", "--total-num-mbufs", mbufs, "--duration",
             f"{self.seconds}s", "--stats-json", path, *arguments], capture_output=True, text=True)
        if result.returncode:
            sys.exit(result.stderr)
        stats = json.loads(path.read_text())
        return stats["received"] / stats["seconds"], stats["sent"] / stats["seconds"]


def run_cases(bench, names, rounds, wrapper):
    figures = {name: defaultdict(list) for name in names}
    for _ in range(rounds):
        for source in dict.fromkeys(CASES[name].input for name in names):
            ceiling = max(bench.testpmd(source, burst) for burst in (32, 64))
            peer = None
            for name in (name for name in names if CASES[name].input == source):
                case, row = CASES[name], figures[name]
                pps = int(ceiling * case.pace)
                received, sent = bench.weir(
                    source, [word.format(pps=pps) for word in case.options], wrapper)
                row["weir"].append(received / 1e6)
                row["testpmd"].append(ceiling / 1e6)
                row["ratio"].append(received / ceiling)
                if pps:
                    row["kept"].append(sent / pps)
                if case.sched:
                    peer = peer or max(bench.sched(source, pps, burst) for burst in (32, 64))
                    row["sched"].append(received / peer[0])
                    row["sched kept"].append(peer[1] / pps)
    print_table(
        ["Case", "weir, Mpps", "testpmd, Mpps", "x testpmd", "x rte_sched", "Paced rate kept",
         "by rte_sched"],
        [[CASES[name].title, spread(row["weir"], 1), spread(row["testpmd"], 1),
          *(spread(row[key]) for key in ("ratio", "sched", "kept", "sched kept"))]
         for name, row in figures.items()])


def run_scaling(bench, rounds):
    scaling, ring_ns = [], []
    plain = commands("stage add in rx port 0", "stage add out tx port 0", "connect in out")
    for _ in range(rounds):
        one = bench.weir("1024", loop(0))[0]
        two = bench.weir("1024", loop(0) + loop(1), lcores=TWO_WORKERS, ports=2)[0]
        fused = bench.weir("1024", plain)[0]
        split = bench.weir("1024", plain + commands("isolate in out"), lcores=TWO_WORKERS)[0]
        scaling.append(two / one)
        ring_ns.append(2e9 / split - 1e9 / fused)
    print(f"Two pipelines on two CPUs, x one: {spread(scaling)}")
    print(f"A ring edge, ns of CPU a packet over both lcores: {spread(ring_ns, 0)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES, "scaling"],
                        help=f"some of: {' '.join(CASES)} scaling")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--hugepages", action="store_true", help="use reserved hugepages")
    parser.add_argument("--perf", metavar="FILE", help="record the last run of weir in FILE")
    args = parser.parse_args()
    if unknown := set(args.cases) - {*CASES, "scaling"}:
        parser.error(f"no such case: {' '.join(sorted(unknown))}")
    wrapper = ["perf", "record", "--no-buildid-cache", "-o", args.perf] if args.perf else []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), args)
        if names := [name for name in args.cases if name in CASES]:
            run_cases(bench, names, args.rounds, wrapper)
        if "scaling" in args.cases:
            run_scaling(bench, args.rounds)


if __name__ == "__main__":
    main()
