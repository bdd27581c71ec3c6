"""Colours, axes and marks. Each is one artist however many points it has, for speed."""

from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib.style
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from listbias.analysis.figures import lettering
from listbias.analysis.figures.naming import level

Values = NDArray[np.float64]

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, SKY, ORANGE, RED = "#0072B2", "#56B4E9", "#E69F00", "#D55E00"
INK, GREY = "#222222", "#8a8a8a"
MARKERS = "os^Dv<>PX"
CHANCE: dict[str, Any] = {"color": INK, "linestyle": (0, (1, 1.5)), "linewidth": 0.9}
HOLLOW: dict[str, Any] = {"color": INK, "marker": "o", "markerfacecolor": "white", "linestyle": ""}
_GRID: dict[str, Any] = {"color": "#e2e2e2", "linewidth": 0.5, "zorder": 0.5}


def values(table: pl.DataFrame, column: str) -> Values:
    """A column with NaN for null, which matplotlib leaves undrawn."""
    return table[column].cast(pl.Float64).to_numpy()


def entry(label: str, **style: Any) -> Line2D:
    """A line or marker for a legend."""
    return Line2D([], [], label=lettering.shorten(label, 5), **style)


def temperatures(cells: pl.DataFrame) -> dict[float | None, dict[str, Any]]:
    """A colour and a marker for each temperature, from cold to hot. The default is grey."""
    numeric = sorted(cells["temperature"].drop_nulls().unique())
    shades: Sequence[Any] = {1: [BLUE], 2: [BLUE, RED], 3: [BLUE, ORANGE, RED]}.get(
        len(numeric), [BLUE, SKY, ORANGE, RED]
    )
    if len(numeric) > len(shades):
        shades = list(matplotlib.colormaps["plasma"](np.linspace(0, 0.85, len(numeric))))
    looks: dict[float | None, dict[str, Any]] = {
        value: {"color": shades[i], "marker": MARKERS[i % len(MARKERS)]}
        for i, value in enumerate(numeric)
    }
    if cells["temperature"].has_nulls():
        looks[None] = {"color": "#555555" if numeric else BLUE, "marker": "p" if numeric else "o"}
    return looks


def temperature_legend(looks: dict[float | None, dict[str, Any]]) -> list[Line2D]:
    entries = [entry(level("temperature", t), linestyle="", **look) for t, look in looks.items()]
    return entries if len(entries) > 1 else []


def whiskers(
    ax: Axes, at: ArrayLike, low: ArrayLike, high: ArrayLike, *, flat: bool = False, **style: Any
) -> None:
    """Intervals as one broken line, which draws far faster than a line each."""
    low = np.asarray(low, float)
    gaps = np.full(len(low), np.nan)
    along, across = np.column_stack([low, high, gaps]).ravel(), np.repeat(at, 3)
    points = (along, across) if flat else (across, along)
    ax.plot(*points, **{"linewidth": 0.8, "solid_capstyle": "butt", **style})


def bars(
    ax: Axes,
    left: ArrayLike,
    right: ArrayLike,
    bottom: ArrayLike,
    top: ArrayLike,
    colour: str,
    zorder: float = 1,
) -> None:
    x0, x1, y0, y1 = np.broadcast_arrays(left, right, bottom, top)
    corners = np.stack([x0, y0, x1, y0, x1, y1, x0, y1], axis=1).reshape(-1, 4, 2)
    drawn = corners[np.isfinite(corners).all(axis=(1, 2)) & (x0 != x1) & (y0 != y1)]
    shape = Outline.make_compound_path_from_polys(drawn)  # one path, however many bars
    ax.add_artist(PathPatch(shape, facecolor=colour, zorder=zorder, snap=False))


def say(ax: Axes, text: str) -> None:
    """Words in place of a panel's missing data."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color="#555555")


def scale(
    ax: Axes, axis: str, low: float, high: float, form: str = "g", bare: bool = False
) -> None:
    """Span `axis` ("x" or "y") from `low` to `high`, with grid lines, labelled unless `bare`."""
    inches = round(ax.bbox.size["xy".index(axis)] / ax.figure.dpi, 3)
    steps = min(5, max(2, int(inches / (0.4 if axis == "x" else 0.25))))
    ticks = np.round(MaxNLocator(steps, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high), 12) + 0.0
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    words = [f"{100 * tick:g}%" if form == "%" else format(tick, form) for tick in ticks]
    getattr(ax, f"set_{axis}lim")(low, high)
    getattr(ax, f"{axis}axis").set_ticks(*([[]] if bare else [ticks, words]))
    rule(ax, ticks, flat=axis == "y", **_GRID)


def position_axis(ax: Axes, length: int) -> None:
    ax.set_xlim(0.4, length + 0.6)
    roomy = length * 0.17 <= ax.bbox.width / ax.figure.dpi and length <= 30
    ax.set_xticks(range(1, length + 1) if roomy else sorted({1, (length + 1) // 2, length}))


def stripes(ax: Axes, rows: int) -> None:
    """Shade every other row, to lead the eye from its label."""
    at = np.arange(0, rows, 2)
    bars(ax, *ax.get_xlim(), at - 0.5, at + 0.5, "#f3f3f3", zorder=0)


def reach(*columns: ArrayLike) -> float:
    """The largest finite value, or 1 if none is above 0: an axis needs some span."""
    every = np.concatenate([np.ravel(np.asarray(column, float)) for column in columns])
    return float(every[np.isfinite(every)].max(initial=0)) or 1.0


def dots(
    ax: Axes,
    at: ArrayLike,
    value: ArrayLike,
    hollow: ArrayLike = False,
    *,
    flat: bool = False,
    **look: Any,
) -> None:
    at, value, hollow = np.broadcast_arrays(at, value, hollow)
    for chosen, fill in (~hollow, look["color"]), (hollow, "white"):
        if chosen.any():
            points = (value[chosen], at[chosen]) if flat else (at[chosen], value[chosen])
            ax.plot(*points, **{"linestyle": "", "markerfacecolor": fill, "zorder": 3, **look})


def by_temperature(
    table: pl.DataFrame, looks: dict[float | None, dict[str, Any]], room: float
) -> Iterator[tuple[pl.DataFrame, dict[str, Any], float]]:
    """Each temperature's rows and look, and an offset that sets it apart within `room`."""
    parts = table.partition_by("temperature", as_dict=True)
    for index, (temperature, look) in enumerate(looks.items()):
        if (temperature,) in parts:
            yield parts[temperature,], look, (index - (len(looks) - 1) / 2) * room / len(looks)


def rule(ax: Axes, at: ArrayLike, *, flat: bool, **style: Any) -> None:
    """Lines right across a panel: level if `flat`, else upright."""
    at = np.atleast_1d(at)
    place = ax.get_yaxis_transform() if flat else ax.get_xaxis_transform()
    whiskers(ax, at, np.zeros(len(at)), np.ones(len(at)), flat=flat, transform=place, **style)
