"""`tune` against `run` on an emulated SoC with 5% noise, by the device's own clock: every overhead counts."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.tune_search import NOISE, report
from hilbench.emulator.device import EmulatedDevice
from hilbench.emulator.target import EmulatedTarget
from hilbench.inputs import shipped
from hilbench.inputs.document import Document
from hilbench.measure.run import run_scenario
from hilbench.measure.session import RunOptions
from hilbench.profile import profile_document
from hilbench.scenario.load import scenario_from
from hilbench.tuning.tune import tune

WORKLOAD = {"runtime": "litert", "model": "models/mobilenet-v2.yaml", "precision": "fp32"}
SPACES = {
    "smooth": {
        "workload": WORKLOAD | {"backend": "cpu"},
        "lock": {"ddr": "max"},
        "sweep": {
            "lock.cpu": ["40%", "60%", "80%", "90%", "max"],
            "workload.threads": [1, 2, 3, 4],
            "workload.batch": {"from": 1, "to": 10},
        },
    },
    "rugged": {
        "workload": WORKLOAD | {"backend": "gpu", "batch": 8},
        "lock": {"cpu": "max", "gpu": "max", "ddr": "max"},
        "sweep": {"workload.scheduler.workgroup": {"from": 57, "to": 256}},
    },
}


def timed(measure, space, noise, seed):
    """The run, and how long the device was in use."""
    profile = profile_document("rk3566")
    device = EmulatedDevice(Document(profile.data | {"noise": noise}, profile.source, profile.folder))
    data = space | {"seed": seed, "measure": {"warmup": 10, "iterations": 100}}
    scenario = scenario_from(Document(data, "space", shipped.folder("scenarios")))
    began_ns = device.soc.now_ns
    with tempfile.TemporaryDirectory() as folder:
        options = RunOptions(
            ("emu:rk3566",), Path(folder), connect=lambda address: EmulatedTarget(device, address, seed)
        )
        return measure(scenario, options), (device.soc.now_ns - began_ns) / 1e9


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--space", choices=SPACES, action="append")
    arguments = parser.parse_args()
    for name in arguments.space or SPACES:
        sweep, sweep_s = timed(run_scenario, SPACES[name], 0.0, 0)
        valid = (case for case in sweep.cases if case.status == "valid")
        true_ms = {case.id: (case.latency_per_item_ms or case.latency_ms).p50 for case in valid}
        near = sum(time_ms <= 1.02 * min(true_ms.values()) for time_ms in true_ms.values())
        print(f"{name}: {near} of {len(true_ms)} settings are within 2%; the sweep takes {sweep_s:.0f} s")
        runs = (
            timed(partial(tune, across=["batch"]), SPACES[name], NOISE, seed)
            for seed in range(arguments.seeds)
        )
        report(name, [(true_ms[run.cases[0].id] / min(true_ms.values()) - 1, s / sweep_s) for run, s in runs])
