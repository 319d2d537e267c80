"""`hilbench devices`."""

from dataclasses import asdict

from hilbench.addresses import Listing, attached_devices, emulated_devices
from hilbench.cli import new_app
from hilbench.cli.options import JsonOption
from hilbench.cli.output import print_json, say
from hilbench.report.files import show
from hilbench.report.terminal import grid, line, spaced
from hilbench.results.records import FORMAT

app = new_app()


@app.command("devices")
def devices(as_json: JsonOption = False) -> None:
    """List attached and emulated devices, and say what to do about any that is not ready.

    ```
    hilbench devices --json
    ```
    """
    attached, problems = attached_devices()
    listings = [*attached, Listing("local", "device", note="This machine"), *emulated_devices()]
    for problem in problems:
        say(f"note: {problem}")
    if as_json:
        return print_json({"format": FORMAT, "devices": [asdict(listing) for listing in listings]})
    table = grid("address", "state", "", left=3)
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    for listing in listings:
        state = "emulated" if listing.emulated else "ready" if listing.state == "device" else listing.state
        table.add_row(*map(line, (listing.address, state, listing.note)))
    return show(spaced(table))
