"""One job at a time writes a run folder. The lock is the operating system's, so a killed job leaves none."""

import contextlib
from pathlib import Path

from filelock import FileLock, Timeout

from hilbench.errors import InputError
from hilbench.results.folder import writing

LOCK = ".lock"


class FolderLock(contextlib.ExitStack):
    """What it takes is held until its `with` ends."""

    _folder: Path | None = None

    def take(self, folder: Path) -> None:
        """Makes the folder if it is not there."""
        if folder == self._folder:
            return
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            try:
                self.enter_context(FileLock(folder / LOCK, blocking=False))
            except Timeout as error:
                raise InputError(
                    f"another job is writing {folder}. Wait for it, or name another folder"
                ) from error
        self._folder = folder
