"""Other cases that did the same work on the same device, and so show what a change of settings is worth."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from hilbench.explanation.breakdown import typical_ms
from hilbench.explanation.given_settings import given_settings
from hilbench.formats import stored_precision
from hilbench.results.records import CaseResult

# Keys that say how the work is done. Those of `qos` and `lock` do too.
_HOW = {"backend", "accelerator", "delegate", "precision", "threads", "performance_profile", "priority"}
_HOW |= {"options", "scheduler", "library", "versions", "model", "sha256"}
# Keys that leave the timed calls as they are.
_NO_EFFECT = {"layers", "check", "optional", "cache", "measure", "requires", "allow", "deny"}
_WHEN_LEFT_OUT: dict[str, Any] = {"backend": "cpu", "options": {}, "versions": {}, "library": [], "cpus": []}
_WHEN_LEFT_OUT |= {"stop_services": [], "wake_lock": False, "fixed_performance": False}
_PRECISION_WORD = re.compile(
    r"(?<![a-z0-9])(b?fp?(16|32)|float(16|32)?|half|u?int[48]|q[48]|qdq|quant(i[sz]ed)?)(?![a-z0-9])"
)
MIN_SHARED_LAYERS = 0.5
MOST_WAIT = 0.1  # for a CPU, as a share of a call


@dataclass(frozen=True)
class Peer:
    """`changes` are the dotted keys that make a case into this one, which took `gain` less time."""

    case: CaseResult
    label: str
    changes: Mapping[str, Any]
    gain: float


class Peers:
    """Valid cases by their work, so that a long sweep is not searched for each of its cases."""

    def __init__(self, labelled: Iterable[tuple[CaseResult, str]]) -> None:
        self._by_work: dict[str, list[tuple[CaseResult, str, dict[str, Any]]]] = defaultdict(list)
        for case, label in labelled:
            if (
                case.status == "valid"
                and is_steady(case)
                and typical_ms(case)
                and not case.device.is_imported
            ):
                work, how = _work_and_how(case)
                self._by_work[work].append((case, label, how))

    def of(self, case: CaseResult) -> list[Peer]:
        """The fastest first."""
        (work, own), own_ms = _work_and_how(case), typical_ms(case)
        peers = []
        for other, label, how in self._by_work.get(work, ()) if own_ms else ():
            changes = {key: _value(key, how, other) for key in own | how if own.get(key) != how.get(key)}
            # A variant can set a lock, but cannot take one away.
            unlocks = any(key.startswith("lock.") and key not in how for key in changes)
            if changes and not unlocks and same_network(case, other):
                peers.append(Peer(other, label, changes, 1 - (typical_ms(other) or 0.0) / (own_ms or 1.0)))
        return sorted(peers, key=lambda peer: -peer.gain)


def is_steady(case: CaseResult) -> bool:
    """Whether its time is its own. Even a valid case may have waited for a CPU a good deal."""
    waits = (item.evidence.get("share", 1.0) for item in case.findings if item.code == "contended")
    return max(waits, default=0.0) <= MOST_WAIT


def _work_and_how(case: CaseResult) -> tuple[str, dict[str, Any]]:
    flat = _flat(given_settings(case))
    how = {key: value for key, value in flat.items() if _says_how(key.split("."))}
    work = {
        key: value for key, value in flat.items() if key not in how and _NO_EFFECT.isdisjoint(key.split("."))
    }
    return json.dumps([case.device.address, work], sort_keys=True), how


def _says_how(path: list[str]) -> bool:
    return path[0] == "lock" or path[-2:-1] == ["qos"] or (path[-2:-1] == ["workload"] and path[-1] in _HOW)


def _flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, section in settings.items():
        if name == "streams":
            for stream, own in section.items():
                flat |= _flat(own, f"streams.{stream}.")
        elif name in ("workload", "qos", "lock"):
            flat |= {f"{prefix}{name}.{key}": value for key, value in section.items()}
        else:
            flat[prefix + name] = section
    return flat


def _value(key: str, how: Mapping[str, Any], case: CaseResult) -> Any:
    """For a key that it leaves out, what says the same."""
    return how.get(
        key, case.threads if key == "workload.threads" else _WHEN_LEFT_OUT.get(key.rpartition(".")[2])
    )


def same_network(one: CaseResult, other: CaseResult) -> bool:
    """The same file, or one of another precision that has its name or most of its layers' names."""
    models = [str(case.workload.get("model")) for case in (one, other)]
    digests = [case.software.get("model_sha256") for case in (one, other)]
    if digests[0] == digests[1] and (digests[0] or models[0] == models[1]):
        return True
    precisions = {stored_precision(Path(model)) for model in models}
    if len(precisions - {None}) < 2:
        return False
    names = sorted(({layer.name for layer in case.layers} for case in (one, other)), key=len)
    shares_layers = bool(names[0]) and len(names[0] & names[1]) >= MIN_SHARED_LAYERS * len(names[0])
    return shares_layers or network_name(models[0]) == network_name(models[1])


def network_name(model: object) -> str:
    """Its file's name, without the words for a precision."""
    stem = PureWindowsPath(str(model)).stem.lower().replace("_", " ")
    return re.sub(r"\W+", "", _PRECISION_WORD.sub("", stem))
