"""A program's own words, without what terminals and system logs put around them."""

import re
import textwrap
from collections.abc import Iterator

# Bounded, so that nothing that matches is infinite as a float.
NUMBER = r"\d{1,18}(?:\.\d{1,30})?(?:[eE][-+]?\d{1,2})?"
COUNT = r"\d{1,9}"
MS_PER = {"ns": 1e-6, "us": 1e-3, "ms": 1.0, "s": 1e3, "sec": 1e3}

MAX_LINE_LENGTH = 8192
MAX_REPEATS = 100_000

_ESCAPES = re.compile(
    r"\x1b(?:\[[0-9;?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][A-Z0-9])|[\x00\x07\u200b]"
)
_TIME = r"(?:(?:\d{4}-)?\d\d-\d\d \d\d:\d\d:\d\d[.,]\d+(?: [-+]\d{4})?|\d+\.\d{3,})"
_PREFIX = re.compile(
    "|".join(
        [
            rf" *{_TIME} +(?:\w+ +)?\d+ +\d+ [VDIWEFA] [^:]*: ?",  # logcat's threadtime, and hilog
            rf" *{_TIME} +\d+-\d+/\S+ [VDIWEFA]/[^:]*: ?",  # Android Studio
            rf" *{_TIME} +\d+-\d+ +\S+ +\S+ +[VDIWEFA] {{1,2}}",  # Android Studio from 2022
            rf"(?: *{_TIME} +)?[VDIWEFA]/[^:]*: ?",  # logcat's time, brief and tag
            r"\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?Z?\]? ",  # CI servers
            r"\[\d\d:\d\d:\d\d(?:\.\d+)?\] ",  # serial terminals
            r"(?:> ?)+",  # a quotation
        ]
    )
)
_SEVERITY = re.compile(r" *(?:INFO|VERBOSE|WARN|WARNING|ERROR): (?:\[[\w./-]+:\d+\] )?")
_SPACES = re.compile(r"(?<=\S) {2,}")
_FOLDED = re.compile(rf"uid=.* identical ({COUNT}) lines?\s*$")


def plain(text: str) -> str:
    """`text` without colours, log prefixes and severities, and with logcat's folded repeats put back.

    Programs pad their columns anew in each release, and web pages do too, so a run of spaces becomes one.
    """
    lines: list[str] = []
    repeats_left = MAX_REPEATS
    text = _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\xa0", " ")
    for raw in textwrap.dedent(text).split("\n"):
        line = _SPACES.sub(" ", raw)
        for prefix in (_PREFIX, _PREFIX, _SEVERITY):
            if found := prefix.match(line[:400]):
                line = line[found.end() :]
        if lines and (folded := _FOLDED.match(line)):
            repeats = min(int(folded[1]), repeats_left)
            lines += lines[-1:] * repeats
            repeats_left -= repeats
        else:
            # Only JSON is ever this long, and patterns would take long to fail on anything else.
            is_json = line.lstrip().startswith(("{", '"samples_'))
            lines.append((line if is_json else line[:MAX_LINE_LENGTH]).rstrip())
    return "\n".join(lines)


def first(pattern: str, text: str) -> str | None:
    """The first match's first group, or else the whole match."""
    match = re.search(pattern, text, re.MULTILINE)
    return match and (match[1] if match.groups()[:1] not in ((), (None,)) else match[0])


def number(pattern: str, text: str, scale: float = 1.0) -> float | None:
    found = first(pattern, text)
    return None if found is None else scaled(found, scale)


def scaled(digits: str, scale: float) -> float:
    """Without the binary noise that would make 2409 us into 2.4090000000000003 ms."""
    return float(f"{float(digits) * scale:.14g}")


def count(pattern: str, text: str) -> int | None:
    found = first(pattern, text)
    return None if found is None else int(found)


def lines_with(pattern: str, text: str) -> list[str]:
    """Each different line that has a match."""
    search = re.compile(pattern).search
    return list(dict.fromkeys(line.strip()[:400] for line in text.split("\n") if search(line)))


def runs(text: str, start: str) -> Iterator[str]:
    """`text` cut before each line but the first that has `start`: one part for each run of the program."""
    begin = 0
    for match in list(re.finditer(start, text, re.MULTILINE))[1:]:
        end = text.rfind("\n", 0, match.start()) + 1
        yield text[begin:end]
        begin = end
    yield text[begin:]


def base_name(path: str | None) -> str | None:
    return re.split(r"[/\\]", path)[-1] if path else None
