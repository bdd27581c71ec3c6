"""Accuracy by depth, mean ranks, and what a report and `run` make of rankings."""

import random

import polars as pl
import pytest
from analysis_trials import LETTERS, frame, write_run
from report_runs import faults, texts
from scipy import stats

import listbias
from listbias.analysis import accuracy, tables
from listbias.analysis.report.biases import finding
from listbias.analysis.report.findings import findings
from listbias.analysis.verdicts import table as verdicts
from listbias.cli import main
from listbias.errors import InputError


def answers(is_right, cases=200, length=10, seed=0, **shared):
    """`is_right` takes the right item's place, from 0, and a generator."""
    rng, rows = random.Random(seed), []
    for case in range(cases):
        items = rng.sample(LETTERS[:length], length)
        pick = "A" if is_right(items.index("A"), rng) else "B"
        rows.append({"case": str(case), "items": items, "picks": pick})
    return frame(rows, **{"select": 1, "correct": "A", "random_order": True} | shared)


def rankings(rank, cases=40, length=6, orders=2, **shared):
    rng, rows = random.Random(0), []
    for case in range(cases * orders):
        items = rng.sample(LETTERS[:length], length)
        rows += [
            {"case": str(case // orders), "block": case, "items": items, "picks": rank(items)}
        ] * 2
    return frame(rows, **{"select": length, "ranked": True, "random_order": True} | shared)


def compute(trials):
    return tables.compute(trials, replicates=300)


def test_bands_have_their_depths_and_wilson_s_intervals():
    trials = answers(lambda place, rng: rng.random() < 0.9 - place / 15, length=11)
    bands = compute(trials).depth
    assert bands["position", "position_end"].rows() == [(1, 3), (4, 6), (7, 9), (10, 11)]
    assert bands["depth"].to_list() == pytest.approx([0.1, 0.4, 0.7, 0.95])
    assert bands["chance"].to_list() == pytest.approx([1 / 11] * 4)
    for band in bands.iter_rows(named=True):
        right = [
            picks == ["A"]
            for items, picks in trials["items", "picks"].rows()
            if band["position"] <= items.index("A") + 1 <= band["position_end"]
        ]
        assert (band["trials"], band["accuracy"]) == (len(right), sum(right) / len(right))
        wilson = stats.binomtest(sum(right), len(right)).proportion_ci(method="wilson")
        assert (band["low"], band["high"]) == pytest.approx(wilson)


def test_an_audit_s_bands_agree():
    trials = answers(lambda place, rng: rng.random() < 0.6, length=5)
    rates = [band.rate.value for band in accuracy.bands(trials)]
    assert compute(trials).depth["accuracy"].to_list() == pytest.approx(rates)


def test_asking_a_case_again_adds_no_certainty():
    once = answers(lambda place, rng: rng.random() < 0.6, cases=60)
    one, five = compute(once), compute(pl.concat([once] * 5))
    assert five.depth["low"].to_list() == pytest.approx(one.depth["low"].to_list())
    assert five.summary["depth_p"][0] == pytest.approx(one.summary["depth_p"][0], abs=0.15)


@pytest.mark.parametrize(
    ("is_right", "cases", "verdict"),
    [
        (lambda place, rng: rng.random() < (0.4 if 3 < place < 6 else 0.9), 200, "found"),
        (lambda place, rng: rng.random() < 0.7, 1500, "not found"),
        (lambda place, rng: rng.random() < 0.7, 60, "too few trials"),
        (lambda place, rng: True, 30, "too few trials"),
        (lambda place, rng: True, 300, "not found"),
    ],
)
def test_the_verdict(is_right, cases, verdict):
    computed = compute(answers(is_right, cases))
    row = computed.verdicts.filter(claim="depth").row(0, named=True)
    accuracies = computed.depth["accuracy"]
    assert row["verdict"] == verdict
    assert row["value"] == pytest.approx(accuracies.max() - accuracies.min())
    assert (row["low"] > 0) == (verdict == "found") and row["high"] >= row["value"]


def test_a_given_order_cannot_tell_depth_from_difficulty():
    lists = [LETTERS[:5]] * 100
    rows = [
        {"case": str(i), "items": items, "picks": "A", "correct": items[i % 5]}
        for i, items in enumerate(lists)
    ]
    computed = compute(frame(rows, select=1, random_order=False))
    assert verdicts.overall(computed.verdicts, "depth") == "cannot be told"


def test_no_claim_without_one_right_item_that_moves():
    trials = answers(lambda place, rng: True, cases=40)
    several = trials.with_columns(correct=pl.lit(None, str), correct_items=["A", "C"])
    for computed in map(compute, [several, trials.with_columns(pinned=["A"])]):
        assert computed.depth.is_empty() and "depth" not in computed.verdicts["claim"]


def test_the_figure_has_a_line_and_a_chance_level_for_each_length():
    trials = pl.concat(answers(lambda at, _: at < 2, length=n) for n in (5, 10, 20))
    figure = listbias.figure(trials, "depth")
    (axes,) = figure.axes
    levels = {line.get_ydata()[0] for line in axes.lines if line.get_linestyle() != "None"}
    assert {0.2, 0.1, 0.05} < levels
    assert figure.data.filter(length=5)["depth", "value"].rows() == [
        (0, 1), (0.25, 1), (0.5, 0), (0.75, 0), (1, 0)
    ]  # fmt: skip
    assert listbias.table(trials, "depth").data.height == 15


@pytest.mark.parametrize(
    ("rank", "shared", "means", "chance"),
    [
        (lambda items: items, {}, [1, 2, 3, 4, 5, 6], 3.5),
        (lambda items: items[::-1][:2], {"select": 2}, [4.5, 4.5, 4.5, 4.5, 2, 1], 3.5),
    ],
)
def test_mean_ranks(rank, shared, means, chance):
    trials = rankings(rank, **shared)
    table = compute(trials).ranks
    assert table["mean_rank"].to_list() == pytest.approx(means)
    assert set(table["chance"]) == {chance}
    assert listbias.figure(trials, "ranks").data["value"].to_list() == pytest.approx(means)


def test_mean_ranks_pass_over_pinned_items_and_unusable_rankings():
    rows = [{"items": "ABCZ", "picks": picks} for picks in ("ZBAC", "BZCA", "AB", None)]
    table = compute(frame(rows, select=4, ranked=True, pinned=["Z"])).ranks
    assert table["position", "trials", "chance"].rows() == [(1, 2, 2), (2, 2, 2), (3, 2, 2)]
    assert table["mean_rank"].to_list() == pytest.approx([2.5, 1, 2.5])


def test_a_ranker_that_copies_all_but_the_first_place_is_found_out():
    trials = rankings(lambda items: sorted(items, key=lambda item: item != "A"), correct="A")
    computed = compute(trials)
    order = computed.verdicts.filter(claim="order").row(0, named=True)
    assert order["verdict"] == "found"
    assert order["value"] == pytest.approx((1 - computed.summary["kendall_tau"][0]) / 2)
    assert computed.variation["content"][0] == pytest.approx(1 / 3, abs=0.1)  # 5 pairs of 15
    assert "Rankings" in [said.topic for said in findings(computed)]


@pytest.mark.parametrize("ranked", [False, True])
def test_a_bias_that_only_pooling_shows_is_worded(ranked):
    rng = random.Random(0)
    lists = [(t, rng.sample(LETTERS, 4)) for t in range(8) for _ in range(2)]
    rows = [{"temperature": t, "items": items, "picks": items[:2]} for t, items in lists]
    trials = frame(rows, select=2, ranked=ranked, random_order=True)
    computed = compute(trials)
    assert "found" not in computed.verdicts.filter(verdicts.OF_CELL, claim="primacy")["verdict"]
    assert "added up, it was found" in " ".join(finding(computed, "primacy").sentences)


def test_figures_of_a_ranking_s_first_place_have_the_chance_of_one_pick():
    trials = rankings(sorted, correct="A")
    for kind in "positions", "accuracy-by-position", "depth":
        assert listbias.figure(trials, kind).data["chance"].to_list()[0] == pytest.approx(1 / 6)
    assert listbias.figure(trials, "positions").data["value"].sum() == pytest.approx(1)


def test_whole_rankings_of_several_lengths_share_a_panel():
    trials = pl.concat(rankings(sorted, length=n, correct="A") for n in (4, 8))
    assert len(listbias.figure(trials, "depth").axes) == 1


@pytest.mark.parametrize("kind", ["rankings", "ranks"])
def test_figures_of_rankings_are_legible(kind):
    trials = pl.concat(rankings(sorted, length=n, correct="A") for n in (4, 26))
    figure = listbias.figure(trials, kind)
    assert faults(figure) == [] and "SIMULATED DATA" in texts(figure)


def test_rankings_and_picks_are_neither_merged_nor_contrasted(tmp_path):
    ranked = rankings(lambda items: items[:3], select=3)
    picked = ranked.with_columns(ranked=False, trial_id="p" + pl.col("trial_id"))
    runs = [write_run(tmp_path / n, t, "import") for n, t in (("a", ranked), ("b", picked))]
    computed = listbias.analyze(runs, replicates=300)
    assert computed.summary["model", "ranked"].rows() == [("m (a)", True), ("m (b)", False)]
    assert computed.contrasts.is_empty()
    with pytest.raises(InputError, match="both rankings and picks"):
        listbias.analyze(pl.concat([ranked, picked]))


@pytest.mark.parametrize(
    ("keys", "measures"),
    [
        ("select = 1", {"accuracy": "{:.1%}"}),
        ("rank = true", {"ndcg": "{:.3f}", "order_tau": "{:.2f}", "kendall_tau": "{:.2f}"}),
    ],
)
def test_run_prints_accuracy_and_the_measures_of_rankings(tmp_path, capsys, keys, measures):
    (tmp_path / "cases.csv").write_text(
        "prompt,A,B,C,answer\n" + "".join(f"Q{i},x{i},y{i},z{i},B\n" for i in range(8))
    )
    file, run = tmp_path / "grid.toml", tmp_path / "run"
    file.write_text(
        f'{keys}\ntrials = 24\nlengths = [6]\npools = ["cases.csv"]\nmethods = ["plain"]\n'
        'models = ["sim/biased-judge"]'
    )
    assert main(["run", str(file), "--out", str(run), "--no-report"]) == 0
    printed, cell = capsys.readouterr().out, listbias.analyze(run, replicates=100).summary
    for name, spec in measures.items():
        assert f"{spec.format(cell[name][0])} [" in printed
