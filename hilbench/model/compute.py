"""The `compute:` part of a device profile: what each unit and the memory can do at their top clocks."""

from functools import cache
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from hilbench.errors import InputError
from hilbench.formats.graph import GraphLayer
from hilbench.formats.graph.kinds import Kind, plain_name
from hilbench.inputs import shipped
from hilbench.inputs.document import Document, load_document
from hilbench.inputs.schema import Count, Listed, Lower, Schema, check_format, lower_keys, validate
from hilbench.model.corrections import Corrections
from hilbench.model.terms import Term
from hilbench.vocabulary import UNITS, Precision, Unit

FORMAT = 1
DIGEST_LENGTH = 12
PRIOR_PATH = Path(__file__).with_name("prior.yaml")


def _one_name(text: str) -> str:
    if "," in text:
        raise ValueError(f"'{text}' is not one operator's name. Write a list, as [Reduction, LayerNorm]")
    return text


Positive = Annotated[float, Field(ge=1e-9, le=1e9)]
NonNegative = Annotated[float, Field(ge=0, le=1e9)]
Size = Annotated[Count, Field(ge=1, le=1_000_000)]
Kinds = Annotated[tuple[Annotated[Kind, Lower], ...], Listed]
Operators = Annotated[tuple[Annotated[str, AfterValidator(_one_name)], ...], Listed]
AnyCase = BeforeValidator(lower_keys)


class Calibration(Schema):
    """How a unit's figures were fitted. The error is the median, with each network left out in turn.

    Nine in ten errors were within `spread_percent`. `models` are the starts of the fitted files' SHA-256s, and
    `kernels` what those networks were made of.
    """

    networks: Size
    error_percent: NonNegative | None = None
    emulated: bool = False
    spread_percent: Annotated[dict[Precision, NonNegative], AnyCase] = Field(default_factory=dict)
    runtime: str | None = None
    version: str | None = None  # of the runtime
    threads: Size | None = None
    probes: Size | None = None
    models: Annotated[tuple[str, ...], Listed] = ()
    kernels: Annotated[tuple[str, ...], Listed] = ()

    def spread_for(self, precision: str) -> float | None:
        """A precision that was not checked gets the widest."""
        spreads: dict[str, float] = {str(name): spread for name, spread in self.spread_percent.items()}
        return spreads.get(precision, max(spreads.values(), default=None))

    def was_fitted_to(self, sha256: str) -> bool:
        return sha256[:DIGEST_LENGTH] in self.models


class UnitProfile(Schema):
    """Efficiencies that are not given are those of the prior."""

    gflops: Annotated[dict[Precision, Positive], AnyCase, Field(min_length=1)]
    gbps: Positive
    dispatch_us: NonNegative = 0.0
    wake_us: NonNegative = 0.0
    call_us: NonNegative = 0.0
    readback_gbps: Positive | None = None
    efficiency: Annotated[dict[Term, Positive], AnyCase] = Field(default_factory=dict)
    cores: Size = 1
    lanes: Size = 4
    cache_mb: NonNegative = 0.0
    warp: Size | None = None
    workgroup: Size = 64
    layout: str = "nhwc"
    unsupported: Kinds = ()
    unsupported_operators: Operators = ()
    supported_operators: Operators = ()
    nnapi_unsupported: Kinds = ()
    dynamic_slowdown: Annotated[float, Field(ge=1, le=1e6)] = 1.0
    compile_ms_per_kernel: NonNegative = 0.0
    cached_ms_per_kernel: NonNegative = 0.0
    watts: NonNegative = 0.0
    clock_exponent: Annotated[float, Field(ge=0, le=4)] = 1.0
    calibration: Calibration | None = None
    fuses: Annotated[tuple[Annotated[str, Lower], ...], Listed] | None = None
    corrections: Corrections | None = None

    @property
    def is_calibrated(self) -> bool:
        return self.calibration is not None and not self.calibration.emulated

    def takes(self, layer: GraphLayer) -> bool:
        """For an accelerator. The CPU takes everything."""
        op = plain_name(layer.op)
        if op in map(plain_name, self.unsupported_operators):
            return False
        is_listed = op in map(plain_name, self.supported_operators)
        return is_listed or layer.kind not in ("input", "custom", *self.unsupported)


class Memory(Schema):
    """`llc_mb` is the last-level cache that the units share."""

    gbps: Positive
    usable: Annotated[float, Field(ge=0.01, le=1)] = 0.7
    llc_mb: NonNegative = 0.0
    llc_speedup: Annotated[float, Field(ge=1, le=1e6)] = 10.0
    watts: NonNegative = 0.0

    @property
    def usable_gbps(self) -> float:
        return self.gbps * self.usable


class SocCosts(Schema):
    memory: Memory
    units: Annotated[dict[Unit, UnitProfile], AnyCase]
    nnapi_call_us: NonNegative = 250.0

    @field_validator("units")
    @classmethod
    def _has_a_cpu(cls, units: dict[Unit, UnitProfile]) -> dict[Unit, UnitProfile]:
        if "cpu" not in units:
            raise ValueError("needs a cpu, which runs whatever the other units cannot")
        return {name: units[name] for name in UNITS if name in units}


class Compute(SocCosts):
    """`runtimes` has the costs that hold for one runtime alone. They replace the general ones for its models."""

    runtimes: Annotated[dict[str, SocCosts], AnyCase] = Field(default_factory=dict)

    def for_runtime(self, runtime: str | None) -> "Compute":
        own = self.runtimes.get(runtime or "")
        return Compute.model_construct(**dict(own)) if own else self

    @property
    def probed_units(self) -> list[UnitProfile]:
        """Those that `hilbench calibrate` has timed."""
        units = (unit for costs in self.runtimes.values() for unit in costs.units.values())
        return [unit for unit in units if unit.calibration and unit.calibration.probes]

    def with_runtime(self, runtime: str, costs: "Compute") -> "Compute":
        own = SocCosts(memory=costs.memory, units=costs.units, nnapi_call_us=costs.nnapi_call_us)
        return self.model_copy(update={"runtimes": self.runtimes | {runtime: own}})

    def with_unit(self, name: Unit, **changes: object) -> "Compute":
        return self.model_copy(
            update={"units": self.units | {name: self.units[name].model_copy(update=changes)}}
        )


@cache
def prior() -> Compute:
    """A typical SoC: where a fit starts from, and the efficiencies of a profile that states none."""
    return load_compute(PRIOR_PATH)


def load_compute(name_or_path: str | Path) -> Compute:
    document = load_document(shipped.find("devices", name_or_path))
    compute = compute_in(document)
    if compute is None:
        raise document.error(
            (), "the profile has no `compute:`. Make one with `hilbench calibrate` or `hilbench model fit`"
        )
    return compute


class _BlockDumper(yaml.SafeDumper):
    """Writes a text of several lines as those lines."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def dump_compute(compute: Compute, name: str, soc: str | None = None) -> str:
    """The text of a file that `load_compute` reads."""
    section = compute.model_dump(mode="json", exclude_defaults=True)
    profile = {"format": FORMAT, "name": name, **({"soc": soc} if soc else {}), "compute": section}
    return yaml.dump(profile, Dumper=_BlockDumper, sort_keys=False, default_flow_style=None, width=100)


def check_replaceable(path: Path) -> None:
    """A dump may replace an earlier one, but no file that holds more, such as a device's whole profile."""
    if not (path.is_file() and path.stat().st_size):
        return
    try:
        data = load_document(path).data
    except InputError as error:
        raise InputError(
            f"{error}\nWhat it holds would be lost. Mend it, or write to another file"
        ) from error
    if isinstance(data, dict) and lower_keys(data).keys() <= {"format", "name", "soc", "compute"}:
        return
    raise InputError(
        f"{path} holds more than a `compute:` section, which would be lost. "
        "Write to another file; a device's profile can name it, as `compute: FILE`"
    )


def compute_in(document: Document) -> Compute | None:
    """A profile's `compute:`, which is written in place or names another file."""
    section = _section(document)
    if isinstance(section, str):
        path = document.folder / section.replace("\\", "/")
        if not path.is_file():
            raise document.error(("compute",), f"there is no file {path}")
        document = load_document(path)
        section = _section(document) or {}
    if section is None:
        return None
    return validate(Compute, section, document, lambda path: ("compute", *path))


def _section(document: Document) -> object:
    if not isinstance(document.data, dict):
        raise document.error((), "a profile is made of keys and values")
    check_format(document, FORMAT)
    return next((value for key, value in document.data.items() if key.lower() == "compute"), None)
