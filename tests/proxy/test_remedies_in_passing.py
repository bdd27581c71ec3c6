"""The proxy's remedies, on a request's tools and on a list in its text."""

import asyncio
import json
import re
import threading
import uuid
from dataclasses import replace
from unittest import mock

import anthropic
import openai
import pytest
from aiohttp import web
from proxy_upstream import TOOLS, ask, says, start_stream, tool_names

import listbias
from listbias.harness.methods.relabel import relabel
from listbias.harness.providers import APIS
from listbias.harness.proxy import usage
from listbias.harness.proxy.buffered import BufferedResponse

CITIES = ["Lyon", "Nice", "Paris", "Lille", "Metz"]
QUESTION = "Which is the capital?\nA. Lyon\nB. Nice\nC. Paris\nD. Lille\nE. Metz\nGive a letter."


@pytest.fixture
def recommending(tmp_path):
    def save(remedy, **fields):
        method = "recorded" if fields.get("list") else "tools"
        saved = {"format": 2, "remedy": remedy, "method": method, "model": {"id": "openai/m"}}
        (tmp_path / "recommendation.json").write_text(json.dumps(saved | fields))
        return str(tmp_path / "recommendation.json")

    return save


def called(reply):
    return [name for name, _ in reply.tool_calls]


def in_turn(*replies):
    remaining = iter(replies)
    return lambda _: next(remaining)


def prompt_of(body):
    return (body.get("messages") or body["input"])[-1]["content"]


def label_of(entry, body):
    return re.search(rf"(\w+)[.\]] {entry}", prompt_of(body))[1]


def test_reorder_sends_one_order_and_changes_nothing_else(proxied, api, stream, tmp_path):
    upstream, proxy = proxied(remedy="reorder", record=tmp_path / "r.jsonl")
    ask(upstream.url, api, tools=TOOLS, stream=stream)
    replies = [ask(proxy.url, api, tools=tools, stream=stream) for tools in (TOOLS, TOOLS[::-1])]
    direct, first, second = upstream.bodies
    assert first == second != direct and replies[0] == replies[1]
    assert first | {"tools": sorted(first["tools"], key=str)} == direct
    assert json.loads((tmp_path / "r.jsonl").read_text().splitlines()[0])["request"] == direct


def test_shuffle_draws_an_order_for_each_request_around_the_pinned(proxied, recommending):
    upstream, proxy = proxied(remedy=recommending("shuffle", pinned=["echo"]))
    for _ in range(12):
        ask(proxy.url, "openai", tools=TOOLS)
    orders = {tuple(tool_names(body)) for body in upstream.bodies}
    assert len(orders) > 2 and {order[-1] for order in orders} == {"echo"}


def test_a_recommendations_prior_puts_the_favourite_in_the_weakest_place(proxied, recommending):
    objects = dict(zip(TOOLS, [0.5, 0.2, 0.15, 0.1, 0.05], strict=True))
    prior = {"positions": [5, 4, 1, 2, 3], "objects": objects, "logprobs": False}
    upstream, proxy = proxied(remedy=recommending("reorder", priors={5: prior}))
    ask(proxy.url, "openai", tools=TOOLS)
    assert tool_names(upstream.bodies[0]) == ["echo", "delta", "alpha", "bravo", "charlie"]


def test_a_shuffled_request_still_streams(proxied):
    has_arrived = threading.Event()

    async def handler(request):
        response = await start_stream(request)
        await response.write(b'data: {"choices": []}\n\n')
        await asyncio.to_thread(has_arrived.wait, 60)
        await response.write(b'data: {"id": "%r"}\n\n' % has_arrived.is_set())
        return response

    _, proxy = proxied(handler=handler, remedy="shuffle")
    tools = [{"type": "function", "function": {"name": name}} for name in TOOLS]
    with openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="none") as client:
        chunks = client.chat.completions.create(model="m", messages=[], tools=tools, stream=True)
        next(chunks)
        has_arrived.set()
        assert [chunk.id for chunk in chunks] == ["True"]


@pytest.mark.parametrize(
    ("remedy", "request_fields"),
    [
        (None, {"tools": TOOLS}),
        ("vote", {"text": QUESTION}),
        ("vote", {"tools": TOOLS, "previous_response_id": "resp_1"}),
        ("vote", {"tools": TOOLS, "tool_choice": {"type": "function", "name": "echo"}}),
        ("vote", {"extra_body": {"tools": [1, 2]}}),
    ],
    ids=["no remedy", "no tools", "a side effect", "a forced tool", "malformed"],
)
def test_some_requests_are_sent_once_as_they_are(proxied, recommending, remedy, request_fields):
    upstream, proxy = proxied(lambda _: says("Yes"), remedy=recommending(remedy))
    assert ask(proxy.url, "responses", **request_fields).text == "Yes"
    ask(upstream.url, "responses", **request_fields)
    assert upstream.contents == [upstream.contents[-1]] * 2


@pytest.mark.parametrize("remedy", ["notice", "calibrate", "shuffle+self-review"])
def test_a_remedy_that_does_more_than_reorder_is_refused(proxied, recommending, remedy):
    for given in (remedy, recommending(remedy)):
        with pytest.raises(listbias.InputError, match="more than its order"):
            proxied(remedy=given)


def test_a_vote_returns_the_winner_with_the_usage_of_all_its_calls(proxied, api, stream):
    calls = ["alpha", "delta", "bravo", "delta", "delta"]
    upstream, proxy = proxied(in_turn(*(says(call=name) for name in calls)), remedy="vote")
    reply = ask(proxy.url, api, tools=TOOLS, stream=stream)
    assert reply.tool_calls == [("delta", '{"q": "x"}')]
    assert (reply.input_tokens, reply.output_tokens, reply.reasoning_tokens) == (500, 50, 15)
    assert sorted(tool_names(body)[0] for body in upstream.bodies) == TOOLS
    assert {body.get("stream", False) for body in upstream.bodies} == {stream}


def test_no_call_can_win_a_vote(proxied, api, stream):
    replies = says(call="alpha"), *[says("No tool is needed.")] * 3
    _, proxy = proxied(in_turn(*replies), remedy="vote")
    reply = ask(proxy.url, api, tools=TOOLS, stream=stream)
    assert (reply.text, called(reply), reply.input_tokens) == ("No tool is needed.", [], 400)


def test_a_vote_asks_its_first_wave_at_once(proxied):
    all_open = asyncio.Barrier(3)

    async def handler(request):
        await all_open.wait()
        return await upstream.chat(request)

    upstream, proxy = proxied(lambda _: says(call="echo"), handler=handler, remedy="vote")
    reply = ask(proxy.url, "openai", tools=TOOLS, extra_headers={"Idempotency-Key": "once"})
    assert called(reply) == ["echo"]
    assert [request.headers.get("Idempotency-Key") for request in upstream.requests] == [None] * 3


def test_a_call_that_fails_abstains(proxied, api, stream):
    async def refuse(_):
        return web.Response(status=500)

    async def hang_up(request):
        request.transport.close()
        return web.Response()

    async def end_early(request):
        response = await start_stream(request)
        await response.write(b'data: {"choices": [{"delta": {"content": "Hi"}}]}\n\n')
        return response

    failures = iter([refuse, hang_up, end_early, end_early])
    upstream, proxy = proxied(
        lambda _: says(call="echo"),
        handler=lambda r: next(failures, upstream.chat)(r),
        remedy="vote",
    )
    reply = ask(proxy.url, api, tools=TOOLS, stream=stream)
    assert (called(reply), reply.input_tokens) == (["echo"], 100)


def test_if_every_call_fails_the_caller_gets_the_real_error(proxied, api, stream):
    def refuse(_):
        error = {"error": {"message": "Slow down"}}
        return web.json_response(error, status=429, headers={"Retry-After": "7"})

    _, proxy = proxied(refuse, remedy="vote")
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError), match="Slow") as error:
        ask(proxy.url, api, tools=TOOLS, stream=stream)
    assert error.value.response.headers["Retry-After"] == "7"


def test_usage_is_summed_at_any_depth():
    one = {"n": 1, "cost": 0.5, "details": {"cached": 2}, "tier": "a", "is_byok": True, "x": None}
    other = one | {"details": {"cached": 3, "audio": 1}, "tier": "b", "x": 4}
    summed = {"n": 2, "cost": 1.0, "details": {"cached": 5, "audio": 1}, "x": 4}
    assert usage.total([one, other]) == one | summed


def test_a_stream_is_replayed_byte_for_byte_but_for_its_usage():
    opening = b': ping\r\n\r\ndata:{"choices":[{"delta":{},"finish_reason":"stop"}]}\r\n\r\n'
    content = opening + b'id: 2\r\ndata: {"usage":{"n":1}}\r\n\r\ndata: [DONE]\r\n\r\n'
    response = BufferedResponse(APIS["openai"], 200, [], content)
    response.set_usage(usage.total([response.usage()] * 3))
    ending = b'id: 2\r\ndata: {"usage": {"n": 3}}\n\r\ndata: [DONE]\r\n\r\n'
    assert response.to_response().body == opening + ending


@pytest.mark.parametrize("remedy", ["reorder", "vote"])
def test_a_label_comes_back_in_the_callers_order(proxied, recommending, api, stream, remedy):
    def answer(body):
        return says(f"The answer is {label_of('Paris', body)}. Paris")

    upstream, proxy = proxied(answer, remedy=recommending(remedy, list="text"))
    assert ask(proxy.url, api, QUESTION, stream=stream).text == "The answer is C. Paris"
    assert len(upstream.bodies) == {"reorder": 1, "vote": 3}[remedy]
    assert {label_of("Paris", body) for body in upstream.bodies} != {"C"}


def test_a_label_in_a_tools_arguments_comes_back_too(proxied, recommending, api, stream):
    def answer(body):
        arguments = json.dumps({"answer": label_of("Paris", body)})
        return replace(says(), tool_calls=[("final", arguments)])

    upstream, proxy = proxied(answer, remedy=recommending("reorder", list="text"))
    reply = ask(proxy.url, api, QUESTION, tools=["final"], stream=stream)
    assert reply.tool_calls == [("final", '{"answer": "C"}')]
    assert [label_of("Paris", body) != "C" for body in upstream.bodies] == [True]


def test_a_ranking_comes_back_in_the_callers_order(proxied, recommending):
    def rank(body):
        return says(" > ".join(f"[{label_of(city, body)}]" for city in sorted(CITIES)))

    passages = "\n".join(f"[{number}] {city}" for number, city in enumerate(CITIES, 1))
    upstream, proxy = proxied(rank, remedy=recommending("vote", list="text"))
    assert ask(proxy.url, "openai", f"Rank:\n{passages}").text == "[4] > [1] > [5] > [2] > [3]"
    assert len(upstream.bodies) == 3


PASSAGES = "Rank:\n" + "\n".join(f"[{number}] {city}" for number, city in enumerate(CITIES, 1))


@pytest.mark.parametrize("top", [None, 3])
def test_a_vote_on_rankings_returns_their_aggregate(proxied, recommending, api, stream, top):
    def rank(body):
        """Never alphabetical, though their aggregate is: each reply has one swap."""
        cities, place = sorted(CITIES), [0, 1, 2, 0, 2][next(calls)]
        cities[place : place + 2] = cities[place + 1], cities[place]
        return says(" > ".join(f"[{label_of(city, body)}]" for city in cities[:top]))

    calls = iter(range(5))
    upstream, proxy = proxied(rank, remedy=recommending("vote", list="text", rank=True, select=top))
    with mock.patch(
        "listbias.harness.proxy.remedy.uuid.uuid4", return_value=uuid.UUID(int=0)
    ):  # the orders sway the weights
        reply = ask(proxy.url, api, PASSAGES, stream=stream)
    assert reply.text == " > ".join(["[4]", "[1]", "[5]", "[2]", "[3]"][:top])
    assert (len(upstream.bodies), reply.input_tokens) == (5, 500)


def test_a_ranking_with_reasons_is_a_real_reply(proxied, recommending):
    def rank(body):
        ranking = " > ".join(f"[{label_of(city, body)}]" for city in sorted(CITIES))
        return says(f"{ranking}\nThat is by the alphabet.")

    upstream, proxy = proxied(rank, remedy=recommending("vote", list="text", rank=True))
    text = ask(proxy.url, "openai", PASSAGES).text
    assert text == "[4] > [1] > [5] > [2] > [3]\nThat is by the alphabet."
    assert len(upstream.bodies) == 5


def test_a_recommendation_from_rankings_of_cases_is_refused(proxied, recommending):
    with pytest.raises(listbias.InputError, match="fix --rank"):
        proxied(remedy=recommending("vote", rank=True))


@pytest.mark.parametrize("template", ["{}. A big city.", "Not {}, I fear", "<think>B?</think>{}"])
def test_a_reply_in_doubt_is_asked_again_as_it_came(proxied, recommending, api, template):
    def answer(body):
        return says(template.format(label_of("Paris", body)))

    upstream, proxy = proxied(answer, remedy=recommending("reorder", list="text"))
    reply = ask(proxy.url, api, QUESTION)
    assert (reply.text, reply.input_tokens) == (template.format("C"), 200)
    assert [prompt_of(body) == QUESTION for body in upstream.bodies] == [False, True]


def test_visible_reasoning_is_never_about_another_order(proxied, recommending):
    def answer(body):
        label = label_of("Paris", body)
        message = {"content": label, "reasoning_content": f"It must be {label}."}
        return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})

    upstream, proxy = proxied(answer, remedy=recommending("reorder", list="text"))
    assert ask(proxy.url, "openai", QUESTION).text == "C"
    assert [prompt_of(body) == QUESTION for body in upstream.bodies] == [False, True]


@pytest.mark.parametrize(
    ("text", "rewritten"),
    [
        ("A", "B"),
        ("B, A, C", "C, B, A"),
        (
            "**C. Vitamin C** is a cure, unlike option A.",
            "**A. Vitamin C** is a cure, unlike option B.",
        ),
        ('{"answer": "B", "why": "I\'d say so"}', '{"answer": "C", "why": "I\'d say so"}'),
        ("[1] > [2]", "[2] > [1]"),
        ("Answer: 1", "Answer: 2"),
        ("Iron", "Iron"),
        ("(B) A fine metal", None),
        ("B. It has vitamin A.", None),
        ("B. Not the first one.", None),
        ("(B), though (a) is close", None),
        ("(C), as (A) to (B) are wrong", None),
        ("[1], for 2 reasons", None),
        ("1. [2]\n2. [1]", "1. [1]\n2. [2]"),
        ("1. Passage 2: apt\n2. Passage 1: vague", "1. Passage 1: apt\n2. Passage 2: vague"),
        ("Of the 2 passages, [1] (score: 2)", "Of the 2 passages, [2] (score: 2)"),
        ("1. Bad\n2. Good\nAnswer: 2", None),
        ("[1]\nHighest score: 1", None),
        ("[1]: 2", None),
        ("[1]. The last 2 passages are poor.", None),
        ("B. The second is best.", None),
        ("B, the one in the middle", None),
        ("B, unlike the next option", None),
    ],
)
def test_only_what_is_surely_a_label_is_rewritten(text, rewritten):
    labels = {"A": "B", "B": "C", "C": "A", "1": "2", "2": "1"}
    assert relabel(text, labels, ["Vitamin C", "Iron", "Zinc"]) == rewritten


def test_even_shows_its_order_and_leaves_another_list_as_it_came(proxied, recommending):
    upstream, proxy = proxied(remedy=recommending("even", orders=[["c", "a", "b"]]))
    for names in "abc", "ba":
        ask(proxy.url, "openai", tools=list(names))
    assert [tool_names(body) for body in upstream.bodies] == [["c", "a", "b"], ["b", "a"]]


@pytest.mark.parametrize("is_tie", [True, False])
def test_a_vote_marks_a_pair_whose_orders_disagree(proxied, recommending, is_tie):
    def judge(body):
        return says("A" if is_tie else label_of("Paris", body))

    _, proxy = proxied(judge, remedy=recommending("vote", list="text"))
    question = {"role": "user", "content": "Which is the capital?\nA. Lyon\nB. Paris\nA letter."}
    with openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="k") as client:
        response = client.chat.completions.with_raw_response.create(model="m", messages=[question])
    assert ("x-listbias-tie" in response.headers) == is_tie
