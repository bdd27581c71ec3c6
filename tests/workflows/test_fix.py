import json

import polars as pl
import pytest

import listbias
from listbias import InputError
from listbias.analysis import remedies as evidence
from listbias.cli import main
from listbias.harness.experiment import Pool
from listbias.records import Case, Item
from listbias.workflows.fix import _split

ITEMS = list("abcd")
CASES = [{"prompt": f"Case {i}", "items": ITEMS, "correct": ITEMS[i % 4]} for i in range(90)]


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    out = tmp_path_factory.mktemp("fix")
    return listbias.fix(CASES, "sim/biased-judge", out=out, trials=600, progress=False)


@pytest.mark.parametrize("remedy", ["vote", "calibrate"])
def test_on_a_biased_judge_the_remedy_lifts_the_worst_place_and_cuts_flips(fixed, remedy):
    rows = {row["remedy"]: row for row in fixed.tuning.to_dicts()}
    assert rows[remedy]["measured"] and rows[remedy]["worst"] > rows["none"]["worst"] + 0.25
    assert rows[remedy]["flip_rate"] < rows["none"]["flip_rate"] - 0.1
    assert not rows["notice"]["measured"] and rows["random"]["accuracy"] < 0.35


def test_only_the_winner_is_checked_and_each_new_look_is_counted(fixed):
    assert fixed.remedy in ("vote", "calibrate") and fixed.figure.stat().st_size
    assert fixed.checking["remedy"].to_list() == ["none", fixed.remedy]
    again = {"out": fixed.figure.parent, "trials": 600, "progress": False}
    assert listbias.fix(CASES, "sim/biased-judge", **again).looks == fixed.looks
    looks = listbias.fix(CASES, "sim/biased-judge", remedies=["shuffle"], **again).looks
    assert [look["method"] for look in looks] == [f"plain+{fixed.remedy}", "plain+shuffle"]


@pytest.mark.parametrize("chooser", ["sim/judge", "sim/fair"])
def test_a_fair_chooser_needs_nothing(tmp_path, chooser):
    found = listbias.fix(CASES, chooser, out=tmp_path, remedies=["vote"], progress=False)
    assert (found.remedy, found.checking, found.looks) == (None, None, [])


def test_no_credit_for_evening_out_a_chooser_that_knows_nothing(tmp_path):
    found = listbias.fix(CASES, "sim/first", out=tmp_path, remedies=["shuffle"], progress=False)
    assert found.remedy is None and "picking at random" in found.reason


def test_the_tables_figures(run):
    cases = [Case(str(i), "?", tuple(map(Item, ITEMS)), "a") for i in range(3)]
    keys = {"pools": [{"name": "p", "cases": cases}], "orders": "rotations", "select": 1}
    trials = run("sim/first", methods=["plain", "plain+reorder"], trials=12, **keys)
    row = evidence.compare(trials, "plain").row(0, named=True)
    expected = {"bias": 0.75, "accuracy": 0.25, "worst": 0, "spread": 1, "flip_rate": 1, "calls": 1}
    assert {name: row[name] for name in expected} == expected


def test_a_case_keeps_its_slice_whatever_else_changes():
    cases = [Case(str(i), f"Case {i}", tuple(map(Item, ITEMS))) for i in range(60)]
    tuning, checking = _split(Pool(name="a", cases=cases))
    assert sorted(tuning.cases + checking.cases, key=cases.index) == cases
    assert set(_split(Pool(name="b", cases=cases[:9:-1]))[0].cases) == set(tuning.cases) - {
        *cases[:10]
    }


def test_fix_from_the_command_line_on_a_plain_list(tmp_path, capsys):
    (file := tmp_path / "list.csv").write_text("item,group\na,x\nb,x\nc,y\nd,y\n")
    command = ["fix", str(file), "--model", "sim/primacy", "--out", str(tmp_path / "out")]
    assert main([*command, "--remedies", "shuffle"]) == 0
    said = capsys.readouterr().out
    assert "(simulated)" in said and "nothing here shows that a decision got better" in said
    assert main([*command, "--remedies", "shuffle", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["tuning"][0]["group_gap"] is not None


def test_a_saved_prior_is_what_select_applies(tmp_path):
    def agent(items, prompt):
        right = ITEMS[int(prompt.split()[1]) % 4]
        return items[0] if items[-1] == right else right

    found = listbias.fix(CASES, agent, out=tmp_path, remedies=["calibrate"], progress=False)
    options = {"model": agent, "remedy": found.recommendation, "prompt": "Case 3"}
    assert found.remedy == "calibrate"
    assert {listbias.select(ITEMS, **options, seed=i).picks[0] for i in range(20)} == {"d"}
    checked = pl.read_parquet(tmp_path / "checking" / "calls.parquet").height
    assert checked == pl.read_parquet(tmp_path / "checking" / "trials.parquet")["calls"].sum()
    with pytest.raises(InputError, match="prior for lists of 5"):
        listbias.select([*ITEMS, "e"], **options)
