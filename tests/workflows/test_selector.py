import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import anyio
import pytest
from aiohttp import web

import listbias
from listbias import InputError, NoAnswer
from listbias.harness.mock import conditions

ITEMS = list("abcd")
CASES = [{"prompt": f"Case {i}", "items": ITEMS, "correct": ITEMS[i % 4]} for i in range(90)]


def test_select_through_a_provider(endpoint, api):
    server = endpoint()
    chosen = listbias.select(ITEMS, 2, model=server.model(api), temperature=0, remedy=None)
    assert (chosen.picks, chosen.stability, chosen.calls) == (["a", "b"], None, 1)
    voted = listbias.select(ITEMS, model=server.model(api), temperature=0)
    assert (voted.stability, voted.calls, len(server.seen)) == (0.25, 4, 5)


def test_select_around_sync_and_async_functions():
    async def last_two(items, k):
        return sorted(items)[-k:]

    async def both():
        return listbias.select(ITEMS, model=min), await listbias.aselect(ITEMS, 2, model=last_two)

    one, two = asyncio.run(both())
    assert (one.picks, one.stability, sorted(two.picks)) == (["a"], 1, ["c", "d"])


def test_select_raises_when_it_has_no_answer(endpoint):
    with pytest.raises(NoAnswer, match="invented"):
        listbias.select(ITEMS, model=lambda items: "z")
    with pytest.raises(NoAnswer, match="no reply"):
        listbias.select(ITEMS, model=endpoint(faults=1).model(attempts=2))
    with pytest.raises(ZeroDivisionError):
        listbias.select(ITEMS, model=lambda items: 1 / 0)


@pytest.mark.parametrize(
    ("items", "options"),
    [([], {}), (["a", "a"], {}), ("ab", {}), (ITEMS, {"remedy": "vot"}), (ITEMS, {"promt": "?"})],
)
def test_select_refuses_bad_input(items, options):
    with pytest.raises(InputError):
        listbias.select(items, model=min, **options)


def test_a_selector_keeps_its_connections_across_threads_and_loops(endpoint):
    ports = set()

    async def note(count, request):
        ports.add(request.transport.get_extra_info("peername")[1])

    model = endpoint(note).model(concurrency=2)
    with listbias.Selector(model=model, remedy=None, temperature=0) as selector:
        lists = [[f"first {i}", "other"] for i in range(40)]
        with ThreadPoolExecutor(8) as threads:
            chosen = list(threads.map(selector.select, lists))
        assert [one.picks for one in chosen] == [items[:1] for items in lists]
        for items in lists[:2]:
            assert asyncio.run(selector.aselect(items)).picks == items[:1]
    assert len(ports) <= 2
    with pytest.raises(InputError, match="closed"):
        selector.select(ITEMS)


def test_a_votes_calls_go_side_by_side_and_none_is_wasted():
    together = threading.Barrier(3, timeout=20)

    def agent(items):
        together.wait()
        return "c"

    chosen = listbias.select(list("abcdefgh"), model=agent)
    assert (chosen.picks, chosen.calls, chosen.tied) == (["c"], 3, [])
    assert chosen.scores == {"c": 1} | dict.fromkeys("abdefgh", 0)


@pytest.mark.parametrize("remedy", ["vote", "shuffle", "filter-sample", None])
def test_picks_keep_the_models_ranking_and_the_objects_come_back(remedy):
    things = [SimpleNamespace(name=name) for name in "abcdef"]
    with listbias.Selector(model=lambda items: list("eaf"), remedy=remedy) as selector:
        for seed in range(8):
            chosen = selector.select(things, 3, key=lambda thing: thing.name, seed=seed)
            assert chosen.picks == list("eaf") and chosen.items[0] is things[4]


def test_a_draw_is_reported_as_a_tie():
    chosen = listbias.select(ITEMS, model=lambda items: items[0])
    assert sorted(chosen.tied) == ITEMS and set(chosen.scores.values()) == {0.25}


def test_the_deadline_ends_a_vote_with_the_answers_that_came(endpoint):
    async def hang_after_one(count, request):
        await anyio.sleep(0 if count == 1 else 3600)

    with listbias.Selector(model=endpoint(hang_after_one).model(), deadline=2) as selector:
        assert selector.select(ITEMS).stability is None
        with pytest.raises(NoAnswer, match=r"deadline of 0\.05 s"):
            selector.select(ITEMS, deadline=0.05)


def test_a_fault_that_stops_one_decision_does_not_stop_the_next(endpoint):
    async def first_is_refused(count, request):
        return conditions.error(401, "invalid_api_key", "No") if count == 1 else None

    with listbias.Selector(model=endpoint(first_is_refused).model(), remedy=None) as selector:
        with pytest.raises(NoAnswer, match="401"):
            selector.select(ITEMS)
        assert selector.select(ITEMS).calls == 1


def test_tool_definitions_are_offered_as_tools_and_their_arguments_returned(endpoint):
    async def call_weather(count, request):
        arguments = json.dumps({"city": "Lyon" if count == 1 else "Paris"})
        calls = [{"function": {"name": "weather", "arguments": arguments}}]
        choice = {"message": {"tool_calls": calls}, "finish_reason": "tool_calls"}
        return web.json_response({"choices": [choice]})

    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    names = "mail", "search", "weather", "files", "clock"
    tools = [{"type": "function", "function": {"name": n, "parameters": schema}} for n in names]
    server = endpoint(call_weather)
    chosen = listbias.select(tools, model=server.model(), prompt="Rain in Paris?")
    assert chosen.items == [tools[2]] and chosen.arguments == {"city": "Paris"}
    assert server.seen[0]["body"]["tools"][0]["function"]["parameters"] == schema


def test_a_selector_learns_its_prior_once():
    def agent(items):
        return items[0] if items[-1] == "d" else "d"

    async def decide():
        async with listbias.Selector(model=agent, remedy="calibrate") as selector:
            return [await selector.aselect(ITEMS, seed=seed) for seed in range(25)]

    chosen = asyncio.run(decide())
    assert chosen[0].calls > 4 and max(one.calls for one in chosen[15:]) <= 3
    assert {one.picks[0] for one in chosen[15:]} == {"d"}
