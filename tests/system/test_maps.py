# SPDX-License-Identifier: BSD-3-Clause
"""The pinned maps and weirctl, with weir running, down, killed or without rights."""

import json
import os
import re
import shutil
import signal
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness
from harness import PINS, WEIRCTL, commands, eal, run, wait_for, weirctl

pytestmark = pytest.mark.bpf

BPFTOOL = shutil.which("bpftool", path=os.environ["PATH"] + ":/usr/sbin")
MAPS = ["limits", "meta", "metric_names", "metrics", "shed", "shed_fleet", "shed_names",
        "shed_timers", "workers"]
# Root, but with none of its capabilities.
WITHOUT_RIGHTS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


def ctl(instance, command, **options):
    return weirctl("--name", instance, *command.split(), **options)


def show(instance, what):
    return json.loads(ctl(instance, f"show {what} --json").stdout)[what.split()[0]]


def fraction(instance, variable="default"):
    return show(instance, f"shed {variable}")[0]["fraction"]


def key(index):
    return ["key", *struct.pack("=I", index)]


def lookup(pin, index=0):
    return json.loads(run(BPFTOOL, "-j", "map", "lookup", "pinned", pin, *key(index)).stdout)


def update(pin, index, value):
    run(BPFTOOL, "map", "update", "pinned", pin, *key(index), "value", *value)


def fill(pin, index, byte):
    update(pin, index, [byte] * len(lookup(pin, index)["value"]))


def create_foreign(pin):
    run(BPFTOOL, "map", "create", pin, *"type array key 4 value 4 entries 1 name other".split())


@pytest.fixture
def start(instance, live):
    """Starts a weir that sheds endless packets from a null port."""
    return lambda *args, **options: live(*eal("net_null0"), *args, name=instance, **options)


def assert_sheds_everything(weir):
    """Packets that were past the shedder already may still leave, so look for a dry spell."""
    def dry():
        before = weir.stats()
        after = weir.wait_for_stats(lambda stats: stats["received"] > before["received"] + 10000)
        return after["sent"] == before["sent"] and after["dropped"]["shed"] > 0

    wait_for(dry, "everything to be shed")


def test_commands_and_bpftool_agree_while_weir_is_down(instance):
    ctl(instance, "set shed default 30%")
    assert sorted(os.listdir(PINS / instance)) == MAPS
    assert lookup(PINS / instance / "shed")["formatted"]["value"] == {"ppm": 300000, "owner": 0}

    line = re.search("bpftool map update.*", ctl(instance, "show shed").stdout)[0]
    update(PINS / instance / "shed", 0, struct.pack("=iI", 2**31 - 1, 0))
    assert fraction(instance) == 1
    run(BPFTOOL, *line.split()[1:])
    assert fraction(instance) == 0.3

    ctl(instance, "set metric ids1 cpu 41.5")
    ctl(instance, "set range ids1 cpu 80")
    cpu = show(instance, "workers")[0]["metrics"]["cpu"]
    assert (cpu["value"], cpu["limit"]) == (41.5, 80)
    ctl(instance, "set metric ids1 cpu -1")
    assert lookup(PINS / instance / "metrics", cpu["cell"])["formatted"]["value"] == {
        "hundredths": -1, "stamp": 0}
    assert all("formatted" in lookup(PINS / instance / name) for name in MAPS)


@pytest.mark.parametrize("words, status, cause", [
    ("set shed default 30", 2, "30"),
    ("set shed typo 0.3", 2, "no shed variable 'typo'"),
    ("set shed default 1 for 1s", 1, "not running"),
    ("set shed default auto ids1 cpu", 1, "not running"),
    ("show stats", 1, "not running"),
    ("--frob show shed", 2, "--frob"),
    ("show shed --name", 2, "needs a value"),
    ("--name ../x show shed", 2, "../x"),
    ("show fleet", 2, "--fleet"),
])
def test_a_refused_command_says_why_in_one_line_and_changes_nothing(instance, words, status, cause):
    ctl(instance, "set shed default 0.1")
    done = ctl(instance, words, status=status)
    assert cause in done.stderr and done.stderr.count("\n") == 1 and not done.stdout
    assert fraction(instance) == 0.1


def test_a_result_that_cannot_be_written_is_a_failure(instance):
    with open("/dev/full", "w") as full:
        assert "cannot write" in ctl(instance, "show shed", stdout=full, status=1).stderr


def test_bpffs_is_mounted_once_when_many_start_together(instance):
    script = """while umount -l /sys/fs/bpf 2>/dev/null; do :; done
                for i in 1 2 3 4 5 6; do "$0" --name "$1.x" set range "w$i" cpu 80 & done; wait
                grep -c ' /sys/fs/bpf ' /proc/self/mounts; "$0" --name "$1.x" --json show workers"""
    mounts, shown = run("unshare", "-m", "sh", "-c", script, WEIRCTL, instance).stdout.splitlines()
    assert mounts == "1"
    assert len(json.loads(shown)["workers"]) == 6


def test_concurrent_writers_get_cells_of_their_own(instance):
    def write(n):
        lines = "".join(f"set metric w{w} m{n} {w + n / 10}\n" for w in range(40))
        weirctl("--name", instance, input=lines)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    assert {(worker["name"], name): metric["value"] for worker in show(instance, "workers")
            for name, metric in worker["metrics"].items()} == {
        (f"w{w}", f"m{n}"): w + n / 10 for w in range(40) for n in range(8)}


def test_a_writer_killed_at_any_point_leaves_usable_maps(instance, tmp_path):
    script = tmp_path / "script"
    script.write_text("".join(f"set metric w{n % 200} cpu 7\n" for n in range(20000)))
    for progress in range(1, len(MAPS) + 1):
        shutil.rmtree(PINS / instance, ignore_errors=True)
        with script.open() as lines:
            writer = subprocess.Popen([WEIRCTL, "--name", instance], stdin=lines)
        while writer.poll() is None and len(list((PINS / instance).glob("*"))) < progress:
            pass
        writer.kill()
        assert writer.wait() == -signal.SIGKILL
        ctl(instance, "set metric last cpu 7")
        assert {metric["value"] for worker in show(instance, "workers")
                for metric in worker["metrics"].values()} <= {7, None}


@pytest.mark.parametrize("damage", ["version", "shape"])
def test_an_unknown_layout_is_refused_and_left_as_it_is(instance, start, damage):
    pins = PINS / instance
    ctl(instance, "set shed default 0.3")
    (pins / "limits").unlink()
    if damage == "version":
        update(pins / "meta", 0, struct.pack("=I252x", 2))
    else:
        (pins / "workers").unlink()
        create_foreign(pins / "workers")
    before = {pin.name: lookup(pin) for pin in pins.iterdir()}

    weir = start(ready=False)
    weir.wait(status=1)
    for message in weir.stderr, ctl(instance, "set shed default 1", status=1).stderr:
        assert "layout" in message and f"rm -r {pins}" in message
    assert {pin.name: lookup(pin) for pin in pins.iterdir()} == before


def test_a_pin_deleted_while_weir_is_down_is_made_again_and_the_rest_are_kept(instance):
    ctl(instance, "set shed default 0.3")
    (PINS / instance / "shed_names").unlink()
    assert "shed_names was missing" in ctl(instance, "show shed").stderr
    assert fraction(instance) == 0.3


@pytest.mark.unsanitized
def test_a_running_weir_mends_deleted_and_replaced_pins(instance, start):
    weir = start()
    ctl(instance, "set shed default 0.25")

    def repairs():
        return weir.stderr.count("pinned the maps in use again")

    shutil.rmtree(weir.pins)
    assert fraction(instance) == 0.25
    wait_for(lambda: repairs() and sorted(os.listdir(weir.pins)) == MAPS, "the pins")

    create_foreign(weir.pins / "other")
    (weir.pins / "other").rename(weir.pins / "shed")
    wait_for(lambda: run(BPFTOOL, "map", "show", "pinned", weir.pins / "shed", status=None)
             .stdout.count("name shed"), "the real map")
    update(weir.pins / "shed", 0, struct.pack("=iI", 1000000, 0))
    assert_sheds_everything(weir)


@pytest.mark.parametrize("byte", [0xff, 0x41])
def test_a_running_weir_outlives_garbage_in_every_map(instance, start, byte):
    weir = start()
    for name in MAPS:
        fill(weir.pins / name, 0, byte)
    assert fraction(instance) == (byte < 0x80)
    wait_for(lambda: "layout version" in weir.stderr and "shed_names" in weir.stderr, "repairs")
    ctl(instance, "set shed default 1")
    assert_sheds_everything(weir)
    ctl(instance, "set metric ids1 cpu 5")
    assert "ids1" in [worker["name"] for worker in show(instance, "workers")]


@pytest.mark.unsanitized
def test_fractions_and_timers_survive_kill_9(instance, start):
    stages = commands("stage add rx rx port 0", "stage add a shed control a initial 0.1",
                      "stage add b shed control b", "stage add tx tx port 0", "connect rx a b tx")
    weir = start(*stages)
    ctl(instance, "set shed a 0.4")
    ctl(instance, "set shed b 1 for 10min")
    weir.process.send_signal(signal.SIGSTOP)
    ctl(instance, "set shed a 0.9 for 1ms")
    weir.kill()
    assert lookup(weir.pins / "shed", 1)["formatted"]["value"]["ppm"] == 900000

    start(*stages)
    wait_for(lambda: fraction(instance, "a") == 0.4, "the timer to end")
    b = show(instance, "shed b")[0]
    assert (b["fraction"], b["owner"], b["restore_fraction"]) == (1, "timer", 0)


def test_fractions_and_ranges_survive_the_loss_of_all_pins(instance, start, tmp_path):
    weir = start("--state-dir", tmp_path / "state")
    ctl(instance, "set range ids1 cpu 80")
    update(weir.pins / "shed", 0, struct.pack("=iI", 123456, 0))
    saved = tmp_path / "state" / f"{instance}.json"
    wait_for(lambda: saved.exists() and "123456" in saved.read_text(), "the state file")
    weir.kill()
    harness.forget_instance(instance)

    start(env={**os.environ, "STATE_DIRECTORY": str(saved.parent)})
    assert fraction(instance) == 0.123456
    workers = {worker["name"]: worker for worker in show(instance, "workers")}
    assert workers["ids1"]["metrics"]["cpu"]["limit"] == 80


def test_weirctl_reaches_a_weir_in_plain_memory_and_not_the_old_pins(instance, start):
    ctl(instance, "set shed default 0.3")
    (PINS / instance).chmod(0)
    weir = start(prefix=WITHOUT_RIGHTS)
    ctl(instance, "set shed default 1")
    assert_sheds_everything(weir)
    assert lookup(weir.pins / "shed")["formatted"]["value"]["ppm"] == 300000
    assert weir.stderr.count("plain memory") == 1


def test_weirctl_without_rights_on_the_pins_goes_through_weir(instance, start):
    weir = start()
    weir.pins.chmod(0)
    command = [*WITHOUT_RIGHTS, WEIRCTL, "--name", instance, "set shed default 0.6"]
    run(*command)
    assert fraction(instance) == 0.6
    weir.stop()
    assert "need root" in run(*command, status=1).stderr
