"""LiteRT or TensorFlow Lite through a C API: the interpreter's, or CompiledModel's."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from hilbench.device.site import Site
from hilbench.libraries.artifacts import Artifact
from hilbench.libraries.platforms import Platform
from hilbench.results.records import FedInputs, Layer, Placement
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu
from hilbench.workloads import placing
from hilbench.workloads.base import Execute, Pace, PassError
from hilbench.workloads.litert import assignment, delegate_log, engines, open_sizes, options, published, steps
from hilbench.workloads.logs import lines
from hilbench.workloads.platform import platform_of
from hilbench.workloads.runner import vulkan
from hilbench.workloads.runner.base import PROFILED_CALLS
from hilbench.workloads.runner.loop import tensors
from hilbench.workloads.runner.loop.engine import Port
from hilbench.workloads.runner.native import NATIVE_KEYS, Flags, NativeRunner
from hilbench.workloads.runner.records import Records
from hilbench.workloads.runner.toolkit import named_libraries


class NativeLiteRt(NativeRunner):
    name = "litert"
    formats = (".tflite",)
    keys = NATIVE_KEYS | {"batch", "accelerator", "delegate", "performance_profile"}
    choices = options.CHOICES

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        """Those that no library would mend. Which engine runs is known only with the libraries."""
        if general := list(super().problems(workload)):
            yield from general
        elif options.is_for_own_npu(workload):
            yield from _refusals(workload, compiled_model=True).items()
        elif not options.is_for_own_gpu(workload) or _refusals(workload, compiled_model=True):
            yield from _refusals(workload, compiled_model=False).items()

    def published(self, workload: Workload, platform: Platform) -> list[Artifact]:
        return published.libraries(workload, platform)

    def missing(self, workload: Workload, site: Site) -> list[str]:
        return super().missing(workload, site) or self._no_dispatcher(workload, site)

    def unavailable(self, workload: Workload, site: Site) -> list[str]:
        return self._no_dispatcher(workload, site) or super().unavailable(workload, site)

    def loaded(self, libraries: Sequence[Path]) -> list[Path]:
        for_the_cpu = super().loaded(libraries)
        return [path for path in for_the_cpu if not engines.is_opened_by_litert(path)] or for_the_cpu

    def flags(self, workload: Workload, site: Site, folder: str) -> Flags:
        compiled_model = self._is_compiled_model(workload, site)
        for key, cause in _refusals(workload, compiled_model).items():
            raise PassError(f"`{key}`: {cause}")
        if not compiled_model:
            return options.for_interpreter(workload, folder, site.scratch).pairs()
        if engines.lacks_gpu_api(workload.backend, self.toolkit(workload, site).libraries):
            raise PassError(f"this LiteRT's GPU accelerator has no {workload.backend}: try `backend: gpu`")
        if workload.performance_profile and "Qualcomm" not in "".join(self._dispatchers(workload, site)):
            raise PassError("`performance_profile`: only a Qualcomm NPU has this setting")
        return options.for_compiled_model_engine(workload, folder, site.scratch).pairs()

    def ports(self, workload: Workload, described: list[Port]) -> list[Port]:
        ports = [dataclasses.replace(port, channels_last=True) for port in described]
        return tensors.opened(open_sizes.for_sizing(ports, workload), workload.shape, workload.batch)

    def fed(self, workload: Workload, records: Records, site: Site) -> FedInputs | None:
        fed = super().fed(workload, records, site)
        return fed and open_sizes.with_stored_ones(fed, self.model_inputs(workload, site), workload)

    def simulator(self, workload: Workload, site: Site) -> str | None:
        """On Android only the emulator has a software GPU. Elsewhere, only WebGPU would settle for one."""
        if not options.is_for_own_gpu(workload):
            return None
        may_be_software = platform_of(site).libc == "bionic" or (
            workload.backend == "gpu" and (not workload.library or self._is_compiled_model(workload, site))
        )
        return vulkan.software_gpu(workload, site) if may_be_software else None

    def failure(self, workload: Workload, records: Records, output: str) -> str | None:
        if workload.backend == "builtin" and "XNNPACK delegate" in output and not records.error:
            return "this library applies XNNPACK by itself, so it cannot measure `backend: builtin`"
        if records.error and "Profile is not implemented" in output:
            return "this library cannot time layers on the GPU: that of ai-edge-litert 2.4 can"
        return super().failure(workload, records, output)

    def placement(self, workload: Workload, records: Records, output: str) -> Placement:
        if records.placement and records.delegate:
            return assignment.placement(records.delegate, records.placement, output)
        logged = delegate_log.placement(lines.plain(output), created=records.delegate)
        if is_cpu(workload.backend):
            return Placement(
                fallback="none",
                delegate=records.delegate,
                operators=logged.operators,
                evidence=logged.evidence,
            )
        if workload.accelerator == "nnapi-reference":
            return placing.fell_back(records.delegate, "nnapi-reference is the CPU")
        return logged.model_copy(update={"delegate": records.delegate})

    def locate(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Placement | None:
        """The steps of one inference are watched, with no XNNPACK to hide what the accelerator left."""
        if is_cpu(workload.backend):
            return None
        flags = (*self.input_flags(workload, site), "--calls", "1", "--use_xnnpack", "false")
        # Some GPU accelerators have no profiler, so this comes first.
        if self._is_compiled_model(workload, site):
            strict = execute(self.start("time", workload, site, *flags, "--cpu_fallback", "false"))
            if (records := Records.of(strict.info)).placement:
                return self.placement(workload, records, strict.output)
        transcript = execute(self.start("steps", workload, site, *flags))
        records = Records.of(transcript.info)
        xnnpack_unasked = records.placement and "XNNPACK delegate" in transcript.output  # as in LiteRT 2.1.3
        if transcript.status or not records.delegate or xnnpack_unasked:
            return None
        return steps.placement(records.steps, records.delegate)

    def layers(self, workload: Workload, records: Records, site: Site) -> Sequence[Layer]:
        return steps.layers(records.steps, PROFILED_CALLS, records.delegate)

    def _is_compiled_model(self, workload: Workload, site: Site) -> bool:
        return engines.is_compiled_model(workload, self.loaded(self.toolkit(workload, site).libraries))

    def _no_dispatcher(self, workload: Workload, site: Site) -> list[str]:
        if not (options.is_for_own_npu(workload) and workload.library) or self._dispatchers(workload, site):
            return []
        return [
            "a libLiteRtDispatch library for the NPU in `library`. Or name the vendor's library as `delegate`, "
            "or an NNAPI device as `accelerator`"
        ]

    def _dispatchers(self, workload: Workload, site: Site) -> list[str]:
        """The names of the libraries through which LiteRT reaches an NPU. It looks in folders too."""
        libraries = (
            named_libraries(workload, site) if workload.library else self.toolkit(workload, site).libraries
        )
        paths = [each for path in (*libraries, *workload.files) for each in (path, *path.rglob("*.so"))]
        return [path.name for path in paths if path.name.startswith("libLiteRtDispatch")]


def _refusals(workload: Workload, compiled_model: bool) -> dict[str, str]:
    flags_for = options.for_compiled_model_engine if compiled_model else options.for_interpreter
    refusals = flags_for(workload, "", "").refusals(workload)
    return {key: cause.replace("benchmark_model", "the native runner") for key, cause in refusals.items()}
