"""The tokens of an attempt's requests, written to the case's folder as they come."""

import itertools
from collections import defaultdict
from pathlib import Path

from hilbench.protocol import Sample
from hilbench.results.folder import GrowingCsv, writing
from hilbench.results.spool import Spool
from hilbench.results.tokens import TOKEN_COLUMNS, TOKENS, TokenTimes

_LONGEST_PROMPT = 2**31 - 1


class TokenRecorder:
    def __init__(self, case_folder: Path, round_number: int, attempt: int) -> None:
        self._path, self._round, self._attempt = case_folder / TOKENS, round_number, attempt
        self._table: GrowingCsv | None = None
        self._measured: dict[int, Spool] = defaultdict(lambda: Spool("q", 6))
        if (round_number, attempt) == (1, 1):
            with writing(self._path):
                self._path.unlink(missing_ok=True)

    def add(self, stream: int, phase: str, request: Sample) -> None:
        if not (rows := _rows(request)):
            return
        self._table = self._table or GrowingCsv(self._path, list(TOKEN_COLUMNS), not self._path.exists())
        self._table.add((self._round, self._attempt, stream, phase, *row) for row in rows)
        for row in rows if phase == "measure" else ():
            self._measured[stream].add((self._round, *row))

    def measured(self, stream: int) -> TokenTimes | None:
        return TokenTimes(*self._measured[stream].columns()) if stream in self._measured else None

    def close(self) -> None:
        if self._table:
            self._table.close()


def _rows(request: Sample) -> list[tuple[int, ...]]:
    """None for times that are out of order, or outside their call."""
    generation, start_ns = request.generation, request.start_ns
    if generation is None or start_ns is None or not 0 <= generation.prompt_tokens <= _LONGEST_PROMPT:
        return []
    times_ns = [start_ns, *generation.ready_ns]
    if times_ns != sorted(times_ns) or start_ns < 0 or times_ns[-1] > start_ns + request.duration_ns:
        return []
    queued_ns = max(start_ns - (request.scheduled_ns or start_ns), 0)
    return [
        (generation.prompt_tokens, position, queued_ns if position == 1 else 0, since_ns, ready_ns - since_ns)
        for position, (since_ns, ready_ns) in enumerate(itertools.pairwise(times_ns), 1)
    ]
