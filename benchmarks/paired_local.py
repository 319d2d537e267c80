"""Real trials of `ab` on this machine: a model against itself, and against one with a twentieth more layers.

The gate is tried on the unchanged model too. Usage: python -m benchmarks.paired_local [TRIALS]
"""

import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import hilbench
from benchmarks.bars import missed, report
from hilbench.starter import Starter

LAYERS, WIDTH = 40, 192


def chain(path, layers):
    """Every layer is the same work."""
    weights = numpy_helper.from_array(np.eye(WIDTH, dtype=np.float32), "weights")
    nodes = [helper.make_node("MatMul", [f"x{at}", "weights"], [f"x{at + 1}"]) for at in range(layers)]
    ends = [
        [helper.make_tensor_value_info(f"x{at}", TensorProto.FLOAT, [WIDTH, WIDTH])] for at in (0, layers)
    ]
    graph = helper.make_graph(nodes, "chain", *ends, [weights])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)
    return Starter(path, False, ["cpu"], threads=1).scenario()


def trials_of(a, b, trials, folder):
    """How often each exit code and verdict came, after a line about what the trials cost and found."""
    rows, seconds = [], []
    for number in range(trials):
        began = time.monotonic()
        comparison = hilbench.ab(a, b, "local", folder / f"{b.name}-{number}", budget_s=120)
        seconds.append(time.monotonic() - began)
        rows += comparison.cases
    changes = [row.changes["p50"].change_pct for row in rows]
    print(
        f"       {b.name} against {a.name}: {dict(Counter(', '.join(row.verdict_words) for row in rows))}; "
        f"P50 {min(changes):+.1f}% to {max(changes):+.1f}%; medians of "
        f"{statistics.median(len(row.deciding_pairs) for row in rows):g} pairs and {statistics.median(seconds):.0f} s"
    )
    return Counter(row.verdict for row in rows)


def main(trials, folder):
    model, slower = chain(folder / "model.onnx", LAYERS), chain(folder / "slower.onnx", LAYERS * 21 // 20)
    equal, caught = trials_of(model, model, trials, folder), trials_of(model, slower, trials, folder)["worse"]
    different, passed = equal["better"] + equal["worse"], equal["no-change"]
    report(
        "equal, but called different", f"{different} of {trials}", "at most 5%", different <= 0.05 * trials
    )
    report("equal, and passed", f"{passed} of {trials}", "at least 90%", passed >= 0.9 * trials)
    report("5% more work, and caught", f"{caught} of {trials}", "at least 90%", caught >= 0.9 * trials)

    gated = []
    for number in range(-(-trials // 4)):
        baseline = hilbench.run(model.as_gate(), "local", folder / f"baseline-{number}")
        run = hilbench.run(model, "local", folder / f"gated-{number}", baseline=baseline, budget_s=60)
        gated.append(
            f"{int(hilbench.exit_code(run.cases, run.manifest.answers))} in {run.cases[0].rounds} rounds"
        )
    print(f"       the gate on the unchanged model exited {'; '.join(gated)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 20, Path(scratch))
    sys.exit(bool(missed))
