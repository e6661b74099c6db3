# SPDX-License-Identifier: BSD-3-Clause
"""Fixtures and marks of the system tests.

`replay` and `live` end every scenario with the same checks: received = sent + dropped + held,
no sanitizer report, and exit status 0, which weir withholds if an mbuf leaked.
"""

import contextlib
import functools
import gc
import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402
from wire import Cable, Wire  # noqa: E402

CAP_SYS_ADMIN = 21

SERIAL_MARKS = {"serial", "root", "bpf"}
SERIAL_FIXTURES = {"live", "make_wire", "make_cable", "instance"}

# Generated traffic is millions of tuples with no cycles, which the collector would keep scanning.
gc.set_threshold(200_000)


def _is_admin():
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return os.geteuid() == 0 and int(status["CapEff"], 16) >> CAP_SYS_ADMIN & 1


def pytest_addoption(parser):
    parser.addoption("--part", choices=("serial", "concurrent"),
                     help="only the tests that must run one at a time, or only the others")


def _part_of(item):
    marks = {mark.name for mark in item.iter_markers()}
    serial = marks & SERIAL_MARKS or SERIAL_FIXTURES.intersection(item.fixturenames)
    return "serial" if serial else "concurrent"


def pytest_collection_modifyitems(config, items):
    if part := config.getoption("part"):
        config.hook.pytest_deselected(items=[item for item in items if _part_of(item) != part])
        items[:] = [item for item in items if _part_of(item) == part]


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and not _is_admin():
        pytest.skip("needs root")
    if item.get_closest_marker("bpf"):
        if not _is_admin() or "\tbpf\n" not in Path("/proc/filesystems").read_text():
            pytest.skip("needs root and a kernel with BPF")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """CI must run everything that the project itself provides for, so there a skip is a failure."""
    report = (yield).get_result()
    if "captures" in item.fixturenames and not harness.CAPTURES.is_dir():
        return
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]} (a failure, because CI is set)"


@pytest.fixture
def captures():
    """The folder of public captures, which are not part of the project."""
    if not harness.CAPTURES.is_dir():
        pytest.skip(f"needs the public captures in {harness.CAPTURES}")
    return harness.CAPTURES


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def replay(tmp_path):
    """replay(packets or path, *options, writes=1, status=0) returns a harness.Replay."""
    return functools.partial(harness.replay, tmp_path)


@pytest.fixture
def instance():
    """An unused instance name. Its pins and socket are removed afterwards."""
    name = harness.unique_name()
    yield name
    harness.forget_instance(name)


@pytest.fixture
def live(tmp_path):
    """live(*options, name=None, prefix=(), ready=True) starts a harness.Live.

    Fixtures end in reverse order: name this one after any that weir needs, such as a namespace.
    """
    if not _is_admin():
        pytest.skip("needs root for the control socket")

    with contextlib.ExitStack() as cleanup:
        def start(*args, name=None, ready=True, **options):
            if name is None:
                name = harness.unique_name()
                cleanup.callback(harness.forget_instance, name)
            weir = harness.Live(tmp_path, args, name, **options)
            cleanup.callback(weir.close)
            if ready:
                weir.wait_until_ready()
            return weir

        yield start


@pytest.fixture
def make_wire():
    """make_wire(mtu=1500, queues=1) returns a wire.Wire. Name it before `live`."""
    if not _is_admin():
        pytest.skip("needs root for network namespaces")
    with contextlib.ExitStack() as cleanup:
        yield functools.partial(Wire, cleanup)


@pytest.fixture
def wire(make_wire):
    return make_wire()


@pytest.fixture
def make_cable():
    """The same for a wire.Cable."""
    if not _is_admin():
        pytest.skip("needs root for network namespaces")
    with contextlib.ExitStack() as cleanup:
        yield functools.partial(Cable, cleanup)


@pytest.fixture
def cable(make_cable):
    return make_cable()
