"""Each fault that a provider can deal, over real HTTP and through the real SDKs."""

import json
import logging
import socket
import time
from collections import Counter
from email.utils import formatdate

import anyio
import polars as pl
import pytest
from aiohttp import web

import listbias
from listbias import InputError, Stopped
from listbias.harness.mock import conditions
from listbias.harness.mock.conditions import error
from listbias.harness.providers import faults

KEY = "sk-test-0123456789"


def always(make):
    async def script(number, request):
        return make()

    return script


def once(make):
    async def script(number, request):
        return make() if number == 1 else None

    return script


def says(api, text, finish=None, **more):
    if api == "openai":
        body = {"choices": [{"message": {"content": text} | more, "finish_reason": finish}]}
    else:
        blocks = [{"type": "thinking", "thinking": "- X\n- Y\n- Z"}]
        blocks += [{"type": "text", "text": text}] * (text is not None)
        body = {"content": blocks, "stop_reason": finish}
    return always(lambda: web.json_response(body))


@pytest.mark.parametrize("fault", conditions.FAULTS)
def test_a_passing_fault_is_retried_and_never_scored(endpoint, run, api, fault, tmp_path):
    async def script(number, request):
        return await conditions.fail(fault, request) if number <= 2 else None

    assert run(endpoint(script).model(api), trials=1)["outcome"].to_list() == ["ok"]
    assert pl.read_parquet(tmp_path / "run" / "calls.parquet")["attempts"].to_list() == [3]


def test_a_hang_ends_at_the_timeout(endpoint, run):
    async def script(number, request):
        await anyio.sleep(3600 if number == 1 else 0)

    assert run(endpoint(script).model(timeout=1), trials=1)["outcome"].to_list() == ["ok"]


def test_with_30_percent_failing_every_trial_ends_ok_and_none_is_paid_twice(endpoint, run, api):
    server, answered = endpoint(faults=0.3), Counter()
    answer = server._answers.answer
    server._answers.answer = lambda *asked: answered.update([asked[2]]) or answer(*asked)
    model = server.model(api, attempts=30)  # with the usual 12, one run in 6,000 loses a call
    trials = run(model, methods=["two-step", "plain"], trials=100)
    assert trials["outcome"].to_list() == ["ok"] * 200
    assert len(answered) == answered.total() == 300 < 0.8 * len(server.seen)


def test_retries_are_bounded_and_an_error_is_tried_again_on_resume(endpoint, run, tmp_path):
    server = endpoint(always(lambda: error(503, "down", "Down")))
    with pytest.raises(Stopped, match="HTTP 503"):
        run(server.model(attempts=3), trials=2)
    status = listbias.status(tmp_path / "run")
    assert (len(server.seen), status.outcomes, status.state) == (6, {"error": 2}, "stopped")
    server.script = None
    assert run(server.model(), trials=2)["outcome"].to_list() == ["ok", "ok"]


def test_a_retry_is_never_sooner_than_retry_after(endpoint, run, api):
    server = endpoint(once(lambda: error(429, "slow", "Slow", **{"retry-after": "0.4"})))
    run(server.model(api), trials=1)
    assert server.seen[1]["time"] - server.seen[0]["time"] >= 0.4


def test_retry_headers():
    assert faults.retry_after({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert 20 < faults.retry_after({"retry-after": formatdate(time.time() + 30, usegmt=True)}) <= 30
    assert faults.retry_after({"retry-after": "nan"}) == 0
    assert type(faults.classify(400, {"x-should-retry": "true"}, "")) is faults.Transient
    assert type(faults.classify(500, {"x-should-retry": "false"}, "")) is faults.Fault


@pytest.mark.parametrize(
    ("status", "kind", "headers", "remedy"),
    [
        (429, "rate_limit_error", {"retry-after": "7200"}, "Come back after"),
        (429, "insufficient_quota", {}, "Add credit"),
        (429, "credit_balance_exhausted", {}, "Add credit"),
        (429, "billing_not_active", {}, "Add credit"),
        (429, "project_spend_limit_exceeded", {}, "Add credit"),
        (429, "enforced_spend_limit_reached", {}, "Add credit"),
        (402, "billing_error", {}, "Add credit"),
        (401, "authentication_error", {}, "Check the API key"),
        (403, "permission_error", {}, "Check the API key"),
        (404, "model_not_found", {}, "`id`"),
        (307, "moved", {"location": "/elsewhere"}, "`base_url`"),
        (400, "temperature is not supported", {}, r'\["default"\]'),
    ],
)
def test_a_hopeless_model_stops_at_once_and_the_others_go_on(
    endpoint, run, api, tmp_path, status, kind, headers, remedy
):
    dead = endpoint(always(lambda: error(status, kind, kind, **headers)))
    with pytest.raises(Stopped, match=remedy):
        run(dead.model(api, label="dead"), endpoint().model(api), trials=20, temperatures=[1])
    assert len(dead.seen) <= 4 and all("temperature" in r["body"] for r in dead.seen)
    assert listbias.status(tmp_path / "run").outcomes == {"ok": 20}


def test_nothing_listening(endpoint, run, api):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = {"id": f"{api}/m", "base_url": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        with pytest.raises(Stopped, match="Start the server"):
            run(model, trials=500)


@pytest.mark.parametrize("status", [400, 404])
def test_a_setting_that_never_got_a_reply_can_be_mended(endpoint, run, status):
    with pytest.raises(Stopped):
        run(endpoint(always(lambda: error(status, "no", "No"))).model(label="m", id="openai/typo"))
    assert run(endpoint().model(label="m")).height == 6


def test_a_slow_model_holds_up_no_other(endpoint, run):
    quick = endpoint()

    async def script(number, request):
        with anyio.fail_after(30):
            while len(quick.seen) < 30:
                await anyio.sleep(0.01)

    slow = endpoint(script)
    assert run(slow.model(label="slow"), quick.model(), trials=30).height == 60
    assert set(slow.statuses) == {200}


def test_a_cut_or_refused_reply_is_data(endpoint, run, api):
    cut, refusal = ("length", "content_filter") if api == "openai" else ("max_tokens", "refusal")
    for finish, outcome in ((cut, "truncated"), (refusal, "refused")):
        server = endpoint(says(api, None, finish))
        assert run(server.model(api), out=outcome)["outcome"].to_list() == [outcome] * 6
        assert len(server.seen) == 6


def test_a_run_of_cut_replies_stops_early_with_advice(endpoint, run):
    server = endpoint(says("openai", None, "length"))
    with pytest.raises(Stopped, match="Raise its `max_tokens`"):
        run(server.model(concurrency=4), trials=500)
    assert len(server.seen) < 50


@pytest.mark.parametrize("method", ["json-schema", "tool-call", "tools"])
def test_a_server_that_drops_the_schema_or_tools_is_stopped(endpoint, run, api, method, tmp_path):
    server = endpoint(says(api, "- G\n- W\n- M"))
    with pytest.raises(Stopped, match="replies ignored the"):
        run(server.model(api, concurrency=1), methods=[method], trials=50)
    assert len(server.seen) == 5
    assert listbias.status(tmp_path / "run").rates()["enforced"].to_list() == [[]]


def test_thinking_is_not_read_and_a_lone_surrogate_loses_nothing(endpoint, run, api):
    server = endpoint(says(api, "- B\n- Y\n- M</think>\n- G\n- W\n- M\n\n\ud83d"))
    assert run(server.model(api), trials=1)["picks"].to_list() == [["G", "W", "M"]]


def test_odd_types_and_text_in_a_reply_lose_nothing(endpoint, run):
    call = {"function": {"name": "x\ud83d", "arguments": {"a": 1}}}
    message = {"content": '{"choices": ["\\ud83d"]}', "tool_calls": [call]}
    body = {"model": 7, "choices": [{"message": message, "finish_reason": 0}]}
    body["usage"] = {"prompt_tokens": 12.0, "completion_tokens": "many"}
    trials = run(endpoint(always(lambda: web.json_response(body))).model(), trials=1)
    assert trials.select("picks", "input_tokens", "output_tokens").rows() == [(["?"], 12, None)]


def test_an_oversized_reply_is_refused_and_not_retried(endpoint, run):
    server = endpoint(says("openai", "x" * 5 * 2**20))
    with pytest.raises(Stopped, match="over 4 MiB"):
        run(server.model(), trials=1)
    assert len(server.seen) == 1


def test_a_key_is_stripped_and_reaches_no_file_or_message(
    endpoint, run, api, tmp_path, monkeypatch
):
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")

    async def script(number, request):
        if number == 1:
            return error(400, "bad", f"Bad key {KEY}")
        return await says(api, f"Your key is {KEY}")(number, request)

    server = endpoint(script)
    with pytest.raises(Stopped, match=r"Bad key \[redacted\]") as stopped:
        run(server.model(api, api_key_env="MY_KEY"))
    headers = server.seen[0]["headers"]
    assert headers.get("x-api-key") == KEY or headers["authorization"] == f"Bearer {KEY}"
    tables = [pl.read_parquet(file).write_json() for file in tmp_path.glob("run/*.parquet")]
    assert KEY not in "".join(
        [*tables, (tmp_path / "run/run.json").read_text(), str(stopped.value)]
    )


def test_a_model_at_its_own_address_gets_no_key(endpoint, run, api, monkeypatch):
    for name in ("API_KEY", "AUTH_TOKEN", "ORG_ID", "ADMIN_KEY"):
        monkeypatch.setenv(f"{api.upper()}_{name}", KEY)
    monkeypatch.setenv(f"{api.upper()}_CUSTOM_HEADERS", f"x-gateway: {KEY}")
    server = endpoint()
    run(server.model(api), trials=1)
    assert KEY not in json.dumps(dict(server.seen[0]["headers"]))


def test_a_server_that_ignores_temperature_is_noticed(endpoint, run, caplog):
    with caplog.at_level(logging.WARNING):
        run(endpoint().model(), temperatures=[0.5, 1], trials=35)
        assert not caplog.text
        run(endpoint(says("openai", "- A")).model(), out="same", temperatures=[0.5, 1], trials=35)
    assert "may ignore temperature" in caplog.text


@pytest.mark.parametrize(("limit", "seconds"), [({"rpm": 1200}, 0.85), ({"tpm": 36_000}, 0.6)])
def test_a_given_limit_is_obeyed(endpoint, run, limit, seconds):
    server = endpoint()
    started = time.monotonic()
    run(server.model(**limit), trials=20)
    assert server.seen[-1]["time"] - started >= seconds


def test_concurrency_is_a_ceiling(endpoint, run):
    flying = [0]

    async def script(number, request):
        flying.append(flying[-1] + 1)
        await anyio.sleep(0.02)
        flying.append(flying[-1] - 1)

    run(endpoint(script).model(concurrency=7), trials=60)
    assert 1 < max(flying) <= 7


@pytest.mark.parametrize("limit", [{"rpm": 3000}, {"tpm": 90_000}])
def test_a_limit_in_the_headers_is_learned(endpoint, run, api, limit):
    server = endpoint(**limit)
    run(server.model(api), trials=90)
    assert server.statuses == {200: 90}


PRICE = {"input": 100, "output": 100}


def test_a_budget_counts_calls_in_flight_and_the_run_resumes(endpoint, run, tmp_path):
    server = endpoint(latency=0.02)
    with pytest.raises(Stopped, match=r"budget of \$0.4 is reached"):
        run(server.model(price=PRICE), trials=200, options={"budget": 0.4})
    status = listbias.status(tmp_path / "run")
    assert 0.25 < status.spend <= 0.4 and status.calls == len(server.seen)
    assert run(server.model(price=PRICE), trials=200, options={"budget": 5}).height == 200
    assert len(server.seen) == 200


def test_a_dear_run_asks_first_and_a_budget_needs_a_price(endpoint, run):
    server = endpoint()
    dear = server.model(price={"input": 1e5, "output": 0})
    with pytest.raises(InputError, match="pass --yes or --budget"):
        run(dear)
    with pytest.raises(InputError, match="needs the price"):
        run(server.model(), options={"budget": 1})
    assert not server.seen
    assert run(dear, options={"yes": True}).height == 6
    assert listbias.plan({"models": ["openai/no-such-model"], "methods": ["plain"]}).cost is None
