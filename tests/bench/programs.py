# SPDX-License-Identifier: BSD-3-Clause
"""What the throughput and latency benchmarks share: how to start programs and print figures."""

import os
import statistics
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / os.environ.get("WEIR_BUILD", "build")
CPUS = sorted(os.sched_getaffinity(0))
ONE_WORKER = f"0@{CPUS[0]},1@{CPUS[-1]}"


def eal(role, lcores, megabytes, hugepages):
    memory = ["--in-memory"] if hugepages else ["--no-huge", "--no-shconf"]
    return ["--no-pci", "--no-telemetry", "--file-prefix", f"weir-bench-{role}-{os.getpid()}",
            "--lcores", lcores, *memory, "-m", str(megabytes)]


def weir(folder, build=BUILD):
    """The command for a weir with a bpffs and a socket of its own, which leaves nothing behind."""
    private = ["unshare", "--mount", "sh", "-c", 'mount -t bpf bpf /sys/fs/bpf; exec "$@"', "-"]
    return ["env", f"WEIR_RUN_DIR={folder}", *(private if os.geteuid() == 0 else []),
            build / "dpdk_app/weir"]


def spread(values, digits=2):
    """The median, and the range in brackets."""
    if not values:
        return ""
    return (f"{statistics.median(values):.{digits}f} "
            f"({min(values):.{digits}f}-{max(values):.{digits}f})")


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |")
    print()
