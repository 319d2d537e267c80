"""A candidate run against a baseline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hilbench.comparison.change import MIN_EFFECT_PCT, FigureChange, changes, check_min_effect, overall
from hilbench.comparison.differences import circumstances, differences
from hilbench.comparison.estimates import Side, read_sides
from hilbench.comparison.matching import match
from hilbench.comparison.undecided import Remedy, remedy, ruled_out
from hilbench.comparison.verdicts import CaseComparison, Comparison, doubts_of, unmeasured
from hilbench.errors import InputError
from hilbench.results.folder import Run
from hilbench.results.records import CaseResult
from hilbench.results.samples import was_measured

_NOTHING = Side("summary", None, {})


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
    max_regression_pct: float | None = None,
    among: int | None = None,
) -> Comparison:
    """`among` cases share the risk of a false alarm. By default they are those that are compared here."""
    check_min_effect(min_effect_pct, max_regression_pct)
    kinds = {case.device.emulated for case in candidate.cases}
    if baseline.cases and len(kinds) == 1:
        check_comparable(baseline, next(iter(kinds)), allow_emulated)
    across_emulation = allow_emulated and len(kinds | {case.device.emulated for case in baseline.cases}) > 1
    pairs = match(baseline.cases, candidate.cases, across_emulation, by_params)
    among = among or sum(
        len(new.streams) or 1 for old, new in pairs if was_measured(old) and was_measured(new)
    )
    limits = min_effect_pct, max_regression_pct, among
    old_ids, new_ids = {old.id for old, _ in pairs}, {new.id for _, new in pairs}
    unmatched = [case for case in candidate.cases if case.id not in new_ids]
    return Comparison(
        baseline,
        candidate,
        [row for old, new in pairs for row in _compare(baseline, old, candidate, new, *limits)],
        # A shard is set against its own part of the baseline.
        [case for case in baseline.cases if case.id not in old_ids and not candidate.manifest.shard],
        unmatched,
        min_effect_pct,
        allow_suspect,
        _lost_from(baseline, unmatched, by_params),
        max_regression_pct,
    )


def _lost_from(baseline: Run, unmatched: Sequence[CaseResult], by_params: bool) -> list[CaseResult]:
    """Those that the baseline was meant to hold. Of such a case only the id is left."""

    def matched_part(case_id: str) -> str:
        """An id is the parameters' values, a digest of them and the name, and perhaps a dot and the device."""
        on_any_device = case_id.partition(".")[0]
        return on_any_device.rpartition("-")[0] if by_params else on_any_device

    if baseline.manifest.missing_shards:  # their cases are not listed, so any may be one
        return list(unmatched)
    unfinished = set(baseline.manifest.cases) - {case.id for case in baseline.cases}
    lost = set(map(matched_part, unfinished))
    return [case for case in unmatched if matched_part(case.id) in lost]


def _compare(
    baseline: Run,
    old: CaseResult,
    candidate: Run,
    new: CaseResult,
    min_effect_pct: float,
    max_regression_pct: float | None,
    among: int,
) -> Iterator[CaseComparison]:
    if outcome := unmeasured(old, new):
        yield outcome
        return
    differing = differences(circumstances(baseline, old), circumstances(candidate, new))
    old_sides, doubts = read_sides(baseline, old), doubts_of(old, new)
    for stream, after in read_sides(candidate, new).items():
        before = old_sides.get(stream, _NOTHING)
        found = changes(before, after, min_effect_pct, among)
        methods = (before.method, after.method)
        row = CaseComparison(
            old,
            new,
            stream,
            overall(found),
            None,
            differing,
            doubts,
            found,
            methods,
            max_regression_pct=max_regression_pct,
        )
        if row.is_undecided:
            effect_pct = max_regression_pct or min_effect_pct
            advice = remedy(found, (before, after), (old.rounds, new.rounds), effect_pct, among)
            row = replace(row, remedy=advice, reason=_reason(found, before, after, advice))
        yield row


def _reason(found: Mapping[str, FigureChange], before: Side, after: Side, advice: Remedy | None) -> str:
    if not found:
        return "the two runs have no figure in common that can be judged."
    if None in next(iter(found.values())).interval_pct:
        counts = f"{before.n or 'unknown'} and {after.n or 'unknown'}"
        return f"too few samples for an interval ({counts}). {advice or ''}".strip()
    return f"{ruled_out(found)} {advice or ''}".strip()
