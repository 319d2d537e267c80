"""The trials of the runtimes: a tiny model on each backend, planned and measured as `run MODEL` does it."""

import functools
from collections.abc import Iterable, Iterator

from hilbench.doctor.observations import TrialOutcome, unavailable
from hilbench.doctor.session import NO_COMPUTE, Trial, TrialSession
from hilbench.doctor.tiny_models import SUFFIXES, tiny_model
from hilbench.formats import FORMATS
from hilbench.libraries import downloads
from hilbench.results.records import CaseResult
from hilbench.starter import Starter
from hilbench.vocabulary import UNITS
from hilbench.workloads import runtime_named

_TOKENS = 4  # in the prompt and in the answer


def backend_trials(emulated: bool) -> Iterator[tuple[str, Trial]]:
    """Each is named after its runtime and its backend. On the emulator one stand-in serves for every runtime."""
    if emulated:
        yield from ((f"emulated {unit}", functools.partial(_cost_a_model, unit)) for unit in UNITS)
        return
    for suffix in SUFFIXES:
        runtime = runtime_named(FORMATS[suffix].runtime)
        for unit in (unit for unit in UNITS if unit in runtime.choices.get("backend", UNITS)):
            yield f"{runtime.name} {unit}", functools.partial(_run_a_model, suffix, unit)


def cpus_first(names: Iterable[str]) -> list[str]:
    """An accelerator that hangs, or whose libraries take long to push, must not use up the CPU's time."""
    return sorted(names, key=lambda name: UNITS.index(name.rpartition(" ")[2]))


def _cost_a_model(unit: str, session: TrialSession) -> TrialOutcome:
    if not session.can_run_workloads:
        return NO_COMPUTE
    session.plan_idle_trial({"workload.backend": unit, "workload.optional": True})
    return session.measure()[1].saying("a model was costed")


def _run_a_model(suffix: str, unit: str, session: TrialSession) -> TrialOutcome:
    tokens = _TOKENS if suffix == ".gguf" else None
    starter = Starter(
        tiny_model(suffix),
        emulated=False,
        backends=[unit],
        threads=1,
        prompt_tokens=tokens,
        generated_tokens=tokens,
    )
    plan = session.plan_trial(starter.scenario(), {"workload.optional": True})
    if plan.absent:
        return unavailable(plan.absent)
    if plan.missing:
        return unavailable(f"it needs {' '.join(item.removeprefix('missing: ') for item in plan.missing)}")
    if not all(map(downloads.is_cached, plan.artifacts)):
        return TrialOutcome(ending="not-downloaded", text="the libraries are not downloaded yet")
    result, seen = session.measure()
    return seen.saying(_how_it_ran(result, plan.streams[0].runtime.name)) if result.latency_ms.n else seen


def _how_it_ran(result: CaseResult, runtime: str) -> str:
    version, placement = result.software.get(runtime), result.placement
    way = "in the native runner" if result.software.get("runner") == "native" else "from its Python package"
    parts = (
        f"{version or 'it'} ran {way}",
        ", ".join(placement.accelerators) or placement.delegate,
        "right outputs" if result.accuracy else None,
    )
    return "; ".join(filter(None, parts))
