"""Differences between cells along each axis, and the bounds that unusable replies leave on them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from listbias.analysis.intervals import Z, wilson
from listbias.analysis.stats.cells import Floats
from listbias.analysis.stats.sides import MEASURES, RATES, Fill, Side
from listbias.analysis.stats.significance import fisher, holm, mid_p
from listbias.records import AXES, CELL

Key = tuple[Any, ...]  # a cell's values of CELL
Match = tuple[Side, Side, bool]  # the baseline, the other, and whether they are paired
Columns = dict[str, Any]

_ARM = ("method", "model")  # a pooled contrast keeps these apart
_MOST_LEVELS = 8  # of a numeric axis; of more, only neighbours and the two ends are compared
_TV, _DISTANCE = (np.array(MEASURES) == name for name in ("position_tv", "position_distance"))
# How each side's unusable replies are scored, for the difference and for its two bounds.
_FILLS: list[tuple[Fill, Fill]] = [("counted", "counted"), ("most", "least"), ("least", "most")]


def contrasts(sides: Mapping[Key, Side]) -> pl.DataFrame:
    names, sums = [], []
    for about, matches in _comparisons(sides):
        both = [side for *pair, _ in matches for side in pair]
        lossy = not all(side.usable.all() for side in both)
        found = [_sums(matches, *fills) for fills in _FILLS[: 3 if lossy else 1]]
        sums.append(found if lossy else found * 3)
        names.append(
            about
            | {
                "pooled": len(matches) > 1,
                "paired": all(paired for *_, paired in matches),
                "simulated": any(side.simulated for side in both),
                "measure": MEASURES,
                "enforced": [any(name in side.enforced for side in both) for name in MEASURES],
            }
        )
    if not names:
        return pl.DataFrame()
    table = pl.DataFrame(names, infer_schema_length=None).explode("measure", "enforced")
    kinds = table["paired"].to_numpy(), table["measure"].is_in(RATES).to_numpy()
    counted, least, most = (
        _infer({name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, *kinds)
        for parts in zip(*sums, strict=True)
    )
    low, high = least["difference"], most["difference"]
    bounds = {
        "bound_low": low,
        "bound_high": high,
        "outer_low": np.minimum(least["difference_low"], counted["difference_low"]),
        "outer_high": np.maximum(most["difference_high"], counted["difference_high"]),
        "p_as_scored": counted["p"],
        "p": np.select([low > 0, high < 0], [least["p"], most["p"]], 1),
    }
    table = table.hstack(pl.DataFrame(counted | bounds, nan_to_null=True))
    return holm(table.filter(pl.col("cells") > 0), "p", within=pl.col("between"))


def _comparisons(sides: Mapping[Key, Side]) -> Iterator[tuple[Columns, list[Match]]]:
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
            pairs = list(combinations(ordered, 2))
            if axis.dtype.is_numeric() and len(ordered) > _MOST_LEVELS:
                pairs = [*pairwise(ordered), (ordered[0], ordered[-1])]
            for one, two in pairs:
                about = {"between": axis.name, "baseline": _name(one), "other": _name(two)}
                about, matches = about | dict(arm), []
                for rest, side in levels[one].items():
                    if rest in levels[two]:
                        matches.append(_match(side, levels[two][rest]))
                        yield about | dict(rest), matches[-1:]
                if len(matches) > 1:
                    yield about, matches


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


@np.errstate(divide="ignore", invalid="ignore")
def _sums(matches: Sequence[Match], *fills: Fill) -> dict[str, Floats]:
    """For each measure, both sides' means and how they vary from unit to unit."""
    keys = [side.units for a, b, _ in matches for side in (a, b)]
    distinct, codes = np.unique(np.concatenate(keys), return_inverse=True)
    units, width = iter(np.split(codes, np.cumsum([len(key) for key in keys]))), len(MEASURES)
    score, size = np.zeros((2, 2, width, len(distinct)))
    offset, noise, chance, trials = np.zeros((4, 2, width))
    cells = np.zeros(width)
    for a, b, _ in matches:
        apart = b.shares > a.shares if len(a.fair) == len(b.fair) else None
        scored = [side.scores(fill, apart) for side, fill in zip((a, b), fills, strict=True)]
        known = [found.values >= 0 for found in scored]
        counts = np.count_nonzero(known[0], axis=1), np.count_nonzero(known[1], axis=1)
        # A cell weighs the same on both sides, or unequal counts would pass for a difference.
        common = np.minimum(*counts)
        cells += common > 0
        for at, side in enumerate((a, b)):
            weights = known[at] * (common / np.maximum(counts[at], 1))[:, None]
            where = (next(units) + np.arange(width)[:, None] * len(distinct)).ravel()
            np.add.at(size[at].ravel(), where, weights.ravel())
            np.add.at(score[at].ravel(), where, np.fmax(scored[at].values * weights, 0).ravel())
            trials[at] += counts[at] * (common > 0)
            offset[at] += common * _TV * scored[at].offset
            noise[at] += common * _TV * side.noise
            chance[at, :2] += common[:2] * side.chances
        noise[1] += common * _DISTANCE * np.hypot(a.noise, b.noise)
    weight = size.sum(axis=2)
    rate, gaps = score.sum(axis=2) / weight, score[1] - score[0]
    residuals = (score - rate[..., None] * size) / weight[..., None]
    by_side = {
        "trials": trials,
        "rate": rate,
        "weight": weight,
        "variance": np.vecdot(residuals, residuals),
        "squares": np.vecdot(size, size),
        "offset": offset / weight,
        "noise": noise / weight,
        "chance": chance / weight,
    }
    return {name: values.T for name, values in by_side.items()} | {
        "cells": cells,
        "covariance": np.vecdot(*residuals),
        "gained": gaps.clip(0).sum(axis=1),
        "changed": np.abs(gaps).sum(axis=1),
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
    shared = np.where(shared > 0, (shared - 0.5 / units**2).clip(0), shared)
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
