"""TensorFlow Lite's `benchmark_model`, its APK, and LiteRT's CompiledModel build of it."""

import re

from hilbench.results.records import Latency, Placement, Startup
from hilbench.workloads import placing
from hilbench.workloads.base import Outcome
from hilbench.workloads.litert import delegate_log, profile_log
from hilbench.workloads.logs import nnapi
from hilbench.workloads.logs.lines import COUNT, NUMBER, base_name, count, first, number, runs
from hilbench.workloads.logs.reading import Reading, failure_in, own_figures, stated

_SIGNS = (
    r"^STARTING!$|Log parameter values verbosely|Running benchmark for at least|inference timings in us"
    rf"|Inference timings in us|= BENCHMARK RESULTS =|{profile_log.HEADING}|={{5}} Run Order ={{5}}"
    rf"|^[ \t]*count={COUNT} first=\d|delegate is explicitly applied|Explicitly applied \w+ delegate"
    r"|^Benchmarking failed"
)
_FAILURES = (
    r"Benchmarking failed|Failed to apply \w+ delegate|Failed to allocate tensors|Disallowed CPU fallback"
    r"|Failed to (load|mmap) model|Failed to (construct|initialize) (the )?interpreter"
    r"|failed to invoke|Run failed: "
)
_REASONS = (
    r"Encountered unresolved custom op|Didn't find op for|Failed to parse flag|Node number \d+ .* failed to"
)
_STATISTICS = re.compile(
    rf"count=({COUNT}) (first=.* std=\S+.*|curr={NUMBER}(?:\(all same\).*|(?=\n| p5=).*))"
)


def read(text: str) -> list[Reading]:
    if not first(_SIGNS, text):
        return []
    starts = (r"^STARTING!$", r"Log parameter values verbosely", r"^Graph: \[")
    start = max(starts, key=lambda pattern: len(re.findall(pattern, text, re.MULTILINE)))
    return [_reading(part) for part in runs(text, start)]


def _reading(text: str) -> Reading:
    layers = profile_log.layers(text, delegate_log.placement(text).delegate)
    placement = placing.combined(delegate_log.placement(text, layers), nnapi.placement(text))
    warmup, timed = _phases(text)
    causes = (
        nnapi.failure(text),
        failure_in(text, _FAILURES) and failure_in(text, f"{_REASONS}|{_FAILURES}"),
    )
    outcome = Outcome(
        reported=timed or _summary(text) or _statistics(_profilers_line(text)),
        warmup=warmup.n if warmup else None,
        startup=_startup(text),
        placement=placement,
        layers=layers,
        peak_memory_mb=number(rf"(?:Overall peak memory footprint.*:|Peak memory:) +({NUMBER})", text),
        # Older builds call this a peak too, but it leaves out what the program began with.
        metrics=stated(
            memory_growth_mb=number(rf"(?:footprint.* overall=|Overall footprint: +)({NUMBER})", text)
        ),
        # NNAPI's errors are harmless if the program gets over them and comes to its summary.
        failure=" ".join(filter(None, causes)) if causes[1] or (causes[0] and not timed) else None,
    )
    model = first(r"^Graph: \[(.+)\]", text) or first(r"^(?:Loaded model|Loading model from:) (.+)", text)
    settings = stated(threads=count(rf"^Num threads: \[({COUNT})\]", text), backend=_backend(placement))
    return Reading(base_name(model), outcome, settings)


def _backend(placement: Placement) -> str | None:
    if placement.delegate:
        return placement.delegate.lower()
    return "cpu" if placement.fallback == "none" else None


def _phases(text: str) -> tuple[Latency | None, Latency | None]:
    """The warm-up and the timed runs. Both print the same line, and a cut-off log may have only one."""
    lines = list(re.finditer(r"^[ \t]*count=.*\n?", text, re.MULTILINE))
    if not lines:
        return None, None
    after = text[lines[-1].end() :]
    is_timed = len(lines) > 1 or (
        first(r"nference timings in us|BENCHMARK RESULTS", after) and "Running" not in after
    )
    if is_timed or text.count("Running benchmark for", 0, lines[-1].start()) > 1:
        return _statistics(lines[-2][0]) if len(lines) > 1 else None, _statistics(lines[-1][0])
    return _statistics(lines[0][0]), None


def _statistics(line: str) -> Latency | None:
    match = _STATISTICS.search(line)
    if not match:
        return None
    ms = {key: float(value) / 1e3 for key, value in re.findall(rf"(\w+)=({NUMBER})", match[2])}
    if "first" not in ms:
        return own_figures(
            int(match[1]), **dict.fromkeys(("min", "mean", "max", "p50", "p95", "p99"), ms.get("curr"))
        )
    # The line's last number is the one that a cut takes digits from.
    p50, p95 = (ms.get(key) if ms.get(key, 0) >= ms.get("min", 0) else None for key in ("median", "p95"))
    stdev = ms.get("std") if line.endswith("\n") or "p5" in ms else None
    return own_figures(
        int(match[1]), min=ms.get("min"), mean=ms.get("avg"), max=ms.get("max"), stdev=stdev, p50=p50, p95=p95
    )


def _profilers_line(text: str) -> str:
    return first(r"^Timings \(microseconds\): (.*\n?)", profile_log.regular_runs(text)) or ""


def _summary(text: str) -> Latency | None:
    if mean := number(rf"Inference \(avg\): +({NUMBER}) ms", text):
        return own_figures(
            count(rf"Inference \(avg\):.*\(({COUNT}) runs\)", text),
            mean=mean,
            min=number(rf"Inference \(min\): +({NUMBER}) ms", text),
            max=number(rf"Inference \(max\): +({NUMBER}) ms", text),
        )
    mean = number(rf"timings in us:.*(?:Inference \(avg\)|Inference|no stats): ({NUMBER})$", text, 1e-3)
    return own_figures(None, mean=mean) if mean else None


def _startup(text: str) -> Startup:
    return Startup(
        init=number(rf"timings in us:.*Init: ({NUMBER}),", text, 1e-3)
        or number(rf"(?:Model initialization:|Initialized session in) +({NUMBER}) ?ms", text),
        first=number(rf"First inference: ({NUMBER}),", text, 1e-3)
        or number(rf"Warmup \(first\): +({NUMBER}) ms", text)
        or number(rf"Initialized session[^=]{{0,2000}}count={COUNT} (?:first|curr)=({NUMBER})\s", text, 1e-3),
    )
