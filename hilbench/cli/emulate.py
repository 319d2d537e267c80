"""`hilbench emulate`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from hilbench.addresses import EMULATED
from hilbench.cli import new_app
from hilbench.cli.output import say
from hilbench.emulator.device import EmulatedDevice
from hilbench.emulator.mount import NodeFiles, mount

app = new_app()


@app.command("emulate")
def emulate(
    profile: Annotated[str, typer.Argument(help="A shipped profile's name, or a file.")],
    folder: Annotated[
        Path, typer.Option("--mount", metavar="DIR", help="An empty folder, which becomes the device's /.")
    ],
    ambient: Annotated[float | None, typer.Option(min=-40, max=85, help="Ambient temperature in C.")] = None,
) -> None:
    """Mount an emulated device's nodes with FUSE, in real time, until Ctrl-C.

    ```
    hilbench emulate reference --mount phone &
    cat phone/sys/class/kgsl/kgsl-3d0/gpuclk
    ```
    """
    device = EmulatedDevice.named(profile.removeprefix(EMULATED))
    if ambient is not None:
        device.soc.soak_at(ambient)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # libfuse takes over only signals that nobody handles
    mount(
        NodeFiles(device, lambda: say(f"{device.profile.name} is mounted on {folder}. Ctrl-C unmounts it.")),
        folder,
    )
