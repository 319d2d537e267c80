"""Hardware-in-the-loop benchmarks for on-device AI.

run = hilbench.run("quickstart", device="emu:reference")
print(run.cases[0].latency_ms.p99)
"""

import importlib
from typing import TYPE_CHECKING, Any

from hilbench.errors import DeviceError, HilbenchError, InputError

if TYPE_CHECKING:
    from hilbench.analysis.expectations import exit_code
    from hilbench.api import capture_profile, inspect, lock, restore
    from hilbench.comparison.variants import compare_variants
    from hilbench.measure.ab import ab
    from hilbench.measure.progress import Observer
    from hilbench.measure.run import run
    from hilbench.report import render
    from hilbench.results.folder import load_run
    from hilbench.scenario.load import load_scenario
    from hilbench.workloads.importing import import_log

__version__ = "0.1.0"
__all__ = [
    "DeviceError",
    "HilbenchError",
    "InputError",
    "Observer",
    "ab",
    "capture_profile",
    "compare_variants",
    "exit_code",
    "import_log",
    "inspect",
    "load_run",
    "load_scenario",
    "lock",
    "render",
    "restore",
    "run",
]

# Imported on first use, so that `hilbench --help` loads none of them.
_MODULES = {
    "exit_code": "analysis.expectations",
    **dict.fromkeys(("capture_profile", "inspect", "lock", "restore"), "api"),
    "ab": "measure.ab",
    "compare_variants": "comparison.variants",
    "Observer": "measure.progress",
    "run": "measure.run",
    "render": "report",
    "import_log": "workloads.importing",
    "load_run": "results.folder",
    "load_scenario": "scenario.load",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hilbench' has no attribute '{name}'")
    return getattr(importlib.import_module(f"hilbench.{_MODULES[name]}"), name)
