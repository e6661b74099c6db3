# SPDX-License-Identifier: BSD-3-Clause
"""`weirctl import libreqos`."""

import json

import pytest

from harness import weir, weirctl

HEADER = ("Circuit ID,Circuit Name,Device ID,Parent Node,IPv4,IPv6,Download Min Mbps,"
          "Upload Min Mbps,Download Max Mbps,Upload Max Mbps,Comment\n")
ROWS = ('1,"Flat 1, Main St",1,AP A,"100.64.0.1, 100.64.0.8/30",2001:db8:1::/56,0.5,0.25,10,2.5,\n'
        '2,,2,Site 1,100.64.1.1,,1,1,50,10,"two\nlines"\n'
        "1,,3,AP A,100.64.0.2,,0.5,0.25,10,2.5,\n"
        "3,,4,,,2001:db8:3::/56,0,0,1000,1000,\n")
NETWORK = {"Site 1": {"downloadBandwidthMbps": 1000, "uploadBandwidthMbps": 500, "children": {
    "Tower": {"virtual": True, "children": {
        "AP A": {"downloadBandwidthMbps": 150.5, "uploadBandwidthMbps": 30, "type": "ap"}}}}}}
COMMANDS = """\
class add Site_1 rate 1gbit/500mbit
class add AP_A parent Site_1 rate 150.5mbit/30mbit
class add 1 parent AP_A rate 10mbit/2.5mbit min 500kbit/250kbit net \
100.64.0.1,100.64.0.2,100.64.0.8/30,2001:db8:1::/56
class add 2 parent Site_1 rate 50mbit/10mbit min 1mbit net 100.64.1.1
class add 3 rate 1gbit net 2001:db8:3::/56
"""


@pytest.fixture
def convert(tmp_path):
    def run(sheet, network=NETWORK, **options):
        (tmp_path / "d.csv").write_bytes(sheet if isinstance(sheet, bytes) else sheet.encode())
        (tmp_path / "n.json").write_text("\ufeff" + json.dumps(network))
        return weirctl("import", "libreqos", "d.csv", *["n.json"] * (network is not None),
                       cwd=tmp_path, **options)

    return run


@pytest.mark.parametrize("sheet", [
    HEADER + ROWS,
    "\ufeff" + (HEADER + ROWS).replace("\n", "\r\n").rstrip(),
    '# A "comment\n"# with, commas",,\n\n' + HEADER.upper() + ROWS + ",,,,,,,,,,\n#4,,\n",
    (HEADER + ROWS).replace("Main St", "Grüner Weg").encode("cp1252"),
    (HEADER + ROWS).replace(",10,", ", 10.00 ,").replace("Circuit ID", '"Circuit ID "'),
], ids=["plain", "Windows", "comments", "cp1252", "spaces"])
def test_sheets_as_they_are_saved_give_the_same_commands(convert, sheet):
    done = convert(sheet)
    assert (done.stdout, done.stderr) == (COMMANDS, "")


def test_columns_are_found_by_their_headings_and_the_network_is_optional(convert):
    sheet = ("Upload Max Mbps,Download Max Mbps,Upload Min Mbps,Download Min Mbps,IPv6,IPv4,"
             "Parent Node,Circuit ID\n2,10,,,,192.0.2.1,AP,x\n")
    assert convert(sheet, None).stdout == "class add x rate 10mbit/2mbit net 192.0.2.1\n"


@pytest.mark.parametrize("sheet, message", [
    (HEADER.replace(",", ";") + ROWS, "d.csv:1: the columns are separated by semicolons"),
    ('"' + HEADER.replace(",", '";"').replace("\n", '"\n'), "separated by semicolons"),
    (HEADER.replace("IPv6", "IP6"), "no column 'IPv6'"),
    (HEADER.replace("Comment", "IPv4"), "two columns 'IPv4'"),
    ("", "is empty"),
    ((HEADER + ROWS).encode("utf-16"), "UTF-16"),
    (HEADER + ROWS + "4,,5,,10.0.0.1,10.0.0.2,,1,1,2,2,\n", "d.csv:7: the row has 12 columns"),
    (HEADER + "4,,5,,10.0.0.1,,1,1,2,2\n", "d.csv:2: the row has 10 columns"),
    (HEADER + '4,"x,5,,10.0.0.1,,1,1,2,2,\n' + ROWS, "d.csv:2: a quote"),
    (HEADER + '4,,5,,10.0.0.1,,1,1,"2,5",2,\n', "Download Max Mbps: '2,5' is not a number"),
    (HEADER + "4,,5,,10.0.0.1,,1,1,,2,\n", "Download Max Mbps must be above 0"),
    (HEADER + "1.23457E+11,,5,,,,1,1,2,2,\n", "a spreadsheet has rounded"),
    (HEADER + ",,5,,,,1,1,2,2,\n", "the Circuit ID is empty"),
    ((HEADER + "Müller,,5,,,,1,1,2,2,\n").encode("cp1252"), "save the sheet as CSV UTF-8"),
    (HEADER + "4,,5,,10.0.0,,1,1,2,2,\n", "d.csv:2: IPv4: '10.0.0' is not an address"),
    (HEADER + "4,,5,AP B,,,1,1,2,2,\n", "the Parent Node 'AP B' is not in the network"),
    (HEADER + ROWS + "4,,5,,100.64.1.1,,1,1,2,2,\n", "d.csv:7: circuit '4': 100.64.1.1 belongs to"),
    (HEADER + ROWS + "2,,5,AP A,,,1,1,50,10,\n", "another Parent Node at d.csv:3")],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes")
def test_a_mistake_is_named_and_nothing_is_printed(convert, sheet, message):
    done = convert(sheet, status=2)
    assert message in done.stderr and not done.stdout


def test_a_mistake_in_the_network_is_named(convert):
    assert "n.json: node 'A': it needs a number above 0 as uploadBandwidthMbps" in convert(
        HEADER, {"A": {"downloadBandwidthMbps": 1}}, status=2).stderr


def test_names_stay_text_and_apart(convert):
    ids = ['"a ""b"" #c"', '"x\nquit"', "other", "Site_1", "é" * 40, "é" * 41, "$(reboot)"]
    done = convert(HEADER + "".join(f"{each},,,Site 1,,,1,1,2,2,\n" for each in ids))
    shown = json.loads(weir("--check", "--json", "-c", "/dev/stdin", "-e", "show class",
                            input=done.stdout).stdout)["classes"]
    assert [row["name"] for row in shown if row["parent"] == "Site_1_2"] == [
        "AP_A", 'a_"b"_#c', "x_quit", "other_2", "Site_1", "é" * 27, "é" * 27 + "_2", "$(reboot)"]


@pytest.mark.parametrize("rows, warning", [
    (ROWS + "Total,,,,,,2,1.5,1070,1015,\n", "d.csv:7: circuit 'Total' has no address"),
    ("", "d.csv has no circuits")])
def test_what_is_probably_a_mistake_gets_a_warning(convert, rows, warning):
    assert warning in convert(HEADER + rows).stderr
