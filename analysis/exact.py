"""What an open model's own probabilities give, with no sampling noise but that of the lists."""

import polars as pl

from listbias.analysis.intervals import estimate
from listbias.analysis.measures import EXACT
from listbias.records import CELL


def with_exact(table: pl.DataFrame, trials: pl.DataFrame, key: str) -> pl.DataFrame:
    """Fill `probability_exact` of the table that is keyed by `key`, "position" or "object".

    Like `probability`, it is given that the reply is usable, so a list weighs by that chance.
    """
    if not trials["exact_picks"].count():
        return table
    picks, usable, by = pl.col("exact_picks"), pl.col("usable"), [*CELL, key]
    entries = (
        trials.lazy()
        .filter(EXACT)
        .with_columns(usable=picks.list.sum() / pl.col("select"), object="items")
        .with_columns(position=pl.int_ranges(1, pl.col("length") + 1))
        .select(*by, "unit", picks, usable)
        .explode(key, "exact_picks")
        .filter(usable > 0)
    )
    estimates = estimate(entries, by, {"probability_exact": (picks / usable).clip(0, 1)}, usable)
    other_columns = table.select(pl.exclude("^probability_exact.*$"))
    return other_columns.join(estimates, on=by, how="left", nulls_equal=True, maintain_order="left")
