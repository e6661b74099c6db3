# SPDX-License-Identifier: BSD-3-Clause
"""Real TCP and ping through the default pipeline. These time things, so they need a quiet machine.

With -s, they print what they measured.
"""

import re
import signal
import statistics

import pytest

import frames
import harness
import offers
import pcap
import traffic
from wire import CLIENT_IP, SERVER_IP

pytestmark = pytest.mark.slow

MBIT = 10
SECONDS = 8

# What TCP with timestamps can deliver of a link that carries full frames.
GOODPUT_MBIT = MBIT * 1448 / (1514 + offers.OVERHEAD_BYTES)


def tcp_and_ping(wire):
    """Returns TCP's goodput in Mbit/s and the 99th percentile of ping's round trips in ms."""
    ping = wire.client.start("ping", "-n", "-i", "0.02", SERVER_IP)
    result = wire.iperf3("--time", SECONDS, "--congestion", "cubic", "--get-server-output")
    ping.send_signal(signal.SIGINT)
    round_trips_ms = [float(ms) for ms in re.findall(r"time=([\d.]+)", ping.stdout.read())]
    # Not the total: its time runs until the end is announced, on a connection that a flood delays.
    seconds = re.findall(r"([\d.]+) ([KM]?)bits/sec", result["server_output_text"])[1:SECONDS]
    assert len(seconds) == SECONDS - 1
    mbit = statistics.mean(float(rate) * {"": 1e-6, "K": 1e-3, "M": 1}[unit]
                           for rate, unit in seconds)
    p99_ms = harness.percentile(round_trips_ms, 99)
    print(f"\nTCP {mbit:.2f} Mbit/s, ping p99 {p99_ms:.2f} ms", end="")
    return mbit, p99_ms


def test_tcp_alone_fills_the_link_and_delays_no_ping(wire, live):
    live(*wire.inline, "--rate", f"{MBIT}mbit", prefix=wire.middle.prefix)
    mbit, p99_ms = tcp_and_ping(wire)
    assert mbit >= 0.9 * MBIT
    assert p99_ms < 5


def from_tcps_own_host():
    return ((CLIENT_IP, port) for _, port in traffic.one_flow())


@pytest.mark.parametrize("sources, fair_share", [
    (from_tcps_own_host, 0.5), (traffic.one_flow, 0.5), (traffic.many_ports, 0.5),
    (traffic.random_sources, 0.5)])
def test_tcp_gets_its_fair_share_beside_a_flood(wire, live, tmp_path, sources, fair_share):
    """The flood is for an address that the server does not have, so nothing answers it."""
    pps = 3 * traffic.link_pps(MBIT)
    made = (frames.udp(src, sport=sport, size=traffic.FRAME_BYTES)
            for _, (src, sport) in zip(range(int(pps * (SECONDS + 12))), sources()))
    capture = pcap.write(tmp_path / "flood.pcap", pcap.paced(made, pps))
    weir = live(*wire.inline, "--rate", f"{MBIT}mbit", prefix=wire.middle.prefix)
    flood = wire.client.start("tcpreplay", "--quiet", "--timer=nano", "--intf1=c0", capture)
    weir.wait_for_stats(lambda stats: stats["held"] > 500 or stats["dropped"]["triaged"] > 500,
                        "the flood to queue")
    mbit, _ = tcp_and_ping(wire)
    assert flood.poll() is None, "the flood ended before the measurement"
    assert mbit >= 0.9 * fair_share * GOODPUT_MBIT
