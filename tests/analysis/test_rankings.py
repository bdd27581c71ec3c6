"""Tau and nDCG, against scipy and ir-measures."""

import itertools

import ir_measures
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from listbias.analysis.intervals import estimate
from listbias.analysis.stats import gains, rankings
from listbias.analysis.stats.answer_pairs import AnswerPairs


@st.composite
def two_rankings(draw):
    """A list, and two rankings of its top k."""
    items = [f"d{number}" for number in range(draw(st.integers(2, 25)))]
    count = draw(st.just(len(items)) | st.integers(1, len(items)))
    return items, *(draw(st.permutations(items))[:count] for _ in range(2))


def ranks(ranking, items):
    return [ranking.index(item) if item in ranking else len(items) for item in items]


@given(two_rankings())
def test_tau_is_scipys(drawn):
    items, one, other = drawn
    expected = stats.kendalltau(ranks(one, items), ranks(other, items)).statistic
    assert rankings.kendall_tau(one, other, len(items)) == pytest.approx(expected)


@given(two_rankings())
def test_tau_to_the_order_shown_is_scipys_over_the_pairs_that_are_ordered(drawn):
    items, ranking, _ = drawn
    expected = stats.somersd(ranks(ranking, items), range(len(items))).statistic
    assert rankings.order_tau(ranking, items) == pytest.approx(expected)
    assert rankings.order_tau(items[: len(ranking)], items) == 1
    if ranking[1:] and len(ranking) == len(items):
        expected = stats.kendalltau(ranks(ranking, items), range(len(items))).statistic
        assert rankings.order_tau(ranking, items) == pytest.approx(expected)


@given(two_rankings(), st.data())
def test_ndcg_is_ir_measures(drawn, data):
    items, ranking, _ = drawn
    grades = {item: data.draw(st.integers(0, 3)) for item in items}
    unlisted = data.draw(st.lists(st.integers(1, 3), max_size=12))
    qrels = grades | {f"u{number}": grade for number, grade in enumerate(unlisted)}
    run = {item: float(-place) for place, item in enumerate(ranking)}
    measure = ir_measures.nDCG @ 10
    expected = ir_measures.calc_aggregate([measure], {"q": qrels}, {"q": run})[measure]
    assert rankings.ndcg(ranking, grades, unlisted) == pytest.approx(expected)


@pytest.mark.parametrize("count", [2, 5])
def test_chance_is_the_mean_over_all_rankings(count):
    grades = dict(zip("abcde", [0, 2, 1, 0, 3], strict=True))
    every = [rankings.ndcg(order, grades, [2]) for order in itertools.permutations(grades, count)]
    assert rankings.chance_ndcg(count, grades, [2]) == pytest.approx(np.mean(every))


@pytest.mark.parametrize(("trials", "tolerance"), [(30, 1e-12), (2000, 0.003)])
def test_the_mean_distance_holds_where_a_few_answers_are_common_and_many_rare(trials, tolerance):
    rng, every = np.random.default_rng(0), np.arange(trials)
    values = np.where(rng.random(trials) < 0.7, rng.choice([0.9, 1], trials), rng.random(trials))
    pairs = AnswerPairs(
        questions=np.zeros(trials, int),
        orders=rng.integers(2**62, size=trials),
        draws=every,
        answers=(values * 2**50).astype(int),
        distance=lambda one, other: abs(values[one] - values[other]),
        of_two_items=np.array([False]),
    )
    [count], [total] = pairs.totals["orders"]
    expected = abs(values[:, None] - values).sum() / (trials * (trials - 1))
    assert total / count == pytest.approx(expected, abs=tolerance)


def test_an_interval_allows_for_a_rare_reversal_that_the_sample_missed():
    """One pair in 17 scores 0, so a tenth of such samples hold none of them."""
    rows = pl.LazyFrame({"cell": 0, "unit": range(38), "score": [0.94, 0.96] * 19})
    [row] = estimate(rows, ["cell"], {"tau": pl.col("score")}, graded=["tau"]).to_dicts()
    assert 0.85 < row["tau_low"] < 0.95 * 16 / 17 < row["tau"] == pytest.approx(0.95)


@pytest.mark.parametrize(("cases", "spread"), [(7, 0.01), (14, 0.1), (100, 0.4)])
def test_the_cases_said_to_be_needed_settle_a_gain_and_a_third_of_them_do_not(cases, spread):
    def gain(count):
        scores = np.linspace(-1, 1, count)
        return gains.mean(0.05 + spread * scores / scores.std())

    needed = round(cases * gains.Gain(gain(cases), gain(cases), 1).growth(0.02, cases))
    assert gain(needed // 3).low < 0 < gain(needed).low
