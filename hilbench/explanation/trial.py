"""A scenario that measures a case again, beside each change that was advised for it."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from hilbench.errors import InputError
from hilbench.inputs.secrets import left_to_the_host
from hilbench.results.records import CaseResult
from hilbench.scenario.keys import split_key, with_value
from hilbench.scenario.settings import Conditions, Load, Measure, Requires, StreamSettings
from hilbench.scenario.workload import OutputCheck, Workload

if TYPE_CHECKING:
    from hilbench.explanation.advice.base import Advice

AS_RUN = "as-run"

_MOST_CHARACTERS = 1 << 22
_UNSET: tuple[Any, ...] = (None, [], {})


def given_settings(case: CaseResult) -> dict[str, Any]:
    """A case stores every default too. This is what somebody would have typed for it."""
    stored: dict[str, Any] = dict(case.settings)
    given = _stream(stored)
    if streams := stored.get("streams"):
        given = {key: value for key, value in given.items() if key == "qos"}
        given["streams"] = {name: _stream(stream) for name, stream in streams.items()}
    for key, section in (("measure", Measure()), ("requires", Requires())):
        given[key] = _without(stored.get(key, {}), section.model_dump(mode="json"))
    given["conditions"] = _conditions(stored.get("conditions", {}))
    given["lock"] = {clock: _lock(request) for clock, request in stored.get("lock", {}).items()}
    given["hooks"] = _without(stored.get("hooks", {}), {})
    given |= {key: stored.get(key) for key in ("alone", "pipeline", "allow", "deny")}
    return _without(given, {})


def _stream(stored: Mapping[str, Any]) -> dict[str, Any]:
    usual = StreamSettings(workload=Workload(runtime="none")).model_dump(mode="json")
    workload = _without(stored.get("workload", {}), usual["workload"])
    if "check" in stored.get("workload", {}):
        workload["check"] = _without(workload.get("check", {}), OutputCheck().model_dump(mode="json")) or True
    given = {
        "workload": workload,
        "qos": _without(stored.get("qos", {}), usual["qos"]),
        "load": _without(stored.get("load", {}), Load().model_dump(mode="json")),
    }
    return _without(given, {})


def _conditions(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A limit that was switched off is not stored."""
    usual = Conditions().model_dump(mode="json", exclude_none=True)
    absent = usual.keys() - stored.keys() if stored else ()
    return _without(stored, usual) | {key: "keep" if key == "brightness" else "off" for key in sorted(absent)}


def _lock(request: Any) -> Any:
    is_pin = (
        isinstance(request, dict) and request.keys() == {"min", "max"} and request["min"] == request["max"]
    )
    return request["min"] if is_pin else request


def _without(section: Mapping[str, Any], usual: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in section.items() if value not in (*_UNSET, usual.get(key))}


def scenario_lines(settings: Mapping[str, Any]) -> str:
    """Dotted keys, as the sections of a scenario."""
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        nested = with_value(nested, split_key(key), value)
    return _dump(nested) if nested else ""


def can_run_again(case: CaseResult) -> bool:
    """A log does not tell enough for that."""
    return case.device.address != "imported"


def trial_scenario(case: CaseResult, advice: Sequence["Advice"]) -> str | None:
    """Its `expect` is left out, since the variant that is as it was run may well miss it."""
    if not can_run_again(case):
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
