# SPDX-License-Identifier: BSD-3-Clause
"""Unbound behind the reply valve, asked by dnsperf. With -s, the slow test prints its figures."""

import contextlib
import os
import re
from pathlib import Path

import pytest

import harness
from guide import Guide
from wire import SERVER_IP

EXAMPLE = harness.TOP / "docs/examples/dns-server.conf"

# The buffer is the one that Unbound's manual suggests for a busy server.
UNBOUND_CONF = f"""
server:
    interface: {SERVER_IP}
    access-control: 10.0.0.0/24 allow
    so-rcvbuf: 4m
    do-ip6: no
    do-daemonize: no
    use-syslog: no
    username: ""
    chroot: ""
    pidfile: ""
    module-config: "iterator"
    local-zone: "." static
    local-data: "www.example. A 192.0.2.80"
"""


@pytest.fixture
def unbound(wire, tmp_path):
    (tmp_path / "unbound.conf").write_text(UNBOUND_CONF)
    (tmp_path / "queries.txt").write_text("www.example. A\n")
    process = wire.server.start("unbound", "-c", tmp_path / "unbound.conf")
    harness.wait_for(lambda: ":53" in wire.server.run("ss", "-Hlun").stdout, "Unbound to listen")
    return process


def test_dns_server_guide(wire, unbound, instance, live, tmp_path):
    names = {"eth0": "m0", "eth1": "m1", "192.0.2.53": SERVER_IP}
    with Guide("guides/dns-server.md", tmp_path, instance, names) as guide:
        guide.run("--check")
        weir = live(*guide.options("--inline"), name=instance, cwd=tmp_path,
                    prefix=wire.middle.prefix)
        assert wire.ping(1) == 1
        report = guide.run("dnsperf", prefix=wire.client.prefix).stdout
        answered = int(re.search(r"Queries completed:\s+(\d+)", report)[1])
        assert answered > 0
        valve = harness.stage(weir.wait_for_stats(
            lambda stats: harness.stage(stats, "asking")["in_flight"] == 0), "asking")
        assert valve["replies"] + valve["timeouts"] >= answered
        assert valve["replies"] > 0
        guide.run_rest()
        assert harness.stage(weir.stats(), "asking")["threshold"] == 512


@contextlib.contextmanager
def cpu_limit(process, quota_us, period_us):
    """Puts a process in a control group of its own, of either version."""
    top = Path("/sys/fs/cgroup")
    parent = top / "cpu" if (top / "cpu").is_dir() else top
    group = parent / harness.unique_name("weir")
    settings = ({"cpu.max": f"{quota_us} {period_us}"} if parent == top else
                {"cpu.cfs_period_us": period_us, "cpu.cfs_quota_us": quota_us})
    group.mkdir()
    try:
        for name, value in {**settings, "cgroup.procs": process.pid}.items():
            (group / name).write_text(str(value))
        yield
    finally:
        process.kill()
        process.wait()
        os.rmdir(group)


def ask(wire, folder, outstanding, qps=None, seconds=5):
    """Returns the answers per second and their 95th percentile latency in ms."""
    options = ["-q", outstanding, *(["-Q", round(qps)] if qps else [])]
    report = wire.client.run("dnsperf", "-s", SERVER_IP, "-d", folder / "queries.txt", "-c", 16,
                             "-l", seconds, "-t", 2, "-b", 4096, "-v", *options).stdout
    latencies = re.findall(r"^> NOERROR \S+ A ([\d.]+)$", report, re.MULTILINE)
    sent = int(re.search(r"Queries sent:\s+(\d+)", report)[1])
    p95_ms = 1000 * harness.percentile(map(float, latencies), 95)
    # The server works on after the last query, for as long as its queue lasts.
    answered = len(latencies) / (seconds + float(latencies[-1]))
    print(f"\nasked {sent / seconds:.0f}/s, answered {answered:.0f}/s, p95 {p95_ms:.0f} ms", end="")
    assert not qps or sent >= 0.9 * qps * seconds, "the machine is too busy to offer the load"
    return answered, p95_ms


@pytest.mark.slow
def test_an_overloaded_server_answers_as_many_and_much_sooner(wire, unbound, live, tmp_path):
    with cpu_limit(unbound, quota_us=1000, period_us=20_000):
        plain = live(*wire.inline, prefix=wire.middle.prefix)
        assert wire.ping(1) == 1
        capacity, _ = ask(wire, tmp_path, outstanding=1000)
        overload = {"outstanding": 65000, "qps": 4 * capacity}
        unprotected, unprotected_ms = ask(wire, tmp_path, **overload)
        plain.stop()

        live(*wire.inline, "-c", EXAMPLE, prefix=wire.middle.prefix)
        answered, protected_ms = ask(wire, tmp_path, **overload)
    assert answered >= 0.9 * max(capacity, unprotected)
    assert protected_ms <= unprotected_ms / 5
