# SPDX-License-Identifier: BSD-3-Clause
"""Pins the public interface to the files in tests/interface.

Scripts and saved files depend on every line there. Add lines for what is new; a line that has to
change or go is a break in compatibility.
"""

import json
import re

import pytest

import floods
import harness
import offers

INTERFACE = harness.TOP / "tests/interface"
SHOWS = ["stats", "shed", "placement", "workers", "flows", "config", "graph", "port stats all",
         "port summary all"]
HELP_LINE = re.compile(r"^  (?:(-\w), )?(--[\w-]+)((?: (?:\S+\|\S+|[][:A-Z]+(?=\s)))*)", re.M)


def pinned(name):
    lines = (INTERFACE / name).read_text().splitlines()
    assert lines
    return lines


def assert_kept(name, found):
    assert sorted(set(pinned(name)) - set(found)) == []


def flags():
    """Each program's options, with the number of words that follow."""
    for program in (harness.WEIR, harness.WEIRCTL):
        text = harness.run(program, "--help").stdout
        for short, long, words in HELP_LINE.findall(text):
            yield from (f"{program.name} {flag} {len(words.split())}"
                        for flag in (short, long) if flag)


def json_paths(path, value):
    if isinstance(value, dict):
        for key, member in value.items():
            yield from json_paths(f"{path}.{key}", member)
    elif isinstance(value, list):
        for item in value:
            yield from json_paths(f"{path}[]", item)
    elif value is not None:
        yield f"{path} {type(value).__name__}"


def members(path, types, type_id, offset=0):
    """The offset and type of each member, from BTF. Of an array, the length and first item."""
    entry = types[type_id]
    if entry["kind"] == "STRUCT":
        for member in entry["members"]:
            if member["name"] != "reserved":
                yield from members(f"{path}.{member['name']}", types, member["type_id"],
                                   offset + member["bits_offset"] // 8)
    elif entry["kind"] == "ARRAY":
        yield from members(f"{path}[{entry['nr_elems']}]", types, entry["type_id"], offset)
    elif "type_id" in entry:
        yield from members(path, types, entry["type_id"], offset)
    else:
        sign = "signed" if entry.get("encoding") == "SIGNED" else "unsigned"
        yield f"{path} at {offset}: {entry['size']} bytes, {sign}"


def map_layouts(folder):
    def bpftool(*args):
        return json.loads(harness.run("bpftool", "--json", *args).stdout)

    for pin in sorted(folder.iterdir()):
        info = bpftool("map", "show", "pinned", pin)
        yield (f"{pin.name}: {info['type']} of {info['max_entries']}, {info['bytes_value']} bytes "
               f"each, flags {info['flags']}")
        value = bpftool("btf", "dump", "map", "pinned", pin, "value")["types"][0]
        types = bpftool("btf", "dump", "map", "pinned", pin, "all")["types"]
        yield from members(pin.name, {entry["id"]: entry for entry in types}, value["id"])


def test_flags_stay():
    assert_kept("flags.txt", flags())


def test_commands_still_parse(tmp_path):
    """A script is parsed whole before any of it runs, so only the line added last may fail."""
    lines = pinned("commands.txt")
    (tmp_path / "copy.conf").write_text("")
    (tmp_path / "all.conf").write_text("\n".join([*lines, "nonsense"]))
    done = harness.weir("--check", "-c", tmp_path / "all.conf", status=2)
    assert f"all.conf:{len(lines) + 1}: unknown command 'nonsense'" in done.stderr


def test_commands_still_run_on_a_saved_configuration():
    lines = pinned("commands.txt")
    changes = [line for line in lines[:lines.index("save copy.conf")] if "show port" not in line]
    done = harness.weir("--check", "-c", INTERFACE / "saved.conf",
                        *harness.commands(*changes, "show config"))
    assert "stage add out tx port 1 rate 1gbit overhead 4 queue 32\n" in done.stdout


@pytest.mark.parametrize("path", sorted(INTERFACE.glob("*.conf")), ids=lambda path: path.name)
def test_saved_configuration_loads_and_prints_as_it_was_saved(path):
    assert harness.weir("--check", "-c", path, "-e", "show config").stdout == path.read_text()


def start_every_stage(live):
    """A weir that has passed and dropped packets, and in which a consumer has reported."""
    ports = ["net_null0", *(f"net_null{port},no-rx=1" for port in (1, 2, 3))]
    weir = live(*harness.eal(*ports, lcores=3), "--idle-sleep", "-c", INTERFACE / "saved.conf",
                *harness.commands("set stage cut match off observe off by packet",
                                  "set balancer round 100ms"))
    weir.wait_for_stats(lambda stats: stats["sent"] and stats["dropped"]["shed"])
    return weir


def show_paths(weir):
    weir.ctl("set metric ids1 cpu 41.5")
    return {line for what in SHOWS
            for line in json_paths(what.removesuffix(" all").replace(" ", "-"), weir.show(what))}


def test_json_keys_of_floods_stay(replay):
    done = replay(offers.packets(floods.make("reflection", 2).offers), "--rate", "5mbit", "--json",
                  *harness.commands("show floods", "show flows by src-ip"))
    shown = zip(("floods", "flows"), map(json.loads, done.stdout.splitlines()))
    assert_kept("floods.txt", (line for what, value in shown for line in json_paths(what, value)))


def test_json_keys_of_lists_and_classes_stay(replay):
    shows = ["list", "list bad", "list bad 192.0.2.1", "class", "stats"]
    done = replay(offers.packets(floods.make("reflection", 2).offers), "--json", "-c",
                  INTERFACE / "policy.conf", *harness.commands(*(f"show {s}" for s in shows)))
    assert_kept("policy.txt", (line for what, text in zip(shows, done.stdout.splitlines())
                               for line in json_paths(what.split()[0], json.loads(text))))


def test_json_keys_stay(live):
    weir = start_every_stage(live)
    missing = set(pinned("json.txt"))

    def all_seen():
        missing.difference_update(show_paths(weir))
        return not missing

    weir.ctl("stage add loose valve threshold off")
    try:
        harness.wait_for(all_seen)
    finally:
        assert sorted(missing) == []


@pytest.mark.bpf
def test_json_keys_of_kernel_interfaces_stay(wire, live):
    shown = live(*wire.inline, prefix=wire.middle.prefix).show("port info all")
    assert_kept("ports.txt", json_paths("ports", shown["ports"]))


@pytest.mark.bpf
def test_map_layouts_stay(instance):
    harness.weirctl("--name", instance, "show shed")
    assert_kept("maps.txt", map_layouts(harness.PINS / instance))
