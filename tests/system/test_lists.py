# SPDX-License-Identifier: BSD-3-Clause
"""Lists of prefixes: what they select, the files that they come from, and what they outlast."""

import ipaddress
import json
import random
import shutil
import signal
import struct

import pytest

import frames
import harness
import pcap
from control import Client
from harness import commands, eal, wait_for, weir
from test_xdp import LAST, cross, port

BLOCK = "stage add block shed control block initial 100% from bad protect off after rx0"


def sources(packets):
    return [frames.flow_of(packet.data).src for packet in packets]


def from_each(addresses, **options):
    return [frames.udp(address, "2001:db8:f::1" if ":" in address else "10.0.1.1", **options)
            for address in addresses]


def passing(replay, addresses, *options):
    return sources(replay(pcap.paced(from_each(addresses), 1000), *options).packets)


def entries(running, name="bad"):
    return [entry["prefix"] for entry in running.show(f"list {name}")["prefixes"]]


def test_a_list_selects_as_pythons_ipaddress_does(replay, tmp_path):
    rng = random.Random(1)

    def address():
        if rng.random() < 0.5:
            return ipaddress.ip_address(0xC6120000 | rng.getrandbits(14))
        return ipaddress.ip_address(
            0x20010DB8 << 96 | rng.getrandbits(4) << 62 | rng.getrandbits(9))

    texts = [f"{each}/{each.max_prefixlen - rng.choice([0, 0, 0, 1, 3, 5])}"
             for each in (address() for _ in range(1000))]
    networks = [ipaddress.ip_network(text, strict=False) for text in texts]
    listed = {each for network in networks for each in network}
    (tmp_path / "bad").write_text("\n".join(texts))
    offered = [address() for _ in range(5000)]
    expected = [str(each) for each in offered if each not in listed]
    assert 1000 < len(expected) < 4500
    assert passing(replay, list(map(str, offered)),
                   *commands(f"list load bad {tmp_path}/bad", BLOCK)) == expected


def test_all_selectors_must_hold(replay):
    cases = [(src, dst, dport) for src in ("10.1.0.1", "10.1.0.2", "10.2.0.1")
             for dst in ("10.3.0.1", "10.3.0.2", "10.4.0.1") for dport in (53, 54)]
    result = replay(
        pcap.paced([frames.udp(src, dst, 1, dport) for src, dst, dport in cases], 1000),
        *commands("stage add in rx port 0", "stage add a tx port 1", "stage add b tx port 2",
                  'stage add pick branch from f to t not-from nf not-to nt match "dst port 53"',
                  "connect in pick a", "connect pick b", "list add f 10.1.0.0/16",
                  "list add t 10.3.0.0-10.3.0.9", "list add nf 10.1.0.2", "list add nt 10.3.0.2"),
        writes=2)
    assert [frames.flow_of(each.data) for each in result.packets] == [
        ("10.1.0.1", "10.3.0.1", 1, 53)]


def test_lists_see_through_tags_pppoe_and_labels(replay):
    def wrapped(source):
        packet = frames.udp(source)[14:]
        return [frames.udp(source, vlans=[5, 6]),
                frames.ethernet(0x8864,
                                struct.pack("!HHHH", 0x1100, 1, len(packet), 0x21) + packet),
                frames.ethernet(0x8847, bytes.fromhex("00010140") + packet)]

    kept = [*wrapped("192.0.2.2"), frames.arp("192.0.2.1")]
    result = replay(pcap.paced(wrapped("192.0.2.1") + kept, 1000),
                    *commands("list add bad 192.0.2.1", BLOCK))
    assert [packet.data for packet in result.packets] == kept


@pytest.mark.parametrize("protect, n_passed", [("on", 1), ("off", 0)])
def test_port_179_gets_past_a_block_only_with_protect_on(replay, protect, n_passed):
    result = replay(pcap.paced([frames.tcp("192.0.2.1", sport=179)], 1),
                    *commands("list add bad 192.0.2.1", BLOCK,
                              f"set stage block protect {protect}"))
    assert len(result.packets) == n_passed


def test_an_entry_ends_by_the_captures_clock_and_uncovers_a_wider_one(replay):
    offered = from_each(["192.0.2.1", "192.0.2.2", "198.51.100.1"] * 100)
    passed = sources(replay(pcap.paced(offered, 30), *commands(
        "list add bad 192.0.2.1 198.51.100.1 for 2s", "list add bad 192.0.2.0/31 for 5s",
        "list add bad 192.0.2.2", "list add bad 192.0.2.2 for 1s", BLOCK)).packets)
    assert [passed.count(each) for each in ("192.0.2.1", "192.0.2.2", "198.51.100.1")] == [
        50, 0, 80]


def shown(path):
    done = weir("--check", "--json", *commands(f"list load bad {path}", "show list bad"))
    return [entry["prefix"] for entry in json.loads(done.stdout)["prefixes"]]


@pytest.mark.parametrize("content", [
    b"192.0.2.0/24\n192.0.2.7\n198.51.100.2-198.51.100.3\n2001:db8::/32\n",
    b"\xef\xbb\xbf192.0.2.0/24\r\n192.0.2.7\r\n198.51.100.2-198.51.100.3\r\n2001:db8::/32",
    b"192.0.2.0/24\r192.0.2.7\r198.51.100.2/31\r2001:db8::/32\r",
    b"; a list \xa9 2026\n\n# more\n  192.0.2.99/24 ; SBL1\n\t192.0.2.7/32#x\n192.0.2.7\xc2\xa0\n"
    b"198.51.100.2 - 198.51.100.3\n2001:DB8::1/32 \n\n"])
def test_files_as_they_are_published_and_saved_load(tmp_path, content):
    (tmp_path / "bad").write_bytes(content)
    assert shown(tmp_path / "bad") == ["192.0.2.0/24", "192.0.2.7", "198.51.100.2/31",
                                       "2001:db8::/32"]


@pytest.mark.parametrize("line, message", [
    ("stage add s shed control s from bda", "unknown list 'bda'; did you mean 'bad'?"),
    ("list add bad 192.0.2.256", "'192.0.2.256' is not an address"),
    ("list add bad for 1h", "'for' needs a PREFIX"),
    ("list add off", "cannot name a list"),
    ("list del nothing", "unknown list 'nothing'"),
    ("list load bad /nonexistent", "cannot read /nonexistent")])
def test_a_mistake_is_named(line, message):
    lines = [line + " after rx0" * line.startswith("stage")]
    assert message in weir("--check", *commands("list add bad", *lines), status=2).stderr


def test_there_are_64_lists_at_most():
    lines = [f"list add l{number}" for number in range(65)]
    weir("--check", *commands(*lines[:64]))
    assert "the limit is 64" in weir("--check", *commands(*lines), status=2).stderr


def on_null(live, *options, **more):
    return live(*eal("net_null0,no-rx=1"), *options, **more)


def test_commands_and_refusals_on_a_running_weir(live, tmp_path):
    running = on_null(live, *commands("list add bad 192.0.2.0/24", BLOCK))
    (tmp_path / "feed").write_text("203.0.113.1\n\n203.0.113.2 203.0.113.3\n")
    (tmp_path / "wide").write_text("203.0.113.1", encoding="utf-16")
    assert f"{tmp_path}/feed:3: " in running.ctl(f"list load bad {tmp_path}/feed", status=2).stderr
    assert "UTF-16" in running.ctl(f"list load bad {tmp_path}/wide", status=2).stderr
    assert "'block' uses it" in running.ctl("list del bad", status=2).stderr
    assert "still listed, as part of 192.0.2.0/24" in running.ctl("list del bad 192.0.2.9").stderr
    assert running.show("list bad 192.0.2.9")["prefix"] == "192.0.2.0/24"
    assert not running.show("list bad 192.0.3.9")["listed"]

    running.ctl("list load bad -", input="203.0.113.1\n2001:db8::1\n")
    running.ctl("list add bad 198.51.100.1 for 50ms")
    wait_for(lambda: entries(running) == ["203.0.113.1", "2001:db8::1"], "the entry to end")
    running.ctl("stage del block reconnect")
    running.ctl("list del bad")
    assert running.show("list")["lists"] == []
    with Client(running) as client:
        client.send(command=f"list load bad {tmp_path}/feed")
        assert "does not open files" in client.reply()["error"]


def test_a_file_decides_its_own_entries_and_is_all_or_nothing(live, tmp_path):
    config, feed = tmp_path / "weir.conf", tmp_path / "feed"
    feed.write_text("203.0.113.1\n")
    config.write_text(f"list load bad feed\nlist add bad 192.0.2.1\n{BLOCK}\n")
    running = on_null(live, "-c", config)
    running.ctl("list add bad 198.51.100.1 for 1h")
    feed.write_text("203.0.113.2\n")
    config.write_text(f"{BLOCK}\nlist load bad feed\nlist add new\nset stage tx0 queue 1000000\n")
    assert "mbufs" in running.ctl(f"load {config}", status=2).stderr
    assert entries(running) == ["192.0.2.1", "198.51.100.1", "203.0.113.1"]
    assert len(running.show("list")["lists"]) == 1

    config.write_text(f"{BLOCK}\nlist load bad feed\n")
    running.ctl(f"load {config}")
    assert entries(running) == ["198.51.100.1", "203.0.113.2"]


def assert_restored(running):
    rows = running.show('list "a.b/<c>"')["prefixes"]
    assert [row["prefix"] for row in rows] == ["192.0.2.0/24", "198.51.100.1", "2001:db8::1"]
    assert [row["remaining_s"] and round(row["remaining_s"] / 3600, 1) for row in rows] == [
        None, 48, 1]
    assert entries(running, "empty") == []


def fill(running):
    for line in ("list add empty", "list add a.b/<c> 192.0.2.0/24 203.0.113.1",
                 "list add a.b/<c> 198.51.100.1 for 2d", "list add a.b/<c> 2001:db8::1 for 1h",
                 "list del a.b/<c> 203.0.113.1"):
        running.ctl(line)


def test_save_writes_the_entries_with_the_time_they_have_left(live, tmp_path):
    first = on_null(live)
    fill(first)
    first.ctl(f"save {tmp_path}/saved.conf")
    first.stop()
    assert_restored(on_null(live, "-c", tmp_path / "saved.conf"))


@pytest.mark.bpf
def test_lists_outlast_a_crash_in_pins_and_a_reboot_in_the_state_folder(instance, live, tmp_path):
    state = ("--state-dir", tmp_path / "state")
    first = on_null(live, *state, name=instance)
    fill(first)
    first.kill()
    second = on_null(live, name=instance)
    assert_restored(second)
    dump = harness.run("bpftool", "-j", "map", "dump", "pinned",
                       second.pins / "list_a=2Eb=2F=3Cc=3E_prefixes").stdout
    assert [(row["formatted"]["key"]["version"], row["formatted"]["value"]["length"])
            for row in json.loads(dump)] == [(4, 24)]
    second.stop()

    shutil.rmtree(second.pins)
    with (tmp_path / f"state/{instance}.lists").open("a") as journal:
        journal.write("rubbish\n203.0.113.9 2")
    third = on_null(live, *state, name=instance)
    assert_restored(third)
    third.wait_for_log("is damaged (line ")


def xdp_block(live, wire, *options, **more):
    return live("--inline", "m0", "m1", "--on-failure", "bypass", "--driver", "xdp", *options,
                *commands("list add bad", "list add friends", BLOCK,
                          "set stage block not-from friends"), prefix=wire.middle.prefix, **more)


@pytest.mark.bpf
def test_xdp_sheds_by_lists_and_then_for_the_next_stage(wire, live):
    running = xdp_block(live, wire, "--shed-by", "src-ip")
    running.ctl("list add bad 192.0.2.0/24 198.51.100.1 2001:db8::/32 2001:db9::1")
    running.ctl("list add friends 192.0.2.128/25 2001:db8::7")
    kept = from_each(["192.0.2.129", "198.51.100.2", "2001:db8::7", "2001:db9::2"])
    blocked = [*from_each(["192.0.2.1", "198.51.100.1", "2001:db8::8", "2001:db9::1"]),
               frames.tcp("192.0.2.1", sport=179)]
    assert cross(running, wire, blocked + kept) == kept
    assert port(running, "xstats")["xdp_shed"] == 5

    running.ctl("list load bad -", input="198.51.100.2\n")
    running.ctl("set shed default 1")
    assert cross(running, wire, [*kept, LAST]) == [LAST]
    assert port(running, "xstats")["xdp_shed"] == 9
    stats = running.stop()
    assert [harness.stage(stats, name)["dropped"]["shed"] for name in ("block", "shed0")] == [6, 3]


@pytest.mark.bpf
@pytest.mark.unsanitized
def test_a_block_holds_while_weir_is_down_and_its_entries_still_end(wire, instance, live):
    running = xdp_block(live, wire, name=instance)
    running.ctl("list add bad 192.0.2.1 203.0.113.0/24")
    running.ctl("list add bad 192.0.2.2 203.0.113.0/25 for 1s")
    running.kill()
    sender, receiver = wire.client.raw("c0"), wire.server.raw("s0")
    offered = from_each(["192.0.2.1", "192.0.2.2", "192.0.2.3", "203.0.113.1"])

    def passes():
        sender.send(*offered, LAST)
        arrived = receiver.receive_until(LAST)
        assert arrived in (offered[2:3], offered[1:3])
        return arrived == offered[1:3]

    wait_for(passes, "the entry to end")
    again = xdp_block(live, wire, name=instance)
    assert passes() and entries(again) == ["192.0.2.1", "203.0.113.0/24"]
    again.stop(signal.SIGINT)
