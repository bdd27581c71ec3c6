import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from aiohttp import web

import listbias
from listbias import InputError
from listbias.analysis.verdicts.fix import winner
from listbias.cli import main
from listbias.harness.design.experiment import Pool
from listbias.records import Case, Item
from listbias.workflows.slices import split_cases

ITEMS = list("abcd")
MANY = [{"prompt": f"Case {i}", "items": ITEMS, "correct": ITEMS[i % 4]} for i in range(150)]
CASES = MANY[:90]
FEW = {"trials": 60, "progress": False}


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    out = tmp_path_factory.mktemp("fix")
    return listbias.fix(MANY, "sim/biased-judge", out=out, trials=100, progress=False)


@pytest.mark.parametrize("remedy", ["vote", "calibrate"])
def test_on_a_biased_judge_the_remedy_gains_over_both_baselines_and_cuts_flips(fixed, remedy):
    rows = {row["remedy"]: row for row in fixed.tuning.to_dicts()}
    assert rows[remedy]["measured"] and rows[remedy]["accuracy_change_low"] > 0
    assert rows[remedy]["flip_rate"] < rows["none"]["flip_rate"] - 0.1
    assert not rows["notice"]["measured"] and rows["random"]["accuracy"] < 0.35


def test_only_the_winner_is_checked_and_each_new_look_is_counted(fixed):
    assert fixed.remedy in ("vote", "calibrate") and fixed.figure.stat().st_size
    assert fixed.checking["remedy"].to_list() == ["none", fixed.remedy]
    again = {"out": fixed.figure.parent, "trials": 100, "progress": False}
    assert listbias.fix(MANY, "sim/biased-judge", **again).looks == fixed.looks
    other = "vote" if fixed.remedy == "calibrate" else "calibrate"
    second = listbias.fix(MANY, "sim/biased-judge", remedies=[other], **again)
    assert [look["method"] for look in second.looks] == [f"plain+{fixed.remedy}", f"plain+{other}"]
    assert second.remedy == other


@pytest.mark.parametrize("chooser", ["sim/judge", "sim/fair"])
def test_a_fair_chooser_needs_nothing(tmp_path, chooser):
    found = listbias.fix(CASES, chooser, out=tmp_path, remedies=["vote"], **FEW)
    assert (found.remedy, found.checking, found.looks) == (None, None, [])


def test_no_credit_for_evening_out_a_chooser_that_knows_nothing(tmp_path):
    found = listbias.fix(CASES, "sim/first", out=tmp_path, remedies=["shuffle"], **FEW)
    assert found.remedy is None and "picking at random" in found.reason
    expected = {"bias": 0.75, "accuracy": 0.25, "calls": 1}
    assert {name: found.tuning[name][0] for name in expected} == expected


def test_a_case_keeps_its_slice_whatever_else_changes():
    cases = [Case(str(i), f"Case {i}", tuple(map(Item, ITEMS))) for i in range(60)]
    tuning, checking = split_cases(Pool(name="a", cases=cases))
    assert sorted(tuning.cases + checking.cases, key=cases.index) == cases
    assert set(split_cases(Pool(name="b", cases=cases[:9:-1]))[0].cases) == set(tuning.cases) - {
        *cases[:10]
    }


def test_fix_from_the_command_line_on_a_plain_list(tmp_path, capsys):
    (file := tmp_path / "list.csv").write_text("item,group\na,x\nb,x\nc,y\nd,y\n")
    command = ["fix", str(file), "--model", "sim/primacy", "--out", str(tmp_path / "out")]
    assert main([*command, "--remedies", "shuffle"]) == 0
    said = capsys.readouterr().out
    assert "(simulated)" in said and "Keep what you have" in said
    assert main([*command, "--remedies", "shuffle", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["tuning"][0]["group_gap"] is not None


def test_a_saved_prior_is_what_select_applies(tmp_path):
    def agent(items, prompt):
        right = ITEMS[int(prompt.split()[1]) % 4]
        return items[0] if items[-1] == right else right

    found = listbias.fix(CASES, agent, out=tmp_path, remedies=["calibrate"], **FEW)
    options = {"model": agent, "remedy": found.recommendation, "prompt": "Case 3"}
    assert found.remedy == "calibrate"
    assert {listbias.select(ITEMS, **options, seed=i).picks[0] for i in range(20)} == {"d"}
    checked = pl.read_parquet(tmp_path / "checking" / "calls.parquet").height
    assert checked == pl.read_parquet(tmp_path / "checking" / "trials.parquet")["calls"].sum()
    with pytest.raises(InputError, match="prior for lists of 5"):
        listbias.select([*ITEMS, "e"], **options)


def test_a_remedy_that_cannot_run_does_not_stop_the_others(endpoint, tmp_path, capsys):
    async def short_context(_, request):
        if len(await request.read()) > 300:
            error = {"message": "Too long.", "code": "context_length_exceeded"}
            return web.json_response({"error": error}, status=400)

    (file := tmp_path / "list.txt").write_text("a\nb\nc\n")
    command = ["fix", str(file), "--model", "openai/m", "--out", str(tmp_path / "out")]
    command += ["--base-url", f"{endpoint(short_context).url}/v1", "--trials", "12"]
    assert main([*command, "--remedies", "examples,shuffle"]) == 0
    said = capsys.readouterr().out
    assert "Could not run: examples" in said and "Too long" in said and "  shuffle  " in said


def test_a_recording_must_have_the_order_as_given_and_the_checking_slice(tmp_path):
    fixtures = Path(__file__).parents[1] / "fixtures"
    cases, judge = fixtures / "format-1/cases.json", {"id": "sim/biased-judge"}
    options = {"remedies": ["calibrate"], "out": tmp_path / "out", **FEW}
    with pytest.raises(InputError, match="order as given"):
        listbias.fix(cases, judge, replay=fixtures / "format-1/fix", **options)

    part = shutil.copytree(fixtures / "format-2/fix", tmp_path / "part")
    shutil.rmtree(part / "checking")
    judge |= {"params": {"position": 4}}
    result = listbias.fix(cases, judge, temperature=0, replay=part, **options)
    assert result.remedy is None and "could not run in the final check" in result.reason


def test_the_recommendation_keeps_the_format_and_the_pinned_items(tmp_path):
    options = {"format": "numbered", "pinned": "d", "remedies": ["shuffle"], "trials": 8}
    found = listbias.fix(ITEMS, "sim/first", out=tmp_path, progress=False, **options)
    saved = json.loads(found.recommendation.read_text())
    assert (saved["list_format"], saved["pinned"]) == ("numbered", ["d"])
    assert found.tuning["bias"][0] == pytest.approx(2 / 3, abs=0.01)


def test_blend_and_letters_are_tried_on_a_model_that_cannot_score(fixed):
    assert {"blend", "letters"} <= set(fixed.tuning["remedy"]) and not fixed.skipped


@pytest.mark.parametrize(("lead", "expected"), [(0.01, "vote"), (0, "letters"), (-0.01, "letters")])
def test_a_remedy_must_be_ahead_of_letters(fixed, lead, expected):
    """Here `letters` costs more, so that only this rule can make it win."""
    row = fixed.tuning.filter(remedy="vote").row(0, named=True)
    letters = row | {"remedy": "letters", "method": "plain+letters", "calls": 9.0}
    letters["gain"] -= lead
    assert winner(pl.DataFrame([row, letters]), True, []) == f"plain+{expected}"


def test_a_few_cases_give_no_all_clear_and_guessing_is_its_exact_chance(tmp_path):
    few = listbias.fix(MANY[:12], "sim/fair", remedies=["vote"], out=tmp_path, **FEW)
    assert "12 cases" in few.headline and few.screen().next_step.command == "fix"
    assert set(few.tuning["chance"]) == {0.25}
