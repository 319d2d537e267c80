"""Every benchmark, one after another. Run as root on a quiet machine; it takes about half an hour."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
TIMINGS = ROOT.parent / "shared" / "latency"

BENCHMARKS = {
    "device_speed": [],
    "crashes": [],
    "lab": [],
    "runner_overhead": [],
    "native_helpers": [],
    "model_speed": [],
    "model_accuracy": [str(TIMINGS)],
    "model_local": [],
    "experiments": [],
    "tune_search": [],
    "tune_emulated": [],
    "compare_power": [],
    "report_scale": [],
}

failed = []
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n== {name}", flush=True)
    if subprocess.run(
        [sys.executable, "-m", f"benchmarks.{name}", *BENCHMARKS.get(name, [])], cwd=ROOT
    ).returncode:
        failed.append(name)
sys.exit(f"\nMissed a bar, or could not run: {', '.join(failed)}" if failed else 0)
