# SPDX-License-Identifier: BSD-3-Clause
"""--port, and the xdp driver's modes and transmit queues."""

import pytest

import control
import frames
import harness
from wire import Namespace

pytestmark = pytest.mark.bpf

BROKER = harness.commands(
    "stage add in rx port 0", "stage add split branch match udp", "stage add a tx port 1",
    "stage add b tx port 2", "connect in split a", "connect split b",
    "stage add back rx port 3", "stage add c tx port 2", "connect back c")


@pytest.fixture
def host(cleanup):
    return Namespace(cleanup)


def plug(host, number, options=""):
    """Makes the veth pN, and returns a socket on its far end."""
    host.ip(f"link add p{number} {options} type veth peer name far{number} {options}",
            f"link set p{number} up", f"link set far{number} up")
    harness.wait_for(lambda: host.link(f"p{number}")["operstate"] == "UP", "the link")
    return host.raw(f"far{number}")


def ports(n):
    return [word for number in range(n) for word in ("--port", f"p{number}")]


def info(weir):
    return weir.show("port info all")["ports"]


def crosses(sender, receiver, frame):
    return harness.wait_for(lambda: sender.send(frame) or receiver.receive(timeout=0.05) == frame)


@pytest.mark.parametrize("mtu, driver", [(1500, "xdp"), (9000, "packet")])
def test_a_broker_carries_whole_frames_between_four_interfaces(host, live, mtu, driver):
    far = [plug(host, number, f"mtu {mtu}") for number in range(4)]
    weir = live(*ports(4), *BROKER, "--on-failure", "block", prefix=host.prefix)
    assert [(port["name"], port["driver"]) for port in info(weir)] == [
        (f"p{number}", driver) for number in range(4)]
    udp, tcp = frames.udp(size=mtu + 14), frames.tcp(size=mtu + 14)
    far[0].send(udp, tcp)
    assert (far[1].receive(), far[2].receive()) == (udp, tcp)

    host.ip("link del p3")
    far[3] = plug(host, 3, f"mtu {mtu}")
    crosses(far[3], far[2], udp)
    weir.stop()
    assert not any("xdp" in host.link(f"p{number}") or host.link(f"p{number}")["promiscuity"]
                   for number in range(4))


def test_bypass_sends_frames_only_where_the_stages_would(instance, host, live):
    far = [plug(host, number) for number in range(4)]
    weir = live(*ports(4), *BROKER, prefix=host.prefix, name=instance)
    assert [port["bypass_port"] for port in info(weir)] == [None, None, None, 2]
    weir.kill()
    for number, end in enumerate(far):
        end.send(frames.udp(number=number))
    assert far[2].receive() == frames.udp(number=3)
    assert not any(end.receive(timeout=0) for end in far)

    # Fewer ports cannot take the links over, and the interface that is left out is freed.
    weir = live(*ports(3), prefix=host.prefix, name=instance)
    assert [port["bypass_port"] for port in info(weir)] == [1, 0, 2]
    assert "xdp" not in host.link("p3") and host.link("p3")["promiscuity"] == 0


@pytest.mark.unsanitized
def test_every_port_of_the_most_sheds_early_and_forwards(host, live):
    host.ip(*(line for n in range(32) for line in (
        f"link add p{n} type veth peer name far{n}", f"link set far{n} up")))
    weir = live(*ports(32), "--rxd", 64, "--keep", 4, "--on-failure", "block", prefix=host.prefix)
    crosses(host.raw("far31"), host.raw("far30"), frames.udp())
    weir.ctl("set shed default 1")
    host.raw("far31").send(frames.udp())
    assert weir.show("port xstats 31")["ports"][0]["xdp_shed"] == 1


@pytest.mark.parametrize("options, message", [
    (ports(2) + ports(1), "--port needs different interfaces, not p0 twice"),
    (ports(33), "--port may be given 32 times, not 33"),
    (ports(3), "no interface named 'p2'"),
    (ports(2) + ["--xdp-mode", "native", "--driver", "packet"], "--xdp-mode needs --driver xdp"),
    (ports(2) + ["--xdp-mode", "fast"], "not one of auto|native|generic")])
def test_bad_ports_are_named(host, options, message):
    plug(host, 0), plug(host, 1)
    assert message in host.run(harness.WEIR, *options, "--check", status=2).stderr


def test_each_sender_gets_a_queue_of_the_interface(host, live):
    far = [plug(host, number, "numrxqueues 2 numtxqueues 2") for number in range(4)]
    host.run("ethtool", "-K", "far2", "gro", "on", "gso", "off")
    host.run("ethtool", "-K", "p2", "tso", "off")
    weir = live(*ports(4), *BROKER, "--on-failure", "block", prefix=host.prefix)
    assert [port["tx_queues"] for port in info(weir)] == [1, 1, 2, 1]
    crosses(far[0], far[2], frames.tcp())
    crosses(far[3], far[2], frames.udp())
    counters = dict(line.strip().split(": ") for line in
                    host.run("ethtool", "-S", "far2").stdout.splitlines()[1:])
    assert int(counters["rx_queue_0_xdp_packets"]) and int(counters["rx_queue_1_xdp_packets"])


def modes(weir):
    return {port["xdp_mode"] for port in info(weir)}


def test_the_mode_can_be_chosen_and_changed_by_a_restart(instance, host, live):
    far = [plug(host, number) for number in range(2)]

    def start(*options):
        return live(*ports(2), *options, prefix=host.prefix, name=instance)

    weir = start()
    assert modes(weir) == {"generic"}
    weir.kill()

    weir = start("--xdp-mode", "native")
    assert modes(weir) == {"native"}
    crosses(*far, frames.udp())
    weir.kill()

    weir = start("--xdp-mode", "generic")
    assert modes(weir) == {"generic"}
    weir.stop()
    assert "xdp" not in host.link("p0") and host.link("p0")["promiscuity"] == 0


def test_a_mode_that_the_driver_lacks_is_an_error(instance, host):
    host.ip("link add p0 type bridge")
    done = host.run(harness.WEIR, *ports(1), "--xdp-mode", "native", "--name", instance, status=1)
    assert "cannot attach the XDP program to p0 in native mode" in done.stderr


def shim(**settings):
    return control.preloading("nic_shim", **settings)


@pytest.mark.parametrize("driver, kernel_says, fault", [
    ("ixgbevf", False, "cannot redirect frames"),
    ("nfp", False, "cannot redirect frames"),
    ("mlx4_en", False, "cannot take redirected frames"),
    ("igb", False, None),
    # This kernel knows that a veth takes none unless its far end runs GRO.
    ("igb", True, "cannot take redirected frames")])
def test_native_xdp_is_chosen_only_where_it_can_bypass(host, live, driver, kernel_says, fault):
    far = [plug(host, number) for number in range(2)]
    if kernel_says and "netdev" not in harness.run("genl", "ctrl", "list").stdout:
        fault = None
    weir = live(*ports(2), prefix=host.prefix,
                env=shim(WEIR_NIC_DRIVER=driver, WEIR_NIC_HIDE_FEATURES="" if kernel_says else "1"))
    assert modes(weir) == {"generic" if fault else "native"}
    crosses(*far, frames.udp())
    if fault:
        weir.wait_for_log(f"the driver of p0 ({driver}) {fault}")
        weir.kill()
        crosses(*far, frames.udp(number=1))


@pytest.mark.parametrize("driver", ["xdp", "packet"])
def test_a_kernel_interface_is_paced_to_its_speed_as_that_changes(host, live, tmp_path, driver):
    def pace_becomes(text):
        harness.wait_for(lambda: info(weir)[1]["link_pace"] == text, f"a pace of {text}")

    def set_speed(interface, mbit):
        (tmp_path / interface).write_text(str(mbit))
        host.ip(f"link set {interface} alias {mbit}")  # an event, as a new link would bring

    far = [plug(host, number) for number in range(2)]
    set_speed("p0", 1000), set_speed("p1", 10)
    weir = live(*ports(2), "--driver", driver, "--on-failure", "block", "--keep", 4,
                prefix=host.prefix, env=shim(WEIR_NIC_DRIVER="igb", WEIR_NIC_SPEEDS=tmp_path))
    assert [port["link_pace"] for port in info(weir)] == ["off", "9.9mbit"]
    assert "nothing will queue" not in weir.stderr
    far[0].send(*[frames.udp(size=1514)] * 500)
    assert weir.wait_for_stats(lambda stats: stats["received"] == 500)["dropped"]["relieved"] > 0

    set_speed("p1", 100)
    pace_becomes("99mbit")
    set_speed("p1", 1000)
    pace_becomes("off")


def test_a_veth_is_not_paced(host, live):
    plug(host, 0), plug(host, 1)
    weir = live(*ports(2), prefix=host.prefix)
    assert [(port["speed_mbit"], port["link_pace"]) for port in info(weir)] == [(10000, "off")] * 2
