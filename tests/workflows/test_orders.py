"""Choosers whose faults show only in some orders: independent ones, or the user's own."""

import json
import random
from functools import partial

import polars as pl
import pytest
from aiohttp import web
from made_cases import cases, chooser

import listbias
from listbias.cli import main

audit = partial(listbias.audit, progress=False)
neighbour = chooser(lambda items, *_: items[(items.index("*") + 1) % len(items)])
# Any of the three others may follow "*", and one pair of orders in 24 is the same order twice.
FLIPS = 2 / 3 / (23 / 24)


@pytest.fixture
def fix(tmp_path, monkeypatch):
    monkeypatch.setattr("listbias.workflows.fix.gain_against_cost", lambda *_: None)
    return partial(listbias.fix, out=tmp_path, progress=False)


@pytest.mark.parametrize("marked", [False, True])
def test_audit_sees_the_flips_that_rotations_hide(marked):
    result = audit(cases(180, 4, marked=marked), neighbour)
    flips = result.flips_between_orders
    assert 0.5 < flips.low < FLIPS < flips.high and result.cases_flipped > 60
    assert (result.circular_accuracy is not None) == marked


def test_a_few_rotations_do_not_bias_the_flips():
    """Among three items, half of the independent orders are rotations of one another."""
    flips = audit(cases(400, 3), neighbour, trials=1600).flips_between_orders
    assert flips.value == pytest.approx(1 / 2 / (5 / 6), abs=0.05)


@pytest.mark.parametrize("marked", [False, True])
def test_fix_sees_them_and_a_shuffle_changes_nothing(fix, marked):
    result = fix(cases(180, 4, marked=marked), neighbour, remedies=["shuffle"])
    base, _, shuffle, _ = result.tuning.to_dicts()
    assert base["flip_rate"] == pytest.approx(FLIPS, abs=0.1)
    assert shuffle["gain_low"] < 0 < shuffle["gain_high"] and result.remedy is None


def test_a_shuffle_does_not_steady_a_judge_of_pairs(fix):
    result = fix(cases(400, 2, marked=False), lambda items: items[0], remedies=["shuffle"])
    assert (result.tuning["flip_rate"][0], result.remedy) == (1, None)
    assert result.tuning["flip_rate_random"][0] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("passes", [1, 3])
def test_a_grid_keeps_rotations_apart_from_independent_orders(run, tmp_path, passes):
    (file := tmp_path / "cases.json").write_text(json.dumps(cases(40, 4)))
    keys = {"pools": [str(file)], "lengths": None, "select": 1, "orders": "rotations"}
    trials = run("sim/fair", **keys, trials=160 * passes)
    after = [[items[(items.index("*") + 1) % 4]] for items in trials["items"].to_list()]
    trials.with_columns(picks=pl.Series(after)).write_parquet(tmp_path / "run/trials.parquet")
    [cell] = listbias.analyze(tmp_path / "run", replicates=100).summary.to_dicts()
    assert cell["consistency"] == (None if passes == 1 else pytest.approx(1 - FLIPS, abs=0.1))
    assert cell["rotation_consistency"] == 1


@pytest.mark.parametrize(
    "lists", [cases(60, 4, lambda _: 3, marked=False), ["a", "b", "c", "*"]], ids=["cases", "list"]
)
@pytest.mark.parametrize("temperature", ["default", 0])
def test_turning_no_answer_into_an_answer_is_a_gain(fix, lists, temperature):
    def silent(items):
        return None if items[-1] == "*" else "*"

    result = fix(lists, silent, remedies=["notice", "vote"], temperature=temperature, trials=60)
    assert result.remedy == "vote" and result.checking["gain_in"][1] == "answers"
    assert result.checking["usable_given"].to_list() == [0, 1]


def test_no_gain_in_answers_is_found_where_they_lapse_at_random(fix):
    rng = random.Random(0)
    flaky = chooser(lambda *_: None if rng.random() < 0.2 else "*")
    assert fix(cases(60, 4, marked=False), flaky, remedies=["shuffle", "notice"]).remedy is None


@pytest.mark.parametrize("trials", [None, 200])
def test_accuracy_must_hold_in_the_order_as_given(trials):
    lists = cases(50, 6)
    fails_as_given = chooser(
        lambda items, case, _: "item 0" if items == lists[case]["items"] and case >= 4 else "*"
    )
    result = audit(lists, fails_as_given, min_accuracy=0.9, trials=trials)
    assert (result.verdict, result.accuracy.value > 0.97) == ("fail", True)
    assert result.accuracy_given.low < 0.08 < result.accuracy_given.high < 0.5
    assert audit(lists, fails_as_given, trials=200).accuracy_given.value == pytest.approx(0.08)


def test_the_order_as_given_keeps_its_labels_and_leaves_out_unmarked_cases(tmp_path):
    lists = cases(6, 3) + cases(6, 3, marked=False, start=6)
    options = {"format": "lettered", "shuffled_labels": True, "trials": 24, "out": tmp_path}
    result = audit(lists, "sim/first", **options)
    given = listbias.load(tmp_path / "given")
    assert result.accuracy_given.value == pytest.approx(1 / 3)
    assert given["labels"].to_list() == [["A", "B", "C"]] * result.trials_given


def test_a_recording_without_the_order_as_given_passes_no_gate_on_accuracy(tmp_path):
    options = {"lists": cases(20, 4), "model": min, "min_accuracy": 0.5}
    assert audit(**options, out=tmp_path / "run").passed
    (tmp_path / "run/given").rename(tmp_path / "gone")
    result = audit(**options, replay=tmp_path / "run", out=tmp_path / "again")
    assert (result.verdict, result.accuracy_given) == ("inconclusive", None)


@pytest.mark.parametrize("command", ["audit", "fix"])
def test_with_no_usable_reply_nothing_is_measured(endpoint, tmp_path, capsys, command):
    async def mumbles(count, request):
        return web.json_response({"choices": [{"message": {"content": "Hm."}}]})

    (file := tmp_path / "cases.json").write_text(json.dumps(cases(12, 4)))
    url = endpoint(mumbles).url + "/v1"
    flags = [
        "--model",
        "openai/m",
        "--base-url",
        url,
        "--trials",
        "12",
        "--out",
        str(tmp_path / "run"),
    ]
    remedies = ["--remedies", "shuffle"] if command == "fix" else []
    assert main([command, str(file), *flags, *remedies]) == 1
    assert "%" not in capsys.readouterr().out


def test_a_function_is_not_advised_to_use_a_schema(fix):
    results = (
        audit(cases(12, 4), len, max_flips=0.1),
        fix(cases(12, 4), len, remedies=["shuffle"], trials=8),
    )
    assert not any("json-schema" in str(result) for result in results)
