"""A case's samples.csv and telemetry.csv as arrays. Only the last attempt of each round counts."""

import csv
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hilbench.errors import InputError
from hilbench.inputs.text import MIB, read_pieces
from hilbench.protocol import Counters, Sample
from hilbench.results.records import CaseResult
from hilbench.results.telemetry import Mask, Telemetry, Values

if TYPE_CHECKING:
    from hilbench.results.folder import Run

SAMPLES, TELEMETRY = "samples.csv", "telemetry.csv"
MAX_BYTES = 4096 * MIB
ABSENT = -1  # in place of a time that was not taken

# Each column with the type that holds it. The narrow ones keep ten million samples in 300 MB.
SAMPLE_COLUMNS = {
    "round": np.int16,
    "attempt": np.int16,
    "stream": np.int8,
    "phase": np.bool_,
    "scheduled_ns": np.int64,
    "start_ns": np.int64,
    "duration_ns": np.int64,
}
PHASE_WORDS = {b"warmup": b"1", b"measure": b"0"}  # `phase` is read as whether it is the warm-up
COUNTER_COLUMNS = Counters._fields  # they may follow. They are for users' tools, and are not kept in memory.
TELEMETRY_COLUMNS = dict.fromkeys(("round", "attempt", "time_ns"), np.float64)  # before the device's own

Integers = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Samples:
    """One entry for each call, in the order of the file."""

    round: Integers
    stream: Integers
    is_warmup: Mask
    scheduled_ns: Integers
    start_ns: Integers
    duration_ns: Integers

    def __len__(self) -> int:
        return len(self.round)

    def where(self, keep: Mask) -> "Samples":
        return self if keep.all() else Samples(*(getattr(self, field.name)[keep] for field in fields(self)))

    def measured(self, stream: int = 0) -> "Samples":
        return self.where(~self.is_warmup & (self.stream == stream))

    @property
    def has_timestamps(self) -> bool:
        return bool(len(self) and (self.start_ns != ABSENT).all())

    @property
    def latency_ms(self) -> Values:
        """A call that came on a schedule has waited since its scheduled time."""
        latency_ns = self.start_ns - self.scheduled_ns  # in place from here on: there may be ten million
        latency_ns[self.scheduled_ns == ABSENT] = 0
        latency_ns += self.duration_ns
        return latency_ns / 1e6


def cells_of(call: Sample) -> tuple[int | None, ...]:
    """Its row from `scheduled_ns` on."""
    return (call.scheduled_ns, call.start_ns, call.duration_ns, *(call.counters or ()))


def was_measured(case: CaseResult) -> bool:
    return case.status in ("valid", "suspect")


def read_samples(run: "Run", case: CaseResult) -> Samples:
    """Empty where the program gave none."""
    return run.samples_at_hand.get(case.id) or checked_samples(run.case_folder(case) / SAMPLES, case)


def checked_samples(path: Path, case: CaseResult) -> Samples:
    """Raises unless they are the ones that the case's figures were taken from."""
    columns = read_columns(path, SAMPLE_COLUMNS, np.int64, b"%d" % ABSENT, PHASE_WORDS, keeps_others=False)
    samples = Samples(*(columns[name] for name in SAMPLE_COLUMNS if name != "attempt"))
    if (samples.duration_ns < 0).any():
        raise InputError(f"{path} is damaged: a sample has no duration")
    latencies = [each.latency_ms for each in case.streams] or [case.latency_ms]
    # A case that ended early has rows that no figure counts.
    for stream, latency in enumerate(latencies if was_measured(case) else ()):
        if latency.source not in ("samples", "launches"):
            continue
        times_ms = samples.latency_ms[~samples.is_warmup & (samples.stream == stream)]
        if len(times_ms) != latency.n:
            raise InputError(f"{path} is damaged: it has {len(times_ms)} of the case's {latency.n} samples")
        # The file has whole nanoseconds.
        if latency.mean and not math.isclose(times_ms.mean(), latency.mean, rel_tol=1e-9, abs_tol=1e-6):
            raise InputError(
                f"{path} is damaged: its mean is {times_ms.mean():.9g} ms, and the case's {latency.mean:.9g} ms"
            )
    return samples


def read_telemetry(run: "Run", case: CaseResult) -> dict[int, Telemetry]:
    """By round, with times in seconds since the device booted."""
    path = run.case_folder(case) / TELEMETRY
    columns = read_columns(path, TELEMETRY_COLUMNS, np.float64, b"nan", {})
    rounds, _, time_ns = (columns.pop(name) for name in TELEMETRY_COLUMNS)
    if not np.isfinite(rounds + time_ns).all():
        raise InputError(f"{path} is damaged: a row has no round or no time")
    order = np.argsort(time_ns, kind="stable")
    rows_by_round = {int(number): order[rounds[order] == number] for number in np.unique(rounds)}
    return {
        number: Telemetry(time_ns[rows] / 1e9, {name: values[rows] for name, values in columns.items()})
        for number, rows in rows_by_round.items()
    }


def read_columns(
    path: Path,
    required: Mapping[str, type],
    dtype: type,
    blank: bytes,
    words: Mapping[bytes, bytes],
    keeps_others: bool = True,
) -> dict[str, NDArray[Any]]:
    """Every cell is read as `dtype`, and a required column is kept as its own type."""
    cells = {name: bytearray() for name in required}  # these grow in place, where joining would copy
    gap, header = (b",,", b",%b," % blank), b""
    for lines in _whole_lines(path):
        if not header:
            header, _, lines = lines.partition(b"\n")
        if not lines.strip():
            continue
        # numpy's parser is ten times as fast as the csv module, but takes nothing but numbers.
        for old, new in (*words.items(), gap, gap, (b",\n", b",%b\n" % blank)):
            lines = lines.replace(old, new)
        try:
            names = next(csv.reader([header.decode("utf-8-sig").strip()]))
            rows = lines.decode("latin-1").split("\n")
            table: NDArray[Any] = np.loadtxt(rows, dtype, comments=None, delimiter=",", ndmin=2)
        except (ValueError, csv.Error) as error:
            raise InputError(f"{path} is damaged: {str(error).partition(' at row')[0]}") from error
        if len(names) != table.shape[1] or not set(required) <= set(names):
            raise InputError(
                f"{path} is damaged: its first line must name every column, with {', '.join(required)}"
            )
        for name, values in dict(zip(names, table.T, strict=True)).items():
            if keeps_others or name in required:
                cells.setdefault(name, bytearray()).extend(values.astype(required.get(name, dtype)).data)
    columns: dict[str, NDArray[Any]] = {
        name: np.frombuffer(cells.pop(name), required.get(name, dtype)) for name in list(cells)
    }
    counted = _of_last_attempts(columns["round"], columns["attempt"])
    return columns if counted.all() else {name: columns.pop(name)[counted] for name in list(columns)}


def _whole_lines(path: Path) -> Iterator[bytes]:
    """A few thousand at a time. A last line without its end was cut off by a crash."""
    rest = b""
    for piece in read_pieces(path, MAX_BYTES) if path.exists() else ():
        lines, end, rest = (rest + piece).rpartition(b"\n")
        if len(rest) > MIB:
            raise InputError(f"{path} is damaged: a line is longer than 1 MiB")
        yield lines.replace(b"\r", b"") + end


def _of_last_attempts(rounds: NDArray[Any], attempts: NDArray[Any]) -> Mask:
    counted = np.ones(len(rounds), bool)
    for number in set(rounds[attempts > 1].tolist()):
        own = rounds == number
        counted[own] = attempts[own] == attempts[own].max()
    return counted
