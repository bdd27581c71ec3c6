"""What every figure shares: its style, its frame of panels, and how it is saved.

Margins come from the measured text, as matplotlib's layout engines draw everything twice.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from listbias.analysis.figures import lettering
from listbias.analysis.figures.marks import INK, RED
from listbias.analysis.figures.naming import shared
from listbias.runs.folder import replacing

WIDTH = 7.0  # inches
_EDGE, _LINE = 0.1, 0.125
_ROW_LABEL: dict[str, Any] = {"ha": "right", "va": "center_baseline"}


@dataclass(frozen=True)
class Chart:
    """A drawn figure, with the words that the report sets around it."""

    name: str  # the stem that its files would like
    title: str
    subtitle: str
    figure: Figure


@contextmanager
def styled() -> Iterator[None]:
    """Our style in place of the user's, for the duration only."""
    with matplotlib.style.context(["default", Path(__file__).with_name("print.mplstyle")]):
        yield


def frame(
    name: str,
    title: str,
    cells: pl.DataFrame,
    panels: Sequence[str],
    *,
    columns: int,
    height: float,
    xlabel: str,
    ylabel: str = "",
    rows: Sequence[str] = (),
    legend: Sequence[Artist] = (),
    note: str = "",
    gap: float = 0.2,
    right: float = 0,
) -> tuple[Chart, list[Axes]]:
    """An empty figure of `cells`, with an axes `height` inches tall for each title in `panels`.

    `rows` label the y axis from the top down, at 0, 1, 2... `gap` parts the columns, and
    `right` is spare room beside them.
    """
    size = min(6.5, 76 * height / max(len(rows), 1))
    left = _EDGE + (0.22 if ylabel else 0.07)
    left += max(lettering.width(x, size) for row in rows for x in row.split("\n")) if rows else 0.36
    wide = (WIDTH - left - 2 * _EDGE - right + gap) / columns - gap
    subtitle = shared(cells)
    if cells["simulated"].any():
        warning = "SIMULATED DATA" if cells["simulated"].all() else "PARTLY SIMULATED DATA"
        subtitle = f"{warning}: {subtitle}" if subtitle else warning
    heading, footing = (lettering.wrap(text, WIDTH - 2 * _EDGE) for text in (subtitle, note))
    titles = [lettering.wrap(panel, wide + gap / 2) for panel in panels]
    across = _legend_columns(legend)

    legend_top = _EDGE + 0.2 + _tall(heading) + 0.04
    top = legend_top + 0.155 * math.ceil(len(legend) / across)
    above = 0.12 + max(map(_tall, titles))
    step = above + height + 0.16
    bottom = top + step * math.ceil(len(panels) / columns)
    total = bottom + 0.26 + _tall(footing) + _EDGE

    figure = Figure((WIDTH, total))

    def write(x: float, y: float, text: str, **style: Any) -> None:
        figure.text(x / WIDTH, 1 - y / total, text, **{"va": "top", **style})

    write(_EDGE, _EDGE, title, size=10)
    write(_EDGE, _EDGE + 0.2, heading, color=RED if cells["simulated"].any() else INK)
    write(left + (columns * (wide + gap) - gap) / 2, bottom + 0.05, xlabel, ha="center")
    write(_EDGE, (top + above + bottom - 0.16) / 2, ylabel, rotation=90, va="center")
    write(_EDGE, bottom + 0.26, footing, color="#555555")
    if legend:
        corner = (_EDGE / WIDTH, 1 - legend_top / total)
        figure.legend(handles=legend, loc="upper left", bbox_to_anchor=corner, ncols=across)

    axes = []
    for index, text in enumerate(titles):
        row, column = divmod(index, columns)
        x, y = left + column * (wide + gap), top + row * step + above + height
        ax = figure.add_axes((x / WIDTH, 1 - y / total, wide / WIDTH, height / total))
        ax.set_title(text)
        for axis in ax.xaxis, ax.yaxis:
            axis.set_label_coords(0, 0)  # or each draw measures every tick to place no label
        if rows:
            ax.set_ylim(len(rows) - 0.4, -0.6)
            ax.set_yticks([])
        if rows and column == 0:  # plain text costs a fraction of what ticks do
            place = ax.get_yaxis_transform()
            for at, label in enumerate(rows):
                ax.text(-0.04 / wide, at, label, transform=place, size=size, **_ROW_LABEL)
        axes.append(ax)
    return Chart(name, title, subtitle, figure), axes


def _tall(text: str) -> float:
    return _LINE * len(text.splitlines())


def _legend_columns(legend: Sequence[Artist]) -> int:
    widths = [lettering.width(str(entry.get_label())) + 0.42 for entry in legend]
    room = WIDTH - 2 * _EDGE
    return max(1, len(legend) if sum(widths) <= room else int(room / max(widths)))


def save(chart: Chart, png: Path, pdf: Path, latin: Path) -> None:
    """Write both files, the same bytes each time. `latin` is from `lettering.latin_font`."""
    foreign = False
    for text in _texts(chart.figure):
        letters = set(text.get_text()) - {"\n"}
        if letters <= lettering.LATIN:
            text.get_fontproperties().set_file(latin)
        elif not letters <= lettering.glyphs(lettering.BASE):
            text.set_fontfamily(lettering.families())
            foreign = True
    with replacing(png) as scratch:
        chart.figure.savefig(scratch, format="png")
    # Publishers ask for TrueType (42), as which the usual CJK fonts cannot be embedded.
    with replacing(pdf) as scratch, matplotlib.rc_context({"pdf.fonttype": 3 if foreign else 42}):
        chart.figure.savefig(scratch, format="pdf", metadata={"CreationDate": None})


def _texts(figure: Figure) -> Iterator[Text]:
    yield from figure.texts
    for legend in figure.legends:
        yield from legend.get_texts()
    for ax in figure.axes:
        yield from (ax.title, ax.yaxis.label, *ax.texts)
        yield from (*ax.get_xticklabels(), *ax.get_yticklabels())
