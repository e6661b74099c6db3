# SPDX-License-Identifier: BSD-3-Clause
"""Programs that forward packets, kept frozen except for their turn.

A shared machine changes speed from one second to the next. Turns of a few hundredths of a second
give programs that are compared the same share of its good and bad moments.
"""

import json
import re
import signal
import socket
import subprocess
import sys
import time
from typing import NamedTuple

TURN_S = 0.04
# A frozen program has lost its caches, and a pacer has time to catch up.
WARM_UP_S = 0.04


class Rates(NamedTuple):
    received: float
    sent: float
    dropped: float
    triaged: float = 0


class Forwarder:
    """Starts a program, and freezes it once it forwards. This kind is queue_peer."""

    def __init__(self, command):
        self.command = command

    def __enter__(self):
        self.child = subprocess.Popen(self.command, text=True, stdin=subprocess.PIPE,
                                      stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        try:
            self.await_start()
        except BaseException:
            self.__exit__()
            raise
        self.child.send_signal(signal.SIGSTOP)
        return self

    def __exit__(self, *_):
        self.child.kill()
        self.child.communicate()

    def give_up(self):
        sys.exit(self.child.stderr.read())

    def ask(self, request, pattern):
        print(request, file=self.child.stdin, flush=True)
        for line in self.child.stdout:
            if found := re.search(pattern, line):
                return found[1]
        self.give_up()

    def counts(self):
        return json.loads(self.ask("", r"(\{.*\})"))

    def await_start(self):
        self.counts()

    def pace(self, pps):
        self.ask(pps, r"(\{.*\})")

    def measure(self):
        before = self.counts()
        time.sleep(TURN_S)
        after = self.counts()
        seconds = after["seconds"] - before["seconds"]
        return Rates(*((after.get(key, 0) - before.get(key, 0)) / seconds
                       for key in Rates._fields))

    def take_turn(self, pps=0):
        self.child.send_signal(signal.SIGCONT)
        if pps:
            self.pace(pps)
        time.sleep(WARM_UP_S)
        rates = self.measure()
        self.child.send_signal(signal.SIGSTOP)
        return rates


class Testpmd(Forwarder):
    def pps_since_last_asked(self):
        return int(self.ask("show port stats 0", r"Rx-pps:\s*(\d+)"))

    def await_start(self):
        print("start", file=self.child.stdin)
        self.pps_since_last_asked()

    def measure(self):
        self.pps_since_last_asked()
        time.sleep(TURN_S)
        pps = self.pps_since_last_asked()
        return Rates(pps, pps, 0)


class Weir(Forwarder):
    def __init__(self, command, socket_path):
        super().__init__(command)
        self.socket_path = socket_path

    def run(self, command):
        with socket.socket(socket.AF_UNIX) as client, client.makefile("rwb") as stream:
            client.connect(str(self.socket_path))
            stream.write(json.dumps({"command": command}).encode() + b"\n")
            stream.flush()
            reply = json.loads(stream.readline())
        if not reply["ok"]:
            sys.exit(f"weir refused `{command}`: {reply}")
        return reply.get("result")

    def counts(self):
        stats = self.run("show stats")
        return {**stats, **stats["dropped"], "dropped": sum(stats["dropped"].values())}

    def pace(self, pps):
        self.run(f"set stage tx0 rate {pps}pps")

    def await_start(self):
        while self.child.poll() is None:
            try:
                if self.counts()["received"]:
                    return
            except (FileNotFoundError, ConnectionRefusedError):
                time.sleep(0.02)
        self.give_up()


def take_turns(forwarders, n_turns, pace=0):
    """The mean rates of each. With a pace, the others may send that share of the first's rate."""
    turns = []
    for _ in range(n_turns):
        first = forwarders[0].take_turn()
        turns.append([first, *(other.take_turn(int(pace * first.received))
                               for other in forwarders[1:])])
    return [Rates(*(sum(values) / n_turns for values in zip(*own))) for own in zip(*turns)]
