"""What ONNX Runtime's two runners have in common."""

import contextlib
import dataclasses
import functools
import itertools
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

from hilbench.device.site import Launch, Site
from hilbench.errors import InputError
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.workloads import placing
from hilbench.workloads.base import Execute, Outcome, Pace, PassError, Tensors, Transcript
from hilbench.workloads.logs import lines
from hilbench.workloads.onnxruntime import dimensions, log, options, placement
from hilbench.workloads.onnxruntime.python.providers import DIMENSION_PREFIX
from hilbench.workloads.platform import platform_of
from hilbench.workloads.runner import examples, vulkan
from hilbench.workloads.runner.base import Runner
from hilbench.workloads.runner.loop.engine import Port
from hilbench.workloads.runner.records import Assignment, Records

OWN_KEYS = {"batch", "accelerator", "performance_profile", "priority"}
# As the library's own logger writes it. The native runner has a plainer one.
_LOGGED_ERROR = re.compile(r"^.{0,60}\[E:onnxruntime:[^]\n]*\] ([^\x1b\n]*).*", re.MULTILINE)
# The workloads whose timed launch told nothing of placement.
_UNACCOUNTED: WeakKeyDictionary[Site, list[Workload]] = WeakKeyDictionary()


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

    def failure(self, workload: Workload, records: Records, output: str) -> str | None:
        if records.error and (cause := records.error.partition("Failed to get a WebGPU adapter: ")[2]):
            return f"WebGPU finds no GPU that it can use, for which it needs a Vulkan driver: {cause}"
        return super().failure(workload, records, _LOGGED_ERROR.sub(r"ERROR: \1", output))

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
        errors = lines.lines_with(self.complaint, _LOGGED_ERROR.sub(r"ERROR: \1", output))
        return placement.of_assignment(records.placement or Assignment(), workload, errors)

    def prepare(self, workload: Workload, site: Site) -> None:
        if workload.cache and (provider := self.provider(workload, site)) in ("Xnnpack", "Nnapi"):
            raise PassError(
                f"ONNX Runtime cannot keep a model that {provider} has prepared: leave `cache` out"
            )
        super().prepare(workload, site)
        self.with_fixed_shapes(workload, site)

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        return super().launch(self.with_fixed_shapes(workload, site), pace, site)  # type: ignore[safe-super]

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        outcome = super().read(workload, pace, transcript, site)
        if outcome.placement.fallback == "unknown" and outcome.startup.init is not None:
            _UNACCOUNTED.setdefault(site, []).append(workload)
        if outcome.threads and self.provider(workload, site) == "Xnnpack":
            own_pool = options.session_setup(workload, "Xnnpack").provider_options["intra_op_num_threads"]
            threads = max(int(own_pool), 1) if own_pool.isdecimal() else None
            return dataclasses.replace(outcome, threads=threads)
        return outcome

    def locate(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Placement | None:
        """There is no account of the nodes before 1.24, or for an .ort file. A profile names their providers."""
        if workload not in _UNACCOUNTED.get(site, ()):
            return None
        found = log.of_layers(self.profile(workload, pace, site, execute).layers)
        if not found.delegate:
            return placing.fell_back(self.provider(workload, site), "the profile has only the CPU's nodes")
        return found.model_copy(update={"accelerators": list(filter(None, [self.simulator(workload, site)]))})

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        return super().profile(self.with_fixed_shapes(workload, site), pace, site, execute)

    def infer(
        self, workload: Workload, inputs: Sequence[Tensors], site: Site, execute: Execute
    ) -> list[Tensors]:
        """The model is compiled anew for examples of another shape, and the cache holds only the timed one."""
        timed, outputs = self.with_fixed_shapes(workload, site), []
        fixed_for = functools.partial(self.with_fixed_shapes, workload, site)
        for fixed, alike in itertools.groupby(inputs, fixed_for):
            own = fixed if fixed == timed else fixed.model_copy(update={"cache": False})
            outputs += super().infer(own, list(alike), site, execute)
        return outputs

    def with_fixed_shapes(self, workload: Workload, site: Site, example: Tensors | None = None) -> Workload:
        """With the open dimensions as `example` has them, or else as all the timed examples do."""
        if self.provider(workload, site) in (None, "CPU"):
            return workload
        ports = self.inputs(workload, site)
        if not any(None in port.shape for port in ports):
            return workload
        if example is None:
            shapes = examples.feed(workload, ports, examples.settings_of(workload), site).shapes
        else:
            shapes = [[array.shape for array in example]]
        sizes = dimensions.fixable([*ports] * len(shapes), [shape for each in shapes for shape in each])
        fixed = {DIMENSION_PREFIX + name: str(size) for name, size in sizes.items()}
        return workload.model_copy(update={"options": fixed | workload.options})
