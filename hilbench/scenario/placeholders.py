"""`{NAME}` in a command, for a swept key or one of `params`. A value never becomes shell syntax."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from hilbench.errors import InputError
from hilbench.inputs.document import KeyPath
from hilbench.inputs.names import unknown
from hilbench.scenario.environment import HostValue, remember_secrets
from hilbench.scenario.settings import Settings
from hilbench.scenario.workload import Workload

_PLACEHOLDER = r"(?<!\$)\{(?P<name>[A-Za-z_][\w.-]*)\}"
_SHELL_TOKEN = re.compile(rf"{_PLACEHOLDER}|\\[\\'\"]|['\"]")
_PLAIN = re.compile(r"[\w.,:/+%@-]+", re.ASCII)
_SURELY_OURS = ("params.", "lock.", "workload.", "qos.", "measure.", "load.")


def fill_placeholders(
    settings: Settings, swept: Mapping[str, Any], mistake: Callable[[KeyPath, str], InputError]
) -> Settings:
    values = {
        key.lower(): str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in swept.items()
    }
    values |= settings.params | {f"params.{name}": value for name, value in settings.params.items()}

    def filled(workload: Workload, path: KeyPath) -> Workload:
        try:
            return _fill(workload, values)
        except ValueError as error:
            raise mistake((*path, "workload", "run" if workload.run else "args"), str(error)) from error

    if settings.workload:
        workload = filled(settings.workload, ())
        return (
            settings if workload is settings.workload else settings.model_copy(update={"workload": workload})
        )
    streams = {
        name: stream.model_copy(update={"workload": filled(stream.workload, ("streams", name))})
        for name, stream in settings.streams.items()
    }
    return settings.model_copy(update={"streams": streams})


def _value(match: re.Match[str], values: Mapping[str, str]) -> str | None:
    """None for braces that are the program's own, as in `awk '{print}'`."""
    name = match["name"].lower()
    if name not in values and name.startswith(_SURELY_OURS):
        raise ValueError(unknown("placeholder", name, values))
    return values.get(name)


def _fill(workload: Workload, values: Mapping[str, str]) -> Workload:
    def as_word(match: re.Match[str]) -> str:
        value = _value(match, values)
        return match[0] if value is None else value

    def filled(text: str) -> str:
        return text if isinstance(text, HostValue) else re.sub(_PLACEHOLDER, as_word, text)

    env = {name: filled(text) for name, text in workload.env.items()}
    remember_secrets(env)
    run, variables = fill_shell_line(workload.run or "", values)
    changed = {"run": run, "args": tuple(map(filled, workload.args)), "env": env | variables}
    update = {key: value for key, value in changed.items() if value and value != getattr(workload, key)}
    return workload.model_copy(update=update) if update else workload


def fill_shell_line(line: str, values: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """The line, and the environment it needs. A value that is not a plain word travels in a variable."""
    variables: dict[str, str] = {}
    quote = ""

    def substitute(match: re.Match[str]) -> str:
        nonlocal quote
        if not match["name"]:
            # A backslash escapes nothing between single quotes.
            mark = match[0][-1] if quote == "'" else match[0]
            if mark in ("'", '"') and quote in ("", mark):
                quote = "" if quote else mark
            return match[0]
        value = _value(match, values)
        if value is None or _PLAIN.fullmatch(value):
            return value or match[0]
        variable = f"HILBENCH_VALUE_{len(variables)}"
        variables[variable] = value
        return f'{quote}"${{{variable}}}"{quote}'

    return _SHELL_TOKEN.sub(substitute, line), variables
