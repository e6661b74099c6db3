# SPDX-License-Identifier: BSD-3-Clause
"""Measures the true delay behind a link that is the bottleneck, with `pace auto` and `pace off`.

The link is a mock NIC's, which records when each frame really starts on the wire. Needs root.
"""

import contextlib
import statistics
import tempfile
from pathlib import Path

import harness
import slow_links

RUNS, SECONDS = 3, 2
LINKS = [("10 Mbit/s, 128 descriptors", {"speed": 10}),
         ("100 Mbit/s, 512 descriptors", {"speed": 100, "min_txd": 512})]


def run_once(habits, pace):
    with contextlib.ExitStack() as cleanup:
        def live(*options, **more):
            weir = harness.Live(folder, options, name, **more)
            cleanup.callback(weir.close)
            weir.wait_until_ready()
            return weir

        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        name = harness.unique_name()
        cleanup.callback(harness.forget_instance, name)
        options = ["--max-age", "5ms", "-e", f"set stage tx0 pace {pace}"]
        return slow_links.overload(live, folder, habits, options, SECONDS)


def main():
    print("| Link | `pace` | Light flow lost | Its delay, ms | The flood's, ms "
          "| As weir reports it | Link used |\n|---|---|---|---|---|---|---|")
    for title, habits in LINKS:
        for pace in ("off", "auto"):
            runs = zip(*(run_once(habits, pace) for _ in range(RUNS)))
            found = slow_links.Outcome(*map(statistics.median, runs))
            print(f"| {title} | `{pace}` | {found.light_lost:.1%} | {found.light_ms:.1f} | "
                  f"{found.flood_ms:.1f} | {found.reported_ms:.1f} | {found.link_used:.1%} |")


if __name__ == "__main__":
    main()
