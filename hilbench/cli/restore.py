"""`hilbench restore`."""

from typing import Annotated

import typer

from hilbench import api
from hilbench.cli import new_app
from hilbench.cli.options import DeviceOption, JsonOption, WaitOption
from hilbench.cli.output import print_json
from hilbench.results.labels import printable
from hilbench.results.records import FORMAT

app = new_app()


@app.command("restore")
def restore(
    device: DeviceOption = None,
    wait: WaitOption = 0.0,
    forget: Annotated[
        bool, typer.Option("--forget", help="Drop the undo records without applying them.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Undo whatever hilbench left changed, from this host or any other.

    ```
    hilbench restore -d 1A2B3C
    ```
    """
    restored = api.restore(device, wait, forget)
    if as_json:
        print_json({"format": FORMAT, "restored": restored})
    elif forget:
        print("The undo records are dropped, and nothing was put back.")
    else:
        print(printable(f"Put back: {', '.join(restored)}.") if restored else "Nothing to undo.")
