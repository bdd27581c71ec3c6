"""`fix --rank`, and what a `Selector` and the proxy make of its recommendation."""

import json
import random
import re

import openai
import pytest
from made_requests import Planted, text_request

import listbias

NAMES = [f"passage {letter}" for letter in "abcdef"]


def cases(labelled, count=60):
    rng = random.Random(0)
    for number in range(count):
        case = {"prompt": f"Query {number}", "items": rng.sample(NAMES, 6)}
        yield case | ({"correct": rng.sample(NAMES, 2)} if labelled else {})


@pytest.mark.parametrize(("labelled", "top"), [(True, 3), (False, None)])
def test_vote_wins_on_a_biased_ranker_and_a_selector_follows(tmp_path, labelled, top):
    model = {
        "id": "sim/both",
        "params": {"position": 6, "preference": 3, "object": 0 if labelled else 6},
    }
    remedies = ["shuffle", "vote", "calibrate", "filter-sample"]
    result = listbias.fix(
        list(cases(labelled)),
        model,
        rank=True,
        select=top,
        remedies=remedies,
        trials=30,
        out=tmp_path,
        progress=False,
    )
    assert (result.remedy, list(result.skipped)) == ("vote", remedies[2:])
    assert result.checking["calls"].to_list() == [1, 6]
    chosen = listbias.select(NAMES, remedy=result.recommendation)
    assert (len(chosen.picks), chosen.calls) == (top or 6, 6)


def rank_gpt(number):
    names = random.Random(number).sample(NAMES, 6)
    listed = "\n".join(f"[{label}] {name}" for label, name in enumerate(names, 1))
    return text_request(f"Query {number}\n{listed}\nRank them, as in [2] > [1].")


def first_then_alphabetical(body):
    first, *rest = re.findall(r"(\[\d\]) (passage \w)", body["messages"][-1]["content"])
    return " > ".join(label for label, _ in [first, *sorted(rest, key=lambda pair: pair[1])])


def test_the_proxy_gives_the_ranking_that_fix_measured(endpoint, tmp_path):
    server = endpoint(None, Planted(first_then_alphabetical))
    log = [rank_gpt(number) for number in range(30)]
    result = listbias.fix(log, server.model(), rank=True, trials=20, out=tmp_path, progress=False)
    saved = json.loads(result.recommendation.read_text())
    assert [saved[key] for key in ("remedy", "rank", "select", "list")] == [
        "vote",
        True,
        None,
        "text",
    ]
    with (
        listbias.proxy(f"{server.url}/v1", remedy=result.recommendation) as proxy,
        openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="none") as client,
    ):
        reply = client.chat.completions.create(**log[0]).choices[0].message.content
    names = dict(re.findall(r"(\[\d\]) (passage \w)", log[0]["messages"][0]["content"]))
    ranking = [names[label] for label in reply.split(" > ")]
    assert sorted(ranking) == NAMES and ranking[0] == NAMES[0]
