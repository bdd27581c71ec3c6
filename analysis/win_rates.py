"""How often each system's answer wins before a judge. An item's group is its system."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import polars as pl

from listbias.analysis.stats.binomial import Estimate
from listbias.analysis.stats.cells import Floats
from listbias.analysis.stats.wins import LEAST_OVERLAP, Showings
from listbias.analysis.trials import ANSWERED, CORRECT, SELECT, TIED, USABLE
from listbias.records import CELL, sort_keys

_MOST_SYSTEMS = 200  # with more, the groups are no systems


@dataclass(frozen=True)
class WinRate:
    """Against the opponents that the system met. Each order and each case counts evenly."""

    group: str
    cases: int  # behind the rates
    left_out: int  # the pairs for which an order got no usable reply
    win_rate: Estimate | None = None  # with a tie as half
    at_equal_lengths: Estimate | None = None
    reason: str | None = None  # why either is None
    length_ratio: float | None = None  # its answer's length over the opponent's: a geometric mean
    if_unusable_lost: float | None = None  # the win rate with those pairs, at its worst
    if_unusable_won: float | None = None
    strong_wins: float | None = None  # the share of verdicts that call its answer much better
    mean_score: float | None = None


def by_group(trials: pl.DataFrame) -> tuple[WinRate, ...]:
    """The best first. Only pairs whose answers have two different groups count."""
    orders = _by_order(trials)
    groups = orders["groups"].list.explode().drop_nulls().unique().sort().to_list()
    if orders["pair"].n_unique() < 2 or len(groups) > _MOST_SYSTEMS:
        return ()
    judged = orders.filter(pl.col("first_wins").is_not_null().all().over("pair"))
    asked, showings = _showings(orders, groups), _showings(judged, groups)
    rates = []
    for system, group in enumerate(groups):
        has_group = pl.col("groups").list.contains(group)
        pairs, kept = orders.filter(has_group), judged.filter(has_group)
        rate = WinRate(
            group, kept["unit"].n_unique(), pairs["pair"].n_unique() - kept["pair"].n_unique()
        )
        if kept.is_empty():
            rate = replace(rate, reason="none of its pairs got usable replies")
        elif not (showings.systems == system).any(axis=0).all():
            rate = replace(rate, reason="its answer always stood in the same place")
        else:
            rate = _with_rates(rate, system, showings, judged)
            results, weights = asked.results(system), asked.weights(system).sum(axis=0)
            worst, best = (float(weights @ np.nan_to_num(results, nan=end)) for end in (0, 1))
            if rate.left_out:
                rate = replace(rate, if_unusable_lost=worst, if_unusable_won=best)
        rates.append(rate)
    return tuple(sorted(rates, key=lambda rate: -rate.win_rate.value if rate.win_rate else 1))


def by_cell(trials: pl.DataFrame) -> pl.DataFrame:
    """The `win_rates` table: a row for each cell and group."""
    rows = []
    for cell in trials.filter(_IS_CONTEST).partition_by(CELL):
        key = cell.select(*CELL, pl.col("simulated").any()).row(0, named=True)
        for rate in by_group(cell):
            row = key | asdict(rate)
            for name in ("win_rate", "at_equal_lengths"):
                ends = row[name] or dict.fromkeys(("value", "low", "high"))
                row |= {name: ends["value"], f"{name}_low": ends["low"]}
                row[f"{name}_high"] = ends["high"]
            rows.append(row)
    table = pl.DataFrame(rows, infer_schema_length=None)
    return table.sort(sort_keys(CELL), nulls_last=True, maintain_order=True) if rows else table


def _at(column: str, place: int) -> pl.Expr:
    return pl.col(column).list.get(place, null_on_oob=True)


_IS_CONTEST = (
    ANSWERED
    & (pl.col("length") == 2)
    & (SELECT == 1)
    & (_at("groups", 0) != _at("groups", 1))
    # A pool's pairs share their items, so they are no sample of cases. A log may lack ids.
    & (pl.col("case").is_not_null() | pl.col("random_order").is_null())
)


def _by_order(trials: pl.DataFrame) -> pl.DataFrame:
    """A row for each order of each pair, with the means over that order's replies."""
    first, second = _at("items", 0), _at("items", 1)
    has_no_texts = first == _at("groups", 0)  # a log that only names the systems
    answers = pl.concat_list(_at("groups", at) + ": " + _at("items", at) for at in (0, 1))
    unit = pl.coalesce(
        "case " + pl.col("case"),
        pl.when(has_no_texts).then("trial " + pl.col("trial_id")),
        pl.col("items").list.sort().hash().cast(pl.String),
    )
    won = pl.when(USABLE).then(_at("picks", 0) == first).cast(pl.Float64)
    lengths = [_at("text_lengths", at).clip(1) for at in (0, 1)]
    is_right = [CORRECT.list.contains(item).cast(pl.Float64) for item in (first, second)]
    is_strong = pl.when(USABLE | TIED).then(pl.col("strong").fill_null(False))
    return (
        trials.filter(_IS_CONTEST)
        .with_columns(unit=unit)
        .with_columns(pair=pl.struct("unit", "deal", answers.list.sort()).hash())
        .group_by("unit", "pair", "groups", maintain_order=True)
        .agg(
            first_wins=pl.when(TIED).then(0.5).otherwise(won).mean(),
            doublings=pl.when(~has_no_texts).then(lengths[0] / lengths[1]).log(2).mean(),
            first_is_right=(is_right[0] - is_right[1]).fill_null(0).mean(),
            strong_0=(is_strong * won.fill_null(0)).mean(),
            strong_1=(is_strong * (1 - won).fill_null(0)).mean(),
            score_0=_at("scores", 0).mean(),
            score_1=_at("scores", 1).mean(),
        )
    )


def _showings(orders: pl.DataFrame, groups: list[str]) -> Showings:
    systems = (
        _at("groups", at).cast(pl.Enum(groups)).to_physical().alias(str(at)) for at in (0, 1)
    )
    return Showings(
        orders["unit"].rank("dense").to_numpy().astype(np.intp) - 1,
        orders.select(systems).to_numpy().astype(np.intp),
        orders["first_wins"].to_numpy(),
        orders["doublings"].fill_null(0).to_numpy(),
        orders["first_is_right"].to_numpy(),
    )


def _with_rates(rate: WinRate, system: int, showings: Showings, judged: pl.DataFrame) -> WinRate:
    weights = showings.weights(system)

    def mean(name: str) -> float | None:
        values: Floats = judged.select(f"{name}_0", f"{name}_1").to_numpy().T
        known = (weights > 0) & ~np.isnan(values)
        return float(np.average(values[known], weights=weights[known])) if known.any() else None

    has_degrees = judged.select((pl.col("strong_0") + pl.col("strong_1")).sum() > 0).item()
    rate = replace(
        rate,
        win_rate=showings.win_rate(system),
        strong_wins=mean("strong") if has_degrees else None,
        mean_score=mean("score"),
    )
    signs = showings.signs(system)
    if judged["doublings"].filter(signs != 0).has_nulls():
        return replace(rate, reason="the lengths of its answers are not known")
    ratio = 2 ** (weights.sum(axis=0) @ (signs * showings.doublings))
    rate = replace(rate, length_ratio=float(ratio))
    if adjusted := showings.at_equal_lengths(system):
        return replace(rate, at_equal_lengths=adjusted)
    no_longer, no_shorter = showings.overlap(system)
    usually = "longer" if no_longer < no_shorter else "shorter"
    return replace(
        rate,
        reason=f"its answer is the {usually} one in {rate.cases - min(no_longer, no_shorter):,} of "
        f"{rate.cases:,} cases, and a fair comparison needs {LEAST_OVERLAP} in which it is not",
    )
