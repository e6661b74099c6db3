# SPDX-License-Identifier: BSD-3-Clause
"""Runs the commands of docs/guides/ids-bank.md."""

import collections
import os
import re
import shlex
import subprocess
import time

import pytest

import frames
import harness
import pcap
from guide import Guide
from harness import wait_for
from wrappings import TUNNELS

PAGE = (harness.TOP / "docs/guides/ids-bank.md").read_text()
CLIENT, SERVER = "10.1.0.1", "10.2.0.1"


def listing(part):
    """The block that contains this text, for those that are not plain commands."""
    return next(text for text in re.findall(r"^```\w*\n(.*?)^```", PAGE, re.M | re.S)
                if part in text)


def worker(weir, name):
    return {entry["name"]: entry for entry in weir.show("workers")["workers"]}[name]


def exchange(port):
    return (TUNNELS["erspan II"](frames.udp(CLIENT, SERVER, port, 53)),
            TUNNELS["vxlan"](frames.udp(SERVER, CLIENT, 53, port)))


@pytest.mark.bpf
def test_the_bank_shares_whole_connections_and_survives_a_dead_link(wire, instance, live,
                                                                    tmp_path):
    host = wire.middle
    for name in ("mirror0", "ids1", "ids2"):
        host.ip(f"link add {name} type veth peer name {name}-far",
                f"link set {name} up", f"link set {name}-far up")
        wait_for(lambda: host.link(name)["operstate"] == "UP", "the link")
    mirror, sensors = host.raw("mirror0-far"), [host.raw("ids1-far"), host.raw("ids2-far")]
    (tmp_path / "ids.conf").write_text(listing("stage add"))
    pids = {f"$SENSOR{number}": host.start("sleep", "600").pid for number in (1, 2)}

    with Guide("guides/ids-bank.md", tmp_path, instance, pids) as guide:
        pcap.write(tmp_path / "feed.pcap", pcap.paced(
            [TUNNELS["vxlan"](frames.tcp(size=950))] * 1500 + [*exchange(1)], 1000))
        guide.run("--read")
        assert sum(len(pcap.read(tmp_path / f"ids{number}.pcap")) for number in (1, 2)) == 1002
        weir = live(*guide.options("--port"), name=instance, prefix=host.prefix, cwd=tmp_path)
        for name in ("ids1", "ids2"):
            guide.run(f"set range {name}")
            host.start(harness.WEIRCTL, "--name", instance, *guide.options(f"report {name}")[:-1])
        wait_for(lambda: worker(weir, "ids1")["state"] == worker(weir, "ids2")["state"] == "ok")
        assert "ids2" in guide.run("show workers").stdout
        guide.run("auto")
        assert "auto" in guide.run("show shed").stdout
        guide.run_rest()
    assert weir.show("shed bank")["shed"][0]["owner"] == "person"

    def send_and_collect(ports):
        """The connections that each sensor gets, which must be whole."""
        seen = [set() for _ in sensors]
        mirror.send(*(frame for port in ports for frame in exchange(port)))

        def all_arrived():
            for sensor, got in zip(sensors, seen):
                got.update(iter(lambda: sensor.receive(0), None))
            return sum(map(len, seen)) == 2 * len(ports)

        wait_for(all_arrived, "the packets")
        whole = [{port for port in ports if got >= set(exchange(port))} for got in seen]
        assert sum(map(len, whole)) == len(ports)
        return whole

    first, second = send_and_collect(range(2000, 2100))
    assert len(first) > 20 and len(second) > 20

    sensors.pop()
    host.ip("link set ids2-far down")
    wait_for(lambda: worker(weir, "ids1")["leases"] == 256, "the leases to move")
    assert worker(weir, "ids2")["state"] == "link-down"
    send_and_collect(range(2050, 2150))


PACKETS_EACH = 40  # in a connection
CONNECTION_S = 2
OVERLOAD = 2  # times what tshark takes from a file; live, it takes less
RUN_S, SETTLE_S = 40, 20


def conversation(port):
    """A handshake, then requests and responses."""
    packets, sequence = [], [0, 0]
    for index in range(PACKETS_EACH):
        back = index % 2
        text = b"" if index < 2 else (b"GET /%d HTTP/1.1\r\nHost: example.com\r\n\r\n" % index,
                                      b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")[back]
        ends = (SERVER, CLIENT, 80, port) if back else (CLIENT, SERVER, port, 80)
        packets.append(frames.tcp(*ends, flags=(0x02, 0x12, 0x18)[min(index, 2)], payload=text,
                                  seq=sequence[back], ack=sequence[not back]))
        sequence[back] += len(text) or 1
    return packets


def schedule(pps, seconds):
    """Returns the packets in order of time, and when each connection starts."""
    starts = {1024 + number: number * PACKETS_EACH / pps
              for number in range(int(pps * seconds / PACKETS_EACH))}
    return sorted((start + index * CONNECTION_S / PACKETS_EACH, frame)
                  for port, start in starts.items()
                  for index, frame in enumerate(conversation(port))), starts


def tshark_capacity_pps(tshark, tmp_path):
    def cpu_s(seconds):
        packets = [frame for _, frame in schedule(10_000, seconds)[0]]
        path = pcap.write(tmp_path / "sample.pcap", pcap.paced(packets, 10_000))
        before = sum(os.times()[2:4])
        with path.open("rb") as file:
            harness.run(*tshark, stdin=file, stdout=subprocess.DEVNULL)
        return sum(os.times()[2:4]) - before

    return 30_000 / (cpu_s(3) - cpu_s(0))


def dissect_live(host, pipeline, sender, packets, output, on_start=None):
    """Returns how many packets of each connection tshark dissected."""
    dumpcap_words, tshark_words = pipeline
    dumpcap = host.start(*dumpcap_words, stderr=subprocess.PIPE)
    tshark = host.start(*tshark_words, stdin=dumpcap.stdout, stderr=subprocess.DEVNULL)
    with output.open("w") as file:
        grep = host.start("grep", "^Transmission Control", stdin=tshark.stdout, stdout=file)
    assert any("File:" in line for line in dumpcap.stderr)
    if on_start:
        on_start(tshark.pid)
    time.sleep(2)  # tshark loads its dissectors

    start = time.monotonic()
    for due, frame in packets:
        if due > time.monotonic() - start + 0.002:
            time.sleep(0.002)
        sender.send(frame)
    time.sleep(1)  # the kernel hands over its last block
    dumpcap.terminate()
    grep.wait(harness.TIMEOUT_S)
    ports = re.findall(r"Src Port: (\d+), Dst Port: (\d+)", output.read_text())
    return collections.Counter(max(map(int, pair)) for pair in ports)


@pytest.mark.slow
@pytest.mark.bpf
def test_tshark_sees_more_whole_connections_behind_weir(wire, live, tmp_path):
    start, capture, *settings, report = map(shlex.split, listing("dumpcap").splitlines())
    pipeline = capture[:capture.index("|")], capture[capture.index("|") + 1:capture.index(">")]
    capacity_pps = tshark_capacity_pps(pipeline[1], tmp_path)
    packets, starts = schedule(OVERLOAD * capacity_pps, RUN_S)
    settled = [port for port, at in starts.items() if SETTLE_S <= at < RUN_S - CONNECTION_S]

    def summary(title, seen):
        whole = sum(seen[port] == PACKETS_EACH for port in settled) / len(settled)
        unseen = sum(seen[port] == 0 for port in settled) / len(settled)
        taken = sum(seen[port] for port in settled) / len(settled) / PACKETS_EACH
        print(f"{title}: {taken:.1%} of the packets; connections {whole:.1%} complete, "
              f"{1 - whole - unseen:.1%} cut, {unseen:.1%} unseen")
        return taken, whole, 1 - whole - unseen

    def steer(pid):
        for words in settings:
            weir.ctl(shlex.join(words[1:]))
        wire.middle.start(harness.WEIRCTL, "--name", weir.name, *report[1:-1], pid)

    print(f"offering {OVERLOAD * capacity_pps:.0f} packets/s; {len(settled)} connections count")
    flat_out, alone, _ = summary("without weir", dissect_live(
        wire.server, pipeline, wire.middle.raw("m1"), packets, tmp_path / "alone.txt"))
    weir = live(*start[1:-1], prefix=wire.middle.prefix)
    _, whole, cut = summary("with weir", dissect_live(
        wire.server, pipeline, wire.client.raw("c0"), packets, tmp_path / "behind.txt", steer))
    print("the last fraction was", weir.show("shed default")["shed"][0]["fraction"])
    assert whole > flat_out / 2 and whole > 2 * alone and whole > 2 * cut
