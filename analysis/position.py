"""Position TV and label TV, corrected for sampling noise, with limits for the cases given."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from listbias.analysis import flips
from listbias.analysis.intervals import unit
from listbias.analysis.stats import gate
from listbias.analysis.stats.binomial import ERROR, Estimate, Observed
from listbias.analysis.stats.cells import CellArrays, Ints, encode, with_shared_keys
from listbias.analysis.trials import (
    ANSWERED,
    COUNTED,
    FREE,
    NO_PINNED_PICK,
    RECURS,
    USABLE,
    as_selections,
)


@dataclass(frozen=True)
class Unevenness:
    """One chooser's picks, over lists of one length or several."""

    cells: Sequence[CellArrays]  # the usable trials of each length
    answered: int  # trials, usable or not
    independent: float  # the share of them that are independent draws
    flips: Observed | None  # between orders

    @classmethod
    def of(cls, trials: pl.DataFrame, questions: pl.DataFrame | None = None) -> Self:
        """`questions` is `flips.by_question` of the trials, if it is at hand."""
        if questions is None:
            questions = flips.by_question(trials.filter(RECURS))
        answered = as_selections(trials.filter(COUNTED, ANSWERED))
        lengths = answered.filter(USABLE).with_columns(unit=unit()).partition_by("length")
        return cls(
            [encode(with_shared_keys(rows)) for rows in lengths],
            answered.height,
            answered.filter("independent").height / max(answered.height, 1),
            flips.between(questions, "orders").observed(),
        )

    @cached_property
    def places(self) -> gate.Picks | None:
        """None if no usable trial picked only free items."""
        return _tally([(cell, cell.ranks) for cell in self.cells])

    def position_tv(self, error: float = ERROR) -> Estimate | None:
        """No case's TV exceeds its flips, which bound it far sooner on a long list."""
        return self._estimate(self.places, error, self.flips) if self.places else None

    def label_tv(self) -> Estimate | None:
        """None unless the labels were dealt apart from the places."""
        ranked = []
        for cell in self.cells:
            if labels := cell.by_label():
                last = np.where(cell.free, labels.items, len(labels.objects))
                ranked.append((cell, np.where(cell.free, last.argsort().argsort(), -1)))
        picks = _tally(ranked)
        return self._estimate(picks, ERROR, None) if picks else None

    def _estimate(self, picks: gate.Picks, error: float, flipped: Observed | None) -> Estimate:
        """The value keeps within the 95% limits, whatever the `error` of those that are given."""
        draws, placed = picks.thinned(self.independent), picks.size / self.answered

        def most(flip_rate: float) -> float:
            return (flip_rate + 2 * (1 - placed)) / placed

        def limits(error: float) -> tuple[float, float]:
            low, high = (float(end[0]) for end in gate.interval(draws, error))
            if flipped:
                high = max(min(high, most(gate.rate(flipped, error / 2).high)), low)
            return low, high

        value, usual = float(gate.corrected_tv(picks)[0]), limits(ERROR)
        if flipped:
            value = min(value, most(flipped.share))
        return Estimate(
            float(np.clip(value, *usual)), *(usual if error == ERROR else limits(error))
        )


def _tally(ranked: Sequence[tuple[CellArrays, Ints]]) -> gate.Picks | None:
    """Each cell comes with its entries' ranks among the free ones, and -1 for a pinned one."""
    counts: dict[int, Ints] = defaultdict(lambda: np.zeros(1, int))
    for cell, ranks in ranked:
        picked, free = cell.picked(ranks), cell.free.sum(axis=1)
        placed = (picked >= 0).all(axis=1)
        for size in np.unique(free[placed]).tolist():
            times = np.bincount(picked[placed & (free == size)].ravel(), minlength=size)
            counts[size] = counts[size] + times[None]
    return gate.Picks.of(dict(sorted(counts.items())), ranked[0][0].select) if counts else None


def lower_limit_within_cases(trials: pl.DataFrame, error: float = ERROR) -> float:
    """For the cases' mean position TV, in which opposite leanings cannot cancel.

    With places as the answers, the share of "content" is how far each case keeps to its places.
    """
    if trials["case"].n_unique() < 2:
        return 0
    usable = as_selections(trials).filter(USABLE, NO_PINNED_PICK)
    places = (
        usable.select("trial_id", "picks", item=FREE, place=pl.int_ranges(FREE.list.len()))
        .explode("item", "place")
        .filter(pl.col("picks").list.contains(pl.col("item")))
        .group_by("trial_id")
        .agg(picks="place")
    )
    placed = usable.drop("picks").join(places, on="trial_id")
    questions = flips.with_chances(flips.by_question(placed), placed)
    questions = questions.with_columns(same_order=_same_order_chances(questions, placed))
    if not (shares := flips.variation_shares(questions, error)):
        return 0
    most = placed.select((1 - pl.col("select") / FREE.list.len()).mean()).item()
    # No case's TV exceeds its flips, so a pick that never changes shows none, wherever it stood.
    flipped = flips.between(flips.by_question(usable), "orders").observed()
    return min(float(shares.content.low * most), flipped.share if flipped else 0)


def _same_order_chances(questions: pl.DataFrame, trials: pl.DataFrame) -> pl.Series:
    """That two draws show a question alike. Under shuffled labels it is taken as 0, which can only
    lower the limit.

    The estimate of `flips.with_chances` will not do. Where a case or a deal has only two orders,
    it is as noisy as the flips themselves, and the limit does not allow for that.
    """
    labels_move = trials.select((pl.col("labels").hash().n_unique().over("case") > 1).any()).item()
    chances = [0 if labels_move else 1 / math.factorial(free) for free in questions["free"]]
    return pl.Series(chances, dtype=pl.Float64)
