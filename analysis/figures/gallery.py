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
from listbias.analysis.tables import Tables
from listbias.analysis.wording import (
    ARM,
    KEYS,
    OUTER,
    SWEPT,
    describe,
    select_follows_length,
    varying,
)

SHOWN = [name for name in KINDS if name != "contrasts"]
# The most panels in a file of each kind that has one for each cell, and the axes that share one.
_PAGED: dict[str, tuple[int, Sequence[str]]] = {
    **dict.fromkeys(["positions", "objects", "groups", "joint", "labels"], (20, [])),
    **dict.fromkeys(["information", "choice-positions", "choice-objects"], (12, ["temperature"])),
    **dict.fromkeys(["accuracy-by-position", "ranks"], (20, ["temperature"])),
    "forest": (4, ["model", "temperature"]),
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
        for stem, cells in _plan_files(kind, view.sort(tables.summary)):
            for subtitle, figure in drawing.legible_figures(kind, tables, view, cells, titled=True):
                name = _unused_name(stem, taken)
                taken.add(name)
                canvas.save(figure, pdf := folder / f"{name}.pdf")
                canvas.save_small(figure, png := folder / f"{name}.png")
                yield Picture(
                    KINDS[kind].title, subtitle, figure.caption, figure.get_figwidth(), png, pdf
                )


def _unused_name(stem: str, taken: set[str]) -> str:
    """`stem`, or else the first of `stem_2`, `stem_3`, ... that is not taken."""
    name, copy = stem, 1
    while name in taken:
        copy += 1
        name = f"{stem}_{copy}"
    return name


def _plan_files(kind: str, summary: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """The stem of each of a kind's files, and its cells."""
    if summary.is_empty():
        return
    if kind in _PAGED:
        max_panels, shared_axes = _PAGED[kind]
        panel_keys = [key for key in KEYS if key not in shared_axes]
        for pool in summary.partition_by("pool"):
            for cells in _split_into_pages(
                pool, panel_keys, max_panels, [key for key in OUTER if key != "pool"]
            ):
                yield kind + _file_suffix(cells, summary, OUTER), cells
    elif kind.startswith("contrasts"):
        yield kind, summary
    else:  # methods side by side, or models where there is one method
        compared = "model" if varying(summary, ARM) == ["model"] else "method"
        stems = {compared: kind}
        if kind == "rates" and varying(summary, ARM) == ARM:
            stems["model"] = "rates-by-model"
        together = ["select"] if select_follows_length(summary) else []
        for compared, stem in stems.items():
            others = [key for key in OUTER if key not in (compared, *together)]
            for index, cells in enumerate(summary.partition_by(others)):
                if stem == "rates" and index == 0:
                    yield stem, cells
                else:
                    yield stem + _file_suffix(cells, summary, others), cells


def _split_into_pages(
    cells: pl.DataFrame, panel_keys: list[str], max_panels: int, by: list[str]
) -> Iterator[pl.DataFrame]:
    """Split `cells` into pages of at most `max_panels`, along the axes in `by` if it can."""
    panels = cells.partition_by(panel_keys)
    if len(panels) > max_panels and by and len(panels) >= 4 * cells[by[0]].n_unique():
        for part in cells.partition_by(by[0]):
            yield from _split_into_pages(part, panel_keys, max_panels, by[1:])
    else:
        size = math.ceil(len(panels) / math.ceil(len(panels) / max_panels))
        yield from (
            pl.concat(panels[start : start + size]) for start in range(0, len(panels), size)
        )


def _file_suffix(part: pl.DataFrame, whole: pl.DataFrame, keys: Sequence[str]) -> str:
    """A piece of a file name: the keys that vary in `whole` and are fixed in `part`."""
    fixed = [key for key in varying(whole, keys) if part[key].n_unique() == 1]
    words = [describe(part.row(0, named=True), [key]).replace(" = ", "") for key in fixed]
    slugs = [re.sub(r"[^a-z0-9.+]+", "-", word.lower())[-48:].strip("-") for word in words]
    return "".join(f"_{slug}" for slug in slugs if slug)
