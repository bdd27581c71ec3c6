"""The two estimators of a measure. They give the same value, and differ in their intervals.

`for_cases_given` takes the cases for the whole population. Its limits are exact, so an audit can
stop early on them. `for_sample_of_cases` takes them for a sample, and clusters by case or block.
"""

from collections.abc import Iterable, Sequence

import polars as pl

from listbias.analysis import flips, intervals
from listbias.analysis.measures import MEASURES, SETS, AnswerKind, PairAgreement, trial_scores
from listbias.analysis.stats.binomial import Observed
from listbias.analysis.trials import COUNTED


def for_cases_given(
    trials: pl.DataFrame, names: Iterable[str], kind: AnswerKind = SETS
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
    trials: pl.LazyFrame, by: Sequence[str], names: Iterable[str], kind: AnswerKind = SETS
) -> pl.DataFrame:
    """A row per group, with each `TrialMean` and its `_low` and `_high`. Trials have a `unit`."""
    scores = trial_scores(kind)
    return intervals.estimate(trials.filter(COUNTED), by, {name: scores[name] for name in names})


def agreements(questions: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """The same for each `PairAgreement`, from `flips.by_question`.

    A group's only question is its whole population, and gets the exact limits.
    """
    table = questions.select(by).unique()
    for name, measure in MEASURES.items():
        if isinstance(measure.statistic, PairAgreement):
            estimates = _agreement(questions, by, name, measure.statistic.pairs)
            table = table.join(estimates, on=by, how="left", nulls_equal=True)
    return table


def _agreement(questions: pl.DataFrame, by: Sequence[str], name: str, pairs: str) -> pl.DataFrame:
    agreement, alone = 1 - pl.col(f"between_{pairs}"), pl.len().over(by) == 1
    several = questions.filter(~alone).lazy().with_columns(unit="question")
    parts = [intervals.estimate(several, by, {name: agreement}, flips.weight(pairs))]
    for _, question in questions.filter(alone, agreement.is_not_null()).group_by(by):
        if flipped := flips.between(question, pairs).estimate():
            ends = {name: flipped.value, f"{name}_low": flipped.high, f"{name}_high": flipped.low}
            parts.append(question.select(*by, **{key: 1 - value for key, value in ends.items()}))
    return pl.concat(parts, how="vertical_relaxed")
