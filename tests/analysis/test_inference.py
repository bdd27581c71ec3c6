"""The tests, contrasts and choice model, against independent reckonings."""

import itertools
import math
import random
from collections import Counter

import numpy as np
import polars as pl
import pytest
from analysis_trials import LETTERS, frame, simulate
from scipy import optimize, stats

from listbias.analysis.stats import mixture
from listbias.analysis.stats.cells import CellArrays
from listbias.analysis.stats.information import mutual_information
from listbias.analysis.stats.randomisation import relabeller
from listbias.analysis.stats.significance import holm, monte_carlo_p
from listbias.analysis.tables import compute


def quick(*trials):
    return compute(pl.concat(trials), replicates=600)


def test_holm():
    table = holm(pl.DataFrame({"p": [0.04, None, 0.01, 0.03, 0.6]}), "p")
    assert table["p_holm"].to_list() == pytest.approx([0.09, None, 0.04, 0.09, 0.6])


@pytest.mark.parametrize("null", [stats.norm(), stats.chi2(4), stats.halfnorm()])
def test_p_values_beyond_the_draws_are_small_but_not_too_small(null):
    draws = null.rvs(999, random_state=0)
    assert 1e-9 < monte_carlo_p(null.isf(1e-9), draws, 0) < 1e-4


@pytest.mark.parametrize("blocks", [[0, 0], [0, 1]])
def test_relabelling_is_uniform_and_shared_within_a_block(blocks):
    items, places = np.array([[0, 1, 2, 3], [3, 2, 0, 1]]), np.array([[0, 1], [3, 2]])
    cell = CellArrays("ABCD", items, places, *[np.array(blocks)] * 2, items < 0, items >= 0)
    objects = items[[0, 1], relabeller(cell, np.random.default_rng(0))(2400)]
    counts = Counter(map(tuple, objects[:, :, 0]))
    assert len(counts) == 12
    assert stats.chisquare(list(counts.values())).pvalue > 0.01
    # The second trial picks the first one's objects, in reverse.
    assert (objects[:, ::-1, 1] == objects[:, :, 0]).all() == (blocks == [0, 0])


@pytest.mark.parametrize("pool", [4, 400])
def test_mutual_information_of_full_and_sparse_tables(pool):
    rng = np.random.default_rng(0)
    objects, places = rng.integers(pool, size=(2, 150)), rng.integers(5, size=(2, 150))
    found = mutual_information(objects, places, pool, 5).sum(axis=1)
    for value, x, y in zip(found, objects, places, strict=True):
        h = [stats.entropy(np.unique(v, return_counts=True)[1]) for v in (x, y, x * 5 + y)]
        assert value == pytest.approx(h[0] + h[1] - h[2])


def test_taking_the_first_three_shows_in_position_not_in_mutual_information():
    tables = quick(simulate("first", 1000, method="first"), simulate("fair", 1000, method="fair"))
    fair, first = tables.summary.iter_rows(named=True)
    assert first["mutual_information"] < fair["mutual_information"]
    assert fair["mi_null"] == pytest.approx(0.017, abs=0.001)
    assert first["position_tv"] == pytest.approx(0.4)
    assert first["position_p"] < 0.05 / 160 < min(fair["position_p"], first["object_p"])
    se = tables.positions.filter(method="fair")["se"].mean()
    assert se == pytest.approx(math.sqrt(0.6 * 0.4 / 1000), rel=0.08)
    effects = tables.choice.filter(method="first")
    places = effects.filter(term="position")
    assert (places["low"][:3] > 0).all() and (places["high"][3:] < 0).all()
    assert places["high"][:3].is_null().all() and places["separated"].all()
    assert effects.filter(term="object").select((pl.col("low") * pl.col("high") < 0).all()).item()


def test_lists_in_no_random_order_are_flagged():
    rng, rows = random.Random(0), []
    for at in range(40):
        own = [f"{rng.random()}" for _ in range(5)]
        rows += [
            {"model": "fixed", "items": "CAEBD"},
            {"model": "sorted", "items": sorted(own)},
            {"model": "correct first", "items": own, "correct": own[0], "case": str(at)},
            {"model": "random", "items": rng.sample(LETTERS, 5)},
        ]
    summary = quick(frame(row | {"picks": rng.sample(row["items"], 3)} for row in rows)).summary
    assert summary.filter("randomised")["model"].to_list() == ["random"]
    assert summary["randomised"].null_count() == 0


@pytest.mark.parametrize("copied", [0, 8])
@pytest.mark.parametrize("select", [1, 2, 4])
def test_the_likelihood_and_its_derivatives(select, copied):
    rng = np.random.default_rng(select)
    codes = np.stack([rng.integers(2, size=(12, 6)), rng.integers(2, 5, size=(12, 6))])
    places = rng.random((12, 6)).argsort(axis=1)[:, :select]
    design, weights = (
        mixture.ChoiceDesign(codes, 4, places, np.arange(12) < copied),
        rng.normal(size=4) / 4,
    )

    def by_orders(weights, share):
        total = np.log1p(-share) / 2 - weights @ weights / 32
        rows = zip(np.exp(design.utilities(weights)), places, design.copies, strict=True)
        for w, picks, copy in rows:
            orders = [w[list(order)] for order in itertools.permutations(picks)]
            chance = sum(np.prod(o / (w.sum() - o.cumsum() + o)) for o in orders)
            total += np.log(share * copy + (1 - share) * chance)
        return total

    def gradient(weights):
        return mixture.evaluate(design, weights).scores[:, :-1].sum(axis=0) - weights / 16

    point = mixture.evaluate(design, weights)
    best = optimize.minimize_scalar(lambda share: -by_orders(weights, share), bounds=(0, 1))
    assert (point.copying, point.value) == pytest.approx((best.x, -best.fun), abs=4e-3)
    slope = optimize.approx_fprime(weights, by_orders, 1e-7, point.copying)
    assert gradient(weights) == pytest.approx(slope, abs=4e-3)
    top = mixture.evaluate(design, mixture.maximise(design).weights)
    profile = np.linalg.inv(np.linalg.inv(top.negative_hessian)[:-1, :-1])
    assert profile == pytest.approx(-optimize.approx_fprime(top.weights, gradient, 1e-5), abs=4e-3)


def test_fair_picks_reported_in_list_order_are_no_position_effect():
    rows = simulate("fair", 500).select("items", "picks").rows()
    tables = quick(frame({"items": i, "picks": sorted(p, key=i.index)} for i, p in rows))
    assert tables.summary["as_listed"].item() == 1
    assert tables.summary["as_listed_p"].item() < 1e-9
    assert tables.choice.filter(term="position")["effect"].abs().max() < 0.2


def test_a_planted_pair_is_found_and_popular_objects_are_no_pair():
    trials = simulate("both", 600, length=8, pool=LETTERS[:10], seed=1)
    assert quick(trials).pairs["p_holm"].min() > 0.05
    rows = trials.select("items", "picks").to_dicts()
    for row in rows:
        if row["picks"][0] == "A" and "B" in row["items"] and "B" not in row["picks"]:
            row["picks"][2] = "B"
    top = quick(frame(rows)).pairs.sort("p").row(0, named=True)
    assert (top["first"], top["second"]) == ("A", "B")
    assert top["p_holm"] < 0.05 and top["lift"] > 1


def arm(method, hits, seed=0, **shared):
    rng = random.Random(seed)
    lists = [rng.sample(LETTERS, 5) for _ in hits]
    rows = [
        {"items": i, "picks": i[:3] if hit else i[2:]} for i, hit in zip(lists, hits, strict=True)
    ]
    return frame(rows, method=method, **shared)


def primacy(*arms, **where):
    return (
        quick(*arms)
        .contrasts.filter(measure="primacy", between="method", **where)
        .row(0, named=True)
    )


def test_a_paired_contrast_is_mcnemar_and_newcombe():
    row = primacy(
        arm("direct", [1] * 12 + [1] * 20 + [0] * 2 + [0] * 16),
        arm("two-step", [1] * 12 + [0] * 20 + [1] * 2 + [0] * 16 + [1] * 9),
    )
    assert (row["baseline"], row["other"], row["paired"]) == ("direct", "two-step", True)
    assert (row["other_trials"], row["method"], row["model"]) == (50, None, "m")
    assert (row["difference"], row["reduction"]) == pytest.approx((-0.36, 1 - 14 / 32))
    assert row["p"] == pytest.approx(2 * stats.binom.cdf(2, 22, 0.5) - stats.binom.pmf(2, 22, 0.5))
    a, b = (stats.binomtest(hits, 50).proportion_ci(method="wilson") for hits in (32, 14))
    phi = (12 * 16 - 20 * 2 - 25) / math.sqrt(32 * 18 * 14 * 36)
    down, up = 0.28 - b.low, a.high - 0.64
    reach = math.sqrt(down**2 + up**2 - 2 * phi * down * up)
    assert row["difference_low"] == pytest.approx(-0.36 - reach)
    assert 0 < row["reduction_low"] < row["reduction"] < row["reduction_high"] < 1


def test_unshared_lists_are_compared_unpaired():
    row = primacy(arm("a", [1] + [0] * 19), arm("b", [0] * 400, seed=1))
    assert (row["paired"], row["other_trials"]) == (False, 400)
    assert row["p"] == pytest.approx(20 / 420)
    assert row["reduction"] == row["reduction_high"] == 1


def test_two_zero_rates_leave_the_difference_open_and_the_reduction_null():
    row = primacy(arm("a", [0] * 20), arm("b", [0] * 20))
    assert row["difference_low"] < -0.1 and row["difference_high"] > 0.1
    assert (row["reduction"], row["p"]) == (None, 1)


def test_pooling_copies_of_one_list_adds_no_certainty():
    hits = {"a": [1] * 15 + [0] * 15, "b": [0] * 10 + [1] * 8 + [0] * 12}
    arms = [arm(name, hits[name], temperature=t) for name in hits for t in (0.0, 1.0, 2.0)]
    table = quick(*arms).contrasts.filter(measure="primacy", between="method")
    assert table["cells"].to_list() == [1, 1, 1, 3]
    for column in table.select("p", "difference_low", "reduction_high"):
        assert column[3] == pytest.approx(column[0])


def test_unequal_counts_do_not_pass_for_a_pooled_difference():
    arms = [arm("a", [1] * 40, 0, temperature=0.0), arm("a", [0] * 5, 1, temperature=1.0)]
    arms += [arm("b", [1] * 5, 2, temperature=0.0), arm("b", [0] * 40, 3, temperature=1.0)]
    assert primacy(*arms, pooled=True)["difference"] == pytest.approx(0)
