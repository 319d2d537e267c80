"""`hilbench watch`."""

import itertools
import json
import math
import time
from collections.abc import Mapping
from typing import Annotated

import typer
from rich.console import Group
from rich.live import Live

from hilbench.api import discovered
from hilbench.cli import new_app
from hilbench.cli.options import DeviceOption, JsonOption, ProfileOption
from hilbench.cli.output import console
from hilbench.device.hardware import Hardware
from hilbench.measure.telemetry import readings
from hilbench.report.terminal import grid, spaced
from hilbench.results.labels import printable
from hilbench.results.telemetry import ColumnKind, column_named

app = new_app()

_CLOCK_COLUMNS = (ColumnKind.FREQUENCY, ColumnKind.FLOOR, ColumnKind.CEILING, ColumnKind.THERMAL_CAP)


@app.command("watch")
def watch(
    device: DeviceOption = None,
    interval: Annotated[float, typer.Option(min=0.05, max=3600, help="Seconds between readings.")] = 1.0,
    count: Annotated[
        int | None, typer.Option("--count", "-n", min=1, help="Stop after this many readings.")
    ] = None,
    profile: ProfileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show clocks, load and temperatures live, until Ctrl-C. Off a terminal, each reading is a line.

    ```
    hilbench watch -d 1A2B3C --interval 0.5
    ```
    """
    out = console()
    with discovered(device, profile) as (target, hardware), Live(console=out, auto_refresh=False) as live:
        title = printable(target.address + (" (emulated)" if target.emulated else ""))
        if as_json or not out.is_terminal:
            live.stop()
        for index, (time_s, values) in enumerate(
            itertools.islice(readings(target, hardware, interval), count)
        ):
            if target.emulated and index:
                time.sleep(interval)  # its own sleep takes no time
            if as_json:
                print(json.dumps({"time_s": time_s, "emulated": target.emulated, **values}), flush=True)
            elif out.is_terminal:
                live.update(_view(title, hardware, values), refresh=True)
            else:
                pairs = (f"{name}={value:.10g}" for name, value in values.items())
                print(title, f"{time_s:.2f}", *pairs, flush=True)


def _view(title: str, hardware: Hardware, values: Mapping[str, float]) -> Group:
    def shown(name: str, scale: float = 1.0) -> str:
        return f"{values[name] / scale:.0f}" if name in values else "-"

    clocks = grid("clock", "MHz", "floor", "ceiling", "thermal cap", "load %")
    for clock in hardware.clocks:
        limits = [shown(kind.column(clock.name), 1e6) for kind in _CLOCK_COLUMNS]
        if values.get(ColumnKind.THERMAL_CAP.column(clock.name), 0) > max(clock.steps_hz, default=math.inf):
            limits[-1] = "none"  # for which a kernel has some huge number
        clocks.add_row(clock.name, *limits, shown(ColumnKind.LOAD.column(clock.name)))
    others = grid("sensor", "value")
    for name, value in values.items():
        kind = column_named(name).kind
        is_cooling = kind in (ColumnKind.COOLING, ColumnKind.MITIGATION) and value
        is_heat = kind in (ColumnKind.TEMPERATURE, ColumnKind.THERMAL_STATUS)
        if is_heat or is_cooling or name == ColumnKind.LOAD.column("cpu"):
            others.add_row(name, f"{value:.1f}")
    return Group(title, "", spaced(clocks), spaced(others))
