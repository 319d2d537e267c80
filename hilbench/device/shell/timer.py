"""The command line with which the native helper times each launch of a program."""

import re
import shlex
from collections.abc import Callable, Sequence

from hilbench import native

# The helper, the program, the number of calls, the stop file, and the flags of a schedule or a pipeline.
Timer = Callable[[str, Sequence[str], int | None, str, Sequence[str]], tuple[str, ...]]

_LONGEST_DIRECT_LINE = 4096  # it travels twice, and adb limits the length of a command
# A word in which no shell expands or interprets anything but the quotes.
_WORD = r"""(?:[\w@%+=:,./-]|'[^']*'|"[^"$`\\]*")+"""
_PLAIN_LINE = re.compile(rf"{_WORD}(?:[ \t]+{_WORD})*")


def plain_words(line: str) -> list[str] | None:
    """The words of a shell line that is one command with its arguments, and nothing else."""
    line = line.strip(" \t\n")
    if len(line) > _LONGEST_DIRECT_LINE or not _PLAIN_LINE.fullmatch(line):
        return None
    words = shlex.split(line)
    return None if "=" in words[0] or words[0].startswith("-") else words


def current_timer(
    helper: str, argv: Sequence[str], calls: int | None, stop_file: str, turns: Sequence[str]
) -> tuple[str, ...]:
    """The timer's standard output is for its records alone. A plain line's samples leave the shell's start out."""
    match argv:
        case "sh", "-c", line if words := plain_words(line):
            # Only the device's shell knows its builtins. For those it names no file, and the timer keeps the shell.
            name = shlex.quote(words[0])
            file = name if "/" in name else f'"$(command -v {name})"'
            _, verb, *arguments = native.timer_argv(helper, words, calls, stop_file, turns)
            script = f'exec "$0" {verb} --output-to-stderr --direct {file} "$@"'
            return ("sh", "-c", script, helper, line, *arguments)
    _, verb, *arguments = native.timer_argv(helper, argv, calls, stop_file, turns)
    return (helper, verb, "--output-to-stderr", *arguments)


def older_timer(
    helper: str, argv: Sequence[str], calls: int | None, stop_file: str, turns: Sequence[str]
) -> tuple[str, ...]:
    """A prebuilt one may lack those flags, so a shell moves the output. That can cost each call a fork."""
    match argv:
        case "sh", "-c", commands, *arguments:
            argv = ("sh", "-c", f"exec >&2; {commands}", *arguments)
        case _:
            argv = ("sh", "-c", 'exec "$@" >&2', "sh", *argv)
    return native.timer_argv(helper, argv, calls, stop_file, turns)
