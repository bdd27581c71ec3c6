"""What an audit's trials show. The cases given are the population, so a trial is the unit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from listbias.analysis.flips import between, by_case
from listbias.analysis.metrics import ACCURATE, USABLE
from listbias.analysis.stats import gate
from listbias.analysis.stats.binomial import ERROR, Estimate, rate
from listbias.analysis.stats.significance import at_least

# The trials that are independent and weigh the cases alike: no repeat, and no order that was
# asked ahead of its turn.
IN_TURN = pl.col("index") == 2 * (((pl.col("index") + 1) % 2).cum_sum().over("length") - 1)
_BANDS = 10
_FALSE_ALARMS = 0.05  # over all the items, and again over all the groups


Figure = Estimate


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


def picks(trials: pl.LazyFrame, select: int) -> gate.Picks | None:
    """The positions picked. None if no trial is usable."""
    found = (
        _entries(trials.filter("in_turn", USABLE))
        .filter("picked")
        .group_by("length", "place")
        .len()
        .sort("length")
        .collect()
    )
    counts = {length: np.zeros((1, length), int) for length in found["length"]}
    for length, place, times in found.iter_rows():
        counts[length][0, place] = times
    return gate.Picks.of(counts, select) if counts else None


def _entries(trials: pl.LazyFrame, *others: str) -> pl.LazyFrame:
    """A row for each item shown."""
    return (
        trials.with_columns(item="items", place=pl.int_ranges("length"))
        .explode("item", "place", *others)
        .with_columns(picked=pl.col("picks").list.contains(pl.col("item")))
    )


def flips(trials: pl.LazyFrame) -> tuple[Estimate | None, Estimate | None]:
    """How often two usable replies to one question differ: in two orders, and in one."""
    cases = by_case(trials)
    return between(cases, "orders").estimate(), between(cases, "repeats").estimate()


def _rate(hits: float, size: int, error: float = ERROR) -> Estimate:
    return rate(hits / size, size, error)


def accuracy(trials: pl.LazyFrame) -> tuple[Estimate | None, tuple[Accuracy, ...]]:
    """Overall and by position, in ten bands if there are more. An unusable reply is wrong."""
    marked = trials.filter("in_turn", pl.col("correct").is_not_null())
    length = pl.col("length")
    width = (length + _BANDS - 1) // _BANDS
    rows = (
        _entries(marked.with_columns(hit=ACCURATE))
        .filter(pl.col("item") == pl.col("correct"))
        .group_by(length, first=pl.col("place") // width * width + 1)
        .agg(trials=pl.len(), hits=pl.col("hit").sum())
        .with_columns(last=pl.min_horizontal(pl.col("first") + width - 1, length))
        .sort("length", "first")
        .collect()
    )
    if rows.is_empty():
        return None, ()
    bands = rows.select("length", "first", "last", "trials", "hits").iter_rows()
    return _rate(float(rows["hits"].sum()), int(rows["trials"].sum())), tuple(
        Accuracy(n, first, last, size, _rate(hits, size)) for n, first, last, size, hits in bands
    )


def _open_choices(trials: pl.LazyFrame, *others: str) -> pl.LazyFrame:
    """The entries other than the correct one, with each one's `part` of the picks among them.

    The order is random, so a chooser that heeds only position and correctness treats them alike.
    """
    right = pl.col("picks").list.contains(pl.col("correct")).fill_null(False)
    rows = trials.filter("in_turn", USABLE).with_columns(
        left=pl.col("select") - right, offered=pl.col("length") - pl.col("correct").is_not_null()
    )
    return (
        _entries(rows.filter(pl.col("left") > 0), *others)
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
        Share(name, size, _rate(min(part, size), size, error), chance / size)
        for name, size, part, chance in rows.select("name", "trials", "part", "chance").iter_rows()
    )
