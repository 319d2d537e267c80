"""TensorFlow Lite's operator profile, as a table or as CSV."""

import re

from hilbench.inputs import tables
from hilbench.results.records import Layer
from hilbench.workloads.litert.delegate_log import delegate_name, is_kernel
from hilbench.workloads.logs.lines import NUMBER

HEADING = "Operator-wise Profiling Info"
_INITIALISATION = {"AllocateTensors", "ModifyGraphWithDelegate"}
_EMPTY = ' \t,;"'  # a spreadsheet pads each line with empty cells
# Tabs do not survive being pasted, so a row is found by its numbers.
_ROW = re.compile(rf"\s*(\S.{{0,200}}?)((?:\s+-?{NUMBER}%?){{6,7}})\s+(\S.*)")


def regular_runs(text: str) -> str:
    """The part that is about inferences, not about initialisation."""
    if HEADING in text:
        return text[text.index(HEADING) :]
    return "" if "Profiling Info for Benchmark Initialization" in text else text


def layers(text: str, delegate: str | None) -> tuple[Layer, ...]:
    """`delegate` is whom the operators inside a delegate belong to, since the rows do not say."""
    rows: list[tuple[str, str, float]] = []
    for section in re.split(r"={5,} Run Order ={5,}", regular_runs(text))[1:]:
        filled = [line for line in section.split("=====")[0].split("\n") if line.strip(_EMPTY)]
        header, *lines = filled or [""]
        rows += _table_rows(header, lines) if "[" in header else _csv_rows(header, lines)
    return tuple(
        Layer(name=name, op=op, unit=unit_of(op, name, delegate), time_ms=time_ms)
        for op, name, time_ms in rows
        if op not in _INITIALISATION
    )


def _table_rows(header: str, lines: list[str]) -> list[tuple[str, str, float]]:
    columns = re.findall(r"\[([^\]]+)\]", header)[1:-1]
    rows = []
    for match in filter(None, map(_ROW.fullmatch, lines)):
        values = dict(zip(columns, match[2].split()[-len(columns) :], strict=False))
        if "avg ms" in values:
            rows.append((match[1], match[3], _per_inference(values["avg ms"], values.get("times called"))))
    return rows


def _csv_rows(header: str, lines: list[str]) -> list[tuple[str, str, float]]:
    columns = tables.cells(header.rstrip(",;"))
    rows = []
    for cells in (tables.cells(line.rstrip(",;")) for line in lines if line.count('"') % 2 == 0):
        # Neither a name nor an XNNPACK operator's type is quoted, and both can hold commas.
        numbers_at = next((at for at, cell in enumerate(cells) if re.fullmatch(NUMBER, cell)), 0)
        values = dict(zip(columns[1:-1], cells[numbers_at:], strict=False))
        name = ", ".join(cells[numbers_at + len(values) :])
        if numbers_at and name and re.fullmatch(NUMBER, values.get("avg_ms", "")):
            time_ms = _per_inference(values["avg_ms"], values.get("times called"))
            rows.append((", ".join(cells[:numbers_at]), name, time_ms))
    return rows


def _per_inference(average_ms: str, times_called: str | None) -> float:
    calls = int(times_called) if times_called and re.fullmatch(r"[1-9]\d{0,8}", times_called) else 1
    return float(average_ms.rstrip("%")) * calls


def unit_of(op: str, name: str, delegate: str | None) -> str | None:
    if name.startswith("Delegate/"):
        return "XNNPACK" if re.search(r"\((NHWC|NCHW|NC|ND|NWC)\b", op + name) else delegate
    if is_kernel(op):
        own = delegate_name(op)
        return "EXTERNAL" if delegate == "EXTERNAL" and own == op else own
    return "CPU"
