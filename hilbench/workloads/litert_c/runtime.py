"""TensorFlow Lite or LiteRT through its C API, for devices without Python."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from pydantic import ValidationError

from hilbench.device.site import Launch, Site
from hilbench.errors import InputError
from hilbench.native import loop_flags
from hilbench.protocol import Decoder, Info
from hilbench.results.records import Placement, Startup
from hilbench.scenario.workload import Workload
from hilbench.workloads import libraries, model_files, placing, qualcomm, reference
from hilbench.workloads.base import (
    Execute,
    Outcome,
    Pace,
    PassError,
    Runtime,
    Tensors,
    Transcript,
    check_pass,
)
from hilbench.workloads.litert_c import steps
from hilbench.workloads.litert_c.records import Records, TensorInfo
from hilbench.workloads.litert_c.toolkit import Toolkit, toolkit_for
from hilbench.workloads.logs import lines, tflite_delegates
from hilbench.workloads.python.base import COMMON_KEYS, PROFILED_CALLS
from hilbench.workloads.stock import benchmark_model_flags as delegate_flags

DESCRIBE_TIMEOUT_S = 120.0


class NativeLiteRt(Runtime):
    name = "litert"
    required = ("model",)
    formats = (".tflite",)
    keys = COMMON_KEYS | {"library", "runner", "batch", "accelerator", "delegate", "performance_profile"}
    choices: ClassVar = {
        "backend": delegate_flags.BACKENDS,
        "precision": ("fp32", "fp16", "int8"),
        "performance_profile": delegate_flags.NNAPI_PREFERENCES.keys() | qualcomm.PERFORMANCE_PROFILES,
    }

    def __init__(self) -> None:
        self._toolkits: dict[object, Toolkit] = {}
        self._inputs: dict[tuple[str, ...], list[TensorInfo]] = {}

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        if general := [*super().problems(workload), *reference.problems(workload)]:
            yield from general
            return
        if workload.runner and not workload.library:
            yield "runner", "the runner needs a `library` to load"
        for key, cause in delegate_flags.for_interpreter(workload, "", "").refusals(workload).items():
            yield key, cause.replace("benchmark_model", "the native runner")

    def paces(self, workload: Workload) -> bool:
        return True

    def missing(self, workload: Workload, site: Site) -> list[str]:
        on_host = reference.missing(workload)
        if not workload.library:
            return ["LiteRT's .aar or .so file as `library`, since the device has no Python", *on_host]
        try:
            self._toolkit(workload, site)
        except InputError as error:
            return [str(error), *on_host]
        return on_host

    def prepare(self, workload: Workload, site: Site) -> None:
        """A model or an input that is no good fails here, as this case alone."""
        self._first_input(workload, site)

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        flags = loop_flags(pace.calls, pace.stop_file)
        launch = self._start("time", workload, site, *self._first_input(workload, site), *flags)
        return dataclasses.replace(launch, streams=True)

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        try:
            return _outcome(workload, transcript, _records(transcript))
        except PassError as error:
            return Outcome(failure=str(error))

    def locate(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Placement | None:
        """Only on Android does the library log what a delegate took. Elsewhere its steps are watched."""
        if workload.backend in model_files.CPU_BACKENDS:
            return None
        flags = (*self._first_input(workload, site), "--calls", "1", "--use_xnnpack", "false")
        transcript = execute(self._start("steps", workload, site, *flags))
        records = _records(transcript)
        logged = _outcome(workload, transcript, records).placement
        if transcript.status or not records.delegate or logged.fallback != "unknown":
            return None
        return placing.combined(steps.placement(records.steps, records.delegate), logged)

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        flags = (*self._first_input(workload, site), "--calls", str(PROFILED_CALLS))
        records = _succeeded(workload, execute(self._start("steps", workload, site, *flags)))
        return Outcome(layers=steps.layers(records.steps, PROFILED_CALLS, records.delegate))

    def infer(
        self, workload: Workload, inputs: Sequence[Tensors], site: Site, execute: Execute
    ) -> list[Tensors]:
        from hilbench.workloads.litert_c import examples

        path = f"{site.scratch}/outputs"
        placed = examples.place(inputs, self._model_inputs(workload, site), site)
        launch = self._start("outputs", workload, site, "--inputs", placed, "--outputs", path)
        return examples.fetch(path, len(inputs), _succeeded(workload, execute(launch)).outputs, site)

    def _first_input(self, workload: Workload, site: Site) -> tuple[str, str]:
        from hilbench.workloads.litert_c import examples

        described = self._model_inputs(workload, site)
        return "--inputs", examples.place([examples.first(workload, described)], described, site)

    def _model_inputs(self, workload: Workload, site: Site) -> list[TensorInfo]:
        """The device's library reads the model, so the host needs none."""
        launch = self._start("describe", workload, site)
        if launch.argv not in self._inputs:
            env = [f"{name}={value}" for name, value in launch.env.items()]
            done = site.run(["env", *env, *launch.argv], DESCRIBE_TIMEOUT_S)
            events = [event for line in done.stdout.split("\n") for event in Decoder().decode(line)]
            info = {event.key: event.value for event in events if isinstance(event, Info)}
            self._inputs[launch.argv] = _succeeded(
                workload, Transcript(done.stderr, info, done.status)
            ).inputs
        return self._inputs[launch.argv]

    def _toolkit(self, workload: Workload, site: Site) -> Toolkit:
        key = (workload.library, workload.runner, site)
        if key not in self._toolkits:
            self._toolkits[key] = toolkit_for(workload.library, workload.runner, site)
        return self._toolkits[key]

    def _start(self, task: str, workload: Workload, site: Site, *more: str) -> Launch:
        assert workload.model
        toolkit = self._toolkit(workload, site)
        # Each in a folder of its own, so that another model does not push the libraries again.
        runner, model = (f"{site.place([path])}/{path.name}" for path in (toolkit.runner, workload.model))
        folder = site.place([*toolkit.libraries, *filter(None, [workload.delegate]), *workload.files])
        settings: Mapping[str, object] = {
            "graph": model,
            "num_threads": workload.threads or 1,
            **delegate_flags.for_interpreter(workload, folder, site.scratch).values,
        }
        pairs = [*(("library", f"{folder}/{path.name}") for path in toolkit.libraries), *settings.items()]
        flags = [word for name, value in pairs for word in (f"--{name}", _spelt(value))]
        return Launch((runner, task, *flags, *more), libraries.environment(workload, folder))


def _spelt(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _records(transcript: Transcript) -> Records:
    try:
        return Records.of(transcript.info)
    except ValidationError as error:
        raise PassError(f"the runner's record '{error.errors()[0]['loc'][0]}' is damaged") from error


def _succeeded(workload: Workload, transcript: Transcript) -> Records:
    records = _records(transcript)
    check_pass(transcript, _outcome(workload, transcript, records))
    return records


def _outcome(workload: Workload, transcript: Transcript, records: Records) -> Outcome:
    failure = records.error
    if failure and (complaints := lines.lines_with("^ERROR: .", transcript.output)):
        failure += f". The library said: {' '.join(line.removeprefix('ERROR: ') for line in complaints[-4:])}"
    elif workload.backend == "builtin" and "XNNPACK delegate" in transcript.output:
        failure = "this library applies XNNPACK by itself, so it cannot measure `backend: builtin`"
    return Outcome(
        startup=Startup(init=records.init_ms, first=records.first_ms),
        placement=Placement()
        if records.init_ms is None
        else _placement(workload, transcript, records.delegate),
        peak_memory_mb=records.peak_memory_mb,
        software={"litert": records.version, "runner": "native"} if records.version else {},
        failure=failure,
    )


def _placement(workload: Workload, transcript: Transcript, delegate: str | None) -> Placement:
    # The parser tells an external delegate's own name from any other by these words of benchmark_model's.
    logged = tflite_delegates.placement(f"{delegate} delegate created\n{lines.plain(transcript.output)}")
    if workload.backend in model_files.CPU_BACKENDS:
        return Placement(
            fallback="none", delegate=delegate, operators=logged.operators, evidence=logged.evidence
        )
    if workload.accelerator == "nnapi-reference":
        return placing.fell_back(delegate, "nnapi-reference is the CPU")
    return logged.model_copy(update={"delegate": delegate})
