"""The axis `effort`, over real HTTP."""

import json

import polars as pl
import pytest

import listbias
from listbias import InputError, Stopped
from listbias.harness.mock.conditions import error
from listbias.inputs.requests import bodies

EFFORTS = ["high", "low", "medium"]  # neither in their own order nor in reverse
ORDERED = ["low", "medium", "high"]
TOKENS = {"low": 100, "medium": 200, "high": 400}  # that the imitations reason for


def experiment(model, **keys):
    return {"models": [model], "methods": ["plain"], "lengths": [5], "efforts": EFFORTS} | keys


@pytest.mark.parametrize(
    ("kind", "keys", "field"),
    [
        ("openai", {}, "$.reasoning_effort"),
        ("openai", {"api": "responses"}, "$.reasoning.effort"),
        ("anthropic", {}, "$.output_config.effort"),
        ("openrouter", {}, "$.reasoning.effort"),
        *((kind, {}, "$.reasoning_effort") for kind in ("gemini", "ollama", "vllm", "llamacpp")),
    ],
)
def test_each_provider_gets_its_own_field(endpoint, run, tmp_path, kind, keys, field):
    model = endpoint().model(kind, **keys)
    trials = run(model, efforts=["default", "low"], methods=["json-schema"], trials=2)
    calls = pl.read_parquet(tmp_path / "run/calls.parquet").join(trials, "trial_id")
    sent = calls.select("effort", pl.col("request").str.json_path_match(field))
    assert set(sent.rows()) == {("default", None), ("low", "low")}
    assert all(bodies.schema(json.loads(request)) for request in calls["request"])


@pytest.mark.parametrize(
    ("kind", "keys", "batch"),
    [
        ("openai", {}, False),
        ("openai", {"api": "responses"}, True),
        ("anthropic", {}, True),
        ("gemini", {}, False),
    ],
)
def test_reasoning_tokens_are_recorded_and_replayed(endpoint, run, tmp_path, kind, keys, batch):
    model, grid = endpoint(like=kind).model(kind, **keys), {"efforts": EFFORTS, "trials": 2}
    live = run(model, options={"batch": batch}, **grid)
    assert dict(live.select("effort", "reasoning_tokens").rows()) == TOKENS
    assert set(pl.read_parquet(tmp_path / "run/calls.parquet")["reasoning_tokens"]) == {
        100,
        200,
        400,
    }
    replayed = run(model, out="replayed", options={"replay": tmp_path / "run"}, **grid)
    columns = "trial_id", "effort", "picks", "reasoning_tokens"
    assert replayed.select(columns).equals(live.select(columns))


def test_adding_efforts_keeps_the_stored_trials_and_their_ids(endpoint, run, tmp_path):
    server = endpoint()
    before = run(server.model())
    wider = experiment(server.model(), efforts=["default", "low"], trials=6)
    assert listbias.plan(wider, out=tmp_path / "run").calls == 6
    after = run(server.model(), efforts=["default", "low"])
    assert after.filter(effort="default").equals(before) and len(server.seen) == 12
    assert after["trial_id"].n_unique() == 12 and after["reasoning_tokens"].is_null().all()


@pytest.mark.parametrize(
    ("kind", "params", "effort", "named"),
    [
        ("openai", {}, "hihg", "high"),
        ("anthropic", {}, "none", "xhigh"),
        ("openai", {"reasoning_effort": "low"}, "low", "params.reasoning_effort"),
        ("anthropic", {"output_config": {"effort": "max"}}, "low", "output_config.effort"),
        ("openrouter", {"reasoning": {"max_tokens": 900}}, "low", "reasoning.max_tokens"),
    ],
)
def test_a_wrong_effort_is_refused_before_any_call(endpoint, run, kind, params, effort, named):
    server = endpoint()
    with pytest.raises(InputError, match=named):
        run(server.model(kind, params=params), efforts=[effort])
    assert not server.seen


@pytest.mark.parametrize("model", ["sim/fair", "hf/some/model"])
def test_a_provider_with_no_effort_is_refused(model):
    with pytest.raises(InputError, match="efforts"):
        listbias.plan(experiment(model))


def test_an_effort_that_the_server_refuses_stops_the_model(endpoint, run):
    async def script(number, request):
        return error(400, "invalid_request_error", "This model does not support effort 'max'.")

    server = endpoint(script)
    with pytest.raises(Stopped, match="`efforts`"):
        run(server.model(), efforts=["max"], trials=100)
    assert len(server.seen) <= 4


def test_a_field_refused_at_one_effort_is_still_sent_at_another(endpoint, run):
    server = endpoint(like="openai")
    prior = {5: {"positions": [1] * 5, "objects": {}, "logprobs": True}}
    keys = {"methods": ["plain+calibrate"], "priors": prior, "efforts": ["low", "none"]}
    run(server.model(concurrency=1), **keys)
    last = {bodies.effort(one["body"]): "top_logprobs" in one["body"] for one in server.seen}
    assert last == {"low": False, "none": True}


def test_check_tries_each_effort_and_prices_its_reasoning(endpoint):
    model = endpoint(like="openai").model()
    checked = listbias.check(experiment(model, efforts=["high", "none"], temperatures=[0]))
    assert [problem.topic for problem in checked.problems] == ["temperature, effort = high"]
    usage = checked.models["openai/m"]
    assert usage.trials == 200 and 400 < usage.output_tokens / 100 < 450


def test_tables_contrasts_and_figures_are_ordered_by_level(endpoint, run, tmp_path):
    trials = run(endpoint().model(), efforts=EFFORTS)
    tables = listbias.analyze(tmp_path / "run")
    for table in (trials, tables.summary, tables.positions, tables.verdicts):
        assert table["effort"].drop_nulls().unique(maintain_order=True).to_list() == ORDERED
    pairs = tables.contrasts.filter(between="effort").select("baseline", "other")
    assert set(pairs.rows()) == {("low", "medium"), ("low", "high"), ("medium", "high")}
    figure = listbias.figure(tmp_path / "run", "rates", x="effort")
    ticks = [*figure.axes[0].get_xticklabels(), *figure.axes[0].get_yticklabels()]
    words = [tick.get_text().split()[-1] for tick in ticks if tick.get_text()]
    assert [word for word in words if word in EFFORTS] == ORDERED
