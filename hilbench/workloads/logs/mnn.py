"""MNN's `benchmark.out`."""

import re

from hilbench.results.records import Placement
from hilbench.workloads import placing
from hilbench.workloads.base import Outcome
from hilbench.workloads.logs.lines import COUNT, NUMBER, count, first, lines_with, runs
from hilbench.workloads.logs.reading import Reading, failure_in, own_figures, stated

# These take the number of threads for bits that choose the kernel tuning and the kind of memory.
_GPU_MODE_BACKENDS = ("OpenCL", "Vulkan")
_PRECISIONS = {"0": "fp32", "1": "fp32", "2": "fp16"}
_TIME = rf"\s*=\s*({NUMBER}) ?ms"
_ROW = re.compile(rf"\[ \S \]\s+(\S.{{0,500}}?)\s+max{_TIME}\s+min{_TIME}\s+avg{_TIME}")
_FORWARD = r"Forward type: \**([\w/]+)"
_NO_BACKEND = r"Can't Find type=\d+ backend|init error, fallback"
# Each backend words it in its own way, and an operator may have no name.
_UNSUPPORTED = r"Don't support type \[?(\w+)\]?(?:,? memObject:\d+)?(?:, ?(.*))?"
_FAILURES = (
    r"Can't run session|Invalidate buffer to create|Compute Shape Error|^open .* failed: "
    r"|Create execution error|Invalide Session|Can't create Runtime"
)


def read(text: str) -> list[Reading]:
    return [reading for part in runs(text, _FORWARD) for reading in _run(part)]


def _run(text: str) -> list[Reading]:
    forward = first(_FORWARD, text)
    number = count(rf"thread=({COUNT})", text)
    settings = stated(forward=forward, **{"gpu_mode" if forward in _GPU_MODE_BACKENDS else "threads": number})
    settings |= stated(precision=_PRECISIONS.get(first(r"precision=(\d)", text) or ""))
    loops, warmup = (count(rf"Benchmarking.*{key} = ({COUNT})", text) for key in ("loop", "warmup"))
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
