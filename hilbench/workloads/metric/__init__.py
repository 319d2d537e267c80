"""The user's own measure of a model's outputs: a Python function, called in a process of its own.

There it cannot print into hilbench's JSON, end the run, or keep the device for ever.
"""

import json
import math
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from hilbench.errors import InputError
from hilbench.inputs.text import read_text
from hilbench.scenario.metric import UserMetric
from hilbench.workloads.base import PassError

TIME_LIMIT_S = 600


def problems(metric: UserMetric) -> Iterator[str]:
    """Those that show without running any of the file."""
    try:
        names = compile(read_text(metric.file), metric.file.name, "exec", dont_inherit=True).co_names
    except SyntaxError as error:
        yield f"{metric.file}:{error.lineno or 1}: {error.msg}"
    except (InputError, ValueError) as error:
        yield f"the metric cannot be read: {error}"
    else:
        if metric.function not in names:
            yield f"{metric.file.name} has no function '{metric.function}'"


def score(metric: UserMetric, arguments: Mapping[str, object]) -> float:
    """The function gets the first two `arguments`, and any other that it has a parameter for."""
    request = (str(metric.file.absolute()), read_text(metric.file), metric.function, dict(arguments))
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch, "answer.json")
        try:
            done = subprocess.run(
                [sys.executable, "-B", Path(__file__).with_name("call.py"), answer],
                input=pickle.dumps(request),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd=metric.file.parent,
                timeout=TIME_LIMIT_S,
            )
        except subprocess.TimeoutExpired as error:
            raise PassError(f"the metric {metric} took more than {TIME_LIMIT_S} s") from error
        if not answer.exists():
            said = done.stderr.decode(errors="replace").strip()[-300:]
            raise PassError(f"the metric {metric} ended its process with status {done.returncode}. {said}")
        value = json.loads(answer.read_text())
    if isinstance(value, str):
        raise PassError(f"the metric {metric} {value}")
    if not math.isfinite(value):
        raise PassError(f"the metric {metric} returned {value}, not a finite number")
    return float(value)
