"""Help with a name that was mistyped."""

import difflib
from collections.abc import Iterable


def suggest(name: str, valid: Iterable[str]) -> str:
    """A closing sentence that gives the nearest valid name, or else all of them."""
    names = list(valid)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.6)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    return f"Valid names: {', '.join(names) or 'none'}."


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    return f"unknown {what} '{name}'. {suggest(name, valid)}"
