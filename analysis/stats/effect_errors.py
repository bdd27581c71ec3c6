"""How uncertain the effects of one term of the choice model are.

There are up to three samples behind an effect: of trials, of cases, and of items. Each gives an
interval, and the widest one counts.

An attribute must vary in 6 cases, and in 3 more for each parameter of the items. Fewer are often
fitted perfectly by luck.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import linalg, special

from listbias.analysis.stats import choice, mixture
from listbias.analysis.stats.attribute_model import OBJECT_SDS
from listbias.analysis.stats.cells import Bools, Floats, Ints, renumber
from listbias.analysis.stats.choice import ChoiceModel, Term

Sample = Literal["trials", "cases", "items"]
_DESIGNED = "position", "label", "object"  # the terms that use up no case and no item
_DECISIVE, _SHRUNK_SD = 3, 1  # in log odds, between two levels or over a number's spread


class _Source(NamedTuple):
    sample: Sample
    covariance: Floats  # of the term's effects
    freedom: Floats  # the degrees of freedom of each. Below 1, the sample shows nothing.


class Differences(NamedTuple):
    """An entry for each contrast. One that nothing bounds has infinite limits."""

    value: Floats
    se: Floats
    low: Floats
    high: Floats
    p: Floats
    limited_by: list[Sample]
    confounded: Bools  # it always goes with other terms, so no sample could tell them apart


@dataclass(frozen=True)
class EffectErrors:
    model: ChoiceModel
    name: str  # of the term
    dealt: bool = False

    def of(self, contrasts: Floats, alpha: float) -> Differences:
        """`contrasts` has a row for each sum of the term's effects.

        Where an attribute decides nearly every pick, its standard error grows faster than its
        effect (Hauck and Donner). A fit that shrinks it towards 0 then gives a safe inner limit.
        """
        plain = self._wald(contrasts, alpha)
        if np.abs(plain.value).max() * self._spread < _DECISIVE:
            return plain
        shrunk = self._shrunk._wald(contrasts, alpha)
        return plain._replace(
            low=np.where(shrunk.low > 0, np.maximum(plain.low, shrunk.low), plain.low),
            high=np.where(shrunk.high < 0, np.minimum(plain.high, shrunk.high), plain.high),
            p=np.minimum(plain.p, shrunk.p),
        )

    @cached_property
    def term(self) -> Term:
        return next(term for term in self.model.terms if term.name == self.name)

    @property
    def _spread(self) -> float:
        values = self.term.values
        return 1 if values is None else float(values[self.term.codes >= 0].std())

    @cached_property
    def _shrunk(self) -> "EffectErrors":
        narrow = replace(self.term, prior_sd=_SHRUNK_SD / self._spread)
        terms = [narrow if term is self.term else term for term in self.model.terms]
        start = np.zeros_like(self.model.point.weights)
        return replace(self, model=ChoiceModel.fit(self.model.cell, terms, start))

    def _wald(self, contrasts: Floats, alpha: float) -> Differences:
        def standard_errors(covariance: Floats) -> Floats:
            errors: Floats = np.sqrt(((contrasts @ covariance) * contrasts).sum(axis=1).clip(0))
            return errors

        value, sources = contrasts @ self.model.point.weights[self._own], self._sources
        se = np.array([standard_errors(source.covariance) for source in sources])
        involved = np.abs(contrasts) >= 0.5
        freedom = np.array([np.where(involved, one.freedom, np.inf).min(axis=1) for one in sources])
        confounded = standard_errors(self._unidentified) > 1e-4
        unbounded, freedom = (freedom < 1) | confounded, freedom.clip(1, 1e6)
        half_widths = np.where(unbounded, np.inf, special.stdtrit(freedom, 1 - alpha / 2) * se)
        p = np.where(unbounded, 1, 2 * special.stdtr(freedom, -np.abs(value) / se.clip(1e-12)))
        limited_by = [sources[widest].sample for widest in half_widths.argmax(axis=0)]
        low, high = value - half_widths.max(axis=0), value + half_widths.max(axis=0)
        return Differences(value, se.max(axis=0), low, high, p.max(axis=0), limited_by, confounded)

    @cached_property
    def _own(self) -> Ints:
        return self.model.indices(self.name)

    @cached_property
    def _covariance(self) -> Floats:
        covariance: Floats = linalg.inv(self.model.point.negative_hessian)
        return covariance

    @cached_property
    def _sources(self) -> list[_Source]:
        own = self._own
        by_model = _Source("trials", self._covariance[np.ix_(own, own)], np.full(len(own), np.inf))
        return [by_model, self._over_units(), *self._over_objects()]

    def _parameter_count(self, fixed_for_objects: bool = False) -> int:
        """Of the terms that describe the items."""
        count = 0
        for term in self.model.terms:
            if term.name not in _DESIGNED and (not fixed_for_objects or term.name in self._fixed):
                count += len(term.rows) - int(np.isfinite(term.level_count))
        return count

    @cached_property
    def _fixed(self) -> set[str]:
        """The terms that vary between the objects, and hardly within any."""
        cell = self.model.cell
        values = {one.name: np.nan_to_num(one.values, nan=-1) for one in cell.attributes}
        items, fixed = cell.items[cell.free], set()
        for name, entries in (values | {"correct": cell.correct.astype(float)}).items():
            means = np.bincount(items, entries[cell.free]) / np.bincount(items).clip(1)
            if (entries[cell.free] - means[items]).var() <= 0.1 * entries[cell.free].var():
                fixed.add(name)
        return fixed

    def _over_units(self) -> _Source:
        """The sandwich. What was dealt is new in each deal, and anything else only in each case."""
        cell, point = self.model.cell, self.model.point
        units = renumber(cell.deals) if self.dealt and cell.deals is not None else cell.units
        scores = point.scores if point.copying else point.scores[:, :-1]
        influences = np.zeros((units.max() + 1, len(self._own)))
        np.add.at(influences, units, scores @ self._covariance[: scores.shape[1], self._own])
        if len(self._own) > 1:
            influences -= influences.mean(axis=1, keepdims=True)
        count = len(np.unique(units[(self.term.codes >= 0).any(axis=1)]))
        parameters = self._parameter_count()
        squares = influences**2 + 1e-100
        freedom = (squares.sum(axis=0) ** 2 / (squares**2).sum(axis=0)).clip(2)  # Satterthwaite's
        if count < 6 + 3 * parameters:  # so few answers are often fitted perfectly, by luck
            freedom[:] = 0
        covariance = influences.T @ influences * count / max(count - parameters, 1)
        are_cases = cell.has_cases and not self.dealt
        return _Source("cases" if are_cases else "trials", covariance, freedom)

    def _over_objects(self) -> list[_Source]:
        """The jackknife, which frees each object's effect in turn."""
        model, objects = self.model, self.model.indices("object")
        if not len(objects) or self.name in _DESIGNED or self.dealt:
            return []
        variance = 1 / model.design.prior_precision[objects]
        left = (variance - self._covariance[objects, objects]).clip(1e-12)
        shifts = self._covariance[np.ix_(self._own, objects)] * model.point.weights[objects] / left
        freedom = np.inf
        if self.name in self._fixed:  # an object that is never picked says next to nothing
            freedom = len(np.unique(model.cell.picks)) - 1 - self._parameter_count(True)
        alike = variance[0] <= OBJECT_SDS[1] ** 2 and freedom >= 1  # then it shrinks with trials
        sample: Sample = "trials" if alike else "items"
        return [_Source(sample, shifts @ shifts.T, np.full(len(self._own), float(freedom)))]

    @cached_property
    def _unidentified(self) -> Floats:
        """The projection on the directions in which the picks' likelihood is flat."""
        model = self.model
        terms = [term for term in model.terms if term.name != "object"]
        design = choice.make_design(model.cell, terms)
        design = replace(design, copies=np.zeros_like(design.copies))
        hessian = mixture.evaluate(design, np.zeros(design.size)).negative_hessian[:-1, :-1]
        information = hessian - np.diag(design.prior_precision)
        scale = np.concatenate(
            [np.full(len(t.rows), 1 if t.values is None else t.values.std()) for t in terms]
        )
        sizes, directions = linalg.eigh(information / np.outer(scale, scale))
        own = np.flatnonzero([term.name == self.name for term in terms for _ in term.rows])
        flat = directions[np.ix_(own, sizes < 1e-9 * sizes.max())]
        projection: Floats = flat @ flat.T
        return projection
