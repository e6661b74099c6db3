# SPDX-License-Identifier: BSD-3-Clause
"""--host under Debian's own kernel and systemd, on a virtio NIC with offloads and two queues."""

import json
import shutil

import pytest

import dns
import harness
import vm
from test_guest import BOOT_SYSTEMD
from wire import CLIENT_IP, SERVER_IP, SERVER_MAC, Cable, Namespace

pytestmark = [pytest.mark.slow, pytest.mark.root,
              pytest.mark.skipif(not shutil.which("qemu-system-x86_64"),
                                 reason="needs qemu: run `scripts/setup vm`")]

CAPACITY = 100  # answers a second; the emulated CPU must have time for ten times as many

# Each of the client's ports asks only once a second, so it is the address that must become known.
SCALED_DOWN = ("s/threshold 256/threshold 8/; s/max-age 20ms/max-age 200ms/; "
               "s/key flow fair src-ip/key src-ip/")


class GuestCable(Cable):
    """The client's c0 is the tap of the guest's NIC."""

    def __init__(self, cleanup):
        self.client = Namespace(cleanup)
        self.client.ip("tuntap add c0 mode tap multi_queue vnet_hdr",
                       f"address add {CLIENT_IP}/24 dev c0", "link set c0 up")


@pytest.fixture
def machine(cleanup, tmp_path):
    cable = GuestCable(cleanup)
    nic = ["-netdev", "tap,id=n,ifname=c0,script=no,downscript=no,queues=2", "-device",
           f"virtio-net-pci,netdev=n,mq=on,vectors=6,mac={SERVER_MAC},romfile="]
    with vm.guest(tmp_path, qemu_args=nic, prefix=cable.client.prefix, timeout_s=1200) as guest:
        guest(f"""modprobe -a virtio_net overlay tun
                  ip address add {SERVER_IP}/24 dev eth0
                  ip link set eth0 up; ip link set lo up; ip {dns.ROUTE_BACK}""")
        yield cable, guest


def test_unbound_in_a_guest_is_protected_by_the_service(machine, tmp_path):
    def service(script):
        return guest(f"nsenter --target {systemd} --mount --pid --root --wd bash -eu <<'END'\n"
                     f"trap 'journalctl --no-pager -u weir@a | tail' ERR\n{script}\nEND")

    def stats():
        return json.loads(service("weirctl --name a --json show stats"))

    def ask_in_flood(title):
        flood = dns.start_flood(cable.client, "c0", tmp_path, 10 * CAPACITY, 40)
        outcome = dns.ask(cable.client, tmp_path, outstanding=5000, qps=20, seconds=20)
        print(f"\n{title}: {outcome}", end="")
        assert flood.poll() is None
        flood.kill()
        return outcome

    cable, guest = machine
    dns.write_files(tmp_path)
    setup = "ip -br link; ip route; tc qdisc; ethtool -k eth0"
    found = guest(setup)
    assert "generic-receive-offload: on" in found and "Combined:\t2" in guest("ethtool -l eth0")
    guest(f"""LD_PRELOAD={harness.BUILD}/tests/system/slow_server.so WEIR_ANSWERS={CAPACITY} \\
                  unbound -c unbound.conf >unbound.log 2>&1 &
              until ss -Hlun | grep -q :53; do sleep 1; done""")
    systemd = int(guest(BOOT_SYSTEMD).split()[-1])
    service(f"""echo OPTIONS=--host eth0 --stall-timeout 2s >/etc/weir/a.env
                sed '{SCALED_DOWN}' {dns.EXAMPLE} >/etc/weir/a.conf
                systemctl start weir@a""")

    for port, direction in ((5201, ()), (5202, ("--reverse",))):
        guest(f"""iperf3 --server --one-off --port {port} >/dev/null 2>&1 &
                  until ss -Hltn | grep -q :{port}; do sleep 1; done""")
        cable.client.run("iperf3", "--client", SERVER_IP, "--port", port, "--bytes", "4M",
                         *direction)
    assert stats()["sent"] > 2500
    dns.ask(cable.client, tmp_path, outstanding=100, qps=20, seconds=5)
    assert ask_in_flood("with --host").answered_share >= 0.95
    assert harness.stage(stats(), "asking")["replies"] > 10 * CAPACITY

    for event in ("kill -9 $(systemctl show -P MainPID weir@a)", "systemctl restart weir@a",
                  "systemctl stop weir@a", "weirctl --name a detach"):
        service(event)
        assert cable.ping(3) == 3, event
    assert guest(setup) == found
    assert ask_in_flood("unprotected").answered_share < 0.5
