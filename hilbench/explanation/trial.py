"""A scenario that measures a case again, beside each change that was advised for it."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from hilbench.errors import InputError
from hilbench.explanation.advice.base import Advice
from hilbench.explanation.given_settings import given_settings
from hilbench.inputs.secrets import left_to_the_host
from hilbench.results.records import CaseResult
from hilbench.scenario.keys import split_key, with_value

AS_RUN = "as-run"

_MOST_CHARACTERS = 1 << 22


def scenario_lines(settings: Mapping[str, Any]) -> str:
    """Dotted keys, as the sections of a scenario."""
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        nested = with_value(nested, split_key(key), value)
    return _dump(nested) if nested else ""


def trial_scenario(case: CaseResult, advice: Sequence[Advice]) -> str | None:
    """None for a case from a log. Its `expect` is left out, since the variant `as-run` may well miss it."""
    if case.device.is_imported:
        return None
    header = {"format": 1, "name": f"{case.name} trial", "device": case.device.address}
    settings = given_settings(case)
    if can_time_layers(case):
        settings["workload"].setdefault("layers", "optional")
    variants = {AS_RUN: {}, **{each.code: dict(each.settings) for each in advice}}
    text = _dump(header | settings | {"variants": variants})
    text += "".join(f"# For {each.code}: {each.needs}\n" for each in advice if each.needs)
    if "hooks" in settings or "run" in case.workload:
        text += "# On the host, commands start in this file's folder. Keep it beside the first scenario.\n"
    return _first_line(text) + text


def _first_line(text: str) -> str:
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
    return f"# Trial {digest} of the advice of `hilbench explain`.\n"


def is_replaceable(path: Path) -> bool:
    """Whether nothing would be lost: a trial's first line tells if somebody has edited the rest."""
    try:
        if not (path.is_file() and path.stat().st_size):
            return True
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.readline(_MOST_CHARACTERS) == _first_line(file.read(_MOST_CHARACTERS))
    except OSError:
        return False


def can_time_layers(case: CaseResult) -> bool:
    from hilbench.workloads import runtime_named

    if case.settings.get("streams") or not case.workload.get("model"):
        return False
    try:
        return case.device.emulated or "layers" in runtime_named(case.workload.get("runtime", "")).keys
    except InputError:  # a plugin that this machine lacks
        return False


class _Dumper(yaml.SafeDumper):
    """Writes a list on one line, as the manual does, and never an alias."""

    def represent_sequence(
        self, tag: str, sequence: Any, flow_style: bool | None = None
    ) -> yaml.SequenceNode:
        return super().represent_sequence(tag, sequence, flow_style=True)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _dump(data: dict[str, Any]) -> str:
    return yaml.dump(
        left_to_the_host(data), None, _Dumper, sort_keys=False, allow_unicode=True, width=1 << 20
    )
