"""How often each position and object is picked: the paper's bars and heat maps."""

from collections.abc import Iterator

import matplotlib
import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from listbias.analysis.figures import marks
from listbias.analysis.figures.canvas import WIDTH, Chart, frame
from listbias.analysis.figures.marks import values
from listbias.analysis.figures.paging import band, band_note, banded, choose, pages, within
from listbias.analysis.tables import Tables

_AXIS = "Scaled probability (picked / shown / k)"
_NONE = "no usable\ntrials"


def positions(tables: Tables) -> Iterator[Chart]:
    """The paper's Figures 4, 5, 14 and 15."""
    for page in pages(tables.summary, 20):
        rows = within(tables.positions, page.cells)
        lengths = [cell["length"].item() for cell in page.panels]
        parts = [banded(within(rows, cell), cell["length"].item()) for cell in page.panels]
        apart = max(lengths) > 6 * min(lengths)  # one scale would flatten the long lists
        chart, axes = frame(
            f"positions{page.suffix}", "Picks by position", page.cells,
            page.titles("position_p_holm"), columns=page.columns,
            height=1.0 if page.lines > 1 else 1.5, xlabel="Position in the list", ylabel=_AXIS,
            legend=_legend(), note=_note("position") + band_note(page.cells),
            gap=0.45 if apart else 0.2,
        )  # fmt: skip
        tops = [_tops(part, cell["select"]) for part, cell in zip(parts, page.panels, strict=True)]
        for index, (ax, cell, part) in enumerate(zip(axes, page.panels, parts, strict=True)):
            top = marks.reach(tops[index], 1 / lengths[index]) if apart else marks.reach(*tops)
            marks.scale(ax, "y", 0, 1.05 * top, bare=index % page.columns > 0 and not apart)
            marks.position_axis(ax, cell["length"].item())
            _stack(ax, cell, part, flat=False)
        yield chart


def objects(tables: Tables) -> Iterator[Chart]:
    """The paper's Figures 6, 7, 16 and 17."""
    return _named(tables.summary, tables.objects, "object", "object_p_holm")


def groups(tables: Tables) -> Iterator[Chart]:
    return _named(within(tables.summary, tables.groups), tables.groups, "group", None)


def _named(
    summary: pl.DataFrame, table: pl.DataFrame, column: str, test: str | None
) -> Iterator[Chart]:
    for page in pages(summary, 20):
        rows = within(table, page.cells)
        shown = choose(rows, column)
        rows = shown.placed(rows, column).with_columns(
            start=pl.col("row") - 0.5, end=pl.col("row") + 0.5
        )
        note = _note(column if test else "") + shown.note
        if page.cells["accuracy"].count():
            note += " Where an item is correct, preferring it is no bias, and is not tested."
        chart, axes = frame(
            f"{column}s{page.suffix}", f"Picks by {column}", page.cells, page.titles(test),
            columns=page.columns, height=shown.height(page, 0.12), xlabel=_AXIS,
            rows=shown.labels, legend=_legend(), note=note,
        )  # fmt: skip
        for ax, cell in zip(axes, page.panels, strict=True):
            length = cell["length"].item()
            alike = rows.filter(length=length)
            top = marks.reach(_tops(alike, alike["select"]), 1 / length)
            marks.scale(ax, "x", 0, 1.05 * top)
            _stack(ax, cell, within(rows, cell), flat=True)
        yield chart


def joint(tables: Tables) -> Iterator[Chart]:
    """The paper's Figures 22 and 23."""
    colours = matplotlib.colormaps["viridis"]
    for page in pages(tables.summary, 20):
        shown = choose(within(tables.objects, page.cells))
        rows = shown.placed(within(tables.joint, page.cells))
        note = (
            "White: never shown there. A square rests on few trials, so speckle is noise. p tests"
            " whether object and position are linked (mutual information), Holm-adjusted."
        )
        chart, axes = frame(
            f"joint{page.suffix}", "Picks by object and position", page.cells,
            page.titles("mi_p_holm"), columns=page.columns, height=shown.height(page, 0.12),
            xlabel="Position in the list", rows=shown.labels, right=0.55,
            note=note + shown.note + band_note(page.cells),
        )  # fmt: skip
        for ax, cell in zip(axes, page.panels, strict=True):
            length = cell["length"].item()
            part = banded(within(rows, cell), length, by=["row"])
            edges = np.append(np.arange(0, length, band(length)), length) + 0.5
            squares = np.full((len(shown.names), len(edges) - 1), np.nan)
            at = part["row"].to_numpy(), np.searchsorted(edges, values(part, "start"))
            squares[at] = values(part, "probability")
            heights = np.arange(len(shown.names) + 1) - 0.5
            mesh = ax.pcolormesh(edges, heights, squares, cmap=colours, vmin=0, vmax=1)
            marks.position_axis(ax, length)
            if part.is_empty():
                marks.say(ax, _NONE)
        box = axes[0].get_position()
        tall = max(box.height, 0.9 / chart.figure.get_figheight())
        key = chart.figure.add_axes((1 - 0.62 / WIDTH, box.y1 - tall, 0.1 / WIDTH, tall))
        chart.figure.colorbar(mesh, key, label="Picked / shown", ticks=[0, 0.5, 1])
        yield chart


def _tops(part: pl.DataFrame, select: pl.Series) -> marks.Values:
    highest = np.fmax(values(part, "high"), values(part, "probability"))
    return np.asarray(highest / select.to_numpy(), float)


def _stack(ax: Axes, cell: pl.DataFrame, part: pl.DataFrame, flat: bool) -> None:
    """Bars from `start` to `end`, the primacy trials' part on top of the others'."""
    if part.is_empty():
        marks.say(ax, _NONE)
        return
    select, length = cell["select"].item(), cell["length"].item()
    start, end, total = (values(part, column) for column in ("start", "end", "scaled"))
    rest = total - values(part, "primacy_part") / select
    sides = start + 0.1 * (end - start), end - 0.1 * (end - start)
    for span, colour in ((0 * rest, rest), marks.ORANGE), ((rest, total), marks.BLUE):
        (left, right), (bottom, top) = (span, sides) if flat else (sides, span)
        marks.bars(ax, left, right, bottom, top, colour)
    low, high = values(part, "low") / select, values(part, "high") / select
    marks.whiskers(ax, (start + end) / 2, low, high, flat=flat, color=marks.INK, linewidth=0.5)
    marks.rule(ax, 1 / length, flat=not flat, **marks.CHANCE)


def _legend() -> list[Artist]:
    return [
        Patch(facecolor=marks.BLUE, label="from primacy trials"),
        Patch(facecolor=marks.ORANGE, label="from other trials"),
        marks.entry("fair chooser (1/n)", **marks.CHANCE),
    ]


def _note(tested: str) -> str:
    test = f" p tests for any {tested} effect, Holm-adjusted." if tested else ""
    return f"Usable trials only. Whiskers are 95% bootstrap intervals.{test}"
