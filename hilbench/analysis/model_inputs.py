"""A measured case in the scheduler model's terms, for predicting it and for fitting a profile to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hilbench.errors import InputError
from hilbench.formats import load_decoder, load_graph
from hilbench.formats.graph import Graph
from hilbench.formats.graph.decoder import NOT_A_DECODER, DecoderModel
from hilbench.inputs.digests import digest_of
from hilbench.inputs.units import parse_given_shape
from hilbench.model.compute import Compute
from hilbench.model.generation import GenerationPlan, predict_generation
from hilbench.model.measured import policy_of, precision_of
from hilbench.model.plan import Plan
from hilbench.model.predict import predict
from hilbench.results.records import CaseResult
from hilbench.results.telemetry import ColumnKind
from hilbench.scenario.scheduler import Options
from hilbench.vocabulary import UNITS
from hilbench.workloads.generating import PROMPT_TOKENS


@dataclass(frozen=True)
class TimedRequest:
    """What a language model was asked for, and the typical time of its first and of a later token."""

    decoder: DecoderModel
    prompt_tokens: int
    generated_tokens: int
    cached_tokens: int
    first_ms: float | None
    next_ms: float | None
    decode_clock_share: Mapping[str, float] | None = None


@dataclass(frozen=True)
class ModelInputs:
    """For a case that generates, `graph` is the pass over the prompt."""

    path: Path
    graph: Graph
    policy: str
    precision: str
    threads: int | None = None
    options: Options | None = None
    clock_share: Mapping[str, float] | None = None
    skin_c: float = 25.0
    request: TimedRequest | None = None

    def plan(self, compute: Compute, policy: str) -> Plan:
        if self.request:
            return self.generation(compute, policy).whole
        return predict(self.graph, compute, **self._conditions(policy))

    def generation(self, compute: Compute, policy: str) -> GenerationPlan:
        assert self.request
        lengths = self.request.prompt_tokens, self.request.generated_tokens, self.request.cached_tokens
        shares, conditions = self.request.decode_clock_share, self._conditions(policy)
        return predict_generation(self.request.decoder, compute, *lengths, shares, **conditions)

    def _conditions(self, policy: str) -> dict[str, Any]:
        return {
            "policy": policy,
            "precision": self.precision,
            "clock_share": self.clock_share,
            "threads": self.threads,
            "skin_c": self.skin_c,
            "options": self.options,
        }


def model_inputs(case: CaseResult) -> ModelInputs:
    """Raises InputError with the reason if the model cannot be given what the case ran."""
    workload = case.workload
    if not (name := workload.get("model")):
        raise InputError("it names no model")
    if not (policy := policy_of(workload.get("backend"))):
        raise InputError(f"the scheduler model has no backend '{workload.get('backend')}'")
    path, measured_sha256 = Path(name), case.software.get("model_sha256")
    if measured_sha256 and measured_sha256 != digest_of(path):
        raise InputError(f"{path} has changed since it was measured")
    shape = workload.get("shape")
    if request := _request(case, path):
        graph = request.decoder.graph(request.prompt_tokens - request.cached_tokens, request.cached_tokens)
    else:
        graph = load_graph(path, parse_given_shape(shape) if shape else None, case.batch)
    return ModelInputs(
        path,
        replace(graph, runtime_version=case.software.get(graph.runtime or "")),
        policy,
        precision_of(workload.get("precision"), graph),
        workload.get("threads"),
        Options.model_validate(workload.get("scheduler", {})),
        case.conditions.get("clock_share"),
        case.conditions.get("skin_c") or 25.0,
        request,
    )


def _request(case: CaseResult, path: Path) -> TimedRequest | None:
    if not (tokens := case.tokens):
        if case.workload.get("runtime") == "llama-bench":
            raise InputError("llama-bench does not time each token, as `runtime: llama.cpp` does")
        return None
    if not (decoder := load_decoder(path)):
        raise InputError(f"{path}: {NOT_A_DECODER}, as far as the scheduler model can tell")
    # A case counts only the tokens of its prompt that were read.
    asked = case.workload.get("prompt_tokens") or PROMPT_TOKENS
    prompt = max(asked, tokens.prompt_tokens) if case.workload.get("prompt_cache") else tokens.prompt_tokens
    first_ms = tokens.first_ms.typical
    if case.pacing and tokens.prefill_per_s:
        # The rate leaves out the time in the queue.
        first_ms = 1e3 * tokens.prompt_tokens / tokens.prefill_per_s
    return TimedRequest(
        decoder,
        prompt,
        tokens.generated_tokens,
        prompt - tokens.prompt_tokens,
        first_ms,
        tokens.next_ms.typical,
        case.conditions.get("decode_clock_share"),
    )


def clock_shares(case: CaseResult, steps_hz: Mapping[str, Sequence[int]]) -> dict[str, float]:
    """The mean clocks of a case as shares of their top steps. `steps_hz` is by clock name.

    A unit that was neither used nor locked idled at a clock that says nothing, and is left out.
    """
    policy = policy_of(case.workload.get("backend"))
    locked = {lock.clock.partition(".")[0] for lock in case.locks if lock.applied}
    shares = {}
    for kind in sorted({"ddr", *locked, *([policy] if policy in UNITS else UNITS)} & {"ddr", *UNITS}):
        observed = sorted(
            (max(steps), mean_hz / max(steps))
            for name, steps in steps_hz.items()
            if steps and name.partition(".")[0] == kind
            if (mean_hz := case.telemetry.get(ColumnKind.FREQUENCY.column(name), {}).get("mean"))
        )
        if observed:
            # Of several CPU clusters, the busiest but for the little one runs the model.
            shares[kind] = max(share for _, share in observed[1:] or observed)
    return shares
