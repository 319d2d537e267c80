"""What a program or a library was built for, from its ELF headers."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from hilbench.errors import InputError
from hilbench.libraries.platforms import ARCHITECTURES, BY_ABI, NARROWER, Architecture, Libc

_LIBCS: dict[str, Libc] = {"libc.so.6": "glibc", "libc.so": "bionic"}
_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_NEEDED, _DT_STRTAB = 1, 5
_MAX_DYNAMIC_BYTES = 1 << 16
# By ELF class: the file header from e_machine to e_phnum, a segment's type, offset, address and size, and a tag.
_LAYOUTS = {
    b"\x7fELF\x01\x01": ("<18xH8xI10xHH", "<III4xI", "<II"),
    b"\x7fELF\x02\x01": ("<18xH12xQ14xHH", "<I4xQQ8xQ", "<QQ"),
}


@dataclass(frozen=True)
class Binary:
    architecture: Architecture | None
    needed: tuple[str, ...]  # the libraries that it links

    @property
    def libc(self) -> Libc | None:
        return next((_LIBCS[name] for name in self.needed if name in _LIBCS), None)


def read(path: Path) -> Binary:
    try:
        with path.open("rb") as file:
            return _parse(file)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (LookupError, StopIteration, ValueError, OverflowError, struct.error) as error:
        raise InputError(f"{path} is not a program or library for Linux or Android") from error


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def is_for_hexagon(path: Path) -> bool:
    """Such a library runs on Qualcomm's DSP, not on the CPU."""
    with path.open("rb") as file:
        return file.read(20)[18:] == b"\xa4\0"


def require_fit(path: Path, abi: str | None) -> Binary:
    """The headers of `path`, unless a device with `abi` is sure not to run it."""
    binary, device = read(path), BY_ABI.get(abi or "")
    built_for = binary.architecture.name if binary.architecture else "another processor"
    if device and built_for not in (device.name, NARROWER.get(device.name)):
        raise InputError(f"{path.name} is built for {built_for}, and the device is {abi}")
    return binary


def _parse(file: BinaryIO) -> Binary:
    def at(offset: int, size: int) -> bytes:
        file.seek(offset)
        return file.read(size)

    header, segment, tag = _LAYOUTS[at(0, 6)]
    machine, table, stride, count = struct.unpack_from(header, at(0, 64))
    architecture = next((each for each in ARCHITECTURES if each.elf_machine == machine), None)
    segments = [struct.unpack_from(segment, at(table + index * stride, stride)) for index in range(count)]
    tags = [
        entry
        for kind, offset, _, size in segments
        if kind == _PT_DYNAMIC
        for entry in struct.iter_unpack(tag, at(offset, min(size, _MAX_DYNAMIC_BYTES)))
    ]

    def string(index: int) -> str:
        wanted = dict(tags)[_DT_STRTAB] + index
        start = next(
            offset + wanted - address
            for kind, offset, address, size in segments
            if kind == _PT_LOAD and address <= wanted < address + size
        )
        return at(start, 256).partition(b"\0")[0].decode(errors="replace")

    return Binary(architecture, tuple(string(value) for name, value in tags if name == _DT_NEEDED))
