# SPDX-License-Identifier: BSD-3-Clause
"""The scenario of scripts/demo. Usage: demo.py WEIR FOLDER"""

import math
import random
import subprocess
import sys
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

import frames
import pcap

RATE = "10mbit"
SECONDS = 10
FRAME_BYTES = 1000
FIFO_PACKETS = 1000
LIGHT_FLOWS = 20

# No frame has a VLAN tag, so this key puts them all in one queue.
FIFO = f"""\
set protect none
stage add in rx port 0
stage add fifo relieve count {FIFO_PACKETS} key vlan
stage add gate valve threshold 1
stage add out tx port 1 rate {RATE}
connect in fifo gate out
"""


class Traffic(NamedTuple):
    name: str
    peak_pps: float
    level: Callable[[float], float]  # share of the peak, by second
    frame: Callable[[random.Random, int], bytes]


def flood_frame(rng: random.Random, number: int) -> bytes:
    port = rng.choices(range(40001, 40005), weights=(8, 4, 2, 1))[0]
    return frames.udp("203.0.113.66", "192.0.2.1", port, 514, number=number, size=FRAME_BYTES)


def light_frame(rng: random.Random, number: int) -> bytes:
    host = rng.randint(1, LIGHT_FLOWS)
    return frames.udp(f"198.51.100.{host}", "192.0.2.1", 5000, 514, number=number,
                      size=FRAME_BYTES)


CLASSES = (
    Traffic("flood", 3600, lambda s: max(0, min(1, s - 1, 9 - s)), flood_frame),
    Traffic("light flows", 20 * LIGHT_FLOWS, lambda s: 1, light_frame),
    Traffic("ARP", 20, lambda s: 1, lambda rng, number: frames.arp(number=number)),
)


def arrivals(traffic: Traffic, rng: random.Random) -> Iterator[int]:
    """Random gaps, because evenly spaced flows lock phase with a full queue."""
    second = 0.0
    while (second := second + rng.expovariate(traffic.peak_pps)) < SECONDS:
        if rng.random() < traffic.level(second):
            yield pcap.EPOCH + round(second * pcap.SECOND)


def make_capture(path: Path) -> list[tuple[int, Traffic]]:
    """Returns each packet's time and class. Its index there is its number."""
    rng = random.Random(1)
    offered = sorted(((time_ns, traffic) for traffic in CLASSES
                      for time_ns in arrivals(traffic, rng)), key=lambda item: item[0])
    pcap.write(path, (pcap.Packet(time_ns, traffic.frame(rng, number))
                      for number, (time_ns, traffic) in enumerate(offered)))
    return offered


def replay(weir: str, capture: Path, output: Path, *options: str) -> dict[int, int]:
    """Returns the time at which each packet left, by its number."""
    done = subprocess.run([weir, "--read", capture, "--write", output, "--seed", "1", *options],
                          capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr}demo: weir ended with status {done.returncode}")
    return {frames.number_of(packet.data): packet.time_ns for packet in pcap.read(output)}


def outcome(arrived: dict[int, int], left: dict[int, int]) -> str:
    """Loss, median delay and p99 delay, as three columns."""
    delays = sorted(left[number] - arrived[number] for number in arrived if number in left)
    columns = [f"{1 - len(delays) / len(arrived):.1%}"]
    for share in (0.5, 0.99):
        rank = math.ceil(share * len(delays))
        columns.append(f"{delays[rank - 1] / pcap.MS:.1f} ms" if delays else "-")
    return "".join(f"{column:>10}" for column in columns)


def main(weir: str, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    capture, report, fifo = folder / "flood.pcap", folder / "report.html", folder / "fifo.conf"
    offered = make_capture(capture)
    fifo.write_text(FIFO)
    options = ("--rate", RATE, "--keep", "8")
    runs = (replay(weir, capture, folder / "fifo.pcap", "-c", str(fifo)),
            replay(weir, capture, folder / "weir.pcap", *options, "--report", str(report)))

    print(f"\n{LIGHT_FLOWS} light flows share a {RATE} link with a flood of three times its rate.")
    print(f"The FIFO holds {FIFO_PACKETS} packets and drops its oldest;"
          f" weir runs with {' '.join(options)}.\n")
    print(" " * 20 + "".join(f"    {f' {title} ':-^26}" for title in ("plain FIFO", "weir")))
    print(f"{'class':12}{'packets':>8}" + f"{'loss':>10}{'p50':>10}{'p99':>10}" * 2)
    for traffic in CLASSES:
        arrived = {number: time_ns for number, (time_ns, owner) in enumerate(offered)
                   if owner is traffic}
        print(f"{traffic.name:12}{len(arrived):8}" + "".join(outcome(arrived, run) for run in runs))
    print("\np50 and p99 are percentiles of the delay of the packets that arrived.")
    print(f"Open {report} for the charts. The captures are beside it.")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
