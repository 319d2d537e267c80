"""What a comparison comes to, of separate runs or of pairs: each case's verdict, the notes and the exit code."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from hilbench.comparison.change import RISK, FigureChange, Verdict
from hilbench.comparison.differences import Difference
from hilbench.comparison.estimates import REPETITIONS, Method
from hilbench.comparison.undecided import Remedy
from hilbench.errors import ExitCode, worst
from hilbench.results.figures import by_stream, observed
from hilbench.results.folder import Run
from hilbench.results.labels import case_labels, listed, why_unmeasured, with_stream
from hilbench.results.records import FORMAT, CaseResult
from hilbench.results.samples import was_measured

# These come from the software under test, so they explain a slowdown and do not excuse it.
_OWN_FAULTS = {"fallback", "wrong-output"}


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
    remedy: Remedy | None = None  # where more rounds could decide it
    max_regression_pct: float | None = None

    @property
    def ruled_out_pct(self) -> float | None:
        """Any slowdown above this is ruled out, in the deciding figure and in each that is worse."""
        ends = [
            change.ruled_out_pct
            for at, change in enumerate(self.changes.values())
            if at == 0 or change.verdict == "worse"
        ]
        return None if None in ends else max((end for end in ends if end is not None), default=None)

    @property
    def is_tolerated(self) -> bool:
        """It passes only because a regression above the limit is ruled out."""
        limit, most = self.max_regression_pct, self.ruled_out_pct
        would_stop = self.verdict in ("worse", "not-enough-data")
        return would_stop and limit is not None and most is not None and most <= limit

    @property
    def is_regression(self) -> bool:
        """With a limit, a slowdown must also be above that."""
        worse = [change for change in self.changes.values() if change.verdict == "worse"]
        return any(change.slowdown_pct > (self.max_regression_pct or 0) for change in worse)

    @property
    def is_undecided(self) -> bool:
        return self.verdict in ("worse", "not-enough-data") and not (self.is_tolerated or self.is_regression)

    @property
    def verdict_words(self) -> list[str]:
        more = {"tolerated": self.is_tolerated, "suspect": self.doubts}
        return [self.verdict.replace("-", " "), *(word for word, applies in more.items() if applies)]

    def exit_code(self, allow_suspect: bool) -> ExitCode:
        doubts = {} if allow_suspect else self.doubts
        excused = bool(doubts) and not can_regress(self.baseline, self.candidate)
        if self.verdict == "failed" or (self.is_regression and not excused):
            return ExitCode.FAILED
        return ExitCode.INCONCLUSIVE if doubts or self.is_undecided else ExitCode.OK

    def as_json(self) -> dict[str, Any]:
        sides = {"baseline": self.baseline, "candidate": self.candidate}
        return {
            **_identity(self.candidate),
            "stream": self.stream,
            "verdict": self.verdict,
            "reason": self.reason,
            "ruled_out_pct": self.ruled_out_pct,
            "tolerated": self.is_tolerated,
            "limited_by": self.remedy and self.remedy.limited_by,
            "rounds_needed": self.remedy and self.remedy.rounds,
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
    max_regression_pct: float | None = None

    @property
    def title(self) -> str:
        return f"{self.candidate.path} against the baseline {self.baseline.path}"

    @property
    def subjects(self) -> list[CaseResult]:
        """What each of `cases` is named after."""
        return [case.candidate for case in self.cases]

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
        labels = case_labels(self.subjects)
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
                "Finish it with `--resume`, or merge its missing shards."
            )
        if not self.cases:
            notes.append(
                "No case matches by name, parameters and device. `--by-params` matches by parameters alone."
            )
        if "blocks" in methods:
            notes.append(
                "One or two rounds tell little or nothing of the variation between launches. "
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
            "max_regression_pct": self.max_regression_pct,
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


def can_regress(baseline: CaseResult, candidate: CaseResult) -> bool:
    """Whether a slowdown counts: heat and the like may explain a suspect case's numbers."""
    codes = _suspect_codes(candidate)
    is_own_fault = candidate.status == "suspect" and bool(codes) and _OWN_FAULTS.issuperset(codes)
    return baseline.status == "valid" and (candidate.status == "valid" or is_own_fault)


def _suspect_codes(case: CaseResult) -> list[str]:
    return list(dict.fromkeys(item.code for item in case.findings if item.severity == "suspect"))


def doubts_of(old: CaseResult, new: CaseResult) -> dict[str, list[str]]:
    cases = {"candidate": new, "baseline": old}
    return {side: _suspect_codes(c) or ["suspect"] for side, c in cases.items() if c.status == "suspect"}


def unmeasured(old: CaseResult, new: CaseResult) -> CaseComparison | None:
    """The outcome where a side failed or was skipped."""
    for side, case in {"candidate": new, "baseline": old}.items():
        if not was_measured(case):
            unjudged = new.status == "failed" or old.status == new.status
            cause = why_unmeasured(case)
            reason = f"the {side} {'failed' if case.status == 'failed' else 'was skipped'}. {cause}".strip()
            verdict: Any = new.status if unjudged else "not-enough-data"
            return CaseComparison(old, new, None, verdict, reason, [], doubts_of(old, new))
    return None


def _identity(case: CaseResult) -> dict[str, Any]:
    return {"name": case.name, "params": case.params, "device": case.device.model_dump(mode="json")}
