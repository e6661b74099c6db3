# SPDX-License-Identifier: BSD-3-Clause
"""Triage on a wire. The slow tests time things, and with -s they print what they measured."""

import concurrent.futures
import contextlib
import random
import re
import socket
import statistics
import threading
import time

import pytest

import dns
import floods
import frames
import harness
import honest
import offers
import pcap
from guide import Guide
from terminal import Terminal
from test_floods_live import tcp_and_ping
from wire import SERVER_IP

MBIT = 10


def start_flood(wire, folder, vectors, seconds, times_link=5):
    """It is aimed at the server's address, but at no MAC that the server has."""
    site = honest.Site(1)
    site.link_bytes = MBIT * 1e6 / 8
    attack = floods.Attack(site, 0)
    made = vectors(attack)
    sent = sorted((offer._replace(header=offer.header._replace(dst=frames.address(SERVER_IP)))
                   for vector in made for offer in attack.send(vector, times_link / len(made))),
                  key=lambda offer: offer.second)
    capture = pcap.write(folder / "flood.pcap", (
        pcap.Packet(time_ns, data + bytes(cut)) for time_ns, data, cut in offers.packets(sent)))
    # With a sleep for each frame, tcpreplay sends no more than 8,000 a second.
    pps = len(sent) // floods.FLOOD_SECONDS
    return wire.client.start("tcpreplay", "--quiet", "--timer=nano", "--intf1=c0", f"--pps={pps}",
                             f"--pps-multi={1 + pps // 2000}",
                             f"--loop={seconds // floods.FLOOD_SECONDS}", capture)


def reflection(attack):
    return [attack.reflection()]


def wait_for_flood(weir):
    return harness.wait_for(
        lambda: [flood for flood in weir.show("floods")["floods"]
                 if flood["active"] and flood["seconds"] > 0.5], "a flood")[0]


def learn_pings(wire):
    """An epoch counts once the next has passed."""
    assert wire.ping(150) == 150


@pytest.mark.bpf
def test_a_flood_is_triaged_in_front_of_the_host(cable, live, tmp_path):
    weir = live("--host", "s0", "--rate", f"{MBIT}mbit", prefix=cable.server.prefix)
    learn_pings(cable)
    start_flood(cable, tmp_path, reflection, 60)
    assert wait_for_flood(weir)["parts"][0]["expression"].startswith("ip and udp and src port 123")
    assert cable.ping(20) == 20 and weir.stats()["dropped"]["triaged"] > 0


@pytest.mark.parametrize("options", [["--driver", "packet"], ["--nb-cores", 3]])
@pytest.mark.unsanitized
def test_a_flood_is_triaged_and_shown_everywhere(wire, live, tmp_path, options):
    wire.middle.ip("link set lo up")
    weir = live(*wire.inline, "--rate", f"{MBIT}mbit", "--metrics", 9464, *options,
                prefix=wire.middle.prefix)

    def metrics():
        with wire.middle.socket() as scraper:
            scraper.connect(("127.0.0.1", 9464))
            scraper.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            return scraper.makefile().read()

    learn_pings(wire)
    sender = start_flood(wire, tmp_path, reflection, 60)
    flood = wait_for_flood(weir)
    largest = flood["parts"][0]
    assert flood["stage"] == "relieve0" and largest["of_usual"] == 0
    assert largest["expression"].startswith("ip and udp and src port 123")
    assert wire.ping(50) >= 48
    assert 'weir_stage_flooded{stage="relieve0",type="relieve"} 1\n' in metrics()
    assert "FLOOD: triage is choosing the losses at 'relieve0'" in weir.ctl("show stats").stdout
    with Terminal(tmp_path, harness.WEIRCTL, "--name", weir.name, "top") as terminal:
        terminal.wait_for(lambda screen: "FLOOD: " in screen and "udp and src port 123" in screen)
    sender.kill()
    weir.wait_for_log("flood ended at relieve0")
    assert not any(flood["active"] for flood in weir.show("floods")["floods"])
    harness.wait_for(lambda: 'weir_stage_flooded{stage="relieve0",type="relieve"} 0\n' in metrics())
    assert re.search(r'weir_stage_floods_total{stage="relieve0",type="relieve"} [1-9]', metrics())


@pytest.mark.unsanitized
def test_what_is_usual_survives_changes_and_a_restart(wire, live, instance, tmp_path):
    """`of_usual` is null while nothing is known."""
    options = (*wire.inline, "--state-dir", tmp_path / "state", "--rate", f"{MBIT}mbit")
    weir = live(*options, name=instance, prefix=wire.middle.prefix)
    learn_pings(wire)
    start_flood(wire, tmp_path, reflection, 120)
    for change in ("set stage relieve0 budget 4000 key src-ip", "set stage tx0 rate 8mbit",
                   "set stage relieve0 triage off", "set stage relieve0 triage on",
                   "parallel wide width 2 key src-ip relieve0"):
        weir.ctl(change)
        assert "off" in change or wait_for_flood(weir)["parts"][0]["of_usual"] == 0
    renamed = tmp_path / "renamed.conf"
    renamed.write_text(weir.show("config")["config"].replace("relieve0", "in/bound"))
    weir.ctl(f"load {renamed}")
    flood = wait_for_flood(weir)
    assert flood["stage"] == "in/bound" and flood["parts"][0]["of_usual"] == 0
    weir.stop()
    weir = live(*options, "-c", renamed, name=instance, prefix=wire.middle.prefix)
    assert wait_for_flood(weir)["parts"][0]["of_usual"] == 0


@pytest.mark.unsanitized
def test_on_call_guide(wire, live, instance, tmp_path):
    with Guide("guides/on-call.md", tmp_path, instance) as guide:
        weir = live(*wire.inline, "--rate", f"{MBIT}mbit", name=instance, prefix=wire.middle.prefix)
        start_flood(wire, tmp_path, reflection, 60)
        wait_for_flood(weir)
        assert "FLOOD" in guide.run("show stats").stdout
        assert "src port 123" in guide.run("show floods").stdout
        assert re.search(r"^udp \*:123 ", guide.run("by src-port").stdout, re.MULTILINE)
        assert SERVER_IP in guide.run("by dst-ip").stdout
        assert "triaged" in guide.run("show stats relieve0").stdout
        guide.run("capture dropped")
        assert "stage=relieve0 reason=triaged" in guide.run("tshark").stdout
        guide.run("stage add block")
        guide.run("set shed block 100%")
        weir.wait_for_stats(lambda stats: harness.stage(stats, "block")["dropped"]["shed"] > 100)
        guide.run_rest()


@contextlib.contextmanager
def echo_server(wire, port):
    listener = wire.server.socket()
    listener.bind((SERVER_IP, port))
    listener.listen(128)

    def serve():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as link, contextlib.suppress(OSError):
                    link.settimeout(1)
                    link.sendall(link.recv(100) * 50)

    threads = [threading.Thread(target=serve) for _ in range(16)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        listener.shutdown(socket.SHUT_RDWR)
        for thread in threads:
            thread.join()


def connections_within_a_second(wire, port=8080):
    """Of 100, which begin over five seconds."""
    def finishes(link, delay_s):
        time.sleep(delay_s)
        start = time.monotonic()
        link.settimeout(1)
        with link, contextlib.suppress(OSError):
            link.connect((SERVER_IP, port))
            link.sendall(b"GET / HTTP/1.0\r\n\r\n")
            while link.recv(4096):
                pass
            return time.monotonic() - start < 1
        return False

    links = [wire.client.socket() for _ in range(100)]
    with echo_server(wire, port), concurrent.futures.ThreadPoolExecutor(len(links)) as pool:
        return sum(pool.map(finishes, links, (random.uniform(0, 5) for _ in links)))


def tcp_bots(attack):
    return [attack.botnet([bot._replace(proto=frames.TCP, dport=5201, length=1514)
                           for bot in attack.bots()])]


def udp_bots(attack):
    return [attack.botnet([bot._replace(proto=frames.UDP, length=554) for bot in attack.bots()])]


@pytest.mark.slow
@pytest.mark.parametrize("bots", [udp_bots, tcp_bots])
@pytest.mark.parametrize("past", ["nothing", "pings", "tcp"])
def test_tcp_goes_on_beside_a_botnet(wire, live, tmp_path, past, bots):
    wire.skip_arp()
    weir = live(*wire.inline, "--rate", f"{MBIT}mbit", prefix=wire.middle.prefix)
    if past == "pings":
        learn_pings(wire)
    if past == "tcp":
        wire.iperf3("--time", 3)
    sender = start_flood(wire, tmp_path, bots, 40)
    wait_for_flood(weir)
    mbit, _ = tcp_and_ping(wire)
    finished = connections_within_a_second(wire)
    print(f", {finished} of 100 connections", end="")
    assert sender.poll() is None and wait_for_flood(weir)["times_link"] > 4.5
    assert mbit >= 4 and finished >= 95


def ask_dns(wire, folder, seconds):
    """Returns the share of queries answered, and their mean delay in ms."""
    report = wire.client.run("dnsperf", "-s", SERVER_IP, "-d", folder / "queries.txt", "-c", 32,
                             "-l", seconds, "-t", 1, "-Q", 500, "-q", 5000, "-v").stdout
    delays = [float(s) for s in re.findall(r"^> NOERROR \S+ A ([\d.]+)$", report, re.MULTILINE)]
    sent = int(re.search(r"Queries sent:\s+(\d+)", report)[1])
    return len(delays) / sent, 1000 * statistics.mean(delays)


@pytest.mark.slow
@pytest.mark.parametrize("calm_seconds", [0, 3])
def test_unbound_answers_beside_reflection_and_syns(wire, live, tmp_path, calm_seconds):
    dns.start_unbound(wire, tmp_path)
    wire.skip_arp()
    weir = live(*wire.inline, "--rate", f"{MBIT}mbit", prefix=wire.middle.prefix)
    if calm_seconds:
        ask_dns(wire, tmp_path, calm_seconds)
    sender = start_flood(wire, tmp_path, lambda attack: [attack.reflection(),
                                                         attack.tcp(frames.SYN)], 20)
    answered, mean_ms = ask_dns(wire, tmp_path, 8)
    print(f"\n{answered:.1%} of queries answered, in {mean_ms:.1f} ms", end="")
    assert sender.poll() is None and wait_for_flood(weir)["times_link"] > 4
    assert answered >= 0.95
