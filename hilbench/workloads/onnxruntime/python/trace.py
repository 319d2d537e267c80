"""ONNX Runtime's profile, a Chrome trace. The host reads `onnxruntime_perf_test`'s with this too."""

from __future__ import annotations

import statistics
from typing import Any

KERNEL_SUFFIX = "_kernel_time"


def layers_in_trace(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each node's median over the runs, without the first where there are more."""
    runs: dict[str, list[dict[str, Any]]] = {}
    for event in events:
        if event.get("cat") == "Node" and event["name"].endswith(KERNEL_SUFFIX):
            runs.setdefault(event["name"][: -len(KERNEL_SUFFIX)], []).append(event)
    layers = []
    for name, calls in runs.items():
        details = calls[0].get("args", {})
        op = details.get("op_name")
        time_ms = statistics.median(event["dur"] for event in calls[1:] or calls) / 1e3
        layer = {"name": name, "op": op, "unit": short_name(details.get("provider", "")) or None}
        layer["time_ms"] = time_ms
        if op in ("MemcpyFromHost", "MemcpyToHost"):
            layer["transfer_ms"] = time_ms
        layers.append(layer)
    return layers


def short_name(provider: str) -> str:
    return provider.replace("ExecutionProvider", "")
