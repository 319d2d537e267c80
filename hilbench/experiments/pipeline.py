"""Pipeline: end-to-end latency, throughput, and the stage that limits it."""

from collections.abc import Iterator, Sequence

from hilbench.experiments.common import about, grouped
from hilbench.inputs.units import format_ms
from hilbench.results.records import Answer, CaseResult, Chart, Series
from hilbench.scenario.experiment import Experiment

CLEARLY_SLOWER = 1.1


def answers(experiment: Experiment, cases: Sequence[CaseResult]) -> Iterator[Answer]:
    for name, modes in grouped([case for case in cases if case.streams], "pipeline").items():
        by_mode = {case.settings["pipeline"]: case for case in modes}
        stages = {
            mode: {stage.name: stage.latency_ms.mean or 0.0 for stage in case.streams[1:]}
            for mode, case in by_mode.items()
        }
        # Overlapped, a stage's time also holds its wait for a unit that it shares.
        means = stages.get("series") or stages["overlapped"]
        slowest, second = sorted(means, key=means.__getitem__, reverse=True)[:2]
        limiting = slowest if means[slowest] > CLEARLY_SLOWER * means[second] else None
        figures = [
            f"{'In series' if mode == 'series' else 'Overlapped'}: {format_ms(case.latency_ms.p50)} ms end to end "
            f"(P99 {format_ms(case.latency_ms.p99)}) and {case.throughput_per_s or 0:.1f} a second."
            for mode, case in by_mode.items()
        ]
        advice = (
            f"The limiting stage is {slowest}, at {format_ms(means[slowest])} ms against "
            f"{format_ms(means[second])} for {second}: speed that up first."
            if limiting
            else f"No one stage limits it: {slowest} and {second} take about as long."
        )
        bars = [
            Series(name=mode, x=list(times), y=list(times.values()), style="bars")
            for mode, times in stages.items()
        ]
        yield Answer(
            experiment="pipeline",
            sentence=about(name, " ".join([*figures, advice])),
            cases=[case.id for case in modes],
            evidence={
                "limiting_stage": limiting,
                "stage_mean_ms": stages,
                "p50_ms": {mode: case.latency_ms.p50 for mode, case in by_mode.items()},
                "per_s": {mode: case.throughput_per_s for mode, case in by_mode.items()},
            },
            charts=[Chart(title="Time in each stage", x_label="stage", y_label="ms", series=bars)],
        )
