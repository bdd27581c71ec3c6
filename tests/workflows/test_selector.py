import asyncio
import itertools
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
HANG = 60  # seconds after which a test gives up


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
    together = threading.Barrier(3, timeout=HANG)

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

    listbias.select(ITEMS, model=endpoint().model())  # the SDK loads outside the deadline
    with listbias.Selector(model=endpoint(hang_after_one).model(), deadline=5) as selector:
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


def in_threads(decide, count):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(lambda _: decide(ITEMS), range(count)))


def in_tasks(decide, count):
    async def together():
        decisions = [asyncio.create_task(decide(ITEMS)) for _ in range(count)]
        await asyncio.wait(decisions)  # so that a failure leaves none to be cancelled unstarted
        return [decision.result() for decision in decisions]

    return asyncio.run(together())


@pytest.fixture(params=["threads", "tasks"])
def crowd(request):
    """Makes so many decisions at once."""
    if request.param == "threads":
        return lambda selector, count: in_threads(selector.select, count)
    return lambda selector, count: in_tasks(selector.aselect, count)


def test_every_call_of_a_crowd_runs_at_once(crowd):
    together = threading.Barrier(200 * 3, timeout=HANG)

    def agent(items):
        together.wait()
        return "c"

    with listbias.Selector(model=agent) as selector:
        chosen = crowd(selector, 200)
    assert [(one.picks, one.calls) for one in chosen] == [(["c"], 3)] * 200


@pytest.mark.parametrize("in_thread", [asyncio.to_thread, anyio.to_thread.run_sync])
def test_an_async_function_may_hand_a_crowds_work_to_threads(in_thread):
    together = threading.Barrier(60, timeout=HANG)

    async def agent(items):
        await in_thread(together.wait)
        return "c"

    with listbias.Selector(model=agent, remedy=None) as selector:
        assert [one.picks for one in in_threads(selector.select, 60)] == [["c"]] * 60


def test_a_crowd_does_not_wait_for_a_slow_start(endpoint, crowd):
    together = asyncio.Barrier(50)

    async def answer_when_all_have_come(count, request):
        await together.wait()

    model = endpoint(answer_when_all_have_come).model()
    with listbias.Selector(model=model, remedy=None, temperature=0, deadline=HANG) as selector:
        assert [one.picks for one in crowd(selector, 50)] == [["a"]] * 50


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_call_that_raises_abstains_from_the_vote(crowd, asynchronous):
    def agent(items):
        if items[0] == "a":  # in one of each vote's four rotations
            raise ConnectionError("reset")
        return "c"

    async def async_agent(items):
        return agent(items)

    with listbias.Selector(model=async_agent if asynchronous else agent) as selector:
        chosen = crowd(selector, 50)
    assert [(one.picks, one.stability) for one in chosen] == [(["c"], 1)] * 50
    assert {(one.calls, *one.errors) for one in chosen} == {(3,), (3, "ConnectionError: reset")}


def test_a_models_failed_call_abstains_too(endpoint):
    async def first_fails(count, request):
        return conditions.error(500, "server_error", "Oops") if count == 1 else None

    chosen = listbias.select(ITEMS, model=endpoint(first_fails).model(attempts=1), temperature=0)
    assert (chosen.calls, len(chosen.errors), len(chosen.tied)) == (4, 1, 3)


@pytest.mark.parametrize("remedy", ["vote", "calibrate", "reorder", "self-review", None])
def test_a_function_that_answers_no_call_raises_its_own_error(crowd, remedy):
    selector = listbias.Selector(model=lambda items: 1 / 0, remedy=remedy)
    with selector, pytest.raises(ZeroDivisionError):
        crowd(selector, 30)


@pytest.mark.parametrize("remedy", ["calibrate", "reorder"])
def test_decisions_made_at_once_share_one_pilot(crowd, remedy):
    pilot, calls = threading.Barrier(60, timeout=HANG), itertools.count()

    def agent(items):
        if next(calls) < 60:
            pilot.wait()
        return "c"

    with listbias.Selector(model=agent, remedy=remedy) as selector:
        chosen = crowd(selector, 200)
    own = 3 if remedy == "calibrate" else 1  # the most calls of a decision with a prior
    assert sum(one.calls > own for one in chosen) == 60 / 4
    assert sum(one.calls for one in chosen) == next(calls) <= 60 + 200 * own
    assert {one.picks[0] for one in chosen} == {"c"}


def test_a_round_of_the_pilot_that_hangs_holds_up_no_other_decision():
    hanging, release = threading.Event(), threading.Event()

    def agent(items, prompt):
        if prompt == "hang":
            hanging.set()
            release.wait()
        return "c"

    with listbias.Selector(model=agent, remedy="calibrate") as selector:
        with ThreadPoolExecutor(1) as thread:
            hung = thread.submit(selector.select, ITEMS, prompt="hang")
            assert hanging.wait(HANG)
            try:
                chosen = [selector.select(ITEMS, deadline=HANG) for _ in range(20)]
            finally:
                release.set()
        assert sum(one.calls > 3 for one in [hung.result(), *chosen]) == 60 / 4


@pytest.mark.parametrize("kind", ["function", "endpoint"])
def test_closing_a_selector_ends_the_decisions_in_flight(endpoint, kind):
    asked = threading.Event()

    async def hang(items, request=None):
        asked.set()
        await anyio.sleep(3600)

    selector = listbias.Selector(model=hang if kind == "function" else endpoint(hang).model())
    with ThreadPoolExecutor(1) as thread:
        decided = thread.submit(selector.select, ITEMS, deadline=HANG)
        assert asked.wait(HANG)
        selector.close()
        with pytest.raises(NoAnswer, match="closed"):
            decided.result()
