"""What each remedy buys over the two baselines, on the same cases, and what it costs.

`trials` show the lists in random or rotated orders, and `given` in the user's own.
"""

from collections.abc import Collection
from dataclasses import astuple

import numpy as np
import polars as pl

from listbias.analysis import audit, flips, metrics
from listbias.analysis.metrics import ACCURATE, USABLE
from listbias.analysis.stats import gains, gate
from listbias.analysis.stats.binomial import ERROR, Estimate
from listbias.analysis.stats.cells import Floats
from listbias.records import Json

# Rotations never repeat an order, as two random draws may, and so they overstate the flips that
# a plain shuffle would have. Against them, a remedy that only adds noise would seem to gain.
_same, _repeats = pl.col("same"), pl.col("between_repeats").fill_null(0)
_INDEPENDENT = (1 - _same) * pl.col("between_orders") + _same * _repeats
_INTERVALS = "accuracy", "accuracy_given", "gain", "accuracy_change", "over_chance"


def compare(
    trials: pl.DataFrame,
    given: pl.DataFrame,
    baseline: str,
    candidates: Collection[str],
    frozen: Collection[str] = (),
    margin: float = gains.MARGIN,
    alpha: float = 0.05,
) -> pl.DataFrame:
    """A row per method. `gain` is the rise in accuracy over the order as given or, where no case
    has a right answer, the fall in flips. Intervals are paired, and over cases.

    The `frozen` methods show one order whatever they are given, so their flips prove nothing.
    """
    blocks = _in_units(trials)
    units = blocks.select(pl.col("case").unique().sort())
    labelled = trials["correct"].is_not_null().any()

    def scores(rows: pl.DataFrame, score: pl.Expr = ACCURATE) -> Floats:
        return _aligned(units, rows.group_by("case").agg(score.mean()))

    base, base_given = trials.filter(method=baseline), given.filter(method=baseline)
    shuffled, as_given = scores(base), scores(base_given)
    chance = scores(base, pl.col("select") / pl.col("length"))
    unsteady = _aligned(units, _both_runs(blocks, baseline).select("case", _INDEPENDENT))
    table = []
    for name in sorted(trials["method"].unique()):
        own, own_given = trials.filter(method=name), given.filter(method=name)
        right, right_given = scores(own), scores(own_given)
        flipped = flips.by_case(blocks.filter(method=name).lazy()).select("case", "between_orders")
        gain = right_given - as_given if labelled else unsteady - _aligned(units, flipped)
        changes = right, right_given, gain, right - shuffled, right - chance
        found = dict(zip(_INTERVALS, (gains.mean(one, alpha) for one in changes), strict=True))
        row = {"method": name, "frozen": name in frozen} | _plainly(own, own_given)
        for column, estimate in found.items():
            ends = astuple(estimate) if estimate else [None] * 3
            row |= dict(zip([column, f"{column}_low", f"{column}_high"], ends, strict=True))
        if labelled:
            eligible = (row["over_chance_low"] or 0) > 0
        else:  # flips are among usable replies, so giving none to the hard cases would cut them
            keeps = row["usable"] >= base.select(USABLE.mean()).item() - margin
            eligible = keeps and name not in frozen
        row["eligible"] = eligible and row["usable"] >= gate.LEAST_USABLE
        row["eligible"] &= row["gain"] is not None and name in candidates
        table.append(row | {"measured": row["eligible"] and gain_of(row).measured(margin)})
    frame = pl.DataFrame(table, infer_schema_length=None).cast({pl.Null: pl.Float64})
    return frame.with_columns(
        pl.col("accuracy_low", "accuracy_given_low").clip(0),
        flip_rate_random=pl.lit(
            np.nanmean(unsteady) if np.isfinite(unsteady).any() else None, pl.Float64
        ),
    )


def gain_of(row: Json) -> gains.Gain:
    """Of an `eligible` row of `compare`."""

    def estimate(column: str) -> Estimate:
        return Estimate(row[column], row[f"{column}_low"], row[f"{column}_high"])

    over_random = "gain" if row["accuracy"] is None else "accuracy_change"
    return gains.Gain(estimate("gain"), estimate(over_random), row["calls"])


def order_matters(trials: pl.DataFrame, baseline: str) -> bool:
    """Whether the baseline favours some places, or flips more between orders than between runs."""
    cases = _both_runs(_in_units(trials), baseline)
    excess = gains.mean((cases["between_orders"] - cases["between_repeats"]).to_numpy())
    steady = cases["between_repeats"].max() == 0 and bool(cases["between_orders"].max())
    tv = _position_tv(trials.filter(pl.col("method").is_in(_baselines(baseline))))
    return steady or any(found.low > 0 for found in (excess, tv) if found)


def by_length(trials: pl.DataFrame) -> pl.DataFrame:
    """A row per method and length of list."""
    parts = trials.sort("method", "length").group_by("method", "length", maintain_order=True)
    rows = [{"method": name, "length": length} | _by_place(own) for (name, length), own in parts]
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})


def at_given_place(trials: pl.DataFrame, places: dict[str, int]) -> pl.DataFrame:
    """A stand-in for `given`: the trials whose right item stood at its own place, by case."""
    place = pl.col("case").replace_strict(places, default=None, return_dtype=pl.Int64)
    return trials.filter(pl.col("items").list.get(place, null_on_oob=True) == pl.col("correct"))


def _baselines(baseline: str) -> list[str]:
    return [baseline, f"{baseline}+rerun"]


def _both_runs(trials: pl.DataFrame, baseline: str) -> pl.DataFrame:
    return flips.by_case(trials.filter(pl.col("method").is_in(_baselines(baseline))).lazy())


def _in_units(trials: pl.DataFrame) -> pl.DataFrame:
    """A plain list has no cases, so each set of rotations, or pair of orders, stands for one."""
    drawn = pl.coalesce("block", pl.col("index") // 2).cast(pl.String)
    return trials.with_columns(case=pl.coalesce("case", drawn))


def _aligned(units: pl.DataFrame, values: pl.DataFrame) -> Floats:
    joined = units.join(values, on="case", how="left", maintain_order="left")
    return joined.to_series(1).cast(pl.Float64).to_numpy()


def _position_tv(trials: pl.DataFrame) -> Estimate | None:
    picks = audit.picks(trials.lazy().with_columns(in_turn=True), trials["select"][0])
    return gate.estimate(picks, ERROR) if picks else None


def _by_place(trials: pl.DataFrame) -> Json:
    """Accuracy by place is for the commonest length, since a rare one has too few trials."""
    tv, bands = (
        _position_tv(trials),
        audit.accuracy_by_position(trials.lazy().with_columns(in_turn=True)),
    )
    rates = [band.rate.value for band in audit.commonest(bands)[0]] if bands else []
    circular = audit.circular_accuracy(trials.lazy())
    return {
        "trials": trials.height,
        "bias": tv and tv.value,
        "bias_high": tv and tv.high,
        "worst": min(rates, default=None),
        "spread": max(rates) - min(rates) if rates else None,
        "rstd": audit.rstd(bands),
        "circular": circular and circular.value,
    }


def _plainly(trials: pl.DataFrame, given: pl.DataFrame) -> Json:
    """The figures that have no interval. Costs are for one decision."""
    rates = (
        trials.filter(USABLE, pl.col("groups").is_not_null())
        .explode("items", "groups")
        .drop_nulls("groups")
        .group_by("groups")
        .agg(rate=pl.col("picks").list.contains(pl.col("items")).mean())
    )
    gap = pl.when(pl.len() > 1).then(pl.col("rate").max() - pl.col("rate").min())
    costs = trials.select(
        usable=USABLE.mean(),
        calls=pl.col("calls").mean(),
        tokens=(pl.col("input_tokens") + pl.col("output_tokens")).mean(),
        cost=pl.col("cost").mean(),
        simulated=pl.col("simulated").any(),
    )
    return (
        _by_place(trials)
        | costs.row(0, named=True)
        | {
            "flip_rate": metrics.flips(trials.lazy(), ["case"]).collect()["between_orders"].mean(),
            "flip_rate_given": metrics.flips(given.lazy(), ["case"])
            .collect()["between_repeats"]
            .mean(),
            "group_gap": rates.select(gap).item(),
        }
    )
