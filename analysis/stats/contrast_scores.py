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
from listbias.analysis.stats.randomisation import fair_chances

POSITION_MEASURES = "mean_position", "position_tv", "position_distance"  # compared after the rates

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
    ranked: bool = False  # its picks are first places, which do not compare with sets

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
        expected = fair_chances(cell)[usable].sum(axis=0)
        shares = (
            expected / expected.sum() if expected.any() else np.full(cell.length, 1 / cell.length)
        )
        pinned = not cell.free.all()
        side = cls(rates, showings, units, hits, usable, cell.places, depths, shares, pinned)
        return side.take(showings.argsort())

    @cached_property
    def measures(self) -> list[str]:
        return [*(rate.name for rate in self.rates), *POSITION_MEASURES]

    def take(self, rows: Ints) -> "Side":
        names = "showings", "units", "hits", "usable", "places", "depths"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    @cached_property
    def weights(self) -> Floats:
        """(T, k), each pick's part of its trial."""
        known = self.depths >= 0
        return np.asarray(known / np.maximum(known.sum(axis=1, keepdims=True), 1))

    @cached_property
    def has_free_pick(self) -> Bools:
        """Which trials have a usable pick that is not pinned."""
        return np.asarray(self.weights.any(axis=1))

    @cached_property
    def shares(self) -> Floats:
        """(n,), each position's share of the picks."""
        counts = np.bincount(self.places.ravel(), self.weights.ravel(), len(self.fair))
        shares: Floats = counts / max(self.has_free_pick.sum(), 1)
        return shares

    @cached_property
    def noise(self) -> float:
        """The most that sampling adds, on average, to a distance from these shares."""
        sizes = np.bincount(self._unit_index, self.has_free_pick)
        unpicked_per_pick = len(self.fair) / self.places.shape[1] - 1
        return 0.4 * float(
            np.sqrt(max(unpicked_per_pick, 0) * (sizes @ sizes)) / max(sizes.sum(), 1)
        )

    @cached_property
    def unique_units(self) -> Ints:
        return np.unique(self.units)

    def scores(self, fill: Fill, distance_places: Bools | None) -> Scores:
        """Each measure's scores by unit, with the unusable replies scored as `fill` says.

        `distance_places` marks the places that `position_distance` counts. It is None if the two
        sides' lists differ in length.
        """
        if fill != "counted" and self.usable.all():
            return self.scores("counted", distance_places)
        if fill not in self._score_cache:
            favoured = self._favoured_places(fill)
            place_depths = np.linspace(0, 1, len(self.fair))
            needs_usable = np.array([rate.needs_usable for rate in self.rates])
            hits = self.hits
            if fill == "most":
                hits = hits + (needs_usable & ~self.usable[:, None])
            rows = [
                *hits.T,
                self._mean_over_picks(np.fmax(self.depths, 0), place_depths, fill),
                self._mean_over_picks(favoured.take(self.places), favoured, fill),
            ]
            sums = np.stack([self._sum_by_unit(row) for row in rows], axis=1)
            self._score_cache[fill] = sums, self.fair @ favoured
        sums, offset = self._score_cache[fill]
        by_unit = np.zeros((2, len(self.measures), len(self.unique_units)))
        by_unit[:, :-1] = sums
        if distance_places is not None:
            picked = distance_places.take(self.places)
            by_unit[:, -1] = self._sum_by_unit(self._mean_over_picks(picked, distance_places, fill))
        return Scores(by_unit, by_unit[1].sum(axis=1), offset)

    @cached_property
    def _score_cache(self) -> dict[Fill, tuple[Floats, Any]]:
        return {}

    @cached_property
    def _unit_index(self) -> Ints:
        return np.searchsorted(self.unique_units, self.units)

    def _sum_by_unit(self, scores: Floats) -> Floats:
        """(2, units): the sum of each unit's scores, and their number. NaN is no score."""
        sums = np.bincount(self._unit_index, np.fmax(scores, 0))
        return np.array([sums, np.bincount(self._unit_index, scores >= 0)])

    def _mean_over_picks(
        self, picked: Floats | Bools, values: Floats | Bools, fill: Fill
    ) -> Floats:
        """Each trial's mean over its picks, of `values` by place."""
        means = np.einsum("tk,tk->t", picked, self.weights)
        means[~self.has_free_pick] = np.nan
        if fill != "counted":
            ordered = np.sort(values) if fill == "least" else np.sort(values)[::-1]
            means[~self.usable] = ordered[: 1 if self.pinned else self.places.shape[1]].mean()
        return np.asarray(means)

    def _favoured_places(self, fill: Fill) -> Bools:
        """The set of places whose excess share of the picks is greatest."""
        unusable_share = 0.0
        if fill != "counted":
            counted_trials = (self.has_free_pick | ~self.usable).sum()
            unusable_share = (~self.usable).sum() / max(counted_trials, 1)
        excess = (1 - unusable_share) * self.shares - self.fair
        order, select = np.argsort(-excess, kind="stable"), self.places.shape[1]
        set_excess = excess[order].cumsum()
        if fill == "most":  # each unusable reply puts as many of its picks in the set as fit
            set_excess += unusable_share * np.minimum(np.arange(1, len(order) + 1) / select, 1)
        last_rank = np.argmax(set_excess)
        return np.asarray(order.argsort() <= last_rank)
