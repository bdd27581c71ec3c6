"""The first screen claims what the `verdicts` table does, and no more."""

import re
from dataclasses import replace

import polars as pl
import pytest
from report_runs import fail, simulate, write

from listbias.analysis.figures import gallery
from listbias.analysis.loading import combined
from listbias.analysis.report.evidence import gather
from listbias.analysis.report.first_screen import first_screen
from listbias.analysis.tables import compute


@pytest.fixture
def opening(tmp_path):
    def make(trials, change=lambda verdicts: verdicts):
        with combined([run := write(tmp_path / "run", trials, record=False)]) as loaded:
            evidence = [gather(source) for source in loaded.sources]
        tables = compute(trials, replicates=300)
        tables = replace(tables, verdicts=change(tables.verdicts))
        return first_screen(tables, [run], evidence, False), tables

    return make


def test_each_model_has_its_own_verdict_and_only_the_biased_is_named(opening):
    arms = {("lazy", "plain"): "recency", ("even", "plain"): "fair", ("picky", "plain"): "objects"}
    screen, _ = opening(simulate(arms, trials=600, selects=[1]))
    said = {
        row.model: [entry.verdict == "found" for entry in row.entries[:2]] for row in screen.rows
    }
    assert said == {"lazy": [True, False], "even": [False, False], "picky": [False, True]}
    assert re.findall("lazy|even|picky", screen.verdict) == ["lazy", "picky"]
    assert screen.command.startswith("listbias fix")


def test_a_range_covers_one_length_and_stands_beside_its_chance(opening):
    trials = simulate(
        {("m", "plain"): "primacy"},
        trials=200,
        selects=[1],
        lengths=[3, 5, 10],
        temperatures=[0.5, 1.0],
    )
    screen, tables = opening(trials)
    low, high = sorted(tables.positions.filter(length=5, position=1)["probability"])
    numbers = re.findall(r"\d+%?", screen.rows[0].entries[0].size)
    assert numbers == [f"{low:.0%}", f"{high:.0%}", "20%"] and "lists of 5" in screen.caption


def test_the_words_follow_the_table_and_not_the_numbers(opening):
    trials = simulate({("m", "plain"): "first"}, trials=100)
    screen, _ = opening(trials, lambda table: table.with_columns(verdict=pl.lit("too few trials")))
    assert {entry.verdict for entry in screen.rows[0].entries} == {"too few trials"}
    assert "too few trials" in screen.verdict and screen.command.endswith("--trials 400")


def test_a_few_trials_give_limits_and_no_rate(opening):
    arms = {("biased", "plain"): "first", ("fair", "plain"): "fair"}
    screen, tables = opening(simulate(arms, trials=12))
    low = tables.positions.filter(model="biased", position=1)["low"].item()
    assert f"between {low:.0%} and 100%" in screen.rows[0].entries[0].size
    assert "%" not in str(screen.rows[1])


def test_accuracy_keeps_the_settings_whose_answers_are_unusable(opening):
    trials = simulate({("m", "plain"): "judge"}, trials=40, selects=[1], temperatures=[0.0, 1.0])
    screen, _ = opening(fail(trials, pl.col("temperature") == 1))
    assert "0% to 100%" in screen.rows[0].entries[-1].size


def test_fixed_orders_give_no_verdict_and_no_size(opening):
    trials = simulate({("m", "plain"): "first"}, trials=80, random_order=False)
    screen, _ = opening(trials.with_columns(pl.col("items").list.sort()))
    assert {entry.verdict for entry in screen.rows[0].entries} == {"cannot be told"}
    assert "%" not in str(screen) and screen.command.startswith("listbias audit")


def test_a_method_whose_answers_fail_does_not_pass_for_a_fair_one(opening):
    trials = simulate({("m", "direct"): "first", ("m", "two-step"): "first"}, trials=40)
    screen, tables = opening(fail(trials, (pl.col("method") == "two-step") & (pl.col("index") > 9)))
    assert "two-step" in dict(screen.notices)["Failed answers"]
    assert "lower" not in str(screen.remarks)
    assert gallery.specs(tables, {})["primacy"].where == {"measure": ["primacy_usable"]}


def test_the_verdict_tells_the_models_apart_and_the_figure_shows_the_tables_lists(opening):
    grid = {"trials": 200, "lengths": [4, 5], "temperatures": [0.5, 1.0]}
    always = simulate({("always", "plain"): "first", ("always", "direct"): "first"}, **grid)
    half = simulate({("half", "plain"): "first", ("half", "direct"): "fair"}, **grid)
    screen, tables = opening(pl.concat([always, half]))
    assert re.search("always towards early .*all 8.* half .*4 of 8", screen.verdict)
    assert gallery.specs(tables, screen.lists)["primacy"].lists == {"length": 4, "select": 3}


def test_a_size_beside_found_leaves_out_the_settings_without_the_bias(opening):
    screen, _ = opening(simulate({("m", "plain"): "first", ("m", "direct"): "fair"}, trials=200))
    assert re.findall(r"\d+%", screen.rows[0].entries[0].size)[0] == "100%"


def test_the_method_with_less_primacy_comes_with_its_failures(opening):
    trials = simulate({("m", "direct"): "first", ("m", "two-step"): "fair"}, trials=200)
    screen, _ = opening(fail(trials, (pl.col("method") == "two-step") & (pl.col("index") < 60)))
    assert re.findall(r"\d+%", screen.remarks[1]) == ["70%", "100%"]
