"""For each device, driver, model and precision: which backends are safe, and which of those is fastest."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from hilbench.analysis.plausibility import asks_for_cpu
from hilbench.comparison.differences import device_facts, file_name
from hilbench.comparison.matching import params_key
from hilbench.inputs.units import format_shape
from hilbench.results.folder import Run
from hilbench.results.records import FORMAT, CaseResult

Ruling = Literal["allow", "unchecked", "undecided", "deny"]  # best first

# These are the backend's doing. Heat or a lock that slipped says nothing about it.
_FAULTS = ("workload-failed", "wrong-output", "fallback", "implausibly-fast")
_ABSENT = "backend-absent"


@dataclass(frozen=True)
class Deployment:
    """What an app can find out about where it runs, and what it wants to run there."""

    device_model: str | None
    soc: str | None
    build: str | None
    gpu_driver_version: str | None
    npu_driver_version: str | None
    emulated: bool
    model: str
    model_sha256: str | None
    precision: str | None
    batch: int | None
    shape: tuple[int, ...] | str | None  # sizes by name are text
    address: str | None  # only for a device that does not say what it is


@dataclass(frozen=True)
class BackendRuling:
    runtime: str | None
    backend: str
    accelerator: str | None
    threads: int | None
    latency_ms: float | None
    ruling: Ruling
    reason: str | None

    @property
    def name(self) -> str:
        return self.backend + (f"/{self.accelerator}" if self.accelerator else "")


@dataclass(frozen=True)
class Cell:
    """`backends` has the allowed ones first, the fastest leading."""

    deployment: Deployment
    backends: Sequence[BackendRuling]

    @property
    def best(self) -> BackendRuling | None:
        return self.backends[0] if self.backends[0].ruling == "allow" else None


@dataclass(frozen=True)
class Matrix:
    cells: Sequence[Cell]

    def as_json(self) -> dict[str, Any]:
        """The allow and deny list. It names no serial, path or host."""

        def entry(backend: BackendRuling) -> dict[str, Any]:
            return {name: value for name, value in asdict(backend).items() if name != "ruling"}

        lists = {"allow": ("allow",), "deny": ("deny",), "undecided": ("unchecked", "undecided")}
        rules = [
            {name: value for name, value in asdict(cell.deployment).items() if name != "address"}
            | {"best": cell.best and entry(cell.best)}
            | {
                name: [entry(b) for b in cell.backends if b.ruling in rulings]
                for name, rulings in lists.items()
            }
            for cell in self.cells
        ]
        return {
            "format": FORMAT,
            "emulated": any(cell.deployment.emulated for cell in self.cells),
            "rules": rules,
        }


def matrix_of(runs: Sequence[Run], allow_unchecked: bool = False) -> Matrix:
    """`runs` come oldest first, and a case's latest result replaces its earlier ones on the same driver."""
    latest: dict[tuple[Deployment, object, object], CaseResult] = {}
    for run in runs:
        for case in (case for case in run.cases if case.workload.get("model") and not case.streams):
            key = _deployment(run, case), _identity(case), (case.name, params_key(case), case.device.address)
            # A skipped case says nothing of its backend, unless that was there once and has gone.
            if case.status != "skipped" or (key in latest and _is_absent(case)):
                latest[key] = case
    grouped: dict[Deployment, dict[object, list[BackendRuling]]] = defaultdict(lambda: defaultdict(list))
    for (deployment, identity, _), case in latest.items():
        grouped[deployment][identity].append(_backend(case, allow_unchecked))
    return Matrix(
        [
            Cell(deployment, sorted(map(_agreed, backends.values()), key=_rank))
            for deployment, backends in grouped.items()
        ]
    )


def _deployment(run: Run, case: CaseResult) -> Deployment:
    device, facts, workload = case.device, device_facts(run, case), case.workload
    shape = workload.get("shape")
    return Deployment(
        device.model,
        device.soc,
        facts.get("build"),
        facts.get("gpu_driver_version"),
        facts.get("npu_driver_version"),
        device.emulated,
        file_name(workload["model"]),
        case.software.get("model_sha256"),
        workload.get("precision"),
        workload.get("batch"),
        format_shape(shape) if isinstance(shape, dict) else tuple(shape or ()) or None,
        None if device.model or device.soc else device.address,
    )


def _identity(case: CaseResult) -> tuple[str | None, str, str | None]:
    workload = case.workload
    accelerator = workload.get("accelerator") or (
        workload.get("delegate") and file_name(workload["delegate"])
    )
    backend = workload.get("backend") or ("cpu" if asks_for_cpu(case) else "default")
    return workload.get("runtime"), backend, accelerator or None


def _is_absent(case: CaseResult) -> bool:
    return any(item.code == _ABSENT for item in case.findings)


def _backend(case: CaseResult, allow_unchecked: bool) -> BackendRuling:
    workload, latency_ms = case.workload, case.service_ms.typical
    against = [item for item in case.findings if item.severity != "note"]
    is_reference = asks_for_cpu(case) and workload.get("precision") in (None, "fp32")
    ruling: Ruling = "allow"
    reason = None
    if faults := [item.code for item in against if item.code in _FAULTS]:
        ruling, reason = "deny", faults[0]
    elif _is_absent(case):
        ruling, reason = "undecided", _ABSENT
    elif case.status != "valid" or latency_ms is None:
        ruling, reason = "undecided", against[0].code if against else "no-samples"
    elif case.accuracy is None and not is_reference:
        ruling, reason = "allow" if allow_unchecked else "unchecked", "outputs-unchecked"
    return BackendRuling(*_identity(case), workload.get("threads"), latency_ms, ruling, reason)


def _rank(backend: BackendRuling) -> tuple[int, float]:
    return get_args(Ruling).index(backend.ruling), backend.latency_ms or 0.0


def _agreed(results: Sequence[BackendRuling]) -> BackendRuling:
    """One fault among a backend's cases denies it. Otherwise its best case speaks for it."""
    return next((result for result in results if result.ruling == "deny"), min(results, key=_rank))
