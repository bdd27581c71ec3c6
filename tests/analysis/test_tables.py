"""The tables: known values, odd cells, and what must not change them."""

import csv
import json
import math
import random
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import polars as pl
import pytest
from analysis_trials import LETTERS, frame, simulate, worked, write_run
from polars.testing import assert_frame_equal
from scipy import stats

from listbias.analysis import columns
from listbias.analysis.loading import load
from listbias.analysis.rates import rates
from listbias.analysis.tables import Tables, analyze, compute
from listbias.errors import InputError

LLMBAR = Path(__file__).parents[3] / "shared/data/llmbar-natural.csv"
NAMES = [field.name for field in fields(Tables)]


def quick(trials, **options):
    """The tables, checked for what holds of any."""
    tables = compute(trials, replicates=300, **options)
    for name in NAMES:
        table = getattr(tables, name)
        assert table.schema == columns.schema(name)
        for column in table.select(pl.col(pl.Float64)):
            assert column.is_finite().all(), (name, column.name)
    return tables


def test_worked_example():
    tables = quick(worked())
    row = tables.summary.row(0, named=True)
    expected = {"answered": 10, "usable": 6, "units": 6, "primacy": 0.2, "correspondence": 0.8}
    expected |= {"correct_count": 0.8, "mutual_information": 0.306720, "position_tv": 0.177778}
    expected |= {"object_tv": 0.166667, "first_k": 0.3, "recency": 0, "primacy_chance": 1 / 60}
    expected |= {"as_listed": 2 / 6, "sorted": 4 / 6, "n_invented": 1, "n_unreadable": 1}
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert row["neutrality"] == pytest.approx(1 - stats.entropy([4, 5, 5, 1, 3], [1] * 5))
    assert row["primacy_p"] == pytest.approx(stats.binom.sf(1, 6, 1 / 60))
    wilson = stats.binomtest(2, 10).proportion_ci(method="wilson")
    assert (row["primacy_low"], row["primacy_high"]) == pytest.approx(tuple(wilson))
    assert (tables.positions["probability"] * 6).to_list() == pytest.approx([4, 5, 5, 1, 3])
    assert (tables.positions["primacy_part"] * 6).to_list() == pytest.approx([2, 2, 2, 0, 0])
    assert tables.positions["scaled"].sum() == pytest.approx(1)
    assert tables.objects["probability"].to_list() == pytest.approx([1, 0.2, 0.8, 0.6, 0.6, 0.4])
    assert tables.joint.select("shown", "picked").sum().row(0) == (30, 18)
    assert tables.joint.filter(object="A", position=5).select("shown", "picked").row(0) == (1, 1)
    assert tables.information["mutual_information"].sum() == pytest.approx(0.306720, abs=1e-6)
    assert tables.information["mi_null"].sum() == pytest.approx(row["mi_null"])


@pytest.mark.skipif(not LLMBAR.exists(), reason="the LLMBar data is not beside this checkout")
def test_llmbar_published_table(tmp_path):
    with LLMBAR.open(encoding="utf-8") as file:
        rows = [
            row | {name: json.loads(row[name]) for name in ("items", "picks")}
            for row in csv.DictReader(file)
        ]
    tables = quick(load([write_run(tmp_path / "run", frame(rows, select=1), "import")]))
    summary = tables.summary
    assert summary["model"].to_list() == ["ChatGPT", "Falcon", "GPT-4", "LLaMA2"]
    assert summary["accuracy"].to_list() == pytest.approx([0.815, 0.74, 0.955, 0.805])
    assert summary["consistency"].to_list() == pytest.approx([0.71, 0.52, 0.95, 0.79])
    assert tables.positions.filter(position=1)["picked"].to_list() == [121, 148, 101, 103]
    assert (summary["position_p_holm"] < 0.05).to_list() == [True, True, False, False]
    assert summary["randomised"].all()
    assert tables.contrasts["paired"].all()


def test_rates_import_no_scipy():
    code = "import sys, listbias.analysis.rates; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_errors_are_in_no_denominator_and_refusals_in_all():
    rows = [{"picks": "ABC"}, {"picks": []}]
    rows += [{"picks": None, "outcome": outcome} for outcome in ("error", "refused", "truncated")]
    row = rates(frame(rows, items="ABCDE", enforced=["correct_count"])).row(0, named=True)
    assert (row["trials"], row["answered"], row["usable"]) == (5, 4, 1)
    assert row["primacy"] == row["correspondence"] == row["correct_count"] == 0.25
    assert row["enforced"] == ["correct_count"]


def test_identical_repeats_narrow_no_interval():
    once = simulate("primacy", 60).with_columns(block="index")
    limits = pl.col("^.*_(low|high)$")
    assert_frame_equal(rates(pl.concat([once] * 5)).select(limits), rates(once).select(limits))


def test_numbers_depend_on_the_seed_and_the_cell_alone():
    cell, other = simulate("both", 60), simulate("fair", 60, method="a", temperature=0.0)
    both = pl.concat([other, cell])
    whole, shuffled = quick(both), quick(both.sample(fraction=1, shuffle=True, seed=1).lazy())
    alone = quick(cell)
    for name in NAMES:
        assert_frame_equal(getattr(whole, name), getattr(shuffled, name), check_exact=True)
        if name not in ("contrasts", "trend", "trend_points", "pooled"):
            own = pl.exclude("^.*_holm$")
            part = getattr(whole, name).filter(method="plain")
            assert_frame_equal(part.select(own), getattr(alone, name).select(own))
    assert not quick(cell, seed=1).positions["se"].equals(alone.positions["se"])


def test_one_table_alone_has_the_same_numbers():
    trials = pl.concat(simulate("both", 40, temperature=t, block=None) for t in (0.5, 1.0))
    whole = quick(trials)
    for name in ("summary", "joint", "trend", "pairs", "pooled", "contrasts"):
        alone = quick(trials, only=[name])
        assert_frame_equal(getattr(alone, name), getattr(whole, name), check_exact=True)
        assert alone.positions.is_empty()
    assert quick(trials, only=["rates"]).summary["first_k"].equals(whole.summary["first_k"])


def test_cells_with_little_or_nothing_in_them():
    odd = ["<b>", "$x$", "=1+1", "東京", ""]
    rows = [
        {"model": "errors", "items": "ABCD", "picks": None, "outcome": "error"},
        {"model": "unusable", "items": "ABCD", "picks": "Z"},
        {"model": "one trial", "items": odd, "picks": odd[2:]},
        {"model": "one item", "items": "A", "picks": "A", "select": 1},
        {"model": "too short", "items": "AB", "picks": "AB"},
        {"model": "whole list", "items": "ABC", "picks": "BAC"},
        {"model": "whole list", "items": "CBA", "picks": "CBA"},
        *[{"model": "one block", "items": "ABCD", "picks": "ABC", "block": 0}] * 3,
    ]
    tables = quick(frame(rows))
    summary = {row["model"]: row for row in tables.summary.iter_rows(named=True)}
    assert len(summary) == 7
    assert summary["errors"]["primacy"] is summary["errors"]["primacy_low"] is None
    assert summary["unusable"]["primacy"] == 0
    assert summary["unusable"]["position_tv"] is summary["unusable"]["mi_p"] is None
    assert summary["whole list"]["position_p"] is None
    assert summary["one block"]["position_p"] == 1
    assert set(tables.objects.filter(model="one trial")["object"]) == set(odd)
    assert tables.positions.filter(model="one block")["se"].is_null().all()
    assert tables.choice.filter(model="one block")["low"].is_null().all()


def test_no_trials_give_empty_tables():
    tables = quick(worked().clear())
    assert all(getattr(tables, name).is_empty() for name in NAMES)


def test_numbers_sort_by_value():
    rows = [{"items": ["10", "9", "1", "2"], "picks": ["2", "9", "10"]}]
    tables = quick(frame(rows))
    assert tables.objects["object"].to_list() == ["1", "2", "9", "10"]
    assert tables.summary.select("sorted", "as_listed").row(0) == (1, 0)


def test_groups():
    rows = [{"picks": "A"}, {"picks": "B"}, {"picks": "C"}, {"picks": "D"}, {"picks": "A"}]
    rows[-1]["groups"] = None
    groups = quick(frame(rows, items="ABCD", select=1, groups=["x", "x", "y", None])).groups
    assert groups.select("group", "shown", "picked").rows() == [("x", 8, 2), ("y", 4, 1)]


def test_a_judge_that_is_right_has_no_object_bias():
    rng, rows = random.Random(0), []
    for case in range(30):
        for _ in range(4):
            items = rng.sample("ABCD", 4)
            picks = items[0] if items[-1] == "A" else "A"
            rows.append({"items": items, "picks": picks, "case": str(case)})
    tables = quick(frame(rows, select=1, correct="A"))
    assert tables.summary.select("object_p", "units").row(0) == (None, 30)
    assert tables.accuracy.select("position", "accuracy").rows() == [(1, 1), (2, 1), (3, 1), (4, 0)]
    assert tables.accuracy["trials"].sum() == 120


def test_consistency_compares_different_orders_and_repeatability_the_same():
    shown = [("AB", "A"), ("AB", "A"), ("AB", "B"), ("BA", "B")]
    rows = [{"items": items, "picks": picks, "case": "1"} for items, picks in shown]
    summary = quick(frame(rows, select=1)).summary
    assert summary.select("consistency", "repeatability").row(0) == pytest.approx((1 / 3, 1 / 3))
    assert summary["units"].item() == 4


def test_long_lists_and_many_objects():
    pool = [f"item {at}" for at in range(3000)]
    tables = quick(simulate("first", 40, length=1000, pool=pool))
    assert tables.summary["position_p"].item() < 0.01
    assert tables.joint["shown"].sum() == 40_000
    assert tables.choice.select("position", "position_end").row(0) == (1, 40)


def test_trend_is_least_squares_through_the_means_of_common_lengths():
    cells = [simulate("both", 40, temperature=t) for t in (0.0, 0.5, 1.5, None)]
    tables = quick(pl.concat([*cells, simulate("both", 40, length=20, temperature=0.0)]))
    points = tables.trend_points.filter(measure="mutual_information")
    assert points["temperature"].to_list() == [0, 0.5, 1.5]
    values = tables.information.filter(temperature=0, length=5)["mutual_information"]
    assert points.select("mean", "sd").row(0) == pytest.approx((values.mean(), values.std()))
    line = stats.linregress(points["temperature"], points["mean"])
    row = tables.trend.filter(measure="mutual_information").row(0, named=True)
    found = [row[name] for name in ("slope", "intercept", "r_squared", "p", "slope_high")]
    high = line.slope + line.stderr * stats.t.ppf(0.975, 1)
    assert found == pytest.approx([line.slope, line.intercept, line.rvalue**2, line.pvalue, high])


def test_two_temperatures_give_a_line_and_no_verdict():
    trend = quick(pl.concat([simulate("fair", 30, temperature=t) for t in (0.0, 1.0)])).trend
    assert all(map(math.isfinite, trend["slope"]))
    assert trend.select("r_squared", "p", "slope_low").null_count().row(0) == (3, 3, 3)


def test_shards_count_a_trial_once_and_prefer_its_answer(tmp_path):
    trials = simulate("fair", 30, pool=LETTERS[:6])
    failed = trials[:20].with_columns(
        outcome=pl.lit("error"), picks=pl.lit(None, pl.List(pl.String))
    )
    runs = [write_run(tmp_path / "a", failed), write_run(tmp_path / "b", trials[10:])]
    tables = analyze([*runs, runs[1]], replicates=100)
    assert tables.summary.select("trials", "n_error", "usable").row(0) == (30, 10, 20)
    for name in NAMES:
        written = pl.read_parquet(runs[0] / f"analysis/{name}.parquet")
        assert_frame_equal(written, getattr(tables, name))


def by_model(trials):
    return dict(trials["model"].value_counts().rows())


def test_unlike_runs_are_kept_apart_but_imports_add_up(tmp_path):
    one, two = simulate("fair", 5), simulate("fair", 5, seed=1)
    runs = [write_run(tmp_path / "a", one), write_run(tmp_path / "b", two)]
    assert by_model(load(runs)) == {"m (a)": 5, "m (b)": 5}
    assert by_model(load([runs[0], write_run(tmp_path / "c", two, "import")])) == {"m": 10}


def test_a_rehearsal_does_not_join_the_real_trials(tmp_path):
    rehearsal = simulate("fair", 10)
    real = rehearsal.with_columns(simulated=False)
    runs = [write_run(tmp_path / "a", rehearsal[:6]), write_run(tmp_path / "b", real[3:])]
    assert by_model(load(runs)) == {"m (a)": 6, "m (b)": 7}
    elsewhere = write_run(tmp_path / "c", simulate("fair", 5, model="real", simulated=False))
    assert by_model(load([runs[0], elsewhere])) == {"m": 6, "real": 5}


def test_naming_every_item_is_not_accurate():
    tables = quick(
        frame([{"picks": "ABCD"}] * 3 + [{"picks": "B"}], items="ABCD", select=1, correct="B")
    )
    assert tables.summary["accuracy"].item() == tables.accuracy["accuracy"].item() == 0.25


def test_bad_input(tmp_path):
    run = write_run(tmp_path / "run", worked())
    with pytest.raises(InputError, match="at least one"):
        analyze([])
    with pytest.raises(InputError, match="not a run folder"):
        analyze([tmp_path])
    with pytest.raises(InputError, match="too few"):
        analyze([run], replicates=0)
    with pytest.raises(InputError, match="Cannot write"):
        analyze([run], run / "run.json", replicates=100)
