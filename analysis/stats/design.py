"""Whether the lists were put in random order, as the exact tests assume."""

import numpy as np
from scipy import special

from listbias.analysis.stats.cells import CellArrays, Ints, dense, one_each


def randomised_p(cell: CellArrays, rng: np.random.Generator) -> float | None:
    """The least of the checks, times their number. Null if no two lists can be compared."""
    rows = one_each(cell.blocks, rng)  # any one row of a balanced block is a random order
    sizes, checks = cell.free[rows].sum(axis=1), []
    for length in np.unique(sizes[sizes > 1]).tolist():  # of the lists without their pinned items
        if len(alike := rows[sizes == length]) > 1:
            items = cell.items[alike][cell.free[alike]].reshape(-1, length)
            marked = alike[cell.correct[alike] >= 0]
            correct = cell.ranks[marked, cell.correct[marked]]
            correct = correct[correct >= 0]
            checks += [
                _sorted(items),
                _settled(items, np.arange(length), length),
                _settled(np.zeros_like(correct), correct, length),
            ]
    found = [p for p in checks if p is not None]
    return min(min(found) * len(found), 1.0) if found else None


def moved(cell: CellArrays) -> bool:
    """Whether most entries are of items that were seen in several places.

    If not, an order by merit looks just like a random one, and passing the checks shows nothing.
    """
    entries = (cell.items * cell.length + np.arange(cell.length))[cell.free]
    if not entries.size:
        return False
    places = np.bincount(dense(entries)[0] // cell.length)
    return bool((places[entries // cell.length] > 1).mean() > 0.5)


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
    counts = np.bincount(dense(objects * length + places)[1].ravel())
    excess = np.sum(counts * (counts - 1)) / 2 - 0.5 - mean
    third = mean + np.sum(shown * (shown - 1) * (shown - 2)) / (length * (length - 1))
    scale = third / (2 * mean)  # the variance is at most the mean
    shape = mean / scale**2
    return float(special.gammaincc(shape, max(shape + excess / scale, 0)))
