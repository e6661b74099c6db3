# SPDX-License-Identifier: BSD-3-Clause
"""When traffic is cut or goes round weir, every view says so first."""

import contextlib
import json
import os
import signal

import pytest

import frames
import harness
import pcap
from terminal import Terminal
from test_monitoring import scrape

pytestmark = pytest.mark.bpf

METRICS_PORT = 9100  # in the wire's own namespace


class Views:
    """A weir on a wire, with its defaults, and all the ways to look at it."""

    def __init__(self, wire, weir, folder):
        self.wire, self.weir = wire, weir
        self.folder = folder
        self.top = self.open_top()

    def open_top(self):
        return Terminal(self.folder, harness.WEIRCTL, "--name", self.weir.name, "top")

    def head(self):
        return self.weir.ctl("show stats").stdout.splitlines()[0]

    def wait_for_top(self, start):
        """Waits until the line under the title starts like this."""
        self.top.wait_for(lambda screen: screen.partition("\n")[2].startswith(start))

    def doctor(self, status):
        """The first check, which is of the instance."""
        done = harness.weirctl("--name", self.weir.name, "--json", "doctor", status=status)
        check = json.loads(done.stdout)["checks"][0]
        return f"{check['status']} {check['check']} {check['finding']}"

    def metrics(self):
        with self.wire.middle.entered():
            return scrape(METRICS_PORT)

    def send_round(self, count):
        receiver = self.wire.server.raw("s0")
        self.wire.client.raw("c0").send(*[frames.udp()] * count)
        assert all(receiver.receive() for _ in range(count))

    def assert_healthy(self):
        def quiet():
            # Frames may go round weir as it starts, or when a busy machine stalls it.
            self.weir.ctl("clear stats")
            stats, metrics = self.weir.stats(), self.metrics()
            return (stats["bypass"], stats["bypassed"], stats["bypassed_age_s"],
                    stats["loose_ends"], metrics["weir_bypass"], metrics["weir_loose_ends"],
                    metrics["weir_forwarding"]) == (False, 0, None, [], 0, 0, 1)

        harness.wait_for(quiet, "no alarm")
        assert self.head().startswith("Forwarding for")
        assert self.doctor(status=0).startswith("ok instance")
        self.wait_for_top("in ")


@pytest.fixture
def start(wire, live, tmp_path):
    with contextlib.ExitStack() as cleanup:
        def start(*options):
            wire.middle.ip("link set lo up")
            weir = live("--inline", "m0", "m1", "--metrics", METRICS_PORT, *options,
                        prefix=wire.middle.prefix)
            views = Views(wire, weir, tmp_path)
            cleanup.enter_context(views.top)
            return views

        yield start


@pytest.mark.unsanitized
def test_a_bypass_shows_while_it_lasts_and_afterwards_until_clear_stats(start):
    views = start()
    views.assert_healthy()
    views.weir.ctl("bypass on")
    views.send_round(25)
    stats = views.weir.wait_for_stats(lambda stats: stats["bypassed"] == 25)
    assert stats["bypass"] and stats["received"] == 0
    assert views.head().startswith("BYPASS: ") and "25 frames" in views.head()
    assert views.doctor(status=1).startswith("problem bypass")
    assert views.metrics()["weir_bypass"] == 1
    views.wait_for_top("BYPASS: ")

    views.weir.ctl("bypass off")
    views.weir.wait_for_stats(lambda stats: not stats["bypass"] and stats["bypassed_age_s"] >= 1)
    assert views.head().startswith("BYPASSED: 25 frames")
    assert views.doctor(status=0).startswith("advice bypass BYPASSED: 25 frames")
    views.wait_for_top("BYPASSED: 25 frames")

    views.weir.ctl("clear stats")
    views.assert_healthy()
    assert views.metrics()["weir_bypassed_packets_total"] == 25


@pytest.mark.unsanitized
def test_loss_in_the_receive_ring_is_blamed_on_weir_with_a_remedy(start, tmp_path):
    """Programs that never sleep take most of weir's CPU, while a flood has another."""
    views = start("--on-failure", "block")
    weirs_cpu, floods_cpu = (pick(os.sched_getaffinity(0)) for pick in (min, max))
    for thread in os.listdir(f"/proc/{views.weir.process.pid}/task"):
        os.sched_setaffinity(int(thread), {weirs_cpu})
        os.setpriority(os.PRIO_PROCESS, int(thread), os.nice(0) + 6)
    capture = pcap.write(tmp_path / "flood.pcap", pcap.paced([frames.udp()] * 1000, 1e6))
    for _ in range(6):
        views.wire.middle.start("taskset", "-c", weirs_cpu, "prlimit", "--cpu=30", "sha1sum",
                                "/dev/zero")
    flood = views.wire.client.start("taskset", "-c", floods_cpu, "tcpreplay", "--quiet", "-K",
                                    "--topspeed", "--loop=0", "--duration=30", "-i", "c0", capture)
    text = harness.wait_for(lambda: "OVERLOADED: " in (text := views.weir.ctl("show stats").stdout)
                            and text, "the alarm")
    assert "weir itself is the bottleneck" in text and "--nb-cores" in text
    assert views.doctor(status=1).startswith("problem overload OVERLOADED")
    views.wait_for_top("OVERLOADED: ")

    flood.terminate()
    views.weir.wait_for_stats(lambda stats: not stats["missed_pps"])
    assert "weir was the bottleneck" in views.weir.ctl("show stats").stdout
    assert "advice   overload" in harness.weirctl("--name", views.weir.name, "doctor").stdout


@pytest.mark.unsanitized
def test_a_stall_shows_without_an_answer_from_weir_and_is_remembered(start):
    views = start()
    views.weir.process.send_signal(signal.SIGSTOP)
    harness.wait_for(lambda: views.wire.ping(1, wait_s=0.1), "the bypass")
    assert "has stalled, so traffic goes round it" in views.doctor(status=1)
    with views.open_top() as top:
        top.wait_for("has stalled, so traffic goes round it")
    views.weir.process.send_signal(signal.SIGCONT)
    views.weir.wait_for_stats(lambda stats: stats["bypassed"] and not stats["bypass"])
    assert views.head().startswith("BYPASSED: ")
    views.wait_for_top("BYPASSED: ")


@pytest.mark.parametrize("options, label, effect", [
    ((), "BYPASS", "traffic goes round it"),
    (("--on-failure", "block"), "BLOCKED", "XDP drops all traffic")])
def test_a_dead_weir_is_a_problem_for_as_long_as_its_program_is_attached(start, options, label,
                                                                         effect):
    views = start(*options)
    views.wait_for_top("in ")
    views.weir.kill()
    alarm = f"{label}: weir '{views.weir.name}' is not running, so {effect}"
    assert views.doctor(status=1).endswith(alarm)
    views.wait_for_top(alarm)
    views.wire.middle.run(harness.WEIRCTL, "--name", views.weir.name, "detach")
    assert "weir '" not in views.doctor(status=0)


@pytest.mark.unsanitized
def test_stop_and_loose_ends_show_until_they_are_mended(start):
    views = start()
    views.weir.ctl("stop")
    assert views.head().startswith("STOPPED: ")
    assert views.doctor(status=1).startswith("problem forwarding STOPPED")
    assert views.metrics()["weir_forwarding"] == 0
    views.wait_for_top("STOPPED: ")
    views.weir.ctl("start")

    views.weir.ctl("stage del shed0")
    assert sorted(views.weir.stats()["loose_ends"]) == ["relieve0", "rx0"]
    assert views.head().startswith("LOOSE ENDS: ") and "'rx0'" in views.head()
    assert views.doctor(status=1).startswith("problem graph LOOSE ENDS")
    metrics = views.metrics()
    assert metrics["weir_loose_ends"] == 2
    assert metrics['weir_stage_loose_end{stage="rx0",type="rx"}'] == 1
    views.wait_for_top("LOOSE ENDS: ")

    views.weir.ctl("connect rx0 relieve0")
    views.assert_healthy()
    assert views.weir.stop()["final"]
    assert views.weir.stdout.startswith("Forwarded for")


def test_a_replay_raises_no_alarm(replay):
    run = replay(pcap.paced([frames.udp()] * 30, 10), "--stats-period", "1")
    assert run.stdout.startswith("Forwarding for") and "STOPPED" not in run.stdout
    assert run.stats["skipped_output"] == 0 and "Skipped" not in run.stdout
