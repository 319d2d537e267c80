"""`benchmark_model`: TensorFlow Lite's, its APK, and LiteRT's CompiledModel build of the same name."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from hilbench.device.site import Launch, Site
from hilbench.results.findings import finding
from hilbench.results.records import Finding, Placement
from hilbench.scenario.workload import App, Workload
from hilbench.vocabulary import is_cpu, unit_of
from hilbench.workloads import model_files
from hilbench.workloads.app import android
from hilbench.workloads.base import Execute, Outcome, Pace, Tensors
from hilbench.workloads.litert import benchmark_model_log, delegate_log, engines, options
from hilbench.workloads.logs import lines, nnapi
from hilbench.workloads.runner.loop.engine import JobError
from hilbench.workloads.stock.base import COMMON_KEYS, Counts, Placed, StockProgram, long_flags

APK_PACKAGE = "org.tensorflow.lite.benchmark"
APK_ACTIVITY = ".BenchmarkModelActivity"
APK_ENDS = "Inference timings in us\nBenchmarking failed"
NO_TIME_LIMIT_S = 1_000_000  # the case's own limit applies


class BenchmarkModel(StockProgram):
    name = executable = "benchmark_model"
    origin = "LiteRT's page on performance measurement, prebuilt for Android and Linux"
    read_log = staticmethod(benchmark_model_log.read)
    formats = (".tflite",)
    runs_for_a_duration = True
    keys = COMMON_KEYS | {"threads", "precision", "shape", "batch", "inputs", "accelerator", "delegate"}
    keys |= {"performance_profile", "priority", "options", "cache", "layers", "launches", "check", "args"}
    keys |= {"values"}
    choices = options.CHOICES | {"priority": options.NNAPI_PRIORITIES}

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        if general := list(super().problems(workload)):
            yield from general
            return
        yield from _backend_flags(workload, "", "").refusals(workload).items()
        if _is_apk(workload):
            for key in ("delegate", "files", "env", "cache", "launches", "check"):
                if getattr(workload, key):
                    yield key, "the APK runs in a sandbox that rules this out: use the native program"
            if workload.model and " " in workload.model.name + "".join(workload.args):
                yield "model", "the APK splits its arguments at every space"
        if workload.model and (input_key := _input_key(workload)) and not _no_reader(workload.model):
            from hilbench.workloads.litert import benchmark_model_io

            try:
                benchmark_model_io.first_example(workload)
            except JobError as error:
                yield input_key, str(error)

    def missing(self, workload: Workload, site: Site) -> list[str]:
        lacking = (
            android.missing(_app(workload), site) if _is_apk(workload) else super().missing(workload, site)
        )
        if workload.model and _input_key(workload):
            lacking += _no_reader(workload.model)
        if "use_nnapi" in _backend_flags(workload, "", "").values and not site.android:
            lacking.append("NNAPI, which only Android has")
        return lacking

    def prepare(self, workload: Workload, site: Site) -> None:
        if _is_apk(workload):
            android.install(_app(workload), site)
        else:
            super().prepare(workload, site)

    def arguments(self, workload: Workload, counts: Counts, placed: Placed) -> list[str]:
        values = {
            "graph": placed.model,
            "warmup_runs": max(counts.warmup, 1),  # its first inference is the first of these
            "warmup_min_secs": 0,
            "num_runs": counts.iterations,
            "min_secs": counts.duration_s or 0,
            "max_secs": NO_TIME_LIMIT_S,
            "num_threads": workload.threads,
            **_backend_flags(workload, placed.tools, placed.scratch).values,
        }
        if workload.shape or workload.batch or workload.inputs or workload.values:
            from hilbench.workloads.litert import benchmark_model_io

            example = benchmark_model_io.first_example(workload)
            values |= benchmark_model_io.input_flags(
                workload, example, placed.site if workload.inputs or workload.values else None
            )
        # Of a flag that is given twice the program keeps the first, and complains of the other.
        return long_flags(values, overridden_by=workload.args)

    def start(self, workload: Workload, counts: Counts, site: Site, *more: str) -> Launch:
        if not _is_apk(workload):
            return super().start(workload, counts, site, *more)
        placed = self.place(workload.model_copy(update={"program": None}), site)
        words = [*self.arguments(workload, counts, placed), *more, *workload.args]
        return android.launch(_app(workload), {"args": " ".join(words)}, None, site)

    def interpret(self, workload: Workload, counts: Counts, text: str, site: Site) -> Outcome:
        crash = None
        if _is_apk(workload):
            ended = android.finish(_app(workload), text, site)
            text, crash = ended.log, ended.failure
        outcome = super().interpret(workload, counts, text, site)
        if unit := _compiled_for(workload):
            asked = delegate_log.placement(text, outcome.layers, created=unit)
            outcome = dataclasses.replace(outcome, placement=asked)
        if ignored := lines.first(r"Unconsumed cmdline flags: *(.*)", text):
            crash = f"this build does not know {ignored}, and ran without it"
        made = outcome.reported and outcome.reported.n
        if made and made < counts.iterations:
            message = f"benchmark_model made {made} of the {counts.iterations} runs asked for."
            outcome = dataclasses.replace(outcome, findings=(finding("few-samples", message),))
        return dataclasses.replace(outcome, failure=outcome.failure or crash)

    def from_system_log(self, workload: Workload, log: str) -> Placement | None:
        if unit := _compiled_for(workload):
            return delegate_log.placement(log, created=unit)
        uses_nnapi = "use_nnapi" in _backend_flags(workload, "", "").values
        return nnapi.placement(log) if uses_nnapi and not _is_apk(workload) else None

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        flag = "--use_profiler=true" if _is_compiled_model(workload) else "--enable_op_profiling=true"
        return self.run_pass(workload, Counts(1, 10), site, execute, flag)

    def input_findings(self, workload: Workload) -> Iterator[Finding]:
        if workload.model and not _no_reader(workload.model):
            from hilbench.workloads.litert import benchmark_model_io

            yield from benchmark_model_io.findings(workload, self.executable)
        else:
            yield from super().input_findings(workload)

    def infer(
        self, workload: Workload, inputs: Sequence[Tensors], site: Site, execute: Execute
    ) -> list[Tensors]:
        from hilbench.workloads.litert import benchmark_model_io
        from hilbench.workloads.tensor_files import fetch

        path, outputs = f"{site.scratch}/outputs.raw", list[Tensors]()
        unfed = workload.model_copy(update={"shape": None, "batch": None, "inputs": (), "values": {}})
        for example in inputs:
            site.run(["rm", "-f", path])
            more = benchmark_model_io.input_flags(workload, example, site) | {"output_filepath": path}
            self.run_pass(unfed, Counts(1, 1), site, execute, *long_flags(more))
            outputs.append(benchmark_model_io.outputs(workload, example, fetch(site, path)))
        return outputs


def _backend_flags(workload: Workload, tools: str, scratch: str) -> options.Flags:
    if _is_compiled_model(workload):
        return options.for_compiled_model(
            workload, tools, scratch, lambda flag: _mentions(workload.program, flag.encode())
        )
    return options.for_interpreter(workload, tools, scratch)


def _input_key(workload: Workload) -> str | None:
    """The first key for which the host has to read the model's inputs."""
    return next(
        (key for key in ("values", "inputs", "shape", "batch", "check") if getattr(workload, key)), None
    )


def _no_reader(model: Path) -> list[str]:
    return model_files.absent_extra("ai_edge_litert", "litert", f"to read {model.name}")


def _is_apk(workload: Workload) -> bool:
    return workload.program is not None and workload.program.suffix.lower() == ".apk"


def _app(workload: Workload) -> App:
    apk = (workload.program,) if workload.program else ()
    return App(package=APK_PACKAGE, apk=apk, activity=APK_ACTIVITY, end=APK_ENDS)


def _is_compiled_model(workload: Workload) -> bool:
    return not _is_apk(workload) and _mentions(workload.program, b"use_npu")


def _compiled_for(workload: Workload) -> str | None:
    """The accelerator that the CompiledModel build is asked for. Its log does not always say."""
    asked = _is_compiled_model(workload) and not is_cpu(workload.backend)
    return str(unit_of(workload.backend)).upper() if asked else None


@functools.lru_cache(maxsize=16)
def _mentions(program: Path | None, flag: bytes) -> bool:
    """A program's flags are strings in its file, so its kind is known before any device is touched."""
    return program is not None and engines.mentions(program, flag)
