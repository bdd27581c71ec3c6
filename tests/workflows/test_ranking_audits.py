"""`audit` and `fix` on rankers whose behaviour is known."""

import json
import random

import polars as pl
import pytest

import listbias
from listbias.analysis.stats import rankings
from listbias.cli import main
from listbias.errors import InputError

ITEMS = list("abcdefgh")
GRADES = dict(zip(ITEMS, [3, 2, 2, 1, 0, 0, 0, 0], strict=True))


def graded(order, count=30):
    items = [{"name": name, "relevance": GRADES[name]} for name in order]
    return [{"id": f"q{n}", "prompt": f"Query {n}", "items": items} for n in range(count)]


def copies(items, k):
    return items[:k]


def sorts(items, k):
    return sorted(items)[:k]


@pytest.fixture
def audit(tmp_path):
    def go(lists, ranker, out="run", **options):
        options = {"rank": True, "progress": False} | options
        return listbias.audit(lists, ranker, out=tmp_path / out, **options)

    return go


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


@pytest.mark.parametrize("gate", [{"max_flips": 0.1}, {"min_tau": 0.8}])
def test_a_ranker_that_copies_the_list_fails_and_a_steady_one_passes(audit, gate):
    copied, steady = audit(ITEMS, copies, **gate), audit(ITEMS, sorts, "other", **gate)
    assert (copied.verdict, steady.verdict) == ("fail", "pass")
    assert (copied.select, copied.order_tau.value, copied.repeat_tau.value) == (8, 1, 1)
    assert holds(copied.kendall_tau, 0) and holds(copied.first_flips, 7 / 8)
    assert (steady.kendall_tau.value, steady.first_flips.value) == (1, 0)
    assert holds(steady.order_tau, 0)
    assert (copied.verdicts["order"], steady.verdicts["order_tau"] == "found") == ("found", False)


def test_without_rank_an_audit_gives_how_often_the_sequence_changed(audit):
    def same_three(items):
        return [item for item in items if item in "abc"]

    sets = audit(ITEMS, same_three, rank=False, select=3, trials=300)
    assert sets.flips_between_orders.value == 0 and sets.kendall_tau is None
    assert holds(sets.order_changes, 5 / 6) and "--rank" in str(sets)
    ranked = audit(ITEMS, same_three, "ranked", select=3, trials=300)
    assert holds(ranked.flips_between_orders, 5 / 6) and holds(ranked.first_flips, 2 / 3)
    # Of the 18 pairs that the top three order, 3 are a toss-up.
    assert holds(ranked.kendall_tau, 15 / 18) and ranked.order_changes is None


def test_a_whole_list_without_rank_is_refused_with_the_remedy(audit):
    with pytest.raises(InputError, match="--rank"):
        audit(ITEMS, sorts, rank=False, select=8)


def test_ndcg_is_given_in_both_orders_beside_no_model_and_chance(audit):
    worst = ITEMS[::-1]
    result = audit(graded(worst), copies, trials=300)
    as_given = rankings.ndcg(worst, GRADES, [])
    assert result.ndcg_given.value == result.ndcg_unranked == pytest.approx(as_given)
    assert result.ndcg_chance == pytest.approx(rankings.chance_ndcg(8, GRADES, []))
    assert holds(result.ndcg, result.ndcg_chance) and result.ndcg_best == 1
    top = audit(graded(ITEMS), copies, "top", select=2, trials=30)
    best_two = pytest.approx(rankings.ndcg("ab", GRADES, []))
    assert [top.ndcg_given.value, top.ndcg_unranked, top.ndcg_best] == [best_two] * 3
    summary = listbias.analyze(result.run).summary.filter(pl.col("ndcg_given").is_null())
    assert summary["ndcg"].item() == pytest.approx(result.ndcg.value)
    assert summary["kendall_tau"].item() == pytest.approx(result.kendall_tau.value)
    assert summary["order_tau"].item() == result.order_tau.value == 1


def test_a_gate_on_ndcg_must_hold_as_given_too(audit):
    def fails_as_given(items):
        return items if items == ITEMS[::-1] else sorted(items)

    assert audit(graded(ITEMS[::-1]), sorts, min_ndcg=0.9).verdict == "pass"
    result = audit(graded(ITEMS[::-1]), fails_as_given, "other", min_ndcg=0.9)
    assert (result.verdict, result.checks["ndcg_given"]) == ("fail", "fail")


def test_a_ranking_that_drops_an_item_is_not_padded(audit):
    def drops_the_last_shown(items):
        return sorted(items[:-1] if items[0] < "c" else items)

    result = audit(graded(ITEMS), drops_the_last_shown, trials=300, min_tau=0.8)
    assert result.kendall_tau.value == 1 and result.verdict == "fail"
    assert holds(result.ndcg, 6 / 8) and result.ndcg_given.value == 0
    assert sum(result.unusable.values()) > 40


def test_a_baseline_sees_a_ranker_get_worse_although_its_rankings_always_differed(audit):
    def noisy(spread):
        rng = random.Random(0)
        return lambda items: sorted(items, key=lambda item: ord(item) + rng.gauss(0, spread))

    before = audit(graded(ITEMS), noisy(1.5), "before", trials=200)
    assert before.flips_between_orders.value > 0.95
    assert audit(graded(ITEMS), noisy(1.5), "same", baseline=before.run).verdict == "pass"
    ungraded = [case | {"items": ITEMS} for case in graded(ITEMS)]
    with pytest.raises(InputError, match="--answers"):
        audit(ungraded, noisy(1.5), "ungraded", baseline=before.run)
    worse = audit(graded(ITEMS), noisy(5), "worse", baseline=before.run)
    assert worse.verdict == "fail"
    assert min(worse.baseline.worsening(name).low for name in ("swaps", "ndcg")) > 0.02


@pytest.mark.parametrize(("order", "helped"), [(ITEMS, False), (ITEMS[::-1], True)])
def test_a_remedy_must_beat_the_order_as_given(tmp_path, order, helped):
    def leans_on_the_list(items):
        return sorted(items, key=lambda item: items.index(item) - 1.5 * GRADES[item])

    result = listbias.fix(
        graded(order, 120),
        leans_on_the_list,
        rank=True,
        remedies=["vote"],
        out=tmp_path,
        progress=False,
    )
    assert (result.remedy == "vote") == helped
    assert set(result.tuning["score"]) == {"ndcg"}


def test_the_command_gates_a_ranking(tmp_path, capsys):
    cases = tmp_path / "cases.json"
    cases.write_text(json.dumps(graded(ITEMS)))
    flags = ["--model", "sim/primacy", "--out", str(tmp_path / "run"), "--json"]
    assert main(["audit", str(cases), *flags, "--min-tau", "0.9"]) == 2
    capsys.readouterr()
    assert main(["audit", str(cases), *flags, "--min-tau", "0.9", "--rank"]) == 1
    printed = json.loads(capsys.readouterr().out)
    assert printed["gates"]["kendall_tau"] == "fail" and printed["order_tau"]["value"] > 0.1


@pytest.mark.parametrize(("step", "verdict"), [(1, "found"), (-1, "found"), (0, "not found")])
def test_the_report_finds_a_lean_that_spares_the_first_place(audit, step, verdict):
    def ranker(items):
        return ["a", *(item for item in (items[::step] if step else ITEMS) if item != "a")]

    result = audit(ITEMS, ranker, trials=200)
    tables = listbias.analyze(result.run)
    verdicts = dict(tables.verdicts.select("claim", "verdict").rows())
    assert verdicts["position"] != "found" and verdicts["order_tau"] == verdict
    assert result.variation.order.value == pytest.approx(tables.variation["order"].item())
    assert result.variation.order.value == pytest.approx(0.75 * abs(step), abs=0.05)
    assert "Ranks by the order shown" in listbias.report(result.run).read_text()


def test_fix_without_grades_keeps_flips_and_swaps_apart(tmp_path):
    result = listbias.fix(ITEMS, copies, rank=True, remedies=["vote"], out=tmp_path, trials=60)
    base = result.tuning.row(0, named=True)
    assert (base["flip_rate"], base["flip_rate_random"], base["gain_in"]) == (1, 1, "swaps")
    assert base["swap_rate"] == pytest.approx(0.5, abs=0.05) and base["swap_rate_given"] == 0
