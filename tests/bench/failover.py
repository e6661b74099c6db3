#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Measures how long --inline or --host is silent when weir dies, hangs, restarts or is upgraded.

A frame is offered every millisecond, and the gap is the longest time between two arrivals, by
the kernel's stamps. The peer is the same wire with nothing happening to weir. Needs root.
"""

import argparse
import contextlib
import signal
import socket
import statistics
import struct
import sys
import tempfile
import threading
import time
from pathlib import Path

import frames
import harness
from wire import Cable, Wire

SO_TIMESTAMPNS = 35
SETTLE_S = 0.7
REPLUG_GOAL_MS = 2000


class Bench:
    def __init__(self, cleanup, host=False):
        self.cleanup, self.host = cleanup, host
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.wire = (Cable if host else Wire)(cleanup)
        self.name = harness.unique_name()
        cleanup.callback(harness.forget_instance, self.name)

    def start(self, *options):
        ports, place = ((["--host", "s0"], self.wire.server) if self.host else
                        (["--inline", "m0", "m1", "--driver", "xdp"], self.wire.middle))
        weir = harness.Live(self.folder, [*ports, *options], self.name, prefix=place.prefix)
        self.cleanup.callback(weir.close)
        weir.wait_until_ready()
        return weir

    def measure(self, event, backwards=False):
        """Returns the gap in ms, and the number of frames lost."""
        ends = [self.wire.client.raw("c0"), self.wire.server.raw("s0", frames.IPV4)]
        sender, receiver = ends[backwards], ends[not backwards].sock
        receiver.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        receiver.setblocking(False)
        frame, done, offered, stamps = frames.udp(), threading.Event(), [], []

        def offer():
            while not done.wait(0.001):
                sender.send(frame)
                offered.append(frame)

        thread = threading.Thread(target=offer)
        thread.start()
        try:
            time.sleep(0.1)
            event()
            time.sleep(SETTLE_S)
        finally:
            done.set()
            thread.join()
        end = time.time()
        time.sleep(0.05)
        with contextlib.suppress(BlockingIOError):
            while True:
                data, ancillary, _, _ = receiver.recvmsg(len(frame), 256)
                seconds, ns = struct.unpack("qq", ancillary[0][2])
                if data == frame:
                    stamps.append(seconds + ns / 1e9)
        gap = max(later - earlier for earlier, later in zip(stamps, [*stamps[1:], end]))
        return gap * 1000, len(offered) - len(stamps)


# Name, weir's options, what happens to it, and the longest gap allowed in ms.
EVENTS = [
    ("nothing", (), lambda weir, again: None, None),
    ("kill -9", (), lambda weir, again: weir.kill(), 10),
    ("SIGSTOP", (), lambda weir, again: weir.process.send_signal(signal.SIGSTOP), 400),
    ("the same, --stall-timeout 100ms", ("--stall-timeout", "100ms"),
     lambda weir, again: weir.process.send_signal(signal.SIGSTOP), 100),
    ("kill -9, restart", (), lambda weir, again: (weir.kill(), again()), 1000),
    ("the same, --on-failure block", ("--on-failure", "block"),
     lambda weir, again: (weir.kill(), again()), 1000),
    ("exit, restart, --on-exit bypass", ("--on-exit", "bypass"),
     lambda weir, again: (weir.stop(), again()), 1000),
]


def run_once(options, event, host):
    with contextlib.ExitStack() as cleanup:
        bench = Bench(cleanup, host)
        weir = bench.start(*options)
        return bench.measure(lambda: event(weir, lambda: bench.start(*options)))


def replug_ms():
    """From the first of the commands that bring a deleted veth back, until a frame crosses."""
    with contextlib.ExitStack() as cleanup:
        bench = Bench(cleanup)
        bench.start()
        bench.wire.middle.ip("link del m1")
        start, frame = time.monotonic(), frames.udp()
        bench.wire.plug(1)
        sender, receiver = bench.wire.client.raw("c0"), bench.wire.server.raw("s0")

        def crosses():
            sender.send(frame)
            return receiver.receive(timeout=0.001) == frame

        harness.wait_for(crosses)
        return (time.monotonic() - start) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--host", action="store_true", help="in place of --inline")
    runs, host = (args := parser.parse_args()).runs, args.host
    missed = False
    print(f"{'event':32} {'median ms':>9} {'worst ms':>9} {'goal ms':>8} {'most lost':>10}")
    for name, options, event, goal_ms in EVENTS:
        gaps, lost = zip(*(run_once(options, event, host) for _ in range(runs)))
        missed |= goal_ms is not None and max(gaps) > goal_ms
        print(f"{name:32} {statistics.median(gaps):9.0f} {max(gaps):9.0f} {goal_ms or '':>8} "
              f"{max(lost):10}", flush=True)
    if host:
        return int(missed)
    gaps = [replug_ms() for _ in range(runs)]
    print(f"{'an interface is made again':32} {statistics.median(gaps):9.0f} {max(gaps):9.0f} "
          f"{REPLUG_GOAL_MS:8}")
    return int(missed or max(gaps) > REPLUG_GOAL_MS)


if __name__ == "__main__":
    sys.exit(main())
