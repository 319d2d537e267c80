"""The vocabulary in ONNX Runtime's terms, for both runners and for `onnxruntime_perf_test`."""

import os
import re
from collections.abc import Iterator
from itertools import filterfalse

from hilbench import formats
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import PRECISIONS
from hilbench.workloads.onnxruntime.python import providers
from hilbench.workloads.qnn import options as qualcomm

CHOICES = {
    "precision": PRECISIONS,
    "performance_profile": qualcomm.PERFORMANCE_PROFILES,
    "priority": qualcomm.PRIORITIES,
}


def problems(workload: Workload) -> Iterator[tuple[str, str]]:
    model = workload.model
    if model and (absent := list(filterfalse(os.path.isfile, formats.weight_files(model)))):
        name = absent[0].relative_to(model.parent)
        yield "model", f"{model.name} keeps weights in {name}, which is not in its folder"
    for key in ("performance_profile", "priority"):
        if getattr(workload, key) and workload.backend != "npu":
            yield key, "only QNN has this setting: it needs `backend: npu`"
    if workload.precision == "fp32" and _is_for_hexagon(workload):
        yield "precision", "Hexagon computes an fp32 model in fp16: ask for fp16, or leave `precision` out"
    elif model and workload.precision in ("fp32", "fp16") and workload.backend not in ("npu", "nnapi"):
        stored = formats.stored_precision(model)
        if stored in ("fp32", "fp16") and stored != workload.precision:
            yield "precision", f"this backend computes as the file says, and {model.name} is {stored}"
    if workload.accelerator and workload.backend == "nnapi":
        yield "accelerator", "ONNX Runtime lets NNAPI choose the device"


def provider_options(workload: Workload) -> dict[str, str]:
    """The provider's options. Those with a dot in their name are the session's."""
    own = {"htp_performance_mode": workload.performance_profile, "qnn_context_priority": workload.priority}
    return {key: value for key, value in own.items() if value} | workload.options


def session_setup(workload: Workload, provider: str) -> providers.SessionSetup:
    """Raises JobError for a setting that this provider does not have."""
    backend, given = workload.backend or "cpu", provider_options(workload)
    return providers.session_setup(provider, backend, workload.precision, workload.threads, given)


def qnn_backend(workload: Workload) -> str:
    """Which of QNN's own backends would run it, such as `htp`, `gpu` or `cpu`."""
    library = re.search(r"Qnn(\w+)\.\w+$", workload.options.get("backend_path", ""))
    usual = "gpu" if workload.backend == "gpu" else "htp"
    return workload.options.get("backend_type", library[1] if library else usual).lower()


def _is_for_hexagon(workload: Workload) -> bool:
    named = providers.candidates("npu", workload.accelerator)[0]
    is_qnn = named == "QNN" and (workload.backend == "npu" or bool(workload.accelerator))
    return is_qnn and qnn_backend(workload) == "htp"
