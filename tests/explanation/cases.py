"""Cases with chosen layers, settings and findings, and what `explain` makes of them."""

from hilbench.explanation.explain import explain, other_side
from hilbench.results.findings import finding
from hilbench.results.records import Layer
from tests.report.synthetic import case, noisy, write_run

WORKLOAD = {"runtime": "onnxruntime", "model": "/models/net.onnx"}


def layers(unit="CPU", **times_ms):
    """`Conv=[2, 3]` is two layers of that type."""
    return [
        Layer(name=f"{op}_{at}", op=op, unit=unit, time_ms=time_ms)
        for op, own in times_ms.items()
        for at, time_ms in enumerate(own if isinstance(own, list) else [own])
    ]


def timed(latency_ms=10.0, variant=None, workload=None, settings=None, **fields):
    settings = {"workload": WORKLOAD | (workload or {})} | (settings or {})
    params = {"variant": variant} if variant else {}
    return case(noisy(latency_ms, 50, noise=0), settings=settings, params=params, **fields)


def contended(wait_ms, share, severity="suspect", in_the_way="other processes"):
    evidence = {"wait_ms": wait_ms, "share": share, "in_the_way": in_the_way}
    return finding("contended", "It waited.", severity=severity, **evidence)


def explained(folder, *cases, against=None, **device):
    """Of the first case."""
    path = folder / f"run{len(list(folder.glob('run*')))}"
    run = write_run(path, *cases, devices=[{"address": "A1", **device}])
    return explain(run, run.cases[:1], against and other_side(run, against))[0]


def prediction(*rows):
    keys = ("name", "predicted_ms", "measured_ms")
    usual = {"op": "Conv", "unit": "cpu", "bound": "compute", "start_ms": 0, "handoff_ms": 0, "ratio": None}
    best = {"policy": "cpu", "latency_ms": 5, "gain": 0, "operators": {}, "label": "estimate"}
    return {
        "latency_ms": 5,
        "ratio": 2,
        "label": "estimate",
        "policy": "cpu",
        "precision": "fp32",
        "nearest_policy": "cpu",
        "best": best,
        "policies_ms": {"cpu": 5},
        "segments": 1,
        "handoff_ms": 0,
        "layers": [usual | dict(zip(keys, row, strict=True)) for row in rows],
    }
