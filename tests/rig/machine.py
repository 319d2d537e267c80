"""A board under qemu: Debian's arm64 kernel, with its own cpufreq, devfreq, thermal and idle drivers.

Only the silicon under them is made up, in `kernel/`. Its shell is mksh with toybox, behind dropbear.
"""

import lzma
import os
import shutil
import subprocess
from pathlib import Path

from tests.rig.board import make_key, ssh_env
from tests.rig.isolation import ADBD_ROOT, isolate
from tests.rig.phone import free_port, wait_until

SOURCES = Path(__file__).with_name("kernel")
KERNEL = Path(os.environ.get("HILBENCH_RIG_KERNEL") or ADBD_ROOT.with_name("kernel"))
PROGRAMS = ADBD_ROOT.with_name("arm64")
CROSS = "aarch64-linux-gnu-"
QEMU = (
    "qemu-system-aarch64",
    "-cpu",
    "cortex-a53",
    "-smp",
    "4",
    "-m",
    "256",
    "-nodefaults",
    "-display",
    "none",
)
MODULES = (
    *("virtio", "virtio_ring", "virtio_mmio", "failover", "net_failover", "dimlib", "virtio_net"),
    *("governor_simpleondemand", "governor_userspace", "cpufreq_userspace", "cpufreq_ondemand"),
    *("parts", "cpufreq-dt"),
)


def why_no_machine():
    tools = (QEMU[0], "dtc", "make", "ssh", "toybox", f"{CROSS}gcc")
    if not (KERNEL.exists() and PROGRAMS.exists() and all(map(shutil.which, tools))):
        return "qemu or its kernel is missing: run tests/rig/setup.sh"
    return isolate()


def _run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Machine:
    """`env` puts an `ssh` on the PATH that reaches it, and `sh(line)` asks it without hilbench."""

    address = "ssh://root@rig"

    def __init__(self, home):
        self._home, port = home, free_port()
        self._configure_ssh(port)
        self._build_device_tree()
        self._build_file_system()
        network = f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22"
        self._qemu = subprocess.Popen(
            [
                *(
                    "setpriv",
                    "--pdeathsig",
                    "KILL",
                    *QEMU,
                    "-accel",
                    "tcg,thread=single",
                    "-machine",
                    "virt",
                    "-serial",
                    "file:console",
                ),
                *("-kernel", next(KERNEL.glob("boot/vmlinuz-*")), "-dtb", "soc.dtb", "-initrd", "root.cpio"),
                *(
                    "-append",
                    "quiet cryptomgr.notests norandmaps nokaslr mitigations=off init_on_alloc=0 lsm=capability",
                ),
                *("-netdev", network, "-device", "virtio-net-device,netdev=net"),
            ],
            cwd=home,
        )
        try:
            wait_until(self._has_booted, 180)
        except BaseException:
            self.close()
            raise

    def sh(self, line):
        return _run(self._home / "bin/ssh", "rig", line, text=True, timeout=60).strip()

    def rates_hz(self):
        """Of the clock generators themselves, whatever the drivers' nodes say."""
        lines = self.sh("cd /sys/kernel/debug/clk; grep '' *_clock/clk_rate").splitlines()
        return {line.partition("_")[0]: int(line.partition(":")[2]) for line in lines}

    def close(self):
        self._qemu.kill()
        self._qemu.wait()

    def _has_booted(self):
        console = self._home / "console"
        said = console.read_text(errors="replace") if console.exists() else ""
        assert self._qemu.poll() is None and "Kernel panic" not in said, said
        return "Not backgrounding" in said

    def _configure_ssh(self, port):
        home = self._home
        make_key(home / "key")
        (home / "ssh_config").write_text(
            f"HostName 127.0.0.1\nPort {port}\nUser root\nIdentityFile {home}/key\nLogLevel error\n"
            f"UserKnownHostsFile {home}/known_hosts\nStrictHostKeyChecking accept-new\n"
        )
        self.env = ssh_env(home)

    def _build_device_tree(self):
        _run(*QEMU, "-machine", "virt,dumpdtb=virt.dtb", cwd=self._home)
        machine = _run("dtc", "-O", "dts", "virt.dtb", cwd=self._home)
        soc = _run(f"{CROSS}gcc", "-E", "-P", "-undef", "-x", "assembler-with-cpp", SOURCES / "soc.dts")
        _run("dtc", "-o", "soc.dtb", input=machine + soc, cwd=self._home)

    def _build_module(self):
        folder = self._home / "module"
        folder.mkdir()
        shutil.copy(SOURCES / "parts.c", folder)
        (folder / "Kbuild").write_text("obj-m := parts.o\n")
        headers = next(KERNEL.glob("usr/src/linux-headers-*-arm64"))
        _run(
            "make",
            "-C",
            headers,
            f"M={folder}",
            f"CROSS_COMPILE={CROSS}",
            f"CC={CROSS}gcc",
            "CONFIG_DEBUG_INFO_BTF_MODULES=",
            "modules",
        )
        return folder / "parts.ko"

    def _build_file_system(self):
        root = self._home / "root"
        unneeded = shutil.ignore_patterns("share", "gconv", "klibc", "diet", "*-musl")
        shutil.copytree(PROGRAMS, root, symlinks=True, ignore=unneeded)
        for folder in ("dev", "etc/dropbear", "modules", "proc", "root/.ssh", "run", "sys", "tmp"):
            (root / folder).mkdir(parents=True)
        shutil.copy(SOURCES / "init", root)
        shutil.copy(self._home / "key.pub", root / "root/.ssh/authorized_keys")
        (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
        links = dict.fromkeys(set(_run("toybox", text=True).split()) - {"toybox"}, "toybox")
        for name, target in (links | {"sh": "mksh", "dropbear": "/usr/sbin/dropbear"}).items():
            (root / "bin" / name).symlink_to(target)
        files = {path.name.partition(".")[0]: path for path in (*KERNEL.rglob("*.ko*"), self._build_module())}
        for place, name in enumerate(name for name in MODULES if name in files):  # the others are built in
            with (lzma.open if files[name].suffix == ".xz" else open)(files[name], "rb") as module:
                (root / f"modules/{place:02}-{name}.ko").write_bytes(module.read())
        names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
        (self._home / "root.cpio").write_bytes(
            _run("toybox", "cpio", "-o", input=f"{names}\n".encode(), cwd=root)
        )
