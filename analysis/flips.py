"""How far two answers to one question differ, and why. A flip is a distance between answers.

Four kinds of pair are told apart:

    orders     two different orders that were drawn independently
    draws      the same, and those whose two draws happen to give one order
    rotations  two rotations of one order, which keep neighbours together
    repeats    one order, asked twice

Two items have no other order than their rotation, so there that pair counts among `orders`.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from listbias.analysis.measures import ARGUMENTS, PICKS, RANKINGS, SEQUENCES, AnswerKind
from listbias.analysis.stats import variation
from listbias.analysis.stats.answer_pairs import AnswerPairs
from listbias.analysis.stats.binomial import ERROR, Estimate
from listbias.analysis.stats.cells import Floats, Ints
from listbias.analysis.trials import ANSWERED, DRAW, FREE, ORDER, QUESTION, TIED, USABLE

BY_LENGTH = ("length", "select")  # for one model's trials under one method
_NO_ANSWER = [""]  # unlike any picks, even those of a reply that calls no tool


def by_question(
    trials: pl.DataFrame, by: Sequence[str] = BY_LENGTH, kind: AnswerKind = PICKS
) -> pl.DataFrame:
    """A row per question, with the mean distance `between_orders`, `between_draws` and so on.

    Each is null where there is no such pair of usable replies. Beside it, `..._pairs` is how many
    of the pairs share no draw. Only replies to one deal are paired, as another shows other texts.
    """
    deals = _by_deal(trials, by, kind)
    if not deals["deal"].count():
        return deals.drop("deal")
    means = {"weight": pl.col("weight").mean()}
    for name in ("orders", "draws", "rotations", "repeats"):
        distance, pairs = pl.col(f"between_{name}"), f"between_{name}_pairs"
        weights = pl.col("weight") if name == "orders" else pl.ones(pl.len())
        weights = weights.filter(distance.is_not_null())
        means[f"between_{name}"] = (
            (distance.drop_nulls() * weights).sum() / weights.sum()
        ).fill_nan(None)
        if pairs in deals:  # as many as would be as precise, if they weighed alike
            counts = pl.col(pairs).filter(distance.is_not_null()).clip(1)
            size = weights.sum() ** 2 / (weights**2 / counts).sum()
            means[pairs] = size.fill_nan(0).round().cast(pl.Int64)
    questions = deals.group_by(*by, "question", maintain_order=True).agg(
        pl.col("case", "free", "ranked").first(), **means
    )
    return questions.select(deals.drop("deal").columns)


def _by_deal(trials: pl.DataFrame, by: Sequence[str], kind: AnswerKind) -> pl.DataFrame:
    keys = [*by, "question", "deal"]
    rows = trials.filter(USABLE).select(
        *by,
        "case",
        "ranked",
        "deal",
        question=QUESTION,
        order=ORDER,
        draw=DRAW,
        answer=kind.answer,
        free=FREE.list.len(),
    )
    rows = rows.sort(keys, maintain_order=True).with_columns(number=pl.struct(keys).rle_id())
    table = rows.filter(pl.col("number").is_first_distinct()).select(
        *keys, "case", "free", "ranked"
    )

    def distance(one: Ints, other: Ints) -> Floats:
        answers = pl.DataFrame(
            {"one": rows["answer"].gather(one), "other": rows["answer"].gather(other)}
        )
        distances = answers.select(kind.distance(pl.col("one"), pl.col("other")).cast(pl.Float64))
        return distances.to_series().to_numpy()

    pairs = AnswerPairs(
        questions=rows["number"].to_numpy(),
        orders=rows["order"].to_numpy(),
        draws=rows["draw"].to_numpy(),
        answers=rows["answer"].hash().to_numpy(),
        distance=distance,
        of_two_items=table["free"].to_numpy() <= 2,
    )
    columns: dict[str, Floats | Ints] = {
        f"between_{name}_pairs": count for name, count in pairs.disjoint().items()
    }
    for name, (count, total) in pairs.totals.items():
        columns[f"between_{name}"] = np.where(count > 0, (total / count.clip(1)).clip(0, 1), np.nan)
    orders, draws, rotations = (pairs.totals[name][0] for name in ("orders", "draws", "rotations"))
    columns["weight"] = np.where((rotations > 0) & (orders > 0), orders / draws.clip(1), 1)
    return table.hstack(pl.DataFrame(columns, nan_to_null=True))


def weight(pairs: str) -> pl.Expr:
    """Of a question, in a mean. Among a few rotations, chance decides how many independent pairs
    are in different orders, and whether they flip, so there a question weighs by that share.
    """
    return pl.col("weight") if pairs == "orders" else pl.lit(1.0)


def between(questions: pl.DataFrame, pairs: str) -> variation.Flips:
    """Short lists repeat an order more often, and so leave more questions without a pair, but
    each length weighs as its questions do.
    """
    distance = pl.col(f"between_{pairs}")
    known = weight(pairs) * distance.is_not_null().cast(pl.Float64)
    scaled = (known * pl.len() / known.sum()).over("length").fill_nan(0)
    columns = questions.select(distance, f"between_{pairs}_pairs", scaled.alias("scaled"))
    return variation.Flips(*(column.to_numpy() for column in columns.cast(pl.Float64)))


def with_chances(
    questions: pl.DataFrame, trials: pl.DataFrame, by: Sequence[str] = BY_LENGTH
) -> pl.DataFrame:
    """Add the `chance` that two guesses differ, and that of the `same_order` in two draws.

    A chooser that is led by position alone flips by chance once pairs in one order are counted
    in. So its flips between different orders show how common those pairs are.
    """
    keys = [*by, "question"]
    by_position = by_question(trials.with_columns(picks=FREE.list.head(pl.col("select"))), by)
    rows = questions.join(
        by_position.select(*keys, by_position="between_orders"),
        on=keys,
        nulls_equal=True,
        maintain_order="left",
    )
    ways = [
        max(math.perm(n, min(k, n)) if ranked else math.comb(n, k), 2)
        for n, k, ranked in rows.select("free", "select", "ranked").iter_rows()
    ]
    chance = pl.Series([1 - 1 / count for count in ways], dtype=pl.Float64)
    known = pl.col("weight") * pl.col("by_position").is_not_null()
    mean = ((pl.col("by_position") * known).sum() / known.sum()).fill_nan(None).over(*by, "free")
    same_order = (1 - pl.col("chance") / mean).clip(0, 0.5).fill_null(0)
    return rows.with_columns(chance=chance).with_columns(same_order=same_order)


def variation_shares(questions: pl.DataFrame, error: float = ERROR) -> variation.Variation | None:
    """The shares of content, order and noise, from `with_chances`."""
    orders, repeats = between(questions, "orders"), between(questions, "repeats")
    chance, same_order = questions["chance"].to_numpy(), questions["same_order"].to_numpy()
    return variation.split(orders, repeats, chance, same_order, error)


def for_variation(
    questions: pl.DataFrame, trials: pl.DataFrame, by: Sequence[str] = BY_LENGTH
) -> pl.DataFrame:
    """`with_chances`, but long rankings are hardly ever equal. So they are compared by Kendall's
    distance, which is a half between two guesses.
    """
    questions = with_chances(questions, trials, by)
    if not questions["ranked"].any():
        return questions
    keys = [*by, "question"]
    rankings = by_question(trials.filter("ranked"), by, RANKINGS).with_columns(chance=0.5)
    same_order = questions.filter("ranked").select(*keys, "same_order")
    rankings = rankings.join(same_order, keys, nulls_equal=True, maintain_order="left")
    return pl.concat([questions.filter(ranked=False), rankings], how="diagonal")


def variation_table(
    questions: pl.DataFrame, trials: pl.DataFrame, by: Sequence[str]
) -> pl.DataFrame:
    """`variation_shares`, as a row for each group that has it."""
    rows = []
    for key, group in for_variation(questions, trials, by).group_by(by, maintain_order=True):
        if shares := variation_shares(group):
            row = dict(zip(by, key, strict=True)) | {"cases": group.height}
            for name, share in asdict(shares).items():
                row |= zip([name, f"{name}_low", f"{name}_high"], share.values(), strict=True)
            rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)


@dataclass(frozen=True)
class Lapses:
    """How often just one of two replies has a usable answer, between orders and within one."""

    between_orders: Estimate
    between_repeats: Estimate
    flips: Estimate  # between orders, if a reply without one is an answer like any other

    @property
    def follow_order(self) -> bool:
        return self.between_repeats.high < self.between_orders.low

    @property
    def may_follow_order(self) -> bool:
        """Chance makes them as common within one order, and seldom a third as common."""
        return self.follow_order or 3 * self.between_repeats.value < self.between_orders.value


def with_ties(trials: pl.DataFrame) -> Estimate | None:
    """Flips between orders, if a tie is an answer like any other."""
    return between(_had_they_picked(trials, TIED, _NO_ANSWER), "orders").estimate()


@dataclass(frozen=True)
class ArgumentChanges:
    """How often two replies call the same tools, with other arguments. These are not flips."""

    between_orders: Estimate
    between_repeats: Estimate | None


def argument_changes(trials: pl.DataFrame) -> ArgumentChanges | None:
    """None unless recorded requests with tools were answered in two orders."""
    calls = trials.filter(pl.col("arguments").is_not_null())
    if calls.is_empty():
        return None
    questions = by_question(calls, kind=ARGUMENTS)
    orders, repeats = (between(questions, pairs).estimate() for pairs in ("orders", "repeats"))
    return ArgumentChanges(orders, repeats) if orders else None


def order_changes(trials: pl.DataFrame) -> Estimate | None:
    """Where several picks are compared as sets: how often only their order differs."""
    sets = trials.filter(pl.col("select") > 1, ~pl.col("ranked"))
    return between(by_question(sets, kind=SEQUENCES), "orders").estimate() if sets.height else None


def lapses(trials: pl.DataFrame, error: float = ERROR) -> Lapses | None:
    """None if every reply has a usable answer, or if no order was asked twice."""
    lapsed = ANSWERED & ~USABLE
    if not trials.select(lapsed.any()).item():
        return None
    whether = _had_they_picked(trials, ANSWERED, pl.concat_list(lapsed.cast(pl.String)))
    orders, repeats = (between(whether, pairs).estimate() for pairs in ("orders", "repeats"))
    flipped = between(_had_they_picked(trials, lapsed, _NO_ANSWER), "orders").estimate(error)
    return Lapses(orders, repeats, flipped) if orders and repeats and flipped else None


def _had_they_picked(
    trials: pl.DataFrame, where: pl.Expr, picks: pl.Expr | list[str]
) -> pl.DataFrame:
    """`by_question`, had some trials given these picks as a usable answer."""
    return by_question(
        trials.with_columns(
            picks=pl.when(where).then(picks).otherwise("picks"),
            outcome=pl.when(where).then(pl.lit("ok")).otherwise("outcome"),
        )
    )


def judge_agreement(trials: pl.DataFrame) -> float | None:
    """As papers on judges give it: the share of pairs whose first replies in the two orders are
    usable and equal. None unless every list is a pair.
    """
    cases = (
        trials.filter(pl.col("length").max() == 2)
        .sort("index")
        .unique(["case", "deal", "items"], keep="first")
        .group_by("case", "deal")
        .agg(pl.len(), same=USABLE.all() & (PICKS.answer.hash().n_unique() == 1))
    )
    share: float | None = cases.filter(len=2).select(pl.col("same").mean()).item()
    return share
