"""`hilbench lock`."""

from typing import Annotated

import typer

from hilbench import api
from hilbench.addresses import EMULATED, choose_address
from hilbench.cli import new_app
from hilbench.cli.options import DeviceOption, JsonOption, ProfileOption, WaitOption
from hilbench.cli.output import as_argument, print_json, say
from hilbench.errors import ExitCode
from hilbench.results.labels import describe_lock
from hilbench.results.records import FORMAT
from hilbench.scenario.locks import parse_assignments

app = new_app()


@app.command("lock")
def lock(
    locks: Annotated[
        list[str], typer.Argument(metavar="CLOCK=LEVEL", help="A level, LOW..HIGH or governor:NAME.")
    ],
    device: DeviceOption = None,
    profile: ProfileOption = None,
    wait: WaitOption = 0.0,
    as_json: JsonOption = False,
) -> None:
    """Hold clocks until `hilbench restore` or a reboot. Runs in between keep and verify them.

    ```
    hilbench lock -d 1A2B3C gpu=680MHz cpu=max
    hilbench lock cpu.big=1GHz..2GHz cpu.little=governor:powersave
    ```
    """
    requests, address = parse_assignments(locks), choose_address(device)
    plan = api.lock(address, requests, profile, wait)
    for message in (*plan.moved, *plan.unconfirmed):
        say(message)
    emulated = address.startswith(EMULATED)
    if as_json:
        held = [each.model_dump() for each in plan.locks]
        print_json({"format": FORMAT, "address": address, "emulated": emulated, "locks": held})
    else:
        print("\n".join(describe_lock(one) + (f" ({one.note})" if one.note else "") for one in plan.locks))
    say(
        "An emulated device ends with the command, and so do its locks."
        if emulated
        else f"Undo with: hilbench restore -d {as_argument(address)}"
    )
    raise typer.Exit(ExitCode.INCONCLUSIVE if plan.unconfirmed else ExitCode.OK)
