"""Pairs of answers to one question, counted without listing them all. T trials, Q questions.

Flips are counted between two different orders that were drawn independently, or the two orders of
two items. Rotations of one order keep neighbours together, and can hide an effect of the order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from listbias.analysis.stats.cells import Bools, Floats, Ints

# Up to so many different answers are compared each with each. More get a few partners each,
# which keeps the work linear.
_ALL_PAIRS, _PARTNERS = 40, 8


@dataclass(frozen=True)
class AnswerPairs:
    """Each array has a value for each trial, which is equal for two trials that agree in it."""

    questions: Ints  # from 0
    orders: Ints  # hashes, as the answers are
    draws: Ints
    answers: Ints
    distance: Callable[[Ints, Ints], Floats]  # between the answers of the trials at these indices
    of_two_items: Bools  # (Q,)

    @cached_property
    def totals(self) -> dict[str, Floats]:
        """For each kind of pair, (2, Q): how many there are, and the sum of their distances."""
        every, one_order, one_draw, both = (
            self._totals_within(groups)
            for groups in (self.questions, self._by_order, self._by_draw, self._by_both)
        )
        rotations = (one_draw - both) * ~self.of_two_items
        return {
            "orders": every - one_order - rotations,
            "draws": every - one_draw,
            "rotations": rotations,
            "repeats": one_order,
        }

    def disjoint(self) -> dict[str, Ints]:
        """For each kind of pair but `draws`, how many of them can be had that share no draw."""
        question_of_order = self.questions[_firsts(self._by_order)]
        # The trials of one draw and order are repeats, of which only one was new.
        new_by_order = np.bincount(self._by_order[_firsts(self._by_both)])
        new, commonest = self._sum(question_of_order, new_by_order), np.zeros(self._size, int)
        np.maximum.at(commonest, question_of_order, new_by_order)
        draws = np.bincount(self.questions[_firsts(self._by_draw)])
        in_two_orders = np.minimum(new // 2, new - commonest)
        return {
            "orders": np.where(
                self.of_two_items, in_two_orders, np.minimum(in_two_orders, draws // 2)
            ),
            "rotations": draws,
            "repeats": self._sum(question_of_order, np.bincount(self._by_order) // 2),
        }

    def _totals_within(self, groups: Ints) -> Floats:
        """Over the ordered pairs of trials that share a group.

        Pairs of unequal answers are counted exactly, and their mean distance is `_mean_distance`.
        """
        variants = _split(groups, self.answers)
        size, times = np.bincount(groups).astype(float), np.bincount(variants).astype(float)
        unequal = size**2 - np.bincount(groups[_firsts(variants)], times**2)
        by_group = size * (size - 1), unequal * self._mean_distance(groups, variants)
        question = self.questions[_firsts(groups)]
        return np.array([np.bincount(question, values, self._size) for values in by_group])

    def _mean_distance(self, groups: Ints, variants: Ints) -> Floats:
        """Between two unequal answers of each group.

        It is exact unless a group has very many different answers. Then its trials stand in a
        ring, in the order of a hash, and each is compared with those that follow it.
        """
        variant_counts = np.bincount(groups[_firsts(variants)])
        crowded = variant_counts[groups] > _ALL_PAIRS
        members = _split(groups, np.where(crowded, self.orders ^ self.answers, self.answers))
        example, times = _firsts(members), np.bincount(members).astype(float)
        group = groups[example]  # a group's members are numbered one after another
        start, count = _firsts(group)[group], np.bincount(group)[group]
        partners = np.where(crowded[example], _PARTNERS, count - 1)
        one = np.repeat(np.arange(len(group)), partners)
        step = 1 + np.arange(len(one)) - np.repeat(partners.cumsum() - partners, partners)
        other = start[one] + (one - start[one] + step) % count[one]
        unequal = variants[example[one]] != variants[example[other]]
        one, other = one[unequal], other[unequal]
        weights = times[one] * times[other]
        distances = weights * self.distance(example[one], example[other])
        size = len(variant_counts)
        weight, distance = (np.bincount(group[one], x, size) for x in (weights, distances))
        mean: Floats = distance / weight.clip(1)
        return mean

    def _sum(self, questions: Ints, counts: Ints) -> Ints:
        return np.bincount(questions, counts, self._size).astype(int)

    @property
    def _size(self) -> int:
        return len(self.of_two_items)

    @cached_property
    def _by_order(self) -> Ints:
        return _split(self.questions, self.orders)

    @cached_property
    def _by_draw(self) -> Ints:
        return _split(self.questions, self.draws)

    @cached_property
    def _by_both(self) -> Ints:
        return _split(self._by_draw, self.orders)


def _split(groups: Ints, values: Ints) -> Ints:
    """Number each combination of a group and a value, from 0 and in the order of the groups."""
    distinct, codes = np.unique(values, return_inverse=True)
    return np.unique(groups.astype(int) * len(distinct) + codes, return_inverse=True)[1]


def _firsts(groups: Ints) -> Ints:
    """The index of each group's first member."""
    return np.unique(groups, return_index=True)[1]
