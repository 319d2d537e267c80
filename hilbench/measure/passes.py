"""The launches of a case besides the timed one. Each gives fields for the case's result, and findings."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from hilbench.analysis.placement import placement_findings
from hilbench.device.site import Site
from hilbench.results.findings import finding
from hilbench.results.records import Finding
from hilbench.scenario.workload import Workload
from hilbench.workloads import reference
from hilbench.workloads.base import Execute, Pace, PassError, Runtime, check_pass

Passed = tuple[dict[str, Any], list[Finding]]
Pass = Callable[[Runtime, Workload, Pace, Site, Execute], Passed]


def before_timing(runtime: Runtime, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Passed:
    passes = {"The cold start": _cold_start, "Preparing the device": _prepare}
    return _run(passes, runtime, workload, pace, site, execute)


def extra_passes(runtime: Runtime, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Passed:
    """Everything that would disturb the timing."""
    passes = {"Finding the placement": _locate, "The per-layer profile": _profile, "The output check": _check}
    return _run(passes, runtime, workload, pace, site, execute)


def _run(
    passes: Mapping[str, Pass], runtime: Runtime, workload: Workload, pace: Pace, site: Site, execute: Execute
) -> Passed:
    updates: dict[str, Any] = {}
    findings = []
    for purpose, each in passes.items():
        try:
            fields, found = each(runtime, workload, pace, site, execute)
        except PassError as error:
            fields, found = {}, [finding("workload-failed", f"{purpose} failed: {error}")]
        updates |= fields
        findings += found
    return updates, findings


def _cold_start(runtime: Runtime, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Passed:
    """The cache is in the scratch folder, which is empty by now. This fills it for the timed launch."""
    if not workload.cache:
        return {}, []
    once = dataclasses.replace(pace, warmup=0, iterations=1, duration_s=None)
    transcript = execute(runtime.launch(workload, once, site))
    outcome = check_pass(transcript, runtime.read(workload, once, transcript, site))
    return {"cold_startup_ms": outcome.startup}, []


def _prepare(runtime: Runtime, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Passed:
    runtime.prepare(workload, site)
    return {}, []


def _locate(runtime: Runtime, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Passed:
    placement = runtime.locate(workload, pace, site, execute)
    return ({"placement": placement}, placement_findings(placement)) if placement else ({}, [])


def _profile(runtime: Runtime, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Passed:
    if not workload.layers:
        return {}, []
    layers = runtime.profile(workload, pace, site, execute).layers
    if not layers:
        raise PassError(f"{runtime.name} reported no layers")
    return {"layers": list(layers)}, []


def _check(runtime: Runtime, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Passed:
    if not workload.check:
        return {}, []
    from hilbench.analysis.outputs import IncomparableError, judge

    right = reference.compute(workload)
    outputs = runtime.infer(workload, right.inputs, site, execute)
    names, labels = right.ordinary + right.boundary, reference.labels(workload)
    try:
        accuracy, findings = judge(names, len(right.ordinary), right.outputs, outputs, labels, workload.check)
    except IncomparableError as error:
        raise PassError(str(error)) from error
    return {"accuracy": accuracy}, findings
