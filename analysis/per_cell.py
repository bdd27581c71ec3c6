"""One pass over the cells, which makes the rows of every table that needs arrays."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from listbias.analysis import effects, flips
from listbias.analysis.columns import conform
from listbias.analysis.measures import contrasted, trial_scores
from listbias.analysis.position import Unevenness
from listbias.analysis.stats import choice, claim_tests, order_checks
from listbias.analysis.stats.bootstrap import pick_rates
from listbias.analysis.stats.cells import (
    CellArrays,
    Coded,
    encode,
    seeded_rng,
    with_attributes,
    with_shared_keys,
)
from listbias.analysis.stats.claim_tests import Columns, Streams
from listbias.analysis.stats.contrast_scores import Rate, Side
from listbias.analysis.stats.pairs import picked_together
from listbias.analysis.stats.trend import SERIES
from listbias.analysis.trials import ANSWERED, ENFORCED, USABLE, as_selections
from listbias.records import CELL, DEFAULTS, sort_keys

_PICK_RATE_KEYS = {
    "positions": ["position"],
    "objects": ["object"],
    "joint": ["object", "position"],
    "groups": ["group"],
    "labels": ["label"],
}
_OF_CHOICE_MODEL = {"summary", "choice", "pairs", "effects"}


class CellPass:
    """Collects the rows of the `wanted` tables: call `add_trials`, then `table` for each."""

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

    def add_trials(self, trials: pl.DataFrame, on_cell: Callable[[], None]) -> None:
        """Compute every cell's rows. `trials` have a `unit` column, and none is extra."""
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
            strata = [
                self._add_stratum(series | {"length": length}, trials[part["row"]], on_cell)
                for (length,), part in rows.group_by("length", maintain_order=True)
            ]
            cells = rows.filter("usable").n_unique(CELL) if "pooled" in self.wanted else 0
            if cells > 1:
                identity = series | {"cells": cells, "simulated": rows["simulated"].any()}
                usable_strata = [stratum for stratum in strata if stratum is not None]
                for row in claim_tests.pooled(usable_strata, self._rng_streams(series), self.draws):
                    self._add_rows("pooled", identity, row)

    def table(self, name: str) -> pl.DataFrame:
        """Take out one table's rows, sorted by cell."""
        if not (parts := self._parts.pop(name, [])):
            return conform(name)
        if name in ("summary", "pooled"):  # each part is one row
            rows = pl.DataFrame(
                [identity | row for identity, row in parts], infer_schema_length=None
            )
        else:
            identities, blocks = zip(*parts, strict=True)
            columns = {key: _concatenate([block[key] for block in blocks]) for key in blocks[0]}
            sizes = [len(next(iter(block.values()))) for block in blocks]
            identity = pl.DataFrame(identities, infer_schema_length=None)
            values = pl.DataFrame(columns, strict=False)
            rows = identity[np.repeat(np.arange(len(sizes)), sizes)].hstack(values)
        table = conform(name, rows.fill_nan(None))
        keys = [key for key in CELL if key in table.columns]
        return table.sort(sort_keys(keys), nulls_last=True, maintain_order=True)

    def _add_rows(self, table: str, identity: Columns, columns: Columns) -> None:
        self._parts[table].append((identity, columns))

    def _rng_streams(self, key: Columns) -> Streams:
        # Without the axes at their defaults, so that a new axis changes no stored run's numbers.
        named = [
            [name, value] for name, value in key.items() if (name, value) not in DEFAULTS.items()
        ]
        return lambda purpose: seeded_rng(self.seed, [*named, purpose])

    def _add_stratum(
        self, key: Columns, trials: pl.DataFrame, on_cell: Callable[[], None]
    ) -> CellArrays | None:
        """Add the rows of each temperature's cell, and return all their usable trials as arrays."""
        keyed_trials = with_shared_keys(trials)
        selections = as_selections(keyed_trials)
        arrays, scores = encode(selections), trial_scores()
        if _OF_CHOICE_MODEL & set(self.wanted):
            arrays = with_attributes(arrays, selections)
        rates = _contrasted_rates(arrays) if "contrasts" in self.wanted else []
        facts = keyed_trials.select(
            pl.col("temperature", "showing", "unit", "simulated", "enforced"),
            pl.col("random_order", "independent", "ranked"),
            answered=ANSWERED,
            usable=selections.select(USABLE).to_series(),
            row=pl.int_range(pl.len()),
            **{rate.name: scores[rate.name].cast(pl.Float32) for rate in rates},
        )
        for (temperature,), cell_facts in facts.partition_by("temperature", as_dict=True).items():
            cell = key | {"temperature": temperature}
            rows = cell_facts["row"].to_numpy()
            identity = cell | {"simulated": cell_facts["simulated"].any()}
            all_trials = arrays.take(rows)
            for table, columns in self._cell_rows(cell, all_trials, cell_facts):
                self._add_rows(table, identity, columns)
            if "contrasts" in self.wanted and cell_facts["answered"].any():
                self.sides[tuple(cell[name] for name in CELL)] = _contrast_side(
                    all_trials, cell_facts, rates
                )
            on_cell()
        usable = facts["usable"].to_numpy()
        return arrays.take(usable) if usable.any() else None

    def _cell_rows(
        self, key: Columns, all_trials: CellArrays, facts: pl.DataFrame
    ) -> Iterator[tuple[str, Columns]]:
        """One cell's rows of each table, with the table's name.

        The test of random orders reads all the lists, usable or not, since which trials fail may
        well depend on their order.
        """
        wanted, usable = set(self.wanted), facts["usable"].to_numpy()
        streams = self._rng_streams(key)
        drawn_by_listbias = facts["random_order"].fill_null(False).all()
        summary: Columns = {
            "units": 0,
            "order_chance": 1 / math.factorial(all_trials.select)
            if all_trials.select > 1
            else None,
            "randomised_p": order_checks.randomised_p(all_trials, streams("randomised")),
            "randomised": True
            if drawn_by_listbias or order_checks.most_items_moved(all_trials)
            else None,
        }
        if usable.any():
            cell = all_trials if usable.all() else all_trials.take(usable)
            summary["units"] = int(cell.units.max()) + 1
            for table in wanted & _PICK_RATE_KEYS.keys():
                yield from _pick_rate_rows(table, cell, streams(table), self.replicates)
            if "summary" in wanted:
                summary |= self._corrected_tvs(key, cell, facts)
            if wanted & {"summary", "information"}:
                tested, by_object = claim_tests.in_cell(cell, streams, self.draws)
                summary |= tested
                if by_object:
                    yield "information", by_object
            if wanted & _OF_CHOICE_MODEL and (fit := choice.fit(cell)):
                fitted = effects.fit(cell, len(usable))
                summary |= fit.summary | (fitted.summary if fitted else {})
                yield "choice", _choice_columns(fit, fitted)
                if fitted:
                    yield "effects", _as_columns([asdict(one) for one in fitted.effects])
                if "pairs" in wanted and cell.select > 1:
                    yield "pairs", picked_together(cell, fit, streams("pairs"))
        yield "summary", summary

    def _corrected_tvs(self, key: Columns, cell: CellArrays, facts: pl.DataFrame) -> Columns:
        """The estimates of position TV and label TV that an audit gives."""
        answered = int(facts["answered"].sum())
        independent = (facts["independent"] & facts["answered"]).to_numpy().sum() / answered
        flipped = self._flips.get(tuple(key[axis] for axis in CELL))
        picks = Unevenness([cell], answered, independent, flipped)
        estimates = {"position": picks.position_tv(), "label": picks.label_tv()}
        return {f"{name}_tv_corrected": tv and tv.value for name, tv in estimates.items()}


def _pick_rate_rows(
    table: str, cell: CellArrays, rng: np.random.Generator, replicates: int
) -> Iterator[tuple[str, Columns]]:
    """A cell's rows of one table of pick rates. Nothing if it has no groups or labels for it."""
    labelled = cell.by_label()
    coded_by_key: dict[str, Coded | None] = {
        "position": Coded(
            range(1, cell.length + 1), np.where(cell.free, np.arange(cell.length), -1)
        ),
        "object": Coded(cell.objects, cell.items),
        "group": cell.groups,
        "label": None,
    }
    if labelled:
        coded_by_key["label"] = Coded(labelled.objects, np.where(cell.free, labelled.items, -1))
    keys = {name: coded for name in _PICK_RATE_KEYS[table] if (coded := coded_by_key[name])}
    if not keys:
        return
    # One code for each combination of the keys' levels.
    shape = [len(key.names) for key in keys.values()]
    parts = [key.codes for key in keys.values()]
    entries = np.where(parts[-1] < 0, -1, np.ravel_multi_index(parts, shape, mode="clip"))
    codes, columns = pick_rates(cell, entries, rng, replicates)
    levels = zip(keys.items(), np.unravel_index(codes, shape), strict=True)
    key_columns = {name: np.array(key.names, object)[index] for (name, key), index in levels}
    yield table, key_columns | columns


def _choice_columns(fit: choice.ChoiceFit, fitted: effects.Fitted | None) -> Columns:
    """An object's effect is all of the liking for it, so it is from the fit with no attributes."""
    if not (fitted and fitted.rows):
        return fit.effects
    objects = [row for row in choice.as_rows(fit.effects) if row["term"] == "object"]
    return _as_columns([dict.fromkeys(fit.effects) | row for row in fitted.rows + objects])


def _as_columns(rows: list[Columns]) -> Columns:
    return {name: [row[name] for row in rows] for name in rows[0]}


def _contrast_side(all_trials: CellArrays, facts: pl.DataFrame, rates: list[Rate]) -> Side:
    """The cell's answered trials, as one side of a contrast."""
    answered = facts if facts["answered"].all() else facts.filter("answered")
    cell = (
        all_trials
        if answered.height == facts.height
        else all_trials.take(facts["answered"].to_numpy())
    )
    showings, units, usable = (answered[name].to_numpy() for name in ("showing", "unit", "usable"))
    hits = np.column_stack([answered[rate.name].to_numpy() for rate in rates])
    return replace(
        Side.of(cell, showings, units, rates, hits, usable),
        enforced=frozenset(facts.select(ENFORCED.explode().drop_nulls()).to_series()),
        simulated=bool(facts["simulated"].any()),
        ranked=bool(facts["ranked"].any()),
    )


def _contrasted_rates(cell: CellArrays) -> list[Rate]:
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
        **{measure.name: measure.chance if measure.is_bias else 0 for measure in measures}
    )
    return [
        Rate(measure.name, chances[measure.name].item(), measure.needs_usable)
        for measure in measures
    ]


def _concatenate(parts: Sequence[Any]) -> Any:
    if all(isinstance(part, np.ndarray) and part.dtype != object for part in parts):
        return np.concatenate(parts)
    return list(chain.from_iterable(parts))
