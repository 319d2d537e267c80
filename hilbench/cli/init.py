"""`hilbench init`."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hilbench.addresses import EMULATED, choose_address
from hilbench.cli import new_app
from hilbench.cli.model_options import (
    BackendOption,
    GeneratedTokensOption,
    ModelOptions,
    ProgramOption,
    PromptTokensOption,
    ShapeOption,
    ThreadsOption,
)
from hilbench.cli.options import AcceptLicensesOption, DeviceOption
from hilbench.cli.output import as_argument
from hilbench.cli.progress import DownloadDisplay
from hilbench.errors import InputError
from hilbench.measure.run import run
from hilbench.results.folder import write_atomically
from hilbench.results.labels import printable
from hilbench.starter import Starter, model_named

app = new_app()

# One call shows that the model runs. It need not wait for a cool device, nor touch its screen.
_TRIAL = {
    "measure.warmup": 0,
    "measure.iterations": 1,
    **{f"conditions.{key}": "off" for key in ("max_skin", "max_busy", "min_battery")},
    **{f"conditions.{key}": "keep" for key in ("screen", "brightness")},
}


@app.command("init")
def init(
    model: Annotated[Path, typer.Argument(help="A model file, such as net.onnx or net.tflite.")],
    device: DeviceOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: the model's name, here.")
    ] = None,
    backend: BackendOption = None,
    shape: ShapeOption = None,
    threads: ThreadsOption = None,
    prompt_tokens: PromptTokensOption = None,
    generated_tokens: GeneratedTokensOption = None,
    program: ProgramOption = None,
    accept_licenses: AcceptLicensesOption = False,
) -> None:
    """Write what `run MODEL` measures as a scenario to edit, once the model has run on the device.

    ```
    hilbench init mobilenet.onnx -d 1A2B3C
    ```
    """
    path = output or Path(f"{model.stem}-scenario.yaml" if model.suffix == ".yaml" else f"{model.stem}.yaml")
    if path.exists():
        raise InputError(f"{path} exists already; name another file with -o")
    address = choose_address(device)
    options = ModelOptions(backend, shape, threads, prompt_tokens, generated_tokens, program)
    starter = options.starter(model_named(model) or model, address.startswith(EMULATED))
    _try(starter, address, accept_licenses)
    write_atomically(path, starter.text(path.absolute().parent, address))
    print(printable(f"Wrote {path}. Next: hilbench run {as_argument(path)}"))


def _try(starter: Starter, address: str, accept_licenses: bool) -> None:
    """Raises if a case would fail. An optional backend cannot, so only the first is tried."""
    needed = replace(starter, backends=starter.backends or starter.tried_backends()[:1])
    with tempfile.TemporaryDirectory() as folder, DownloadDisplay() as display:
        trial = needed.scenario().with_overrides(_TRIAL, "init")
        cases = run(trial, address, folder, observer=display, accept_licenses=accept_licenses).cases
    if failures := [item.message for case in cases for item in case.findings if item.severity == "failed"]:
        raise InputError(
            f"{starter.model} does not run on {address}, so no scenario was written. {failures[0]}"
        )
