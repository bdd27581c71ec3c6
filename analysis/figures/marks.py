"""Draws one panel in ordinary Axes: its points, bars or heat map, and its ticks."""

import math
from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from listbias.analysis.figures import labels
from listbias.analysis.figures.plot import Panel, Plot, Scale
from listbias.analysis.figures.styles import CHANCE, HOLLOW, INK, Style, series_style

Values = NDArray[np.float64]

SHADES = "viridis"
_EXACT: Style = {"color": INK, "marker": "x", "markersize": 2.6, "linestyle": "", "zorder": 4}


def draw(ax: Axes, plot: Plot, panel: Panel, sideways: bool, inches: float) -> None:
    """`sideways` runs the plot's x down the side, where names fit. `inches` is its length."""
    rows = panel.rows.drop_nulls("value")
    if rows.is_empty():
        ax.text(0.5, 0.5, "no data", transform=ax.transAxes, ha="center", color="#555555")
    elif panel.y:
        _heat_map(ax, plot, panel, rows)
    elif plot.stacked:
        _stacked_bars(ax, plot, panel, rows, sideways)
    else:
        _points(ax, plot, panel, sideways, inches)
    if not panel.y and not plot.chance_per_series:
        _chance_level(ax, plot, panel, sideways)


def legend_entries(plot: Plot, sideways: bool) -> list[tuple[Artist, str]]:
    entries: list[tuple[Artist, str]] = []
    if plot.stacked:
        layers = plot.kind.layers
        # Picks need no key to their colours if none of them is primacy.
        if plot.kind.coloured or plot.rows[list(layers)[-1]].sum():
            for text, fill in layers.values():
                entries.append((Patch(facecolor=fill), plot.view.title(text)))
    elif plot.color:
        line: Style = {} if plot.panels[0].x.ordered else {"linestyle": ""}
        for level in plot.series:
            handle = Line2D([], [], **plot.styles[level] | line)
            entries.append((handle, plot.label(plot.color, level, spelled=True)))
    as_ticks = plot.chance_per_series and not plot.panels[0].x.ordered
    for shown, text, style in [
        (plot.rows["chance"].count(), plot.kind.chance, _tick(sideways) if as_ticks else CHANCE),
        (plot.rows["exact"].count(), "exact probability", _EXACT),
        (plot.rows["hollow"].any(), plot.kind.hollow, HOLLOW),
    ]:
        if shown and text:
            entries.append((Line2D([], [], **style), plot.view.title(text)))
    return entries


def _points(ax: Axes, plot: Plot, panel: Panel, sideways: bool, inches: float) -> None:
    series = plot.series
    slots = (panel.rows[plot.x].n_unique() + 0.2) * len(series)
    size = float(np.clip(72 * inches / slots, 2.4, 3.6))
    dodge = panel.x.step * (0.75 if sideways else min(0.5, 0.1 * len(series))) / len(series)
    # With no axis to show, colours are the models', unless a line joins several.
    by_model = "model" in plot.keys and (not panel.x.ordered or panel.rows["model"].n_unique() == 1)
    key = plot.color or ("model" if by_model else None)
    for rows in panel.rows.partition_by(key) if key else [panel.rows]:
        style = plot.styles[rows[key][0]] if key else series_style(0)
        colour = style["color"]
        at = _places(rows, plot.x, panel.x)
        rows, at = rows[np.argsort(at)], np.sort(at)
        if plot.color:
            at += dodge * (series.index(rows[plot.color][0]) - (len(series) - 1) / 2)
        else:
            style = series_style(0) | {"color": colour}
        value = _floats(rows, "value")
        if panel.x.ordered:
            line = _floats(rows, "fit") if rows["fit"].count() else value
            line = np.where(rows[plot.x].is_null(), np.nan, line)  # a default is no point on it
            _line(ax, at, line, sideways, **style | {"marker": "", "linewidth": 0.8})
        _whiskers(ax, at, _floats(rows, "low"), _floats(rows, "high"), sideways, color=colour)
        hollow = rows["hollow"].fill_null(False).to_numpy()
        for mask, fill in (~hollow, colour), (hollow, "white"):
            dots = style | {"linestyle": "", "markerfacecolor": fill, "markersize": size}
            _line(ax, at[mask], value[mask], sideways, zorder=3, **dots)
        _line(ax, at, _floats(rows, "exact"), sideways, **_EXACT)
        if plot.chance_per_series:
            chance = CHANCE if panel.x.ordered and len(at) > 1 else _tick(sideways)
            _line(ax, at, _floats(rows, "chance"), sideways, **chance | {"color": colour})


def _stacked_bars(ax: Axes, plot: Plot, panel: Panel, rows: pl.DataFrame, sideways: bool) -> None:
    """Each layer is one collection, which draws ten times faster than `ax.bar`'s rectangles."""
    at = _places(rows, plot.x, panel.x)
    half, base = 0.4 * panel.x.step * _floats(rows, "span"), np.zeros(len(at))
    for column, (_, colour) in plot.kind.layers.items():
        top = base + np.nan_to_num(_floats(rows, column))
        sides = [at - half, at + half, at + half, at - half], [base, base, top, top]
        corners = np.transpose(sides[::-1] if sideways else sides)
        ax.add_collection(PolyCollection(list(corners[top > base]), facecolor=colour, snap=False))
        base = top
    _line(ax, at, _floats(rows, "exact"), sideways, **_EXACT)
    _whiskers(
        ax, at, _floats(rows, "low"), _floats(rows, "high"), sideways, color=INK, linewidth=0.5
    )


def _heat_map(ax: Axes, plot: Plot, panel: Panel, rows: pl.DataFrame) -> None:
    assert panel.y and plot.kind.y
    at = _places(rows, plot.x, panel.x)
    half = panel.x.step / 2 * _floats(rows, "span")
    edges = np.unique(np.r_[at - half, at + half].round(9))
    values = np.full((len(panel.y.places), len(edges) - 1), np.nan)
    down = _places(rows, plot.kind.y, panel.y).astype(int)
    values[down, np.searchsorted(edges, at) - 1] = _floats(rows, "value")
    ax.pcolormesh(edges, np.arange(len(values) + 1) - 0.5, values, cmap=SHADES, vmin=0, vmax=1)


def _chance_level(ax: Axes, plot: Plot, panel: Panel, sideways: bool) -> None:
    rows = panel.rows.drop_nulls("chance").unique(plot.x, maintain_order=True)
    at, chance = _places(rows, plot.x, panel.x), _floats(rows, "chance")
    everywhere = plot.x != "measure" or rows.height == panel.rows["measure"].n_unique()
    if everywhere and len(set(chance.round(12))) == 1:
        (ax.axvline if sideways else ax.axhline)(chance[0], **CHANCE)
    elif panel.x.ordered:
        _line(ax, np.sort(at), chance[np.argsort(at)], sideways, **CHANCE)
    else:
        _whiskers(ax, chance, at - 0.45, at + 0.45, not sideways, **CHANCE)


def _tick(sideways: bool) -> Style:
    """The mark of one point's chance level."""
    return {"color": INK, "marker": "|" if sideways else "_", "linestyle": "", "zorder": 4}


def _line(ax: Axes, at: Values, value: Values, sideways: bool, **style: Any) -> None:
    if np.isfinite(value).any():
        ax.plot(*((value, at) if sideways else (at, value)), **style)


def _whiskers(
    ax: Axes, at: Values, low: Values, high: Values, sideways: bool, **style: Any
) -> None:
    """Intervals as one broken line, which draws far faster than a line each."""
    ends = np.column_stack([low, high, np.full(len(low), np.nan)]).ravel()
    style = {"linewidth": 0.7, "solid_capstyle": "butt", **style}
    _line(ax, np.repeat(at, 3), ends, sideways, **style)


def _floats(rows: pl.DataFrame, column: str) -> Values:
    """A column with NaN for null, which matplotlib leaves undrawn."""
    return rows[column].cast(pl.Float64).to_numpy()


def _places(rows: pl.DataFrame, key: str, scale: Scale) -> Values:
    if key in ("position", "depth"):
        return _floats(rows, key)
    return np.array([scale.places.get(level, np.nan) for level in rows[key]], float)


Ticks = tuple[tuple[float, float], dict[float, str]]  # an axis's limits, and each tick's label


def value_ticks(plot: Plot, panel: Panel, inches: float, sideways: bool) -> Ticks:
    low, high = panel.limits
    margin = 0.05 * (high - low)
    low, high = low if plot.stacked else low - margin, high + margin  # bars stand on the axis
    steps = int(np.clip(inches / (0.33 if sideways else 0.2), 2, 10 if plot.kind.ratios else 5))
    whole = plot.kind.ratios or bool(panel.rows["bottom"].count())  # doublings, or ranks
    locator = MaxNLocator(steps, steps=[1, 2, 2.5, 5, 10], integer=whole)
    places = np.round(locator.tick_values(low, high), 12) + 0.0  # the sum turns -0.0 into 0.0

    def text(at: float) -> str:
        if plot.kind.ratios:
            return f"{2**at:.3g}" if at >= 0 else f"1/{2**-at:.3g}"
        return (f"{100 * at:g}%" if plot.kind.percent else f"{at:g}").replace("-", "\N{MINUS SIGN}")

    ticks = {at: text(at) for at in places if low <= at <= high}
    return (low, high), _thinned(ticks, inches / (high - low)) if sideways else ticks


def level_ticks(scale: Scale, inches: float) -> Ticks:
    """The ticks of an x axis along the bottom."""
    if not scale.labels:  # positions
        length = max(scale.places)
        roomy = length * (0.12 if length < 10 else 0.18) <= inches
        places = range(1, length + 1) if roomy else sorted({1, (length + 1) // 2, length})
        return (0.4, length + 0.6), {at: str(at) for at in places}
    at = list(scale.places.values())
    low, high = at[0] - 0.55 * scale.step, at[-1] + 0.55 * scale.step
    if scale.ordered:
        ticks = dict(zip(at, map(labels.legible, scale.labels), strict=True))
        return (low, high), _thinned(ticks, inches / (high - low))
    room = inches / (high - low)
    return (low, high), dict(zip(at, labels.shorten(scale.labels, room), strict=True))


def _thinned(ticks: dict[float, str], inches_per_unit: float) -> dict[float, str]:
    """Every tick, or every second or third, as their labels have room."""
    gap = inches_per_unit * np.diff(np.array(list(ticks), float)).min(initial=np.inf)
    stride = math.ceil((max(map(labels.width, ticks.values()), default=0) + 0.04) / gap) or 1
    start = list(ticks).index(0) % stride if 0 in ticks else 0
    return dict(list(ticks.items())[start::stride])
