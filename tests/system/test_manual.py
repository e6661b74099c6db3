# SPDX-License-Identifier: BSD-3-Clause
"""The generated manual says what the programs do, and the written one has no broken link."""

import re

import pytest

import harness

PAGES = harness.BUILD / "docs/man"
DOCS = harness.TOP / "docs"
WRITTEN = sorted({path.resolve() for path in (harness.TOP / "README.md", *DOCS.rglob("*.md"))})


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


def prose(path):
    """A Markdown file without its code blocks, in which # and ]( mean something else."""
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.M | re.S)


def links(path):
    """Each relative link or image of a page, as the file and the anchor that it names."""
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(path)):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            yield (path.parent / name if name else path).resolve(), anchor


def anchors(path):
    """A heading's anchor is its text in lower case, with no punctuation and dashes for spaces."""
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(path), re.M)}


def test_every_link_and_anchor_resolves():
    broken = [f"{path}: {target}#{anchor}" for path in WRITTEN for target, anchor in links(path)
              if not target.exists() or (anchor and anchor not in anchors(target))]
    assert broken == []


def test_the_index_lists_every_page():
    index, readme = (DOCS / "README.md").resolve(), (harness.TOP / "README.md").resolve()
    assert index in {target for target, _ in links(readme)}
    assert set(WRITTEN) - {target for target, _ in links(index)} == {index, readme}


@pytest.mark.parametrize("name", ["README.md", "docs/concepts.md", "docs/reference/stages.md"])
def test_the_first_configuration_on_a_page_passes_the_check(name, tmp_path):
    example = re.search(r"^```\n(stage add .*?)^```", (harness.TOP / name).read_text(), re.M | re.S)
    (tmp_path / "example.conf").write_text(example[1])
    assert harness.weir("--check", "-c", tmp_path / "example.conf").stderr == ""
