# SPDX-License-Identifier: BSD-3-Clause
"""The scenario of scripts/demo. Usage: demo.py WEIR FOLDER"""

import subprocess
import sys
from pathlib import Path

import floods
import honest
import offers
import pcap

SEED = 8


def replay(weir: str, capture: Path, output: Path, *options: str) -> str:
    """Returns what weir printed."""
    done = subprocess.run([weir, "--read", capture, "--write", output, "--seed", "1", *options],
                          capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr}demo: weir ended with status {done.returncode}")
    return done.stdout


def columns(outcome: offers.Outcome, kind: str) -> str:
    return f"{outcome.loss([kind]):10.1%}{outcome.delay_ms([kind], 0.99):9.0f} ms"


def main(weir: str, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    capture, report, fifo = folder / "flood.pcap", folder / "report.html", folder / "fifo.conf"
    scenario = floods.make("reflection", SEED)
    rate = f"{scenario.mbit}mbit"
    pcap.write(capture, offers.packets(scenario.offers))
    fifo.write_text("\n".join(floods.fifo_commands(scenario.mbit)) + "\n")
    replay(weir, capture, folder / "fifo.pcap", "-c", str(fifo))
    said = replay(weir, capture, folder / "weir.pcap", "--rate", rate, "--report", str(report),
                  "-e", "show floods")
    outcomes = [offers.Outcome(scenario.offers, pcap.read(folder / name), scenario.start)
                for name in ("fifo.pcap", "weir.pcap")]

    print(f"\nHonest traffic has a link of {rate} to itself for {floods.CALM_SECONDS} s. Then a "
          f"reflection flood\njoins it for {floods.FLOOD_SECONDS} s. weir is told nothing but the "
          "rate. During the flood:\n")
    print(" " * 26 + "".join(f"    {f' {title} ':-^18}" for title in ("plain FIFO", "weir")))
    print(f"{'traffic':18}{'packets':>8}" + f"{'lost':>10}{'p99 delay':>12}" * 2)
    for kind in (*honest.KINDS, floods.FLOOD):
        print(f"{kind:18}{outcomes[0].count([kind]):8}"
              + "".join(columns(outcome, kind) for outcome in outcomes))
    print("\nWhat `show floods` says:\n")
    print(said[:said.index("\nFLOOD: ")])
    print(f"\nOpen {report} for the charts. The captures are beside it.")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
