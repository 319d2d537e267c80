"""`onnxruntime_perf_test`: its output, its result file, its profile and ONNX Runtime's verbose log."""

import dataclasses
import json
import re
from collections import Counter

from hilbench.inputs import tables
from hilbench.results.records import Latency, Layer, Placement, Startup
from hilbench.vocabulary import is_cpu
from hilbench.workloads import placing
from hilbench.workloads.base import Outcome
from hilbench.workloads.logs import nnapi
from hilbench.workloads.logs.lines import (
    COUNT,
    MS_PER,
    NUMBER,
    count,
    first,
    lines_with,
    number,
    scaled,
)
from hilbench.workloads.logs.reading import Reading, failure_in, own_figures
from hilbench.workloads.onnxruntime.python.trace import layers_in_trace, short_name

_SIGNS = r"Session creation time cost|Average (inference )?time cost|P\d+ Latency|Run failed:[^ ]"
_FAILURES = r"Run failed:[^ ]|is not supported in this build|Load model from .* failed"
_ENDS = re.compile(f"Session creation time cost|{_FAILURES}")
_FIGURE = re.compile(r"time cost|Latency|Total i|Peak working set|^Runs:")
# Name, seconds, peak bytes, CPU percent, run. Some builds put the time to submit before the seconds.
_RESULT_ROW = re.compile(rf"([^,]*),(?:{NUMBER},)?({NUMBER}),\d{{4,}},-?\d+,({COUNT}),*")
_ENDS_AS_A_ROW = re.compile(r'^.*\d{4}(?:"? ?[,;\t] ?"?-?\d{1,9}){2}[",;\t]*$', re.MULTILINE)
_PLACED = re.compile(rf"placed on ?\[(\w+)\]\. ?Number of nodes: ?({COUNT})")
_CAPABILITY = re.compile(
    rf"partitions supported by (\w+): ?({COUNT}),? ?number of nodes in the graph: ?({COUNT}),? ?"
    rf"number of nodes supported by \w+: ?({COUNT})"
)


def read(text: str) -> list[Reading]:
    evened = _evened(text)  # not for the result file, whose cells may be parted by tabs
    if series := result_file(text):
        startup = _outcome(evened).startup if len(series) == 1 else Startup()
        return [Reading(each.model, dataclasses.replace(each.outcome, startup=startup)) for each in series]
    if first(_SIGNS, evened):
        return [Reading(None, _outcome(part)) for part in _runs(evened)]
    if layers := profile(text):
        return [
            Reading(None, Outcome(layers=layers, placement=of_layers(layers), unmeasured="it is a profile"))
        ]
    return []


def _evened(text: str) -> str:
    """Builds differ in the blanks between words and around a colon, and so do copies of a log."""
    return re.sub(r"[^\S\n]+", " ", text).replace(" :", ":").replace("\n ", "\n")


def _runs(text: str) -> list[str]:
    """A run's figures come last, after what ONNX Runtime logged of it. A failed run has none."""
    parts: list[list[str]] = [[]]
    undecided: list[str] = []
    has_ended = False
    for line in text.splitlines(keepends=True):
        undecided.append(line)
        if ends := _ENDS.search(line):
            if has_ended:
                parts.append([])
            has_ended = True
        if ends or _FIGURE.search(line):
            parts[-1] += undecided
            undecided = []
    parts[-1] += undecided
    return ["".join(part) for part in parts]


def result_file(text: str) -> list[Reading]:
    """The file is appended to: each invocation counts its runs from 0 again."""
    series: list[tuple[str, list[float]]] = []
    for line in (match[0] for match in _ENDS_AS_A_ROW.finditer(text)):  # millions of rows are not kept
        row = _RESULT_ROW.fullmatch(",".join(cell.replace(",", " ") for cell in tables.cells(line)))
        if row and row[3] == "0":
            series.append((row[1].strip("."), []))  # the name of the model's folder
        if not series:
            continue
        samples_ms = series[-1][1]
        if not (row and str(len(samples_ms)).startswith(row[3])):  # a cut takes digits from the last one
            cause = f"this row stands where run {len(samples_ms)} belongs: {line[:200]}"
            return [Reading(None, Outcome(unmeasured=cause))]
        samples_ms.append(scaled(row[2], 1e3))
    return [Reading(name or None, Outcome(samples_ms=tuple(samples_ms))) for name, samples_ms in series]


def profile(text: str) -> tuple[Layer, ...]:
    if '_kernel_time"' not in text:
        return ()
    try:
        return tuple(Layer(**layer) for layer in layers_in_trace(json.loads(text)))
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
        return ()


def of_layers(layers: tuple[Layer, ...]) -> Placement:
    """A compiled partition is a single row, so the rows tell where the model ran but not how much of it."""
    rows = [(layer.unit, layer.op or layer.name) for layer in layers if layer.unit]
    delegate = next((unit for unit, _ in rows if not is_cpu(unit)), None)
    return _of_partitions(placing.listed(delegate, rows)) if delegate else Placement()


def placement(text: str) -> Placement:
    text = _evened(text)
    evidence = lines_with(f"{_PLACED.pattern}|{_CAPABILITY.pattern}", text)
    # A provider is asked twice, and its second answer is about the graph in its own layout.
    for delegate, partitions, total, supported in _CAPABILITY.findall(text)[-1:]:
        operators = {delegate: int(supported), "CPU": int(total) - int(supported)}
        if not is_cpu(delegate):
            found = placing.counted(delegate, operators, partitions=int(partitions), evidence=evidence)
            return placing.combined(
                found, Placement(unsupported=_left_on_cpu(text) if int(supported) else [])
            )
    nodes = Counter({short_name(provider): int(count) for provider, count in _PLACED.findall(text)})
    if delegate := next((unit for unit in nodes if not is_cpu(unit)), None):
        return _of_partitions(
            placing.counted(delegate, nodes, unsupported=_left_on_cpu(text), evidence=evidence)
        )
    return Placement(operators=nodes, evidence=evidence)


def _of_partitions(found: Placement) -> Placement:
    return found.model_copy(update={"delegated_share": None}) if found.fallback == "partial" else found


def _left_on_cpu(text: str) -> list[str]:
    listing = first(
        r"Node\(s\) placed on ?\[CPUExecutionProvider\].*\n((?:(?!.*placed on).*\)\n)*)", text + "\n"
    )
    return list(dict.fromkeys(re.findall(r" (\w+) ?\([^\n]*\)\n", listing or "")))


def _outcome(text: str) -> Outcome:
    return Outcome(
        reported=_figures(text),
        warmup=1,
        startup=Startup(
            init=_time_ms("Session creation time cost", text),
            first=_time_ms("First inference time cost", text) or None,  # it is cut to whole ms
        ),
        placement=placing.combined(placement(text), nnapi.placement(text)),
        peak_memory_mb=number(rf"Peak working set size: ?({NUMBER}) ?bytes", text, 2**-20),
        failure=failure_in(text, _FAILURES),
    )


def _figures(text: str) -> Latency | None:
    times_ms = {key.lower(): _time_ms(f"{key} Latency", text) for key in ("Min", "Max", "P50", "P95", "P99")}
    times_ms["mean"] = _time_ms(r"Average (?:inference )?time cost(?: total)?", text)
    if not any(times_ms.values()):
        return None
    return own_figures(
        count(rf"(?:Total inference requests|Total iterations|^Runs): ?({COUNT})\n", text), **times_ms
    )


def _time_ms(label: str, text: str) -> float | None:
    match = re.search(rf"{label}(?::| is) ?({NUMBER}) ?(ms|sec|s)\b", text)
    return scaled(match[1], MS_PER[match[2]]) if match else None
