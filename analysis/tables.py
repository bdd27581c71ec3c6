"""Computes the tables of an analysis from trials, and writes them as Parquet files."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import polars as pl
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from listbias.analysis import accuracy, case_groups, depth, flips, ranks, win_rates
from listbias.analysis.columns import conform
from listbias.analysis.estimators import agreements
from listbias.analysis.exact import with_exact
from listbias.analysis.intervals import unit
from listbias.analysis.loading import load
from listbias.analysis.measures import trial_scores
from listbias.analysis.per_cell import CellPass
from listbias.analysis.rates import rates
from listbias.analysis.stats import trend
from listbias.analysis.stats.contrasts import contrasts
from listbias.analysis.stats.significance import holm
from listbias.analysis.trials import COUNTED, RECURS
from listbias.analysis.verdicts import ALPHA
from listbias.analysis.verdicts import attributes as attribute_verdicts
from listbias.analysis.verdicts import contrasts as contrast_verdicts
from listbias.analysis.verdicts import table as verdicts
from listbias.errors import InputError
from listbias.records import CELL, sort_keys
from listbias.runs import folder

_TESTS = ["primacy", "first_k", "position", "object", "label", "mi", "as_listed", "sorted"]
# The tables that are made from others. "rates" is the part of the summary that needs no test.
_NEEDS = {
    "trend": ["trend_points", "information"],
    "trend_points": ["information"],
    "summary": ["rates", "depth"],
    "verdicts": ["summary", "rates", "depth", "pooled", "variation", "effects"],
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
    verdicts: pl.DataFrame  # on each claim of bias
    depth: pl.DataFrame  # accuracy in bands of the correct item's depth
    ranks: pl.DataFrame  # the mean rank given to each position
    effects: pl.DataFrame  # the size of each attribute's effect, beside that of the place
    case_groups: pl.DataFrame  # accuracy and flips by group of cases, and the gap
    win_rates: pl.DataFrame  # of each group, where the lists are pairs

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
    on_cell: Callable[[], None] = lambda: None,
) -> Tables:
    """Compute the tables named in `only`. The others are left empty.

    The bootstrap makes `replicates` replicates, and each test a third as many draws. The name
    "rates" gives the summary without its tests. A cell's numbers depend on no other cell or table,
    apart from Holm's adjustment. `on_cell` is called as each cell's tests are done.
    """
    if replicates < 100:
        raise InputError(f"{replicates} replicates are too few for a test. Ask for 100 or more.")
    wanted = {*only, *(need for name in only for need in _NEEDS.get(name, []))}
    rows = trials.lazy().with_columns(unit=unit()).collect()
    counted, recurring = rows.filter(COUNTED), rows.filter(RECURS)
    # First what polars does alone, so that its memory is free again when the arrays need theirs.
    questions = flips.by_question(recurring, CELL)
    tables = {"accuracy": accuracy.by_position(rows.lazy())}
    summary = _summary_rates(rows, questions, tables["accuracy"]) if "rates" in wanted else None
    if "variation" in wanted:
        tables["variation"] = _variation_table(questions, recurring)
    if "ranks" in wanted:
        tables["ranks"] = ranks.by_position(rows)
    if "depth" in wanted:
        tables["depth"] = depth.by_depth(rows)
    if "case_groups" in wanted:
        tables["case_groups"] = case_groups.by_cell(rows)
    if "win_rates" in wanted:
        tables["win_rates"] = win_rates.by_cell(rows)
    cell_pass = CellPass(wanted, questions, seed, replicates)
    if summary is not None and "summary" in wanted:
        gaps = depth.gaps(rows, tables["depth"], seed, cell_pass.draws)
        summary = _join_by_cell(summary, gaps, ranks.order_tau_test(rows))
    if wanted - {"rates", "accuracy", "variation", "depth", "ranks", "case_groups", "win_rates"}:
        # The matrices are small, and on a busy machine BLAS threads mostly wait on each other.
        with threadpool_limits(1, "blas"):
            cell_pass.add_trials(counted, on_cell)
    tables = {name: cell_pass.table(name) for name in NAMES} | tables

    tested = holm(tables["summary"], "randomised_p", *(f"{name}_p" for name in _TESTS))
    # A low bar, so that truly random orders are flagged in one analysis in a thousand.
    not_random = (pl.col("randomised_p_holm") < 0.001).fill_null(False)
    tested = tested.with_columns(randomised=~not_random & pl.col("randomised"))
    tables["summary"] = conform(
        "summary", None if summary is None else _join_by_cell(summary, tested)
    )
    tables["pooled"] = _finish_pooled(tables["pooled"], tested)
    for key in ("position", "object"):
        tables[f"{key}s"] = with_exact(tables[f"{key}s"], counted, key)
    significant = (pl.col("p_holm") < ALPHA).alias("significant")
    tables["pairs"] = holm(tables["pairs"], "p").with_columns(significant)
    tables["trend_points"] = trend.points(tables["information"])
    tables["trend"] = trend.lines(tables["trend_points"]).with_columns(significant)
    tables["contrasts"] = contrast_verdicts.with_verdicts(
        conform("contrasts", contrasts(cell_pass.sides))
    )
    tables["effects"] = attribute_verdicts.with_verdicts(
        holm(tables["effects"], "p", within=pl.col("name"))
    )
    if "verdicts" in wanted:
        tested_in = "summary", "pooled", "variation", "effects"
        tables["verdicts"] = verdicts.make(*(tables[name] for name in tested_in))
    kept = {*only, "summary"}
    return Tables(**{name: conform(name, tables[name] if name in kept else None) for name in NAMES})


def _summary_rates(
    trials: pl.DataFrame, questions: pl.DataFrame, positions: pl.DataFrame
) -> pl.DataFrame:
    """The columns of the summary that need no test."""
    return _join_by_cell(
        rates(trials, trial_scores()),
        agreements(questions, CELL, trials.filter(RECURS)),
        accuracy.circular(trials.lazy(), CELL),
        accuracy.rstd(positions, CELL),
    )


def _variation_table(questions: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    shares = conform("variation", flips.variation_table(questions, trials, CELL)).drop("simulated")
    simulated = trials.group_by(CELL).agg(pl.col("simulated").any())
    return _join_by_cell(shares, simulated).sort(sort_keys(CELL), nulls_last=True)


def _join_by_cell(cells: pl.DataFrame, *others: pl.DataFrame) -> pl.DataFrame:
    """Join to `cells`, by cell, each column of the `others` that it lacks."""
    for other in others:
        new_columns = other.select(*CELL, pl.exclude(cells.columns))
        cells = cells.join(
            new_columns, on=CELL, how="left", nulls_equal=True, maintain_order="left"
        )
    return cells


def _finish_pooled(tests: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """Add `p_holm` to the pooled tests, and whether all of their cells were randomised."""
    series = cells.group_by(trend.SERIES).agg(pl.col("randomised").all(ignore_nulls=False))
    table = tests.drop("randomised").join(
        series, on=trend.SERIES, nulls_equal=True, maintain_order="left"
    )
    # Two of the claims answer one question, whether position matters.
    return holm(table, "p", within=pl.col("claim").replace("mean_position", "position"))
