"""A run at a glance: its table, what counts against it, and its verdict. `formats/table` has everything."""

from rich.console import Group, RenderableType

from hilbench.report import backends
from hilbench.report.digest import digest_run
from hilbench.report.formats import table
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
    digest = digest_run(run)
    remarks = [each for each in digest.remarks if each.weight != "note" or _is_telling(each.code, run)]
    return Group(
        *table.opening(run, digest),
        *(backends.tables(run.cases) if digest.best_backends else table.latencies(run)),
        *table.findings(remarks, digest.labels, below_backends=bool(digest.best_backends)),
        *table.closing(digest),
    )


def _is_telling(note: str, run: Run) -> bool:
    if note != "made-up-inputs":
        return note in _TELLING_NOTES
    ones = (
        name for case in run.cases for item in case.findings for name in item.evidence.get("set_to_one", ())
    )
    return any("batch" not in name.lower() for name in ones)  # a batch of 1 is usual
