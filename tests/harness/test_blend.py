"""`blend` and `letters`, on made-up models of each readout."""

import asyncio
import math
import random
import re
from itertools import permutations

import pytest

import listbias
from listbias.harness import catalog
from listbias.harness.design.experiment import Prompt
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Reply
from listbias.records import Item


class Model:
    """Its logit for a letter is the item's `merit`, plus `first` in the first place.

    As an answer with no list, an item scores its `fit`, and 0 under a blank question.
    """

    def __init__(self, merit, fit=None, first=0.0, top_k=20):
        self.merit, self.fit, self.first, self.top_k = merit, fit or {}, first, top_k
        self.lists, self.texts, self.requests = [], [], []

    async def ask(self, request):
        self.requests.append(request)
        text = request.messages[-1]["content"]
        if request.score and request.score["begun"].endswith('"'):
            names = [answer[:-1] for answer in request.score["continuations"]]
            self.texts.append(names)
            return self.reply(scores=[0 if text == "N/A" else self.fit.get(n, 0) for n in names])
        shown = dict(re.findall(r"^([A-Z]+|\d+)\. ([^:\n]*)", text, re.MULTILINE))
        names = request.trial.names
        if "N/A" not in names:
            self.lists.append(names)
        logits = [self.merit.get(n, 0) + self.first * (at == 0) for at, n in enumerate(names)]
        if request.score:
            assert list(shown.values()) == names
            return self.reply(scores=logits)
        ranked = sorted(zip(request.trial.options, logits, strict=True), key=lambda one: -one[1])
        total = math.log(sum(map(math.exp, logits)))
        top = [{"token": label, "logprob": logit - total} for label, logit in ranked[: self.top_k]]
        logprobs = [top[0] | {"top_logprobs": top}] if request.logprobs and top else []
        return self.reply(ranked[0][0], logprobs=logprobs)

    def reply(self, text="", **fields):
        return Reply(text, "m", None, None, 1, 1, **fields)

    def decide(self, items, method="plain+blend", select=1, prompts=None, **options):
        items = tuple(item if isinstance(item, Item) else Item(item) for item in items)
        trial = Trial(str(items), items, select, str(items), **{"prompt": "Which?"} | options)
        return catalog.run_sync(catalog.find(method, prompts or {}).run(trial, self.ask))


@pytest.mark.parametrize("readout", ["scores", "logprobs", "text"])
def test_every_given_order_leads_to_the_same_requests(readout):
    asked = set()
    for order in permutations("abcd"):
        model = Model({"b": 1.2, "c": 1}, {"c": 1}, first=1)
        answer = model.decide(order, readout=readout)
        asked.add(repr((answer, [(r.messages, r.score) for r in model.requests])))
    assert len(asked) == 1 and answer.readout == readout


def test_a_plain_lead_takes_one_list_and_no_scores_of_the_items():
    model = Model({"c": 5}, {"a": 9})
    assert model.decide("abcd").picks == ["c"]
    assert (len(model.lists), model.texts) == (1, [])


def test_the_score_is_the_mean_over_rotations_plus_a_quarter_of_the_content():
    model = Model({"w": 1}, {"x": 4.4}, first=0.5)
    answer = model.decide("wxyz")
    assert answer.logprobs["x"] - answer.logprobs["w"] == pytest.approx(4.4 / 4 - 1)
    assert sum(answer.chances.values()) == pytest.approx(1)
    assert sorted(shown[0] for shown in model.lists) == list("wxyz")
    assert model.lists[1] == model.lists[0][2:] + model.lists[0][:2]
    assert Model({"w": 1}, {"x": 9}).decide("wxyz", "plain+blend:0").picks == ["w"]


def test_letters_that_only_show_the_places_leave_the_answer_to_the_content():
    model = Model({"w": 0.1}, {"x": 1}, first=2)
    answer = model.decide("wxyz")
    assert answer.logprobs["x"] - answer.logprobs["w"] == pytest.approx(1 / 4)
    assert (len(model.lists), len(model.requests)) == (1, 4)


@pytest.mark.parametrize("count", [2, 3, 7, 12])
def test_a_lead_that_the_place_explains_does_not_end_the_rotations(count):
    items = [f"item {number}" for number in range(count)]
    for best in items:
        assert Model({best: 1}, first=8).decide(items).picks == [best]


@pytest.mark.parametrize("readout", ["scores", "logprobs"])
@pytest.mark.parametrize("count", [5, 27, 400])
def test_several_picks_and_rankings_from_lists_of_any_length(count, readout):
    items = [f"item {number}" for number in range(count)]
    best = random.Random(count).sample(items, 3)
    merit = dict(zip(best, (6, 4, 2), strict=True))
    model = Model(merit, dict.fromkeys(best, 1))
    assert model.decide(items, select=3, readout=readout).picks == best
    ranking = model.decide(items, select=count, rank=True, readout=readout).picks
    assert ranking[:3] == best and sorted(ranking) == sorted(items)
    assert max(map(len, model.lists)) <= {"scores": 26, "logprobs": 20}[readout]


def test_long_texts_are_not_scored_as_answers_and_go_through_heats():
    tools = [Item(f"tool {number}", "It does things. " * 20) for number in range(40)]
    model = Model({"tool 7": 1})
    assert model.decide(tools).picks == ["tool 7"]
    assert {name for names in model.texts for name in names} < {tool.name for tool in tools}
    model = Model({})
    model.decide([f"{number} " + "word " * 40 for number in range(3)])
    assert not model.texts


def test_a_pinned_item_keeps_its_place_in_every_rotation():
    model = Model({"none": 1}, {"a": 3.9})
    assert model.decide([*"abc", Item("none", pinned=True)]).picks == ["none"]
    assert {shown[-1] for shown in model.lists} == {"none"} and len(model.lists) == 3


def test_an_api_that_gives_no_logprobs_after_all_gets_a_vote():
    answer = Model({"c": 1}, top_k=0).decide("wxyzc", readout="logprobs")
    assert (answer.picks, answer.readout) == (["c"], "text")


def test_the_system_prompt_and_a_template_stay():
    prompts = {"mine": Prompt(template="Be strict.\n${prompt}\n${items}", system="You judge.")}
    model = Model({"y": 9})
    model.decide("xy", "mine+letters", prompts=prompts)
    texts = [message["content"] for message in model.requests[0].messages]
    assert texts == ["You judge.", "Be strict.\nWhich?\nA. x\nB. y"]


@pytest.mark.parametrize("readout", ["scores", "logprobs"])
def test_letters_asks_once_in_the_order_given(readout):
    model = Model({"x": 1}, first=2)
    assert model.decide("zyx", "plain+letters", readout=readout).picks == ["z"]
    assert model.requests[0].messages[0]["content"].startswith("Which?\n\nA. z\nB. y\nC. x")
    assert len(model.requests) == 1


@pytest.mark.parametrize("remedy", ["letters", "blend"])
@pytest.mark.parametrize("items", ["CAB", "312", "B1A"])
def test_items_that_look_like_labels_are_not_taken_for_them(items, remedy):
    for best in items:
        answer = Model({best: 5}).decide(items, f"plain+{remedy}", readout="logprobs")
        assert answer.picks == [best]


def test_a_label_that_begins_another_is_scored_with_its_end():
    model = Model({})
    model.decide([f"item {number}" for number in range(28)], "plain+letters")
    assert model.requests[0].score["continuations"][::27] == [" A.", " AB."]


def test_a_function_gets_a_vote_over_orders_that_its_items_fix():
    with listbias.Selector(model=lambda items: items[0], remedy="blend") as selector:
        chosen = [selector.select(list(order), prompt="Which?") for order in permutations("abc")]
    assert {(one.picks[0], one.readout) for one in chosen} == {(chosen[0].picks[0], "text")}


@pytest.mark.parametrize("logprobs", [True, False])
def test_an_api_is_asked_for_logprobs_unless_they_are_switched_off(endpoint, logprobs):
    server = endpoint()
    listbias.select(list("wxyz"), model=server.model(logprobs=logprobs), remedy="blend", prompt="?")
    texts = [request["body"]["messages"][-1]["content"] for request in server.seen]
    assert any(request["body"].get("logprobs") for request in server.seen) == logprobs
    assert texts[0].startswith("?\n\nA. ") == logprobs


def test_the_deadline_holds_for_the_letters_of_an_api(endpoint):
    async def hang(number, request):
        await asyncio.sleep(30)

    options = {"model": endpoint(hang).model(), "remedy": "blend", "deadline": 0.05}
    with pytest.raises(listbias.NoAnswer, match="deadline"):
        listbias.select(list("wxyz"), **options)


def test_fix_tries_blend_and_letters_given_right_answers_and_says_what_blend_read(tmp_path):
    items = list("wxyz")
    cases = [{"prompt": f"Case {i}", "items": items, "correct": items[i % 4]} for i in range(30)]
    found = listbias.fix(cases, "sim/biased-judge", trials=1, out=tmp_path, progress=False)
    assert {"blend", "letters"} <= set(found.tuning["remedy"]) and "voted" in found.reason
    trials = listbias.load(tmp_path / "tuning").filter(method="plain+blend")
    assert set(trials["readout"]) == {"text"}
