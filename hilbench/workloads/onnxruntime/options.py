"""The vocabulary in ONNX Runtime's terms, for its Python package and for `onnxruntime_perf_test`."""

import os
from collections.abc import Iterator
from itertools import filterfalse

from hilbench import formats
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import PRECISIONS
from hilbench.workloads.qnn import options as qualcomm

CHOICES = {
    "precision": PRECISIONS,
    "performance_profile": qualcomm.PERFORMANCE_PROFILES,
    "priority": qualcomm.PRIORITIES,
}


def problems(workload: Workload) -> Iterator[tuple[str, str]]:
    if (model := workload.model) and (
        absent := list(filterfalse(os.path.isfile, formats.weight_files(model)))
    ):
        name = absent[0].relative_to(model.parent)
        yield "model", f"{model.name} keeps weights in {name}, which is not in its folder"
    for key in ("performance_profile", "priority"):
        if getattr(workload, key) and workload.backend != "npu":
            yield key, "only QNN has this setting: it needs `backend: npu`"
    if workload.precision in ("fp32", "fp16") and workload.backend not in ("npu", "nnapi") and workload.model:
        stored = formats.stored_precision(workload.model)
        if stored in ("fp32", "fp16") and stored != workload.precision:
            yield (
                "precision",
                f"this backend computes as the file says, and {workload.model.name} is {stored}",
            )


def provider_options(workload: Workload) -> dict[str, str]:
    """The provider's options. Those with a dot in their name are the session's."""
    own = {"htp_performance_mode": workload.performance_profile, "qnn_context_priority": workload.priority}
    if workload.backend == "npu" and workload.precision in ("fp32", "fp16"):
        own["enable_htp_fp16_precision"] = str(int(workload.precision == "fp16"))
    return {key: value for key, value in own.items() if value} | workload.options
