# SPDX-License-Identifier: BSD-3-Clause
"""Floods beside honest traffic. make(name, seed) builds one; every parameter varies by seed.

A site is calm for 8 s, and then a flood of 5 to 10 times its link joins for 4 s.
"""

import itertools
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

import offers
import pcap
from frames import ACK, SYN, TCP, UDP
from honest import Host, Site
from offers import DONT_FRAGMENT, FIRST_FRAGMENT, ICMP, LAST_FRAGMENT, Header, Offer

FLOOD, CROWD = "flood", "crowd"
CALM_SECONDS, FLOOD_SECONDS = 8, 4
BOTS = 5000
FIFO_PACKETS = 1000

Vector = Iterator[Header]


class Scenario(NamedTuple):
    mbit: int
    start: float  # of the flood
    offers: list[Offer]  # in order


class Attack:
    """The vectors, which never end, and the ways of sending them."""

    def __init__(self, site: Site, start: float) -> None:
        self.site, self.rng = site, site.rng
        self.start, self.end = start, start + FLOOD_SECONDS
        self.times_link = self.rng.uniform(5, 10)
        self.honest = site.honest(self.start, self.end)

    def hosts(self, n: int, ipv6: bool = False) -> list[Host]:
        systems = (self.site.system() for _ in range(n))
        return [Host(self.site.any_address(ipv6), system.ttl - self.rng.randint(4, 25), system)
                for system in systems]

    def victim(self, src: bytes) -> bytes:
        return self.site.server(src, self.site.victim)

    def forged(self, ipv6: bool = False) -> Iterator[bytes]:
        return (self.site.any_address(ipv6) for _ in itertools.count())

    def borrowed(self) -> Iterator[bytes]:
        """The addresses of established flows."""
        return (self.rng.choice(self.site.regulars).src for _ in itertools.count())

    def repeating(self, times: int, ipv6: bool = False) -> Vector:
        """Each forged source sends this often, in turn with some hundreds of others."""
        rng, sources = self.rng, self.forged(ipv6)
        dport, ttl = rng.choice((53, 80, 443, 27015)), rng.randint(45, 250)
        length = rng.choice((128, 512, 1000, 1400))
        while True:
            yield from times * [
                Header(src, self.victim(src), UDP, self.site.port(), dport, length, ttl)
                for src in itertools.islice(sources, rng.randint(1, 400))]

    def reflection(self, ipv6: bool = False, carpet: bool = False) -> Vector:
        """Answers from open DNS (in fragments), NTP and memcached servers."""
        rng = self.rng
        reflectors = [(host, rng.choice((53, 123, 123, 11211)))
                      for host in self.hosts(rng.randint(1000, 8000), ipv6)]
        dport = rng.choice((None, 80, 443))
        while True:
            host, sport = rng.choice(reflectors)
            victim = rng.randint(1, 254) if carpet else self.site.victim
            dst = self.site.server(host.address, victim)
            header = Header(host.address, dst, UDP, sport, dport or self.site.port(),
                            {53: 1514, 123: 482, 11211: 1442}[sport], host.ttl)
            if sport == 53:
                yield header._replace(fragment=FIRST_FRAGMENT)
                yield header._replace(fragment=LAST_FRAGMENT, length=rng.randint(400, 1500))
            else:
                yield from [header] * rng.randint(1, 4)

    def bots(self) -> list[Header]:
        """Real hosts, each with one flow."""
        rng = self.rng
        proto, dport = rng.choice(((UDP, 80), (UDP, 443), (UDP, 27015), (TCP, 443)))
        length = rng.choice((554, 1066, 1442))
        return [Header(host.address, self.victim(host.address), proto, self.site.port(), dport,
                       length, host.ttl, ACK, host.system.window, fragment=DONT_FRAGMENT)
                for host in self.hosts(BOTS)]

    def botnet(self, bots: list[Header] | None = None) -> Vector:
        bots = bots or self.bots()
        return (self.rng.choice(bots) for _ in itertools.count())

    def tcp(self, flags: int, sources: Iterator[bytes] | None = None) -> Vector:
        """As flooding tools make them, with no options."""
        rng = self.rng
        ttl, window = rng.choice((None, rng.randint(40, 250))), rng.choice((None, 512, 65535))
        dport = rng.choice((80, 443))
        for src in sources or self.forged():
            yield Header(src, self.victim(src), TCP, rng.randint(1024, 65535), dport, 60,
                         ttl or rng.randint(30, 250), flags, window or rng.getrandbits(16))

    def real_syns(self) -> Vector:
        models = [self.site.syn(host)._replace(dport=443) for host in self.hosts(1000)]
        for src in self.forged():
            yield self.rng.choice(models)._replace(src=src, dst=self.victim(src),
                                                   sport=self.site.port())

    def pings(self) -> Vector:
        length, ttl = self.rng.choice((98, 1066)), self.rng.randint(45, 250)
        return (Header(src, self.victim(src), ICMP, 0, 0, length, ttl, 8) for src in self.forged())

    def mimicry(self) -> Vector:
        """Headers drawn from honest packets, with fresh addresses."""
        while True:
            header = self.rng.choice(self.honest).header
            yield header._replace(src=self.site.any_address(len(header.src) == 16))

    def five_vectors(self) -> list[Vector]:
        vectors = [self.tcp(SYN), self.reflection(), self.botnet(), self.repeating(4), self.pings()]
        self.rng.shuffle(vectors)
        return vectors

    def send(self, vector: Vector, times_link: float | None = None, start: float | None = None,
             end: float | None = None, ramp: bool = False, kind: str = FLOOD) -> list[Offer]:
        second, end = self.start if start is None else start, end or self.end
        bytes_a_second = (times_link or self.times_link) * self.site.link_bytes
        sent = []
        for header in vector:
            level = max(0.02, (second - self.start) / FLOOD_SECONDS) if ramp else 1
            second += self.rng.expovariate(level * bytes_a_second / header.wire_bytes)
            if second >= end:
                break
            sent.append(Offer(second, kind, header))
        return sent

    def all_at_once(self) -> list[Offer]:
        return [offer for vector in self.five_vectors()
                for offer in self.send(vector, self.times_link / 5)]

    def changing(self, period: float) -> list[Offer]:
        starts = (self.start + turn * period for turn in range(round(FLOOD_SECONDS / period + 0.4)))
        return [offer for start, vector in zip(starts, itertools.cycle(self.five_vectors()))
                for offer in self.send(vector, start=start, end=min(start + period, self.end))]

    def after_visits(self, bots: list[Header]) -> list[Offer]:
        """Each bot first sends one small packet, during the calm."""
        visits = [Offer(self.rng.uniform(0, self.start - 1), FLOOD, bot._replace(length=66))
                  for bot in bots]
        return visits + self.send(self.botnet(bots))

    def senior_copies(self) -> list[Offer]:
        """Bots run slow copies of the established flows during the calm, and then speed up."""
        bots = [(self.site.any_address(len(regular.src) == 16), self.site.port(), regular.src)
                for regular in self.rng.choices(self.site.regulars, k=500)]
        headers: dict[bytes, list[Header]] = {}
        for offer in self.honest:
            headers.setdefault(offer.header.src, []).append(offer.header)
        vector = (self.rng.choice(headers[model])._replace(src=src, sport=sport)
                  for src, sport, model in iter(lambda: self.rng.choice(bots), None))
        return self.send(vector, 0.25, 0, self.start) + self.send(vector)

    def reflection_in_the_calm(self) -> list[Offer]:
        vector = self.reflection()
        return self.send(vector, 1 / 3, 0, self.start) + self.send(vector)

    def connections(self, kind: str, times_link: float) -> list[Offer]:
        """Whole ones, just like the honest ones."""
        return self.site.stream(lambda second: self.site.connection(second, kind),
                                times_link * self.site.link_bytes, self.start, self.end)

    def query_bursts(self) -> list[Offer]:
        queries = (self.site.query() for _ in itertools.count())
        return [offer for start in range(round(self.start), round(self.end))
                for offer in self.send(queries, 1.5, start, start + 0.03, kind=CROWD)]

    def recorded(self, path: Path) -> list[Offer]:
        """A capture, looped and retimed."""
        headers = (offers.header_of(packet) for packet in pcap.read(path))
        return self.send(itertools.cycle(
            header._replace(dst=self.victim(header.src)) for header in headers))


FLOODS: dict[str, Callable[[Attack], list[Offer]]] = {
    "twice": lambda a: a.send(a.repeating(2)),
    "four-times": lambda a: a.send(a.repeating(4)),
    "twenty-times": lambda a: a.send(a.repeating(20)),
    "ramp": lambda a: a.send(a.repeating(4), ramp=True),
    "repeating-ipv6": lambda a: a.send(a.repeating(4, ipv6=True)),
    "mild": lambda a: a.send(a.repeating(4), a.rng.uniform(1.3, 1.8)
                             - a.site.honest_bytes / a.site.link_bytes),
    "reflection": lambda a: a.send(a.reflection()),
    "reflection-ipv6": lambda a: a.send(a.reflection(ipv6=True)),
    "carpet": lambda a: a.send(a.reflection(carpet=True)),
    "botnet": lambda a: a.send(a.botnet()),
    "botnet-after-visits": lambda a: a.after_visits(a.bots()),
    "syn": lambda a: a.send(a.tcp(SYN)),
    "ack": lambda a: a.send(a.tcp(ACK)),
    "syn-borrowed": lambda a: a.send(a.tcp(SYN, a.borrowed())),
    "ack-borrowed": lambda a: a.send(a.tcp(ACK, a.borrowed())),
    "syn-real": lambda a: a.send(a.real_syns()),
    "changing-slowly": lambda a: a.changing(1.6),
    "changing-quickly": lambda a: a.changing(0.2),
    "five": Attack.all_at_once,
    "reflection-in-calm": Attack.reflection_in_the_calm,
    "mimicry": lambda a: a.send(a.mimicry()),
    "connections": lambda a: a.connections(FLOOD, a.times_link),
    "senior-copies": Attack.senior_copies,
    "crowd": lambda a: a.connections(CROWD, a.rng.uniform(1.5, 3)),
    "none": lambda a: [],
    "one-flow": lambda a: a.send(itertools.repeat(next(a.repeating(1)))),
    "crowd-that-fits": lambda a: a.connections(CROWD, 0.75 - a.site.honest_bytes
                                               / a.site.link_bytes),
    "bursts": Attack.query_bursts,
}


def make(name: str, seed: int, times_link: float | None = None) -> Scenario:
    """`name` is a key of FLOODS or the path of a capture. With cold- before it, no calm."""
    site = Site(seed)
    attack = Attack(site, 0 if name.startswith("cold-") else CALM_SECONDS)
    attack.times_link = times_link or attack.times_link
    name = name.removeprefix("cold-")
    flood = FLOODS[name](attack) if name in FLOODS else attack.recorded(Path(name))
    return Scenario(site.mbit, attack.start,
                    sorted(attack.honest + flood, key=lambda offer: offer.second))


def fifo_commands(mbit: int) -> list[str]:
    """What weir is compared with. No frame has a VLAN tag, so this key puts all in one queue."""
    return ["stage add in rx port 0", f"stage add fifo relieve count {FIFO_PACKETS} key vlan",
            "stage add gate valve threshold 1", f"stage add out tx port 1 rate {mbit}mbit",
            "connect in fifo gate out"]
