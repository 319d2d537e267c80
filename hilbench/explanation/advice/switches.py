"""Settings that turn a runtime's fast path off, and accelerators that are only software."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hilbench.explanation.advice.base import Advice, Situation

_OFF, _ON = ("0", "false", "no", "off"), ("1",)


@dataclass(frozen=True)
class OptionSwitch:
    """An entry of `options` that turns `subject` off, with one of `values` or else with any."""

    runtime: str
    key: str
    values: tuple[str, ...]
    subject: str
    saving: float


# A saving is the median share of the time that switching back on saved, on a few networks and one x86-64 core.
XNNPACK_SAVING = 0.4
_SWITCHES = (
    OptionSwitch("onnxruntime", "optimization.disable_specified_optimizers", (), "the graph optimisers", 0.1),
    OptionSwitch("onnxruntime", "session.disable_quant_qdq", _ON, "the fusion of quantised operators", 0.2),
    OptionSwitch("onnxruntime", "session.disable_prepacking", _ON, "the packing of weights", 0.08),
    OptionSwitch("ncnn", "use_packing_layout", _OFF, "the packed layout", 0.12),
    OptionSwitch("ncnn", "use_winograd_convolution", _OFF, "Winograd convolution", 0.13),
)


def switched_off(situation: Situation) -> Iterator[Advice]:
    workload = situation.workload
    yield from _options(situation, workload.get("options", {}))
    if workload.get("backend") == "builtin":
        evidence = "`backend: builtin` leaves every operator to LiteRT's plain kernels."
        settings = situation.dotted("workload", backend="cpu")
        yield Advice("xnnpack", "Let XNNPACK run it.", evidence, XNNPACK_SAVING, "typical", settings)
    profile = workload.get("performance_profile")
    is_locked = "npu" in situation.case.settings.get("lock", {})
    if re.search("power_saver|low_balanced", profile or "") and not is_locked:
        section = "qos" if "performance_profile" in situation.qos else "workload"
        evidence = f"It ran with the performance profile `{profile}`, which holds the clocks down."
        settings = situation.dotted(section, performance_profile="sustained_high_performance")
        yield Advice(
            "performance-profile",
            "Ask for a faster performance profile.",
            evidence,
            None,
            "typical",
            settings,
        )


def _options(situation: Situation, options: Mapping[str, Any]) -> Iterator[Advice]:
    found = {
        switch.key: switch
        for switch in _SWITCHES
        if switch.runtime in situation.workload.get("runtime", "")
        if (value := str(options.get(switch.key, "")).lower())
        and (value in switch.values or not switch.values)
    }
    if found:
        yield Advice(
            "switch-on",
            f"Switch {' and '.join(switch.subject for switch in found.values())} back on.",
            f"`options` has {', '.join(f'`{key}`' for key in found)}.",
            1 - math.prod(1 - switch.saving for switch in found.values()),
            "typical",
            situation.dotted("workload", options={key: options[key] for key in options if key not in found}),
        )


def software_accelerator(situation: Situation) -> Iterator[Advice]:
    if found := situation.case.finding("simulated"):
        change = "Run it on the CPU, or on a device that has the hardware."
        evidence = (
            f"It ran on {found.evidence.get('simulator')}, which only imitates an accelerator on the CPU."
        )
        yield Advice("cpu", change, evidence, None, "typical", situation.with_backend("cpu"))
