"""Differences in the rates between two methods of a model, or two models under a method."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

from listbias.analysis.intervals import wilson
from listbias.analysis.metrics import ANSWERED, ENFORCED, HITS
from listbias.analysis.stats.cells import Floats, Ints
from listbias.analysis.stats.significance import holm, mid_p
from listbias.records import CELL

MEASURES = ("primacy", "first_k", "correspondence", "correct_count", "accuracy")
Setting = tuple[tuple[str, Any], ...]  # a cell's other axes, with their values


@dataclass(frozen=True)
class Side:
    """A cell's answered trials."""

    lists: Ints  # (T,), equal for the same showing of the same list in any cell
    units: Ints  # (T,), likewise equal across cells
    hits: Floats  # (T, measures), NaN outside a measure's denominator
    enforced: frozenset[str]
    simulated: bool

    def take(self, rows: Ints) -> "Side":
        parts = self.lists[rows], self.units[rows], self.hits[rows]
        return Side(*parts, self.enforced, self.simulated)


def side(trials: pl.DataFrame) -> Side:
    """`trials` are one cell's, in order, with a `unit` column."""
    unit = pl.col("unit")
    shown = pl.struct("pool", "case", "block", "items").hash()
    listed = pl.struct(shown, pl.int_range(pl.len()).over(shown).alias("again")).hash()
    rows = trials.with_columns(listed=listed).filter(ANSWERED)
    lists, units = rows.select(
        "listed",
        pl.when(unit.str.starts_with("c"))
        .then(pl.struct("pool", "case").hash())
        .when(unit.str.starts_with("b"))
        .then(pl.struct("pool", "length", "block").hash())
        .otherwise("listed"),
    )
    hits = rows.select(**{name: HITS[name].cast(pl.Float64) for name in MEASURES})
    enforced = frozenset(trials.select(ENFORCED.explode().drop_nulls()).to_series())
    simulated = bool(trials["simulated"].any())
    return Side(lists.to_numpy(), units.to_numpy(), hits.to_numpy(), enforced, simulated)


def contrasts(sides: dict[tuple[Any, ...], Side]) -> pl.DataFrame:
    """`sides` are keyed by the values of CELL."""
    rows = []
    for between, fixed in (("method", "model"), ("model", "method")):
        arms: dict[tuple[str, str], dict[Setting, Side]] = defaultdict(dict)
        for key, found in sides.items():
            cell = dict(zip(CELL, key, strict=True))
            if len(found.lists):
                arm = cell.pop(fixed), cell.pop(between)
                arms[arm][tuple(cell.items())] = found
        for (held, baseline), (also, other) in combinations(sorted(arms), 2):
            if held == also:
                names = {"between": between, "baseline": baseline, "other": other, fixed: held}
                rows += [names | row for row in _compare(arms[held, baseline], arms[held, other])]
    if not rows:
        return pl.DataFrame()
    return holm(_infer(pl.DataFrame(rows, infer_schema_length=None)), "p")


def _compare(baseline: dict[Setting, Side], other: dict[Setting, Side]) -> Iterator[dict[str, Any]]:
    matches = {key: _match(found, other[key]) for key, found in baseline.items() if key in other}
    for setting, match in matches.items():
        yield from (row | dict(setting) for row in _sums([match]))
    if len(matches) > 1:
        yield from _sums(list(matches.values()))


def _match(a: Side, b: Side) -> tuple[Side, Side, bool]:
    """The shared lists alone if they are most of the smaller side; else all, unpaired."""
    _, left, right = np.intersect1d(a.lists, b.lists, return_indices=True)
    if 2 * len(left) > min(len(a.lists), len(b.lists)):
        return a.take(left), b.take(right), True
    return a, b, False


def _sums(matches: Sequence[tuple[Side, Side, bool]]) -> Iterator[dict[str, Any]]:
    """For each measure, both sides' rates and how they vary from unit to unit."""
    sides = [[match[0] for match in matches], [match[1] for match in matches]]
    keys = [np.concatenate([found.units for found in cells]) for cells in sides]
    distinct, codes = np.unique(np.concatenate(keys), return_inverse=True)
    units = np.split(codes, [len(keys[0])])
    both = sides[0] + sides[1]
    for at, measure in enumerate(MEASURES):
        counts = np.array([[np.sum(c.hits[:, at] >= 0) for c in cells] for cells in sides])
        # A cell weighs the same on both sides, or unequal counts would pass for a difference.
        common = counts.min(axis=0)
        if not common.any():
            continue
        row: dict[str, Any] = {
            "measure": measure,
            "pooled": len(matches) > 1,
            "cells": int(np.count_nonzero(common)),
            "paired": all(match[2] for match in matches),
            "enforced": any(measure in found.enforced for found in both),
            "simulated": any(found.simulated for found in both),
        }
        scores, residuals = [], []
        for name, cells, unit, count in zip(
            ("baseline", "other"), sides, units, counts, strict=True
        ):
            hits = np.concatenate([found.hits[:, at] for found in cells])
            weights = np.repeat(common / np.maximum(count, 1), [len(c.units) for c in cells])
            weights *= hits >= 0
            size = np.bincount(unit, weights, len(distinct))
            score = np.bincount(unit, weights * (hits == 1), len(distinct))
            rate = score.sum() / size.sum()
            scores.append(score)
            residuals.append((score - rate * size) / size.sum())
            row |= {
                f"{name}_trials": int(count[common > 0].sum()),
                f"{name}_rate": rate,
                f"{name}_variance": residuals[-1] @ residuals[-1],
                f"{name}_weight": size.sum(),
                f"{name}_squares": size @ size,
            }
        gaps = scores[1] - scores[0]
        yield row | {
            "covariance": residuals[0] @ residuals[1],
            "gained": gaps.clip(0).sum(),
            "changed": np.abs(gaps).sum(),
            "gap_squares": gaps @ gaps,
        }


def _infer(sums: pl.DataFrame) -> pl.DataFrame:
    """Intervals recovered from each side's Wilson limits (Newcombe; Donner and Zou)."""
    for name in ("baseline", "other"):
        rate, *spread = (pl.col(f"{name}_{x}") for x in ("rate", "variance", "weight", "squares"))
        sums = wilson(sums, rate, *spread).with_columns(
            pl.col("size").alias(f"{name}_size"),
            (rate - pl.col("low")).alias(f"{name}_down"),
            (pl.col("high") - rate).alias(f"{name}_up"),
        )
    # Newcombe's correction keeps the interval open when the two sides always agree.
    units = pl.col("baseline_weight") ** 2 / pl.col("baseline_squares")
    shared = pl.col("covariance")
    shared = pl.when(shared > 0).then((shared - 0.5 / units**2).clip(0)).otherwise(shared)
    scale = (pl.col("baseline_variance") * pl.col("other_variance")).sqrt()
    sums = sums.with_columns(r=pl.when(scale > 1e-14).then(shared / scale).otherwise(0))

    def lower(top: str, bottom: str) -> tuple[pl.Expr, pl.Expr]:
        """The lower limits of top - bottom and of top / bottom."""
        x, down = pl.col(f"{top}_rate"), pl.col(f"{top}_down")
        y, up = pl.col(f"{bottom}_rate"), pl.col(f"{bottom}_up")
        cross = pl.col("r") * down * up
        middle, end = x * y - cross, x**2 - down**2
        ratio = end / (middle + (middle**2 - end * (y**2 - up**2)).clip(0).sqrt())
        difference = x - y - (down**2 + up**2 - 2 * cross).clip(0).sqrt()
        return difference, pl.when(x > 0).then(ratio).otherwise(0)

    a, b = pl.col("baseline_rate"), pl.col("other_rate")
    (low, least), (high, inverse) = lower("other", "baseline"), lower("baseline", "other")
    return sums.with_columns(
        difference=b - a,
        difference_low=low,
        difference_high=-high,
        reduction=pl.when(a > 0).then(1 - b / a),
        reduction_low=pl.when(a > 0).then(1 - 1 / inverse),
        reduction_high=pl.when(a > 0).then(1 - least),
        p=pl.Series([_p(row) for row in sums.iter_rows(named=True)], dtype=pl.Float64),
    )


def _p(row: dict[str, Any]) -> float:
    """McNemar's test if paired, else Fisher's; both mid-p, on counts scaled to their units."""
    if row["paired"]:
        scale = row["changed"] / row["gap_squares"] if row["gap_squares"] else 0
        return float(mid_p(row["gained"] * scale, row["changed"] * scale, 0.5))
    a, b = (round(row[f"{name}_size"]) for name in ("baseline", "other"))
    x, y = round(a * row["baseline_rate"]), round(b * row["other_rate"])
    null = a + b, x + y, a
    tail = min(stats.hypergeom.cdf(x - 1, *null), stats.hypergeom.sf(x, *null))
    return float(min(2 * tail + stats.hypergeom.pmf(x, *null), 1))
