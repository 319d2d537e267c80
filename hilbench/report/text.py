"""Names from users and devices, as text in every format."""

import re
from collections.abc import Mapping
from typing import Any

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    """Without the control codes that would steer a terminal."""
    return _CONTROL.sub("", str(text))


def case_label(name: str, params: Mapping[str, Any]) -> str:
    """The parameters without their section, where that leaves them distinct."""
    short = [key.partition(".")[2] or key for key in params]
    keys = short if len(set(short)) == len(short) else list(params)
    parts = [
        str(value) if key == "variant" else f"{key}={value}"
        for key, value in zip(keys, params.values(), strict=True)
    ]
    return printable(" ".join(parts) or name)
