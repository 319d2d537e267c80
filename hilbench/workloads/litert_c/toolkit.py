"""The libraries that a workload names, and a runner that loads them, chosen for one device."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hilbench.device.site import Site
from hilbench.errors import InputError
from hilbench.native import elf, runner_for
from hilbench.workloads.litert_c import archives


@dataclass(frozen=True)
class Toolkit:
    runner: Path
    libraries: tuple[Path, ...]


def toolkit_for(named: Sequence[Path], prebuilt: Path | None, site: Site) -> Toolkit:
    """Raises InputError where something does not suit the device or cannot be built."""
    libraries: list[Path] = []
    for path in named:
        if not archives.is_archive(path):
            libraries.append(path)
        elif site.android:
            libraries += archives.libraries_in(path, _answer(site, "getprop", "ro.product.cpu.abi"))
        else:
            raise InputError(f"{path.name} is for Android: this device needs a .so file as `library`")
    machine = _answer(site, "uname", "-m")
    for path in filter(None, (*libraries, prebuilt)):
        elf.require_fit(path, machine)
    return Toolkit(prebuilt or runner_for(libraries[0]), tuple(libraries))


def _answer(site: Site, *argv: str) -> str:
    return site.run(argv).stdout.strip()[:40]
