# SPDX-License-Identifier: BSD-3-Clause
"""The generated manual says what the programs do."""

import re

import pytest

import harness

PAGES = harness.BUILD / "docs/man"


def page(name):
    done = harness.run("groff", "-man", "-Tascii", "-P-cbou", "-rLL=2000n", "-ww", PAGES / name)
    assert done.stderr == ""
    return done.stdout


def test_command_reference_is_current():
    assert (harness.TOP / "docs/commands.md").read_text() == (PAGES / "commands.md").read_text(), \
        f"run: cp {PAGES}/commands.md docs/"


@pytest.mark.parametrize("program", [harness.WEIR, harness.WEIRCTL], ids=lambda path: path.name)
def test_man_page_has_every_option(program):
    options = set(re.findall(r"--[a-z-]+", harness.run(program, "--help").stdout))
    assert "--name" in options
    assert options <= set(re.findall(r"--[a-z-]+", page(f"{program.name}.8")))


def test_example_in_the_man_page_passes_the_check(tmp_path):
    example = re.search(r"^EXAMPLE\n(.*)^SEE ALSO", page("weir.conf.5"), re.M | re.S)[1]
    (tmp_path / "example.conf").write_text(example)
    done = harness.weir("--check", "-c", tmp_path / "example.conf", "-e", "show config")
    assert "connect in newest gate out" in done.stdout
