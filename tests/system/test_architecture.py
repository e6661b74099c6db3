# SPDX-License-Identifier: BSD-3-Clause
"""What the architecture page promises to those who change weir."""

import re
import shutil

import frames
import harness
import pcap
import pytest
from test_monitoring import fetch, free_port

PAGE = (harness.TOP / "docs/architecture.md").read_text()
FOLDERS = ("core", "config", "cli", "bpf", "dpdk_app")

# The tests share a build of their own, which has no sanitizer, and one of them polls.
pytestmark = [pytest.mark.serial, pytest.mark.unsanitized]


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.S | re.M)


def copy_source(tree, *others):
    for name in (*FOLDERS, *others):
        copy = shutil.copytree if (harness.TOP / name).is_dir() else shutil.copy
        copy(harness.TOP / name, tree / name)


def patch(path, diff):
    """Applies a diff of one added line and the line that follows it."""
    added, following = (line[1:] for line in diff.splitlines())
    text = path.read_text()
    assert text.count(following) == 1
    path.write_text(text.replace(following, f"{added}\n{following}"))


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The build folder of a copy of the source, to which the page's stage has been added."""
    tree = tmp_path_factory.mktemp("example")
    copy_source(tree, "docs", "packaging", "scripts", "meson.build", "meson_options.txt")
    stages = tree / "dpdk_app/stages"
    (stages / "tally.c").write_text(*blocks("c"))
    for name, diff in zip(("types.c", "meson.build"), blocks("diff"), strict=True):
        patch(stages / name, diff)
    harness.run("meson", "setup", "build", "-Dwerror=true", "-Dtests=false", "-Doptimization=0",
                "-Ddebug=false", cwd=tree)
    done = harness.run("ninja", "-C", "build", cwd=tree, timeout=900, status=None)
    assert done.returncode == 0, done.stdout
    return tree / "build"


@pytest.fixture
def with_example(example, monkeypatch):
    monkeypatch.setattr(harness, "WEIR", example / "dpdk_app/weir")
    monkeypatch.setattr(harness, "WEIRCTL", example / "bpf/weirctl/weirctl")


def test_the_example_stage_counts_in_replay(with_example, replay):
    packets = list(pcap.paced((frames.udp(size=size) for size in (64, 1000, 1001, 1400)), 1000))
    run = replay(packets, *harness.commands("stage add big tally longer 1000 after shed0",
                                            "show config"))

    assert [packet.data for packet in run.packets] == [packet.data for packet in packets]
    assert harness.stage(run.stats, "big")["long_frames"] == 2
    assert "stage add big tally longer 1000\n" in run.stdout
    assert "tally, 2 long frames" in run.stdout


@pytest.mark.root
def test_the_example_stage_is_changed_and_shown_by_weirctl(with_example, live):
    port = free_port()
    weir = live(*harness.eal("net_null0,size=100"), "--metrics", f"127.0.0.1:{port}")
    weir.ctl("stage add big tally after shed0")
    weir.wait_for_stats(lambda stats: harness.stage(stats, "big")["out_packets"])
    assert harness.stage(weir.stats(), "big")["long_frames"] == 0

    weir.ctl("set stage big longer 99")
    weir.wait_for_stats(lambda stats: harness.stage(stats, "big")["long_frames"])
    assert re.search(r"big +tally, \d+ long frames", weir.ctl("show stats").stdout)
    assert re.search(r'^weir_stage_long_frames_total\{stage="big",type="tally"\} [1-9]',
                     fetch(port)[-1], re.M)
    assert "did you mean 'longer'" in weir.ctl("set stage big loner 5", status=2).stderr


def test_the_example_stage_is_in_help_and_the_manual_with_no_dpdk(with_example, example):
    assert "Default: 1514." in " ".join(harness.weirctl("help tally").stdout.split())
    assert "stage add NAME tally [longer BYTES]" in (example / "docs/man/commands.md").read_text()
    assert "librte" not in harness.run("ldd", harness.WEIRCTL).stdout


@pytest.mark.parametrize("path, addition, complaint", [
    ("dpdk_app/engine/node.c", '#include "dpdk_app/stages/stage.h"', "may not use stages/"),
    ("dpdk_app/stages/rx.c", '#include "cli/command.h"', "may not use the command line"),
    ("bpf/weirctl/fleet/agent.c", '#include "bpf/weirctl/weirctl.h"', "in a circle"),
    ("dpdk_app/xdp/socket.c", "void *call = weir_ports_poll;", "in a circle"),
])
def test_the_layer_check_catches(tmp_path, path, addition, complaint):
    copy_source(tmp_path)
    check = harness.TOP / "scripts/check-layers", tmp_path
    harness.run(*check)
    with (tmp_path / path).open("a") as source:
        print(addition, file=source)
    assert complaint in harness.run(*check, status=1).stderr
