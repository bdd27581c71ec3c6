"""One pass over the cells, which makes the rows of every table that needs arrays."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from listbias.analysis import flips
from listbias.analysis.columns import conform
from listbias.analysis.measures import contrasted, trial_scores
from listbias.analysis.position import Unevenness
from listbias.analysis.stats import choice, claim_tests, design
from listbias.analysis.stats.bootstrap import shares
from listbias.analysis.stats.cells import CellArrays, Coded, encode, keyed, stream
from listbias.analysis.stats.claim_tests import Columns, Streams
from listbias.analysis.stats.pairs import together
from listbias.analysis.stats.sides import Rate, Side
from listbias.analysis.stats.trend import SERIES
from listbias.analysis.trials import ANSWERED, ENFORCED, USABLE
from listbias.records import CELL, DEFAULTS, sort_keys

_SHARES = {
    "positions": ["position"],
    "objects": ["object"],
    "joint": ["object", "position"],
    "groups": ["group"],
    "labels": ["label"],
}


class Sweep:
    def __init__(
        self, wanted: Collection[str], questions: pl.DataFrame, seed: int, replicates: int
    ) -> None:
        """`questions` is `flips.by_question`, by cell."""
        self.wanted, self.seed, self.replicates = wanted, seed, replicates
        self._flips = {
            cell: flips.between(rows, "orders").observed()
            for cell, rows in questions.group_by(CELL)
        }
        self.draws = max(replicates // 3, 200) - 1
        self.sides: dict[tuple[Any, ...], Side] = {}
        self._parts: dict[str, list[tuple[Columns, Columns]]] = defaultdict(list)

    def over(self, trials: pl.DataFrame) -> None:
        """`trials` have a `unit` column, and none is extra."""
        # Once glibc has freed a large block, it keeps smaller ones for reuse. Otherwise it returns
        # each batch's arrays to the system, and a sixth of the time goes on getting them back.
        np.empty(8 * 2**20, np.uint8)
        index = trials.select(*CELL, "index", "trial_id", "simulated", usable=USABLE)
        index = index.with_row_index("row").sort(
            *SERIES, "length", "temperature", "index", "trial_id"
        )
        for values, rows in index.group_by(SERIES, maintain_order=True):
            series = dict(zip(SERIES, values, strict=True))
            # The cells of one length may share their lists, so they are encoded together.
            found = [
                self._stratum(series | {"length": length}, trials[part["row"]])
                for (length,), part in rows.group_by("length", maintain_order=True)
            ]
            if "pooled" in self.wanted and (cells := rows.filter("usable").n_unique(CELL)) > 1:
                about = series | {"cells": cells, "simulated": rows["simulated"].any()}
                for row in claim_tests.pooled(
                    list(filter(None, found)), self._streams(series), self.draws
                ):
                    self._add("pooled", about, row)

    def table(self, name: str) -> pl.DataFrame:
        """In order of cell."""
        if not (parts := self._parts.pop(name, [])):
            return conform(name)
        if name in ("summary", "pooled"):  # each part is one row
            rows = pl.DataFrame([about | row for about, row in parts], infer_schema_length=None)
        else:
            abouts, blocks = zip(*parts, strict=True)
            columns = {key: _joined([block[key] for block in blocks]) for key in blocks[0]}
            sizes = [len(next(iter(block.values()))) for block in blocks]
            about = pl.DataFrame(abouts, infer_schema_length=None)
            rows = about[np.repeat(np.arange(len(sizes)), sizes)].hstack(pl.DataFrame(columns))
        table = conform(name, rows.fill_nan(None))
        keys = [key for key in CELL if key in table.columns]
        return table.sort(sort_keys(keys), nulls_last=True, maintain_order=True)

    def _add(self, table: str, about: Columns, columns: Columns) -> None:
        self._parts[table].append((about, columns))

    def _streams(self, key: Columns) -> Streams:
        # Without the axes at their defaults, so that a new axis changes no stored run's numbers.
        named = [
            [name, value] for name, value in key.items() if (name, value) not in DEFAULTS.items()
        ]
        return lambda purpose: stream(self.seed, [*named, purpose])

    def _stratum(self, key: Columns, trials: pl.DataFrame) -> CellArrays | None:
        """Describe each temperature's cell, and return the usable trials of all."""
        numbers = keyed(trials)
        arrays, scores = encode(numbers), trial_scores()
        compared = contrasted() if "contrasts" in self.wanted else []
        facts = numbers.select(
            pl.col("temperature", "showing", "unit", "simulated", "enforced"),
            pl.col("random_order", "independent"),
            answered=ANSWERED,
            usable=USABLE,
            row=pl.int_range(pl.len()),
            **{measure.name: scores[measure.name].cast(pl.Float32) for measure in compared},
        )
        for (temperature,), own in facts.partition_by("temperature", as_dict=True).items():
            cell, rows = key | {"temperature": temperature}, own["row"].to_numpy()
            about, whole = cell | {"simulated": own["simulated"].any()}, arrays.take(rows)
            for table, columns in self._describe(cell, whole, own):
                self._add(table, about, columns)
            if "contrasts" in self.wanted and own["answered"].any():
                self.sides[tuple(cell[name] for name in CELL)] = _side(whole, own)
        usable = facts["usable"].to_numpy()
        return arrays.take(usable) if usable.any() else None

    def _describe(
        self, key: Columns, whole: CellArrays, facts: pl.DataFrame
    ) -> Iterator[tuple[str, Columns]]:
        """One cell's rows of each table. All its lists show whether their orders are random, as
        which trials fail may well depend on their order.
        """
        wanted, usable = set(self.wanted), facts["usable"].to_numpy()
        streams = self._streams(key)
        summary: Columns = {
            "units": 0,
            "order_chance": 1 / math.factorial(whole.select) if whole.select > 1 else None,
            "randomised_p": design.randomised_p(whole, streams("randomised")),
            "randomised": facts["random_order"].fill_null(False).all()
            or design.moved(whole)
            or None,
        }
        if usable.any():
            cell = whole if usable.all() else whole.take(usable)
            summary["units"] = int(cell.units.max()) + 1
            for table in wanted & _SHARES.keys():
                yield from _shares(table, cell, streams(table), self.replicates)
            if "summary" in wanted:
                summary |= self._corrected(key, cell, facts.filter("answered"))
            if wanted & {"summary", "information"}:
                tested, by_object = claim_tests.in_cell(cell, streams, self.draws)
                summary |= tested
                if by_object:
                    yield "information", by_object
            if wanted & {"summary", "choice", "pairs"} and (fit := choice.fit(cell)):
                summary |= fit.summary
                yield "choice", fit.effects
                if "pairs" in wanted and cell.select > 1:
                    yield "pairs", together(cell, fit, streams("pairs"))
        yield "summary", summary

    def _corrected(self, key: Columns, cell: CellArrays, answered: pl.DataFrame) -> Columns:
        """The estimates of position TV and label TV that an audit gives."""
        independent = answered.filter("independent").height / answered.height
        flipped = self._flips.get(tuple(key[axis] for axis in CELL))
        picks = Unevenness([cell], answered.height, independent, flipped)
        estimates = {"position": picks.position_tv(), "label": picks.label_tv()}
        return {f"{name}_tv_corrected": tv and tv.value for name, tv in estimates.items()}


def _shares(
    table: str, cell: CellArrays, rng: np.random.Generator, replicates: int
) -> Iterator[tuple[str, Columns]]:
    """One of the tables of `_SHARES`, if the cell has what it is keyed by."""
    labelled = cell.by_label()
    every: dict[str, Coded | None] = {
        "position": Coded(
            range(1, cell.length + 1), np.where(cell.free, np.arange(cell.length), -1)
        ),
        "object": Coded(cell.objects, cell.items),
        "group": cell.groups,
        "label": Coded(labelled.objects, np.where(cell.free, labelled.items, -1))
        if labelled
        else None,
    }
    keys = {name: coded for name in _SHARES[table] if (coded := every[name])}
    if keys:
        shape, parts = (
            [len(key.names) for key in keys.values()],
            [key.codes for key in keys.values()],
        )
        entries = np.where(parts[-1] < 0, -1, np.ravel_multi_index(parts, shape, mode="clip"))
        codes, columns = shares(cell, entries, rng, replicates)
        levels = zip(keys.items(), np.unravel_index(codes, shape), strict=True)
        yield table, {name: np.array(key.names, object)[at] for (name, key), at in levels} | columns


def _side(whole: CellArrays, facts: pl.DataFrame) -> Side:
    answered = facts.filter("answered")
    cell = whole if answered.height == facts.height else whole.take(facts["answered"].to_numpy())
    showings, units, usable = (answered[name].to_numpy() for name in ("showing", "unit", "usable"))
    rates = _rates(cell)
    hits = answered.select(rate.name for rate in rates).to_numpy()
    return replace(
        Side.of(cell, showings, units, rates, hits, usable),
        enforced=frozenset(facts.select(ENFORCED.explode().drop_nulls()).to_series()),
        simulated=bool(facts["simulated"].any()),
    )


def _rates(cell: CellArrays) -> list[Rate]:
    """The measures that are contrasted, with the chances of those that are biases."""
    free = max(int(np.median(cell.free.sum(axis=1))), cell.select)
    row = {
        "length": cell.length,
        "select": cell.select,
        "primacy_chance": 1 / math.perm(free, cell.select),
        "first_k_chance": 1 / math.comb(free, cell.select),
    }
    measures = contrasted()
    chances = pl.DataFrame([row]).select(
        **{one.name: one.chance if one.is_bias else 0 for one in measures}
    )
    return [Rate(one.name, chances[one.name].item(), one.needs_usable) for one in measures]


def _joined(parts: Sequence[Any]) -> Any:
    if all(isinstance(part, np.ndarray) and part.dtype != object for part in parts):
        return np.concatenate(parts)
    return list(chain.from_iterable(parts))
