"""A runtime's libraries and a runner that loads them, chosen for one device."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hilbench import native
from hilbench.device.site import Site
from hilbench.errors import InputError
from hilbench.inputs.digests import digest_of
from hilbench.libraries import archives, downloads, elf
from hilbench.libraries.artifacts import Artifact
from hilbench.scenario.workload import Workload
from hilbench.workloads.platform import machine_of


@dataclass(frozen=True)
class Toolkit:
    runner: Path
    libraries: tuple[Path, ...]
    artifacts: tuple[Artifact, ...]  # that those of the libraries came from which the user did not name
    named: tuple[Path, ...]

    def provenance(self) -> dict[str, dict[str, str]]:
        """For the case's record: each download and each of the user's own files, with its SHA-256."""
        own = {path.name: {"sha256": digest_of(path)} for path in self.named}
        return own | downloads_record(self.artifacts)


def downloads_record(artifacts: Sequence[Artifact]) -> dict[str, dict[str, str]]:
    return {
        each.name: {"version": each.version, "sha256": downloads.archive_sha256(each)} for each in artifacts
    }


def named_libraries(workload: Workload, site: Site) -> list[Path]:
    """The shared libraries in `library`. Raises InputError where one does not suit the device."""
    libraries: list[Path] = []
    for path in workload.library:
        if not archives.is_aar(path):
            libraries.append(path)
        elif site.android:
            abi = site.run(["getprop", "ro.product.cpu.abi"]).stdout.strip()[:40]
            libraries += archives.libraries_in(path, abi)
        else:
            raise InputError(f"{path.name} is for Android: this device needs a .so file as `library`")
    machine = machine_of(site)
    for path in filter(None, (*libraries, workload.runner)):
        if not elf.is_for_hexagon(path):
            elf.require_fit(path, machine)
    return libraries


def toolkit_for(workload: Workload, artifacts: Sequence[Artifact], site: Site) -> Toolkit:
    """`artifacts` have to be in the cache. Raises InputError where something does not suit the device."""
    libraries = [
        *named_libraries(workload, site),
        *(path for each in artifacts for path in downloads.files(each)),
    ]
    loadable = next((path for path in libraries if not elf.is_for_hexagon(path)), None)
    if loadable is None:
        raise InputError("`library` has nothing for the device's CPU")
    runner = workload.runner or native.runner_for(loadable)
    return Toolkit(runner, tuple(libraries), tuple(artifacts), workload.library)
