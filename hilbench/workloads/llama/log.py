"""llama.cpp's `llama-bench`: JSON, JSON lines, CSV and Markdown. A sample is one whole test, not a token."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hilbench.inputs import tables
from hilbench.workloads.base import Outcome
from hilbench.workloads.llama import placement
from hilbench.workloads.logs.lines import NUMBER, base_name, first
from hilbench.workloads.logs.reading import Reading, failure_in, own_figures, stated

_FAILURES = (
    r"error: failed to (load model|create context|run (prompt|gen))"
    r"|error: invalid (device|parameter for argument):"
)
_MARKDOWN_NAMES = {
    "model": "model_filename",
    "threads": "n_threads",
    "ngl": "n_gpu_layers",
    "backend": "backends",
}
_NO_SETTING = re.compile(r"model|build_|samples_|test|cpu_info$|size$|params$|t/s$|$")

Measure = Annotated[float, Field(ge=0, lt=1e18)]


class _Test(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, protected_namespaces=(), extra="allow")

    model_filename: str | None = None
    n_prompt: int = 0
    n_gen: int = 0
    n_depth: int = 0
    n_threads: int | None = None
    n_gpu_layers: int | None = None
    backends: str | None = None
    gpu_info: str | None = None
    build_commit: str | None = None
    avg_ts: Measure
    stddev_ts: Measure | None = None
    avg_ns: Measure | None = None
    stddev_ns: Measure | None = None
    samples_ns: list[Measure] = []


def read(text: str) -> list[Reading]:
    tests = [*map(_parsed, _json_objects(text)), *map(_parsed, [*_csv_rows(text), *_markdown_rows(text)])]
    swept = _swept([test for test in tests if isinstance(test, _Test)])
    readings = [test if isinstance(test, Reading) else _reading(test, swept, text) for test in tests]
    if first(_FAILURES, text):
        readings.append(Reading(None, Outcome(failure=failure_in(text, _FAILURES))))
    return readings


def _parsed(fields: str | Mapping[str, Any]) -> _Test | Reading:
    try:
        return _Test.model_validate_json(fields) if isinstance(fields, str) else _Test.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = (
            f"{fault['loc'][0]} is no valid value: {fault['input']}" if fault["loc"] else "JSON is damaged"
        )
        return Reading(None, Outcome(unmeasured=f"a test's {cause[:200]}"))


def _swept(tests: Sequence[_Test]) -> set[str]:
    """Those of the program's many other settings that differ between the tests, as after `-fa 0,1`."""
    values = defaultdict[str, set[str]](set)
    for test in tests:
        for key, value in (test.model_extra or {}).items():
            values[key].add(str(value))
    return {key for key, seen in values.items() if len(seen) > 1 and not _NO_SETTING.match(key)}


def _reading(test: _Test, swept: set[str], text: str) -> Reading:
    parts = [f"pp{test.n_prompt}"] * bool(test.n_prompt) + [f"tg{test.n_gen}"] * bool(test.n_gen)
    name = "+".join(parts) + f" @ d{test.n_depth}" * bool(test.n_depth)
    timed = test.avg_ns is not None and not test.samples_ns
    outcome = Outcome(
        samples_ms=tuple(sample_ns / 1e6 for sample_ns in test.samples_ns),
        reported=own_figures(
            None, mean=(test.avg_ns or 0) / 1e6, stdev=test.stddev_ns and test.stddev_ns / 1e6
        )
        if timed
        else None,
        placement=placement.read(_request(test), text),
        threads=test.n_threads,
        metrics=stated(tokens_per_s=test.avg_ts, tokens_per_s_stdev=test.stddev_ts),
        software=stated(llama_cpp=test.build_commit),
    )
    settings = stated(test=name, threads=test.n_threads, backend=test.backends, gpu_layers=test.n_gpu_layers)
    others = {key: str(value) for key, value in (test.model_extra or {}).items() if key in swept}
    return Reading(base_name(test.model_filename), outcome, settings | others)


def _request(test: _Test) -> placement.Request:
    others = test.model_extra or {}
    devices = str(others.get("devices") or others.get("dev") or "").split("/")
    return placement.Request(
        backends=list(filter(None, (test.backends or "").split(","))),
        devices=[name for name in devices if name not in ("", "auto")],
        gpu_layers=test.n_gpu_layers,
        gpu_info=test.gpu_info,
    )


def _json_objects(text: str) -> list[str]:
    """Object by object, since banners precede them and a cut-off array has no end."""
    objects = re.findall(r"\{[^{}]*\}", text) if '"avg_ts"' in text else ()
    return [each for each in objects if '"avg_ts"' in each]


def _csv_rows(text: str) -> Iterator[dict[str, str | None]]:
    for _, row in tables.rows(text, ("n_prompt", "avg_ts")) if first(r"(?i)avg[_ ]ts", text) else ():
        # Banners and a cut-off line are too short, and a spreadsheet's totals have no model.
        if None not in row.values() and row.get("model_filename", True):
            yield row


def _markdown_rows(text: str) -> Iterator[dict[str, Any]]:
    columns: list[str] = []
    for line in text.split("\n") if "t/s" in text else ():
        cells = [cell.strip() for cell in line.strip().strip("|").split("|")]
        if "t/s" in cells and "test" in cells:
            columns = cells
        row = dict(zip(columns, cells, strict=False))
        # Consoles mangle the plus-minus sign.
        speed = re.fullmatch(rf"({NUMBER})\s*[^\d.]+\s*(\d+\.\d\d)", row.get("t/s", ""))
        if speed and len(cells) == len(columns):
            test = stated(
                n_prompt=first(r"pp ?(\d+)", row["test"]),
                n_gen=first(r"tg ?(\d+)", row["test"]),
                n_depth=first(r"@ d(\d+)", row["test"]),
            )
            named = {_MARKDOWN_NAMES.get(column, column): cell for column, cell in row.items()}
            yield named | test | {"avg_ts": speed[1], "stddev_ts": speed[2]}
