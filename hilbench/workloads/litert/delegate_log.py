"""What TensorFlow Lite and LiteRT log about their delegates. Each is judged by its own name."""

import re
from collections import Counter
from collections.abc import Sequence

from hilbench.results.records import Layer, Placement
from hilbench.vocabulary import Fallback, is_cpu
from hilbench.workloads import placing
from hilbench.workloads.logs.lines import COUNT, first, lines_with

_NAMES = {"xnnpack": "XNNPACK", "ynnpack": "YNNPACK", "gpu": "GPU", "nnapi": "NNAPI", "hexagon": "Hexagon"}
_NAMES |= {"flex": "CPU", "dispatchdelegate": "NPU"}
_GPU_KERNELS = ("LITERT_CL", "LITERT_OPENGL", "LITERT_WEBGPU", "LITERT_VULKAN", "LITERT_METAL")
_ASKED = {
    "GPU": r"Use gpu: \[1\]|delegate for GPU|GPU delegate created|--use_gpu=(?:true|1)\b",
    "NPU": r"Use NPU: \[1\]|--use_npu=(?:true|1)\b|^dispatch_library_path:|`DispatchLibraryDir` option to use NPU",
    "NNAPI": r"Use NNAPI: \[1\]|Use nnapi ?: \[1\]|delegate for NNAPI",
    "Hexagon": r"Use [Hh]exagon ?: \[1\]",
    "EXTERNAL": r"External delegate path ?: \[[^\]]|EXTERNAL delegate created",
}
_APPLIED = re.compile(
    r"[Aa]pplied (\w+) delegate, and the model graph will be (completely|partially) executed"
    rf"(?: by the delegate w/ ({COUNT}) delegate kernels)?"
)
_UNUSED = re.compile(r"Though (\w+) delegate is (?:explicitly )?applied, the model graph will not")
_UNAVAILABLE = re.compile(
    r"(GPU|NNAPI|Hexagon) acceleration is unsupported|The (GPU) delegate compile options are only supported"
    r"|Could not create (Hexagon) delegate|No operations will run on the (GPU)"
)
_REPLACED = re.compile(rf"Replacing ({COUNT}) out of ({COUNT}) node\(s\) with delegate \(([^)\n]*)\) node")
_GPU_SPLIT = re.compile(rf"({COUNT}) operations will run on the GPU, and the remaining ({COUNT}) ")
_NPU_SPLIT = re.compile(
    rf"Partitioned subgraph<{COUNT}>, selected ({COUNT}) ops, from a total of ({COUNT}) ops. resulted in ({COUNT}) "
)
# LiteRT logs these whether or not the unit was asked for.
_ABSENT = {
    "GPU": r"GPU accelerator could not be loaded",
    "NPU": r"NPU accelerator could not be loaded|Failed to apply compiler plugins|Plugin errs:",
}
_NPU_SOUGHT = r"Failed to apply compiler plugins:(?!.*not configured)"  # so it was given a folder of plugins
_UNSUPPORTED_LIST = re.compile(r"operations are not supported by \w+ delegate:\n((?:\s*[A-Z][\w ]*:.*\n)+)")


def is_kernel(operator: str) -> bool:
    """Whether a step with this name is a delegate's share of the graph."""
    return "delegate" in operator.lower() or operator in _GPU_KERNELS


def delegate_name(name: str) -> str:
    if name in _GPU_KERNELS:
        return "GPU"
    return next((short for word, short in _NAMES.items() if word in name.lower()), name)


def placement(text: str, layers: Sequence[Layer] = (), created: str | None = None) -> Placement:
    """`created` is the delegate that is known to have been made, where the log does not say so."""
    applied = {delegate_name(name): (how, kernels) for name, how, kernels in _APPLIED.findall(text)}
    unused = [delegate_name(name) for name in _UNUSED.findall(text)]
    unused += ["".join(names) for names in _UNAVAILABLE.findall(text)]
    asked = [name for name, pattern in _ASKED.items() if name == created or first(pattern, text)]
    if not asked and first(_NPU_SOUGHT, text) and not first(r"--use_cpu=(?:true|1)\b", text):
        asked = ["NPU"]
    # A library that logs what one delegate took logs it of all, so a unit with no such line took nothing.
    unused += [
        unit for unit in asked if unit in _ABSENT and (first(_ABSENT[unit], text) or _REPLACED.search(text))
    ]
    operators = _operators(text, external="EXTERNAL" in [*asked, *applied])
    units = [layer.unit for layer in layers if layer.unit]
    used = [unit for unit in dict.fromkeys([*applied, *operators, *units]) if not is_cpu(unit)]
    idle = [unit for unit in dict.fromkeys(unused) if unit not in used and not is_cpu(unit)]
    accelerators = first(r"NNAPI accelerators available: \[([^\]\n]*)\]", text)
    patterns = (_APPLIED, _UNUSED, _UNAVAILABLE, _REPLACED, _GPU_SPLIT, _NPU_SPLIT)
    signs = [*(pattern.pattern for pattern in patterns), *(_ABSENT[unit] for unit in idle if unit in _ABSENT)]
    found = Placement(
        delegate=next(iter([*used, *idle, *asked]), "XNNPACK" if "XNNPACK" in text else None),
        operators=operators,
        unsupported=_unsupported(text),
        unused_delegates=list(dict.fromkeys(unit for unit in unused if unit not in used)),
        accelerators=accelerators.split(",") if accelerators else [],
        evidence=lines_with("|".join(signs), text)[:20],
    )
    named = first(r"NNAPI accelerator name: \[([^\]\n]*)\]", text)
    if used == ["NNAPI"] and "nnapi-reference" in (named, accelerators):
        return placing.combined(placing.fell_back("NNAPI", "nnapi-reference is the CPU"), found)
    if not used:
        if idle and set(asked) <= set(idle):
            return found.model_copy(update={"fallback": "full", "delegated_share": 0.0})
        cpu_run = not asked and first(r"^Graph: \[", text) and first(r"^Initialized session", text)
        return found.model_copy(update={"fallback": "none"}) if cpu_run else found
    how, kernels = applied.get(used[0], ("", ""))
    kernels = kernels or first(rf"Created ({COUNT}) GPU delegate kernels", text)
    splits = _npu_splits(text)
    kernels = kernels or (sum(partitions for _, _, partitions in splits) if used[0] == "NPU" else 0)
    verdict = placing.counted(used[0], operators)
    fallback: Fallback = verdict.fallback if verdict.fallback != "full" else "unknown"
    if fallback == "unknown" and any(map(is_cpu, units)):
        fallback = "partial"
    elif fallback == "unknown" and f"nodes executed: {len(units)}\n" in text.rpartition("Run Order")[2]:
        fallback = "none"
    if how and not (verdict.delegated_share and len(used) > 1):
        fallback = "none" if how == "completely" else "partial"
    if used[0] == "NPU" and not splits and fallback == "partial":
        # Compiled beforehand: each of the NPU's nodes stands for any number of operators.
        return found.model_copy(
            update={"fallback": fallback, "operators": {}, "partitions": operators.get("NPU")}
        )
    opaque_rows = sum(layer.unit in used and is_kernel(layer.op or "") for layer in layers)
    left = [layer.op for layer in layers if layer.unit == "CPU" and layer.op]
    return found.model_copy(
        update={
            "fallback": fallback,
            "delegated_share": 1.0 if fallback == "none" else verdict.delegated_share or None,
            "partitions": int(kernels) if kernels else 1 if how == "completely" else opaque_rows or None,
            "unsupported": found.unsupported or list(dict.fromkeys(left)),
        }
    )


def _operators(text: str, external: bool) -> dict[str, int]:
    """The first delegate sees the whole graph; a later one sees its kernels in place of what it took."""
    taken: Counter[str] = Counter()
    seen: Counter[str] = Counter()
    # The same line can arrive twice, from stderr and from logcat.
    for line in lines_with(_REPLACED.pattern, text):
        for count, total, name in _REPLACED.findall(line):
            unit = delegate_name(name)
            unit = "EXTERNAL" if external and unit == name else unit
            taken[unit] += int(count)
            seen[unit] += int(total)
    if "GPU" not in taken and (split := _GPU_SPLIT.search(text)):
        return dict(+Counter({"GPU": int(split[1]), "CPU": int(split[2])}))
    if (splits := _npu_splits(text)) and ("NPU" in taken or not (taken or first(_ABSENT["NPU"], text))):
        selected, total, _ = map(sum, zip(*splits, strict=True))
        return dict(+Counter({"NPU": selected, "CPU": total - selected}))
    taken["CPU"] += max(next(iter(seen.values()), 0) - taken.total(), 0)
    return dict(+taken)


def _npu_splits(text: str) -> list[tuple[int, ...]]:
    """For each graph that an NPU's compiler saw: the operators that it took, all operators, and its partitions."""
    return [
        tuple(map(int, each))
        for line in lines_with(_NPU_SPLIT.pattern, text)
        for each in _NPU_SPLIT.findall(line)
    ]


def _unsupported(text: str) -> list[str]:
    names = [
        line.split(":")[0].strip() for rows in _UNSUPPORTED_LIST.findall(text) for line in rows.split("\n")
    ]
    names += re.findall(r"Operator (\w+) \(v\d+\) refused by NNAPI delegate", text)
    return list(dict.fromkeys(name for name in names if re.match(r"[A-Z0-9_]{2,}\b", name)))
