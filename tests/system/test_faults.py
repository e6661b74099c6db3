# SPDX-License-Identifier: BSD-3-Clause
"""Faults that faults.c plants in the real binary, at an exact point."""

import signal

import frames
import harness
import pcap
import pytest
from control import PACED, config_file, fault_env, null_port


def weir_with_fault(fault, *args, status):
    return harness.weir(*args, status=status, env=fault_env(fault))


@pytest.mark.parametrize("step, survivor", [("write", "old"), ("fsync", "old"), ("rename", "new")])
def test_a_kill_within_save_leaves_a_whole_file_and_the_next_save_works(tmp_path, step, survivor):
    options = ["--check", "-c", config_file(tmp_path, PACED, "start.conf")]
    texts = {"old": "start\n", "new": harness.weir(*options, "-e", "show config").stdout}
    saved = config_file(tmp_path, texts["old"])

    weir_with_fault(step, *options, "-e", f"save {saved}", status=-signal.SIGKILL)
    assert saved.read_text() == texts[survivor]
    harness.weir(*options, "-e", f"save {saved}")
    assert saved.read_text() == texts["new"]


def test_a_leaked_mbuf_fails_a_replay(tmp_path):
    source = pcap.write(tmp_path / "in.pcap", pcap.paced([frames.udp("10.0.0.1", "10.0.0.2")], 1))
    done = weir_with_fault("leak", "--read", source, "--write", tmp_path / "out.pcap", status=1)
    assert "1 mbufs leaked" in done.stderr


@pytest.mark.bpf
def test_a_leaked_mbuf_fails_a_live_run(instance):
    done = weir_with_fault("leak", *null_port(), "--name", instance, "--duration", "10ms", status=1)
    assert "1 mbufs leaked" in done.stderr
