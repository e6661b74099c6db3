# SPDX-License-Identifier: BSD-3-Clause
"""Measures what --host costs beside the bare stack, over a veth with its offloads on. Needs root.

The two take turns in each round. The client, the server and weir share this machine's CPUs.
"""

import argparse
import contextlib
import json
import re
import statistics
import tempfile
from pathlib import Path

import dns
import harness
from wire import SERVER_IP, Cable


def ping_us(cable, folder):
    report = cable.client.run("ping", "-n", "-c", 300, "-i", 0.003, SERVER_IP).stdout
    return 1000 * statistics.median(map(float, re.findall(r"time=([\d.]+)", report)))


def tcp_gbit(cable, folder):
    return cable.iperf3("--time", 2)["end"]["sum_received"]["bits_per_second"] / 1e9


def udp_kpps(cable, folder):
    received = cable.iperf3("--udp", "--length", 18, "--bitrate", 0, "--window", "200K",
                            "--time", 2)["end"]["sum_received"]
    return received["bytes"] / 18 / received["seconds"] / 1000


def dns_kqps(cable, folder):
    report = cable.client.run("dnsperf", "-s", SERVER_IP, "-d", folder / "queries.txt", "-c", 16,
                              "-q", 200, "-l", 2).stdout
    return float(re.search(r"Queries per second:\s+([\d.]+)", report)[1]) / 1000


CASES = [
    ("Ping, median µs", ping_us, ()),
    ("The same with `--idle-sleep off`", ping_us, ("--idle-sleep", "off")),
    ("One TCP stream in, Gbit/s", tcp_gbit, ()),
    ("Small UDP datagrams read by the server, thousands a second", udp_kpps, ()),
    ("Unbound behind the guide's valve, thousands of answers a second", dns_kqps,
     ("-c", dns.EXAMPLE)),
]


def behind_weir(cable, folder, measure, options):
    name = harness.unique_name()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(harness.forget_instance, name)
        weir = harness.Live(folder, ["--host", "s0", *options], name, prefix=cable.server.prefix)
        cleanup.callback(weir.close)
        weir.wait_until_ready()
        figure = measure(cable, folder)
        stats = weir.stop()
    assert stats["sent"] >= 300 and not stats["bypassed"], json.dumps(stats)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        cable = Cable(cleanup)
        cable.skip_arp()
        dns.start_unbound(cable, folder)
        print("| Case | Bare | With `--host` | Ratio |\n|---|---|---|---|")
        for title, measure, options in CASES:
            pairs = [(measure(cable, folder), behind_weir(cable, folder, measure, options))
                     for _ in range(rounds)]
            bare, hosted = map(statistics.median, zip(*pairs))
            ratios = sorted(second / first for first, second in pairs)
            print(f"| {title} | {bare:.3g} | {hosted:.3g} | {statistics.median(ratios):.2f} "
                  f"({ratios[0]:.2f}-{ratios[-1]:.2f}) |", flush=True)


if __name__ == "__main__":
    main()
