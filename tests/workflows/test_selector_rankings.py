import anyio
import anyio.lowlevel
import pytest

import listbias
from listbias import InputError, NoAnswer, Selector
from listbias.harness.exchange import Reply
from listbias.workflows.recommendation import Recommendation

ITEMS = ["pear", "fig", "apple", "quince", "lime", "date"]
TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ITEMS]


def alphabetical(items, k):
    return sorted(items)[:k]


@pytest.fixture
def requests(monkeypatch):
    """What the simulated models are asked."""
    from listbias.harness.providers.sim import Simulated

    asked, reply = [], Simulated.reply

    def recording(self, request, *args):
        asked.append(request)
        return reply(self, request, *args)

    monkeypatch.setattr(Simulated, "reply", recording)
    return asked


@pytest.mark.parametrize("k", [None, 2])
def test_picks_are_the_ranking(k):
    chosen = listbias.select(ITEMS, k, model=alphabetical, rank=True)
    assert chosen.picks == chosen.items == sorted(ITEMS)[:k]
    assert (chosen.stability, chosen.calls, chosen.tied) == (1, 6, [])
    assert list(chosen.scores)[:k] == chosen.picks


@pytest.mark.parametrize("remedy", [None, "shuffle", "reorder", "notice", "self-review"])
def test_other_remedies_rank_too(remedy):
    with Selector(model=alphabetical, remedy=remedy) as selector:
        chosen = selector.select(ITEMS, rank=True)
        assert (chosen.picks, list(chosen.scores), chosen.tied) == (sorted(ITEMS),) * 2 + ([],)
        assert selector.select(ITEMS).picks == ["apple"]


def test_a_ranker_that_copies_is_as_stable_as_chance():
    chosen = listbias.select(ITEMS, model=lambda items: items, rank=True)
    assert chosen.stability == pytest.approx(0.5) and sorted(chosen.tied) == sorted(ITEMS)


def test_the_orders_are_asked_at_once():
    arrived = []

    async def rank(items):
        arrived.append(items)
        while len(arrived) < 8:
            await anyio.lowlevel.checkpoint()
        return sorted(items)

    assert listbias.select(list("jihgfedcba"), model=rank, rank=True, deadline=30).calls == 8


def test_a_short_ranking_is_never_padded():
    with pytest.raises(NoAnswer, match="wrong count"):
        listbias.select(ITEMS, model=lambda items: items[:-1], rank=True)


@pytest.mark.parametrize(("options", "line"), [({}, "[1] pear"), ({"format": "bullets"}, "- pear")])
def test_long_items_are_labelled(requests, options, line):
    passages = [f"{name} is a fruit{', and so on' * 8}" for name in ITEMS]
    chosen = listbias.select(passages, model="sim/first", remedy=None, rank=True, **options)
    assert chosen.picks == passages and line in requests[-1].messages[-1]["content"]


def test_tools_are_shown_as_a_list(requests):
    assert listbias.select(TOOLS, model="sim/first", remedy=None, rank=True).items == TOOLS
    assert not requests[-1].tools and "- pear" in requests[-1].messages[-1]["content"]


def test_a_recommendation_carries_rank_over(tmp_path):
    saved = tmp_path / "recommendation.json"
    Recommendation(remedy="vote", method="plain", model={"id": "sim/fair"}, rank=True).save(saved)
    assert sorted(listbias.select(ITEMS, remedy=saved).picks) == sorted(ITEMS)
    assert len(listbias.select(ITEMS, remedy=saved, rank=False).picks) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"remedy": "calibrate"}, "calibrate cannot rank"),
        ({"remedy": "notice+filter-sample"}, "filter-sample cannot rank"),
        ({"method": "tools"}, "not ranked"),
        ({"rank": 3}, "give `k`"),
    ],
)
def test_what_cannot_rank_is_refused_at_once(options, message):
    with pytest.raises(InputError, match=message):
        Selector(**{"model": "sim/fair", "rank": True} | options)


@pytest.mark.parametrize("unordered", [set, lambda items: {name: len(name) for name in items}])
def test_a_set_or_a_dict_is_no_ranking(unordered, tmp_path):
    def choose(items):
        return unordered(items)

    with pytest.raises(InputError, match=r"no ranking.*sorted\(scores"):
        listbias.select(ITEMS, model=choose, rank=True)
    with pytest.raises(InputError, match="no ranking"):
        listbias.audit(ITEMS, choose, rank=True, trials=20, out=tmp_path / "run")


@pytest.mark.parametrize("remedy", [None, "vote"])
def test_an_unreadable_reply_is_explained_and_quoted(monkeypatch, remedy):
    reply = Reply("<think>Hm.</think>" + "They all look tasty. " * 20, "m", None, None, 1, 1)
    monkeypatch.setattr("listbias.harness.providers.sim.Simulated.reply", lambda *_: reply)
    with pytest.raises(NoAnswer) as raised:
        listbias.select(ITEMS, model="sim/primacy", rank=True, remedy=remedy)
    message = str(raised.value)
    assert "(unreadable): it states no answer. Its last reply was 'They all look" in message
    assert len(message) < 250
