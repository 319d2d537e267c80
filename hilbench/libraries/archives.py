"""Unpacking files from a zip (.aar, wheel) or tar archive into the cache, and nowhere else."""

import contextlib
import fnmatch
import json
import posixpath
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hilbench.errors import InputError
from hilbench.inputs.digests import digest_of
from hilbench.libraries.cache import cache_folder, creating, store_text

MAX_UNPACKED_BYTES = 4 * 10**9
MAX_ENTRIES = 50_000
_MAX_LINK_DEPTH = 8
_MAX_PATH_BYTES = 1024
_NAMES_SHOWN = 20
_ANDROID_LIBRARY = re.compile(r"jni/([\w-]+)/\w[\w.+-]*\.so")
# RuntimeError is zipfile's for a password or an unknown compression.
_DAMAGE = (EOFError, RuntimeError, ValueError, zipfile.BadZipFile, tarfile.TarError, zlib.error)


class DamagedArchiveError(InputError):
    """The file is cut, changed or no archive at all."""


@dataclass(frozen=True)
class _Entry:
    name: str
    size: int
    link: str | None  # the path in the archive that it stands for
    open: Callable[[], IO[bytes] | None]


class Archive:
    """What was unpacked once is found by the archive's SHA-256, without opening the archive again."""

    def __init__(self, path: Path, sha256: str) -> None:
        self.path, self.sha256 = path, sha256
        self._folder = cache_folder() / "unpacked" / sha256[:24]

    def contents(self) -> dict[str, str]:
        """The path of each file or link in it, with the path of the file that has its content."""
        index = self._folder / "contents.json"
        with contextlib.suppress(OSError, ValueError):
            return dict(json.loads(index.read_bytes()))
        with self._entries() as entries:
            contents = _resolved({entry.name: entry.link for entry in entries})
        store_text(index, json.dumps(contents))
        return contents

    def matching(self, patterns: Sequence[str]) -> list[str]:
        """In the order of the patterns, each of which has to match something."""
        names, found = sorted(self.contents()), list[str]()
        for pattern in patterns:
            if not (matches := [name for name in names if fnmatch.fnmatchcase(name, pattern)]):
                raise InputError(f"{self.path.name} has no {pattern}. It has: {_summary(names, pattern)}")
            found += matches
        return list(dict.fromkeys(found))

    def unpacked(self, names: Sequence[str]) -> list[Path]:
        """A link becomes a copy, so nothing in the cache points elsewhere."""
        paths = {name: self._folder / "files" / name for name in names}
        if lacking := [name for name, path in paths.items() if not path.is_file()]:
            self._unpack(lacking)
        return list(paths.values())

    def _unpack(self, names: Collection[str]) -> None:
        contents, unpacked_bytes = self.contents(), 0
        with self._entries() as entries:
            for entry in entries:
                for name in (name for name in names if contents[name] == entry.name and not entry.link):
                    unpacked_bytes += entry.size
                    self._require_within_limit(unpacked_bytes)
                    with creating(self._folder / "files" / name) as draft, draft.open("wb") as copy:
                        source = entry.open()
                        assert source
                        shutil.copyfileobj(source, copy, 1 << 20)
                        draft.chmod(0o755)

    @contextlib.contextmanager
    def _entries(self) -> Iterator[Iterator[_Entry]]:
        if digest_of(self.path) != self.sha256:
            raise DamagedArchiveError(f"{self.path} has changed since it was stored")
        is_tar = self.path.name.lower().endswith((".tar.gz", ".tgz"))
        try:
            with contextlib.ExitStack() as opened:
                if is_tar:
                    entries = _tar_entries(opened.enter_context(tarfile.open(self.path)))
                else:
                    entries = _zip_entries(opened.enter_context(zipfile.ZipFile(self.path)))
                yield self._admitted(entries)
        except (OSError, *_DAMAGE) as error:
            kind = "a .tar.gz" if is_tar else "an .aar" if is_aar(self.path) else "a zip"
            cause = str(error).partition("\n")[0].rstrip(":")
            raise DamagedArchiveError(f"{self.path.name} cannot be read as {kind} file: {cause}") from error

    def _admitted(self, entries: Iterable[_Entry | None]) -> Iterator[_Entry]:
        """Sizes are judged as declared, before anything is inflated. Neither reader gives more than that."""
        total_bytes = 0
        for count, entry in enumerate(entries, start=1):
            if count > MAX_ENTRIES:
                raise InputError(f"{self.path.name} has more than {MAX_ENTRIES} entries")
            if entry:
                total_bytes += entry.size
                self._require_within_limit(total_bytes)
                if _stays_inside(entry.name):
                    yield entry

    def _require_within_limit(self, size_bytes: int) -> None:
        if size_bytes > MAX_UNPACKED_BYTES:
            raise InputError(f"{self.path.name} unpacks to more than {MAX_UNPACKED_BYTES / 1e9:g} GB")


def is_aar(path: Path) -> bool:
    return path.suffix.lower() == ".aar"


def libraries_in(path: Path, android_abi: str) -> list[Path]:
    """The shared libraries for `android_abi` in an Android archive of the user's own."""
    archive = Archive(path, digest_of(path))
    found = list(filter(None, map(_ANDROID_LIBRARY.fullmatch, archive.contents())))
    if not (wanted := [match[0] for match in found if match[1] == android_abi]):
        others = ", ".join(sorted({match[1] for match in found})) or "none"
        raise InputError(f"{path.name} has no library for {android_abi!r}. Its ABIs: {others}")
    return archive.unpacked(wanted)


def _zip_entries(archive: zipfile.ZipFile) -> Iterator[_Entry | None]:
    def entry(info: zipfile.ZipInfo) -> _Entry:
        name, link = info.filename.removeprefix("./"), None
        if stat.S_ISLNK(info.external_attr >> 16):
            with archive.open(info) as target:
                link = _beside(name, target.read(_MAX_PATH_BYTES).decode(errors="replace"))
        return _Entry(name, info.file_size, link, lambda: archive.open(info))

    return (None if info.is_dir() else entry(info) for info in archive.infolist())


def _tar_entries(archive: tarfile.TarFile) -> Iterator[_Entry | None]:
    def entry(info: tarfile.TarInfo) -> _Entry:
        name, link = info.name.removeprefix("./"), None
        if not info.isfile():  # a hard link's path starts at the archive's root
            link = _beside(name if info.issym() else "", info.linkname)
        return _Entry(name, info.size, link, lambda: archive.extractfile(info))

    for info in archive:
        yield entry(info) if info.isfile() or info.issym() or info.islnk() else None
    archive.fileobj.read(1 << 20)  # gzip checks its CRC only at the stream's end, past tar's padding


def _beside(name: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(name), target))


def _stays_inside(name: str) -> bool:
    """On Windows too, which reads backslashes and drive letters."""
    return not re.search(r"[\\:\x00-\x1f]", name) and not {"", ".", ".."} & set(name.split("/"))


def _resolved(links: dict[str, str | None]) -> dict[str, str]:
    """Without the links that leave the archive, dangle or form a loop."""
    contents = {}
    for name in links:
        target = name
        for _ in range(_MAX_LINK_DEPTH):
            target = links.get(target) or target
        if target in links and links[target] is None:
            contents[name] = target
    return contents


def _summary(names: Sequence[str], pattern: str) -> str:
    """Libraries first, and of those first the ones in the folder that `pattern` is about."""
    folder = posixpath.dirname(pattern) + "*"
    ranked = sorted(names, key=lambda name: (".so" not in name, not fnmatch.fnmatchcase(name, folder)))
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(ranked[:_NAMES_SHOWN]) + more or "nothing"
