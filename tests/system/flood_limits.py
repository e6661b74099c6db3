# SPDX-License-Identifier: BSD-3-Clause
"""What the default pipeline must achieve in each scenario of scripts/lib/floods.py.

Losses are in per cent of the honest packets that are offered during the flood, delays in ms, and
each is the mean over some seeds.
"""

import collections
import statistics

import floods
import harness
import honest
import offers
import pcap

CLASSES = {"all": honest.KINDS, "established": [honest.ESTABLISHED], "fresh": honest.FRESH,
           "syns": [honest.SYNS], "queries": [honest.QUERIES], "answers": [honest.ANSWERS],
           "late": [honest.LATE], "crowd": [floods.CROWD]}


def fifo(margin):
    """A limit that lies this far above the same figure of a FIFO."""
    return lambda figure: figure + margin


REPEATING = {"all": 2, "established": 2, "fresh": 1, "p99": 100}
BOTNET = {"all": 3, "established": 4, "fresh": 4, "syns": 5, "p99": 150}
RECORDED = BOTNET
LIMITS = {
    **dict.fromkeys(["twice", "four-times", "twenty-times", "ramp", "repeating-ipv6", "reflection",
                     "reflection-ipv6"], REPEATING),
    "carpet": {**REPEATING, "p99": 200},
    "mild": {"all": 3, "established": 4, "fresh": 1, "p99": 300},
    **dict.fromkeys(["botnet", "botnet-after-visits", "syn", "ack", "syn-borrowed", "ack-borrowed",
                     "changing-slowly", "changing-quickly"], BOTNET),
    "syn-real": {**BOTNET, "syns": 15},
    "five": {**BOTNET, "all": 6, "fresh": 5},
    "cold-syn": {**BOTNET, "all": 4, "fresh": 5, "syns": 8},
    "cold-botnet": {**BOTNET, "all": 6, "fresh": 8},
    "cold-reflection": {"all": 15, "fresh": 8, "p99": 100},
    "cold-mimicry": {"all": 26, "established": 6, "syns": fifo(3), "queries": fifo(3), "p99": 100},
    "reflection-in-calm": {"all": 15, "fresh": 8, "p99": 600},
    "mimicry": {"all": 13, "established": 1, "syns": 50, "queries": 50, "p99": 100},
    "connections": {"all": 45, "established": 1, "syns": fifo(0), "queries": fifo(0), "p99": 100},
    "senior-copies": {"established": fifo(0)},
    "crowd": {"all": 17, "established": 1, "crowd": fifo(22), "broken": fifo(2), "p99": 100,
              "idle": 2},
    "none": {"all": 0, "p99": 5, "idle": 100},
    "one-flow": {"all": 0, "p99": 10},
    "crowd-that-fits": {"all": 0.5, "crowd": 0.5, "p99": 100, "idle": 100},
    "bursts": {"all": 0.5, "crowd": 0.5, "p99": 100, "idle": 100},
}


def fifo_options(mbit):
    return harness.commands(*floods.fifo_commands(mbit))


def broken_connections(scenario, delivered):
    """The share of the crowd's sources that lost a packet."""
    arrived = {offers.number_of(packet.data) for packet in delivered}
    whole = collections.defaultdict(lambda: True)
    for number, offer in enumerate(scenario.offers):
        if offer.kind == floods.CROWD:
            whole[offer.header.src] &= number in arrived
    return 1 - statistics.mean(whole.values())


def figures(scenario, delivered):
    outcome = offers.Outcome(scenario.offers, delivered, scenario.start)
    found = {name: 100 * outcome.loss(kinds) for name, kinds in CLASSES.items()
             if outcome.count(kinds)}
    if "crowd" in found:
        found["broken"] = 100 * broken_connections(scenario, delivered)
    # A flood that builds up takes a moment to fill the link.
    overloaded = offers.Outcome(scenario.offers, delivered, scenario.start + 1)
    return {**found, "p99": outcome.delay_ms(honest.KINDS, 0.99),
            "idle": 100 * (1 - overloaded.link_use(scenario.mbit))}


def measure(folder, name, seeds, contenders):
    """The mean figures of each contender, which is a function from the link's rate to options."""
    runs = collections.defaultdict(list)
    for seed in seeds:
        scenario = floods.make(name, seed)
        capture = pcap.write(folder / "scenario.pcap", offers.packets(scenario.offers))
        for contender, options in contenders.items():
            result = harness.replay(folder, capture, "--seed", seed, *options(scenario.mbit))
            runs[contender].append(figures(scenario, result.packets))
            result.paths[0].unlink()
    return {contender: {key: statistics.mean(run[key] for run in own) for key in own[0]}
            for contender, own in runs.items()}


def default_options(mbit):
    return ["--rate", f"{mbit}mbit"]


def misses(limits, own, of_fifo):
    """Each figure that is over its limit, with both."""
    limits = {key: limit(of_fifo[key]) if callable(limit) else limit
              for key, limit in {"idle": 1, **limits}.items()}
    return {key: (own[key], limit) for key, limit in limits.items() if own[key] > limit}
