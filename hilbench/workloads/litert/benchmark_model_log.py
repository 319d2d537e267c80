"""TensorFlow Lite's `benchmark_model`, its APK, and LiteRT's CompiledModel build of it."""

import re
from collections.abc import Iterator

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
    rf"|^Benchmarking failed|^Inference \(avg\): {NUMBER} ms \({COUNT} runs"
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

_COMMAND = r"benchmark_model\S* .*--graph="
_OPENING = re.compile(
    rf"{_COMMAND}|^STARTING!|Log parameter values|^Graph: |^Load(ed|ing) model|^Initialized (TensorFlow|session)"
    r"|^Created TensorFlow|^Replacing \d|^Running benchmark for"
)
_RESULT = re.compile(r"nference timings in us|^Inference \(avg\):")


def read(text: str) -> list[Reading]:
    if not first(_SIGNS, _evenly_spaced(text)):
        return []
    return [_reading(part) for finished in _cut_after_results(text) for part in _cut_at_starts(finished)]


def _evenly_spaced(text: str) -> str:
    """As the current release spaces it. Names may suffer, so they are read from the text as it was."""
    text = re.sub(r"(?m)^ ", "", re.sub(r"[ \t]+", " ", text))
    text = re.sub(r"(?<=\w) ?= ?(?=\d)", "=", text)
    text = re.sub(r"(?<=[a-zA-Z)]) ?([:,]) ?(?=[\d\[])|(?<=\d) ?(,) ?(?=[A-Z])", r"\1\2 ", text)
    return re.sub(r"(?<=\d)ms\b", " ms", text)


def _cut_after_results(text: str) -> Iterator[str]:
    """An excerpt of a run can begin at any line. So whatever opens a run, after another's result, is a new one."""
    lines = text.split("\n")
    even = _evenly_spaced(text).split("\n")
    # What follows the last timings, such as the same run's logcat, stays with them.
    last = max((at for at, line in enumerate(even) if _RESULT.search(line) or "count=" in line), default=0)
    begin, result = 0, ""
    for at, line in enumerate(even[:last]):
        # A table of results may follow the one-line result of its own run, but not another table.
        second_table = line.startswith("Model initialization:") and result.startswith("Inference (avg)")
        if second_table or (result and _OPENING.search(line)):
            yield "\n".join(lines[begin:at]) + "\n"
            begin, result = at, ""
        result = line if _RESULT.search(line) else result
    yield "\n".join(lines[begin:])


def _cut_at_starts(text: str) -> Iterator[str]:
    """For runs that ended without a result."""
    starts = (r"^STARTING!$", r"Log parameter values verbosely", r"^Graph: \[")
    start = max(starts, key=lambda pattern: len(re.findall(pattern, text, re.MULTILINE)))
    return runs(text, start)


def _reading(original: str) -> Reading:
    text = _evenly_spaced(original)
    layers = profile_log.layers(original, delegate_log.placement(text).delegate)
    placement = placing.combined(delegate_log.placement(text, layers), nnapi.placement(original))
    warmup, timed = _phases(text)
    causes = (
        nnapi.failure(original),
        failure_in(original, _FAILURES) and failure_in(original, f"{_REASONS}|{_FAILURES}"),
    )
    outcome = Outcome(
        reported=timed or _summary(text) or _statistics(_profilers_line(text)),
        warmup=warmup.n if warmup else count(rf"^Warmup \(avg\):.*\(({COUNT}) runs\)", text),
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
    names = (
        r"^\s*Graph ?:\s*\[(.+)\]",
        r"^\s*(?:Loaded model|Loading model from:)\s+(.+)",
        rf"{_COMMAND}(\S+)",
    )
    model = next(filter(None, (first(pattern, original) for pattern in names)), None)
    threads = count(rf"(?:^Num threads: \[|--num_threads=)({COUNT})[\]\s]", text)
    settings = stated(threads=threads, backend=_backend(placement))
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
        labels = {"min": "min", "max": "max", "p50": "median", "p95": "p95", "stdev": "std"}
        others = {
            key: number(rf"Inference \({label}\): ({NUMBER}) ms", text) for key, label in labels.items()
        }
        return own_figures(count(rf"Inference \(avg\):.*\(({COUNT}) runs\)", text), mean=mean, **others)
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
