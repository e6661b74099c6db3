# SPDX-License-Identifier: BSD-3-Clause
"""Runs the commands of a page under docs/, as a reader at the top of the checkout would.

Each line of a ```sh block is a command, and the test fails unless all of them were run.

    with Guide("guides/slow-link.md", tmp_path, instance, {"eth0": "m0"}) as guide:
        weir = live(*guide.options("--inline"), name=instance, cwd=tmp_path)
        assert "relieved" in guide.run("show stats").stdout
        guide.run_rest()
"""

import os
import re
import shlex
import shutil

import harness


class Guide:
    def __init__(self, page, folder, instance="unused", replacements=None):
        """Commands run in folder, on this instance, with the replacements made in their text."""
        text = (harness.TOP / "docs" / page).read_text()
        blocks = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
        for old, new in (replacements or {}).items():
            blocks = blocks.replace(old, str(new))
        lines = blocks.replace("\\\n", "").splitlines()
        self.pending = [line.removeprefix("sudo ") for line in lines
                        if line.strip() and not line.startswith("#")]
        assert self.pending, f"{page} has no commands"
        self.folder = folder
        shutil.copytree(harness.TOP / "docs/examples", folder / "docs/examples", dirs_exist_ok=True)
        programs = folder / "bin"
        programs.mkdir(exist_ok=True)
        for path in (harness.WEIR, harness.WEIRCTL):
            wrapper = programs / path.name
            wrapper.write_text(f'#!/bin/sh\nexec {shlex.quote(str(path))} --name {instance} "$@"\n')
            wrapper.chmod(0o755)
        self.env = {**os.environ, "PATH": f"{programs}:{os.environ['PATH']}"}

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        assert error or not self.pending, f"never run: {self.pending}"

    def take(self, part):
        """The first command not yet run that contains part. Running it is up to the caller."""
        command = next((command for command in self.pending if part in command), None)
        assert command, f"no command with {part!r} is left among {self.pending}"
        self.pending.remove(command)
        return command

    def options(self, part):
        """Takes a command, and returns the words after the program's name."""
        return shlex.split(self.take(part), comments=True)[1:]

    def run(self, part, prefix=(), **options):
        """Takes a command and runs it to its end; options are those of harness.run."""
        return harness.run(*prefix, "bash", "-o", "pipefail", "-c", self.take(part),
                           cwd=self.folder, env=self.env, **options)

    def run_rest(self, **options):
        while self.pending:
            self.run(self.pending[0], **options)
