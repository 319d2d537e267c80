"""`hilbench inspect`."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer

from hilbench import api
from hilbench.cli import new_app
from hilbench.cli.output import DeviceOption, JsonOption, ProfileOption, console, print_json, say
from hilbench.errors import InputError
from hilbench.report.terminal import grid
from hilbench.results.folder import write_atomically
from hilbench.results.labels import printable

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
        say(f"Saved. Try it with: -d emu:{save}")
    if as_json:
        print_json(facts)
    else:
        _show(facts)


def _show(facts: dict[str, Any]) -> None:
    out = console()
    out.print(printable(facts["address"] + (" (emulated)" if facts["emulated"] else "")), style="bold")
    battery = facts["battery"]["level_pct"]
    rows = {
        **{name.replace("_", " "): value for name, value in facts["software"].items()},
        "root": facts["root_route"] or "no",
        "workloads run as": f"uid {facts['workload_uid']}",
        "battery": battery and f"{battery:.0f}%{', plugged in' if facts['battery']['plugged'] else ''}",
        "thermal status": facts["thermal_status"],
        "held by lock": facts["held"],
    }
    for name, value in rows.items():
        if value not in (None, [], ()):
            text = (
                ", ".join(value)
                if isinstance(value, list | tuple)
                else str(value).replace("\n", "\n" + " " * 22)
            )
            out.print(printable(f"  {name:<19} {text}"))
    _show_clocks(facts["clocks"])
    readings = defaultdict(list)
    for sensor in facts["sensors"]:
        readings[sensor["role"], sensor["source"]].append(f"{sensor['name']} {sensor['celsius']:.1f}")
    sensors = grid("role", "from", "sensors, in C", left=3)
    for (role, source), texts in readings.items():
        sensors.add_row(role, source, printable(", ".join(texts)))
    out.print(sensors if readings else "No temperature can be read.")
    by_reason = defaultdict(list)
    for control, reason in facts["cannot"].items():
        by_reason[reason].append(control)
    for reason, controls in by_reason.items():
        out.print(printable(f"No {', '.join(controls)}: {reason}."))
    if facts["advice"]:
        out.print("\nWhat you could do", style="bold")
    for sentence in facts["advice"]:
        out.print(printable(f"  {sentence}"))


def _show_clocks(clocks: list[dict[str, Any]]) -> None:
    table = grid("clock", "driver", "lock", "now", "steps, in MHz", left=5)
    for column in table.columns[:4]:
        column.no_wrap = True
    for clock in clocks:
        steps = " ".join(f"{step / 1e6:.6g}" for step in clock["steps_hz"])
        now = f"{clock['freq_hz'] / 1e6:.6g}" if clock["freq_hz"] else "-"
        cells = clock["name"], clock["driver"], "yes" if clock["lockable"] else "no", now, steps
        table.add_row(*map(printable, cells[:4]), steps + (f" ({clock['note']})" if clock["note"] else ""))
    console().print(table if clocks else "No clocks were found.")
