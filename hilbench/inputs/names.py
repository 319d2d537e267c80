"""Help with a name that was mistyped."""

import difflib
from collections.abc import Iterable


def suggest(name: str, valid: Iterable[str]) -> str:
    """A closing sentence that gives the nearest valid name, or else all of them."""
    names = list(valid)
    spellings = {each.lower(): each for each in names}
    in_full = [each for each in spellings if each.endswith(f".{name.lower()}")]  # as `lock.gpu` for `gpu`
    if nearest := in_full or difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0.6):
        return f"Did you mean '{spellings[nearest[0]]}'?"
    return f"Valid names: {', '.join(names) or 'none'}."


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    return f"unknown {what} '{name}'. {suggest(name, valid)}"
