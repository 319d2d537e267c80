"""`hilbench inspect`."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Group, RenderableType
from rich.text import Text

from hilbench import api
from hilbench.cli import new_app
from hilbench.cli.options import DeviceOption, JsonOption, ProfileOption
from hilbench.cli.output import as_argument, print_json, say
from hilbench.errors import InputError
from hilbench.report.files import show
from hilbench.report.terminal import grid, line, section, spaced
from hilbench.results.folder import write_atomically

app = new_app()


@app.command("inspect")
def inspect(
    device: DeviceOption = None,
    profile: ProfileOption = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Capture the device as a profile for `-d emu:FILE`.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show a device's clocks, sensors, root and software, and how to control more. Changes nothing.

    ```
    hilbench inspect -d emu:rk3588
    hilbench inspect -d 1A2B3C --save my-phone.yaml
    ```
    """
    if save and save.exists():
        raise InputError(f"{save} exists already; name another file")
    facts = api.inspect(device, profile)
    if save:
        write_atomically(save, api.capture_profile(facts["address"], save.stem, profile))
        say(f"Saved. Try it with: -d {as_argument(f'emu:{save}')}")
    if as_json:
        print_json(facts)
    else:
        show(Group(*_view(facts)))


def _view(facts: dict[str, Any]) -> Iterator[RenderableType]:
    yield line(facts["address"] + (" (emulated)" if facts["emulated"] else ""), "bold")
    yield from _software(facts)
    yield Text()
    yield _clocks(facts["clocks"]) if facts["clocks"] else "No clocks were found."
    yield _sensors(facts["sensors"]) if facts["sensors"] else "No temperature can be read."
    by_reason = defaultdict(list)
    for control, reason in facts["cannot"].items():
        by_reason[reason].append(control)
    yield from (line(f"No {', '.join(controls)}: {reason}.") for reason, controls in by_reason.items())
    if facts["advice"]:
        yield Text()
        yield from section("What you could do", map(line, facts["advice"]))


def _software(facts: dict[str, Any]) -> Iterator[Text]:
    level_pct, plugged = facts["battery"]["level_pct"], ", plugged in" if facts["battery"]["plugged"] else ""
    rows = {
        **{name.replace("_", " "): value for name, value in facts["software"].items()},
        "root": facts["root_route"] or "no",
        "workloads run as": f"uid {facts['workload_uid']}",
        "battery": None if level_pct is None else f"{level_pct:.0f}%{plugged}",
        "thermal status": facts["thermal_status"],
        "held by lock": facts["held"],
    }
    for name, value in rows.items():
        if value not in (None, [], ()):
            text = ", ".join(value) if isinstance(value, list | tuple) else str(value)
            yield line(f"  {name:<19} " + text.replace("\n", "\n" + " " * 22))


def _clocks(clocks: list[dict[str, Any]]) -> RenderableType:
    table = grid("clock", "driver", "lock", "now", "steps, in MHz", left=5)
    for column in table.columns[:4]:
        column.no_wrap = True
    for clock in clocks:
        steps = " ".join(f"{step / 1e6:.6g}" for step in clock["steps_hz"])
        steps += f" ({clock['note']})" if clock["note"] else ""
        now = f"{clock['freq_hz'] / 1e6:.6g}" if clock["freq_hz"] else "-"
        table.add_row(
            *map(line, (clock["name"], clock["driver"], "yes" if clock["lockable"] else "no", now, steps))
        )
    return spaced(table)


def _sensors(sensors: list[dict[str, Any]]) -> RenderableType:
    readings = defaultdict(list)
    for sensor in sensors:
        readings[sensor["role"], sensor["source"]].append(f"{sensor['name']} {sensor['celsius']:.1f}")
    table = grid("role", "from", "sensors, in C", left=3)
    for (role, source), texts in readings.items():
        table.add_row(*map(line, (role, source, ", ".join(texts))))
    return spaced(table)
