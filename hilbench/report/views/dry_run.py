"""What `run --dry-run` prints."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from hilbench.inputs.secrets import masked
from hilbench.measure.dry_run import DryRun
from hilbench.results.labels import case_label, counted, printable
from hilbench.results.records import FORMAT


def as_json(dry_runs: Sequence[DryRun]) -> dict[str, Any]:
    cases = [
        case | {"device": {"address": each.address, "emulated": each.emulated}}
        for each in dry_runs
        for case in each.cases
    ]
    devices = [{key: value for key, value in asdict(each).items() if key != "cases"} for each in dry_runs]
    return {"format": FORMAT, "cases": masked(cases), "devices": devices}


def as_text(name: str, dry_runs: Sequence[DryRun]) -> str:
    return printable("\n".join("\n  ".join(lines) for each in dry_runs for lines in _paragraphs(name, each)))


def _download(item: dict[str, Any]) -> str:
    size = f"{item['size_mb']:.3g} MB" if item["size_mb"] else "size unknown"
    licence = f", once you accept the {item['license']}" if item["license"] else ""
    return f"{item['name']} {item['version']} ({size}) from {item['address']}{licence}"


def _paragraphs(name: str, dry_run: DryRun) -> Iterator[list[str]]:
    yield [f"{counted(len(dry_run.cases), 'case')} on {dry_run.address}. Nothing was changed."]
    if dry_run.downloads:
        yield ["It would download", *map(_download, dry_run.downloads)]
    writes = [case["writes"] for case in dry_run.cases]
    common = (
        [line for line in dict.fromkeys(writes[0]) if all(line in own for own in writes)]
        if len(writes) > 1
        else []
    )
    if common:
        yield ["In every case", *common]
    for number, case in enumerate(dry_run.cases, 1):
        own = [line for line in case["writes"] if line not in common] if case["writes"] else ["no writes"]
        yield [f"{number}. {case_label(name, case['params'])}", *case["notes"], *case["hooks"], *own]
