# SPDX-License-Identifier: BSD-3-Clause
"""Changes under traffic: single commands, `load`, SIGHUP and `save`."""

import itertools
import signal
import subprocess

import frames
import harness
import pcap
import pytest
from control import PACED, Client, config_file, null_port, quiet_port
from harness import stage, wait_for

RICH = """\
set protect "udp port 123" limit 2kpps
stage add in rx port 0
stage add split branch match "udp port 53"
stage add cut shed control v by connection salt 9
stage add dns relieve count 4 key src-ip/24 max-age 50ms
stage add rest relieve count 16 fair src-ip codel on
stage add out tx port 0 rate 10mbit overhead 4
connect in split cut dns out
connect split rest out
parallel wide width 2 key flow rest
set lcore 2 tags fast
tag out fast
set range out cpu 70
set shed v 0.25
"""


def config_of(weir):
    return weir.show("config")["config"]


def hang_up(weir):
    """Sends SIGHUP and returns the line that reports its outcome."""
    def outcomes():
        return [line for line in weir.stderr.splitlines() if line.startswith("weir: reload")]

    before = len(outcomes())
    weir.process.send_signal(signal.SIGHUP)
    return wait_for(lambda: outcomes()[before:], "the reload")[0]


def test_loading_what_was_saved_gives_the_same_state(live, tmp_path):
    first = live(*null_port(lcores=3), "-c", config_file(tmp_path, RICH))
    saved = tmp_path / "saved.conf"
    first.ctl(f"save {saved}")
    assert saved.read_text() == first.ctl("show config").stdout
    placement = first.show("placement")
    first.stop()

    second = live(*null_port(lcores=3), "--total-num-mbufs", "40000")
    second.ctl(f"load {saved}")
    assert config_of(second) == saved.read_text()
    assert second.show("placement") == placement
    assert second.show("shed v")["shed"][0]["fraction"] == 0.25
    assert "set range out cpu 70\n" in config_of(second)


def test_automatic_shedding_is_saved_and_a_timer_is_not(live, tmp_path):
    running = live(*quiet_port(), "-c", config_file(tmp_path, PACED), "-e", "set shed v 0.1")
    before = config_of(running)
    running.ctl("set shed v 0.9 for 10min")
    assert config_of(running) == before
    running.ctl("set range out cpu 80")
    running.ctl("set shed v auto out cpu max 0.5")
    automatic = config_file(tmp_path, config_of(running), "auto.conf")
    running.ctl("set shed v 0")
    running.ctl(f"load {automatic}")
    assert running.show("shed v")["shed"][0]["owner"] == "auto"


@pytest.mark.bpf
def test_show_agrees_with_a_bpftool_write(live):
    running = live(*quiet_port())
    harness.run("bpftool", "map", "update", "pinned", running.pins / "shed",
                *"key 0 0 0 0 value hex e0 93 04 00 00 00 00 00".split())
    assert stage(running.stats(), "shed0")["set_fraction"] == 0.3
    assert config_of(running).splitlines()[-1] in ("set shed default 30%", "set shed default 0.3")


def test_a_load_is_a_difference_so_stages_keep_their_counts(live, tmp_path):
    running = live(*null_port(), "-c", config_file(tmp_path, PACED))
    before = running.wait_for_stats(lambda stats: stats["sent"])
    running.ctl("stop")
    running.ctl(f"load {config_file(tmp_path, PACED.replace('cut', 'other'), 'new.conf')}")
    after = running.stats()
    assert stage(after, "out")["out_packets"] >= before["sent"]
    assert stage(after, "other")["in_packets"] == 0
    assert harness.dropped(after) == 0


def test_a_refused_load_changes_nothing_in_the_graph_or_the_maps(live, tmp_path):
    running = live(*null_port(), "-c", config_file(tmp_path, PACED))
    before = config_of(running), running.show("shed")
    good = PACED.replace("20kpps", "1kpps") + "set shed v 0.5\nset range out cpu 50\n"
    for last, cause in [
        ("frobnicate", ":7: "),
        ("connect out in", ":7: "),
        ("set shed unknown 0.1", ":7: "),
        ("set shed v auto nobody cpu", ":7: "),
        ("set promisc 5 on", ":7: "),
        ("\n".join(f"set range out m{i} 50" for i in range(8)), ":14: "),
        ("stage add loose shed control w", "loose"),
        ("set stage cut control w\ntag cut gpu", "gpu"),
        ("set stage out queue 1000000", "mbufs"),
    ]:
        path = config_file(tmp_path, good + last, "bad.conf")
        assert cause in running.ctl(f"load {path}", status=2).stderr
        assert (config_of(running), running.show("shed")) == before, last


def test_sighup_applies_the_file_and_the_e_commands_again_or_nothing(live, tmp_path):
    path = config_file(tmp_path, PACED)
    running = live(*null_port(), "-c", path, "-e", "set stage cut salt 5 by hosts")
    path.write_text(PACED.replace("20kpps", "5kpps") + "set shed v 0.5\n")
    assert "reloaded" in hang_up(running)
    changed = config_of(running)
    assert "rate 5kpps" in changed and "salt 5" in changed
    assert running.show("shed v")["shed"][0]["fraction"] == 0.5

    path.write_text(PACED + "set shed v 1\nconnect in\n")
    assert f"{path}:6: " in hang_up(running)
    path.unlink()
    assert "refused" in hang_up(running)
    assert config_of(running) == changed


def test_sighup_without_a_file_keeps_what_was_typed(live):
    running = live(*quiet_port())
    running.ctl("set stage relieve0 count 3")
    assert "-c" in hang_up(running)
    assert "count 3 " in config_of(running)


def test_a_thousand_changes_lose_no_numbered_packet(live, tmp_path):
    n = 20_000
    source = pcap.write(tmp_path / "in.pcap",
                        pcap.paced((frames.udp(number=i) for i in range(n)), 1000))
    sink = tmp_path / "out.pcap"
    base = PACED.replace("20kpps", "100pps")
    running = live(*harness.eal(f"net_pcap0,rx_pcap={source},tx_pcap={sink}"), "--idle-sleep",
                   "20us", "-c", config_file(tmp_path, base))
    changes = ["stage add gate valve threshold 8", "disconnect cut out", "connect cut gate out",
               "set stage out rate 2kpps", "set stage gate threshold 32", "stage del cut",
               "connect in gate", "set stage out queue 16", "stage del gate", None]
    lines = [{"file": "base", "line": 1, "text": text} for text in base.splitlines()]
    with Client(running) as client:
        for change in itertools.islice(itertools.cycle(changes), 1000):
            client.send(**{"command": change} if change else {"load": lines})
            assert (reply := client.reply())["ok"], reply
        assert 0 < client.run("show stats")["sent"] < n
        client.run("set stage out rate 10mpps")
    running.wait_for_stats(lambda stats: stats["sent"] + harness.dropped(stats) == n)
    running.stop()
    assert [frames.number_of(packet.data) for packet in pcap.read(sink)] == list(range(n))


@pytest.mark.bpf
def test_a_kill_during_changes_and_saves_leaves_a_whole_file_and_a_clean_restart(
        live, instance, tmp_path):
    saved = tmp_path / "saved.conf"
    versions = [config_file(tmp_path, PACED + f"set stage out queue {queue}\nset shed v {share}\n",
                            f"{queue}.conf") for queue, share in ((32, 0.1), (48, 0.2))]
    whole = [harness.weir("--check", "-c", path, "-e", "show config").stdout for path in versions]
    script = "".join(f"load {path}\nsave {saved}\n" for path in versions) * 100
    saved.write_text(whole[0])

    for _ in range(3):
        running = live(*null_port(), "-c", saved, "-e", "start", "-i", name=instance,
                       stdin=subprocess.PIPE)
        running.wait_for_stats(lambda stats: stats["sent"])
        assert config_of(running) in whole
        first = saved.read_text()
        running.process.stdin.write(script.encode())
        running.process.stdin.flush()

        def changed():
            assert (text := saved.read_text()) in whole
            return text != first

        wait_for(changed, "a save")
        running.kill()
        running.process.stdin.close()
        assert saved.read_text() in whole


def test_a_save_that_fails_leaves_the_old_file(tmp_path):
    saved = config_file(tmp_path, "old\n")
    done = harness.run("prlimit", "--fsize=100", harness.WEIR, "--check", "-e", f"save {saved}",
                       status=2)
    assert str(saved) in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(saved.name, "old\n")]


def test_after_and_reconnect_lose_and_reorder_no_packet(live, tmp_path):
    n = 5000
    source = pcap.write(tmp_path / "in.pcap",
                        pcap.paced((frames.udp(number=i) for i in range(n)), 1000))
    sink = tmp_path / "out.pcap"
    running = live(*harness.eal(f"net_pcap0,rx_pcap={source},tx_pcap={sink}"), "--idle-sleep",
                   "20us", "-c", config_file(tmp_path, PACED.replace("20kpps", "100pps")))
    with Client(running) as client:
        for change in 50 * ["stage add gate valve threshold 8 after cut", "stage del cut reconnect",
                            "stage add cut shed control v after in", "stage del gate reconnect"]:
            client.send(command=change)
            assert client.reply() == {"ok": True, "notes": []}
        assert client.run("show stats")["sent"] < n
        client.run("set stage out rate 10mpps")
    running.wait_for_stats(lambda stats: stats["sent"] + harness.dropped(stats) == n)
    running.stop()
    assert [frames.number_of(packet.data) for packet in pcap.read(sink)] == list(range(n))


@pytest.mark.bpf
def test_a_wire_stays_whole_with_after_and_reconnect_and_a_cut_is_announced(wire, live):
    running = live("--inline", "m0", "m1", "--rate", "10mbit", prefix=wire.middle.prefix)
    assert running.ctl("stage del shed0 reconnect").stderr == ""
    assert running.ctl("stage add mine shed control mine after relieve0").stderr == ""
    wait_for(lambda: wire.ping(3) == 3 and stage(running.stats(), "mine")["out_packets"] >= 3,
             "pings through the new stage")
    said = running.ctl("stage del mine").stderr
    assert "the wire is cut" in said and "'relieve0'" in said and "reconnect" in said


def test_after_extends_the_default_pipeline_and_does_not_replace_it(live):
    command = "stage add mine shed control mine after rx0"
    shown = harness.weir("--check", "--rate", "1mbit", *harness.commands(command, "show config"))
    assert "connect rx0 mine shed0 " in shown.stdout
    waiting = live(*quiet_port(), "-i", stdin=subprocess.PIPE)
    assert waiting.ctl(command).stderr == ""
    assert "connect rx0 mine shed0 " in config_of(waiting)
    waiting.stop()
    waiting.process.stdin.close()


@pytest.mark.parametrize("changes, cause", [
    (["stage del cut"], "loose ends at 'out' and at 'in'"),
    (["stage add spare shed control v"], "loose end at 'spare'"),
    (["stage del cut", "stage del in", "stage del out"], "no stages"),
    (["set range out cpu 80", "set shed v auto out cpu", "stop", "stage del out",
      "stage add new tx port 0", "connect cut new"], "watches 'out'"),
    (["stop", "stage del out", "stage add lcores tx port 0", "connect cut lcores",
      "set range lcores cpu 80", "set shed v auto lcores cpu", "stage del lcores",
      "stage add new tx port 0", "connect cut new"], "watches 'lcores'"),
])
def test_save_refuses_what_would_not_load_and_leaves_the_old_file(live, tmp_path, changes, cause):
    path = config_file(tmp_path, PACED)
    running = live(*quiet_port(), "-c", path, "-e", "start", "-i", stdin=subprocess.PIPE)
    for change in changes:
        running.ctl(change)
    assert cause in running.ctl(f"save {path}", status=2).stderr
    running.process.stdin.write(f"save {path}\n".encode())
    running.process.stdin.flush()
    wait_for(lambda: "would not load" in running.stderr and cause in running.stderr, "the refusal")
    assert path.read_text() == PACED
    running.kill()
    running.process.stdin.close()


def test_save_refuses_a_line_that_is_too_long_to_load(tmp_path):
    path = tmp_path / "saved.conf"
    added = [f"stage add {n:063} shed control v after shed0" for n in range(260)]
    done = harness.weir("--check", *harness.commands(
        "parallel wide width 1 key flow shed0 relieve0", *added, f"save {path}"), status=2)
    assert "would not load: the line is too long" in done.stderr and not path.exists()


def test_a_reload_keeps_a_timer_that_would_restore_the_files_fraction(live, tmp_path):
    path = config_file(tmp_path, PACED + "set shed v 0.7\n")
    running = live(*quiet_port(), "-c", path, "-e", "set shed v 0.1")

    def variable():
        row = running.show("shed v")["shed"][0]
        return row["fraction"], row.get("restore_fraction")

    running.ctl("set shed v 0.9 for 10min")
    assert "reloaded" in hang_up(running)
    assert variable() == (0.9, 0.1) and "'v' keeps its timer" in running.stderr
    assert "cancels its timer: 90%" in running.ctl(f"load {path}").stderr
    assert variable() == (0.7, None)

    running.ctl("set range out cpu 80")
    running.ctl("set shed v auto out cpu")
    assert "ends its automatic shedding" in running.ctl(f"load {path}").stderr
    assert running.ctl(f"load {path}").stderr == ""


def test_a_file_without_stages_says_that_it_gives_the_default_pipeline(live, tmp_path):
    path = config_file(tmp_path, "# nothing yet\n")
    said = "has no commands, so weir runs the default pipeline"
    running = live(*quiet_port(), "-c", path)
    assert running.stderr.count(said) == 1
    hang_up(running)
    assert running.stderr.count(said) == 2
    assert said in running.ctl(f"load {path}").stderr
    path.write_text("set stage tx0 rate 1mbit\n")
    assert "declares no stages" in running.ctl(f"load {path}").stderr


@pytest.mark.bpf
def test_set_shed_and_show_shed_name_the_stages_if_weir_can_say(live, instance):
    running = live(*harness.eal("net_null0,no-rx=1", "net_null1,no-rx=1"), "--idle-sleep",
                   name=instance)

    def stages(variable):
        return running.show(f"shed {variable}")["shed"][0].get("stages")

    assert "'default' controls shed0 and shed1" in running.ctl("set shed default 0.1").stderr
    assert stages("default") == ["shed0", "shed1"]
    assert "shed0, shed1" in running.ctl("show shed").stdout
    running.ctl("set stage shed1 control up")
    with Client(running) as client:
        assert [row["stages"] for row in client.run("show shed")["shed"]] == [["shed0"], ["shed1"]]
    running.ctl("stage del shed1 reconnect")
    assert "'up' controls no stage" in running.ctl("set shed up 0.1").stderr

    running.process.send_signal(signal.SIGSTOP)
    assert "does not answer" in running.ctl("set shed default 0.2").stderr
    running.kill()
    assert running.show("shed default")["shed"][0]["fraction"] == 0.2
    assert stages("default") is None and running.ctl("set shed default 0").stderr == ""
