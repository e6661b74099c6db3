# SPDX-License-Identifier: BSD-3-Clause
"""Runs the same subscribers through weir's classes and through HTB, as qdiscs.py runs floods.

One access point is full, and under the other the plans are the limit. Of each one's subscribers
nine are busy, with one flow or fifty, over IPv4, IPv6 or both, and three are light. The first also
makes a call, and the fifth marks everything.
"""

import tempfile
from pathlib import Path

import harness
import pcap
from programs import print_table
from qdiscs import run_qdiscs
from subscribers import EF, Outcome, Traffic, addresses, nets, pipeline

KBIT = 1000
N_EACH, N_BUSY = 12, 9
PLAN_KBIT, LIGHT_KBIT = 2000, 100
ACCESS_POINTS_KBIT = [N_BUSY * 1000 + (N_EACH - N_BUSY) * LIGHT_KBIT, 40_000]
SHARES_KBIT = [1000, PLAN_KBIT]
NUMBERS = range(2 * N_EACH)
LEAVES = {"HTB and pfifo": "pfifo limit 100", "HTB and fq_codel": "fq_codel",
          "HTB and CAKE": "cake diffserv4"}


def make_traffic():
    traffic = Traffic(8)
    for number in NUMBERS:
        kind, hosts = number % N_EACH, addresses(number)
        if kind < N_BUSY:
            traffic.add(number, (hosts[:1], hosts[1:], hosts)[kind % 3], 3000 * KBIT,
                        n_flows=1 if kind & 1 else 50, tos=EF * (kind == 4))
        else:
            traffic.add(number, hosts, LIGHT_KBIT * KBIT)
        if kind == 0:
            traffic.add(("call", number), hosts[:1], 95_200, wire_bytes=238, tos=EF)
    return traffic


def weir_lines():
    return [*(f"class add ap{n} rate {kbit}kbit" for n, kbit in enumerate(ACCESS_POINTS_KBIT)),
            *(f"class add s{n} parent ap{n // N_EACH} rate {PLAN_KBIT}kbit net {nets(n)}"
              for n in NUMBERS),
            *pipeline("count 1024 codel on classes down priority dscp")]


def htb_lines(leaf):
    lines = ["qdisc add dev in root handle 1: stab overhead 24 htb"]
    for n, kbit in enumerate(ACCESS_POINTS_KBIT):
        lines.append(f"class add dev in parent 1: classid 1:{n + 1} htb rate {kbit}kbit")
    for n in NUMBERS:
        ipv4, ipv6 = nets(n).split(",")
        lines += [f"class add dev in parent 1:{n // N_EACH + 1} classid 1:{n + 100} htb rate 8kbit "
                  f"ceil {PLAN_KBIT}kbit quantum 1538",
                  f"qdisc add dev in parent 1:{n + 100} {leaf}",
                  f"filter add dev in prio 1 protocol ip flower dst_ip {ipv4} classid 1:{n + 100}",
                  f"filter add dev in prio 2 protocol ipv6 flower dst_ip {ipv6} "
                  f"classid 1:{n + 100}"]
    return lines


def judge(outcome):
    def worst_error(access_point):
        return max(abs((outcome.bps[n] + outcome.bps["call", n]) / KBIT / SHARES_KBIT[access_point]
                       - 1) for n in NUMBERS[access_point * N_EACH:][:N_BUSY])

    def loss_and_delay(names):
        loss = sum(map(outcome.lost, names)) / sum(outcome.offered[name] for name in names)
        return f"{loss:.1%}, {max(map(outcome.p95_ms, names)):.1f} ms"

    return [f"{worst_error(0):.1%}", f"{worst_error(1):.1%}",
            loss_and_delay([n for n in NUMBERS if n % N_EACH >= N_BUSY]),
            loss_and_delay([("call", 0), ("call", N_EACH)])]


def main():
    traffic = make_traffic()
    with tempfile.TemporaryDirectory() as work:
        folder = Path(work)
        capture = pcap.write(folder / "in.pcap", traffic.packets())
        outputs = {name: folder / f"{n}.pcap" for n, name in enumerate(LEAVES)}
        run_qdiscs(folder, [(capture, htb_lines(LEAVES[name]), outputs[name]) for name in LEAVES])
        own = harness.replay(folder, capture, *harness.commands(*weir_lines()))
        delivered = {"weir": own.packets,
                     **{name: pcap.read(path) for name, path in outputs.items()}}
        print_table(["Shaper", "Worst share of a full access point", "Worst plan",
                     "Light: loss, p95", "Calls: loss, p95"],
                    [[name, *judge(Outcome(traffic, packets, 2))]
                     for name, packets in delivered.items()])


if __name__ == "__main__":
    main()
