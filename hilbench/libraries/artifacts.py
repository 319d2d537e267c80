"""A published archive of a runtime's libraries. Each runtime lists its own, in its `published.py`."""

import dataclasses
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from hilbench.errors import InputError

MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"
_VERSION_IN_A_NAME = r"([bv]?\d[\w.+-]{0,62})"


class UnpublishedError(InputError):
    """Nobody publishes libraries for this backend on this device."""


@dataclass(frozen=True)
class Maven:
    repository: str
    group: str
    artifact: str

    def path(self, version: str) -> str:
        return f"{self.group.replace('.', '/')}/{self.artifact}/{version}/{self.artifact}-{version}.aar"

    def url(self, version: str) -> str:
        return f"{self.repository.rstrip('/')}/{self.path(version)}"


@dataclass(frozen=True)
class Wheel:
    """Downloaded by pip, so its configuration chooses the index."""

    project: str
    platform: str  # a wheel's tag, such as android_23_arm64_v8a
    python: str = "3.12"  # a project may have a wheel for each Python, and a pin fits only one of them

    @property
    def stem(self) -> str:
        return re.sub(r"[-.]", "_", self.project)

    def path(self, version: str) -> str:
        return f"pypi/{self.project}/{self.stem}-{version}-{self.platform}.whl"


@dataclass(frozen=True)
class Release:
    """A file at an address of its own, in which `{version}` stands for the version."""

    address: str

    def path(self, version: str) -> str:
        parts = urlsplit(self.url(version))
        return f"{parts.hostname}{parts.path}"

    def url(self, version: str) -> str:
        return self.address.replace("{version}", version)


@dataclass(frozen=True)
class Licence:
    """One that the user has to accept before a download."""

    name: str
    terms: str  # where to read it


@dataclass(frozen=True)
class Artifact:
    name: str  # as a scenario's `versions` has it
    version: str
    source: Maven | Wheel | Release
    # Shell patterns for the paths in the archive that a case needs, in the order to load them.
    members: tuple[str, ...]
    size_mb: float | None = None
    sha256: str | None = None  # of the archive. Without it, the publisher's checksum counts.
    licence: Licence | None = None

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def path(self) -> str:
        """Where the archive is, in the cache's downloads and in a mirror."""
        return self.source.path(self.version)

    @property
    def file_name(self) -> str:
        return posixpath.basename(self.path)

    def version_in(self, file_name: str) -> str | None:
        """The version, if a file of that name is this archive in some version."""
        pattern = re.escape(self.at("VERSION").file_name).replace("VERSION", _VERSION_IN_A_NAME)
        if isinstance(self.source, Wheel):
            # Its real name also has Python's tags, and may have more platforms.
            stem, platform = (re.escape(part) for part in (self.source.stem, self.source.platform))
            pattern = rf"{stem}-(\d[\w.+]*)-(?:.*[-.])?{platform}(?:\..*)?\.whl"
        as_published = re.sub(r" ?\(\d+\)", "", file_name)  # a browser numbers a second copy
        if not (match := re.fullmatch(pattern, as_published, re.IGNORECASE)):
            return None
        return match[1] if match.groups() else self.version

    def at(self, version: str) -> "Artifact":
        """The pin and the size hold only for the version that they came with."""
        if version == self.version:
            return self
        return dataclasses.replace(self, version=version, sha256=None, size_mb=None)


def overridden(artifact: Artifact, versions: Mapping[str, str]) -> Artifact:
    return artifact.at(versions.get(artifact.name, artifact.version))


def all_overridden(
    artifacts: Sequence[Artifact], versions: Mapping[str, str], other_names: Sequence[str] = ()
) -> list[Artifact]:
    """With a scenario's `versions`, which may also have `other_names`: those of the runtime's other backends."""
    known = sorted({*(each.name for each in artifacts), *other_names})
    if strangers := sorted(set(versions) - set(known)):
        raise InputError(
            f"`versions` has the unknown library '{strangers[0]}'. Known here: {', '.join(known)}"
        )
    return [overridden(each, versions) for each in artifacts]
