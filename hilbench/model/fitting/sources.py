"""Measurements from any mix of CSV files and run folders."""

from collections.abc import Iterable
from pathlib import Path

from hilbench.model.fitting.measurement import Measurements
from hilbench.model.fitting.runs import read_run
from hilbench.model.fitting.times import read_times


def read_measurements(sources: Iterable[Path]) -> Measurements:
    parts = [read_run(source) if source.is_dir() else read_times(source) for source in sources]
    return Measurements(
        [item for part in parts for item in part.usable],
        [reason for part in parts for reason in part.skipped],
    )
