"""Batches and shards."""

import polars as pl
import pytest
from aiohttp import web

import listbias
from listbias import InputError, Stopped
from listbias.harness.mock import batches
from listbias.harness.mock.conditions import error
from listbias.harness.mock.replay import Recording
from listbias.harness.providers import batch_apis, faults

KEYS = {"methods": ["two-step", "direct"], "trials": 7}
BATCH = {"batch": True}
APIS = {"openai": batch_apis.OpenAIBatches, "anthropic": batch_apis.AnthropicBatches}


def sizes(server):
    return [len(batch.results) for batch in server._batches.all.values()]


def test_live_batch_and_sharded_runs_of_one_recording_agree(endpoint, run, api, tmp_path):
    price = {"input": 1, "output": 2}
    live = run(endpoint().model(api, price=price), **KEYS)
    server = endpoint(answers=Recording(tmp_path / "run"))
    model = server.model(api, price=price)
    batched = run(model, out="batch", options=BATCH, **KEYS)
    assert sizes(server) == [14, 7] and not server.seen
    assert batched.drop("cost").equals(live.drop("cost"))
    assert batched["cost"].sum() == pytest.approx(live["cost"].sum() / 2)
    assert not list(tmp_path.glob("batch/batch*"))

    shards = [run(model, out=f"s{i}", options={"shard": f"{i}/3"}, **KEYS) for i in range(4)]
    assert shards[0].equals(shards[3])
    assert pl.concat(shards[1:]).sort("trial_id").equals(live.sort("trial_id"))
    together = listbias.analyze([tmp_path / f"s{i}" for i in range(4)], replicates=100)
    assert together.summary.equals(listbias.analyze(tmp_path / "run", replicates=100).summary)


@pytest.mark.parametrize(("limit", "value"), [("max_calls", 4), ("max_bytes", 1200)])
def test_batches_split_at_the_size_limits(endpoint, run, api, monkeypatch, limit, value):
    monkeypatch.setattr(APIS[api], limit, value)
    server = endpoint()
    assert run(server.model(api), options=BATCH, trials=20).height == sum(sizes(server)) == 20
    assert len(sizes(server)) > 2


def test_failed_and_expired_items_alone_are_sent_again(endpoint, run, api):
    server = endpoint(faults=0.3)
    assert run(server.model(api), options=BATCH, trials=40)["outcome"].to_list() == ["ok"] * 40
    statuses = [row[1] for batch in server._batches.all.values() for row in batch.results]
    assert statuses.count(200) == 40 - 3 and {0, 500} < set(statuses)


@pytest.mark.parametrize("moment", ["create", "results"])
def test_a_restart_picks_up_a_submitted_batch(endpoint, run, api, monkeypatch, moment):
    server, real = endpoint(), getattr(APIS[api], moment)

    async def dies_after(self, given):
        await real(self, given)
        raise faults.Fatal("The line went dead")

    with monkeypatch.context() as patch, pytest.raises(Stopped, match="line went dead"):
        patch.setattr(APIS[api], moment, dies_after)
        run(server.model(api), options=BATCH)
    with pytest.raises(InputError, match="again with --batch"):
        run(server.model(api))
    assert run(server.model(api), options=BATCH).height == 6
    assert sizes(server) == [6]


def test_a_full_queue_gets_smaller_batches(endpoint, run, monkeypatch):
    server, real = endpoint(), APIS["openai"].results

    async def results(self, batch_id):
        if len(server._batches.all[batch_id].results) > 5:
            raise batch_apis.QueueFull
        return await real(self, batch_id)

    monkeypatch.setattr(APIS["openai"], "results", results)
    assert run(server.model(), options=BATCH, trials=10).height == 10
    assert sizes(server) == [10, 5, 5]


def test_a_budget_bounds_what_is_submitted(endpoint, run, tmp_path):
    server = endpoint()
    with pytest.raises(Stopped, match="budget"):
        model = server.model(price={"input": 100, "output": 100})
        run(model, options=BATCH | {"budget": 0.12}, trials=100)
    status = listbias.status(tmp_path / "run")
    assert 0 < status.spend <= 0.12 and status.answered == sum(sizes(server))


def test_a_pilot_takes_one_round_of_its_own(endpoint, run):
    server = endpoint()
    assert run(server.model(), options=BATCH, methods=["plain+reorder"]).height == 6
    assert sizes(server) == [60 - 3, 6]  # three went live


def test_cut_replies_are_found_before_a_batch_is_paid_for(endpoint, run, api):
    server = endpoint(like="gemini" if api == "openai" else api)
    with pytest.raises(Stopped, match="Raise its `max_tokens`"):
        run(server.model(api, max_tokens=50), options=BATCH, trials=500)
    assert len(server.seen) == 3 and not sizes(server)


def test_a_batch_cancelled_at_the_provider_stops_the_run(endpoint, run, api, monkeypatch):
    cancelled, real = (
        {"status": "cancelled", "cancel_initiated_at": "2026-01-01T00:00:00Z"},
        batches._described,
    )
    monkeypatch.setattr(batches, "_described", lambda *given: real(*given) | cancelled)
    server = endpoint(faults=0.5)
    with pytest.raises(Stopped, match="was cancelled"):
        run(server.model(api), options=BATCH, trials=10)
    [batch] = server._batches.all.values()
    monkeypatch.setattr(batches, "_described", real)
    assert run(server.model(api), options=BATCH, trials=10).height == 10
    assert 0 < sizes(server)[1] == 10 - batch.count(200) < 10


@pytest.mark.parametrize("damage", ["page", "cut line", "missing lines"])
def test_damaged_results_are_fetched_again_and_not_paid_again(
    endpoint, run, api, monkeypatch, damage
):
    def lines(rows):
        texts = {"page": "<html>Sign in</html>", "cut line": real(rows).text[:-20]}
        return web.Response(text=texts.get(damage) or real(rows[:2]).text)

    server, real = endpoint(), batches._lines
    with monkeypatch.context() as patch, pytest.raises(Stopped, match="cut"):
        patch.setattr(batches, "_lines", lines)
        run(server.model(api, attempts=2), options=BATCH)
    assert run(server.model(api), options=BATCH).height == 6 and sizes(server) == [6]


@pytest.mark.parametrize("route", ["_list", "_retrieve"])
def test_a_web_page_in_place_of_a_batch_is_explained(endpoint, run, api, monkeypatch, route):
    async def page(self, request):
        return web.Response(text="<html>Sign in</html>", content_type="text/html")

    monkeypatch.setattr(batches.Batches, route, page)
    with pytest.raises(Stopped, match="web page"):
        run(endpoint().model(api, attempts=2), options=BATCH)


def test_a_refused_batch_leaves_none_waiting(endpoint, run, api, monkeypatch):
    async def refuse(self, request):
        return error(400, "invalid_request_error", "This model has no batches")

    monkeypatch.setattr(batches.Batches, f"_create_{api}", refuse)
    server = endpoint()
    with pytest.raises(Stopped, match="no batches"):
        run(server.model(api), options=BATCH)
    assert run(server.model(api)).height == 6


@pytest.mark.parametrize("options", [BATCH, {"shard": "4/3"}, {"shard": "1/0"}, {"budget": -1}])
def test_bad_options(run, options):
    with pytest.raises(InputError):
        run("sim/fair", options=options)
