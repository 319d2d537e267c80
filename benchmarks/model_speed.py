"""How long the scheduler model takes to plan, to arbitrate and to fit.

Usage: python -m benchmarks.model_speed [TIMES.csv]. Without a CSV, the fit is not timed.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from hilbench.model.arbitration.setup import Setup
from hilbench.model.arbitration.simulation import simulate
from hilbench.model.arbitration.summary import summarise
from hilbench.model.compute import load_compute
from hilbench.model.graphs import load_graph
from hilbench.model.predict import POLICIES, predict

JOBS = 100_000


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def residual_network(folder, layers):
    """Branched, so that `optimal` cannot take its short cut for chains."""
    block = "{op: conv, kernel: 3}, {op: depthwise, kernel: 3}, {op: softmax}, {op: add, inputs: [-1, -4]}"
    path = folder / f"{layers}.yaml"
    path.write_text(f"input: 56x56x64\nlayers: [{{repeat: {layers // 4}, layers: [{block}]}}]")
    return load_graph(path)


def planning(folder):
    compute = load_compute("reference")
    graphs = [residual_network(folder, layers) for layers in (2_000, 20_000)]
    for policy in POLICIES:
        small, large = (seconds(partial(predict, graph, compute, policy=policy)) for graph in graphs)
        yield f"{policy}: 2,000 layers, s", small, 1
        yield f"{policy}: 20,000 layers, times as long (about 10)", large / small, 15


def arbitration(load):
    """Four clients of 1 ms jobs, each able to preempt the next."""
    arrivals = {"pattern": "poisson", "every": f"{4 / load}ms"}
    clients = [
        {
            "name": str(uid),
            "uid": uid,
            "app_priority": 100 * uid,
            "run": "1ms",
            "jitter": 20,
            "arrivals": arrivals,
        }
        for uid in range(4)
    ]
    setup = Setup(duration=f"{1.01 * JOBS / load}ms", policy="budget", clients=clients)

    def work():
        assert sum(client.requested for client in summarise(simulate(setup))) >= JOBS

    return f"{JOBS:,} jobs at {load:.0%} load, s", seconds(work), 10


def fitting(folder, times):
    command = [sys.executable, "-m", "hilbench", "model", "fit", times, "-o", folder / "fitted.yaml"]
    return (
        "a fit, the whole command, s",
        seconds(partial(subprocess.run, command, check=True, capture_output=True)),
        5,
    )


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [
            *planning(folder),
            arbitration(0.8),
            arbitration(2.0),
            *(fitting(folder, times) for times in sys.argv[1:]),
        ]
    for what, figure, bar in rows:
        print(f"{what:58}{figure:6.2f}  bar {bar:<3}{'' if figure <= bar else 'MISSED'}")
    return any(figure > bar for _, figure, bar in rows)


if __name__ == "__main__":
    sys.exit(main())
