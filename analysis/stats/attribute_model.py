"""The choice model with the items' attributes as terms.

An attribute may be fixed for each item, as its length is, and the chooser may like an item for
its own sake. So the objects' effects are random effects here: their spread is estimated, and they
take only what the attributes leave.

A number's effect is taken as linear in log weight. If the chooser uses it otherwise, adjusting for
it can leave some confounding.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from listbias.analysis.stats import choice
from listbias.analysis.stats.cells import Attribute, Bools, CellArrays, Floats, unique_codes
from listbias.analysis.stats.choice import ChoiceModel, Term

NO_LEVEL = "(none)"  # of the items that lack a category
# The standard deviations that the objects' effects may have, and the one to start from.
OBJECT_SDS, _FIRST_SD = (0.05, 0.1, 0.2, 0.35, 0.6, 1, 2, 4), 0.6
# Of a number's effect for each standard deviation. It is this wide because a chooser may follow a
# number strictly. What a prior took from that effect would go to the attributes that go with it.
_NUMBER_PRIOR_SD = 100


def varies(attribute: Attribute, cell: CellArrays) -> Bools:
    """(T, n), the free entries of the lists within which the attribute varies."""
    values = np.nan_to_num(attribute.values, nan=-1) if attribute.levels else attribute.values
    known = cell.free & ~np.isnan(values)
    lowest = values.min(axis=1, where=known, initial=np.inf, keepdims=True)
    return np.asarray(known & (values > lowest).any(axis=1, where=known, keepdims=True))


def spread(attribute: Attribute, cell: CellArrays) -> float:
    """A number's standard deviation within the lists where it varies."""
    entries = varies(attribute, cell)
    return float(np.sqrt(np.mean(_within_lists(attribute.values, entries)[entries] ** 2)))


def _within_lists(values: Floats, entries: Bools) -> Floats:
    """The values less their list's mean, and 0 outside `entries`."""
    counts = entries.sum(axis=1, keepdims=True).clip(1)
    return np.where(entries, values - values.sum(axis=1, where=entries, keepdims=True) / counts, 0)


def _terms(attribute: Attribute, cell: CellArrays) -> list[Term]:
    name, entries = attribute.name, varies(attribute, cell)
    if attribute.levels is None:
        lacking = cell.free & np.isnan(attribute.values)
        values = _within_lists(attribute.values, entries)
        prior_sd = _NUMBER_PRIOR_SD / spread(attribute, cell)
        number = Term(name, entries - 1, [{}], values=values, prior_sd=prior_sd)
        return [number, choice.indicator_term(f"{name} missing", lacking)]
    levels = [*attribute.levels, NO_LEVEL]
    all_codes = np.nan_to_num(attribute.values, nan=len(levels) - 1).astype(int)
    codes = np.full(entries.shape, -1)
    used, codes[entries] = unique_codes(all_codes[entries])
    return [Term(name, codes, [{"level": levels[code]} for code in used], len(used))]


def adjusters(attribute: Attribute, others: list[Attribute], cell: CellArrays) -> list[Attribute]:
    """Those of `others` to hold equal while the attribute's effect is measured.

    A category that only splits its levels, as names split a group, would soak up its effect, and
    one that only joins them would hide part of it. A dealt text changes the length, and that is
    part of its effect.
    """

    def is_nested(other: Attribute) -> bool:
        if not (attribute.levels and other.levels):
            return False
        own, others = (np.nan_to_num(one.values[cell.free], nan=-1) for one in (attribute, other))
        counts = len(np.unique(own)), len(np.unique(others))
        pairs = len(np.unique(own * (len(other.levels) + 1) + others))
        return pairs == max(counts) > min(counts)

    return [
        other
        for other in others
        if other is not attribute
        and not is_nested(other)
        and not (attribute.dealt and other.name == "length")
    ]


def fit(cell: CellArrays, attributes: list[Attribute]) -> ChoiceModel:
    """The model with these attributes, at the likeliest spread of the objects' effects."""
    terms = choice.model_terms(cell, choice.estimable_objects(cell))
    terms += [term for attribute in attributes for term in _terms(attribute, cell) if term.rows]

    def with_object_sd(sd: float) -> list[Term]:
        return [replace(term, prior_sd=sd) if term.name == "object" else term for term in terms]

    start = np.zeros(sum(len(term.rows) for term in terms))
    model = ChoiceModel.fit(cell, with_object_sd(_FIRST_SD), start)
    if len(model.indices("object")) and (sd := _likeliest_object_sd(model)) != _FIRST_SD:
        return ChoiceModel.fit(cell, with_object_sd(sd), model.point.weights)
    return model


def _likeliest_object_sd(model: ChoiceModel) -> float:
    """By the marginal likelihood, taking the likelihood as normal around the fit."""
    objects, precision = model.indices("object"), model.point.negative_hessian[:-1, :-1]
    weighted = precision @ model.point.weights

    def log_evidence(sd: float) -> float:
        changed = precision.copy()
        changed[objects, objects] += sd**-2 - _FIRST_SD**-2
        root, not_positive_definite = linalg.lapack.dpotrf(changed, lower=True)
        if not_positive_definite:
            return -np.inf
        fit = linalg.solve_triangular(root, weighted, lower=True)
        return float(fit @ fit / 2 - np.log(root.diagonal()).sum() - len(objects) * np.log(sd))

    return max(OBJECT_SDS, key=log_evidence)
