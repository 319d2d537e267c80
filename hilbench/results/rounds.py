"""The finished rounds of a case that is not finished. They outlast a dropped link and a killed host."""

import contextlib
import io
import itertools
import os
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilbench.results.folder import masked_case, sync, write_atomically, writing
from hilbench.results.records import CaseResult, EarlierAttempt, Record
from hilbench.results.samples import SAMPLES, TELEMETRY
from hilbench.results.telemetry import Values
from hilbench.results.tokens import TOKENS, TokenTimes

_TABLES = (SAMPLES, TELEMETRY)


@dataclass(frozen=True)
class RoundResult:
    """The samples stay beside the result until the rounds are pooled."""

    result: CaseResult
    times_ms: Values
    service_ms: Values
    tokens: TokenTimes | None = None
    readings: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # as analysis/readings.py names them


@dataclass(frozen=True)
class CarriedOver:
    """What a case carries from one round to the next."""

    earlier_attempts: list[EarlierAttempt] = field(default_factory=list)
    restarts: list[int] = field(default_factory=list)  # the first round after each interruption
    telemetry_columns: list[str] = field(default_factory=list)  # a device that has come back may offer others


class _Checkpoint(Record):
    result: CaseResult
    history: CarriedOver
    table_bytes: dict[str, int]


@dataclass(frozen=True)
class KeptRounds:
    case_folder: Path

    @property
    def was_begun(self) -> bool:
        return any((self.case_folder / name).exists() for name in _TABLES)

    def holds(self, number: int) -> bool:
        return self._file(number).exists()

    def first(self) -> CaseResult | None:
        """It tells on which device, and with which files, the case was begun."""
        return next((each.result for _, each in self._intact()), None)

    def add(self, number: int, finished: RoundResult, history: CarriedOver) -> None:
        """Its rows reach the disk before the file that counts them."""
        tables = [*_TABLES, TOKENS] if finished.tokens else _TABLES
        with writing(self.case_folder):
            for name in tables:
                sync(self.case_folder / name)
        sizes = {name: self._size(name) for name in tables}
        result = masked_case(finished.result)
        record = _Checkpoint(result=result, history=history, table_bytes=sizes).model_dump_json()
        packed = io.BytesIO()
        np.savez(
            packed,
            record=record.encode(),
            times_ms=finished.times_ms,
            service_ms=finished.service_ms,
            tokens=finished.tokens.columns() if finished.tokens else [],
            reading_names=list(finished.readings),
            readings=list(finished.readings.values()),
        )
        write_atomically(self._file(number), packed.getvalue())

    def take_up(self) -> tuple[list[RoundResult], CarriedOver]:
        """The rounds up to the first that is missing or damaged. What came after them is removed."""
        intact = list(self._intact())
        self.clear(but=len(intact))
        if not intact:
            return [], CarriedOver()
        last = intact[-1][0]
        with writing(self.case_folder):
            for name in last.table_bytes.keys() & {*_TABLES, TOKENS}:
                os.truncate(self.case_folder / name, last.table_bytes[name])
        return [each for _, each in intact], last.history

    def clear(self, but: int = 0) -> None:
        """All but that many of the first."""
        with writing(self.case_folder):
            for file in set(self.case_folder.glob("round-*.npz")) - set(map(self._file, range(1, but + 1))):
                file.unlink()

    def _intact(self) -> Iterator[tuple[_Checkpoint, RoundResult]]:
        with contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            for number in itertools.count(1):
                with self._file(number).open("rb") as file, np.load(file) as stored:
                    record = _Checkpoint.model_validate_json(stored["record"].item())
                    if any(
                        self._size(name) < record.table_bytes[name]
                        for name in {*_TABLES, *record.table_bytes}
                    ):
                        return
                    tokens = TokenTimes(*stored["tokens"]) if record.result.tokens else None
                    names = map(str, stored.get("reading_names", ()))
                    readings = dict(zip(names, stored.get("readings", ()), strict=True))
                    times = stored["times_ms"], stored["service_ms"]
                    yield record, RoundResult(record.result, *times, tokens, readings)

    def _file(self, number: int) -> Path:
        return self.case_folder / f"round-{number}.npz"

    def _size(self, name: str) -> int:
        return (self.case_folder / name).stat().st_size
