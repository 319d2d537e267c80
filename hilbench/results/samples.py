"""A case's samples.csv and telemetry.csv as arrays. Only the last attempt of each round counts."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilbench.errors import InputError
from hilbench.inputs.text import MIB, read_bytes
from hilbench.results.folder import SAMPLE_COLUMNS, Run, RunFolder
from hilbench.results.records import CaseResult
from hilbench.results.telemetry import Mask, Telemetry, Values

MAX_BYTES = 4096 * MIB
ABSENT = -1  # in place of a time that was not taken

Integers = NDArray[np.int64]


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
        return Samples(*(getattr(self, field.name)[keep] for field in fields(self)))

    def measured(self, stream: int = 0) -> "Samples":
        return self.where(~self.is_warmup & (self.stream == stream))

    @property
    def has_timestamps(self) -> bool:
        return bool(len(self) and (self.start_ns != ABSENT).all())

    @property
    def latency_ms(self) -> Values:
        """A call that came on a schedule has waited since its scheduled time."""
        waited_ns = np.where(self.scheduled_ns == ABSENT, 0, self.start_ns - self.scheduled_ns)
        return (waited_ns + self.duration_ns) / 1e6


def read_samples(run: Run, case: CaseResult) -> Samples:
    """Empty where the program gave none."""
    path = RunFolder(run.path).case_folder(case.id) / "samples.csv"
    words = {b"warmup": b"1", b"measure": b"0"}
    columns = _read_columns(path, SAMPLE_COLUMNS, np.int64, b"%d" % ABSENT, words)
    if (columns["duration_ns"] < 0).any():
        raise InputError(f"{path} is damaged: a sample has no duration")
    times = (columns[name] for name in ("scheduled_ns", "start_ns", "duration_ns"))
    return Samples(columns["round"], columns["stream"], columns["phase"] == 1, *times)


def read_telemetry(run: Run, case: CaseResult) -> dict[int, Telemetry]:
    """By round, with times in seconds since the device booted."""
    path = RunFolder(run.path).case_folder(case.id) / "telemetry.csv"
    columns = _read_columns(path, ("round", "attempt", "time_ns"), np.float64, b"nan", {})
    rounds, _, time_ns = (columns.pop(name) for name in ("round", "attempt", "time_ns"))
    if not np.isfinite(rounds + time_ns).all():
        raise InputError(f"{path} is damaged: a row has no round or no time")
    order = np.argsort(time_ns, kind="stable")
    rows_by_round = {int(number): order[rounds[order] == number] for number in np.unique(rounds)}
    return {
        number: Telemetry(time_ns[rows] / 1e9, {name: values[rows] for name, values in columns.items()})
        for number, rows in rows_by_round.items()
    }


def _read_columns(
    path: Path, required: Sequence[str], dtype: type, blank: bytes, words: Mapping[bytes, bytes]
) -> dict[str, NDArray[Any]]:
    header, _, body = (read_bytes(path, MAX_BYTES) if path.exists() else b"").partition(b"\n")
    # A line without its end was cut off by a crash.
    body = body[: body.rfind(b"\n") + 1].replace(b"\r", b"")
    if not body.strip():
        return {name: np.empty(0, dtype) for name in required}
    # numpy's parser is ten times as fast as the csv module, but takes nothing but numbers.
    gap = (b",,", b",%b," % blank)
    for old, new in (*words.items(), gap, gap, (b",\n", b",%b\n" % blank)):
        body = body.replace(old, new)
    try:
        names = next(csv.reader([header.decode("utf-8-sig").strip()]))
        table: NDArray[Any] = np.loadtxt(io.BytesIO(body), dtype, comments=None, delimiter=",", ndmin=2)
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path} is damaged: {str(error).partition(';')[0]}") from error
    if len(names) != table.shape[1] or not set(required) <= set(names):
        raise InputError(
            f"{path} is damaged: its first line must name every column, with {', '.join(required)}"
        )
    counted = _of_last_attempts(table[:, names.index("round")], table[:, names.index("attempt")])
    return dict(zip(names, (table if counted.all() else table[counted]).T, strict=True))


def _of_last_attempts(rounds: NDArray[Any], attempts: NDArray[Any]) -> Mask:
    numbers, index = np.unique(rounds, return_inverse=True)
    last = np.zeros(len(numbers), attempts.dtype)
    np.fmax.at(last, index, attempts)
    counted: Mask = attempts == last[index]
    return counted
