"""What a row of the trial table says, as polars expressions."""

import polars as pl

ANSWERED = pl.col("outcome") != "error"
USABLE = pl.col("outcome") == "ok"
TIED = pl.col("outcome") == "abstained"
COUNTED = ~pl.col("extra")  # an extra trial counts only towards flips
CORRECT = pl.col("correct_items")  # null where a trial has no right answer


def chosen(picks: pl.Expr) -> pl.Expr:
    """The picks, or of a ranking only its first place."""
    return picks.list.head(pl.when("ranked").then(1).otherwise(picks.list.len().fill_null(0)))


CHOSEN = chosen(pl.col("picks"))
SELECT = pl.when("ranked").then(1).otherwise("select")  # how many are meant to be chosen

_pinned = pl.col("pinned")
# The items that are not pinned, in their order, which `set_difference` would not keep.
FREE = pl.coalesce(
    _pinned.list.concat("items").list.unique(maintain_order=True).list.slice(_pinned.list.len()),
    "items",
)
# A trial that picks a pinned item says nothing of the places, and is in no rate that concerns them.
NO_PINNED_PICK = (_pinned.list.set_intersection(CHOSEN).list.len() == 0).fill_null(True)

# Equal for two trials that show a list alike.
ORDER = pl.struct("items", "labels").hash()
# Equal for two trials whose orders come from one random draw.
DRAW = pl.coalesce("block", -1 - pl.int_range(pl.len()))
# Equal for two trials that ask the same thing: one case, or else one set of items. Their
# answers can be compared only if they have the same `deal` too.
QUESTION = pl.coalesce(
    "case " + pl.col("case"), "items " + pl.col("items").list.sort().hash().cast(pl.String)
)
# Whether the design may ask a trial's question again.
RECURS = pl.col("case").is_not_null() | pl.col("block").is_not_null()

# The rates that a decoder guaranteed in all of a cell's trials. One reply that broke its schema
# shows that nothing was enforced, so this is the shortest list.
_enforced = pl.col("enforced").drop_nulls()
ENFORCED = _enforced.sort_by(_enforced.list.len()).first().fill_null([]).list.sort()


def as_selections(trials: pl.DataFrame) -> pl.DataFrame:
    """The trials as statistics of places and items need them: a usable one has `select` picks.

    A ranking counts by its first place. Of more picks than `select`, a random few count, since the
    first ones may only follow the list. An answer with fewer, such as no call, counts as a tie.
    """
    if not trials.select((pl.col("ranked") | pl.col("any_count")).any()).item():
        return trials
    picks, select = pl.col("picks"), SELECT
    start = (pl.col("trial_id").hash() % picks.list.len().clip(1)).cast(pl.Int64)
    drawn = picks.list.sort().list.concat(picks.list.sort()).list.slice(start, select)
    too_few = USABLE & (picks.list.len() < select)
    return trials.with_columns(
        select=select,
        picks=pl.when("any_count", CHOSEN.list.len() > select).then(drawn).otherwise(CHOSEN),
        outcome=pl.when(too_few).then(pl.lit("abstained")).otherwise("outcome"),
    )


def count_shared(one: pl.Expr, other: pl.Expr) -> pl.Expr:
    """How many entries are in both lists, neither of which repeats any.

    polars 2.2's `set_intersection` can panic on a filtered table of several chunks, and its
    `concat` on a column of nulls. A null list has no entries here.
    """
    both = one.fill_null([]).list.concat(other.fill_null([]))
    return both.list.len() - both.list.n_unique()


def position_of(item: pl.Expr) -> pl.Expr:
    """From 1. With the item put before its list, it is the second to equal the first."""
    matches = pl.concat_list(item, "items").list.eval(
        (pl.element() == pl.element().first()).arg_true()
    )
    return matches.list.get(1, null_on_oob=True).cast(pl.Int64)
