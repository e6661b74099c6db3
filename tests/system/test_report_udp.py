# SPDX-License-Identifier: BSD-3-Clause
"""`weirctl report --udp`, and automatic shedding by its `backlog`."""

import contextlib
import ctypes
import json
import socket
import statistics
import struct
import subprocess
import sys
import time

import pytest

import harness
import udp_load
from harness import wait_for
from wire import SERVER_IP, Namespace

pytestmark = pytest.mark.bpf

PORT = 5300
SO_ATTACH_FILTER = 26
BPF_RET = 6


class Host:
    """A network namespace with servers that read only when a test does, and their reporter."""

    def __init__(self, cleanup, instance):
        self.namespace = Namespace(cleanup)
        self.namespace.ip("link set lo up")
        self.weirctl = harness.WEIRCTL, "--name", instance
        self.namespace.run("sh", "-c", "echo 0 >/proc/sys/net/ipv6/conf/lo/disable_ipv6")

    def socket(self, address):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        return self.namespace.socket(family, socket.SOCK_DGRAM)

    def listen(self, address, port=PORT, ipv6_only=False):
        sock = self.socket(address)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        if ipv6_only:
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        sock.bind((address, port))
        return sock

    def send(self, address, port=PORT):
        with self.socket(address) as sock:
            sock.sendto(b"x", (address, port))

    def report(self, *options):
        return self.namespace.start(*self.weirctl, "report", "dns", *options,
                                    stderr=subprocess.PIPE)

    def refusal(self, *options, status):
        return self.namespace.run(*self.weirctl, "report", "dns", *options, status=status).stderr

    def readings(self):
        workers = json.loads(harness.run(*self.weirctl, "--json", "show workers").stdout)["workers"]
        return {name: metric["reading"] for worker in workers
                for name, metric in worker["metrics"].items() if "reading" in metric}

    def wait_for_backlog(self, percent):
        wait_for(lambda: self.readings().get("backlog", "none") == percent, f"backlog {percent}")


@pytest.fixture
def host(instance):
    harness.weirctl("--name", instance, "set range dns backlog 80")
    with contextlib.ExitStack() as cleanup:
        yield Host(cleanup, instance)


@pytest.mark.parametrize("bound, endpoint, destination", [
    ("127.0.0.1", PORT, "127.0.0.1"),
    ("::1", PORT, "::1"),
    ("::1", f"[::1]:{PORT}", "::1"),
    ("0.0.0.0", f"127.0.0.2:{PORT}", "127.0.0.2"),
    ("::", f"127.0.0.1:{PORT}", "127.0.0.1"),
    ("::", f"[::1]:{PORT}", "::1"),
    ("::ffff:127.0.0.1", f"127.0.0.1:{PORT}", "127.0.0.1"),
])
def test_the_backlog_is_full_while_a_datagram_waits(host, bound, endpoint, destination):
    server = host.listen(bound)
    host.send(destination)
    reporter = host.report("--udp", endpoint)
    host.wait_for_backlog(100)
    server.recv(1)
    host.wait_for_backlog(0)
    reporter.terminate()
    assert (reporter.communicate(timeout=harness.TIMEOUT_S)[1], reporter.returncode) == ("", 0)


def test_the_backlog_is_a_share_of_the_time(host):
    server = host.listen("127.0.0.1")
    host.report("--udp", PORT)

    def reads_about_half():
        for _ in range(5):
            host.send("127.0.0.1")
            time.sleep(0.02)
            server.recv(1)
            time.sleep(0.02)
        return 25 < host.readings().get("backlog", 0) < 75

    wait_for(reads_about_half, "a reading in between")


def test_the_fullest_socket_of_a_large_group_counts(host):
    for _ in range(300):  # more than one datagram of the kernel's list holds
        host.listen("0.0.0.0")
    host.report("--udp", PORT)
    host.wait_for_backlog(0)
    host.send("127.0.0.1")
    host.wait_for_backlog(100)


def test_sockets_that_do_not_receive_for_the_endpoint_are_left_out(host):
    for other, port in (("127.0.0.1", PORT + 1), ("127.0.0.2", PORT), ("::1", PORT)):
        host.listen(other, port)
        host.send(other, port)
    host.listen("0.0.0.0")
    host.send("127.0.0.3")
    own = host.listen("127.0.0.1")
    host.report("--udp", f"127.0.0.1:{PORT}")
    host.wait_for_backlog(0)
    own.connect(("127.0.0.1", PORT + 2))  # the wildcard now gets the other clients
    host.wait_for_backlog(100)


def test_drops_count_as_full_though_the_queue_is_empty(host):
    server = host.listen("127.0.0.1")
    drop_all = ctypes.create_string_buffer(struct.pack("HBBI", BPF_RET, 0, 0, 0))
    server.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER,
                      struct.pack("HP", 1, ctypes.addressof(drop_all)))
    host.report("--udp", PORT)
    sender = host.namespace.start(sys.executable, udp_load.__file__, "send", "127.0.0.1", PORT,
                                  3000, harness.TIMEOUT_S)
    wait_for(lambda: host.readings().get("backlog", 0) > 80, "the drops to show")
    sender.kill()
    host.wait_for_backlog(0)


def test_a_server_that_restarts_is_followed(host):
    server = host.listen("127.0.0.1")
    reporter = host.report("--udp", PORT)
    host.wait_for_backlog(0)
    server.close()
    host.wait_for_backlog(-1)
    host.listen("::")
    host.send("127.0.0.1")
    host.wait_for_backlog(100)
    reporter.terminate()
    closed, back = reporter.communicate(timeout=harness.TIMEOUT_S)[1].splitlines()
    assert "has closed" in closed and "is back" in back


@pytest.mark.parametrize("order", [1, -1])
def test_a_socket_and_a_process_are_reported_until_the_process_ends(host, order):
    host.listen("127.0.0.1")
    process = host.namespace.start("sleep", harness.TIMEOUT_S)
    first, second = [("--udp", PORT), ("--pid", process.pid)][::order]
    reporter = host.report(*first, *second)
    wait_for(lambda: set(host.readings()) == {"backlog", "cpu", "memory"}, "every metric")
    assert min(host.readings().values()) >= 0
    process.kill()
    assert "has ended" in reporter.communicate(timeout=harness.TIMEOUT_S)[1]
    assert reporter.returncode == 1
    assert host.readings() == {"backlog": -1, "cpu": -1, "memory": -1}


def test_no_socket_at_the_start_is_an_error(host):
    host.listen("::", ipv6_only=True)
    host.listen("0.0.0.0", PORT + 1)
    host.namespace.socket().bind(("127.0.0.1", PORT + 2))  # TCP
    for endpoint in (f"127.0.0.1:{PORT}", f"[::1]:{PORT + 1}", PORT + 2):
        assert f"{endpoint} in this network namespace" in host.refusal("--udp", endpoint, status=1)


def test_a_bad_endpoint_is_refused(host):
    assert "--pid PID, --udp [ADDR:]PORT, or both" in host.refusal(status=2)
    for endpoint in ("0", "65536", "dns", "+53", "53x", "127.0.0.1", "127.0.0.1:", "[::1]"):
        assert "must end in a port" in host.refusal("--udp", endpoint, status=2)
    for endpoint in (":53", "::1:53", "[]:53", "[127.0.0.1]:53", "localhost:53", "1" * 99 + ":53"):
        assert "bad address" in host.refusal("--udp", endpoint, status=2)


class Overload:
    """A server behind weir that needs 2 ms for a request, and the manual's recipe for it."""

    def __init__(self, wire, live, folder, seconds):
        wire.skip_arp()
        self.wire, self.seconds, self.log = wire, seconds, folder / "served"
        self.weir = live(*wire.inline, "--idle-sleep", prefix=wire.middle.prefix)
        with self.log.open("w") as log:
            wire.server.start(sys.executable, udp_load.__file__, "serve", PORT, 0.002, seconds,
                              stdout=log)
        wait_for(self.log.read_text, "the server")
        wire.server.start(harness.WEIRCTL, "--name", self.weir.name, "report", "tx0", "--udp", PORT)

    def follow_backlog(self):
        self.weir.ctl("set range tx0 backlog 80")
        self.weir.ctl("set stage shed0 control requests")
        self.weir.ctl("set shed requests auto tx0 backlog max 99%")

    def offer(self, per_second):
        return self.wire.client.start(sys.executable, udp_load.__file__, "send", SERVER_IP, PORT,
                                      per_second, self.seconds)

    def fraction(self):
        return self.weir.show("shed requests")["shed"][0]["fraction"]

    def measure(self, seconds):
        """The requests served in a second, and the median and 99th percentile of their waits."""
        start = time.monotonic()
        time.sleep(seconds)
        lines = [line.split() for line in self.log.read_text().splitlines()[1:-1]]
        waits = [float(wait) for at, wait in lines if float(at) >= start]
        return len(waits) / seconds, statistics.median(waits), harness.percentile(waits, 99)


@pytest.mark.unsanitized
def test_shedding_follows_the_backlog_with_no_rate_given(wire, live, tmp_path):
    load = Overload(wire, live, tmp_path, 2 * harness.TIMEOUT_S)
    load.weir.ctl("set balancer round 500ms")
    load.follow_backlog()
    assert load.fraction() == 0
    sender = load.offer(1500)
    wait_for(lambda: load.fraction() > 0.3, "the fraction to rise")
    assert load.weir.stats()["dropped"]["shed"] > 0
    sender.kill()
    wait_for(lambda: load.fraction() == 0, "the fraction to fall")


@pytest.mark.slow
@pytest.mark.parametrize("per_second", [700, 1500, 5000])
def test_shedding_settles_with_a_busy_server_and_a_short_queue(wire, live, tmp_path, per_second):
    """With -s, it prints the figures of the manual."""
    load = Overload(wire, live, tmp_path, 90)
    load.offer(per_second)
    load.measure(2)
    before = load.measure(5)
    load.follow_backlog()
    start = time.monotonic()
    wait_for(lambda: load.measure(1)[1] < before[1] / 10, "the queue to go")
    took = time.monotonic() - start
    load.measure(5)
    after = load.measure(20)
    print(f"\n{per_second}/s offered: the queue went in {took:.0f} s; shed {load.fraction():.0%}")
    for name, (served, median, tail) in (("without", before), ("with", after)):
        print(f"{name}: {served:.0f}/s, waits {median * 1e3:.1f} ms, p99 {tail * 1e3:.0f} ms")
    assert after[0] > 0.7 * before[0]
    assert after[1] < before[1] / 10
