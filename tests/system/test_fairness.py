# SPDX-License-Identifier: BSD-3-Clause
"""Equal sources get equal shares, however many they are and however many cores serve them.

With -s, they print what they measured.
"""

import collections
import itertools
import random

import pytest

import frames
import harness
import pcap
import traffic


def address(number):
    return f"10.{100 + (number >> 16)}.{number >> 8 & 255}.{number & 255}"


def sources_of(made):
    return collections.Counter(frames.flow_of(frame).src for frame in made)


def test_among_thousands_of_sources_one_with_many_flows_gets_one_share(replay):
    """Triage would take the 3,499 for a botnet."""
    flows = [frames.udp(address(number), size=1514) for number in range(1, 3500)]
    flows += [frames.udp(address(0), sport=port, size=1514) for port in range(1000, 1200)]
    random.Random(1).shuffle(flows)
    offered = (pcap.Packet(time_ns, data[:64], len(data) - 64)
               for time_ns, data, _ in pcap.paced(flows * 120, pps=30 * len(flows)))
    result = replay(offered, "--rate", "35000pps", "-e", "set stage relieve0 triage off")
    served = collections.Counter(data[26:30] for _, data, _ in result.packets[20000:120000])
    greedy = served.pop(frames.address(address(0)))
    mean = sum(served.values()) / len(served)
    print(f"\nThe source with 200 flows gets {greedy / mean:.2f} shares", end="")
    assert len(served) == 3499
    assert 0.8 * mean <= greedy <= 1.2 * mean


@pytest.mark.parametrize("key, region_key", [
    ([], "src-ip"), (["--key", "src-ip+dst-port"], "src-ip"),
    (["--key", "connection"], "connection"), (["--key", "src-ip/24"], "src-ip/24")])
def test_nb_cores_keeps_a_source_on_one_channel_unless_that_splits_a_key(key, region_key):
    config = harness.weir("--check", "--nb-cores", 4, *key, "-e", "show config").stdout
    assert f"parallel channels0 width 4 key {region_key} shed0" in config


@pytest.mark.parametrize("most_flows", [1, 8])
@pytest.mark.unsanitized
def test_equal_sources_share_the_wire_equally_over_four_cores(wire, live, tmp_path, most_flows):
    """The frames are for an address that the server does not have, so nothing answers them."""
    rounds = ([frames.udp(address(number), sport=1000 + turn % (1 + number % most_flows),
                          size=traffic.FRAME_BYTES) for number in range(21)] for turn in range(840))
    capture = pcap.write(tmp_path / "sources.pcap",
                         pcap.paced(itertools.chain(*rounds), 3 * traffic.link_pps(10)))
    weir = live(*wire.inline, "--rate", "10mbit", "--nb-cores", 4, prefix=wire.middle.prefix)
    wire.client.start("tcpreplay", "--quiet", "--timer=nano", "--loop=6", "--intf1=c0", capture)
    weir.wait_for_stats(lambda stats: stats["held"] > 500, "the sources to queue")
    receiver = wire.server.raw("s0")
    served = sources_of(receiver.receive() for _ in range(4200))
    ratio = max(served.values()) / min(served.values())
    print(f"\nThe best-served source gets {ratio:.2f} times the worst", end="")
    assert len(served) == 21
    assert ratio <= 1.2
