"""Where a model ran, from the session's own account of which provider took each node."""

from collections.abc import Sequence, Set

from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu
from hilbench.workloads import placing
from hilbench.workloads.onnxruntime.python.trace import short_name
from hilbench.workloads.runner.records import Assignment

_CONVERSIONS = {"QuantizeLinear", "DequantizeLinear"}
# These compile what they take, a partition at a time. To the others each node is a part of its own.
_COMPILING = ("QNN", "Nnapi")
_CHANGING_LAYOUT = ("WebGpu", "Xnnpack")


def of_assignment(found: Assignment, workload: Workload, errors: Sequence[str]) -> Placement:
    """`errors` are the library's, which tell why a provider took nothing."""
    requested = short_name(found.requested or "CPU")
    operators = [(short_name(unit), op) for unit, op in found.operators]
    miscount = _miscount(requested, {op for _, op in operators})
    if is_cpu(requested) and is_cpu(workload.backend):
        return placing.listed(None, operators, evidence=miscount)
    if found.active and requested not in found.active:
        return placing.fell_back(requested, f"the session has only {', '.join(found.active)}", *errors[:4])
    taken = sum(unit == requested for unit, _ in operators)
    has_partitions = taken and (requested in _COMPILING or (found.partitions or 0) < taken)
    placement = placing.listed(requested, operators, partitions=found.partitions if has_partitions else None)
    if placement.fallback == "full":
        return placement.model_copy(update={"evidence": list(errors[:4])})
    if placement.fallback == "partial" and miscount:
        placement = placement.model_copy(update={"delegated_share": None, "evidence": miscount})
    if placement.fallback == "partial" and requested == "QNN":
        return _without_conversions(placement, workload)
    return placement


def _miscount(provider: str, types: Set[str]) -> list[str]:
    """Why the account's numbers are not those of the model's operators, where they are not."""
    if "EPContext" in types:
        return ["a partition that was compiled beforehand counts as one operator"]
    if provider in _CHANGING_LAYOUT and "Transpose" in types:
        return [
            "an operator that was moved to NHWC may count as the Transposes around it: `layers` lists each"
        ]
    return []


def _without_conversions(placement: Placement, workload: Workload) -> Placement:
    """QNN leaves quantising a model's inputs and dequantising its outputs to the CPU, on purpose.

    The conversions around an operator that it does refuse go to the CPU with that operator.
    """
    if refused := [op for op in placement.unsupported if op not in _CONVERSIONS]:
        return placement.model_copy(update={"unsupported": refused})
    if placement.partitions != 1 or workload.options.get("offload_graph_io_quantization") == "0":
        return placement
    note = "the CPU only converts the inputs and outputs, as QNN's offload_graph_io_quantization asks"
    return placement.model_copy(
        update={"fallback": "none", "delegated_share": 1.0, "unsupported": [], "evidence": [note]}
    )
