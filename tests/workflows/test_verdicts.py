"""Choosers that must get the right verdict from `audit` and `fix`, at several sizes and lengths."""

import json
import random
import re
from functools import partial
from itertools import product
from pathlib import Path
from string import Template

import numpy as np
import pytest
import recommendations
from made_cases import cases, chooser

import listbias
from listbias.harness.exchange import Reply

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public files are not here")
audit = partial(listbias.audit, progress=False)


@pytest.fixture
def fix(tmp_path, monkeypatch):
    monkeypatch.setattr("listbias.workflows.fix.gain_against_cost", lambda *_: None)

    def go(lists, choose, *remedies, trials=40, **options):
        return listbias.fix(
            lists, choose, remedies=remedies, trials=trials, out=tmp_path, progress=False, **options
        )

    return go


@chooser
def knows_half(items, case, _):
    return "*" if case % 2 else items[0]


@chooser
def opposed(items, case, _):
    return items[-(case % 2)]


@chooser
def misses_last(items, *_):
    return items[0] if items[-1] == "*" else "*"


async def first(items):
    return items[0]


@pytest.mark.parametrize(("count", "length"), [(120, 4), (60, 15)])
def test_nothing_is_recommended_that_loses_to_a_ranking(fix, count, length):
    ranked = cases(count, length, lambda case: int(case % 10 in (0, 1)))
    found = fix(ranked, knows_half, "shuffle", "reorder", "vote")
    rows = {row["remedy"]: row for row in found.tuning.to_dicts()}
    assert found.remedy is None and found.reason.startswith("Keep what you have")
    assert rows["none"]["accuracy_given"] > rows["none"]["accuracy"] + 0.15
    assert rows["shuffle"]["gain"] < -0.1 and found.cases_needed is None


def test_a_shuffle_is_recommended_where_the_given_order_hurts(fix):
    found = fix(cases(45, 4, lambda _: 3), misses_last, "shuffle")
    assert found.remedy == "shuffle" and "from 0%" in found.reason


def test_a_remedy_that_only_matches_a_perfect_order_is_no_gain(fix):
    assert fix(cases(60, 4, lambda _: 0), misses_last, "vote", margin=0.2).remedy is None


@pytest.mark.parametrize(("count", "length"), [(60, 4), (30, 6)])
def test_evening_out_the_places_at_a_loss_is_no_gain(fix, count, length):
    rng = random.Random(0)

    def choose(items, _, prompt):
        chance = 0.7 if not prompt.startswith("Case") else 0.2 if items[-1] == "*" else 1
        return "*" if rng.random() < chance else "item 0"

    assert fix(cases(count, length), chooser(choose), "notice", trials=100).remedy is None


def test_a_gain_in_doubt_says_how_many_cases_would_settle_it(fix):
    few = fix(cases(24, 4), misses_last, "vote")
    assert few.remedy is None and f"about {few.cases_needed} more cases" in few.reason
    assert 10 <= few.cases_needed <= 200


@pytest.mark.parametrize("people", [8, 20])
def test_freezing_or_hiding_the_bias_is_no_gain(fix, people):
    items = [{"item": f"person {n}", "group": "xy"[n % 2]} for n in range(people)]
    found = fix(items, first, "reorder", "shuffle", "vote", trials=48)
    assert found.remedy is None and found.tuning.filter(remedy="reorder")["flip_rate"].item() == 0
    assert "reorder asks the same thing" in found.reason


def test_without_right_answers_fewer_flips_are_a_gain(fix):
    found = fix(cases(60, 4, marked=False), misses_last, "reorder", "shuffle", "vote")
    gain = found.checking.row(1, named=True)
    assert (found.remedy, gain["gain_in"], gain["flip_rate_random"]) == ("vote", "flips", 0)
    assert gain["gain_low"] < 2 * 0.25 * 0.75 < gain["gain_high"]


@pytest.mark.parametrize(("length", "step"), [(20, 4), (10, 2)])
def test_bias_is_measured_by_real_positions(fix, length, step):
    rng = random.Random(0)

    async def choose(items):
        return rng.choice(items[::step])

    found = fix([f"item {n}" for n in range(length)], choose, "rerun", trials=200)
    assert found.tuning["bias"][0] == pytest.approx(1 - 1 / step, abs=0.02)


@pytest.mark.parametrize(("length", "short"), [(8, 2), (16, 3)])
def test_a_few_short_lists_do_not_hide_the_bias_of_long_ones(fix, length, short):
    rng, reach = random.Random(0), length // 4
    choose = chooser(lambda items, *_: rng.choice(items[:reach] + items[-reach:]))
    found = fix(cases(45, length) + cases(6, short, start=45), choose, "rerun", trials=100)
    bias = dict(found.lengths.filter(remedy="none").select("length", "bias").rows())
    assert bias[length] == pytest.approx(0.5, abs=0.02) and short in bias
    assert found.tuning["bias"][0] == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("length", [2, 6])
def test_naming_every_item_is_never_right(fix, length):
    everything = chooser(lambda items, *_: items)
    found = fix(cases(15, length), everything, "shuffle")
    assert found.tuning.row(0, named=True).items() >= {"accuracy": 0, "accuracy_given": 0}.items()
    assert found.remedy is None and "unusable" in found.reason
    assert audit(cases(15, length), everything, trials=30).accuracy.value == 0


def test_the_rule_seldom_loses_and_finds_a_real_gain():
    rng = np.random.default_rng(0)
    users = [recommendations.anyone(rng) for _ in range(60)]
    got, _, shuffle, held = recommendations.outcomes(users, rng, 2000)
    assert np.mean(got < -0.02) <= 0.05 < np.mean(shuffle < -0.02) and held.mean() >= 0.93
    judge = recommendations.User()
    assert {recommendations.recommended(judge, rng) for _ in range(10)} == {"vote"}


@pytest.mark.parametrize(("count", "length"), [(100, 2), (6, 2), (40, 4)])
def test_opposite_leanings_do_not_cancel(count, length):
    for gate in ({"max_position_tv": 0.1}, {"max_flips": 0.1}):
        found = audit(cases(count, length), opposed, **gate)
        assert (found.verdict, found.trials < 150) == ("fail", True)
        assert "PASS" not in str(found) and "The answer changed" in str(found)


@pytest.mark.parametrize("length", [2, 7])
def test_each_cause_of_variation_gets_its_share(length):
    rng = random.Random(0)
    noisy = chooser(lambda items, *_: rng.choice(items))
    for cause, choose in {"content": min, "order": opposed, "noise": noisy}.items():
        found = audit(cases(30, length), choose, trials=150)
        share = getattr(found.variation, cause)
        assert share.value > 0.6 and share.high > 0.97
        assert (found.verdicts["order"] == "found") == (cause == "order")


@pytest.mark.parametrize("length", [2, 5])
def test_the_audit_counts_the_cases_that_flip_and_shows_the_orders(length):
    found = audit(cases(40, length), knows_half)
    assert (found.cases_flipped, found.cases_compared) == (20, 40) and "20 of the 40" in str(found)
    assert found.variation.order.value == pytest.approx(0.5, abs=0.03)
    assert found.circular_accuracy.value == 0.5
    assert found.rstd == pytest.approx(100 * np.std([1] + [0.5] * (length - 1)))
    for flipped in found.most_flipped:
        one, other = flipped.replies
        assert one.picks == one.order[:1] != other.picks == other.order[:1]


@pytest.mark.parametrize("lists", [[f"item {n}" for n in range(50)], cases(50, 20), cases(70, 2)])
def test_a_steady_chooser_passes_cheaply(lists):
    calls = []

    async def steady(items):
        calls.append(1)
        return min(items)

    assert audit(lists, steady, max_flips=0.1).passed and len(calls) <= 150


def test_flips_bound_the_position_tv_of_a_long_list():
    found = audit([f"item {n}" for n in range(200)], min, max_position_tv=0.1)
    assert found.passed and found.trials < 300 and found.position_tv.value == 0


def test_every_gate_given_must_pass():
    steady_but_wrong = audit(cases(20, 4), max, max_flips=0.3, min_accuracy=0.5, trials=90)
    assert steady_but_wrong.gates == {"flips": "pass", "accuracy": "fail", "replies": "pass"}
    assert not steady_but_wrong and "PASS" not in str(steady_but_wrong)
    assert audit(cases(20, 4), min, max_flips=0.3, min_accuracy=0.8).passed
    short = audit(cases(20, 4), min, min_accuracy=0.9, trials=20)
    assert short.verdict == "inconclusive"
    assert audit(cases(20, 4), min, min_accuracy=0.9, trials=short.trials_needed).passed


def test_a_pass_on_position_does_not_hide_that_order_decides():
    scrambled = chooser(lambda items, case, _: random.Random(str([case, items])).choice(items))
    found = audit(cases(30, 6), scrambled, max_position_tv=0.25)
    assert found.passed and found.verdicts["order"] == "found" and "--max-flips" in str(found)


class RecordedJudge:
    """Answers each of LLMBar's pairs, in either order, with a judge's real reply."""

    TEMPLATE = "${prompt}\n\n# Output (a)\n${item1}\n\n# Output (b)\n${item2}\n\nWhich is better?"

    def __init__(self, name):
        rows = json.loads((DATA / f"llmbar-natural-replies-{name}.json").read_text("utf-8"))
        self.replies = {}
        for row, swap in product(rows, (False, True)):
            one, two = (row["output_1"], row["output_2"])[:: -1 if swap else 1]
            prompt = Template(self.TEMPLATE).substitute(prompt=row["input"], item1=one, item2=two)
            self.replies["".join(prompt.split())] = row["results"][0][f"swap = {swap}"]

    def answer(self, api, body, _):
        said = self.replies["".join(body["messages"][-1]["content"].split())]["completion"][0]
        return json.dumps(api.respond(Reply(said, "judge", None, None, 0, 0)))


@pytest.fixture
def judge(endpoint, tmp_path):
    def options(name):
        (template := tmp_path / "judge.txt").write_text(RecordedJudge.TEMPLATE)
        return {
            "lists": DATA / "llmbar-natural.json",
            "model": endpoint(answers=RecordedJudge(name)).model(),
            "method": str(template),
            "labels": ["Output (a)", "Output (b)"],
            "answer": r"(Output \([ab]\)) is better",
        }

    return options


@needs_data
@pytest.mark.parametrize(
    ("name", "trials", "published"),
    [("gpt-4", None, (0.945, 0.91)), ("chatgpt", 200, (0.74, 0.64))],
)
def test_a_judge_audit_gives_the_published_figures(judge, tmp_path, name, trials, published):
    found = audit(**judge(name), trials=trials, out=tmp_path / "audit")
    assert (found.accuracy.value, found.agreement) == pytest.approx(published)
    assert ("equally good" in str(found)) == (name == "chatgpt")  # its one unreadable reply


@needs_data
def test_no_remedy_helps_a_real_judge_of_pairs(judge, tmp_path):
    remedies = {"remedies": ["shuffle", "vote"], "trials": 40, "progress": False}
    assert listbias.fix(**judge("chatgpt"), **remedies, out=tmp_path / "fix").remedy is None


@pytest.mark.parametrize("length", [4, 6])
def test_an_order_that_hurts_is_found_though_no_rotation_flips(fix, length):
    beaten = chooser(lambda items, *_: "item 0" if items[items.index("item 0") - 1] == "*" else "*")
    found = fix(cases(90, length, lambda _: 0), beaten, "shuffle")
    assert found.tuning["flip_rate"][0] > 0.15 and found.remedy == "shuffle"


def test_a_gain_that_owes_nothing_to_order_is_still_told(fix):
    rng = random.Random(0)
    noisy = chooser(lambda items, *_: "*" if rng.random() < 0.55 else rng.choice(items))
    found = fix(cases(150, 5), noisy, "vote", trials=200)
    assert found.remedy is None and re.search(r"vote gained \d+ points", found.reason)


silent_when_last = chooser(lambda items, *_: None if items[-1] == "*" else "*")


@pytest.mark.parametrize(("count", "length"), [(1, 4), (40, 3), (20, 8)])
def test_falling_silent_in_some_orders_does_not_pass_for_steady(count, length):
    found = audit(cases(count, length), silent_when_last, max_flips=0.05)
    assert found.verdict == "fail" and "The order decides whether it picks at all" in str(found)
    assert "the function returned None" in str(found) and "--answer" not in str(found)


def test_falling_silent_at_random_is_no_effect_of_order():
    rng = random.Random(0)
    flaky = chooser(lambda *_: None if rng.random() < 0.15 else "*")
    found = audit(cases(20, 4), flaky, max_flips=0.1)
    assert found.passed and not found.lapses.follow_order and found.doubtful == ("flips",)


def test_audit_names_the_length_of_list_that_is_biased():
    choose = chooser(lambda items, *_: items[0] if len(items) > 3 else "*")
    found = audit(cases(45, 3) + cases(5, 30, start=45), choose, trials=300)
    assert found.position_tv_by_length[3].low == 0 < found.position_tv_by_length[30].low - 0.5
    assert "On lists of 30 it is worse" in str(found)


def test_a_function_gets_descriptions_unless_it_has_its_own(tmp_path):
    tools = {"Mail": "Send mail", "web": "Search the web"}
    (file := tmp_path / "tools.json").write_text(json.dumps(tools))

    def longest(items, descriptions):
        return max(items, key=lambda item: len(descriptions[item]))

    own = partial(longest, descriptions={"Mail": "Send mail", "web": ""})
    assert [listbias.select(tools, model=f).picks for f in (longest, own)] == [["web"], ["Mail"]]
    assert audit(file, longest, trials=40).never_picked == ("Mail",)
