"""Speed against accuracy: a picture for each size of the work, with a line along the front."""

from collections.abc import Sequence
from dataclasses import replace

from markupsafe import Markup
from matplotlib.axes import Axes

from hilbench.report.choice import Choice, Contender
from hilbench.report.formats.html.canvas import BAD, CHARACTER, COLOURS, HALF, MUTED, Canvas, Entries, Picture
from hilbench.results.labels import shortened

MOST_PICTURES, MOST_NAMED = 6, 8

_HEIGHT = 220


def pictures(choice: Choice | None) -> list[Picture]:
    if not (choice and choice.quality):
        return []
    name = choice.quality[0].name
    checked = {group: [each for each in own if name in each.quality] for group, own in choice.groups.items()}
    title = f"{choice.figure.label} against {name}"
    return [
        Picture(f"{title}, {group}" if group else title, _draw(choice, own, title), False)
        for group, own in [pair for pair in checked.items() if pair[1]][:MOST_PICTURES]
    ]


def _draw(choice: Choice, contenders: Sequence[Contender], title: str) -> Markup:
    name, canvas = choice.quality[0].name, Canvas(HALF, _HEIGHT + 84)
    # As the table rounds them. Rounding errors would otherwise fill the axis, with labels of fifteen digits.
    rounded = choice.quality[0].quantity.format
    contenders = [replace(each, quality={name: float(rounded(each.quality[name]))}) for each in contenders]
    axes = canvas.axes(76, 12, HALF - 90, _HEIGHT)
    kinds: dict[str, tuple[list[Contender], str, str, dict[str, object]]] = {
        "front": ([c for c in contenders if c.on_front], "o-", COLOURS[0], {"drawstyle": "steps-post"}),
        "others": ([c for c in contenders if not (c.on_front or c.objection)], "o", MUTED, {}),
        "suspect or missed": ([c for c in contenders if c.objection], "x", BAD, {"markersize": 9}),
        "best": (
            [c for c in contenders if c.is_best],
            "o",
            COLOURS[2],
            {"markersize": 14, "fillstyle": "none"},
        ),
    }
    entries: Entries = []
    for kind, (own, look, colour, style) in kinds.items():
        if own:
            x, y = [each.value for each in own], [each.quality[name] for each in own]
            entries.append((kind, axes.plot(x, y, look, color=colour, **style)[0]))  # type: ignore[arg-type]
    axes.margins(y=0.2)
    axes.set(xlim=(0, 1.1 * max(each.value for each in contenders)), xlabel=choice.speed_heading, ylabel=name)
    axes.yaxis.set_label_coords(-60 / (HALF - 90), 0.5)
    _name_points(axes, contenders, name)
    canvas.legend(entries, 16, _HEIGHT + 58, columns=4)
    return canvas.svg(title)


def _name_points(axes: Axes, contenders: Sequence[Contender], quality: str) -> None:
    """The best and the front first. A name goes above its point or below, and is left out if both are taken."""
    taken: list[tuple[float, float, float]] = []  # left, right and height, in pixels
    axes.get_ylim()  # settles the limits, which the transform needs
    for each in sorted(contenders, key=lambda each: (not each.is_best, not each.on_front))[:MOST_NAMED]:
        point, text = (each.value, each.quality[quality]), shortened(each.label, 28)
        x, y = axes.transData.transform(point)
        width = CHARACTER * len(text)
        left = min(max(x - width / 2, axes.bbox.x0 + 2), axes.bbox.x1 - width)
        for rise in (15, -16):
            if not any(
                left < end and start < left + width and abs(y + rise - at) < 14 for start, end, at in taken
            ):
                taken.append((left, left + width, y + rise))
                offset = (left + width / 2 - x, rise)
                axes.annotate(text, point, offset, textcoords="offset points", ha="center", va="center")
                break
