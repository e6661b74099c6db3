# SPDX-License-Identifier: BSD-3-Clause
"""--host: weir in front of the stack of the machine that it runs on."""

import concurrent.futures
import os
import signal
import socket
import subprocess

import pytest

import frames
import harness
import pcap
from wire import CLIENT_IP, SERVER_IP

pytestmark = pytest.mark.bpf

# On a machine that stalls weir, a bypass would carry frames that a test is counting.
STRICT = "--on-failure", "block"
LAST = b"last"


def start(live, cable, *options, **more):
    return live("--host", "s0", *options, prefix=cable.server.prefix, **more)


def setup_of(host):
    """All that weir must leave as it was."""
    commands = ("ip -d address", "ip -4 route show table all", "ip -6 route show table all",
                "tc qdisc", "tc filter show dev s0 ingress", "ethtool -k s0")
    return host.run("sh", "-ec", ";".join(commands)).stdout


def wait_for_weir(cable, weir):
    sent = weir.stats()["sent"]
    harness.wait_for(lambda: cable.ping(1, wait_s=0.1) and weir.stats()["sent"] > sent + 1)


def listener(cable, port=7000):
    server = cable.server.socket(socket.AF_INET, socket.SOCK_DGRAM)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"s0")
    server.setsockopt(socket.SOL_SOCKET, 33, 8 << 20)  # SO_RCVBUFFORCE
    server.settimeout(harness.TIMEOUT_S)
    server.bind(("", port))
    return server


def waiting_at(server):
    server.setblocking(False)
    found = []
    try:
        while True:
            found.append(server.recvfrom(1 << 16))
    except BlockingIOError:
        return found


def connections(n, vlans=()):
    return [frames.udp(CLIENT_IP, SERVER_IP, 1024 + number, 7000, vlans=vlans)
            for number in range(n)]


def settle(weir, received):
    return weir.wait_for_stats(lambda stats: stats["received"] >= received and not stats["held"])


def echo_through_tcp(cable, data, address=SERVER_IP):
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    server, client = cable.server.socket(family), cable.client.socket(family)
    server.bind((address, 0))
    server.listen()
    client.settimeout(harness.TIMEOUT_S)
    client.connect(server.getsockname())

    def echo():
        with server.accept()[0] as connection:
            connection.sendall(connection.makefile("rb").read(len(data)))

    with concurrent.futures.ThreadPoolExecutor() as threads:
        threads.submit(echo)
        client.sendall(data)
        return client.makefile("rb").read(len(data))


def test_one_command_changes_no_address_or_route_and_leaves_nothing(cable, live):
    cable.server.run("sysctl", "-w", "net.ipv6.conf.default.disable_ipv6=0")
    addresses = "sh", "-c", "ip -o address; ip route show table all; ip -6 route show table all"
    found, found_addresses = setup_of(cable.server), cable.server.run(*addresses).stdout
    weir = start(live, cable, "--rate", "50kpps")
    assert cable.ping(5) == 5
    assert cable.server.run(*addresses).stdout == found_addresses
    assert cable.server.link("s0")["promiscuity"] == 0
    assert [stage["name"] for stage in weir.stats()["stages"]] == [
        "rx0", "shed0", "relieve0", "valve0", "tx0"]
    stats = weir.stop()
    assert stats["sent"] + stats["bypassed"] >= 6 and stats["sent"]
    assert weir.stderr == ""
    assert setup_of(cable.server) == found
    assert not (weir.pins / "host").exists()


def test_a_socket_bound_to_the_interface_gets_each_datagram_once_and_unmarked(cable, live):
    cable.skip_arp()
    server = listener(cable)
    server.setsockopt(socket.SOL_SOCKET, 75, 1)  # SO_RCVMARK
    weir = start(live, cable, *STRICT)
    client = cable.client.socket(socket.AF_INET, socket.SOCK_DGRAM)
    offered = [b"one", bytes(1472), os.urandom(9000), LAST]
    for datagram in offered:
        client.sendto(datagram, (SERVER_IP, 7000))
    for datagram in offered:
        data, ((_, _, mark),), _, _ = server.recvmsg(1 << 16, 64)
        assert (data, mark) == (datagram, bytes(4))
    assert weir.stop()["sent"] == 1 + 1 + 7 + 1
    assert waiting_at(server) == []


@pytest.mark.parametrize("mtu, queues, tap_offloads", [(1500, 4, None), (9000, 1, "txvlan")])
def test_merged_frames_and_unfinished_checksums_cross(make_cable, live, mtu, queues, tap_offloads):
    cable = make_cable(mtu, queues)
    for number, (host, interface) in enumerate(cable.ends(), 1):
        host.run("sysctl", "-w", f"net.ipv6.conf.{interface}.disable_ipv6=0")
        host.ip(f"address add fd00::{number}/64 dev {interface} nodad")
    cable.server.run("ethtool", "-K", "s0", "gro", "on")
    weir = start(live, cable, *STRICT, "--nb-cores", 2)
    if tap_offloads:
        cable.server.run("ethtool", "-K", "weir0", tap_offloads, "off")
    data = os.urandom(2 << 20)
    for address in (SERVER_IP, "fd00::2"):
        assert echo_through_tcp(cable, data, address) == data
    assert weir.show("port stats 0")["ports"][0]["rx_errors"] == 0
    stats = weir.stop()
    assert stats["sent"] > 2 * len(data) / mtu and stats["bypassed"] == 0


def test_nothing_is_lost_uncounted_at_a_clean_exit(cable, live):
    cable.skip_arp()
    server = listener(cable)
    weir = start(live, cable, "--idle-sleep", "10ms")
    client = cable.client.socket(socket.AF_INET, socket.SOCK_DGRAM)
    client.sendto(LAST, (SERVER_IP, 7000))
    weir.stop()
    assert [data for data, _ in waiting_at(server)] == [LAST]


def test_tags_reach_the_stack_as_they_came(cable, live):
    start(live, cable, *STRICT)
    offered = [frames.udp(vlans=[7]), frames.udp(vlans=[100, 4094]),
               frames.udp(vlans=[5, 6]).replace(b"\x81\x00\x00\x05", b"\x88\xa8\xe0\x05")]
    seen = cable.server.raw("s0")
    cable.client.raw("c0").send(*offered)
    # A packet socket sees each frame twice: on arrival, and when weir delivers it.
    assert sorted(seen.receive() for _ in range(6)) == sorted(offered * 2)


@pytest.mark.parametrize("vlans", [(), (7,)], ids=["plain", "tagged"])
def test_the_kernel_sheds_what_the_stage_would(cable, live, replay, vlans):
    options = "--shed", "0.3", "--shed-by", "connection+vlan"
    cable.skip_arp()
    offered = connections(400, vlans)
    survivors = replay(pcap.paced(offered, 1000), *options).packets
    weir = start(live, cable, *STRICT, *options)
    seen = cable.server.raw("s0")
    cable.client.raw("c0").send(*offered)
    stats = settle(weir, len(offered))
    assert stats["sent"] == len(survivors)
    assert weir.show("port xstats 0")["ports"][0]["xdp_shed"] == stats["dropped"]["shed"] > 0
    assert sorted(seen.receive() for _ in offered + survivors) == sorted(
        offered + [packet.data for packet in survivors])


def test_shedding_and_lists_go_on_after_a_crash_and_a_restart_takes_over(instance, cable, live):
    cable.skip_arp()
    found, server = setup_of(cable.server), listener(cable)
    options = harness.commands(
        "list add bad 10.0.0.66", "stage add in rx port 0", "stage add out tx port 1",
        "stage add block shed control block initial 100% from bad",
        "stage add thin shed control default by connection", "connect in block thin out")
    offered = connections(300) + [frames.udp("10.0.0.66", SERVER_IP, 1, 7000)]
    sender = cable.client.raw("c0")

    weir = start(live, cable, *options, "--shed", "0.5", name=instance)
    sender.send(*offered)
    settle(weir, len(offered))
    survivors = waiting_at(server)
    assert 100 < len(survivors) < 200 and {source[0] for _, source in survivors} == {CLIENT_IP}

    weir.kill()
    sender.send(*offered)
    assert waiting_at(server) == survivors
    assert "traffic goes round it" in harness.weirctl("--name", instance, "doctor", "lo",
                                                      status=1).stdout

    weir = start(live, cable, *options, name=instance)
    sender.send(*offered)
    assert settle(weir, len(offered))["sent"] == len(survivors)
    assert waiting_at(server) == survivors
    weir.stop()
    assert setup_of(cable.server) == found


def pause(weir):
    weir.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, weir.process.pid, os.WSTOPPED)


@pytest.mark.unsanitized
def test_a_connection_outlasts_whatever_happens_to_weir(instance, cable, live):
    """As an SSH session must."""
    server, client = cable.server.socket(), cable.client.socket()
    server.bind((SERVER_IP, 22))
    server.listen()
    client.connect((SERVER_IP, 22))
    session = server.accept()[0]
    session.settimeout(harness.TIMEOUT_S)

    def typing_arrives():
        client.send(b"k")
        return session.recv(1) == b"k"

    weir = start(live, cable, name=instance)
    assert typing_arrives()
    pause(weir)
    assert typing_arrives()
    weir.process.send_signal(signal.SIGCONT)
    weir.wait_for_log("weir stalled")
    wait_for_weir(cable, weir)

    for away, back in (("stop", "start"), ("bypass on", "bypass off"),
                       ("disconnect valve0 tx0", "connect valve0 tx0")):
        weir.ctl(away)
        assert typing_arrives() and weir.stats()["bypass"]
        weir.ctl(back)
        wait_for_weir(cable, weir)

    weir.kill()
    assert typing_arrives()
    cable.server.run(harness.WEIR, "--host", "s0", "--name", instance,
                     *harness.commands("start", "set shed typo 1"), status=2)
    assert typing_arrives()
    start(live, cable, name=instance).stop()
    assert typing_arrives()
    session.close()


@pytest.mark.unsanitized
def test_on_failure_block_cuts_the_host_off_until_a_restart(instance, cable, live):
    weir = start(live, cable, *STRICT, name=instance)
    assert "--on-failure block cuts the host off there if weir fails" in weir.stderr
    assert cable.ping(1) == 1
    weir.kill()
    assert cable.ping(2, wait_s=0.2) == 0
    start(live, cable, name=instance)
    assert cable.ping(1) == 1


def test_on_exit_bypass_sheds_until_it_is_detached(instance, cable, live):
    found = setup_of(cable.server)
    start(live, cable, "--on-exit", "bypass", "--shed", "1", name=instance).stop()
    assert cable.ping(2, wait_s=0.2) == 0

    other = instance + "b"
    refused = cable.server.run(harness.WEIR, "--host", "s0", "--name", other, status=1)
    harness.forget_instance(other)
    assert f"weirctl --name {instance} detach" in refused.stderr

    cable.server.run(harness.WEIRCTL, "--name", instance, "detach")
    assert cable.ping(1) == 1
    assert setup_of(cable.server) == found


def test_a_filter_that_is_detached_from_afar_stays_harmless(instance, cable, make_cable, live):
    start(live, cable, "--shed", "1", name=instance).kill()
    assert "passes everything" in harness.weirctl("--name", instance, "detach").stderr
    assert cable.ping(1) == 1
    start(live, make_cable(), *STRICT, name=instance)
    assert cable.ping(1) == 1


def test_a_bridge_keeps_its_members_addresses_and_a_slow_member_holds_up_nothing(cable, live):
    cable.skip_arp()
    cable.server.ip("link add br0 address 02:00:00:00:00:99 up type bridge", "address flush dev s0",
                    "link set s0 master br0", f"address add {SERVER_IP}/24 dev br0",
                    "link add vm up master br0 type veth peer name far", "link set far up")
    cable.server.run(*"tc qdisc add dev vm root tbf rate 8kbit burst 2k limit 5m".split())
    weir = live("--host", "br0", *STRICT, prefix=cable.server.prefix)
    wait_for_weir(cable, weir)
    weir.stop()

    weir = start(live, cable, *STRICT)
    stranger = frames.BROADCAST + frames.udp(size=1514)[6:]
    cable.client.raw("c0").send(*[stranger] * 500)
    settle(weir, 500)
    assert cable.ping(3) == 3


@pytest.mark.parametrize("added", ["before", "meanwhile"])
def test_other_filters_see_each_frame_once_and_stay(cable, live, added):
    def add_filter():
        cable.server.run("tc", "qdisc", "replace", "dev", "s0", "clsact")
        cable.server.run("tc", "filter", "add", "dev", "s0", "ingress", "pref", 5, "bpf",
                         "bytecode", "1,6 0 0 0")

    if added == "before":
        add_filter()
    weir = start(live, cable)
    if added == "meanwhile":
        add_filter()
    wait_for_weir(cable, weir)
    weir.stop()
    filters = cable.server.run("tc", "filter", "show", "dev", "s0", "ingress").stdout
    assert "pref 5" in filters and "weir" not in filters


def test_what_the_host_sends_is_copied_to_port_1_and_leaves_by_itself(cable, live):
    cable.skip_arp()
    weir = start(live, cable, *STRICT)
    weir.ctl("stage add back rx port 1")
    weir.ctl("stage add nowhere tx port 0 rate 1pps")
    weir.ctl("connect back nowhere")
    assert cable.ping(20) == 20
    assert cable.client.link("c0")["stats64"]["rx"]["packets"] == 20
    weir.ctl("set stage nowhere rate off")
    assert harness.stage(settle(weir, 40), "nowhere")["out_packets"] == 20

    # The host leaves segmentation to the device, and the copies of such frames are cut short.
    data = os.urandom(1 << 20)
    assert echo_through_tcp(cable, data) == data
    ports = weir.show("port stats all")["ports"]
    assert ports[1]["rx_bytes"] > len(data) and ports[1]["rx_errors"] == 0


@pytest.mark.parametrize("damage, message", [
    ("ip link del weir0", "making a new one"), ("ip link set weir0 down", ""),
    ("tc qdisc del dev weir0 clsact", "making a new one"),
    ("tc qdisc del dev s0 clsact", "putting it back")])
def test_weir_mends_what_is_taken_from_it(cable, live, damage, message):
    found = setup_of(cable.server)
    weir = start(live, cable)
    cable.server.run(*damage.split())
    wait_for_weir(cable, weir)
    weir.wait_for_log(message)
    weir.stop()
    assert setup_of(cable.server) == found


def test_it_follows_an_interface_that_is_made_again_or_grows(cable, live):
    weir = start(live, cable)
    cable.server.ip("link del s0")
    cable.plug()
    wait_for_weir(cable, weir)
    cable.set_mtu(9000)
    weir.wait_for_log("MTU of s0 is now 9000")
    harness.wait_for(lambda: cable.ping(1, "-s", 8972, "-M", "do", wait_s=0.2)
                     and weir.show("port stats 0")["ports"][0]["rx_bytes"] > 9000)
    weir.stop()
    assert "clsact" not in setup_of(cable.server)


def test_frames_too_long_for_the_buffers_go_round_weir(cable, live):
    weir = start(live, cable, "--mbuf-size", 2176)
    cable.set_mtu(9000)
    assert cable.ping(3, "-s", 8972, "-M", "do") == 3
    assert weir.stats()["bypassed"] >= 3


def test_promiscuous_mode_can_be_asked_for(cable, live):
    weir = start(live, cable)
    weir.ctl("set promisc all on")
    assert cable.server.link("s0")["promiscuity"] == 1


def test_a_second_weir_is_refused(instance, cable, live):
    start(live, cable)
    done = cable.server.run(harness.WEIR, "--host", "s0", "--name", instance, status=1)
    assert "stop it" in done.stderr
    assert cable.ping(1) == 1


@pytest.mark.parametrize("options, message", [
    (("--inline", "a", "b"), "only one of --host, --inline and --port"),
    (("--driver", "xdp"), "--driver cannot be used with --host"),
    (("--link-follow",), "--link-follow cannot be used with --host"),
    (("--txd", 64), "--host has no use for"),
    (("-e", "stage add out tx port 2"), "no port 2")])
def test_bad_options_are_named(cable, options, message):
    done = cable.server.run(harness.WEIR, "--host", "s0", "--check", *options, status=2,
                            stdout=subprocess.DEVNULL)
    assert message in done.stderr
