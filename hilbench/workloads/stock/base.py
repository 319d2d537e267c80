"""What the stock programs share: pushing them, counting their runs, and judging what they print."""

import dataclasses
import functools
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from hilbench.device.site import Launch, Site
from hilbench.errors import InputError
from hilbench.libraries import elf
from hilbench.results.findings import finding
from hilbench.results.records import Finding, Placement
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu
from hilbench.workloads import input_findings, placing, reference, search_paths, system_log
from hilbench.workloads.base import Execute, Outcome, Pace, Runtime, Transcript, check_pass
from hilbench.workloads.errands import run_once
from hilbench.workloads.generating import asked_lengths
from hilbench.workloads.logs import lines
from hilbench.workloads.logs.reading import Reading
from hilbench.workloads.platform import machine_of

COMMON_KEYS = frozenset({"model", "sha256", "backend", "program", "files", "env"})
DEFAULT_LAUNCHES = 30

_LAUNCH_MARK = "--- hilbench: next launch ---"
_RELAUNCH = f'n=$1; shift; while [ "$n" -gt 0 ]; do echo "{_LAUNCH_MARK}"; "$@" || exit; n=$((n - 1)); done'


@dataclass(frozen=True)
class Counts:
    warmup: int
    iterations: int
    duration_s: float | None = None

    @property
    def calls(self) -> int:
        return self.warmup + self.iterations


@dataclass(frozen=True)
class Placed:
    """Paths on the device. `tools` holds the program and its libraries."""

    tools: str
    model: str
    site: Site

    @property
    def scratch(self) -> str:
        return self.site.scratch


class StockProgram(Runtime):
    required: ClassVar[tuple[str, ...]] = ("model",)
    executable: ClassVar[str]
    origin: ClassVar[str]  # where users get it
    usual_counts: ClassVar[Counts] = Counts(warmup=10, iterations=100)
    usual_backend: ClassVar[str] = "cpu"
    usual_threads: ClassVar[int | None] = None  # without `threads`, if the program does not print them
    runs_for_a_duration: ClassVar[bool] = False

    @abstractmethod
    def arguments(self, workload: Workload, counts: Counts, placed: Placed) -> list[str]: ...

    @staticmethod
    def read_log(text: str) -> list[Reading]:
        """One reading for each model that was measured, or none if the program did not print `text`."""
        return []

    def interpret(self, workload: Workload, counts: Counts, text: str, site: Site) -> Outcome:
        """One launch's output."""
        return last_of(self.read_log(text))

    def from_system_log(self, workload: Workload, log: str) -> Placement | None:
        """What logcat or hilog adds. With an empty log: None if there is no point in reading it."""
        return None

    def is_located_apart(self, workload: Workload) -> bool:
        """Whether only a verbose launch tells the placement. Its logging would disturb the timed one."""
        return False

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        if "check" in self.keys:
            yield from reference.problems(workload)
        if workload.program and not workload.program.is_file():
            yield "program", f"{workload.program} is not a file"

    def keeps_to_a_duration(self, workload: Workload) -> bool:
        return self.runs_for_a_duration and not workload.launches

    def missing(self, workload: Workload, site: Site) -> list[str]:
        lacking = lacking_tool(self.executable, workload.program, "program", self.origin, site)
        return lacking + reference.missing(workload)

    def prepare(self, workload: Workload, site: Site) -> None:
        if self.from_system_log(workload, "") is not None:
            system_log.clear(site)

    def counts(self, workload: Workload, pace: Pace) -> Counts:
        warmup = self.usual_counts.warmup if pace.warmup is None else pace.warmup
        if workload.launches:
            return Counts(warmup, iterations=1)
        duration_s = pace.duration_s if self.runs_for_a_duration else None
        return Counts(
            warmup, pace.iterations or (1 if duration_s else self.usual_counts.iterations), duration_s
        )

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        once = self.start(workload, self.counts(workload, pace), site)
        if not workload.launches:
            return once
        launches = str(pace.iterations or DEFAULT_LAUNCHES)
        return dataclasses.replace(once, argv=("sh", "-c", _RELAUNCH, "sh", launches, *once.argv))

    def start(self, workload: Workload, counts: Counts, site: Site, *more: str) -> Launch:
        placed = self.place(workload, site)
        argv = (
            self.program_path(workload, placed),
            *self.arguments(workload, counts, placed),
            *more,
            *workload.args,
        )
        return Launch(argv, search_paths.environment(workload, placed.tools), site.scratch)

    def program_path(self, workload: Workload, placed: Placed) -> str:
        return f"{placed.tools}/{workload.program.name}" if workload.program else self.executable

    def place(self, workload: Workload, site: Site) -> Placed:
        """The model has a folder to itself, so that a sweep over models pushes the libraries once."""
        assert workload.model
        tools = [
            path for path in (workload.program, workload.viewer, workload.delegate, *workload.files) if path
        ]
        models = site.place(self.model_files(workload.model))
        return Placed(site.place(tools) if tools else site.scratch, f"{models}/{workload.model.name}", site)

    def model_files(self, model: Path) -> list[Path]:
        return [model]

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        counts, text = self.counts(workload, pace), lines.plain(transcript.output + "\n")
        if workload.launches and _LAUNCH_MARK in text:
            outcome = _joined(
                [self.interpret(workload, counts, part, site) for part in text.split(_LAUNCH_MARK)[1:]]
            )
        else:
            outcome = self.interpret(workload, counts, text, site)
        placement = Placement()
        if not self.is_located_apart(workload):
            placement = self.with_system_log(workload, outcome.placement, site)
        timed = outcome.samples_ms or outcome.reported
        if timed:
            placement = _as_asked(workload.backend or self.usual_backend, placement, bool(workload.args))
        elif placement.fallback == "none":  # nothing ran
            placement = Placement()
        silent = None if timed or transcript.status else "the program ended without printing its timings"
        return dataclasses.replace(
            outcome,
            placement=placement,
            threads=outcome.threads
            or workload.threads
            or (self.usual_threads if is_cpu(workload.backend) else None),
            findings=(
                *outcome.findings,
                *self._unmet_duration(workload, pace),
                *(self.input_findings(workload) if timed else ()),
            ),
            failure=outcome.failure or silent,
        )

    def input_findings(self, workload: Workload) -> Iterator[Finding]:
        if not (workload.inputs or asked_lengths(workload)):
            yield input_findings.of_program(self.executable)

    def locate(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Placement | None:
        if not self.is_located_apart(workload):
            return None
        self.prepare(workload, site)
        brief = workload.model_copy(update={"cache": False, "prompt_tokens": None, "generated_tokens": 1})
        printed = self.run_pass(brief, Counts(0, 1), site, execute, "-v").placement
        placement = self.with_system_log(workload, printed, site)
        if placement.operators and all(map(is_cpu, placement.operators)):
            return placing.combined(placement, placing.fell_back(workload.accelerator or workload.backend))
        return _as_asked(workload.backend or "", placement, bool(workload.args))

    def with_system_log(self, workload: Workload, printed: Placement, site: Site) -> Placement:
        if self.from_system_log(workload, "") is None:
            return printed
        logged = self.from_system_log(workload, lines.plain(system_log.since_cleared(site)))
        return placing.combined(printed, logged or Placement())

    def run_pass(
        self, workload: Workload, counts: Counts, site: Site, execute: Execute, *more: str
    ) -> Outcome:
        """A launch besides the timed one, with `more` arguments."""
        transcript = execute(self.start(workload, counts, site, *more))
        text = lines.plain(transcript.output + "\n")
        return check_pass(transcript, self.interpret(workload, counts, text, site))

    def _unmet_duration(self, workload: Workload, pace: Pace) -> Iterator[Finding]:
        if pace.duration_s and not self.keeps_to_a_duration(workload):
            message = f"{self.executable} takes a number of runs here, so `measure.duration` had no effect."
            yield finding("not-applied", message)


def long_flags(values: Mapping[str, object], overridden_by: Sequence[str] = ()) -> list[str]:
    """`--key=value` for each value that is set, unless that flag is among the user's own arguments."""
    overridden = {argument.lstrip("-").partition("=")[0] for argument in overridden_by}
    return [
        f"--{key}={str(value).lower() if isinstance(value, bool) else value}"
        for key, value in values.items()
        if value is not None and key not in overridden
    ]


def last_of(readings: Sequence[Reading]) -> Outcome:
    return readings[-1].outcome if readings else Outcome()


def after_warmup(outcome: Outcome, dropped: int) -> Outcome:
    """For a program that has no warm-up, or too short a one, and so was asked for more runs."""
    warmup = (outcome.warmup or 0) + dropped
    return dataclasses.replace(outcome, samples_ms=outcome.samples_ms[dropped:], warmup=warmup)


def is_on_path(name: str, site: Site) -> bool:
    return run_once(site, ("sh", "-c", 'command -v "$1"', "sh", name)).status == 0


def lacking_tool(name: str, file: Path | None, key: str, origin: str, site: Site) -> list[str]:
    if file is None:
        if is_on_path(name, site):
            return []
        return [f"{name}: name it as `{key}`, or put it on the device's PATH. It is in {origin}"]
    if not elf.is_elf(file):
        return []
    try:
        elf.require_fit(file, machine_of(site))
    except InputError as error:
        return [f"a build of {name} for the device: {error}"]
    return []


def _joined(launches: Sequence[Outcome]) -> Outcome:
    """Each launch timed one run, so its mean is that run."""
    samples_ms = tuple(
        each.reported.mean for each in launches if each.reported and each.reported.mean is not None
    )
    failure = next((each.failure for each in launches if each.failure), None)
    if not failure and len(samples_ms) < len(launches):
        failure = f"only {len(samples_ms)} of {len(launches)} launches printed a time"
    return dataclasses.replace(
        launches[0],
        samples_ms=samples_ms,
        source="launches",
        reported=None,
        placement=functools.reduce(placing.combined, (each.placement for each in launches)),
        failure=failure,
    )


def _as_asked(backend: str, placement: Placement, has_raw_arguments: bool) -> Placement:
    """A log that shows a plain CPU run is a fallback if an accelerator was asked for, and not otherwise."""
    if is_cpu(backend):
        plain = placement.fallback == "unknown" and not has_raw_arguments
        return placement.model_copy(update={"fallback": "none"}) if plain else placement
    if placement.fallback == "none" and (placement.delegate is None or is_cpu(placement.delegate)):
        return placing.fell_back(None, f"the program shows no use of the {backend} backend")
    return placement
