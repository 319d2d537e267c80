"""Finding a build of llama.cpp: one that a scenario names on the host, or one that is installed on the device."""

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from hilbench.device.site import Site
from hilbench.errors import InputError
from hilbench.inputs.digests import digest_of
from hilbench.scenario.workload import Workload
from hilbench.workloads.errands import run_once, with_env
from hilbench.workloads.llama import published

LIBRARY = "libllama.so"
_LIBRARY = re.compile(r"libllama\.so(\.\d+)?")
# Its own files, and those of the compiler that a build for Android brings along.
_PART = re.compile(r"lib(llama|ggml[\w.-]*?|omp|c\+\+_shared)\.so(\.\d+)?")
_FOLDERS = (".", "lib", "lib64", "bin", "../lib", "../lib64")  # from a program's folder, or a build's

# In order: LD_LIBRARY_PATH, beside its programs, in llama-cpp-python, and among the system's libraries.
_SEARCH = """
exec 2>/dev/null
look_in() {
  for folder in "$@"; do for library in "$folder"/libllama.so "$folder"/libllama.so.[0-9]; do
    [ -f "$library" ] && echo "$(cd "$folder" && pwd)/${library##*/}" && exit
  done; done
}
IFS=:; look_in $LD_LIBRARY_PATH; unset IFS
for name in llama-bench llama-cli llama-server; do
  program=$(command -v "$name") && program=$(readlink -f "$program") &&
    look_in "${program%/*}" "${program%/*}/../lib" "${program%/*}/../lib64"
done
[ -n "$1" ] && package=$("$1" -c 'import importlib.util as u; print(u.find_spec("llama_cpp").origin)') &&
  look_in "${package%/*}/lib"
look_in /usr/local/lib /usr/lib /usr/lib64 /usr/lib/*-linux-gnu* /usr/lib/*-linux-gnu*/llama
"""


@dataclass(frozen=True)
class InstalledBuild:
    """One that is loaded where it lies on the device."""

    library: str

    @property
    def backend_folders(self) -> list[str]:
        """An installation keeps ggml's plug-ins beside the library, or beside the programs."""
        folder = posixpath.dirname(self.library)
        return [folder, posixpath.join(posixpath.dirname(folder), "bin")]


def installed(workload: Workload, site: Site) -> InstalledBuild | None:
    """The device's own build. One that the scenario names counts if the device has it too, as `local` does."""
    if workload.versions:
        return None
    if library := named_library(workload):
        is_there = sha256(str(library), site) == digest_of(library)
        return InstalledBuild(str(library)) if is_there else None
    found = run_once(
        site, with_env(workload.env, "sh", "-c", _SEARCH, "sh", site.python or "")
    ).stdout.strip()
    return InstalledBuild(found) if found.startswith("/") else None


def benchmark_of(build: InstalledBuild, site: Site) -> str | None:
    """The `llama-bench` that came with it."""
    programs = (posixpath.join(folder, "llama-bench") for folder in build.backend_folders)
    return next((path for path in programs if run_once(site, ("test", "-x", path)).status == 0), None)


def sha256(device_path: str, site: Site) -> str:
    return run_once(site, ("sh", "-c", 'sha256sum <"$1"', "sh", device_path)).stdout[:64].strip()


def named_library(workload: Workload) -> Path | None:
    """`library` is libllama or a build's folder, and `program` any of a build's programs."""
    named = workload.program or next(iter(workload.library), None)
    if named is None or _LIBRARY.match(named.name):
        return named
    start = named if named.is_dir() else named.resolve().parent
    for folder in _FOLDERS if workload.program or named.is_dir() else ():
        if found := [path for path in _parts_in((start / folder).resolve()) if _LIBRARY.fullmatch(path.name)]:
            return found[0]
    if workload.program:
        raise InputError(f"there is no {LIBRARY} beside {named}: build with -DBUILD_SHARED_LIBS=ON")
    raise InputError(f"{named} is neither {LIBRARY} nor the folder of an unpacked build that has it")


def files_to_push(library: Path) -> tuple[Path, ...]:
    """`library` first."""
    others = [path for path in _parts_in(library.parent) if not _LIBRARY.fullmatch(path.name)]
    plug_ins = [path for path in _parts_in(library.parent.parent / "bin") if library.parent.name != "bin"]
    by_name = {path.name: path for path in (*plug_ins, *others)}
    return (library, *published.libraries_for(library, *by_name.values()))


def _parts_in(folder: Path) -> list[Path]:
    """Where a library has a numbered name, that is the one that the others link."""
    parts = [path for path in sorted(folder.glob("lib*")) if _PART.fullmatch(path.name) and path.is_file()]
    return [path for path in parts if not any(other.stem == path.name for other in parts)]
