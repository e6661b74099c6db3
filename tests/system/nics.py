# SPDX-License-Identifier: BSD-3-Clause
"""Runs weir between mock NICs (mock_nic/), which have the habits of real drivers.

    weir, (left, right) = nics.start(live, tmp_path, {}, {"speed": 10}, options=["--keep", 4])
    left.play(pcap.paced(offered, 2000))
    sent = right.wait_for_sent(100)

| Habit | Default | Meaning |
|---|---|---|
| driver | net_mock | The name that it reports |
| speed | 0 | Mbit/s, at which the tx ring drains. At 0 it is unknown, and frames leave at once. |
| speed_capa, late_link | 1G, 0 | With late_link, the link is down until the device starts. |
| max_mtu, max_rx_pktlen | 9702, 9728 | The limits that it reports |
| overhead | 26 | What it really receives beyond its MTU, with the checksum |
| hidden_mtu | none | It does not start with a larger MTU. |
| needs_set_mtu | 0 | Only rte_eth_dev_set_mtu changes its MTU. |
| min_txd, max_txd, min_rxd | 64, 4096, 64 | Limits of its rings, in steps of 32 |
| max_segs | 8 | The longest chain that it sends |
| rx_step | 4 | It rounds an rx request down to a multiple of this. |
| promisc, unicast_only | 1, 0 | Whether it can be promiscuous, and if that leaves multicast out |
| can_reset | 1 | At 0, stopping and starting it serves instead. |
| watchdog | 0 | It raises the reset event from an rte_timer. |
| keeps_stats | 0 | Its counters can be read when it is dead, and last through a reset. |
| rss, table | 0, 128 | The hash functions that it offers, and the size of its table |
| late_table | 0 | It gives that size only once it has started. |
| fixed_table, fixed_key, hides_key | 0 | It silently ignores either, or cannot read its key back. |
| snap | 65535 | How much of each sent frame it records |

| Command | Effect |
|---|---|
| speed N, cable 0/1 | Change the link |
| die | It stops, and raises RTE_ETH_EVENT_INTR_RESET. |
| fail N | The next N resets fail. |
| hang 0/1, hang-reset 0/1 | Every mailbox call blocks, or only the reset. |
| trap 0/1 | An lcore that enters a burst stays there. |
"""

import json
import os

import harness
import pcap

_IPV4, _IPV4_FRAGMENT, _IPV4_TCP, _IPV4_UDP, _IPV4_OTHER = (1 << bit for bit in (2, 3, 4, 5, 7))


def _and_ipv6(functions):
    return functions | functions << 6


RSS_USUAL = _and_ipv6(_IPV4 | _IPV4_TCP | _IPV4_UDP)

# The habits of drivers, from their sources.
I40E = {"rss": _and_ipv6(_IPV4_FRAGMENT | _IPV4_TCP | _IPV4_UDP | _IPV4_OTHER), "table": 512,
        "rx_step": 8}
IAVF = {"unicast_only": 1, "rss": RSS_USUAL, "table": 64, "rx_step": 8}
IXGBE = {"overhead": 18, "max_mtu": 15854, "max_rx_pktlen": 15872, "rss": RSS_USUAL}
IXGBEVF = {"overhead": 18, "max_mtu": 9710, "promisc": 0, "hidden_mtu": 1500}
IGB = {"overhead": 22, "max_mtu": 16361, "max_rx_pktlen": 16383}
IGBVF = {**IGB, "can_reset": 0}
ENA = {"overhead": 18, "max_mtu": 9216, "max_rx_pktlen": 9234, "promisc": 0, "needs_set_mtu": 1,
       "watchdog": 1}
GVE = {"overhead": 18, "max_mtu": 1460, "max_rx_pktlen": 1474, "needs_set_mtu": 1}
VIRTIO = {"driver": "net_virtio", "overhead": 22, "max_mtu": 9698}
VMXNET3 = {"driver": "net_vmxnet3", "overhead": 22, "max_mtu": 9000, "max_rx_pktlen": 16384,
           "min_txd": 512, "rss": _and_ipv6(_IPV4 | _IPV4_TCP), "table": 64, "late_table": 1,
           "hides_key": 1}

ENV = {**os.environ, "LD_PRELOAD": str(harness.BUILD / "tests/system/mock_nic.so"),
       "ASAN_OPTIONS": "verify_asan_link_order=0"}


class Nic:
    def __init__(self, folder, number, habits):
        self.folder = folder / harness.unique_name("nic")
        self.folder.mkdir()
        self.vdev = ",".join([f"net_mock{number}", f"folder={self.folder}",
                              *(f"{habit}={value}" for habit, value in habits.items())])
        self.weir = None

    def do(self, command):
        """Carries out a command, and returns the device's state after it."""
        def done():
            assert self.weir.process.poll() is None, f"weir has ended\n{self.weir.stderr}"
            return not (self.folder / "command").exists()

        (self.folder / "writing").write_text(command)
        (self.folder / "writing").rename(self.folder / "command")
        harness.wait_for(done, f"the mock to do {command!r}")
        return json.loads((self.folder / "state").read_text())

    def state(self):
        return self.do("state")

    def wait_for(self, key):
        return harness.wait_for(lambda: (state := self.state())[key] and state, key)

    def offer(self, frames):
        """The frames arrive as fast as the rx ring has room for them."""
        self.do(f"offer {pcap.write(self.folder / 'in.pcap', pcap.paced(frames, 1000))}")

    def play(self, packets):
        """The pcap.Packets arrive by their times, from now on. A full ring misses them."""
        self.do(f"play {pcap.write(self.folder / 'in.pcap', packets)}")

    def sent(self):
        """Each has the time at which it starts on the wire, by the clock of the last play()."""
        whole = self.state()["sent_file_bytes"] if self.weir.process.poll() is None else None
        return pcap.parse((self.folder / "sent.pcap").read_bytes()[:whole])

    def wait_for_sent(self, count):
        harness.wait_for(lambda: self.state()["sent"] >= count, f"{count} frames to be sent")
        return self.sent()


def start(live, folder, *habits, options=(), lcores=2, **more):
    """Starts weir with a port for each dictionary of habits. Returns it and the Nics."""
    ports = [Nic(folder, number, own) for number, own in enumerate(habits)]
    weir = live(*harness.eal(*(port.vdev for port in ports), lcores=lcores), *options,
                **{"env": ENV, **more})
    for port in ports:
        port.weir = weir
    return weir, ports
