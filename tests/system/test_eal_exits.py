# SPDX-License-Identifier: BSD-3-Clause
"""weir's exit status when EAL does not start, whether it returns an error or ends the process."""

import harness
import pytest
from control import fault_env, null_port

pytestmark = pytest.mark.bpf


@pytest.fixture
def run(instance):
    def run_weir(*args, **options):
        return harness.weir(*args, "--name", instance, "--duration", "10ms", **options)

    return run_weir


@pytest.mark.parametrize("option", ["--no-such-option", "--iova-mode=neither", "--no-huge=yes",
                                    "--main-lcore=x", "--huge-dir"])
def test_a_bad_eal_option_is_bad_usage(run, option):
    said = run("--no-pci", "--no-shconf", option, "--", status=2).stderr
    assert "weir: DPDK did not start" in said


def test_bad_lcores_fail_a_check():
    said = harness.weir("--no-pci", "-l", "x", "--", "--check", status=2).stderr
    assert "weir: DPDK did not start" in said


def test_eals_help_is_a_success(run):
    done = run("--help", "--")
    assert "--no-huge" in done.stdout and "weir: DPDK" not in done.stderr


def test_good_eal_options_run(run):
    run(*null_port())


def test_a_missing_device_may_be_retried(run, tmp_path):
    said = run(*harness.eal(f"net_pcap0,rx_pcap={tmp_path}/missing.pcap"), status=1).stderr
    assert "found no Ethernet device" in said or "weir: DPDK did not start" in said


def test_an_exit_by_eal_over_its_options_is_bad_usage(run):
    said = run(*null_port(), env=fault_env("eal-option"), status=2).stderr.splitlines()
    assert said[-2].startswith("ARGPARSE") and "refused its options" in said[-1]


def test_a_later_exit_by_eal_may_be_retried(run):
    said = run(*null_port(), env=fault_env("eal-driver"), status=1).stderr
    assert "weir: DPDK did not start" in said and "options" not in said
