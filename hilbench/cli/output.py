"""What the commands share: options and consoles."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from hilbench.results.labels import printable

DEVICE_HELP = (
    "An adb serial, `adb://HOST:PORT/SERIAL`, `emu:PROFILE`, `local`, `ssh://USER@HOST[:PORT]` or `hdc:KEY`."
)
DeviceOption = Annotated[str | None, typer.Option("--device", "-d", metavar="DEV", help=DEVICE_HELP)]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]
ProfileOption = Annotated[
    str | None,
    typer.Option("--profile", metavar="PROFILE", help="A device profile: a shipped name or a file."),
]
RunFolderOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="DIR", help="The run folder. Default: a new one under reports/."),
]
WaitOption = Annotated[
    float,
    typer.Option("--wait", metavar="SECONDS", min=0, help="How long to wait for a device that is in use."),
]


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(message: str) -> None:
    """On stderr, which leaves stdout to the result."""
    print(printable(message), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def as_argument(value: object) -> str:
    """For a command that the user is told to type."""
    word = printable(value).replace("\n", " ")
    return subprocess.list2cmdline([word]) if sys.platform == "win32" else shlex.quote(word)
