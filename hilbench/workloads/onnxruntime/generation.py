"""The two runners for a decoder, where a call is one request: a prefill, and then token after token."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from hilbench.device.site import Site
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Execute, Outcome, Pace, Tensors
from hilbench.workloads.generating import context_problems, request_lengths
from hilbench.workloads.onnxruntime.base import OnnxRuntimeRunner
from hilbench.workloads.onnxruntime.decoder import NoDecoderError, OnnxDecoder, read_decoder
from hilbench.workloads.onnxruntime.native import NativeOnnxRuntime
from hilbench.workloads.onnxruntime.package import OnnxRuntimePackage
from hilbench.workloads.onnxruntime.python import providers
from hilbench.workloads.onnxruntime.python.plan import FeedingPlan
from hilbench.workloads.runner.base import PROFILED_CALLS
from hilbench.workloads.runner.loop.tensors import InputSettings
from hilbench.workloads.runner.native import Flags

TOKEN_KEYS = frozenset({"prompt_tokens", "generated_tokens"})
# The token counts give a decoder's inputs their shapes and values.
_FOR_SINGLE_CALLS = frozenset({"shape", "batch", "check", "state"})


class GeneratingRunner(OnnxRuntimeRunner):
    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        refused = list(super().problems(workload))
        for key, cause in refused:
            is_for_single_calls = key in _FOR_SINGLE_CALLS
            yield (
                key,
                "this is for single calls, not for a model that generates" if is_for_single_calls else cause,
            )
        if "model" not in dict(refused):
            yield from _decoder_problems(workload)

    def with_fixed_shapes(self, workload: Workload, site: Site, example: Tensors | None = None) -> Workload:
        """The cache is longer in every step."""
        return workload

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        """Of the request's last steps. A profile of them all would be too large."""
        total = sum(request_lengths(workload))
        generated = min(PROFILED_CALLS + 1, total - 1)
        last_steps = {
            "prompt_tokens": total - generated,
            "generated_tokens": generated,
            "inputs": (),
            "values": {},
            "cycle": False,
        }
        return super().profile(workload.model_copy(update=last_steps), pace, site, execute)


class PackageGenerator(GeneratingRunner, OnnxRuntimePackage):
    keys = OnnxRuntimePackage.keys - _FOR_SINGLE_CALLS | TOKEN_KEYS

    def job_settings(self, workload: Workload, folder: str) -> dict[str, Any]:
        return super().job_settings(workload, folder) | {
            "generation": dataclasses.asdict(plan_for(workload)),
            "vocabularies": _decoder(workload).vocabularies,
        }


class NativeGenerator(GeneratingRunner, NativeOnnxRuntime):
    engine = "onnxruntime-decoder"
    keys = NativeOnnxRuntime.keys - _FOR_SINGLE_CALLS | TOKEN_KEYS

    def input_settings(self, workload: Workload) -> InputSettings:
        return dataclasses.replace(
            super().input_settings(workload), vocabularies=_decoder(workload).vocabularies
        )

    def flags(self, workload: Workload, site: Site, folder: str) -> Flags:
        yield from super().flags(workload, site, folder)
        plan = plan_for(workload)
        for name in ("logits", "prompt_tokens", "generated_tokens", "prefill_step"):
            yield name, getattr(plan, name)
        for feed in plan.feeds:
            yield "feed", " ".join([feed.name, feed.role, feed.present or "-", *map(str, feed.shape)])


def plan_for(workload: Workload) -> FeedingPlan:
    """The runners' buffers are in the CPU's memory, so any other provider would copy them whole in each step."""
    on_cpu = providers.candidates(workload.backend or "cpu", workload.accelerator)[0] in ("CPU", "Xnnpack")
    return _decoder(workload).plan(*request_lengths(workload), in_place=on_cpu)


def _decoder(workload: Workload) -> OnnxDecoder:
    assert workload.model
    sizes = {
        key.removeprefix(providers.DIMENSION_PREFIX): int(value)
        for key, value in workload.options.items()
        if key.startswith(providers.DIMENSION_PREFIX) and value.isdecimal()
    }
    return read_decoder(workload.model, sizes)


def _decoder_problems(workload: Workload) -> Iterator[tuple[str, str]]:
    assert workload.model
    try:
        yield from context_problems(workload, _decoder(workload).context)
    except NoDecoderError as error:
        key = "generated_tokens" if workload.generated_tokens else "prompt_tokens"
        yield key, f"{workload.model.name} {error}"
