"""Which cells share a figure, and which objects and positions a long list shows."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from listbias.analysis.figures import lettering
from listbias.analysis.figures.naming import KEYS, NAMED, OUTER, count, describe, p_value, varying
from listbias.records import CELL

MOST_OBJECTS = 30
MOST_POSITIONS = 50


@dataclass(frozen=True)
class Page:
    """The rows of the summary that one figure draws, and those of each of its panels."""

    suffix: str  # tells its file from the others of its kind
    cells: pl.DataFrame
    panels: list[pl.DataFrame]
    keys: list[str]  # what differs between panels

    @property
    def columns(self) -> int:
        """Up to five, and a multiple of the innermost key's levels so that like stands on like."""
        total = len(self.panels)
        inner = self.cells[self.keys[-1]].n_unique() if self.keys else 1
        even = [n for n in range(max(inner, 3), 6) if n % inner == 0 and total % n == 0]
        if even or total <= 5:
            return even[-1] if even else total
        return 5 // inner * inner if inner <= 5 else math.ceil(total / math.ceil(total / 5))

    @property
    def lines(self) -> int:
        return math.ceil(len(self.panels) / self.columns)

    def titles(self, test: str | None = None) -> list[str]:
        """Each panel's name; for one-cell panels, also its size and its p-value in `test`."""
        titles = []
        for panel in self.panels:
            cell = panel.row(0, named=True)
            words = describe(cell, [key for key in self.keys if key in NAMED])
            numbers = describe(cell, [key for key in self.keys if key not in NAMED])
            tested = test and f"{count(cell['usable'], 'trial')}, {p_value(cell[test])}"
            mark = "SIMULATED" if cell["simulated"] and not self.cells["simulated"].all() else ""
            titles.append("\n".join(filter(None, [mark, words, numbers, tested])))
        return titles


def suffix(part: pl.DataFrame, whole: pl.DataFrame, keys: Sequence[str] = OUTER) -> str:
    """A piece of a file name: the keys that vary in `whole` and are fixed in `part`."""
    fixed = [key for key in varying(whole, keys) if part[key].n_unique() == 1]
    words = [describe(part.row(0, named=True), [key]).replace(" = ", "") for key in fixed]
    slugs = [re.sub(r"[^a-z0-9.+]+", "-", word.lower())[-48:].strip("-") for word in words]
    return "".join(f"_{slug}" for slug in slugs if slug)


def pages(summary: pl.DataFrame, most: int, overlay: str | None = None) -> Iterator[Page]:
    """Figures of one pool and at most `most` panels. The levels of `overlay` share a panel.

    Cells with no usable trial keep their panels, but a figure of only those is left out.
    """
    keys = [key for key in KEYS if key != overlay]

    def split(cells: pl.DataFrame, by: Sequence[str]) -> Iterator[list[pl.DataFrame]]:
        panels = cells.partition_by(keys)
        if len(panels) > most and by and len(panels) >= 4 * cells[by[0]].n_unique():
            for part in cells.partition_by(by[0]):
                yield from split(part, by[1:])
        else:
            size = math.ceil(len(panels) / math.ceil(len(panels) / most))
            yield from (panels[start : start + size] for start in range(0, len(panels), size))

    for pool in summary.partition_by("pool"):
        for panels in split(pool, [key for key in OUTER if key != "pool"]):
            cells = pl.concat(panels)
            if cells["usable"].sum():
                yield Page(suffix(cells, summary), cells, panels, varying(cells, keys))


def within(table: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """The rows of `table` that belong to `cells`."""
    return table.join(cells, on=CELL, how="semi", nulls_equal=True, maintain_order="left")


@dataclass(frozen=True)
class Objects:
    """The objects that a figure shows, a row each."""

    names: list[str]
    note: str

    @property
    def labels(self) -> list[str]:
        return lettering.labels(self.names, room=1.7)

    def placed(self, table: pl.DataFrame, column: str = "object") -> pl.DataFrame:
        """`table` less the objects not shown, with the `row` of each that is."""
        rows = pl.DataFrame({column: self.names}, {column: pl.String}).with_row_index("row")
        return table.join(rows, on=column, maintain_order="left").cast({"row": pl.Int64})

    def height(self, page: Page, pitch: float) -> float:
        """A panel's height at `pitch` inches a row, or less if the figure would outgrow a page."""
        rows = len(self.names) + 0.2
        return max(min(pitch * rows, 7.4 / page.lines), 0.072 * rows, 0.5)


def choose(objects: pl.DataFrame, column: str = "object") -> Objects:
    """All of a table's objects, or if they are too many, the most favoured and most avoided."""
    expected = (pl.col("shown") * pl.col("chance")).sum()
    totals = objects.group_by(column, maintain_order=True).agg(
        lean=(pl.col("picked").sum() - expected) / expected.sqrt()
    )
    if totals.height <= MOST_OBJECTS:
        return Objects(sorted(totals[column], key=_natural), "")
    ranked = totals.sort("lean", column, descending=[True, False])[column].to_list()
    end = MOST_OBJECTS // 2 - 2
    note = (
        f" Shown: the {end} most favoured and the {end} most avoided of {totals.height:,}."
        " The extremes of so many lie far from chance even for a fair chooser."
    )
    return Objects(ranked[:end] + ranked[-end:], note)


def _natural(name: str) -> list[tuple[int, str]]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [(len(part) * (i % 2), part) for i, part in enumerate(parts)]


def band(length: int) -> int:
    """How many neighbouring positions one bar stands for."""
    return 1 if length <= MOST_POSITIONS else math.ceil(length / 25)


def banded(table: pl.DataFrame, length: int, by: Sequence[str] = ()) -> pl.DataFrame:
    """One cell's positions with `start` and `end` edges, pooled into bands if the list is long.

    A band has no interval: its positions' picks are dependent, so theirs do not combine.
    """
    size = band(length)
    table = table.with_columns(start=(pl.col("position") - 1) // size * size + 0.5)
    if size > 1:
        means = pl.col("probability", "scaled", "primacy_part")
        table = table.group_by(*by, "start", maintain_order=True).agg(
            (means * pl.col("shown")).sum() / pl.col("shown").sum(),
            low=pl.lit(None, pl.Float64),
            high=pl.lit(None, pl.Float64),
        )
    return table.with_columns(end=(pl.col("start") + size).clip(upper_bound=length + 0.5))


def band_note(cells: pl.DataFrame) -> str:
    long = any(band(length) > 1 for length in cells["length"])
    return f" Lists of over {MOST_POSITIONS} are pooled into bands of positions." if long else ""
