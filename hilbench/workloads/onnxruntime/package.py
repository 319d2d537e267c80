"""ONNX Runtime's Python package."""

from typing import Any

from hilbench.device.site import Site
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Tensors
from hilbench.workloads.errands import place_file, place_model, remembered
from hilbench.workloads.onnxruntime import dimensions, options
from hilbench.workloads.onnxruntime.base import OWN_KEYS, OnnxRuntimeRunner
from hilbench.workloads.onnxruntime.python import providers
from hilbench.workloads.runner import examples
from hilbench.workloads.runner.base import COMMON_KEYS, query
from hilbench.workloads.runner.bundle import bundle
from hilbench.workloads.runner.loop.engine import JobError, Port
from hilbench.workloads.runner.python import PythonRunner
from hilbench.workloads.runner.records import Records

# A plugin counts as offered once it is installed. Whether it finds a device shows only when it is registered.
_SURVEY = f"""import importlib.util, os
os.environ.update({{**{providers.ENVIRONMENT}, **os.environ}})
import onnxruntime
names = [name.replace("ExecutionProvider", "") for name in onnxruntime.get_available_providers()]
if hasattr(onnxruntime, "register_execution_provider_library"):
    names += [name for name, module in {providers.PLUGIN_PACKAGES}.items() if importlib.util.find_spec(module)]
for name in dict.fromkeys(names): print("offers:", name)
"""
_DESCRIBE = "import sys; sys.path.insert(0, sys.argv[1]); import {}.engine as e; e.describe(sys.argv[2])"


class OnnxRuntimePackage(OnnxRuntimeRunner, PythonRunner):
    engine = "hilbench.workloads.onnxruntime.python"
    modules = ("onnxruntime",)
    package = "onnxruntime"
    keys = COMMON_KEYS | OWN_KEYS
    # Python cannot keep NNAPI from its own CPU code, which would pass for an accelerator.
    choices = options.CHOICES | {"backend": ("cpu", "xnnpack", "gpu", "npu")}
    survey = _SURVEY

    def require(self, workload: Workload, offered: list[str]) -> None:
        options.session_setup(
            workload, providers.choose(offered, workload.backend or "cpu", workload.accelerator)
        )

    def job_settings(self, workload: Workload, folder: str) -> dict[str, Any]:
        return {"options": options.provider_options(workload)}

    def provider(self, workload: Workload, site: Site) -> str | None:
        backend = workload.backend or "cpu"
        if backend == "cpu" and not workload.accelerator:
            return "CPU"  # every build has this provider
        try:
            return providers.choose(self.offered(workload, site), backend, workload.accelerator)
        except JobError:
            return None

    def with_fixed_shapes(self, workload: Workload, site: Site, example: Tensors | None = None) -> Workload:
        """The session's inputs then have their sizes, and no longer show which of them `shape` was about."""
        fixed = super().with_fixed_shapes(workload, site, example)
        if fixed.options == workload.options:
            return fixed
        ports = self.inputs(workload, site)
        shapes = dimensions.by_input(
            ports, examples.feed(workload, ports, examples.settings_of(workload), site).shapes
        )
        return fixed.model_copy(update={"shape": shapes, "batch": None})

    def inputs(self, workload: Workload, site: Site) -> list[Port]:
        """Empty for a model that the CPU cannot load, such as one that is compiled already."""
        assert workload.model
        model, program = place_model(site, workload.model), place_file(site, bundle(self.engine))
        argv = (str(site.python), "-B", "-c", _DESCRIBE.format(self.engine), program, model)
        return remembered(site, argv, lambda: Records.of(query(site, argv, workload.env).info).ports)
