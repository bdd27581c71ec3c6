"""What each remedy buys over the two baselines, on the same cases, and what it costs."""

from collections.abc import Collection
from dataclasses import astuple
from typing import NamedTuple

import polars as pl

from listbias.analysis import audit, flips, metrics
from listbias.analysis.metrics import ACCURATE, USABLE
from listbias.analysis.stats import gains, gate
from listbias.analysis.stats.binomial import ERROR, Estimate
from listbias.analysis.stats.cells import Floats
from listbias.analysis.stats.gate import LEAST_USABLE
from listbias.records import Json

_INTERVALS = "accuracy", "accuracy_given", "gain", "accuracy_change", "over_chance"
_DRAWS_A_UNIT = 4


class Results(NamedTuple):
    """The trials of some methods on one slice of the cases."""

    reordered: pl.DataFrame  # in random orders, or in all the rotations of one
    given: pl.DataFrame  # in the user's own order
    extra: pl.DataFrame  # in orders independent of those rotations, which count only for flips

    def of(self, methods: Collection[str]) -> "Results":
        return Results(*(rows.filter(pl.col("method").is_in(list(methods))) for rows in self))

    @property
    def drawn(self) -> pl.DataFrame:
        return pl.concat([self.reordered, self.extra])


def compare(
    results: Results,
    baseline: str,
    candidates: Collection[str],
    frozen: Collection[str] = (),
    margin: float = gains.MARGIN,
    alpha: float = 0.05,
) -> pl.DataFrame:
    """A row per method. Intervals are paired, and over cases. `gain_in` says what `gain` is:

        accuracy  its rise in the order as given
        flips     their fall, where no case has a right answer
        answers   or else the rise of usable ones in the order as given, if that is clearer

    The `frozen` methods ignore the order that they are given, so their flips prove nothing.
    """
    base, names = results.of([baseline]), sorted(results.reordered["method"].unique())
    labelled = base.reordered["correct"].is_not_null().any()
    base_usable = base.reordered.select(USABLE.mean()).item()
    # Two ways to gain share the error.
    two_ways = not labelled and results.given["method"].n_unique() > 1
    alpha = alpha / 2 if two_ways else alpha
    falls = {} if labelled else falls_in_flips(results.drawn, baseline, names, alpha)
    table = []
    for name in names:
        own = results.of([name])
        estimates = _accuracies(own, base, alpha)
        estimates["usable_change"] = answers = _usable_change(own.given, base.given, alpha)
        row = {"method": name, "frozen": name in frozen} | _plainly(own)
        if labelled:
            over_chance = estimates["over_chance"]
            row["gain_in"], eligible = "accuracy", bool(over_chance and over_chance.low > 0)
        else:
            # Flips are among usable replies, so giving none to the hard cases would cut them.
            eligible = row["usable"] >= base_usable - margin and name not in frozen
            row["gain_in"], estimates["gain"] = "flips", falls[name]
            rival = falls[name] if eligible else None
            if answers and answers.value > 0 and (not rival or answers.low > rival.low):
                row["gain_in"], estimates["gain"], eligible = "answers", answers, True
        for column, estimate in estimates.items():
            ends = astuple(estimate) if estimate else [None] * 3
            row |= dict(zip([column, f"{column}_low", f"{column}_high"], ends, strict=True))
        eligible &= name in candidates and bool(estimates["gain"]) and row["usable"] >= LEAST_USABLE
        measured = eligible and gain_of(row).measured(margin)
        runs = results.of(_baselines(baseline)) if name == baseline else own
        row["flip_rate_random"] = _random_flips(_in_units(runs.drawn))["flips"].mean()
        table.append(row | {"eligible": eligible, "measured": measured})
    frame = pl.DataFrame(table, infer_schema_length=None)
    bounded = pl.col("accuracy_low", "accuracy_given_low").clip(0)
    return frame.cast({pl.Null: pl.Float64}).with_columns(bounded)


def _accuracies(own: Results, base: Results, alpha: float) -> dict[str, Estimate | None]:
    units = base.reordered.select(pl.col("case").unique().sort())
    right, right_given, shuffled, as_given = (
        _by_unit(units, rows, ACCURATE)
        for rows in (own.reordered, own.given, base.reordered, base.given)
    )
    chance = _by_unit(units, base.reordered, pl.col("select") / pl.col("length"))
    changes = right, right_given, right_given - as_given, right - shuffled, right - chance
    return dict(zip(_INTERVALS, (gains.mean(one, alpha) for one in changes), strict=True))


def _usable_change(own: pl.DataFrame, base: pl.DataFrame, alpha: float) -> Estimate | None:
    """In the order as given. A plain list has no cases, so each of its trials stands for one."""
    unit = pl.coalesce("case", pl.col("index").cast(pl.String))
    own, base = (rows.with_columns(case=unit) for rows in (own, base))
    units = base.select(pl.col("case").unique().sort())
    return gains.mean(_by_unit(units, own, USABLE) - _by_unit(units, base, USABLE), alpha)


def falls_in_flips(
    trials: pl.DataFrame, baseline: str, methods: Collection[str], alpha: float = 0.05
) -> dict[str, Estimate | None]:
    """Between two independent orders, which may happen to be the same one.

    Without such pairs the baseline would flip more, and a plain shuffle would seem to gain.
    """
    rows = _in_units(trials)
    before = _random_flips(rows.filter(pl.col("method").is_in(_baselines(baseline))))

    def fall(method: str) -> Estimate | None:
        after = _random_flips(rows.filter(method=method))
        paired = before.join(after, on="case", maintain_order="left")
        return gains.mean((paired["flips"] - paired["flips_right"]).to_numpy(), alpha)

    return {method: fall(method) for method in methods}


def _random_flips(trials: pl.DataFrame) -> pl.DataFrame:
    cases = metrics.flips(trials.lazy(), ["case"])
    return cases.select("case", flips="between_draws").sort("case").collect()


def gain_of(row: Json) -> gains.Gain:
    """Of an `eligible` row of `compare`."""

    def estimate(column: str) -> Estimate:
        return Estimate(row[column], row[f"{column}_low"], row[f"{column}_high"])

    over_random = "gain" if row["accuracy"] is None else "accuracy_change"
    return gains.Gain(estimate("gain"), estimate(over_random), row["calls"])


def order_matters(results: Results, baseline: str) -> bool:
    """Whether the baseline favours some places, flips more between orders than between runs, or
    is more or less accurate in the order as given.

    The three tests share an error of 5%.
    """
    base = results.of(_baselines(baseline))
    own, as_given = base.reordered, base.given
    # Here any two orders are evidence, rotations of one another or not.
    every = _in_units(pl.concat(base).unique("trial_id")).with_columns(block=pl.lit(None, pl.Int64))
    cases = metrics.flips(every.lazy(), ["case"]).sort("case").collect()
    excess = gains.mean((cases["between_orders"] - cases["between_repeats"]).to_numpy(), 0.03)
    steady = cases["between_repeats"].max() == 0 and bool(cases["between_orders"].max())
    units = own.select(pl.col("case").unique().sort())
    right = [_by_unit(units, rows, ACCURATE) for rows in (own, as_given)]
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


def _in_units(trials: pl.DataFrame) -> pl.DataFrame:
    """Methods share their orders, so a random order is a block too.

    A plain list has no cases, and a few of its blocks stand for one.
    """
    block = pl.coalesce("block", "index")
    unit = (block // _DRAWS_A_UNIT).cast(pl.String)
    return trials.with_columns(block=block, case=pl.coalesce("case", unit))


def _by_unit(units: pl.DataFrame, trials: pl.DataFrame, score: pl.Expr) -> Floats:
    means = trials.group_by("case").agg(score=score.mean())
    joined = units.join(means, on="case", how="left", maintain_order="left")
    return joined["score"].cast(pl.Float64).to_numpy()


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


def _plainly(results: Results) -> Json:
    """The figures that have no interval. Costs are for one decision."""
    trials, given = results.reordered, results.given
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
    flipped = flips.between(flips.by_case(results.drawn.lazy()), "orders")
    again = metrics.flips(given.lazy(), ["case"]).collect()
    others = {
        "flip_rate": flipped.mean() if flipped.size else None,
        "usable_given": given.select(USABLE.mean()).item(),
        "flip_rate_given": again["between_repeats"].mean(),
        "group_gap": rates.select(gap).item(),
    }
    return _by_place(trials) | costs.row(0, named=True) | others
