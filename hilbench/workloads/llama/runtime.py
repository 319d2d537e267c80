"""`runtime: llama.cpp`: generation through libllama, in the native runner."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from pydantic import TypeAdapter, ValidationError

from hilbench import native
from hilbench.device.site import Launch, Site
from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.libraries import downloads, elf
from hilbench.libraries.artifacts import Artifact, UnpublishedError, all_overridden
from hilbench.libraries.platforms import Platform
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu, unit_of
from hilbench.workloads.base import Outcome, Pace, PassError, Transcript
from hilbench.workloads.errands import remembered
from hilbench.workloads.generating import context_problems, request_lengths
from hilbench.workloads.llama import builds, devices, options, placement, published
from hilbench.workloads.platform import machine_of, platform_of
from hilbench.workloads.qnn.options import PERFORMANCE_PROFILES
from hilbench.workloads.runner import vulkan
from hilbench.workloads.runner.base import query
from hilbench.workloads.runner.native import Flags
from hilbench.workloads.runner.records import Assignment, Records
from hilbench.workloads.runner.text_engine import TEXT_KEYS, TextEngineRunner
from hilbench.workloads.runner.toolkit import Toolkit
from hilbench.workloads.usual_request import context_of

_HOW_TO_GET_IT = (
    "llama.cpp. Install it on the device (`conda install -c conda-forge llama.cpp`, or "
    "`pip install llama-cpp-python`), or unpack one of its releases and name the folder as `library`"
)


class LlamaCpp(TextEngineRunner):
    name = "llama.cpp"
    formats = (".gguf",)
    keys = TEXT_KEYS | {"prompt_cache", "accelerator", "performance_profile", "program"}
    choices: ClassVar = {
        "backend": ("cpu", "gpu", "npu", *devices.PREFIXES),
        "performance_profile": [name for name in PERFORMANCE_PROFILES if name != "extreme_power_saver"],
    }

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        if workload.model:
            yield from context_problems(workload, context_of(workload.model))
        yield from _unfit_options(workload)
        if workload.accelerator and is_cpu(workload.backend):
            yield "accelerator", "this needs `backend: gpu` or `npu`"
        if workload.performance_profile and unit_of(workload.backend) != "npu":
            yield "performance_profile", "llama.cpp has this setting only on the NPU"
        for name in sorted(workload.versions.keys() - {published.NAME}):
            yield "versions", unknown("library", name, [published.NAME])
        key = "program" if workload.program else "library"
        if len(workload.library) + bool(workload.program) + bool(workload.versions) > 1:
            yield (
                key,
                "name one build: by `library`, `program` or `versions`. Other libraries go under `files`",
            )
        try:
            builds.named_library(workload)
        except InputError as error:
            yield key, str(error)

    def published(self, workload: Workload, platform: Platform) -> list[Artifact]:
        """The same download serves `llama-bench`."""
        return all_overridden(
            [published.release("llama-bench", workload.backend, platform)], workload.versions
        )

    def artifacts(self, workload: Workload, site: Site) -> list[Artifact]:
        if builds.named_library(workload) or builds.installed(workload, site):
            return []
        return self.published(workload, platform_of(site))

    def missing(self, workload: Workload, site: Site) -> list[str]:
        """A release that lacks only this backend is a matter for `unavailable`."""
        try:
            if not self.artifacts(workload.model_copy(update={"backend": None}), site):
                self.toolkit(workload, site)
        except UnpublishedError as error:
            return [f"{_HOW_TO_GET_IT}: {error}"]
        except InputError as error:
            return [str(error)]
        return []

    def unavailable(self, workload: Workload, site: Site) -> list[str]:
        """An installed build's own program can say so before anything is pushed."""
        build = None if is_cpu(workload.backend) or workload.files else builds.installed(workload, site)
        program = build and builds.benchmark_of(build, site)
        names = devices.listed(program, workload.env, site) if program else None
        if names is not None and _chosen(workload, names) is None:
            return [f"a backend on the device: {_none_found(workload, ['CPU', *names])}"]
        return super().unavailable(workload, site)

    def prepare(self, workload: Workload, site: Site) -> None:
        super().prepare(workload, site)
        self._device(workload, site)

    def toolkit(self, workload: Workload, site: Site) -> Toolkit:
        if builds.installed(workload, site):
            return Toolkit(workload.runner or native.runner_on(platform_of(site)), (), (), ())
        artifacts = self.artifacts(workload, site)
        if named := builds.named_library(workload):
            elf.require_fit(named, machine_of(site))
            files = builds.files_to_push(named)
        else:
            files = remembered(site, ("files", *artifacts), lambda: _files_of_release(artifacts[0]))
        runner = workload.runner or remembered(
            site, ("runner", files[0]), lambda: native.runner_for(files[0])
        )
        return Toolkit(runner, files, tuple(artifacts), (named,) if named else ())

    def loaded(self, libraries: Sequence[Path]) -> list[Path]:
        return list(libraries[:1])

    def environment(self, workload: Workload, site: Site) -> dict[str, str]:
        """Without a backtrace, the last words of a build that aborts are the cause."""
        profile = workload.performance_profile
        return {"GGML_NO_BACKTRACE": "1"} | ({"GGML_HEXAGON_POWER_MODE": profile} if profile else {})

    def flags(self, workload: Workload, site: Site, folder: str) -> Flags:
        yield from super().flags(workload, site, folder)
        if build := builds.installed(workload, site):
            yield "library", build.library
        yield from (("backends", each) for each in (build.backend_folders if build else [folder]))
        yield "prompt_cache", workload.prompt_cache
        yield from options.numbers(workload.options).items()

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        launch, device = super().launch(workload, pace, site), self._device(workload, site)
        return dataclasses.replace(launch, argv=(*launch.argv, "--device", device)) if device else launch

    def simulator(self, workload: Workload, site: Site) -> str | None:
        try:
            device = self._device(workload, site)
        except PassError:
            return None
        if not device or not device.startswith(devices.PREFIXES["vulkan"]):
            return None
        description = self._devices(workload, site)[device]
        return description if (description, True) in vulkan.devices(workload, site) else None

    def placement(self, workload: Workload, records: Records, output: str) -> Placement:
        found = records.placement or Assignment()
        request = placement.Request(
            backends=[found.requested or "CPU"],
            devices=found.active,
            gpu_layers=options.numbers(workload.options).get("n_gpu_layers"),
            gpu_info=found.device,
        )
        return placement.read(request, output)

    def software(self, workload: Workload, records: Records, site: Site) -> dict[str, Any]:
        software = super().software(workload, records, site)
        if build := builds.installed(workload, site):
            software["libraries"] = {builds.LIBRARY: {"sha256": builds.sha256(build.library, site)}}
        return software

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        outcome = super().read(workload, pace, transcript, site)
        if outcome.failure or not outcome.software:
            return outcome
        return dataclasses.replace(
            outcome,
            software={**outcome.software, "settings": options.in_effect(transcript.output)},
            failure=options.overruled(workload.options, transcript.output),
        )

    def _device(self, workload: Workload, site: Site) -> str | None:
        """The one that gets the layers. Left to itself, a build would spread them over the GPU and the NPU."""
        if is_cpu(workload.backend):
            return None
        found = self._devices(workload, site)
        if chosen := _chosen(workload, list(found)):
            return chosen
        raise PassError(
            _none_found(workload, [f"{name} ({description})" for name, description in found.items()])
        )

    def _devices(self, workload: Workload, site: Site) -> dict[str, str]:
        """Each one's name and description."""

        def ask() -> dict[str, str]:
            launch = self.start("describe", workload, site)
            answer = query(site, launch.argv, launch.env)
            self.records(workload, answer)
            try:
                return TypeAdapter(dict[str, str]).validate_python(answer.info.get("devices"))
            except ValidationError as error:
                raise PassError("the runner's record 'devices' is damaged") from error

        return remembered(site, ("devices", workload.model_dump_json()), ask)


def _chosen(workload: Workload, names: Sequence[str]) -> str | None:
    accelerators = [name for name in names if not is_cpu(name)]
    chosen = workload.accelerator or devices.chosen(accelerators, workload.backend)
    return chosen if chosen in accelerators else None


def _none_found(workload: Workload, present: Sequence[str]) -> str:
    wanted = workload.accelerator or f"device for `backend: {workload.backend}`"
    return f"this build of llama.cpp finds no {wanted}. It has: {', '.join(present)[:1000]}"


def _unfit_options(workload: Workload) -> Iterator[tuple[str, str]]:
    causes = list(options.problems(workload.options))
    if not causes:
        numbers, tokens = options.numbers(workload.options), sum(request_lengths(workload))
        if numbers.get("ctx_size", tokens) < tokens:
            causes.append(f"ctx_size must hold the prompt and the generated tokens, which are {tokens}")
        if "n_gpu_layers" in numbers and (is_cpu(workload.backend) or not numbers["n_gpu_layers"]):
            causes.append("n_gpu_layers is for `backend: gpu` or `npu`, with at least one layer")
    return (("options", cause) for cause in causes)


def _files_of_release(release: Artifact) -> tuple[Path, ...]:
    files = downloads.files(release)
    library = next((path for path in files if path.name == builds.LIBRARY), None)
    if library is None:
        raise downloads.DownloadError(f"{release} cannot be used: it has no {builds.LIBRARY}")
    return (library, *published.libraries_for(library, *files))
