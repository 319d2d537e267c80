"""ONNX Runtime through its C API."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

from hilbench.device.site import Launch, Site
from hilbench.libraries import elf
from hilbench.libraries.artifacts import Artifact
from hilbench.libraries.platforms import Platform
from hilbench.results.records import Layer, Placement
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu, unit_of
from hilbench.workloads import placing
from hilbench.workloads.base import Execute, Outcome, Pace, PassError, Transcript
from hilbench.workloads.onnxruntime import log, options, profiles, published
from hilbench.workloads.onnxruntime.base import OWN_KEYS, OnnxRuntimeRunner
from hilbench.workloads.onnxruntime.python import providers
from hilbench.workloads.platform import platform_of
from hilbench.workloads.runner.loop.engine import JobError, Port
from hilbench.workloads.runner.native import NATIVE_KEYS, Flags, NativeRunner
from hilbench.workloads.runner.records import Records
from hilbench.workloads.runner.toolkit import Toolkit

# `SessionOptionsAppendExecutionProvider` spells these in a way of its own.
_BUILT_IN_NAMES = {"Xnnpack": "XNNPACK", "WebGpu": "WebGPU", "Azure": "AZURE"}
_NNAPI_USE_FP16, _NNAPI_CPU_DISABLED = 1, 4
_FIRST_API_LEVEL_TO_CHOOSE_DEVICES = 29

# The libraries whose timed launch told nothing of placement.
_UNACCOUNTED: WeakKeyDictionary[Site, set[Toolkit]] = WeakKeyDictionary()


class NativeOnnxRuntime(OnnxRuntimeRunner, NativeRunner):
    keys = NATIVE_KEYS | OWN_KEYS
    choices = options.CHOICES | {"backend": tuple(providers.BY_BACKEND)}

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        if workload.accelerator and workload.backend == "nnapi":
            yield "accelerator", "ONNX Runtime lets NNAPI choose the device"

    def published(self, workload: Workload, platform: Platform) -> list[Artifact]:
        return published.libraries(workload, platform)

    def provider(self, workload: Workload, site: Site) -> str:
        if workload.library and workload.backend == "npu" and not workload.accelerator and site.android:
            brought = (*self.toolkit(workload, site).libraries, *workload.files)
            return "QNN" if any("qnn" in path.name.lower() or path.is_dir() for path in brought) else "Nnapi"
        return published.provider(workload, platform_of(site))

    def inputs(self, workload: Workload, site: Site) -> list[Port]:
        return self._inputs(workload, site)

    def loaded(self, libraries: Sequence[Path]) -> list[Path]:
        """ONNX Runtime itself, which loads the rest. Under another name it has to come first."""
        usable = [path for path in libraries if not elf.is_for_hexagon(path)]
        return [path for path in usable if path.name.startswith("libonnxruntime.so")][:1] or usable[:1]

    def environment(self, workload: Workload, site: Site) -> dict[str, str]:
        return dict(providers.ENVIRONMENT)

    def flags(self, workload: Workload, site: Site, folder: str) -> Flags:
        provider = self.provider(workload, site)
        try:
            setup = options.session_setup(workload, provider)
        except JobError as error:
            raise PassError(str(error)) from error
        yield "engine", "onnxruntime"
        yield from self._provider_flags(provider, workload, site, folder)
        yield from _pairs("provider_key", "provider_value", setup.provider_options)
        yield from _pairs("session_key", "session_value", setup.session_keys)
        yield from _pairs("dimension", "size", setup.dimensions)
        yield "profile", profiles.prefix(site)
        if workload.cache:
            kind = "context_model" if provider in providers.SAVING_A_CONTEXT else "optimized_model"
            yield kind, f"{site.scratch}/compiled.onnx"

    def _provider_flags(self, provider: str, workload: Workload, site: Site, folder: str) -> Flags:
        yield "provider", f"{provider}ExecutionProvider"
        plugin = f"libonnxruntime_providers_{provider.lower()}.so"
        if any(path.name == plugin for path in self.toolkit(workload, site).libraries):
            yield "plugin", f"{folder}/{plugin}"
            yield "unit", unit_of(workload.backend)
        elif provider == "Nnapi":
            # Otherwise NNAPI may use its own CPU code, which ONNX Runtime counts as delegated.
            yield "nnapi_flags", _NNAPI_CPU_DISABLED | _NNAPI_USE_FP16 * (workload.precision == "fp16")
        elif provider != "CPU":
            yield "built_in", _BUILT_IN_NAMES.get(provider, provider)

    def start(self, task: str, workload: Workload, site: Site, *more: str) -> Launch:
        if task == "describe":  # as the file has them, and so once for every shape
            kept = {
                key: value
                for key, value in workload.options.items()
                if not key.startswith(providers.DIMENSION_PREFIX)
            }
            workload = workload.model_copy(update={"options": kept, "cache": False})
        return super().start(task, workload, site, *more)

    def prepare(self, workload: Workload, site: Site) -> None:
        if self.provider(workload, site) == "Nnapi":
            if workload.cache:
                raise PassError("ONNX Runtime cannot keep a model that NNAPI has compiled: leave `cache` out")
            level = site.run(["getprop", "ro.build.version.sdk"]).stdout.strip()
            if level.isdecimal() and int(level[:4]) < _FIRST_API_LEVEL_TO_CHOOSE_DEVICES:
                raise PassError("before Android 10, NNAPI's own CPU code cannot be told from an accelerator")
        super().prepare(workload, site)

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        outcome = super().read(workload, pace, transcript, site)
        if outcome.placement.fallback == "unknown" and outcome.startup.init is not None:
            _UNACCOUNTED.setdefault(site, set()).add(self.toolkit(workload, site))
        return outcome

    def locate(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Placement | None:
        """Libraries before 1.24 keep no account of their nodes. Their profile names each node's provider."""
        provider = self.provider(workload, site)
        if is_cpu(provider) or self.toolkit(workload, site) not in _UNACCOUNTED.get(site, ()):
            return None
        found = log.of_layers(tuple(self.profile(workload, pace, site, execute).layers))
        return (
            found if found.delegate else placing.fell_back(provider, "the profile has only the CPU's nodes")
        )

    def layers(self, workload: Workload, records: Records, site: Site) -> Sequence[Layer]:
        return profiles.fetch(site)


def _pairs(key_flag: str, value_flag: str, pairs: Mapping[str, object]) -> Flags:
    for key, value in pairs.items():
        yield key_flag, key
        yield value_flag, value
