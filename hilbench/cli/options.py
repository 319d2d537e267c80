"""The options that several commands share, and the reading of their values."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from hilbench.errors import InputError
from hilbench.inputs.document import parse_document

T = TypeVar("T")

DEVICE_HELP = (
    "An adb serial, `adb://HOST:PORT/SERIAL`, `emu:PROFILE`, `local`, `ssh://USER@HOST[:PORT]` or `hdc:KEY`."
)
DeviceOption = Annotated[str | None, typer.Option("--device", "-d", metavar="DEV", help=DEVICE_HELP)]
WaitOption = Annotated[
    float,
    typer.Option("--wait", metavar="SECONDS", min=0, help="How long to wait for a device that is in use."),
]
ProfileOption = Annotated[
    str | None,
    typer.Option("--profile", metavar="PROFILE", help="A device profile: a shipped name or a file."),
]
AcceptLicensesOption = Annotated[
    bool, typer.Option("--accept-licenses", help="Download Qualcomm's proprietary libraries without asking.")
]

RunsArgument = Annotated[
    list[Path] | None, typer.Argument(help="Run folders, or folders of them. Default: reports/.")
]
CaseOption = Annotated[
    list[str] | None,
    typer.Option(
        "--case",
        metavar="WORD",
        help="Only cases with this id, name, device or parameter (gpu=max). Can be repeated.",
    ),
]

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]
VerboseOption = Annotated[
    bool, typer.Option("--verbose", "-v", help="Show every figure and note, as `hilbench report` does.")
]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to stdout.")
]
RunFolderOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="DIR", help="The run folder. Default: a new one under reports/."),
]


def format_option(formats: Iterable[str]) -> Any:
    return typer.Option(
        "--format",
        "-f",
        metavar="FORMAT",
        help=f"{', '.join(formats)}. Default: by the ending of -o, else table.",
    )


def parsed(flag: str, parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from error


def names_in(given: Sequence[str] | None) -> list[str]:
    """Of an option that can be repeated, or take several at once, as `--backend cpu,gpu`."""
    return list(dict.fromkeys(" ".join(given or ()).lower().replace(",", " ").split()))


def key_values(flag: str, given: Sequence[str] | None) -> dict[str, str]:
    parts = [text.partition("=") for text in given or ()]
    for key, _, value in parts:
        if not (key.strip() and value.strip()):
            raise InputError(f"{flag}: '{key}' is not KEY=VALUE")
    return {key.strip(): value for key, _, value in parts}


def settings_in(given: Sequence[str] | None) -> dict[str, Any]:
    """Of `--set`. Each value is YAML, so that it can be a list or a mapping."""
    pairs = key_values("--set", given).items()
    return {key: parse_document(value, f"--set {key}", Path.cwd()).data for key, value in pairs}
