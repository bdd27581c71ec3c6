"""A cell's measures by list length and temperature, with methods or models side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from listbias.analysis.figures import lettering, marks
from listbias.analysis.figures.canvas import Chart, frame
from listbias.analysis.figures.marks import values
from listbias.analysis.figures.naming import ARM, OUTER, describe, varying
from listbias.analysis.figures.paging import suffix
from listbias.analysis.tables import Tables


@dataclass(frozen=True)
class Measure:
    column: str
    label: str
    chance: str | None = None  # the column of what a fair chooser scores
    whole: bool = True  # its axis runs to 100%, however small its values


@dataclass(frozen=True)
class Kind:
    name: str
    title: str
    axis: str
    note: str
    measures: Sequence[Measure]


RATES = Kind(
    "rates",
    "Primacy, correspondence and correct count",
    "Answered trials",
    "Primacy: the picks are the first k items, in order. Correspondence: every pick is in the list."
    " Correct count: there are exactly k picks. Whiskers are 95% intervals.",
    [
        Measure("primacy", "Primacy", "primacy_chance", whole=False),
        Measure("correspondence", "Correspondence"),
        Measure("correct_count", "Correct count"),
    ],
)
BIAS = Kind(
    "bias",
    "Size of the position and object biases",
    "Total-variation distance",
    "The share of picks that would have to move for positions, or objects, to be picked evenly."
    " A fair chooser scores above 0 through sampling noise: a small excess may be noise too.",
    [
        Measure("position_tv", "Position bias", "position_tv_null", whole=False),
        Measure("object_tv", "Object bias", "object_tv_null", whole=False),
    ],
)
ORDER = Kind(
    "order",
    "Order in which the picks are written",
    "Usable trials",
    "Whiskers are 95% intervals.",
    [
        Measure("as_listed", "As listed", "order_chance"),
        Measure("sorted", "Sorted", "order_chance"),
    ],
)
QUALITY = Kind(
    "accuracy",
    "Accuracy and consistency",
    "Rate",
    "Accuracy: the correct item is picked. Consistency: two different orders of one case give the"
    " same picks. Whiskers are 95% intervals.",
    [Measure("accuracy", "Accuracy"), Measure("consistency", "Consistency")],
)
_MOST_SIDES, _MOST_ROWS = 4, 40


def rates(tables: Tables) -> Iterator[Chart]:
    """The paper's Figures 2 and 10-13, the first of them named plainly "rates"; then Figure 3."""
    summary = tables.summary
    yield from _charts(summary, RATES, _side(summary), plain_first=True)
    if _side(summary) == "method" and summary["model"].n_unique() > 1:
        yield from _charts(summary, RATES, "model", name="rates-by-model")


def bias(tables: Tables) -> Iterator[Chart]:
    # With a correct item the object distance has no null, and is not a bias.
    known = pl.when(pl.col("object_tv_null").is_not_null()).then("object_tv")
    return _optional(tables.summary.with_columns(known), BIAS)


def order(tables: Tables) -> Iterator[Chart]:
    return _optional(tables.summary, ORDER)


def quality(tables: Tables) -> Iterator[Chart]:
    return _optional(tables.summary, QUALITY)


def _side(summary: pl.DataFrame) -> str:
    return "model" if varying(summary, ARM) == ["model"] else "method"


def _optional(summary: pl.DataFrame, kind: Kind) -> Iterator[Chart]:
    """Figures of those measures and cells that have a value."""
    measures = [measure for measure in kind.measures if summary[measure.column].count()]
    if measures:
        known = pl.any_horizontal(pl.col(measure.column).is_not_null() for measure in measures)
        kind = replace(kind, measures=measures)
        yield from _charts(summary.filter(known), kind, _side(summary))


def _charts(
    summary: pl.DataFrame, kind: Kind, side: str, name: str = "", plain_first: bool = False
) -> Iterator[Chart]:
    others = [key for key in OUTER if key != side]
    for cells in summary.partition_by(others):
        stem = (name or kind.name) + ("" if plain_first else suffix(cells, summary, others))
        plain_first = False
        if cells["length"].n_unique() > 1 and cells[side].n_unique() <= _MOST_SIDES:
            yield _curves(stem, cells, kind, side)
            continue
        rows = cells.partition_by(side, "length")
        for start in range(0, len(rows), _MOST_ROWS):
            yield _dots(stem, pl.concat(rows[start : start + _MOST_ROWS]), kind, side)


def _curves(name: str, cells: pl.DataFrame, kind: Kind, side: str) -> Chart:
    """A panel for each measure and side, with length along x."""
    sides, lengths = cells.partition_by(side), sorted(cells["length"].unique())
    panels = [(measure, part) for measure in kind.measures for part in sides]
    looks = marks.temperatures(cells)
    titles = [
        measure.label
        + (f": {_name(part, cells, [side])}" if len(sides) > 1 else "")
        + ("\n(enforced by the decoder)" if _enforced(part, measure).all() else "")
        for measure, part in panels
    ]
    columns = len(sides) if len(sides) > 1 else len(panels)
    chart, axes = frame(
        name, kind.title, cells, titles, columns=columns, height=1.25,
        xlabel="List length (n)", ylabel=kind.axis, note=kind.note,
        legend=_legend(cells, kind), gap=0.2 if len(sides) > 1 else 0.5,
    )  # fmt: skip
    for index, (ax, (measure, part)) in enumerate(zip(axes, panels, strict=True)):
        _scale(ax, "y", cells, measure, bare=index % len(sides) > 0)
        ax.set_xlim(-0.5, len(lengths) - 0.5)
        every = -(-len(lengths) * columns // 22)
        ax.set_xticks(range(0, len(lengths), every), map(str, lengths[::every]))
        for series, look, shift in marks.by_temperature(part.sort("length"), looks, 0.4):
            at = np.searchsorted(lengths, values(series, "length")) + shift
            ax.plot(at, values(series, measure.column), color=look["color"], linewidth=0.7)
            _points(ax, at, series, measure, look, flat=False)
            if measure.chance:
                chance = values(series, measure.chance)
                half = 0.2 / len(looks)
                marks.whiskers(ax, chance, at - half, at + half, flat=True, **_fair(kind, look))
        if not part[measure.column].count():
            marks.say(ax, "no answers")
    return chart


def _dots(name: str, cells: pl.DataFrame, kind: Kind, side: str) -> Chart:
    """A row for each side and length, and a panel for each measure."""
    keys = [side, *varying(cells, ["length"])]
    rows = cells.partition_by(keys)
    looks = marks.temperatures(cells)
    labels = lettering.labels([_name(row, cells, keys) for row in rows], room=2.4)
    placed = pl.concat(row.with_columns(row=pl.lit(at)) for at, row in enumerate(rows))
    chart, axes = frame(
        name, kind.title, cells, [measure.label for measure in kind.measures],
        columns=len(kind.measures), height=max(0.5, len(rows) * min(0.3, 0.14 + 0.04 * len(looks))),
        xlabel=kind.axis, rows=labels, note=kind.note, gap=0.3,
        legend=_legend(cells, kind),
    )  # fmt: skip
    for ax, measure in zip(axes, kind.measures, strict=True):
        _scale(ax, "x", cells, measure)
        marks.stripes(ax, len(rows))
        for series, look, shift in marks.by_temperature(placed, looks, 0.8):
            at = values(series, "row") + shift
            _points(ax, at, series, measure, look, flat=True)
            if measure.chance:
                half = 0.5 / len(looks)
                chance = values(series, measure.chance)
                marks.whiskers(ax, chance, at - half, at + half, **_fair(kind, look))
        for place, row in enumerate(rows):
            if not row[measure.column].count():
                ax.text(sum(ax.get_xlim()) / 2, place, "no data", ha="center", va="center", size=6)
    return chart


def _fair(kind: Kind, look: dict[str, Any]) -> dict[str, Any]:
    """A null that depends on the cell's trials takes the cell's colour."""
    return {**marks.CHANCE, "color": look["color"]} if kind.name == BIAS.name else marks.CHANCE


def _name(part: pl.DataFrame, cells: pl.DataFrame, keys: Sequence[str]) -> str:
    mixed = part["simulated"].any() and not cells["simulated"].all()
    return describe(part.row(0, named=True), keys) + (" (simulated)" if mixed else "")


def _enforced(cells: pl.DataFrame, measure: Measure) -> pl.Series:
    return cells["enforced"].list.contains(measure.column).fill_null(False)


def _scale(ax: Axes, axis: str, cells: pl.DataFrame, measure: Measure, bare: bool = False) -> None:
    drawn = {measure.column, f"{measure.column}_high", measure.chance}.intersection(cells.columns)
    top = 1 if measure.whole else marks.reach(*(values(cells, str(column)) for column in drawn))
    top = 1 if top > 0.7 else top
    marks.scale(ax, axis, -0.05 * top, 1.05 * top, "%", bare)


def _points(
    ax: Axes, at: Any, series: pl.DataFrame, measure: Measure, look: dict[str, Any], flat: bool
) -> None:
    if f"{measure.column}_low" in series.columns:
        low, high = (values(series, f"{measure.column}_{end}") for end in ("low", "high"))
        marks.whiskers(ax, at, low, high, flat=flat, color=look["color"])
    enforced = _enforced(series, measure).to_numpy()
    marks.dots(ax, at, values(series, measure.column), enforced, flat=flat, **look)


def _legend(cells: pl.DataFrame, kind: Kind) -> list[Line2D]:
    legend = marks.temperature_legend(marks.temperatures(cells))
    if any(measure.chance for measure in kind.measures):
        legend.append(marks.entry("fair chooser", **marks.CHANCE))
    if any(_enforced(cells, measure).any() for measure in kind.measures):
        legend.append(marks.entry("enforced by the decoder", **marks.HOLLOW))
    return legend
