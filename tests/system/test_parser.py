# SPDX-License-Identifier: BSD-3-Clause
"""The parser against tshark, and `match` against libpcap, on the public captures."""

import collections
import ipaddress
import re

import harness
import pcap
import wrappings

PROBE = harness.BUILD / "tests/system/probe_frames"

# Neither has packets that libpcap can read to the end.
UNREADABLE = {"le_no_packets_002.pcapng", "many_interfaces-1.pcapng"}

FIELDS = ["frame.protocols", "ip.src", "ip.dst", "ip.proto", "ip.flags.mf", "ip.frag_offset",
          "ip.cur_rt", "ipv6.src", "ipv6.dst", "ipv6.nxt", "ipv6.hopopts.nxt", "ipv6.dstopts.nxt",
          "ipv6.routing.nxt", "ipv6.fraghdr.nxt", "ipv6.fraghdr.more", "ipv6.fraghdr.offset",
          "ah.next_header", "tcp.srcport", "tcp.dstport", "udp.srcport", "udp.dstport"]
NEXT_HEADER = {0: "ipv6.hopopts.nxt", 43: "ipv6.routing.nxt", 44: "ipv6.fraghdr.nxt",
               51: "ah.next_header", 60: "ipv6.dstopts.nxt"}
NUMBERS = {"icmp": 1, "igmp": 2, "tcp": 6, "udp": 17, "gre": 47, "esp": 50, "icmp6": 58,
           "ospf": 89, "pim": 103, "vrrp": 112}
# These quote a packet, or carry it in a way that `set parser` has no name for.
NO_TUNNELS = {"icmp", "icmpv6", "l2tp", "ppp", "teredo", "pim", "sflow"}

EXPRESSIONS = [
    "ip", "ip6", "arp", "tcp", "udp", "icmp or icmp6", "port 53", "tcp dst port 80",
    "not udp port 53", "portrange 1024-49151", "net 10.0.0.0/8", "src net 192.168.0.0/16 and tcp",
    "net fe80::/10", "dst net 2000::/3 and not port 443", "ether multicast", "tcp[13] == 2",
    "ip[6:2] & 0x3fff != 0", "vlan and ip", "mpls", "pppoes and udp", "greater 500",
    "tcp and ip[2:2] - ((ip[0] & 0xf) << 2) - ((tcp[12] & 0xf0) >> 2) != 0",
]


def readable(captures):
    return [path for path in sorted(captures.glob("*.pcap*")) if path.name not in UNREADABLE]


def flow_from_tshark(line):
    """(protocol, source, destination) with each end an (address, port); None if not IP."""
    field = {name: text.split(",") for name, text in zip(FIELDS, line.split("\t"))}
    layers = field["frame.protocols"][0].split(":")
    family = next((layer for layer in layers if layer in ("ip", "ipv6")), None)
    # An Ethernet pseudo-wire is a tunnel, and weir looks at the outer headers only.
    if family is None or layers[:layers.index(family)].count("eth") > 1:
        return None
    if field["ip.cur_rt"][0]:  # under a source route, tshark's ip.dst is not the header's
        field["ip.dst"] = field["ip.cur_rt"]
    proto = int(field["ip.proto" if family == "ip" else "ipv6.nxt"][0])
    fragment = family == "ip" and field["ip.flags.mf"][0] + field["ip.frag_offset"][0] != "00"
    while not fragment and proto in NEXT_HEADER and (family == "ipv6" or proto == 51):
        if proto == 44:
            fragment = field["ipv6.fraghdr.more"][0] + field["ipv6.fraghdr.offset"][0] != "00"
        proto = int(field[NEXT_HEADER[proto]].pop(0))
    transport = None if fragment else {6: "tcp", 17: "udp"}.get(proto)
    return (proto, *((ipaddress.ip_address(field[f"{family}.{end}"][0]),
                      int(field[f"{transport}.{end}port"][0]) if transport else 0)
                     for end in ("src", "dst")))


def flow_from_weir(line):
    if line.startswith(("arp ", "llc ", "ether ", "unparsed")):
        return None
    name, *ends = re.match(r"(?:proto )?(\w+) (\S+) > (\S+)", line).groups()
    split = [re.fullmatch(r"\[(.*)\]:(\d+)|([\d.]+):(\d+)|(.*)()", end).groups() for end in ends]
    pairs = [[part for part in groups if part is not None] for groups in split]
    return (NUMBERS.get(name) or int(name),
            *((ipaddress.ip_address(address), int(port or 0)) for address, port in pairs))


def test_flow_keys_agree_with_tshark(captures, tmp_path):
    # tshark is slow to start, so it reads all the captures as one.
    merged = tmp_path / "all.pcapng"
    harness.run("mergecap", "-a", "-w", merged, *readable(captures))
    theirs = harness.run("tshark", "-n", "-r", merged, "-o", "ip.defragment:false",
                         "-o", "ipv6.defragment:false", "-T", "fields",
                         *(word for name in FIELDS for word in ("-e", name))).stdout.splitlines()
    ours = [(path.name, number, line) for path in readable(captures)
            for number, line in enumerate(harness.run(PROBE, path).stdout.splitlines(), 1)]

    assert len(ours) == len(theirs) > 1000
    assert [(where, other) for where, other in zip(ours, theirs)
            if flow_from_weir(where[2].split("\t")[0]) != flow_from_tshark(other)] == []


def assert_inner_keys_agree(paths, folder, least):
    """Compares the packets in which tshark finds TCP or UDP inside one or two tunnels."""
    fields = ["frame.protocols", *(f"{layer}.{end}{port}" for end in ("src", "dst") for layer, port
                                   in [("ip", ""), ("ipv6", ""), ("tcp", "port"), ("udp", "port")])]
    harness.run("mergecap", "-a", "-w", folder / "all.pcapng", *paths)
    theirs = harness.run("tshark", "-n", "-r", folder / "all.pcapng", "-E", "occurrence=l",
                         "-o", "ip.defragment:false", "-o", "ipv6.defragment:false", "-T", "fields",
                         *(word for name in fields for word in ("-e", name))).stdout.splitlines()
    ours = [(path.name, line) for path in paths
            for line in harness.run(PROBE, path).stdout.splitlines()]
    assert len(ours) == len(theirs)
    n_compared = 0
    for (name, keys), line in zip(ours, theirs):
        field = dict(zip(fields, line.split("\t")))
        layers = field["frame.protocols"].split(":")
        families = [layer for layer in layers if layer in ("ip", "ipv6")]
        last = max(place for place, layer in enumerate(["eth", *layers])
                   if layer in ("eth", "ip", "ipv6"))
        transports = [layer for layer in layers[last:] if layer in ("tcp", "udp")]
        wrapped = len(families) > 1 or "pwethheuristic" in layers
        if wrapped and transports and len(families) <= 3 and not NO_TUNNELS.intersection(layers):
            n_compared += 1
            assert flow_from_weir(keys.split("\t")[1]) == (NUMBERS[transports[0]], *(
                (ipaddress.ip_address(field[f"{families[-1]}.{end}"]),
                 int(field[f"{transports[0]}.{end}port"])) for end in ("src", "dst"))), (name, line)
    assert n_compared >= least


def test_inner_keys_of_generated_frames_agree_with_tshark(tmp_path):
    path = pcap.write(tmp_path / "wrapped.pcap", pcap.paced(wrappings.assortment(), 1000))
    assert_inner_keys_agree([path], tmp_path, 1000)


def test_inner_keys_of_the_public_captures_agree_with_tshark(captures, tmp_path):
    assert_inner_keys_agree(readable(captures), tmp_path, 30)


def test_expressions_agree_with_libpcap(captures):
    verdicts = collections.Counter()
    for path in readable(captures):
        verdicts.update(harness.run(PROBE, path, *EXPRESSIONS).stdout.split())
        assert set(verdicts) <= {"00", "11"}, path.name
    assert min(verdicts["00"], verdicts["11"]) > 1000
