"""Differences between cells along each axis, and the bounds that unusable replies leave on them."""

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
from listbias.analysis.stats.sides import OF_POSITION, Fill, Side
from listbias.analysis.stats.significance import fisher, holm, mid_p
from listbias.records import AXES, CELL

Key = tuple[Any, ...]  # a cell's values of CELL
Match = tuple[Side, Side, bool]  # the baseline, the other, and whether they are paired
Columns = dict[str, Any]

_ARM = ("method", "model")  # a pooled contrast keeps these apart
_MOST_LEVELS = 8  # of a numeric axis; of more, only neighbours and the two ends are compared
_TV, _DISTANCE = -2, -1  # their places among a side's measures
# How each side's unusable replies are scored, for the difference and for its two bounds.
_FILLS: list[tuple[Fill, Fill]] = [("counted", "counted"), ("most", "least"), ("least", "most")]


@dataclass(frozen=True)
class Totals:
    """Of M measures, for the baseline and the other side. Those of several cells add up."""

    units: Ints  # (U,)
    by_unit: Floats  # (2, 2, M, U): each side's weighted score, then its weight
    sums: Floats  # (4, 2, M): each side's trials; and its offset, noise and chance, weighted
    cells: Floats  # (M,)


def contrasts(sides: Mapping[Key, Side]) -> pl.DataFrame:
    lossy = not all(side.usable.all() for side in sides.values())
    names, moments = [], []
    for about, matches, totals in _comparisons(sides, _FILLS if lossy else _FILLS[:1]):
        both = [side for *pair, _ in matches for side in pair]
        measures = both[0].measures
        moments.append(list(map(_moments, totals)))
        names.append(
            about
            | {
                "pooled": len(matches) > 1,
                "paired": all(paired for *_, paired in matches),
                "simulated": any(side.simulated for side in both),
                "measure": measures,
                "enforced": [any(name in side.enforced for side in both) for name in measures],
            }
        )
    if not names:
        return pl.DataFrame()
    table = pl.DataFrame(names, infer_schema_length=None).explode("measure", "enforced")
    kinds = table["paired"].to_numpy(), ~table["measure"].is_in(OF_POSITION).to_numpy()
    found = [
        _infer({name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, *kinds)
        for parts in zip(*moments, strict=True)
    ]
    counted, least, most = found if lossy else found * 3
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
    """For each axis and pair of its levels within an arm: each common cell, then all of them."""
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
            if axis.dtype.is_numeric() and len(ordered) > _MOST_LEVELS:
                pairs = [*pairwise(ordered), (ordered[0], ordered[-1])]
            for one, two in pairs:
                about = {"between": axis.name, "baseline": _name(one), "other": _name(two)}
                about, matches, totals = about | dict(arm), [], []
                for rest, side in levels[one].items():
                    if rest in levels[two]:
                        matches.append(_match(side, levels[two][rest]))
                        totals.append([_totals(matches[-1], pair) for pair in fills])
                        yield about | dict(rest), matches[-1:], totals[-1]
                if len(matches) > 1:
                    yield about, matches, [_pool(parts) for parts in zip(*totals, strict=True)]


def _name(level: str | float | None) -> str:
    return level if isinstance(level, str) else "default" if level is None else f"{level:.12g}"


def _match(a: Side, b: Side) -> Match:
    """The shared lists alone if they are most of the smaller side; else all, unpaired."""
    if np.array_equal(a.showings, b.showings):
        return a, b, True
    _, left, right = np.intersect1d(a.showings, b.showings, assume_unique=True, return_indices=True)
    if 2 * len(left) > min(len(a.showings), len(b.showings)):
        return a.take(left), b.take(right), True
    return a, b, False


def _totals(match: Match, fills: tuple[Fill, Fill]) -> Totals:
    a, b, _ = match
    apart = b.shares > a.shares if len(a.fair) == len(b.fair) else None
    scored = a.scores(fills[0], apart), b.scores(fills[1], apart)
    counts = np.array([found.counts for found in scored])
    # A cell weighs the same on both sides, or unequal counts would pass for a difference.
    common, sums = counts.min(axis=0), np.zeros((4, *counts.shape))
    units = (
        a.distinct if np.array_equal(a.distinct, b.distinct) else np.union1d(a.distinct, b.distinct)
    )
    by_unit = np.zeros((2, *counts.shape, len(units)))
    for at, (side, found) in enumerate(zip((a, b), scored, strict=True)):
        weight = common / np.maximum(counts[at], 1)
        by_unit[:, at][..., _among(units, side.distinct)] = found.by_unit * weight[:, None]
        sums[1:3, at, _TV] = found.offset, side.noise
        sums[3, at, : len(side.rates)] = [rate.chance for rate in side.rates]
    sums[2, 1, _DISTANCE] = np.hypot(a.noise, b.noise)
    sums *= common
    sums[0] = counts * (common > 0)
    return Totals(units, by_unit, sums, (common > 0) * 1.0)


def _pool(parts: Sequence[Totals]) -> Totals:
    alike: dict[bytes, list[Totals]] = defaultdict(list)  # most cells share all units, or none
    for part in parts:
        alike[part.units.tobytes()].append(part)
    units = np.concatenate([some[0].units for some in alike.values()])
    by_unit = np.concatenate(
        [reduce(np.add, (p.by_unit for p in some)) for some in alike.values()], -1
    )
    order = units.argsort()
    starts = np.flatnonzero(np.append(True, np.diff(units[order])))
    if len(starts) < len(units):
        units, by_unit = units[order][starts], np.add.reduceat(by_unit[..., order], starts, -1)
    sums, cells = np.sum([p.sums for p in parts], axis=0), np.sum([p.cells for p in parts], axis=0)
    return Totals(units, by_unit, sums, cells)


def _among(units: Ints, some: Ints) -> Ints | slice:
    return slice(None) if len(some) == len(units) else np.searchsorted(units, some)


@np.errstate(divide="ignore", invalid="ignore")
def _moments(totals: Totals) -> dict[str, Floats]:
    """For each measure, both sides' means and how they vary from unit to unit."""
    (score, size), (trials, offset, noise, chance) = totals.by_unit, totals.sums
    weight = size.sum(axis=2)
    rate, gaps = score.sum(axis=2) / weight, score[1] - score[0]
    residuals, changed = score - rate[..., None] * size, np.abs(gaps).sum(axis=1)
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
def _infer(sums: Mapping[str, Floats], paired: Any, is_rate: Any) -> Columns:
    """Intervals recovered from each side's Wilson limits (Newcombe; Donner and Zou)."""
    rate, variance = sums["rate"].T.clip(0, 1), sums["variance"].T
    limits = wilson(rate, variance, sums["weight"].T, sums["squares"].T)
    down, up = rate - limits.low, limits.high - rate
    # Newcombe's correction keeps the interval open when the two sides always agree.
    units, shared = (sums["weight"] ** 2 / sums["squares"])[:, 0], sums["covariance"]
    shared = np.where(
        shared > 0, (shared - 0.5 / units / np.sqrt(limits.size.prod(axis=0))).clip(0), shared
    )
    scale = np.sqrt(variance.prod(axis=0))
    r = np.where(scale > 1e-14, shared / scale, 0)

    def lower(top: int, bottom: int) -> tuple[Floats, Floats]:
        """The margin below top - bottom, and the lower limit of top / bottom."""
        x, y, cross = rate[top], rate[bottom], r * down[top] * up[bottom]
        middle, end = x * y - cross, x**2 - down[top] ** 2
        ratio = end / (middle + np.sqrt((middle**2 - end * (y**2 - up[bottom] ** 2)).clip(0)))
        margin = np.sqrt((down[top] ** 2 + up[bottom] ** 2 - 2 * cross).clip(0))
        return margin, np.where(x > 0, ratio, 0)

    (below, least), (above, inverse) = lower(1, 0), lower(0, 1)
    (a, b), (noise_a, noise_b) = rate - sums["offset"].T, sums["noise"].T
    # A distance is measured where the sample differs most, so some of it is noise.
    # Nor does a gap count that even a fair chooser would show, as between two lengths.
    fair = sums["chance"][:, 1] - sums["chance"][:, 0]
    rise, fall = b - a - noise_b - fair.clip(0), a - b - noise_a + fair.clip(max=0)
    beyond = 2 * special.ndtr(-Z * np.maximum(rise / below, fall / above).clip(0))
    # McNemar's test if paired, else Fisher's; both mid-p, on counts scaled to their units.
    per_unit = np.nan_to_num(sums["changed"] / sums["gap_squares"])
    mcnemar = mid_p(sums["gained"] * per_unit, sums["changed"] * per_unit, 0.5)
    p = np.where(is_rate, mcnemar, beyond)
    for at in np.flatnonzero(is_rate & ~paired & (sums["cells"] > 0)):
        sizes = limits.size[:, at].round()
        p[at] = fisher(*(sizes * rate[:, at]).round(), *sizes)
    base = np.where(is_rate & (a > 0), 1, np.nan)
    return {
        "cells": sums["cells"],
        "baseline_trials": sums["trials"][:, 0],
        "other_trials": sums["trials"][:, 1],
        "baseline_rate": a,
        "other_rate": b,
        "difference": b - a,
        "difference_low": (b - a - below - noise_b).clip(-1),
        "difference_high": (b - a + above + noise_a).clip(max=1),
        "difference_chance": fair,
        "reduction": base - b / a,
        "reduction_low": base - 1 / inverse,
        "reduction_high": base - least,
        "p": np.where(fair == 0, p, np.maximum(p, beyond)),
    }
