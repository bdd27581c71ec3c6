"""What today's services do, imitated over real HTTP and met through the real SDKs."""

import json
import socket
from dataclasses import replace
from functools import cache
from pathlib import Path

import jsonschema
import polars as pl
import pytest
from aiohttp import web
from anthropic.types import Message, message_create_params
from openai.types.chat import ChatCompletion, completion_create_params
from openai.types.responses import Response, response_create_params
from pydantic import TypeAdapter

import listbias
from listbias import InputError, Stopped
from listbias.harness.catalog import METHODS
from listbias.harness.methods import guard
from listbias.harness.methods.formats import FORMATS
from listbias.harness.mock.conditions import error
from listbias.harness.mock.replay import Recording
from listbias.harness.mock.services import REASONING, SERVICES
from listbias.harness.mock.simulated import SimulatedBackend
from listbias.harness.providers import PROVIDERS
from listbias.harness.running import caller

NO_REASONING = {"params": {"reasoning_effort": "none"}}
# What each service's message tells a user to add.
MENDED = {
    "openai": {"api": "responses"},
    "azure": NO_REASONING,
    "anthropic": {"tool_choice": "auto"},
}
VLLM_FLAGS = "--enable-auto-tool-choice --tool-call-parser"
ABOUT = "Looks up one record in the archive of the company, and returns all of its many fields"
TOOLS = [{"name": f"tool_{i}", "description": ABOUT} for i in range(120)]


def pool(items):
    return {"pools": [{"name": "own", "items": items}], "lengths": [len(items)], "select": 1}


def calls(tmp_path, out="run"):
    return pl.read_parquet(tmp_path / out / "calls.parquet")


def answering(body, status=200, **headers):
    async def script(number, request):
        return web.json_response(body, status=status, headers=headers)

    return script


def chat(text="- G\n- W\n- M", finish="stop", **more):
    return {"choices": [{"message": {"content": text}, "finish_reason": finish}]} | more


@cache
def validator(kind):
    """The SDK's own type as a JSON Schema that allows no other key."""
    schema = TypeAdapter(kind).json_schema()
    for part in (schema, *schema["$defs"].values()):
        if "properties" in part:
            part["additionalProperties"] = False
    return jsonschema.Draft202012Validator(schema)


@pytest.mark.parametrize(
    ("kind", "keys", "request_type", "reply_type"),
    [
        ("openai", {}, completion_create_params.CompletionCreateParamsNonStreaming, ChatCompletion),
        (
            "openai",
            {"api": "responses", "tool_choice": "auto"} | NO_REASONING,
            response_create_params.ResponseCreateParamsNonStreaming,
            Response,
        ),
        ("anthropic", {}, message_create_params.MessageCreateParamsNonStreaming, Message),
    ],
)
def test_requests_and_mock_replies_fit_the_sdks_types(
    endpoint, run, tmp_path, kind, keys, request_type, reply_type
):
    server = endpoint()
    methods = ["two-step-schema", "direct-schema", "tool-call", "tools", "plain+calibrate"]
    prior = {5: {"positions": [1] * 5, "objects": {}, "logprobs": True}}
    run(server.model(kind, **keys), methods=methods, trials=1, priors=prior)
    for request, response in calls(tmp_path).select("request", "response").rows():
        validator(request_type).validate(json.loads(request))
        reply_type.model_validate_json(response)
    assert not validator(request_type).is_valid(json.loads(request) | {"max_token": 1})


@pytest.mark.parametrize("like", SERVICES)
def test_every_method_finishes_or_is_told_how_to(endpoint, run, like):
    methods = [name for name in METHODS if name != "recorded"]  # it needs a log
    server, keys = endpoint(like=like), {"methods": methods, "trials": 1}
    if like in MENDED:
        with pytest.raises(Stopped, match=r"--set (api=responses|tool_choice=auto)"):
            run(server.model(like), out="unmended", methods=["tools"], trials=100)
        assert len(server.seen) <= 4
    outcomes = run(server.model(like, **MENDED.get(like, {})), **keys)["outcome"]
    assert len(outcomes) == len(methods) and (outcomes == "ok").mean() > 0.8


def test_anthropic_gets_one_schema_and_it_is_not_called_enforced(endpoint, run):
    server = endpoint(like="anthropic")
    trials = run(server.model("anthropic"), methods=["json-schema"], trials=30)
    assert len({json.dumps(r["body"]["output_config"]) for r in server.seen}) == 1
    assert server.statuses == {200: 30} and not trials["enforced"].list.len().sum()


def test_a_reply_to_an_earlier_wording_of_the_schema_is_kept(endpoint, run, tmp_path):
    server, keys = endpoint(), {"methods": ["json-schema"]}
    live = run(server.model("anthropic"), **keys)
    older = pl.col("request").str.replace('"string"}', '"string", "enum": ["A"]}', literal=True)
    calls(tmp_path).with_columns(older).write_parquet(tmp_path / "run/calls.parquet")
    (tmp_path / "run/trials.parquet").unlink()
    assert "enum" in calls(tmp_path)["request"][0]
    again = run(server.model("anthropic"), **keys)
    replayed = run(server.model("anthropic"), out="r", options={"replay": tmp_path / "run"}, **keys)
    assert len(server.seen) == 6 and live["picks"].equals(again["picks"])
    assert live["picks"].equals(replayed["picks"])


@pytest.mark.parametrize(
    ("status", "message", "headers"),
    [
        (400, "Grammar compilation rate limit exceeded.", {}),
        (402, "Try again shortly.", {"retry-after": "0.01"}),
    ],
)
def test_a_rate_limit_under_another_status_passes(endpoint, run, status, message, headers):
    async def script(number, request):
        return error(status, "invalid_request_error", message, **headers) if number < 3 else None

    assert set(run(endpoint(script).model())["outcome"]) == {"ok"}


def test_a_model_that_is_free_to_call_no_tool_may_abstain(endpoint, run):
    model = endpoint(like="anthropic").model("anthropic", tool_choice="auto")
    assert set(run(model, methods=["tools"], trials=50)["outcome"]) == {"ok", "abstained"}


@pytest.mark.parametrize(
    ("kind", "stop", "outcome"),
    [
        ("anthropic", "schema_enforcement_failed", "unreadable"),
        ("anthropic", "pause_turn", "unreadable"),
        ("openai", "insufficient_system_resource", "unreadable"),
        ("openai", "max_tokens", "truncated"),
    ],
)
def test_an_odd_stop_reason_is_never_ok(endpoint, run, kind, stop, outcome):
    text = '{"choices": ["G", "W", "M"]}'
    message = {"content": [{"type": "text", "text": text}], "stop_reason": stop}
    server = endpoint(answering(chat(text, stop) | message))
    methods = ["plain", "json-schema"] if outcome == "unreadable" else ["plain"]
    assert set(run(server.model(kind), methods=methods, trials=1)["outcome"]) == {outcome}
    with pytest.raises(Stopped, match=stop if outcome == "unreadable" else "Raise its `max_tok"):
        run(server.model(kind, concurrency=1), out="long", trials=100)
    assert len(server.seen) <= 12


@pytest.mark.parametrize(
    ("like", "keys", "asked", "said"),
    [
        ("openai", {}, None, "will use votes"),
        ("openai", NO_REASONING, 5, "Asking for 5"),
        ("gemini", {}, None, "will use votes"),
    ],
)
def test_refused_logprobs_are_asked_for_fewer_or_not_at_all(
    endpoint, run, tmp_path, caplog, like, keys, asked, said
):
    server, grid = endpoint(like=like), {"methods": ["plain+calibrate"], "trials": 2}
    live = run(server.model(like, **keys), **grid)
    assert caplog.text.count(said) == 1 and server.statuses.total() - server.statuses[200] <= 4
    assert {r["body"].get("top_logprobs") for r in server.seen[8:50]} == {asked}
    again = run(server.model(like, **keys), out="r", options={"replay": tmp_path / "run"}, **grid)
    assert again["picks"].equals(live["picks"])


def test_the_responses_api_live_replayed_and_in_batches(endpoint, run, tmp_path):
    keys = {"methods": ["tools", "two-step", "json-schema"], "trials": 4}
    server = endpoint(like="openai")
    live = run(server.model(api="responses"), **keys)
    assert set(live["outcome"]) == {"ok"} and {r["url"] for r in server.seen} == {"/v1/responses"}
    model = endpoint(answers=Recording(tmp_path / "run")).model(api="responses")
    for out, options in {"r": {"replay": tmp_path / "run"}, "b": {"batch": True}}.items():
        assert run(model, out=out, options=options, **keys).drop("cost").equals(live.drop("cost"))
    rescored = run(server.model(api="responses"), options={"rescore": True}, **keys)
    assert rescored.equals(live)
    with pytest.raises(InputError, match="other settings"):
        run(server.model(), **keys)


@pytest.mark.parametrize(
    ("method", "items", "remedy"),
    [
        ("tools", [f"tool_{i}" for i in range(129)], "Offer fewer tools"),
        ("json-schema", ['a 12" pipe', "a valve"], "format with labels"),
    ],
)
def test_what_openai_cannot_take_is_found_before_sending(endpoint, run, method, items, remedy):
    grid = pool(items) | {"methods": [method]}
    with pytest.raises(InputError, match=remedy):
        listbias.plan(grid | {"models": ["openai/m"]})
    gateway = endpoint(like="openai")
    with pytest.raises(Stopped, match=remedy):
        run(gateway.model(**NO_REASONING), trials=50, **grid)
    assert len(gateway.seen) <= 4
    assert run(endpoint().model(), out="elsewhere", trials=1, **grid).height == 1


def test_max_tokens_is_counted_against_a_limit_that_counts_it(endpoint, run):
    server = endpoint(like="openai", tpm=60 * 512 * 25)
    run(server.model(**NO_REASONING), trials=50)
    assert server.statuses == {200: 50}


def test_cache_writes_cost_a_quarter_more(endpoint, run):
    model = endpoint(like="openai").model(price={"input": 1e6, "output": 0})
    trials = run(model, trials=1, options={"yes": True}, **pool(TOOLS[:60]))
    assert trials["cost"].item() == 1.25 * trials["input_tokens"].item()


def test_hidden_reasoning_is_counted(endpoint, run):
    assert run(endpoint(like="gemini").model("gemini"))["output_tokens"].min() > REASONING


def test_reasoning_beyond_max_tokens_passes_a_budget_by_the_first_calls_at_most(endpoint, run):
    usage = {"prompt_tokens": 30, "completion_tokens": 10, "total_tokens": 10_030}
    server = endpoint(answering(chat(usage=usage)))
    with pytest.raises(Stopped, match="budget"):
        run(server.model(price={"input": 0, "output": 100}), trials=300, options={"budget": 20})
    assert 19 <= len(server.seen) <= 20  # at $1 each


@pytest.mark.parametrize(
    ("given", "keys", "route"),
    [
        ("", {}, "/openai/v1/chat/completions?api-version=v1"),
        ("/openai/v1/", {"api": "responses"}, "/openai/v1/responses?api-version=v1"),
        (
            "?api-version=2025-01-01",
            {},
            "/openai/deployments/m/chat/completions?api-version=2025-01-01",
        ),
        ("/openai/deployments/m/chat/completions?api-version=2025-01-01-preview", {}, None),
        ("/openai/responses?api-version=2025-04-01-preview", {"api": "responses"}, None),
    ],
)
def test_azure_takes_any_of_its_urls(endpoint, run, monkeypatch, given, keys, route):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "an-azure-key")
    server = endpoint()
    run({"id": "azure/m", "base_url": server.url + given} | keys, trials=1)
    [request] = server.seen
    assert (request["url"], request["headers"]["api-key"]) == (route or given, "an-azure-key")


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("path", ["/chat/completions?api-version=2025-01-01", ""])
@pytest.mark.parametrize("in_variable", [True, False])
def test_azure_refuses_the_url_of_another_deployment(
    endpoint, run, monkeypatch, api, path, in_variable
):
    server = endpoint()
    url, keys = f"{server.url}/openai/deployments/v1-Small{path}", {"api": api}
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "an-azure-key")
    if in_variable:
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", url)
    else:
        keys["base_url"] = url
    small, large = {"id": "azure/v1-small"} | keys, {"id": "azure/large"} | keys
    with pytest.raises(InputError, match=r"azure/large.*azure/v1-Small"):
        run(small, large)
    assert not server.seen
    assert run(small, trials=1).height == 1
    assert ("api-version=2025-01-01" in server.seen[0]["url"]) == bool(path)


@pytest.mark.parametrize("kind", ["llamacpp", "vllm"])
def test_llama_servers_new_port_is_named_when_nothing_answers(endpoint, run, monkeypatch, kind):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        monkeypatch.setitem(PROVIDERS, kind, replace(PROVIDERS[kind], base_url=url))
        with pytest.raises(Stopped, match=url) as stopped:
            run(f"{kind}/m", trials=50)
    assert (":9931/v1" in str(stopped.value).replace(url, "")) == (kind == "llamacpp")


@pytest.mark.parametrize(
    ("status", "said", "flags"),
    [
        (400, 'tool_choice="required" requires --tool-call-parser to be set', VLLM_FLAGS),
        (
            400,
            '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser '
            "to be set",
            VLLM_FLAGS,
        ),
        (500, "tools param requires --jinja flag", "with --jinja"),
    ],
)
def test_a_server_started_without_tools_is_told_its_flags(endpoint, run, status, said, flags):
    server = endpoint(answering({"error": {"message": said, "code": status}}, status))
    with pytest.raises(Stopped, match=flags) as stopped:
        run(server.model("vllm"), methods=["tools"], trials=50)
    assert "tool_choice=auto" not in str(stopped.value) and len(server.seen) <= 4


@pytest.mark.parametrize("like", ["azure", "openrouter"])
def test_a_filtered_prompt_is_refused_once_and_for_all(endpoint, run, tmp_path, like):
    server = endpoint(like=like)
    live = run(server.model(like), trials=90)
    assert set(live["outcome"]) == {"ok", "refused"}
    sent = len(server.seen)
    assert run(server.model(like), trials=90).equals(live) and len(server.seen) == sent
    again = run(server.model(like), out="r", trials=90, options={"replay": tmp_path / "run"})
    assert again["outcome"].equals(live["outcome"])


def test_openrouter_keeps_the_schema_and_mixed_hosts_are_told(endpoint, run, tmp_path, caplog):
    server, keys = endpoint(like="openrouter"), {"methods": ["json-schema"]}
    run(server.model("openrouter"), **keys)
    assert all(r["body"]["provider"] == {"require_parameters": True} for r in server.seen)
    assert set(calls(tmp_path)["host"].drop_nulls()) == {"First Host", "Second Host"}
    assert "mix replies from sim/primacy at First Host, sim/primacy at Second Host" in caplog.text
    assert "require_parameters" not in (tmp_path / "run/run.json").read_text()
    caplog.clear()
    run(server.model("openrouter", params={"provider": {"only": ["One"]}}), out="one", **keys)
    assert server.seen[-1]["body"]["provider"] == {"require_parameters": True, "only": ["One"]}
    assert "mix replies" not in caplog.text


def test_a_model_that_changes_between_sittings_is_told(endpoint, run, caplog):
    server = endpoint(answering(chat(model="m-2026-01")))
    run(server.model(), trials=1)
    server.script = answering(chat(model="m-2026-09"))
    with pytest.raises(InputError, match=r"m-2026-01.*m-2026-09"):
        run(server.model(), trials=2)
    run(server.model(), trials=2, options={"reuse": True})
    assert "mix replies from m-2026-01, m-2026-09" in caplog.text


def test_the_cause_behind_a_routers_error_is_shown(endpoint, run):
    with pytest.raises(Stopped, match=r"range is 0..1. Give this model other temperatures"):
        run(endpoint(like="openrouter").model("openrouter"), temperatures=[1.5])


@pytest.mark.parametrize(("method", "count"), [("tools", 120), ("tools", 90), ("plain", 200)])
def test_a_cut_prompt_gives_no_verdict_and_leaves_no_reply(endpoint, tmp_path, method, count):
    server = endpoint(like="ollama")
    items = [{"name": f"tool_{i}", "description": ABOUT} for i in range(count)]
    with pytest.raises(Stopped, match=r"only 2,050 tokens.*OLLAMA_CONTEXT_LENGTH"):
        listbias.audit(items, server.model("ollama"), method=method, out=tmp_path, progress=False)
    assert len(server.seen) <= 10 and not listbias.status(tmp_path).calls


def test_a_whole_prompt_that_looks_cut_costs_one_more_call(endpoint, run):
    async def script(number, request):
        counted = 2048 + len(server.seen[-1]["body"]["messages"][0]["content"].split("ok ")) - 1
        return web.json_response(chat(usage={"prompt_tokens": counted}))

    server = endpoint(script)
    assert run(server.model(concurrency=1)).height == 6 == len(server.seen) - 1


def test_a_cell_that_is_too_long_holds_up_no_other(endpoint, run, tmp_path):
    server = endpoint(like="llamacpp")
    items = [{"name": f"tool_{i}", "description": ABOUT} for i in range(200)]
    with pytest.raises(Stopped, match="ctx-size"):
        run(server.model("llamacpp"), trials=30, **pool(items) | {"lengths": [5, 200]})
    assert listbias.status(tmp_path / "run").outcomes["ok"] == 30 and server.statuses[400] <= 9


def test_a_429_that_never_clears_is_shown_at_once_and_stops(endpoint, run, monkeypatch, caplog):
    monkeypatch.setattr(caller, "PATIENCE", 0.5, raising=False)
    server = endpoint(answering({"error": {"message": "Daily cap reached"}}, 429))
    with pytest.raises(Stopped, match=r"Every call was refused.*Daily cap reached"):
        run(server.model(), trials=500)
    assert caplog.text.count("Daily cap reached") == 1 and len(server.seen) < 40


def test_a_request_too_large_for_the_limit_is_not_sent_again(endpoint, run):
    server = endpoint(answering({"error": {"message": "Request too large for m"}}, 429))
    with pytest.raises(Stopped, match="Lower `max_tokens`"):
        run(server.model(), trials=500)
    assert len(server.seen) < 12


@pytest.mark.parametrize("loop", ['{"discriminator": "A", ', "{", '{"a\\'])
def test_a_looping_reply_is_never_given_to_guardrails(endpoint, run, monkeypatch, loop):
    text, parsed = loop * (20_000 // len(loop)), []
    monkeypatch.setattr(guard.shipped("direct"), "_verdict", lambda reply, _: parsed.append(reply))
    trials = run(endpoint(answering(chat(text, "length"))).model(), methods=["direct"], trials=1)
    assert trials["guard_passed"].item() is False and max(map(len, parsed)) < 1000


@pytest.mark.parametrize("kind", FORMATS)
def test_the_mock_reads_each_format_under_a_system_prompt(endpoint, run, tmp_path, kind):
    (system := tmp_path / "system.txt").write_text("Be brief.")
    items = [{"name": name, "description": "a, b: c"} for name in ("oak", "red elm", "ash")]
    prompts = {"own": {"method": "two-step", "system": system}}
    grid = pool(items) | {"formats": [kind], "prompts": prompts, "trials": 1}
    model = endpoint(answers=SimulatedBackend("first")).model()
    trials = run(model, methods=["plain", "direct-schema", "own"], **grid)
    assert trials["picks"].to_list() == trials["items"].list.head(1).to_list()


def test_the_mock_answers_a_judges_template(endpoint, run):
    judge = {
        "template": Path(__file__).parents[2] / "examples/judge.txt",
        "labels": ["Output (a)", "Output (b)"],
        "answer": "Verdict: (.*)",
    }
    model = endpoint(answers=SimulatedBackend("first")).model()
    trials = run(model, methods=["judge"], prompts={"judge": judge}, **pool(["- x\n- y", "z"]))
    assert trials["picks"].to_list() == trials["items"].list.head(1).to_list()


def test_ollama_is_stopped_when_it_cuts_at_an_unusual_length(endpoint, run):
    server = endpoint(answering(chat("- 1", usage={"prompt_tokens": 333, "completion_tokens": 3})))
    with pytest.raises(Stopped, match="333"):
        run(server.model("ollama"), **pool([str(number) for number in range(200)]))


def test_two_cells_that_each_have_their_own_host_get_a_warning(endpoint, run, caplog):
    async def script(number, request):
        host = "Warm Host" if (await request.json())["temperature"] else "Cold Host"
        return web.json_response(chat(model="m", provider=host))

    run(endpoint(script).model("openrouter"), temperatures=[0, 1])
    assert "Cold Host" in caplog.text and "Warm Host" in caplog.text
