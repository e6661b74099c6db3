# SPDX-License-Identifier: BSD-3-Clause
"""A bare client of the control socket, and small configurations to try it on."""

import json
import os
import socket

from harness import BUILD, TIMEOUT_S, eal

# The null device always has a packet. With no reliever, the rate decides how many weir takes.
PACED = """\
stage add in rx port 0
stage add cut shed control v
stage add out tx port 0 rate 20kpps queue 64
connect in cut out
"""


def null_port(lcores=2):
    return [*eal("net_null0", lcores=lcores), "--idle-sleep"]


def quiet_port():
    """A port that receives nothing."""
    return [*eal("net_null0,no-rx=1"), "--idle-sleep"]


def config_file(folder, text, name="weir.conf"):
    path = folder / name
    path.write_text(text)
    return path


def preloading(module, **settings):
    """An environment with these settings, in which a module of this folder is preloaded."""
    return {**os.environ, **settings, "LD_PRELOAD": BUILD / f"tests/system/{module}.so",
            "ASAN_OPTIONS": "verify_asan_link_order=0"}


def fault_env(fault):
    """An environment in which faults.c causes this fault."""
    return preloading("faults", WEIR_FAULT=fault)


def on_wire(live, wire, *options, **more):
    """Starts weir in a wire with the default --on-failure, which is bypass."""
    return live("--inline", "m0", "m1", "--driver", "xdp", *options, prefix=wire.middle.prefix,
                **more)


class Client:
    def __init__(self, weir):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(TIMEOUT_S)
        self.socket.connect(str(weir.socket))
        self._replies = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._replies.close()
        self.socket.close()

    def send(self, **request):
        self.socket.sendall(json.dumps(request).encode() + b"\n")

    def reply(self):
        return json.loads(self._replies.readline())

    def run(self, command):
        self.send(command=command)
        reply = self.reply()
        assert reply["ok"], (command, reply)
        return reply.get("result")
