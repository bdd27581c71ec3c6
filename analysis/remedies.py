"""What each remedy buys over the two baselines, on the same cases, and what it costs.

`trials` show the lists in random or rotated orders, and `given` in the user's own.
"""

from collections.abc import Collection
from dataclasses import astuple
from statistics import median

import polars as pl

from listbias.analysis import audit, flips, metrics
from listbias.analysis.metrics import ACCURATE, USABLE
from listbias.analysis.stats import gains, gate
from listbias.analysis.stats.binomial import ERROR, Estimate
from listbias.analysis.stats.cells import Floats
from listbias.analysis.stats.gate import LEAST_USABLE
from listbias.records import Json

_orders, _same = pl.col("between_orders"), pl.col("same")
_INDEPENDENT = (1 - _same) * _orders + _same * pl.col("between_repeats").fill_null(0)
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

    The `frozen` methods ignore the order that they are given, so their flips prove nothing.
    """
    blocks = _in_units(trials)
    units = blocks.select(pl.col("case").unique().sort())
    labelled = trials["correct"].is_not_null().any()

    def scores(rows: pl.DataFrame, score: pl.Expr = ACCURATE) -> Floats:
        return _aligned(units, rows.group_by("case").agg(score.mean()))

    base, both = trials.filter(method=baseline), _both_runs(blocks, baseline)
    shuffled, as_given = scores(base), scores(given.filter(method=baseline))
    chance = scores(base, pl.col("select") / pl.col("length"))
    names, table = sorted(trials["method"].unique()), []
    falls = {} if labelled else falls_in_flips(trials, baseline, names, alpha)
    for name in names:
        own, own_given = trials.filter(method=name), given.filter(method=name)
        right, right_given = scores(own), scores(own_given)
        changes = right, right_given, right_given - as_given, right - shuffled, right - chance
        found = dict(zip(_INTERVALS, (gains.mean(one, alpha) for one in changes), strict=True))
        row = {"method": name, "frozen": name in frozen} | _plainly(own, own_given)
        if labelled:
            eligible = bool(found["over_chance"] and found["over_chance"].low > 0)
        else:
            found["gain"] = falls[name]
            # Flips are among usable replies, so giving none to the hard cases would cut them.
            keeps = row["usable"] >= base.select(USABLE.mean()).item() - margin
            eligible = keeps and name not in frozen
        for column, estimate in found.items():
            ends = astuple(estimate) if estimate else [None] * 3
            row |= dict(zip([column, f"{column}_low", f"{column}_high"], ends, strict=True))
        eligible &= name in candidates and bool(found["gain"]) and row["usable"] >= LEAST_USABLE
        measured = eligible and gain_of(row).measured(margin)
        table.append(row | {"eligible": eligible, "measured": measured})
    frame = pl.DataFrame(table, infer_schema_length=None).with_columns(
        flip_rate_random=both.select(_INDEPENDENT.mean()).item()
    )
    bounded = pl.col("accuracy_low", "accuracy_given_low").clip(0)
    return frame.cast({pl.Null: pl.Float64}).with_columns(bounded)


def falls_in_flips(
    trials: pl.DataFrame, baseline: str, methods: Collection[str], alpha: float = 0.05
) -> dict[str, Estimate | None]:
    """Rotations never repeat an order, and so flip more than two independent orders do.

    A remedy that draws its own orders must be set against the lower figure, or a plain shuffle
    would seem to gain, and one that keeps the order against the higher. The interval spans both.
    """
    blocks = _in_units(trials)
    both = _both_runs(blocks, baseline)
    flipped = metrics.flips(blocks.lazy(), ["method", "case"]).collect()

    def fall(method: str) -> Estimate | None:
        own = flipped.filter(method=method).select("case", own="between_orders")
        paired = both.join(own, on="case", maintain_order="left")
        falls = paired.select(least=_INDEPENDENT - pl.col("own"), most=_orders - pl.col("own"))
        least, most = (gains.mean(one.to_numpy(), alpha) for one in falls)
        if not (least and most):
            return None
        return Estimate(median([least.value, 0, most.value]), least.low, most.high)

    return {method: fall(method) for method in methods}


def gain_of(row: Json) -> gains.Gain:
    """Of an `eligible` row of `compare`."""

    def estimate(column: str) -> Estimate:
        return Estimate(row[column], row[f"{column}_low"], row[f"{column}_high"])

    over_random = "gain" if row["accuracy"] is None else "accuracy_change"
    return gains.Gain(estimate("gain"), estimate(over_random), row["calls"])


def order_matters(trials: pl.DataFrame, given: pl.DataFrame, baseline: str) -> bool:
    """Whether the baseline favours some places, flips more between orders than between runs, or
    is more or less accurate in the order as given. Rotations alone never part two neighbours.

    The three tests share an error of 5%.
    """
    own, as_given = (
        t.filter(pl.col("method").is_in(_baselines(baseline))) for t in (trials, given)
    )
    cases = _both_runs(_in_units(pl.concat([own, as_given]).unique("trial_id")), baseline)
    excess = gains.mean((cases["between_orders"] - cases["between_repeats"]).to_numpy(), 0.03)
    steady = cases["between_repeats"].max() == 0 and bool(cases["between_orders"].max())
    units = own.select(pl.col("case").unique().sort())
    right = [_aligned(units, t.group_by("case").agg(ACCURATE.mean())) for t in (own, as_given)]
    moved = gains.mean(right[0] - right[1], alpha=0.01)
    shown = [found.low for found in (excess, _position_tv(own), moved) if found]
    return steady or max(shown, default=0) > 0 or bool(moved and moved.high < 0)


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
    tv = _position_tv(trials)
    bands = audit.accuracy_by_position(trials.lazy().with_columns(in_turn=True))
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
    own, again = (metrics.flips(rows.lazy(), ["case"]).collect() for rows in (trials, given))
    others = {
        "flip_rate": own["between_orders"].mean(),
        "usable_given": given.select(USABLE.mean()).item(),
        "flip_rate_given": again["between_repeats"].mean(),
        "group_gap": rates.select(gap).item(),
    }
    return _by_place(trials) | costs.row(0, named=True) | others
