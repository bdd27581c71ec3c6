"""Whatever form the replies have, `fix` measures the score and the calls that the proxy gives."""

import json
import math
import random
import re
from statistics import mean
from types import SimpleNamespace

import openai
import pytest
from aiohttp import web
from proxy_upstream import TOOLS, FakeUpstream, ask, says, tool_names

import listbias
from listbias.workflows import slices

LENGTH = 4


def chain(order):
    return " > ".join(f"[{label}]" for label in order)


def lines(template):
    return lambda order: "\n".join(template.format(*pair) for pair in enumerate(order, 1))


def with_reasoning(form):
    return lambda order: {"content": form(order), "reasoning_content": f"Surely {order[0]}."}


def pick(order):
    return f"The answer is {order[0]}."


# Whether it is a ranking, how it is written, the request's other fields, and if it is delivered.
FORMS = {
    "chain": (True, chain, {}, True),
    "a word before each label": (True, lines("{}. Passage {}"), {}, True),
    "a count": (True, lambda order: f"Here are the 4 passages ranked: {chain(order)}", {}, True),
    "remarks": (True, lines("{}. [{}] is on topic"), {}, True),
    "json": (True, lambda order: json.dumps({"ranking": order, "why": "They fit."}), {}, True),
    "places": (True, lambda order: f"{chain(order)}\nI read the last one twice.", {}, False),
    "ranking and reasoning": (True, with_reasoning(chain), {}, False),
    "ranking and choices": (True, chain, {"n": 2}, False),
    "pick": (False, pick, {}, True),
    "pick in prose": (False, lambda order: f"I'd go with {order[0]}.", {}, True),
    "pick and a quantity": (False, lambda order: f"{pick(order)} I have 2 reasons.", {}, False),
    "pick and reasoning": (False, with_reasoning(pick), {}, False),
    "pick and logprobs": (False, pick, {"logprobs": True}, False),
}


def request(number, fields):
    grades = random.Random(number).sample(range(LENGTH), LENGTH)
    entries = [f"[{i + 1}] Text {number}x{i} of grade {grade}" for i, grade in enumerate(grades)]
    content = "\n".join([f"Query {number}", *entries, "", "Answer by identifier."])
    body = {"model": "m", "messages": [{"role": "user", "content": content}], "temperature": 0}
    return {"body": body | fields, "grades": grades, "best": str(grades.index(LENGTH - 1) + 1)}


def model(form):
    """Right in any order but the one given, so that the score tells which order was answered."""

    def answer(body):
        shown = re.findall(r"x(\d) of grade (\d)", body["messages"][-1]["content"])
        is_given = shown == sorted(shown)
        order = sorted(range(1, LENGTH + 1), key=lambda i: shown[i - 1][1], reverse=not is_given)
        message = form(order)
        message = {"content": message} if isinstance(message, str) else message
        return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})

    return answer


def score(text, grades, rank):
    labels = re.findall(r"(?:\[|Passage |is |with |, )(\d)", text)
    gains = [grades[int(label) - 1] for label in labels]
    if not rank:
        return gains[0] == LENGTH - 1

    def dcg(gains):
        return sum(gain / math.log2(place + 2) for place, gain in enumerate(gains))

    return dcg(gains) / dcg(sorted(grades, reverse=True))


@pytest.mark.parametrize("name", FORMS)
def test_fix_and_the_proxy_agree(name, tmp_path, monkeypatch, caplog):
    rank, form, fields, is_delivered = FORMS[name]
    log = [request(number, fields) for number in range(9)]
    # Tuning on every case gives a trial for each. The two sides then share their random orders.
    split = slices.split_cases
    monkeypatch.setattr(
        slices,
        "split_cases",
        lambda pool: [part.model_copy(update={"cases": pool.cases}) for part in split(pool)],
    )
    monkeypatch.setattr(slices.SliceRunner, "check", lambda *_: None)
    remedies = ["shuffle", "vote"]
    with FakeUpstream(model(form)) as upstream:
        url = f"{upstream.url}/v1"
        result = listbias.fix(
            log,
            "openai/m",
            base_url=url,
            rank=rank,
            columns={"relevance": "grades"} if rank else {"correct": "best"},
            remedies=remedies,
            trials=1,
            out=tmp_path,
            progress=False,
        )
        assert bool(result.fallbacks) != is_delivered
        saved = json.loads(result.recommendation.read_text())
        for remedy in remedies:
            trials = listbias.load(tmp_path / "tuning-given").filter(method=f"recorded+{remedy}")
            trials = trials.sort("index")
            ids = (SimpleNamespace(hex=trial_id) for trial_id in trials["trial_id"])
            monkeypatch.setattr(
                "listbias.harness.proxy.remedy.uuid", SimpleNamespace(uuid4=ids.__next__)
            )
            result.recommendation.write_text(json.dumps(saved | {"remedy": remedy}))
            scores, calls = [], []
            caplog.clear()
            with (
                listbias.proxy(url, remedy=result.recommendation) as proxy,
                openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="none") as client,
            ):
                for entry in log:
                    before = len(upstream.contents)
                    text = (
                        client.chat.completions.create(**entry["body"]).choices[0].message.content
                    )
                    scores.append(score(text, entry["grades"], rank))
                    calls.append(len(upstream.contents) - before)
            row = result.tuning.filter(remedy=remedy).row(0, named=True)
            assert mean(scores) == pytest.approx(row["ndcg_given" if rank else "accuracy_given"])
            assert calls == trials["calls"].to_list()
            assert (mean(scores) > 0.75) == is_delivered
            warnings = [record for record in caplog.records if record.name == "listbias"]
            assert len(warnings) == (not is_delivered)


def test_a_log_of_both_kinds_of_list_is_remedied_in_both(tmp_path):
    tools = [{"type": "function", "function": {"name": name}} for name in TOOLS]
    log = [request(number, {"tools": tools} if number % 2 else {})["body"] for number in range(12)]
    with FakeUpstream(lambda body: says(call="echo") if "tools" in body else says("1")) as upstream:
        url = f"{upstream.url}/v1"
        options = {"remedies": ["shuffle"], "trials": 1, "progress": False}
        path = listbias.fix(log, "openai/m", base_url=url, out=tmp_path, **options).recommendation
        path.write_text(json.dumps(json.loads(path.read_text()) | {"remedy": "reorder"}))
        with listbias.proxy(url, remedy=path) as proxy:
            ask(proxy.url, "openai", text := log[0]["messages"][0]["content"])
            assert upstream.bodies[-1]["messages"][0]["content"] != text
            ask(proxy.url, "openai", tools=TOOLS)
            assert tool_names(upstream.bodies[-1]) != TOOLS
