"""Several right answers and a shared list, from the cases to the tables and the folder."""

import json
from itertools import combinations

import polars as pl
import pytest
from analysis_trials import frame

import listbias
from listbias.analysis import favourites
from listbias.analysis.rates import rates
from listbias.harness import catalog
from listbias.harness.design import loading
from listbias.harness.design.grid import Grid
from listbias.workflows.arguments import to_experiment

ITEMS = ["two", "three", "five", "eight"]


def cases(correct, count=12):
    return [{"prompt": f"Q{n}", "items": ITEMS, "correct": correct} for n in range(count)]


@pytest.mark.parametrize(
    ("right", "select", "chance"),
    [("A", 1, 1 / 5), ("A", 3, 3 / 5), ("AB", 1, 2 / 5), ("ABC", 2, 3 / 10), ("AB", 3, 3 / 10)],
)
def test_every_possible_answer_once_scores_chance(right, select, chance):
    rows = [{"picks": picks} for picks in combinations("ABCDE", select)]
    table = rates(frame(rows, items="ABCDE", select=select, correct_items=right), ["accuracy"])
    assert table.select("accuracy", "accuracy_chance").row(0) == pytest.approx((chance, chance))


def test_a_right_item_is_no_favourite():
    rows = [{"picks": "AB"[n % 2], "case": str(n)} for n in range(200)]
    assert favourites.items(frame(rows, items="ABCD", select=1, correct_items="AB")) == ((), ())


@pytest.mark.parametrize(("pick", "accuracy"), [("two", 1), ("eight", 1), ("five", 0)])
def test_any_right_item_is_right_and_a_tie_is_not_scored(tmp_path, pick, accuracy):
    given = cases(["two", "eight"]) + cases("tie", 4)
    audit = listbias.audit(given, lambda *_, **__: pick, out=tmp_path / "a", progress=False)
    assert audit.accuracy.value == accuracy
    stored = listbias.load(tmp_path / "a").select("correct", "correct_items").rows()
    assert {(one, tuple(right or ())) for one, right in stored} == {
        (None, ("two", "eight")),
        (None, ()),
    }


def test_a_simulated_judge_and_the_choice_model_know_each_right_item(tmp_path):
    pool = {
        "name": "p",
        "cases": [
            {
                "id": str(n),
                "prompt": "Q",
                "items": [{"name": f"{i}{n}"} for i in "abcd"],
                "correct": [f"a{n}", f"b{n}"],
            }
            for n in range(300)
        ],
    }
    experiment = {"models": ["sim/judge"], "methods": ["plain"], "select": 1, "trials": 300}
    listbias.run(experiment | {"pools": [pool]}, out=tmp_path / "r", report=False, progress=False)
    tables = listbias.analyze([tmp_path / "r"], replicates=100)
    assert tables.summary["accuracy"].item() == pytest.approx(0.953, abs=0.04)  # e^3 / (e^3 + 1)
    assert tables.summary["accuracy_chance"].item() == 0.5
    assert tables.choice.filter(term="correct")["effect"].item() == pytest.approx(3, abs=0.9)


def test_a_log_may_have_several_right_answers(tmp_path):
    (tmp_path / "log.csv").write_text("items,picks,correct\nx|y|z,z,x|z\nx|y|z,y,y\n")
    trials = listbias.load(listbias.import_choices(tmp_path / "log.csv", tmp_path / "run"))
    assert trials.select("correct", "correct_items").rows() == [(None, ["x", "z"]), ("y", ["y"])]


def test_a_shared_list_is_one_object_and_is_written_once():
    experiment, _ = to_experiment(cases("two"), "sim/fair")
    written = experiment.model_dump_json()
    again = loading.load(json.loads(written))
    assert written.count('"eight"') == 1
    assert again.pools == experiment.pools
    for pool in (*experiment.pools, *again.pools):
        assert len({id(case.items) for case in pool.cases}) == 1


def test_ids_rest_on_each_cases_whole_content():
    experiment, _ = to_experiment(cases("two", 2) + cases(None, 1), "sim/fair")
    items = [[name, None, None, None] for name in ITEMS]
    content = [["1", "Q0", items, "two"], ["2", "Q1", items, "two"], ["3", "Q0", items, None]]
    assert Grid(experiment).identity["pool"] == {"list": catalog.digest(content)}


def test_a_folder_from_before_several_right_answers_resumes(tmp_path):
    experiment, _ = to_experiment(cases("two"), "sim/fair")
    run = tmp_path / "run"
    listbias.run(experiment.model_dump(), trials=6, out=run, report=False, progress=False)
    pl.read_parquet(run / "trials.parquet").drop("correct_items").write_parquet(
        run / "trials.parquet"
    )
    manifest = json.loads((run / "run.json").read_text())
    [pool] = manifest["experiment"]["pools"]
    older = {"items": pool.pop("shared_items"), "correct": "two"}
    pool["cases"] = [case | older for case in pool["cases"]]
    (run / "run.json").write_text(json.dumps(manifest))
    assert listbias.load(run)["correct_items"].to_list() == [["two"]] * 6
    listbias.run(run, trials=9, report=False, progress=False)
    assert listbias.load(run)["correct_items"].to_list() == [["two"]] * 9
