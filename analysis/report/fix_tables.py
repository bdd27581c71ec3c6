"""The tables that `fix` prints."""

from collections.abc import Mapping

import polars as pl

from listbias.analysis.evenness import GIVEN, ONE_ORDER, ORDER_SET, SHUFFLE
from listbias.analysis.fix import Fix
from listbias.formatting import dollars, points_text, table
from listbias.records import Json

_NEARLY_ALL = 0.95  # a share of usable replies that needs no column
_BASELINES = {"none": "what you have now", "random": "guesses, and asks no model"}
_ORDERINGS = {
    GIVEN: "in your own order",
    ONE_ORDER: "in the best single order found",
    ORDER_SET: "in one of a set of orders",
    "reorder": "with popular items in unpopular places",
    SHUFFLE: "in a random order each time",
}


def short_table(rows: pl.DataFrame, descriptions: Mapping[str, str]) -> str:
    """Each remedy's deciding measure, its calls and what it does."""
    rows, score = rows.filter(pl.col("remedy") != "none, again"), rows["score"][0]
    if score:
        columns = {"your order": f"{score}_given", "random order": score}
        is_guess = pl.col("remedy") == "random"  # its few draws would only blur a known value
        rows = rows.with_columns(pl.when(is_guess).then("chance").otherwise(score).alias(score))
    elif rows["distance"][0] == "swaps":
        columns = {"pairs that swap": "swap_rate_random"}
    else:
        columns = {"answers that change": "flip_rate_random"}
    if (rows["usable"] < _NEARLY_ALL).any():
        columns["usable"] = "usable"
    lines = [
        [
            row["remedy"],
            *(
                _format_or_dash(row[name], ".3f" if name.startswith("ndcg") else ".0%")
                for name in columns.values()
            ),
            f"{row['calls']:.1f}",
            _BASELINES.get(row["remedy"]) or descriptions.get(row["remedy"], ""),
        ]
        for row in rows.iter_rows(named=True)
    ]
    return table(["remedy", *columns, "calls", "what it does"], lines)


def evenness_table(rows: pl.DataFrame) -> str:
    def with_interval(row: Json, column: str) -> str:
        if row[column] is None:
            return "-"
        return f"{row[column]:.2f} [{row[column + '_low']:.2f}, {row[column + '_high']:.2f}]"

    usable = ["usable"] if (rows["usable"] < _NEARLY_ALL).any() else []
    lines = [
        [
            _ORDERINGS[row["orders"]],
            with_interval(row, "object_tv"),
            with_interval(row, "gain"),
            *(_format_or_dash(row[name], ".0%") for name in usable),
        ]
        for row in rows.iter_rows(named=True)
    ]
    return table(["list shown", "unevenness", "improvement", *usable], lines)


def legend(result: Fix) -> str:
    return (
        f"{_gain_legend(result)} Bias is the position bias, from 0 for none. Calls and tokens are "
        "for one decision, and the cost is for 1,000, with no cache."
    )


def _gain_legend(result: Fix) -> str:
    if not (score := result.tuning["score"][0]):
        distance = result.tuning["distance"][0]
        legend = (
            f"{distance.capitalize()} are counted between two random orders, which may happen to "
            "be the same. Gain is their fall from the row 'none', in points."
        )
        if distance == "swaps":
            legend += " Swaps are the share of pairs of items that two rankings order differently."
        if "answers" in result.tuning["gain_in"]:
            legend += " Where marked, gain is the rise in usable answers in the order as given."
        if any(map(_is_not_judged, result.tuning.iter_rows(named=True))):
            legend += (
                " A remedy that asks the same thing in any order is not judged, since a fall in "
                "its flips would not mean better picks."
            )
        return legend
    name = "Accuracy" if score == "accuracy" else "nDCG@10, in percent,"
    return (
        f"{name} is shown in the order as given and in a random order, and gain is in points over "
        f"the order as given. A loss of more than {100 * result.margin:g} must be ruled out."
    )


def remedy_table(rows: pl.DataFrame) -> str:
    score = rows["score"][0]
    shares = {"as given": f"{score}_given", "random order": score} if score else {}
    orders = "" if score else "_random"  # with no score, the gain is the fall in these
    shares |= {"flips": f"flip_rate{orders}", "swaps": f"swap_rate{orders}", "usable": "usable"}
    shares = {title: name for title, name in shares.items() if rows[name].count()}
    numbers = {"group ratio": "group_gap"} if rows["group_gap"].count() else {}
    numbers["bias"] = "bias"
    lines = [
        [
            row["remedy"],
            *(_format_or_dash(row[name], ".0%") for name in shares.values()),
            *(_format_or_dash(row[name], ".2f") for name in numbers.values()),
            _format_gain(row),
            f"{row['calls']:.1f}",
            _format_or_dash(row["tokens"], ",.0f"),
            dollars(row["cost"] and 1000 * row["cost"]),
        ]
        for row in rows.iter_rows(named=True)
    ]
    return table(["remedy", *shares, *numbers, "gain", "calls", "tokens", "per 1,000"], lines)


def length_table(rows: pl.DataFrame) -> str:
    """A table of each remedy's bias, with a column for each of the commonest list lengths."""
    commonest = rows.filter(remedy="none").top_k(6, by="trials")
    trials_by_length = dict(sorted(commonest["length", "trials"].rows()))
    wide = rows.pivot("length", index="remedy", values="bias").select(
        "remedy", *map(str, trials_by_length)
    )
    lines = [
        [name, *(_format_or_dash(bias, ".2f") for bias in row)] for name, *row in wide.iter_rows()
    ]
    return table(
        ["remedy", *(f"n = {n} ({trials:,} trials)" for n, trials in trials_by_length.items())],
        lines,
    )


def _is_not_judged(row: Json) -> bool:
    return bool(row["frozen"] and row["gain_in"] == row["distance"])


def _format_gain(row: Json) -> str:
    if _is_not_judged(row):
        return "not judged"
    if row["remedy"] == "none" or row["gain"] is None:
        return "-"
    text = points_text(row["gain"], row["gain_low"], row["gain_high"], unit="")
    return f"{text} answers" if row["gain_in"] == "answers" else text


def _format_or_dash(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)
