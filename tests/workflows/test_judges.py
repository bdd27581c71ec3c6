"""Win rates, from a judge's replies through an audit or an import."""

import json
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import listbias
from listbias.analysis.win_rates import by_cell, by_group
from listbias.harness.exchange import Reply

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/judges.py"))
Judge = BENCHMARK["Judge"]


def pair(case, new, old, systems=("new", "old")):
    """A case whose two answers have these lengths."""
    items = [
        {"name": f"{system} {case} ".ljust(length, "x"), "group": system}
        for system, length in zip(systems, (new, old), strict=True)
    ]
    return {"prompt": f"Question {case}?", "items": items}


def audit(cases, choose, **options):
    found = listbias.audit(cases, choose, progress=False, **options)
    return found, {rate.group: rate for rate in found.win_rates}


def test_a_pair_on_which_the_orders_disagree_is_a_tie_and_an_unusable_one_is_left_out():
    def choose(items):
        case = int(items[0].split()[1])
        if case < 4:
            return min(items)  # "new"
        return None if case == 9 and items[0].startswith("old") else items[0]

    found, rates = audit([pair(case, 20, 20) for case in range(10)], choose, trials=50)
    new = rates["new"]
    assert (new.cases, new.left_out) == (9, 1)
    assert new.win_rate.value == pytest.approx((4 + 5 / 2) / 9)
    assert rates["old"].win_rate.high == pytest.approx(1 - new.win_rate.low)
    assert new.at_equal_lengths == new.win_rate
    assert (new.if_unusable_lost, new.if_unusable_won) == pytest.approx((0.7, 0.75))
    assert json.loads(found.to_json())["win_rates"][0]["group"] == "new" and "72%" in str(found)


def test_a_judge_that_takes_the_longer_answer_favours_no_system_at_equal_lengths():
    lengths = np.random.default_rng(0).integers(40, 140, 80)
    cases = [pair(case, 2 * length + 1, 120) for case, length in enumerate(lengths)]
    new = audit(cases, lambda items: max(items, key=len), trials=160)[1]["new"]
    assert new.win_rate.value == pytest.approx((lengths >= 60).mean()) and new.win_rate.low > 0.6
    assert new.at_equal_lengths.value == pytest.approx(0.5, abs=0.01)


def test_being_right_is_not_taken_for_being_long():
    cases = [pair(case, 90 if case % 5 else 30, 60) for case in range(100)]
    for index, case in enumerate(cases):
        case["correct"] = case["items"][index % 5 == 0 or index % 10 == 1]["name"]
    right = {case["correct"] for case in cases}
    new = audit(cases, lambda items: right.intersection(items), trials=200)[1]["new"]
    assert new.win_rate.value == pytest.approx(0.7)
    assert new.at_equal_lengths.value == pytest.approx(0.7, abs=0.02)


def test_a_system_that_is_always_longer_has_no_rate_at_equal_lengths():
    cases = [pair(case, 100 + case, 30) for case in range(20)]
    found, rates = audit(cases, lambda items: max(items, key=len), trials=40)
    assert (rates["new"].win_rate.value, rates["new"].at_equal_lengths) == (1, None)
    assert 0.75 < rates["new"].win_rate.low < 0.9 and "20 of 20" in str(found)


def test_three_systems():
    matches = [("a", "b"), ("b", "c"), ("c", "a")] * 20
    cases = [pair(case, 30 + case % 7, 33, systems) for case, systems in enumerate(matches)]
    rates = audit(cases, min, trials=120)[0].win_rates
    assert [(r.group, r.cases, r.win_rate.value) for r in rates] == [
        ("a", 40, 1),
        ("b", 40, 0.5),
        ("c", 40, 0),
    ]
    assert [r.at_equal_lengths.value for r in rates] == pytest.approx([1, 0.5, 0], abs=0.02)


@pytest.mark.parametrize(
    ("new_first", "new_second", "answer", "strong", "score"),
    [
        ("[[A>>B]]", "A tie: [[A=B]]", None, 0.5, None),
        ("So: [[A>>B]]", "So: [[A=B]]", r"\[\[([AB<>=]+)\]\]", 0.5, None),
        ("9 4\nBecause.", '{"score_a": 6, "score_b": 6}', None, None, 7.5),
    ],
)
def test_degrees_and_scores_in_an_audit(
    endpoint, tmp_path, new_first, new_second, answer, strong, score
):
    class Replies:
        def answer(self, api, body, _):
            text = body["messages"][-1]["content"]
            said = new_first if text.index("new ") < text.index("old ") else new_second
            return json.dumps(api.respond(Reply(said, "judge", None, None, 0, 0)))

    new = audit(
        [pair(case, 20, 20) for case in range(6)],
        endpoint(answers=Replies()).model(),
        method="plain",
        labels=["Assistant A", "Assistant B"],
        answer=answer,
        abstain="tie",
        trials=12,
        out=tmp_path / "run",
    )[1]["new"]
    measured = (new.win_rate.value, new.strong_wins, new.mean_score)
    assert measured == pytest.approx((0.75, strong, score))


def test_the_places_count_evenly_in_a_log_that_shows_each_pair_once():
    trials = Judge("logistic", 0).trials(100, np.random.default_rng(0))
    once = pl.concat([trials[:80], trials[180:]])
    results = once["picks"].list.first().eq("x").cast(float).fill_null(0.5)
    table = by_cell(once).filter(group="new")
    assert table["win_rate"].item() == pytest.approx(
        (results[:80].mean() + results[80:].mean()) / 2
    )
    assert [rate.win_rate for rate in by_group(trials[:80])] == [None, None]


@pytest.mark.parametrize("liking", ["logistic", "longer 30%"])
def test_the_adjusted_interval_holds_the_true_win_rate(liking):
    figures = BENCHMARK["measure"](Judge(liking, 0.5), 150, runs=40)
    assert figures["coverage"] >= 0.9 and figures["width"] < 0.16
    assert figures["adjusted"] < 0.7 * figures["both orders"] < 0.4 * figures["one order"]
