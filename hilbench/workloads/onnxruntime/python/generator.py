"""A decoder that generates. To the runner it is a model from a prompt's tokens to those that follow."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hilbench.workloads.runner.loop.engine import Port, RunnerJob
from hilbench.workloads.runner.loop.timing import begin_generation, token_ready

from .library import ort
from .plan import Feed, FeedingPlan
from .session import Session

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Where a cache stays between steps. For any other provider it is in the CPU's memory.
_DEVICES = {"CUDA": "cuda", "WebGpu": "webgpu", "Dml": "dml", "CANN": "cann"}


class TokenGenerator(Session):
    def __init__(self, job: RunnerJob) -> None:
        super().__init__(job)
        assert job.generation
        self._plan = FeedingPlan.of(job.generation)
        self._counted = [feed for feed in self._plan.feeds if not feed.present]
        self._caches = [feed for feed in self._plan.feeds if feed.role == "cache"]
        is_active = f"{self._provider}ExecutionProvider" in self._session.get_providers()
        self._device = _DEVICES.get(self._provider, "cpu") if is_active else "cpu"
        self._no_past = [_zeros(feed) for feed in self._caches]
        self._binding = self._session.io_binding()
        self._bind_outputs()  # before the buffers, since outputs come back in the order of their first binding
        self._buffers = [(feed, _zeros(feed)) for feed in self._plan.feeds if feed.role == "buffer"]
        for feed, buffer in self._buffers:
            self._binding.bind_ortvalue_input(feed.name, buffer)
            self._binding.bind_ortvalue_output(feed.present, buffer)

    def ports(self) -> list[Port]:
        return [Port("input_ids", (1, self._plan.prompt_tokens), "int64")]

    def bind(self, inputs: Sequence[NDArray[Any]]) -> Callable[[], Any]:
        return functools.partial(self._generate, inputs[0].ravel())

    def infer(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        return [np.array([self.bind(inputs)()], np.int64)]

    def profile(self, inputs: Sequence[NDArray[Any]], calls: int) -> list[dict[str, Any]]:
        """Of one request, whose first step is the prefill."""
        return super().profile(inputs, calls=0)

    def _generate(self, prompt: NDArray[Any]) -> list[int]:
        begin_generation(len(prompt))
        self._bind_past(self._no_past)
        for seen in range(0, len(prompt), self._plan.prefill_step):
            token = self._step(prompt[seen : seen + self._plan.prefill_step], seen)
        token_ready()
        tokens = [token]
        for seen in range(len(prompt), len(prompt) + self._plan.generated_tokens - 1):
            tokens.append(self._step(tokens[-1:], seen))
            token_ready()
        return tokens

    def _step(self, tokens: Sequence[int] | NDArray[Any], seen: int) -> int:
        """The likeliest token after these, which follow `seen` others."""
        for feed in self._counted:
            values = np.asarray(_values(feed.role, tokens, seen), feed.dtype)
            self._binding.bind_cpu_input(feed.name, values.reshape(feed.shape))
        self._session.run_with_iobinding(self._binding)
        logits, *presents = self._binding.get_outputs()
        scores = logits.numpy()
        token = int(scores.reshape(-1, scores.shape[-1])[-1].argmax())
        self._bind_past(presents)
        self._bind_outputs()
        return token

    def _bind_past(self, values: Sequence[Any]) -> None:
        for index, feed in enumerate(self._caches):
            self._binding.bind_ortvalue_input(feed.name, values[index])

    def _bind_outputs(self) -> None:
        """Anew for each step, so that the library allocates them at their new size."""
        self._binding.bind_output(self._plan.logits)
        for feed in self._caches:
            self._binding.bind_output(feed.present, self._device)


def _values(role: str, tokens: Sequence[int] | NDArray[Any], seen: int) -> Any:
    if role == "tokens":
        return tokens
    if role == "positions":
        return np.arange(seen, seen + len(tokens))
    if role == "mask":
        return np.ones(seen + len(tokens))
    if role == "zeros":
        return np.zeros(len(tokens))
    return role == "ones" or seen > 0


def _zeros(feed: Feed) -> Any:
    return ort.OrtValue.ortvalue_from_numpy(np.zeros(feed.shape, feed.dtype))
