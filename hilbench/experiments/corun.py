"""Co-run: what does each stream lose beside the others, and what would the arbitration model expect?"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hilbench.experiments.common import about, grouped
from hilbench.inputs.units import format_ms, parse_seconds
from hilbench.model.measured import policy_of, priority_of
from hilbench.results.records import Answer, CaseResult, Chart, Latency, Series
from hilbench.scenario.experiment import Experiment

SLOWED = 1.1
MODELLED_JOBS = 20_000


def answers(experiment: Experiment, cases: Sequence[CaseResult]) -> Iterator[Answer]:
    leads: dict[str, tuple[CaseResult, float]] = {}
    for name, group in grouped(cases, "alone").items():
        alone = {case.params["alone"]: case for case in group if "alone" in case.params}
        for together in (case for case in group if case.streams):
            modelled = _modelled_p99(alone, (together.latency_ms.n or 1) / (together.throughput_per_s or 1.0))
            rows = {
                stream.name: _row(stream.latency_ms, alone[stream.name].latency_ms, modelled.get(stream.name))
                for stream in together.streams
                if stream.name in alone and stream.latency_ms.p99
            }
            if rows:
                leads[name] = together, together.latency_ms.p99 or 0.0
                yield Answer(
                    experiment="corun",
                    sentence=about(name, _sentence(rows)),
                    cases=[case.id for case in group],
                    evidence=rows,
                    charts=[_chart(rows)],
                )
    if len(leads) > 1:
        yield _best_arrangement(leads)


def _row(together: Latency, alone: Latency, modelled_p99: float | None) -> dict[str, Any]:
    names = {"p50", "p95", "p99"}
    return {
        "alone_ms": alone.model_dump(include=names),
        "together_ms": together.model_dump(include=names),
        "slowdown": {name: getattr(together, name) / getattr(alone, name) for name in sorted(names)},
        "modelled_p99_ms": modelled_p99,
    }


def _sentence(rows: Mapping[str, dict[str, Any]]) -> str:
    slowed = [
        name for name, row in rows.items() if max(row["slowdown"]["p50"], row["slowdown"]["p95"]) > SLOWED
    ]
    if not slowed:
        return f"No stream is slowed by more than {SLOWED - 1:.0%} beside the others."
    parts = []
    for name in slowed:
        row = rows[name]
        model = (
            f"; the arbitration model gives {format_ms(row['modelled_p99_ms'])}"
            if row["modelled_p99_ms"]
            else ""
        )
        parts.append(
            f"Beside the others, {name} takes {row['slowdown']['p50']:.1f} times as long at P50, and its P99 goes from "
            f"{format_ms(row['alone_ms']['p99'])} to {format_ms(row['together_ms']['p99'])} ms{model}."
        )
    return " ".join(
        [*parts, "Try a priority, another unit, a GPU cap, or a `load.phase` that staggers them."]
    )


def _chart(rows: Mapping[str, dict[str, Any]]) -> Chart:
    values = {
        "alone": [row["alone_ms"]["p99"] for row in rows.values()],
        "together": [row["together_ms"]["p99"] for row in rows.values()],
        "arbitration model": [row["modelled_p99_ms"] for row in rows.values()],
    }
    series = [Series(name=name, x=list(rows), y=y, style="bars") for name, y in values.items() if any(y)]
    return Chart(title="P99 of each stream", x_label="stream", y_label="ms", series=series)


def _best_arrangement(leads: Mapping[str, tuple[CaseResult, float]]) -> Answer:
    first, best = next(iter(leads)), min(leads, key=lambda name: leads[name][1])
    stream, before, after = leads[first][0].streams[0].name, leads[first][1], leads[best][1]
    sentence = (
        f"With {best}, the P99 of {stream} is {format_ms(after)} ms: {1 - after / before:.0%} less than with {first}."
        if before > SLOWED * after
        else f"No other arrangement clearly improves the P99 of {stream} over {first}."
    )
    evidence = {
        "p99_ms": {name: p99 for name, (_, p99) in leads.items()},
        "best": best if before > SLOWED * after else None,
    }
    return Answer(
        experiment="corun",
        sentence=sentence,
        cases=[case.id for case, _ in leads.values()],
        evidence=evidence,
    )


def _modelled_p99(alone: Mapping[str, CaseResult], length_s: float) -> dict[str, float]:
    """For streams that share the NPU or the GPU: their times alone, put through the arbitration model."""
    from hilbench.model.arbitration.setup import Setup
    from hilbench.model.arbitration.simulation import simulate
    from hilbench.model.arbitration.summary import summarise

    modelled: dict[str, float] = {}
    for unit in ("npu", "gpu"):
        sharing = {
            name: case for name, case in alone.items() if policy_of(case.workload.get("backend")) == unit
        }
        if len(sharing) < 2:
            continue
        clients = [_client(uid, name, case) for uid, (name, case) in enumerate(sharing.items())]
        seconds = min(
            MODELLED_JOBS / sum(case.throughput_per_s or 1.0 for case in sharing.values()),
            max(length_s, 0.01),
        )
        setup = Setup.model_validate({"duration": f"{seconds:.3f}s", "unit": unit, "clients": clients})
        modelled |= {
            client.name: p99 for client in summarise(simulate(setup)) if (p99 := client.latency_ms["p99"])
        }
    return modelled


def _client(uid: int, name: str, alone: CaseResult) -> dict[str, Any]:
    load, service = alone.settings["streams"][name]["load"], alone.service_ms
    arrivals = {"pattern": "closed"}
    if load.get("rate"):
        pattern = "poisson" if load["arrivals"] == "poisson" else "periodic"
        arrivals = {
            "pattern": pattern,
            "every": f"{1 / load['rate']:.6f}s",
            "start": f"{parse_seconds(load['phase']):.6f}s",
        }
    return {
        "name": name,
        "uid": uid,
        "app_priority": priority_of(alone.workload.get("priority")),
        "arrivals": arrivals,
        "run": f"{max(service.mean or 0.0, 0.001):.3f}ms",
        "jitter": min(100 * (service.stdev or 0.0) / (service.mean or 1.0), 100),
    }
