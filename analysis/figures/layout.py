"""A plot set out as a figure of a given width, or in axes that the caller gives."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, cast

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from listbias.analysis.figures import lettering, marks
from listbias.analysis.figures.canvas import COLUMN, PAGE, TALLEST, PrintFigure, styled
from listbias.analysis.figures.grid import EDGE, TICKS, TITLE, Frame, PanelGrid
from listbias.analysis.figures.lettering import SIZE, tall, wrap
from listbias.analysis.figures.panes import Pane
from listbias.analysis.figures.plot import Plot
from listbias.analysis.figures.styles import INK, RED
from listbias.analysis.wording import simulation_warning

_SMALL = 3.8  # inches; a figure that would be taller in a column takes the page's width


def figure(
    plot: Plot,
    width: float | None = None,
    heading: Sequence[str] = (),
    tallest: float = TALLEST,
    pane: type[Pane] = Pane,
) -> PrintFigure:
    """`heading` is a title and a subtitle. Without a `width`, a small figure takes a column."""
    sizes = [(width or PAGE, tallest)]
    if not width and len(plot.panels) <= 2:
        sizes.insert(0, (COLUMN, _SMALL))
    along = plot.kind.y or plot.panels[0].x.ordered  # then x stays along the bottom
    with styled():
        for inches, limit in sizes:
            for flat in [False] if along else [True] if plot.kind.flat else [False, True]:
                frame = Frame(plot, inches, flat)
                header = _Header(frame, heading)
                grid = frame.best(limit - header.height - 2 * TITLE)
                if grid and (
                    along or flat or all(marks.labels_fit(p.x, grid.wide) for p in plot.panels)
                ):
                    return _draw(frame, header, grid, pane)
    panels = f"{len(plot.panels)} panels" if plot.panels[1:] else "it"
    wider = " (a greater `width` may hold it)" if inches < PAGE else ""
    raise plot.too_crowded(
        f"{panels} would not be legible in {inches:g} by {tallest:g} inches{wider}"
    )


def into(plot: Plot, ax: Axes) -> Figure:
    """Draw a plot of one panel in the caller's axes, and return the figure that they are in."""
    if len(plot.panels) > 1:
        raise plot.too_crowded(f"`ax` holds one panel, and this has {len(plot.panels)}")
    (panel,), inches = plot.panels, ax.bbox.width / ax.figure.dpi
    frame = Frame(plot, 1.3 * inches, flat=not panel.y and not marks.labels_fit(panel.x, inches))
    plain: dict[str, Any] = {"size": SIZE, "parse_math": False, "usetex": False}
    with styled():
        ax.tick_params(labelsize=SIZE)
        marks.draw(plot, panel, Pane(ax), frame.flat, frame.labels(panel), bare=False)
        for label in *ax.get_xticklabels(), *ax.get_yticklabels():
            label.set(**plain)
        for axis, title in zip((ax.xaxis, ax.yaxis), frame.titles, strict=True):
            axis.set_label_text(lettering.legible(title), **plain)
        if entries := [*chain(*marks.legends(plot, frame.flat, 0.7 * inches))]:
            ax.legend(handles=entries, frameon=True, borderpad=0.3, borderaxespad=0.3)
        if panel.y:
            _key(ax.figure, plot, ax=ax)
        if warning := simulation_warning(plot.rows["simulated"]):
            ax.text(1, 1.01, warning, transform=ax.transAxes, ha="right", va="bottom", color=RED)
        lettering.dress(ax)
    return cast(Figure, ax.get_figure(root=True))


class _Header:
    """The words and legends over the panels, each with how far down it starts."""

    def __init__(self, frame: Frame, heading: Sequence[str]) -> None:
        room, self.height = frame.width - 2 * EDGE, EDGE
        self.texts: list[tuple[float, str, dict[str, Any]]] = []
        self.legends: list[tuple[float, list[Artist], int]] = []
        texts = [*(heading or ["", ""]), simulation_warning(frame.plot.rows["simulated"])]
        for text, size, colour in zip(texts, (9, SIZE, SIZE), (INK, "#555555", RED), strict=True):
            if lines := wrap(text, room, size):
                self.texts.append((self.height, lines, {"size": size, "color": colour}))
                self.height += tall(lines, size) + 0.03
        series, others = marks.legends(frame.plot, frame.flat, room - 0.3)
        together = series + others
        one_line = together and next(_columns(together, room))[0] == len(together)
        for entries in filter(None, [together] if one_line else [series, others]):
            columns, height = next(_columns(entries, room))
            self.legends.append((self.height, entries, columns))
            self.height += height


def _columns(entries: Sequence[Artist], room: float) -> Iterator[tuple[int, float]]:
    """Each number of columns in which a legend fits, the greatest first, with its height."""
    texts = [str(entry.get_label()) for entry in entries]
    for columns in range(len(texts), 0, -1):
        size, more = divmod(len(texts), columns)  # as matplotlib deals them
        starts = [at * size + min(at, more) for at in range(columns + 1)]
        parts = [texts[start:end] for start, end in pairwise(starts)]
        if (
            columns == 1
            or sum(max(map(lettering.width, part)) + 0.38 for part in parts) <= room + 0.1
        ):
            yield columns, max(sum(tall(text) + 0.025 for text in part) for part in parts) + 0.01


def _draw(frame: Frame, header: _Header, grid: PanelGrid, pane: type[Pane]) -> PrintFigure:
    plot, width = frame.plot, frame.width
    below = wrap(frame.titles[0], width - 2 * EDGE)
    top, bottom = header.height + grid.lines[0].above, header.height + grid.height
    height = bottom + tall(below) + EDGE
    figure = PrintFigure((width, height))

    def at(x: float, y: float) -> tuple[float, float]:
        return x / width, 1 - y / height

    for y, text, style in header.texts:
        figure.text(*at(EDGE, y), text, va="top", **style)
    for y, entries, columns in header.legends:
        figure.legend(handles=entries, loc="upper left", bbox_to_anchor=at(EDGE, y), ncols=columns)
    y, panes = header.height, []
    for line in grid.lines:
        if line.heading:
            figure.text(
                *at(EDGE + (TITLE if frame.titles[1] else 0), y + 0.04),
                line.heading,
                va="top",
                size=8,
            )
        y += line.above + grid.high
        for column, (panel, title) in enumerate(zip(line.panels, line.titles, strict=True)):
            corner = at(grid.left + column * (grid.wide + grid.gap), y)
            panes.append(pane.on(figure, (*corner, grid.wide / width, grid.high / height), title))
            panes[-1].ticked = line.ticked
            bare = column > 0 and frame.alike(panel, line.panels[column - 1])
            marks.draw(plot, panel, panes[-1], frame.flat, frame.labels(panel), bare)
        y += line.below

    room = height - header.height
    beside = lettering.shorten(frame.titles[1], room)
    centre = _centred(below, (grid.left + grid.right) / 2, width)
    middle = height - _centred(beside, height - (top + bottom - TICKS) / 2, room)
    panes[0].name("x", below, at(centre, bottom))
    panes[0].name("y", beside, at(EDGE, middle))
    if plot.kind.y:
        long = min(1.4, bottom - TICKS - top)
        box = *at(grid.right + 0.1, top + long), 0.09 / width, long / height
        _key(figure, plot, cax=figure.add_axes(box))
    lettering.dress(figure)
    return figure


def _centred(text: str, wish: float, room: float) -> float:
    half = lettering.width(text) / 2 + EDGE
    return max(half, min(wish, room - half))


def _key(figure: Any, plot: Plot, **place: Axes) -> None:
    shades = ScalarMappable(Normalize(0, 1), marks.SHADES)
    figure.colorbar(shades, label=plot.value_title, ticks=[0, 0.5, 1], format="{x:g}", **place)
