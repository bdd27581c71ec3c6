"""How often each position, object, pair of the two, group or label is picked when shown.

The bootstrap resamples whole units. The limits are Wilson's, at the sample size that its standard
error implies. Unlike bootstrap percentiles, they stay open at a rate of 0 or 1.
"""

from typing import Any

import numpy as np
from scipy import sparse, special

from listbias.analysis.intervals import wilson
from listbias.analysis.stats.cells import CellArrays, Floats, Ints, batch_sizes, unique_codes
from listbias.analysis.stats.randomisation import fair_chances


def pick_rates(
    cell: CellArrays, entries: Ints, rng: np.random.Generator, replicates: int
) -> tuple[Ints, dict[str, Any]]:
    """The distinct codes among the (T, n) `entries`, and the columns of their pick rates.

    An entry whose code is -1 is left out.
    """
    codes, rows = unique_codes(entries + 1)
    size = len(codes)
    units = int(cell.units.max()) + 1
    chosen = cell.picked(rows)
    shown, picked = (np.bincount(part.ravel(), minlength=size) for part in (rows, chosen))

    def count_by_unit(part: Ints) -> sparse.csr_array:
        coordinates = part.ravel(), cell.units.repeat(part.shape[1])
        return sparse.csr_array((np.ones(part.size, np.float32), coordinates), shape=(size, units))

    row_unit_pairs = (rows * units + cell.units[:, None])[entries >= 0]
    no_unit_repeats_a_row = np.diff(np.sort(row_unit_pairs)).all()
    if no_unit_repeats_a_row:
        squares = shown
        se = _binomial_errors(picked, shown, units, rng, replicates)
    else:
        shown_by_unit = count_by_unit(rows)
        squares = shown_by_unit.astype(float).power(2).sum(axis=1)
        se = _resampled_errors(count_by_unit(chosen), shown_by_unit, rng, replicates)
    rate = picked / shown
    primacy = (cell.picked(cell.ranks) == np.arange(cell.select)).all(axis=1)
    low, high, _ = wilson(rate, np.nan_to_num(se) ** 2, shown, squares)
    chance = np.full(size, cell.select / cell.length)
    if not cell.free.all():
        # A pinned item is not there by chance, and the rest share the picks that it leaves.
        entry_chances = np.where(cell.free, fair_chances(cell), chance[0])
        chance = np.bincount(rows.ravel(), entry_chances.ravel()) / shown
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
    """The bootstrap SD where no unit shows a row twice, so a replicate's counts are binomial.

    For a row that every unit shows, the times picked are drawn. For any other, only the times shown
    are drawn, since the rate's variance is known once those are given.
    """
    rate, errors = picked / shown, np.where(shown > 1, 0, np.nan)
    varies = (shown > 1) & (picked > 0) & (picked < shown)
    in_some_units = varies & (shown < units)
    in_all_units = varies & (shown == units)
    times_shown, frequencies = _draw_count_histograms(shown[in_some_units], units, rng, replicates)
    frequencies *= times_shown > 0
    mean_inverse_shown = (frequencies / times_shown.clip(1)).sum(axis=1) / frequencies.sum(axis=1)
    errors[in_some_units] = np.sqrt(
        rate[in_some_units]
        * (1 - rate[in_some_units])
        * mean_inverse_shown[unique_codes(shown[in_some_units])[1]]
    )
    hits, frequencies = _draw_count_histograms(picked[in_all_units], units, rng, replicates)
    deviations = hits - np.vecdot(frequencies, hits)[:, None] / replicates
    sd = np.sqrt(np.vecdot(frequencies, deviations**2) / (replicates - 1)) / units
    errors[in_all_units] = sd[unique_codes(picked[in_all_units])[1]]
    return errors


def _draw_count_histograms(
    counts: Ints, units: int, rng: np.random.Generator, replicates: int
) -> tuple[Ints, Ints]:
    """The values that each distinct count may take in a replicate, and how many replicates gave
    each.

    Drawing that histogram at once is far quicker than drawing the replicates one by one.
    """
    counts = np.unique(counts)[:, None]
    half_width = int(6 * np.sqrt((counts * (1 - counts / units)).max(initial=0))) + 4
    values = counts + np.arange(-half_width, half_width + 1)
    log_pmf = values * special.logit(counts / units)
    log_pmf -= special.gammaln(values + 1) + special.gammaln(units - values + 1)
    return values, rng.multinomial(replicates, special.softmax(log_pmf, axis=1))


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
    picked = picked[varies].tocsc()
    shown = shown[varies].tocsc()
    rate = rate[varies, None]
    count, total, squares = np.zeros((3, len(rate)))
    for size in batch_sizes(replicates, max(units, len(rate)), least=64):
        drawn = rng.integers(units, size=(size, units), dtype=np.min_scalar_type(units))
        weights = np.array(
            [np.bincount(row, minlength=units) for row in drawn], np.float32
        ).T.copy()
        times_shown = shown @ weights
        deviations = (picked @ weights - rate * times_shown) / np.maximum(times_shown, 1)
        count += np.count_nonzero(times_shown, axis=1)
        total += deviations.sum(axis=1)
        squares += (deviations * deviations).sum(axis=1)
    count[count < 2] = np.nan
    errors[varies] = np.sqrt(np.maximum(squares - total**2 / count, 0) / (count - 1))
    return errors
