# SPDX-License-Identifier: BSD-3-Clause
"""What needs a machine of its own, under qemu: real PCI drivers, and systemd."""

import contextlib
import json
import math
import shutil

import pytest

import frames
import harness
import vm

pytestmark = [pytest.mark.slow, pytest.mark.root,
              pytest.mark.skipif(not shutil.which("qemu-system-x86_64"),
                                 reason="needs qemu: run `scripts/setup vm`")]

E1000, VIRTIO = "0000:00:08.0", "0000:00:09.0"
MACHINE = ["-machine", "q35", "-device", "intel-iommu,intremap=on",
           "-netdev", "tap,id=a,ifname=t0,script=no,downscript=no",
           "-netdev", "tap,id=b,ifname=t1,script=no,downscript=no,vnet_hdr=off",
           "-device", "e1000,netdev=a,addr=8,romfile=",
           "-device", "virtio-net-pci,netdev=b,addr=9,romfile=,disable-legacy=on,iommu_platform=on"]

# Starts systemd in namespaces of its own, on a writable view of this machine's files.
BOOT_SYSTEMD = f"""
mkdir -p /run/boot/{{upper,work,root}}
cd /run/boot
mount -t overlay overlay -o lowerdir=/,upperdir=upper,workdir=work root
install {harness.WEIR} {harness.WEIRCTL} root/usr/bin
cp {harness.TOP}/packaging/weir@.service root/etc/systemd/system
printf '[Unit]\\nDefaultDependencies=no\\n' >root/etc/systemd/system/bare.target
mkdir -p root/etc/weir root/etc/systemd/system/weir@.service.d
cat >root/etc/systemd/system/weir@.service.d/bare.conf <<END
[Unit]
DefaultDependencies=no
Wants=systemd-journald.service
[Service]
TimeoutSec=300
END
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t bpf bpf /sys/fs/bpf
unshare --mount --pid --fork bash -ec '
    cd root
    mount -t proc proc proc; mount --rbind /sys sys; mount --rbind /dev dev
    mount -t tmpfs run run
    pivot_root . mnt
    exec env container=test /lib/systemd/systemd --unit=bare.target' >/run/systemd.log 2>&1 &
until pid=$(pgrep -xo systemd) && [ -S /proc/$pid/root/run/systemd/private ]; do
    kill -0 $!
    sleep 1
done
echo $pid
"""


@pytest.fixture
def guest(wire, tmp_path):
    """A machine with an IOMMU in the wire: its e1000 faces the client, and virtio the server."""
    for side in (0, 1):
        wire.middle.ip(f"tuntap add t{side} mode tap",
                       f"link add b{side} up type bridge mcast_snooping 0 ageing_time 0",
                       f"link set t{side} up master b{side}", f"link set m{side} master b{side}")
    with vm.guest(tmp_path, qemu_args=MACHINE, kernel_args="intel_iommu=on ipv6.disable=1",
                  prefix=wire.middle.prefix, timeout_s=3600) as shell:
        yield shell


def bind_to_vfio(guest):
    guest(f"""modprobe -a vfio-pci vfio_iommu_type1
              echo 256 >/proc/sys/vm/nr_hugepages
              dpdk-devbind.py --bind vfio-pci {E1000} {VIRTIO}""")


def wait_for_ping(wire):
    harness.wait_for(lambda: wire.ping(1, wait_s=1), "a ping to cross", timeout=300)


def test_e1000_and_virtio_shed_and_relieve_on_hugepages(wire, guest, tmp_path):
    def ctl(command):
        return guest(f"{harness.WEIRCTL} --json {command}")

    def stats_when(condition):
        return harness.wait_for(
            lambda: condition(stats := json.loads(ctl("show stats"))) and stats, timeout=120)

    def offer(sender, offered):
        received = stats_when(bool)["received"]
        for first in range(0, len(offered), 250):
            sender.send(*(batch := offered[first:first + 250]))
            received += len(batch)
            stats_when(lambda stats: stats["received"] >= received)

    def collect(receiver):
        stats_when(lambda stats: stats["held"] == 0)
        return list(iter(lambda: receiver.receive(timeout=2), None))

    assert "--bind vfio-pci" in guest(f"! {harness.WEIRCTL} doctor {E1000} {VIRTIO}")
    bind_to_vfio(guest)
    assert "problem" not in guest(f"{harness.WEIRCTL} doctor {E1000} {VIRTIO}")
    weir = f"{harness.WEIR} -l 0-1 --in-memory -a {E1000} -a {VIRTIO} --"
    assert "in steps of" in guest(f"! {weir} --rxd 100")

    wire.skip_arp()
    guest(f"""({weir} --keep 4 --rate 10mbit --stats-json stats.json --idle-sleep \\
                  && echo 0 >ended || echo $? >ended) >weir.log 2>&1 &""")
    wait_for_ping(wire)
    ports = json.loads(ctl("show port info all"))["ports"]
    assert [port["driver"] for port in ports] == ["net_e1000_em", "net_virtio"]
    assert [port["tx_descriptors"] for port in ports] == [256, 128]
    assert int(guest("cat /sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages")) < 256
    ctl("set flow_ctrl tx on 0")  # accepted, though the emulated link negotiates no pauses
    assert "not supported" in guest(f"! {harness.WEIRCTL} set flow_ctrl tx on 1")

    ends = wire.client.raw("c0"), wire.server.raw("s0")
    for side, (sender, receiver) in enumerate((ends, ends[::-1])):
        collect(receiver)
        ctl("set shed default 30%")
        offered = [frames.udp(sport=n + 1, number=n, vlans=[7] * (n % 2)) for n in range(2000)]
        offer(sender, offered)
        arrived = collect(receiver)
        assert set(arrived) <= set(offered)
        assert len(arrived) == pytest.approx(1400, abs=5 * math.sqrt(2000 * 0.3 * 0.7))

        ctl("set shed default 0")
        ctl(f"set stage tx{side} rate 20pps")
        ctl(f"set stage relieve{side} codel off")
        offered = [frames.udp(sport=1, number=n, size=1514) for n in range(200)]
        offer(sender, offered[:100] + [quiet := frames.udp(sport=2)] + offered[100:])
        arrived = collect(receiver)
        assert quiet in arrived and len(arrived) < 100
        assert [frame for frame in arrived if frame != quiet][-4:] == offered[-4:]

    guest("kill $(pgrep -xo weir); until [ -s ended ]; do sleep 0.2; done")
    assert int((tmp_path / "ended").read_text()) == 0, (tmp_path / "weir.log").read_text()
    harness.assert_balanced(json.loads((tmp_path / "stats.json").read_text()))


@contextlib.contextmanager
def weir_on_virtio(wire, folder, queues):
    """Yields the guest, where weir runs between eth0 and eth1. eth2 is an idle e1000."""
    machine = []
    for side in (0, 1):
        wire.middle.ip(f"tuntap add t{side} mode tap {'multi_queue' if queues > 1 else ''}",
                       f"link add b{side} up type bridge mcast_snooping 0 ageing_time 0",
                       f"link set t{side} up master b{side}", f"link set m{side} master b{side}")
        machine += [
            "-netdev", f"tap,id=n{side},ifname=t{side},script=no,downscript=no,queues={queues}",
            "-device", f"virtio-net-pci,netdev=n{side},mq=on,vectors={2 * queues + 2},romfile="]
    wire.skip_arp()
    with vm.guest(folder, qemu_args=[*machine, "-device", "e1000,romfile="], timeout_s=300,
                  kernel_args="ipv6.disable=1", prefix=wire.middle.prefix) as guest:
        guest(f"""modprobe -a virtio_net e1000
                  {harness.WEIR} --inline eth0 eth1 --idle-sleep >weir.log 2>&1 &""")
        wait_for_ping(wire)
        yield guest


def show(guest, what):
    return json.loads(guest(f"{harness.WEIRCTL} --json show {what}"))


def assert_every_flow_goes_through_weir(wire, guest):
    before = show(guest, "stats")
    wire.client.raw("c0").send(*(frames.udp(sport=n + 1, dst="10.0.0.9") for n in range(200)))
    harness.wait_for(lambda: show(guest, "stats")["received"] >= before["received"] + 200)
    assert show(guest, "stats")["bypassed"] == before["bypassed"]
    assert show(guest, "port info 0")["ports"][0]["xdp_mode"] == "native"


def test_the_queues_that_virtio_adds_for_native_xdp_are_served(wire, tmp_path):
    """It starts with a queue for each of the two CPUs, and XDP adds as many."""
    with weir_on_virtio(wire, tmp_path, queues=8) as guest:
        assert show(guest, "port info 0")["ports"][0]["xdp_queues"] == 4
        assert_every_flow_goes_through_weir(wire, guest)


def test_weir_answers_during_a_self_test_and_follows_a_reload_of_the_driver(wire, tmp_path):
    with weir_on_virtio(wire, tmp_path, queues=1) as guest:
        # e1000's self-test holds the RTNL lock for over four seconds.
        guest(f"""ip link set eth2 up
                  ethtool -t eth2 online >/dev/null & test=$!
                  until grep -qs e1000_diag_test /proc/$test/stack; do kill -0 $test; done
                  {harness.WEIRCTL} show stats
                  grep -q e1000_diag_test /proc/$test/stack
                  wait $test || true""")

        guest("rmmod virtio_net; modprobe virtio_net")
        wait_for_ping(wire)
        assert_every_flow_goes_through_weir(wire, guest)
        guest("kill -9 $(pgrep -xo weir)")
        wait_for_ping(wire)


@pytest.fixture
def service(guest):
    """Like `guest`, but under systemd, with the unit installed."""
    guest("modprobe -a e1000 virtio_net overlay")
    pid = int(guest(BOOT_SYSTEMD).split()[-1])

    def shell(script):
        return guest(f"""nsenter --target {pid} --mount --pid --root --wd bash -eu <<'END'
trap 'journalctl --no-pager -u "weir@*" | tail -n 30' ERR
{script}
END""")

    return shell


def test_the_service_reloads_restarts_and_keeps_its_fraction(wire, service):
    def main_pid():
        return int(service("systemctl show -P MainPID weir@a"))

    service("""echo OPTIONS=--inline eth0 eth1 --rate 10mbit --driver xdp >/etc/weir/a.env
                cat >/etc/weir/a.conf <<<'set protect none'
                systemctl start weir@a""")
    wait_for_ping(wire)

    service("echo set protect default limit 7kpps >/etc/weir/a.conf; systemctl reload weir@a")
    harness.wait_for(lambda: "7kpps" in service("weirctl --name a show config"))
    service("echo nonsense >/etc/weir/a.conf; ! systemctl reload weir@a")
    service(": >/etc/weir/a.conf; systemctl is-active weir@a")

    hung = main_pid()
    service(f"kill -STOP {hung}")
    harness.wait_for(lambda: main_pid() not in (0, hung), "the watchdog", timeout=200)
    service("systemctl start weir@a; weirctl --name a set shed default 10%; systemctl stop weir@a")
    wait_for_ping(wire)

    # A reboot loses the pins.
    service("weirctl --name a detach; rm -r /sys/fs/bpf/weir; systemctl start weir@a")
    assert json.loads(service("weirctl --name a --json show shed"))["shed"][0]["fraction"] == 0.1


def test_the_service_drives_pci_ports_with_the_drop_in(wire, guest, service):
    bind_to_vfio(guest)
    service(f"""echo EAL_OPTIONS=-l 0-1 -a {E1000} -a {VIRTIO} >/etc/weir/b.env
                echo OPTIONS=--idle-sleep >>/etc/weir/b.env
                touch /etc/weir/b.conf
                install -Dm644 {harness.TOP}/packaging/pci.conf \\
                    /etc/systemd/system/weir@b.service.d/pci.conf
                systemctl daemon-reload
                systemctl start weir@b
                systemctl reload weir@b""")
    wait_for_ping(wire)
    service("systemctl stop weir@b; ! systemctl is-failed weir@b")
