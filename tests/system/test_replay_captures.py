# SPDX-License-Identifier: BSD-3-Clause
"""Public captures from tcpdump, PcapPlusPlus and pcapng-test-generator, with editcap as judge."""

import collections
import json
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

import pcap
from harness import run

REFUSED = {"many_interfaces-1.pcapng", "le_no_packets_002.pcapng"}
LINK_TYPE_OFFSET = 20


def test_every_capture_passes_unchanged(replay, captures):
    def differs(path):
        expected = run("editcap", "-F", "nsecpcap", path, "-", text=False).stdout
        written = replay(path).paths[0].read_bytes()
        return written[LINK_TYPE_OFFSET:] != expected[LINK_TYPE_OFFSET:]

    paths = [path for path in captures.glob("*.pcap*") if path.name not in REFUSED]
    assert paths
    # Most of a short replay is spent asleep, while DPDK measures the CPU's clock.
    with ThreadPoolExecutor(4) as pool:
        assert [path.name for path, bad in zip(paths, pool.map(differs, paths)) if bad] == []


@pytest.mark.parametrize("name", [
    "802.1w_rapid_STP", "ISIS_level1_adjacency", "LACP", "OSPFv3_broadcast_adjacency",
    "bfd-multihop", "bgp-4byte-asn", "vrrp", "IcmpV6_NeighAdvSoli", "ArpRequestWithVlan",
])
def test_control_traffic_survives_full_shedding(replay, captures, name):
    path = captures / f"{name}.pcap"
    assert replay(path, "--shed", "1").packets == pcap.read(path)


def test_lldp_is_protected_and_cdp_is_not(replay, captures):
    sent = replay(captures / "LLDP_and_CDP.pcap", "--shed", "1").packets
    assert [packet.data[12:14].hex() for packet in sent] == ["88cc"] * 8


@pytest.mark.parametrize("name, flow, packets", [
    ("raw_ip", "tcp 10.0.0.1:55470 > 23.221.143.117:80", 27),
    ("four_ipv6_http_streams", "tcp [2001:618:400::5199:cc70]:35997 > [2001:618:1:8000::5]:80", 14),
    ("sll", "tcp 10.0.0.8:40800 > 212.199.202.69:80", 158),
    ("sll2", "tcp 116.63.66.108:443 > 7.249.151.114:57292", 3),
    ("null_loopback", "udp 10.0.0.138:53 > 10.0.0.1:58125", 1),
])
def test_flows_are_told_apart_on_other_link_types(replay, captures, name, flow, packets):
    """The expected counts are tshark's."""
    result = replay(captures / f"{name}.pcap", "--json", "-e", "show flows")
    heaviest = json.loads(result.stdout.splitlines()[0])["heaviest"]
    assert {line["flow"]: line["packets"] for line in heaviest}[flow] == packets
    assert result.stderr == ""


def test_an_unknown_link_type_is_one_key_with_a_warning(replay, captures):
    result = replay(captures / "microsecs_big_endian.pcap", "--shed", "0.5", "--shed-by", "flow")
    assert "netlink" in result.stderr.lower() and "one key" in result.stderr
    assert result.stats["sent"] in (0, result.stats["received"])


def test_a_real_capture_is_paced_and_relieved(replay, captures):
    path = captures / "example2.pcap"
    result = replay(path, "--rate", "1mbit", "--keep", "4")
    sent = result.packets
    assert result.stats["dropped"]["relieved"] > 0 and result.stats["held"] == 0
    assert collections.Counter(p.data for p in sent) <= collections.Counter(
        p.data for p in pcap.read(path))


def test_mixed_link_types_are_refused_with_a_command_that_splits_them(replay, captures, tmp_path):
    path = captures / "many_interfaces-1.pcapng"
    [line] = replay(path, status=1).stderr.splitlines()
    assert "mixes link types" in line and "split" in line
    run("sh", "-c", line[line.index("tshark"):].replace("FILE", shlex.quote(str(path))),
        cwd=tmp_path)
    assert replay(tmp_path / "PART.pcap").stats["sent"] == 62


def test_a_file_without_an_interface_is_refused(replay, captures):
    [line] = replay(captures / "le_no_packets_002.pcapng", status=1).stderr.splitlines()
    assert "no interface and no packets" in line
