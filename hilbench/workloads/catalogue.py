"""Everything that the runtimes would download for a kind of device, and which of it a file at hand is."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hilbench.errors import InputError
from hilbench.inputs.digests import digest_of
from hilbench.libraries import downloads
from hilbench.libraries.artifacts import Artifact, UnpublishedError, all_overridden
from hilbench.libraries.platforms import Platform
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Runtime


@dataclass(frozen=True)
class Need:
    """One backend of one runtime, on one kind of device."""

    runtime: Runtime
    backend: str
    platform: Platform

    def artifacts(self, versions: Mapping[str, str]) -> list[Artifact]:
        """The runtime applies those of `versions` that are its own, since one may bring others along."""
        workload = Workload(runtime=self.runtime.name, backend=self.backend)
        usual = self.runtime.published(workload, self.platform)
        own = {each.name: versions[each.name] for each in usual if each.name in versions}
        return self.runtime.published(workload.model_copy(update={"versions": own}), self.platform)


@dataclass
class Catalogue:
    artifacts: list[Artifact] = field(default_factory=list)
    unpublished: dict[Need, str] = field(default_factory=dict)  # with the reason


def has_downloads(runtime: Runtime) -> bool:
    return "versions" in runtime.keys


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
    refusals = []
    for artifact in dict.fromkeys(_candidates(file, needs)):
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
    yield from (each for each in known if each.version_in(file.name) == each.version)
    for each in known:
        version = each.version_in(file.name)
        if version and version != each.version:
            path = each.at(version).path
            for need in needs:
                with contextlib.suppress(InputError):
                    yield from (other for other in need.artifacts({each.name: version}) if other.path == path)
