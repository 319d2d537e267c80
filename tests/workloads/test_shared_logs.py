"""Real programs' output from real devices, against the values in its index."""

import json

import pytest

from hilbench.errors import InputError
from hilbench.inputs.text import read_text
from hilbench.workloads.importing import import_log
from hilbench.workloads.logs import lines, recognise
from tests.conftest import SHARED

LOGS = SHARED / "logs"
INDEX = json.loads((LOGS / "index.json").read_text()) if LOGS.is_dir() else []
OTHER = [entry for entry in INDEX if entry["program"].startswith(("dumpsys", "atrace"))]
BENCHMARKS = [entry for entry in INDEX if entry not in OTHER]

pytestmark = pytest.mark.skipif(not INDEX, reason="there is no ../shared/logs beside the checkout")


def figures(run):
    """How to get each of the index's keys from a run. They are all about its first case."""
    case = run.cases[0]
    latency, placement, workload = case.latency_ms, case.placement, case.settings["workload"]
    delegated = [layer for layer in case.layers if layer.unit != "CPU"]
    slowest = max(case.layers, key=lambda layer: layer.time_ms or 0, default=None)
    failure = next((item.message for item in case.findings if item.code == "workload-failed"), "")

    def samples_ms():
        rows = (run.path / "cases" / case.id / "samples.csv").read_text().splitlines()[1:]
        return [int(row.split(",")[-1]) / 1e6 for row in rows]

    def percent_of_time(layers):
        return 100 * sum(row.time_ms for row in layers) / sum(row.time_ms for row in case.layers)

    return {
        **{f"{key}_ms": getattr(latency, key) for key in ("min", "mean", "max", "p50", "p95", "p99")},
        **case.metrics,
        **workload,
        "count": latency.n,
        "warmup_count": case.warmup,
        "samples_ms": samples_ms,
        "init_ms": case.startup_ms.init,
        "first_ms": case.startup_ms.first,
        "failed": case.status == "failed",
        "nnapi_error": next((word for word in failure.split() if word.startswith("ANEURAL")), None),
        "models": len(run.cases),
        "first_model": case.params.get("model"),
        "stddev_tokens_per_s": case.metrics.get("tokens_per_s_stdev"),
        **placement.model_dump(
            include={"fallback", "delegate", "partitions", "accelerators", "unused_delegates"}
        ),
        "delegate_kernels": placement.partitions,
        "delegated_nodes": placement.operators.get(placement.delegate),
        "total_nodes": sum(placement.operators.values()),
        "assignment_lines": sum(placement.operators.values()),
        "single_device": ",".join(placement.operators),
        "gpu_name": next(iter(placement.accelerators), None),
        "profile_rows": len(case.layers),
        "delegate_rows": len(delegated),
        "cpu_rows": len(case.layers) - len(delegated),
        "delegate_time_percent": lambda: percent_of_time(delegated),
        "slowest_layer": slowest and slowest.name,
        "slowest_ms": slowest and slowest.time_ms,
    }


@pytest.mark.parametrize("entry", BENCHMARKS, ids=lambda entry: entry["file"])
def test_a_benchmark_log_gives_the_values_in_its_index(entry, tmp_path):
    found = figures(import_log(LOGS / entry["file"], tmp_path / "run"))

    for key, expected in entry["expect"].items():
        value = found[key]() if callable(found[key]) else found[key]
        # The index has the programs' own rounded means and percentages, where hilbench works them out anew.
        rounded = key == "delegate_time_percent" or (
            key == "mean_ms" and entry["program"] == "rknn_benchmark"
        )
        assert value == pytest.approx(expected, abs=0.005 if rounded else 1e-9), key


@pytest.mark.parametrize("entry", OTHER, ids=lambda entry: entry["file"])
def test_another_kind_of_log_is_refused(entry, tmp_path):
    with pytest.raises(InputError, match="nothing in it"):
        import_log(LOGS / entry["file"], tmp_path / "run")


@pytest.mark.parametrize("entry", BENCHMARKS, ids=lambda entry: entry["file"])
def test_a_log_that_is_cut_anywhere_gives_no_wrong_time(entry):
    text = read_text(LOGS / entry["file"])
    whole = [reading.outcome for _, reading in recognise(lines.plain(text))]

    for end in range(1, len(text), len(text) // 100 + 1):
        for (_, reading), right in zip(recognise(lines.plain(text[:end])), whole, strict=False):
            cut = reading.outcome
            assert cut.samples_ms == right.samples_ms[: len(cut.samples_ms)], end
            for key in ("min", "mean", "max", "p50", "p95", "p99") if cut.reported else ():
                assert getattr(cut.reported, key) in (None, getattr(right.reported, key)), (end, key)
