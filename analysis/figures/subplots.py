"""A plot as a matplotlib figure. Sizes are inches.

This chooses the number of columns and the figure's height. Constrained layout does the rest.
"""

import math
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from listbias.analysis.figures import labels, marks
from listbias.analysis.figures.canvas import COLUMN, PAGE, TALLEST, PrintFigure, styled
from listbias.analysis.figures.labels import LINE, wrap
from listbias.analysis.figures.plot import Panel, Plot
from listbias.analysis.figures.styles import INK, RED
from listbias.analysis.wording import simulation_warning

_MAX_COLUMNS, _NARROWEST, _LOWEST = 5, 0.85, 0.42  # of panels
_NAME_ROW = 0.108  # the least room for a name at the side
_PLAIN: dict[str, Any] = {"size": labels.SIZE, "parse_math": False, "usetex": False}


@styled()
def figure(plot: Plot, width: float | None = None, heading: str = "") -> PrintFigure:
    """Without a `width`, one or two small panels take a column. The legend bears the `heading`."""
    names = max(len((panel.y or panel.x).labels) for panel in plot.panels)
    small = len(plot.panels) == 1 or (len(plot.panels) == 2 and names <= 10)
    width = width or (COLUMN if small and names * len(plot.series) <= 30 else PAGE)
    sideways = plot.sideways(_grid(plot, width, sideways=False)[1])
    grid, panel_width = _grid(plot, width, sideways)
    panels, columns = [panel for row in grid for panel in row], len(grid[0])
    titles = _titles(grid, panel_width)
    warning = simulation_warning(plot.rows["simulated"])
    legend, legend_height = _legend(plot, sideways, width - 0.15, f"{warning}\n{heading}".strip())
    x_title, y_title = _axis_titles(plot, sideways)

    text_height = legend_height + 0.24 + labels.height(wrap(x_title, columns * panel_width))
    for row_heading, row_titles in titles:
        text_height += 1.3 * labels.height(row_heading) + max(map(labels.height, row_titles)) + 0.15
    least, best = _panel_heights(plot, sideways, width, panel_width, len(grid))
    panel_height = min(best, (TALLEST - text_height) / len(grid))
    if panel_height < least:
        what = f"{len(panels)} panels" if panels[1:] else "it"
        wider = " (a greater `width` may hold it)" if width < PAGE else ""
        raise plot.too_crowded(
            f"{what} would not be legible in {width:g} by {TALLEST:g} inches{wider}"
        )

    drawn = PrintFigure((width, text_height + len(grid) * panel_height), layout="constrained")
    axes = drawn.subplots(len(grid), columns, squeeze=False)
    for unused in axes.flat[len(panels) :]:
        unused.remove()
    for at, panel in enumerate(panels):
        row, column = divmod(at, columns)
        ax, (row_heading, row_titles) = axes[row, column], titles[row]
        # Tick labels are left out where the panel to the left, or the one below, has them.
        left = grid[row][column - 1] if column else None
        below = panels[at + columns] if at + columns < len(panels) else None
        _draw_panel(ax, plot, panel, sideways, (panel_width, panel_height), width, left, below)
        ax.set_title(row_titles[column])
        if row_heading and not column:
            above = max(map(labels.height, row_titles)) + 0.06
            lift = ScaledTranslation(0, above, drawn.dpi_scale_trans)
            ax.set_title(row_heading, loc="left", size=8).set_transform(ax.transAxes + lift)
    if columns == 1:
        axes[-1, 0].set_xlabel(wrap(x_title, panel_width))
    elif x_title:
        room = columns * panel_width
        drawn.supxlabel(wrap(x_title, room), x=(1 + (1 - room / width) / 2) / 2)
    if len(grid) == 1:
        axes[0, 0].set_ylabel(wrap(y_title, panel_height + 0.1))
    elif y_title:
        drawn.supylabel(wrap(y_title, len(grid) * panel_height))
    if plot.kind.y:
        _colour_bar(axes[0, -1], plot, panel_height)
    if legend_height:
        title = drawn.legend(**legend, loc="outside upper left").get_title()
        title.set_color(INK if heading else RED)
    labels.use_fallback_fonts(drawn)
    return drawn


@styled()
def into(plot: Plot, ax: Axes) -> Figure:
    """Draw a plot of one panel in the caller's axes, and return the figure that they are in."""
    if len(plot.panels) > 1:
        raise plot.too_crowded(f"`ax` holds one panel, and this has {len(plot.panels)}")
    width, height = ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi
    sideways = plot.sideways(width)
    x_title, y_title = _axis_titles(plot, sideways)
    ax.tick_params(labelsize=labels.SIZE)
    _draw_panel(ax, plot, plot.panels[0], sideways, (width, height), 1.3 * width)
    ax.set_xlabel(wrap(x_title, width), **_PLAIN)
    ax.set_ylabel(wrap(y_title, height), **_PLAIN)
    legend, legend_height = _legend(plot, sideways, width - 0.1)
    if legend_height:
        ax.legend(**legend, frameon=True, borderpad=0.3, borderaxespad=0.3)
    if warning := simulation_warning(plot.rows["simulated"]):
        ax.set_title(warning, loc="right", color=RED, **_PLAIN)
    if plot.kind.y:
        _colour_bar(ax, plot, height)
    labels.use_fallback_fonts(ax)
    return cast(Figure, ax.get_figure(root=True))


def _draw_panel(
    ax: Axes,
    plot: Plot,
    panel: Panel,
    sideways: bool,
    size: tuple[float, float],
    figure_width: float,
    left: Panel | None = None,
    below: Panel | None = None,
) -> None:
    width, height = size

    def x_ticks(panel: Panel) -> marks.Ticks:
        if sideways:
            return marks.value_ticks(plot, panel, width, sideways)
        return marks.level_ticks(panel.x, width)

    def y_ticks(panel: Panel) -> marks.Ticks:
        if names := _side_names(plot, panel, sideways, figure_width):
            return (len(names) - 0.4, -0.6), dict(enumerate(names))
        return marks.value_ticks(plot, panel, height, sideways)

    marks.draw(ax, plot, panel, sideways, height if sideways else width)
    (x_limits, x_labels), (y_limits, y_labels) = x_ticks(panel), y_ticks(panel)
    ax.set_xticks(list(x_labels), list(x_labels.values()), **_PLAIN)
    if below and x_ticks(below) == (x_limits, x_labels):
        ax.tick_params(labelbottom=False)
    named = sideways or panel.y
    if left and y_ticks(left) == (y_limits, y_labels):
        ax.set_yticks([] if named else list(y_labels))
        ax.tick_params(labelleft=False)
    else:
        places, texts = list(y_labels), list(y_labels.values())
        in_turns = named and height < 0.98 * _NAME_ROW * len(places)  # names in two columns
        inner = slice(1, None, 2) if in_turns else slice(None)
        ax.set_yticks(places[inner], texts[inner], **_PLAIN)
        if in_turns:
            ax.set_yticks(places[::2], texts[::2], minor=True, **_PLAIN)
            ax.tick_params("y", which="minor", pad=4 + 72 * max(map(labels.width, texts)))
    if named:
        ax.tick_params("y", which="both", length=0)
    wrapped = "\n" in "".join(y_labels.values())
    if sideways and not plot.stacked and (plot.series[1:] or wrapped):  # stripes part the names
        for place in list(y_labels)[::2]:
            ax.axhspan(place - 0.5, place + 0.5, color="#ededed", linewidth=0, zorder=0)
    if not panel.y:
        ax.grid(axis="x" if sideways else "y", color="#dcdcdc", linewidth=0.5)
    ax.set(xlim=x_limits, ylim=y_limits, axisbelow=True)


def _grid(plot: Plot, width: float, sideways: bool) -> tuple[list[list[Panel]], float]:
    """The panels in rows, and about how wide each is."""
    panels, count = plot.panels, len(plot.panels)
    names = [_side_names(plot, panel, sideways, width) for panel in panels]
    side = max(map(labels.width, sum(names, ())), default=0.27) + 0.1  # for the tick labels
    alike = len({shown or panel.limits for shown, panel in zip(names, panels, strict=True)}) == 1
    gap = (0.25 if sideways else 0.12) + (0 if alike else side - 0.1)
    room = width - side - (0.8 if plot.kind.y else 0.25) + gap
    points = 0 if any(names) else max(panel.rows.height for panel in panels)
    narrowest = np.clip(0.04 * points, _NARROWEST, 2)
    most = int(np.clip(room // (narrowest + gap), 1, _MAX_COLUMNS))
    inner = len({panel.words[-1:] for panel in panels})
    groups = len({panel.words[:-1] for panel in panels})
    fewest_rows = math.ceil(count / most)
    full = [n for n in range(most, 0, -1) if count % n == 0 and count / n <= max(fewest_rows, 4)]
    if inner * groups == count and inner <= most:  # a column for each level of the last axis
        columns = inner if groups <= 4 else inner * (most // inner)
    elif inner * groups == count and 1 < groups <= most:  # or else a row for each
        panels, columns = [panel for at in range(inner) for panel in panels[at::inner]], groups
    else:
        columns = full[0] if full else math.ceil(count / fewest_rows)
    return [panels[at : at + columns] for at in range(0, count, columns)], room / columns - gap


def _panel_heights(
    plot: Plot, sideways: bool, width: float, panel_width: float, rows: int
) -> tuple[float, float]:
    """The least height at which a panel is legible, and the best one."""
    names = max((_side_names(plot, panel, sideways, width) for panel in plot.panels), key=len)
    if not names:
        return _LOWEST, float(
            np.clip(0.6 * panel_width, *((1.05, 1.3) if rows > 1 else (1.5, 1.9)))
        )
    series, name_row = len(plot.series), max(map(labels.height, names)) - LINE + _NAME_ROW
    can_take_turns = max(map(labels.width, names)) < 0.2 and len(names) > 12
    least = max(name_row / 2 if can_take_turns else name_row, 0.023 * series)
    best = max(
        name_row + (0.05 if len(names) <= 12 or name_row > LINE else 0.005), 0.045 * series + 0.02
    )
    return max(0.3, (len(names) + 0.2) * least), max(0.45, (len(names) + 0.2) * best)


def _side_names(plot: Plot, panel: Panel, sideways: bool, width: float) -> tuple[str, ...]:
    """The names down a panel's side, if any. The more rows of panels, the fewer lines they get."""
    scale = panel.y or (panel.x if sideways else None)
    lines = 56 / math.ceil(len(plot.panels) / np.clip(width // 2.3, 1, _MAX_COLUMNS))
    return labels.fit(scale.labels, min(0.42 * width, 2.4), lines) if scale else ()


def _titles(grid: list[list[Panel]], width: float) -> list[tuple[str, list[str]]]:
    """Each row's heading and its panels' titles. What long titles share goes into the heading."""
    too_long = any(labels.width(", ".join(panel.words)) > width for row in grid for panel in row)
    alike = all(row[1:] and len({panel.words[:-1] for panel in row}) == 1 for row in grid)

    def title(panel: Panel) -> str:
        lines = [", ".join(panel.words)]
        if too_long:
            lines = ["" if alike else ", ".join(panel.words[:-1]), *panel.words[-1:]]
        return wrap("\n".join(filter(None, [*lines, panel.remark])), width)

    headings = [", ".join(row[0].words[:-1]) if too_long and alike else "" for row in grid]
    return [
        (wrap(heading, 0.87 * len(row) * width), [title(panel) for panel in row])
        for heading, row in zip(headings, grid, strict=True)
    ]


def _axis_titles(plot: Plot, sideways: bool) -> tuple[str, str]:
    if sideways:
        return plot.value_title, ""
    return plot.x_title, "" if plot.kind.y else plot.value_title


def _legend(
    plot: Plot, sideways: bool, room: float, title: str = ""
) -> tuple[dict[str, Any], float]:
    """The arguments of a legend with as many columns as fit, and its height."""
    entries = marks.legend_entries(plot, sideways)
    texts = [wrap(text, 0.95 * room - 0.3) for _, text in entries]
    title = wrap(title, 0.95 * room)
    columns: list[Any] = [texts]
    for count in range(2, len(texts) + 1):
        parts = np.array_split(np.array(texts, object), count)  # as matplotlib deals them
        fits = sum(max(map(labels.width, part)) + 0.38 for part in parts) <= room + 0.1
        if fits and len(parts[0]) < len(columns[0]):
            columns = parts
    height = max(sum(labels.height(text) + 0.02 for text in column) for column in columns)
    for (handle, _), text in zip(entries, texts, strict=True):
        handle.set_label(text)
    arguments = {
        "handles": [handle for handle, _ in entries],
        "ncols": len(columns),
        "title": title,
        "alignment": "left",
    }
    return arguments, height + 1.2 * labels.height(title)


def _colour_bar(ax: Axes, plot: Plot, panel_height: float) -> None:
    corner = ScaledTranslation(1, 1, ax.transAxes)  # type: ignore[arg-type]
    height = min(0.9 * panel_height, 1.4)
    place = ax.inset_axes(
        (0.1, -height, 0.08, height), transform=ax.figure.dpi_scale_trans + corner
    )
    shades = ScalarMappable(Normalize(0, 1), marks.SHADES)
    bar = ax.figure.colorbar(shades, cax=place, label=plot.value_title)
    bar.set_ticks([0, 0.5, 1], labels=["0%", "50%", "100%"], **_PLAIN)
