# SPDX-License-Identifier: BSD-3-Clause
"""The prompt, `weirctl top` and bash completion."""

import json
import re

import pytest

import frames
import harness
import pcap
from terminal import Terminal

QUIET_PORT = "net_null0,no-rx=1"


@pytest.fixture
def weir(live, tmp_path):
    """Two pipelines that have finished with one flow of 5000 packets, and shed all of it."""
    source = pcap.write(tmp_path / "in.pcap", pcap.paced([frames.udp()] * 5000, 1000))
    weir = live(*harness.eal(f"net_pcap0,rx_pcap={source},tx_pcap=/dev/null", QUIET_PORT),
                "--idle-sleep", "--shed", "1")
    weir.wait_for_stats(lambda stats: stats["dropped"]["shed"] == 5000)
    return weir


def test_tab_completes_keywords_and_live_names(weir, tmp_path):
    with Terminal(tmp_path, harness.WEIRCTL, "--name", weir.name) as terminal:
        terminal.wait_for_line("weirctl>")
        terminal.type("se\tst\trel\t")
        terminal.wait_for_line("weirctl> set stage relieve")
        terminal.type("\t")
        terminal.wait_for("relieve0  relieve1")
        terminal.type("1 cou\t7\n")
        harness.wait_for(lambda: "relieve1 relieve count 7" in weir.ctl("show config").stdout)
        terminal.wait_for_line("weirctl>")
        terminal.type("quit\n")
        terminal.wait_for("status 0")
    assert weir.process.poll() is None


def test_prompt_outlasts_mistakes_and_remembers_lines(tmp_path):
    with Terminal(tmp_path, harness.WEIRCTL, "--name", "absent") as terminal:
        terminal.wait_for_line("weirctl>")
        terminal.type("hlep café\n")
        terminal.wait_for("did you mean 'help'?\nweirctl>")
        terminal.type("quit")
        terminal.wait_for_line("weirctl> quit")
        terminal.press("C-c")
        terminal.wait_for_line("weirctl>")
        terminal.press("C-d")
        terminal.wait_for("status 0")
    with Terminal(tmp_path, harness.WEIRCTL, "--name", "absent") as terminal:
        terminal.wait_for_line("weirctl>")
        terminal.press("Up")
        terminal.wait_for_line("weirctl> hlep café")


def test_prompt_edits_again_after_being_suspended(tmp_path):
    with Terminal(tmp_path, "env", "PS1=$ ", "bash", "--norc", "-i") as terminal:
        terminal.type(f"{harness.WEIRCTL} --name absent\n")
        terminal.wait_for_line("weirctl>")
        terminal.type("sho")
        terminal.wait_for_line("weirctl> sho")
        terminal.press("C-z")
        terminal.wait_for("Stopped")
        terminal.type("fg\n")
        terminal.wait_for_line("weirctl> sho")
        terminal.type("\tgr\t")
        terminal.wait_for_line("weirctl> show graph")


@pytest.mark.root
def test_weir_serves_its_socket_while_a_line_is_half_typed(instance, tmp_path):
    def forwarding():
        return json.loads(harness.weirctl("--name", instance, "--json", "show stats").stdout)[
            "forwarding"]

    with Terminal(tmp_path, harness.WEIR, *harness.eal(QUIET_PORT), "-i", "--idle-sleep", "--name",
                  instance) as terminal:
        terminal.wait_for_line("weir>")
        terminal.type("star\t")
        terminal.wait_for_line("weir> start")
        assert not forwarding()
        terminal.press("Enter")
        harness.wait_for(forwarding)
        terminal.wait_for_line("weir>")
        terminal.type("quit\n")
        terminal.wait_for("status 0")


def test_piped_lines_stop_at_the_first_mistake():
    done = harness.weirctl(input="\ufeffhelp keys\r\n\nhlep\nhelp values\n", status=2)
    assert "payload:OFFSET:LENGTH" in done.stdout and "kbit" not in done.stdout
    assert "stdin:3: unknown command 'hlep'" in done.stderr


def test_top_fits_80x24_and_follows_a_resize(weir, tmp_path):
    with Terminal(tmp_path, harness.WEIRCTL, "--name", weir.name, "top") as terminal:
        screen = terminal.wait_for(lambda screen: "lcore1" in screen and "q quit" in screen)
        assert "so far: shed 5k" in screen
        assert re.search(r"^shed0 .* shed 100% > relieve0$", screen, re.MULTILINE)
        assert "10.0.0.1:1000 > 10.0.1.1:2000" in screen and "\ntx1 " in screen

        terminal.resize(40, 10)
        screen = terminal.wait_for(lambda screen: " more\n" in screen and "q quit" in screen)
        assert "\ntx1 " not in screen and screen.splitlines()[9].startswith("q quit")
        terminal.press("s", "NPage", "NPage")
        terminal.wait_for("\ntx1 ")

        terminal.resize(2, 2)
        terminal.press("a")
        terminal.resize(120, 40)
        terminal.wait_for(lambda screen: all(part in screen for part in ("\nrx0", "\ntx1", "FLOW")))
        weir.ctl("set shed default 25%")
        terminal.wait_for("shed 25%")
        weir.stop()
        terminal.wait_for("is not running")
        terminal.press("q")
        terminal.wait_for("status 0")


def test_top_needs_a_terminal():
    assert "needs a terminal" in harness.weirctl("top", status=2).stderr


def complete(script, line):
    """What bash offers at the end of a line."""
    words = line.split(" ")
    name = words[0].rpartition("/")[2]
    program = ('source "$1"; COMP_LINE=$2 COMP_POINT=${#2}; shift 2; COMP_WORDS=("$@"); '
               f'COMP_CWORD=$(($# - 1)); _{name} "$1" "${{@: -1}}" "${{@: -2:1}}"; '
               'printf "%s\\n" "${COMPREPLY[@]}"')
    return sorted(harness.run("bash", "-c", program, "-", script, line, *words).stdout.split())


def test_bash_completes_weirs_options():
    script = harness.BUILD / "docs/man/weir.bash"
    assert complete(script, "weir --json --shed") == ["--shed", "--shed-by"]
    assert complete(script, "weir --driver ") == ["packet", "xdp"]
    assert "lo" in complete(script, "weir --inline eth0 l")


def test_bash_completes_weirctls_commands_and_quotes_names(weir):
    script = harness.TOP / "docs/man/weirctl.bash"
    weirctl = f"{harness.WEIRCTL} --name {weir.name}"
    weir.ctl("stage add v$(x) tx port 0")
    assert complete(script, f"{weirctl} --js") == ["--json"]
    assert complete(script, f"{weirctl} --json show p") == ["placement", "port"]
    assert complete(script, f"{weirctl} set stage v") == [r"v\$\(x\)", "valve0", "valve1"]
    assert complete(script, weirctl) == [weir.name]
