"""What ONNX Runtime's two runners have in common."""

import contextlib
import dataclasses
import itertools
from abc import abstractmethod
from collections.abc import Iterator, Sequence

from hilbench.device.site import Launch, Site
from hilbench.errors import InputError
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Execute, Outcome, Pace, Tensors, Transcript
from hilbench.workloads.logs import lines
from hilbench.workloads.onnxruntime import dimensions, options, placement
from hilbench.workloads.onnxruntime.python.providers import DIMENSION_PREFIX
from hilbench.workloads.platform import platform_of
from hilbench.workloads.runner import examples, vulkan
from hilbench.workloads.runner.base import Runner
from hilbench.workloads.runner.loop.engine import Port
from hilbench.workloads.runner.records import Assignment, Records

OWN_KEYS = {"batch", "accelerator", "performance_profile", "priority"}


class OnnxRuntimeRunner(Runner):
    """It stands before `PythonRunner` or `NativeRunner` among a runner's bases."""

    name = "onnxruntime"
    formats = (".onnx", ".ort")

    @abstractmethod
    def provider(self, workload: Workload, site: Site) -> str | None:
        """The short name of the one that this case asks the library for, if the device has any."""

    @abstractmethod
    def inputs(self, workload: Workload, site: Site) -> list[Port]:
        """The model's, as the device's library reads them."""

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        yield from options.problems(workload)
        if workload.cache and workload.backend in ("xnnpack", "nnapi"):
            yield (
                "cache",
                f"ONNX Runtime cannot keep a model as `backend: {workload.backend}` has prepared it",
            )

    def failure(self, workload: Workload, records: Records, output: str) -> str | None:
        if records.error and (cause := records.error.partition("Failed to get a WebGPU adapter: ")[2]):
            return f"WebGPU finds no GPU that it can use, for which it needs a Vulkan driver: {cause}"
        return super().failure(workload, records, output)

    def simulator(self, workload: Workload, site: Site) -> str | None:
        provider = self.provider(workload, site)
        if provider == "WebGpu":
            return vulkan.software_gpu(workload, site)
        if provider != "QNN":
            return None
        if options.qnn_backend(workload) == "cpu":
            return "QNN's reference backend"
        with contextlib.suppress(InputError):
            if options.qnn_backend(workload) == "htp" and platform_of(site).architecture.name == "x86_64":
                return "Qualcomm's HTP simulator"
        return None

    def placement(self, workload: Workload, records: Records, output: str) -> Placement:
        errors = [lines.plain(line) for line in lines.lines_with(self.complaint, output)]
        return placement.of_assignment(records.placement or Assignment(), workload, errors)

    def prepare(self, workload: Workload, site: Site) -> None:
        super().prepare(workload, site)
        self._with_fixed_shapes(workload, site)

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        return super().launch(self._with_fixed_shapes(workload, site), pace, site)  # type: ignore[safe-super]

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        outcome = super().read(workload, pace, transcript, site)
        if outcome.threads and self.provider(workload, site) == "Xnnpack":
            own_pool = options.session_setup(workload, "Xnnpack").provider_options["intra_op_num_threads"]
            return dataclasses.replace(
                outcome, threads=max(int(own_pool), 1) if own_pool.isdecimal() else None
            )
        return outcome

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        return super().profile(self._with_fixed_shapes(workload, site), pace, site, execute)

    def infer(
        self, workload: Workload, inputs: Sequence[Tensors], site: Site, execute: Execute
    ) -> list[Tensors]:
        """The model is compiled anew for examples of another shape, and the cache holds only the timed one."""
        timed, outputs = self._with_fixed_shapes(workload, site), []
        for fixed, alike in itertools.groupby(
            inputs, lambda each: self._with_fixed_shapes(workload, site, each)
        ):
            own = fixed if fixed == timed else fixed.model_copy(update={"cache": False})
            outputs += super().infer(own, list(alike), site, execute)
        return outputs

    def _with_fixed_shapes(self, workload: Workload, site: Site, example: Tensors | None = None) -> Workload:
        """With the open dimensions as `example` has them, or else as the timed example does."""
        if self.provider(workload, site) in (None, "CPU"):
            return workload
        ports = self.inputs(workload, site)
        if not any(None in port.shape for port in ports):
            return workload
        if example is None:
            example = examples.first(ports, workload.inputs, workload.shape, workload.batch)
        sizes = dimensions.fixable(ports, [array.shape for array in example])
        fixed = {DIMENSION_PREFIX + name: str(size) for name, size in sizes.items()}
        return workload.model_copy(update={"options": fixed | workload.options})
