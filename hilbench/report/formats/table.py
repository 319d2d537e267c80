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
from hilbench.report.digest import Digest, Remark, digest_run
from hilbench.report.facts import Fact, standing
from hilbench.report.layers import TEXT_COLUMNS, LayerTable, layer_tables
from hilbench.report.naming import labels_by_device
from hilbench.report.shapes import Stretch, histogram, plan_stretches
from hilbench.report.terminal import (
    WIDTH,
    Shortened,
    as_text,
    bars,
    grid,
    line,
    section,
    spaced,
    stacked,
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
    digest = digest_run(run)
    is_brief = bool(digest.best_backends) and not any(
        case.workload.get("layers") is True for case in run.cases
    )
    body = [
        *(backends.tables(run.cases) if is_brief else latencies(run)),
        *section(tail.TITLE, map(line, digest.tail)),
        *explanation.terminal_section(run, FEW_CASES),
        *findings(digest.remarks, digest.labels, below_backends=is_brief),
    ]
    footnotes = list(digest.latency_notes)
    if not is_brief:
        body += [*_figures(digest, labels_by_device(run.cases)), *_layers(run.cases, digest.labels)]
        footnotes += digest.fact_notes
    return Group(*opening(run, digest), *body, *(line(each, "dim") for each in footnotes), *closing(digest))


def opening(run: Run, digest: Digest) -> Iterator[RenderableType]:
    yield line(digest.title, "bold")
    yield from (line(caution, "yellow") for caution in digest.cautions)
    for answer in run.manifest.answers:
        name = f"{answer.experiment}{' failed' if answer.passed is False else ''}: "
        yield Text.assemble("\n", styled(name, _ANSWERED[answer.passed]), line(answer.sentence, "bold"))
    yield Text()


def closing(digest: Digest) -> Iterator[RenderableType]:
    yield from choice.terminal_section(None if digest.best_backends else digest.choice)
    yield Text.assemble(styled(digest.headline.word, digest.headline.tone), f". {digest.headline.outcome}")
    if digest.headline.verified:
        yield line(digest.headline.verified)
    yield from (line(sentence, "bold") for sentence in digest.best_backends)


def latencies(run: Run) -> Iterator[RenderableType]:
    for heading, labels in labels_by_device(run.cases).items():
        yield from tokens.terminal_table(run.cases, heading, labels)
        if others := {at: label for at, label in labels.items() if tokens.has_plain_calls(run.cases[at])}:
            yield _percentiles(run, heading, others)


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
                stacked(standing(case)),
                str(own.latency_ms.n or "-"),
                *(format_ms(figure.of(own)) for figure in figures),
                *[format_ms(own.throughput_per_s)] * has_room,
                *[Text(shape, "cyan")] * has_shape,
            )
    return spaced(table)


def findings(remarks: Sequence[Remark], labels: Sequence[str], below_backends: bool) -> list[RenderableType]:
    """The table of backends says itself why one was skipped."""
    shown = [each for each in remarks if not (below_backends and each.code == "backend-absent")]
    return section("Findings", (part for remark in shown for part in _remark(remark, labels)))


def _remark(remark: Remark, labels: Sequence[str]) -> Iterator[RenderableType]:
    name, texts = styled(remark.code, remark.weight), remark.lines(labels)
    if len(texts) == 1 and cell_len(f"  {remark.code}: {texts[0]}") <= WIDTH:
        name, texts = Text.assemble(name, line(f": {texts[0]}")), []
    yield name
    if rest := [*map(line, texts), *([line(remark.advice, "dim")] if remark.advice else [])]:
        yield Padding(Group(*rest), (0, 0, 0, 2), expand=False)


def _figures(digest: Digest, tables: Mapping[str, Mapping[int, str]]) -> Iterator[RenderableType]:
    """What all cases share as a sentence, and the rest in tables: one page of them, unless the cases are few."""
    title = "Every case" if len(digest.labels) > 1 else "Conditions and figures"
    yield from section(title, [line(", ".join(digest.shared))] if digest.shared else [])
    widest = max(cell_len(text) for heading, own in tables.items() for text in (heading, *own.values()))
    pages = _pages(digest.varying, WIDTH - 2 - min(widest, _LABEL_WIDTH))
    shown = len(pages) if len(digest.labels) <= FEW_CASES else 1
    for page, (heading, labels) in itertools.product(pages[:shown], tables.items()):
        table = grid(heading, *(_narrow_heading(fact, digest.varying[fact]) for fact in page))
        for at, label in labels.items():
            values = [digest.varying[fact][at] for fact in page]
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


def _narrow_heading(fact: Fact, values: Sequence[str]) -> str:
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
