"""What is wrong with the model itself: operators that fall back, conversions, and operators that are slow."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hilbench.explanation.advice.base import MIN_GAIN, Advice, Situation
from hilbench.explanation.breakdown import OperatorTime, Overhead
from hilbench.explanation.operators import UNFUSED, is_integer, kind, multiplies
from hilbench.explanation.peers import network_name
from hilbench.formats import stored_precision
from hilbench.inputs.units import format_ms
from hilbench.results.labels import counted, listed
from hilbench.vocabulary import Precision, is_cpu

# Shares of the layers' time from which each is worth a change.
CASTS, ARM_CASTS, QUANTISATION, LAYOUT, PLAIN_KERNELS, SLOW_OPERATOR = 0.2, 0.1, 0.25, 0.3, 0.35, 0.5
MOST_FILES = 20

EDITED_MODEL = "Export the changed model, and measure it in place of this one."


def fallback(situation: Situation) -> Iterator[Advice]:
    placement, breakdown = situation.case.placement, situation.breakdown
    lost, handoffs = breakdown.overhead("fallback"), breakdown.overhead("hand-off")
    settings = situation.with_edited_model()
    if placement.fallback == "partial":
        ops = [each.op for each in lost.operators if each.op in placement.unsupported] if lost else []
        ops = ops or placement.unsupported or [each.op for each in (lost.operators if lost else ())]
        names = _names(ops) or "the operators that fall back"
        unit = placement.delegate or "The accelerator"
        splits = (placement.partitions or 0) > 1
        evidence = f"{unit} left {names} to the CPU"
        evidence += f", and ran the rest in {placement.partitions} partitions." if splits else "."
        gain = None
        if lost and not situation.case.finding("simulated"):
            evidence += f" The CPU's layers take {lost.spelt}"
            evidence += f", and the hand-offs {handoffs.spelt}." if handoffs else "."
            # Where the profile does not show the hand-offs, they are in the time that no layer accounts for.
            handoff_ms = handoffs.time_ms if handoffs else max(breakdown.unaccounted_ms or 0.0, 0.0)
            gain = breakdown.share_of_latency(lost.time_ms + handoff_ms)
        change = (
            f"Replace {names}, so that {'the graph runs in one piece' if splits else 'nothing falls back'}."
        )
        yield Advice("replace-operator", change, evidence, gain, "bound", settings, needs=EDITED_MODEL)
    elif lost and placement.fallback != "full" and lost.share >= PLAIN_KERNELS:
        names = _names([each.op for each in _costliest(lost.operators)])
        layers = counted(sum(each.count for each in lost.operators), "layer")
        evidence = f"XNNPACK left {layers} to the runtime's plain kernels, with {lost.spelt} of the time."
        gain = breakdown.share_of_latency(lost.time_ms)
        change = f"Replace {names}, which XNNPACK does not take."
        yield Advice("replace-operator", change, evidence, gain, "bound", settings, needs=EDITED_MODEL)


def conversions(situation: Situation) -> Iterator[Advice]:
    breakdown = situation.breakdown
    quantising, layout = breakdown.overhead("quantisation"), breakdown.overhead("layout")
    if casts := breakdown.overhead("cast"):
        yield from _casts(situation, casts)
    if quantising and quantising.share >= QUANTISATION:
        yield _quantisation(situation, quantising)
    if layout and layout.share >= LAYOUT:
        yield _edit_the_model(situation, "fewer-layout-changes", "Keep the tensors in one layout.", layout)


def _casts(situation: Situation, casts: Overhead) -> Iterator[Advice]:
    inserted = any(layer.name.startswith("InsertedPrecisionFreeCast") for layer in situation.case.layers)
    # An Arm CPU has fp16 kernels for some operators, and these may win back what a few casts lose.
    gains_nothing = str(situation.device.get("abi")).startswith("x86")
    if inserted and is_cpu(situation.workload.get("backend")) and (gains_nothing or casts.share >= ARM_CASTS):
        advice = _edit_the_model(situation, "fp32", "Run the model in fp32 on this CPU.", casts)
        cause = (
            "ONNX Runtime lacks fp16 kernels here. It adds casts, which also keep it from fusing operators."
        )
        unfused_ms = sum(each.time_ms or 0.0 for each in situation.breakdown.operators if each.op in UNFUSED)
        gain = situation.breakdown.share_of_latency(casts.time_ms + unfused_ms)
        # A kernel that is slower without its fusion does not show in this profile, so a small sum proves nothing.
        advice = replace(
            advice,
            evidence=f"{cause} {advice.evidence}",
            gain=gain if gain >= MIN_GAIN else None,
            basis="estimated",
        )
        yield _with_file(advice, situation, other_file(situation, "fp32"))
    elif casts.share >= CASTS:
        yield _edit_the_model(situation, "fewer-casts", "Keep the tensors in one type.", casts)


def _quantisation(situation: Situation, quantising: Overhead) -> Advice:
    """Only ONNX Runtime's names tell whether the arithmetic is in integers. If it is, fp32 may well be slower."""
    is_in_vain = "onnxruntime" in situation.workload.get("runtime", "") and not any(
        is_integer(each.op) or not all(map(is_cpu, each.units)) for each in situation.breakdown.operators
    )
    if not is_in_vain:
        return _edit_the_model(
            situation, "stay-quantised", "Keep the tensors quantised from layer to layer.", quantising
        )
    advice = _edit_the_model(
        situation, "fp32", "Run the fp32 model, since no layer computes in integers.", quantising
    )
    return _with_file(advice, situation, other_file(situation, "fp32"))


def _edit_the_model(situation: Situation, code: str, change: str, overhead: Overhead) -> Advice:
    gain = situation.breakdown.share_of_latency(overhead.time_ms)
    evidence = f"It spends {overhead.spelt} in {overhead.names}."
    return Advice(code, change, evidence, gain, "bound", situation.with_edited_model(), needs=EDITED_MODEL)


def _with_file(advice: Advice, situation: Situation, file: Path | None) -> Advice:
    return replace(advice, settings=situation.with_model(file), needs=None) if file else advice


def other_file(situation: Situation, precision: Precision) -> Path | None:
    """The same network at that precision: one that another case ran, or one of its name in its folder."""
    model = Path(situation.workload.get("model") or "")
    measured = [Path(peer.case.workload.get("model") or "") for peer in situation.peers]
    beside = sorted(model.parent.glob(f"*{model.suffix}")) if model.is_file() else []
    namesakes = [file for file in beside if network_name(file) == network_name(model)][:MOST_FILES]
    files = (file for file in dict.fromkeys((*measured, *namesakes)) if file != model)
    return next((file for file in files if stored_precision(file) == precision), None)


def slow_operator(situation: Situation) -> Iterator[Advice]:
    """A network's arithmetic is in its convolutions and matrix products, so little time should go elsewhere."""
    breakdown, case = situation.breakdown, situation.case
    heavy = sum(each.share for each in breakdown.operators if multiplies(each.op))
    if not (heavy and breakdown.layers_ms) or case.placement.fallback == "partial":
        return
    slowest = breakdown.operators[0]
    is_typed = any(layer.op == slowest.op for layer in case.layers)
    is_partition = kind(slowest.op) == "custom" and not all(map(is_cpu, slowest.units))
    # Other rules speak of conversions and fallbacks.
    is_overhead = any(
        slowest in each.operators for each in breakdown.overheads if case.placement.fallback != "full"
    )
    if slowest.share < SLOW_OPERATOR or multiplies(slowest.op) or not is_typed or is_partition or is_overhead:
        return
    yield Advice(
        "slow-operator",
        f"Replace {slowest.op}, or give it a smaller tensor.",
        f"It takes {format_ms(slowest.time_ms)} ms ({slowest.share:.0%}) in {counted(slowest.count, 'layer')}, "
        f"and all convolutions and matrix products together take {heavy:.0%}.",
        breakdown.share_of_latency(slowest.time_ms or 0.0),
        "bound",
        situation.with_edited_model(),
        needs=EDITED_MODEL,
    )


def _costliest(operators: Sequence[OperatorTime]) -> list[OperatorTime]:
    return [each for each in operators if each.share >= operators[0].share / 4]


def _names(ops: Sequence[str]) -> str:
    return " and ".join(ops) if len(ops) == 2 else listed(ops).replace(";", ",")
