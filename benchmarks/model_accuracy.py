"""The scheduler model's error on real devices, each network left out in turn.

Usage: python benchmarks/model_accuracy.py FOLDER, with the same folder as model_prior.py.
The prior is learnt anew for every prediction, and never from the SoC that is being predicted.
"""

import statistics
import sys
from collections import defaultdict
from pathlib import Path

from model_prior import Teachers, read_devices, soc

from hilbench.model.fitting.fit import UnitFit
from hilbench.model.predict import predict

BARS_PERCENT = {("new", "cpu"): 10, ("new", "gpu"): 18, ("seen", "cpu"): 9, ("seen", "gpu"): 15}


def errors_percent(devices):
    """By `new` or `seen`, which is whether the prior has met the network elsewhere, and by device."""
    prior = Teachers(devices).prior
    errors = defaultdict(list)
    for name, rows in devices.items():
        seen = UnitFit(rows, prior(rows[0].unit, without_soc=soc(name)))
        for row in rows:
            new = UnitFit(rows, prior(row.unit, without_soc=soc(name), without_network=row.network))
            for kind, unit_fit in (("new", new), ("seen", seen)):
                plan = predict(row.graph, unit_fit.without(row.network), **row.conditions)
                errors[kind, name].append(100 * abs(plan.latency_ms / row.latency_ms - 1))
    return errors


def main():
    devices = read_devices(Path(sys.argv[1]))
    errors = errors_percent(devices)
    print(f"{'median error, %':24}{'new':>6}{'seen':>6}")
    for name in devices:
        print(
            f"{name:24}"
            + "".join(f"{statistics.median(errors[kind, name]):6.1f}" for kind in ("new", "seen"))
        )
    missed = False
    for (kind, unit), bar in BARS_PERCENT.items():
        pooled = [
            error for name, rows in devices.items() if rows[0].unit == unit for error in errors[kind, name]
        ]
        median, p90 = statistics.median(pooled), statistics.quantiles(pooled, n=10)[-1]
        missed |= median > bar
        print(f"{unit}, {kind} network: median {median:.1f}% (bar {bar}%), P90 {p90:.0f}%, n = {len(pooled)}")
    return missed


if __name__ == "__main__":
    sys.exit(main())
