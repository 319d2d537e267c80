"""The text that atrace, systrace and hitrace write."""

import functools
import re

from hilbench.tracing.events import Collector, Fields

# A task's name may hold anything, so the match begins at its id.
_EVENT = re.compile(
    r"-(\d{1,10}) {1,16}(?:\([ \d-]{1,12}\) {1,4})?\[(\d{1,4})\] {1,4}(?:[\w.]{4,6} )?"
    r" {0,12}(\d{1,10}\.\d{1,9}): (\w{1,64}): ?(.*)"
)
_FIELD = re.compile(r"\b(\w{1,64})=([^\s,]+)")
_LOST = re.compile(r"\[LOST \d+ EVENTS\]|#### CPU \d+ buffer started")
_ENTRIES = re.compile(r"entries-in-buffer/entries-written: (\d+)/(\d+)")


def collect(text: str, into: Collector) -> None:
    entries = _ENTRIES.search(text)
    into.incomplete |= bool(_LOST.search(text) or (entries and entries[1] != entries[2]))
    for match in _EVENT.finditer(text):
        thread, cpu, seconds, name, rest = match.groups()
        # systrace's page adds a clock marker at time zero, and so would stretch the trace back to the boot.
        if time_s := float(seconds):
            into.event(time_s, name, int(cpu), int(thread), functools.partial(_fields, name, rest))


def _fields(name: str, text: str) -> Fields:
    return {"buf": text} if name == "tracing_mark_write" else dict(_FIELD.findall(text))
