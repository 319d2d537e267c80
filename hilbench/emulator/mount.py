"""An emulated device's tree as a FUSE file system, in real time."""

import errno
import itertools
import stat
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hilbench.emulator.device import EmulatedDevice
from hilbench.emulator.tree import fail
from hilbench.errors import DeviceError, InputError, MissingExtraError

_PAGE = 4096


class NodeFiles:
    """FUSE operations. As in sysfs, a read at offset 0 takes a fresh value, and every file is a page long."""

    use_ns = True

    def __init__(self, device: EmulatedDevice, on_ready: Callable[[], None] = lambda: None) -> None:
        self.device = device
        self._on_ready = on_ready
        self._epoch_ns = time.monotonic_ns() - device.soc.now_ns
        self._handles = itertools.count(1)
        self._contents: dict[int, bytes] = {}
        self._writers: set[int] = set()

    def catch_up(self) -> None:
        self.device.soc.advance_to(time.monotonic_ns() - self._epoch_ns)

    def init(self, path: str) -> None:
        self._on_ready()

    def getattr(self, path: str, fh: int | None = None) -> dict[str, Any]:
        if path in self.device.tree.folders:
            return {"st_mode": stat.S_IFDIR | 0o755, "st_nlink": 2}
        if path not in self.device.tree.nodes:
            self.device.tree.refuse(path)
        return {"st_mode": stat.S_IFREG | self.device.tree.nodes[path].mode, "st_nlink": 1, "st_size": _PAGE}

    def readdir(self, path: str, fh: int) -> list[str]:
        return [".", "..", *sorted(self.device.tree.folders[path])]

    def open(self, path: str, flags: int) -> int:
        return next(self._handles)

    def create(self, path: str, mode: int, fi: object = None) -> int:
        raise fail(errno.EACCES)

    def read(self, path: str, size: int, offset: int, fh: int) -> bytes:
        if offset == 0 or fh not in self._contents:
            self.catch_up()
            self._contents[fh] = f"{self.device.tree.read(path)}\n".encode()
        return self._contents[fh][offset : offset + size]

    def write(self, path: str, data: bytes, offset: int, fh: int) -> int:
        self.catch_up()
        self.device.tree.write(path, data.decode(errors="replace"))
        self._writers.add(fh)
        return len(data)

    def truncate(self, path: str, length: int, fh: int | None = None) -> int:
        return 0

    def release(self, path: str, fh: int) -> int:
        self._contents.pop(fh, None)
        if fh in self._writers:
            self._writers.remove(fh)
            if closed := self.device.tree.nodes[path].closed:
                closed()
        return 0


def mount(files: NodeFiles, folder: Path, **options: Any) -> None:
    """Serve until the folder is unmounted or the process is interrupted."""
    try:
        import mfusepy
    except ImportError as error:
        raise MissingExtraError("Mounting", "fuse") from error
    except OSError as error:
        raise DeviceError("mounting needs libfuse: install your system's fuse3 package") from error
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty, and a mount would hide what is in it")
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    try:
        mfusepy.FUSE(
            files, str(folder), foreground=True, nothreads=True, direct_io=True, fsname="hilbench", **options
        )
    except RuntimeError as error:
        # libfuse gives this status when a signal has ended its loop, and it has unmounted.
        if error.args not in ((7,), (8,)):
            raise DeviceError(f"cannot mount {folder}: is /dev/fuse there, and open to this user?") from error
