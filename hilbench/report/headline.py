"""A run in one line: its verdict, and how much of it rests on what was verified."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hilbench.analysis.expectations import exit_code
from hilbench.errors import ExitCode, worst
from hilbench.results.folder import Run
from hilbench.results.labels import counted
from hilbench.results.records import CaseResult, Check
from hilbench.results.samples import was_measured

_DISTURBANCES = ("busy-device", "contended")


@dataclass(frozen=True)
class Headline:
    verdict: str  # pass, failed or inconclusive, as the exit code has it
    reservation: str  # what keeps a pass from being a plain one
    outcome: str
    verified: str

    @property
    def word(self) -> str:
        return f"{self.verdict}, {self.reservation}" if self.reservation else self.verdict

    @property
    def tone(self) -> str:
        """The verdict whose colour it takes."""
        return "unverified" if self.reservation else self.verdict


def headline(run: Run) -> Headline:
    codes = [exit_code(run.cases, run.manifest.answers), *[ExitCode.INCONCLUSIVE] * bool(run.gaps)]
    verdict = {ExitCode.OK: "pass", ExitCode.FAILED: "failed"}.get(worst(codes), "inconclusive")
    measured = list(filter(was_measured, run.cases))
    checks: dict[str, list[Check]] = {
        "clocks": [case.checks.clocks for case in measured],
        "heat": [case.checks.heat for case in measured],
        # A plain command has no model to place.
        "placement": [
            case.checks.placement
            for case in measured
            if "model" in case.workload or case.checks.placement != "unobserved"
        ],
    }
    reservation = _reservation(checks, measured) if verdict == "pass" else ""
    return Headline(verdict, reservation, _outcome(run), " ".join(_verified(checks)))


def _reservation(checks: dict[str, list[Check]], measured: Sequence[CaseResult]) -> str:
    doubtful = [name for name in ("clocks", "heat") if set(checks[name]) - {"verified"}]
    reservations = ["unverified"] if len(doubtful) == 2 else [f"{name} unverified" for name in doubtful]
    # A scenario that allows a finding takes its advice away.
    if any(item.code in _DISTURBANCES and item.advice for case in measured for item in case.findings):
        reservations.append("on a busy device")
    return ", ".join(reservations)


def _verified(checks: dict[str, list[Check]]) -> Iterator[str]:
    for check, title in (("verified", "Verified"), ("violated", "Not held"), ("unobserved", "Not verified")):
        names = [
            name if own.count(check) == len(own) else f"{name} in {own.count(check)} of {len(own)} cases"
            for name, own in checks.items()
            if check in own
        ]
        if names:
            yield f"{title}: {', '.join(names)}."


def _outcome(run: Run) -> str:
    tallies: dict[str, Counter[str]] = {
        "case": Counter(case.status for case in run.cases),
        "expectation": Counter(result.verdict for case in run.cases for result in case.expectations),
        "limit": Counter(
            "passed" if answer.passed else "failed"
            for answer in run.manifest.answers
            if answer.passed is not None
        ),
    }
    sentences = [
        f"{counted(tally.total(), noun)}: {', '.join(f'{count} {word}' for word, count in tally.most_common())}."
        for noun, tally in tallies.items()
        if tally
    ]
    return " ".join(sentences) or "No case has finished."
