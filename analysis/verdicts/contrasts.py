"""Whether two cells differ. A gap is found only if it survives the bounds of unusable replies."""

import polars as pl

from listbias.analysis.verdicts import ALPHA, Verdict
from listbias.analysis.wording import KEYS, PAIR, overall_contrasts

VALIDITY = (
    "correspondence",
    "correct_count",
)  # these say whether a reply is valid, not what it picks
SIZED = "first_k", "accuracy", "mean_position"  # the gaps that are said to be ruled out
WIDEST_GAP = pl.max_horizontal(pl.col("outer_low", "outer_high").abs())  # that is not ruled out
_TOLERANCE = 0.1
_measure = pl.col("measure")


def with_verdicts(contrasts: pl.DataFrame) -> pl.DataFrame:
    """With a `verdict` for each row."""
    # Single cells and pooled ones are two chances of a false alarm, so each gets half.
    halved = pl.col("pooled").any().over("between") & ~_measure.is_in(VALIDITY)
    rows = contrasts.with_columns(clear=pl.col("p_holm") < ALPHA / (1 + halved))
    # Primacy can differ merely by the order in which the same picks are written.
    picks_differ = (pl.col("clear") & (_measure == "first_k")).any().over(*{*PAIR, *KEYS, "pooled"})
    # The same habit, such as taking the first three, has other positions in a list of other sizes.
    unlike_lists = pl.col("between").is_in(["length", "select"]) & _measure.str.contains("position")
    verdict = (
        pl.when(unlike_lists | (pl.col("clear") & (_measure == "primacy") & ~picks_differ))
        .then(pl.lit("cannot be told"))
        .when("clear")
        .then(pl.lit("found"))
        .when(WIDEST_GAP <= _TOLERANCE)
        .then(pl.lit("not found"))
        .otherwise(pl.lit("too few trials"))
    )
    return rows.with_columns(verdict=verdict).drop("clear")


def pick_contrasts(contrasts: pl.DataFrame, axis: str) -> pl.DataFrame:
    """The rows that can show a difference in what is picked, along one axis."""
    untold = (pl.col("verdict") == "cannot be told") & (_measure != "primacy")
    return contrasts.filter(~untold, ~_measure.is_in(VALIDITY), between=axis)


def along_axis(rows: pl.DataFrame) -> Verdict:
    """From `pick_contrasts`."""
    if "found" in rows["verdict"]:
        return "found"
    sized = overall_contrasts(rows).filter(_measure.is_in(SIZED))["verdict"]
    ruled_out = (sized == "not found").any() and "too few trials" not in sized
    return "not found" if ruled_out else "too few trials"
