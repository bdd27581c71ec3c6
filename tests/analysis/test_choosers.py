"""Choosers that are easy to misjudge, and what the tables and findings must say of them."""

import math
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from analysis_trials import LETTERS, frame, simulate, write_run

from listbias.analysis.loading import load
from listbias.analysis.report.biases import BIASES
from listbias.analysis.report.findings import findings
from listbias.analysis.tables import compute

ROOT = Path(__file__).parents[2]
PLACE, FIRST, ITEM, LABEL, ORDER = (
    BIASES[claim].topic for claim in ("position", "primacy", "object", "label", "order")
)


def judged(*trials):
    tables = compute(pl.concat(trials), replicates=600)
    return tables, {finding.topic: finding for finding in findings(tables)}


def text(finding):
    return " ".join(finding.sentences)


def asked(choose, trials, length, select, pool=LETTERS, **shared):
    """`choose(items, rng)` gives the picks, or an outcome."""
    lists, rng, rows = random.Random(length), random.Random(str(shared)), []
    for _ in range(trials):
        items = lists.sample(pool, length)
        picks = choose(items, rng)
        reply = {"picks": None, "outcome": picks} if isinstance(picks, str) else {"picks": picks}
        rows.append({"items": items} | reply)
    return frame(rows, select=select, **shared)


def rotated(choose, cases, length, repeats=1, correct=False, passes=1):
    """Each case in all its rotations. `choose(items, case, rng)` gives the pick."""
    rng, rows = random.Random(0), []
    for block in range(cases * passes):
        case = block % cases
        base = rng.sample([f"{case}-{at}" for at in range(length)], length)
        about = {"case": str(case), "block": block, "correct": min(base) if correct else None}
        for turn in range(length * repeats):
            items = base[turn % length :] + base[: turn % length]
            rows.append(about | {"items": items, "picks": [choose(items, case, rng)]})
    return frame(rows, select=1)


def by_weight(items, select, rng, utility):
    return sorted(items, key=lambda item: rng.expovariate(1) / math.exp(utility(item)))[:select]


@pytest.mark.parametrize(("length", "select", "lean"), [(5, 3, 0), (5, 3, 0.2), (8, 2, 0)])
def test_writing_the_picks_in_order_is_no_primacy(length, select, lean):
    def choose(items, rng):
        return sorted(
            by_weight(items, select, rng, lambda x: lean * items.index(x)), key=items.index
        )

    tables, said = judged(asked(choose, 1000, length, select))
    assert tables.summary["primacy_p"].item() < 0.01
    assert said[FIRST].verdict == "not found"
    assert "writes its picks in the list's order" in text(said[FIRST])
    assert tables.summary["copying_low"].item() == 0


def test_two_ways_of_writing_the_same_picks_do_not_differ():
    fair = simulate("fair", 800, method="a")
    rows = fair.select("items", "picks").rows()
    ordered = frame(({"items": i, "picks": sorted(p, key=i.index)} for i, p in rows), method="b")
    assert judged(fair, ordered)[1]["Differences between methods"].verdict == "not found"


@pytest.mark.parametrize(
    ("length", "lost", "outcome"), [(5, 0.15, "unreadable"), (12, 0.4, "refused")]
)
def test_losing_replies_at_random_is_no_difference(length, lost, outcome):
    def copier(items, rng):
        return items[:3] if rng.random() < 0.9 else rng.sample(items, 3)

    def loser(items, rng):
        return outcome if rng.random() < lost else copier(items, rng)

    arms = asked(copier, 600, length, 3, method="a"), asked(loser, 600, length, 3, method="b")
    tables, said = judged(*arms)
    row = tables.contrasts.filter(measure="primacy").row(0, named=True)
    assert row["difference_high"] < 0 and row["p"] > 0.05
    assert row["outer_low"] < row["bound_low"] == row["difference"] < 0 < row["outer_high"]
    assert said["Differences between methods"].verdict != "found"
    assert "unusable replies score 0" in text(said["Differences between methods"])
    assert "is lower for b than for a" in text(said["Usable answers"])


def test_the_bounds_hold_whatever_the_lost_replies_were():
    whole = [simulate(name, 60, method=name, correct="A") for name in ("both", "recency")]
    lost = [
        arm.with_columns(
            outcome=pl.when(pl.col("index") % n == 0).then(pl.lit("refused")).otherwise("outcome")
        )
        for arm, n in zip(whole, (4, 7), strict=True)
    ]
    truth, bounds = (
        compute(pl.concat(arms), only=["contrasts"]).contrasts for arms in (whole, lost)
    )
    both = bounds.join(truth.select("measure", true="difference"), on="measure")
    rows = both.filter(
        pl.col("measure").is_in(["primacy", "first_k", "accuracy", "mean_position", "position_tv"])
    )
    assert rows.height == 5
    assert (rows["bound_low"] <= rows["true"] + 1e-9).all()
    assert (rows["true"] <= rows["bound_high"] + 1e-9).all()


def test_the_demos_gap_is_known_to_lie_from_14_to_56_points():
    table = compute(load([ROOT / "listbias/presets/demo"]), only=["contrasts"]).contrasts
    row = table.filter(between="method", measure="primacy", pooled=True).row(0, named=True)
    assert (row["bound_low"], row["bound_high"]) == pytest.approx((-67 / 120, -17 / 120))
    assert row["p_holm"] < 0.05


@pytest.mark.parametrize("length", [2, 4])
def test_ties_do_not_hide_primacy(length):
    def choose(items, rng):
        if rng.random() < 0.38:
            return "abstained"
        return items[:1] if rng.random() < 0.26 else rng.sample(items, 1)

    tables, said = judged(asked(choose, 1000, length, 1))
    row = tables.summary.row(0, named=True)
    assert row["primacy_usable"] == pytest.approx(0.26 + 0.74 / length, abs=0.04)
    assert row["abstained"] == pytest.approx(0.38, abs=0.04)
    assert tables.verdicts.filter(claim="primacy")["verdict"].item() == "found"
    assert f"{row['primacy_usable']:.0%} [" in text(said[PLACE])
    assert "tie" in text(said["Usable answers"])
    assert "failure" not in text(said["Usable answers"])


@pytest.mark.parametrize("length", [20, 6])
def test_opposite_leanings_differ(length):
    arms = [simulate(name, 150, length, model=name) for name in ("primacy", "recency")]
    tables, said = judged(*arms)
    rows = {row["measure"]: row for row in tables.contrasts.iter_rows(named=True)}
    assert rows["mean_position"]["baseline_rate"] < 0.5 < rows["mean_position"]["other_rate"]
    assert rows["mean_position"]["p_holm"] < 0.001 < 0.05 < rows["position_tv"]["p"]
    sides = rows["position_tv"]["baseline_rate"], rows["position_tv"]["other_rate"]
    assert sides == pytest.approx(tuple(tables.summary["position_tv"]))
    assert said["Differences between models"].verdict == "found"


def test_liking_the_ends_differs_from_liking_the_middle():
    ends = asked(lambda items, rng: [rng.choice([items[0], items[3]])], 100, 4, 1, model="a")
    middle = asked(lambda items, rng: [rng.choice(items[1:3])], 100, 4, 1, model="b")
    row = judged(ends, middle)[0].contrasts.filter(measure="position_distance").row(0, named=True)
    assert row["difference"] == 1
    assert row["p_holm"] < 0.001


@pytest.mark.parametrize(
    ("axis", "levels"), [("format", ["bullets", "json"]), ("temperature", [2.0, 10.0])]
)
def test_any_axis_is_compared_on_its_shared_lists(axis, levels):
    arms = [
        simulate(name, 60, **{axis: at}) for name, at in zip(("first", "fair"), levels, strict=True)
    ]
    tables, said = judged(*arms)
    row = tables.contrasts.filter(measure="primacy").row(0, named=True)
    assert (row["between"], row[axis], row["paired"], row["baseline_rate"]) == (axis, None, True, 1)
    assert said[f"Differences between {axis}s"].verdict == "found"


@pytest.mark.parametrize("name", ["fair", "first"])
def test_one_habit_does_not_differ_between_lengths(name):
    _, said = judged(*(simulate(name, 500, length) for length in (4, 20)))
    assert said["Differences between lengths"].verdict != "found"


@pytest.mark.parametrize(("length", "common"), [(5, 0), (10, 0.1)])
def test_a_log_ranked_by_relevance_cannot_show_position_bias(tmp_path, length, common):
    rng, rows = random.Random(0), []
    for _ in range(300):
        items = [f"doc {rng.random()}" for _ in range(length)]
        if rng.random() < common:
            items[rng.randrange(length)] = "the manual"
        rows.append(
            {"items": items, "picks": by_weight(items, 1, rng, lambda x, i=items: -i.index(x))}
        )
    trials = frame(rows, select=1)
    tables, said = judged(load([write_run(tmp_path / "log", trials, "import")]))
    assert tables.summary["randomised"].item() is None
    assert said[PLACE].verdict == "cannot be told"
    assert tables.verdicts.filter(claim="primacy")["verdict"].item() == "cannot be told"
    # The same picks do show it where the harness drew the orders.
    assert judged(trials.with_columns(random_order=True))[1][PLACE].verdict == "found"


@pytest.mark.parametrize(
    ("length", "select", "share", "end"),
    [(10, 3, 0.6, "first"), (5, 2, 0.3, "first"), (8, 3, 0.6, "last"), (6, 1, 0.5, "first")],
)
def test_copying_is_told_from_choosing(length, select, share, end):
    effects = dict(zip(LETTERS[:12], np.linspace(-2, 2, 12), strict=True))

    def choose(items, rng):
        if rng.random() < share:
            return items[:select] if end == "first" else items[-select:]
        return by_weight(items, select, rng, effects.get)

    tables, said = judged(asked(choose, 2500, length, select, LETTERS[:12]))
    row = tables.summary.row(0, named=True)
    assert (row["copying"], row["copied"]) == (pytest.approx(share, abs=0.04), end)
    objects = tables.choice.filter(term="object")
    assert np.polyfit([*effects.values()], objects["effect"], 1)[0] == pytest.approx(1, abs=0.12)
    assert "Items picked together" not in said


def test_a_liking_too_weak_for_any_cell_shows_when_they_are_pooled():
    trials = load([ROOT / "results/study/grid"]).filter(method="json-schema", pool="numbers")
    tables, said = judged(trials)
    row = tables.pooled.filter(claim="object").row(0, named=True)
    assert (row["cells"], row["units"]) == (20, 250)
    assert row["p"] < 0.005 < 0.05 < tables.summary["object_p_holm"].min()
    assert said[ITEM].verdict == "found"


def test_the_same_lists_at_more_temperatures_add_no_evidence():
    once = simulate("primacy", 30)
    tests = [
        compute(
            pl.concat(once.with_columns(temperature=t) for t in np.arange(n) / 2), only=["pooled"]
        ).pooled
        for n in (2, 6)
    ]
    assert tests[0]["null"].to_list() == pytest.approx(tests[1]["null"].to_list(), abs=0.01)
    assert tests[1]["units"].unique().item() == 30


def test_not_found_comes_with_the_size_that_is_ruled_out():
    tables, said = judged(simulate("fair", 1000, 6))
    for topic, high in ((PLACE, "position_tv_high"), (FIRST, "primacy_usable_high")):
        assert said[topic].verdict == "not found"
        assert f"at most {100 * tables.summary[high].item():.2g}" in text(said[topic])


@pytest.mark.parametrize(("length", "repeats"), [(2, 1), (2, 2), (5, 1)])
def test_leanings_that_cancel_between_cases_are_still_order_effects(length, repeats):
    tables, said = judged(rotated(lambda items, case, _: items[-(case % 2)], 60, length, repeats))
    assert said[ORDER].verdict == "found"
    assert said[PLACE].verdict == "found" or "can cancel" in text(said[PLACE])
    # One block of five rotations has no independent orders to split.
    assert tables.variation["order"].to_list() == (
        [] if length > 2 else [1 if repeats > 1 else None]
    )


@pytest.mark.parametrize(
    ("choose", "cause"),
    [(lambda i, *_: min(i), "content"), (lambda i, _, rng: rng.choice(i), "noise")],
)
def test_content_and_noise_are_no_order_effect(choose, cause):
    tables, said = judged(rotated(choose, 100, 3, repeats=2, passes=2))
    assert tables.variation[cause].item() > 0.85
    assert said[ORDER].verdict != "found"


def test_position_does_not_point_to_an_order_effect_that_was_not_found():
    _, said = judged(rotated(lambda i, _, rng: rng.choice(i), 300, 3, repeats=2, passes=2))
    assert said[ORDER].verdict == "not found"
    assert ORDER not in text(said[PLACE])


def test_one_answer_to_each_question_is_no_object_bias():
    rng = random.Random(0)
    lists = [rng.sample([f"{case}-{at}" for at in range(4)], 4) for case in [*range(40)] * 8]
    rows = [{"items": items, "picks": [min(items)], "case": items[0][:-2]} for items in lists]
    assert judged(frame(rows, select=1))[1][ITEM].verdict != "found"


def test_rstd_and_circular_accuracy():
    def choose(items, case, _):  # in a quarter of the cases, it misses the last place
        return min(items[:-1] if case % 4 == 0 else items)

    trials = rotated(choose, 41, 4, correct=True)[:-1]  # the last case lacks a rotation
    row = compute(trials[:160], only=["rates"]).summary.row(0, named=True)
    assert row["rstd"] == pytest.approx(np.std([100, 100, 100, 75]))
    assert row["circular_accuracy"] == 0.75
    assert compute(trials, only=["rates"]).summary["circular_accuracy"].item() == 0.75


@pytest.mark.parametrize(
    ("place", "select", "liked"), [(4, 1, 3), (0, 1, 3), (2, 2, 9), (4, 2, -9)]
)
def test_a_pinned_item_is_no_position_bias(place, select, liked):
    rng, rows = random.Random(1), []
    for _ in range(1000):
        items = rng.sample(LETTERS[:8], 4)
        items.insert(place, "all")
        rows.append(
            {
                "items": items,
                "picks": by_weight(items, select, rng, lambda x: liked * (x == "all") / 3),
            }
        )
    tables, _ = judged(frame(rows, select=select, pinned=["all"]))
    row = tables.summary.row(0, named=True)
    assert row["randomised"]
    assert row["first_k_chance"] == 1 / math.comb(4, select)
    assert row["position_tv"] < 0.05 and row["mutual_information"] < 0.03
    assert set(tables.verdicts.filter(pl.col("claim") != "interaction")["verdict"]) <= {
        "not found",
        "too few trials",
    }
    for table in (tables.positions, tables.joint, tables.choice.filter(term="position")):
        assert set(table["position"]) == {1, 2, 3, 4, 5} - {place + 1}
    assert tables.positions["chance"].sum() == pytest.approx(tables.positions["probability"].sum())


@pytest.mark.parametrize("liking", ["label", "position"])
def test_a_liking_for_a_label_is_told_from_one_for_a_place(liking):
    rng, rows = random.Random(0), []
    for _ in range(500):
        items, labels = rng.sample(["w", "x", "y", "z"], 4), rng.sample("ABCD", 4)
        liked = labels.index("A") if liking == "label" else 0
        rows.append(
            {"items": items, "labels": labels, "picks": [rng.choice([items[liked], *items])]}
        )
    tables, said = judged(frame(rows, select=1))
    found = [topic for topic in (LABEL, PLACE) if said[topic].verdict == "found"]
    assert found == [BIASES[liking].topic]
    assert tables.labels["label"].to_list() == list("ABCD")
    effect = tables.choice.filter(term=liking)["effect"]
    assert effect[0] - effect[1:].mean() == pytest.approx(math.log(2), abs=0.25)


def test_labels_that_follow_the_places_get_no_verdict():
    tables, said = judged(simulate("first", 40, labels=list("12345")))
    assert tables.summary.select("label_tv", "label_p").row(0) == (None, None)
    assert tables.labels.is_empty() and LABEL not in said


@pytest.mark.parametrize(("lost", "verdict"), [(0.004, "measured"), (0.3, "warning")])
def test_unreadable_replies_are_counted_and_warned_of(lost, verdict):
    def choose(items, rng):
        return "unreadable" if rng.random() < lost else rng.sample(items, 1)

    trials = asked(choose, 1000, 4, 1, LETTERS[:4], reader=2)
    tables, said = judged(trials)
    assert said["Unreadable replies"].verdict == verdict
    assert f"from {tables.summary['n_unreadable'].item()} of" in text(said["Unreadable replies"])
    assert "Reader versions" not in said


def test_a_mix_of_readers_is_warned_of():
    _, said = judged(simulate("fair", 5, reader=1), simulate("fair", 5, method="new", reader=2))
    assert "Versions 1 and 2" in text(said["Reader versions"])


def test_exact_probabilities_give_narrower_intervals():
    def arm(method, base):
        primacy = base + np.linspace(0, 0.1, 30)
        picks = [[0.9 * x for x in (p, 1 - p, 0)] for p in primacy]
        trials = simulate("primacy", 30, 3, 1, method=method, exact_unwalked=0.01)
        return trials.with_columns(exact_primacy=0.9 * primacy, exact_picks=pl.Series(picks))

    tables, said = judged(arm("a", 0.8), arm("b", 0.78), simulate("fair", 30, 3, 1, method="c"))
    row, _, sampled = tables.summary.iter_rows(named=True)
    assert (row["primacy_exact"], row["unwalked"]) == pytest.approx((0.765, 0.01))
    assert row["primacy_exact_high"] - row["primacy_exact_low"] < 0.03
    assert sampled["primacy_exact"] is None
    exact = tables.positions.filter(method="a")["probability_exact"]
    assert exact.to_list() == pytest.approx([0.85, 0.15, 0])
    assert tables.objects.filter(method="a")["probability_exact"].null_count() == 0
    gap = tables.contrasts.filter(measure="primacy_exact").row(0, named=True)
    assert -0.025 < gap["difference_low"] < gap["difference"] < gap["difference_high"] < -0.011
    assert "Exact primacy" in text(said["Differences between methods"])


def test_the_claim_of_primacy_is_of_the_first_items_in_order():
    for step, verdict, value in ((1, "found", 1), (-1, "not found", 0)):
        tables, _ = judged(asked(lambda items, _, step=step: items[:3][::step], 100, 6, 3))
        row = tables.verdicts.filter(claim="primacy").row(0, named=True)
        assert (row["verdict"], row["value"], row["chance"]) == (verdict, value, 1 / 120)
