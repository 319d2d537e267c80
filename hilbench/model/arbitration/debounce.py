"""The work events that a listener hears: one request, start and end for each busy spell of a UID."""

from collections import Counter
from collections.abc import Iterable

from hilbench.model.arbitration.state import Event


def debounced(events: Iterable[Event], window_us: int) -> list[Event]:
    """An end is heard `window_us` late, and only if its UID has stayed quiet for that long."""
    heard: list[Event] = []
    held: dict[int, Event] = {}
    open_jobs: Counter[int] = Counter()
    announced: set[int] = set()
    for event in events:
        if event.job is None:
            heard.append(event)
            continue
        recent = held.pop(event.uid, None)
        if recent and recent.time_us <= event.time_us:
            heard.append(recent)
            recent = None
        if event.kind == "requested":
            if not recent and not open_jobs[event.uid]:
                announced.add(event.job)
            open_jobs[event.uid] += 1
        if event.kind != "ended":
            # A pause that nobody heard of has no resumption either.
            if event.job in announced and not (recent and event.reason == "resumed"):
                heard.append(event)
            continue
        open_jobs[event.uid] -= event.reason != "paused"
        if event.reason == "paused" or not open_jobs[event.uid]:
            held[event.uid] = event._replace(time_us=event.time_us + window_us)
    return sorted([*heard, *held.values()], key=lambda event: event.time_us)
