"""What a row of the trial table says, as polars expressions."""

import polars as pl

ANSWERED = pl.col("outcome") != "error"
USABLE = pl.col("outcome") == "ok"
TIED = pl.col("outcome") == "abstained"
COUNTED = ~pl.col("extra")  # an extra trial counts only towards flips
CORRECT = pl.col("correct_items")  # null where a trial has no right answer

_pinned = pl.col("pinned")
# The items that are not pinned, in their order, which `set_difference` would not keep.
FREE = pl.coalesce(
    _pinned.list.concat("items").list.unique(maintain_order=True).list.slice(_pinned.list.len()),
    "items",
)
# A trial that picks a pinned item says nothing of the places, and is in no rate that concerns them.
NO_PINNED_PICK = (_pinned.list.set_intersection("picks").list.len() == 0).fill_null(True)

# Equal for two trials that show a list alike.
ORDER = pl.struct("items", "labels").hash()
# Equal for two trials whose orders come from one random draw.
DRAW = pl.coalesce("block", -1 - pl.int_range(pl.len()))
# Equal for two trials that ask the same thing: one case, or else one set of items.
QUESTION = pl.coalesce(
    "case " + pl.col("case"), "items " + pl.col("items").list.sort().hash().cast(pl.String)
)
# Whether the design may ask a trial's question again.
RECURS = pl.col("case").is_not_null() | pl.col("block").is_not_null()

# The rates that a decoder guaranteed in all of a cell's trials. One reply that broke its schema
# shows that nothing was enforced, so this is the shortest list.
_enforced = pl.col("enforced").drop_nulls()
ENFORCED = _enforced.sort_by(_enforced.list.len()).first().fill_null([]).list.sort()


def count_shared(one: pl.Expr, other: pl.Expr) -> pl.Expr:
    """How many entries are in both lists, neither of which repeats any.

    polars 2.2's `set_intersection` can panic on a filtered table of several chunks.
    """
    both = one.list.concat(other)
    return both.list.len() - both.list.n_unique()


def position_of(item: pl.Expr) -> pl.Expr:
    """From 1. With the item put before its list, it is the second to equal the first."""
    matches = pl.concat_list(item, "items").list.eval(
        (pl.element() == pl.element().first()).arg_true()
    )
    return matches.list.get(1, null_on_oob=True).cast(pl.Int64)
