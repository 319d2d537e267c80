"""Co-run: what does each stream lose beside the others, and what would the arbitration model expect?"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hilbench.experiments.common import about, describe_speed, grouped
from hilbench.inputs.units import format_ms, parse_seconds
from hilbench.model.measured import policy_of, priority_of
from hilbench.results.figures import GENERATION
from hilbench.results.records import Answer, CaseResult, Chart, Series, StreamResult, Tokens
from hilbench.results.tokens import step_ms
from hilbench.scenario.experiment import Experiment
from hilbench.scenario.settings import Settings
from hilbench.workloads.generating import asked_lengths

SLOWED = 1.1
MODELLED_JOBS = 20_000


def fitted(settings: Settings) -> Settings:
    """For a stream alone. Counts and bounds that were meant for calls do not suit requests, nor the other way."""
    generates = {name: bool(asked_lengths(stream.workload)) for name, stream in settings.streams.items()}
    if not settings.alone or len(set(generates.values())) == 1:
        return settings
    is_decoder = generates[settings.alone]
    is_like_first = is_decoder == next(iter(generates.values()))
    of_tokens = {figure.name for figure in GENERATION}
    unsuited: dict[str, Any] = {
        name: {} if name == "metrics" else None
        for name, _ in settings.expect
        if not (is_decoder if name in of_tokens else is_like_first)
    }
    counts = {} if is_like_first else {"iterations": None, "warmup": None}
    return settings.model_copy(
        update={
            "measure": settings.measure.model_copy(update=counts),
            "expect": settings.expect.model_copy(update=unsuited),
        }
    )


def answers(experiment: Experiment, cases: Sequence[CaseResult]) -> Iterator[Answer]:
    leads: dict[str, tuple[CaseResult, float]] = {}
    for name, group in grouped(cases, "alone").items():
        alone = {case.params["alone"]: case for case in group if "alone" in case.params}
        for together in (case for case in group if case.streams):
            modelled = _modelled_p99(alone, (together.latency_ms.n or 1) / (together.throughput_per_s or 1.0))
            rows = {
                stream.name: _row(stream, alone[stream.name], modelled.get(stream.name))
                for stream in together.streams
                if stream.name in alone and stream.latency_ms.p99
            }
            if rows:
                leads[name] = together, step_ms(together).p99 or 0.0
                yield Answer(
                    experiment="corun",
                    sentence=about(name, _sentence(rows)),
                    cases=[case.id for case in group],
                    evidence=rows,
                    charts=[_chart(rows)],
                )
    if len(leads) > 1:
        yield _best_arrangement(leads)


def _row(stream: StreamResult, by_itself: CaseResult, modelled_p99: float | None) -> dict[str, Any]:
    """Of a stream that generates, the times are those between its tokens."""
    names, together, alone = {"p50", "p95", "p99"}, step_ms(stream), step_ms(by_itself)
    row = {
        "alone_ms": alone.model_dump(include=names),
        "together_ms": together.model_dump(include=names),
        "slowdown": {name: getattr(together, name) / getattr(alone, name) for name in sorted(names)},
        "modelled_p99_ms": modelled_p99,
    }
    if stream.tokens and by_itself.tokens:
        return row | {"alone_tokens": _speeds(by_itself.tokens), "together_tokens": _speeds(stream.tokens)}
    return row


def _speeds(tokens: Tokens) -> dict[str, Any]:
    return tokens.model_dump(include={"prefill_per_s", "decode_per_s"}) | {
        "first_p50_ms": tokens.first_ms.p50
    }


def _is_slowed(row: Mapping[str, Any]) -> bool:
    slowdowns = [row["slowdown"]["p50"], row["slowdown"]["p95"]]
    if alone := row.get("alone_tokens"):
        slowdowns.append(row["together_tokens"]["first_p50_ms"] / alone["first_p50_ms"])
    return bool(max(slowdowns) > SLOWED)


def _loss(name: str, row: Mapping[str, Any]) -> str:
    p99 = f"P99 goes from {format_ms(row['alone_ms']['p99'])} to {format_ms(row['together_ms']['p99'])} ms"
    if "alone_tokens" in row:
        alone, together = (
            describe_speed(each["decode_per_s"], each["first_p50_ms"])
            for each in (row["alone_tokens"], row["together_tokens"])
        )
        return f"Beside the others, {name} gives {together}, against {alone} alone. A token's {p99}."
    modelled_ms = row["modelled_p99_ms"]
    model = f"; the arbitration model gives {format_ms(modelled_ms)}" if modelled_ms else ""
    return f"Beside the others, {name} takes {row['slowdown']['p50']:.1f} times as long at P50, and its {p99}{model}."


def _sentence(rows: Mapping[str, dict[str, Any]]) -> str:
    parts = [_loss(name, row) for name, row in rows.items() if _is_slowed(row)]
    if not parts:
        return f"No stream is slowed by more than {SLOWED - 1:.0%} beside the others."
    return " ".join(
        [*parts, "Try a priority, another unit, a GPU cap, or a `load.phase` that staggers them."]
    )


def _chart(rows: Mapping[str, dict[str, Any]]) -> Chart:
    values = {
        "alone": [row["alone_ms"]["p99"] for row in rows.values()],
        "together": [row["together_ms"]["p99"] for row in rows.values()],
        "arbitration model": [row["modelled_p99_ms"] for row in rows.values()],
    }
    streams = [f"{name}, next token" if "alone_tokens" in row else name for name, row in rows.items()]
    series = [Series(name=name, x=streams, y=y, style="bars") for name, y in values.items() if any(y)]
    return Chart(title="P99 of each stream", x_label="stream", y_label="ms", series=series)


def _best_arrangement(leads: Mapping[str, tuple[CaseResult, float]]) -> Answer:
    first, best = next(iter(leads)), min(leads, key=lambda name: leads[name][1])
    stream, before, after = leads[first][0].streams[0].name, leads[first][1], leads[best][1]
    stream += "'s next token" if leads[first][0].streams[0].tokens else ""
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
        # The model takes a call for one job, and a request is one for each token.
        if len(sharing) < 2 or any(case.tokens for case in sharing.values()):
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
