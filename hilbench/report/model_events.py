"""An arbitration's event log as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from functools import cache

from hilbench.model.arbitration.state import Event
from hilbench.report.spreadsheet import inert

FORMAT = 1


def events_csv(events_by_variant: Mapping[str, Sequence[Event]]) -> str:
    text, as_text = io.StringIO(), cache(inert)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["format", "variant", "time_us", "client", "uid", "job", "event", "reason"])
    for variant, events in events_by_variant.items():
        writer.writerows(
            (FORMAT, as_text(variant), time_us, as_text(client), *rest) for time_us, client, *rest in events
        )
    return text.getvalue()
