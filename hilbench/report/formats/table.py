"""The terminal's view of a run: answers and percentiles first, then what the verdicts rest on."""

import itertools
import textwrap
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from hilbench.inputs.units import format_ms
from hilbench.report import backends, choice, explanation, tail, tokens
from hilbench.report.digest import Digest, digest
from hilbench.report.facts import Fact, standing
from hilbench.report.layers import TEXT_COLUMNS, LayerTable, layer_tables
from hilbench.report.shapes import Stretch, histogram, plan_stretches
from hilbench.report.terminal import (
    WIDTH,
    Shortened,
    as_text,
    bars,
    by_device,
    grid,
    line,
    section,
    spaced,
    styled,
)
from hilbench.results.figures import FIGURES, PERCENTILES, by_stream
from hilbench.results.folder import Run
from hilbench.results.labels import listed, with_stream
from hilbench.results.records import CaseResult
from hilbench.results.samples import read_samples

HISTOGRAM_BINS = 10
LAYERS_SHOWN = {"measured": 10, "predicted": 3}
FEW_CASES = 3  # up to this many, every figure and each case's layers are shown
TIMELINE_CELLS = 56

_SHORT_LABEL, _LABEL_WIDTH = 20, 30
_ANSWERED = {True: "pass", False: "failed", None: "note"}


def render(run: Run) -> str:
    return as_text(view(run))


def view(run: Run) -> RenderableType:
    told = digest(run)
    return Group(*opening(run, told), *_body(run, told), *closing(told))


def opening(run: Run, told: Digest) -> Iterator[RenderableType]:
    yield line(told.title, "bold")
    yield from (line(caution, "yellow") for caution in told.cautions)
    for answer in run.manifest.answers:
        yield Text.assemble(
            "\n",
            styled(
                f"{answer.experiment}{' failed' if answer.passed is False else ''}: ",
                _ANSWERED[answer.passed],
            ),
            line(answer.sentence, "bold"),
        )
    yield Text()


def closing(told: Digest) -> Iterator[RenderableType]:
    yield from choice.terminal_section(None if told.best_backends else told.choice)
    yield Text.assemble(styled(told.headline.word, told.headline.tone), f". {told.headline.outcome}")
    yield from [line(told.headline.verified)] * bool(told.headline.verified)
    yield from (line(sentence, "bold") for sentence in told.best_backends)


def _body(run: Run, told: Digest) -> Iterator[RenderableType]:
    is_brief = told.best_backends and not any(case.workload.get("layers") is True for case in run.cases)
    return (_across_backends if is_brief else _in_full)(run, told)


def _across_backends(run: Run, told: Digest) -> Iterator[RenderableType]:
    """The table says itself why a backend was skipped."""
    yield from backends.tables(run.cases)
    yield from section(tail.TITLE, map(line, told.tail))
    yield from explanation.terminal_section(run, FEW_CASES)
    yield from section("Findings", remarks(told, but="backend-absent"))
    yield from (line(footnote, "dim") for footnote in told.latency_notes)


def latencies(run: Run) -> Iterator[RenderableType]:
    for heading, labels in by_device(run.cases).items():
        yield from tokens.terminal_table(run.cases, heading, labels)
        if others := {at: label for at, label in labels.items() if tokens.has_plain_calls(run.cases[at])}:
            yield _percentiles(run, heading, others)


def _in_full(run: Run, told: Digest) -> Iterator[RenderableType]:
    yield from latencies(run)
    yield from section(tail.TITLE, map(line, told.tail))
    yield from explanation.terminal_section(run, FEW_CASES)
    yield from section("Findings", remarks(told))
    yield from _figures(told, by_device(run.cases))
    yield from _layers(run.cases, told.labels)
    yield from (line(footnote, "dim") for footnote in (*told.latency_notes, *told.fact_notes))


def _percentiles(run: Run, heading: str, labels: Mapping[int, str]) -> RenderableType:
    """The mean and the maximum stand in where a program gives no percentiles."""
    timed = [own for at in labels for _, own in by_stream(run.cases[at]) if own.latency_ms.source]
    stand_ins = [FIGURES["mean"], FIGURES["max"]] if any(own.latency_ms.p99 is None for own in timed) else []
    figures = [each for each in (*PERCENTILES, *stand_ins) if any(each.of(own) is not None for own in timed)]
    headings = [figure.heading for figure in figures]
    has_shape = any(own.latency_ms.source != "program" for own in timed)
    has_room = max(map(cell_len, labels.values())) <= _SHORT_LABEL or not has_shape
    table = grid(heading, "status", "n", *headings, *["per s"] * has_room, *["histogram"] * has_shape, left=2)
    table.columns[1].no_wrap = True
    for at, label in labels.items():
        case = run.cases[at]
        samples = read_samples(run, case)
        for index, (stream, own) in enumerate(by_stream(case)):
            if own.tokens:
                continue
            times_ms = samples.measured(index).latency_ms
            shape = bars(list(histogram(times_ms, HISTOGRAM_BINS))) if len(times_ms) > 1 else ""
            table.add_row(
                line(with_stream(label, stream)),
                Text("\n").join(map(styled, standing(case))),
                str(own.latency_ms.n or "-"),
                *(format_ms(figure.of(own)) for figure in figures),
                *[format_ms(own.throughput_per_s)] * has_room,
                *[Text(shape, "cyan")] * has_shape,
            )
    return spaced(table)


def remarks(told: Digest, but: str = "") -> Iterator[RenderableType]:
    for remark in (each for each in told.remarks if each.code != but):
        name, others = styled(remark.code, remark.weight), remark.lines(told.labels)
        if len(others) == 1 and cell_len(f"  {remark.code}: {others[0]}") <= WIDTH:
            name, others = Text.assemble(name, line(f": {others[0]}")), []
        yield name
        rest = [*map(line, others), *([line(remark.advice, "dim")] if remark.advice else [])]
        if rest:
            yield Padding(Group(*rest), (0, 0, 0, 2), expand=False)


def _figures(told: Digest, tables: Mapping[str, Mapping[int, str]]) -> Iterator[RenderableType]:
    """What all cases share as a sentence, and the rest in tables: one page of them, unless the cases are few."""
    title = "Every case" if len(told.labels) > 1 else "Conditions and figures"
    yield from section(title, [line(", ".join(told.shared))] if told.shared else [])
    widest = max(cell_len(text) for heading, own in tables.items() for text in (heading, *own.values()))
    pages = _pages(told.varying, WIDTH - 2 - min(widest, _LABEL_WIDTH))
    shown = len(pages) if len(told.labels) <= FEW_CASES else 1
    for page, (heading, labels) in itertools.product(pages[:shown], tables.items()):
        table = grid(heading, *(_stacked(fact, told.varying[fact]) for fact in page))
        for at, label in labels.items():
            values = [told.varying[fact][at] for fact in page]
            if set(values) != {"-"}:
                table.add_row(*map(line, (label, *values)))
        if table.rows:
            yield spaced(table)
    if hidden := [fact.name for fact in itertools.chain(*pages[shown:])]:
        yield line(f"`hilbench report RUN --case ID` also shows: {listed(hidden, 6)}.\n", "dim")


def _pages(varying: Mapping[Fact, Sequence[str]], room: int) -> list[list[Fact]]:
    """The facts in groups whose columns fit side by side."""
    pages: list[list[Fact]] = []
    left = 0
    for fact, values in varying.items():
        width = 2 + _width(fact, values)
        if width > left:
            pages.append([])
            left = room
        pages[-1].append(fact)
        left -= width
    return pages


def _width(fact: Fact, values: Sequence[str]) -> int:
    return max(map(cell_len, [*values, *fact.heading.split()]))


def _stacked(fact: Fact, values: Sequence[str]) -> str:
    """The heading on as many lines as keep its column narrow."""
    return textwrap.fill(fact.heading, _width(fact, values), break_on_hyphens=False)


def _layers(cases: Sequence[CaseResult], labels: Sequence[str]) -> Iterator[RenderableType]:
    """Among many cases, only for the one that is furthest behind its prediction."""
    known = [pair for pair in zip(cases, labels, strict=True) if pair[0].layers or pair[0].prediction]
    note = ""
    if len(known) > (FEW_CASES if any(case.layers for case in cases) else 1):
        known = [max(known, key=lambda pair: (bool(pair[0].layers), FIGURES["model_ratio"].of(pair[0]) or 0))]
        note = " (`report --case` shows another's)"
    for case, label in known:
        tables = map(_slowest, layer_tables(case)[:1])
        yield from section(f"Layers of {label}{note}", [*tables, *_timeline(plan_stretches(case))])


def _slowest(layers: LayerTable) -> RenderableType:
    headings = (heading.removesuffix(" ms") for heading in layers.headings[1:])
    table = grid(f"slowest of {len(layers.rows)}", *headings, left=TEXT_COLUMNS)
    table.show_edge = False
    for name, op, *rest in layers.rows[: LAYERS_SHOWN[layers.kind]]:
        table.add_row(Shortened(name), Shortened(op), *map(line, rest))
    return table


def _timeline(stretches: Sequence[Stretch]) -> Iterator[Text]:
    if not stretches:
        return
    total_ms = max(stretch.start_ms + stretch.length_ms for stretch in stretches)
    middles_ms = (np.arange(TIMELINE_CELLS) + 0.5) * total_ms / TIMELINE_CELLS
    key = " (█ work, ░ hand-off)" if any(stretch.is_handoff for stretch in stretches) else ""
    yield line(f"The predicted plan, 0 to {format_ms(total_ms)} ms{key}", "dim")
    for unit in sorted({stretch.unit for stretch in stretches}):
        cells = np.full(TIMELINE_CELLS, "·")
        own = [stretch for stretch in stretches if stretch.unit == unit]
        for stretch in own:
            first, end = np.searchsorted(middles_ms, [stretch.start_ms, stretch.start_ms + stretch.length_ms])
            cells[first:end] = "░" if stretch.is_handoff else "█"
        yield line(f"{unit} {''.join(cells)} {format_ms(sum(stretch.length_ms for stretch in own))} ms")
