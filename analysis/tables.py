"""Trials become tables."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from listbias.analysis import cases
from listbias.analysis.columns import conform
from listbias.analysis.intervals import estimate, unit
from listbias.analysis.loading import load
from listbias.analysis.metrics import ANSWERED, HEADLINE, HITS, USABLE, rates
from listbias.analysis.stats import choice, contrasts, trend
from listbias.analysis.stats.bootstrap import shares
from listbias.analysis.stats.cells import CellArrays, Ints, encode, natural, stream
from listbias.analysis.stats.design import randomised_p
from listbias.analysis.stats.information import information
from listbias.analysis.stats.pairs import together
from listbias.analysis.stats.randomisation import ascending, tests
from listbias.analysis.stats.significance import holm
from listbias.errors import InputError
from listbias.records import AXES, CELL, TRIALS
from listbias.runs import folder, migration

__all__ = ["Tables", "analyze", "compute", "load"]

_TESTS = ["primacy", "position", "object", "mi", "as_listed", "sorted", "randomised"]


@dataclass(frozen=True)
class Tables:
    """docs/statistics.md defines the columns. A table has them all even when it has no rows.

    Rows are sorted by cell, and objects come in natural order. What cannot be estimated is null.
    """

    summary: pl.DataFrame  # a row per cell, even one with no usable trial
    positions: pl.DataFrame  # how often each is picked when shown, as in the next three
    objects: pl.DataFrame
    joint: pl.DataFrame
    groups: pl.DataFrame
    information: pl.DataFrame  # each object's addend of the mutual information
    trend_points: pl.DataFrame  # their mean at each temperature
    trend: pl.DataFrame  # the line through those means
    contrasts: pl.DataFrame  # differences between cells
    choice: pl.DataFrame  # the choice model's effects
    pairs: pl.DataFrame  # objects picked together
    accuracy: pl.DataFrame  # by the position of the correct item


def analyze(
    runs: Sequence[Path], out: Path | None = None, *, seed: int = 0, replicates: int = 3000
) -> Tables:
    """Write the runs' tables as Parquet files in `out`, by default the first run's `analysis`."""
    tables = compute(load(runs), seed=seed, replicates=replicates)
    out = Path(runs[0]) / "analysis" if out is None else Path(out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        for field in fields(tables):
            with folder.replacing(out / f"{field.name}.parquet") as scratch:
                getattr(tables, field.name).write_parquet(scratch)
    except OSError as error:
        raise InputError(
            f"Cannot write the tables in {out} ({error}). Name another folder with --out."
        ) from None
    return tables


def compute(
    trials: pl.DataFrame | pl.LazyFrame, *, seed: int = 0, replicates: int = 3000
) -> Tables:
    """Every table, from `replicates` bootstrap replicates and a third as many draws a test."""
    if replicates < 100:
        raise InputError(f"{replicates} replicates are too few for a test. Ask for 100 or more.")
    rows = migration.table(trials.lazy(), TRIALS).with_columns(unit=unit()).collect()
    cells = (
        rows.with_row_index("row")
        .group_by(CELL)
        .agg(pl.col("row").sort_by("index", "trial_id"))
        .sort(CELL, nulls_last=True)
    )
    parts: dict[str, list[pl.DataFrame]] = defaultdict(list)
    sides = {}
    # The matrices are small, and on a busy machine BLAS threads mostly wait on each other.
    with threadpool_limits(1, "blas"):
        for at, key in enumerate(cells.select(CELL).iter_rows()):
            found = rows[cells["row"][at]]
            labels = {
                name: pl.lit(value, TRIALS[name]) for name, value in zip(CELL, key, strict=True)
            }
            labels["simulated"] = pl.lit(found["simulated"].any())
            for name, table in _describe(found, stream(seed, _stream_key(key)), replicates).items():
                parts[name].append(table.with_columns(**labels))
            sides[key] = contrasts.side(found)

    parts["summary"] = [_summary(rows, conform("summary", parts["summary"]), parts["order"])]
    parts["pairs"] = [holm(conform("pairs", parts["pairs"]), "p")]
    parts["trend_points"] = [trend.points(conform("information", parts["information"]))]
    parts["trend"] = [trend.lines(parts["trend_points"][0])]
    parts["contrasts"] = [contrasts.contrasts(sides)]
    parts["accuracy"] = [cases.accuracy(rows.lazy())]
    return Tables(**{f.name: conform(f.name, parts[f.name]) for f in fields(Tables)})


def _stream_key(key: Sequence[object]) -> list[object]:
    """Without the axes at their defaults, so that a new axis changes no stored run's numbers."""
    return [
        value
        for axis, value in zip(AXES, key, strict=True)
        if axis.default is None or value != axis.default
    ]


def _describe(
    trials: pl.DataFrame, rng: np.random.Generator, replicates: int
) -> dict[str, pl.DataFrame]:
    """One cell's rows of each table that needs arrays."""
    length, select = trials["length"][0], trials["select"][0]
    usable = trials.filter(USABLE)
    # All the lists count here: which trials fail may well depend on their order.
    summary: dict[str, Any] = {"randomised_p": randomised_p(encode(trials, picks=False), rng)}
    if select <= length:
        summary["first_k_chance"] = 1 / math.comb(length, select)
    if select > 1:
        summary["order_chance"] = 1 / math.factorial(select)
    if usable.is_empty():
        return {"summary": pl.DataFrame([summary | {"units": 0}])}

    cell = encode(usable)
    draws = max(replicates // 3, 200) - 1
    summary |= tests(cell, trials.select(ANSWERED.sum()).item(), rng, draws)
    linked, by_object = information(cell, summary, rng, draws)
    summary |= linked | {"units": int(cell.units.max()) + 1}
    if (cell.correct >= 0).any():  # preferring the right answer is no bias
        summary |= {"object_p": None, "object_tv_null": None}
    tables = _shares(cell, usable["groups"], rng, replicates) | {"information": by_object}
    if fit := choice.fit(cell):
        tables["choice"] = fit.effects
        if select > 1:
            tables["pairs"] = together(cell, fit, rng)
    if select > 1:
        order = {"as_listed": ascending(cell.places), "sorted": ascending(cell.picks)}
        tables["order"] = pl.DataFrame(order | {"unit": cell.units})
    return tables | {"summary": pl.DataFrame([summary])}


def _shares(
    cell: CellArrays, groups: pl.Series, rng: np.random.Generator, replicates: int
) -> dict[str, pl.DataFrame]:
    length = cell.items.shape[1]
    places = np.broadcast_to(np.arange(length), cell.items.shape)
    kinds: dict[str, Ints] = {
        "positions": places,
        "objects": cell.items,
        "joint": cell.items * length + places,
    }
    if names := sorted(groups.explode().drop_nulls().unique(), key=natural):
        entries = groups.fill_null(pl.lit([None] * length, groups.dtype)).explode()
        codes = entries.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(-1)
        kinds["groups"] = codes.to_numpy().reshape(-1, length)
    code, objects = pl.col("code"), pl.lit(pl.Series(cell.objects))
    labels = {
        "positions": {"position": code + 1},
        "objects": {"object": objects.gather(code)},
        "joint": {"object": objects.gather(code // length), "position": code % length + 1},
        "groups": {"group": pl.lit(pl.Series(names)).gather(code)},
    }
    found = shares(cell, kinds, rng, replicates)
    return {
        kind: rows.filter(code >= 0).with_columns(**labels[kind]) for kind, rows in found.items()
    }


def _summary(trials: pl.DataFrame, tested: pl.DataFrame, order: list[pl.DataFrame]) -> pl.DataFrame:
    others = {name: hit for name, hit in HITS.items() if name not in HEADLINE}
    found = [estimate(trials.lazy(), CELL, others), cases.consistency(trials.lazy())]
    if order:
        hits = {name: pl.col(name) for name in ("as_listed", "sorted")}
        found.append(estimate(pl.concat(order).lazy(), CELL, hits))
    table = rates(trials)
    for more in (*found, tested):
        fresh = more.select(*CELL, pl.exclude(table.columns))
        table = table.join(fresh, on=CELL, how="left", nulls_equal=True, maintain_order="left")
    table = holm(table, *(f"{name}_p" for name in _TESTS))
    # A low bar, so that truly random orders are flagged in one analysis in a thousand.
    return table.with_columns(randomised=pl.col("randomised_p_holm") >= 0.001)
