#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Times a change of fraction from the start of `weirctl --fleet` to the last member's map.

The peer is the same command alone, which ends when the server has acknowledged the write.
Needs root and nats-server.
"""

import argparse
import contextlib
import ctypes
import mmap
import os
import random
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness
import nats

GOAL_S = 1


def shed_word(instance):
    pin = bytes(harness.PINS / instance / "shed")
    fd = ctypes.CDLL("libbpf.so.1").bpf_obj_get(pin)
    assert fd >= 0, f"cannot open {pin}"
    try:
        return mmap.mmap(fd, 8)
    finally:
        os.close(fd)


def running_weir(cleanup, folder):
    name = harness.unique_name()
    cleanup.callback(harness.forget_instance, name)
    weir = harness.Live(folder, [*harness.eal("net_ring0"), "--idle-sleep"], name)
    cleanup.callback(weir.close)
    weir.wait_until_ready()
    return name


def one_change(url, words, ppm):
    """Seconds until the command has ended, and until every map has the value."""
    ended = arrived = None
    start = time.monotonic()
    command = subprocess.Popen([harness.WEIRCTL, "--fleet", url, f"set shed default {ppm / 1e6:f}"])
    while not (ended and arrived):
        time.sleep(0.0005)
        words = [word for word in words if struct.unpack_from("=i", word)[0] != ppm]
        elapsed = time.monotonic() - start
        assert elapsed < harness.TIMEOUT_S, f"{len(words)} members never got the change"
        if not arrived and not words:
            arrived = elapsed
        if not ended and command.poll() is not None:
            assert command.returncode == 0
            ended = elapsed
    return ended, arrived


def measure(members, weirs, changes):
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        url = nats.Server(cleanup, folder).start().url
        names = [running_weir(cleanup, folder) for _ in range(weirs)] + [None] * (members - weirs)
        agents = [nats.Agent(cleanup, folder, url, name=name).start() for name in names]
        words = [shed_word(agent.joined().name) for agent in agents]
        times = []
        for ppm in range(1, changes + 1):
            time.sleep(random.uniform(0, 0.1))  # out of step with the agents' own periods
            times.append(one_change(url, words, ppm))
        return zip(*times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--changes", type=int, default=300)
    changes = parser.parse_args().changes
    print("agents  running weirs  p50 ms  p99 ms  max ms  command alone, p50 ms  ratio")
    met = True
    for members in 3, 200:
        alone, arrived = measure(members, 3, changes)
        p50, p99, top, peer = (1000 * harness.percentile(values, percent) for values, percent in
                               [(arrived, 50), (arrived, 99), (arrived, 100), (alone, 50)])
        print(f"{members:6}  {3:13}  {p50:6.1f}  {p99:6.1f}  {top:6.1f}  {peer:21.1f}  "
              f"{p50 / peer:5.2f}", flush=True)
        met &= p99 <= 1000 * GOAL_S
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
