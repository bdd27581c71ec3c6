"""What decides the pick: the size of each effect of the choice model, as a ratio of picks."""

import math
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal

import numpy as np
import polars as pl

from listbias.analysis.intervals import unit
from listbias.analysis.stats import attribute_model, choice
from listbias.analysis.stats.cells import (
    Attribute,
    CellArrays,
    encode,
    with_attributes,
    with_shared_keys,
)
from listbias.analysis.stats.choice import ChoiceModel
from listbias.analysis.stats.effect_errors import EffectErrors, Sample
from listbias.analysis.trials import COUNTED, USABLE, as_selections
from listbias.analysis.verdicts import ALPHA

NEGLIGIBLE = 1.25  # the four-fifths rule: a ratio that is surely below this is "not found"
_LARGEST = 1000  # a limit beyond this ratio is no limit
_VAGUE = 100  # limits this many times apart say nothing of the size
_ALWAYS = "group", "length"  # these enter without being named
INFORMATIVE = (pl.col("p") < ALPHA) | pl.col("needed").is_not_null()  # of the `effects` table
ATTRIBUTE_KINDS = "category", "number", "length"
Kind = Literal["position", "label", "correct", "category", "number", "length"]


@dataclass(frozen=True)
class Effect:
    """How many times as often an item is picked as another of its list that is otherwise alike.

    Of a category, the two are of its levels `ahead` and `behind`, whose gap is surely widest, and
    the interval allows for that choice. Of a number, they are `step` apart. Of the length, one is
    twice as long.
    """

    name: str
    kind: Kind
    dealt: bool = False  # at random, so the effect is a cause
    adjusted_for: tuple[str, ...] = ()
    ahead: str | None = None
    behind: str | None = None
    step: float | None = None
    ratio: float | None = None
    low: float = 0
    high: float | None = None  # None: no limit
    at_most: float | None = None  # the ratio between any two levels, or over a usual step
    p: float | None = None  # None: it cannot be told
    obstacle: Literal["constant", "confounded", "items", "cases", "trials"] | None = None
    limited_by: Sample | None = None  # the sample whose size sets the interval's width
    needed: int | None = None  # the size of it that would probably settle an unclear effect

    @property
    def says_nothing(self) -> bool:
        """It is neither shown nor bounded, as when something else decides every pick."""
        return self.p is None or (self.p >= ALPHA and self.needed is None)

    @property
    def is_attribute(self) -> bool:
        return self.kind in ATTRIBUTE_KINDS


@dataclass(frozen=True)
class Fitted:
    effects: list[Effect]
    rows: list[dict[str, Any]]  # of the `choice` table, but for the objects'
    summary: dict[str, Any]


def of_trials(trials: pl.DataFrame) -> list[Effect]:
    """Of one model and method, whose lists may differ in length."""
    usable = as_selections(trials.filter(COUNTED)).filter(
        USABLE, pl.col("length") > pl.col("select")
    )
    if usable.is_empty():
        return []
    keyed = with_shared_keys(usable.with_columns(length=pl.max("length")).with_columns(unit=unit()))
    fitted = fit(with_attributes(encode(keyed), keyed), trials.filter(COUNTED).height)
    return fitted.effects if fitted else []


def fit(cell: CellArrays, trials: int) -> Fitted | None:
    """`cell` has the usable ones of so many `trials`. None if it has no attribute."""
    varying = [one for one in cell.attributes if attribute_model.varies(one, cell).any()]
    constant = [
        Effect(one.name, _kind(one), one.dealt, obstacle="constant")
        for one in cell.attributes
        if one.name not in (*_ALWAYS, *(other.name for other in varying))
    ]
    if not choice.can_fit(cell) or not varying:
        return Fitted(constant, [], {}) if constant else None
    models: dict[frozenset[str], ChoiceModel] = {}
    effects, rows = [], []
    for attribute in varying:
        held = {one.name for one in attribute_model.adjusters(attribute, varying, cell)}
        names = frozenset({attribute.name, *held})
        if names not in models:
            models[names] = attribute_model.fit(cell, [one for one in varying if one.name in names])
        errors = EffectErrors(models[names], attribute.name, attribute.dealt)
        effects.append(_effect(errors, _kind(attribute), trials, attribute))
        rows += _choice_rows(errors)
    fullest = models[max(models, key=len)]
    kinds: list[Kind] = ["position", "label", "correct"]
    others = [
        _effect(EffectErrors(fullest, kind), kind, trials)
        for kind in kinds
        if len(fullest.indices(kind)) > (kind != "correct")
    ]
    other_rows = [
        row for row in choice.as_rows(fullest.effects()) if row["term"] in (*kinds, "pinned")
    ]
    return Fitted(others + effects + constant, other_rows + rows, fullest.copying_summary())


def _kind(attribute: Attribute) -> Kind:
    if attribute.name == "length":
        return "length"
    return "number" if attribute.levels is None else "category"


def _choice_rows(errors: EffectErrors) -> list[dict[str, Any]]:
    """A category's effects are centred on 0, and a number's is for one unit."""
    model, own = errors.model, errors.model.indices(errors.name)
    term = errors.term
    centred = errors.of(np.eye(len(own)) - 1 / term.level_count, ALPHA)
    picked, shown = (model.design.counts(c)[own] for c in (model.design.chosen, model.design.codes))
    bounded = np.isfinite(centred.low)
    columns = {
        "effect": np.where(centred.confounded, np.nan, centred.value),
        "se": np.where(bounded, centred.se, np.nan),
        "low": np.where(bounded & (picked > 0), centred.low, np.nan),
        "high": np.where(bounded & (picked < shown), centred.high, np.nan),
        "separated": (picked == 0) | (picked == shown),
    }
    rows = zip(term.rows, choice.as_rows(columns), strict=True)
    return [{"term": term.name} | level | sizes for level, sizes in rows]


def _effect(
    errors: EffectErrors, kind: Kind, trials: int, attribute: Attribute | None = None
) -> Effect:
    cell, terms = errors.model.cell, {term.name: term for term in errors.model.terms}
    levels = [_level_name(row) for row in terms[errors.name].rows]
    named = [at for at, level in enumerate(levels) if level != attribute_model.NO_LEVEL]
    pairs = list(combinations(named if len(named) > 1 else range(len(levels)), 2))
    identity = np.eye(len(levels))
    contrasts = np.array([identity[one] - identity[other] for one, other in pairs] or identity)
    differences = errors.of(contrasts, ALPHA / len(contrasts))
    held = [name for name in terms if name not in (errors.name, "object", "pinned")]
    effect = Effect(errors.name, kind, errors.dealt, tuple(n for n in held if " missing" not in n))
    if differences.confounded.all():
        return replace(effect, obstacle="confounded")

    # Each difference is turned so that it is positive, and a number's is turned back at the end.
    signs = np.where(differences.value < 0, -1, 1)
    sizes = np.where(differences.confounded, -1, signs * differences.value)
    lows, highs = np.sort([signs * differences.low, signs * differences.high], axis=0)
    clearest = int(np.lexsort((-sizes, differences.p, -lows.clip(0)))[0])
    size, low, high = (float(column[clearest]) for column in (sizes, lows, highs))
    scale = usual_step = 1.0
    if kind == "number" and attribute:
        usual_step = attribute_model.spread(attribute, cell)
        scale = 10.0 ** round(math.log10(usual_step))
        effect = replace(effect, step=scale)
    if pairs:
        ahead, behind = pairs[clearest][:: signs[clearest]]
        effect = replace(effect, ahead=levels[ahead], behind=levels[behind])
    else:
        scale *= int(signs[clearest])
    effect, sample = replace(effect, ratio=_ratio(scale * size)), differences.limited_by[clearest]
    if math.isinf(high):
        return replace(effect, obstacle=sample)

    # It is settled once the interval leaves out 1, or lies within what is negligible.
    room = max(size, math.log(NEGLIGIBLE) / usual_step - size)
    counts = {"trials": trials, "cases": int(cell.units.max()) + 1, "items": len(cell.objects)}
    at_most = _upper_limit(usual_step * float(highs.max()))
    needed = counts[sample] * 2 * ((size - low) / room) ** 2  # the 2 gives 80% power
    is_vague = usual_step * (high - low) > math.log(_VAGUE)
    return replace(
        effect,
        low=_ratio(min(scale * low, scale * high)),
        high=_upper_limit(max(scale * low, scale * high)),
        at_most=at_most,
        p=min(float(differences.p.min()) * len(contrasts), 1),
        limited_by=sample,
        needed=math.ceil(needed) if low <= 0 and not is_vague else None,
    )


def _level_name(row: dict[str, Any]) -> str:
    if "position" in row:
        return "-".join(dict.fromkeys(str(row[end]) for end in ("position", "position_end")))
    return str(row.get("level", row.get("label")))


def _ratio(log_ratio: float) -> float:
    return math.exp(min(log_ratio, 100))


def _upper_limit(log_ratio: float) -> float | None:
    return math.exp(log_ratio) if log_ratio < math.log(_LARGEST) else None
