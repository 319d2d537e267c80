"""GitHub-flavoured Markdown, in which whatever a user or a device wrote stays text."""

import re
from collections.abc import Iterable, Sequence

from hilbench.results.labels import one_line

# An underscore inside a word starts no emphasis.
_SPECIAL = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d*)([-+.)])(?=\s|-|$)")
# Hosts turn addresses, mentions, references and :emoji: into links even when escaped. A word joiner stops that.
_LINKED = re.compile(r"([@#](?=\w)|:(?=//|[\w+-]+:)|\bwww(?=\.))", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def escaped(text: object) -> str:
    return _inert(one_line(text))


def prose(sentence: str) -> str:
    """hilbench's own sentences, in which what stands between backticks is code."""
    parts = re.split(r"(?<!\S)(`[^`]+`)(?!`)", one_line(sentence))
    return "".join(part if at % 2 else _inert(part) for at, part in enumerate(parts))


def table(headings: Sequence[str], rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """The first `left` columns are text, and the others figures. Without rows, there is no table."""
    rule = ["---" if index < left else "--:" for index in range(len(headings))]
    lines = [map(escaped, headings), rule, *(map(escaped, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines) if rows else ""


def section(title: str, items: Iterable[str]) -> str:
    bullets = "\n".join(f"- {escaped(item)}" for item in items)
    return bullets and f"### {escaped(title)}\n\n{bullets}"


def _inert(text: str) -> str:
    inert = _SPECIAL.sub(r"\\\g<0>", _LINKED.sub("\\1\u2060", text))
    return _BLOCK_START.sub(r"\1\\\2", inert).translate(_ENTITIES) if inert != "-" else inert


def document(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
