"""The operator check report of Huawei's OMG converter: what a Kirin NPU would take, with no timings."""

import contextlib
import json
import re

from hilbench.workloads import placing
from hilbench.workloads.base import Outcome
from hilbench.workloads.logs.lines import COUNT, count
from hilbench.workloads.logs.reading import Reading

_CAUSES = re.compile(r'"cause"\s*:\s*\[(?:[^\[\]"]|"(?:[^"\\]|\\.)*")*\]')
_ENTRY = re.compile(r'\{(?:[^{}"]|"(?:[^"\\\n]|\\.)*")*\}')


def read(text: str) -> list[Reading]:
    """Entry by entry, so that a cut-off report is read as far as it goes."""
    start = re.search(r'"op"\s*:\s*\[', text)
    if not start:
        return []
    operators = []
    for match in _ENTRY.finditer(_CAUSES.sub('"cause": null', text[start.end() :])):
        with contextlib.suppress(ValueError, KeyError, TypeError, RecursionError):
            entry = json.loads(match[0])
            operators.append(({"success": "NPU", "failed": "CPU"}[entry["result"]], str(entry["type"])))
    if not operators:
        return []
    failed = list(dict.fromkeys(kind for unit, kind in operators if unit == "CPU"))
    update: dict[str, object] = {"unsupported": failed}
    if count(rf'"total"\s*:\s*"?({COUNT})', text) != len(operators):
        any_failed = failed or count(rf'"fail"\s*:\s*"?({COUNT})', text)
        update |= {"fallback": "partial" if any_failed else "unknown", "delegated_share": None}
    placement = placing.listed("NPU", operators).model_copy(update=update)
    return [Reading(None, Outcome(placement=placement, unmeasured="an operator check has no timings"))]
