"""A run at a glance: its table, what counts against it, and its verdict. `formats/table` has everything."""

from collections.abc import Iterator
from dataclasses import replace

from rich.console import Group, RenderableType

from hilbench.report import backends
from hilbench.report.digest import Digest, Remark, digest
from hilbench.report.formats import table
from hilbench.report.terminal import section
from hilbench.results.folder import Run

# Notes that say that something else was measured than the reader would think, or that the device needs attention.
_TELLING_NOTES = {
    "backend-absent",
    "busy-device",
    "cleanup-failed",
    "contended",
    "not-applied",
    "refused",
    "slower-than-cpu",
}


def view(run: Run) -> RenderableType:
    told = digest(run)
    return Group(*table.opening(run, told), *_body(run, told), *table.closing(told))


def _body(run: Run, told: Digest) -> Iterator[RenderableType]:
    remarks = [each for each in told.remarks if _is_telling(each, run)]
    if told.best_backends:
        yield from backends.tables(run.cases)
        remarks = [each for each in remarks if each.code != "backend-absent"]  # which the table explains
    else:
        yield from table.latencies(run)
    yield from section("Findings", table.remarks(replace(told, remarks=remarks)))


def _is_telling(remark: Remark, run: Run) -> bool:
    if remark.code == "made-up-inputs":
        ones = (
            name
            for case in run.cases
            for item in case.findings
            for name in item.evidence.get("set_to_one", ())
        )
        return remark.weight != "note" or any(
            "batch" not in name.lower() for name in ones
        )  # a batch of 1 is usual
    return remark.weight != "note" or remark.code in _TELLING_NOTES
