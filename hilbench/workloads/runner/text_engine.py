"""A library that takes a language model whole, such as llama.cpp. Its engine makes the prompt, so it has no tensors."""

from collections.abc import Iterator, Sequence

from hilbench.device.site import Site
from hilbench.results.records import Layer
from hilbench.scenario.workload import Workload
from hilbench.workloads.generating import request_lengths
from hilbench.workloads.runner.native import Flags, NativeRunner
from hilbench.workloads.runner.records import Records

TEXT_KEYS = frozenset(
    {"model", "sha256", "prompt_tokens", "generated_tokens", "backend", "threads", "options"}
    | {"files", "env", "library", "runner", "versions"}
)
MAX_TOKENS = 1_000_000


class TextEngineRunner(NativeRunner):
    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        for key, count in _lengths_by_key(workload):
            if count > MAX_TOKENS:
                yield key, f"the limit is {MAX_TOKENS:,}"

    def flags(self, workload: Workload, site: Site, folder: str) -> Flags:
        yield "engine", self.name
        yield from _lengths_by_key(workload)

    def feed(self, workload: Workload, site: Site) -> None:
        return None

    def layers(self, workload: Workload, records: Records, site: Site) -> Sequence[Layer]:
        return ()


def _lengths_by_key(workload: Workload) -> Iterator[tuple[str, int]]:
    return zip(("prompt_tokens", "generated_tokens"), request_lengths(workload), strict=True)
