"""The emulated tree as a rig phone needs it: with a real /proc behind it, and a node that runs commands."""

import errno
import os
import stat

from hilbench.emulator.mount import NodeFiles
from hilbench.emulator.tree import fail

COMMAND = "/command"
_FROM_REAL_PROC = ("self", "uptime", "cpuinfo", "meminfo", "mounts", "version")


class PhoneFiles(NodeFiles):
    def __init__(self, device, on_ready):
        super().__init__(device, on_ready)
        self._answers = {}
        device.tree.add("/proc/sys/kernel/random", {"boot_id": lambda: device.boot_id})

    def getattr(self, path, fh=None):
        if path == COMMAND:
            return {"st_mode": stat.S_IFREG | 0o666, "st_nlink": 1}
        folder, name = os.path.split(path)
        if folder == "/proc" and (name.isdecimal() or name in _FROM_REAL_PROC):
            return {"st_mode": stat.S_IFLNK | 0o777, "st_nlink": 1}
        return super().getattr(path, fh)

    def readlink(self, path):
        return path.replace("/proc/", "/.proc/")

    def write(self, path, data, offset, fh):
        if path != COMMAND:
            return super().write(path, data, offset, fh)
        self.catch_up()
        uid, *argv = data.decode().rstrip("\n").split("\t")
        if not argv:
            raise fail(errno.EINVAL)
        done = self.device.android.run(argv, root=uid == "0")
        self._answers[fh] = f"{done.status}\n{done.stdout}\n".encode()
        return len(data)

    def read(self, path, size, offset, fh):
        if path != COMMAND:
            return super().read(path, size, offset, fh)
        answer = self._answers.pop(fh, b"")
        if answer[size:]:
            self._answers[fh] = answer[size:]
        return answer[:size]
