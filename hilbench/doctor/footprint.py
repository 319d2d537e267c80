"""A run leaves its files on the device for the next one. An examination leaves none."""

import contextlib
import posixpath
import re

from hilbench.device.steps import Command
from hilbench.device.target import Target
from hilbench.errors import DeviceError, LinkError

_PUSHED = re.compile(r"^[0-9a-f]{16}(?:\.checked)?$", re.MULTILINE)


class Footprint:
    """Made before the lease is taken, which creates the folders."""

    def __init__(self, target: Target) -> None:
        work_dir = posixpath.dirname(target.scratch)
        self._files_dir = f"{work_dir}/files"
        folders = [self._files_dir, work_dir]
        found = target.apply([Command("test", "-d", folder) for folder in folders])
        self._new_folders = [folder for folder, result in zip(folders, found, strict=True) if not result.ok]
        self._earlier: set[str] = set()

    def note_files(self, target: Target) -> None:
        """Under the lease, since a run that was waited for has pushed its own."""
        self._earlier = self._pushed(target)

    def remove_files(self, target: Target) -> None:
        """Under the lease, so that no run is using them."""
        new = [f"{self._files_dir}/{name}" for name in self._pushed(target) - self._earlier]
        if new and not (removal := target.apply([Command("rm", "-rf", *new)])[0]).ok:
            raise DeviceError(f"the pushed files cannot be removed: {removal.text[:300]}")

    def remove_folders(self, target: Target) -> None:
        """Once the guard has gone, which would make them again. Only empty ones go."""
        if self._new_folders:
            with contextlib.suppress(LinkError):
                target.run(["rmdir", *self._new_folders], 5)

    def _pushed(self, target: Target) -> set[str]:
        return set(_PUSHED.findall(target.apply([Command("ls", self._files_dir)])[0].value or ""))
