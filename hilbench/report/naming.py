"""Naming the cases that a table or a sentence is about."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from hilbench.results.labels import case_labels, listed, one_line
from hilbench.results.records import CaseResult


def about(text: str, labels: Sequence[str], total: int) -> str:
    """After the cases that it is true of, unless it is true of all."""
    return text if len(labels) == total else f"{listed(labels)}: {text}"


def once_each(labelled_texts: Iterable[tuple[str, str]], total: int) -> list[str]:
    """Each text `about` all the labels that it comes with."""
    labels = defaultdict(list)
    for label, text in labelled_texts:
        labels[text].append(label)
    return [about(text, own, total) for text, own in labels.items()]


def labels_by_device(cases: Sequence[CaseResult]) -> dict[str, dict[int, str]]:
    """The labels for one table, by the case's place in `cases`, under the heading of their column.

    A label with its device seldom fits a line, so each device gets a table, or else the device is the label.
    """
    labels = case_labels(cases)
    devices = [one_line(case.device.address) for case in cases]
    short = [label.removesuffix(f" on {device}") for label, device in zip(labels, devices, strict=True)]
    if len(set(devices)) < 2:
        return {"case": dict(enumerate(labels))}
    if len(set(short)) == 1:
        return {f"{short[0]} on": dict(enumerate(devices))}
    tables: dict[str, dict[int, str]] = defaultdict(dict)
    for at, device in enumerate(devices):
        tables[device][at] = short[at]
    return tables
