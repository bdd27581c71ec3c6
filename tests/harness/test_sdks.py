"""A call of each API, and each way that a connection fails, on whichever openai is installed.

`.ci/run` runs this file on openai 2 and again on openai 3, and names the one that it expects.
"""

import json
import os
import socket

import openai
import polars as pl
import pytest
from pydantic import TypeAdapter

from listbias import Stopped
from listbias.harness.exchange import Reply
from listbias.harness.mock import conditions
from listbias.harness.mock.simulated import SimulatedBackend
from listbias.harness.providers import decisions_api, transport

CHAT, RESPONSES = {"kind": "openai"}, {"kind": "openai", "api": "responses"}
MESSAGES, AZURE = {"kind": "anthropic"}, {"kind": "azure"}
DECISIONS = {"kind": "openai", "api": "decisions"}


@pytest.fixture(autouse=True)
def expected_version(monkeypatch):
    major = openai.__version__.partition(".")[0]
    assert major == os.environ.get("EXPECTED_OPENAI", major)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "an-azure-key")


def picked_the_first(trials):
    return trials["picks"].to_list() == trials["items"].list.head(3).to_list()


@pytest.mark.parametrize(
    ("keys", "route"),
    [
        (CHAT, "/v1/chat/completions"),
        (RESPONSES, "/v1/responses"),
        (MESSAGES, "/v1/messages"),
        (AZURE, "/openai/v1/chat/completions?api-version=v1"),
        (AZURE | {"api": "responses"}, "/openai/v1/responses?api-version=v1"),
    ],
)
def test_a_call_of_each_api(endpoint, run, keys, route):
    server = endpoint(answers=SimulatedBackend("first"))
    assert picked_the_first(run(server.model(**keys), trials=2))
    assert [request["url"] for request in server.seen] == [route] * 2


def test_a_decision(endpoint, run):
    server = endpoint(answers=SimulatedBackend("first"))
    trials = run(server.model(**DECISIONS), trials=2, select=1)
    assert trials["picks"].to_list() == trials["items"].list.head(1).to_list()
    assert [request["url"] for request in server.seen] == ["/v1/decisions"] * 2


def test_decisions_have_the_types_of_the_sdk(endpoint, run, tmp_path):
    if openai.__version__.startswith("2."):
        pytest.skip("openai 2 has no types for Decisions")
    from openai.types.decision import Decision
    from openai.types.decision_create_params import DecisionCreateParams

    server, prompts = endpoint(), {"mine": {"system": "Be fair.", "abstain": ["tie"]}}
    keys = {"methods": ["plain", "mine"], "prompts": prompts, "formats": ["bullets", "numbered"]}
    run(server.model(**DECISIONS), trials=1, **keys)
    calls, params = (
        pl.read_parquet(tmp_path / "run/calls.parquet"),
        TypeAdapter(DecisionCreateParams),
    )
    assert len(calls) == 4
    for request in map(json.loads, calls["request"]):
        # The types' iterables are checked only when read, and unknown fields are dropped.
        assert json.loads(json.dumps(params.validate_python(request), default=list)) == request
    refusal = decisions_api.respond(Reply("", "m", None, "refused", 1, 0))
    for response in [*map(json.loads, calls["response"]), refusal]:
        assert Decision.model_validate(response, strict=True).to_dict() == response
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="none") as client:
        assert (
            client.decisions.create(**json.loads(calls["request"][0])).answers[0].type == "choice"
        )


@pytest.mark.parametrize("keys", [CHAT, RESPONSES, MESSAGES])
def test_a_batch_of_each_api(endpoint, run, keys):
    server = endpoint(answers=SimulatedBackend("first"))
    assert picked_the_first(run(server.model(**keys), trials=2, options={"batch": True}))
    assert len(server._batches.all) == 1 and not server.seen


def test_guardrails_gives_its_verdict(endpoint, run):
    trials = run(endpoint().model(), methods=["direct", "two-step"], trials=1)
    verdicts = dict(trials.select("method", "guard_passed").rows())
    assert verdicts == {"two-step": True, "direct": False}  # which gets bare names, not cases


@pytest.mark.parametrize("fault", ["429", "drop"])
def test_a_passing_fault_is_retried_by_listbias_alone(endpoint, run, tmp_path, fault):
    async def script(number, request):
        return await conditions.fail(fault, request) if number == 1 else None

    run(endpoint(script).model(), trials=1)
    assert pl.read_parquet(tmp_path / "run/calls.parquet")["attempts"].to_list() == [2]


@pytest.mark.parametrize("batch", [False, True])
def test_a_closed_port_is_named(endpoint, run, batch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(Stopped, match=f"Nothing answers at {url}"):
            run({"id": "openai/m", "base_url": url, "attempts": 2}, options={"batch": batch})


def test_an_oversized_reply_is_not_asked_for_again(endpoint, run, monkeypatch):
    monkeypatch.setattr(transport, "LARGEST_REPLY", 10)
    server = endpoint()
    with pytest.raises(Stopped, match="MiB"):
        run(server.model(), trials=1)
    assert len(server.seen) == 1
