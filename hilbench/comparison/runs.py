"""A candidate run against a baseline."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from hilbench.comparison.change import (
    MIN_EFFECT_PCT,
    RISK,
    FigureChange,
    Verdict,
    changes,
    check_min_effect,
    overall,
)
from hilbench.comparison.differences import Difference, circumstances, differences
from hilbench.comparison.estimates import REPETITIONS, Method, Side, read_sides
from hilbench.comparison.matching import match
from hilbench.errors import ExitCode, InputError, worst
from hilbench.results.figures import by_stream, observed
from hilbench.results.folder import Run
from hilbench.results.labels import case_labels, listed, why_unmeasured, with_stream
from hilbench.results.records import FORMAT, CaseResult
from hilbench.results.samples import was_measured

# These come from the software under test, so they explain a slowdown and do not excuse it.
_OWN_FAULTS = {"fallback", "wrong-output"}
_NOTHING = Side("summary", None, {})


@dataclass(frozen=True)
class CaseComparison:
    """A matched case, or one stream of it. `doubts` has each side's findings that make it suspect."""

    baseline: CaseResult
    candidate: CaseResult
    stream: str | None
    verdict: Verdict | Literal["failed", "skipped"]
    reason: str | None
    differences: Sequence[Difference]
    doubts: Mapping[str, Sequence[str]]
    changes: Mapping[str, FigureChange] = field(default_factory=dict)
    methods: Sequence[Method] = ()

    @property
    def verdict_words(self) -> list[str]:
        return [self.verdict.replace("-", " "), *(["suspect"] if self.doubts else [])]

    def exit_code(self, allow_suspect: bool) -> ExitCode:
        doubts = {} if allow_suspect else self.doubts
        excused = bool(doubts) and not can_regress(self.baseline, self.candidate)
        if self.verdict == "failed" or (self.verdict == "worse" and not excused):
            return ExitCode.FAILED
        return ExitCode.INCONCLUSIVE if doubts or self.verdict == "not-enough-data" else ExitCode.OK

    def as_json(self) -> dict[str, Any]:
        sides = {"baseline": self.baseline, "candidate": self.candidate}
        return {
            **_identity(self.candidate),
            "stream": self.stream,
            "verdict": self.verdict,
            "reason": self.reason,
            "changes": {name: change.as_json() for name, change in self.changes.items()},
            "differences": [asdict(difference) for difference in self.differences],
            **{
                name: {
                    "id": case.id,
                    "status": case.status,
                    "suspect": list(self.doubts.get(name, ())),
                    "resampled": method,
                    "figures": observed(dict(by_stream(case)).get(self.stream, case)),
                }
                for (name, case), method in zip(sides.items(), self.methods or (None, None), strict=True)
            },
        }


@dataclass(frozen=True)
class Comparison:
    baseline: Run
    candidate: Run
    cases: Sequence[CaseComparison]
    only_in_baseline: Sequence[CaseResult]
    only_in_candidate: Sequence[CaseResult]
    min_effect_pct: float
    allow_suspect: bool
    lost_from_baseline: Sequence[CaseResult] = ()  # those of `only_in_candidate` that are not new

    @property
    def emulated(self) -> bool:
        return any(case.device.emulated for case in (*self.baseline.cases, *self.candidate.cases))

    @property
    def exit_code(self) -> ExitCode:
        codes = [case.exit_code(self.allow_suspect) for case in self.cases]
        if (
            self.candidate.gaps
            or self.baseline.damaged
            or self.lost_from_baseline
            or all(case.verdict == "skipped" for case in self.cases)
        ):
            codes.append(ExitCode.INCONCLUSIVE)
        return worst(codes)

    @property
    def verdict(self) -> str:
        return {ExitCode.OK: "pass", ExitCode.FAILED: "regression"}.get(self.exit_code, "inconclusive")

    @property
    def tally(self) -> str:
        counts = Counter(", ".join(case.verdict_words) for case in self.cases)
        return "; ".join(f"{count} {words}" for words, count in counts.most_common()) or "nothing matched"

    @property
    def labelled(self) -> list[tuple[str, CaseComparison]]:
        labels = case_labels([case.candidate for case in self.cases])
        return [
            (with_stream(label, case.stream), case) for label, case in zip(labels, self.cases, strict=True)
        ]

    @property
    def notes(self) -> list[str]:
        """The limits of what was shown."""
        methods = {method for case in self.cases for method in case.methods}
        notes = [f"The candidate is incomplete. {gap}" for gap in self.candidate.gaps]
        notes += [f"A case of the baseline is left out: {cause}." for cause in self.baseline.damaged.values()]
        if lost := self.lost_from_baseline:
            notes.append(
                f"The baseline is incomplete, so nothing judges {listed(case_labels(lost), 5)}. "
                "Finish it with `run --resume`, or merge its missing shards."
            )
        if not self.cases:
            notes.append(
                "No case matches by name, parameters and device. `--by-params` matches by parameters alone."
            )
        if "blocks" in methods:
            notes.append(
                "Blocks of consecutive calls were resampled, which misses variation between launches. "
                "Measure both runs in three rounds or more."
            )
        if any(change.figure.stdev for case in self.cases for change in case.changes.values()):
            notes.append(
                "Where calls are too few, the program's own mean and deviation decide, which misses variation "
                f"between launches. A log that gives no count is taken to have {REPETITIONS} repetitions."
            )
        elif "summary" in methods:
            notes.append("Where a program gives no samples, an interval spans its minimum and maximum.")
        if not self.allow_suspect and any(case.doubts for case in self.cases):
            notes.append(
                "Suspect cases cannot pass. Measure them again, or judge them as they are with `--allow-suspect`."
            )
        return notes

    def as_json(self) -> dict[str, Any]:
        runs = {"baseline": self.baseline, "candidate": self.candidate}
        return {
            "format": FORMAT,
            "verdict": self.verdict,
            "emulated": self.emulated,
            "min_effect_pct": self.min_effect_pct,
            "confidence": 1 - RISK,
            **{
                side: {"name": run.manifest.name, "created": run.manifest.created, "folder": str(run.path)}
                for side, run in runs.items()
            },
            "cases": [case.as_json() for case in self.cases],
            "only_in_baseline": [_identity(case) for case in self.only_in_baseline],
            "only_in_candidate": [_identity(case) for case in self.only_in_candidate],
            "notes": self.notes,
        }


def check_comparable(baseline: Run, emulated: bool, allow_emulated: bool = False) -> None:
    """Refuse a baseline that says nothing about a device of this kind, before anything is measured."""
    if not baseline.cases:
        causes = [f"{baseline.path} has no finished case to compare with", *baseline.damaged.values()]
        raise InputError("\n  ".join(causes))
    if not allow_emulated and all(case.device.emulated != emulated for case in baseline.cases):
        theirs, ours = ("real", "emulated") if emulated else ("emulated", "real")
        raise InputError(
            f"the baseline {baseline.path} is {theirs} and the candidate is {ours}, and emulated numbers say "
            "nothing about hardware. To compare them all the same, add --allow-emulated"
        )


def compare_runs(
    baseline: Run,
    candidate: Run,
    *,
    min_effect_pct: float = MIN_EFFECT_PCT,
    allow_emulated: bool = False,
    allow_suspect: bool = False,
    by_params: bool = False,
) -> Comparison:
    check_min_effect(min_effect_pct)
    kinds = {case.device.emulated for case in candidate.cases}
    if baseline.cases and len(kinds) == 1:
        check_comparable(baseline, next(iter(kinds)), allow_emulated)
    across_emulation = allow_emulated and len(kinds | {case.device.emulated for case in baseline.cases}) > 1
    pairs = match(baseline.cases, candidate.cases, across_emulation, by_params)
    among = sum(len(new.streams) or 1 for old, new in pairs if was_measured(old) and was_measured(new))
    old_ids, new_ids = {old.id for old, _ in pairs}, {new.id for _, new in pairs}
    unmatched = [case for case in candidate.cases if case.id not in new_ids]
    return Comparison(
        baseline,
        candidate,
        [row for old, new in pairs for row in _compare(baseline, old, candidate, new, min_effect_pct, among)],
        # A shard is set against its own part of the baseline.
        [case for case in baseline.cases if case.id not in old_ids and not candidate.manifest.shard],
        unmatched,
        min_effect_pct,
        allow_suspect,
        _lost_from(baseline, unmatched, by_params),
    )


def _lost_from(baseline: Run, unmatched: Sequence[CaseResult], by_params: bool) -> list[CaseResult]:
    """Those that the baseline was meant to hold. Of such a case only the id is left."""

    def likeness(case_id: str) -> str:
        """An id is the parameters' values, a digest of them and the name, and perhaps a dot and the device."""
        on_any_device = case_id.partition(".")[0]
        return on_any_device.rpartition("-")[0] if by_params else on_any_device

    if baseline.manifest.missing_shards:  # their cases are not listed, so any may be one
        return list(unmatched)
    unfinished = set(baseline.manifest.cases) - {case.id for case in baseline.cases}
    lost = set(map(likeness, unfinished))
    return [case for case in unmatched if likeness(case.id) in lost]


def can_regress(baseline: CaseResult, candidate: CaseResult) -> bool:
    """Whether a slowdown counts: heat and the like may explain a suspect case's numbers."""
    codes = _suspect_codes(candidate)
    is_own_fault = candidate.status == "suspect" and bool(codes) and _OWN_FAULTS.issuperset(codes)
    return baseline.status == "valid" and (candidate.status == "valid" or is_own_fault)


def _suspect_codes(case: CaseResult) -> list[str]:
    return list(dict.fromkeys(item.code for item in case.findings if item.severity == "suspect"))


def _compare(
    baseline: Run, old: CaseResult, candidate: Run, new: CaseResult, min_effect_pct: float, among: int
) -> Iterator[CaseComparison]:
    cases = {"candidate": new, "baseline": old}
    doubts = {side: _suspect_codes(c) or ["suspect"] for side, c in cases.items() if c.status == "suspect"}
    for side, case in cases.items():
        if not was_measured(case):
            unjudged = new.status == "failed" or old.status == new.status
            cause = why_unmeasured(case)
            reason = f"the {side} {'failed' if case.status == 'failed' else 'was skipped'}. {cause}".strip()
            verdict: Any = new.status if unjudged else "not-enough-data"
            yield CaseComparison(old, new, None, verdict, reason, [], doubts)
            return
    differing = differences(circumstances(baseline, old), circumstances(candidate, new))
    old_sides = read_sides(baseline, old)
    for stream, after in read_sides(candidate, new).items():
        before = old_sides.get(stream, _NOTHING)
        found = changes(before, after, min_effect_pct, among)
        methods = (before.method, after.method)
        yield CaseComparison(
            old, new, stream, overall(found), _reason(found, before, after), differing, doubts, found, methods
        )


def _reason(found: Mapping[str, FigureChange], before: Side, after: Side) -> str | None:
    if overall(found) != "not-enough-data":
        return None
    if not found:
        return "the two runs have no figure in common that can be judged."
    if None in next(iter(found.values())).interval_pct:
        return f"too few samples for an interval ({before.n or 'unknown'} and {after.n or 'unknown'})."
    return "the interval allows a change that matters. Measure more rounds, or raise `--min-effect`."


def _identity(case: CaseResult) -> dict[str, Any]:
    return {"name": case.name, "params": case.params, "device": case.device.model_dump(mode="json")}
