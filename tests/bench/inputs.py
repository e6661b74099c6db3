# SPDX-License-Identifier: BSD-3-Clause
"""The loops of frames that the throughput benchmark feeds to every program."""

import random
import socket
from typing import Callable, NamedTuple

import frames

IMIX_BYTES = (64,) * 7 + (594,) * 4 + (1514,)


class Input(NamedTuple):
    n_frames: int
    make: Callable[[int], list[bytes]]
    spare_mbufs: int = 32768

    def shuffled(self) -> list[bytes]:
        made = self.make(self.n_frames)
        random.Random(1).shuffle(made)
        return made


def address(host):
    return f"10.{host >> 16}.{host >> 8 & 255}.{host & 255}"


def ipv4(flow, source=None, size=64):
    return frames.udp(address(flow if source is None else source), "192.0.2.1",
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


def block_list(hosts=(), n_prefixes=1_000_000):
    """These hosts, and others scattered outside 10/8: 90% single, 5% IPv4 networks and 5% IPv6."""
    rng, prefixes = random.Random(3), {address(host) for host in hosts}
    while len(prefixes) < n_prefixes:
        kind = rng.random()
        ipv4 = socket.inet_ntoa(rng.randrange(11 << 24, 224 << 24).to_bytes(4, "big"))
        ipv6 = socket.inet_ntop(socket.AF_INET6, b"\x2a" + rng.randbytes(15))
        prefixes.add(ipv4 if kind < 0.9 else
                     f"{ipv4}/{rng.choice([20, 22, 23, 24, 24, 24, 28])}" if kind < 0.95 else
                     f"{ipv6}/{rng.choice([32, 48, 64, 128])}")
    return rng.sample(sorted(prefixes), n_prefixes)


def class_tree(n_subscribers, rate):
    """Commands for the first hosts, a hundred to an access point."""
    return [*(f"class add ap{number} rate 1gbit" for number in range(n_subscribers // 100)),
            *(f"class add s{host} parent ap{host // 100} rate {rate} net {address(host)}"
              for host in range(n_subscribers))]


INPUTS = {
    "1024": Input(4096, uniform(1024)),
    "10000": Input(20000, uniform(10000), 100_000),
    "65536": Input(131072, uniform(65536)),
    "new": Input(262144, uniform(262144)),
    "zipf": Input(32768, zipf),
    "ipv6": Input(4096, uniform(1024, ipv6)),
    "imix": Input(4096, imix),
}
