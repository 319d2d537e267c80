"""Learn the prior that `hilbench model fit` starts from, and write hilbench/model/prior.yaml.

Usage: python benchmarks/model_prior.py FOLDER, where FOLDER has one SOC-UNIT[-THREADS].csv per device.
"""

import sys
from pathlib import Path

import numpy as np

from hilbench.model.compute import PRIOR_PATH, dump_compute, load_compute
from hilbench.model.fitting.fit import fit, rescaled
from hilbench.model.fitting.solver import Solver
from hilbench.model.fitting.times import read_times

SEED = load_compute(Path(__file__).with_name("model_seed.yaml"))
# A device whose latencies no cost model can follow was mis-timed, and would teach the prior nonsense.
MAX_ERROR_PERCENT = 30
ROUNDS = 4

HEADER = """\
# A typical SoC: where a fit starts from, and the efficiencies of a profile that states none.
# Written by benchmarks/model_prior.py. The CPU and the GPU are means over devices that ncnn's contributors
# measured (github.com/Tencent/ncnn, benchmark/). The NPU is an estimate.
"""


def read_devices(folder):
    return {path.stem: read_times(path).usable for path in sorted(folder.glob("*.csv"))}


class Teachers:
    """Devices to learn from. Learning starts at the seed, which no measurement has touched."""

    def __init__(self, devices):
        self.devices = {name: rows for name, rows in devices.items() if is_sound(rows)}
        self._solvers = {name: Solver(rows, SEED) for name, rows in self.devices.items()}

    def prior(self, unit, start=SEED, without_soc=None, without_network=None):
        """Fit every device around the present mean, and move the mean to theirs, a few times over."""
        used = {
            name: np.array([row.network != without_network for row in rows])
            for name, rows in self.devices.items()
            if rows[0].unit == unit and soc(name) != without_soc
        }
        mean = 0.0
        for _ in range(ROUNDS):
            mean = np.mean([self._solvers[name].solve(used[name], mean) for name in used], axis=0)
        return rescaled(start, unit, mean)


def soc(device):
    return device.split("-")[0]


def is_sound(rows):
    return fit(rows, SEED).compute.units[rows[0].unit].calibration.error_percent <= MAX_ERROR_PERCENT


if __name__ == "__main__":
    teachers = Teachers(read_devices(Path(sys.argv[1])))
    PRIOR_PATH.write_text(HEADER + dump_compute(teachers.prior("gpu", teachers.prior("cpu")), "prior"))
    print(f"Wrote {PRIOR_PATH} from {', '.join(teachers.devices)}")
