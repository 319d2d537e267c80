"""ONNX Runtime through its C API."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from hilbench.device.site import Launch, Site
from hilbench.libraries import elf
from hilbench.libraries.artifacts import Artifact
from hilbench.libraries.platforms import Platform
from hilbench.results.records import Layer
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import unit_of
from hilbench.workloads.base import PassError
from hilbench.workloads.onnxruntime import options, profiles, published
from hilbench.workloads.onnxruntime.base import OWN_KEYS, OnnxRuntimeRunner
from hilbench.workloads.onnxruntime.python import providers
from hilbench.workloads.platform import platform_of
from hilbench.workloads.runner.loop.engine import JobError, Port
from hilbench.workloads.runner.native import NATIVE_KEYS, Flags, NativeRunner
from hilbench.workloads.runner.records import Records

# `SessionOptionsAppendExecutionProvider` spells these in a way of its own.
_BUILT_IN_NAMES = {"Xnnpack": "XNNPACK", "WebGpu": "WebGPU", "Azure": "AZURE"}
_NNAPI_USE_FP16, _NNAPI_CPU_DISABLED = 1, 4
_FIRST_API_LEVEL_TO_CHOOSE_DEVICES = 29


class NativeOnnxRuntime(OnnxRuntimeRunner, NativeRunner):
    engine = "onnxruntime"
    keys = NATIVE_KEYS | OWN_KEYS
    choices = options.CHOICES | {"backend": tuple(providers.BY_BACKEND)}

    def published(self, workload: Workload, platform: Platform) -> list[Artifact]:
        return published.libraries(workload, platform)

    def provider(self, workload: Workload, site: Site) -> str:
        if not workload.library:
            return published.provider(workload, platform_of(site))
        if workload.backend != "npu" or workload.accelerator or not site.android:
            return providers.for_c_api(workload.backend, workload.accelerator)
        in_folders = [path for folder in workload.files for path in folder.glob("*.so")]
        brought = [*workload.library, *self.toolkit(workload, site).libraries, *workload.files, *in_folders]
        return "QNN" if any("qnn" in path.name.lower() for path in brought) else "Nnapi"

    def inputs(self, workload: Workload, site: Site) -> list[Port]:
        return self.model_inputs(workload, site)

    def loaded(self, libraries: Sequence[Path]) -> list[Path]:
        """ONNX Runtime itself, which loads the rest. Under another name it has to come first."""
        usable = [path for path in libraries if not elf.is_for_hexagon(path)]
        return [path for path in usable if path.name.startswith("libonnxruntime.so")][:1] or usable[:1]

    def environment(self, workload: Workload, site: Site) -> dict[str, str]:
        return dict(providers.ENVIRONMENT)

    def flags(self, workload: Workload, site: Site, folder: str) -> Flags:
        provider = self.provider(workload, site)
        setup = _setup(workload, provider)
        yield "engine", self.engine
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
        provider = self.provider(workload, site)
        _setup(workload, provider)  # a wrong option fails this case alone, and not the run
        if provider == "Nnapi":
            level = site.run(["getprop", "ro.build.version.sdk"]).stdout.strip()
            if level.isdecimal() and int(level[:4]) < _FIRST_API_LEVEL_TO_CHOOSE_DEVICES:
                raise PassError("before Android 10, NNAPI's own CPU code cannot be told from an accelerator")
        super().prepare(workload, site)

    def layers(self, workload: Workload, records: Records, site: Site) -> Sequence[Layer]:
        return profiles.fetch(site)


def _setup(workload: Workload, provider: str) -> providers.SessionSetup:
    try:
        return options.session_setup(workload, provider)
    except JobError as error:
        raise PassError(str(error)) from error


def _pairs(key_flag: str, value_flag: str, pairs: Mapping[str, object]) -> Flags:
    for key, value in pairs.items():
        yield key_flag, key
        yield value_flag, value
