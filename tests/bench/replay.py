# SPDX-License-Identifier: BSD-3-Clause
"""Replay's speed beside tcpdump, and how its time and memory grow with the job."""

import argparse
import itertools
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import frames
import pcap
from programs import BUILD

WEIR = BUILD / "dpdk_app/weir"
PPS = 100_000
SPEED_GOAL = 1.3
SIZES = {"64 bytes": [64], "IMIX": [64] * 7 + [594] * 4 + [1518], "1500 bytes": [1500]}

# Ten times the job may cost this many times as much.
LINEAR, FLAT = 13, 1.25


def write_capture(path, sizes, flows, packets):
    rng = random.Random(1)
    cycle = [frames.udp(f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}", "192.0.2.1",
                        size=rng.choice(sizes))
             for n in range(flows) for _ in range(max(1, 8192 // flows))]
    rng.shuffle(cycle)
    return pcap.write(path, pcap.paced(itertools.islice(itertools.cycle(cycle), packets), PPS))


def measure(argv, folder):
    """Returns seconds and peak resident MB. GNU time forks, so our own memory is left out."""
    (folder / "out.pcap").unlink(missing_ok=True)
    start = time.monotonic()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *argv], cwd=folder, capture_output=True,
                          text=True)
    seconds = time.monotonic() - start
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, int(done.stderr.split()[-1]) / 1024


def interleave(commands, folder, runs):
    """For each command, its times and its median memory."""
    rounds = [[measure(argv, folder) for argv in commands] for _ in range(runs)]
    return [([seconds for seconds, _ in samples], statistics.median(mb for _, mb in samples))
            for samples in zip(*rounds)]


def spread(times):
    return f"{statistics.median(times):.2f} s ({min(times):.2f}-{max(times):.2f})"


def speed(folder, args):
    print(f"| {args.megabytes} MB, 1024 flows | tcpdump -r -w | weir | Ratio |\n|---|---|---|---|")
    met = True
    for name, sizes in SIZES.items():
        record_bytes = len(pcap.record(pcap.Packet(0, b""))) + statistics.mean(sizes)
        path = write_capture(folder / "in.pcap", sizes, 1024,
                             int(args.megabytes * 1e6 / record_bytes))
        (peer, _), (ours, _) = interleave(
            [["tcpdump", "-Z", "root", "-r", path, "-w", "out.pcap"],
             [WEIR, "--read", path, "--write", "out.pcap"]], folder, args.runs)
        ratio = statistics.median(ours) / statistics.median(peer)
        met &= ratio <= SPEED_GOAL
        print(f"| {name} | {spread(peer)} | {spread(ours)} | {ratio:.2f} |", flush=True)
    return met


def overload_job(folder, flows=10_000, packets=1_000_000, stages=4):
    """The default pipeline's reliever, overloaded twofold, behind a chain of shed stages."""
    path = folder / f"{flows}-{packets}.pcap"
    if not path.exists():
        write_capture(path, [64], flows, packets)
    names = [f"thin{n}" for n in range(stages)]
    config = folder / f"{stages}.conf"
    config.write_text("\n".join([
        "stage add in rx port 0",
        *(f"stage add {name} shed control default initial 0.001" for name in names),
        "stage add queue relieve count 1024 fair src-ip codel on newcomers 25%",
        "stage add gate valve threshold auto",
        f"stage add out tx port 1 rate {PPS // 2}pps",
        f"connect in {' '.join(names)} queue gate out",
    ]))
    return [WEIR, "--read", path, "-c", config, "--report", "/dev/null"]


def scaling(folder, args):
    print("| Ten times the | Time | Peak memory |\n|---|---|---|")
    met = True
    for what, small in (("flows", 100_000), ("packets", 1_000_000), ("stages", 10)):
        jobs = [overload_job(folder, **{what: size}) for size in (small, 10 * small)]
        (before, before_mb), (after, after_mb) = interleave(jobs, folder, args.runs)
        ratio = statistics.median(after) / statistics.median(before)
        met &= ratio <= LINEAR and after_mb <= FLAT * before_mb
        print(f"| {what}: {small:,} to {10 * small:,} | {spread(before)} to {spread(after)},"
              f" {ratio:.1f}x | {before_mb:.1f} to {after_mb:.1f} MB |", flush=True)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=("speed", "scaling"))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--megabytes", type=int, default=1000, help="of each capture, for speed")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        met = (speed if args.benchmark == "speed" else scaling)(Path(folder), args)
    return 0 if met else "a goal was missed"


if __name__ == "__main__":
    sys.exit(main())
