"""ONNX Runtime's Python package."""

from collections import Counter
from pathlib import Path

from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Transcript
from hilbench.workloads.python.base import COMMON_KEYS, PythonRuntime


class OnnxRuntime(PythonRuntime):
    name = "onnxruntime"
    modules = ("onnxruntime",)
    package = "onnxruntime"
    keys = COMMON_KEYS - {"check"} | {"batch", "accelerator"}
    choices = {"backend": ("cpu", "xnnpack", "gpu", "npu", "nnapi"), "precision": ("fp32", "fp16", "int8")}  # noqa: RUF012

    def model_files(self, model: Path) -> list[Path]:
        weights = (model.with_name(model.name + suffix) for suffix in (".data", "_data"))
        return [model, *(path for path in weights if path.exists())]

    def placement(self, workload: Workload, transcript: Transcript) -> Placement:
        found = transcript.info["placement"]
        requested = found["requested"]
        operators: Counter[str] = Counter()
        for provider, ops in found.get("subgraphs", ()):
            operators[provider] += len(ops)
        if requested in ("CPU", "Xnnpack"):
            return Placement(fallback="none", delegate=requested, operators=operators)
        if requested not in found["active"]:
            return Placement(fallback="full", delegate=requested, delegated_share=0.0)
        if not operators:
            return Placement(delegate=requested)
        share = operators[requested] / operators.total()
        return Placement(
            fallback="none" if share == 1 else "partial" if share else "full",
            delegate=requested,
            delegated_share=share,
            operators=+operators,
        )
