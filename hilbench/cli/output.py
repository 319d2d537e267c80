"""What the commands print, and where."""

import json
import shlex
import subprocess
import sys
from collections.abc import Iterable

from rich.console import Console

from hilbench.results.folder import Run
from hilbench.results.labels import printable


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(message: str) -> None:
    """On stderr, which leaves stdout to the result."""
    print(printable(message), file=sys.stderr, flush=True)


def warn_of_damage(runs: Iterable[Run], unopened: Iterable[str] = ()) -> list[str]:
    """On stderr, since a report may go to a file or have no place for it. Returns what was left out."""
    causes = [*unopened, *(cause for run in runs for cause in run.damaged.values())]
    for cause in causes:
        say(f"Left out: {cause}.")
    return causes


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def as_argument(value: object) -> str:
    """For a command that the user is told to type."""
    word = printable(value).replace("\n", " ")
    return subprocess.list2cmdline([word]) if sys.platform == "win32" else shlex.quote(word)


def as_command(*words: object) -> str:
    return " ".join(map(as_argument, words))
