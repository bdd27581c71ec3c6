"""Each measure, defined once. The summary, contrasts, audits and figures all read `MEASURES`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import polars as pl

from listbias.analysis import ranking_scores
from listbias.analysis.trials import (
    ANSWERED,
    CHOSEN,
    CORRECT,
    FREE,
    NO_PINNED_PICK,
    SELECT,
    TIED,
    USABLE,
    chosen,
    count_shared,
)
from listbias.records import CELL

Share = TypeVar("Share", float, pl.Expr)
_picks, _select = pl.col("picks"), pl.col("select")


@dataclass(frozen=True, eq=False)
class AnswerKind:
    """What a trial's answer is, and how answers are compared and scored, each from 0 to 1."""

    answer: pl.Expr  # equal for two trials that gave the same answer
    distance: Callable[[pl.Expr, pl.Expr], pl.Expr]  # between two answers
    score: Callable[[pl.Expr, pl.Expr], pl.Expr]  # of the picks, given the truth


def _picks_are_right(picks: pl.Expr, truth: pl.Expr) -> pl.Expr:
    """Every pick is a right item. If more are asked for than are right, each of those is picked.

    Of a ranking, the first place is judged.
    """
    hits, count = count_shared(chosen(picks), truth), chosen(picks).list.len()
    all_found = (hits == truth.list.len()) & (count <= pl.col("select"))
    return (hits > 0) & ((hits == count) | all_found)


# A set, or where a trial is `ranked` a whole ranking. Two answers are equal, or they are not.
PICKS = AnswerKind(
    answer=pl.when("ranked").then("picks").otherwise(pl.col("picks").list.sort()),
    distance=lambda one, other: one != other,
    score=_picks_are_right,
)


def _differ_only_in(field: str) -> Callable[[pl.Expr, pl.Expr], pl.Expr]:
    return lambda one, other: (
        (one.struct["picks"] == other.struct["picks"]) & (one.struct[field] != other.struct[field])
    )


# Two replies are apart only if they call the same tools, with other arguments.
ARGUMENTS = AnswerKind(
    answer=pl.struct(picks=PICKS.answer.hash(), arguments="arguments"),
    distance=_differ_only_in("arguments"),
    score=_picks_are_right,
)
# The same for two replies with the same picks, in another order.
SEQUENCES = AnswerKind(
    answer=pl.struct(picks=PICKS.answer.hash(), sequence=_picks.hash()),
    distance=_differ_only_in("sequence"),
    score=_picks_are_right,
)
RANKINGS = AnswerKind(
    answer=pl.struct("picks", "length"),
    distance=ranking_scores.kendall_distance,
    score=lambda picks, truth: ranking_scores.NDCG,
)
FIRST_PLACES = replace(PICKS, answer=_picks.list.first())


@dataclass(frozen=True)
class TrialMean:
    """The mean of the trials' scores, from 0 to 1. A null score is outside the denominator."""

    score: Callable[[AnswerKind], pl.Expr]


@dataclass(frozen=True)
class PairAgreement:
    """1 less the mean distance between two answers to one question."""

    pairs: str  # which ones: "orders", "rotations" or "repeats", as `flips.py` defines them
    of_rankings: AnswerKind | None = None  # how to compare them, if only ranked trials count


@dataclass(frozen=True)
class FromArrays:
    """A statistic of a whole cell, which `per_cell.py` gets from a function of `stats/`."""


@dataclass(frozen=True)
class Measure:
    name: str  # its column in the summary
    label: str
    statistic: TrialMean | PairAgreement | FromArrays
    chance: pl.Expr | None = None  # a fair chooser's value, from the cell's row of the summary
    signed: bool = False  # it is reported from -1 to 1, as a correlation is
    graded: bool = False  # a reply or a pair scores a fraction, which is seldom extreme
    # The rest concerns the contrasts, which compare every `TrialMean` that does not opt out.
    contrasted: bool = True
    is_bias: bool = False  # a gap counts only beyond that between the two cells' chances
    needs_usable: bool = True  # an unusable reply scores 0, but might have scored 1

    def reported(self, share: Share) -> Share:
        """The measure's value, from its statistic, which runs from 0 to 1."""
        return share * 2 - 1 if self.signed else share


def mean_of(score: pl.Expr) -> TrialMean:
    """For a score that does not depend on the kind of answer."""
    return TrialMean(lambda _: score)


def of_answered(hit: pl.Expr) -> pl.Expr:
    return pl.when(ANSWERED).then(hit.fill_null(False))


def _of_places(hit: pl.Expr) -> pl.Expr:
    return pl.when(NO_PINNED_PICK).then(of_answered(USABLE & (CHOSEN.list.len() == SELECT) & hit))


def _accuracy(kind: AnswerKind) -> pl.Expr:
    """Null with no right answer, or no reply. An unusable reply is wrong, whatever it names."""
    score = pl.when(USABLE).then(kind.score(_picks, CORRECT).cast(pl.Float64)).otherwise(0)
    return pl.when(ANSWERED, CORRECT.is_not_null()).then(score)


def _picks_among(items: pl.Expr, picks: pl.Expr = CHOSEN) -> pl.Expr:
    return picks.list.set_difference(items).list.len() == 0


def _accuracy_chance() -> pl.Expr:
    """A trial's chance that random picks are right: that the smaller set lies in the larger."""
    sizes = SELECT, CORRECT.list.len().cast(pl.Int64).fill_null(1)
    drawn = pl.int_ranges(0, pl.min_horizontal(*sizes))
    each_draw = (pl.max_horizontal(*sizes) - drawn) / (pl.col("length") - drawn)
    return each_draw.list.eval(pl.element().product()).list.first()


ACCURACY, ACCURACY_CHANCE = _accuracy(PICKS), _accuracy_chance()
NDCG = RANKINGS.score(_picks, CORRECT)
# The answered trials of the cells in which all of them have exact probabilities.
EXACT = ANSWERED & (pl.col("exact_primacy").is_not_null() | ~ANSWERED).all().over(CELL)
_PRIMACY = _of_places(FREE.list.head(SELECT) == CHOSEN)
_FIRST_K = _of_places(_picks_among(FREE.list.head(SELECT)))
_IN_ORDER, _ANY_ORDER = pl.col("primacy_chance"), pl.col("first_k_chance")

_ALL = [
    Measure("primacy", "Primacy", mean_of(_PRIMACY), _IN_ORDER, is_bias=True),
    Measure("first_k", "First k", mean_of(_FIRST_K), _ANY_ORDER, is_bias=True),
    Measure(
        "primacy_exact",
        "Primacy, exact",
        mean_of(pl.when(EXACT).then(pl.col("exact_primacy").clip(0, 1))),
        _IN_ORDER,
        is_bias=True,
        needs_usable=False,
    ),
    Measure(
        "correspondence",
        "Correspondence",
        mean_of(
            of_answered(USABLE | (_picks.list.len() > 0) & _picks_among(pl.col("items"), _picks))
        ),
        needs_usable=False,
    ),
    Measure(
        "correct_count",
        "Correct count",
        mean_of(of_answered(USABLE | (_picks.list.len() == _select))),
        needs_usable=False,
    ),
    Measure("accuracy", "Accuracy", TrialMean(_accuracy), pl.col("accuracy_chance")),
    # A chance is that of a usable reply, so these two are the rates to set beside it.
    Measure(
        "primacy_usable",
        "Primacy, of usable answers",
        mean_of(pl.when(USABLE).then(_PRIMACY)),
        _IN_ORDER,
        contrasted=False,
    ),
    Measure(
        "first_k_usable",
        "First k, of usable answers",
        mean_of(pl.when(USABLE).then(_FIRST_K)),
        _ANY_ORDER,
        contrasted=False,
    ),
    Measure(
        "recency",
        "Recency",
        mean_of(_of_places(_picks_among(FREE.list.tail(SELECT)))),
        _ANY_ORDER,
        contrasted=False,
    ),
    Measure("abstained", "Abstained", mean_of(of_answered(TIED)), contrasted=False),
    Measure(
        "guard_passed",
        "Guard passed",
        mean_of(pl.when(ANSWERED).then("guard_passed")),
        contrasted=False,
    ),
    Measure("faithful", "Faithful", mean_of(pl.when(ANSWERED).then("faithful")), contrasted=False),
    Measure(
        "unwalked", "Unwalked", mean_of(pl.when(EXACT).then("exact_unwalked")), contrasted=False
    ),
    Measure("consistency", "Consistency", PairAgreement("orders")),
    Measure("rotation_consistency", "Consistency of rotations", PairAgreement("rotations")),
    Measure("repeatability", "Repeatability", PairAgreement("repeats")),
    Measure(
        "kendall_tau",
        "Tau between orders",
        PairAgreement("orders", RANKINGS),
        signed=True,
        graded=True,
    ),
    Measure(
        "repeat_tau",
        "Tau between repeats",
        PairAgreement("repeats", RANKINGS),
        signed=True,
        graded=True,
    ),
    Measure("first_consistency", "Same first place", PairAgreement("orders", FIRST_PLACES)),
    Measure(
        "order_tau",
        "Tau to the order shown",
        mean_of((ranking_scores.ORDER_TAU + 1) / 2),
        pl.lit(0.0),
        contrasted=False,
        signed=True,
        graded=True,
    ),
    Measure("ndcg", "nDCG@10", mean_of(NDCG), pl.col("ndcg_chance"), graded=True),
    Measure(
        "ndcg_given",
        "nDCG@10, as given",
        mean_of(pl.when(~pl.col("random_order")).then(NDCG)),
        pl.col("ndcg_chance"),
        contrasted=False,
        graded=True,
    ),
    Measure("circular_accuracy", "Circular accuracy", FromArrays()),
    Measure("mean_position", "Mean position", FromArrays(), pl.lit(0.5)),
    Measure("position_tv", "Position bias", FromArrays(), pl.col("position_tv_null")),
    Measure("position_tv_corrected", "Position bias, corrected", FromArrays(), pl.lit(0.0)),
    Measure("object_tv", "Object bias", FromArrays(), pl.col("object_tv_null")),
    Measure("label_tv", "Label bias", FromArrays(), pl.col("label_tv_null")),
    Measure("label_tv_corrected", "Label bias, corrected", FromArrays(), pl.lit(0.0)),
    Measure("depth_gap", "Gap in accuracy by depth", FromArrays(), pl.col("depth_gap_null")),
    Measure("as_listed", "As listed", FromArrays(), pl.col("order_chance")),
    Measure("sorted", "Sorted", FromArrays(), pl.col("order_chance")),
    Measure("copying", "Copying", FromArrays()),
]
MEASURES = {measure.name: measure for measure in _ALL}
PAPER_RATES = "primacy", "correspondence", "correct_count"


def trial_scores(kind: AnswerKind = PICKS) -> dict[str, pl.Expr]:
    """Each `TrialMean`'s score, by the measure's name."""
    return {
        name: measure.statistic.score(kind)
        for name, measure in MEASURES.items()
        if isinstance(measure.statistic, TrialMean)
    }


def contrasted() -> list[Measure]:
    return [MEASURES[name] for name in trial_scores() if MEASURES[name].contrasted]
