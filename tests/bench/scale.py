# SPDX-License-Identifier: BSD-3-Clause
"""What a million prefixes and 100,000 classes take to load, to change and to keep.

Commands go to a weir that is forwarding as fast as it can. The peer is `show shed`.
"""

import contextlib
import subprocess
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from signal import SIGCONT

import harness
from inputs import address, block_list, class_tree
from programs import BUILD, ONE_WORKER, eal, print_table, spread
from throughput import BLOCK, CLASSES, Bench, commands

RUNS = 3
N_SUBSCRIBERS = 100_000


def timed(action, *arguments, **options):
    start = time.monotonic()
    action(*arguments, **options)
    return time.monotonic() - start


def run(*command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


@contextlib.contextmanager
def forwarding(bench, options):
    with bench.weir("10000", options) as weir:
        weir.child.send_signal(SIGCONT)
        yield weir


def ctl(bench, *words):
    run("env", f"WEIR_RUN_DIR={bench.folder}", harness.WEIRCTL, "--name", "weir", *words)


def command_row(weir, title, make):
    return [f"{title}, ms", spread([1000 * timed(weir.run, make(n)) for n in range(200)])]


def list_rows(bench):
    path = bench.folder / "bad"
    path.write_text("\n".join(block_list(range(0, 10000, 8))))
    load = commands(f"list load bad {path}") + BLOCK
    for title, mode in [("`--check`", ["--check"]), ("Replay", ["--read", bench.capture("1024")])]:
        yield [f"{title} with a million prefixes, s",
               spread([timed(run, harness.WEIR, *mode, *load) for _ in range(RUNS)])]
    with forwarding(bench, commands("list add bad") + BLOCK) as weir:
        def fresh_load():
            ctl(bench, "list load bad /dev/null")
            return timed(ctl, bench, f"list load bad {path}")

        yield ["`weirctl list load` of them, s", spread([fresh_load() for _ in range(RUNS)])]
        yield ["The same file again, s",
               spread([timed(ctl, bench, f"list load bad {path}") for _ in range(RUNS)])]
        assert weir.counts()["shed"]
        yield command_row(weir, "`show shed`", lambda n: "show shed")
        yield command_row(weir, "`list add`", lambda n: f"list add bad {address(n + 20000)} for 1h")


def resident_bytes(weir):
    return 4096 * int(Path(f"/proc/{weir.child.pid}/statm").read_text().split()[1])


def class_rows(bench):
    path = bench.folder / "classes.conf"
    path.write_text("\n".join(class_tree(N_SUBSCRIBERS, "100kbit")))
    yield ["`--check` with 100,000 classes, s", spread(
        [timed(run, harness.WEIR, "--check", "-c", path, *CLASSES) for _ in range(RUNS)])]
    with forwarding(bench, [*CLASSES, *commands("set stage tx0 rate 1mpps")]) as weir:
        time.sleep(1)
        before = resident_bytes(weir)
        for line in path.read_text().splitlines():
            weir.run(line)
        yield ["Memory for a class, bytes",
               f"{(resident_bytes(weir) - before) / N_SUBSCRIBERS:.0f}"]
        assert weir.run("show class s7")["classes"][0]["up"]["dropped"]
        yield command_row(weir, "`class add`", lambda n: f"class add x{n} net 192.168.0.{n}")
        yield command_row(weir, "`set class`", lambda n: f"set class s{n} parent ap7 rate 1mbit")
        yield command_row(weir, "`class del`", lambda n: f"class del s{n}")


def main():
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), Namespace(turns=0, hugepages=False, baseline=None))
        print_table(["What", "Median (range)"], [*list_rows(bench), *class_rows(bench)])
    subprocess.run([BUILD / "tests/bench/bench_prefixes", *eal("fib", ONE_WORKER, 2500, False)],
                   check=True)


if __name__ == "__main__":
    main()
