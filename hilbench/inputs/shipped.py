"""The scenarios and device profiles that come with hilbench, found by name."""

import os
from pathlib import Path
from typing import Literal

from hilbench.errors import InputError
from hilbench.inputs.document import Document, load_document, parse_document
from hilbench.inputs.names import suggest

Kind = Literal["scenarios", "devices"]

_PACKAGE = Path(__file__).parent.parent


def folder(kind: Kind) -> Path:
    """Inside the package in a wheel, beside it in a checkout."""
    installed = _PACKAGE / "shipped" / kind
    return installed if installed.is_dir() else _PACKAGE.parent / kind


def names(kind: Kind) -> list[str]:
    return sorted(path.stem for path in folder(kind).glob("*.yaml"))


def find(kind: Kind, name_or_path: str | Path) -> Path:
    """The user's own file where there is one, else the shipped file of that name."""
    path, name = Path(name_or_path), str(name_or_path).lower()
    if os.path.exists(path) and not os.path.isdir(path):
        return path
    if name in names(kind):
        return folder(kind) / f"{name}.yaml"
    what = "scenario" if kind == "scenarios" else "profile"
    raise InputError(f"'{name_or_path}' is neither a file nor a shipped {what}. {suggest(name, names(kind))}")


def load(kind: Kind, name_or_path: str | Path) -> Document:
    """A shipped file is UTF-8, so its encoding need not be detected."""
    path = find(kind, name_or_path)
    if path.parent == folder(kind):
        return parse_document(path.read_text(encoding="utf-8"), str(path), path.parent)
    return load_document(path)
