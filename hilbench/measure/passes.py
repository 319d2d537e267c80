"""The launches of a case besides the timed one. Each gives fields for the case's result, and findings."""

import dataclasses
from typing import Any

from hilbench.analysis.findings import finding
from hilbench.device.site import Site
from hilbench.results.records import Finding
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Execute, Pace, Runtime

Passed = tuple[dict[str, Any], list[Finding]]


def before_timing(runtime: Runtime, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Passed:
    """The cold start, which fills the cache in the empty scratch folder for the timed launch to find."""
    updates = {}
    if workload.cache:
        once = dataclasses.replace(pace, warmup=0, iterations=1, duration_s=None)
        transcript = execute(runtime.launch(workload, once, site))
        outcome = runtime.read(workload, once, transcript, site)
        if outcome.failure or transcript.status:
            return {}, [finding("workload-failed", f"The cold start failed: {outcome.failure}")]
        updates["cold_startup_ms"] = outcome.startup
    runtime.prepare(workload, site)
    return updates, []


def extra_passes(runtime: Runtime, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Passed:
    """What would disturb the timing: the per-layer profile."""
    if not workload.layers:
        return {}, []
    outcome = runtime.profile(workload, pace, site, execute)
    if outcome.failure:
        return {}, [finding("workload-failed", f"The per-layer profile failed: {outcome.failure}")]
    return {"layers": list(outcome.layers)}, []
