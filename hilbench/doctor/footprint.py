"""A run leaves its files on the device for the next one. An examination leaves none."""

import contextlib
import posixpath
import re

from hilbench.device.ledger import Ledger
from hilbench.device.steps import Command
from hilbench.device.target import Target
from hilbench.errors import DeviceError, LinkError

_PUSHED = re.compile(r"^[0-9a-f]{16}$", re.MULTILINE)
# Takes the folder and the names to keep. It only prints a failure: an undo that is refused would hold up every run.
_REMOVE_OTHERS = (
    f'cd "$1" 2>/dev/null || exit 0; shift; for name in {"[0-9a-f]" * 16}; do '
    'case " $* " in *" $name "*) ;; *) rm -rf "$name" "$name.checked" ;; esac; done; exit 0'
)


class Footprint:
    """Made before the lease is taken, which creates the folders."""

    def __init__(self, target: Target) -> None:
        work_dir = posixpath.dirname(target.scratch)
        self._files_dir = f"{work_dir}/files"
        folders = [self._files_dir, work_dir]
        found = target.apply([Command("test", "-d", folder) for folder in folders])
        self._new_folders = [folder for folder, result in zip(folders, found, strict=True) if not result.ok]

    def note_files(self, target: Target, ledger: Ledger) -> None:
        """Under the lease, since a run that was waited for has pushed its own.

        Any later ones are for the guard to remove, so that they also go if the link is lost.
        """
        earlier = _PUSHED.findall(target.apply([Command("ls", self._files_dir)])[0].value or "")
        self._removal = Command("sh", "-c", _REMOVE_OTHERS, "sh", self._files_dir, *earlier)
        ledger.on_leaving("pushed files", [self._removal])

    def remove_files(self, target: Target) -> None:
        """Now, to hear of a failure."""
        if complaint := target.apply([self._removal])[0].text:
            raise DeviceError(f"the pushed files cannot be removed: {complaint[:300]}")

    def remove_folders(self, target: Target) -> None:
        """Once the guard has gone, which would make them again. Only empty ones go."""
        if self._new_folders:
            with contextlib.suppress(LinkError):
                target.run(["rmdir", *self._new_folders], 5)
