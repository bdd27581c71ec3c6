"""Whether the lists were put in random order, as the exact tests assume."""

import numpy as np
from scipy import special

from listbias.analysis.stats.cells import CellArrays, Ints, one_each


def randomised_p(cell: CellArrays, rng: np.random.Generator) -> float | None:
    """The least of up to three checks, times their number. Null for one list alone."""
    rows = one_each(cell.blocks, rng)  # any one row of a balanced block is a random order
    items, correct = cell.items[rows], cell.correct[rows]
    lists, length = items.shape
    if lists < 2 or length < 2:
        return None
    correct = correct[correct >= 0]
    checks = [
        _sorted(items),
        _settled(items, np.arange(length), length),
        _settled(np.zeros_like(correct), correct, length),
    ]
    found = [p for p in checks if p is not None]
    return min(min(found) * len(found), 1.0)


def _sorted(items: Ints) -> float:
    """Do the lists tend to run in natural order, or against it?"""
    lists, length = items.shape
    excess = np.count_nonzero(items[:, 1:] > items[:, :-1]) - lists * (length - 1) / 2
    return float(2 * special.ndtr(-abs(excess) / np.sqrt(lists * (length + 1) / 12)))


def _settled(objects: Ints, places: Ints, length: int) -> float | None:
    """Does an object keep turning up in one place?

    The statistic counts the pairs of appearances that coincide. It runs from Poisson in a
    sparse table to chi-squared in a full one, and a gamma with its first moments covers both.
    """
    shown = np.bincount(objects.ravel()).astype(float)
    mean = np.sum(shown * (shown - 1)) / 2 / length
    if mean == 0:
        return None
    counts = np.unique(objects * length + places, return_counts=True)[1]
    excess = np.sum(counts * (counts - 1)) / 2 - 0.5 - mean
    third = mean + np.sum(shown * (shown - 1) * (shown - 2)) / (length * (length - 1))
    scale = third / (2 * mean)  # the variance is at most the mean
    shape = mean / scale**2
    return float(special.gammaincc(shape, max(shape + excess / scale, 0)))
