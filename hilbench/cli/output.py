"""What the commands share: options, consoles, and printing a run."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from hilbench.report import render
from hilbench.report.files import deliver, show
from hilbench.report.formats import table
from hilbench.results.folder import Run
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


def print_run(run: Run, as_json: bool) -> None:
    if as_json:
        deliver(render(run, "json"), None)
    else:
        show(table.view(run))


def as_argument(value: object) -> str:
    """For a command that the user is told to type."""
    word = printable(value).replace("\n", " ")
    return subprocess.list2cmdline([word]) if sys.platform == "win32" else shlex.quote(word)
