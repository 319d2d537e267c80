"""Learn the prior that `hilbench model fit` starts from for ncnn's networks, and write its two files.

Usage: python -m benchmarks.model_prior FOLDER, where FOLDER and FOLDER/more have one SOC-UNIT[-THREADS].csv per device.
"""

import json
import sys
from pathlib import Path

import numpy as np

from hilbench.model.compute import dump_compute, load_compute
from hilbench.model.fitting.fallbacks import FallbackSearch
from hilbench.model.fitting.fit import rescaled
from hilbench.model.fitting.priors import NCNN_COVARIANCE, NCNN_TYPICAL, Prior
from hilbench.model.fitting.solver import UNKNOWNS, assumed_covariance
from hilbench.model.fitting.times import read_times

SEED = load_compute(Path(__file__).with_name("model_seed.yaml"))
ROUNDS = 10
# The assumed covariance counts for this many devices, since a dozen cannot settle it alone.
ASSUMED_DEVICES = 6

HEADER = """\
# A typical SoC under ncnn: where a fit to its networks starts from.
# Written by benchmarks/model_prior.py. The CPU and the GPU are means over devices that ncnn's contributors
# measured (github.com/Tencent/ncnn, benchmark/). The NPU is an estimate.
"""


def split(folder):
    """The tables to choose and learn from, and those to report on: every second SoC of `more`, by name."""
    more = sorted((folder / "more").glob("*.csv"))
    held_out = sorted({soc(path.stem) for path in more})[1::2]
    reported = [path for path in more if soc(path.stem) in held_out]
    return sorted(folder.glob("*.csv")) + [path for path in more if path not in reported], reported


def read_devices(paths):
    return {path.stem: read_times(path).usable for path in paths}


class Teachers:
    """Devices to learn from. Learning starts at the seed, which no measurement has touched."""

    def __init__(self, devices):
        self.devices = {name: rows for name, rows in devices.items() if is_sound(rows)}
        self._solvers = {name: FallbackSearch(rows, SEED).solver() for name, rows in self.devices.items()}

    def prior(self, without_network=None):
        typical, covariances = SEED, {}
        for unit in ("cpu", "gpu"):
            mean, covariances[unit] = self._learn(unit, without_network)
            typical = rescaled(typical, unit, mean)
        return Prior(typical, covariances)

    def _learn(self, unit, without_network):
        """Expectation-maximisation: fit every device under the present prior, and move the prior to theirs."""
        used = {
            name: np.array([row.network != without_network for row in rows])
            for name, rows in self.devices.items()
            if rows[0].unit == unit
        }
        mean, covariance = 0.0, assumed_covariance()
        for _ in range(ROUNDS):
            solutions = [self._solvers[name].solve(used[name], covariance, mean) for name in used]
            mean = np.mean([each.unknowns for each in solutions], axis=0)
            scatter = sum(
                np.outer(each.unknowns - mean, each.unknowns - mean) + np.linalg.inv(each.curvature)
                for each in solutions
            )
            covariance = (ASSUMED_DEVICES * assumed_covariance() + scatter) / (ASSUMED_DEVICES + len(used))
        return mean, covariance


def soc(device):
    return device.split("-")[0]


def is_sound(rows):
    """A device whose latencies fall as the work rises was mis-timed, and would teach the prior nonsense."""
    return np.corrcoef(np.log([(row.graph.flops, row.latency_ms) for row in rows]).T)[0, 1] > 0


def write(prior):
    NCNN_TYPICAL.write_text(HEADER + dump_compute(prior.typical, "ncnn"))
    rows = {
        unit: dict(zip(UNKNOWNS, matrix.round(3).tolist(), strict=True))
        for unit, matrix in prior.covariances.items()
    }
    NCNN_COVARIANCE.write_text(json.dumps(rows).replace("], ", "],\n").replace("}, ", "},\n") + "\n")


if __name__ == "__main__":
    teachers = Teachers(read_devices(split(Path(sys.argv[1]))[0]))
    write(teachers.prior())
    print(f"Wrote {NCNN_TYPICAL} and {NCNN_COVARIANCE.name} from {', '.join(teachers.devices)}")
