"""adbd gives anyone who reaches it a shell, so the whole test process leaves the machine's network first."""

import ctypes
import functools
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

ADBD_ROOT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hilbench" / "adbd"
ADBD = "usr/lib/android-sdk/platform-tools/adbd"

_CLONE_NEWNS, _CLONE_NEWNET = 0x20000, 0x40000000
_MACHINES_NETWORK = "HILBENCH_TEST_NETWORK"  # a path to it. pytest's workers start inside the namespace.


@functools.cache
def isolate():
    """Enter private network and mount namespaces. Returns why that is not possible, or None."""
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        return "the rig needs Linux on x86_64 or aarch64"
    if os.geteuid() != 0:
        return "the rig needs root, for its namespaces and its second user"
    if missing := [tool for tool in ("ip", "unshare", "setpriv") if not shutil.which(tool)]:
        return f"the rig needs {', '.join(missing)}: run tests/rig/setup.sh"
    network = os.open("/proc/self/ns/net", os.O_RDONLY)  # no child inherits the descriptor
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNS | _CLONE_NEWNET):
        return f"the rig cannot make namespaces: {os.strerror(ctypes.get_errno())}"
    os.environ.setdefault(_MACHINES_NETWORK, f"/proc/{os.getpid()}/fd/{network}")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    return None


def run_with_network(command, **options):
    """Run one command in the machine's own network, to reach the package index. Never adb, adbd or a server.

    The path leads nowhere on the rig's phone, which has a /proc of its own.
    """
    network = os.environ.get(_MACHINES_NETWORK)
    return subprocess.run([*(["nsenter", f"--net={network}"] if network else []), *command], **options)


def why_no_adbd():
    if reason := isolate():
        return reason
    if not (ADBD_ROOT / ADBD).exists() or not all(
        map(shutil.which, ("adb", "mksh", "toybox", "fusermount3"))
    ):
        return "adbd, adb, mksh, toybox or fuse3 is missing: run tests/rig/setup.sh"
    return None if os.access("/dev/fuse", os.R_OK | os.W_OK) else "/dev/fuse is not available"
