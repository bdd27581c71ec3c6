"""One panel's marks and axes. A mark is one artist however many points it has, for speed."""

import math
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path as Outline
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from listbias.analysis.figures import lettering
from listbias.analysis.figures.looks import CHANCE, HOLLOW, INK, Look, look
from listbias.analysis.figures.panes import Pane
from listbias.analysis.figures.plot import Panel, Plot, Scale

Values = NDArray[np.float64]

SHADES = "viridis"
ROW = 0.108  # the least inches between the labels of rows
_EXACT: Look = {"color": INK, "marker": "x", "markersize": 2.6, "linestyle": "", "zorder": 4}
_GRID: Look = {"color": "#e2e2e2", "linewidth": 0.5, "zorder": 0.5}


def draw(plot: Plot, panel: Panel, pane: Pane, flat: bool, labels: list[str], bare: bool) -> None:
    """`flat` runs the x axis down the side. `labels` name the rows; `bare` leaves the side out."""
    if flat or panel.y:
        _row_axis(pane, labels, bare)
    if not flat:
        _level_axis(pane, panel)
    if not panel.y:
        _value_axis(pane, plot, panel, flat, bare and not flat)
    rows = panel.rows.drop_nulls("value")
    if rows.is_empty():
        pane.write((0.5, 0.5), "no data", pane.whole, ha="center", color="#555555")
    elif panel.y:
        _heat(pane, plot, panel, rows)
    elif _stacked(plot):
        _stack(pane, plot, panel, rows, flat)
    else:
        _points(pane, plot, panel, flat)
    if not panel.y and not plot.own_chance:
        _chance(pane, plot, panel, flat)


def _stacked(plot: Plot) -> bool:
    kind = plot.kind
    return bool(kind.layers) and not plot.color and (kind.coloured or plot.x == kind.x)


def legends(plot: Plot, flat: bool, room: float) -> tuple[list[Artist], list[Artist]]:
    """The entries for the colours, and those for the other marks."""

    def entry(label: str, **style: Any) -> Line2D:
        return Line2D([], [], label=lettering.wrap(label, room), **style)

    entries: list[Artist] = []
    if _stacked(plot):
        layers = plot.kind.layers.values()
        entries += [Patch(facecolor=fill, label=plot.view.title(text)) for text, fill in layers]
    elif plot.color:
        looks, joined = plot.looks, plot.panels[0].x.ordered
        for level in plot.series:
            style = looks[level] | ({} if joined else {"linestyle": ""})
            entries.append(entry(plot.label(plot.color, level), **style))
    others = [
        (
            plot.rows["chance"].count(),
            plot.kind.chance,
            _tick(flat) if plot.own_chance else CHANCE,
        ),
        (plot.rows["exact"].count(), "exact probability", _EXACT),
        (plot.rows["hollow"].any(), plot.kind.hollow, HOLLOW),
    ]
    return entries, [
        entry(plot.view.title(text), **style) for shown, text, style in others if shown and text
    ]


def _values(rows: pl.DataFrame, column: str) -> Values:
    """A column with NaN for null, which matplotlib leaves undrawn."""
    return rows[column].cast(pl.Float64).to_numpy()


def _places(rows: pl.DataFrame, key: str, scale: Scale) -> Values:
    if key == "position":
        return _values(rows, key)
    return np.array([scale.places.get(level, np.nan) for level in rows[key]], float)


def _points(pane: Pane, plot: Plot, panel: Panel, flat: bool) -> None:
    looks, own_chance = plot.looks, plot.own_chance
    series, step = plot.series, panel.x.step
    slots = (panel.rows[plot.x].n_unique() + 0.2) * len(series)
    size = float(np.clip(72 * pane.inches("y" if flat else "x") / slots, 2.4, 3.6))
    dodge = step * (0.75 if flat else min(0.5, 0.14 * len(series))) / len(series)
    # With no axis to show, colours are the models', unless a line joins several.
    own = "model" in plot.keys and (not panel.x.ordered or panel.rows["model"].n_unique() == 1)
    key = plot.color or ("model" if own else None)
    for rows in panel.rows.partition_by(key) if key else [panel.rows]:
        style = looks[rows[key][0]] if key else look(0)
        style = style if plot.color else look(0) | {"color": style["color"]}
        at = _places(rows, plot.x, panel.x)
        rows, at = rows[np.argsort(at)], np.sort(at)
        if plot.color:
            at += dodge * (series.index(rows[plot.color][0]) - (len(series) - 1) / 2)
        value, ink = _values(rows, "value"), style["color"]
        if panel.x.ordered:
            line = _values(rows, "fit") if rows["fit"].count() else value
            line = np.where(rows[plot.x].is_null(), np.nan, line)  # a default is no point on it
            _plot(
                pane,
                at,
                line,
                flat,
                **style | {"marker": "", "linewidth": 0.8},
            )
        _whiskers(pane, at, _values(rows, "low"), _values(rows, "high"), flat, color=ink)
        hollow = rows["hollow"].fill_null(False).to_numpy()
        for some, fill in (~hollow, ink), (hollow, "white"):
            dots = style | {"linestyle": "", "markerfacecolor": fill, "markersize": size}
            _plot(pane, at[some], value[some], flat, zorder=3, **dots)
        _plot(pane, at, _values(rows, "exact"), flat, **_EXACT)
        if own_chance and not panel.x.ordered and not rows["low"].count():
            _whiskers(pane, at, _values(rows, "chance"), value, flat, color=ink, linewidth=0.5)
        if own_chance:
            _plot(pane, at, _values(rows, "chance"), flat, zorder=4, **_tick(flat))


def _stack(pane: Pane, plot: Plot, panel: Panel, rows: pl.DataFrame, flat: bool) -> None:
    at = _places(rows, plot.x, panel.x)
    half = 0.4 * panel.x.step * _values(rows, "span")
    base = np.zeros(len(at))
    for column, (_, colour) in plot.kind.layers.items():
        top = base + np.nan_to_num(_values(rows, column))
        _bars(pane, _corners(at, half, base, top, flat)[top > base], facecolor=colour)
        base = top
    _plot(pane, at, _values(rows, "exact"), flat, **_EXACT)
    _whiskers(pane, at, _values(rows, "low"), _values(rows, "high"), flat, color=INK, linewidth=0.5)


def _heat(pane: Pane, plot: Plot, panel: Panel, rows: pl.DataFrame) -> None:
    """All the squares of one shade are one path, which a PDF takes far faster than a mesh."""
    assert panel.y and plot.kind.y
    at, down = _places(rows, plot.x, panel.x), _places(rows, plot.kind.y, panel.y)
    half = panel.x.step / 2 * (_values(rows, "span") if plot.x == "position" else 1)
    corners = _corners(at, half, down - 0.5, down + 0.5, False)
    shades, which = np.unique(np.round(50 * _values(rows, "value")) / 50, return_inverse=True)
    paths = [Outline.make_compound_path_from_polys(corners[which == i]) for i in range(len(shades))]
    colours = matplotlib.colormaps[SHADES](shades)
    pane.add(PathCollection(paths, facecolors=colours, linewidths=0, antialiaseds=False))


def _chance(pane: Pane, plot: Plot, panel: Panel, flat: bool) -> None:
    rows = panel.rows.drop_nulls("chance").unique(plot.x, maintain_order=True)
    everywhere = plot.x != "measure" or rows.height == panel.rows["measure"].n_unique()
    if everywhere and rows["chance"].round(12).n_unique() == 1:
        _rule(pane, rows["chance"][0], not flat, zorder=2.5, **CHANCE)
        return
    at, chance = _places(rows, plot.x, panel.x), _values(rows, "chance")
    if panel.x.ordered:
        _plot(pane, np.sort(at), chance[np.argsort(at)], flat, zorder=2.5, **CHANCE)
    else:
        _whiskers(pane, chance, at - 0.45, at + 0.45, not flat, zorder=2.5, **CHANCE)


def _tick(flat: bool) -> Look:
    return {"color": INK, "marker": "|" if flat else "_", "linestyle": "", "markersize": 3.6}


def _plot(pane: Pane, at: Values, value: Values, flat: bool, **style: Any) -> None:
    if np.isfinite(value).any():
        pane.add(Line2D(*((value, at) if flat else (at, value)), **style))


def _whiskers(
    pane: Pane, at: ArrayLike, low: Values, high: Values, flat: bool, **style: Any
) -> None:
    """Intervals as one broken line, which draws far faster than a line each."""
    along = np.column_stack([low, high, np.full(len(low), np.nan)]).ravel()
    _plot(
        pane, np.repeat(at, 3), along, flat, **{"linewidth": 0.7, "solid_capstyle": "butt", **style}
    )


def _rule(pane: Pane, at: ArrayLike, level: bool, **style: Any) -> None:
    """Lines right across a panel."""
    at = np.atleast_1d(at)
    place = pane.across("x" if level else "y")
    _whiskers(pane, at, np.zeros(len(at)), np.ones(len(at)), level, transform=place, **style)


def _corners(
    at: Values, half: Values | float, low: ArrayLike, high: ArrayLike, flat: bool
) -> Values:
    sides = at - half, at + half
    x0, x1, y0, y1 = np.broadcast_arrays(*((low, high, *sides) if flat else (*sides, low, high)))
    return np.stack([x0, y0, x1, y0, x1, y1, x0, y1], axis=1).reshape(-1, 4, 2)


def _bars(pane: Pane, corners: Values, **style: Any) -> None:
    pane.add(PathPatch(Outline.make_compound_path_from_polys(corners), snap=False, lw=0, **style))


def ticks(plot: Plot, panel: Panel, steps: int) -> tuple[tuple[float, float], dict[float, str]]:
    """The ends of the value's axis, and the words at each of its ticks."""
    low, high = panel.limits
    spare = 0.05 * (high - low)
    low, high = low - spare * (not _stacked(plot)), high + spare
    found = np.round(MaxNLocator(steps, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high), 12) + 0.0
    found = found[(found >= low) & (found <= high)]
    texts = [f"{100 * at:g}%" if plot.kind.percent else f"{at:g}" for at in found]
    signed = [text.replace("-", "\N{MINUS SIGN}") for text in texts]
    return (low, high), dict(zip(found, signed, strict=True))


def _value_axis(pane: Pane, plot: Plot, panel: Panel, flat: bool, bare: bool) -> None:
    axis = "x" if flat else "y"
    inches = pane.inches(axis)
    ends, marked = ticks(plot, panel, int(np.clip(inches / (0.33 if flat else 0.2), 2, 5)))
    _rule(pane, list(marked), not flat, **_GRID)
    if flat:
        marked = _thinned(marked, inches / (ends[1] - ends[0]))
        stripes = _corners(np.arange(0.0, len(panel.x.labels), 2), 0.5, *ends, True)
        _bars(pane, stripes, facecolor="#f3f3f3", zorder=0)
    pane.scale(axis, ends, {} if bare else marked)


def _thinned(marked: dict[float, str], scale: float) -> dict[float, str]:
    """Every label, or every second or third, as they have room at `scale` inches to the unit."""
    gap = scale * np.diff(np.array(list(marked), float)).min(initial=np.inf)
    every = math.ceil((max(map(lettering.width, marked.values()), default=0) + 0.05) / gap) or 1
    start = list(marked).index(0) % every if 0 in marked else 0
    return dict(list(marked.items())[start::every])


def _level_axis(pane: Pane, panel: Panel) -> None:
    scale, inches = panel.x, pane.inches("x")
    if not scale.labels:  # positions
        length = max(scale.places)
        roomy = length * (0.12 if length < 10 else 0.18) <= inches
        marked = range(1, length + 1) if roomy else sorted({1, (length + 1) // 2, length})
        pane.scale("x", (0.4, length + 0.6), {at: str(at) for at in marked})
        return
    at = list(scale.places.values())
    ends = at[0] - 0.55 * scale.step, at[-1] + 0.55 * scale.step
    labels = dict(zip(at, map(lettering.legible, scale.labels), strict=True))
    if scale.ordered:
        labels = _thinned(labels, inches / (ends[1] - ends[0]))
    elif not fits(scale, inches):
        labels = dict(zip(at, lettering.labels(scale.labels, 0.9 * inches / len(at)), strict=True))
    pane.scale("x", ends, labels)


def fits(scale: Scale, inches: float) -> bool:
    """Whether the labels have room side by side."""
    widths = [lettering.width(lettering.legible(label)) for label in scale.labels]
    return scale.ordered or max(widths, default=0) + 0.01 <= inches / (len(widths) + 0.1)


def _row_axis(pane: Pane, labels: list[str], bare: bool) -> None:
    crowded = pane.inches("y") < 0.99 * ROW * len(labels)
    named: dict[float, str] = {} if bare or crowded else dict(enumerate(labels))
    pane.scale("y", (max(len(labels), 1) - 0.4, -0.6), named, marked=False)
    if crowded and not bare:  # the names take turns in two columns
        indent = max(map(lettering.width, labels)) + 0.03
        style: Look = {"ha": "right", "va": "center_baseline"}
        for at, label in enumerate(labels):
            x = -(0.03 + indent * (1 - at % 2)) / pane.inches("x")
            pane.write((x, at), label, pane.across("x"), **style)
