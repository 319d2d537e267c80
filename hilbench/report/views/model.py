"""Plans, fits and arbitration summaries for a terminal of 80 columns, and an arbitration's events as CSV."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from hilbench.formats.graph import Graph
from hilbench.formats.graph.decoder import DecoderModel
from hilbench.inputs.units import format_ms
from hilbench.model.arbitration.setup import Setup
from hilbench.model.arbitration.state import Event
from hilbench.model.arbitration.summary import ClientSummary
from hilbench.model.compute import Compute
from hilbench.model.confidence import POOR_FIT_PERCENT
from hilbench.model.fitting.fit import Check, Fit
from hilbench.model.generation import GenerationPlan
from hilbench.model.plan import Plan
from hilbench.report.formats.spreadsheet import inert
from hilbench.report.terminal import grid, line
from hilbench.results.labels import counted

EVENTS_FORMAT = 1


def plans_view(graph: Graph, plans: Sequence[Plan], by_layer: bool = False) -> Iterator[RenderableType]:
    """One plan by segment, several side by side, or each by layer."""
    size = f"{graph.flops / 1e9:.3g} GFLOP, {graph.weight_elements / 1e6:.3g} million weights read"
    yield from _lines(f"{graph.name}: {size}", "")
    for plan in plans if by_layer or len(plans) == 1 else ():
        yield _layers(plan) if by_layer else _segments(plan)
        yield from _lines("", *_totals(plan, graph.layers[0].batch), "")
    if len(plans) > 1:
        yield from (_comparison(plans), "")
    yield from _lines(*dict.fromkeys(note for plan in plans for note in _notes(plan, graph)))


def generation_view(
    decoder: DecoderModel, requests: Sequence[GenerationPlan], by_layer: bool = False
) -> Iterator[RenderableType]:
    """One request under each plan. By layer, the same layer of all the blocks is one row."""
    prompt, generated = requests[0].prompt_tokens, requests[0].generated_tokens
    yield from _lines(
        f"{decoder.name}: {counted(len(decoder.blocks), 'block')}; a token reads "
        f"{decoder.weights_per_token / 1e6:,.1f} million weights, {decoder.weight_bytes_per_token / 1e6:,.1f} MB",
        f"A prompt of {prompt:,} and an answer of {generated:,} tokens fill "
        f"{decoder.cache_bytes(prompt + generated) / 1e6:,.1f} MB of KV cache.",
        "",
    )
    for request in requests if by_layer else ():
        yield from (_layers(request.whole), "")
    yield from (_phases(requests), "")
    plans = [request.whole for request in requests]
    for plan in plans:
        total = f"{format_ms(plan.latency_ms)} ms for the request"
        yield line(f"{plan.policy}, {plan.precision}: {total} ({_label(plan)})")
    notes = [note for plan in plans for note in _notes(plan, decoder.graph(1))]
    if any(plan.precision != decoder.precision for plan in plans):
        notes.append(
            "A precision changes the arithmetic. The weights keep the size that the file gives them."
        )
    if decoder.context_length and prompt + generated > decoder.context_length:
        notes.append(f"That is more than the model's context of {decoder.context_length:,} tokens.")
    yield from _lines(*dict.fromkeys(notes))


def fit_view(fit: Fit) -> Iterator[RenderableType]:
    fits = fit.by_runtime()
    for runtime, each in fits.items():
        if len(fits) > 1:
            yield from _lines("", f"{runtime or 'Tables of layers'}, fitted apart from the others", "")
        yield _checks(each.checks)
        yield from _lines("", *_calibrations(each.compute), *_fallbacks(each))


def clients_view(name: str, setup: Setup, clients: Sequence[ClientSummary]) -> Iterator[RenderableType]:
    yield from _lines(
        f"{name}: {setup.unit}, {setup.policy}, {setup.duration / 1e6:g} s simulated; times in ms"
    )
    yield from (_clients(clients), "")


def events_csv(events_by_variant: Mapping[str, Sequence[Event]]) -> str:
    text, as_text = io.StringIO(), cache(inert)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["format", "variant", "time_us", "client", "uid", "job", "event", "reason"])
    for variant, events in events_by_variant.items():
        writer.writerows(
            (EVENTS_FORMAT, as_text(variant), time_us, as_text(client), *rest)
            for time_us, client, *rest in events
        )
    return text.getvalue()


def _totals(plan: Plan, batch: int) -> list[str]:
    per_item = f", {format_ms(plan.latency_ms / batch)} ms an item" if batch > 1 else ""
    lines = [
        f"{plan.policy}, {plan.precision}: {format_ms(plan.latency_ms)} ms ({_label(plan)}){per_item}",
        f"Hand-offs take {format_ms(plan.handoff_ms)} ms; DDR is {plan.busy['ddr']:.0%} busy.",
    ]
    if plan.compile_ms:
        lines.append(
            f"Compiling takes {format_ms(plan.compile_ms)} ms, or {format_ms(plan.cached_compile_ms)} ms from a cache."
        )
    return lines


def _label(plan: Plan) -> str:
    if not plan.interval_ms:
        return plan.label
    return f"{plan.label}; likely {' to '.join(map(format_ms, plan.interval_ms))} ms"


def _notes(plan: Plan, graph: Graph) -> list[str]:
    custom_ops = [op for op in graph.custom_ops if op in plan.unsupported]
    notes = [
        f"The {unit} has no {plan.precision}, and runs in {native}."
        for unit, native in plan.precisions.items()
        if native != plan.precision
    ]
    if refused := [op for op in plan.unsupported if op not in custom_ops]:
        notes.append(f"Left to the CPU by {plan.policy}: {', '.join(refused)}")
    if plan.unsupported and plan.partitions > 1:
        notes.append(f"With {plan.policy}, the graph is split into {plan.partitions} partitions.")
    if custom_ops:
        notes.append(f"Unknown, so costed as custom operators on the CPU: {', '.join(custom_ops)}")
    if guessed := [layer.name for layer in graph.layers if layer.dynamic]:
        notes.append(
            f"The size of {counted(len(guessed), 'layer')}, from {_name(guessed[0])} on, depends on the data. "
            "The cost may be far off."
        )
    if plan.lower_bound_ms is not None and plan.lower_bound_ms < plan.latency_ms:
        notes.append(
            f"optimal, {plan.precision}: the best found; no plan is below {format_ms(plan.lower_bound_ms)} ms."
        )
    if plan.label == "estimate":
        notes.append(
            "An estimate: `hilbench calibrate` or `hilbench model fit` makes a profile from measurements."
        )
    elif plan.confidence.error_pct is None:
        notes.append("Rough: the profile was fitted to too few networks to know its error.")
    elif plan.confidence.error_pct > POOR_FIT_PERCENT:
        notes.append(f"Rough: the profile's median error is {plan.confidence.error_pct:.0f}%.")
    return [*notes, *plan.confidence.outside]


def _calibrations(compute: Compute) -> list[str]:
    lines = []
    for name, unit in compute.units.items():
        if unit.calibration is None:
            lines.append(f"{name}: not measured, so an estimate")
        elif (error := unit.calibration.error_percent) is None:
            lines.append(f"{name}: one network, so the error on others is unknown")
        else:
            lines.append(
                f"{name}: median error {error:.1f}%, leaving out each of {unit.calibration.networks} networks in turn"
            )
            if error > POOR_FIT_PERCENT:
                lines.append(
                    "That is poor, so predictions are called rough. "
                    "Add networks, or check that each latency timed the whole inference."
                )
        if unit.calibration and unit.calibration.emulated:
            lines.append(f"{name}: fitted to emulated numbers, which say nothing of a real device")
    return lines


def _fallbacks(fit: Fit) -> list[str]:
    lines = [
        f"{name}: leaves {op} to the CPU "
        + (
            f"(in {counted(networks, 'measured network')})"
            if networks
            else "(assumed; no measured network has it)"
        )
        for name in dict.fromkeys(check.measurement.unit for check in fit.checks)
        for op, networks in fit.sent_back(name).items()
    ]
    return (
        [*lines, "If the runtime says otherwise, edit the profile's unsupported_operators."] if lines else []
    )


def _comparison(plans: Sequence[Plan]) -> Table:
    table = _table("<policy", "<precision", "total ms", "hand-off", "segments", "<layers", "mJ")
    table.columns[5].no_wrap = False
    for plan in plans:
        times = map(format_ms, (plan.latency_ms, plan.handoff_ms))
        layers = " ".join(f"{unit}:{count}" for unit, count in sorted(plan.operators.items()))
        energy = format_ms(plan.energy_mj)
        table.add_row(*_lines(plan.policy, plan.precision, *times, len(plan.segments), layers, energy))
    return table


def _phases(requests: Sequence[GenerationPlan]) -> Table:
    table = _table("<policy", "<precision", "<token", "ms", "<phase", "tokens/s", "<bound by", "DDR")
    for request in requests:
        rows = (
            (request.prefill.policy, request.prefill.precision, "first", request.first_ms, "prefill"),
            ("", "", "next", request.next_ms, "decode"),
        )
        rates = request.prefill_per_s, request.decode_per_s
        for (*names, time_ms, phase), rate, plan in zip(
            rows, rates, (request.prefill, request.decode), strict=True
        ):
            cells = format_ms(time_ms), phase, format_ms(rate), plan.bound, f"{plan.busy['ddr']:.0%}"
            table.add_row(*_lines(*names, *cells))
    return table


def _segments(plan: Plan) -> Table:
    table = _table("<segment", "layers", "<unit", "compute ms", "hand-off", "<bound by", "of peak")
    for segment in plan.segments:
        name = " .. ".join(map(_name, (segment.first, segment.last)[: segment.layers]))
        times, peak = map(format_ms, (segment.time_ms, segment.handoff_ms)), f"{segment.peak_share:.0%}"
        table.add_row(*_lines(name, segment.layers, segment.unit, *times, segment.bound, peak))
    return table


def _layers(plan: Plan) -> Table:
    table = _table("<layer", "<op", "<unit", "ms", "hand-off", "<bound by", "of peak")
    for step in plan.layers:
        times = format_ms(step.time_ms), format_ms(step.handoff_ms) if step.handoff_ms else ""
        peak = f"{step.peak_share:.0%}"
        table.add_row(*_lines(_name(step.name), step.op[:16], step.unit, *times, step.bound, peak))
    return table


def _checks(checks: Sequence[Check]) -> Table:
    table = _table("<network", "<unit", "measured ms", "left out ms", "error")
    for check in checks:
        measured = check.measurement
        times = map(format_ms, (measured.latency_ms, check.held_out_ms))
        error = "-" if check.error is None else f"{check.error:+.0%}"
        name = ", ".join(filter(None, (Path(measured.network).name, measured.phase)))
        table.add_row(*_lines(name, measured.unit, *times, error))
    return table


def _clients(clients: Sequence[ClientSummary]) -> Table:
    table = _table("<client", "prio", "done", "P50", "P95", "P99", "wait", "paused", "starved")
    for client in clients:
        done = f"{client.endings.get('completed', 0)}/{client.requested}"
        percentiles = (client.latency_ms[name] for name in ("p50", "p95", "p99"))
        times = map(format_ms, (*percentiles, client.waiting_ms["mean"]))
        table.add_row(*_lines(client.name, client.priority, done, *times, client.preemptions, client.starved))
    return table


def _name(layer: str) -> str:
    """TFLite's converter joins the names of all that it fused with semicolons."""
    return layer.partition(";")[0]


def _lines(*lines: object) -> list[Text]:
    return list(map(line, lines))


def _table(*headings: str) -> Table:
    """`<` aligns a column left. Only the first column, a name, may wrap."""
    table = grid(*(heading.lstrip("<") for heading in headings))
    for column, heading in zip(table.columns, headings, strict=True):
        column.justify = "left" if heading.startswith("<") else "right"
    return table
