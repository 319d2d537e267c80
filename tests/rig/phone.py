"""A real adb server and a real adbd, whose shell is mksh with toybox and whose nodes are an emulated SoC's."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from hilbench.emulator.device import EmulatedDevice
from hilbench.emulator.mount import mount
from tests.rig.bionic import install as install_bionic
from tests.rig.files import PhoneFiles
from tests.rig.isolation import ADBD_ROOT, why_no_adbd

HERE = Path(__file__).parent
ANDROID_COMMANDS = ("getprop", "settings", "dumpsys", "cmd", "input", "pm", "service", "start", "stop")
SHELL_UID = 2000
CPUS = "/sys/devices/system/cpu"


_given_ports = set()


def free_port():
    """Never the same one twice: the kernel offers a port again until something has bound it."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def wait_until(condition, timeout_s=60.0):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {timeout_s} s: {condition.__code__}")
        time.sleep(0.02)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Phone:
    """`root` is how root can be had: `adbd` (it runs as root), `aosp`, `magisk` or None.

    `device` is the EmulatedDevice behind the nodes, `path("/data/x")` a file of the phone's as the host sees
    it, and `install(name, script)` adds a program. With `plain_sys`, /sys is a folder of ordinary files.
    With `bionic`, it is an x86-64 phone that runs Android's programs. `real_cpus` lets LiteRT load, whose allocator
    aborts unless it can read which CPUs there really are. The host's folders in `shared` are there too, read-only.
    """

    def __init__(
        self, profile="reference", root="adbd", plain_sys=None, bionic=False, real_cpus=False, shared=()
    ):
        assert why_no_adbd() is None
        self.device = profile if isinstance(profile, EmulatedDevice) else EmulatedDevice.named(profile)
        if bionic:
            self.device.profile.properties["ro.product.cpu.abi"] = "x86_64"
        if real_cpus:
            self.device.tree.add(CPUS, {"possible": Path(CPUS, "possible").read_text().strip})
        self._home = Path(tempfile.mkdtemp(prefix="hilbench-rig-"))
        self._root = self._home / "root"
        self._adbd_port, self.server_port = free_port(), free_port()
        self.serial = f"127.0.0.1:{self._adbd_port}"
        self.address = f"adb://127.0.0.1:{self.server_port}/{self.serial}"
        self.env = {"ANDROID_ADB_SERVER_PORT": str(self.server_port)}
        self.server = self._init = None
        # Everything lives in a tmpfs that only this mount namespace sees: the set-uid `su` among it.
        self._mount("-t", "tmpfs", "-o", "mode=755", "rig", self._home)
        try:
            self._build(root, plain_sys, bionic, shared)
            boot = [
                sys.executable,
                "-I",
                HERE / "boot.py",
                self._root,
                self._adbd_port,
                0 if root == "adbd" else SHELL_UID,
            ]
            self._init = self._spawn(
                "setpriv",
                "--pdeathsig",
                "KILL",
                "unshare",
                "--pid",
                "--mount",
                "--fork",
                "--kill-child",
                *boot,
            )
            wait_until(lambda: listening(self._adbd_port))
            self.start_server()
        except BaseException:
            print((self._home / "log").read_text() if (self._home / "log").exists() else "")
            self.close()
            raise

    def path(self, device_path):
        return self._root / device_path.lstrip("/")

    def install(self, name, script):
        program = self.path(f"/system/bin/{name}")
        program.unlink(missing_ok=True)
        program.write_text(script)
        program.chmod(0o755)

    def adb(self, *arguments, check=True):
        command = ["adb", "-P", str(self.server_port), "-s", self.serial, *arguments]
        return subprocess.run(
            command, capture_output=True, text=True, check=check, timeout=60, stdin=subprocess.DEVNULL
        ).stdout

    def start_server(self):
        self.server = self._spawn(
            "setpriv", "--pdeathsig", "KILL", "adb", "-L", f"tcp:{self.server_port}", "server", "nodaemon"
        )
        wait_until(lambda: listening(self.server_port))
        self.adb("connect", self.serial)
        self.adb("wait-for-device")

    def kill_server(self):
        self.server.kill()
        self.server.wait()

    def cut_link(self):
        """The phone hears nothing more, and sees no connection close."""
        self.server.send_signal(signal.SIGSTOP)

    def restart_adbd_as_root(self):
        self.path("/data/adb-root").touch()
        self.adb("shell", "kill $PPID", check=False)

    def processes(self):
        """The command line of everything on the phone besides init and adbd, by the host's process id."""
        namespace, found = os.readlink(f"/proc/{self._init.pid}/ns/pid_for_children"), {}
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if os.readlink(folder / "ns/pid") == namespace:
                    found[int(folder.name)] = (folder / "cmdline").read_text(errors="replace").split("\0")
            except OSError:
                continue
        return {pid: argv for pid, argv in found.items() if argv[0] not in ("adbd", sys.executable, "")}

    def close(self):
        for process in filter(None, (self.server, self._init)):
            process.kill()
            process.wait()
        subprocess.run(["umount", "--lazy", self._home], check=True)
        self._home.rmdir()

    def _spawn(self, *argv):
        env = os.environ | {
            "HOME": str(self._home),
            "TMPDIR": str(self._home),
            "ADB_MDNS": "0",
            "ADB_EMU": "0",
        }
        with (self._home / "log").open("a") as log:
            return subprocess.Popen(
                list(map(str, argv)), env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _mount(self, *arguments):
        subprocess.run(["mount", *map(str, arguments)], check=True)

    def _build(self, root, plain_sys, bionic, shared):
        for folder in (
            "system/bin",
            "system/xbin",
            "data/local/tmp",
            "etc",
            "dev/pts",
            "adbd",
            ".proc",
            "emulated",
        ):
            self.path(folder).mkdir(parents=True)
        os.chown(self.path("data/local/tmp"), SHELL_UID, SHELL_UID)
        self.path("etc/passwd").write_text(
            "root:x:0:0::/:/system/bin/sh\nshell:x:2000:2000::/:/system/bin/sh\n"
        )
        self.path("etc/group").write_text("root:x:0:\nshell:x:2000:\n")
        for link, target in (
            ("bin", "system/bin"),
            ("lib", "usr/lib"),
            ("lib64", "usr/lib64"),
            ("dev/ptmx", "pts/ptmx"),
        ):
            self.path(link).symlink_to(target)
        if bionic:
            install_bionic(self._root)
        for folder in map(str, ("/usr", *shared)):
            self.path(folder).mkdir(parents=True, exist_ok=True)
            self._mount("--bind", "-o", "ro", folder, self.path(folder))
        self._mount("--bind", "-o", "ro", ADBD_ROOT, self.path("adbd"))
        self._mount("-t", "devpts", "-o", "newinstance,ptmxmode=666", "devpts", self.path("dev/pts"))
        for name in ("null", "zero", "urandom"):
            self.path(f"dev/{name}").touch()
            self._mount("--bind", f"/dev/{name}", self.path(f"dev/{name}"))
        self._install_programs(root)
        self._serve_nodes(plain_sys)

    def _install_programs(self, root):
        shutil.copy(shutil.which("mksh"), self.path("system/bin/sh"))
        shutil.copy(shutil.which("toybox"), self.path("system/bin/toybox"))
        for tool in set(subprocess.check_output(["toybox"], text=True).split()) - {
            "sh",
            "toybox",
            "su",
            "reboot",
            "halt",
            "poweroff",
        }:
            self.path(f"system/bin/{tool}").symlink_to("toybox")
        asks_the_emulator = (HERE / "bin/android-command").read_text()
        for name in ANDROID_COMMANDS if self.device.profile.properties else ():
            self.install(name, asks_the_emulator)
        if root:
            self.install("su", (HERE / f"bin/su-{'magisk' if root == 'magisk' else 'aosp'}").read_text())
            shutil.copy(shutil.which("setpriv"), self.path("system/xbin/setpriv"))
            self.path("system/xbin/setpriv").chmod(0o4755)

    def _serve_nodes(self, plain_sys):
        ready = threading.Event()
        self.files = PhoneFiles(self.device, ready.set)
        options = {"allow_other": True, "default_permissions": True, "attr_timeout": 60, "entry_timeout": 60}
        threading.Thread(
            target=mount, args=(self.files, self.path("emulated")), kwargs=options, daemon=True
        ).start()
        assert ready.wait(60)
        for name in ("proc", "dev/cpuset", "dev/cpu_dma_latency"):
            self.path(name).symlink_to(f"/emulated/{name}")
        if plain_sys:
            shutil.copytree(plain_sys, self.path("sys"))
        else:
            self.path("sys").symlink_to("/emulated/sys")
