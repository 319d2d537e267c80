"""Whether handing a model its next example and its state shows in the time of a call. It takes about a minute."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import helper

import hilbench
from benchmarks.bars import missed, report
from tests.workloads.models import save_onnx

WIDTH = 1024
LIBRARY = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))

with tempfile.TemporaryDirectory() as name:
    folder, random = Path(name), np.random.default_rng(0)
    nodes = [helper.make_node("MatMul", ["x", "w"], ["a"]), helper.make_node("Sigmoid", ["a"], ["y"])]
    weights = {"w": random.normal(0, 0.03, (WIDTH, WIDTH)).astype(np.float32)}
    model = save_onnx(folder / "cell.onnx", nodes, [8, WIDTH], weights)
    np.save(folder / "examples.npy", random.random((16, 8, WIDTH), np.float32))
    feeds = {"plain": {}, "cycle": {"cycle": True}, "state": {"state": {"x": "y"}}}
    for runner, keys in {"Python": {}, "native": {"library": str(LIBRARY)}}.items():
        scenario = {
            "workload": {
                "runtime": "onnxruntime",
                "model": model.name,
                "inputs": "examples.npy",
                "threads": 1,
            }
            | keys,
            "variants": {feed: {"workload": own} for feed, own in feeds.items()},
            "measure": {"warmup": 50, "iterations": 5000, "rounds": 5},
            "conditions": {"max_busy": "off"},
        }
        (folder / "scenario.yaml").write_text(json.dumps(scenario))
        cases = hilbench.run(folder / "scenario.yaml", "local", folder / runner).cases
        p50_ms = {case.params["variant"]: case.latency_ms.p50 for case in cases}
        for feed in ("cycle", "state"):
            ratio = p50_ms[feed] / p50_ms["plain"]
            figure = f"{ratio:.3f} times the {p50_ms['plain']:.3f} ms without"
            report(f"P50 with `{feed}`, {runner} runner", figure, "1.05", ratio <= 1.05)
raise SystemExit(bool(missed))
