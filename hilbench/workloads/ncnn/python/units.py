"""ncnn's devices and options. The host uses this too."""

from __future__ import annotations

import re
from collections.abc import Sequence

from hilbench.workloads.runner.loop.engine import JobError

NO_NCNN_FP16 = "for fp16 ncnn needs a GPU, or an Arm CPU from v8.2"


def vulkan_device(names: Sequence[str], accelerator: str | None) -> int | None:
    """Its number, or None for the default one. `accelerator` is a number or part of a name."""
    if not names:
        raise JobError("there is no Vulkan device")
    if accelerator is None:
        return None
    for index, name in enumerate(names):
        if str(index) == accelerator if accelerator.isdigit() else accelerator.lower() in name.lower():
            return index
    raise JobError(f"no Vulkan device is '{accelerator}'. There are: {', '.join(names)}")


def option_value(key: str, text: str) -> int:
    number = {"true": "1", "false": "0"}.get(text.lower(), text)
    if not re.fullmatch(r"-?[0-9]{1,9}", number):
        raise JobError(f"the option '{key}' takes true, false or a whole number, not '{text}'")
    return int(number)
