"""Trials become tables."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import polars as pl
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from listbias.analysis import cases
from listbias.analysis.columns import conform
from listbias.analysis.exact import with_exact
from listbias.analysis.intervals import unit
from listbias.analysis.loading import load
from listbias.analysis.metrics import HITS, rates
from listbias.analysis.stats import trend
from listbias.analysis.stats.contrasts import contrasts
from listbias.analysis.stats.significance import holm
from listbias.analysis.sweep import Sweep
from listbias.errors import InputError
from listbias.records import CELL, TRIALS
from listbias.runs import folder, migration

__all__ = ["Tables", "analyze", "compute", "load", "write"]

_TESTS = ["primacy", "first_k", "position", "object", "label", "mi", "as_listed", "sorted"]
# The tables that are made from others. "rates" is the part of the summary that needs no test.
_NEEDS = {
    "trend": ["trend_points", "information"],
    "trend_points": ["information"],
    "summary": ["rates"],
}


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
    labels: pl.DataFrame  # as `positions`, where the labels are shuffled
    pooled: pl.DataFrame  # one test of each claim over temperatures and lengths
    variation: pl.DataFrame  # the shares of content, order and noise

    def _repr_html_(self) -> str:
        from listbias.analysis.report.templates import notebook  # which imports this module

        return notebook(self)


NAMES = [field.name for field in fields(Tables)]


def analyze(
    runs: Sequence[Path], out: Path | None = None, *, seed: int = 0, replicates: int = 3000
) -> Tables:
    """Write the runs' tables as Parquet files in `out`, by default the first run's `analysis`."""
    tables = compute(load(runs), seed=seed, replicates=replicates)
    write(tables, Path(runs[0]) / "analysis" if out is None else Path(out))
    return tables


def write(tables: Tables, out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name in NAMES:
            with folder.replacing(out / f"{name}.parquet") as scratch:
                getattr(tables, name).write_parquet(scratch)
    except OSError as error:
        raise InputError(
            f"Cannot write the tables in {out} ({error}). Name another folder with --out."
        ) from None


def compute(
    trials: pl.DataFrame | pl.LazyFrame,
    *,
    seed: int = 0,
    replicates: int = 3000,
    only: Collection[str] = NAMES,
) -> Tables:
    """The tables named in `only`, from `replicates` replicates and a third as many draws a test.

    The others are empty, but "rates" gives the summary without its tests. A cell's numbers depend
    on no other cell or table, apart from Holm's adjustment.
    """
    if replicates < 100:
        raise InputError(f"{replicates} replicates are too few for a test. Ask for 100 or more.")
    wanted = {*only, *(need for name in only for need in _NEEDS.get(name, []))}
    rows = migration.table(trials.lazy(), TRIALS).with_columns(unit=unit()).collect()
    if "drawn" not in rows.columns:  # `load` knows which orders were drawn at random
        rows = rows.with_columns(drawn=False)
    # First what polars does alone, so that its memory is free again when the arrays need theirs.
    accuracy = cases.accuracy(rows.lazy()) if wanted & {"accuracy", "rates"} else None
    summary = _rates(rows, accuracy) if accuracy is not None and "rates" in wanted else None
    sweep = Sweep(wanted, seed, replicates)
    if wanted - {"rates", "accuracy"}:
        # The matrices are small, and on a busy machine BLAS threads mostly wait on each other.
        with threadpool_limits(1, "blas"):
            sweep.over(rows)
    found = {name: sweep.table(name) for name in NAMES}

    tested = holm(found["summary"], "randomised_p", *(f"{name}_p" for name in _TESTS))
    # A low bar, so that truly random orders are flagged in one analysis in a thousand.
    ordered = (pl.col("randomised_p_holm") < 0.001).fill_null(False)
    tested = tested.with_columns(randomised=~ordered & pl.col("randomised"))
    found["summary"] = conform("summary") if summary is None else _joined(summary, tested)
    found["accuracy"] = conform("accuracy", accuracy)
    found["pooled"] = _pooled(found["pooled"], tested)
    for key in ("position", "object"):
        found[f"{key}s"] = with_exact(found[f"{key}s"], rows, key)
    found["pairs"] = holm(found["pairs"], "p")
    found["trend_points"] = trend.points(found["information"])
    found["trend"] = trend.lines(found["trend_points"])
    found["contrasts"] = contrasts(sweep.sides)
    kept = {*only, "summary"}
    return Tables(**{name: conform(name, found[name] if name in kept else None) for name in NAMES})


def _rates(trials: pl.DataFrame, accuracy: pl.DataFrame) -> pl.DataFrame:
    rows = trials.lazy()
    by_case = cases.consistency(rows), cases.circular_accuracy(rows), cases.rstd(accuracy)
    return _joined(rates(rows, HITS), *by_case)


def _joined(cells: pl.DataFrame, *others: pl.DataFrame) -> pl.DataFrame:
    """With the others' columns that it lacks."""
    for more in others:
        fresh = more.select(*CELL, pl.exclude(cells.columns))
        cells = cells.join(fresh, on=CELL, how="left", nulls_equal=True, maintain_order="left")
    return cells


def _pooled(tests: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    series = cells.group_by(trend.SERIES).agg(pl.col("randomised").all(ignore_nulls=False))
    table = tests.drop("randomised").join(
        series, on=trend.SERIES, nulls_equal=True, maintain_order="left"
    )
    # Two of the claims answer one question, whether position matters.
    return holm(table, "p", within=pl.col("claim").replace("mean_position", "position"))
