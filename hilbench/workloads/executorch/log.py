"""The log of `executor_runner`. Before 1.3 it has the total of all runs, and not each one."""

import re

from hilbench.results.findings import finding
from hilbench.results.records import Startup
from hilbench.workloads.base import Outcome
from hilbench.workloads.logs import lines
from hilbench.workloads.logs.lines import COUNT, NUMBER, first
from hilbench.workloads.logs.reading import Reading, failure_in, own_figures, stated

LOADING_ERRORS = r"Backend \w+ is not registered|Missing operator: |Init failed for backend|_data_map is null"

_THREADS = rf"Resetting threadpool with num threads = ({COUNT})"
_MODEL = r"Model file (.+) is loaded\."
_ITERATION = re.compile(rf"\bIteration ({COUNT}) of ({COUNT}): ({NUMBER}) ms")
_TOTAL = re.compile(rf"Model executed successfully ({COUNT}) time\(s\) in ({NUMBER}) ms")
_ASSERTION = r"In function \w+\(\), assert failed"
_FAILURES = rf"{_ASSERTION}|Failed to parse model file|unknown command line flag"
# What ExecuTorch's own logger puts before a line, where it does not write to logcat.
_PREFIX = re.compile(r"^ ?[DIEF] \d+:\d\d:\d\d\.\d+ executorch:\S*\] ?", re.MULTILINE)


def advised(failure: str | None) -> str | None:
    if failure and "_data_map is null" in failure:
        return f"{failure}. The model's weights were exported apart: name their .ptd file under `files`"
    return failure


def read(text: str) -> list[Reading]:
    is_known = first(rf"{_TOTAL.pattern}|executorch:executor_runner\.cpp:", text)
    if not (is_known or (_ITERATION.search(text) and first(r"Model loaded in |Using method ", text))):
        return []
    text = _PREFIX.sub("", text)
    start = next((each for each in (_THREADS, _MODEL) if first(each, text)), r"\bIteration 1 of ")
    return [reading(part) for part in lines.runs(text, start)]


def reading(text: str, warmup: int = 0) -> Reading:
    """Of one launch. The program has no warm-up of its own, so `warmup` of its runs are taken as that."""
    text = _PREFIX.sub("", text)
    found = _ITERATION.findall(text)
    times_ms = {int(number): float(time_ms) for number, _, time_ms in found}
    total = _TOTAL.search(text)
    runs = int(total[1]) if total else int(found[-1][1]) if found else 0
    failure = advised(" ".join(lines.lines_with(LOADING_ERRORS, text)[:3]) or failure_in(text, _FAILURES))
    lost = runs - len(times_ms) if times_ms and not failure else 0
    threads = lines.count(_THREADS, text) or None
    message = f"The log has {len(times_ms)} of the {runs} runs. It is cut off, or logcat has dropped lines."
    outcome = Outcome(
        samples_ms=tuple(time_ms for number, time_ms in times_ms.items() if number > warmup),
        reported=own_figures(runs, mean=float(total[2]) / runs) if total and runs and not times_ms else None,
        warmup=warmup if times_ms else 0,
        startup=Startup(init=lines.number(rf"Model loaded in ({NUMBER}) ms", text), first=times_ms.get(1)),
        threads=threads,
        findings=(finding("missing-samples", message),) if lost > 0 else (),
        failure=failure,
    )
    settings = stated(threads=threads, method=first(r"Using method (\S+)", text))
    return Reading(lines.base_name(first(_MODEL, text)), outcome, settings)
