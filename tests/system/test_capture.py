# SPDX-License-Identifier: BSD-3-Clause
"""`weirctl capture`, `show flows by ... at ...` and `show stats STAGE`."""

import contextlib
import json
import re
import signal
import subprocess
import time

import pytest

import frames
import harness
import pcap
from control import PACED, Client, config_file, null_port

TWO_WAYS = harness.commands(
    "stage add in rx port 0", "stage add cut shed control v by src-port",
    "stage add odd branch match 'udp dst port 1'", "stage add all shed control all initial 100%",
    "stage add r relieve count 100", "stage add gate valve threshold auto",
    "stage add out tx port 1", "connect in cut odd all r gate out", "connect odd r")


def numbered(n, size=64):
    """Every third is for the port that is shed."""
    return [frames.udp(sport=1000 + number % 50, dport=1 if number % 3 == 0 else 2, number=number,
                       size=size) for number in range(n)]


@contextlib.contextmanager
def capturing(weir, *words, **options):
    argv = list(map(str, [harness.WEIRCTL, "--name", weir.name, "capture", *words]))
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            assert "capturing" in process.stderr.readline()
            weir.stats()  # so every lcore has begun a round since
            yield process
        finally:
            process.kill()


def finish(process, status=0):
    assert process.wait(harness.TIMEOUT_S) == status
    return process.stderr.read()


def read(path):
    """Each frame and its comment, by way of tcpdump and tshark."""
    packets = pcap.parse(harness.run("tcpdump", "-r", path, "-w", "-", text=False).stdout)
    comments = harness.run("tshark", "-r", path, "-T", "fields", "-e", "frame.comment").stdout
    assert all(abs(time_ns / pcap.SECOND - time.time()) < 300 for time_ns, _, _ in packets)
    return [(packet.data, comment)
            for packet, comment in zip(packets, comments.splitlines(), strict=True)]


@pytest.mark.parametrize("driver", ["xdp", "packet"])
def test_every_drop_is_recorded_with_its_stage_and_reason(wire, live, tmp_path, driver):
    """With `xdp`, the first stage would do its shedding in the kernel."""
    weir = live(*wire.inline, "--driver", driver, *TWO_WAYS, "-e", "set shed v 50%",
                prefix=wire.middle.prefix)
    offered, receiver = numbered(300, size=1514), wire.server.raw("s0")
    with capturing(weir, "dropped", "--write", tmp_path / "drops.pcapng") as process:
        wire.client.raw("c0").send(*offered)
        stats = weir.wait_for_stats(lambda stats: stats["received"] == 300 and not stats["held"])
        process.send_signal(signal.SIGINT)
        assert f"{harness.dropped(stats)} packets captured, 0 skipped" in finish(process)
    drops = read(tmp_path / "drops.pcapng")
    passed = [receiver.receive() for _ in range(stats["sent"])]
    assert sorted(passed + [frame for frame, _ in drops]) == sorted(offered)
    for name in ("cut", "all"):
        assert ([comment for _, comment in drops].count(f"stage={name} reason=shed")
                == harness.stage(stats, name)["dropped"]["shed"] > 0)
    if driver == "xdp":
        wire.client.raw("c0").send(*offered)
        harness.wait_for(lambda: weir.show("port xstats 0")["ports"][0]["xdp_shed"])


@pytest.mark.parametrize("cores", [[], ["--nb-cores", 2, "-e", "isolate cut gate"]])
def test_each_point_sees_its_own_packets(wire, live, tmp_path, cores):
    weir = live(*wire.inline, *TWO_WAYS, "-e", "set stage out rate 5kpps", *cores,
                prefix=wire.middle.prefix)
    offered = numbered(90)
    kept = [frame for frame in offered if frames.flow_of(frame).dport == 2]
    shed = [frame for frame in offered if frame not in kept]
    points = {("received",): (offered, "in"), ("sent",): (kept, "out"),
              ("received", "stage", "all"): (shed, "all"), ("sent", "stage", "r"): (kept, "r"),
              ("received", "stage", "out"): (kept, "out"), ("dropped", "stage", "cut"): ([], ""),
              ("received", "match", "udp src port 1007"): (offered[7::50], "in")}
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(capturing(weir, *words, "--write", tmp_path / f"{i}"))
                     for i, words in enumerate(points)]
        wire.client.raw("c0").send(*offered)
        weir.wait_for_stats(lambda stats: stats["sent"] == len(kept))
        for process in processes:
            process.terminate()
            finish(process)
    for i, (wanted, stage) in enumerate(points.values()):
        assert sorted(read(tmp_path / f"{i}")) == sorted((f, f"stage={stage}") for f in wanted)


@pytest.fixture
def busy(live, tmp_path):
    """A DPDK port that always has a packet, nine in ten of which are shed."""
    return live(*null_port(), "-c", config_file(tmp_path, PACED), "-e", "set shed v 90%")


def test_count_ends_a_capture_that_goes_to_a_pipe(busy, tmp_path):
    done = harness.weirctl("--name", busy.name, "capture", "sent", "--write", "-", "count", 25,
                           text=False)
    (tmp_path / "piped").write_bytes(done.stdout)
    assert [comment for _, comment in read(tmp_path / "piped")] == 25 * ["stage=out"]


@pytest.mark.unsanitized
def test_a_reader_that_stalls_or_dies_holds_nothing_up(busy):
    with capturing(busy, "dropped", "--write", "-", stdout=subprocess.PIPE) as process:
        before = busy.stats()["received"]
        busy.wait_for_stats(lambda stats: stats["received"] > before + 300_000)
        process.terminate()
        process.stdout.buffer.read()
        assert int(re.search(r"(\d+) skipped", finish(process))[1]) > 100_000
    for _ in range(20):
        with capturing(busy, "dropped", "--write", "/dev/null"):
            pass


def test_a_capture_that_weir_ends_is_whole_and_fails(busy, tmp_path):
    with capturing(busy, "sent", "--write", tmp_path / "cut") as process:
        harness.wait_for(lambda: (tmp_path / "cut").stat().st_size > 1000)
        busy.stop()
        assert "weir ended the capture" in finish(process, status=1)
    assert read(tmp_path / "cut")


@pytest.mark.parametrize("words, status, message", [
    ("dropped", 2, "needs --write FILE"), ("lost --write old", 2, "lost"),
    ("dropped stage cat --write old", 2, "did you mean 'cut'"),
    ("dropped match 'port nonsense' --write old", 2, "bad expression"),
    ("dropped count 0 --write old", 2, "count"),
    ("dropped --write no/such/folder", 1, "cannot write no/such/folder"),
    ("dropped --write /dev/full", 1, "No space left")])
def test_a_bad_capture_is_refused_and_spoils_no_file(busy, tmp_path, words, status, message):
    (tmp_path / "old").write_text("kept")
    assert message in busy.ctl(f"capture {words}", status=status, cwd=tmp_path).stderr
    assert (tmp_path / "old").read_text() == "kept"


def test_flows_are_counted_by_any_key_at_any_stage_of_a_replay(replay):
    result = replay(pcap.paced(numbered(301), 100), *TWO_WAYS, "--json", *harness.commands(
        "show flows by dst-port+length", "show flows top 2 at all", "show flows top 1"))
    whole, at_all, plain = map(json.loads, result.stdout.splitlines()[:3])
    assert [(flow["flow"], flow["packets"]) for flow in whole["heaviest"]] == [
        ("* > *:2 length 64", 200), ("* > *:1 length 64", 101)]
    assert whole["heaviest"][0]["rate_pps"] == pytest.approx(200 / 3, abs=0.001)
    assert whole["most_dropped"] == whole["heaviest"][1:]
    assert at_all["stage"] == "all" and at_all["key"] == "flow" and len(at_all["heaviest"]) == 2
    assert at_all["heaviest"] == at_all["most_dropped"]
    assert len(plain["heaviest"]) == 1 and "rate_pps" not in plain["heaviest"][0]


def test_live_flows_are_measured_while_other_commands_go_on(busy):
    with Client(busy) as slow, Client(busy) as quick:
        before = quick.run("show stats")
        slow.send(command="show flows by length at out")
        quick.run("stage add more shed control w after cut")
        result, after = slow.reply()["result"], quick.run("show stats")
        assert slow.run("show floods")["floods"] == []
    [flow] = result["heaviest"]
    assert flow["flow"].endswith("length 64") and result["most_dropped"] == []
    sent_pps = (after["sent"] - before["sent"]) / (after["seconds"] - before["seconds"])
    assert flow["rate_pps"] == pytest.approx(sent_pps, rel=0.2)
    assert flow["rate_bps"] == pytest.approx(512 * flow["rate_pps"], rel=0.001)


def test_show_stats_takes_one_stage(busy):
    busy.wait_for_stats(lambda stats: stats["dropped"]["shed"])
    assert [stage["name"] for stage in busy.show("stats cut")["stages"]] == ["cut"]
    text = busy.ctl("show stats cut").stdout
    assert re.search(r"^shed +cut +\d+ +[89]\d", text, re.M) and "out" not in text
    for command in ("show stats cat", "show flows at cat"):
        assert "did you mean 'cut'" in busy.ctl(command, status=2).stderr
