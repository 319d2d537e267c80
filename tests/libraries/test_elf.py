import random
import struct
import sys
from pathlib import Path

import pytest

from hilbench.errors import InputError
from hilbench.libraries import elf

ARM, AARCH64, X86_64, HEXAGON, RISC_V = 40, 183, 62, 164, 243


def program(folder, machine, order="<"):
    """A file header with no segments."""
    identity = b"\x7fELF\x02" + (b"\x01" if order == "<" else b"\x02") + b"\x01"
    header = struct.pack(f"{order}16sHHI3QI6H", identity, 2, machine, 1, 0, 0, 0, 0, 64, 56, 0, 64, 0, 0)
    (folder / "program").write_bytes(header)
    return folder / "program"


@pytest.mark.parametrize(
    ("machine", "abi"),
    [
        *[(AARCH64, abi) for abi in ("aarch64", "arm64-v8a", "armv8l")],
        *[(ARM, abi) for abi in ("aarch64", "armv8l", "armv7l")],
        (HEXAGON, "arm64-v8a"),
        (RISC_V, "riscv64"),
    ],
)
def test_fits(tmp_path, machine, abi):
    assert elf.require_fit(program(tmp_path, machine), abi).needed == ()
    assert elf.is_for_hexagon(tmp_path / "program") == (machine == HEXAGON)


@pytest.mark.parametrize(
    ("machine", "order", "abi", "named"),
    [
        (AARCH64, "<", "armv7l", "aarch64"),
        (AARCH64, "<", "armeabi-v7a", "aarch64"),
        (X86_64, "<", "armv8l", "x86_64"),
        (RISC_V, "<", "aarch64", "RISC-V"),
        (AARCH64, ">", "aarch64", "big-endian AArch64"),
    ],
)
def test_a_misfit_is_refused_with_its_processor(tmp_path, machine, order, abi, named):
    with pytest.raises(InputError, match=f"program is built for {named}, and the device is {abi}"):
        elf.require_fit(program(tmp_path, machine, order), abi)


@pytest.fixture
def linked():
    if not elf.is_elf(path := Path("/bin/true")) or sys.platform != "linux":
        pytest.skip("it needs a program of Linux")
    return bytearray(path.read_bytes())


def test_links_are_read_without_section_headers(tmp_path, linked):
    linked[40:48], linked[60:64] = bytes(8), bytes(4)
    (tmp_path / "stripped").write_bytes(linked)
    assert elf.read(tmp_path / "stripped").libc == "glibc"


def test_damaged_headers_are_read_or_refused_by_name(tmp_path, linked):
    generator, refused = random.Random(1), 0
    for _ in range(150):
        damaged = linked[: generator.choice([30, 2000, None, None, None])]
        for _ in range(4):
            damaged[generator.randrange(min(len(damaged), generator.choice([64, 800])))] = (
                generator.randrange(256)
            )
        (tmp_path / "damaged").write_bytes(damaged)
        try:
            elf.read(tmp_path / "damaged")
        except InputError as error:
            refused += "damaged is not a program or library" in str(error)
    assert refused > 50
