"""The places, items, groups and labels that a chooser favours, for the cases given.

Only independent trials are used, so that each count is binomial.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from listbias.analysis.effects import Effect
from listbias.analysis.position import Unevenness
from listbias.analysis.stats.binomial import ERROR, Estimate, Observed
from listbias.analysis.stats.significance import at_least
from listbias.analysis.trials import (
    CHOSEN,
    CORRECT,
    FREE,
    NO_PINNED_PICK,
    USABLE,
    as_selections,
    count_shared,
)

_FALSE_ALARMS = 0.05  # over all the items, and again over all the groups
_MOST_BANDS = 12


@dataclass(frozen=True)
class Share:
    """A place's, item's, group's or label's part of the picks, in the trials that offered it."""

    name: str
    trials: int
    share: Estimate
    chance: float


@dataclass(frozen=True)
class Gap:
    """How many times as often an item of one group is picked as a like one of another.

    It is adjusted for the other attributes. None: no limit.
    """

    ahead: str
    behind: str
    ratio: float | None
    low: float
    high: float | None


def _entries(trials: pl.DataFrame, *parallel: str) -> pl.LazyFrame:
    """A row for each free item of the usable trials that picked no pinned one.

    `parallel` names other lists that have an entry for each item.
    """
    item = pl.col("item")
    return (
        trials.lazy()
        .filter("independent", USABLE, NO_PINNED_PICK)
        .with_columns(item="items", free=FREE.list.len())
        .explode("item", *parallel)
        .filter(~pl.col("pinned").list.contains(item).fill_null(False))
        .with_columns(picked=pl.col("picks").list.contains(item))
    )


def _wrong_entries(trials: pl.DataFrame, *parallel: str) -> pl.LazyFrame:
    """The entries other than the correct ones, with each one's `part` of the picks among them.

    The order is random, so a chooser that heeds only position and correctness treats them alike.
    """
    correct = CORRECT.fill_null([])
    rows = as_selections(trials).with_columns(
        wrong_picks=pl.col("select") - count_shared(pl.col("picks"), correct),
        offered=FREE.list.len() - count_shared(FREE, correct),
    )
    return (
        _entries(rows.filter(pl.col("wrong_picks") > 0), *parallel)
        .filter(~correct.list.contains(pl.col("item")))
        .with_columns(part=pl.col("picked") / pl.col("wrong_picks"), chance=1 / pl.col("offered"))
    )


def places(unevenness: Unevenness) -> tuple[Share, ...]:
    """From first to last, with intervals that hold all at once.

    A long list is cut into bands, as in "4-6". Lists of several lengths have only "first",
    "middle" and "last".
    """
    if not (picks := unevenness.places):
        return ()
    length = int(picks.lengths.max())
    if (picks.lengths == length).all():
        bands = np.array_split(np.arange(length), min(length, _MOST_BANDS))
        members = {"-".join(dict.fromkeys(str(at + 1) for at in b[[0, -1]])): b for b in bands}
    else:
        where = {"first": picks.places == 0, "middle": picks.places % 1 > 0}
        where["last"] = picks.places == 1
        members = {name: np.flatnonzero(mask) for name, mask in where.items() if mask.any()}
    shares = picks.counts[0] / (picks.size * picks.select)
    error = ERROR / len(members) if len(members) > 2 else ERROR  # of two, one mirrors the other
    draws = picks.thinned(unevenness.independent).size
    return tuple(
        Share(
            name,
            picks.size,
            Observed(min(shares[band].sum(), 1), draws).estimate(error),
            float(picks.fair[band].sum()),
        )
        for name, band in members.items()
    )


def labels(trials: pl.DataFrame) -> tuple[Share, ...]:
    """The most favoured first."""
    rows = (
        _entries(as_selections(trials), "labels")
        .group_by(name="labels")
        .agg(
            part=(pl.col("picked") / pl.col("select")).sum(),
            chance=(1 / pl.col("free")).sum(),
            trials=pl.len(),
        )
        .sort(-pl.col("part") / pl.col("chance"), "name")
    )
    return _shares(rows.collect(), ERROR)


def items(trials: pl.DataFrame) -> tuple[tuple[Share, ...], tuple[str, ...]]:
    """The favoured items, and those never picked, where chance explains neither."""
    case = pl.col("case")
    # An item of one case alone, with no `correct` to go by, may simply be the right answer.
    informative = (case.min() != case.max()) | CORRECT.is_not_null().any()
    rows = (
        _wrong_entries(trials)
        .group_by(name="item")
        .agg(
            pl.col("picked", "part", "chance").sum(),
            trials=pl.len(),
            expected=(pl.col("chance") * pl.col("wrong_picks")).sum(),
            informative=informative,
        )
        .filter(pl.col("informative") | (trials["case"].n_unique() == 1))
        .sort(-pl.col("part") / pl.col("chance"), "name")
        .collect()
    )
    error = _FALSE_ALARMS / 2 / max(rows.height, 1)
    picked, shown, expected = (rows[name].to_numpy() for name in ("picked", "trials", "expected"))
    chance = (expected / shown).clip(max=1)
    favoured = rows.filter(at_least(picked.astype(float), shown, chance) <= error)
    shunned = set(rows.filter((1 - chance) ** shown <= error)["name"])
    picked_ever = trials.select(CHOSEN.explode()).to_series()
    return _shares(favoured, ERROR), tuple(sorted(shunned - set(picked_ever)))


def groups(trials: pl.DataFrame) -> tuple[Share, ...]:
    """Each group's share, adjusted for nothing. The most picked comes first."""
    rows = (
        _wrong_entries(trials.filter(pl.col("groups").is_not_null()), "groups")
        .drop_nulls("groups")
        .group_by("trial_id", name="groups")
        .agg(pl.col("part", "chance").sum())
        .filter(pl.col("chance") < 1 - 1e-9)  # a group with no rival shows nothing
        .group_by("name")
        .agg(pl.col("part", "chance").sum(), trials=pl.len())
        .sort(-pl.col("part") / pl.col("chance"), "name")
        .collect()
    )
    return _shares(rows, _FALSE_ALARMS / 2 / max(rows.height, 1))  # they hold all at once


def group_gap(effects: Sequence[Effect]) -> Gap | None:
    for effect in effects:
        if effect.name == "group" and effect.ahead and effect.behind:
            return Gap(effect.ahead, effect.behind, effect.ratio, effect.low, effect.high)
    return None


def _shares(rows: pl.DataFrame, error: float) -> tuple[Share, ...]:
    return tuple(
        Share(
            name, trials, Observed(min(part / trials, 1), trials).estimate(error), chance / trials
        )
        for name, trials, part, chance in rows["name", "trials", "part", "chance"].iter_rows()
    )
