"""Stands in for every runtime on an emulated device, which costs the model's graph in place of running it."""

from collections.abc import Iterator
from typing import Any

from hilbench.device.site import Inference, Launch, Site
from hilbench.errors import InputError
from hilbench.formats import load_decoder, load_graph
from hilbench.formats.graph import Graph
from hilbench.inputs.names import unknown
from hilbench.model.generation import MAX_TOKENS
from hilbench.model.measured import policy_of, precision_of, priority_of
from hilbench.model.predict import POLICIES
from hilbench.results.records import Layer, Placement, Startup
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import PRECISIONS
from hilbench.workloads import model_files, placing
from hilbench.workloads.base import Outcome, Pace, Runtime, Transcript
from hilbench.workloads.generating import asked_lengths


class Emulated(Runtime):
    name = "emulated"
    keys = frozenset(Workload.model_fields)

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        if workload.model is None:
            yield (
                "runtime",
                "an emulated device costs models and runs no programs. Give a `model`, or use -d local",
            )
        if workload.check:
            yield "check", "an emulated device computes no outputs to check"
        if policy_of(workload.backend) is None:
            yield "backend", unknown("backend", str(workload.backend), POLICIES)
        if workload.precision and workload.precision not in PRECISIONS:
            yield "precision", unknown("precision", workload.precision, PRECISIONS)
        for key in ("shape", "batch") if asked_lengths(workload) else ():
            if getattr(workload, key):
                yield key, "this is for single calls, not for a model that generates"
        yield from model_files.problems(workload, self.name, ())

    def paces(self, workload: Workload) -> bool:
        return True

    def missing(self, workload: Workload, site: Site) -> list[str]:
        try:
            _graph(workload)
        except InputError as error:
            return [f"the model's layers, by which the emulator times it. {error}"]
        return []

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        assert workload.model
        lengths = asked_lengths(workload)
        job = Inference(
            workload.model,
            str(policy_of(workload.backend)),
            precision_of(workload.precision, _graph(workload)),
            workload.threads,
            workload.batch or 1,
            workload.shape,
            workload.scheduler,
            workload.cache,
            pace.calls,
            priority_of(workload.priority),
            lengths.or_usual() if lengths else None,
            workload.prompt_cache,
        )
        return Launch((), streams=True, inference=job)

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        info = transcript.info
        layers = (
            Layer(
                name=step.name, op=step.op, unit=step.unit, time_ms=step.time_ms, transfer_ms=step.handoff_ms
            )
            for step in (info.get("layers", ()) if workload.layers else ())
        )
        return Outcome(
            startup=Startup(init=info.get("init_ms"), first=info.get("first_ms")),
            placement=_placement(str(policy_of(workload.backend)), info["plan"]),
            layers=tuple(layers),
        )


def _graph(workload: Workload) -> Graph:
    """Of a decoder, the pass over its prompt."""
    assert workload.model
    if not (lengths := asked_lengths(workload)):
        return load_graph(workload.model, workload.shape, workload.batch or 1)
    if not (decoder := load_decoder(workload.model)):
        raise InputError(f"{workload.model}: it has no KV cache, so it generates no tokens")
    prompt, generated = lengths.or_usual()
    if prompt + generated > (context := decoder.context_length or MAX_TOKENS):
        raise InputError(
            f"{workload.model}: its context of {context:,} tokens is too short "
            f"for {prompt:,} in the prompt and {generated:,} generated"
        )
    return decoder.graph(prompt)


def _placement(policy: str, plan: dict[str, Any]) -> Placement:
    operators = plan["operators"]
    if policy == "cpu":
        return Placement(fallback="none", operators=operators)
    found = placing.counted(policy, operators, partitions=plan["partitions"], unsupported=plan["unsupported"])
    # A policy that is free to choose the CPU has not fallen back to it.
    chose = policy in ("fusion", "optimal") and not plan["unsupported"]
    return found.model_copy(update={"fallback": "none"}) if chose else found
