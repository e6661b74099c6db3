#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Runs a shell script as root under Debian's own kernel, in qemu.

The guest sees this machine's files read-only, so every program here is there too, and loads
the kernel's modules on demand. /run and /dev/shm are its own; TMPDIR points into /run. One
folder is shared for writing, and is the script's working directory. The guest has no network
card unless the caller adds one. `scripts/setup vm` installs what this needs.

Usage: tests/vm/vm.py FOLDER SCRIPT
"""

import concurrent.futures
import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
KERNEL = TOP / os.environ.get("WEIR_BUILD", "build") / "vm-kernel"

_BOOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p")

# On a busy host the emulated timer is too late for the check at boot.
_KERNEL_ARGS = "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check"

_INIT = """#!/busybox sh
/busybox --install -s /bin
for module in /modules/*; do insmod $module; done
options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o $options,ro,cache=loose host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t devtmpfs dev /host/dev
mkdir /host/dev/shm
ln -s /proc/self/fd /host/dev/fd
mount -t tmpfs run /host/run
mkdir /host/run/tmp /host/run/bin
mount -t 9p -o $options shared /host{folder}
cp /modprobe /host/run/bin/modprobe
printf '#!/busybox sh\\nexec /busybox chroot /host /run/bin/modprobe "$@"\\n' >/autoload
chmod +x /autoload
echo /autoload >/host/proc/sys/kernel/modprobe
cp /script /host/run/script
chroot /host /usr/bin/env -i -C {folder} PATH=/run/bin:/usr/sbin:/usr/bin TMPDIR=/run/tmp \\
    HOME=/run/tmp /bin/bash -eu /run/script
echo $? >/host{folder}/vm.status
sync
poweroff -f
"""


def _output(*argv, **options):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def fetch_kernel():
    """Unpacks Debian's current kernel into the build folder, once. Returns its version."""
    if not KERNEL.is_dir():
        depends = _output("apt-cache", "depends", "linux-image-amd64")
        package = depends.split("Depends:")[1].split()[0]
        KERNEL.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=KERNEL.parent) as work:
            _output("apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", package,
                    cwd=work)
            _output("dpkg-deb", "-x", next(Path(work).glob("*.deb")), "root", cwd=work)
            _output("/sbin/depmod", "-b", "root", package.removeprefix("linux-image-"), cwd=work)
            Path(work, "root").rename(KERNEL)
    return next(KERNEL.glob("lib/modules/*")).name


def _write_initramfs(work, version, folder, script):
    root = work / "root"
    for name in ("bin", "host", "modules"):
        (root / name).mkdir(parents=True)
    shutil.copy("/bin/busybox", root)
    modprobe = ["/sbin/modprobe", "-d", str(KERNEL), "-S", version]
    lines = _output(*modprobe, "--show-depends", "-a", *_BOOT_MODULES).splitlines()
    modules = dict.fromkeys(line.split()[1] for line in lines if line.startswith("insmod"))
    for order, module in enumerate(modules):
        shutil.copy(module, root / f"modules/{order:02}.ko")
    for name, text in (("init", _INIT.format(folder=shlex.quote(str(folder)))), ("script", script),
                       ("modprobe", f'#!/bin/sh\nexec {shlex.join(modprobe)} "$@"\n')):
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    names = "".join(f"{path.relative_to(root)}\n" for path in root.rglob("*"))
    _output("cpio", "--quiet", "-o", "-H", "newc", "-O", work / "initramfs", input=names, cwd=root)
    return work / "initramfs"


def run(script, folder, *, qemu_args=(), kernel_args="", prefix=(), cpus=2, memory_mb=2048,
        timeout_s=900):
    """Returns the script's exit status. Its output is in folder/vm.log, also while it runs.

    `prefix` is a command that executes qemu, such as nsenter.
    """
    folder = Path(folder).resolve()
    version = fetch_kernel()
    status = folder / "vm.status"
    status.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as work:
        share = "local,security_model=none,multidevs=remap"
        subprocess.run(
            [*prefix, "qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-nodefaults",
             "-nic", "none", "-display", "none", "-no-reboot",
             "-smp", str(cpus), "-m", str(memory_mb), "-serial", f"file:{folder}/vm.log",
             "-kernel", KERNEL / f"boot/vmlinuz-{version}",
             "-initrd", _write_initramfs(Path(work), version, folder, script),
             "-append", f"{_KERNEL_ARGS} {kernel_args}",
             "-virtfs", f"{share},mount_tag=host,path=/,readonly=on",
             "-virtfs", f"{share},mount_tag=shared,path={folder}", *qemu_args],
            check=True, stdin=subprocess.DEVNULL, timeout=timeout_s)
    if not status.exists():
        raise RuntimeError(f"the guest died before its script ended; see {folder}/vm.log")
    return int(status.read_text())


_SERVE = """
until [ -e done ]; do
    [ -e request ] || { read -rt 0.05 || true; continue; }
    mv request running
    status=0
    bash -eu running >output 2>&1 </dev/null || status=$?
    echo $status >finishing
    mv finishing status
done
"""


@contextlib.contextmanager
def guest(folder, **options):
    """Keeps a guest running, and yields a function that runs a script there.

    That function returns the script's output, and fails if the script does. Options are run's.
    """
    folder = Path(folder)

    def shell(script):
        (folder / "writing").write_text(script)
        (folder / "writing").rename(folder / "request")
        while not (folder / "status").exists():
            assert not machine.done(), f"the guest ended with status {machine.result()}"
            time.sleep(0.02)
        status, output = ((folder / name).read_text() for name in ("status", "output"))
        (folder / "status").unlink()
        (folder / "output").unlink()
        assert int(status) == 0, f"status {int(status)} from:\n{script}\n{output}"
        return output

    with concurrent.futures.ThreadPoolExecutor() as threads:
        machine = threads.submit(run, _SERVE, folder, **options)
        try:
            yield shell
        finally:
            (folder / "done").touch()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    exit_status = run(sys.argv[2], sys.argv[1])
    print(Path(sys.argv[1], "vm.log").read_text(errors="replace"), end="")
    sys.exit(exit_status)
