# SPDX-License-Identifier: BSD-3-Clause
"""A program in a real terminal, a tmux pane, which tests type into and read as a person would."""

import os
import shlex

import harness


class Terminal:
    def __init__(self, folder, *argv):
        """Starts at 80x24, with folder as its home. The exit status is printed at the end."""
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", folder / harness.unique_name()]
        script = f"trap : INT; {shlex.join(map(str, argv))}; echo status $?; exec cat"
        harness.run(*self._tmux, "new-session", "-d", "-x", 80, "-y", 24, "sh", "-c", script,
                    cwd=folder, env={**os.environ, "HOME": str(folder)})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        harness.run(*self._tmux, "kill-server")

    def type(self, text):
        harness.run(*self._tmux, "send-keys", "-l", text)

    def press(self, *keys):
        """Keys go by tmux's names, such as Up or C-c."""
        harness.run(*self._tmux, "send-keys", *keys)

    def resize(self, columns, rows):
        harness.run(*self._tmux, "resize-window", "-x", columns, "-y", rows)

    def screen(self):
        return harness.run(*self._tmux, "capture-pane", "-p").stdout

    def wait_for(self, condition):
        """Returns the screen once it has this text, or once condition(screen) is true."""
        test = condition if callable(condition) else lambda screen: condition in screen
        try:
            return harness.wait_for(lambda: test(screen := self.screen()) and screen)
        except AssertionError:
            raise AssertionError(f"waited for {condition!r} on:\n{self.screen()}") from None

    def wait_for_line(self, line):
        """Waits until this is the last line that has any text."""
        return self.wait_for(lambda screen: screen.rstrip().rpartition("\n")[2] == line)
