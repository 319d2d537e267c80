"""From the observations to a list of checks. Discovery runs here again, on the snapshot."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from hilbench.device.hardware import Hardware, discover
from hilbench.device.inspection import inspection
from hilbench.device.snapshot import Snapshot, replayed
from hilbench.doctor.observations import Observations, TrialOutcome
from hilbench.doctor.remedies import ANY_DEVICE, LINK_LOST, remedy
from hilbench.errors import ExitCode
from hilbench.results.labels import counted, listed
from hilbench.results.records import Record
from hilbench.results.telemetry import ColumnKind, column_named
from hilbench.scenario.settings import Conditions

CheckStatus = Literal["ok", "limited", "unavailable", "skipped", "failed"]

# When one of these fails, later failures are likely to follow from it.
_FOUNDATIONS = ("files", "runner")
_KEY_TRIED_BY = {"trace": "trace: true", "scheduling": "nice: -10"}
_OF_RAILS = (ColumnKind.RAIL, ColumnKind.RAIL_VOLTAGE, ColumnKind.RAIL_CURRENT)
_LIMITS = ("not-applied", "not-held", "lock-not-held", "fallback", "simulated")
_FAULTS = ("wrong-output", "no-samples", "missing-samples")
# `run MODEL` skips a backend that does not come up. These are no mere absence.
_BREAKDOWN = re.compile(
    r"was killed|gave no (result|answer)|library cannot be loaded|damaged|exit status 1[2-5]\d"
    r"|a working \S+ on the device|Permission denied"
)


class CheckResult(Record):
    name: str
    status: CheckStatus
    detail: str
    advice: str = ""


class Diagnosis(Record):
    checks: list[CheckResult]
    advice: list[str] = Field(default_factory=list)  # on how to see or control more, as `inspect` gives it
    device: dict[str, Any] | None = None  # as `inspect --json` has it


def diagnose(seen: Observations, address: str | None = None) -> Diagnosis:
    """`address` is for the commands that it advises, as the user would type it."""
    checks: list[CheckResult] = []
    facts = None
    # When an error is followed by an unreachable device, both are the link's.
    pairs = itertools.pairwise(seen.trials.items())
    cut_off = {
        name for (name, one), (_, then) in pairs if (one.ending, then.ending) == ("error", "unreachable")
    }
    for name, trial in seen.trials.items():
        # A fault of discovery's own shows again here, until it is mended.
        if name == "discovery" and trial.ending in ("done", "bug") and seen.snapshot:
            try:
                facts, found = _discovered(seen.snapshot)
            except Exception as error:
                trial = TrialOutcome.of_error(error)
            else:
                checks += found
                continue
        status, detail = _judged(name, trial)
        advice = "" if status == "ok" else remedy(seen, trial, detail, status == "failed")
        cause = next((c.name for c in checks if c.status == "failed" and c.name in _FOUNDATIONS), None)
        if name in cut_off:
            advice = LINK_LOST
        elif cause and status == "failed" and name not in _FOUNDATIONS and trial.ending != "unreachable":
            advice = f"Mend `{cause}` first, since this may follow from it."
        advice = advice.replace(f"-d {ANY_DEVICE}", f"-d {address or ANY_DEVICE}")
        checks.append(CheckResult(name=name, status=status, detail=detail, advice=advice))
    # What was just seen not to work is no advice.
    lacking = [check.name for check in checks if check.status not in ("ok", "skipped")]
    futile = [_KEY_TRIED_BY[name] for name in lacking if name in _KEY_TRIED_BY]
    general = [each for each in (facts["advice"] if facts else ()) if not any(key in each for key in futile)]
    return Diagnosis(checks=checks, advice=general, device=facts)


def exit_code(seen: Observations, diagnosis: Diagnosis) -> ExitCode:
    endings = {trial.ending for trial in seen.trials.values()}
    if "interrupted" in endings:
        return ExitCode.INTERRUPTED
    if endings & {"unreachable", "busy"}:
        return ExitCode.DEVICE
    if any(check.status == "failed" for check in diagnosis.checks):
        return ExitCode.FAILED
    return ExitCode.INCONCLUSIVE if "out-of-time" in endings else ExitCode.OK


def _judged(name: str, trial: TrialOutcome) -> tuple[CheckStatus, str]:
    def messages(*codes: str) -> list[str]:
        return [item.message for item in trial.findings if item.code in codes]

    backend = name.partition(" ")[2]  # as in `litert gpu`
    if trial.ending in ("skipped", "not-downloaded", "interrupted", "out-of-time"):
        return "skipped", trial.text
    if trial.ending == "unavailable":
        return "failed" if backend and _BREAKDOWN.search(trial.text) else "unavailable", trial.text
    if trial.ending != "done":
        return "failed", trial.text
    if absences := messages("backend-absent"):
        is_broken = backend == "cpu" or _BREAKDOWN.search(absences[0])  # every device has a CPU
        return "failed" if is_broken else "unavailable", re.sub(r"^\w+ was skipped: ", "", absences[0])
    faults = [item.message for item in trial.findings if item.severity == "failed"] + messages(*_FAULTS)
    limits = messages(*_LIMITS)
    if name == "lock":
        # Root is refused a lock only if something is wrong. The shell user may be refused any setting.
        faults += messages("not-applied")
        limits += [message for message in messages("unverified") if "frequency" in message]
    if faults:
        return "failed", " ".join(faults)
    return ("limited", " ".join(limits)) if limits else ("ok", trial.text)


def _discovered(snapshot: Snapshot) -> tuple[dict[str, Any], list[CheckResult]]:
    target = replayed(snapshot, ANY_DEVICE)
    hardware = discover(target, snapshot.named)
    facts = inspection(target, hardware)
    return facts, [_clocks(facts), _sensors(hardware), _energy(hardware), *_readiness(hardware, facts)]


def _clocks(facts: dict[str, Any]) -> CheckResult:
    clocks = [clock for clock in facts["clocks"] if clock["kind"] != "other"]
    readable = [clock["name"] for clock in clocks if clock["freq_hz"] is not None]
    unreadable = [clock["name"] for clock in clocks if clock["freq_hz"] is None]
    if not any(clock["kind"] == "gpu" for clock in clocks):
        unreadable.append("a GPU")
    if not readable:
        detail = "no frequency can be read, so a run cannot tell whether they held"
        return CheckResult(name="clocks", status="unavailable", detail=detail)
    detail = f"{', '.join(readable)} can be read"
    if unreadable:
        detail += f", but not {' or '.join(unreadable)}"
    return CheckResult(name="clocks", status="limited" if unreadable else "ok", detail=detail)


def _sensors(hardware: Hardware) -> CheckResult:
    denied = [path for path, text in hardware.nodes.items() if path.endswith("/temp") and text is None]
    note = f"; {counted(len(denied), 'zone')} cannot be read" if denied else ""
    if not hardware.sensors:
        return CheckResult(name="sensors", status="unavailable", detail=f"no temperature can be read{note}")
    sources = Counter(sensor.source for sensor in hardware.sensors)
    roles = dict.fromkeys(sensor.role for sensor in hardware.sensors)
    found = " and ".join(f"{count} from {source}" for source, count in sources.items())
    detail = f"{found}: {', '.join(roles)}{note}"
    if roles.keys() & {"skin", "battery"}:
        return CheckResult(name="sensors", status="ok", detail=detail)
    detail += ". Without the skin's or the battery's, a run does not wait for the device to cool"
    return CheckResult(name="sensors", status="limited", detail=detail)


def _energy(hardware: Hardware) -> CheckResult:
    columns = [column_named(probe.name) for probe in hardware.probes()]
    if rails := list(dict.fromkeys(column.source for column in columns if column.kind in _OF_RAILS)):
        return CheckResult(name="energy", status="ok", detail=f"from the rails {listed(rails)}")
    if any(column.kind is ColumnKind.CURRENT for column in columns):
        return CheckResult(name="energy", status="ok", detail="from the battery's current")
    return CheckResult(name="energy", status="unavailable", detail="no current or power rail can be read")


def _readiness(hardware: Hardware, facts: dict[str, Any]) -> Iterator[CheckResult]:
    """Only if a run would not start at once."""
    limits, level = Conditions(), facts["battery"]["level_pct"]
    if level is not None and limits.min_battery and level < limits.min_battery:
        detail = f"it is at {level:.0f}%, and a run refuses to start under {limits.min_battery:g}%"
        yield CheckResult(name="battery", status="limited", detail=detail, advice="Charge the device.")
    by_role = ([s.celsius for s in hardware.sensors if s.role == role] for role in ("skin", "battery"))
    skin_c = max(next(filter(None, by_role), [0.0]))
    if limits.max_skin and skin_c >= limits.max_skin:
        detail = f"it is at {skin_c:.1f} C, and a run waits until it is under {limits.max_skin:g} C"
        advice = "Let the device cool, or raise `conditions.max_skin`."
        yield CheckResult(name="heat", status="limited", detail=detail, advice=advice)
