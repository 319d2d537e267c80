"""The layer tables and arbitration files that ship beside the scenarios, found by name."""

from pathlib import Path
from typing import Literal

from hilbench.errors import InputError
from hilbench.inputs import shipped
from hilbench.inputs.names import suggest


def find_example(folder: Literal["models", "arbitration"], name_or_path: str | Path) -> Path:
    """The user's own file where there is one, else the shipped file of that name."""
    if Path(name_or_path).exists():
        return Path(name_or_path)
    examples = {path.stem: path for path in sorted((shipped.folder("scenarios") / folder).glob("*.yaml"))}
    if (name := str(name_or_path).lower()) not in examples:
        hint = f" or shipped example. {suggest(name, examples)}" if name == Path(name).stem else ""
        raise InputError(f"{name_or_path}: there is no such file{hint}")
    return examples[name]
