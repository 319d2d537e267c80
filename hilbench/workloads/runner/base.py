"""What the Python runner and the native one have in common, as the host sees them."""

import dataclasses
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from hilbench.device.site import Site
from hilbench.protocol import info_in
from hilbench.results.findings import finding
from hilbench.results.records import FedInputs, Placement, Startup
from hilbench.scenario.workload import Workload
from hilbench.transport.base import NoAnswerError
from hilbench.workloads import input_findings, reference
from hilbench.workloads.base import Outcome, Pace, PassError, Runtime, Transcript, check_pass
from hilbench.workloads.errands import with_env
from hilbench.workloads.logs import lines
from hilbench.workloads.runner.records import Records

PROFILED_CALLS = 10
QUERY_TIME_LIMIT_S = 120.0  # a small board is slow to load a runtime
COMMON_KEYS = frozenset(
    {"model", "sha256", "inputs", "shape", "backend", "precision", "threads", "options"}
    | {"cache", "layers", "check", "files", "env", "values", "state", "cycle"}
)


class Runner(Runtime):
    required = ("model",)
    complaint: ClassVar[str] = "^ERROR: "  # how the library begins a line that gives the cause of a failure

    @abstractmethod
    def placement(self, workload: Workload, records: Records, output: str) -> Placement:
        """Of a model that has loaded. `output` is what the library logged."""

    @abstractmethod
    def software(self, workload: Workload, records: Records, site: Site) -> dict[str, Any]: ...

    def environment(self, workload: Workload, site: Site) -> dict[str, str]:
        return {}

    def simulator(self, workload: Workload, site: Site) -> str | None:
        """The simulator or software GPU that this device would use in place of the backend's hardware."""
        return None

    def fed(self, workload: Workload, records: Records, site: Site) -> FedInputs | None:
        """What the timed launch gave the model."""
        return records.fed

    def failure(self, workload: Workload, records: Records, output: str) -> str | None:
        """A library's error often has only a status or a source position, and the cause is in its log."""
        if not records.error:
            return None
        said = [line.removeprefix("ERROR: ") for line in lines.lines_with(self.complaint, output)]
        news = [line for line in said if line not in records.error][-4:]
        return " ".join(records.error.split()) + (f". The library said: {' '.join(news)}" if news else "")

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        yield from reference.problems(workload)
        if workload.cycle and not workload.inputs:
            yield "cycle", "it goes through the examples under `inputs`, and there are none"

    def paces(self, workload: Workload) -> bool:
        return True

    def prepare(self, workload: Workload, site: Site) -> None:
        if workload.is_optional and (simulator := self.simulator(workload, site)):
            raise PassError(f"there is only {simulator}, which computes on the CPU")

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        try:
            records = Records.of(transcript.info)
        except PassError as error:
            return Outcome(failure=str(error))
        fed = self.fed(workload, records, site)
        outcome = Outcome(
            inputs=fed,
            findings=tuple(input_findings.of_fed(fed.tensors if fed else ())),
            startup=Startup(init=records.init_ms, first=records.first_ms),
            peak_memory_mb=records.peak_memory_mb,
            threads=records.threads,
            software=self.software(workload, records, site) if records.version else {},
            failure=self.failure(workload, records, transcript.output),
        )
        if records.init_ms is None:
            return outcome
        outcome = dataclasses.replace(outcome, placement=self.placement(workload, records, transcript.output))
        simulator = outcome.placement.fallback != "full" and self.simulator(workload, site)
        return simulated(outcome, simulator, workload.backend) if simulator else outcome

    def records(self, workload: Workload, transcript: Transcript) -> Records:
        """Those of a launch besides the timed one. Raises PassError if it failed."""
        records = Records.of(transcript.info)
        check_pass(transcript, Outcome(failure=self.failure(workload, records, transcript.output)))
        return records


def query(site: Site, argv: Sequence[str], env: Mapping[str, str]) -> Transcript:
    """A runner's answer to a question that needs no timing, and so no locks and no telemetry."""
    try:
        done = site.run(with_env(env, *argv), QUERY_TIME_LIMIT_S)
    except NoAnswerError as silence:
        site.run(["true"])  # if this answers, it is a driver that hangs, and only this case fails
        return Transcript("", {"error": f"the runner gave no answer within {silence.waited_s:g} s"}, 1)
    return Transcript(done.stderr, info_in(done.stdout), done.status)


def simulated(outcome: Outcome, simulator: str, backend: str | None) -> Outcome:
    # `backend: vulkan` asks for the API, whatever is behind it.
    found = finding(
        "simulated",
        f"It ran on {simulator}, which computes on the CPU: these are no accelerator's timings.",
        severity="note" if backend == "vulkan" else None,
        simulator=simulator,
    )
    placement = outcome.placement.model_copy(update={"accelerators": [simulator]})
    return dataclasses.replace(outcome, placement=placement, findings=(*outcome.findings, found))
