"""How often each position, object, pair of the two, group or label is picked when shown."""

from typing import Any

import numpy as np
from scipy import sparse, special

from listbias.analysis.intervals import wilson
from listbias.analysis.stats.cells import CellArrays, Floats, Ints, batches, dense
from listbias.analysis.stats.randomisation import fair


def shares(
    cell: CellArrays, entries: Ints, rng: np.random.Generator, replicates: int
) -> tuple[Ints, dict[str, Any]]:
    """The distinct codes of the lists' (T, n) entries, and their rates. A code of -1 has none."""
    codes, rows = dense(entries + 1)
    size, units, chosen = len(codes), int(cell.units.max()) + 1, cell.picked(rows)
    shown, picked = (np.bincount(part.ravel(), minlength=size) for part in (rows, chosen))

    def by_unit(part: Ints) -> sparse.csr_array:
        where = part.ravel(), cell.units.repeat(part.shape[1])
        return sparse.csr_array((np.ones(part.size, np.float32), where), shape=(size, units))

    if np.diff(np.sort((rows * units + cell.units[:, None])[entries >= 0])).all():
        squares, se = shown, _binomial_errors(picked, shown, units, rng, replicates)
    else:
        times = by_unit(rows)
        squares = times.astype(float).power(2).sum(axis=1)
        se = _resampled_errors(by_unit(chosen), times, rng, replicates)
    rate, primacy = picked / shown, (cell.picked(cell.ranks) == np.arange(cell.select)).all(axis=1)
    low, high, _ = wilson(rate, np.nan_to_num(se) ** 2, shown, squares)
    chance = np.full(size, cell.select / cell.length)
    if (
        not cell.free.all()
    ):  # a pinned item is not there by chance, and the rest share what it leaves
        chance = (
            np.bincount(rows.ravel(), np.where(cell.free, fair(cell), chance[0]).ravel()) / shown
        )
    table = {
        "shown": shown,
        "picked": picked,
        "probability": rate,
        "se": se,
        "low": low,
        "high": high,
        "chance": chance,
        "scaled": rate / cell.select,
        "primacy_part": np.bincount(chosen[primacy].ravel(), minlength=size) / shown,
    }
    return codes[codes > 0] - 1, {name: column[codes > 0] for name, column in table.items()}


def _binomial_errors(
    picked: Ints, shown: Ints, units: int, rng: np.random.Generator, replicates: int
) -> Floats:
    """The same bootstrap where no unit shows a row twice, so a replicate's counts are binomial.

    Only the first count that varies is drawn. Given the times shown, the rate's variance is known.
    """
    rate, errors = picked / shown, np.where(shown > 1, 0, np.nan)
    varies = (shown > 1) & (picked > 0) & (picked < shown)
    some, every = varies & (shown < units), varies & (shown == units)
    times, often = _replicated(shown[some], units, rng, replicates)
    often *= times > 0
    inverse = (often / times.clip(1)).sum(axis=1) / often.sum(axis=1)
    errors[some] = np.sqrt(rate[some] * (1 - rate[some]) * inverse[dense(shown[some])[1]])
    hits, often = _replicated(picked[every], units, rng, replicates)
    about = hits - np.vecdot(often, hits)[:, None] / replicates
    spread = np.sqrt(np.vecdot(often, about**2) / (replicates - 1)) / units
    errors[every] = spread[dense(picked[every])[1]]
    return errors


def _replicated(
    counts: Ints, units: int, rng: np.random.Generator, replicates: int
) -> tuple[Ints, Ints]:
    """For each distinct count of units, the values that it may take in a replicate, and how many
    replicates gave each. To draw that tally at once is far quicker than one by one.
    """
    counts = np.unique(counts)[:, None]
    reach = int(6 * np.sqrt((counts * (1 - counts / units)).max(initial=0))) + 4
    values = counts + np.arange(-reach, reach + 1)
    logs = values * special.logit(counts / units)
    logs -= special.gammaln(values + 1) + special.gammaln(units - values + 1)
    return values, rng.multinomial(replicates, special.softmax(logs, axis=1))


def _resampled_errors(
    picked: sparse.csr_array, shown: sparse.csr_array, rng: np.random.Generator, replicates: int
) -> Floats:
    """The bootstrap SD of each row's picked / shown, from (rows, units) counts."""
    units = shown.shape[1]
    rate = picked.sum(axis=1) / shown.sum(axis=1)
    errors = np.where(np.diff(shown.indptr) > 1, 0, np.nan)
    # A rate of 0 or 1 is the same in every replicate, and long lists have a million such rows.
    varies = (errors == 0) & (rate > 0) & (rate < 1)
    # By columns, each product reads the weights once, in order.
    picked, shown, rate = picked[varies].tocsc(), shown[varies].tocsc(), rate[varies, None]
    count, total, squares = np.zeros((3, len(rate)))
    for size in batches(replicates, max(units, len(rate)), least=64):
        drawn = rng.integers(units, size=(size, units), dtype=np.min_scalar_type(units))
        weights = np.array(
            [np.bincount(row, minlength=units) for row in drawn], np.float32
        ).T.copy()
        times = shown @ weights
        errs = (picked @ weights - rate * times) / np.maximum(times, 1)
        count += np.count_nonzero(times, axis=1)
        total += errs.sum(axis=1)
        squares += (errs * errs).sum(axis=1)
    count[count < 2] = np.nan
    errors[varies] = np.sqrt(np.maximum(squares - total**2 / count, 0) / (count - 1))
    return errors
