"""Every benchmark, one after another. Run as root on a quiet machine; it takes about two hours."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
TIMINGS = ROOT.parent / "shared" / "latency"

BENCHMARKS = {
    "device_speed": [],
    "lab_time": [],
    "peers": [],
    "crashes": [],
    "lab": [],
    "runner_overhead": [],
    "native_helpers": [],
    "feeding": [],
    "llama_decode": [],
    "tail": [],
    "advice": [],
    "model_file": [],
    "model_speed": [str(TIMINGS / "rk3566-gpu.csv")],
    "model_accuracy": [str(TIMINGS)],
    "model_local": [],
    "calibration": [],
    "experiments": [],
    "tune_search": [],
    "tune_emulated": [],
    "coverage": [],
    "compare_power": [],
    "paired_power": [],
    "paired_local": [],
    "report_scale": [],
    "parsed_samples": [],
}

failed = []
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n== {name}", flush=True)
    argv = [sys.executable, "-m", f"benchmarks.{name}", *BENCHMARKS.get(name, [])]
    if subprocess.run(argv, cwd=ROOT).returncode:
        failed.append(name)
sys.exit(f"\nMissed a bar, or could not run: {', '.join(failed)}" if failed else 0)
