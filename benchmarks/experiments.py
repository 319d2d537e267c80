"""False alarms, the cliff's location, and memory in a long soak: python -m benchmarks.experiments [SEEDS]"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import bars
from hilbench.measure.progress import Observer
from hilbench.results.findings import CATALOGUE
from tests.rig.healthy import cliff_error_s, healthy_case
from tests.rig.scenarios import emulated, model, run_on


def resident_mb(field="VmRSS"):
    return next(
        int(line.split()[1]) / 1024
        for line in Path("/proc/self/status").read_text().splitlines()
        if field in line
    )


def soak_memory():
    by_hour = {}

    class Watcher(Observer):
        def progress(self, address, case, activity, share_done):
            if (hour := int(share_done * 8)) not in by_hour:
                by_hour[hour] = resident_mb()

    sections = {"workload": model(), "lock": {"gpu": "366MHz", "ddr": "max"}, "measure": {"duration": "8h"}}
    with tempfile.TemporaryDirectory() as folder:
        (case,) = run_on(emulated(), folder, {"observer": Watcher()}, experiment="soak", **sections).cases
    figure = (
        f"{by_hour[1]:.0f} MB after one hour and {by_hour[8]:.0f} after eight, over {case.latency_ms.n:,} samples; "
        f"the analysis afterwards peaks at {resident_mb('VmHWM'):.0f} MB"
    )
    bars.report("memory in an eight-hour soak", figure, "flat", by_hour[8] < 1.05 * by_hour[1])


def main(seeds=1000):
    soak_memory()
    raised = Counter()
    for seed in range(seeds):
        case = healthy_case(seed)
        raised.update(
            {item.code for item in case.findings} | ({"a cliff"} if case.experiment.get("cliff_s") else set())
        )
    suspect = {
        code: count for code, count in raised.items() if code not in CATALOGUE or CATALOGUE[code][0] != "note"
    }
    figure = f"{suspect or 'none'}; notes: {dict(raised - Counter(suspect))}"
    bars.report(
        f"false alarms in {seeds} healthy runs", figure, "10 each", max(suspect.values(), default=0) <= 10
    )
    errors_s = [cliff_error_s(seed) for seed in range(seeds // 10)]
    bars.report(
        f"{len(errors_s)} planted cliffs", f"{max(errors_s):.2f} s off at worst", "2 s", max(errors_s) <= 2
    )
    sys.exit(bool(bars.missed))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
