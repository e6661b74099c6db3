# SPDX-License-Identifier: BSD-3-Clause
"""The page that --report writes, and the demo."""

import re
import sys
from html.parser import HTMLParser

import pytest

import frames
import pcap
from harness import TOP, WEIR, commands, dropped, run
from pcap import EPOCH, SECOND, Packet


class Page(HTMLParser):
    """Each section's text by its heading, with table cells and tooltips apart."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes = set(), set()
        self.text, self.rows, self.tooltips = {}, {}, {}
        self._tag = self._heading = None
        self.size = path.stat().st_size
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self._tag = tag
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)
        if tag == "tr":
            self.rows.setdefault(self._heading, []).append([])

    def handle_endtag(self, tag):
        self._tag = None

    def handle_data(self, data):
        if self._tag == "h2":
            self._heading = data
        elif self._tag == "title":
            self.tooltips.setdefault(self._heading, []).append(data.splitlines())
        elif self._heading in self.rows and data.strip():
            self.rows[self._heading][-1].append(data)
        self.text[self._heading] = f"{self.text.get(self._heading, '')} {data}"


@pytest.fixture
def report(replay, tmp_path):
    def write(*args, **options):
        path = tmp_path / "report.html"
        return replay(*args, "--report", path, **options).stats, Page(path)

    return write


def test_the_figures_are_those_of_the_replay(report):
    busy = pcap.paced([frames.udp("10.0.0.9", size=976)] * 4000, pps=2000)
    quiet = pcap.paced([frames.udp("10.0.0.7", size=976)] * 20, pps=10)
    stats, page = report(pcap.merge(busy, quiet), "--rate", "8mbit", "--keep", "2")

    assert "4,020" in page.text["Offered"]
    assert f"{stats['sent'] / 4020:.1%} {stats['sent']:,} packets" in page.text["Delivered"]
    lost = f"{dropped(stats):,}"
    [(reason, *_, packets, _)] = page.rows["Why packets were dropped"][1:]
    assert (reason, packets) == ("relieved", lost)
    first, second = page.rows["Heaviest flows"][1:]
    assert "10.0.0.9" in first[0] and first[2:4] == ["4,000", lost]
    assert "10.0.0.7" in second[0] and second[2:] == ["20", "0", "0%"]
    assert page.rows["Most dropped flows"][1:] == [first]
    assert "rate 8mbit" in page.text["Configuration"]


def test_the_charts_show_each_step_of_time(report):
    packets = pcap.paced([frames.udp(size=1000)] * 1500, pps=1000)
    _, page = report(packets, "--rate", "500pps", "--keep", "1")
    assert page.tooltips["Traffic"][100] == [
        "from 1 s", "offered: 8 Mbit/s", "delivered: 4 Mbit/s", "dropped: 4 Mbit/s"]
    assert page.tooltips["Drops"][100] == ["from 1 s", "relieved: 500 pps"]


def test_long_silences_do_not_flatten_the_charts(report):
    packets = [packet for day in (0, 1, 10) for packet in pcap.paced(
        [frames.udp(size=1000)] * 501, pps=1000, start_ns=EPOCH + day * 86400 * SECOND)]
    _, page = report(packets)
    assert "leave out 240 h of silence" in page.text[None]
    assert page.tooltips["Traffic"][125][:2] == ["from 1.25 s", "offered: 8 Mbit/s"]


def test_delay_includes_the_wait_for_a_stopped_rx(report):
    _, page = report([Packet(EPOCH, frames.udp())] * 1001, *commands(
        "stage add in rx port 0", "stage add out tx port 1 rate 1kpps queue 4", "connect in out"))
    assert "maximum 1 s" in page.text["Delay at p99"]


def test_names_and_packet_bytes_stay_text_and_nothing_is_fetched(report, tmp_path):
    markup = "<img src=x onerror=a()>&lt;'"
    source = pcap.write(tmp_path / f"{markup}\udcff\x1b.pcap",
                        [Packet(EPOCH, frames.udp(payload=b"<script>\xff"))])
    _, page = report(source, "--key", "payload:0:9", "-e", 'set protect "ip[0]<1&&ip[1]>2"')
    assert f"{markup}??.pcap" in page.text[None]
    assert "ip[0]<1&&ip[1]>2" in page.text["Configuration"]
    assert len(page.rows["Heaviest flows"]) == 2
    assert not page.tags & {"img", "script", "link"}
    assert not page.attributes & {"src", "href", "onerror"}


def test_a_long_capture_of_many_flows_makes_a_small_page_that_admits_estimates(report):
    packets = (Packet(EPOCH + n * 3000 * SECOND, frames.udp(sport=n)) for n in range(10_000))
    _, page = report(packets, "--shed", "0.5")
    assert page.size < 200_000
    assert "10,000" in page.text["Offered"]
    assert page.rows["Heaviest flows"][1][2].startswith("≥")


@pytest.mark.parametrize("count, shed", [(0, "0"), (1, "0"), (1, "1")])
def test_a_page_with_next_to_nothing_to_show_is_still_sound(report, tmp_path, count, shed):
    _, page = report([Packet(EPOCH, frames.udp())] * count, "--shed", shed)
    assert f" {count} packets" in page.text["Offered"]
    assert not re.search(r"(?<![a-z])(nan|inf)(?![a-z])", (tmp_path / "report.html").read_text())


def test_the_page_of_a_cut_capture_says_so(report, tmp_path):
    source = pcap.write(tmp_path / "cut.pcap", [Packet(EPOCH, frames.udp())] * 3)
    source.write_bytes(source.read_bytes()[:-1])
    _, page = report(source, status=1)
    assert "packet 3 is truncated" in page.text[None]


def test_the_demo_shows_honest_traffic_spared_where_a_fifo_loses_it(tmp_path):
    table = run(sys.executable, TOP / "scripts/lib/demo.py", WEIR, tmp_path).stdout
    rows = re.findall(r"^(?!flood).* ([\d.]+)% +(\d+) ms +([\d.]+)% +(\d+) ms$", table, re.M)
    assert len(rows) == 6
    for fifo_loss, fifo_p99, loss, p99 in (map(float, row) for row in rows):
        assert fifo_loss > 30 and fifo_p99 > 100
        assert loss < 2 and p99 < 100
    assert "ip and udp and src port 123" in table
