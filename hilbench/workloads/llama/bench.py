"""llama.cpp's `llama-bench`. A case is one test: a prompt, generation, or one after the other."""

import dataclasses
import posixpath
import statistics
from collections.abc import Iterator
from typing import ClassVar

from hilbench.device.site import Launch, Site
from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.libraries import downloads
from hilbench.libraries.artifacts import Artifact, overridden
from hilbench.libraries.platforms import Platform
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import UNITS, is_cpu
from hilbench.workloads import search_paths
from hilbench.workloads.base import Outcome, Pace, PassError, Transcript
from hilbench.workloads.llama import devices, log, published
from hilbench.workloads.platform import platform_of
from hilbench.workloads.runner.toolkit import downloads_record
from hilbench.workloads.stock.base import (
    COMMON_KEYS,
    Counts,
    Placed,
    StockProgram,
    after_warmup,
    is_on_path,
    last_of,
)

DEFAULT_GENERATED_TOKENS = 128
ALL_LAYERS = 999
_OWN_FLAGS = {"-r", "--repetitions", "-o", "--output"}
_LAYER_FLAGS = {"-ngl", "--n-gpu-layers"}
_DEVICE_FLAGS = {"-dev", "--device"}


class LlamaBench(StockProgram):
    name = executable = "llama-bench"
    origin = "llama.cpp's releases"
    read_log = staticmethod(log.read)
    formats = (".gguf",)
    usual_counts = Counts(warmup=0, iterations=5)
    keys = COMMON_KEYS | {"threads", "accelerator", "prompt_tokens", "generated_tokens", "args", "versions"}
    choices: ClassVar = {"backend": UNITS}

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        if workload.accelerator and not _is_offloaded(workload):
            yield "accelerator", "this needs `backend: gpu` or `npu`"
        if workload.model and "," in workload.model.name:
            yield "model", "llama-bench reads a comma in a file's name as a list of models"
        if workload.versions and workload.program:
            yield "versions", "this chooses a release to download, so leave out `program`"
        for name in sorted(workload.versions.keys() - {published.NAME}):
            yield "versions", unknown("library", name, [published.NAME])
        for flag in sorted(_OWN_FLAGS.intersection(workload.args)):
            yield "args", f"hilbench sets {flag} itself; the repetitions are `measure.iterations`"

    def published(self, workload: Workload, platform: Platform) -> list[Artifact]:
        return [overridden(published.release(self.executable, workload.backend, platform), workload.versions)]

    def artifacts(self, workload: Workload, site: Site) -> list[Artifact]:
        if workload.program or (is_on_path(self.executable, site) and not workload.versions):
            return []
        return self.published(workload, platform_of(site))

    def missing(self, workload: Workload, site: Site) -> list[str]:
        """A release that lacks only this backend is a matter for `unavailable`."""
        try:
            if self.artifacts(workload.model_copy(update={"backend": None}), site):
                return []
        except InputError as error:
            if workload.versions:
                return [f"the release that `versions` names: {error}"]
        return super().missing(workload, site)

    def unavailable(self, workload: Workload, site: Site) -> list[str]:
        try:
            self.artifacts(workload, site)
        except InputError as error:
            return [f"a build of {self.executable} for this backend, as `program`: {error}"]
        return []

    def prepare(self, workload: Workload, site: Site) -> None:
        """A release that cannot be had fails this case alone."""
        try:
            self._with_release(workload, site)
        except InputError as error:
            raise PassError(str(error)) from error

    def start(self, workload: Workload, counts: Counts, site: Site, *more: str) -> Launch:
        launch = super().start(self._with_release(workload, site), counts, site, *more)
        if not self.artifacts(workload, site):
            return launch
        # ggml looks for backends in the working folder.
        return dataclasses.replace(launch, cwd=posixpath.dirname(launch.argv[0]))

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        outcome = super().read(workload, pace, transcript, site)
        if not (libraries := downloads_record(self.artifacts(workload, site))):
            return outcome
        return dataclasses.replace(outcome, software={**outcome.software, "libraries": libraries})

    def arguments(self, workload: Workload, counts: Counts, placed: Placed) -> list[str]:
        prompt, generated = _tokens(workload)
        test = ["-p", str(prompt), "-n", str(generated)]
        if prompt and generated:
            test = ["-p", "0", "-n", "0", "-pg", f"{prompt},{generated}"]
        options = {"-t": workload.threads, "-dev": workload.accelerator or self._device(workload, placed)}
        # Each flag that is given twice adds a test.
        if not _LAYER_FLAGS & set(workload.args):
            options["-ngl"] = ALL_LAYERS if _is_offloaded(workload) else "0"
        # With no layer on it, a GPU still gets a prompt's large matrix products.
        if prompt and not _is_offloaded(workload) and not {"-nopo", "--no-op-offload"} & set(workload.args):
            options["-nopo"] = 1
        flags = [str(word) for flag, value in options.items() if value for word in (flag, value)]
        return ["-m", placed.model, *test, "-r", str(counts.calls), *flags, "-o", "json"]

    def interpret(self, workload: Workload, counts: Counts, text: str, site: Site) -> Outcome:
        readings = log.read(text)
        outcome = after_warmup(last_of(readings), counts.warmup)
        if len(readings) > 1 and not outcome.failure:
            return Outcome(failure=f"`args` made {len(readings)} tests of one case: put lists under `sweep`")
        if not outcome.samples_ms or min(outcome.samples_ms) <= 0:
            return outcome
        speeds = [sum(_tokens(workload)) / time_ms * 1e3 for time_ms in outcome.samples_ms]
        metrics = {"tokens_per_s": statistics.fmean(speeds)}
        if len(speeds) > 1:
            metrics["tokens_per_s_stdev"] = statistics.stdev(speeds)
        return dataclasses.replace(outcome, metrics=metrics)

    def is_located_apart(self, workload: Workload) -> bool:
        return _is_offloaded(workload)

    def _with_release(self, workload: Workload, site: Site) -> Workload:
        """As if the user had named the release's files, which puts them in one folder on both library paths."""
        if not (files := [path for each in self.artifacts(workload, site) for path in downloads.files(each)]):
            return workload
        libraries = published.libraries_for(*files)
        return workload.model_copy(update={"program": files[0], "files": (*libraries, *workload.files)})

    def _device(self, workload: Workload, placed: Placed) -> str | None:
        """Left to itself, a build with several backends spreads the layers over the GPU and the NPU."""
        own_flags = _DEVICE_FLAGS if _is_offloaded(workload) else _DEVICE_FLAGS | _LAYER_FLAGS
        if own_flags & set(workload.args):
            return None
        environment = search_paths.environment(workload, placed.tools)
        listed = devices.listed(self.program_path(workload, placed), environment, placed.site)
        return None if listed is None else devices.chosen(listed, workload.backend)


def _is_offloaded(workload: Workload) -> bool:
    return not is_cpu(workload.backend)


def _tokens(workload: Workload) -> tuple[int, int]:
    prompt = workload.prompt_tokens or 0
    return prompt, workload.generated_tokens or (0 if prompt else DEFAULT_GENERATED_TOKENS)
