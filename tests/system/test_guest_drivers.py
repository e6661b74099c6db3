# SPDX-License-Identifier: BSD-3-Clause
"""DPDK's own drivers for the NICs that qemu emulates, on vfio-pci. One guest serves them all."""

import json
import shutil

import pytest

import frames
import harness
import vm

pytestmark = [pytest.mark.slow, pytest.mark.root,
              pytest.mark.skipif(not shutil.which("qemu-system-x86_64"),
                                 reason="needs qemu: run `scripts/setup vm`")]

VIRTIO = "virtio-net-pci,disable-legacy=on,iommu_platform=on"

# By slot: the side of the wire, and the device.
NICS = {8: (0, "e1000e"), 9: (0, f"{VIRTIO},host_mtu=1500"),
        10: (1, "vmxnet3"), 11: (1, VIRTIO)}
E1000E, VIRTIO_1500, VMXNET3, VIRTIO_ANY = (f"0000:00:{slot:02x}.0" for slot in NICS)

OSPF_MAC = bytes.fromhex("01005e000005")


@pytest.fixture
def wire(make_wire):
    return make_wire(mtu=9100)


@pytest.fixture
def guest(wire, tmp_path):
    machine = ["-machine", "q35", "-device", "intel-iommu,intremap=on"]
    for side in (0, 1):
        wire.middle.ip(f"link add b{side} up type bridge mcast_snooping 0 ageing_time 0",
                       f"link set m{side} master b{side}")
    for slot, (side, device) in NICS.items():
        wire.middle.ip(f"tuntap add t{slot} mode tap",
                       f"link set t{slot} mtu 9100 up master b{side}")
        machine += ["-netdev", f"tap,id=n{slot},ifname=t{slot},script=no,downscript=no",
                    "-device", f"{device},netdev=n{slot},addr={slot:x},romfile="]
    wire.skip_arp()
    with vm.guest(tmp_path, qemu_args=machine, kernel_args="intel_iommu=on ipv6.disable=1",
                  prefix=wire.middle.prefix, timeout_s=1800) as shell:
        shell(f"""modprobe -a vfio-pci vfio_iommu_type1
                  echo 400 >/proc/sys/vm/nr_hugepages
                  dpdk-devbind.py --bind vfio-pci {E1000E} {VIRTIO_1500} {VMXNET3} {VIRTIO_ANY}""")
        yield shell


def test_full_and_jumbo_frames_with_two_tags_cross_emulated_nics(wire, guest, tmp_path):
    def check(devices, options, payload_bytes, **expected):
        guest(f"""rm -f ended
                  ({harness.WEIR} -l 0-1 --in-memory -a {devices[0]} -a {devices[1]} -- \\
                      --idle-sleep --stats-json stats.json {options} \\
                      && echo 0 >ended || echo $? >ended) >weir.log 2>&1 &""")
        harness.wait_for(lambda: (tmp_path / "ended").exists() or wire.ping(1, wait_s=1),
                         "a ping to cross", timeout=300)
        assert not (tmp_path / "ended").exists(), (tmp_path / "weir.log").read_text()
        ports = json.loads(guest(f"{harness.WEIRCTL} --json show port info all"))["ports"]
        assert {key: [port[key] for port in ports] for key in expected} == expected
        assert all(port["promiscuous"] for port in ports)

        offered = [frames.udp(size=payload_bytes + 14, vlans=[7] * tags) for tags in range(3)]
        offered.append(OSPF_MAC + frames.udp()[6:])
        ends = wire.client.raw("c0"), wire.server.raw("s0")
        for sender, receiver in (ends, ends[::-1]):
            sender.send(*offered, last := frames.udp(number=1))
            arrived = [frame for frame in receiver.receive_until(last) if frame in offered]
            assert list(map(len, arrived)) == list(map(len, offered)), (devices, options)

        guest("kill $(pgrep -xo weir); until [ -s ended ]; do sleep 0.2; done")
        assert int((tmp_path / "ended").read_text()) == 0, (tmp_path / "weir.log").read_text()
        harness.assert_balanced(json.loads((tmp_path / "stats.json").read_text()))

    check((E1000E, VMXNET3), "", 1500, driver=["net_e1000_em", "net_vmxnet3"], mtu=[1508, 1508],
          tx_descriptors=[256, 2048])
    check((VIRTIO_1500, VIRTIO_ANY), "--max-pkt-len 1518", 1500, driver=["net_virtio"] * 2,
          mtu=[1500, 1508])
    check((E1000E, VMXNET3), "--max-pkt-len 9018", 9000, mtu=[9008, 9000])
    check((E1000E, VIRTIO_ANY), "--max-pkt-len 9018 --mbuf-size 2176", 9000, mtu=[9008, 9008])
