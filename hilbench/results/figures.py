"""The table of figures. `expect`, pooling, the reports, `compare`, `history` and `tune` all read it.

To add a figure, store it in the case, as a field or as one of `Outcome.metrics`, and give it a row here.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median
from typing import Any, Literal

from hilbench.inputs import units
from hilbench.results.records import CaseResult, Latency
from hilbench.results.telemetry import ColumnKind

METRICS = "metrics."  # in front of the name of a runtime's own figure


@dataclass(frozen=True)
class Quantity:
    """The unit that a figure is stored in. `spellings` has the units that a bound may be written in."""

    symbol: str
    spellings: Mapping[str, float]
    suffix: str = ""  # ends the name of a CSV column, or of a runtime's metric
    format: Callable[[float], str] = units.format_ms


TIME = Quantity("ms", {unit: seconds * 1e3 for unit, seconds in units.SECONDS.items()}, "_ms")
RATE = Quantity("/s", {"/s": 1.0, "fps": 1.0, "hz": 1.0}, "_per_s")
MEMORY = Quantity("MB", units.MEGABYTES, "_mb")
ENERGY = Quantity("mJ", {"uj": 1e-3, "mj": 1.0, "j": 1e3}, "_mj")
POWER = Quantity("W", {"mw": 1e-3, "w": 1.0}, "_w")
TEMPERATURE = Quantity("C", units.CELSIUS, "_c")
SHARE = Quantity("", {"%": 0.01}, format="{:.4g}".format)
NUMBER = Quantity("", {"x": 1.0}, format="{:.4g}".format)
RATIO = Quantity("", {"x": 1.0}, format="{:.2f}".format)


@dataclass(frozen=True)
class Figure:
    name: str  # under `expect`, and for `tune --for`
    label: str
    quantity: Quantity
    better: Literal["lower", "higher"] | None  # None where neither is
    path: str = ""  # the field of the case that stores it
    pool: Callable[[Sequence[float]], float] | None = None  # over rounds; None is not pooled by its value
    derive: Callable[[CaseResult], float | None] | None = None  # where `path` alone does not give it
    column: str = ""  # in the CSV, if not the name and the quantity's suffix
    noisy: bool = True  # a second measurement gives another value
    per_call: bool = False  # it grows with the batch
    stdev: str | None = None  # a figure with its standard deviation, which lets it stand in for latency

    def of(self, case: CaseResult) -> float | None:
        """None where it was not observed, or not reliably."""
        return self.derive(case) if self.derive else self.stored_in(case)

    def stored_in(self, case: CaseResult) -> float | None:
        value: Any = case
        for key in self._keys:
            value = value.get(key) if isinstance(value, dict) else getattr(value, key, None)
            if value is None:
                return None
        return value if isinstance(value, int | float) else None

    @cached_property
    def _keys(self) -> list[str]:
        """A runtime's metric may have dots in its name."""
        return self.path.split(".", 1 if self.path.startswith(METRICS) else -1)

    def percentile_in(self, case: CaseResult) -> tuple[Latency, str] | None:
        """For a percentile, the times that it is of, and its name among their fields."""
        *record, name = self.path.split(".")
        if self not in (*PERCENTILES, *FIRST_TOKEN, *NEXT_TOKEN):
            return None
        times: Any = case
        for key in record:
            times = getattr(times, key, None)
        return (times, name) if times else None

    def replaced_in(self, case: CaseResult, value: float) -> CaseResult:
        name, _, key = self.path.partition(".")
        new: Any = value
        if key:
            old = getattr(case, name)
            new = old | {key: value} if isinstance(old, dict) else old.model_copy(update={key: value})
        return case.model_copy(update={name: new})

    def spelt(self, value: float) -> str:
        return self.with_unit(self.quantity.format(value))

    def with_unit(self, number: str) -> str:
        return f"{number} {self.quantity.symbol}".replace(" /", "/").strip()

    @property
    def heading(self) -> str:
        return f"{self.label} {self.quantity.symbol}".strip()

    @property
    def csv_column(self) -> str:
        return self.column or self.name.removesuffix(self.quantity.suffix) + self.quantity.suffix


def _latency(name: str, label: str) -> Figure:
    """Rounds pool their samples, not these."""
    return Figure(name, label, TIME, "lower", f"latency_ms.{name}", per_call=True)


def _token_time(token: str, name: str) -> Figure:
    label = f"{token} token {name.upper()}"
    return Figure(f"{token}_token_{name}", label, TIME, "lower", f"tokens.{token}_ms.{name}")


def _output(
    name: str, key: str, quantity: Quantity, better: Literal["lower", "higher"] | None = "higher"
) -> Figure:
    return Figure(name, key, quantity, better, f"accuracy.{key}", noisy=False)


def _metric(
    name: str,
    label: str,
    quantity: Quantity,
    better: Literal["lower", "higher"] | None,
    pool: Callable[[Sequence[float]], float] = fmean,
    stdev: str | None = None,
) -> Figure:
    key = METRICS + name
    return Figure(key, label, quantity, better, key, pool, column=key, stdev=stdev and METRICS + stdev)


def _per_item_ms(case: CaseResult) -> float | None:
    return case.latency_per_item_ms.typical if case.latency_per_item_ms else None


def _cold_start_ms(case: CaseResult) -> float | None:
    start = case.cold_startup_ms or case.startup_ms
    return None if start.init is None or start.first is None else start.init + start.first


def _energy_mj(case: CaseResult) -> float | None:
    return case.energy.per_inference_mj if case.energy and case.energy.reliable else None


def _token_energy_mj(case: CaseResult) -> float | None:
    return case.energy.per_token_mj if case.energy and case.energy.reliable else None


def _power_w(case: CaseResult) -> float | None:
    return case.energy.mean_w if case.energy and case.energy.reliable else None


def _hottest_c(case: CaseResult) -> float | None:
    return max((seen["max"] for seen in ColumnKind.TEMPERATURE.among(case.telemetry).values()), default=None)


# fmt: off
PERCENTILES = (_latency("p50", "P50"), _latency("p95", "P95"), _latency("p99", "P99"))
LATENCY = (*PERCENTILES, _latency("min", "min"), _latency("mean", "mean"), _latency("max", "max"))

# The reports list these after the latency, in this order, with the runtime's own after `per_item`.
LISTED = (
    Figure("per_item", "per item", TIME, "lower", derive=_per_item_ms),
    Figure("real_time_factor", "real-time factor", NUMBER, "lower", "real_time_factor"),
    _output("score", "score", NUMBER),
    _output("max_error", "max_error", NUMBER, "lower"),
    _output("cosine", "cosine", SHARE),
    _output("top_k_agreement", "top_k_agreement", SHARE),
    _output("non_finite", "non_finite", NUMBER, "lower"),
    _output("accuracy", "label_accuracy", SHARE),
    _output("reference_accuracy", "reference_label_accuracy", SHARE, None),
    Figure("predicted_prefill", "predicted prefill", RATE, None, "prediction.tokens.prefill_per_s", noisy=False),
    Figure("predicted_decode", "predicted decode", RATE, None, "prediction.tokens.decode_per_s", noisy=False),
    Figure("predicted", "predicted", TIME, None, "prediction.latency_ms", noisy=False),
    Figure("model_ratio", "ratio", RATIO, "lower", "prediction.ratio", noisy=False),
    Figure("init", "load", TIME, "lower", "startup_ms.init", median),
    Figure("first", "first call", TIME, "lower", "startup_ms.first", median),
    Figure("cold_init", "cold load", TIME, "lower", "cold_startup_ms.init"),
    Figure("cold_first", "cold first call", TIME, "lower", "cold_startup_ms.first"),
    Figure("memory", "peak memory", MEMORY, "lower", "peak_memory_mb", max, column="peak_memory_mb", noisy=False),
    Figure("energy", "energy", ENERGY, "lower", "energy.per_inference_mj", median, _energy_mj, per_call=True),
)

# The reports say these in a form of their own, or only in the CSV.
_UNLISTED = (
    Figure("throughput", "throughput", RATE, "higher", "throughput_per_s"),
    Figure("cold_start", "cold start", TIME, "lower", derive=_cold_start_ms),
    Figure("achieved_rate", "achieved rate", RATE, "higher", "pacing.achieved_hz", fmean),
    Figure("deadline_misses", "misses", NUMBER, "lower", "pacing.misses", sum),
    Figure("longest_streak", "misses in a row", NUMBER, "lower", "pacing.longest_streak", max),
    Figure("power", "power", POWER, "lower", "energy.mean_w", median, _power_w),
    Figure("temperature", "temperature", TEMPERATURE, "lower", derive=_hottest_c),
    Figure("delegated_share", "delegated share", SHARE, "higher", "placement.delegated_share", noisy=False),
)

# Of a case that generates. Rounds pool their tokens, and only the energy by its value.
FIRST_TOKEN = tuple(_token_time("first", each.name) for each in PERCENTILES)
NEXT_TOKEN = tuple(_token_time("next", each.name) for each in PERCENTILES)
GENERATION = (
    *FIRST_TOKEN,
    *NEXT_TOKEN,
    Figure("prefill_per_s", "prefill", RATE, "higher", "tokens.prefill_per_s"),
    Figure("decode_per_s", "decode", RATE, "higher", "tokens.decode_per_s"),
    Figure("token_energy", "energy per token", ENERGY, "lower", "energy.per_token_mj", median, _token_energy_mj),
)

# A runtime's own. One without a row goes by the end of its name; see `figure_named`.
_RUNTIMES_OWN = (
    _metric("tokens_per_s", "tokens", RATE, "higher", stdev="tokens_per_s_stdev"),
    _metric("tokens_per_s_stdev", "stdev of tokens", RATE, "lower"),
    _metric("missed_polls", "missed polls", NUMBER, "lower", sum),
    _metric("memory_growth_mb", "memory growth", MEMORY, "lower", max),
)
# fmt: on

COMMON = (*LATENCY, *LISTED, *_UNLISTED, *GENERATION)  # those that a case of any runtime can have
FIGURES = {figure.name: figure for figure in (*COMMON, *_RUNTIMES_OWN)}

# A figure that is nested in a case's JSON may be named by its path there, such as `tokens.next_ms.p99`.
NAMES_BY_PATH = {
    path: figure.name
    for figure in COMMON
    for path in (figure.path, figure.path.removeprefix("tokens."))
    if "." in path
}

_UNKNOWN = Quantity("", RATE.spellings)


def figure_named(name: str) -> Figure:
    """Any name without a row is a runtime's metric: `rpc_ms` is a time, and `frames_per_s` a rate."""
    key = name.removeprefix(METRICS)
    if row := FIGURES.get(NAMES_BY_PATH.get(name, name)) or FIGURES.get(METRICS + key):
        return row
    for quantity in (TIME, RATE, MEMORY, ENERGY, POWER, TEMPERATURE):
        if key.endswith(quantity.suffix):
            label = key.removesuffix(quantity.suffix).replace("_", " ")
            return _metric(key, label, quantity, "higher" if quantity is RATE else "lower")
    return _metric(key, key, _UNKNOWN, None)


def metrics_of(cases: Iterable[CaseResult]) -> list[Figure]:
    """The runtimes' own figures that any of these cases has."""
    return [figure_named(METRICS + name) for name in dict.fromkeys(n for case in cases for n in case.metrics)]


def observed(case: CaseResult) -> dict[str, float]:
    """Every figure that the case has, by name."""
    figures = (*COMMON, *metrics_of([case]))
    return {figure.name: value for figure in figures if (value := figure.of(case)) is not None}


def by_stream(case: CaseResult) -> list[tuple[str | None, CaseResult]]:
    """Each stream's name, and the case with that stream's figures. A lone workload has no name."""
    if not case.streams:
        return [(None, case)]
    leads_only: dict[str, Any] = {"latency_per_item_ms": None, "metrics": {}}
    return [
        (stream.name, case.model_copy(update=dict(stream) | {"name": case.name} | (leads_only if at else {})))
        for at, stream in enumerate(case.streams)
    ]
