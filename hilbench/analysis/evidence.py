"""What was observed of a case: by one attempt on a device, or in a log. `result.py` draws the conclusions."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hilbench.analysis.readings import CountedCalls
from hilbench.analysis.timings import Timings
from hilbench.device.hardware import Hardware
from hilbench.device.sensors import Sensor
from hilbench.errors import DeviceError
from hilbench.results.records import Accuracy, Finding, LockRecord, Startup
from hilbench.results.telemetry import Mask, Telemetry, Values
from hilbench.results.tokens import TokenTimes
from hilbench.scenario.settings import Load
from hilbench.workloads.base import Outcome
from hilbench.workloads.generating import Lengths


@dataclass
class StreamEvidence:
    """One workload's launch. A case with a single workload has one stream, without a name."""

    outcome: Outcome
    name: str = ""
    timings: Timings | None = None  # None where the samples have no timestamps, or there are none
    tokens: TokenTimes | None = None
    counted: CountedCalls | None = None
    lengths: Lengths | None = None  # that were asked for, if it is to generate
    load: Load = field(default_factory=Load)
    batch: int = 1
    exit_status: int | None = None
    unsteady: bool = False  # the warm-up ran out of time
    shortfall: str | None = None  # how it gave less than was asked for, though it did not fail
    has_model: bool = True
    is_benchmark: bool = True  # a converter's log shows the placement, and is not meant to have timings

    @functools.cached_property
    def times_ms(self) -> Values:
        return self.timings.latency_ms if self.timings else np.asarray(self.outcome.samples_ms, dtype=float)

    @property
    def service_ms(self) -> Values:
        """Without the time in a paced load's queue."""
        return self.timings.service_ms if self.timings else self.times_ms


@dataclass(frozen=True)
class DeviceEvidence:
    """The device around the timed launch, which lasted from `began_ns` to `ended_ns`."""

    hardware: Hardware
    began_ns: int
    ended_ns: int
    telemetry: Telemetry
    # By column, the rows that should have a value. A trace's rows come after these.
    asked: Mapping[str, Mask]
    sample_rate_hz: float
    before: Mapping[str, float]  # the last telemetry before the launch
    kernel_log: Sequence[str]
    plugged: bool | None


@dataclass
class Evidence:
    """An attempt fills it in as it goes, so one that is cut short has only a part."""

    streams: list[StreamEvidence] = field(default_factory=list)
    device: DeviceEvidence | None = None  # None for a log
    findings: list[Finding] = field(default_factory=list)  # of hooks, and of launches besides the timed one
    setup_findings: list[Finding] = field(default_factory=list)  # of preconditions, locks and QoS
    skipped: bool = False
    is_pipeline: bool = False
    attempt: int = 1
    locks: list[LockRecord] = field(default_factory=list)
    conditions: dict[str, Any] = field(default_factory=dict)
    cold_startup: Startup | None = None
    accuracy: Accuracy | None = None
    trace: str | None = None
    cleanup_error: DeviceError | None = None  # it came when all had been measured

    @property
    def timings(self) -> Timings | None:
        """The first stream's calls, or a pipeline's items from their first stage to the end of the last."""
        first, last = (self.streams[at].timings if self.streams else None for at in (0, -1))
        if not self.is_pipeline:
            return first
        if not (first and last):
            return None
        count = min(len(first), len(last))
        return Timings(first.start_ns[:count], first.start_ns[:count], last.end_ns[:count])


@dataclass(frozen=True)
class TimedStretch:
    """An attempt from its first timed call to the end of its last. The telemetry's times count from there."""

    timings: Timings | None
    telemetry: Telemetry
    sensors: Sequence[Sensor]
    findings: Sequence[Finding]
    tokens: TokenTimes | None = None
