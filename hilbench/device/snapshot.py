"""What a device answered to discovery, kept so that discovery can run again without it.

Services print the names of apps, serial numbers and more. So of a command only the listed parts are kept, and
nothing of one that is not listed.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeVar, cast

from pydantic import Field, ValidationError

from hilbench.device.capture import PROPERTIES
from hilbench.device.hardware import Hardware, discover
from hilbench.device.inspection import inspection
from hilbench.device.services import KNOWN_SERVICES, POWER_HINTS
from hilbench.device.steps import Command, Read, Result, Step, describe
from hilbench.device.target import Access, Layer, Nodes, Target, matching
from hilbench.errors import DeviceError, InputError
from hilbench.inputs.text import read_text
from hilbench.profile import NamedNodes
from hilbench.results.records import Record

_PROPERTIES = (*PROPERTIES, POWER_HINTS, *(f"init.svc.{name}" for name in KNOWN_SERVICES))
_WHOLE = r"(?s).+"
# By a command's first words.
_KEPT_PARTS = {
    ("getprop",): rf"^\[(?:{'|'.join(map(re.escape, _PROPERTIES))})\]: .*",
    ("dumpsys", "SurfaceFlinger"): r"^GLES.*",
    ("dumpsys", "thermalservice"): (
        r"^(?:IsStatusOverride|Thermal Status|HAL Ready|Cached temp|Current (?:temp|cooling)).*"
        r"|^[ \t]*(?:Temperature|CoolingDevice)\{.*"
    ),
    ("dumpsys", "battery"): r"^ *(?:\w+ powered|status|present|level|scale|temperature): .*|UPDATES STOPPED",
    ("service", "list"): r"\S*neuralnetworks\S*",
    ("lshal",): r"\S*neuralnetworks\S*",
    ("pm", "has-feature"): r"^(?:true|false)$",
    ("cmd", "npu", "info"): r"^Policy.*",
    ("cmd", "gpu", "vkjson"): r'"(?:vendorID|driverVersion|driverInfo)"\s*:.*',
    ("strings", "/sys/firmware/devicetree/base/model"): _WHOLE,
    ("strings", "/sys/firmware/devicetree/base/compatible"): _WHOLE,
    ("grep", "-m1", "model name"): _WHOLE,
    ("grep", "-m1", "PRETTY_NAME"): _WHOLE,
    ("uname", "-rm"): _WHOLE,
    ("readlink",): _WHOLE,
    ("vcgencmd", "get_throttled"): _WHOLE,
}


class Snapshot(Record):
    access: Access
    android: bool = False
    emulated: bool = False
    python: str | None = None
    named: NamedNodes = NamedNodes()  # by the profile that was given
    records: dict[Layer, str] = Field(default_factory=dict)  # the undo records
    nodes: dict[str, str | None] = Field(default_factory=dict)
    answers: dict[str, list[Result]] = Field(default_factory=dict)  # by step, in the order in which they came


class SnapshotFile(Record):
    """The part of a bug report that stands in for the device."""

    hilbench_doctor: Literal[1]
    snapshot: Snapshot | None = None


F = TypeVar("F", bound=SnapshotFile)


def read_report(kind: type[F], path: Path) -> F:
    try:
        return kind.model_validate_json(read_text(path))
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise InputError(
            f"{path} was not saved by `hilbench doctor --save`, or by a later release, or is damaged ({cause})"
        ) from error


def snapshot_in(path: Path) -> Snapshot:
    if snapshot := read_report(SnapshotFile, path).snapshot:
        return snapshot
    raise DeviceError(f"{path} was saved without reaching the device; `hilbench doctor` says why")


def blank_snapshot(target: Target, named: NamedNodes) -> Snapshot:
    """Who hilbench is on the device, and nothing that it would have to be asked."""
    return Snapshot(
        access=target.access,
        android=target.android,
        emulated=target.emulated,
        python=target.python and "python3",  # its path may name the user
        named=named,
    )


def discover_into(snapshot: Snapshot, target: Target) -> Hardware:
    """Adds the answers to all that `inspect` asks. If that raises, those that came before stay."""
    listener = cast(Target, _ListeningTarget(target, snapshot))
    hardware = discover(listener, snapshot.named)
    inspection(listener, hardware)
    return hardware


class _ListeningTarget:
    def __init__(self, target: Target, snapshot: Snapshot) -> None:
        self._target, self._snapshot = target, snapshot

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)

    def scan(self, patterns: Sequence[str]) -> Nodes:
        nodes = self._target.scan(patterns)
        self._snapshot.nodes.update(nodes)
        return nodes

    def apply(self, steps: Sequence[Step]) -> list[Result]:
        results = self._target.apply(steps)
        for step, result in zip(steps, results, strict=True):
            self._snapshot.answers.setdefault(describe(step), []).append(_kept_of(step, result))
        return results

    def load_record(self, layer: Layer) -> str:
        self._snapshot.records[layer] = self._target.load_record(layer)
        return self._snapshot.records[layer]


def _kept_of(step: Step, result: Result) -> Result:
    if not isinstance(step, Command):
        return result
    pattern = next((kept for words, kept in _KEPT_PARTS.items() if step.argv[: len(words)] == words), None)
    if pattern is None or (pattern == _WHOLE and not result.ok):
        return replace(result, text="")
    return replace(result, text="\n".join(re.findall(pattern, result.text, re.MULTILINE)))


class _ReplayedTarget:
    def __init__(self, snapshot: Snapshot, address: str) -> None:
        self.address, self.access, self.python = address, snapshot.access, snapshot.python
        self.android, self.emulated = snapshot.android, snapshot.emulated
        self._snapshot = snapshot
        self._times_asked: Counter[str] = Counter()

    def __getattr__(self, name: str) -> NoReturn:
        raise DeviceError(
            f"{self.address} is a saved report, which only `doctor` and `inspect` can use. "
            "`inspect --save FILE` makes an emulated device of it"
        )

    def scan(self, patterns: Sequence[str]) -> Nodes:
        nodes = self._snapshot.nodes
        wanted = {path for pattern in patterns for path in matching(pattern, nodes)}
        return {path: text for path, text in nodes.items() if path in wanted}  # in the device's own order

    def apply(self, steps: Sequence[Step]) -> list[Result]:
        return [self._answer(step) for step in steps]

    def _answer(self, step: Step) -> Result:
        """The last answer stands for any later one. What was never asked has failed."""
        key = describe(step)
        if answers := self._snapshot.answers.get(key):
            self._times_asked[key] += 1
            return answers[min(self._times_asked[key], len(answers)) - 1]
        text = self._snapshot.nodes.get(step.path) if isinstance(step, Read) else None
        return Result(bool(text), text or "")

    def load_record(self, layer: Layer) -> str:
        return self._snapshot.records.get(layer, "")

    def sleep(self, seconds: float) -> None:
        pass

    def close(self) -> None:
        pass


def replayed(snapshot: Snapshot, address: str) -> Target:
    """A target that can be looked at. Whatever would change it or run on it raises DeviceError."""
    return cast(Target, _ReplayedTarget(snapshot, address))
