"""`hilbench trace`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

from hilbench.cli import new_app
from hilbench.cli.options import JsonOption
from hilbench.cli.output import console, print_json
from hilbench.errors import ExitCode
from hilbench.experiments.fusion import activity_facts, answer_from
from hilbench.results.records import FORMAT
from hilbench.results.telemetry import column_named
from hilbench.tracing import read_trace

app = new_app()

_UNITS = {"Hz": (1e6, "MHz"), "%": (1, "%"), "°C": (1, "C")}
_WHERE_FUSION_IS_EXPECTED = {"complementary": ExitCode.OK, "unknown": ExitCode.INCONCLUSIVE}


@app.command()
def trace(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From Perfetto, atrace, systrace or hitrace.")],
    expect_fusion: Annotated[
        bool, typer.Option("--expect-fusion", help="Fail unless the GPU and the NPU share the work.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Read frequencies and activity from a system trace, and check for fusion.

    ```
    hilbench trace camera.pftrace --expect-fusion
    ```
    """
    read = read_trace(file)
    facts = activity_facts(read.telemetry())
    answer = answer_from(facts, expect_fusion)
    summary = {
        "format": FORMAT,
        "kind": read.kind,
        "duration_s": round(read.end_s - read.start_s, 6),
        "incomplete": read.incomplete,
        "events": read.events,
        "signals": read.summary(),
        "answer": answer.model_dump(mode="json"),
    }
    (print_json if as_json else _show)(summary)
    if expect_fusion:
        raise typer.Exit(_WHERE_FUSION_IS_EXPECTED.get(facts["verdict"], ExitCode.FAILED))


def _show(summary: dict[str, Any]) -> None:
    out = console()
    out.print(f"{sum(summary['events'].values())} events in {summary['duration_s']:g} s")
    table = Table("signal", "min", "mean", "max", "from", box=None, pad_edge=False)
    for name, signal in summary["signals"].items():
        label, (scale, unit) = name.rpartition("_")[0], _UNITS[column_named(name).kind.unit]
        figures = (f"{signal[key] / scale:.4g} {unit}" for key in ("min", "mean", "max"))
        table.add_row(label, *figures, signal["source"])
    if table.rows:
        out.print(table)
    if summary["incomplete"]:
        out.print("Part of the trace is missing: a buffer was full, or the file is cut off.")
    out.print(summary["answer"]["sentence"], soft_wrap=True)
