"""Objects picked together more or less often than their own appeal explains."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from listbias.analysis.stats.cells import CellArrays, Floats, Ints, one_each, tally
from listbias.analysis.stats.choice import Fit
from listbias.analysis.stats.significance import mid_p

MOST_OBJECTS = 100
REPLAYS = 10


def together(cell: CellArrays, fit: Fit, rng: np.random.Generator) -> dict[str, Any]:
    """A row per pair shown together, against replays of the same lists by the choice model.

    A product of the two objects' rates would not do: there are only k picks, so every pair
    would fall short of it.
    """
    popular = np.bincount(cell.picks.ravel(), minlength=len(cell.objects))[fit.objects]
    objects = np.sort(fit.objects[np.argsort(-popular, kind="stable")[:MOST_OBJECTS]])
    column = np.full(len(cell.objects), len(objects))
    column[objects] = np.arange(len(objects))
    first, second = np.triu_indices(len(objects), 1)
    # The test needs independent trials, and takes one from each unit.
    sample = one_each(cell.units, rng)

    width = len(objects) + 1
    shown = np.zeros((len(cell.items), width), np.float32)
    np.put_along_axis(shown, column[cell.items], 1, axis=1)
    times = [(rows.T @ rows)[first, second].astype(float) for rows in (shown, shown[sample])]

    # Each set of picks: the real ones, then the replays.
    starts = np.arange(0, cell.items.size, cell.length)[:, None]
    picks = column[cell.items].take(np.array([cell.places, *_replays(cell, fit, rng)]) + starts)
    one, other = np.triu_indices(cell.select, 1)
    codes = picks[..., one] * width + picks[..., other]

    def count(codes: Ints) -> Floats:
        table = tally(codes, width**2).reshape(-1, width, width)
        return (table[:, first, second] + table[:, second, first]).astype(float)

    picked = count(codes)
    sampled = picked if len(sample) == len(shown) else count(codes[:, sample])
    expected, names = picked[1:].mean(axis=0), np.array(cell.objects, object)[objects]
    table = {
        "first": names[first],
        "second": names[second],
        "shown": times[0],
        "picked": picked[0],
        "expected": expected,
        "lift": picked[0] / np.where(expected > 0, expected, np.nan),
        "p": _differs(sampled[0], times[1], sampled[1:]),
    }
    return {name: values[times[0] > 0] for name, values in table.items()}


def _replays(cell: CellArrays, fit: Fit, rng: np.random.Generator) -> Iterator[Ints]:
    """The places that the model picks: those whose random waits end first, unless it copies."""
    slowness = np.exp(-fit.utilities.clip(-40, 40), dtype=np.float32)
    starts = np.arange(0, slowness.size, cell.length)
    for _ in range(REPLAYS):
        waits = rng.standard_exponential(slowness.shape, np.float32) * slowness
        copies = np.flatnonzero(rng.random(len(waits)) < fit.copying)
        waits[copies] = ~fit.copied[copies]
        places = np.empty((cell.select, len(waits)), int)
        for pick in places:
            waits.ravel()[starts + waits.argmin(axis=1, out=pick)] = np.inf
        yield places.T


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
