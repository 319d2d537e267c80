"""The scheduler model's error on SoCs that had no part in its terms or its prior, each network left out in turn.

Usage: python -m benchmarks.model_accuracy FOLDER [--new], with the same folder as model_prior.py.
With --new, the prior is also learnt again without each network, which takes a few minutes.
"""

import statistics
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks.model_prior import Teachers, read_devices, split
from hilbench.model.fitting.fit import UnitFit, fit, starting_profile
from hilbench.model.predict import predict

BARS_PERCENT = {("seen", "cpu"): 9, ("seen", "gpu"): 15, ("new", "cpu"): 10, ("new", "gpu"): 18}


def seen_errors(devices):
    """What `hilbench model fit` prints. Its prior has met these networks, on other SoCs."""
    return {name: [check.error for check in fit(rows).checks] for name, rows in devices.items()}


def new_errors(devices, teachers):
    errors = defaultdict(list)
    for network in sorted({row.network for rows in devices.values() for row in rows}):
        prior = teachers.prior(without_network=network)
        for name, rows in devices.items():
            for row in (row for row in rows if row.network == network):
                compute = UnitFit(rows, starting_profile(rows, prior.typical), prior).without(network)
                errors[name].append(
                    predict(row.graph, compute, **row.conditions).latency_ms / row.latency_ms - 1
                )
    return errors


def report(kind, errors, devices):
    """Returns whether a bar was missed."""
    percent = {name: [100 * abs(error) for error in errors[name]] for name in devices}
    for name in devices:
        print(f"{name:24}{statistics.median(percent[name]):6.1f}%")
    missed = False
    for unit in ("cpu", "gpu"):
        pooled = [error for name, rows in devices.items() if rows[0].unit == unit for error in percent[name]]
        median, p90, bar = (
            statistics.median(pooled),
            statistics.quantiles(pooled, n=10)[-1],
            BARS_PERCENT[kind, unit],
        )
        missed |= median > bar
        print(
            f"{unit}, {kind} network: median {median:.1f}% (bar {bar}%), P90 {p90:.0f}%, n = {len(pooled)}",
            flush=True,
        )
    return missed


def main():
    chosen_on, held_out = split(Path(sys.argv[1]))
    devices = read_devices(held_out)
    missed = report("seen", seen_errors(devices), devices)
    if "--new" in sys.argv[2:]:
        missed |= report("new", new_errors(devices, Teachers(read_devices(chosen_on))), devices)
    return missed


if __name__ == "__main__":
    sys.exit(main())
