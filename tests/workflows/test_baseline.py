"""`audit --baseline`: the verdict, the pairing of cases, and the baseline's folder."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import listbias
from listbias.cli import main
from listbias.errors import InputError, Stopped
from listbias.harness.design.experiment import Pool
from listbias.records import Case, Item
from listbias.workflows.baseline import pair_cases

FIXTURES = Path(__file__).parents[1] / "fixtures"
TOOLS = ["calendar", "mail", "search", "weather"]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cases(count):
    return [{"prompt": f"Task {n}", "items": TOOLS, "correct": "calendar"} for n in range(count)]


def steady(items):
    return min(items)


def first(items):
    return items[0]


def never_called(items):
    raise AssertionError


def audit(lists, model, **options):
    return listbias.audit(lists, model, progress=False, **options)


def contents(run):
    return {path: path.read_bytes() for path in Path(run).rglob("*") if path.is_file()}


def orders(run):
    return pl.read_parquet(Path(run, "trials.parquet")).sort("index")["items"].to_list()


@pytest.mark.parametrize("lists", [TOOLS, cases(12)], ids=["list", "rotated cases"])
def test_an_unchanged_model_passes_on_the_same_orders(lists):
    before = audit(lists, first, trials=120, out="before")
    after = audit(lists, first, baseline="before", out="after")
    assert (after.verdict, after.gates) == ("pass", {"baseline": "pass"})
    assert orders("after") == orders("before")
    assert after.trials_given == before.trials_given
    assert {change.change.value for change in after.baseline.changes.values()} == {0}
    assert json.loads(after.to_json())["baseline"]["margin"] == 0.02


def test_more_flips_fail_unless_the_margin_allows_them():
    audit(TOOLS, steady, trials=120, out="before")
    after = audit(TOOLS, first, baseline="before")
    flips = after.baseline.changes["flips"]
    assert (after.verdict, flips.before) == ("fail", 0)
    assert flips.change.low < 0.75 < flips.change.high
    assert "PASS" not in str(after)
    assert audit(TOOLS, first, baseline="before", margin=0.9).passed


def test_an_improvement_passes():
    audit(cases(12), first, trials=120, out="before")
    after = audit(cases(12), steady, baseline="before")
    assert after.passed
    assert after.baseline.changes["accuracy"].change.value == pytest.approx(0.75, abs=0.02)


def test_less_accuracy_fails_though_another_gate_passes():
    audit(cases(40), steady, max_flips=0.1, out="before")
    after = audit(cases(40), lambda items: max(items), baseline="before", max_flips=0.1)
    assert after.gates == {"flips": "pass", "replies": "pass", "baseline": "fail"}
    assert (after.verdict, after.baseline.changes["accuracy"].after) == ("fail", 0)
    assert "PASS" not in str(after)


def test_a_loss_in_the_order_as_given_alone_fails():
    tools = [*TOOLS, "x", "y", "z"]
    lists = [case | {"items": tools} for case in cases(30)]
    audit(lists, steady, trials=120, out="before")
    after = audit(lists, lambda items: "z" if items == tools else "calendar", baseline="before")
    changes = after.baseline.changes
    assert after.verdict == "fail"
    assert (changes["accuracy"].after, changes["accuracy_given"].after) == (1, 0)


@pytest.mark.parametrize("silent", [lambda items: items[0] != "mail", lambda items: True])
def test_a_model_cannot_pass_by_falling_silent(silent):
    audit(TOOLS, steady, trials=120, out="before")
    after = audit(TOOLS, lambda items: None if silent(items) else "mail", baseline="before")
    assert after.verdict == "fail"
    assert after.baseline.changes["replies"].after < 0.4
    assert "FAIL" in str(after)


def test_too_small_a_baseline_is_inconclusive():
    audit(TOOLS, steady, trials=12, out="before")
    after = audit(TOOLS, steady, baseline="before", max_flips=0.1)
    assert (after.verdict, after.gates["flips"]) == ("inconclusive", "pass")
    assert after.trials_needed is None
    assert "PASS" not in str(after)


def test_the_baseline_does_not_steer_the_stopping():
    audit(TOOLS, steady, trials=60, out="before")
    alone = audit(TOOLS, steady, max_flips=0.05)
    assert audit(TOOLS, steady, max_flips=0.05, baseline="before").trials == alone.trials
    assert audit(TOOLS, steady, baseline="before", trials=40).trials == 40


def test_reordered_and_added_rows_meet_every_case_of_the_baseline():
    def by_prompt(items, prompt):
        return "calendar" if int(prompt.split()[1]) % 2 else "mail"

    audit(cases(60), by_prompt, trials=60, max_flips=0.5, out="before")
    asked = pl.read_parquet("before/trials.parquet")["case"].n_unique()
    after = audit(cases(80)[::-1], by_prompt, baseline="before")
    assert after.passed
    assert after.baseline.cases == asked
    assert after.baseline.changes["accuracy"].change.value == 0
    assert after.baseline.changes["accuracy_given"].units == 10


def pool(*rows):
    made = (Case(name, prompt, tuple(map(Item, items))) for name, prompt, items in rows)
    return Pool(name="cases", cases=tuple(made))


@pytest.mark.parametrize(
    ("before", "after", "pairs"),
    [
        ("1 p ab, 2 p cd", "1 p dc, 2 p ab", {"1": "2", "2": "1"}),
        ("1 p ab, 2 p ab, 3 q ab", "1 q ab, 2 p ab, 3 p ab", {"1": "2", "2": "3", "3": "1"}),
        ("1 p ab, 2 q ab", "1 q abc, 2 p abc, 3 r abc", {"1": "2", "2": "1"}),
        ("x p ab, y q ab", "y Q cd, x P cd, z R cd", {"x": "x", "y": "y"}),
        ("1 p ab, 2 q cd", "1 P ab, 2 Q cd", {"1": "1", "2": "2"}),
        ("1 p ab, 2 q ab", "1 P ab, 2 Q ab, 3 R ab", {}),
        ("1 p ab, 2 p cd", "1 p ef, 2 p gh", {}),
    ],
    ids=["moved", "repeated", "new item", "ids", "reworded", "row numbers", "generic prompt"],
)
def test_cases_are_paired_by_the_surest_key(before, after, pairs):
    before, after = (pool(*map(str.split, rows.split(","))) for rows in (before, after))
    assert pair_cases(before, after) == pairs


@pytest.mark.parametrize(
    ("lists", "options", "cause"),
    [
        (["a", "b", "mail"], {}, "share most"),
        (cases(3), {}, "plain list"),
        (TOOLS, {"select": 2}, "--select 1"),
        (TOOLS, {"out": "./before"}, "--out"),
        (TOOLS, {"out": "before/new"}, "--out"),
        (TOOLS, {"margin": 2}, "margin"),
        (TOOLS, {"baseline": None, "margin": 0.1}, "--baseline"),
        (TOOLS, {"baseline": ""}, "--baseline"),
        (TOOLS, {"baseline": "nowhere"}, "run.json"),
        (TOOLS, {"baseline": FIXTURES / "format-2/grid"}, "listbias run"),
        (TOOLS, {"baseline": FIXTURES / "format-2/fix"}, "listbias fix"),
        (TOOLS, {"baseline": FIXTURES / "format-2/killed-audit"}, "unfinished"),
        (TOOLS, {"baseline": FIXTURES / "format-3/audit/given"}, "whole audit"),
    ],
)
def test_what_cannot_be_compared_is_refused_before_any_call(lists, options, cause):
    audit(TOOLS, steady, trials=10, out="before")
    with pytest.raises(InputError, match=cause):
        audit(lists, never_called, **{"baseline": "before"} | options)


@pytest.mark.parametrize("version", [1, 2])
def test_an_audit_of_a_released_format_is_a_baseline(version):
    run = shutil.copytree(FIXTURES / f"format-{version}/audit", Path("before"))
    kept = contents(run)
    stored = json.loads((run / "run.json").read_text())["experiment"]["pools"][0]
    lists = stored["items"] or [
        case | {"items": case.get("items") or stored["shared_items"]} for case in stored["cases"]
    ]
    right = {case["prompt"]: case["correct"] for case in stored["cases"]}
    after = audit(lists, lambda items, prompt: right.get(prompt, "mail"), baseline=run)
    assert after.passed
    assert after.baseline.changes["flips"].before > after.baseline.changes["flips"].after == 0
    assert contents(run) == kept


def test_the_command_leaves_the_baseline_as_it_is_and_fails_every_time():
    Path("tools.txt").write_text("\n".join(TOOLS))
    before = audit("tools.txt", "sim/fair", trials=300).run
    kept = contents(before)
    command = ["audit", "tools.txt", "--baseline", str(before), "--model"]
    assert main([*command, "sim/fair"]) == main([*command, "sim/fair"]) == 0
    assert contents(before) == kept
    audit("tools.txt", steady, trials=100, out="steady")
    command[3] = "steady"
    assert main([*command, "sim/fair"]) == main([*command, "sim/fair"]) == 1
    assert main([*command, "sim/fair", "--margin", "0.9"]) == 0


def test_run_resumes_an_audit_with_its_baseline(monkeypatch):
    def stop(*_):
        raise Stopped("Stopped.")

    audit(TOOLS, steady, trials=100, out="before")
    with monkeypatch.context() as patch:
        patch.setattr("listbias.runs.earlier.mark_finished", stop)
        with pytest.raises(Stopped):
            audit(TOOLS, "sim/fair", baseline="before", out="after")
    monkeypatch.chdir("after")
    assert listbias.run(Path.cwd(), report=False, progress=False).verdict == "fail"
