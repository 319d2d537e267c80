"""One try at a case: cool, lock, launch, sample, release. It gives the evidence, and draws no conclusion."""

import contextlib
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hilbench.analysis.evidence import DeviceEvidence, Evidence, StreamEvidence
from hilbench.device.conditions import observe_conditions
from hilbench.device.site import Arrivals, Launch, Relay
from hilbench.device.vitals import lmh_log
from hilbench.errors import DeviceError
from hilbench.measure.counters import CounterLog
from hilbench.measure.launch import BatteryTooHotError, CountedSample, Launcher, LaunchState
from hilbench.measure.length import RoundLength
from hilbench.measure.passes import Passes
from hilbench.measure.plan import CasePlan, StreamPlan
from hilbench.measure.preconditions import Readiness, wait_until_ready
from hilbench.measure.session import DeviceSession
from hilbench.measure.stopping import Tally
from hilbench.measure.telemetry import Monitor
from hilbench.measure.tokens import TokenRecorder
from hilbench.protocol import Sample
from hilbench.results.findings import finding
from hilbench.results.folder import GrowingCsv
from hilbench.results.samples import cells_of
from hilbench.results.telemetry import Telemetry
from hilbench.workloads.base import Outcome, Transcript

_END_TO_END = -1  # in place of a launch: the stream that comes before a pipeline's first stage


@dataclass(frozen=True)
class AttemptSlot:
    """Which round and attempt of a case this is, and where its rows go."""

    case_id: str
    round: int
    attempt: int
    samples: GrowingCsv
    telemetry: GrowingCsv
    telemetry_columns: Sequence[str]


class Attempt:
    def __init__(self, session: DeviceSession, plan: CasePlan, slot: AttemptSlot) -> None:
        self._session, self._plan, self._slot, self._target = session, plan, slot, session.target
        self._settings = plan.case.settings
        self._monitor = Monitor(session.target, session.hardware, session.answers, self._write_telemetry)
        self._launcher = Launcher(session.target, self._settings, self._monitor, self._on_samples)
        self._length = RoundLength(plan, slot.round, session.target.stop_file)
        self._lead: Tally | None = None
        self._lead_counters = CounterLog()
        self._tokens = TokenRecorder(session.folder.case_folder(slot.case_id), slot.round, slot.attempt)
        # In samples.csv, a pipeline's stream 0 is the whole of it, and its stages follow.
        self._first_stream = 1 if self._settings.pipeline else 0
        self._evidence = Evidence(is_pipeline=bool(self._settings.pipeline), attempt=slot.attempt)

    def run(self) -> Evidence:
        session, plan, evidence = self._session, self._plan, self._evidence
        self._progress("preparing", 0.0)
        session.reach_ambient(plan.case)
        session.controls.set_conditions(plan)
        session.target.clear_scratch()
        session.choose_sampler(plan.case)
        readiness = wait_until_ready(
            session.target,
            session.hardware,
            session.answers,
            session.load,
            self._settings.conditions,
            self._progress,
            self._slot.attempt > 1,
        )
        evidence.setup_findings += readiness.findings
        if readiness.refused:
            evidence.skipped = True
            return evidence
        evidence.conditions = self._conditions(readiness)
        session.controls.put_in_force(plan)  # on an error, the guard undoes it as the target closes
        self._monitor.start(self._settings.measure.sample_rate)
        try:
            with contextlib.closing(self._tokens):
                self._launch_all(readiness)
        except BatteryTooHotError as error:
            evidence.findings.append(finding("aborted", str(error)))
        try:
            self._monitor.stop()
            session.controls.release()
        except DeviceError as error:
            evidence.cleanup_error = error
        evidence.locks = session.controls.locks
        evidence.setup_findings += session.controls.findings(plan)
        return evidence

    def _launch_all(self, readiness: Readiness) -> None:
        passes = [self._passes(stream) for stream in self._plan.streams]
        if not all(each.before_timing() for each in passes):
            return
        self._timed_launch(readiness)
        if len(passes) == 1 and self._slot.round == 1 and not self._evidence.streams[0].outcome.failure:
            passes[0].after_timing()

    def _timed_launch(self, readiness: Readiness) -> None:
        hardware, plans, evidence = self._session.hardware, self._plan.streams, self._evidence
        launches = [self._launch_of(place, stream) for place, stream in enumerate(plans)]
        self._lead = launches[0].tally
        logged, before = set(lmh_log(self._target, hardware)), dict(self._monitor.latest)
        traced = self._run_traced(launches)
        self._session.answers.forget()  # the evidence must be from after the launch
        self._monitor.look()
        sampled = self._monitor.telemetry()
        during = sampled.during(launches[0].began_ns / 1e9, launches[0].ended_ns / 1e9).summary()
        self._session.controls.read_back(self._plan, {name: seen["max"] for name, seen in during.items()})
        evidence.streams = [
            self._read(place, *pair) for place, pair in enumerate(zip(plans, launches, strict=True))
        ]
        self._save_output(launches)
        evidence.device = DeviceEvidence(
            hardware=hardware,
            began_ns=launches[0].began_ns,
            ended_ns=launches[0].ended_ns,
            telemetry=sampled.filled_from(traced) if traced else sampled,
            asked=self._monitor.asked(),
            sample_rate_hz=self._settings.measure.sample_rate,
            before=before,
            kernel_log=[line for line in lmh_log(self._target, hardware) if line not in logged],
            plugged=readiness.vitals.battery.plugged,
        )
        if evidence.is_pipeline and (whole := evidence.timings):
            pairs = zip(whole.start_ns.tolist(), whole.end_ns.tolist(), strict=True)
            self._write_samples(
                CountedSample(_END_TO_END, "measure", Sample(start, end - start)) for start, end in pairs
            )

    def _run_traced(self, launches: list[LaunchState]) -> Telemetry | None:
        """What the trace shows of clocks and activity, if one is asked for."""
        if not self._settings.trace:
            self._launcher.run(launches)
            return None
        from hilbench.tracing import recording

        slot = self._slot
        name = "trace" if (slot.round, slot.attempt) == (1, 1) else f"trace-{slot.round}-{slot.attempt}"
        with recording(self._target, self._session.folder.case_folder(slot.case_id), name) as recorded:
            self._launcher.run(launches)
        traced = recorded.telemetry()
        if recorded.problem:
            self._evidence.findings.append(finding("not-applied", f"trace: {recorded.problem}."))
        self._evidence.trace = recorded.file.name if recorded.file else None
        return traced

    def _launch_of(self, place: int, stream: StreamPlan) -> LaunchState:
        pipeline, pace, tally = self._settings.pipeline, self._length.pace(place), self._length.tally(place)
        stages = len(self._plan.streams)
        if stages > 1 and not pipeline:
            pace = replace(pace, iterations=None)  # its warm-up lasts until the others are under way too
        launch = stream.runtime.launch(stream.workload, pace, self._target)
        if pipeline:
            launch = replace(launch, relay=Relay(place, stages, stages if pipeline == "overlapped" else 1))
        if (load := stream.load).rate:
            seed = (
                self._session.scenario.header.seed + 1000 * self._slot.round + place
                if load.arrivals == "poisson"
                else None
            )
            launch = replace(launch, arrivals=Arrivals(load.rate, seed, load.phase))
        controls = self._session.controls
        schedule, check = (
            functools.partial(each, stream) for each in (controls.schedule, controls.check_threads)
        )
        return LaunchState(launch, schedule, pace.calls, tally, check)

    def _read(self, place: int, stream: StreamPlan, state: LaunchState) -> StreamEvidence:
        """What the runtime reads from the program's output, completed by what hilbench itself saw."""
        transcript, tally, workload = state.transcript(), state.tally, stream.workload
        if state.status is None and not state.stopped:
            told = Outcome(unmeasured="another stream failed")
        else:
            told = stream.runtime.read(workload, self._length.pace(place), transcript, self._target)
        parsed = (Sample(None, round(time_ms * 1e6)) for time_ms in told.samples_ms)
        self._write_samples(CountedSample(place, "measure", each) for each in parsed)
        timings = tally.timings() if tally and tally.count and not told.samples_ms else None
        outcome = replace(
            told,
            failure=_failure(state, told),
            warmup=tally.warmup if tally and timings else told.warmup,
            peak_memory_mb=told.peak_memory_mb or state.peak_memory_mb,
            software={**told.software, "timer": state.info.get("timer"), "sampler": self._monitor.sampler},
        )
        return StreamEvidence(
            outcome,
            name=stream.name,
            timings=timings,
            tokens=self._tokens.measured(self._first_stream + place),
            counted=None if place else self._lead_counters.counted(),
            lengths=stream.lengths,
            load=stream.load,
            batch=workload.batch or 1,
            exit_status=transcript.status,
            unsteady=bool(tally and tally.unsteady),
            shortfall=self._length.shortfall(place, state, told),
            has_model=workload.model is not None,
        )

    def _save_output(self, launches: Sequence[LaunchState]) -> None:
        parts = [
            (s.name, state.transcript().output) for s, state in zip(self._plan.streams, launches, strict=True)
        ]
        text = "".join(f"[{name}]\n{output}" if name else output for name, output in parts if output)
        self._session.folder.write_output(self._slot.case_id, text)

    def _passes(self, stream: StreamPlan) -> Passes:
        def execute(launch: Launch) -> Transcript:
            state = LaunchState(launch, functools.partial(self._session.controls.schedule, stream))
            self._launcher.run([state])
            if state.failure:
                self._session.folder.write_output(self._slot.case_id, state.transcript().output)
            return state.transcript()

        return Passes(
            stream.runtime, stream.workload, self._length.pace(0), self._target, execute, self._evidence
        )

    def _write_samples(self, samples: Iterable[CountedSample]) -> None:
        slot = self._slot
        slot.samples.add(
            (slot.round, slot.attempt, self._first_stream + place, phase, *cells_of(call))
            for place, phase, call in samples
        )

    def _write_telemetry(self, time_ns: int, values: Mapping[str, float | None]) -> None:
        slot = self._slot
        slot.telemetry.add([(slot.round, slot.attempt, time_ns, *map(values.get, slot.telemetry_columns))])

    def _on_samples(self, samples: list[CountedSample]) -> None:
        self._write_samples(samples)
        for place, phase, call in samples:
            if not place and phase == "measure":
                self._lead_counters.add(call.counters)
            if call.generation:
                self._tokens.add(self._first_stream + place, phase, call)
        lead = self._lead
        if lead and lead.count:
            self._progress(
                f"{lead.count} {'requests' if self._plan.streams[0].lengths else 'samples'}",
                min(lead.share_done, 1.0),
            )
        else:
            self._progress("warming up" if lead and lead.warmup else "running", 0.0)

    def _progress(self, activity: str, share_done: float) -> None:
        self._session.check_cancelled()
        share_of_case = (self._slot.round - 1 + share_done) / self._settings.measure.rounds
        self._session.observer.progress(
            self._target.address, self._plan.case, activity, min(share_of_case, 1.0)
        )

    def _conditions(self, readiness: Readiness) -> dict[str, Any]:
        vitals = readiness.vitals
        skin = vitals.hottest("skin") or vitals.hottest("battery")
        return observe_conditions(self._session.answers) | {
            "uid": self._target.access.workload_uid,
            "plugged": vitals.battery.plugged,
            "battery_pct": vitals.battery.level_pct,
            "ambient_c": self._settings.conditions.ambient,
            "skin_c": skin.celsius if skin else None,
            "skin_sensor": f"{skin.name} ({skin.source})" if skin else None,
            "cooled_s": readiness.waited_s,
        }


def _failure(state: LaunchState, outcome: Outcome) -> str | None:
    """The runtime knows best why its program failed, but not that hilbench or a signal ended it."""
    seen, told = state.failure, outcome.failure
    if not (seen and (state.stopped or 128 < (state.status or 0) < 160)):
        return told or seen
    return f"{seen.rstrip('.')}. Also: {told}" if told and told not in seen else seen
