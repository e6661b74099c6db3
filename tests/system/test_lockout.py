# SPDX-License-Identifier: BSD-3-Clause
"""--inline on an interface that the host itself needs."""

import contextlib
import json
import os
import pty

import pytest

import harness
import vm
from wire import Namespace

pytestmark = pytest.mark.root

INLINE = "--inline", "m0", "m1"
BRIDGE = "link add br0 type bridge", "link set m0 master br0", "link set br0 up"
ONLINK = "via 192.0.2.9 dev {} onlink"


@pytest.fixture
def host():
    """A namespace with IPv6, and with the veth pairs m0-p0 and m1-p1."""
    with contextlib.ExitStack() as cleanup:
        host = Namespace(cleanup)
        host.run("sh", "-c", "echo 0 >/proc/sys/net/ipv6/conf/default/disable_ipv6")
        host.ip("link add m0 type veth peer name p0", "link add m1 type veth peer name p1",
                *(f"link set {name} up" for name in ("lo", "m0", "m1", "p0", "p1")))
        yield host


@pytest.fixture
def terminal():
    ours, theirs = pty.openpty()
    yield theirs
    os.close(ours)
    os.close(theirs)


def lockouts(host, *interfaces, status):
    done = host.run(harness.WEIRCTL, "--name", harness.unique_name(), "--json", "doctor",
                    *interfaces, status=status)
    return [(check["status"], check["finding"].partition(", so")[0])
            for check in json.loads(done.stdout)["checks"] if check["check"] == "lockout"]


USES = {
    "ipv4": (["address add 192.0.2.1/24 dev m0"], "address 192.0.2.1"),
    "ipv6": (["address add 2001:db8::1/64 dev m0"], "address 2001:db8::1"),
    "point to point": (["address add 192.0.2.1 peer 192.0.2.2 dev m0"], "address 192.0.2.1"),
    "route": (["route add default dev m0"], "default route"),
    "ipv6 route": (["route add default via fe80::1 dev m0"], "IPv6 default route"),
    "other table": (["route add default dev m0 table 1000"], "default route"),
    "second route": (["route add default dev p1", "route append default dev m0"], "default route"),
    "multipath": ([f"route add default nexthop {ONLINK.format('p1')} "
                   f"nexthop {ONLINK.format('m0')}"], "default route"),
    "ipv6 multipath": (["route add default nexthop via fe80::1 dev p1 nexthop via fe80::2 dev m0"],
                       "IPv6 default route"),
    "bridge": ([*BRIDGE, "address add 192.0.2.1/24 dev br0", "route add default via 192.0.2.9"],
               "address 192.0.2.1 (on br0) and default route (on br0)"),
    "macvlan on a bridge": ([*BRIDGE, "link add link br0 name top0 type macvlan",
                             "address add 192.0.2.1/24 dev top0"], "address 192.0.2.1 (on top0)"),
}


@pytest.mark.parametrize("case", USES)
def test_the_doctor_names_what_the_host_would_lose(host, case):
    setup, use = USES[case]
    host.ip(*setup)
    assert lockouts(host, "m0", "m1", status=1) == [
        ("problem", f"m0 carries this host's {use}"),
        ("ok", "m1 carries no address or default route of this host")]
    assert ("advice", f"m0 carries this host's {use}") in lockouts(host, status=0)


@pytest.mark.slow
def test_vlans_and_bonds_are_followed_but_a_vrf_is_not(tmp_path):
    """In a guest, whose kernel has these drivers."""
    status = vm.run(f"""
        modprobe -a veth 8021q bonding vrf
        ip link add m0 type veth peer name m1
        ip link add bond9 type bond
        ip link set m0 master bond9
        ip link add link bond9 name vlan5 type vlan id 5
        ip address add 192.0.2.1/24 dev vlan5
        ip link add vrf1 type vrf table 5
        ip link set m1 master vrf1
        ip address add 198.51.100.1/32 dev vrf1
        {harness.WEIRCTL} doctor m0 m1 >doctor.txt || true
    """, tmp_path, timeout_s=400)
    assert status == 0, (tmp_path / "vm.log").read_text()
    report = (tmp_path / "doctor.txt").read_text()
    assert "m0 carries this host's address 192.0.2.1 (on vlan5)" in report
    assert "m1 carries no address" in report


def test_link_local_addresses_other_routes_and_a_veths_peer_are_no_lockout(host):
    host.ip("address add 169.254.3.4/16 dev m0", "address add fe80::7/64 dev m0",
            "route add 198.51.100.0/24 dev m0", "route add unreachable default metric 9",
            "address add 192.0.2.1/24 dev p0", "route add default via 192.0.2.9")
    assert [status for status, _ in lockouts(host, "m0", "m1", status=0)] == ["ok", "ok"]


@pytest.mark.bpf
def test_a_terminal_is_refused_before_anything_is_touched(instance, wire, terminal):
    wire.middle.ip("address add 192.0.2.1/24 dev m1")
    before = [wire.middle.link(name) for name in ("m0", "m1")]
    done = wire.middle.run(harness.WEIR, *INLINE, "--name", instance, stdin=terminal, status=2)
    [line] = done.stderr.splitlines()
    assert "m1 carries this host's address 192.0.2.1" in line and "--force" in line
    assert [wire.middle.link(name) for name in ("m0", "m1")] == before
    assert not (harness.PINS / instance).exists()
    assert not list(harness.SOCKETS.glob(f"{instance}.*"))

    done = wire.middle.run(harness.WEIR, *INLINE, "--check", stdin=terminal)
    assert "warning: m1 carries this host's address 192.0.2.1" in done.stderr


@pytest.mark.bpf
@pytest.mark.parametrize("way", ["forced", "service", "unused interfaces"])
def test_other_starts_forward_and_warn_if_they_should(wire, terminal, live, way):
    if way != "unused interfaces":
        wire.middle.ip("route add default dev m0")
    weir = live(*INLINE, *(["--force"] if way == "forced" else []), prefix=wire.middle.prefix,
                **({} if way == "service" else {"stdin": terminal}))
    harness.wait_for(lambda: wire.ping(1) and weir.stats()["sent"], "a ping through weir")
    warned = "warning: m0 carries this host's default route" in weir.stderr
    assert warned == (way != "unused interfaces")
