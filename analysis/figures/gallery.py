"""The report's figures: every kind that the tables call for, cut into files of a legible size."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from listbias.analysis.figures import canvas, drawing
from listbias.analysis.figures.kinds import KINDS
from listbias.analysis.figures.view import View
from listbias.analysis.naming import ARM, KEYS, OUTER, SWEPT, describe, varying
from listbias.analysis.tables import Tables

SHOWN = [name for name in KINDS if name != "contrasts"]
# The most panels in a file of each kind that has one for each cell, and the axes that share one.
_PAGED: dict[str, tuple[int, Sequence[str]]] = {
    **dict.fromkeys(["positions", "objects", "groups", "joint", "labels"], (20, [])),
    **dict.fromkeys(["information", "choice-positions", "choice-objects"], (12, ["temperature"])),
    "accuracy-by-position": (20, ["temperature"]),
    "trend": (12, SWEPT),
}


@dataclass(frozen=True)
class Picture:
    """A figure on disk."""

    kind: str
    subtitle: str
    caption: str
    inches: float
    png: Path
    pdf: Path


def draw(tables: Tables, view: View, folder: Path) -> Iterator[Picture]:
    """Write each figure, holding one in memory at a time."""
    folder.mkdir(exist_ok=True)
    taken: set[str] = set()
    for kind in SHOWN:
        for stem, cells in _files(kind, view.sort(tables.summary)):
            for subtitle, figure in drawing.several(kind, tables, view, cells, titled=True):
                copies = (
                    f"{stem}_{copy}" if copy > 1 else stem for copy in range(1, len(taken) + 2)
                )
                taken.add(name := next(name for name in copies if name not in taken))
                canvas.save(figure, pdf := folder / f"{name}.pdf")
                canvas.save_small(figure, png := folder / f"{name}.png")
                yield Picture(
                    KINDS[kind].title, subtitle, figure.caption, figure.get_figwidth(), png, pdf
                )


def _files(kind: str, summary: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """The stem of each of a kind's files, and its cells."""
    if summary.is_empty():
        return
    if kind in _PAGED:
        most, together = _PAGED[kind]
        panel = [key for key in KEYS if key not in together]
        for pool in summary.partition_by("pool"):
            for cells in _pages(pool, panel, most, [key for key in OUTER if key != "pool"]):
                yield kind + _suffix(cells, summary, OUTER), cells
    elif kind.startswith("contrasts"):
        yield kind, summary
    else:  # methods side by side, or models where there is one method
        side = "model" if varying(summary, ARM) == ["model"] else "method"
        stems = {side: kind}
        if kind == "rates" and varying(summary, ARM) == ARM:
            stems["model"] = "rates-by-model"
        for side, stem in stems.items():
            others = [key for key in OUTER if key != side]
            for at, cells in enumerate(summary.partition_by(others)):
                yield stem + _suffix(cells, summary, others) * (bool(at) or stem != "rates"), cells


def _pages(
    cells: pl.DataFrame, panel: list[str], most: int, by: list[str]
) -> Iterator[pl.DataFrame]:
    panels = cells.partition_by(panel)
    if len(panels) > most and by and len(panels) >= 4 * cells[by[0]].n_unique():
        for part in cells.partition_by(by[0]):
            yield from _pages(part, panel, most, by[1:])
    else:
        size = math.ceil(len(panels) / math.ceil(len(panels) / most))
        yield from (pl.concat(panels[at : at + size]) for at in range(0, len(panels), size))


def _suffix(part: pl.DataFrame, whole: pl.DataFrame, keys: Sequence[str]) -> str:
    """A piece of a file name: the keys that vary in `whole` and are fixed in `part`."""
    fixed = [key for key in varying(whole, keys) if part[key].n_unique() == 1]
    words = [describe(part.row(0, named=True), [key]).replace(" = ", "") for key in fixed]
    slugs = [re.sub(r"[^a-z0-9.+]+", "-", word.lower())[-48:].strip("-") for word in words]
    return "".join(f"_{slug}" for slug in slugs if slug)
