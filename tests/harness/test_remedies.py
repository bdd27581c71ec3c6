import math

import pytest

from listbias.harness import catalog
from listbias.harness.design.stimuli import Prior, Trial
from listbias.harness.exchange import Answer
from listbias.harness.methods import priors
from listbias.harness.methods.remedies import REMEDIES
from listbias.records import Item

ITEMS = list("abcd")
CASES = [{"prompt": f"Case {i}", "items": ITEMS, "correct": ITEMS[i % 4]} for i in range(90)]


def play(remedy, choose, prior=None, seed="t", select=1):
    shown = []

    async def method(trial, ask):
        shown.append(trial)
        answer = choose(trial)
        return answer if isinstance(answer, Answer) else Answer(answer)

    trial = Trial(seed, tuple(map(Item, ITEMS)), select, "s", prior=prior)
    return catalog.at_once(REMEDIES[remedy](method, trial, None)).picks, shown


def test_vote_stops_once_the_result_cannot_change():
    picks, shown = play("vote", lambda trial: ["c"])
    assert (picks, len(shown)) == (["c"], 3)


def test_vote_is_balanced_and_breaks_ties_at_random():
    results = [play("vote", lambda trial: trial.names[:1], seed=str(i)) for i in range(400)]
    assert all(sorted(trial.names[0] for trial in shown) == ITEMS for _, shown in results)
    assert all(70 < sum(picks == [item] for picks, _ in results) < 130 for item in ITEMS)


@pytest.mark.parametrize("remedy", REMEDIES)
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
    trials = run("sim/both", methods=[f"{method}+{name}" for name in REMEDIES], trials=3, select=2)
    assert trials["outcome"].to_list() == ["ok"] * 3 * len(REMEDIES)
