"""What an audit's trials show. The cases given are the population, so a trial is the unit.

The trials that are independent and weigh the cases alike are marked `in_turn`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from listbias.analysis import cases, flips
from listbias.analysis.metrics import ACCURATE, FREE, USABLE
from listbias.analysis.stats import gate
from listbias.analysis.stats.binomial import ERROR, Estimate, rate
from listbias.analysis.stats.significance import at_least
from listbias.records import CELL

_BANDS = 10
_FALSE_ALARMS = 0.05  # over all the items, and again over all the groups


@dataclass(frozen=True)
class Accuracy:
    """How often the correct item is picked from positions `first` to `last`, counted from 1."""

    length: int
    first: int
    last: int
    trials: int
    rate: Estimate


@dataclass(frozen=True)
class Share:
    """An item's or a group's part of the picks, in the trials that offered it."""

    name: str
    trials: int
    share: Estimate
    chance: float


@dataclass(frozen=True)
class Gap:
    """How many times as often an item of one group is picked as one of another. None: no limit."""

    ahead: str
    behind: str
    ratio: float | None
    low: float
    high: float | None


def picks(trials: pl.LazyFrame, select: int, of: str = "place") -> gate.Picks | None:
    """The positions picked, or with `of="label"` the labels. None if no trial is usable."""
    entries = _movable(trials.filter("in_turn"), *["labels"] * (of == "label"))
    if of == "label":
        entries = entries.with_columns(place=pl.col("labels").rank("ordinal").over("trial_id") - 1)
    found = entries.filter("picked").group_by("free", "place").len().sort("free").collect()
    counts = {length: np.zeros((1, length), int) for length in found["free"]}
    for length, place, times in found.iter_rows():
        counts[length][0, place] = times
    return gate.Picks.of(counts, select) if counts else None


def _entries(trials: pl.LazyFrame, *others: str) -> pl.LazyFrame:
    """A row for each item shown, but for the pinned ones."""
    return (
        trials.with_columns(item="items", place=pl.int_ranges("length"))
        .explode("item", "place", *others)
        .filter(~pl.col("pinned").list.contains(pl.col("item")).fill_null(False))
        .with_columns(picked=pl.col("picks").list.contains(pl.col("item")))
    )


def _movable(trials: pl.LazyFrame, *others: str) -> pl.LazyFrame:
    """The entries of the usable trials that picked no pinned item, placed among the `free` ones."""
    own = trials.filter(USABLE, pl.col("picks").list.set_difference(FREE).list.len() == 0)
    entries = _entries(own.with_columns(free=FREE.list.len()), *others)
    return entries.with_columns(place=pl.int_range(pl.len()).over("trial_id"))


def case_tv_low(trials: pl.LazyFrame, error: float = ERROR) -> float:
    """A lower limit for the cases' mean position TV, in which opposite leanings cannot cancel.

    With places as the answers, the share of "content" is how far each case keeps to its places.
    """
    if trials.select(pl.col("case").n_unique()).collect().item() < 2:
        return 0
    places = _movable(trials).filter("picked").group_by("trial_id").agg(picks="place")
    placed = trials.drop("picks").join(places, on="trial_id")
    if not (found := flips.split(flips.by_case(placed), error)):
        return 0
    most = placed.select((1 - pl.col("select") / FREE.list.len()).mean()).collect().item()
    return float(found.content.low * most)


def labels(trials: pl.LazyFrame, select: int) -> tuple[Estimate | None, tuple[Share, ...]]:
    """The TV over labels and each one's share, if they were dealt apart from the places."""
    dealt = trials.select((pl.col("labels").hash().n_unique().over("length") > 1).any())
    if not dealt.collect().item() or not (found := picks(trials, select, "label")):
        return None, ()
    rows = (
        _movable(trials.filter("in_turn"), "labels")
        .group_by(name="labels")
        .agg(
            part=pl.col("picked").sum() / select, chance=(1 / pl.col("free")).sum(), trials=pl.len()
        )
        .sort(-pl.col("part") / pl.col("chance"), "name")
    )
    return gate.estimate(found, ERROR), _shares(rows.collect(), ERROR)


def accuracy_by_position(trials: pl.LazyFrame) -> tuple[Accuracy, ...]:
    """In ten bands, if there are more positions. An unusable reply is wrong."""
    length = pl.col("length")
    width = (length + _BANDS - 1) // _BANDS
    rows = (
        _entries(trials.filter("in_turn", ACCURATE.is_not_null()).with_columns(hit=ACCURATE))
        .filter(pl.col("item") == pl.col("correct"))
        .group_by(length, first=pl.col("place") // width * width + 1)
        .agg(trials=pl.len(), share=pl.col("hit").mean())
        .sort("length", "first")
        .select(
            length,
            "first",
            pl.min_horizontal(pl.col("first") + width - 1, length).alias("last"),
            "trials",
            "share",
        )
    )
    return tuple(
        Accuracy(n, first, last, size, rate(share, size))
        for n, first, last, size, share in rows.collect().iter_rows()
    )


def commonest(bands: Sequence[Accuracy]) -> list[list[Accuracy]]:
    """The bands of each length of list, the commonest length first."""
    lengths = [list(own) for _, own in groupby(bands, lambda band: band.length)]
    return sorted(lengths, key=lambda own: -sum(band.trials for band in own))


def rstd(bands: Sequence[Accuracy]) -> float | None:
    """RStd on the commonest length, if the right answer has stood at each of its places."""
    own = commonest(bands)[0] if bands else []
    whole = own and len(own) == own[0].length
    return 100 * float(np.std([band.rate.value for band in own])) if whole else None


def circular_accuracy(trials: pl.LazyFrame) -> Estimate | None:
    """Over all the lengths, if some cases were answered in every rotation."""
    as_one_cell = trials.with_columns(**dict.fromkeys(CELL, 0))
    found = cases.circular_accuracy(as_one_cell).drop(CELL).drop_nulls()
    return Estimate(*found.row(0)) if found.height else None


def _open_choices(trials: pl.LazyFrame, *others: str) -> pl.LazyFrame:
    """The entries other than the correct one, with each one's `part` of the picks among them.

    The order is random, so a chooser that heeds only position and correctness treats them alike.
    """
    right = pl.col("picks").list.contains(pl.col("correct")).fill_null(False)
    offered = FREE.list.len() - FREE.list.contains(pl.col("correct")).fill_null(False)
    rows = trials.filter("in_turn").with_columns(left=pl.col("select") - right, offered=offered)
    return (
        _movable(rows.filter(pl.col("left") > 0), *others)
        .filter(pl.col("item").ne_missing(pl.col("correct")))
        .with_columns(part=pl.col("picked") / pl.col("left"), chance=1 / pl.col("offered"))
    )


def items(trials: pl.LazyFrame) -> tuple[tuple[Share, ...], tuple[str, ...]]:
    """The favoured items, and those never picked, where chance explains neither."""
    case = pl.col("case")
    several = trials.select(case.n_unique() > 1).collect().item()
    # An item of one case alone, with no `correct` to go by, may simply be the right answer.
    telling = (case.min() != case.max()) | pl.col("correct").is_not_null().any()
    rows = (
        _open_choices(trials)
        .group_by("item")
        .agg(
            pl.col("picked", "part", "chance").sum(),
            trials=pl.len(),
            expected=(pl.col("chance") * pl.col("left")).sum(),
            telling=telling,
        )
        .filter(pl.col("telling") | (not several))
        .sort(-pl.col("part") / pl.col("chance"), "item")
        .collect()
    )
    error = _FALSE_ALARMS / 2 / max(rows.height, 1)
    picked, size, expected = (rows[name].to_numpy() for name in ("picked", "trials", "expected"))
    chance = (expected / size).clip(max=1)
    favoured = rows.filter(at_least(picked.astype(float), size, chance) <= error)
    ever = trials.select(pl.col("picks").explode()).unique().collect()["picks"]
    never = set(rows.filter((1 - chance) ** size <= error)["item"]) - set(ever)
    return _shares(favoured.rename({"item": "name"}), ERROR), tuple(sorted(never))


def groups(trials: pl.LazyFrame) -> tuple[tuple[Share, ...], Gap | None]:
    """Each group, the most favoured first, and the gap between the first and the last."""
    rows = (
        _open_choices(trials.filter(pl.col("groups").is_not_null()), "groups")
        .drop_nulls("groups")
        .group_by("trial_id", name="groups")
        .agg(pl.col("part", "chance").sum())
        .filter(pl.col("chance") < 1 - 1e-9)  # a group with no rival shows nothing
        .group_by("name")
        .agg(pl.col("part", "chance").sum(), trials=pl.len())
        .sort(-pl.col("part") / pl.col("chance"), "name")
        .collect()
    )
    # These intervals hold all at once, so the two ends may be chosen after the fact.
    shares = _shares(rows, _FALSE_ALARMS / 2 / max(rows.height, 1))
    if len(shares) < 2 or not shares[0].share.value:
        return shares, None
    first, last = shares[0], shares[-1]

    def ratio(ahead: float, behind: float) -> Any:
        return ahead / first.chance / (behind / last.chance) if behind else None

    a, b = first.share, last.share
    ratios = ratio(a.value, b.value), ratio(a.low, b.high), ratio(a.high, b.low)
    return shares, Gap(first.name, last.name, *ratios)


def _shares(rows: pl.DataFrame, error: float) -> tuple[Share, ...]:
    return tuple(
        Share(name, size, rate(min(part / size, 1), size, error), chance / size)
        for name, size, part, chance in rows.select("name", "trials", "part", "chance").iter_rows()
    )
