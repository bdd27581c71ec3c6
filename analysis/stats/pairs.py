"""Objects picked together more or less often than their own appeal explains."""

import numpy as np
import polars as pl

from listbias.analysis.stats.cells import CellArrays, Floats, Ints, one_each
from listbias.analysis.stats.choice import Fit
from listbias.analysis.stats.significance import mid_p

MOST_OBJECTS = 100
REPLAYS = 20


def together(cell: CellArrays, fit: Fit, rng: np.random.Generator) -> pl.DataFrame:
    """A row per pair shown together, against replays of the same lists by the choice model.

    A product of the two objects' rates would not do: there are only k picks, so every pair
    would fall short of it.
    """
    select = cell.places.shape[1]
    popular = np.bincount(cell.picks.ravel(), minlength=len(cell.objects))[fit.objects]
    objects = np.sort(fit.objects[np.argsort(-popular, kind="stable")[:MOST_OBJECTS]])
    column = np.full(len(cell.objects), len(objects))
    column[objects] = np.arange(len(objects))
    first, second = np.triu_indices(len(objects), 1)
    # The test needs independent trials, and takes one from each unit.
    sample = one_each(cell.units, rng)

    def count(entries: Ints) -> Floats:
        """(2, pairs): in all the trials, and in the sample."""
        present = np.zeros((len(entries), len(objects) + 1), np.float32)
        np.put_along_axis(present, column[entries], 1, axis=1)
        counts = [(rows.T @ rows)[first, second] for rows in (present, present[sample])]
        return np.array(counts, float)

    def replay() -> Ints:
        waits = rng.standard_exponential(cell.items.shape) * slowness
        return np.take_along_axis(cell.items, waits.argpartition(select)[:, :select], axis=1)

    slowness = np.exp(-fit.utilities)
    shown, picked = count(cell.items), count(cell.picks)
    replays = np.array([count(replay()) for _ in range(REPLAYS)])
    names = pl.Series(cell.objects)
    table = {
        "first": names.gather(objects[first]),
        "second": names.gather(objects[second]),
        "shown": shown[0],
        "picked": picked[0],
        "expected": replays[:, 0].mean(axis=0),
        "p": _differs(picked[1], shown[1], replays[:, 1]),
    }
    expected = pl.col("expected")
    return (
        pl.DataFrame(table, nan_to_null=True)
        .filter(pl.col("shown") > 0)
        .with_columns(lift=pl.when(expected > 0).then(pl.col("picked") / expected))
    )


def _differs(picked: Floats, shown: Floats, replays: Floats) -> Floats:
    """Fisher's test of the real trials against the replays, by the binomial with its moments."""
    total = picked + replays.sum(axis=0)
    rate = total / np.maximum(shown, 1) / (REPLAYS + 1)
    # A pair's chance differs from list to list, so its count varies less than a binomial's.
    binomial = np.sum(shown * rate * (1 - rate))
    spread = np.clip(replays.var(axis=0, ddof=1).sum() / max(binomial, 1e-9), 0.5, 1)
    hits, rate = np.where(rate > 0.5, shown - picked, picked), np.minimum(rate, 1 - rate)
    chance = 1 - (1 - rate) * REPLAYS / (REPLAYS + 1)
    size = np.maximum(shown * rate / chance, hits)
    return np.where(shown > 0, mid_p(hits / spread, size / spread, chance), np.nan)
