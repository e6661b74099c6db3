# SPDX-License-Identifier: BSD-3-Clause
"""The loops of frames that the throughput benchmark feeds to every program."""

import random
from typing import Callable, NamedTuple

import frames

IMIX_BYTES = (64,) * 7 + (594,) * 4 + (1514,)


class Input(NamedTuple):
    n_frames: int
    make: Callable[[int], list[bytes]]

    def shuffled(self) -> list[bytes]:
        made = self.make(self.n_frames)
        random.Random(1).shuffle(made)
        return made


def ipv4(flow, source=None, size=64):
    host = flow if source is None else source
    return frames.udp(f"10.{host >> 16}.{host >> 8 & 255}.{host & 255}", "192.0.2.1",
                      20000 + flow % 30011, 2000, size=size)


def ipv6(flow):
    return frames.udp(f"2001:db8:{flow:x}::1", "2001:db8:ffff::1", 20000 + flow, 2000)


def uniform(n_flows, make=ipv4):
    """Flows of equal rate, each from a source of its own."""
    return lambda n_frames: [make(flow) for flow in range(n_flows)] * (n_frames // n_flows)


def imix(n_frames):
    sizes = random.Random(2)
    return [ipv4(i % 1024, size=sizes.choice(IMIX_BYTES)) for i in range(n_frames)]


def zipf(n_frames, n_flows=4096, flows_a_source=4):
    """Every flow appears, and the other frames fall on flow k in proportion to 1/k."""
    rng = random.Random(2)
    sources = rng.sample(range(n_flows), n_flows)
    flows = [ipv4(flow, sources[flow] // flows_a_source) for flow in range(n_flows)]
    weights = [1 / rank for rank in range(1, n_flows + 1)]
    return flows + rng.choices(flows, weights, k=n_frames - n_flows)


INPUTS = {
    "1024": Input(4096, uniform(1024)),
    "65536": Input(131072, uniform(65536)),
    "new": Input(262144, uniform(262144)),
    "zipf": Input(32768, zipf),
    "ipv6": Input(4096, uniform(1024, ipv6)),
    "imix": Input(4096, imix),
}
