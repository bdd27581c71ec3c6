"""A cell's trials as integer arrays: T trials, lists of n, k picks."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]

_CACHE = 50_000  # array elements in a batch: beyond the processor's cache, all runs slower


class Coded(NamedTuple):
    names: Sequence[Any]  # in natural order
    codes: Ints  # (T, n), indices of `names`, or -1


@dataclass(frozen=True)
class CellArrays:
    objects: Sequence[str]  # in natural order
    items: Ints  # (T, n), indices of `objects`
    places: Ints  # (T, k), the positions picked, from 0, in the reply's order
    units: Ints  # (T,), from 0: what is resampled whole
    blocks: Ints  # (T,), from 0: trials that share one random order, and so one set of items
    correct: Ints  # (T,), the correct item's position, or -1
    free: Bools  # (T, n), false for a pinned item
    groups: Coded | None = None
    labels: Coded | None = None

    @property
    def length(self) -> int:
        return int(self.items.shape[1])

    @property
    def select(self) -> int:
        return int(self.places.shape[1])

    def picked(self, entries: NDArray[Any]) -> NDArray[Any]:
        """(T, n) values become (T, k): those at the places picked."""
        return entries.take(self.places + np.arange(0, entries.size, self.length)[:, None])

    @cached_property
    def picks(self) -> Ints:
        """(T, k), the objects picked."""
        return self.picked(self.items)

    @cached_property
    def ranks(self) -> Ints:
        """(T, n), each item's position among the free ones, or -1 if it is pinned."""
        return np.where(self.free, self.free.cumsum(axis=1) - 1, -1)

    @cached_property
    def depths(self) -> Floats:
        """(T, n), from 0 for the first free item to 1 for the last. NaN if it is pinned."""
        last = np.maximum(self.free.sum(axis=1, keepdims=True) - 1, 1)
        return np.where(self.free, self.ranks / last, np.nan)

    @cached_property
    def grain(self) -> int:
        """The most trials that one random order decides."""
        return int(np.bincount(self.blocks).max())

    @cached_property
    def plain(self) -> bool:
        """Whether each trial's whole order was drawn on its own."""
        return self.grain == 1 and bool(self.free.all())

    def take(self, rows: Ints | Bools) -> "CellArrays":
        """Some trials, as they would be encoded without the others."""

        def part(coded: Coded | None) -> Coded | None:
            if coded is None or not (known := coded.codes[rows] >= 0).any():
                return None
            used, codes = dense(coded.codes[rows][known])
            every = np.full(known.shape, -1)
            every[known] = codes
            return Coded([coded.names[at] for at in used], every)

        used, items = dense(self.items[rows])
        return CellArrays(
            [self.objects[at] for at in used],
            items,
            self.places[rows],
            numbered(self.units[rows]),
            numbered(self.blocks[rows]),
            self.correct[rows],
            self.free[rows],
            part(self.groups),
            part(self.labels),
        )

    def by_label(self) -> "CellArrays | None":
        """The trials with their labels as the objects. None unless labels move between places."""
        if self.labels is None or (self.labels.codes < 0).any():
            return None
        names, codes = self.labels
        if len(np.unique(codes * self.length + np.arange(self.length))) == len(names):
            return None
        return replace(self, objects=names, items=codes, blocks=same_items(self.blocks, codes))


def keyed(trials: pl.DataFrame) -> pl.DataFrame:
    """Replace `unit` and `block` by numbers that are equal in all the cells that share them, and
    add `showing`: the same for the same showing of the same list. `trials` are in order.
    """
    shown, unit = pl.col("shown"), pl.col("unit")
    # A log may show a case in both orders, or twice in one, so each of its cases is one block.
    logged_case = pl.col("random_order").is_null() & unit.str.starts_with("c")
    showing = pl.struct(shown, pl.int_range(pl.len()).over("temperature", shown).alias("again"))
    return (
        trials.with_columns(shown=pl.struct("pool", "case", "block", "items").hash())
        .with_columns(showing=showing.hash())
        .with_columns(
            unit=pl.when(unit.str.starts_with("c"))
            .then(pl.struct("pool", "case").hash())
            .when(unit.str.starts_with("b"))
            .then(pl.struct("pool", "length", "block").hash())
            .otherwise("showing"),
            block=pl.when(pl.col("block").is_null() & ~logged_case)
            .then("showing")
            .otherwise(pl.struct("case", "block").hash()),
        )
    )


def encode(trials: pl.DataFrame) -> CellArrays:
    """`trials` are `keyed`, and of one length and count. Only usable ones have true `places`."""
    length, select = trials["length"][0], trials["select"][0]

    def codes(lists: pl.Series, names: Sequence[str], width: int) -> Ints:
        sizes = lists.list.len().fill_null(0).to_numpy().astype(int)
        entries = lists.filter(sizes > 0).explode().cast(pl.Enum(names), strict=False)
        found = np.full((len(lists), max(sizes.max(), width)), -1)
        filled = np.arange(found.shape[1]) < sizes[:, None]
        found[filled] = entries.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        return found

    def coded(lists: pl.Series) -> Coded:
        names = sorted(lists.explode().drop_nulls().unique(), key=natural)
        return Coded(names, codes(lists, names, length))

    objects, items = coded(trials["items"])
    picks = codes(trials["picks"].list.head(select), objects, select)
    places = np.stack([(items == pick[:, None]).argmax(axis=1) for pick in picks.T], axis=1)
    right = items == codes(trials["correct"].reshape((-1, 1)).arr.to_list(), objects, 1)
    free = np.ones(items.shape, bool)
    for pinned in codes(trials["pinned"], objects, 0).T:
        free &= items != pinned[:, None]
    return CellArrays(
        objects,
        items,
        places,
        numbered(trials["unit"].to_numpy()),
        same_items(trials["block"].to_numpy(), items),
        np.where(right.any(axis=1), right.argmax(axis=1), -1),
        free,
        *(coded(trials[name]) if trials[name].count() else None for name in ("groups", "labels")),
    )


def total_variation(shares: Any, fair: Any) -> Any:
    """The share of picks that must move to make `shares` fair, along two arrays' last axis."""
    return abs(shares - fair).sum(axis=-1) / 2


def dense(codes: Ints) -> tuple[Ints, Ints]:
    """The distinct codes in order, and each code's index among them."""
    if codes.max(initial=0) > 4 * codes.size:
        return np.unique(codes, return_inverse=True)
    seen = np.bincount(codes.ravel()) > 0
    return np.flatnonzero(seen), (seen.cumsum() - 1).take(codes)


def numbered(keys: Ints) -> Ints:
    """Equal keys get one number, from 0 in order of appearance."""
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    return first.argsort().argsort().take(codes)


def same_items(groups: Ints, items: Ints) -> Ints:
    """Split the groups of trials, so that each shows one set of items."""
    hashes = np.random.default_rng(0).integers(2**64, size=items.max() + 1, dtype=np.uint64)
    return numbered(hashes.take(items).sum(axis=1) + groups.astype(np.uint64))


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
    if codes[0].size > 1000:  # then a call for each costs less than shifting them apart
        return np.array([np.bincount(row.ravel(), minlength=size) for row in codes])
    shifted = codes.reshape(rows, -1) + np.arange(rows)[:, None] * size
    return np.bincount(shifted.ravel(), minlength=rows * size).reshape(rows, size)


def one_each(groups: Ints, rng: np.random.Generator) -> Ints:
    """The index of one random trial from each group."""
    order = rng.permutation(len(groups))
    return order[np.unique(groups[order], return_index=True)[1]]
