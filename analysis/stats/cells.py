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

_BATCH_ELEMENTS = 50_000  # a larger array outgrows the processor's cache, and is slower


class Coded(NamedTuple):
    """A name for each entry of each list, stored as integer codes."""

    names: Sequence[Any]  # in natural order
    codes: Ints  # (T, n), indices of `names`, or -1


class Attribute(NamedTuple):
    """A category or a number for each entry of each list."""

    name: str
    values: Floats  # (T, n): the numbers, or indices of `levels`. NaN where it is missing.
    levels: Sequence[str] | None = None  # of a category
    dealt: bool = False  # at random, in every trial


@dataclass(frozen=True)
class CellArrays:
    objects: Sequence[str]  # in natural order
    items: Ints  # (T, n), indices of `objects`
    places: Ints  # (T, k), the positions picked, from 0, in the reply's order
    units: Ints  # (T,), from 0: what is resampled whole
    blocks: Ints  # (T,), from 0: trials that share one random order, and so one set of items
    correct: Bools  # (T, n), true for a correct item
    free: Bools  # (T, n), false for a pinned item
    groups: Coded | None = None
    labels: Coded | None = None
    attributes: Sequence[Attribute] = ()  # with the group, and the log2 of the length
    deals: Ints | None = None  # (T,), equal for trials that share one random deal
    has_cases: bool = False  # its units are cases

    @property
    def length(self) -> int:
        return int(self.items.shape[1])

    @property
    def select(self) -> int:
        return int(self.places.shape[1])

    def picked(self, entries: NDArray[Any]) -> NDArray[Any]:
        """From (T, n) values, one for each entry, the (T, k) values at the places picked."""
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
    def largest_block(self) -> int:
        """The number of trials in the largest block."""
        return int(np.bincount(self.blocks).max())

    @cached_property
    def independent_orders(self) -> bool:
        """Whether each trial's whole order was drawn on its own: no blocks and no pinned items."""
        return self.largest_block == 1 and bool(self.free.all())

    def take(self, rows: Ints | Bools) -> "CellArrays":
        """The trials at `rows`, renumbered as if they had been encoded without the others."""

        def take_coded(coded: Coded | None) -> Coded | None:
            if coded is None or not (known := coded.codes[rows] >= 0).any():
                return None
            used, codes = unique_codes(coded.codes[rows][known])
            recoded = np.full(known.shape, -1)
            recoded[known] = codes
            return Coded([coded.names[code] for code in used], recoded)

        used, items = unique_codes(self.items[rows])
        return CellArrays(
            [self.objects[code] for code in used],
            items,
            self.places[rows],
            renumber(self.units[rows]),
            renumber(self.blocks[rows]),
            self.correct[rows],
            self.free[rows],
            take_coded(self.groups),
            take_coded(self.labels),
            [one._replace(values=one.values[rows]) for one in self.attributes],
            None if self.deals is None else self.deals[rows],
            self.has_cases,
        )

    def by_label(self) -> "CellArrays | None":
        """The trials with their labels as the objects. None unless labels move between places."""
        if self.labels is None or (self.labels.codes < 0).any():
            return None
        names, codes = self.labels
        if len(np.unique(codes * self.length + np.arange(self.length))) == len(names):
            return None
        return replace(
            self, objects=names, items=codes, blocks=split_by_item_set(self.blocks, codes)
        )


def with_shared_keys(trials: pl.DataFrame) -> pl.DataFrame:
    """Replace `unit` and `block` by integer keys, and add the key `showing`.

    Each key is equal in all the cells that share what it stands for. A showing is the nth time that
    one list was shown, so `trials` must be in the order of asking.
    """
    shown, unit = pl.col("shown"), pl.col("unit")
    # A log may show a case in both orders, or twice in one, so each of its cases is one block.
    logged_case = pl.col("random_order").is_null() & unit.str.starts_with("c")
    showing = pl.struct(shown, pl.int_range(pl.len()).over("temperature", shown).alias("again"))
    draw = pl.coalesce("deal", "block").alias("draw")
    return (
        trials.with_columns(shown=pl.struct("pool", "case", "block", "items").hash())
        .with_columns(showing=showing.hash())
        .with_columns(
            unit=pl.when(unit.str.starts_with("c"))
            .then(pl.struct("pool", "case").hash())
            .when(unit.str.starts_with("b"))
            .then(pl.struct("pool", "length", draw).hash())
            .otherwise("showing"),
            block=pl.when(draw.is_null() & ~logged_case)
            .then("showing")
            .otherwise(pl.struct("case", draw).hash()),
        )
    )


def encode(trials: pl.DataFrame) -> CellArrays:
    """Trials of one number of picks, from `with_shared_keys`, as arrays.

    `places` is meaningful only for the usable trials. A shorter list ends in items of -1 that are
    not free, which only the choice model allows for.
    """
    length, select = max(trials["length"].unique()), trials["select"][0]

    def to_codes(lists: pl.Series, names: Sequence[str], width: int) -> Ints:
        sizes = lists.list.len().fill_null(0).to_numpy().astype(int)
        entries = lists.filter(sizes > 0).explode().cast(pl.Enum(names), strict=False)
        padded = np.full((len(lists), max(sizes.max(), width)), -1)
        filled = np.arange(padded.shape[1]) < sizes[:, None]
        padded[filled] = entries.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        return padded

    def encode_column(lists: pl.Series) -> Coded:
        names = sorted(lists.explode().drop_nulls().unique(), key=natural_sort_key)
        return Coded(names, to_codes(lists, names, length))

    objects, items = encode_column(trials["items"])
    picks = to_codes(trials["picks"].list.head(select), objects, select)
    places = np.stack([(items == pick[:, None]).argmax(axis=1) for pick in picks.T], axis=1)

    def is_listed_in(column: str) -> Bools:
        listed = np.zeros(items.shape, bool)
        for codes in to_codes(trials[column], objects, 0).T:
            listed |= items == codes[:, None]
        return listed

    return CellArrays(
        objects,
        items,
        places,
        renumber(trials["unit"].to_numpy()),
        split_by_item_set(trials["block"].to_numpy(), items),
        is_listed_in("correct_items") & (items >= 0),
        ~is_listed_in("pinned") & (items >= 0),
        groups=encode_column(trials["groups"]) if trials["groups"].count() else None,
        labels=encode_column(trials["labels"]) if trials["labels"].count() else None,
        has_cases=trials["case"].n_unique() > 1,
    )


def with_attributes(cell: CellArrays, trials: pl.DataFrame) -> CellArrays:
    """Add the attributes of the `trials` that `cell` encodes."""
    lists = {"group": trials["groups"]}
    named = trials.select(pl.int_range(pl.len()).alias("row"), "attributes").drop_nulls()
    rows = pl.DataFrame({"row": range(trials.height)})
    for (name,), entries in (
        named.explode("attributes").unnest("attributes").group_by("name", maintain_order=True)
    ):
        entries = rows.join(entries, "row", "left", maintain_order="left")
        lists[name] = entries["levels" if entries["levels"].count() else "numbers"]
    lists["length"] = trials["text_lengths"].list.eval(pl.element().clip(1).log(2))

    def to_attribute(name: str, column: pl.Series) -> Attribute:
        sizes = column.list.len().fill_null(0).to_numpy().astype(int)
        entries, levels = column.filter(sizes > 0).explode(), None
        if entries.dtype == pl.String:
            levels = sorted(entries.drop_nulls().unique(), key=natural_sort_key)
            entries = entries.cast(pl.Enum(levels)).to_physical()
        values = np.full(cell.items.shape, np.nan)
        values[np.arange(cell.length) < sizes[:, None]] = entries.cast(pl.Float64).to_numpy()
        dealt = trials["dealt"].list.contains(name).fill_null(False).all()
        return Attribute(name, values, levels, dealt)

    attributes = [to_attribute(name, column) for name, column in lists.items() if column.count()]
    deals = trials.select(pl.struct("case", "deal").hash()).to_series().to_numpy()
    return replace(cell, attributes=attributes, deals=deals if trials["deal"].count() else None)


def total_variation(shares: Any, fair: Any) -> Any:
    """The share of picks that must move to make `shares` fair, along two arrays' last axis."""
    return abs(shares - fair).sum(axis=-1) / 2


def unique_codes(codes: Ints) -> tuple[Ints, Ints]:
    """The distinct codes in order, and each code's index among them."""
    if codes.max(initial=0) > 4 * codes.size:
        return np.unique(codes, return_inverse=True)
    present = np.bincount(codes.ravel()) > 0
    return np.flatnonzero(present), (present.cumsum() - 1).take(codes)


def renumber(keys: Ints) -> Ints:
    """Number the distinct keys from 0, in order of first appearance."""
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    return first.argsort().argsort().take(codes)


def split_by_item_set(groups: Ints, items: Ints) -> Ints:
    """New group numbers, which split each group of trials until it shows one set of items."""
    hashes = np.random.default_rng(0).integers(2**64, size=items.max() + 1, dtype=np.uint64)
    return renumber(hashes.take(items).sum(axis=1) + groups.astype(np.uint64))


def natural_sort_key(name: str) -> tuple[float, list[str], str]:
    """A sort key: numbers by value, then text without regard to case, "a2" before "a10"."""
    value = float(name) if re.fullmatch(r"[-+]?[0-9]*\.?[0-9]+", name) else np.inf
    parts = re.split("([0-9]+)", name.casefold())
    # The odd parts are runs of digits, which sort by value once they are padded.
    padded = [part.zfill(30) if index % 2 else part for index, part in enumerate(parts)]
    return value, padded, name


def seeded_rng(seed: int, key: Sequence[object]) -> np.random.Generator:
    """A generator seeded by `seed` and `key`, so that no cell's draws depend on another's."""
    digest = hashlib.sha256(json.dumps([seed, *key]).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def batch_sizes(replicates: int, width: int, least: int = 1) -> Iterator[int]:
    """Batch sizes that add up to `replicates`, each replicate being `width` elements."""
    size = max(_BATCH_ELEMENTS // width, least)
    return (min(size, replicates - done) for done in range(0, replicates, size))


def bincount_rows(codes: Ints, size: int) -> Ints:
    """Count the codes of each row: (B, ...) codes below `size` give (B, size) counts."""
    row_count = len(codes)
    if codes[0].size > 1000:  # then a call for each costs less than shifting them apart
        return np.array([np.bincount(row.ravel(), minlength=size) for row in codes])
    shifted = codes.reshape(row_count, -1) + np.arange(row_count)[:, None] * size
    return np.bincount(shifted.ravel(), minlength=row_count * size).reshape(row_count, size)


def sample_one_per_group(groups: Ints, rng: np.random.Generator) -> Ints:
    """The index of one random trial from each group."""
    order = rng.permutation(len(groups))
    return order[np.unique(groups[order], return_index=True)[1]]
