"""What `qnn-profile-viewer` makes of `qnn-net-run`'s log: CSV with every execution, or text with totals."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from hilbench.inputs import tables
from hilbench.results.records import Layer, Placement, Startup
from hilbench.workloads.base import Outcome
from hilbench.workloads.logs.lines import NUMBER, first, number
from hilbench.workloads.logs.reading import Reading, averaged, own_figures, stated

_COLUMNS = ("message", "time", "unit_of_measurement", "timing_source", "event_level", "event_identifier")
_SOURCES = {"NETRUN", "BACKEND"}
_UNITS = {"US", "CYCLES"}
_PARTS = {
    "Accelerator (execute) time": "accelerator_ms",
    "RPC (execute) time": "rpc_ms",
    "QNN (execute) time": "qnn_execute_ms",
}
_STARTUP = ("INIT", "COMPOSE GRAPHS", "FINALIZE")
_HEADING = re.compile(r"\b((?:De-Init|Init|Compose Graphs|Finalize|Execute) Stats(?: \(\w+\))?) ?:")
_GRAPH = re.compile(r"^[ \t]*Graph (\d+) ?\((.+)\) ?:", re.MULTILINE)


@dataclass(frozen=True)
class _Event:
    message: str
    value: float
    unit: str
    source: str
    level: str
    name: str


def read(text: str) -> list[Reading]:
    events = []
    for line, row in _timed_rows(text):
        message, time, *rest = (row[column] or "" for column in _COLUMNS)
        is_whole = None not in row.values()
        if is_whole and re.fullmatch(r"\d{1,20}", time):
            events.append(_Event(message, float(time), *rest))
        elif is_whole or not text.endswith(line):
            return [
                Reading(None, Outcome(unmeasured=f"this row is not as the viewer wrote it: {line[:200]}"))
            ]
    if not events:
        return [reading for report in _reports(text) for reading in _from_totals(report)]
    graphs: dict[str | None, list[_Event]] = {}
    graph = None
    for event in events:
        # A last line that was cut has lost the end of its graph's name.
        if _is_sample(event) and not (event is events[-1] and graph and graph.startswith(event.name)):
            graph = event.name
        if event.message == "EXECUTE":
            graphs.setdefault(graph, []).append(event)
    started_us = [event.value for event in events if event.message in _STARTUP and event.source == "NETRUN"]
    startup = Startup(init=sum(started_us) / 1e3 if any(started_us) else None)
    software = stated(qnn=first(r'Backend version[":,;\t ]+([\w.]+)', text))
    return [
        Reading(name and re.sub(r"^Graph \d+: ", "", name), _outcome(own, startup, software))
        for name, own in (graphs or {None: []}).items()
    ]


def _timed_rows(text: str) -> Iterator[tuple[str, dict[str, str | None]]]:
    if any(source in text for source in _SOURCES):
        for line, row in tables.rows(text, _COLUMNS, usual=("msg_timestamp", *_COLUMNS)):
            if _SOURCES.intersection(row.values()) and _UNITS.intersection(row.values()):
                yield line, row


def _is_sample(event: _Event) -> bool:
    return (event.message, event.unit, event.source, event.level) == ("EXECUTE", "US", "NETRUN", "ROOT")


def _outcome(events: Sequence[_Event], startup: Startup, software: dict[str, str]) -> Outcome:
    samples_ms = tuple(event.value / 1e3 for event in events if _is_sample(event))
    metrics = {
        key: fmean(times_us) / 1e3
        for name, key in _PARTS.items()
        if (times_us := [event.value for event in events if event.name == name and event.unit == "US"])
    }
    on_accelerator = "accelerator_ms" in metrics
    if on_accelerator and "qnn_execute_ms" in metrics:
        metrics["overhead_ms"] = metrics["qnn_execute_ms"] - metrics["accelerator_ms"]
    layers = averaged(
        Layer(
            name=re.sub(r" \((cycles|us)\)$", "", event.name),
            unit="HTP" if event.unit == "CYCLES" else None,
            cycles=int(event.value) if event.unit == "CYCLES" else None,
            time_ms=event.value / 1e3 if event.unit == "US" else None,
        )
        for event in events
        if event.level == "SUB-EVENT"
    )
    return Outcome(
        samples_ms=samples_ms,
        startup=startup.model_copy(update={"first": samples_ms[0] if samples_ms else None}),
        placement=_placement(on_accelerator),
        layers=layers,
        metrics=metrics,
        software=software,
    )


def _placement(on_accelerator: bool) -> Placement:
    """A graph belongs to one QNN backend, so one that the accelerator timed ran there as a whole."""
    if not on_accelerator:
        return Placement()
    return Placement(
        fallback="none", delegate="QNN", delegated_share=1.0, evidence=["Accelerator (execute) time"]
    )


def _reports(text: str) -> list[dict[str, str]]:
    """For each output of the viewer in the text, what stands under each heading."""
    reports: list[dict[str, str]] = []
    _, *parts = _HEADING.split(text)
    for heading, section in zip(parts[::2], parts[1::2], strict=True):
        if not reports or heading in reports[-1] or heading == "Init Stats":
            reports.append({})
        reports[-1][heading] = section
    return reports


def _by_graph(section: str) -> dict[tuple[str | None, str | None], str]:
    """By the graph's number and name, which what precedes the first graph lacks."""
    before, *parts = _GRAPH.split(section)
    graphs: dict[tuple[str | None, str | None], str] = {(None, None): before}
    for index, name, block in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        graphs[index, name] = graphs.get((index, name), "") + block
    return graphs


def _netrun_ms(block: str) -> float | None:
    return number(rf"^[ \t]*NetRun ?:[ \t]*({NUMBER})[ \t]*us", block, 1e-3)


def _from_totals(report: dict[str, str]) -> Iterator[Reading]:
    phases = (_by_graph(report.get(f"{phase} Stats", "")) for phase in ("Init", "Compose Graphs", "Finalize"))
    startup = Startup(
        init=sum(_netrun_ms(block) or 0 for phase in phases for block in phase.values()) or None
    )
    means, least, most = (
        _by_graph(report.get(f"Execute Stats ({kind})", "")) for kind in ("Average", "Min", "Max")
    )
    for graph, block in means.items():
        if (mean := _netrun_ms(block)) is not None:
            low, high = (_netrun_ms(each.get(graph, "")) for each in (least, most))
            outcome = Outcome(
                reported=own_figures(None, mean=mean, min=low, max=high),
                startup=startup,
                placement=_placement("Accelerator (execute) time" in block),
            )
            yield Reading(graph[1], outcome)
