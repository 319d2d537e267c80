"""`hilbench example`."""

import filecmp
import os
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli import new_app
from hilbench.errors import InputError
from hilbench.examples import check_name, write_example
from hilbench.results.folder import writing
from hilbench.results.labels import printable

app = new_app()


@app.command("example")
def example(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="mobilenet, mobilenet-int8, mobilenet-wide or mobilenet-small, "
            "each ending in .tflite, .onnx or .param; or chat.gguf."
        ),
    ],
) -> None:
    """Write a model to try hilbench with. Its weights are random, so it suits only timing.

    mobilenet has the layers of MobileNetV2. mobilenet-wide has its width 1.4, and mobilenet-small its width 0.5
    for an image of 96x96. chat.gguf has the sizes of SmolLM2-135M.

    ```
    hilbench example mobilenet.tflite
    hilbench example models/mobilenet-int8.onnx models/chat.gguf
    ```
    """
    for path in files:
        check_name(path)
    for path in files:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
                write_example(Path(drafts, path.name.lower()))
                _move(sorted(Path(drafts).iterdir()), path.parent)


def _move(drafts: list[Path], folder: Path) -> None:
    """A real model may well have an example's name, so nothing is replaced but by the same bytes."""
    for draft in drafts:
        path = folder / draft.name
        if os.path.lexists(path) and not (path.is_file() and filecmp.cmp(path, draft, shallow=False)):
            raise InputError(f"{path} exists already, and is not the example. Write that to another folder")
    for draft in drafts:
        path = draft.replace(folder / draft.name)
        print(printable(f"Wrote {path} ({path.stat().st_size / 1e6:.3g} MB)."))
