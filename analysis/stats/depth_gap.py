"""Whether accuracy depends on the band of the list in which the right item stands, and how much."""

import math

import numpy as np
from scipy import special

from listbias.analysis.intervals import Z
from listbias.analysis.stats.binomial import ERROR
from listbias.analysis.stats.cells import Floats, Ints, bincount_rows
from listbias.analysis.stats.significance import Test, monte_carlo_tests


def gap_test(
    scores: Floats,
    ranks: Ints,
    layouts: Ints,
    bands_by_layout: Ints,
    units: Ints,
    rng: np.random.Generator,
    draws: int,
) -> Test:
    """The gap in accuracy between the best band and the worst, with a randomisation test.

    A trial's right item has the place `ranks` among those that are not pinned, from 0. Its row of
    `bands_by_layout`, which `layouts` gives, has each such place's band, and is padded with -1.
    If places do not matter, all the right items of one unit could as well have stood a random
    number of places further on, around the end.

    The p-value is that of a score statistic with a variance clustered by unit. So it also holds,
    nearly, where each case has a leaning of its own, and these cancel.
    """
    residuals, places = scores - scores.mean(), (bands_by_layout >= 0).sum(axis=1)[layouts]
    unit_count, band_count = units.max() + 1, bands_by_layout.max() + 1
    unit_totals = np.bincount(units, residuals)

    @np.errstate(invalid="ignore")
    def statistics(shifts: Floats) -> dict[str, Floats]:
        bands = bands_by_layout[layouts, (ranks + (shifts[:, units] * places).astype(int)) % places]
        counts = bincount_rows(bands, band_count)
        shape = len(shifts), band_count, unit_count
        bins = np.ravel_multi_index((np.arange(len(shifts))[:, None], bands, units), shape)
        sums = np.bincount(bins.ravel(), np.tile(residuals, len(shifts)), math.prod(shape))
        by_unit = sums.reshape(shape) - counts[..., None] / len(scores) * unit_totals
        means = by_unit.sum(axis=2) / counts
        gaps = np.nanmax(means, axis=1) - np.nanmin(means, axis=1)
        return {"gap": gaps, "score": _score_statistic(by_unit)}

    tests = monte_carlo_tests(
        statistics(np.zeros((1, unit_count))),
        lambda size: statistics(rng.random((size, unit_count))),
        draws,
        len(scores),
        {"gap": 1 / unit_count, "score": 1},
    )
    return Test(tests["gap"].value, tests["gap"].null, tests["score"].p)


def _score_statistic(by_unit: Floats) -> Floats:
    """Of each draw's (bands, units) residuals. A ridge steadies the variance of a few units."""
    totals, covariance = by_unit.sum(axis=2, keepdims=True), by_unit @ by_unit.transpose(0, 2, 1)
    ridge = np.trace(covariance, axis1=1, axis2=2) / by_unit.shape[2] + 1e-9
    covariance += ridge[:, None, None] * np.eye(by_unit.shape[1])
    statistic: Floats = (totals * np.linalg.solve(covariance, totals)).sum(axis=(1, 2))
    return statistic.round(9)


def gap_limits(rates: Floats, lows: Floats, highs: Floats) -> tuple[float, float]:
    """95% limits of the widest gap between any two of these rates, by Newcombe's method.

    The widest of many gaps is often a lucky one, so the lower limit has Bonferroni's adjustment.
    """
    pairs = ~np.eye(len(rates), dtype=bool)
    gaps, below, above = rates[:, None] - rates, rates - lows, highs - rates
    widening = -special.ndtri(ERROR / pairs.sum()) / Z
    low = gaps - widening * np.hypot(below[:, None], above)
    high = gaps + np.hypot(above[:, None], below)
    return float(max(low[pairs].max(), 0)), float(min(high[pairs].max(), 1))
