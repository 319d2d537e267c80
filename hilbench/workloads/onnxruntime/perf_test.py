"""ONNX Runtime's `onnxruntime_perf_test`."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from hilbench import formats
from hilbench.device.site import Launch, Site
from hilbench.formats.graph.builder import GraphError
from hilbench.formats.onnx.outline import read_outline
from hilbench.results.records import Finding, Placement
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu
from hilbench.workloads import input_findings, placing
from hilbench.workloads.base import Execute, Outcome, Pace
from hilbench.workloads.logs import nnapi
from hilbench.workloads.onnxruntime import dimensions, log, options, profiles
from hilbench.workloads.onnxruntime.python import providers
from hilbench.workloads.runner.loop import tensors
from hilbench.workloads.runner.loop.engine import JobError, Port
from hilbench.workloads.stock.base import COMMON_KEYS, Counts, Placed, StockProgram, after_warmup, last_of

PROVIDERS = {"cpu": "cpu", "xnnpack": "xnnpack", "nnapi": "nnapi", "npu": "qnn", "gpu": "qnn"}
WITHOUT_OPTIONS = ("cpu", "xnnpack", "nnapi")
RESULTS = "results.csv"
COMPILED = "compiled.onnx"


class PerfTest(StockProgram):
    name = executable = "onnxruntime_perf_test"
    origin = "a build of ONNX Runtime with its tests"
    read_log = staticmethod(log.read)
    formats = (".onnx", ".ort")
    runs_for_a_duration = True
    keys = COMMON_KEYS | {"threads", "precision", "shape", "batch", "accelerator", "performance_profile"}
    keys |= {"priority", "options", "cache", "layers", "args"}
    choices = options.CHOICES | {"backend": tuple(PROVIDERS)}

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        yield from options.problems(workload)
        if workload.cache and _provider(workload) not in ("cpu", "qnn"):
            yield "cache", "the program can keep a compiled model only for the CPU and QNN"
        if any(" " in word or "|" in word for option in workload.options.items() for word in option):
            yield "options", "the program cannot take a space or a | in an option"
        if _provider(workload) in WITHOUT_OPTIONS and any("." not in key for key in workload.options):
            yield "options", "for this provider the program takes only the session's keys, which have a dot"
        if workload.model and (workload.shape or workload.batch):
            key = "shape" if workload.shape else "batch"
            try:
                if workload.model.suffix.lower() != ".onnx":
                    yield key, "hilbench reads the names of open dimensions only from an .onnx file"
                else:
                    _free_dimensions(workload)
            except (GraphError, JobError, OSError) as error:
                yield key, str(error)

    def model_files(self, model: Path) -> list[Path]:
        return formats.with_weights(model)

    def arguments(self, workload: Workload, counts: Counts, placed: Placed) -> list[str]:
        provider, given = _provider(workload), options.provider_options(workload)
        session = {key: value for key, value in given.items() if "." in key}
        own = {key: value for key, value in given.items() if "." not in key}
        if provider == "qnn":
            own = providers.with_qnn_defaults(own, workload.backend, workload.precision)
        settings = [f"{key}|{value}" for key, value in own.items()]
        if provider == "nnapi":
            # Otherwise NNAPI may use its own CPU code, which ONNX Runtime counts as delegated.
            settings += ["NNAPI_FLAG_CPU_DISABLED", *["NNAPI_FLAG_USE_FP16"] * (workload.precision == "fp16")]
        if counts.duration_s:
            arguments = ["-m", "duration", "-t", str(math.ceil(counts.duration_s))]
        else:
            arguments = ["-m", "times", "-r", str(_extra_warmup(counts) + counts.iterations)]
        arguments += ["-I", "-S", "0", "-e", provider]  # without a seed, the inputs that it makes are zeros
        if workload.threads:
            arguments += ["-x", str(workload.threads)]
        if settings:
            arguments += ["-i", " ".join(settings)]
        for name, size in _free_dimensions(workload).items():
            arguments += ["-f", f"{name}:{size}"]
        model, compiled = placed.model, f"{placed.scratch}/{COMPILED}"
        if workload.cache and placed.site.run(["ls", compiled]).status == 0:
            model, arguments = compiled, [*arguments, "-o", "0"]
        elif workload.cache and provider == "qnn":
            session |= {"ep.context_enable": "1", "ep.context_file_path": compiled}
        elif workload.cache:
            arguments += ["-u", compiled]
            # Otherwise the compiled model looks for the original's weights beside itself.
            if workload.model and len(self.model_files(workload.model)) > 1:
                session["session.optimized_model_external_initializers_file_name"] = f"{COMPILED}.data"
        if session:
            arguments += ["-C", " ".join(f"{key}|{value}" for key, value in session.items())]
        return [*arguments, model, f"{placed.scratch}/{RESULTS}"]

    def start(self, workload: Workload, counts: Counts, site: Site, *more: str) -> Launch:
        site.run(["rm", "-f", f"{site.scratch}/{RESULTS}"])  # the program appends to it
        launch = super().start(workload, counts, site, *more)
        # Android's getopt stops at the first argument that is no option.
        end = len(launch.argv) - len(more) - len(workload.args)
        return dataclasses.replace(
            launch, argv=(*launch.argv[: end - 2], *launch.argv[end:], *launch.argv[end - 2 : end])
        )

    def interpret(self, workload: Workload, counts: Counts, text: str, site: Site) -> Outcome:
        if "perf_test [options...]" in text:
            return Outcome(failure="the program printed its usage: check `accelerator`, `options` and `args`")
        outcome = super().interpret(workload, counts, text, site)
        results = (site.fetch(f"{site.scratch}/{RESULTS}") or b"").decode(errors="replace")
        samples_ms = last_of(log.result_file(results)).samples_ms
        printed_ms = outcome.reported and outcome.reported.mean
        # If the means disagree, this build's file has other columns, and only the printed figures hold.
        if not (samples_ms and printed_ms and math.isclose(fmean(samples_ms), printed_ms, rel_tol=0.01)):
            return outcome
        sampled = dataclasses.replace(outcome, samples_ms=samples_ms, reported=None)
        return after_warmup(sampled, _extra_warmup(counts))

    def input_findings(self, workload: Workload) -> Iterator[Finding]:
        ones: list[str] = []
        if workload.model and workload.model.suffix.lower() == ".onnx":
            with contextlib.suppress(GraphError):  # the program has read what this machine cannot
                ones = tensors.open_sizes(_inputs(workload.model), workload.shape, workload.batch)
        yield input_findings.of_program(self.executable, ones)

    def from_system_log(self, workload: Workload, text: str) -> Placement | None:
        if is_cpu(_provider(workload)):
            return None
        return placing.combined(log.placement(text), nnapi.placement(text))

    def is_located_apart(self, workload: Workload) -> bool:
        return not is_cpu(_provider(workload))

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        uncached = workload.model_copy(update={"cache": False})
        self.run_pass(uncached, Counts(0, 10), site, execute, "-p", profiles.prefix(site))
        return Outcome(layers=profiles.fetch(site))


def _provider(workload: Workload) -> str:
    return (workload.accelerator or "").lower() or PROVIDERS.get(workload.backend or "cpu", "")


def _extra_warmup(counts: Counts) -> int:
    """The program makes one warm-up run of its own."""
    return max(counts.warmup - 1, 0)


def _free_dimensions(workload: Workload) -> dict[str, int]:
    """Raises JobError for sizes that the program cannot be given. It makes any other open dimension 1."""
    if not (workload.model and (workload.shape or workload.batch)):
        return {}
    ports = _inputs(workload.model)
    shapes = tensors.shapes(ports, workload.shape, workload.batch)
    for name, sizes in dimensions.sizes_by_name(ports, shapes).items():
        if not name and sizes != {1}:
            raise JobError("an open dimension of the model's inputs has no name to set it by")
        if len(sizes) > 1:
            raise JobError(f"the dimension '{name}' cannot be both {min(sizes)} and {max(sizes)}")
    return dimensions.fixable(ports, shapes)


def _inputs(model: Path) -> list[Port]:
    ports = []
    for each in read_outline(model).inputs:
        shape = tuple(size if isinstance(size, int) else None for size in each.shape)
        axes = tuple(size if isinstance(size, str) else None for size in each.shape)
        ports.append(Port(each.name, shape, "float32", axes=axes))
    return ports
