"""Temperature zones: how much does the frame rate depend on the surroundings?"""

from collections.abc import Iterator, Sequence

from hilbench.experiments.common import about, grouped, has_finding
from hilbench.results.records import Answer, CaseResult, Chart, Series
from hilbench.scenario.experiment import Experiment


def answers(experiment: Experiment, cases: Sequence[CaseResult]) -> Iterator[Answer]:
    for name, zones in grouped(cases, "conditions.ambient").items():
        rates = {
            case.conditions["ambient_c"]: _decode_per_s(case) or case.throughput_per_s or 0.0
            for case in zones
        }
        rate, things = ("decode rate", "tokens") if _decode_per_s(zones[0]) else ("frame rate", "calls")
        ids = [case.id for case in zones]
        if len(rates) < 2:
            yield Answer(
                experiment="zones",
                sentence=about(name, "Only one zone was measured, so there is no spread."),
                inconclusive=True,
                cases=ids,
            )
            continue
        best, worst = (pick(rates, key=rates.__getitem__) for pick in (max, min))
        spread_pct = 100 * (1 - rates[worst] / rates[best])
        passed = spread_pct <= experiment.max_spread
        throttled = [case.conditions["ambient_c"] for case in zones if has_finding(case, "throttled")]
        sentence = (
            f"The {rate} spreads by {spread_pct:.1f}%, {'within' if passed else 'over'} the limit of "
            f"{experiment.max_spread:g}%: {rates[best]:.1f} a second at {best:g} C and "
            f"{rates[worst]:.1f} at {worst:g} C."
        )
        if not passed and throttled:
            advice = f"; pace it at {rates[worst]:.0f} a second or less" if things == "calls" else ""
            sentence += f" It throttles from {min(throttled):g} C{advice}."
        bars = Series(
            name=rate, x=[f"{celsius:g} C" for celsius in rates], y=list(rates.values()), style="bars"
        )
        limit = {"limit": rates[best] * (1 - experiment.max_spread / 100)}
        yield Answer(
            experiment="zones",
            sentence=about(name, sentence),
            passed=passed,
            cases=ids,
            evidence={
                "spread_pct": spread_pct,
                "per_s": {f"{c:g}": rate for c, rate in rates.items()},
                "throttled_at_c": throttled,
            },
            charts=[
                Chart(
                    title=f"{rate.capitalize()} by ambient",
                    x_label="ambient",
                    y_label=f"{things} a second",
                    series=[bars],
                    y_marks=limit,
                )
            ],
        )


def _decode_per_s(case: CaseResult) -> float | None:
    return case.tokens.decode_per_s if case.tokens and not case.streams else None
