"""Win rates, from a judge's replies through an audit or an import."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize

import listbias
from listbias.analysis.report import screen
from listbias.analysis.tables import analyze
from listbias.analysis.win_rates import by_cell, by_group
from listbias.harness.exchange import Reply

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/judges.py"))
Judge = BENCHMARK["Judge"]
DATA = Path(__file__).parents[3] / "shared/data"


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
    assert json.loads(found.to_json())["win_rates"][0]["group"] == "new" and screen.rate(
        new.win_rate
    ) in str(found)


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


def imported(tmp_path, rows):
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return listbias.load(listbias.import_choices(tmp_path / "log.jsonl", tmp_path / "run"))


def test_the_places_count_evenly_in_a_log_that_shows_each_pair_once(tmp_path):
    rows = []
    for case in range(50):  # "new" stands first in 40, and the first place always wins
        groups = ["new", "old"] if case < 40 else ["old", "new"]
        items = [f"{group} {case}" for group in groups]
        rows.append({"items": items, "groups": groups, "picks": items[:1]})
    trials = imported(tmp_path, rows)
    assert by_cell(trials)["win_rate"].to_list() == [0.5, 0.5]
    assert [rate.win_rate for rate in by_group(trials[:40])] == [None, None]


def test_a_log_that_only_names_the_systems_has_no_rate_at_equal_lengths(tmp_path):
    orders = [["a", "bb"], ["bb", "a"], ["bb", "ccc"], ["ccc", "bb"]] * 10
    rows = [{"items": order, "groups": order, "picks": [max(order)]} for order in orders]
    rates = by_group(imported(tmp_path, rows))
    assert [(r.cases, r.win_rate.value, r.at_equal_lengths) for r in rates] == [
        (20, 1, None),
        (40, 0.5, None),
        (20, 0, None),
    ]


def test_an_import_keeps_degrees_and_scores(tmp_path):
    replies = ["A>B", "[[B>>A]]", "[[A=B]]", "8 6\nThe first is fuller.", "7 7"]
    trials = imported(tmp_path, [{"items": ["one", "two"], "reply": reply} for reply in replies])
    assert trials.select("outcome", "picks", "strong", "scores").rows() == [
        ("ok", ["one"], False, None),
        ("ok", ["two"], True, None),
        ("abstained", None, None, None),
        ("ok", ["one"], None, [8, 6]),
        ("abstained", None, None, [7, 7]),
    ]


@pytest.mark.parametrize("liking", ["logistic", "longer 30%"])
def test_the_adjusted_interval_holds_the_true_win_rate(liking):
    figures = BENCHMARK["measure"](Judge(liking, 0.5), 150, runs=200)
    assert figures["coverage"] >= 0.93 and figures["width"] < 0.16
    assert figures["adjusted"] < 0.7 * figures["both orders"] < 0.4 * figures["one order"]


@pytest.mark.skipif(not DATA.exists(), reason="the LLMBar data is not part of the repository")
@pytest.mark.parametrize(
    ("judge", "published", "is_biased"),
    [("gpt-4", (0.945, 0.91), False), ("chatgpt", (0.74, 0.64), True)],
)
def test_llmbar_gives_place_and_length_as_a_logistic_regression_does(
    tmp_path, judge, published, is_biased
):
    file = DATA / f"llmbar-natural-replies-{judge}.json"
    picked, signed_rows, runs = {}, [], []
    for swap, order in [(False, "12"), (True, "21")]:
        for row in json.loads(file.read_text("utf-8")):
            shown = [row[f"output_{number}"] for number in order]
            if (winner := row["results"][0][f"swap = {swap}"]["winner"]) in ("1", "2"):
                picked["".join("".join([row["input"], *shown]).split())] = order.index(winner)
                right = 1 if str(row["label"]) == order[0] else -1
                terms = np.array([1, np.log2(len(shown[0]) / len(shown[1])), right])
                signed_rows.append(terms if winner == order[0] else -terms)
        columns = {
            "case": "input",
            "items": ",".join(f"output_{number}" for number in order),
            "correct": f"label:{','.join(order)}",
            "reply": f"results[0].swap = {swap}.completion[0]:Output (a),Output (b)",
        }
        runs.append(listbias.import_choices(file, tmp_path / order, columns=columns))
    fit = minimize(lambda effects: np.logaddexp(0, -(signed_rows @ effects)).sum(), np.zeros(3))

    def choose(items, prompt):
        place = picked.get("".join("".join([prompt, *items]).split()))
        return None if place is None else items[place]

    found = audit(DATA / "llmbar-natural.json", choose, trials=200)[0]
    assert (found.accuracy.value, found.agreement) == pytest.approx(published)
    tables = analyze(runs, replicates=100)
    assert tables.summary["accuracy"].item() == pytest.approx(published[0])
    for ratios in (
        {effect.name: effect.ratio for effect in found.effects},
        dict(tables.effects.select("name", "ratio").rows()),
    ):
        assert np.log([ratios["position"], ratios["length"]]) == pytest.approx(fit.x[:2], abs=0.03)
    assert [found.verdicts[name] == "found" for name in ("position", "length")] == [is_biased] * 2


@pytest.mark.parametrize(
    ("items", "returned", "options", "ties"),
    [
        (["a", "b"], "tie", {"abstain": "tie"}, 20),
        (["tie dye", "plain", "check"], "Tie", {"abstain": "tie"}, 20),
        (["a", "b"], "unsure", {"abstain": "unsure"}, 20),
        (["a", "b"], "unsure", {}, 0),
    ],
)
def test_a_function_may_declare_a_tie(tmp_path, items, returned, options, ties):
    usual = {"trials": 20, "out": tmp_path, "progress": False}
    assert listbias.audit(items, lambda _: returned, **usual, **options).abstained == ties
