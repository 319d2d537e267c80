"""A piece of advice, and what the rules that give it may look at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from hilbench.comparison.differences import device_facts
from hilbench.explanation.breakdown import Breakdown, typical_ms
from hilbench.explanation.peers import Peer
from hilbench.inputs.units import format_ms
from hilbench.results.folder import Run
from hilbench.results.records import CaseResult

if TYPE_CHECKING:
    from hilbench.model.compute import Compute

MIN_GAIN = 0.03  # of a call

# Where a gain comes from: another case, this case's own figures, all of the time that is lost, what the change
# saved on other networks, or the calibrated scheduler model.
Basis = Literal["measured", "estimated", "bound", "typical", "model"]


@dataclass(frozen=True)
class Advice:
    """`settings` are the scenario's dotted keys that try it. `gain` is the share of `figure` that it should save.

    `needs` says what has to be done besides.
    """

    code: str
    change: str
    evidence: str
    gain: float | None
    basis: Basis
    settings: Mapping[str, Any]
    figure: Literal["p50", "mean"] = "p50"
    needs: str | None = None

    def gain_ms(self, case: CaseResult) -> float | None:
        before_ms = case.latency_ms.mean if self.figure == "mean" else typical_ms(case)
        return None if self.gain is None or before_ms is None else self.gain * before_ms


@dataclass(frozen=True)
class Situation:
    """A timed case. Of several streams, the advice is for the first, whose figures the case has."""

    run: Run
    case: CaseResult
    breakdown: Breakdown
    peers: Sequence[Peer] = field(default_factory=list)
    compute: "Compute | None" = None

    @cached_property
    def streams(self) -> Mapping[str, Any]:
        """Those that ran."""
        streams, alone = self.case.settings.get("streams", {}), self.case.settings.get("alone")
        return {name: stream for name, stream in streams.items() if alone in (None, name)}

    @property
    def stream(self) -> str | None:
        return next(iter(self.streams), None)

    @property
    def workload(self) -> Mapping[str, Any]:
        return self.section("workload", self.stream)

    @property
    def qos(self) -> Mapping[str, Any]:
        return self.section("qos", self.stream)

    @property
    def device(self) -> Mapping[str, Any]:
        return device_facts(self.run, self.case)

    def section(self, name: str, stream: str | None) -> dict[str, Any]:
        """A stream's own settings lie over the case's."""
        stored: Mapping[str, Any] = self.case.settings
        own = self.streams[stream].get(name, {}) if stream else stored.get(name, {})
        shared = stored.get(name, {}) if name == "qos" else {}
        return {
            key: value for part in (shared, own) for key, value in part.items() if value not in (None, [])
        }

    def dotted(self, section: str, **values: Any) -> dict[str, Any]:
        """The dotted keys that give the timed workload these values."""
        prefix = f"streams.{self.stream}." if self.stream else ""
        return {f"{prefix}{section}.{key}": value for key, value in values.items()}

    def with_model(self, model: object) -> dict[str, Any]:
        """Without the keys that describe the present file."""
        stale = {key: None for key in ("sha256", "precision") if key in self.workload}
        return self.dotted("workload", model=str(model), **stale)

    def with_edited_model(self) -> dict[str, Any]:
        """The lines that will name a file which is yet to be made. As they stand, they measure this one again."""
        if self.case.device.is_imported or not (model := self.workload.get("model")):
            return {}
        return self.dotted("workload", model=model, **({"sha256": None} if "sha256" in self.workload else {}))

    def with_backend(self, backend: str) -> dict[str, Any]:
        """Without the keys that tune the present one."""
        its_own: dict[str, Any] = dict.fromkeys(
            ("accelerator", "delegate", "performance_profile", "priority")
        )
        its_own |= {"precision": None, "options": {}, "cache": False}
        stale = {key: value for key, value in its_own.items() if self.workload.get(key)}
        return self.dotted("workload", backend=backend, **stale)

    def times_against(self, peer: Peer) -> str:
        return f"{format_ms(typical_ms(peer.case))} ms, against {format_ms(typical_ms(self.case))} ms"
