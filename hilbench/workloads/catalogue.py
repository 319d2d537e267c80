"""Everything that the runtimes would download for a kind of device, and which of it a file at hand is."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hilbench.errors import InputError
from hilbench.inputs.digests import digest_of
from hilbench.libraries import downloads
from hilbench.libraries.artifacts import Artifact, UnpublishedError, all_overridden
from hilbench.libraries.platforms import Platform
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import UNITS
from hilbench.workloads.base import Runtime

_NAME_AND_VERSION = re.compile(r"([A-Za-z][\w-]{0,60}?)-(\d{1,9}(?:\.\d{1,9}){0,4})")


@dataclass(frozen=True)
class Need:
    """One backend of one runtime, on one kind of device."""

    runtime: Runtime
    backend: str
    platform: Platform

    def artifacts(self, versions: Mapping[str, str]) -> list[Artifact]:
        """The runtime applies those of `versions` that are its own, since one may bring others along."""
        own = {name: version for name, version in versions.items() if self._takes(name, version)}
        return self._published(own)

    def _takes(self, name: str, version: str) -> bool:
        try:
            self._published({name: version})
        except InputError as error:
            return isinstance(error, UnpublishedError)
        return True

    def _published(self, versions: dict[str, str]) -> list[Artifact]:
        workload = Workload(runtime=self.runtime.name, backend=self.backend, versions=versions)
        return self.runtime.published(workload, self.platform)


@dataclass
class Catalogue:
    artifacts: list[Artifact] = field(default_factory=list)
    unpublished: dict[Need, str] = field(default_factory=dict)  # with the reason


def has_downloads(runtime: Runtime) -> bool:
    return "versions" in runtime.keys


def has_backend(runtime: Runtime, backend: str) -> bool:
    """For a unit, `published` gives the answer and its reason."""
    # With `versions`, a runtime answers for its downloads and not for its Python package.
    asked = Workload(runtime=runtime.name).model_copy(update={"backend": backend, "versions": {"any": "1"}})
    return backend in UNITS or all(key != "backend" for key, _ in runtime.problems(asked))


def catalogue(needs: Sequence[Need], versions: Mapping[str, str]) -> Catalogue:
    found = Catalogue()
    for need in needs:
        try:
            found.artifacts += [each for each in need.artifacts(versions) if each not in found.artifacts]
        except UnpublishedError as error:
            found.unpublished[need] = str(error)
    found.artifacts = all_overridden(found.artifacts, versions)
    return found


def supply(file: Path, needs: Sequence[Need]) -> Artifact:
    """Put `file` into the cache, as what its digest or else its name says that it is."""
    candidates, refusals = list(dict.fromkeys(_candidates(file, needs))), []
    pinned = {each.path for each in candidates if each.sha256}  # one runtime's pin holds for the others too
    for artifact in (each for each in candidates if each.sha256 or each.path not in pinned):
        try:
            downloads.supply(artifact, file)
        except InputError as error:
            refusals.append(error)
        else:
            return artifact
    if refusals:
        raise refusals[0]
    names = sorted({each.file_name for each in catalogue(needs, {}).artifacts})
    raise InputError(
        f"{file} is none of the archives that hilbench downloads, by its SHA-256 or its name. "
        f"Those are, in any version: {', '.join(names) or 'none'}"
    )


def _candidates(file: Path, needs: Sequence[Need]) -> Iterator[Artifact]:
    """There may be several: one archive serves several ABIs, and two publishers use the same file name."""
    known = catalogue(needs, {}).artifacts
    yield from (each for each in known if each.sha256 == digest_of(file))
    guesses = {(each.name, version) for each in known if (version := each.version_in(file.name))}
    if match := _NAME_AND_VERSION.match(file.name):  # some are used only where `versions` names them
        guesses.add((match[1].lower().replace("_", "-"), match[2]))
    for name, version in sorted(guesses):
        for need in needs:
            with contextlib.suppress(UnpublishedError):
                artifacts = need.artifacts({name: version})
                yield from (each for each in artifacts if each.version_in(file.name) == each.version)
