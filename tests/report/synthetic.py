"""Run folders with chosen latencies, written as a real run writes them."""

import contextlib
import itertools
from datetime import UTC, datetime, timedelta

import numpy as np

from hilbench.analysis.stats import summarize
from hilbench.results.findings import status_of
from hilbench.results.folder import RunFolder, load_run, new_manifest
from hilbench.results.records import CaseResult, DeviceRecord

BOOT_NS = 10**12
PHONE = DeviceRecord(address="A1", model="Phone", soc="chip")
EMULATOR = DeviceRecord(address="emu:reference", emulated=True, model="Emulated", soc="reference")
COLUMNS = ["gpu.freq_hz", "temp.gpu.gpuss_c"]

_days = itertools.count()


def noisy(median_ms=10.0, n=1000, seed=0, noise=0.02):
    return median_ms * np.exp(np.random.default_rng(seed).normal(0, noise, n))


def case(times_ms=None, **fields):
    """One case for `write_run`. `fields` are CaseResult's."""
    times_ms = noisy() if times_ms is None else np.asarray(times_ms, dtype=float)
    usual = {"name": "net", "device": PHONE, "status": status_of(fields.get("findings", []))}
    return times_ms, usual | ({"latency_ms": summarize(times_ms)} if len(times_ms) else {}) | fields


def write_run(path, *cases, columns=COLUMNS, **manifest):
    """Each run is a day later than the last."""
    ids = [fields.get("id", f"case-{number}") for number, (_, fields) in enumerate(cases)]
    created = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=next(_days))
    facts = {"created": created.isoformat(), **manifest}
    folder = RunFolder.create(path, new_manifest("net", ids).model_copy(update=facts))
    for case_id, (times_ms, fields) in zip(ids, cases, strict=True):
        if len(times_ms):
            _write_tables(folder, case_id, times_ms, fields.get("rounds", 1), columns)
        folder.write_case(CaseResult(**fields | {"id": case_id}))
    return load_run(path)


def _write_tables(folder, case_id, times_ms, rounds, columns):
    """Rounds begin a day apart. The sampler reads ten times a second."""
    for number, own_ms in enumerate(np.array_split(times_ms, rounds), 1):
        durations = np.round(own_ms * 1e6).astype(int)
        starts = BOOT_NS + (number - 1) * 86400 * 10**9 + np.cumsum(durations) - durations
        with contextlib.closing(folder.samples_table(case_id, number)) as table:
            pairs = zip(starts.tolist(), durations.tolist(), strict=True)
            table.add((number, 1, 0, "measure", None, *pair) for pair in pairs)
        ticks = np.arange(starts[0], starts[-1] + 1, 10**8).tolist()
        with contextlib.closing(folder.telemetry_table(case_id, columns, number)) as table:
            table.add(
                (
                    number,
                    1,
                    tick,
                    *(40 + at % 50 / 10 if name.startswith("temp.") else 680_000_000 for name in columns),
                )
                for at, tick in enumerate(ticks)
            )
