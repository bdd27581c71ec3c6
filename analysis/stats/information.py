"""Mutual information between the picked objects and their positions, beside its null."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from listbias.analysis.stats.cells import CellArrays, Floats, Ints, batches, tally
from listbias.analysis.stats.randomisation import relabellings
from listbias.analysis.stats.significance import monte_carlo


def mutual_information(objects: Ints, places: Ints, pool: int, length: int) -> Floats:
    """(B, k, T) picks give each object's addend of the paper's formula, (B, pool), in nats."""
    draws, picks = len(places), places[0].size
    codes = objects * length + places
    if pool * length < 4 * picks:
        table = tally(codes, pool * length).reshape(draws, pool, length)
        logs = np.log(np.arange(table.max() + 1).clip(1)).take(table)
        logs -= np.log(np.maximum(table.sum(axis=1, keepdims=True), 1))
        terms, by_object = np.einsum("bop,bop->bo", table, logs), table.sum(axis=2)
    else:
        codes = codes + np.arange(draws)[:, None, None] * (pool * length)
        pairs, counts = np.unique(codes, return_counts=True)
        row, place = np.divmod(pairs, length)
        logs = np.log(counts / tally(places, length)[row // pool, place])
        terms = np.bincount(row, counts * logs, draws * pool).reshape(draws, pool)
        by_object = np.bincount(row, counts, draws * pool).reshape(draws, pool)
    addends: Floats = (terms + by_object * np.log(picks / np.maximum(by_object, 1))) / picks
    return addends


def information(
    cell: CellArrays, distances: Mapping[str, Any], rng: np.random.Generator, draws: int
) -> tuple[dict[str, Any], pl.DataFrame]:
    """The cell's columns of the summary, and a row per object. `distances` is from `tests`."""
    sizes = len(cell.objects), cell.items.shape[1]
    seen = mutual_information(cell.picks.T[None], cell.places.T[None], *sizes)[0]
    totals, (first, second) = [], np.zeros((2, len(seen)))
    for objects, places in _unlinked(cell, distances, rng, draws):
        addends = mutual_information(objects, places, *sizes)
        totals.append(addends.sum(axis=1))
        first += addends.sum(axis=0) / draws
        second += (addends**2).sum(axis=0) / draws
    null = np.concatenate(totals)
    summary = {
        "mutual_information": seen.sum(),
        "mi_null": null.mean(),
        "mi_corrected": seen.sum() - null.mean(),
        "mi_p": monte_carlo(seen.sum(), null, cell.grain / cell.places.size),
    }
    by_object = {
        "object": cell.objects,
        "picked": np.bincount(cell.picks.ravel(), minlength=len(seen)),
        "mutual_information": seen,
        "mi_null": first,
        "mi_null_sd": np.sqrt(np.maximum(second - first**2, 0)),
        "mi_corrected": seen - first,
    }
    return summary, pl.DataFrame(by_object)


def _unlinked(
    cell: CellArrays, distances: Mapping[str, Any], rng: np.random.Generator, draws: int
) -> Iterator[tuple[Ints, Ints]]:
    """Batches of picks whose objects and positions have nothing to do with each other."""
    objects, places = np.ascontiguousarray(cell.picks.T), np.ascontiguousarray(cell.places.T)
    trials = places.shape[1]
    if not cell.blocked:
        for size in batches(draws, max(places.size, len(cell.objects))):
            others = rng.permuted(np.broadcast_to(np.arange(trials), (size, trials)), axis=1)
            yield objects.T[None], places.T.take(others, axis=0)
        return
    # A block's trials cannot be permuted. Relabelling keeps one side of the picks, and is exact
    # if the other side has no effect of its own; so keep the side that is further from fair.
    position, object_ = (
        distances[f"{side}_tv"] / max(distances[f"{side}_tv_null"], 1e-9)
        for side in ("position", "object")
    )
    for new_objects, new_places in relabellings(cell, rng, draws):
        if position > object_:
            yield new_objects, np.broadcast_to(places, new_objects.shape)
        else:
            yield objects[None], new_places
