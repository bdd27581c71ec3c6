"""What each remedy buys over the two baselines, on the same cases, and what it costs."""

from collections.abc import Collection
from dataclasses import astuple, dataclass
from typing import NamedTuple

import polars as pl

from listbias.analysis import accuracy, effects, favourites, flips
from listbias.analysis.intervals import estimate
from listbias.analysis.measures import ACCURACY, ACCURACY_CHANCE, NDCG, PICKS, RANKINGS, AnswerKind
from listbias.analysis.position import Unevenness
from listbias.analysis.ranking_scores import NDCG_CHANCE
from listbias.analysis.stats import gains
from listbias.analysis.stats.binomial import Estimate
from listbias.analysis.stats.cells import Floats
from listbias.analysis.trials import CHOSEN, COUNTED, USABLE
from listbias.records import Json

# The column of each distance between answers. Each has a `_given` and a `_random` too.
RATES = {"flips": "flip_rate", "swaps": "swap_rate"}
_DRAWS_A_UNIT = 4
_SCORES = {"accuracy": (ACCURACY, ACCURACY_CHANCE), "ndcg": (NDCG, NDCG_CHANCE)}


class SliceTrials(NamedTuple):
    """The trials of some methods on one slice of the cases."""

    reordered: pl.DataFrame  # in random orders, or in all the rotations of one
    given: pl.DataFrame  # in the user's own order

    def of(self, methods: Collection[str]) -> "SliceTrials":
        return SliceTrials(*(rows.filter(pl.col("method").is_in(list(methods))) for rows in self))


def compare(trials: SliceTrials, baseline: str, alpha: float = 0.05) -> pl.DataFrame:
    """A row per method. Its changes from the baseline are paired, with intervals over cases."""
    base, methods = trials.of([baseline]), sorted(trials.reordered["method"].unique())
    judged_by = _deciding_score(base.reordered)
    labelled = base.reordered.select(_SCORES[judged_by][0].is_not_null().any()).item()
    if not labelled and trials.given["method"].n_unique() > 1:
        alpha /= 2  # two ways to gain share the error
    falls = {} if labelled else falls_in_flips(trials.reordered, baseline, methods, alpha)
    distance = "swaps" if _kind(base.reordered) is RANKINGS else "flips"
    rows = []
    for method in methods:
        remedied = trials.of([method])
        score, chance = _SCORES[judged_by]
        over_chance = _differences(remedied.reordered, base.reordered, score, chance)
        estimates = _scores(remedied, base, alpha) | {
            "over_chance": gains.mean(over_chance, alpha),
            "usable_change": gains.mean(_differences(remedied.given, base.given, USABLE), alpha),
            **{f"{name}_fall": falls.get(method) if name == distance else None for name in RATES},
        }
        row = {"method": method, "score": judged_by if labelled else None, "distance": distance}
        row |= _descriptives(remedied)
        guessing = _mean(remedied.reordered, chance) if labelled else None
        row["chance"] = guessing and guessing.value
        for column, value in estimates.items():
            ends = astuple(value) if value else [None] * 3
            row |= zip([column, f"{column}_low", f"{column}_high"], ends, strict=True)
        runs = trials.of(_both_runs(baseline)) if method == baseline else remedied
        ranked = runs.reordered.filter("ranked")
        row["flip_rate_random"] = _random_flips(runs.reordered, PICKS)["flips"].mean()
        row["swap_rate_random"] = _random_flips(ranked, RANKINGS)["flips"].mean()
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})


def _deciding_score(trials: pl.DataFrame) -> str:
    """Rankings are judged by nDCG, unless some answers of a recorded request are no rankings."""
    return "ndcg" if _kind(trials) is RANKINGS else "accuracy"


def _kind(trials: pl.DataFrame) -> AnswerKind:
    """Two rankings are seldom equal, so they are compared by the share of pairs that they swap."""
    return RANKINGS if trials["ranked"].any() and not trials["any_count"].any() else PICKS


def _mean(trials: pl.DataFrame, score: pl.Expr) -> Estimate | None:
    """Cases weigh alike, although a longer list has more rotations."""
    rows = trials.lazy().filter(COUNTED).with_columns(unit="case")
    graded = ["score"] if score is NDCG else []
    table = estimate(rows, ["method"], {"score": score}, 1 / pl.len().over("case"), graded=graded)
    known = table.drop("method").drop_nulls()
    return Estimate(*known.row(0)) if known.height else None


def _scores(remedied: SliceTrials, base: SliceTrials, alpha: float) -> dict[str, Estimate | None]:
    """Each score, in random orders and as given, and its change from the baseline."""
    estimates = {}
    for name, (score, _) in _SCORES.items():
        for column, rows, base_rows in zip((name, f"{name}_given"), remedied, base, strict=True):
            estimates[column] = _mean(rows, score)
            estimates[f"{column}_change"] = gains.mean(_differences(rows, base_rows, score), alpha)
    return estimates


def _differences(
    trials: pl.DataFrame, others: pl.DataFrame, score: pl.Expr, other_score: pl.Expr | None = None
) -> Floats:
    """Each case's mean score, less that of the `others`. In a plain list each trial is a case."""

    def means(rows: pl.DataFrame, score: pl.Expr) -> pl.DataFrame:
        case = pl.coalesce("case", pl.col("index").cast(pl.String))
        return rows.filter(COUNTED).group_by(case).agg(score=score.cast(pl.Float64).mean())

    other_score = score if other_score is None else other_score
    paired = means(trials, score).join(means(others, other_score), on="case").sort("case")
    return (paired["score"] - paired["score_right"]).to_numpy()


def falls_in_flips(
    trials: pl.DataFrame, baseline: str, methods: Collection[str], alpha: float = 0.05
) -> dict[str, Estimate | None]:
    """Between two independent orders, which may happen to be the same one.

    Without such pairs the baseline would flip more, and a plain shuffle would seem to gain.
    """
    kind = _kind(trials)
    before = _random_flips(trials.filter(pl.col("method").is_in(_both_runs(baseline))), kind)

    def fall(method: str) -> Estimate | None:
        after = _random_flips(trials.filter(method=method), kind)
        paired = before.join(after, on="case", maintain_order="left")
        return gains.mean((paired["flips"] - paired["flips_right"]).to_numpy(), alpha)

    return {method: fall(method) for method in methods}


def _random_flips(trials: pl.DataFrame, kind: AnswerKind) -> pl.DataFrame:
    return flips.by_question(_in_units(trials), kind=kind).select("case", flips="between_draws")


def _in_units(trials: pl.DataFrame) -> pl.DataFrame:
    """Methods share their orders, so a random order is a block too.

    A plain list has no cases, and a few of its blocks stand for one.
    """
    block = pl.coalesce("block", "index")
    unit = (block // _DRAWS_A_UNIT).cast(pl.String)
    return trials.with_columns(block=block, case=pl.coalesce("case", unit))


def _both_runs(baseline: str) -> list[str]:
    return [baseline, f"{baseline}+rerun"]


@dataclass(frozen=True)
class OrderEffects:
    """Signs that the order matters to the baseline. The three intervals share an error of 5%."""

    position_tv: Estimate | None
    excess_flips: Estimate | None  # between orders, over those between runs in one order
    accuracy_change: Estimate | None  # from the order as given to a random one
    flips_without_noise: bool  # some answers change with the order, and none without it


def order_effects(trials: SliceTrials, baseline: str) -> OrderEffects:
    reordered, given = trials.of(_both_runs(baseline))
    # Here any two orders are evidence, rotations of one another or not.
    every = _in_units(pl.concat([reordered, given])).with_columns(block=pl.lit(None, pl.Int64))
    cases = flips.by_question(every, kind=_kind(every))
    score, _ = _SCORES[_deciding_score(reordered)]
    orders, repeats = cases["between_orders"], cases["between_repeats"]
    return OrderEffects(
        # The second run has the same orders, so its picks are no new draws.
        position_tv=Unevenness.of(reordered.filter(method=baseline)).position_tv(),
        excess_flips=gains.mean((orders - repeats).to_numpy(), alpha=0.03),
        accuracy_change=gains.mean(_differences(reordered, given, score), alpha=0.01),
        flips_without_noise=repeats.max() == 0 and bool(orders.max()),
    )


@dataclass(frozen=True)
class Ties:
    """The pairs on which the model's two orders disagree, so that a vote has no verdict."""

    share: Estimate
    pairs: int  # how many times a pair got a usable reply in both orders
    accuracy_decided: float | None  # on the pairs whose orders agree, if any has a right answer


def ties(trials: pl.DataFrame) -> Ties | None:
    """From the baseline's rotations of each pair, which are the two calls that a vote makes."""
    pairs = (
        trials.filter(USABLE, COUNTED, pl.col("block").is_not_null(), length=2)
        .group_by("method", "pool", "case", "block")
        .agg(
            orders=pl.col("items").n_unique(),
            tie=CHOSEN.list.sort().n_unique() > 1,
            right=ACCURACY.mean(),
        )
        .filter(orders=2)
        .sort("pool", "case", "block")
        .with_columns(unit=pl.coalesce("case", pl.format("{} {}", "pool", "block")))
    )
    if pairs.is_empty():
        return None
    share = estimate(pairs.lazy(), ["method"], {"tie": pl.col("tie")}, 1 / pl.len().over("unit"))
    decided = pairs.filter(~pl.col("tie")).select(pl.col("right").mean()).item()
    return Ties(Estimate(*share.drop("method").row(0)), pairs.height, decided)


def by_length(trials: pl.DataFrame) -> pl.DataFrame:
    """A row per method and length of list."""
    groups = trials.sort("method", "length").group_by("method", "length", maintain_order=True)
    rows = [{"method": name, "length": length} | _by_place(rows) for (name, length), rows in groups]
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})


def _by_place(trials: pl.DataFrame) -> Json:
    tv, circular = Unevenness.of(trials).position_tv(), accuracy.circular_overall(trials)
    return {
        "trials": trials.filter(COUNTED).height,
        "bias": tv and tv.value,
        "bias_high": tv and tv.high,
        "rstd": accuracy.rstd_of_commonest(accuracy.bands(trials)),
        "circular": circular and circular.value,
    }


def _descriptives(trials: SliceTrials) -> Json:
    """The figures that have no interval. Costs are for one decision."""
    reordered, given = trials
    costs = reordered.filter(COUNTED).select(
        usable=USABLE.mean(),
        calls=pl.col("calls").mean(),
        tokens=(pl.col("input_tokens") + pl.col("output_tokens")).mean(),
        cost=pl.col("cost").mean(),
        simulated=pl.col("simulated").any(),
    )
    gap = (
        favourites.group_gap(effects.of_trials(reordered)) if reordered["groups"].count() else None
    )
    others = {"usable_given": given.select(USABLE.mean()).item(), "group_gap": gap and gap.ratio}
    ranked = SliceTrials(reordered.filter("ranked"), given.filter("ranked"))
    rates = _rates(RATES["flips"], trials, PICKS) | _rates(RATES["swaps"], ranked, RANKINGS)
    return _by_place(reordered) | costs.row(0, named=True) | rates | others


def _rates(column: str, trials: SliceTrials, kind: AnswerKind) -> Json:
    """The mean distance between two orders, and between two runs in the order as given."""
    orders = flips.between(flips.by_question(trials.reordered, kind=kind), "orders").observed()
    noise = flips.between(flips.by_question(trials.given, kind=kind), "repeats").observed()
    return {column: orders and orders.share, f"{column}_given": noise and noise.share}
