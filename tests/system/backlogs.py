# SPDX-License-Identifier: BSD-3-Clause
"""Backlogs and slow expressions on a wire, for the tests and the benchmark of edits."""

import frames

# Well within the receive ring, so that none is missed.
_BATCH = 2000


def long_match(n_ports):
    return " or ".join(f"port {3000 + 7 * n}" for n in range(n_ports))


def fill(weir, wire, count, size=64, flows=16):
    """Offers frames of several heavy flows, as fast as weir receives them."""
    sender, received = wire.client.raw("c0"), weir.stats()["received"]
    heavy = [frames.udp(src=f"10.9.{n // 250}.{n % 250 + 1}", size=size) for n in range(flows)]
    for first in range(0, count, _BATCH):
        end = min(first + _BATCH, count)
        sender.send(*(heavy[n % flows] for n in range(first, end)))
        weir.wait_for_stats(lambda stats: stats["received"] >= received + end)


def with_reliever_renamed(weir, folder):
    """Saves the configuration with `relieve0` named `newest`, and returns the file."""
    path = folder / "renamed.conf"
    path.write_text(weir.ctl("show config").stdout.replace("relieve0", "newest"))
    return path
