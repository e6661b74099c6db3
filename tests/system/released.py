# SPDX-License-Identifier: BSD-3-Clause
"""The released weir and weirctl, built from the project's history."""

import fcntl
import os
import shutil
from types import SimpleNamespace

import pytest

import harness

COMMIT = "1d1c2be"
CACHE = harness.TOP / ".cache" / f"released-{COMMIT}-fleet"
TARGETS = {"weir": "dpdk_app/weir", "weirctl": "bpf/weirctl/weirctl"}
BUILD_TIMEOUT_S = 900


def _build(folder):
    """The same for every build that is under test, so it takes no flags from the environment."""
    env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    source = harness.run("git", "-C", harness.TOP, "archive", COMMIT, text=False).stdout
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    harness.run("tar", "-x", "-C", folder, input=source, text=False)
    for argv in (["meson", "setup", "build", "-Dtests=false", "-Dfleet=enabled",
                  "-Doptimization=0", "-Ddebug=false"],
                 ["ninja", "-C", "build", *TARGETS.values()]):
        done = harness.run(*argv, cwd=folder, env=env, timeout=BUILD_TIMEOUT_S, status=None)
        assert done.returncode == 0, done.stdout + done.stderr


def programs():
    """Their paths, as .weir and .weirctl. The first call in a checkout builds them."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not all((CACHE / name).exists() for name in TARGETS):
            if not shutil.which("git") or harness.run(
                    "git", "-C", harness.TOP, "cat-file", "-e", COMMIT, status=None).returncode:
                pytest.skip(f"needs the git history, to build the released commit {COMMIT}")
            _build(CACHE / "source")
            for name, target in TARGETS.items():
                (CACHE / "source/build" / target).rename(CACHE / name)
            shutil.rmtree(CACHE / "source")
    return SimpleNamespace(**{name: CACHE / name for name in TARGETS})
