# SPDX-License-Identifier: BSD-3-Clause
"""Round-trip times over memif through weir's default pipeline, beside testpmd's io forwarding.

The difference between the two is the latency that weir adds. Heavy load is 90% of the most that
comes back through weir at that frame size.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from programs import BUILD, CPUS, ONE_WORKER, eal, print_table, weir

SIZES = {"64": [64], "1500": [1500], "IMIX": [64, 594, 64, 594, 64, 1514, 64, 594, 64, 594, 64, 64]}
LIGHT_PPS = 10000
SPARSE_PPS = 700  # gaps long enough for the longest sleep
PERCENTILES = ("p50", "p99", "p99.9")


class Bench:
    def __init__(self, folder, args):
        self.folder, self.args = folder, args
        self.socket = folder / "memif.sock"

    def options(self, role, lcores):
        return [*eal(role, lcores, 256, self.args.hugepages), "--vdev",
                f"net_memif0,role={role},socket={self.socket},socket-abstract=no", "--"]

    @contextlib.contextmanager
    def forwarder(self, program, *arguments):
        self.socket.unlink(missing_ok=True)
        with subprocess.Popen([*program, *self.options("server", ONE_WORKER), *arguments],
                              stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL) as child:
            try:
                while not self.socket.exists():
                    assert child.poll() is None, f"{program[-1]} did not start"
                    time.sleep(0.05)
                time.sleep(0.5)  # the socket comes before the port is started
                yield child
            finally:
                child.terminate()

    def weir(self, *arguments):
        return self.forwarder(weir(self.folder), *arguments)

    def testpmd(self):
        return self.forwarder(["dpdk-testpmd"], "--total-num-mbufs", "16384", "--no-mlockall")

    def echo(self, forwarder, pps, sizes):
        with forwarder:
            result = subprocess.run(
                [BUILD / "tests/bench/echo_timer", *self.options("client", f"0@{CPUS[0]}"),
                 str(self.args.seconds), str(pps), *map(str, sizes)],
                check=True, capture_output=True, text=True)
        return json.loads(result.stdout.splitlines()[-1])

    def row(self, size, load, pps, *arguments):
        runs = [(self.echo(self.weir(*arguments), pps, SIZES[size]),
                 self.echo(self.testpmd(), pps, SIZES[size])) for _ in range(self.args.rounds)]
        own, peer = ([statistics.median(run[side][name] for run in runs) for name in PERCENTILES]
                     for side in (0, 1))
        added = [a - b for a, b in zip(own, peer)]
        return [size, load,
                *(" / ".join(f"{us:.1f}" for us in each) for each in (own, peer, added))]

    def idle_share(self, *arguments):
        def cpu_ns(pid):
            return sum(int(task.read_text().split()[0])
                       for task in Path(f"/proc/{pid}/task").glob("*/schedstat"))

        with self.weir(*arguments) as child:
            before, start = cpu_ns(child.pid), time.monotonic_ns()
            time.sleep(3)
            return (cpu_ns(child.pid) - before) / (time.monotonic_ns() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--hugepages", action="store_true", help="use reserved hugepages")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench, rows = Bench(Path(folder), args), []
        for size, lengths in SIZES.items():
            heavy = 0.9 * bench.echo(bench.weir(), 0, lengths)["pps"]
            rows.append(bench.row(size, "10 kpps", LIGHT_PPS))
            rows.append(bench.row(size, f"90%: {heavy / 1e6:.2f} Mpps", heavy))
        rows.append(bench.row("64", "700 pps, `--idle-sleep`", SPARSE_PPS, "--idle-sleep"))
        print_table(["Frames", "Load", "weir, us: p50 / p99 / p99.9", "testpmd", "Added"], rows)
        print(f"Idle with --idle-sleep: {bench.idle_share('--idle-sleep'):.1%} of a core")


if __name__ == "__main__":
    main()
