"""`hilbench init`."""

import contextlib
import os
from pathlib import Path
from typing import Annotated

import typer

from hilbench import api
from hilbench.cli import new_app
from hilbench.cli.output import DeviceOption, as_argument
from hilbench.errors import InputError
from hilbench.results.folder import write_atomically
from hilbench.results.labels import printable
from hilbench.scenario.starter import starter

app = new_app()


@app.command("init")
def init(
    model: Annotated[Path, typer.Argument(help="A model file, such as net.onnx or net.tflite.")],
    device: DeviceOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: the model's name, here.")
    ] = None,
) -> None:
    """Write a commented scenario for a model that suits a device as it stands, rooted or not.

    ```
    hilbench init mobilenet.onnx -d local
    ```
    """
    if not model.is_file():
        raise InputError(f"there is no file {model}")
    path = output or Path(f"{model.stem}-scenario.yaml" if model.suffix == ".yaml" else f"{model.stem}.yaml")
    if path.exists():
        raise InputError(f"{path} exists already; name another file with -o")
    written_as = model.resolve()
    with contextlib.suppress(ValueError):  # on Windows, another drive has no relative path
        written_as = Path(os.path.relpath(written_as, path.resolve().parent))
    write_atomically(path, starter(model, written_as.as_posix(), api.inspect(device), as_argument(path.name)))
    print(printable(f"Wrote {path}. Next: hilbench run {as_argument(path)}"))
