"""A device profile: an SoC's nodes, tables and thermal constants, as data.

The emulator builds its tree from one, `inspect --save` writes one, and `nodes` tells discovery about a
board that it does not know.
"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from hilbench.inputs import shipped
from hilbench.inputs.document import Document
from hilbench.inputs.names import unknown
from hilbench.inputs.schema import (
    Celsius,
    Count,
    Listed,
    Lower,
    Schema,
    Word,
    check_format,
    lower_keys,
    validate,
)

FORMAT = 1

Kind = Literal["cpu", "gpu", "npu", "ddr", "other"]
Role = Literal["cpu", "gpu", "npu", "ddr", "soc", "skin", "battery", "other"]
Driver = Literal[
    "cpufreq",
    "devfreq",
    "kgsl",
    "bus_dcvs",
    "bandwidth",
    "pixel_mali",
    "exynos_mali",
    "xclipse",
    "bpmp",
    "gpufreq_v1",
    "gpufreq_v2",
    "none",
]

Feature = Literal[
    "battery",
    "inverted_current",
    "charger",
    "odpm",
    "ina3221",
    "ppm",
    "ged_ski",
    "lmh",
    "core_ctl",
    "pi_firmware",
    "npu_manager",
    "zones_need_root",
    "secure_lock_screen",
]

# What a profile takes from the one that it is `like`, unless it says otherwise.
_INHERITED = ("kernel", "properties", "services", "features", "commands", "files", "clocks", "thermal")

NodePath = Annotated[str, Field(pattern=r"^/[^\n]+$")]
Megahertz = Annotated[float, Field(ge=0.001, le=1e6)]
Positive = Annotated[float, Field(ge=1e-6, le=1e6)]


class ClockSpec(Schema):
    """One emulated clock. `node` is its folder's name, and `steps_mhz` is in the order that it lists them."""

    name: Word
    kind: Annotated[Kind, Lower]
    driver: Annotated[Driver, Lower]
    node: Annotated[str, Field(pattern=r"^[^/\n]*$")] = ""
    steps_mhz: Annotated[tuple[Megahertz, ...], Field(min_length=1, max_length=512)]
    boost_mhz: tuple[Megahertz, ...] = ()
    cpus: tuple[Annotated[Count, Field(ge=0, le=1023)], ...] = ()
    governors: Annotated[tuple[str, ...], Field(min_length=1)] = (
        "simple_ondemand",
        "performance",
        "powersave",
    )
    kernel_driver: str | None = None
    khz: bool = False
    load: bool = False
    offline: bool = False
    decoy_of: Word | None = None
    watts: Annotated[float, Field(ge=0, le=1e3)] = 1.0
    c_per_w: Annotated[float, Field(ge=0, le=1e3)] = 6.0
    work_per_cycle: Positive = 1.0  # of a core, against the fastest cluster's

    @model_validator(mode="after")
    def _a_cluster_has_cpus(self) -> Self:
        if self.driver == "cpufreq" and not self.cpus:
            raise ValueError("a cpufreq clock needs `cpus`")
        return self


class Zone(Schema):
    """A thermal zone that follows a clock's die, the `skin` or the `battery`; or a constant; or unreadable."""

    type: str
    follows: Word | None = None
    reads: str | None = None
    whole_degrees: bool = False


class Trip(Schema):
    """Above `at`, `limits` lose a step on every poll; they regain one below `at - hysteresis`."""

    follows: Word
    at: Celsius
    hysteresis: Celsius = 2.0
    limits: Annotated[tuple[Word, ...], Listed]
    by: Annotated[Literal["cooling", "lmh", "firmware", "daemon"], Lower] = "cooling"


class Thermal(Schema):
    ambient: Celsius = 25.0
    idle_watts: Annotated[float, Field(ge=0, le=1e3)] = 0.5
    skin_c_per_w: Positive = 4.0
    skin_tau_s: Positive = 150.0
    die_tau_s: Positive = 4.0
    zones: tuple[Zone, ...] = ()
    trips: tuple[Trip, ...] = ()


class NamedClock(Schema):
    """A clock that discovery does not know. `min` and `max` must read back what was written to them."""

    name: Word
    kind: Annotated[Kind, Lower] = "other"
    steps: NodePath
    current: NodePath | None = None
    min: NodePath
    max: NodePath
    unit: Annotated[Literal["hz", "khz", "mhz"], Lower] = "hz"


class NamedNodes(Schema):
    clocks: tuple[NamedClock, ...] = ()
    sensors: dict[str, Annotated[Role, Lower]] = Field(default_factory=dict)


class Profile(Schema):
    format: Count = FORMAT
    name: str
    description: str = ""
    soc: Annotated[tuple[str, ...], Listed] = ()
    compute: Any = None  # read by hilbench.model
    nodes: NamedNodes = NamedNodes()

    kernel: Annotated[str, Field(pattern=r"^\d+\.\d+")] = "6.1.0"
    like: Word | None = None  # a shipped profile
    root: bool = True
    # Patterns of what SELinux lets the shell read besides AOSP's own. Without this key, nothing is denied.
    shell_may_read: tuple[NodePath, ...] | None = None
    properties: dict[str, str] = Field(default_factory=dict)
    services: tuple[str, ...] = ()
    features: Annotated[tuple[Feature, ...], Listed] = ()
    commands: dict[str, str] = Field(default_factory=dict)
    files: dict[NodePath, str] = Field(default_factory=dict)
    clocks: tuple[ClockSpec, ...] = ()
    thermal: Thermal = Thermal()
    noise: Annotated[float, Field(ge=0, le=1)] = 0.02

    @property
    def kernel_version(self) -> tuple[int, int]:
        major, minor = self.kernel.replace("-", ".").replace("+", ".").split(".")[:2]
        return int(major), int("".join(filter(str.isdecimal, minor)))

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        clocks = [clock.name for clock in self.clocks]
        if len(set(clocks)) < len(clocks):
            raise ValueError("two clocks have the same name")
        sources = [*clocks, "skin", "battery"]
        used = [(zone.follows, sources) for zone in self.thermal.zones]
        used += [(trip.follows, sources) for trip in self.thermal.trips]
        used += [(name, clocks) for trip in self.thermal.trips for name in trip.limits]
        used += [(clock.decoy_of, clocks) for clock in self.clocks]
        for name, known in used:
            if name and name not in known:
                raise ValueError(unknown("clock or sensor", name, known))
        return self


def profile_document(name_or_path: str | Path) -> Document:
    document = shipped.load("devices", name_or_path)
    own = lower_keys(document.data) if isinstance(document.data, dict) else {}
    if not isinstance(like := own.get("like"), str):
        return document
    if like.lower() not in shipped.names("devices"):
        raise document.error(("like",), unknown("shipped profile", like, shipped.names("devices")))
    base = profile_document(shipped.folder("devices") / f"{like.lower()}.yaml").data
    return replace(document, data={key: base[key] for key in _INHERITED if key in base} | own)


def profile_in(document: Document) -> Profile:
    check_format(document, FORMAT)
    return validate(Profile, document.data, document)


def load_profile(name_or_path: str | Path) -> Profile:
    return profile_in(profile_document(name_or_path))


def shipped_profile_for(soc: str | None) -> str | None:
    """The shipped profile that lists this SoC's name."""
    if not soc:
        return None
    for name in shipped.names("devices"):
        # Every run asks, and parsing them all would take a quarter of a second.
        is_mentioned = soc.lower() in shipped.find("devices", name).read_text(encoding="utf-8").lower()
        if is_mentioned and soc.lower() in (listed.lower() for listed in load_profile(name).soc):
            return name
    return None
