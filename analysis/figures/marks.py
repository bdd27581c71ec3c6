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
from listbias.analysis.figures.panes import Pane
from listbias.analysis.figures.plot import Panel, Plot, Scale
from listbias.analysis.figures.styles import CHANCE, HOLLOW, INK, Style, series_style

Values = NDArray[np.float64]

SHADES = "viridis"
ROW = 0.108  # the least inches between the labels of rows
_EXACT: Style = {"color": INK, "marker": "x", "markersize": 2.6, "linestyle": "", "zorder": 4}
_GRID: Style = {"color": "#e2e2e2", "linewidth": 0.5, "zorder": 0.5}


def draw(plot: Plot, panel: Panel, pane: Pane, flat: bool, labels: list[str], bare: bool) -> None:
    """Draw one panel's axes and marks.

    `flat` runs the x axis down the side, `labels` name the rows, and `bare` leaves the labels at
    the side out.
    """
    if flat or panel.y:
        _draw_row_axis(pane, labels, bare)
    if not flat:
        _draw_level_axis(pane, panel)
    if not panel.y:
        _draw_value_axis(pane, plot, panel, flat, bare and not flat)
    rows = panel.rows.drop_nulls("value")
    if rows.is_empty():
        pane.write((0.5, 0.5), "no data", pane.whole, ha="center", color="#555555")
    elif panel.y:
        _draw_heat_map(pane, plot, panel, rows)
    elif _is_stacked(plot):
        _draw_stacked_bars(pane, plot, panel, rows, flat)
    else:
        _draw_points(pane, plot, panel, flat)
    if not panel.y and not plot.chance_per_series:
        _draw_chance_level(pane, plot, panel, flat)


def _is_stacked(plot: Plot) -> bool:
    kind = plot.kind
    return bool(kind.layers) and not plot.color and (kind.coloured or plot.x == kind.x)


def legends(plot: Plot, flat: bool, room: float) -> tuple[list[Artist], list[Artist]]:
    """The entries for the colours, and those for the other marks."""

    def entry(label: str, **style: Any) -> Line2D:
        return Line2D([], [], label=lettering.wrap(label, room), **style)

    entries: list[Artist] = []
    if _is_stacked(plot):
        layers = plot.kind.layers.values()
        entries += [Patch(facecolor=fill, label=plot.view.title(text)) for text, fill in layers]
    elif plot.color:
        styles, joined = plot.styles, plot.panels[0].x.ordered
        for level in plot.series:
            style = styles[level] | ({} if joined else {"linestyle": ""})
            entries.append(entry(plot.label(plot.color, level), **style))
    others = [
        (
            plot.rows["chance"].count(),
            plot.kind.chance,
            _chance_tick_style(flat) if plot.chance_per_series and not plot.along_list else CHANCE,
        ),
        (plot.rows["exact"].count(), "exact probability", _EXACT),
        (plot.rows["hollow"].any(), plot.kind.hollow, HOLLOW),
    ]
    return entries, [
        entry(plot.view.title(text), **style) for shown, text, style in others if shown and text
    ]


def _float_column(rows: pl.DataFrame, column: str) -> Values:
    """A column with NaN for null, which matplotlib leaves undrawn."""
    return rows[column].cast(pl.Float64).to_numpy()


def _axis_positions(rows: pl.DataFrame, key: str, scale: Scale) -> Values:
    if key in ("position", "depth"):
        return _float_column(rows, key)
    return np.array([scale.places.get(level, np.nan) for level in rows[key]], float)


def _draw_points(pane: Pane, plot: Plot, panel: Panel, flat: bool) -> None:
    styles, chance_per_series = plot.styles, plot.chance_per_series
    series, step = plot.series, panel.x.step
    slots = (panel.rows[plot.x].n_unique() + 0.2) * len(series)
    size = float(np.clip(72 * pane.inches("y" if flat else "x") / slots, 2.4, 3.6))
    dodge = step * (0.75 if flat else min(0.5, 0.14 * len(series))) / len(series)
    # With no axis to show, colours are the models', unless a line joins several.
    colour_by_model = "model" in plot.keys and (
        not panel.x.ordered or panel.rows["model"].n_unique() == 1
    )
    key = plot.color or ("model" if colour_by_model else None)
    for rows in panel.rows.partition_by(key) if key else [panel.rows]:
        style = styles[rows[key][0]] if key else series_style(0)
        style = style if plot.color else series_style(0) | {"color": style["color"]}
        at = _axis_positions(rows, plot.x, panel.x)
        rows, at = rows[np.argsort(at)], np.sort(at)
        if plot.color:
            at += dodge * (series.index(rows[plot.color][0]) - (len(series) - 1) / 2)
        value, colour = _float_column(rows, "value"), style["color"]
        if panel.x.ordered:
            line = _float_column(rows, "fit") if rows["fit"].count() else value
            line = np.where(rows[plot.x].is_null(), np.nan, line)  # a default is no point on it
            _draw_line(pane, at, line, flat, **style | {"marker": "", "linewidth": 0.8})
        _draw_whiskers(
            pane, at, _float_column(rows, "low"), _float_column(rows, "high"), flat, color=colour
        )
        hollow = rows["hollow"].fill_null(False).to_numpy()
        for mask, fill in (~hollow, colour), (hollow, "white"):
            dots = style | {"linestyle": "", "markerfacecolor": fill, "markersize": size}
            _draw_line(pane, at[mask], value[mask], flat, zorder=3, **dots)
        _draw_line(pane, at, _float_column(rows, "exact"), flat, **_EXACT)
        if chance_per_series and not panel.x.ordered and not rows["low"].count():
            _draw_whiskers(
                pane, at, _float_column(rows, "chance"), value, flat, color=colour, linewidth=0.5
            )
        if chance_per_series and plot.along_list:
            _draw_line(pane, at, _float_column(rows, "chance"), flat, **CHANCE | {"color": colour})
        elif chance_per_series:
            _draw_line(
                pane, at, _float_column(rows, "chance"), flat, zorder=4, **_chance_tick_style(flat)
            )


def _draw_stacked_bars(
    pane: Pane, plot: Plot, panel: Panel, rows: pl.DataFrame, flat: bool
) -> None:
    at = _axis_positions(rows, plot.x, panel.x)
    half = 0.4 * panel.x.step * _float_column(rows, "span")
    base = np.zeros(len(at))
    for column, (_, colour) in plot.kind.layers.items():
        top = base + np.nan_to_num(_float_column(rows, column))
        _draw_rectangles(pane, _corners(at, half, base, top, flat)[top > base], facecolor=colour)
        base = top
    _draw_line(pane, at, _float_column(rows, "exact"), flat, **_EXACT)
    _draw_whiskers(
        pane,
        at,
        _float_column(rows, "low"),
        _float_column(rows, "high"),
        flat,
        color=INK,
        linewidth=0.5,
    )


def _draw_heat_map(pane: Pane, plot: Plot, panel: Panel, rows: pl.DataFrame) -> None:
    """All the squares of one shade are one path, which a PDF takes far faster than a mesh."""
    assert panel.y and plot.kind.y
    at = _axis_positions(rows, plot.x, panel.x)
    down = _axis_positions(rows, plot.kind.y, panel.y)
    half = panel.x.step / 2 * (_float_column(rows, "span") if plot.x == "position" else 1)
    corners = _corners(at, half, down - 0.5, down + 0.5, False)
    shades, which = np.unique(np.round(50 * _float_column(rows, "value")) / 50, return_inverse=True)
    paths = [Outline.make_compound_path_from_polys(corners[which == i]) for i in range(len(shades))]
    colours = matplotlib.colormaps[SHADES](shades)
    pane.add(PathCollection(paths, facecolors=colours, linewidths=0, antialiaseds=False))


def _draw_chance_level(pane: Pane, plot: Plot, panel: Panel, flat: bool) -> None:
    rows = panel.rows.drop_nulls("chance").unique(plot.x, maintain_order=True)
    everywhere = plot.x != "measure" or rows.height == panel.rows["measure"].n_unique()
    if everywhere and rows["chance"].round(12).n_unique() == 1:
        _draw_rules(pane, rows["chance"][0], not flat, zorder=2.5, **CHANCE)
        return
    at = _axis_positions(rows, plot.x, panel.x)
    chance = _float_column(rows, "chance")
    if panel.x.ordered:
        _draw_line(pane, np.sort(at), chance[np.argsort(at)], flat, zorder=2.5, **CHANCE)
    else:
        _draw_whiskers(pane, chance, at - 0.45, at + 0.45, not flat, zorder=2.5, **CHANCE)


def _chance_tick_style(flat: bool) -> Style:
    return {"color": INK, "marker": "|" if flat else "_", "linestyle": "", "markersize": 3.6}


def _draw_line(pane: Pane, at: Values, value: Values, flat: bool, **style: Any) -> None:
    if np.isfinite(value).any():
        pane.add(Line2D(*((value, at) if flat else (at, value)), **style))


def _draw_whiskers(
    pane: Pane, at: ArrayLike, low: Values, high: Values, flat: bool, **style: Any
) -> None:
    """Intervals as one broken line, which draws far faster than a line each."""
    along = np.column_stack([low, high, np.full(len(low), np.nan)]).ravel()
    _draw_line(
        pane, np.repeat(at, 3), along, flat, **{"linewidth": 0.7, "solid_capstyle": "butt", **style}
    )


def _draw_rules(pane: Pane, at: ArrayLike, horizontal: bool, **style: Any) -> None:
    """Draw lines across the whole panel, horizontal ones if `horizontal`."""
    at = np.atleast_1d(at)
    place = pane.across("x" if horizontal else "y")
    _draw_whiskers(
        pane, at, np.zeros(len(at)), np.ones(len(at)), horizontal, transform=place, **style
    )


def _corners(
    at: Values, half: Values | float, low: ArrayLike, high: ArrayLike, flat: bool
) -> Values:
    """The corners of a rectangle at each place, (N, 4, 2)."""
    sides = at - half, at + half
    x0, x1, y0, y1 = np.broadcast_arrays(*((low, high, *sides) if flat else (*sides, low, high)))
    return np.stack([x0, y0, x1, y0, x1, y1, x0, y1], axis=1).reshape(-1, 4, 2)


def _draw_rectangles(pane: Pane, corners: Values, **style: Any) -> None:
    pane.add(PathPatch(Outline.make_compound_path_from_polys(corners), snap=False, lw=0, **style))


def ticks(plot: Plot, panel: Panel, steps: int) -> tuple[tuple[float, float], dict[float, str]]:
    """The ends of the value's axis, and the words at each of its ticks."""
    low, high = panel.limits
    margin = 0.05 * (high - low)
    high += margin
    if not _is_stacked(plot):  # bars stand on the axis
        low -= margin
    are_ranks = bool(panel.rows["bottom"].count())
    locator = MaxNLocator(
        2 * steps if plot.kind.ratios else steps,
        steps=[1, 2, 2.5, 5, 10],
        integer=are_ranks or plot.kind.ratios,
    )
    positions = np.round(locator.tick_values(low, high), 12) + 0.0  # the sum turns -0.0 into 0.0
    positions = positions[(positions >= low) & (positions <= high)]
    texts = [f"{100 * at:g}%" if plot.kind.percent else f"{at:g}" for at in positions]
    if plot.kind.ratios:
        texts = [f"{2**at:.3g}" if at >= 0 else f"1/{2**-at:.3g}" for at in positions]
    signed = [text.replace("-", "\N{MINUS SIGN}") for text in texts]
    return (low, high), dict(zip(positions, signed, strict=True))


def _draw_value_axis(pane: Pane, plot: Plot, panel: Panel, flat: bool, bare: bool) -> None:
    axis = "x" if flat else "y"
    inches = pane.inches(axis)
    ends, marked = ticks(plot, panel, int(np.clip(inches / (0.33 if flat else 0.2), 2, 5)))
    _draw_rules(pane, list(marked), not flat, **_GRID)
    if flat:
        marked = _thin_labels(marked, inches / (ends[1] - ends[0]))
        stripes = _corners(np.arange(0.0, len(panel.x.labels), 2), 0.5, *ends, True)
        _draw_rectangles(pane, stripes, facecolor="#f3f3f3", zorder=0)
    pane.scale(axis, ends, {} if bare else marked)


def _thin_labels(labels: dict[float, str], scale: float) -> dict[float, str]:
    """Every label, or every second or third, as they have room at `scale` inches to the unit."""
    gap = scale * np.diff(np.array(list(labels), float)).min(initial=np.inf)
    widest = max(map(lettering.width, labels.values()), default=0)
    stride = math.ceil((widest + 0.05) / gap) or 1
    start = list(labels).index(0) % stride if 0 in labels else 0
    return dict(list(labels.items())[start::stride])


def _draw_level_axis(pane: Pane, panel: Panel) -> None:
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
        labels = _thin_labels(labels, inches / (ends[1] - ends[0]))
    elif not labels_fit(scale, inches):
        labels = dict(zip(at, lettering.labels(scale.labels, 0.9 * inches / len(at)), strict=True))
    pane.scale("x", ends, labels)


def labels_fit(scale: Scale, inches: float) -> bool:
    """Whether the labels have room side by side."""
    widths = [lettering.width(lettering.legible(label)) for label in scale.labels]
    return scale.ordered or max(widths, default=0) + 0.01 <= inches / (len(widths) + 0.1)


def _draw_row_axis(pane: Pane, labels: list[str], bare: bool) -> None:
    crowded = pane.inches("y") < 0.99 * ROW * len(labels)
    named: dict[float, str] = {} if bare or crowded else dict(enumerate(labels))
    pane.scale("y", (max(len(labels), 1) - 0.4, -0.6), named, marked=False)
    if crowded and not bare:  # the names take turns in two columns
        indent = max(map(lettering.width, labels)) + 0.03
        style: Style = {"ha": "right", "va": "center_baseline"}
        for at, label in enumerate(labels):
            x = -(0.03 + indent * (1 - at % 2)) / pane.inches("x")
            pane.write((x, at), label, pane.across("x"), **style)
