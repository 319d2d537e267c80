"""Files on the device: pushed once, and checked by SHA-256."""

import contextlib
import hashlib
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from hilbench.device.shell.guard import Guard
from hilbench.device.shell.login import Login
from hilbench.errors import DeviceError, InputError, LinkError
from hilbench.inputs.digests import digest_of
from hilbench.transport.base import DeviceFullError, Transport

HASH_TIMEOUT_S = 600.0
_FILES_PER_COMMAND = 50
_ALWAYS_HASHED_BYTES = 4 << 20
_LEAST_ROOM = 64 << 10  # a file system can refuse a small write while a few blocks are free


class DeviceFiles:
    """Folders are named after their content, so scenarios that share files share the copy."""

    def __init__(self, transport: Transport, login: Login, guard: Guard) -> None:
        self._transport = transport
        self._guard = guard
        self._work_dir = login.work_dir
        self._owner_uid = login.owner_uid
        self._placed: set[str] = set()

    def place(self, files: Sequence[Path]) -> str:
        sources = _by_relative_name(files)
        digests = {name: digest_of(path) for name, path in sorted(sources.items())}
        folder = f"{self._work_dir}/files/{hashlib.sha256(repr(digests).encode()).hexdigest()[:16]}"
        if folder in self._placed and self._guard.call("test", "-d", folder).ok:  # others may delete it
            return folder
        if sum(path.stat().st_size for path in sources.values()) < _ALWAYS_HASHED_BYTES:
            self._mend(folder, sources, digests)
        else:
            # A phone takes seconds to hash a runtime's libraries. So their sizes and times are noted once they match.
            listing = f"cd {shlex.quote(folder)} && find . -type f -exec stat -c '%s %Y %n' {{}} + | sort"
            receipt = shlex.quote(f"{folder}.checked")
            is_checked = f'listed=$({listing}) && checked=$(cat {receipt}) && [ "$listed" = "$checked" ]'
            if self._transport.run(is_checked).status:
                self._mend(folder, sources, digests)
                self._transport.run(f"rm -f {receipt}; set -C; ({listing}) >{receipt}")
        self._placed.add(folder)
        return folder

    @contextlib.contextmanager
    def transient(self) -> Iterator[None]:
        before = set(self._placed)
        try:
            yield
        finally:
            new, self._placed = sorted(self._placed - before), before
            with contextlib.suppress(DeviceError):  # whatever ended the work is the news
                self._guard.call("rm", "-rf", *new, *(f"{folder}.checked" for folder in new))

    def _mend(self, folder: str, sources: dict[str, Path], digests: dict[str, str]) -> None:
        self._run(f"sha256sum </dev/null && mkdir -p {shlex.quote(folder)}")
        if stale := self._differing(folder, digests):
            for name in stale:
                self._push(sources[name], PurePosixPath(folder, name))
            self._run(
                f"chmod -R 755 {shlex.quote(folder)}; chown -R {self._owner_uid} {shlex.quote(folder)}; true"
            )
            if damaged := self._differing(folder, {name: digests[name] for name in stale}):
                raise DeviceError(
                    f"{self._transport.address}: {damaged[0]} arrived with another SHA-256. "
                    "Is the device's storage full?"
                )

    def fetch(self, path: str) -> bytes | None:
        if self._transport.run(f"[ -f {shlex.quote(path)} ]").status:
            return None
        with tempfile.TemporaryDirectory() as folder, self._guard.patient():
            local = Path(folder, "pulled")
            self._transport.pull(path, local)
            return local.read_bytes()

    @contextlib.contextmanager
    def needing_room(self, size: int = 0) -> Iterator[None]:
        """Names a full device as the cause of a failure. Shells and adb often give none."""
        try:
            yield
        except DeviceError as error:
            # A transfer that finds no room can end like a dropped link.
            free = self._free_bytes() if size or not isinstance(error, LinkError) else None
            if free is None or free >= size + _LEAST_ROOM:
                raise
            wanted = f", and a file needs {size / 1e6:.1f} MB" if size else ""
            raise DeviceFullError(
                f"{self._transport.address}: its storage is full: {free / 1e6:.1f} MB are free{wanted}. "
                f"The files that hilbench has pushed, in {self._work_dir}/files, can be deleted"
            ) from error

    def _free_bytes(self) -> int | None:
        folders = (self._work_dir, str(PurePosixPath(self._work_dir).parent))
        command = " || ".join(f"stat -f -c '%a %S' {shlex.quote(folder)} 2>/dev/null" for folder in folders)
        with contextlib.suppress(LinkError, ValueError):
            blocks, block_size = map(int, self._transport.run(command, 5).stdout.split())
            return blocks * block_size
        return None

    def _push(self, local: Path, remote: PurePosixPath) -> None:
        remove = f"rm -f {shlex.quote(str(remote))}"
        with self.needing_room(local.stat().st_size), self._guard.patient():
            self._run(f"mkdir -p {shlex.quote(str(remote.parent))} && {remove}")
            try:
                self._transport.push(local, str(remote))
            except DeviceError:
                self._run(remove, 5)  # half a file would keep the device full
                raise

    def _differing(self, folder: str, digests: dict[str, str]) -> list[str]:
        names, found = list(digests), []
        for start in range(0, len(names), _FILES_PER_COMMAND):
            batch = shlex.join(names[start : start + _FILES_PER_COMMAND])
            # From standard input, so that no file name appears in the answer.
            loop = f'for name in {batch}; do {{ sha256sum <"$name"; }} 2>/dev/null || echo absent; done'
            found += self._run(f"cd {shlex.quote(folder)} && {loop}", HASH_TIMEOUT_S).splitlines()
        found += [""] * len(names)
        return [name for name, line in zip(names, found, strict=False) if not line.startswith(digests[name])]

    def _run(self, command: str, timeout_s: float = 30.0) -> str:
        done = self._transport.run(command, timeout_s)
        if done.status:
            raise DeviceError(f"{self._transport.address}: {(done.stderr or done.stdout).strip()}")
        return done.stdout


def _by_relative_name(files: Sequence[Path]) -> dict[str, Path]:
    sources: dict[str, Path] = {}
    for top in files:
        for path in _members(top) if top.is_dir() else [top]:
            name = path.relative_to(top.parent).as_posix()
            if sources.setdefault(name, path) != path:
                raise InputError(f"{sources[name]} and {path} would have the same name on the device")
    return sources


def _members(folder: Path) -> list[Path]:
    """Without this host's bytecode, which comes and goes, and would have the folder pushed anew."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [path for path in files if "__pycache__" not in path.relative_to(folder).parts]
