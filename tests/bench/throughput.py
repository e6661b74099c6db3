# SPDX-License-Identifier: BSD-3-Clause
"""Packets a second on one worker core, as ratios to testpmd and rte_sched.

Every program reads frames from net_pcap with infinite_rx=1. In each round weir and its peers
start afresh and take short turns on one CPU, and the ratio is taken within the round. The peers
try bursts of 32 and of 64, and keep the faster. In an overloaded case each turn is paced to a share
of what testpmd did in the turn before it, and the run fails unless weir drops packets. The
default pipeline is also run with triage off.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Callable, NamedTuple

import pcap
from forwarders import Forwarder, Testpmd, Weir, take_turns
from inputs import INPUTS, block_list, class_tree
from programs import BUILD, CPUS, ONE_WORKER, eal, print_table, spread, weir

TWO_WORKERS = f"0@{CPUS[0]},1@{CPUS[-1]},2@{CPUS[0]}"

# Below this share of arrivals, drops are no sign of overload.
LEAST_DROPPED = 0.01


def commands(*lines):
    return [word for line in lines for word in ("-e", line)]


DEFAULT = ["--shed", "0"]
TRIAGE_OFF = commands("set stage relieve0 triage off")
RELIEVE = commands("stage add in rx port 0", "stage add r relieve count 8 budget 8192",
                   "stage add v valve threshold auto", "stage add tx0 tx port 0",
                   "connect in r v tx0")

BLOCK = commands("stage add block shed control block initial 100% from bad protect off after rx0")
POLICE = commands("stage add limit police rate 40pps key src-ip after rx0")
CLASSES = RELIEVE + commands("set stage r budget 80000 classes up")


def blocking(step):
    return lambda: [f"list add bad {' '.join(prefixes[at:at + 250])}"
                    for prefixes in [block_list(range(0, 65536, step))]
                    for at in range(0, len(prefixes), 250)]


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
    queue_peers: tuple = ()  # kinds of queue_peer
    file: Callable[[], list[str]] | None = None  # makes further commands; weir must then drop


CASES = {
    "clear": Case("Default pipeline, clear", DEFAULT),
    "shed": Case("Default pipeline, shedding 30%", ["--shed", "0.3"]),
    "connection": Case("Shedding 30% by `connection`",
                       ["--shed", "0.3", "--shed-by", "connection"]),
    "match": Case("Shedding 30% with one simple `match`", ["--shed", "0.3", *commands(
        'set stage shed0 match "udp dst port 2000 and src net 10.0.0.0/8"')]),
    "relieve": Case("`relieve count 8`, at a tenth", RELIEVE, "1024", 0.1, ("sched", "hold")),
    "relieve-quarter": Case("`relieve count 8`, at a quarter", RELIEVE, pace=0.25),
    "relieve-new": Case("`relieve count 8`, at a tenth, all flows new", RELIEVE, "new", 0.1),
    "relieve-ipv6": Case("`relieve count 8`, at a tenth, IPv6", RELIEVE, "ipv6", 0.1),
    "default": Case("Default pipeline, at a tenth", DEFAULT, "1024", 0.1, ("sched", "hold")),
    "quarter": Case("Default pipeline, at a quarter", DEFAULT, pace=0.25),
    "zipf": Case("Default pipeline, at a tenth, Zipf", DEFAULT, "zipf", 0.1),
    "many": Case("Default pipeline, at a tenth, 65,536 flows", DEFAULT, "65536", 0.1),
    "new": Case("Default pipeline, at a tenth, all flows new", DEFAULT, "new", 0.1),
    "ipv6": Case("Default pipeline, at a tenth, IPv6", DEFAULT, "ipv6", 0.1),
    "imix": Case("Default pipeline, at a tenth, IMIX", DEFAULT, "imix", 0.1),
    "list": Case("A million prefixes, 65,536 sources, an eighth listed", BLOCK, "65536",
                 file=blocking(8)),
    "list-all": Case("A million prefixes, 65,536 sources, all listed", BLOCK, "65536",
                     file=blocking(1)),
    "police": Case("`police`, 65,536 keys over their rate", POLICE, "65536", file=list),
    "classes": Case("10,000 busy classes, at a fortieth", CLASSES, "10000", 0.025,
                    ("pipes", "pulled"), lambda: class_tree(10000, "20mbit")),
    "plans": Case("10,000 classes, each over its own rate", CLASSES, "10000",
                  file=lambda: class_tree(10000, "35kbit")),
}


class Bench:
    def __init__(self, folder, args):
        self.folder, self.n_turns, self.hugepages = folder, args.turns, args.hugepages
        self.baseline = args.baseline
        self.bursts = {}

    def capture(self, name):
        path = self.folder / f"{name}.pcap"
        if not path.exists():
            pcap.write(path, pcap.paced(INPUTS[name].shuffled(), 1e6))
        return path

    def options(self, case):
        if not case.file:
            return case.options
        path = self.folder / f"{case.title}.conf"
        if not path.exists():
            path.write_text("\n".join(case.file()))
        return ["-c", path, *case.options]

    def eal(self, role, name, lcores=ONE_WORKER, ports=1):
        """EAL's options, and the mbufs to ask for: the driver keeps one for each frame."""
        mbufs = ports * (INPUTS[name].n_frames + INPUTS[name].spare_mbufs)
        megabytes = 200 + mbufs * (3 if self.hugepages else 5) // 1000
        options = eal(role, lcores, megabytes, self.hugepages)
        for port in range(ports):
            options += ["--vdev", f"net_pcap{port},rx_pcap={self.capture(name)},infinite_rx=1"]
        return options, str(mbufs)

    def testpmd(self, name, burst):
        options, mbufs = self.eal(f"testpmd{burst}", name)
        # On small pages testpmd would give each mbuf a page, and lose a third of its speed.
        packed = [] if self.hugepages else ["--mp-alloc", "anon", "--no-iova-contig"]
        return Testpmd(["stdbuf", "-oL", "dpdk-testpmd", *options, "--", "-i", "--total-num-mbufs",
                        mbufs, "--no-flush-rx", "--no-mlockall", "--burst", str(burst), *packed])

    def queue_peer(self, name, kind, pps, burst):
        options, mbufs = self.eal(f"{kind}{burst}", name)
        return Forwarder([BUILD / "tests/bench/queue_peer", *options, "--", kind, str(pps), mbufs,
                          str(burst)])

    def fastest(self, make, *arguments):
        """The peer with its better burst, which is tried out once."""
        which = (make, *arguments[:2])
        if which not in self.bursts:
            with make(*arguments, 32) as small, make(*arguments, 64) as large:
                rates = take_turns([small, large], self.n_turns)
            self.bursts[which] = 32 if rates[0] > rates[1] else 64
        return make(*arguments, self.bursts[which])

    def weir(self, name, arguments, instance="weir", build=BUILD, **shape):
        options, mbufs = self.eal(instance, name, **shape)
        return Weir([*weir(self.folder, build), *options, "--", "--name", instance,
                     "--total-num-mbufs", mbufs, *arguments], self.folder / f"{instance}.sock")


@contextlib.contextmanager
def profile(forwarder, path):
    with subprocess.Popen(["perf", "record", "--quiet", "--no-buildid-cache", "-o", path, "--pid",
                           str(forwarder.child.pid)]) as perf:
        try:
            yield
        finally:
            perf.terminate()


def run_case(bench, case, testpmd, row, perf_path):
    pps = case.pace and int(take_turns([testpmd], bench.n_turns)[0].received * case.pace)
    with contextlib.ExitStack() as stack:
        peers = [stack.enter_context(bench.fastest(bench.queue_peer, case.input, kind, pps))
                 for kind in case.queue_peers]
        subject = stack.enter_context(bench.weir(case.input, bench.options(case)))
        if case.options is DEFAULT:
            peers.append(stack.enter_context(
                bench.weir(case.input, DEFAULT + TRIAGE_OFF, "untriaged")))
        if bench.baseline:
            peers.append(stack.enter_context(
                bench.weir(case.input, bench.options(case), "baseline", bench.baseline)))
        if perf_path:
            stack.enter_context(profile(subject, perf_path))
        ceiling, own, *others = take_turns([testpmd, subject, *peers], bench.n_turns, case.pace)
    row["weir"].append(own.received / 1e6)
    row["testpmd"].append(ceiling.received / 1e6)
    row["ratio"].append(own.received / ceiling.received)
    if bench.baseline:
        row["baseline"].append(own.received / others.pop().received)
    if case.options is DEFAULT:
        row["untriaged"].append(others.pop().received / ceiling.received)
    row["dropped"].append(own.dropped / own.received)
    if case.options is DEFAULT and own.dropped:
        row["triaged"].append(own.triaged / own.dropped)
    if case.pace:
        row["kept"].append(own.sent / (case.pace * ceiling.received))
    for kind, peer in zip(case.queue_peers, others):
        if kind == "hold":
            row["hold"].append(peer.received / ceiling.received)
        else:
            row["pulled" if kind == "pulled" else "sched"].append(own.received / peer.received)
            row["sched kept"].append(peer.sent / (case.pace * ceiling.received))


COLUMNS = {"ratio": "x testpmd", "untriaged": "With triage off", "dropped": "Share dropped",
           "triaged": "Of those, by triage", "kept": "Paced rate kept",
           "sched": "x rte_sched", "pulled": "x rte_sched, pulled",
           "sched kept": "Rate kept by rte_sched",
           "hold": "Bare queue, x testpmd", "baseline": "x baseline"}


def run_cases(bench, names, rounds, perf_path):
    """Prints their figures, and returns the names of those that failed to overload weir."""
    figures = {name: defaultdict(list) for name in names}
    for _ in range(rounds):
        for source in dict.fromkeys(CASES[name].input for name in names):
            with bench.fastest(bench.testpmd, source) as testpmd:
                for name in (name for name in names if CASES[name].input == source):
                    run_case(bench, CASES[name], testpmd, figures[name], perf_path)
    print_table(
        ["Case", "weir, Mpps", "testpmd, Mpps", *COLUMNS.values()],
        [[CASES[name].title, spread(row["weir"], 1), spread(row["testpmd"], 1),
          *(spread(row[key]) for key in COLUMNS)] for name, row in figures.items()])
    return [name for name, row in figures.items()
            if (CASES[name].pace or CASES[name].file) and min(row["dropped"]) < LEAST_DROPPED]


def run_scaling(bench, rounds):
    scaling, ring_ns = [], []
    plain = commands("stage add in rx port 0", "stage add out tx port 0", "connect in out")
    for _ in range(rounds):
        with contextlib.ExitStack() as stack:
            weirs = [stack.enter_context(each) for each in (
                bench.weir("1024", loop(0), "one"),
                bench.weir("1024", loop(0) + loop(1), "two", lcores=TWO_WORKERS, ports=2),
                bench.weir("1024", plain, "fused"),
                bench.weir("1024", plain + commands("isolate in out"), "split",
                           lcores=TWO_WORKERS))]
            one, two, fused, split = (each.received for each in take_turns(weirs, bench.n_turns))
        scaling.append(two / one)
        ring_ns.append(2e9 / split - 1e9 / fused)
    print(f"Two pipelines on two CPUs, x one: {spread(scaling)}")
    print(f"A ring edge, ns of CPU a packet over both lcores: {spread(ring_ns, 0)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES, "scaling"],
                        help=f"some of: {' '.join(CASES)} scaling")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--turns", type=int, default=12, help="of each program in a round")
    parser.add_argument("--hugepages", action="store_true", help="use reserved hugepages")
    parser.add_argument("--baseline", type=Path, metavar="BUILD",
                        help="also compare with the weir in this other build folder")
    parser.add_argument("--perf", metavar="FILE", help="record the last run of weir in FILE")
    args = parser.parse_args()
    if unknown := set(args.cases) - {*CASES, "scaling"}:
        parser.error(f"no such case: {' '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), args)
        names = [name for name in args.cases if name in CASES]
        failed = names and run_cases(bench, names, args.rounds, args.perf)
        if "scaling" in args.cases:
            run_scaling(bench, args.rounds)
    if failed:
        sys.exit(f"weir dropped next to nothing, so it was not overloaded: {' '.join(failed)}")


if __name__ == "__main__":
    main()
