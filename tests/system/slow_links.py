# SPDX-License-Identifier: BSD-3-Clause
"""A flood beside a light flow, into a mock NIC whose link is the bottleneck."""

import statistics
from typing import NamedTuple

import frames
import harness
import nics
import pcap

FRAME_BYTES = 1514
FLOOD_PORT, LIGHT_PORT = 1, 2


def line_rate_pps(mbit):
    return mbit * 1e6 / 8 / (FRAME_BYTES + 24)


class Outcome(NamedTuple):
    light_lost: float
    light_ms: float  # the median from arrival to the true start on the wire
    flood_ms: float
    reported_ms: float  # the median that weir gives
    link_used: float


def overload(live, folder, habits, options, seconds, times=3):
    """Judges the second half of the run."""
    weir, (source, link) = nics.start(live, folder, {"speed": 10000}, {**habits, "snap": 2000},
                                      options=options)
    pps = line_rate_pps(habits["speed"])
    n, every = int(times * pps * seconds), 10 * times
    offered = [pcap.Packet(int(i * 1e9 / times / pps), frames.udp(
        f"10.0.0.{port}", sport=port, number=i, size=FRAME_BYTES))
        for i in range(n) for port in [FLOOD_PORT if i % every else LIGHT_PORT]]
    source.play(offered)
    stats = weir.wait_for_stats(
        lambda stats: stats["received"] + stats["missed"] == n and not stats["held"])
    late = [(number, packet.time_ns) for packet in link.wait_for_sent(stats["sent"])
            if (number := frames.number_of(packet.data)) >= n // 2]
    delays = {light: [(time_ns - offered[number].time_ns) / 1e6 for number, time_ns in late
                      if light == (number % every == 0)] for light in (False, True)}
    weir.stop()
    return Outcome(1 - len(delays[True]) / len(range(-(-(n // 2) // every) * every, n, every)),
                   statistics.median(delays[True]), statistics.median(delays[False]),
                   harness.stage(stats, "tx0")["delay"]["p50_ns"] / 1e6,
                   (len(late) - 1) / pps / ((late[-1][1] - late[0][1]) / 1e9))
