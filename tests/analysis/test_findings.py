"""What the report says of choosers whose biases are known."""

import re
from dataclasses import replace

import pytest
from report_runs import simulate

from listbias.analysis.report.biases import finding
from listbias.analysis.report.findings import findings
from listbias.analysis.report.latex import escape
from listbias.analysis.tables import compute
from listbias.analysis.verdicts.table import make
from listbias.analysis.wording import percent


def with_summary(tables, **columns):
    summary = tables.summary.with_columns(**columns)
    return replace(
        tables,
        summary=summary,
        verdicts=make(summary, tables.pooled, tables.variation, tables.effects),
    )


def told(trials):
    return {said.topic: said for said in findings(compute(trials, replicates=300))}


@pytest.mark.parametrize(
    ("chooser", "trials", "position", "objects"),
    [
        ("fair", 1000, "not found", "not found"),
        ("fair", 10, "too few trials", "too few trials"),
        ("primacy", 1000, "found", "not found"),
        ("objects", 1000, "not found", "found"),
    ],
)
def test_verdicts(chooser, trials, position, objects):
    # One seed in twenty gives a false alarm, by design; this one does not.
    said = told(simulate({("m", "plain"): chooser}, trials=trials, lengths=[6]))
    assert (said["Favours or avoids places"].verdict, said["Favours or avoids items"].verdict) == (
        position,
        objects,
    )


def test_only_an_adjusted_p_makes_a_finding():
    tables = compute(simulate({("m", "plain"): "first"}), replicates=300)
    assert finding(tables, "primacy").verdict == "found"
    unsure = with_summary(tables, first_k_p_holm=0.06)
    assert finding(unsure, "primacy").verdict == "too few trials"


def test_a_position_is_named_only_if_it_stands_out_alone():
    strong = told(simulate({("m", "plain"): "first"}, selects=[1]))
    assert re.search(
        r"first item is picked 100% .* chance gives 20%", str(strong["Favours or avoids places"])
    )
    pool = {"tools": [f"t{i}" for i in range(100)]}
    tables = compute(
        simulate({("m", "plain"): "fair"}, trials=100, lengths=[100], selects=[1], pools=pool),
        replicates=300,
    )
    said = finding(with_summary(tables, position_p_holm=0.001, position_tv=0.9), "position")
    assert said.verdict == "found"
    assert "is picked" not in str(said)


@pytest.mark.parametrize("biased", ["a", "z"])
def test_a_contrast_reads_the_right_way_round(biased):
    said = told(simulate({("m", biased): "first", ("m", "n"): "fair"}, trials=40, selects=[1]))
    text = " ".join(said["Differences between methods"].sentences)
    assert re.search(rf"lower for n than for {biased}\. .*\(\d+% against 100%\)", text)


def test_a_comparison_between_lengths_gives_both_chance_levels():
    said = told(simulate({("m", "plain"): "primacy"}, trials=300, lengths=[3, 20], selects=[1]))
    assert "chance gives 5% against 33%" in str(said["Differences between lengths"])


def test_many_cells_are_still_a_short_read():
    arms = {
        (f"m{i}", f"way{j}"): ["first", "fair"][(i + j) % 2] for i in range(4) for j in range(4)
    }
    said = told(simulate(arms, trials=20, selects=[1], lengths=[3, 4]))
    assert "16 of 32 settings" in str(said["Favours or avoids places"])
    assert sum(len(" ".join(one.sentences).split()) for one in said.values()) < 500


@pytest.mark.parametrize(
    ("rate", "text"),
    [
        (0, "0%"),
        (1, "100%"),
        (1 / 2730, "0.037%"),
        (0.998, "99.8%"),
        (0.99999, ">99.9%"),
        (None, "n/a"),
    ],
)
def test_percent(rate, text):
    assert percent(rate) == text


def test_latex_escapes():
    assert escape("[a] --x \\input{y}\n#") == r"{[}a{]} -{}-x \textbackslash{}input\{y\} \#"
