"""A YAML file as plain data that remembers the line of every key."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from hilbench.errors import InputError
from hilbench.inputs.text import read_text

MAX_DEPTH = 32
MAX_VALUES = 500_000

KeyPath = tuple[str | int, ...]

_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_FLOAT = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass(frozen=True)
class Document:
    """`source` names the file in messages; relative paths in it start from `folder`."""

    data: Any
    source: str
    folder: Path
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def where(self, path: KeyPath = ()) -> str:
        """`file:line` of the key, or of the closest enclosing one that the file has."""
        folded = _fold(path)
        for length in range(len(folded), 0, -1):
            if folded[:length] in self.lines:
                return f"{self.source}:{self.lines[folded[:length]]}"
        return f"{self.source}:1" if self.lines else self.source

    def error(self, path: KeyPath, cause: str) -> InputError:
        key = ".".join(part for part in path if isinstance(part, str))
        if key.startswith("--"):  # an option set the value, so the file has no line for it
            return InputError(f"{key}: {cause}")
        return InputError(f"{self.where(path)}: {key + ': ' if key else ''}{cause}")


def load_document(path: Path) -> Document:
    return parse_document(read_text(path), str(path), path.absolute().parent)


def parse_document(text: str, source: str, folder: Path) -> Document:
    builder = _Builder(source)
    try:
        _check_depth(text, source)
        root = yaml.compose(text, Loader=_LOADER)
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_message(error, text, source)) from error
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not a YAML text file: {str(error).splitlines()[0]}") from error
    if root is None:
        raise InputError(f"{source}: the file is empty")
    return Document(builder.build(root, ()), source, folder, builder.lines)


def _check_depth(text: str, source: str) -> None:
    # libyaml composes recursively, and would overflow the C stack before the builder could object.
    depth = 0
    for event in yaml.parse(text, Loader=_LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise InputError(f"{source}:{line}: nested more than {MAX_DEPTH} deep")


def _syntax_message(error: yaml.MarkedYAMLError, text: str, source: str) -> str:
    number = error.problem_mark.line if error.problem_mark else 0
    line = "".join(text.split("\n")[number : number + 1])
    hint = ""
    if text.lstrip().startswith("```"):
        hint = ". Leave out the ``` lines around it"
    elif "\t" in line:
        hint = ". YAML is indented with spaces, not tabs"
    elif re.search(r": [^\"'{\[]*: ", line):
        hint = ". Put a value that holds ': ' in quotes"
    elif re.search(r":\s+[>|]", line):
        hint = ". Put a value that starts with > in quotes"
    return f"{source}:{number + 1}: not valid YAML: {error.problem}{hint}"


def _fold(path: KeyPath) -> KeyPath:
    return tuple(part.lower() if isinstance(part, str) else part for part in path)


class _Builder:
    """Scalars follow YAML 1.2: `off`, `no`, `010` and `1:30` stay text for the schema to judge."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.lines: dict[KeyPath, int] = {}
        self.values = 0

    def build(self, node: yaml.Node, path: KeyPath) -> Any:
        self.values += 1
        if self.values > MAX_VALUES:
            raise self._error(node, f"aliases expand to more than {MAX_VALUES:,} values")
        if len(path) > MAX_DEPTH:
            raise self._error(node, f"nested more than {MAX_DEPTH} deep, or an alias refers to itself")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        if isinstance(node, yaml.SequenceNode):
            return [self._child(item, item, (*path, index)) for index, item in enumerate(node.value)]
        return node.value if getattr(node, "style", None) else _plain_scalar(node.value)

    def _child(self, label: yaml.Node, node: yaml.Node, path: KeyPath) -> Any:
        self.lines[_fold(path)] = label.start_mark.line + 1
        return self.build(node, path)

    def _mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        first_lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._error(key_node, "a key must be a plain name")
            key = key_node.value.strip()
            if key in first_lines:
                raise self._error(key_node, f"'{key}' is repeated; it is already on line {first_lines[key]}")
            first_lines[key] = key_node.start_mark.line + 1
            value = self._child(key_node, value_node, (*path, key))
            if key != "<<":
                own[key] = value
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise self._error(key_node, "'<<' merges mappings only")
                merged = base | merged
        return merged | own

    def _error(self, node: yaml.Node, cause: str) -> InputError:
        return InputError(f"{self.source}:{node.start_mark.line + 1}: {cause}")


def _plain_scalar(text: str) -> object:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text
