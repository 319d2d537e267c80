"""What `run --dry-run` prints."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from hilbench.measure.rehearsal import Rehearsal
from hilbench.results.labels import case_label, counted, printable
from hilbench.results.records import FORMAT


def as_json(rehearsals: Sequence[Rehearsal]) -> dict[str, Any]:
    cases = [
        case | {"device": {"address": each.address, "emulated": each.emulated}}
        for each in rehearsals
        for case in each.cases
    ]
    devices = [{key: value for key, value in asdict(each).items() if key != "cases"} for each in rehearsals]
    return {"format": FORMAT, "cases": cases, "devices": devices}


def as_text(name: str, rehearsals: Sequence[Rehearsal]) -> str:
    return printable(
        "\n".join("\n  ".join(lines) for each in rehearsals for lines in _paragraphs(name, each))
    )


def _download(item: dict[str, Any]) -> str:
    size = f"{item['size_mb']:.3g} MB" if item["size_mb"] else "size unknown"
    licence = f", once you accept the {item['license']}" if item["license"] else ""
    return f"{item['name']} {item['version']} ({size}) from {item['address']}{licence}"


def _paragraphs(name: str, rehearsal: Rehearsal) -> Iterator[list[str]]:
    yield [f"{counted(len(rehearsal.cases), 'case')} on {rehearsal.address}. Nothing was changed."]
    if rehearsal.downloads:
        yield ["It would download", *map(_download, rehearsal.downloads)]
    writes = [case["writes"] for case in rehearsal.cases]
    common = [line for line in writes[0] if all(line in own for own in writes)] if len(writes) > 1 else []
    if common:
        yield ["In every case", *common]
    for number, case in enumerate(rehearsal.cases, 1):
        own = [line for line in case["writes"] if line not in common] if case["writes"] else ["no writes"]
        yield [f"{number}. {case_label(name, case['params'])}", *case["notes"], *case["hooks"], *own]
