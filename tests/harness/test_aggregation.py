from collections import Counter
from dataclasses import replace
from itertools import chain, pairwise, permutations
from statistics import NormalDist

import pytest
from scipy.stats import kendalltau

from listbias.errors import InputError
from listbias.harness import catalog
from listbias.harness.design.models import Model
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Answer
from listbias.harness.methods import priors, remedies
from listbias.harness.methods.aggregation import Ballot, aggregate, agreement
from listbias.harness.methods.bare_ranking import replace_ranking
from listbias.harness.providers.sim import Simulated
from listbias.records import Item


def ranking_trial(names="dbfhcage", top=None, seed="t", **fields):
    return Trial(seed, tuple(map(Item, names)), top or len(names), "s", rank=True, **fields)


def play(remedy, rank, trial):
    shown = []

    async def method(trial, ask):
        shown.append(trial)
        return Answer(rank(trial), ranked=not trial.rank)

    return catalog.run_sync(remedies.find(remedy).run(method, trial, None)), shown


def test_rankings_that_agree_give_each_item_its_percentile():
    ballots = [Ballot(shown, "abcd") for shown in ("abcd", "dcba")]
    assert aggregate(ballots) == {"a": 0.875, "b": 0.625, "c": 0.375, "d": 0.125}
    assert aggregate([Ballot("abcd", "ca")]) == {"c": 0.875, "a": 0.625, "b": 0.25, "d": 0.25}


def test_a_copied_rank_has_a_quarter_of_the_weight():
    normal = NormalDist()
    scores = aggregate([Ballot("abc", "abc"), Ballot("bac", "cab")])
    assert scores["c"] == pytest.approx(normal.cdf(normal.inv_cdf(5 / 6) * 0.75 / 1.25))
    assert scores["a"] == pytest.approx(normal.cdf(normal.inv_cdf(5 / 6) / 2))


def test_agreement_is_kendalls_tau_as_a_share():
    for ranking in permutations("abcd"):
        tau = kendalltau(list(map(ord, ranking)), range(4)).statistic
        assert agreement(ranking, "abcd", "abcd") == pytest.approx((1 + tau) / 2)
    assert agreement("b", "a", "abcd") == pytest.approx(1 / 3)  # a and b swap; a and c or d tie
    assert agreement("a", "a", "a") == 1


@pytest.mark.parametrize(("length", "calls"), [(1, 1), (2, 2), (5, 5), (8, 8), (9, 8), (26, 8)])
@pytest.mark.parametrize("top", [None, 1])
def test_vote_keeps_a_steady_ranking(length, calls, top):
    names = "zyxwvutsrqponmlkjihgfedcba"[:length]
    answer, shown = play("vote", lambda t: sorted(t.names)[:top], ranking_trial(names, top))
    assert answer.picks == sorted(names)[:top] and answer.scores.keys() == set(names)
    assert len({tuple(trial.names) for trial in shown}) == len(shown) == calls


def test_the_orders_balance_places_and_neighbours():
    _, shown = play("vote", lambda trial: trial.names, ranking_trial())
    assert len({pair for trial in shown for pair in enumerate(trial.names)}) == 8 * 8
    assert len({pair for trial in shown for pair in pairwise(trial.names)}) == 8 * 7


def test_a_ranker_that_copies_gets_a_random_ranking():
    trials = [ranking_trial("abcd", seed=str(seed)) for seed in range(400)]
    answers = [play("vote", lambda trial: trial.names, trial)[0] for trial in trials]
    assert all(len(set(answer.scores.values())) == 1 for answer in answers)
    assert all(70 < n < 130 for n in Counter(answer.picks[0] for answer in answers).values())


def test_unusable_rankings_do_not_vote():
    replies = iter([list("dcb"), list("ddcb"), list("abcd"), list("dcbx")])
    answer, _ = play("vote", lambda trial: next(replies), ranking_trial("dcba"))
    assert answer.picks == list("abcd")
    answer, _ = play("vote", lambda trial: ["a"], ranking_trial())
    assert answer.outcome(ranking_trial()) == "wrong_count"


def test_a_pinned_item_keeps_its_place_and_is_ranked():
    trial = replace(ranking_trial("dcba"), items=(*map(Item, "dcb"), Item("a", pinned=True)))
    answer, shown = play("vote", lambda trial: sorted(trial.names), trial)
    assert [trial.names[-1] for trial in shown] == ["a"] * 3 and answer.picks == list("abcd")


@pytest.mark.parametrize("seed", "12345")
def test_recorded_rankings_give_the_reply_nearest_to_their_aggregate(seed):
    replies = iter(["bacdef", "abdcef", "abcdef", "abcdfe", "acbdef"])
    trial = replace(ranking_trial("fedcba", 1, seed), rank=False, request=object())
    answer, _ = play("vote", lambda trial: list(next(replies)), trial)
    assert answer == Answer(list("abcdef"), ranked=True)


@pytest.mark.parametrize("declared", [True, False])
def test_a_pilot_learns_from_ranks(declared):
    trial = ranking_trial("abcd")
    if not declared:
        trial = replace(trial, rank=False, select=1, request=object())

    def learn(rank):
        turns = trial.rotations(4, "pilot") * 15
        return priors.learn([(turn, Answer(rank(turn.names), ranked=True)) for turn in turns])

    assert learn(list).positions == pytest.approx((0.4, 0.3, 0.2, 0.1), abs=0.01)
    liking = learn(lambda names: list("cadb")).objects
    assert sorted(liking, key=liking.get, reverse=True) == list("cadb")


def test_right_answers_count_only_for_items_that_recur_in_recorded_requests():
    def objects(cases, request):
        trial = replace(ranking_trial("abcd", 1), rank=False, correct=("a",), request=request)
        turns = [replace(trial, case=case).rotations(4, "pilot") for case in cases]
        return priors.learn([(turn, Answer(["a"])) for turn in chain(*turns)]).objects

    assert objects("12", object()) == dict.fromkeys("abcd", 0.25)
    assert objects("11", object()) == objects("12", None)
    assert objects("12", None)["a"] == pytest.approx(8.25 / 9)


@pytest.mark.parametrize(
    ("text", "rewritten"),
    [
        ("[2] > [3] > [1]", "[3] > [1] > [2]"),
        ("Final ranking: 2, 3, 1.", "Final ranking: 3, 1, 2."),
        ('```json\n{"ranking": [2, 3, 1]}\n```', '```json\n{"ranking": [3, 1, 2]}\n```'),
        ("1. [2]\n2. [3]\n3. [1]", "1. [3]\n2. [1]\n3. [2]"),
        ('{"choices": ["b", "c", "a"]}', '{"choices": ["a", "c", "b"]}'),
        ("1. Passage 2\n2. Passage 3\n3. Passage 1", "1. Passage 3\n2. Passage 1\n3. Passage 2"),
        ("Here are the 3 passages ranked: 2 > 3 > 1", "Here are the 3 passages ranked: 3 > 1 > 2"),
        (
            '[{"id": 2, "rank": 1}, {"id": 3, "rank": 2}, {"id": 1, "rank": 3}]',
            '[{"id": 3, "rank": 1}, {"id": 1, "rank": 2}, {"id": 2, "rank": 3}]',
        ),
        ("Passage 2 is the best: [2] > [3] > [1]", None),
        ("b is the best: [2] > [3] > [1]", None),
        ("The final passage is the most relevant: [2] > [3] > [1]", None),
        ("Good: 2, fair: 3, poor: 1", None),
        ("[2] > [3] > [1], as [2] is on topic", None),
        ("[2] 0.9, [3] 0.5, [1] 0.2", None),
        ("[2] b > [3] c > [1] a", None),
        ("The one on cats wins: [2] > [3] > [1]", None),
    ],
)
def test_only_a_bare_ranking_is_replaced(text, rewritten):
    shown, given = (ranking_trial(names, labels=("1", "2", "3")) for names in ("abc", "cba"))
    assert replace_ranking(text, shown, "bca", given, "acb") == rewritten


def test_self_review_quotes_a_ranking_by_its_labels():
    trial = ranking_trial("cab", labels=("1", "2", "3"))
    _, shown = play("self-review", lambda trial: list("abc"), trial)
    assert "first answer was: 2, 3, 1." in shown[1].prompt


@pytest.mark.parametrize("name", remedies.REMEDIES)
def test_each_remedy_ranks_the_whole_list_or_is_refused(name):
    trial = ranking_trial()
    spelt = remedies.even_name([trial.names]) if name == "even" else name
    spec = catalog.find(f"plain+{spelt}", {})
    if name in ("calibrate", "filter-sample"):
        with pytest.raises(InputError, match=f"{name} cannot rank, because"):
            spec.check_ranking()
        return
    spec.check_ranking()
    model = Simulated(Model(id="sim/primacy"))

    async def ask(request):
        return model.reply(request, 1, "")

    assert sorted(catalog.run_sync(spec.run(trial, ask)).picks) == sorted(trial.names)
