# SPDX-License-Identifier: BSD-3-Clause
"""The honest traffic that comes in to a small site. Every parameter follows from a seed."""

import itertools
import random
from typing import Callable, Iterator, NamedTuple

from frames import ACK, FIN, SYN, TCP, UDP
from offers import DONT_FRAGMENT, ICMP, PSH, Header, Offer

ESTABLISHED, CONNECTIONS, SYNS = "established flows", "new connections", "lone SYNs"
QUERIES, ANSWERS, LATE = "DNS queries", "answers", "late flows"
FRESH = (CONNECTIONS, SYNS, QUERIES, ANSWERS)
KINDS = (ESTABLISHED, *FRESH, LATE)

IPV6_SHARE = 0.15


class System(NamedTuple):
    """What an operating system puts in a SYN."""

    ttl: int
    window: int
    syn_bytes: int
    tcp_bytes: int  # in later packets


SYSTEMS = (System(64, 64240, 40, 32), System(64, 65535, 44, 32), System(128, 64240, 32, 20),
           System(64, 29200, 40, 32), System(128, 8192, 32, 20), System(255, 4128, 24, 20))


class Host(NamedTuple):
    address: bytes
    ttl: int
    system: System


def zipf_weights(n: int) -> list[float]:
    return list(itertools.accumulate(1 / rank for rank in range(1, n + 1)))


class Site:
    """A link, the servers behind it, and the networks that their clients come from."""

    def __init__(self, seed: int) -> None:
        self.rng = rng = random.Random(seed)
        self.mbit = rng.randint(4, 20)
        self.link_bytes = self.mbit * 1e6 / 8
        self.honest_bytes = rng.uniform(0.4, 0.6) * self.link_bytes
        self._nets = [(self.any_address(False)[:2], self.any_address(True)[:4], rng.randint(4, 22))
                      for _ in range(rng.randint(200, 600))]
        self._net_weights = zipf_weights(len(self._nets))
        self._servers = rng.sample(range(1, 255), rng.randint(6, 24))
        self._server_weights = zipf_weights(len(self._servers))
        self._system_weights = zipf_weights(len(SYSTEMS))
        self.victim = rng.choice(self._servers[:3])
        self.regulars: list[Header] = []  # a packet of each established flow

    def any_address(self, ipv6: bool) -> bytes:
        if ipv6:
            return bytes([self.rng.choice((0x20, 0x24, 0x26, 0x2A))]) + self.rng.randbytes(15)
        return bytes([self.rng.randint(1, 223)]) + self.rng.randbytes(3)

    def server(self, client: bytes, number: int | None = None) -> bytes:
        """An address of the same family as the client's."""
        if number is None:
            number = self.rng.choices(self._servers, cum_weights=self._server_weights)[0]
        prefix = bytes([192, 0, 2]) if len(client) == 4 else bytes.fromhex("20010db8") + bytes(11)
        return prefix + bytes([number])

    def system(self) -> System:
        return self.rng.choices(SYSTEMS, cum_weights=self._system_weights)[0]

    def client(self) -> Host:
        """Most come from the usual networks, and one in five from anywhere."""
        rng, system = self.rng, self.system()
        ipv6 = rng.random() < IPV6_SHARE
        net4, net6, hops = rng.choices(self._nets, cum_weights=self._net_weights)[0]
        address = net6 + rng.randbytes(12) if ipv6 else net4 + rng.randbytes(2)
        if rng.random() < 0.2:
            address, hops = self.any_address(ipv6), rng.randint(4, 25)
        return Host(address, system.ttl - hops, system)

    def port(self) -> int:
        return self.rng.randint(32768, 65535)

    def times(self, per_second: float, start: float, end: float) -> Iterator[float]:
        while (start := start + self.rng.expovariate(per_second)) < end:
            yield start

    def syn(self, host: Host) -> Header:
        system = host.system
        return Header(host.address, self.server(host.address), TCP, self.port(),
                      self.rng.choice((443, 443, 443, 80, 22, 25)), max(60, 34 + system.syn_bytes),
                      host.ttl, SYN, system.window, system.syn_bytes, DONT_FRAGMENT)

    def after_syn(self, host: Host, syn: Header) -> Header:
        """A bare acknowledgement."""
        tcp_bytes = host.system.tcp_bytes
        return syn._replace(flags=ACK, length=max(60, 34 + tcp_bytes), tcp_bytes=tcp_bytes,
                            window=self.rng.choice((502, 1026, 2048, self.rng.randint(200, 9000))))

    def connection(self, second: float, kind: str = CONNECTIONS) -> list[Offer]:
        """The client's half of one that sends a little and ends."""
        rng, host = self.rng, self.client()
        syn = self.syn(host)
        ack, round_trip = self.after_syn(host, syn), rng.uniform(0.01, 0.1)
        data = [ack._replace(flags=rng.choice((ACK, ACK | PSH)), length=rng.choice(
            (1514, 1514, ack.length, rng.randint(100, 1400)))) for _ in range(rng.randint(3, 24))]
        offers = [Offer(second, kind, syn)]
        second += round_trip
        for header in (ack, *data, ack._replace(flags=ACK | FIN)):
            offers.append(Offer(second, kind, header))
            second += rng.expovariate(1.5 / round_trip)
        return offers

    def query(self) -> Header:
        host = self.client()
        return Header(host.address, self.server(host.address, self._servers[1]), UDP,
                      self.rng.randint(1024, 65535), 53, self.rng.randint(70, 110), host.ttl,
                      fragment=self.rng.choice((0, DONT_FRAGMENT)))

    def answer(self) -> Header:
        """To one of the site's own DNS or NTP queries, or pings."""
        rng, host = self.rng, self.client()
        proto, sport, length = rng.choice(
            (*[(UDP, 53, rng.randint(90, 520))] * 4, (UDP, 123, 90), (ICMP, 0, 98)))
        return Header(host.address, self.server(host.address), proto, sport, self.port(), length,
                      host.ttl)

    def long_flow(self, bytes_a_second: float, start: float, end: float, kind: str) -> list[Offer]:
        """An upload, the acknowledgements of a download, a call or a video."""
        rng, host = self.rng, self.client()
        header = self.after_syn(host, self.syn(host))
        shape = rng.choices(("upload", "download", "call", "video"), (5, 2, 1, 2))[0]
        if shape in ("call", "video"):
            header = header._replace(proto=UDP, dport=rng.choice((443, 3478, self.port())),
                                     dscp=rng.choice((0, 0, 34, 46)))
        lengths = {"upload": [1514] * 3 + [rng.randint(200, 1400)],
                   "download": [header.length] * 4 + [rng.randint(100, 900)],
                   "call": [rng.randint(120, 260)],
                   "video": [rng.randint(700, 1300) for _ in range(8)]}[shape]
        headers = [header._replace(length=length) for length in lengths]
        pps = bytes_a_second * len(headers) / sum(each.wire_bytes for each in headers)
        if kind == ESTABLISHED:
            self.regulars.append(header)
        return [Offer(second, kind, rng.choice(headers)) for second in self.times(pps, start, end)]

    def single(self, kind: str, make: Callable[[], Header]) -> Callable[[float], list[Offer]]:
        return lambda second: [Offer(second, kind, make())]

    def stream(self, make: Callable[[float], list[Offer]], bytes_a_second: float, start: float,
               end: float) -> list[Offer]:
        """Visits at random times, cut off at the end."""
        mean_bytes = sum(offer.header.wire_bytes for _ in range(200) for offer in make(0)) / 200
        return [offer for second in self.times(bytes_a_second / mean_bytes, start, end)
                for offer in make(second) if offer.second < end]

    def honest(self, flood_start: float, end: float) -> list[Offer]:
        rng, total = self.rng, self.honest_bytes
        weights = [rng.lognormvariate(0, 0.7) for _ in range(rng.randint(25, 60))]
        offers = [offer for weight in weights for offer in
                  self.long_flow(0.66 * total * weight / sum(weights), 0, end, ESTABLISHED)]
        offers += self.stream(self.connection, 0.27 * total, 0, end)
        for make, share in ((self.single(SYNS, lambda: self.syn(self.client())), 0.007),
                            (self.single(QUERIES, self.query), 0.02),
                            (self.single(ANSWERS, self.answer), 0.03)):
            offers += self.stream(make, share * total, 0, end)
        for _ in range(3):
            offers += self.long_flow(0.012 * total, flood_start + rng.uniform(0.3, 2), end, LATE)
        return offers
