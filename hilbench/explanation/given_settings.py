"""What somebody would have typed for a case, which stores every default too."""

from collections.abc import Mapping
from typing import Any

from hilbench.results.records import CaseResult
from hilbench.scenario.settings import Conditions, Load, Measure, Requires, StreamSettings
from hilbench.scenario.workload import OutputCheck, Workload

_UNSET: tuple[Any, ...] = (None, [], {})


def given_settings(case: CaseResult) -> dict[str, Any]:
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
