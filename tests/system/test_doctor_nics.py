# SPDX-License-Identifier: BSD-3-Clause
"""What `weirctl doctor` says of NICs, which fake_nics.c makes of veths, and of `--host`."""

import contextlib
import json
import os

import pytest

import harness
from wire import Namespace

pytestmark = pytest.mark.root

I40E_LLDP_DISABLED, I40E_ATR, ICE_LLDP_AGENT, ICE_LEGACY_RX = 1 << 9, 1 << 3, 1 << 1, 1 << 2


class Machine:
    """A network namespace with the interfaces m0 and m1."""

    def __init__(self, cleanup, folder):
        self.namespace, self.folder = Namespace(cleanup), folder
        self.namespace.ip("link add m0 type veth peer name m1")
        self.env = {**os.environ, "WEIR_NICS": folder, "ASAN_OPTIONS": "verify_asan_link_order=0",
                    "LD_PRELOAD": harness.BUILD / "tests/system/fake_nics.so"}

    def plug(self, interface, driver, flags=0, autoneg=0, rx=0, tx=0):
        (self.folder / interface).write_text(f"{driver} {flags} {autoneg} {rx} {tx}")

    def doctor(self, name, *devices, mount="true", status=0):
        """The findings of one check, after a shell command in a mount namespace of its own."""
        done = self.namespace.run("unshare", "--mount", "sh", "-ec", f'{mount}; exec "$@"', "sh",
                                  harness.WEIRCTL, "--name", harness.unique_name(), "--json",
                                  "doctor", *devices, env=self.env, status=status)
        return [check for check in json.loads(done.stdout)["checks"] if check["check"] == name]

    def assert_the_fix_works(self, name):
        """Returns what the finding was."""
        (check,) = self.doctor(name, "m0")
        assert check["status"] == "advice"
        self.namespace.run(*check["fix"].split(), env=self.env)
        assert [check["status"] for check in self.doctor(name, "m0")] == ["ok"]
        return check["finding"]


@pytest.fixture
def machine(tmp_path):
    with contextlib.ExitStack() as cleanup:
        yield Machine(cleanup, tmp_path)


@pytest.mark.parametrize("driver, flags", [("i40e", I40E_ATR),
                                           ("ice", ICE_LLDP_AGENT | ICE_LEGACY_RX)])
def test_the_fix_stops_a_firmware_lldp_agent(machine, driver, flags):
    machine.plug("m0", driver, flags)
    assert "swallows LLDP" in machine.assert_the_fix_works("lldp")


@pytest.mark.parametrize("driver, autoneg, rx, tx, finding", [
    ("ixgbe", 1, 1, 1, "m0 sends and obeys pause"),
    ("ixgbe", 0, 0, 1, "m0 sends pause"),
    ("i40e", 1, 1, 0, "m0 obeys pause"),
    ("ice", 1, 1, 1, "m0 sends and obeys pause"),
])
def test_the_fix_stops_pause_frames(machine, driver, autoneg, rx, tx, finding):
    machine.plug("m0", driver, autoneg=autoneg, rx=rx, tx=tx)
    assert finding in machine.assert_the_fix_works("pause")


def test_nothing_is_said_of_what_a_driver_lacks(machine):
    machine.plug("m0", "ixgbe", flags=1)
    assert machine.doctor("lldp", "m0", "m1") == machine.doctor("pause", "m1") == []


def test_every_interface_is_checked_when_none_is_named(machine):
    machine.plug("m0", "i40e", I40E_LLDP_DISABLED, rx=1)
    machine.plug("m1", "ice", ICE_LLDP_AGENT)
    assert {check["fix"] for check in machine.doctor("lldp") + machine.doctor("pause")} == {
        None, "ethtool --set-priv-flags m1 fw-lldp-agent off", "ethtool -A m0 rx off tx off"}


def test_a_pci_device_is_checked_through_its_interface(machine, tmp_path):
    (tmp_path / "sys/bus/pci/devices/0000:03:00.0/net/m1").mkdir(parents=True)
    for interface in ("m0", "m1"):
        machine.plug(interface, "i40e", tx=1)
    for name, fix in (("lldp", "ethtool --set-priv-flags m1 disable-fw-lldp on"),
                      ("pause", "ethtool -A m1 rx off tx off")):
        checks = machine.doctor(name, "03:00.0", mount=f"mount --bind {tmp_path}/sys /sys",
                                status=1)
        assert [check["fix"] for check in checks] == [fix]


def test_an_interface_that_the_host_uses_is_one_for_host(machine):
    machine.namespace.ip("address add 192.0.2.1/24 dev m0")
    (check,) = machine.doctor("lockout", "m0", status=1)
    assert "--host m0" in check["fix"]


@pytest.mark.parametrize("then, status", [("true", "advice"), ("touch /dev/net/tun", "ok")])
def test_host_needs_the_tun_device(machine, then, status):
    (check,) = machine.doctor("tun", "m0", mount=f"mount -t tmpfs none /dev/net; {then}")
    assert check["status"] == status
