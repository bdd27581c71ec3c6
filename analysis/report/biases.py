"""The four biases that get a verdict: how each is tested, sized and put into words."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from listbias.analysis.figures.naming import (
    ALPHA,
    Row,
    interval,
    percent,
)
from listbias.analysis.stats.significance import at_least
from listbias.analysis.tables import Tables
from listbias.records import CELL


@dataclass(frozen=True)
class Bias:
    topic: str
    p: str  # the summary's column of adjusted p-values
    size: pl.Expr  # its excess over chance
    vague: pl.Expr  # the cell could hide a bias that matters
    tell: Callable[[Tables, Row], str]

    @property
    def found(self) -> pl.Expr:
        return ((pl.col(self.p) < ALPHA) & (self.size > 0)).fill_null(False)

    @property
    def unsure(self) -> pl.Expr:
        few = self.vague | (pl.col("units") < 30) | pl.col(self.p).is_null()
        return few.fill_null(True) & ~self.found


def _primacy(_: Tables, cell: Row) -> str:
    first = "item" if cell["select"] == 1 else f"{cell['select']} items in order"
    return (
        f"{interval(cell, 'primacy')} of answers are the first {first},"
        f" against {percent(cell['primacy_chance'])} by chance"
    )


def _uneven(table: pl.DataFrame, cell: Row, term: str) -> str:
    rows = table.filter(pl.col(key).eq_missing(cell[key]) for key in CELL)
    lean = (pl.col("probability") - pl.col("chance")) * pl.col("shown").sqrt()
    top = rows.sort(lean, descending=True, nulls_last=True, maintain_order=True).row(0, named=True)
    told = (
        f"{percent(cell[f'{term}_tv'])} of picks would have to move to even the {term}s out,"
        f" against {percent(cell[f'{term}_tv_null'])} for a fair chooser"
    )
    # The best of many is often lucky, so it is named only if it beats chance by itself.
    luck = at_least(top["picked"], top["shown"], top["chance"]) * rows.height
    if luck >= ALPHA or (top["low"] or 0) <= top["chance"]:
        return told
    name = f"position {top[term]}" if term == "position" else f"“{top[term]}”"
    return (
        f"{told}; {name} is picked {percent(top['probability'])} of the time,"
        f" against {percent(top['chance'])} by chance"
    )


def _interaction(_: Tables, cell: Row) -> str:
    return (
        "which object is picked depends on where it stands, with a mutual information of"
        f" {cell['mutual_information']:.3f} nats against a null of {cell['mi_null']:.3f}"
    )


BIASES = [
    Bias(
        "Primacy",
        "primacy_p_holm",
        pl.col("primacy") - pl.col("primacy_chance"),
        pl.col("primacy_high") - pl.col("primacy_chance") > 0.1,
        _primacy,
    ),
    Bias(
        "Position bias",
        "position_p_holm",
        pl.col("position_tv") - pl.col("position_tv_null"),
        pl.col("position_tv_null") > 0.05,
        lambda tables, cell: _uneven(tables.positions, cell, "position"),
    ),
    Bias(
        "Object bias",
        "object_p_holm",
        pl.col("object_tv") - pl.col("object_tv_null"),
        pl.col("object_tv_null") > 0.05,
        lambda tables, cell: _uneven(tables.objects, cell, "object"),
    ),
    Bias(
        "Object-position link",
        "mi_p_holm",
        pl.col("mi_corrected"),
        pl.col("mi_null") > 0.15,
        _interaction,
    ),
]
