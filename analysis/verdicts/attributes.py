"""The verdict on each attribute of the items, in an audit and in each cell of a run."""

import polars as pl

from listbias.analysis.effects import ATTRIBUTE_KINDS, NEGLIGIBLE
from listbias.analysis.verdicts import ALPHA, Verdict, claims
from listbias.records import CELL


def verdict(p: float | None, at_most: float | None, obstacle: str | None) -> Verdict:
    """The arguments are fields of an `Effect`."""
    if p is None:
        return "too few trials" if obstacle == "trials" else "cannot be told"
    if p < ALPHA:
        return "found"
    return "not found" if at_most is not None and at_most <= NEGLIGIBLE else "too few trials"


def with_verdicts(effects: pl.DataFrame) -> pl.DataFrame:
    """Place and label have tests of their own, and a liking for the right item is no bias."""
    verdicts = [
        verdict(*row) if kind in ATTRIBUTE_KINDS else None
        for kind, *row in effects["kind", "p_holm", "at_most", "obstacle"].iter_rows()
    ]
    return effects.with_columns(verdict=pl.Series(verdicts, dtype=pl.String))


def rows(effects: pl.DataFrame, several_cells: bool) -> list[pl.DataFrame]:
    """The attributes' rows of the `verdicts` table, in which a value is a ratio of picks."""
    parts = []
    for (name,), cells in effects.drop_nulls("verdict").group_by("name", maintain_order=True):
        sizes = cells.select(
            *CELL, "simulated", "verdict", "low", "high", "p_holm", value="ratio", chance=1
        )
        parts.append(sizes.with_columns(claim=pl.lit(name)))
        if several_cells:
            overall = claims.overall(cells, cells.clear().with_columns(cells=0), ALPHA)
            parts.append(claims.whole_run(cells, overall).with_columns(claim=pl.lit(name)))
    return parts
