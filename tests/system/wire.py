# SPDX-License-Identifier: BSD-3-Clause
"""A cable with room for weir in it: three network namespaces joined by two veth pairs.

    client                middle                 server
    c0 10.0.0.1  <---->  m0    m1  <---->  s0 10.0.0.2

    def test_ping_crosses(wire, live):
        live(*wire.inline, "--rate", "10mbit", prefix=wire.middle.prefix)
        assert wire.ping(3) == 3
"""

import contextlib
import ctypes
import json
import os
import re
import select
import socket
import struct
import subprocess

import harness

CLIENT_IP, SERVER_IP = "10.0.0.1", "10.0.0.2"
CLIENT_MAC, SERVER_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"

_CLONE_NEWNET = 0x40000000
_ETH_P_ALL = 3
_SOL_PACKET, _PACKET_AUXDATA, _PACKET_IGNORE_OUTGOING = 263, 8, 23
_SO_RCVBUFFORCE = 33
_TP_STATUS_VLAN_VALID = 0x10
_AUXDATA = struct.Struct("IIIHHHH")

_libc = ctypes.CDLL(None, use_errno=True)


def _setns(file):
    if _libc.setns(file.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class RawSocket:
    """Sends whole frames on one interface, and receives those that arrive there."""

    def __init__(self, sock, interface, protocol):
        self.sock = sock
        sock.setsockopt(_SOL_PACKET, _PACKET_AUXDATA, 1)
        sock.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
        sock.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 64 << 20)
        sock.bind((interface, protocol))

    def send(self, *frames):
        for frame in frames:
            self.sock.send(frame)

    def receive(self, timeout=harness.TIMEOUT_S):
        """The next frame, with the VLAN tag that the kernel took off; None after timeout."""
        if not select.select([self.sock], [], [], timeout)[0]:
            return None
        frame, ancillary, _, _ = self.sock.recvmsg(1 << 16, socket.CMSG_SPACE(_AUXDATA.size))
        status, _, _, _, _, tci, tpid = _AUXDATA.unpack(ancillary[0][2])
        if status & _TP_STATUS_VLAN_VALID:
            return frame[:12] + struct.pack("!HH", tpid, tci) + frame[12:]
        return frame

    def receive_until(self, last):
        """The frames that arrive before this one."""
        frames = []
        while (frame := self.receive()) != last:
            assert frame is not None, "the last frame never came"
            frames.append(frame)
        return frames


class Namespace:
    """A network namespace without IPv6, so that it is silent. `cleanup` ends what it starts."""

    def __init__(self, cleanup):
        self.name = harness.unique_name("weir")
        self._path = f"/run/netns/{self.name}"
        self._cleanup = cleanup
        # Unlike `ip netns exec`, this leaves /sys/fs/bpf in sight.
        self.prefix = ["nsenter", f"--net={self._path}"]
        harness.run("ip", "netns", "add", self.name)
        cleanup.callback(harness.run, "ip", "netns", "del", self.name)
        with self.entered(), contextlib.suppress(FileNotFoundError):
            with open("/proc/sys/net/ipv6/conf/default/disable_ipv6", "w") as setting:
                setting.write("1")

    @contextlib.contextmanager
    def entered(self):
        """Moves the calling thread in for a while. Sockets made meanwhile stay there."""
        with open("/proc/thread-self/ns/net") as home, open(self._path) as there:
            _setns(there)
            try:
                yield
            finally:
                _setns(home)

    def run(self, *argv, **options):
        return harness.run(*self.prefix, *argv, **options)

    def start(self, *argv, **options):
        """Starts a program in the background. It is killed with the namespace."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True, **options}
        process = self._cleanup.enter_context(
            subprocess.Popen([*self.prefix, *map(str, argv)], **options))
        self._cleanup.callback(process.kill)
        return process

    def ip(self, *lines):
        self.run("ip", "-batch", "-", input="\n".join(lines) + "\n")

    def link(self, interface):
        """What `ip link` knows of an interface, with its counters under "stats64"."""
        return json.loads(self.run("ip", "-json", "-d", "-s", "link", "show", interface).stdout)[0]

    def socket(self, *args):
        with self.entered():
            return self._cleanup.enter_context(socket.socket(*args))

    def raw(self, interface, protocol=_ETH_P_ALL):
        return RawSocket(self.socket(socket.AF_PACKET, socket.SOCK_RAW, 0), interface, protocol)


class Wire:
    # On a machine that stalls weir, a bypass would carry frames that a test is counting.
    inline = ("--inline", "m0", "m1", "--on-failure", "block")

    def __init__(self, cleanup, mtu=1500, queues=1):
        self.client, self.middle, self.server = (Namespace(cleanup) for _ in range(3))
        self.plug(0, mtu, queues)
        self.plug(1, mtu, queues)
        self.wait_for_links()

    def plug(self, side, mtu=1500, queues=1, options=""):
        """Makes the veth pair of the client's side (0) or the server's. `options` are for mN."""
        host, far, ip, mac = ((self.client, "c0", CLIENT_IP, CLIENT_MAC),
                              (self.server, "s0", SERVER_IP, SERVER_MAC))[side]
        size = f"mtu {mtu} numrxqueues {queues} numtxqueues {queues}"
        self.middle.ip(f"link add m{side} {options} {size} type veth "
                       f"peer name {far} {size} address {mac} netns {host.name}",
                       f"link set m{side} up")
        host.ip(f"address add {ip}/24 dev {far}", f"link set {far} up", "link set lo up")
        # A veth leaves checksums and segmentation to hardware that is not there.
        host.run("ethtool", "-K", far, "tx", "off")

    def set_mtu(self, mtu):
        for host, interface in self.ends():
            host.ip(f"link set {interface} mtu {mtu}")

    def ends(self):
        return (self.client, "c0"), (self.middle, "m0"), (self.middle, "m1"), (self.server, "s0")

    def wait_for_links(self):
        for host, interface in self.ends():
            harness.wait_for(lambda: host.link(interface)["operstate"] == "UP", "the link")

    def skip_arp(self):
        """Tells the hosts each other's address, so that only the test's packets cross."""
        self.client.ip(f"neigh replace {SERVER_IP} lladdr {SERVER_MAC} dev c0")
        self.server.ip(f"neigh replace {CLIENT_IP} lladdr {CLIENT_MAC} dev s0")

    def ping(self, count, *options, wait_s=5):
        """Pings the server, and returns the number of replies. Later options win."""
        done = self.client.run("ping", "-nq", "-c", count, "-i", "0.01", "-W", wait_s, *options,
                               SERVER_IP, status=None)
        return int(re.search(r"(\d+) received", done.stdout)[1])

    def iperf3(self, *options, port=5201):
        """Runs one iperf3 test from client to server, and returns the client's JSON."""
        server = self.server.start("iperf3", "--server", "--one-off", "--forceflush", "-p", port)
        assert any("listening" in line for line in server.stdout)
        done = self.client.run("iperf3", "--client", SERVER_IP, "-p", port, "--json", *options)
        result = json.loads(done.stdout)
        assert "error" not in result, result["error"]
        return result


class Cable(Wire):
    """For --host: the client's c0 is joined straight to the server's s0, and offloads are on."""

    def __init__(self, cleanup, mtu=1500, queues=1):
        self.client, self.server = Namespace(cleanup), Namespace(cleanup)
        self.plug(mtu, queues)

    def plug(self, mtu=1500, queues=1):
        size = f"mtu {mtu} numrxqueues {queues} numtxqueues {queues}"
        self.server.ip(f"link add s0 {size} address {SERVER_MAC} type veth "
                       f"peer name c0 {size} address {CLIENT_MAC} netns {self.client.name}")
        for (host, interface), ip in zip(self.ends(), (CLIENT_IP, SERVER_IP)):
            host.ip(f"address add {ip}/24 dev {interface}", f"link set {interface} up",
                    "link set lo up")
        self.wait_for_links()

    def ends(self):
        return (self.client, "c0"), (self.server, "s0")
