"""The two estimators of a measure. They give the same value, and differ in their intervals.

`for_cases_given` takes the cases for the whole population. Its limits are exact, so an audit can
stop early on them. `for_sample_of_cases` takes them for a sample, and clusters by case or block.
"""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from functools import cache, partial

import polars as pl

from listbias.analysis import flips, intervals
from listbias.analysis.measures import MEASURES, PICKS, AnswerKind, PairAgreement, trial_scores
from listbias.analysis.stats.binomial import Estimate, Observed
from listbias.analysis.trials import COUNTED, USABLE


def for_cases_given(
    trials: pl.DataFrame, names: Iterable[str], kind: AnswerKind = PICKS
) -> dict[str, Observed]:
    """Each `TrialMean` that the trials show. Its `estimate` gives the exact limits."""
    scores = trial_scores(kind)
    totals = trials.filter(COUNTED).select(
        pl.struct(
            share=scores[name].cast(pl.Float64).mean(),
            draws=(scores[name].is_not_null() & pl.col("independent")).sum(),
        ).alias(name)
        for name in names
    )
    return {
        name: Observed(total["share"], max(total["draws"], 1))
        for name, total in totals.row(0, named=True).items()
        if total["share"] is not None
    }


def for_sample_of_cases(
    trials: pl.LazyFrame, by: Sequence[str], names: Iterable[str], kind: AnswerKind = PICKS
) -> pl.DataFrame:
    """A row per group, with each `TrialMean` and its `_low` and `_high`. Trials have a `unit`."""
    scores = trial_scores(kind)
    hits = {name: scores[name] for name in names}
    return _as_reported(intervals.estimate(trials.filter(COUNTED), by, hits, graded=_graded()))


def reported(name: str, estimate: Estimate) -> Estimate:
    """An estimate for the cases given, on the measure's own scale."""
    return Estimate(*map(MEASURES[name].reported, astuple(estimate)))


def agreement_for_cases_given(trials: pl.DataFrame, name: str) -> Observed | None:
    """A `PairAgreement` of rankings."""
    statistic = MEASURES[name].statistic
    assert isinstance(statistic, PairAgreement)
    if (questions := _ranked_questions(trials, flips.BY_LENGTH, statistic.of_rankings)) is None:
        return None
    apart = flips.between(questions, statistic.pairs).observed()
    return Observed(1 - apart.share, apart.draws) if apart else None


def agreements(questions: pl.DataFrame, by: Sequence[str], trials: pl.DataFrame) -> pl.DataFrame:
    """The same for each `PairAgreement`. `questions` is `flips.by_question` of the `trials`.

    A group's only question is its whole population, and gets the exact limits.
    """
    table = questions.select(by).unique()
    of_rankings = cache(partial(_ranked_questions, trials, by))
    for name, measure in MEASURES.items():
        if isinstance(statistic := measure.statistic, PairAgreement):
            compared = of_rankings(statistic.of_rankings) if statistic.of_rankings else questions
            if compared is not None:
                estimates = _agreement(compared, by, name, statistic.pairs)
                table = table.join(estimates, on=by, how="left", nulls_equal=True)
    return _as_reported(table)


def _ranked_questions(
    trials: pl.DataFrame, by: Sequence[str], kind: AnswerKind | None
) -> pl.DataFrame | None:
    ranked = trials.filter("ranked", USABLE)
    return flips.by_question(ranked, by, kind) if kind and ranked.height else None


def _graded() -> set[str]:
    return {name for name, measure in MEASURES.items() if measure.graded}


def _as_reported(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(
        measure.reported(pl.col(name, f"{name}_low", f"{name}_high"))
        for name, measure in MEASURES.items()
        if measure.signed and name in table
    )


def _agreement(questions: pl.DataFrame, by: Sequence[str], name: str, pairs: str) -> pl.DataFrame:
    agreement, alone = 1 - pl.col(f"between_{pairs}"), pl.len().over(by) == 1
    several = questions.filter(~alone).lazy().with_columns(unit="question")
    weight, draws = flips.weight(pairs), pl.col(f"between_{pairs}_pairs")
    parts = [
        intervals.estimate(several, by, {name: agreement}, weight, graded=_graded(), draws=draws)
    ]
    for _, question in questions.filter(alone, agreement.is_not_null()).group_by(by):
        if flipped := flips.between(question, pairs).estimate():
            ends = {name: flipped.value, f"{name}_low": flipped.high, f"{name}_high": flipped.low}
            parts.append(question.select(*by, **{key: 1 - value for key, value in ends.items()}))
    return pl.concat(parts, how="vertical_relaxed")
