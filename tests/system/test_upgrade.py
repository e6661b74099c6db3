# SPDX-License-Identifier: BSD-3-Clause
"""What users have stored opens whole, also after an upgrade from the first release."""

import json
import os
import re
import shutil
import threading

import pytest

import frames
import harness
import nats
import released
from control import PACED, config_file
from harness import commands, weir
from test_reload import hang_up

SHORTCUTS = ["--shed", "30%", "--shed-by", "hosts", "--rate", "100mbit", "--keep", "7",
             "--key", "src-ip", "--max-age", "20ms"]


def save(folder, *args):
    path = folder / "saved.conf"
    done = weir("--check", *args, "-e", f"save {path}")
    return path, done.stderr


def check(path, *args, **options):
    return weir("--check", "-c", path, *args, "-e", "show config", **options)


@pytest.mark.parametrize("changes", [
    [],
    ["set stage tx0 rate 5mbit", "set shed default 1%"],
    ["stage add dns shed control dns after rx0", "set shed dns 2%"],
    ["stage del shed0 reconnect", "stage del shed1 reconnect", "stage del valve0 reconnect"],
], ids=["untouched", "changed", "extended", "shortened"])
def test_a_saved_default_pipeline_wins_over_every_shortcut(tmp_path, changes):
    sheds = "stage del shed1 reconnect" not in changes
    path, said = save(tmp_path, *SHORTCUTS[0 if sheds else 2:], *commands(*changes))
    assert "warning" not in said
    done = check(path, *SHORTCUTS)
    assert done.stdout == path.read_text()
    [note] = done.stderr.splitlines()
    assert str(path) in note and note.endswith("wins over " + ", ".join(SHORTCUTS[::2]))
    assert check(path).stderr == ""


def test_shed_still_gives_a_fraction_that_the_file_leaves_open(tmp_path):
    path, _ = save(tmp_path)
    path.write_text(path.read_text().replace("set shed", "# set shed"))
    done = check(path, "--shed", "30%")
    assert done.stdout.endswith("set shed default 30%\n") and done.stderr == ""


def test_other_stages_beside_a_shortcut_are_refused(tmp_path):
    path, _ = save(tmp_path)
    by_hand = "stage add rx0 rx port 0\nstage add tx0 tx port 1\nconnect rx0 tx0\n"
    for args in (["-c", config_file(tmp_path, PACED)],
                 ["-c", config_file(tmp_path, by_hand, "by-hand.conf")],
                 commands(*path.read_text().splitlines())):
        assert "--rate sets up" in weir("--check", *args, "--rate", "1mbit", status=2).stderr


def test_save_warns_when_too_little_of_the_default_pipeline_is_left(tmp_path):
    path, said = save(tmp_path, "--rate", "1mbit", *commands(
        *(f"stage del {name}{port} reconnect" for name in ("shed", "relieve", "valve")
          for port in (0, 1))))
    assert "take --rate off" in said
    assert check(path).stdout == path.read_text()


def test_the_saved_file_also_wins_in_a_reload_and_over_nb_cores(live, tmp_path):
    path = config_file(tmp_path, "")
    options = [*harness.eal("net_null0,no-rx=1", lcores=3), "--idle-sleep", "-c", path,
               "--nb-cores", "2", "--rate", "100mbit"]
    first = live(*options)
    first.ctl("set stage tx0 rate 5mbit")
    first.ctl(f"save {path}")
    assert "parallel channels0 width 2" in path.read_text()
    first.ctl("set stage tx0 rate 6mbit")
    assert "reloaded" in hang_up(first)
    assert first.ctl("show config").stdout == path.read_text()
    first.stop()
    second = live(*options)
    assert second.ctl("show config").stdout == path.read_text()
    assert all("wins over --rate, --nb-cores" in run.stderr for run in (first, second))


@pytest.mark.bpf
@pytest.mark.parametrize("saved_by", ["old", "new"])
def test_the_upgrade_guide_leads_from_the_release_to_this_build(instance, wire, live, tmp_path,
                                                                saved_by):
    """This plays the package and systemd. The guide's other commands run as they are written."""
    old = released.programs()
    guide = (harness.TOP / "docs/operations/upgrades.md").read_text()
    path = config_file(tmp_path, "", "default.conf")
    options = "--inline m0 m1 --rate 100mbit"
    service = ["-c", path, "--state-dir", tmp_path, "--on-exit", "bypass", *options.split()]

    def follow(start, program):
        line = re.search(rf"^(?:\$ )?(?:sudo )?({start} .*)", guide, re.MULTILINE)[1]
        line = line.replace("/etc/weir", str(tmp_path)).replace("eth0 eth1", "m0 m1")
        wire.middle.run("sh", "-c", f'exec "$0" --name {instance} {line.split(" ", 1)[1]}', program,
                        env={**os.environ, "OPTIONS": options})

    before = live(*service, name=instance,
                  prefix=[*wire.middle.prefix, "sh", "-c", 'shift; exec "$0" "$@"', old.weir])
    assert os.readlink(f"/proc/{before.process.pid}/exe") == str(old.weir)
    for command in ("set stage tx1 rate 20mbit", "set range tx0 cpu 70",
                    'set stage shed0 match "udp port 9"', 'set stage shed1 match "udp port 9"',
                    "set shed default 10%", "set shed default 50% for 10min"):
        harness.run(old.weirctl, "--name", instance, command)
    assert wire.ping(3) == 3

    follow("weirctl save", old.weirctl if saved_by == "old" else harness.WEIRCTL)
    saved = path.read_text()
    assert "rate 100mbit" in saved and "rate 20mbit" in saved
    follow("weir --check", harness.WEIR)
    before.stop()
    assert wire.ping(3) == 3

    after = live(*service, name=instance, prefix=wire.middle.prefix)
    assert "wins over --rate" in after.stderr
    assert after.ctl("show config").stdout == saved
    [variable] = after.show("shed default")["shed"]
    assert (variable["fraction"], variable["restore_fraction"]) == (0.5, 0.1)
    harness.wait_for(lambda: wire.ping(3) == 3 and after.stats()["sent"] >= 6, "weir to forward")


@pytest.mark.bpf
@pytest.mark.unsanitized
def test_an_upgrade_under_traffic_keeps_pins_state_configuration_and_fleet(
        cleanup, instance, wire, live, tmp_path):
    def stored(weirctl):
        """All that users have set, as a release's own weirctl shows it."""
        def show(*words):
            return json.loads(harness.run(weirctl, "--json", *words).stdout)

        local, job = ("--name", instance), ("--fleet", server.url)
        return {
            "config": show(*local, "show config"),
            "fractions": {row["name"]: (row["fraction"], row["owner"])
                          for row in show(*local, "show shed")["shed"]},
            "job": {row["name"]: row["fraction"] for row in show(*job, "show shed")["shed"]},
        }

    def offer():
        while not done.wait(0.002):
            sender.send(frames.udp(number=len(offered)), doomed)
            offered.append(len(offered))

    def wait_for_traffic():
        first = len(offered)
        harness.wait_for(lambda: frames.number_of(receiver.receive()) > first + 20, "traffic")

    old, server = released.programs(), nats.Server(cleanup, tmp_path).start()
    path = config_file(tmp_path, "", "default.conf")
    service = ["-c", path, "--state-dir", tmp_path, "--on-exit", "bypass", "--inline", "m0", "m1"]
    before = live(*service, name=instance,
                  prefix=[*wire.middle.prefix, "sh", "-c", 'shift; exec "$0" "$@"', old.weir])
    agent = nats.Agent(cleanup, tmp_path, server.url, name=instance, program=old.weirctl)
    agent.start().joined()
    for command in ('stage add nine shed control nine match "udp port 9"',
                    "disconnect shed0 relieve0", "connect shed0 nine relieve0",
                    "set stage tx0 rate 20mbit", "set shed nine 100%", "set range tx0 cpu 70"):
        harness.run(old.weirctl, "--name", instance, command)
    for command in ("set shed shared 25%", "set range sensor cpu 60"):
        harness.run(old.weirctl, "--fleet", server.url, command)
    harness.wait_for(lambda: "shared" in stored(old.weirctl)["fractions"], "the job's value")
    harness.run(old.weirctl, "--name", instance, "save", path)
    found = stored(old.weirctl)
    assert found["fractions"]["nine"][0] == 1 and found["fractions"]["shared"] == (0.25, "fleet")

    sender, receiver = wire.client.raw("c0"), wire.server.raw("s0")
    done, offered, doomed = threading.Event(), [], frames.udp(dport=9)
    thread = threading.Thread(target=offer)
    thread.start()
    cleanup.callback(thread.join)
    cleanup.callback(done.set)
    wait_for_traffic()
    agent.stop()
    before.stop()
    (tmp_path / "old").mkdir()
    [state] = (name for name in tmp_path.glob(f"{instance}.*") if name.suffix != ".log")
    shutil.copy(state, tmp_path / "old")
    wait_for_traffic()
    after = live(*service, name=instance, prefix=wire.middle.prefix)
    nats.Agent(cleanup, tmp_path, server.url, name=instance).start().joined()
    after.wait_for_stats(lambda stats: stats["sent"] > 20 and stats["dropped"]["shed"] > 20)
    assert stored(harness.WEIRCTL) == found

    # A reboot loses the pins. The state that the old release saved must then serve alone.
    done.set()
    after.stop()
    wire.middle.run(harness.WEIRCTL, "--name", instance, "detach")
    shutil.rmtree(after.pins)
    shutil.copy(tmp_path / "old" / state.name, state)
    path.write_text(re.sub(r"^set (shed|range) .*\n", "", path.read_text(), flags=re.MULTILINE))
    rebooted = live(*service, name=instance, prefix=wire.middle.prefix)
    assert rebooted.show("shed nine")["shed"][0]["fraction"] == 1
    assert "set range tx0 cpu 70" in rebooted.ctl("show config").stdout
