# SPDX-License-Identifier: BSD-3-Clause
"""`weirctl doctor`, and the systemd unit."""

import json
import os
import re

import pytest

import harness
from control import on_wire

ADDRESS = "0000:03:00.0"
DEVICE = f"bus/pci/devices/{ADDRESS}"
HUGEPAGES = "hugepages/hugepages-2048kB/free_hugepages"

BARE = {f"{DEVICE}/class": "0x020000", f"{DEVICE}/numa_node": "1", f"kernel/mm/{HUGEPAGES}": "0",
        "devices/system/cpu/isolated": ""}
READY = {**BARE, f"kernel/mm/{HUGEPAGES}": "512", f"devices/system/node/node1/{HUGEPAGES}": "512",
         "class/iommu/dmar0/uevent": "", "devices/system/cpu/isolated": "2-3"}


def doctor(folder, files, driver, *args, mount_bpffs=False, status=0):
    """Runs the doctor on a machine whose /sys has these files. Returns its checks by name."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    (folder / "fs/bpf").mkdir(parents=True)
    (folder / DEVICE / "driver").symlink_to(f"../../drivers/{driver}")
    bpffs = "mount -t bpf bpf /sys/fs/bpf;" if mount_bpffs else ""
    done = harness.run("unshare", "--mount", "--net", "sh", "-ec",
                       f'mount --bind "$0" /sys; {bpffs} exec "$@"', folder,
                       harness.WEIRCTL, "--json", "doctor", *args, status=status)
    return {check["check"]: check for check in json.loads(done.stdout)["checks"]}


@pytest.mark.bpf
def test_the_doctor_finds_nothing_on_a_machine_that_is_ready(tmp_path):
    checks = doctor(tmp_path, READY, "vfio-pci", mount_bpffs=True)
    assert set(checks) == {"hugepages", "iommu", "binding", "bpffs", "offloads", "isolation",
                           "tun"}
    assert {(check["status"], check["fix"]) for check in checks.values()} == {("ok", None)}


@pytest.mark.root
def test_the_doctor_gives_the_fix_for_each_fault(tmp_path):
    checks = doctor(tmp_path, BARE, "ixgbe", "03:00.0", status=1)
    for name, status, fix in (("hugepages", "problem", "dpdk-hugepages.py"),
                              ("binding", "problem", f"--bind vfio-pci {ADDRESS}"),
                              ("iommu", "advice", "intel_iommu=on"),
                              ("bpffs", "advice", "mount -t bpf"),
                              ("isolation", "advice", "isolcpus=")):
        assert checks[name]["status"] == status and fix in checks[name]["fix"]


@pytest.mark.root
def test_the_doctor_fails_only_for_devices_that_were_named(tmp_path):
    assert doctor(tmp_path, BARE, "ixgbe")["binding"]["status"] == "advice"


@pytest.mark.root
def test_the_doctor_wants_hugepages_on_the_devices_node(tmp_path):
    files = {**READY, f"devices/system/node/node1/{HUGEPAGES}": "0"}
    assert "--node 1" in doctor(tmp_path, files, "vfio-pci", ADDRESS, status=1)["hugepages"]["fix"]


def test_the_doctors_fix_for_offloads_works(wire):
    wire.middle.run("ethtool", "-K", "m0", "gro", "on")
    report = wire.middle.run(harness.WEIRCTL, "doctor", "m0").stdout
    (fix,) = [line.split("fix: ")[1] for line in report.splitlines() if "ethtool" in line]
    wire.middle.run(*fix.split())
    assert "m0 merges no frames" in wire.middle.run(harness.WEIRCTL, "doctor", "m0").stdout


def test_the_doctor_refuses_an_unknown_device():
    assert "nosuch0" in harness.weirctl("doctor", "nosuch0", status=2).stderr


def verify_unit(folder, drop_ins, **options):
    """What systemd-analyze says of the unit with these drop-ins."""
    unit = folder / "weir@a.service"
    (folder / "weir@a.service.d").mkdir()
    copies = {"weir@.service": unit,
              **{name: folder / "weir@a.service.d" / name for name in drop_ins}}
    for name, copy in copies.items():
        text = (harness.TOP / "packaging" / name).read_text()
        copy.write_text(text.replace("=weir -", f"={harness.WEIR} -")
                        .replace("=weir $", f"={harness.WEIR} $"))
    done = harness.run("systemd-analyze", "verify", unit, **options)
    return done.stdout + done.stderr


@pytest.mark.parametrize("drop_ins", [[], ["pci.conf"], ["pci.conf", "pci_mlx5.conf"]], ids=str)
def test_the_unit_passes_systemd_analyze(tmp_path, drop_ins):
    assert "weir" not in verify_unit(tmp_path, drop_ins)


@pytest.mark.parametrize("drop_ins, capabilities, devices", [
    ([], "net_raw net_admin perfmon", "/dev/net/tun"),
    (["pci.conf"], "", "/dev/vfio/vfio char-vfio"),
    (["pci.conf", "pci_mlx5.conf"], "net_raw net_admin",
     "/dev/vfio/vfio char-vfio char-infiniband_verbs"),
], ids=["kernel", "vfio", "mlx5"])
def test_each_kind_of_port_gets_its_rights_and_no_more(tmp_path, drop_ins, capabilities, devices):
    """At this log level, systemd prints the settings that result from all the files."""
    dump = verify_unit(tmp_path, drop_ins, env={**os.environ, "SYSTEMD_LOG_LEVEL": "debug"})
    (granted,) = re.findall(r"CapabilityBoundingSet: (.*)", dump)
    assert set(granted.replace("cap_", "").split()) == {"bpf", "ipc_lock", "chown",
                                                        *capabilities.split()}
    assert set(re.findall(r"DeviceAllow: (\S+) rw", dump)) == set(devices.split())


@pytest.mark.bpf
def test_the_units_capabilities_suffice_to_start_leave_a_bypass_and_take_over(instance, wire, live):
    unit = (harness.TOP / "packaging/weir@.service").read_text()
    names = re.search("^CapabilityBoundingSet=(.*)", unit, re.MULTILINE)[1].lower().split()
    allowed = ",".join(name.replace("cap_", "+") for name in names)
    prefix = [*wire.middle.prefix, "setpriv", f"--bounding-set=-all,{allowed}"]
    harness.weirctl("--name", instance, "set shed default 0")  # mounts bpffs, as systemd would

    for _ in range(2):
        weir = live(*wire.inline, "--driver", "xdp", "--on-exit", "bypass", name=instance,
                    prefix=prefix)
        assert wire.ping(3) == 3
        assert weir.stop()["sent"] >= 6
        assert wire.ping(3) == 3


def assert_the_unit_retries(weir):
    """Waits for a start that fails, and returns its last line."""
    unit = (harness.TOP / "packaging/weir@.service").read_text()
    settings = dict(re.findall(r"^(\w+)=(.*)", unit, re.MULTILINE))
    weir.wait(status=1)
    assert (settings["Restart"], settings["StartLimitIntervalSec"]) == ("on-failure", "0")
    assert "1" not in settings["RestartPreventExitStatus"].split()
    return weir.stderr.splitlines()[-1]


@pytest.mark.bpf
def test_the_unit_recovers_from_an_interface_that_appears_late(instance, wire, live):
    wire.middle.ip("link set m1 down", "link set m1 name late")
    assert "no interface named 'm1'" in assert_the_unit_retries(
        on_wire(live, wire, name=instance, ready=False))
    wire.middle.run(harness.WEIR, "--inline", "m0", "m1", "--check", status=2)
    wire.middle.ip("link set late name m1", "link set m1 up")
    wire.wait_for_links()
    on_wire(live, wire, name=instance)
    assert wire.ping(1) == 1


def test_the_unit_recovers_when_one_of_two_dpdk_devices_appears_late(instance, wire, live):
    def start(**more):
        return live(*harness.eal("net_af_packet0,iface=m0", "net_af_packet1,iface=m1"),
                    "--idle-sleep", name=instance, prefix=wire.middle.prefix, **more)

    wire.middle.ip("link set m1 down", "link set m1 name late")
    assert "net_af_packet1 is missing" in assert_the_unit_retries(start(ready=False))
    wire.middle.ip("link set late name m1", "link set m1 up")
    wire.wait_for_links()
    start()
    assert wire.ping(1) == 1


@pytest.mark.bpf
@pytest.mark.parametrize("script", [[], ["-e", "start"]])
def test_the_unit_recovers_from_a_shortage_of_memory(instance, wire, live, tmp_path, script):
    meminfo = tmp_path / "meminfo"
    prefix = [*wire.middle.prefix, "unshare", "--mount", "sh", "-ec",
              'mount --bind "$0" /proc/meminfo; exec "$@"', meminfo]
    options = "--inline", "m0", "m1", *script
    harness.weirctl("--name", instance, "set shed default 0")  # mounts bpffs, as systemd would

    meminfo.write_text("MemAvailable: 1024 kB\n")
    assert "1 MB are available" in assert_the_unit_retries(
        live(*options, name=instance, prefix=prefix, ready=False))
    meminfo.write_text("MemAvailable: 4194304 kB\n")
    live(*options, name=instance, prefix=prefix)
    assert wire.ping(1) == 1


@pytest.mark.bpf
def test_a_scripted_start_fails_with_the_status_of_any_other(instance, wire, live):
    on_wire(live, wire, "--on-exit", "bypass", name=instance).stop()
    assert "detach" in assert_the_unit_retries(on_wire(live, wire, "-e", "start", ready=False))


@pytest.mark.bpf
@pytest.mark.parametrize("options", [
    ["-c", "/nonexistent.conf"],
    ["-e", "start", "-e", "set stage nowhere count 1"],
    ["-e", "start", "-e", "save /nonexistent/saved.conf"],
    ["-e", "stage add in rx port 0", "-e", "start"],
    ["--total-num-mbufs", "1"],
])
def test_the_unit_does_not_retry_a_mistake(wire, live, options):
    on_wire(live, wire, *options, ready=False).wait(status=2)
