"""Objects picked together more or less often than their own appeal explains."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from listbias.analysis.stats.cells import (
    CellArrays,
    Floats,
    Ints,
    bincount_rows,
    sample_one_per_group,
)
from listbias.analysis.stats.choice import ChoiceFit
from listbias.analysis.stats.significance import mid_p

MAX_OBJECTS = 100
REPLAYS = 10


def picked_together(cell: CellArrays, fit: ChoiceFit, rng: np.random.Generator) -> dict[str, Any]:
    """The `pairs` table: how often two objects were picked together, and how often in replays.

    The choice model replays the same lists. A product of the two objects' rates would not do: there
    are only k picks, so every pair would fall short of it.
    """
    times_picked = np.bincount(cell.picks.ravel(), minlength=len(cell.objects))[fit.objects]
    objects = np.sort(fit.objects[np.argsort(-times_picked, kind="stable")[:MAX_OBJECTS]])
    column = np.full(len(cell.objects), len(objects))
    column[objects] = np.arange(len(objects))
    first, second = np.triu_indices(len(objects), 1)
    # The test needs independent trials, and takes one from each unit.
    sample = sample_one_per_group(cell.units, rng)

    width = len(objects) + 1
    shown = np.zeros((len(cell.items), width), np.float32)
    np.put_along_axis(shown, column[cell.items], 1, axis=1)
    times_shown, times_sampled = (
        (rows.T @ rows)[first, second].astype(float) for rows in (shown, shown[sample])
    )

    # Each set of picks: the real ones, then the replays.
    starts = np.arange(0, cell.items.size, cell.length)[:, None]
    picks = column[cell.items].take(
        np.array([cell.places, *_replay_picks(cell, fit, rng)]) + starts
    )
    earlier, later = np.triu_indices(cell.select, 1)
    codes = picks[..., earlier] * width + picks[..., later]

    def count_pairs(codes: Ints) -> Floats:
        table = bincount_rows(codes, width**2).reshape(-1, width, width)
        return (table[:, first, second] + table[:, second, first]).astype(float)

    picked = count_pairs(codes)
    sampled = picked if len(sample) == len(shown) else count_pairs(codes[:, sample])
    expected = picked[1:].mean(axis=0)
    names = np.array(cell.objects, object)[objects]
    table = {
        "first": names[first],
        "second": names[second],
        "shown": times_shown,
        "picked": picked[0],
        "expected": expected,
        "lift": picked[0] / np.where(expected > 0, expected, np.nan),
        "p": _p_against_replays(sampled[0], times_sampled, sampled[1:]),
    }
    return {name: values[times_shown > 0] for name, values in table.items()}


def _replay_picks(cell: CellArrays, fit: ChoiceFit, rng: np.random.Generator) -> Iterator[Ints]:
    """The places that the choice model picks in each replay.

    Each item waits an exponential time, and the first k to arrive are picked, unless it copies.
    """
    mean_waits = np.exp(-fit.utilities.clip(-40, 40), dtype=np.float32)
    starts = np.arange(0, mean_waits.size, cell.length)
    for _ in range(REPLAYS):
        waits = rng.standard_exponential(mean_waits.shape, np.float32) * mean_waits
        copies = np.flatnonzero(rng.random(len(waits)) < fit.copying)
        waits[copies] = ~fit.copied[copies]
        places = np.empty((cell.select, len(waits)), int)
        for pick in places:
            waits.ravel()[starts + waits.argmin(axis=1, out=pick)] = np.inf
        yield places.T


def _p_against_replays(picked: Floats, shown: Floats, replays: Floats) -> Floats:
    """Fisher's test of the real trials against the replays, by the binomial with its moments."""
    total = picked + replays.sum(axis=0)
    rate = total / np.maximum(shown, 1) / (REPLAYS + 1)
    # A pair's chance differs from list to list, so its count varies less than a binomial's.
    binomial_variance = np.sum(shown * rate * (1 - rate))
    dispersion = np.clip(replays.var(axis=0, ddof=1).sum() / max(binomial_variance, 1e-9), 0.5, 1)
    hits = np.where(rate > 0.5, shown - picked, picked)
    rate = np.minimum(rate, 1 - rate)
    chance = 1 - (1 - rate) * REPLAYS / (REPLAYS + 1)
    size = np.maximum(shown * rate / chance, hits)
    return np.where(shown > 0, mid_p(hits / dispersion, size / dispersion, chance), np.nan)
