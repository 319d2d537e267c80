"""What a program or a library was built for, and whether a device can run it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hilbench.errors import InputError
from hilbench.libraries.platforms import ARCHITECTURES, BY_ABI, NARROWER, Architecture, Libc

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile

_LIBCS: dict[str, Libc] = {"libc.so.6": "glibc", "libc.so": "bionic"}
_E_MACHINE = slice(18, 20)
_EM_HEXAGON = 164


@dataclass(frozen=True)
class Binary:
    architecture: Architecture | None  # if it is one that hilbench builds for
    needed: tuple[str, ...]  # the libraries that it links
    processor: str = field(default="", compare=False)  # its name, whichever it is

    @property
    def libc(self) -> Libc | None:
        return next((_LIBCS[name] for name in self.needed if name in _LIBCS), None)


def read(path: Path) -> Binary:
    """Reads only the headers, however large the file is."""
    from elftools.elf.enums import ENUM_E_MACHINE

    with _opened(path) as elf:
        segments: Iterator[Any] = elf.iter_segments("PT_DYNAMIC")
        needed = tuple(tag.needed for segment in segments for tag in segment.iter_tags("DT_NEEDED"))
    if not elf.little_endian:
        return Binary(None, needed, f"big-endian {elf.get_machine_arch()}")
    machine = ENUM_E_MACHINE.get(elf["e_machine"])
    architecture = next((each for each in ARCHITECTURES if each.elf_machine == machine), None)
    return Binary(architecture, needed, architecture.name if architecture else elf.get_machine_arch())


def dynamic_names(path: Path) -> bytes:
    """The table of what it exports or takes from other libraries. A zero ends each name."""
    with _opened(path, with_sections=True) as elf:
        table = elf.get_section_by_name(".dynstr")
        return bytes(table.data()) if table else b""


@contextlib.contextmanager
def _opened(path: Path, with_sections: bool = False) -> Iterator["ELFFile"]:
    from elftools.common.exceptions import ELFError
    from elftools.construct import ConstructError
    from elftools.elf.elffile import ELFFile

    class SegmentsOnly(ELFFile):
        """As the loader sees it. pyelftools would parse every section's hash table, for half a second."""

        def num_sections(self) -> int:
            return 0

    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    # pyelftools lets Python's own errors through where an offset or a size is nonsense.
    nonsense = (ArithmeticError, AssertionError, AttributeError, OSError, TypeError, ValueError)
    try:
        with file:
            yield ELFFile(file) if with_sections else SegmentsOnly(file)
    except (ELFError, ConstructError, *nonsense) as error:
        raise InputError(f"{path} is not a program or library for Linux or Android") from error


def is_elf(path: Path) -> bool:
    return _head(path).startswith(b"\x7fELF")


def is_for_hexagon(path: Path) -> bool:
    """Such a library runs on Qualcomm's DSP, not on the CPU."""
    return is_elf(path) and int.from_bytes(_head(path)[_E_MACHINE], "little") == _EM_HEXAGON


def require_fit(path: Path, abi: str | None) -> Binary:
    """The headers of `path`, unless a device is sure not to run it. `abi` is Android's, or `uname -m`."""
    binary = read(path)
    # Only a 64-bit kernel says armv8l, to a 32-bit shell. It runs aarch64 programs all the same.
    device = BY_ABI.get("aarch64" if abi == "armv8l" else abi or "")
    if (
        device
        and binary.processor not in (device.name, NARROWER.get(device.name))
        and not is_for_hexagon(path)
    ):
        raise InputError(f"{path.name} is built for {binary.processor}, and the device is {abi}")
    return binary


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_E_MACHINE.stop)
