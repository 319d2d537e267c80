"""The file for a bug report: the observations without anything private, and the diagnosis that they gave."""

import json
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field

from hilbench import __version__
from hilbench.device.snapshot import Snapshot, SnapshotFile, read_report
from hilbench.doctor.diagnosis import Diagnosis, diagnose
from hilbench.doctor.observations import Observations, TrialOutcome
from hilbench.doctor.privacy import PrivateWords

_LONGEST_MESSAGE = 6000
_WORDING = {"name", "detail", "advice", "note", "reason", "cannot", "root_route"}


class BugReport(Observations, SnapshotFile):
    note: str = ""  # for whoever keeps the file: where it came from, and what it shows
    host: dict[str, str] = Field(default_factory=dict)
    diagnosis: Diagnosis | None = None

    def as_text(self) -> str:
        return self.model_dump_json(indent=1, exclude_defaults=True) + "\n"

    def diagnosed_anew(self) -> "BugReport":
        """With what this release makes of its observations."""
        return self.model_copy(update={"diagnosis": diagnose(self)})

    def differences(self) -> list[str]:
        """Where this release finds something else than the one that saved it. Wording does not count."""
        if self.diagnosis is None:
            return []
        then, now = (
            dict(_conclusions(each.model_dump(mode="json"))) for each in (self.diagnosis, diagnose(self))
        )
        return [
            f"{key} was {json.dumps(value)}, and is now {json.dumps(now.get(key))}"
            for key, value in sorted(then.items())
            if now.get(key) != value
        ]


def load_bug_report(path: Path) -> BugReport:
    return read_report(BugReport, path)


def bug_report(seen: Observations, private: PrivateWords) -> BugReport:
    """Its diagnosis comes from what is left, so that it holds nothing more, and a replay gives the same."""
    private.add_host()
    cleaned = {
        "snapshot": seen.snapshot and _cleaned_snapshot(seen.snapshot, private),
        "trials": {name: _cleaned_trial(trial, private) for name, trial in seen.trials.items()},
    }
    host = {"hilbench": __version__, "python": platform.python_version(), "system": platform.system()}
    return BugReport(hilbench_doctor=1, host=host, **dict(seen) | cleaned).diagnosed_anew()


def _cleaned_snapshot(snapshot: Snapshot, private: PrivateWords) -> Snapshot:
    data = snapshot.model_dump(mode="json")
    data["access"]["boot_id"] = private.out_of_fact(snapshot.access.boot_id)
    data["named"] = json.loads(private.out_of_path(json.dumps(data["named"], ensure_ascii=False)))
    data["records"] = {layer: private.out_of_fact(text) for layer, text in snapshot.records.items()}
    data["nodes"] = {
        private.out_of_path(path): text and private.out_of_fact(text) for path, text in snapshot.nodes.items()
    }
    data["answers"] = {
        private.out_of_path(step): [
            {"ok": each.ok, "text": private.out_of_fact(each.text)} for each in results
        ]
        for step, results in snapshot.answers.items()
    }
    return Snapshot.model_validate(data)


def _cleaned_trial(trial: TrialOutcome, private: PrivateWords) -> TrialOutcome:
    def cleaned(text: str) -> str:
        """Whole lines go, since half of a private word would not be known for one."""
        lines = [line for line in text.split("\n") if len(line) <= _LONGEST_MESSAGE]
        return private.out_of_message("\n".join(lines))[-_LONGEST_MESSAGE:]

    # Before ssh's own last word comes whatever the server greets its users with.
    text = trial.text.strip().rpartition("\n")[2] if trial.ending == "unreachable" else trial.text
    findings = [item.model_copy(update={"message": cleaned(item.message)}) for item in trial.findings]
    return trial.model_copy(update={"text": cleaned(text), "log": cleaned(trial.log), "findings": findings})


def _conclusions(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """A diagnosis as plain data, by dotted keys such as `checks.lock.status`."""
    if isinstance(value, dict):
        for name in value.keys() - _WORDING:
            yield from _conclusions(value[name], f"{key}.{name}".lstrip("."))
    elif isinstance(value, list) and all(isinstance(each, dict) and "name" in each for each in value):
        yield key, [each["name"] for each in value]
        for each in value:
            yield from _conclusions(each, f"{key}.{each['name']}")
    else:
        yield key, value
