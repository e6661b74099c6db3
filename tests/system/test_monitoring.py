# SPDX-License-Identifier: BSD-3-Clause
"""Prometheus metrics, the example alerts and DPDK's telemetry and capture tools."""

import contextlib
import http.client
import json
import re
import select
import shutil
import socket
import subprocess
import threading
from pathlib import Path
from urllib.parse import quote, unquote

import harness
import pytest
import vm
from control import PACED, config_file, null_port, on_wire, quiet_port
from harness import wait_for

ALERTS = harness.TOP / "docs/examples/alerts.yml"
CONNECTIONS_MAX = 256
REQUEST = b"GET /metrics HTTP/1.1\r\nHost: weir\r\n\r\n"
ODD_NAME = 'q"}\\,é'
OVERLOADED = f"""\
stage add in rx port 0
stage add cut shed control v initial 0.5
stage add '{ODD_NAME}' relieve count 4
stage add gate valve threshold 2
stage add out tx port 0 rate 10kpps
connect in cut '{ODD_NAME}' gate out
set range out cpu 80
set metric out cpu 40
"""

needs_prometheus = pytest.mark.skipif(not shutil.which("promtool"), reason="needs prometheus")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def fetch(port, path="/metrics", method="GET", host="127.0.0.1"):
    with contextlib.closing(http.client.HTTPConnection(host, port, harness.TIMEOUT_S)) as link:
        link.request(method, path)
        response = link.getresponse()
        return response.status, response.read().decode()


def scrape(port):
    lines = fetch(port)[1].splitlines()
    return {name: float(value) for name, value in
            (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))}


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def settled(live, tmp_path, port):
    """A weir that has shed, relieved and sent, and then stopped, so that its counts stand still."""
    running = live(*null_port(), "-c", config_file(tmp_path, OVERLOADED), "--metrics", port)
    running.wait_for_stats(lambda stats: stats["sent"] and stats["dropped"]["relieved"])
    running.ctl("stop")
    return running


def test_metrics_agree_with_show_stats_and_outlast_clear_stats(settled, port):
    stats = settled.stats()
    settled.ctl("clear stats")
    metrics = scrape(port)
    assert metrics["weir_received_packets_total"] == stats["received"]
    assert metrics["weir_held_packets"] == stats["held"]
    for reason, count in stats["dropped"].items():
        assert metrics[f'weir_dropped_packets_total{{reason="{reason}"}}'] == count
    assert metrics['weir_stage_delay_seconds_count{stage="out"}'] == stats["sent"]
    assert metrics['weir_valve_closed_seconds_total{stage="gate",type="valve"}'] == pytest.approx(
        harness.stage(stats, "gate")["closed_ns"] / 1e9)
    assert metrics['weir_shed_ratio{variable="v"}'] == 0.5
    assert metrics["weir_forwarding"] == 0


@needs_prometheus
def test_promtool_accepts_the_metrics_and_the_alerts_use_only_those(settled, port):
    text = fetch(port)[1]
    harness.run("promtool", "check", "metrics", input=text)
    declared = set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))
    used = {name.removesuffix("_bucket") for name in re.findall(r"weir_\w+", ALERTS.read_text())}
    assert used and used <= declared
    manual = (harness.TOP / "docs/operations/monitoring.md").read_text()
    assert declared <= set(re.findall(r"weir_\w+", manual))


@needs_prometheus
def test_the_example_alerts_fire_when_they_should():
    harness.run("promtool", "test", "rules", harness.TOP / "tests/system/alerts_test.yml")


@needs_prometheus
@pytest.mark.unsanitized
def test_prometheus_scrapes_weir_and_keeps_names_as_they_are(settled, port, tmp_path):
    web = free_port()
    config = config_file(tmp_path, json.dumps({
        "global": {"scrape_interval": "500ms"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [{"job_name": "weir",
                            "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}],
    }), "prometheus.yml")
    query = quote('weir_stage_dropped_packets_total{reason="relieved"}')

    def result():
        with contextlib.suppress(ConnectionError):
            status, body = fetch(web, f"/api/v1/query?query={query}")
            return status == 200 and json.loads(body)["data"]["result"]

    with subprocess.Popen(["prometheus", f"--config.file={config}", "--log.level=error",
                           f"--storage.tsdb.path={tmp_path}/data",
                           "--scrape.discovery-reload-interval=100ms",
                           f"--web.listen-address=127.0.0.1:{web}"]) as prometheus:
        try:
            [series] = wait_for(result, "a scrape")
        finally:
            prometheus.kill()
    assert series["metric"]["stage"] == ODD_NAME
    assert int(series["value"][1]) == settled.stats()["dropped"]["relieved"]


def test_a_bare_port_is_on_loopback_and_serves_nothing_else(live, port):
    live(*quiet_port(), "--metrics", port)
    with socket.create_connection(("127.0.0.1", port)) as silent:
        silent.sendall(b"GET /met")
        assert fetch(port)[0] == 200
    assert fetch(port, "/")[0] == 404
    assert fetch(port, method="POST")[0] >= 400
    with pytest.raises(ConnectionRefusedError):
        fetch(port, host="127.0.0.2")


def test_idle_scrapers_cannot_use_up_the_descriptors(live, port):
    running = live(*quiet_port(), "--metrics", port, prefix=["prlimit", "--nofile=640"])
    with contextlib.ExitStack() as stack:
        for _ in range(700):
            stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        assert running.stats()["forwarding"]
    assert fetch(port)[0] == 200
    assert "Too many open files" not in running.stderr


def peak_memory_mb(weir):
    status = Path(f"/proc/{weir.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10


def is_closed(link):
    """Whether weir has closed a connection on which it has sent nothing."""
    poll = select.poll()
    poll.register(link, select.POLLIN)
    return bool(poll.poll(0))


@pytest.mark.bpf
@pytest.mark.parametrize("start, filler", [
    (b"", REQUEST),
    (b"GET /metrics HTTP/1.1\r\n", b"Header: value\r\n"),
    (REQUEST[:-2] + b"Transfer-Encoding: chunked\r\n\r\n", b"0"),
], ids=["pipelined requests", "endless headers", "endless chunk size"])
def test_a_scraper_that_sends_without_end_is_cut_off(wire, live, start, filler):
    wire.middle.ip("link set lo up")
    running = on_wire(live, wire, "--metrics", 9100)
    assert wire.ping(1) == 1
    before_mb = peak_memory_mb(running)
    link = wire.middle.socket()
    link.settimeout(harness.TIMEOUT_S)
    link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    link.connect(("127.0.0.1", 9100))
    megabyte = filler * ((1 << 20) // len(filler))
    with pytest.raises(ConnectionError):
        link.sendall(start)
        for _ in range(128):
            link.sendall(megabyte)
    assert peak_memory_mb(running) - before_mb < 16
    with wire.middle.entered():
        assert scrape(9100)["weir_forwarding"] == 1


@pytest.mark.bpf
def test_trickling_scrapers_make_room_for_an_honest_one(wire, live):
    wire.middle.ip("link set lo up")
    on_wire(live, wire, "--metrics", 9100)
    links = [wire.middle.socket() for _ in range(600)]
    for link in links:
        link.connect(("127.0.0.1", 9100))
        link.sendall(b"GET /met")
    with wire.middle.entered():
        assert scrape(9100)["weir_forwarding"] == 1
    # The scrape took a place too. The rest are still open, so it did not wait for them to time out.
    kept = CONNECTIONS_MAX - 1
    assert list(map(is_closed, links)) == [True] * (len(links) - kept) + [False] * kept


def test_scrapes_succeed_while_slow_clients_reconnect(live, port):
    live(*quiet_port(), "--metrics", port)
    done = threading.Event()

    def reconnect():
        links = []
        for _ in range(20_000):
            links.append(socket.create_connection(("127.0.0.1", port)))
            links[-1].sendall(b"G")
            if len(links) > 2 * CONNECTIONS_MAX:
                links.pop(0).close()
                full.set()
            if done.is_set():
                break
        for link in links:
            link.close()

    full = threading.Event()
    thread = threading.Thread(target=reconnect)
    thread.start()
    try:
        assert full.wait(harness.TIMEOUT_S)
        assert [fetch(port)[0] for _ in range(10)] == [200] * 10
    finally:
        done.set()
        thread.join()


@pytest.mark.slow
def test_a_trickling_scraper_runs_out_of_time(live, port):
    live(*quiet_port(), "--metrics", port)
    with socket.create_connection(("127.0.0.1", port)) as link, pytest.raises(ConnectionError):
        link.sendall(b"GET /")
        for _ in range(2 * harness.TIMEOUT_S):
            link.sendall(b"a")
            select.select([link], [], [], 0.5)


def test_a_port_in_use_is_reported_before_forwarding(live):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        running = live(*quiet_port(), "--metrics", f"127.0.0.1:{taken.getsockname()[1]}",
                       ready=False)
        running.wait(status=1)
    [line] = running.stderr.splitlines()
    assert "in use" in line


def test_telemetry_gives_the_same_counters(settled):
    argv = settled.process.args
    done = harness.run("dpdk-telemetry.py", "-f", argv[argv.index("--file-prefix") + 1],
                       input="/weir/stats\n/weir/stages\n/weir/stage,cut\n/weir/stage,none\n")
    totals, names, cut, missing = (next(iter(json.loads(line).values()))
                                   for line in done.stdout.splitlines())
    stats = settled.stats()
    assert (totals["received"], totals["sent"]) == (stats["received"], stats["sent"])
    assert list(map(unquote, names)) == [entry["name"] for entry in stats["stages"]]
    assert cut["dropped_shed"] == totals["dropped_shed"] == stats["dropped"]["shed"]
    assert missing is None


@pytest.mark.slow
def test_dumpcap_captures_from_a_port(tmp_path):
    """In a guest, because dumpcap needs hugepages and always scans the PCI bus."""
    config_file(tmp_path, PACED.replace("20kpps", "1kpps"))
    status = vm.run(f"""
        echo 256 >/proc/sys/vm/nr_hugepages
        mkdir /run/huge
        mount -t hugetlbfs huge /run/huge
        {harness.WEIR} -l 0-1 --no-pci --vdev net_null0 -- -c weir.conf --idle-sleep \\
            --stats-json stats.json &
        weir=$!
        until {harness.WEIRCTL} show stats >/dev/null 2>&1; do kill -0 $weir; sleep 1; done
        dpdk-dumpcap -i net_null0 -c 100 -w out.pcapng
        kill $weir
        wait $weir
    """, tmp_path, timeout_s=400)
    assert status == 0, (tmp_path / "vm.log").read_text()
    lengths = harness.run("tshark", "-r", tmp_path / "out.pcapng", "-T", "fields", "-e",
                          "frame.len").stdout.split()
    assert len(lengths) >= 100 and set(lengths) == {"64"}
    harness.assert_balanced(json.loads((tmp_path / "stats.json").read_text()))
