"""A published archive of a runtime's libraries. Each runtime lists its own, in its `published.py`."""

from dataclasses import dataclass

from hilbench.errors import InputError


class UnpublishedError(InputError):
    """Nobody publishes libraries for this backend on this device."""


@dataclass(frozen=True)
class Maven:
    repository: str
    group: str
    artifact: str


@dataclass(frozen=True)
class Wheel:
    """Downloaded by pip, so its configuration chooses the index."""

    project: str
    platform: str  # a wheel's tag, such as android_23_arm64_v8a


@dataclass(frozen=True)
class Release:
    """A file at an address of its own, in which `{version}` stands for the version."""

    address: str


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
    members: tuple[
        str, ...
    ]  # patterns for the paths in the archive that a case needs, in the order to load them
    size_mb: float | None = None
    sha256: str | None = None  # of the archive. Without it, the publisher's checksum counts.
    licence: Licence | None = None
