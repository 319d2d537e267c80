"""Process 1 of a rig phone: confines itself, then keeps adbd running as init would.

Arguments: ROOT PORT UID. It runs in a PID and mount namespace of its own, so its end is everything's.
"""

import ctypes
import errno
import os
import platform
import signal
import socket
import struct
import subprocess
import sys

_SOCKET_CALL = {"x86_64": 41, "aarch64": 198}
_MKNOD_CALLS = {"x86_64": (133, 259), "aarch64": (33,)}
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _ERRNO = 0x7FFF0000, 0x50000
_SET_SECCOMP, _FILTER_MODE = 22, 2


class Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def install_filter(steps):
    program = Program(len(steps), b"".join(struct.pack("HBBI", *step) for step in steps))
    if ctypes.CDLL(None).prctl(_SET_SECCOMP, ctypes.c_ulong(_FILTER_MODE), ctypes.byref(program)):
        sys.exit("seccomp is not available, so adbd is not started")


def refuse_fifos():
    """As a retail phone's SELinux policy does."""
    for call in _MKNOD_CALLS[platform.machine()]:
        refusal = [(_JUMP_IF_EQUAL, 0, 1, call), (_RETURN, 0, 0, _ERRNO | errno.EACCES)]
        install_filter([(_LOAD, 0, 0, 0), *refusal, (_RETURN, 0, 0, _ALLOW)])


def refuse_vsock():
    """adbd also listens on vsock, which a network namespace does not confine."""
    steps = [
        (_LOAD, 0, 0, 0),  # the call's number
        (_JUMP_IF_EQUAL, 0, 2, _SOCKET_CALL[platform.machine()]),
        (_LOAD, 0, 0, 16),  # its first argument
        (_JUMP_IF_EQUAL, 1, 0, socket.AF_VSOCK),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _ERRNO | errno.EPERM),
    ]
    install_filter(steps)
    try:
        socket.socket(socket.AF_VSOCK).close()
    except PermissionError:
        return
    sys.exit("vsock is still open, so adbd is not started")


def main(root, port, uid):
    interfaces = subprocess.run(
        ["ip", "-o", "link", "show", "up"], capture_output=True, text=True, check=True
    )
    if os.getpid() != 1 or [line.split()[1] for line in interfaces.stdout.splitlines()] != ["lo:"]:
        sys.exit("not in private PID and network namespaces, so adbd is not started")
    refuse_vsock()
    refuse_fifos()
    subprocess.run(["mount", "-t", "proc", "-o", "ro", "proc", f"{root}/.proc"], check=True)
    os.chroot(root)
    os.chdir("/")
    libraries = f"/adbd/usr/lib/{platform.machine()}-linux-gnu/android"
    env = {
        "ADBD_PORT": port,
        "PATH": "/system/bin",
        "TMPDIR": "/data/local/tmp",
        "LD_LIBRARY_PATH": libraries,
    }
    signal.signal(signal.SIGINT, lambda *_: None)  # a caught signal is the default again after exec
    while True:
        # The file lets a test stand in for `adb root`, which this build of adbd does not have.
        user = 0 if os.path.exists("/data/adb-root") else int(uid)
        program = "/adbd/usr/lib/android-sdk/platform-tools/adbd"
        adbd = subprocess.Popen(["adbd"], executable=program, env=env, user=user, group=user, extra_groups=[])
        while os.wait()[0] != adbd.pid:
            pass


if __name__ == "__main__":
    main(*sys.argv[1:])
