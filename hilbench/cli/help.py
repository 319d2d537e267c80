"""`--help` as plain text, in a user's terms: Typer's own names Python's types, as in `<list[Path]>`."""

import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

_EXAMPLES = re.compile(r"```\n(.*?)\n```", re.DOTALL)
_VALUE_NAMES = {"int": "N", "int range": "N", "path": "FILE"}
# Of the column of names. With the least, the sections of commands line up.
_LEAST_WIDTH, _MOST_WIDTH = 9, 26


class PlainCommand(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """`RUN`, where Typer writes `{run}`."""
        return [re.sub("[{}]", "", piece).upper() for piece in super().collect_usage_pieces(ctx)]


class PlainGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter)


class PlainApp(typer.Typer):
    """An option or a command is listed under its `rich_help_panel`."""

    def __init__(self, cls: type[PlainGroup] = PlainGroup, **settings: Any) -> None:
        super().__init__(cls=cls, rich_markup_mode=None, **settings)

    def command(self, name: str | None = None, **settings: Any) -> Any:
        return super().command(name, **{"cls": PlainCommand, **settings})


def _write_help(command: TyperCommand | TyperGroup, context: Any, formatter: Any) -> None:
    command.format_usage(context, formatter)
    text = inspect.cleandoc(command.help or "")
    formatter.write_paragraph()
    formatter.write_text(_EXAMPLES.sub("", text).strip())
    for examples in _EXAMPLES.findall(text):
        with formatter.section("Examples"):
            formatter.write(textwrap.indent(examples, "  ") + "\n")  # unwrapped, to be copied
    sections = defaultdict(list)
    for title, name, meaning in _rows(command, context):
        sections[title].append((name, meaning))
    for title, rows in sections.items():
        with formatter.section(title):
            formatter.write_dl([(name.ljust(_LEAST_WIDTH), meaning) for name, meaning in rows], _MOST_WIDTH)
    if command.epilog:
        formatter.write_paragraph()
        formatter.write(f"{command.epilog}\n")


def _rows(command: TyperCommand | TyperGroup, context: Any) -> Iterator[tuple[str, str, str]]:
    """Each one's section, name and meaning."""
    if isinstance(command, TyperGroup):
        for name in command.list_commands(context):
            listed: Any = command.get_command(context, name)
            yield listed.rich_help_panel or "Commands", name, listed.help.partition("\n")[0]
    parameters: list[Any] = command.get_params(context)
    for each in sorted(parameters, key=lambda each: each.param_type_name != "argument"):
        if each.param_type_name == "argument":
            yield "Arguments", (each.metavar or each.name).upper(), each.help or ""
        elif not each.hidden:
            flags = ", ".join(sorted([*each.opts, *each.secondary_opts], key=len))
            name = flags if each.is_flag else f"{flags} {_value_name(each, context)}"
            yield each.rich_help_panel or "Options", name, f"{each.help or ''}{_default(each)}"


def _value_name(option: Any, context: Any) -> str:
    kind = option.display_type(context).strip("<>")
    return str(
        option.metavar or (kind if "|" in kind else _VALUE_NAMES.get(kind.lower(), option.name.upper()))
    )


def _default(option: Any) -> str:
    if option.required:
        return " Required."
    if isinstance(option.show_default, str):
        return f" Default: {option.show_default}."
    if option.is_flag or not option.default:
        return ""
    return f" Default: {f'{option.default:g}' if isinstance(option.default, float) else option.default}."
