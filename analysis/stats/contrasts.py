"""Differences between cells along each axis, and the bounds that unusable replies leave on them.

A pooled row covers the two levels' common cells within one model and method. A cell weighs the
same on both sides, and a list that was shown at several temperatures is one unit. Each axis has two
of Holm's families: its pooled rows, and its other rows.

A TV from a sample is too high, by at most what a fair chooser would score. The intervals and tests
of both TVs allow for that much, and so err on the safe side. `position_distance` tells a liking for
the ends from one for the middle, which `position_tv` and `mean_position` may not.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from listbias.analysis.intervals import Z, wilson
from listbias.analysis.stats.cells import Floats, Ints
from listbias.analysis.stats.contrast_scores import POSITION_MEASURES, Fill, Side
from listbias.analysis.stats.significance import fisher, holm, mid_p
from listbias.records import AXES, CELL

Key = tuple[Any, ...]  # a cell's values of CELL
Match = tuple[Side, Side, bool]  # the baseline, the other, and whether they are paired
Columns = dict[str, Any]

_ARM = ("method", "model")  # a pooled contrast keeps these apart
_MAX_LEVELS = 8  # of a numeric axis; of more, only neighbours and the two ends are compared
_TV, _DISTANCE = -2, -1  # their places among a side's measures
# How each side's unusable replies are scored, for the difference and for its two bounds.
_FILLS: list[tuple[Fill, Fill]] = [("counted", "counted"), ("most", "least"), ("least", "most")]


@dataclass(frozen=True)
class Totals:
    """The sums behind M measures, for the baseline and the other side. Cells' totals add up."""

    units: Ints  # (U,)
    by_unit: Floats  # (2, 2, M, U): each side's weighted score, then its weight
    sums: Floats  # (4, 2, M): each side's trials; and its offset, noise and chance, weighted
    cells: Floats  # (M,)


def contrasts(sides: Mapping[Key, Side]) -> pl.DataFrame:
    """The `contrasts` table, without its verdicts."""
    any_unusable = not all(side.usable.all() for side in sides.values())
    identities, moments = [], []
    for identity, matches, totals in _comparisons(sides, _FILLS if any_unusable else _FILLS[:1]):
        compared_sides = [side for *pair, _ in matches for side in pair]
        measures = compared_sides[0].measures
        moments.append(list(map(_moments, totals)))
        identities.append(
            identity
            | {
                "pooled": len(matches) > 1,
                "paired": all(paired for *_, paired in matches),
                "simulated": any(side.simulated for side in compared_sides),
                "measure": measures,
                "enforced": [
                    any(name in side.enforced for side in compared_sides) for name in measures
                ],
            }
        )
    if not identities:
        return pl.DataFrame()
    table = pl.DataFrame(identities, infer_schema_length=None).explode("measure", "enforced")
    is_paired = table["paired"].to_numpy()
    is_rate = ~table["measure"].is_in(POSITION_MEASURES).to_numpy()
    estimates = []  # a set of columns for each way of scoring the unusable replies
    for parts in zip(*moments, strict=True):
        stacked = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        estimates.append(_estimate_differences(stacked, is_paired, is_rate))
    if any_unusable:
        counted, least, most = estimates
    else:
        counted = least = most = estimates[0]
    low, high = least["difference"], most["difference"]
    bounds = {
        "bound_low": low,
        "bound_high": high,
        "outer_low": np.minimum(least["difference_low"], counted["difference_low"]),
        "outer_high": np.maximum(most["difference_high"], counted["difference_high"]),
        "p": np.select([low > 0, high < 0], [least["p"], most["p"]], 1),
    }
    table = table.hstack(pl.DataFrame(counted | bounds, nan_to_null=True))
    return holm(table.filter(pl.col("cells") > 0), "p", within=pl.struct("between", "pooled"))


def _comparisons(
    sides: Mapping[Key, Side], fills: Sequence[tuple[Fill, Fill]]
) -> Iterator[tuple[Columns, list[Match], list[Totals]]]:
    """Each comparison's identifying columns, its matched cells, and its totals for each fill.

    Each pair of an axis's levels is compared within one model and method: first in each cell that
    both have, then pooled over those cells.
    """
    for axis in sorted(AXES, key=lambda axis: axis.name != "method"):
        arms: dict[Key, dict[Any, dict[Key, Side]]] = defaultdict(lambda: defaultdict(dict))
        for key, side in sides.items():
            cell = dict(zip(CELL, key, strict=True))
            level = cell.pop(axis.name)
            arm = tuple((name, cell.pop(name)) for name in _ARM if name in cell)
            arms[arm][level][tuple(cell.items())] = side
        for arm, levels in arms.items():
            ordered = sorted(levels, key=lambda level: (level is None, level))
            if axis.levels:
                ordered.sort(key=axis.levels.index)
            pairs = list(combinations(ordered, 2))
            if axis.dtype.is_numeric() and len(ordered) > _MAX_LEVELS:
                pairs = [*pairwise(ordered), (ordered[0], ordered[-1])]
            for baseline, other in pairs:
                identity = {
                    "between": axis.name,
                    "baseline": _level_text(baseline),
                    "other": _level_text(other),
                }
                identity, matches, totals = identity | dict(arm), [], []
                for other_axes, side in levels[baseline].items():
                    if (match := levels[other].get(other_axes)) and match.ranked == side.ranked:
                        matches.append(_match_sides(side, match))
                        totals.append([_sum_scores(matches[-1], pair) for pair in fills])
                        yield identity | dict(other_axes), matches[-1:], totals[-1]
                if len(matches) > 1:
                    yield (
                        identity,
                        matches,
                        [_pool_totals(parts) for parts in zip(*totals, strict=True)],
                    )


def _level_text(level: str | float | None) -> str:
    if level is None:
        return "default"
    return level if isinstance(level, str) else f"{level:.12g}"


def _match_sides(a: Side, b: Side) -> Match:
    """Pair the sides on their shared lists, if those are most of the smaller side's.

    Otherwise keep all the trials, unpaired.
    """
    if np.array_equal(a.showings, b.showings):
        return a, b, True
    _, left, right = np.intersect1d(a.showings, b.showings, assume_unique=True, return_indices=True)
    if 2 * len(left) > min(len(a.showings), len(b.showings)):
        return a.take(left), b.take(right), True
    return a, b, False


def _sum_scores(match: Match, fills: tuple[Fill, Fill]) -> Totals:
    a, b, _ = match
    favoured_by_other = b.shares > a.shares if len(a.fair) == len(b.fair) else None
    scored = a.scores(fills[0], favoured_by_other), b.scores(fills[1], favoured_by_other)
    counts = np.array([scores.counts for scores in scored])
    # A cell weighs the same on both sides, or unequal counts would pass for a difference.
    common, sums = counts.min(axis=0), np.zeros((4, *counts.shape))
    units = (
        a.unique_units
        if np.array_equal(a.unique_units, b.unique_units)
        else np.union1d(a.unique_units, b.unique_units)
    )
    by_unit = np.zeros((2, *counts.shape, len(units)))
    for index, (side, scores) in enumerate(zip((a, b), scored, strict=True)):
        weight = common / np.maximum(counts[index], 1)
        by_unit[:, index][..., _indices_in(units, side.unique_units)] = (
            scores.by_unit * weight[:, None]
        )
        sums[1:3, index, _TV] = scores.offset, side.noise
        sums[3, index, : len(side.rates)] = [rate.chance for rate in side.rates]
    sums[2, 1, _DISTANCE] = np.hypot(a.noise, b.noise)
    sums *= common
    sums[0] = np.where(common > 0, counts, 0)
    return Totals(units, by_unit, sums, (common > 0).astype(float))


def _pool_totals(parts: Sequence[Totals]) -> Totals:
    """Add up the totals of several cells, merging the units that they share."""
    by_unit_set: dict[bytes, list[Totals]] = defaultdict(
        list
    )  # most cells share all units, or none
    for part in parts:
        by_unit_set[part.units.tobytes()].append(part)
    units = np.concatenate([group[0].units for group in by_unit_set.values()])
    by_unit = np.concatenate(
        [reduce(np.add, (part.by_unit for part in group)) for group in by_unit_set.values()], -1
    )
    order = units.argsort()
    starts = np.flatnonzero(np.append(True, np.diff(units[order])))
    if len(starts) < len(units):
        units = units[order][starts]
        by_unit = np.add.reduceat(by_unit[..., order], starts, -1)
    sums = np.sum([part.sums for part in parts], axis=0)
    cells = np.sum([part.cells for part in parts], axis=0)
    return Totals(units, by_unit, sums, cells)


def _indices_in(units: Ints, subset: Ints) -> Ints | slice:
    """Where each of `subset` is in the sorted `units`."""
    return slice(None) if len(subset) == len(units) else np.searchsorted(units, subset)


@np.errstate(divide="ignore", invalid="ignore")
def _moments(totals: Totals) -> dict[str, Floats]:
    """For each measure, both sides' means and how they vary from unit to unit."""
    score, size = totals.by_unit
    trials, offset, noise, chance = totals.sums
    weight = size.sum(axis=2)
    rate, gaps = score.sum(axis=2) / weight, score[1] - score[0]
    residuals = score - rate[..., None] * size
    changed = np.abs(gaps).sum(axis=1)
    by_side = {
        "trials": trials,
        "rate": rate,
        "weight": weight,
        "variance": np.vecdot(residuals, residuals) / weight**2,
        "squares": np.vecdot(size, size),
        "offset": offset / weight,
        "noise": noise / weight,
        "chance": chance / weight,
    }
    return {name: values.T for name, values in by_side.items()} | {
        "cells": totals.cells,
        "covariance": np.vecdot(*residuals) / weight.prod(axis=0),
        "gained": ((changed + gaps.sum(axis=1)) / 2).clip(0, changed),
        "changed": changed,
        "gap_squares": np.vecdot(gaps, gaps),
    }


@np.errstate(divide="ignore", invalid="ignore")
def _estimate_differences(moments: Mapping[str, Floats], paired: Any, is_rate: Any) -> Columns:
    """The differences and reductions, with their intervals and p-values.

    The intervals are recovered from each side's Wilson limits (Newcombe; Donner and Zou).
    """
    rate, variance = moments["rate"].T.clip(0, 1), moments["variance"].T
    limits = wilson(rate, variance, moments["weight"].T, moments["squares"].T)
    to_low, to_high = rate - limits.low, limits.high - rate
    # Newcombe's correction keeps the interval open when the two sides always agree.
    units = (moments["weight"] ** 2 / moments["squares"])[:, 0]
    covariance = moments["covariance"]
    covariance = np.where(
        covariance > 0,
        (covariance - 0.5 / units / np.sqrt(limits.size.prod(axis=0))).clip(0),
        covariance,
    )
    scale = np.sqrt(variance.prod(axis=0))
    correlation = np.where(scale > 1e-14, covariance / scale, 0)

    def lower_limits(top: int, bottom: int) -> tuple[Floats, Floats]:
        """The margin below top - bottom, and the lower limit of top / bottom."""
        x = rate[top]
        y = rate[bottom]
        cross = correlation * to_low[top] * to_high[bottom]
        middle, end = x * y - cross, x**2 - to_low[top] ** 2
        ratio = end / (middle + np.sqrt((middle**2 - end * (y**2 - to_high[bottom] ** 2)).clip(0)))
        margin = np.sqrt((to_low[top] ** 2 + to_high[bottom] ** 2 - 2 * cross).clip(0))
        return margin, np.where(x > 0, ratio, 0)

    margin_below, ratio_low = lower_limits(1, 0)
    margin_above, inverse_ratio_low = lower_limits(0, 1)
    a, b = rate - moments["offset"].T
    noise_a, noise_b = moments["noise"].T
    # A distance is measured where the sample differs most, so some of it is noise.
    # Nor does a gap count that even a fair chooser would show, as between two lengths.
    chance_gap = moments["chance"][:, 1] - moments["chance"][:, 0]
    rise = b - a - noise_b - chance_gap.clip(0)
    fall = a - b - noise_a + chance_gap.clip(max=0)
    interval_p = 2 * special.ndtr(-Z * np.maximum(rise / margin_below, fall / margin_above).clip(0))
    # McNemar's test if paired, else Fisher's; both mid-p, on counts scaled to their units.
    per_unit = np.nan_to_num(moments["changed"] / moments["gap_squares"])
    mcnemar = mid_p(moments["gained"] * per_unit, moments["changed"] * per_unit, 0.5)
    p = np.where(is_rate, mcnemar, interval_p)
    for row in np.flatnonzero(is_rate & ~paired & (moments["cells"] > 0)):
        sizes = limits.size[:, row].round()
        p[row] = fisher(*(sizes * rate[:, row]).round(), *sizes)
    one_or_nan = np.where(is_rate & (a > 0), 1, np.nan)
    return {
        "cells": moments["cells"],
        "baseline_trials": moments["trials"][:, 0],
        "other_trials": moments["trials"][:, 1],
        "baseline_rate": a,
        "other_rate": b,
        "difference": b - a,
        "difference_low": (b - a - margin_below - noise_b).clip(-1),
        "difference_high": (b - a + margin_above + noise_a).clip(max=1),
        "difference_chance": chance_gap,
        "reduction": one_or_nan - b / a,
        "reduction_low": one_or_nan - 1 / inverse_ratio_low,
        "reduction_high": one_or_nan - ratio_low,
        "p": np.where(chance_gap == 0, p, np.maximum(p, interval_p)),
    }
