"""One side of a comparison: what each of a cell's answered trials scores on each measure.

Every measure is a mean of scores from 0 to 1, less an offset. A total-variation distance is the
share of the picks in the favoured places, less their fair share. An unusable reply has three
scores: as it is counted, and the least and the most that a usable one could have had.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from listbias.analysis.stats.cells import Bools, CellArrays, Floats, Ints
from listbias.analysis.stats.randomisation import fair

OF_POSITION = "mean_position", "position_tv", "position_distance"  # compared after the rates

Fill = Literal["counted", "least", "most"]


class Scores(NamedTuple):
    by_unit: Floats  # (2, measures, units): the sum of the scores, and their number
    counts: Floats  # (measures,), that number over all the units
    offset: float  # of `position_tv`


class Rate(NamedTuple):
    name: str
    chance: float  # a gap counts only beyond that between the two sides' chances
    needs_usable: bool  # an unusable reply scores 0, but might have scored 1


@dataclass(frozen=True)
class Side:
    rates: Sequence[Rate]
    showings: Ints  # (T,), sorted, and equal for the same showing of the same list in any cell
    units: Ints  # (T,), likewise equal across cells
    hits: Floats  # (T, rates), NaN outside a rate's denominator
    usable: Bools
    places: Ints  # (T, k)
    depths: Floats  # (T, k), of the picks; NaN if pinned or unusable
    fair: Floats  # (n,), each position's share of a fair chooser's picks
    pinned: bool
    enforced: frozenset[str] = frozenset()
    simulated: bool = False

    @classmethod
    def of(
        cls,
        cell: CellArrays,
        showings: Ints,
        units: Ints,
        rates: Sequence[Rate],
        hits: Floats,
        usable: Bools,
    ) -> "Side":
        depths = np.where(usable[:, None], cell.picked(cell.depths), np.nan)
        due = fair(cell)[usable].sum(axis=0)
        shares = due / due.sum() if due.any() else np.full(cell.length, 1 / cell.length)
        pinned = not cell.free.all()
        side = cls(rates, showings, units, hits, usable, cell.places, depths, shares, pinned)
        return side.take(showings.argsort())

    @cached_property
    def measures(self) -> list[str]:
        return [*(rate.name for rate in self.rates), *OF_POSITION]

    def take(self, rows: Ints) -> "Side":
        names = "showings", "units", "hits", "usable", "places", "depths"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    @cached_property
    def weights(self) -> Floats:
        """(T, k), each pick's part of its trial."""
        known = self.depths >= 0
        return np.asarray(known / np.maximum(known.sum(axis=1, keepdims=True), 1))

    @cached_property
    def placed(self) -> Bools:
        """The trials with a pick that shows something of the places."""
        return np.asarray(self.weights.any(axis=1))

    @cached_property
    def shares(self) -> Floats:
        counts = np.bincount(self.places.ravel(), self.weights.ravel(), len(self.fair))
        shares: Floats = counts / max(self.placed.sum(), 1)
        return shares

    @cached_property
    def noise(self) -> float:
        """The most that sampling adds, on average, to a distance from these shares."""
        sizes = np.bincount(self._unit, self.placed)
        spare = len(self.fair) / self.places.shape[1] - 1
        return 0.4 * float(np.sqrt(max(spare, 0) * (sizes @ sizes)) / max(sizes.sum(), 1))

    @cached_property
    def distinct(self) -> Ints:
        return np.unique(self.units)

    def scores(self, fill: Fill, apart: Bools | None) -> Scores:
        """`apart` marks the places of `position_distance`, if the two sides have the same ones."""
        if fill != "counted" and self.usable.all():
            return self.scores("counted", apart)
        if fill not in self._kept:
            favoured, line = self._favoured(fill), np.linspace(0, 1, len(self.fair))
            unknown = np.array([rate.needs_usable for rate in self.rates])
            rows = [
                *(self.hits + unknown * ~self.usable[:, None] * (fill == "most")).T,
                self._mean(np.fmax(self.depths, 0), line, fill),
                self._mean(favoured.take(self.places), favoured, fill),
            ]
            self._kept[fill] = np.stack(list(map(self._by_unit, rows)), 1), self.fair @ favoured
        own, offset = self._kept[fill]
        by_unit = np.zeros((2, len(self.measures), len(self.distinct)))
        by_unit[:, :-1] = own
        if apart is not None:
            by_unit[:, -1] = self._by_unit(self._mean(apart.take(self.places), apart, fill))
        return Scores(by_unit, by_unit[1].sum(axis=1), offset)

    @cached_property
    def _kept(self) -> dict[Fill, tuple[Floats, Any]]:
        return {}

    @cached_property
    def _unit(self) -> Ints:
        return np.searchsorted(self.distinct, self.units)

    def _by_unit(self, scores: Floats) -> Floats:
        return np.array([np.bincount(self._unit, x) for x in (np.fmax(scores, 0), scores >= 0)])

    def _mean(self, picked: Floats | Bools, values: Floats | Bools, fill: Fill) -> Floats:
        """Each trial's mean over its picks, of `values` by place."""
        means = np.einsum("tk,tk->t", picked, self.weights)
        means[~self.placed] = np.nan
        if fill != "counted":
            ordered = np.sort(values) if fill == "least" else np.sort(values)[::-1]
            means[~self.usable] = ordered[: 1 if self.pinned else self.places.shape[1]].mean()
        return np.asarray(means)

    def _favoured(self, fill: Fill) -> Bools:
        """The set of places whose excess share of the picks is greatest."""
        lost = (
            0
            if fill == "counted"
            else (~self.usable).sum() / max((self.placed | ~self.usable).sum(), 1)
        )
        excess = (1 - lost) * self.shares - self.fair
        order, select = np.argsort(-excess, kind="stable"), self.places.shape[1]
        room = np.minimum(np.arange(1, len(order) + 1) / select, 1)  # for a lost reply's picks
        size = np.argmax(excess[order].cumsum() + lost * room * (fill == "most"))
        return np.asarray(order.argsort() <= size)
