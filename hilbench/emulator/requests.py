"""A decoder's calls. Each pass through it takes its own turn on the unit, and ends in a token."""

from dataclasses import replace
from typing import Any

from hilbench.emulator.inferences import Inferences
from hilbench.formats import load_decoder
from hilbench.formats.graph import Graph
from hilbench.model.generation import middle_position, predict_generation
from hilbench.protocol import Event, Generation, Sample


class Requests(Inferences):
    def _load(self) -> Graph:
        decoder, inference = load_decoder(self.inference.model), self.inference
        assert decoder and inference.tokens
        self._prompt_tokens, self._generated_tokens = inference.tokens
        self._read_tokens = 1 if inference.prompt_cache else self._prompt_tokens
        self._prefill = decoder.graph(self._read_tokens, self._prompt_tokens - self._read_tokens)
        self._decode = decoder.graph(1, middle_position(*inference.tokens))
        # Only the middle token is costed afresh as the clocks change. The others keep their ratio to it.
        conditions: dict[str, Any] = {
            "policy": inference.backend,
            "precision": inference.precision,
            "threads": inference.threads,
        }
        self._at_top_clocks = predict_generation(decoder, self._compute, *inference.tokens, **conditions)
        self._ready_ns: list[int] = []
        return self._prefill

    def begin(self, now_ns: int) -> None:
        super().begin(now_ns)
        self._request_began_ns = now_ns

    def complete(self, now_ns: int) -> list[Event]:
        self._ready_ns.append(now_ns)
        is_last = len(self._ready_ns) == self._generated_tokens
        self._graph = self._prefill if is_last else self._decode
        self.cost = self._present_cost()
        if not is_last:
            plan, position = self._at_top_clocks, self._prompt_tokens + len(self._ready_ns) - 1
            self.began_ns = now_ns
            self.work = self._next_work() * plan.token_ms(position) / plan.decode.latency_ms
            return []
        generation, self._ready_ns = Generation(self._read_tokens, tuple(self._ready_ns)), []
        self.began_ns = self._request_began_ns
        return [
            replace(event, generation=generation) if isinstance(event, Sample) else event
            for event in super().complete(now_ns)
        ]
