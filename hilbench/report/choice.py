"""Speed against accuracy among the settings that do the same work, with the best of each and the front."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rich.console import RenderableType

from hilbench.comparison.choice import (
    QUALITY,
    grouped_by,
    pareto_front,
    quality_of,
    telling_apart,
    work_sizes,
)
from hilbench.report import markup
from hilbench.report.backends import TIE
from hilbench.report.facts import standing
from hilbench.report.terminal import grid, line, section, styled
from hilbench.results.figures import FIGURES, Figure, figure_named
from hilbench.results.folder import Run
from hilbench.results.labels import case_label
from hilbench.results.records import Answer, CaseResult

TITLE = "The choice"
TEXT_COLUMNS = 3
MOST_OFF_THE_FRONT = 3  # rows of one group


@dataclass(frozen=True)
class Contender:
    label: str
    value: float
    quality: Mapping[str, float]  # by the figure's name
    objection: str | None  # `suspect` or `missed`
    is_best: bool = False
    is_tied: bool = False
    on_front: bool = False

    @property
    def marks(self) -> list[str]:
        marks = {"best": self.is_best, "tied": self.is_tied, "front": self.on_front, self.objection: True}
        return [mark for mark, applies in marks.items() if mark and applies]


@dataclass(frozen=True)
class Choice:
    figure: Figure
    is_per_item: bool
    quality: Sequence[Figure]  # the first is the one that the front goes by
    groups: Mapping[str, Sequence[Contender]]  # by the work that they do, each from its best `value` on

    @property
    def headings(self) -> list[str]:
        return ["for", "setting", "", self.speed_heading, *(each.name for each in self.quality)]

    @property
    def speed_heading(self) -> str:
        return self.figure.heading + " per item" * self.is_per_item

    def rows(self) -> Iterator[tuple[str, Contender, list[str]]]:
        """The group's name on its first row, the contender, and its figures."""
        for group, contenders in self.groups.items():
            for at, each in enumerate(_shown(contenders)):
                figures = [
                    figure.quantity.format(each.quality[figure.name]) if figure.name in each.quality else "-"
                    for figure in self.quality
                ]
                yield "" if at else group or "all", each, [self.figure.quantity.format(each.value), *figures]

    @property
    def note(self) -> str:
        return " ".join(self.notes)

    @property
    def notes(self) -> list[str]:
        notes = [f"best: the best {self.figure.label} that is valid and within `expect`."]
        if self.quality:
            notes.append(
                f"front: no other is as good in both {self.figure.label} and {self.quality[0].name}."
            )
        if any(each.is_tied for _, each, _ in self.rows()):
            notes.append(f"tied: within {TIE - 1:.0%} of the best, which one launch cannot tell apart.")
        if hidden := sum(len(own) - len(_shown(own)) for own in self.groups.values()):
            notes.append(f"{hidden} more settings are in the JSON.")
        return notes


def choice_in(run: Run) -> Choice | None:
    """There is one where outputs were checked across settings, or `tune` found several winners."""
    searches = [each for each in run.manifest.answers if each.experiment == "tune" and "per" in each.evidence]
    if searches:
        figure, groups = figure_named(searches[0].evidence["objective"]), dict(map(_searched, searches))
    elif run.manifest.answers:
        return None
    else:
        figure, groups = _measured(run.cases)
    groups = {name: _ranked(own, figure) for name, own in groups.items() if own}
    everyone = [each for own in groups.values() for each in own]
    counts = {each.name: sum(each.name in own.quality for own in everyone) for each in QUALITY}
    known = [each for each in QUALITY if counts[each.name] and figure not in QUALITY]
    known.sort(key=lambda each: -counts[each.name])
    if len(searches) < 2 and not (known and len(everyone) > len(groups)):
        return None
    is_per_item = any(each.evidence["per_item"] for each in searches)
    if known:
        groups = {name: _with_front(own, known[0]) for name, own in groups.items()}
    return Choice(figure, is_per_item, known, groups)


def _searched(answer: Answer) -> tuple[str, list[Contender]]:
    rows, winner = answer.evidence["settings"], answer.evidence["winner"]
    names = telling_apart([row["params"] for row in rows])
    return case_label("", answer.evidence["per"]), [
        Contender(
            case_label("", name),
            row["last_value"],
            row["quality"],
            None if row["within_expect"] else (row["rejected"] or "missed").partition(":")[0],
            is_best=bool(winner) and row["params"] == winner["params"],
        )
        for name, row in zip(names, rows, strict=True)
        if row["last_value"] is not None
    ]


def _measured(cases: Sequence[CaseResult]) -> tuple[Figure, dict[str, list[Contender]]]:
    timed = [case for case in cases if case.latency_ms.typical and case.status in ("valid", "suspect")]
    figure = FIGURES["p50" if all(case.latency_ms.p50 for case in timed) else "mean"]
    keys = work_sizes([(case.workload, case.params) for case in timed])
    for name, values in (
        ("scenario", [c.name for c in timed]),
        ("device", [c.device.address for c in timed]),
    ):
        if len(set(values)) > 1:
            keys = [{name: value} | key for key, value in zip(keys, values, strict=True)]
    groups = {}
    for key, own in grouped_by(keys, timed):
        names = telling_apart([case.params for case in own])
        contenders = [_contender(case, name, figure) for case, name in zip(own, names, strict=True)]
        best = min((each for each in contenders if not each.objection), key=lambda c: c.value, default=None)
        groups[case_label("", key)] = [replace(each, is_best=each is best) for each in contenders]
    return figure, groups


def _contender(case: CaseResult, name: Mapping[str, Any], figure: Figure) -> Contender:
    objection = next((word for word in standing(case) if word != "valid"), None)
    return Contender(case_label(case.name, name), figure.of(case) or 0.0, quality_of(case), objection)


def _ranked(contenders: Sequence[Contender], figure: Figure) -> list[Contender]:
    """With the ties marked."""
    best = next((each for each in contenders if each.is_best), None)

    def is_tied(each: Contender) -> bool:
        if not (best and figure.noisy) or each.is_best or each.objection:
            return False
        return max(best.value, each.value) < TIE * min(best.value, each.value)

    ranked = sorted(contenders, key=lambda each: each.value, reverse=figure.better == "higher")
    return [replace(each, is_tied=is_tied(each)) for each in ranked]


def _with_front(ranked: Sequence[Contender], quality: Figure) -> list[Contender]:
    """Accuracy counts as it is printed, so rounding noise earns no place on the front."""
    points = [
        (rank, float(quality.quantity.format(each.quality[quality.name])))
        for rank, each in enumerate(ranked)
        if quality.name in each.quality and each.objection != "suspect"
    ]
    front = dict(pareto_front(points, lambda point: (point[0], -point[1])))
    return [replace(each, on_front=rank in front) for rank, each in enumerate(ranked)]


def _shown(contenders: Sequence[Contender]) -> list[Contender]:
    others = [each for each in contenders if not (each.is_best or each.on_front)]
    hidden = set(map(id, others[MOST_OFF_THE_FRONT:]))
    return [each for each in contenders if id(each) not in hidden]


def terminal_section(choice: Choice | None) -> list[RenderableType]:
    if not choice:
        return []
    table = grid(*choice.headings, left=TEXT_COLUMNS)
    for group, each, figures in choice.rows():
        marks = styled(", ".join(each.marks), each.objection or ("pass" if each.is_best else None))
        table.add_row(line(group), line(each.label, "bold" if each.is_best else ""), marks, *figures)
    return section(TITLE, [table, *(line(note, "dim") for note in choice.notes)])


def markdown_section(choice: Choice | None) -> str:
    if not choice:
        return ""
    rows = [[group, each.label, ", ".join(each.marks), *figures] for group, each, figures in choice.rows()]
    table = markup.table(choice.headings, rows, left=TEXT_COLUMNS)
    return f"### {TITLE}\n\n{table}\n\n{markup.prose(choice.note)}"
