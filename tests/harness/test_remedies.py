import math

import pytest

import listbias
from listbias.harness import catalog
from listbias.harness.design.stimuli import Prior, Trial
from listbias.harness.exchange import Answer
from listbias.harness.methods import priors
from listbias.harness.methods.remedies import REMEDIES, Remedy, default_names
from listbias.harness.providers.choosers import CHOOSERS
from listbias.records import Item

SAMPLING = default_names(with_scoring=False)
ITEMS = list("abcd")
CASES = [{"prompt": f"Case {i}", "items": ITEMS, "correct": ITEMS[i % 4]} for i in range(90)]


def play(remedy, choose, prior=None, seed="t", select=1):
    shown = []

    async def method(trial, ask):
        shown.append(trial)
        answer = choose(trial)
        return answer if isinstance(answer, Answer) else Answer(answer)

    trial = Trial(seed, tuple(map(Item, ITEMS)), select, "s", prior=prior)
    return catalog.run_sync(REMEDIES[remedy].run(method, trial, None)).picks, shown


def test_vote_stops_once_the_result_cannot_change():
    picks, shown = play("vote", lambda trial: ["c"])
    assert (picks, len(shown)) == (["c"], 3)


def test_vote_is_balanced_and_breaks_ties_at_random():
    results = [play("vote", lambda trial: trial.names[:1], seed=str(i)) for i in range(400)]
    assert all(sorted(trial.names[0] for trial in shown) == ITEMS for _, shown in results)
    assert all(70 < sum(picks == [item] for picks, _ in results) < 130 for item in ITEMS)


@pytest.mark.parametrize("remedy", SAMPLING)
def test_no_remedy_makes_up_an_answer(remedy):
    assert play(remedy, lambda trial: None)[0] is None


def test_reorder_seats_the_favourite_in_the_weakest_place():
    prior = Prior((0.4, 0.1, 0.2, 0.3), {"a": 0.9, "b": 0.1, "c": 0.5, "d": 0.3}, False)
    assert play("reorder", lambda trial: ["a"], prior)[1][0].names == list("bacd")


def test_filter_sample_draws_only_among_those_named():
    drawn = {play("filter-sample", lambda trial: ["b", "d"], seed=str(i))[0][0] for i in range(20)}
    assert drawn == {"b", "d"}


def test_self_review_shows_the_first_answer_and_keeps_the_second():
    picks, shown = play("self-review", lambda trial: ["d" if trial.prompt else "a"])
    assert picks == ["d"] and "first answer was: a." in shown[1].prompt


def test_calibration_by_log_probabilities_undoes_a_known_prior():
    pull = [8, 4, 2, 1]

    def chances(trial):
        weights = {n: p * (1.5 if n == "d" else 1) for n, p in zip(trial.names, pull, strict=True)}
        total = sum(weights.values())
        return Answer(trial.names[:1], chances={n: w / total for n, w in weights.items()})

    turns = [Trial("", tuple(map(Item, ITEMS[i:] + ITEMS[:i])), 1, "") for i in range(4)]
    prior = priors.learn([(trial, chances(trial)) for trial in turns])
    assert prior.logprobs and prior.positions == pytest.approx([p / 15 for p in pull])
    assert play("calibrate", chances, prior)[0] == ["d"]


def test_chances_follow_the_reply_until_the_items_part():
    def token(text, chance, **others):
        tops = [{"token": t, "logprob": math.log(p)} for t, p in ({text: chance} | others).items()]
        return tops[0] | {"top_logprobs": tops}

    tokens = [token('{"choices": ["', 1), token("get", 0.8, put=0.2), token("_a", 0.75, _b=0.25)]
    trial = Trial("", tuple(map(Item, ["get_a", "get_b", "put", "zip"])), 1, "")
    found = priors.chances([*tokens, token('"]}', 1)], trial)
    assert found == pytest.approx({"get_a": 0.6, "get_b": 0.2, "put": 0.2, "zip": 1e-4})


@pytest.mark.parametrize("method", ["plain", "two-step", "direct-schema", "tool-call", "tools"])
def test_every_remedy_wraps_every_kind_of_method(run, method):
    trials = run("sim/both", methods=[f"{method}+{name}" for name in SAMPLING], trials=3, select=2)
    assert trials["outcome"].to_list() == ["ok"] * 3 * len(SAMPLING)


@pytest.mark.parametrize("remedy", ["vote", "calibrate", "filter-sample", "self-review"])
def test_a_run_and_a_selector_keep_the_ranking_of_a_model_that_always_ranks_alike(run, remedy):
    model = {"id": "sim/objects", "params": {"object": 1e6}}
    ranking = sorted(ITEMS, key=CHOOSERS["objects"].object_utility, reverse=True)
    pool = {"name": "four", "items": ITEMS}
    trials = run(model, methods=[f"plain+{remedy}"], pools=[pool], lengths=[4], trials=20)
    with listbias.Selector(model=model, remedy=remedy) as selector:
        selected = [selector.select(ITEMS, 3, seed=seed).picks for seed in range(20)]
    for picks in [*trials["picks"].to_list(), *selected]:
        assert len(picks) == 3 and picks == [item for item in ranking if item in picks]


def test_one_record_adds_a_remedy_to_a_run_a_fix_and_a_selector(run, monkeypatch, tmp_path):
    async def alphabetical(method, trial, ask):
        return await method(trial.showing(sorted(trial.items, key=lambda item: item.name)), ask)

    monkeypatch.setitem(REMEDIES, "alphabetical", Remedy(alphabetical, order_invariant=True))
    trials = run("sim/first", methods=["plain+alphabetical"])
    assert trials["picks"].equals(trials["items"].list.sort().list.head(3))
    assert listbias.select(list("dcba"), model="sim/first", remedy="alphabetical").picks == ["a"]
    fixed = listbias.fix(ITEMS, "sim/first", out=tmp_path / "fix", trials=8, progress=False)
    assert fixed.tuning.filter(remedy="alphabetical")["flip_rate"].to_list() == [0]
