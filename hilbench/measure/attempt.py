"""One try at a case: cool, lock, launch, sample, release."""

import functools
import re
from dataclasses import dataclass, replace
from typing import Any

from hilbench.analysis.placement import placement_check
from hilbench.analysis.stats import samples_needed
from hilbench.device.conditions import observe_conditions
from hilbench.device.site import Arrivals, Launch, Relay
from hilbench.device.vitals import lmh_log
from hilbench.measure.bench import Bench
from hilbench.measure.execution import BatteryTooHotError, Execution, Executor, Kept
from hilbench.measure.gate import Gate, pass_gate
from hilbench.measure.monitor import Monitor
from hilbench.measure.passes import Pass, before_timing, extra_passes
from hilbench.measure.plan import CasePlan, StreamPlan
from hilbench.measure.tally import Tally
from hilbench.measure.verdict import Conclusion, Evidence, StreamEvidence, conclude
from hilbench.protocol import Sample
from hilbench.results.findings import finding, status_of
from hilbench.results.folder import Table
from hilbench.results.records import Finding
from hilbench.results.telemetry import Telemetry
from hilbench.workloads.base import Outcome, Pace, Transcript


@dataclass(frozen=True)
class Turn:
    """Which round and attempt of a case this is, and where its rows go."""

    case_id: str
    round: int
    attempt: int
    samples: Table
    telemetry: Table


class Attempt:
    def __init__(self, bench: Bench, plan: CasePlan, turn: Turn) -> None:
        self._bench, self._plan, self._turn, self._target = bench, plan, turn, bench.target
        self._settings = plan.case.settings
        self._monitor = Monitor(bench.target, bench.hardware, turn.telemetry, (turn.round, turn.attempt))
        self._executor = Executor(bench.target, self._settings, self._monitor, self._on_progress)
        self._lead: Tally | None = None
        self._findings: list[Finding] = []
        self._updates: dict[str, Any] = {}

    def run(self) -> Conclusion:
        bench, plan = self._bench, self._plan
        self._progress("preparing", 0.0)
        bench.reach_ambient(plan.case)
        bench.controls.set_conditions(plan)
        bench.target.clear_scratch()
        bench.choose_sampler(plan.case)
        gate = pass_gate(
            bench.target, bench.hardware, self._settings.conditions, self._progress, self._turn.attempt > 1
        )
        if gate.refused:
            return Conclusion({"status": "skipped"}, gate.findings)
        conditions, evidence = self._conditions(gate), None
        with bench.controls.in_force(plan):
            self._monitor.start(self._settings.measure.sample_rate)
            try:
                evidence = self._launch(gate)
            except BatteryTooHotError as error:
                self._findings.append(finding("aborted", str(error)))
            self._monitor.stop()
        concluded = conclude(evidence, self._settings, bench.experiment) if evidence else Conclusion({}, [])
        findings = [*self._findings, *concluded.findings, *gate.findings, *bench.controls.findings(plan)]
        own: dict[str, Any] = {
            "locks": bench.controls.locks,
            "conditions": conditions,
            "status": status_of(findings),
        }
        if evidence:
            own["threads"] = evidence.streams[0].outcome.threads
        if "placement" in self._updates:  # a launch of its own has told
            own["checks"] = concluded.fields["checks"].model_copy(
                update={"placement": placement_check(self._updates["placement"])}
            )
        return replace(concluded, fields=concluded.fields | own | self._updates, findings=findings)

    def _launch(self, gate: Gate) -> Evidence | None:
        hardware, plans = self._bench.hardware, self._plan.streams
        if not all(self._pass(before_timing, stream) for stream in plans):
            return None
        executions = [self._execution(place, stream) for place, stream in enumerate(plans)]
        self._lead = executions[0].tally
        logged, before = set(lmh_log(self._target, hardware)), dict(self._monitor.latest)
        traced = self._execute_traced(executions)
        self._monitor.look()
        streams = [self._read(place, *pair) for place, pair in enumerate(zip(plans, executions, strict=True))]
        self._save_output(streams)
        evidence = Evidence(
            streams=streams,
            telemetry=self._monitor.telemetry().filled_from(traced) if traced else self._monitor.telemetry(),
            hardware=hardware,
            locks=self._bench.controls.locks,
            before=before,
            kernel_log=[line for line in lmh_log(self._target, hardware) if line not in logged],
            plugged=gate.vitals.battery.plugged,
            sampler=self._monitor.sampler,
        )
        if self._settings.pipeline and (whole := evidence.end_to_end()):
            pairs = zip(whole.start_ns.tolist(), whole.end_ns.tolist(), strict=True)
            self._keep([(-1, "measure", Sample(start_ns, end_ns - start_ns)) for start_ns, end_ns in pairs])
        if len(plans) == 1 and self._turn.round == 1 and status_of(self._findings) != "failed":
            self._pass(extra_passes, plans[0])
        return evidence

    def _execute_traced(self, executions: list[Execution]) -> Telemetry | None:
        """What the trace shows of clocks and activity, if one is asked for."""
        if not self._settings.trace:
            self._executor.execute(executions)
            return None
        from hilbench.tracing import recording

        turn = self._turn
        name = "trace" if (turn.round, turn.attempt) == (1, 1) else f"trace-{turn.round}-{turn.attempt}"
        with recording(self._target, self._bench.folder.case_folder(turn.case_id), name) as recorded:
            self._executor.execute(executions)
        traced = recorded.telemetry()
        if recorded.problem:
            self._findings.append(finding("not-applied", f"trace: {recorded.problem}."))
        self._updates["trace"] = recorded.file and recorded.file.name
        return traced

    def _pace(self, place: int) -> Pace:
        """The rounds share a case's iterations or duration. Streams besides the first go on until it ends."""
        measure, stop_file = self._settings.measure, self._target.stop_file
        if self._settings.pipeline:  # every stage handles the same items
            return Pace(
                10 if measure.warmup is None else measure.warmup,
                measure.iterations or samples_needed(99),
                None,
                stop_file,
            )
        if place:
            return Pace(measure.warmup, None, None, stop_file)
        iterations = measure.iterations and self._share(measure.iterations)
        # What only accompanies others has no end of its own.
        endless = self._plan.streams[0].runtime.accompanies and not iterations
        duration_s = measure.duration or (measure.time_limit if endless else None)
        return Pace(measure.warmup, iterations, duration_s and duration_s / measure.rounds, stop_file)

    def _share(self, count: int) -> int:
        rounds = self._settings.measure.rounds
        return count // rounds + (self._turn.round <= count % rounds)

    def _execution(self, place: int, stream: StreamPlan) -> Execution:
        measure, pipeline, pace = self._settings.measure, self._settings.pipeline, self._pace(place)
        patience_s = measure.time_limit / measure.rounds
        if pace.iterations or pace.duration_s or place:
            tally = Tally(pace.warmup, pace.iterations, pace.duration_s, patience_s)
        else:
            tally = Tally(pace.warmup, max(self._share(samples_needed(99)), 1), patience_s, patience_s)
        stages = len(self._plan.streams)
        if stages > 1 and not pipeline:
            pace = replace(pace, iterations=None)  # its warm-up lasts until the others are under way too
        launch = stream.runtime.launch(stream.workload, pace, self._target)
        if pipeline:
            launch = replace(launch, relay=Relay(place, stages, stages if pipeline == "overlapped" else 1))
        if (load := stream.load).rate:
            seed = self._bench.seed + 1000 * self._turn.round + place if load.arrivals == "poisson" else None
            launch = replace(launch, arrivals=Arrivals(load.rate, seed, load.phase))
        return Execution(launch, functools.partial(self._bench.controls.schedule, stream), pace.calls, tally)

    def _read(self, place: int, stream: StreamPlan, execution: Execution) -> StreamEvidence:
        transcript = execution.transcript()
        if execution.status is None and not execution.stopped:  # another stream's failure ended it
            return StreamEvidence(stream, execution, Outcome(unmeasured="another stream failed"))
        outcome = stream.runtime.read(stream.workload, self._pace(place), transcript, self._target)
        self._keep([(place, "measure", Sample(None, round(time_ms * 1e6))) for time_ms in outcome.samples_ms])
        if failure := _failure(execution, outcome):
            message = f"{stream.name}: {failure}" if stream.name else re.sub(r"^the ", "The ", failure)
            self._findings.append(finding("workload-failed", message, status=transcript.status))
        return StreamEvidence(stream, execution, outcome)

    def _save_output(self, streams: list[StreamEvidence]) -> None:
        parts = [(stream.plan.name, stream.execution.transcript().output) for stream in streams]
        text = "".join(f"[{name}]\n{output}" if name else output for name, output in parts if output)
        self._bench.folder.write_output(self._turn.case_id, text)

    def _pass(self, make: Pass, stream: StreamPlan) -> bool:
        def execute(launch: Launch) -> Transcript:
            execution = Execution(launch, functools.partial(self._bench.controls.schedule, stream))
            self._executor.execute([execution])
            if execution.failure:
                self._bench.folder.write_output(self._turn.case_id, execution.transcript().output)
            return execution.transcript()

        updates, findings = make(stream.runtime, stream.workload, self._pace(0), self._target, execute)
        self._updates |= updates
        self._findings += findings
        return status_of(findings) != "failed"

    def _keep(self, kept: Kept) -> None:
        # A pipeline's stream 0 is the whole of it, and its stages follow.
        shift, turn = bool(self._settings.pipeline), self._turn
        turn.samples.add(
            (
                turn.round,
                turn.attempt,
                place + shift,
                phase,
                call.scheduled_ns,
                call.start_ns,
                call.duration_ns,
            )
            for place, phase, call in kept
        )

    def _on_progress(self, kept: Kept) -> None:
        self._keep(kept)
        lead = self._lead
        if lead and lead.count:
            self._progress(f"{lead.count} samples", min(lead.share_done, 1.0))
        else:
            self._progress("warming up" if lead and lead.warmup else "running", 0.0)

    def _progress(self, activity: str, share_done: float) -> None:
        self._bench.check_cancelled()
        share_of_case = (self._turn.round - 1 + share_done) / self._settings.measure.rounds
        self._bench.observer.progress(self._target.address, self._plan.case, activity, share_of_case)

    def _conditions(self, gate: Gate) -> dict[str, Any]:
        vitals = gate.vitals
        skin = vitals.hottest("skin") or vitals.hottest("battery")
        return observe_conditions(self._target) | {
            "uid": self._target.access.workload_uid,
            "plugged": vitals.battery.plugged,
            "battery_pct": vitals.battery.level_pct,
            "ambient_c": self._settings.conditions.ambient,
            "skin_c": skin.celsius if skin else None,
            "skin_sensor": f"{skin.name} ({skin.source})" if skin else None,
            "cooled_s": gate.waited_s,
        }


def _failure(execution: Execution, outcome: Outcome) -> str | None:
    """The runtime knows best why its program failed, but not that hilbench or a signal ended it."""
    seen, told = execution.failure, outcome.failure
    if not (seen and (execution.stopped or 128 < (execution.status or 0) < 160)):
        return told or seen
    return f"{seen.rstrip('.')}. Also: {told}" if told and told not in seen else seen
