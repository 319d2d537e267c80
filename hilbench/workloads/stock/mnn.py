"""MNN's `benchmark.out`. It runs every file in a folder, so the model is alone in its own."""

import dataclasses
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import ClassVar

from hilbench.device.site import Site
from hilbench.inputs.names import unknown
from hilbench.results.findings import finding
from hilbench.results.records import Finding, Placement
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu
from hilbench.workloads import placing, system_log
from hilbench.workloads.base import Outcome, Pace, Transcript
from hilbench.workloads.logs.lines import COUNT, NUMBER, count, first, lines_with, plain, runs
from hilbench.workloads.logs.reading import Reading, failure_in, own_figures, stated
from hilbench.workloads.stock.base import COMMON_KEYS, Counts, Placed, StockProgram

FORWARD_TYPES = {"cpu": 0, "gpu": 3, "opencl": 3, "nnapi": 5, "opengl": 6, "vulkan": 7}
PRECISIONS = {"fp32": 1, "fp16": 2}
# These take the number of threads for MNNGpuMode's bits, which choose the tuning and the kind of memory.
GPU_MODE_BACKENDS = ("gpu", "opencl", "vulkan")
WIDE_TUNING = "4"

_LOG_TAG = "MNNJNI"
_NO_FP16 = re.compile(r"The device supports?:? .*fp16: ?0")

_LOGGED_PRECISIONS = {"0": "fp32", "1": "fp32", "2": "fp16"}
_TIME = rf"\s*=\s*({NUMBER}) ?ms"
_ROW = re.compile(rf"\[ ?- ?\]\s*(\S.{{0,500}}?)\s+max{_TIME}\s+min{_TIME}\s+avg{_TIME}")
_FORWARD = r"Forward type ?:\s?\**([\w/]+)"
_NO_BACKEND = r"Can't Find type ?= ?\d+ backend|init error, fallback"
# Each backend words it in its own way, and an operator may have no name.
_UNSUPPORTED = r"Don't support type \[?(\w+)\]?(?:,? memObject:\d+)?(?:, ?(.*))?"
_FAILURES = (
    r"Can't run session|Invalidate buffer to create|Compute Shape Error|^open .* failed: "
    r"|Create execution error|Invalide Session|Can't create Runtime"
)


class Mnn(StockProgram):
    name = "mnn"
    executable = "benchmark.out"
    origin = "MNN's source, built with -DMNN_BUILD_BENCHMARK=ON"
    usual_threads = 4
    formats = (".mnn",)
    keys = COMMON_KEYS | {"threads", "precision", "options", "launches", "args"}
    choices: ClassVar = {"backend": FORWARD_TYPES, "precision": PRECISIONS}

    @staticmethod
    def read_log(text: str) -> list[Reading]:
        return [reading for part in runs(text, _FORWARD) for reading in _readings_of_run(part)]

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        if workload.model and workload.model.name.startswith("."):
            yield "model", "benchmark.out skips a file whose name starts with a dot"
        has_mode = workload.backend in GPU_MODE_BACKENDS
        if workload.threads and has_mode:
            yield "threads", "on a GPU MNN takes this number for its mode: use `options: {gpu_mode: N}`"
        for key, value in workload.options.items():
            if key != "gpu_mode":
                yield "options", unknown("option", key, ["gpu_mode"])
            elif not (has_mode and value.isdecimal()):
                yield "options", "gpu_mode is a number, for OpenCL or Vulkan"

    def overruled_qos(self, workload: Workload) -> Mapping[str, str]:
        """The program asks for Power_High, and has no flag against it."""
        reason = "MNN binds its threads to the fastest cores, whatever this says. Use `qos.cpuset`"
        return {"cpus": reason} if is_cpu(workload.backend) else {}

    def arguments(self, workload: Workload, counts: Counts, placed: Placed) -> list[str]:
        mode = workload.options.get("gpu_mode", WIDE_TUNING)
        numbers = (
            counts.iterations,
            counts.warmup,
            FORWARD_TYPES[workload.backend or "cpu"],
            mode if workload.backend in GPU_MODE_BACKENDS else workload.threads or self.usual_threads,
            PRECISIONS[workload.precision or "fp16"],
        )
        return [posixpath.dirname(placed.model), *map(str, numbers)]

    def prepare(self, workload: Workload, site: Site) -> None:
        system_log.clear(site)

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        """On Android the library writes only to logcat. The program ignores its errors, and prints times anyway."""
        outcome = super().read(workload, pace, transcript, site)
        logged = plain(
            "\n".join(line for line in system_log.since_cleared(site).split("\n") if _LOG_TAG in line)
        )
        found = Placement() if is_cpu(workload.backend) else placement(logged, None)
        return dataclasses.replace(
            outcome,
            placement=placing.combined(outcome.placement, found),
            findings=(*outcome.findings, *_overruled(workload, f"{plain(transcript.output)}\n{logged}")),
            failure=failure_in(logged, _FAILURES) or outcome.failure,
        )


def _overruled(workload: Workload, text: str) -> Iterator[Finding]:
    if is_cpu(workload.backend) and workload.precision == "fp16" and _NO_FP16.search(text):
        yield finding("not-applied", "MNN found no fp16 arithmetic in this CPU, so it computed in fp32.")


def _readings_of_run(text: str) -> list[Reading]:
    forward = first(_FORWARD, text)
    number = count(rf"thread ?= ?({COUNT})", text)
    settings = stated(
        forward=forward, **{"gpu_mode" if (forward or "").lower() in GPU_MODE_BACKENDS else "threads": number}
    )
    settings |= stated(precision=_LOGGED_PRECISIONS.get(first(r"precision ?= ?(\d)", text) or ""))
    loops, warmup = (count(rf"Benchmarking.*{key} ?= ?({COUNT})", text) for key in ("loop", "warmup"))
    readings, begin = [], 0
    # That a backend is missing may be said only once, before the first model.
    backend = Placement()
    for row in _ROW.finditer(text):
        own = text[begin : row.start()]
        backend = backend if backend.evidence else _no_backend(own, forward)
        outcome = Outcome(
            reported=own_figures(loops, max=float(row[2]), min=float(row[3]), mean=float(row[4])),
            warmup=warmup,
            placement=placing.combined(placement(own, forward), backend),
            failure=failure_in(own, _FAILURES),
        )
        readings.append(Reading(row[1], outcome, settings))
        begin = row.end()
    cause = failure_in(text[begin:], _FAILURES)
    if forward and (cause or not readings):
        readings.append(
            Reading(None, Outcome(placement=placement(text[begin:], forward), failure=cause), settings)
        )
    return readings


def placement(text: str, forward: str | None) -> Placement:
    """`Forward type` only echoes the request, and a fallback may show in logcat alone."""
    if forward == "CPU":
        return Placement(fallback="none")
    unsupported = [f"{name} (type {kind})".strip() for kind, name in re.findall(_UNSUPPORTED, text)]
    found = Placement(
        fallback="partial" if unsupported else "unknown",
        delegate=None if forward == "N/A" else forward,
        unsupported=list(dict.fromkeys(unsupported)),
    )
    return placing.combined(found, _no_backend(text, forward))


def _no_backend(text: str, forward: str | None) -> Placement:
    evidence = lines_with(_NO_BACKEND, text)
    return placing.fell_back(None, *evidence) if evidence and forward != "CPU" else Placement()
