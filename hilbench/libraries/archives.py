"""The shared libraries in an Android archive."""

import hashlib
import re
import zipfile
import zlib
from pathlib import Path

from hilbench.errors import InputError
from hilbench.libraries.cache import cache_folder, creating

_MEMBER = re.compile(r"jni/([\w-]+)/(\w[\w.+-]*\.so)")


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".aar"


def libraries_in(archive: Path, android_abi: str) -> list[Path]:
    """Those for `android_abi`, unpacked into the cache."""
    try:
        with zipfile.ZipFile(archive) as members:
            found = list(filter(None, map(_MEMBER.fullmatch, members.namelist())))
            wanted = [match for match in found if match[1] == android_abi]
            if not wanted:
                others = ", ".join(sorted({match[1] for match in found})) or "none"
                raise InputError(f"{archive.name} has no library for {android_abi!r}. Its ABIs: {others}")
            return [_unpacked(match[2], members.read(match[0])) for match in wanted]
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{archive} cannot be read as an .aar file: {error}") from error


def _unpacked(name: str, content: bytes) -> Path:
    path = cache_folder() / f"library-{hashlib.sha256(content).hexdigest()[:16]}" / name
    if not path.is_file():
        with creating(path) as draft:
            draft.write_bytes(content)
    return path
