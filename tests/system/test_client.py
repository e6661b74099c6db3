# SPDX-License-Identifier: BSD-3-Clause
"""weirctl against a stand-in for weir, which records the request and gives a set reply."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness


@pytest.fixture
def ask(tmp_path_factory):
    """ask(reply, *arguments, status=0) returns the request that was sent, and the process."""
    folder = tmp_path_factory.mktemp("run")
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as threads:
        listener.bind(str(folder / "default.sock"))
        listener.listen()
        listener.settimeout(harness.TIMEOUT_S)

        def serve(reply):
            with listener.accept()[0] as connection, connection.makefile() as lines:
                request = json.loads(lines.readline())
                connection.sendall(reply)
                return request

        def run(reply, *args, **options):
            request = threads.submit(serve, reply)
            done = harness.weirctl(*args, env={**os.environ, "WEIR_RUN_DIR": str(folder)},
                                   **options)
            return request.result(), done

        yield run


def test_quotes_that_the_shell_took_off_are_put_back(ask):
    request, done = ask(b'{"ok": true, "notes": ["mind\\u001b"]}\n', "set", "protect", "udp port 9")
    assert request == {"command": 'set protect "udp port 9"'}
    assert done.stderr == "weirctl: mind?\n"


def test_load_sends_lines_with_their_places_and_without_comments(ask, tmp_path):
    (tmp_path / "a.conf").write_bytes(b"# caf\xe9\r\nload b.conf\r\n")
    (tmp_path / "b.conf").write_text("\n\nstop # now")
    request, _ = ask(b'{"ok": true}\n', "load", "a.conf", cwd=tmp_path)
    assert request == {"load": [{"file": "b.conf", "line": 3, "text": "stop"}]}


@pytest.mark.parametrize("reply, status, message", [
    (b'{"ok": false, "error": "no such thing", "errno": 22}\n', 2, "no such thing"),
    (b'{"ok": false, "error": "busy", "errno": 16}\n', 1, "busy"),
    (b'{"ok": true, "result": {"config": "stage a', 1, "without a whole reply"),
    (b'{"ok": true}\n', 1, "holds no configuration"),
    (b"[]\n", 1, "makes no sense"),
])
def test_save_keeps_the_old_file_unless_the_reply_is_good(ask, tmp_path, reply, status, message):
    path = tmp_path / "a.conf"
    path.write_text("start\n")
    assert message in ask(reply, "save", path, status=status)[1].stderr
    assert path.read_text() == "start\n"
