"""Whether the lists were put in random order, as the exact tests assume."""

import numpy as np
from scipy import special

from listbias.analysis.stats.cells import CellArrays, Ints, sample_one_per_group, unique_codes


def randomised_p(cell: CellArrays, rng: np.random.Generator) -> float | None:
    """The p-value of the orders being random: the least of several checks, Bonferroni-adjusted.

    None if no two lists can be compared.
    """
    rows = sample_one_per_group(
        cell.blocks, rng
    )  # any one row of a balanced block is a random order
    sizes, checks = cell.free[rows].sum(axis=1), []
    for length in np.unique(sizes[sizes > 1]).tolist():  # of the lists without their pinned items
        if len(same_length := rows[sizes == length]) > 1:
            items = cell.items[same_length][cell.free[same_length]].reshape(-1, length)
            with_correct = same_length[cell.correct[same_length].sum(axis=1) == 1]
            correct = cell.ranks[with_correct][cell.correct[with_correct]]
            correct = correct[correct >= 0]
            checks += [
                _sorted_lists_p(items),
                _fixed_places_p(items, np.arange(length), length),
                _fixed_places_p(np.zeros_like(correct), correct, length),
            ]
    p_values = [p for p in checks if p is not None]
    return min(min(p_values) * len(p_values), 1.0) if p_values else None


def most_items_moved(cell: CellArrays) -> bool:
    """Whether most entries are of items that were seen in several places.

    If not, an order by merit looks just like a random one, and passing the checks shows nothing.
    """
    entries = (cell.items * cell.length + np.arange(cell.length))[cell.free]
    if not entries.size:
        return False
    places = np.bincount(unique_codes(entries)[0] // cell.length)
    return bool((places[entries // cell.length] > 1).mean() > 0.5)


def _sorted_lists_p(items: Ints) -> float:
    """The p-value of the lists tending to run in natural order, or against it."""
    lists, length = items.shape
    excess = np.count_nonzero(items[:, 1:] > items[:, :-1]) - lists * (length - 1) / 2
    return float(2 * special.ndtr(-abs(excess) / np.sqrt(lists * (length + 1) / 12)))


def _fixed_places_p(objects: Ints, places: Ints, length: int) -> float | None:
    """The p-value of objects tending to keep one place.

    The statistic counts the pairs of appearances that coincide. It runs from Poisson in a
    sparse table to chi-squared in a full one, and a gamma with its first moments covers both.
    """
    shown = np.bincount(objects.ravel()).astype(float)
    mean = np.sum(shown * (shown - 1)) / 2 / length
    if mean == 0:
        return None
    counts = np.bincount(unique_codes(objects * length + places)[1].ravel())
    excess = np.sum(counts * (counts - 1)) / 2 - 0.5 - mean
    third_moment = mean + np.sum(shown * (shown - 1) * (shown - 2)) / (length * (length - 1))
    scale = third_moment / (2 * mean)  # the variance is at most the mean
    shape = mean / scale**2
    return float(special.gammaincc(shape, max(shape + excess / scale, 0)))
