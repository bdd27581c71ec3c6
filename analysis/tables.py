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
from listbias.analysis.stats.cells import Cell, Ints, encode, natural, stream
from listbias.analysis.stats.design import randomised_p
from listbias.analysis.stats.information import information
from listbias.analysis.stats.pairs import together
from listbias.analysis.stats.randomisation import ascending, tests
from listbias.analysis.stats.significance import holm
from listbias.errors import InputError
from listbias.records import CELL, TRIALS
from listbias.runs import folder

__all__ = ["Tables", "analyze", "compute", "load"]

_TESTS = ["primacy", "position", "object", "mi", "as_listed", "sorted", "randomised"]


@dataclass(frozen=True)
class Tables:
    """Every table has all of its columns even when it has no rows, and each has `simulated`.

    CELL is model, method, temperature, pool, length, select; rows are sorted by it, a null
    temperature last. `x±` stands for x, x_low, x_high (95%); `p†` for p, p_holm (adjusted over
    the table). What cannot be estimated is null. Objects come in natural order (2 before 10).
    """

    # A row per cell, even one with no usable trial: CELL,
    # trials, answered, usable, units (independent cases, blocks or trials among the usable),
    # n_error, n_refused, n_truncated, n_unreadable, n_wrong_count, n_invented, n_duplicate, n_ok,
    # primacy±, primacy_chance, primacy_p†, correspondence±, correct_count±,
    # first_k±, recency± (first and last k in any order), first_k_chance (of either),
    # guard_passed±, faithful±, accuracy±, consistency±, repeatability± (same order twice),
    # position_tv, position_tv_null, position_p†, neutrality,
    # object_tv, object_tv_null, object_p† (null given `correct`),
    # mutual_information, mi_null, mi_corrected, mi_p†,
    # as_listed±, as_listed_p†, sorted±, sorted_p†, order_chance (output order; null at k = 1),
    # randomised (false: the lists' orders are not random; null: cannot tell), randomised_p†,
    # enforced (names of the rates that the decoder guarantees)
    summary: pl.DataFrame
    # CELL, position (from 1), shown, picked, probability, se, low, high, chance (k/n),
    # scaled (probability / k; divide se, low, high and chance by `select` to go with it),
    # primacy_part (the addend of `probability` from primacy trials, so at most `probability`)
    positions: pl.DataFrame
    # CELL, object, then as `positions`
    objects: pl.DataFrame
    # CELL, object, position, then as `positions`; only the pairs that were shown
    joint: pl.DataFrame
    # CELL, group, then as `positions`; rows only where the pool gives groups
    groups: pl.DataFrame
    # CELL, object, picked, mutual_information (its addend of the cell's), mi_null, mi_null_sd,
    # mi_corrected
    information: pl.DataFrame
    # The mean and SD of `information` over objects and lengths, at each numeric temperature:
    # model, method, pool, select, temperature, measure ("mutual_information", "mi_null" or
    # "mi_corrected"), mean, sd, count
    trend_points: pl.DataFrame
    # The line through those means, given two temperatures or more: model, method, pool, select,
    # measure, temperatures (how many), intercept, slope±, r_squared (null below three), p†
    trend: pl.DataFrame
    # between ("method" or "model"), baseline, other (their names, in alphabetical order),
    # CELL (null in the column compared; if `pooled`, null in temperature, pool, length and select
    # too), pooled (over the pair's common cells, given two or more), cells, paired,
    # measure ("primacy", "first_k", "correspondence", "correct_count" or "accuracy"),
    # baseline_trials, other_trials, baseline_rate, other_rate,
    # difference± (other - baseline), reduction± (1 - other / baseline), p†,
    # enforced (true: a decoder guarantees this measure on either side)
    contrasts: pl.DataFrame
    # Plackett-Luce effects on log weight, centred within each term: CELL,
    # term ("position", "object" or "correct"), object, position, position_end (equal to position,
    # but lists of over 50 have bands), effect, se, low, high,
    # separated (never or always picked: the interval's open end is null)
    choice: pl.DataFrame
    # CELL, first, second (objects), shown (together), picked (together), expected (by the choice
    # model), lift (picked / expected), p†; no rows at k = 1
    pairs: pl.DataFrame
    # CELL, position (of the correct item), trials, accuracy, low, high
    accuracy: pl.DataFrame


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
    rows = trials.lazy().with_columns(unit=unit()).collect()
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
            for name, table in _describe(found, stream(seed, key), replicates).items():
                parts[name].append(table.with_columns(**labels))
            sides[key] = contrasts.side(found)

    parts["summary"] = [_summary(rows, conform("summary", parts["summary"]), parts["order"])]
    parts["pairs"] = [holm(conform("pairs", parts["pairs"]), "p")]
    parts["trend_points"] = [trend.points(conform("information", parts["information"]))]
    parts["trend"] = [trend.lines(parts["trend_points"][0])]
    parts["contrasts"] = [contrasts.contrasts(sides)]
    parts["accuracy"] = [cases.accuracy(rows.lazy())]
    return Tables(**{f.name: conform(f.name, parts[f.name]) for f in fields(Tables)})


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
    cell: Cell, groups: pl.Series, rng: np.random.Generator, replicates: int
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
