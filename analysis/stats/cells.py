"""A cell's trials as integer arrays: T trials, lists of n, k picks."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]

_CACHE = 120_000  # array elements in a batch: beyond the processor's cache, all runs slower


@dataclass(frozen=True)
class CellArrays:
    objects: Sequence[str]  # in natural order
    items: Ints  # (T, n), indices of `objects`
    places: Ints  # (T, k), the positions picked, from 0, in the reply's order
    units: Ints  # (T,), from 0: what is resampled whole
    blocks: Ints  # (T,), from 0: trials that share one random order, and so one set of items
    correct: Ints  # (T,), the correct item's position, or -1

    @property
    def picks(self) -> Ints:
        """(T, k), the objects picked."""
        return np.take_along_axis(self.items, self.places, axis=1)

    @property
    def blocked(self) -> bool:
        return bool(self.blocks.max() + 1 < len(self.blocks))

    @property
    def grain(self) -> int:
        """The most trials that one random order decides."""
        return int(np.bincount(self.blocks).max())


def encode(trials: pl.DataFrame, *, picks: bool = True) -> CellArrays:
    """`trials` are one cell's, with a `unit` column; all usable, unless `picks` is false."""
    objects = sorted(trials["items"].explode().unique(), key=natural)

    def codes(names: pl.Series) -> Ints:
        found = names.cast(pl.Enum(objects), strict=False).to_physical()
        return found.cast(pl.Int64).fill_null(-1).to_numpy().reshape(trials.height, -1)

    items = codes(trials["items"].explode())
    places = np.empty((trials.height, 0), int)
    if picks:
        chosen = codes(trials["picks"].explode())
        places = np.stack([(items == pick[:, None]).argmax(axis=1) for pick in chosen.T], axis=1)
    right = items == codes(trials["correct"])
    row = pl.col("row")
    shared = row.min().over("case", "block", pl.col("items").list.sort())
    units, blocks = (
        trials.with_row_index("row")
        .select(
            unit=row.min().over("unit").rank("dense") - 1,
            block=pl.when(pl.col("block").is_null()).then(row).otherwise(shared).rank("dense") - 1,
        )
        .cast(pl.Int64)
    )
    correct = np.where(right.any(axis=1), right.argmax(axis=1), -1)
    return CellArrays(objects, items, places, units.to_numpy(), blocks.to_numpy(), correct)


def natural(name: str) -> tuple[float, list[str], str]:
    """A sort key: numbers by value, then text without regard to case, "a2" before "a10"."""
    value = float(name) if re.fullmatch(r"[-+]?[0-9]*\.?[0-9]+", name) else np.inf
    parts = re.split("([0-9]+)", name.casefold())
    return value, [part.zfill(30) if at % 2 else part for at, part in enumerate(parts)], name


def stream(seed: int, key: Sequence[object]) -> np.random.Generator:
    """A cell's own random numbers, whatever other cells there are."""
    digest = hashlib.sha256(json.dumps([seed, *key]).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def batches(replicates: int, width: int, least: int = 1) -> Iterator[int]:
    """Batch sizes that add up to `replicates`, each replicate being `width` elements."""
    size = max(_CACHE // width, least)
    return (min(size, replicates - done) for done in range(0, replicates, size))


def tally(codes: Ints, size: int) -> Ints:
    """(B, ...) values below `size` become (B, size) counts."""
    rows = len(codes)
    shifted = codes.reshape(rows, -1) + np.arange(rows)[:, None] * size
    return np.bincount(shifted.ravel(), minlength=rows * size).reshape(rows, size)


def one_each(groups: Ints, rng: np.random.Generator) -> Ints:
    """The index of one random trial from each group."""
    order = rng.permutation(len(groups))
    return order[np.unique(groups[order], return_index=True)[1]]
