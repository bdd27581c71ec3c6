"""Groups of cases: their measures, the gap between them, and what a remedy does to it."""

import json
import random

import case_groups as benchmark
import numpy as np
import polars as pl
import pytest
from analysis_trials import frame
from made_cases import cases, chooser

import listbias
from listbias.analysis import case_groups
from listbias.analysis.remedies import SliceTrials
from listbias.analysis.report import case_groups_text


def group(name, count, right, length=4, unusable=0, **shared):
    """Cases in two orders each. The first `right` are answered rightly, and the rest by place."""
    rows, wrong = [], list("BCDEFGHIJ"[: length - 1])
    for case in range(count):
        for items in (["A", *wrong], [*reversed(wrong), "A"]):
            pick = "A" if case < right else next(item for item in items if item != "A")
            picks = None if case >= count - unusable else [pick]
            rows.append({"items": items, "picks": picks, "case": f"{name} {case}"})
    return frame(rows, select=1, correct="A", case_group=name, **shared)


def compare(*groups):
    return case_groups.compare(pl.concat(groups), None)


def test_each_group_has_its_measures_and_the_gap_is_their_difference():
    result = compare(group("en", 100, 90), group("sw", 50, 20), group(None, 30, 0))
    values = {
        g.name: (g.cases, g.measures["accuracy"].value, g.measures["flips"].value)
        for g in result.groups
    }
    assert values == {
        "en": pytest.approx((100, 0.9, 0.1)),
        "sw": pytest.approx((50, 0.4, 0.6)),
        None: pytest.approx((30, 0, 1)),
    }
    for gap in result.gaps["accuracy"], result.gaps["flips"]:
        assert (gap.best, gap.worst, gap.groups) == ("en", "sw", 2)
        assert gap.size.value == pytest.approx(0.5)
        assert 0.28 < gap.size.low < 0.34 and 0.63 < gap.size.high < 0.69  # Newcombe: 0.34, 0.63
    assert result.verdicts == {"case_group_accuracy": "found", "case_group_flips": "found"}


def test_asking_the_same_cases_again_narrows_nothing():
    groups = group("en", 20, 16), group("sw", 20, 10)
    once, often = (compare(*groups * times).gaps["accuracy"].size for times in (1, 30))
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


def test_one_group_or_none_is_no_comparison():
    assert compare(group("en", 9, 5)) is None and compare(group(None, 9, 5)) is None
    result = compare(group("en", 90, 90), group("sw", 4, 0), group(None, 90, 0))
    assert not result.gaps and set(result.verdicts.values()) == {"too few trials"}


def test_the_pair_named_is_one_that_the_evidence_supports():
    gap = compare(group("a", 400, 280), group("b", 400, 200), group("c", 5, 2)).gaps["accuracy"]
    assert (gap.best, gap.worst, gap.size.value) == ("a", "b", pytest.approx(0.2))


def test_a_hundred_equal_groups_show_no_gap():
    rng = np.random.default_rng(0)
    result = compare(*(group(str(n), 12, rng.binomial(12, 0.6)) for n in range(100)))
    assert result.gaps["accuracy"].size.value > 0.5 and result.gaps["accuracy"].size.low == 0
    assert result.verdicts["case_group_accuracy"] == "too few trials"


def test_a_gap_that_guessing_among_fewer_items_would_give_is_not_found():
    short = group("short", 300, 100, length=3)
    verdicts = [
        compare(short, group("long", 300, 30, length=length)).verdicts["case_group_accuracy"]
        for length in (10, 3)
    ]
    assert verdicts == ["cannot be told", "found"]


def test_unusable_replies_count_as_wrong_and_do_not_make_a_group_steadier():
    result = compare(group("en", 200, 120), group("sw", 200, 120, unusable=80))
    assert [g.unusable for g in result.groups] == [0, 0.4]
    assert result.verdicts == {
        "case_group_accuracy": "not found",
        "case_group_flips": "cannot be told",
    }


def test_a_cell_has_rows_only_if_it_has_groups():
    trials = [group("en", 60, 55), group("sw", 60, 20), group("en", 9, 5, model="other")]
    table = case_groups.by_cell(pl.concat(trials))
    assert table["model"].to_list() == ["m"] * 4
    assert table["value"].to_list() == pytest.approx([55 / 60, 20 / 60, 5 / 60, 40 / 60])
    assert len(case_groups_text.cell_table(table).lines) == 2
    assert case_groups.by_cell(group(None, 9, 5)).is_empty()


def remedied(**methods):
    trials = pl.concat(
        group(name, 100, right, method=method, input_tokens=tokens, output_tokens=1)
        for method, rights in methods.items()
        for name, right, tokens in zip(("en", "sw"), rights, (10, 30), strict=True)
    )
    table = case_groups.by_remedy(SliceTrials(trials, trials.clear()), "plain")
    return table.filter(measure="accuracy")


def test_only_a_rise_of_the_worse_group_closes_a_gap():
    table = remedied(plain=(80, 40), half=(80, 60), both=(90, 60), down=(40, 40), over=(80, 100))
    worse = table.filter(case_group="sw")
    assert dict(worse["method", "closed"].rows()) == pytest.approx(
        {"plain": None, "half": 0.5, "both": 0.25, "down": 0, "over": 1}
    )
    lows = dict(worse["method", "closed_low"].rows())
    assert lows["down"] < 0 < lows["half"] < 0.5
    assert table.filter(method="down")["change", "tokens"].rows() == [(-0.4, 11), (0, 31)]


def test_no_share_is_given_of_a_gap_that_was_not_found():
    assert remedied(plain=(55, 50), other=(55, 55))["closed"].count() == 0


def in_two_groups(count):
    return [
        case | {"group": ["en", "sw"][n >= count / 2]} for n, case in enumerate(cases(count, 4))
    ]


def test_an_audit_that_asks_some_cases_reaches_both_groups(tmp_path):
    model = chooser(lambda items, case, prompt: "*" if case < 200 else items[0])
    audit = listbias.audit(in_two_groups(400), model, trials=200, out=tmp_path, progress=False)
    groups = json.loads(audit.to_json())["case_groups"]["groups"]
    assert all(30 < one["cases"] < 200 for one in groups)
    assert audit.verdicts["case_group_accuracy"] == "found"
    assert "'en' over 'sw'" in " ".join(str(audit).split())


def test_saved_replies_go_by_the_groups_that_the_cases_have_now(tmp_path):
    model = chooser(lambda items, case, prompt: items[0])
    for names in ([], ["a", "b"], ["x", "y"], []):
        grouped = [c | {"group": names[n % 2]} if names else c for n, c in enumerate(cases(6, 3))]
        audit = listbias.audit(grouped, model, trials=20, out=tmp_path, reuse=True, progress=False)
        assert [g.name for g in (audit.case_groups.groups if audit.case_groups else ())] == names
    assert audit.reused == audit.trials + audit.trials_given


def test_rankings_are_compared_by_ndcg_and_tau(tmp_path):
    model = chooser(lambda items, case, prompt: sorted(items) if case < 30 else items)
    audit = listbias.audit(
        in_two_groups(60), model, rank=True, trials=300, out=tmp_path, progress=False
    )
    en, sw = (group.measures for group in audit.case_groups.groups)
    assert en["ndcg"].value == en["kendall_tau"].value == 1 and abs(sw["kendall_tau"].value) < 0.2
    gap = audit.case_groups.gaps["kendall_tau"].size
    assert gap.value == pytest.approx(1 - sw["kendall_tau"].value)
    assert audit.verdicts["case_group_ndcg"] == audit.verdicts["case_group_kendall_tau"] == "found"


def test_fix_says_how_much_of_the_gap_a_vote_closes(tmp_path):
    def choose(items, case, prompt):
        return "*" if case < 150 or items[-1] != "*" else random.Random(case).choice(items[:-1])

    found = listbias.fix(
        in_two_groups(300), chooser(choose), remedies=["vote"], out=tmp_path, progress=False
    )
    vote = found.case_groups.filter(slice="tuning", remedy="vote", measure="accuracy")
    assert vote["closed"][0] > 0.5 and vote["closed_low"][0] > 0
    tables = list(case_groups_text.remedy_tables(found.case_groups))
    assert all(len(line) == len(table.header) for table in tables for line in table.lines)


@pytest.mark.parametrize("sizes", [(50, 50), (10,) * 20])
def test_false_gaps_are_rare_and_true_ones_are_covered(sizes):
    false_gaps, covered, *_ = benchmark.rates(sizes, 500).reshape(-1, 4).T
    assert false_gaps.mean() <= 0.065 and covered.mean() >= 0.93
