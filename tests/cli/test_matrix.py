import json

import pytest

from hilbench.comparison.matrix import matrix_of
from hilbench.results.findings import finding
from hilbench.results.records import Accuracy
from tests.report.synthetic import case, noisy, write_run


def on(backend, median_ms, code=None, checked=True):
    return case(
        noisy(median_ms, 50),
        params={"workload.backend": backend},
        settings={
            "workload": {
                "runtime": "litert",
                "model": "/home/me/net.tflite",
                "backend": backend,
                "precision": "fp16",
            }
        },
        accuracy=Accuracy(cosine=1.0) if checked else None,
        findings=[finding(code, "So it was.")] if code else [],
    )


def backends(rule):
    return {name: [each["backend"] for each in rule[name]] for name in ("allow", "deny", "undecided")}


def test_the_best_backend_is_the_fastest_that_is_known_to_be_right(cli, tmp_path):
    old, new = ([{"address": "A1", "gpu_driver_version": version}] for version in ("V@1", "V@2"))
    write_run(tmp_path / "runs/superseded", on("gpu", 9, "wrong-output"), devices=new)
    write_run(tmp_path / "runs/old", on("cpu", 20), on("gpu", 5, "wrong-output"), devices=old)
    cases = (
        on("cpu", 20),
        on("gpu", 5),
        on("npu", 2, checked=False),
        on("dsp", 3, "throttled"),
        on("nnapi", 1, "fallback"),
    )
    write_run(tmp_path / "runs/new", *cases, devices=new)
    assert "gpu denied: wrong-output" in cli("matrix", "runs", "-o", "list.json").out
    text = (tmp_path / "list.json").read_text()
    rules = {rule["gpu_driver_version"]: rule for rule in json.loads(text)["rules"]}
    assert backends(rules["V@1"]) == {"allow": ["cpu"], "deny": ["gpu"], "undecided": []}
    assert backends(rules["V@2"]) == {"allow": ["gpu", "cpu"], "deny": ["nnapi"], "undecided": ["npu", "dsp"]}
    assert "A1" not in text and "/home" not in text
    assert (
        cli("matrix", "runs/new", "--allow-unchecked", "--json").json["rules"][0]["best"]["backend"] == "npu"
    )


@pytest.mark.parametrize("backend", [None, "cpu", "builtin", "xnnpack"])
def test_the_cpu_needs_no_check_however_it_is_named(tmp_path, backend):
    workload = {"runtime": "litert", "model": "net.tflite"} | ({"backend": backend} if backend else {})
    [cell] = matrix_of([write_run(tmp_path / "run", case(settings={"workload": workload}))]).cells
    assert cell.best.backend == (backend or "cpu")
