"""Every call that may have been billed is counted, at the price that was charged."""

import errno
import json

import anyio
import polars as pl
import pytest
from aiohttp import web
from genai_prices import Usage, calc_price

import listbias
from listbias import Stopped
from listbias.cli import main
from listbias.harness.mock import conditions
from listbias.harness.providers import batch_apis, faults
from listbias.runs.journal import Journal

TEN_CENTS = {"price": {"input": 0, "output": 100}, "max_tokens": 1000}
CHOICES = [{"message": {"content": "- A\n- B\n- C"}, "finish_reason": "stop"}]


def answering(body):
    async def script(count, request):
        return web.json_response(body)

    return script


async def too_late(count, request):
    await anyio.sleep(3600)


async def half_a_body(count, request):
    return await conditions.fail("half-body", request)


@pytest.mark.parametrize("script", [too_late, half_a_body])
def test_calls_that_got_no_reply_count_against_the_budget(endpoint, run, tmp_path, script):
    server = endpoint(script)
    for _ in range(2):
        with pytest.raises(Stopped, match="budget"):
            run(server.model(timeout=1, **TEN_CENTS), trials=40, options={"budget": 1.05})
    status = listbias.status(tmp_path / "run")
    assert len(server.seen) <= status.unsaved_calls == 10
    assert status.spend == pytest.approx(1)


def test_calls_that_were_turned_away_cost_nothing(endpoint, run, tmp_path):
    async def busy(count, request):
        return await conditions.fail("429", request) if count <= 3 else None

    trials = run(endpoint(busy).model(**TEN_CENTS))
    status = listbias.status(tmp_path / "run")
    assert (status.unsaved_calls, status.spend) == (0, pytest.approx(trials["cost"].sum()))


def test_a_call_is_priced_at_the_tier_that_its_reply_names(endpoint, run, tmp_path, monkeypatch):
    usage = {"prompt_tokens": 100, "completion_tokens": 1000}
    server = endpoint(answering({"choices": CHOICES, "usage": usage, "service_tier": "priority"}))
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    usual, priority = (
        float(
            calc_price(
                Usage(input_tokens=100, output_tokens=1000),
                "gpt-5.5",
                provider_id="openai",
                price_context=tier,
            ).total_price
        )
        for tier in ({}, {"service_tier": "priority"})
    )
    with pytest.raises(Stopped, match="budget"):
        run({"id": "openai/gpt-5.5", "max_tokens": 1000}, trials=100, options={"budget": 1})
    assert priority > 1.5 * usual and 0.5 < len(server.seen) * priority <= 1
    assert listbias.status(tmp_path / "run").spend == pytest.approx(len(server.seen) * priority)


def test_what_openrouter_charged_is_the_cost(endpoint, run, tmp_path):
    usage = {"prompt_tokens": 10, "completion_tokens": 10, "cost": 0.0123}
    model = endpoint(answering({"choices": CHOICES, "usage": usage})).model("openrouter")
    assert run(model | {"api_key_env": "PATH"})["cost"].to_list() == [0.0123] * 6
    replayed = run(model, out="again", options={"replay": tmp_path / "run"})
    assert replayed["cost"].sum() == 0


def test_a_filtered_reply_with_no_message_is_refused_once(endpoint, run):
    body = {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT", "index": 0}]}
    server = endpoint(answering(body))
    trials = run(server.model("gemini", api_key_env="PATH"), trials=2)
    assert (trials["outcome"].to_list(), len(server.seen)) == (["refused"] * 2, 2)


@pytest.mark.parametrize("command", ["audit", "fix"])
def test_the_plan_is_shown_before_any_call_at_an_unknown_price(endpoint, tmp_path, capsys, command):
    shown = []

    async def notes_the_screen(count, request):
        shown.append(capsys.readouterr().err if count == 1 else "")

    server, items = endpoint(notes_the_screen), list("abcd")
    cases = [{"prompt": f"Case {n}", "items": items, "correct": "a"} for n in range(12)]
    (file := tmp_path / "cases.json").write_text(json.dumps(cases))
    flags = f"--model openai/m --base-url {server.url}/v1 --trials 16"
    remedies = ["--remedies", "vote,notice"] if command == "fix" else []
    assert (
        main([command, str(file), *flags.split(), *remedies, "--out", str(tmp_path / "run")]) == 0
    )
    calls, sent, got = (int(word) for word in shown[0].replace(",", "").split() if word.isdigit())
    assert len(server.seen) <= calls <= 3 * len(server.seen) and sent > got > calls


def test_a_waiting_batch_is_spent_and_not_planned_again(endpoint, run, tmp_path, monkeypatch, api):
    async def line_goes_dead(self, batch_id):
        raise faults.Fatal("The line went dead")

    batches = batch_apis.OpenAIBatches if api == "openai" else batch_apis.AnthropicBatches
    monkeypatch.setattr(batches, "results", line_goes_dead)
    with pytest.raises(Stopped):
        run(endpoint().model(api, **TEN_CENTS), options={"batch": True})
    plan, status = listbias.plan(tmp_path / "run"), listbias.status(tmp_path / "run")
    assert (plan.calls, plan.waiting, plan.cost) == (0, 6, 0)
    assert (status.state, status.waiting_calls) == ("waiting", 6)
    assert status.spend == pytest.approx(6 * 0.05)


@pytest.mark.parametrize("failures", [1, 2, 8])
def test_a_failed_write_leaves_no_trial_without_its_calls(
    endpoint, run, tmp_path, monkeypatch, failures
):
    written, usual = [], Journal.append

    def append(self, row):
        if self.path.name == "calls.jsonl":
            written.append(row)
            if 10 <= len(written) < 10 + failures:
                raise OSError(errno.EIO, "Input/output error")
        usual(self, row)

    monkeypatch.setattr(Journal, "append", append)
    model = endpoint(latency=0.01).model()
    with pytest.raises(Stopped, match="Input/output error"):
        run(model, trials=60)
    monkeypatch.setattr(Journal, "append", usual)
    trials = run(model, trials=60)
    assert trials.height == pl.read_parquet(tmp_path / "run/calls.parquet").height == 60
    again = run(model, out="again", trials=60, options={"replay": tmp_path / "run"})
    assert again["picks"].equals(trials["picks"])
