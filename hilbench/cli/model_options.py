"""The options that go with a model file, in `run`, `ab` and `init`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli.options import names_in
from hilbench.errors import InputError
from hilbench.starter import Starter
from hilbench.workloads.generating import GENERATED_TOKENS, PROMPT_TOKENS

_PANEL = "With a model file"

BackendOption = Annotated[
    list[str] | None,
    typer.Option(
        "--backend",
        metavar="cpu,gpu,npu",
        help="Measure on these. Default: each that the device has.",
        rich_help_panel=_PANEL,
    ),
]
ShapeOption = Annotated[
    str | None,
    typer.Option(
        "--shape",
        metavar="SIZES",
        help="For an input of open size: all its axes, as in 1x128, width x height x channels, "
        "or by name, as in sequence_length=32 or input_ids=1x32,past=8.",
        rich_help_panel=_PANEL,
    ),
]
ThreadsOption = Annotated[
    int | None,
    typer.Option("--threads", metavar="N", min=1, help="Default: the runtime's own.", rich_help_panel=_PANEL),
]
PromptTokensOption = Annotated[
    int | None,
    typer.Option(
        "--prompt-tokens",
        metavar="N",
        min=1,
        help=f"The length of a language model's prompt. Default: {PROMPT_TOKENS}.",
        rich_help_panel=_PANEL,
    ),
]
GeneratedTokensOption = Annotated[
    int | None,
    typer.Option(
        "--generated-tokens",
        metavar="N",
        min=1,
        help=f"The length of its answer. Default: {GENERATED_TOKENS}.",
        rich_help_panel=_PANEL,
    ),
]
ProgramOption = Annotated[
    Path | None,
    typer.Option(
        "--program",
        metavar="FILE",
        help="The benchmark program, for a format that needs one.",
        rich_help_panel=_PANEL,
    ),
]


@dataclass(frozen=True)
class ModelOptions:
    backend: list[str] | None
    shape: str | None
    threads: int | None
    prompt_tokens: int | None
    generated_tokens: int | None
    program: Path | None

    def starter(self, model: Path, emulated: bool) -> Starter:
        others = asdict(self)
        return Starter(model, emulated, names_in(others.pop("backend")), **others)

    def refuse(self, cause: str) -> None:
        """Raises if any was given."""
        if flags := [f"--{name.replace('_', '-')}" for name, value in asdict(self).items() if value]:
            raise InputError(f"{' and '.join(flags)}: {cause}")
