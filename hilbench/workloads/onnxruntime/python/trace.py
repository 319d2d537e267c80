"""ONNX Runtime's profile, a Chrome trace. The host reads `onnxruntime_perf_test`'s with this too."""

from __future__ import annotations

import statistics
from collections import Counter
from typing import Any

KERNEL_SUFFIX = "_kernel_time"
_RUNNING_SUBGRAPHS = ("If", "Loop", "Scan", "SequenceMap", "BeamSearch", "GreedySearch", "Sampling")


def layers_in_trace(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each node's median over the runs, without the first where there are more."""
    runs = [_own_times_us(run) for run in _runs(events)]
    runs = runs[1:] or runs
    layers = []
    for node in dict.fromkeys(node for run in runs for node in run):
        name, op, provider = node
        time_ms = statistics.median(run[node] for run in runs) / 1e3
        layer = {"name": name, "op": op, "unit": short_name(provider) or None, "time_ms": time_ms}
        if op in ("MemcpyFromHost", "MemcpyToHost"):
            layer["transfer_ms"] = time_ms
        layers.append(layer)
    return layers


def _runs(events: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """An event is written as it ends, so `model_run` follows its nodes. Without those, a repeated node tells."""
    is_marked = any(event.get("name") == "model_run" for event in events)
    runs: list[list[dict[str, Any]]] = [[]]
    for event in events:
        if event.get("name") == "model_run":
            runs.append([])
        elif event.get("cat") == "Node" and event["name"].endswith(KERNEL_SUFFIX):
            if not is_marked and runs[-1] and runs[-1][0]["name"] == event["name"]:
                runs.append([])
            runs[-1].append(event)
    return [run for run in runs if run]


def _own_times_us(run: list[dict[str, Any]]) -> Counter[tuple[str, str | None, str]]:
    """A node in a loop counts each time, and an `If` or a `Loop` counts without the nodes inside it."""
    times_us: Counter[tuple[str, str | None, str]] = Counter()
    outermost: list[dict[str, Any]] = []
    for event in run:
        details, own_us = event.get("args", {}), event["dur"]
        if details.get("op_name") in _RUNNING_SUBGRAPHS:
            while outermost and outermost[-1]["ts"] >= event["ts"]:
                own_us -= outermost.pop()["dur"]
        outermost.append(event)
        name = event["name"][: -len(KERNEL_SUFFIX)]
        times_us[name, details.get("op_name"), details.get("provider", "")] += max(own_us, 0)
    return times_us


def short_name(provider: str) -> str:
    return provider.replace("ExecutionProvider", "")
