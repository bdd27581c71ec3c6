"""How often each position, object, pair of the two, or group is picked when shown."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy import sparse

from listbias.analysis.intervals import wilson
from listbias.analysis.stats.cells import CellArrays, Floats, Ints, batches


def shares(
    cell: CellArrays, kinds: Mapping[str, Ints], rng: np.random.Generator, replicates: int
) -> dict[str, pl.DataFrame]:
    """For each (T, n) labelling of the lists' entries, a row per label: `code` and its rates."""
    length, select = cell.items.shape[1], cell.places.shape[1]
    codes, rows, start = [], [], 0
    for labels in kinds.values():
        distinct, row = np.unique(labels, return_inverse=True)
        codes.append(distinct)
        rows.append(start + row)
        start += len(distinct)
    entries = np.stack(rows, axis=1)  # (T, kinds, n)
    chosen = np.take_along_axis(entries, cell.places[:, None], axis=2)

    def by_unit(labels: Ints) -> sparse.csr_array:
        where = labels.ravel(), cell.units.repeat(labels[0].size)
        ones = np.ones(labels.size, np.float32)
        return sparse.csr_array((ones, where), shape=(start, cell.units.max() + 1))

    shown, picked = by_unit(entries), by_unit(chosen)
    primacy = (cell.places == np.arange(select)).all(axis=1)
    counts = {
        "code": np.concatenate(codes),
        "shown": np.bincount(entries.ravel()),
        "picked": np.bincount(chosen.ravel(), minlength=start),
        "primacy": np.bincount(chosen[primacy].ravel(), minlength=start),
        "squares": shown.astype(float).power(2).sum(axis=1),
        "se": standard_errors(picked, shown, rng, replicates),
    }
    times, variance = pl.col("shown"), pl.col("se").fill_null(0) ** 2
    rate = pl.col("picked") / times
    table = pl.DataFrame(counts, nan_to_null=True)
    table = wilson(table, rate, variance, times, pl.col("squares")).with_columns(
        probability=rate,
        chance=select / length,
        scaled=rate / select,
        primacy_part=pl.col("primacy") / times,
    )
    ends = np.cumsum([len(part) for part in codes]).tolist()
    return {kind: table[a:b] for kind, a, b in zip(kinds, [0, *ends], ends, strict=False)}


def standard_errors(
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
