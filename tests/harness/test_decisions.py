"""OpenAI's Decisions API, against imitations on loopback. `test_sdks.py` checks their types."""

import json
from collections import Counter
from dataclasses import replace

import httpx2
import polars as pl
import pytest
from aiohttp import web

import listbias
from listbias import InputError
from listbias.harness.design.models import Model
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Reply
from listbias.harness.mock.simulated import SimulatedBackend
from listbias.harness.providers import decisions_api
from listbias.harness.reading.answers import from_choice
from listbias.harness.running import money
from listbias.records import Item

FRUIT = ["apple", "pear", "plum", "fig"]
USAGE = {"input_tokens": 100, "output_tokens": 0}


def choices_of(request):
    return request["body"]["questions"][-1]["choices"]


def always(answer):
    async def script(number, request):
        return web.json_response({"model": "m", "answers": [answer], "usage": USAGE})

    return script


def reply_of(choice, **probabilities):
    return Reply(choice, "m", "choice", None, 1, 0, probabilities=probabilities)


def trial_of(names, select, id="t", **keys):
    return Trial(id, tuple(map(Item, names)), select, "", **keys)


def test_the_list_goes_out_as_choices_and_the_users_words_as_input(endpoint):
    server = endpoint(answers=SimulatedBackend("first"))
    items = [{"name": "billing", "description": "Invoices"}, {"name": "sales"}]
    options = {"remedy": None, "system": "You route tickets.", "prompt": "I was charged twice."}
    chosen = listbias.select(items, model=server.model(api="decisions"), **options)
    assert chosen.picks == ["billing"]
    assert [request["body"] for request in server.seen] == [
        {
            "model": "m",
            "input": [
                {"role": "system", "content": "You route tickets."},
                {"role": "user", "content": "I was charged twice."},
            ],
            "questions": [
                {
                    "type": "choice",
                    "instructions": decisions_api.INSTRUCTIONS,
                    "choices": [
                        {"value": "billing", "description": "Invoices"},
                        {"value": "sales"},
                    ],
                }
            ],
        }
    ]


def test_a_template_loses_its_list_and_a_label_stands_for_its_item(endpoint, run):
    server = endpoint(answers=SimulatedBackend("first"))
    prompts = {"mine": {"template": "Q: ${prompt}\n${items}"}}
    keys = {"methods": ["mine"], "prompts": prompts, "prompt": "Which?", "formats": ["lettered"]}
    pools = [{"name": "fruit", "items": FRUIT}]
    trials = run(server.model(api="decisions"), trials=1, select=1, lengths=4, pools=pools, **keys)
    shown, [request] = trials["items"][0].to_list(), server.seen
    assert request["body"]["input"] == [{"role": "user", "content": "Q: Which?"}]
    assert [tuple(c.values()) for c in choices_of(request)] == list(zip("ABCD", shown, strict=True))
    assert trials["picks"].to_list() == [shown[:1]]


def test_one_pick_is_the_choice_and_several_are_the_most_probable():
    reply = reply_of("b", a=0.1, b=0.45, c=0.45, d=0)
    answer = from_choice(reply, trial_of("abcd", 1))
    assert answer.picks == ["b"]
    assert answer.chances == pytest.approx({"a": 0.1, "b": 0.45, "c": 0.45, "d": 1e-4})
    ranking = from_choice(reply_of("c", a=1e-9, b=1e-7, c=1), trial_of("abcd", 4, rank=True))
    assert ranking.picks == ["c", "b", "a", "d"]


def test_ties_favour_no_place_and_no_item_and_make_no_flips():
    reply = reply_of("a", a=1, b=0, c=0, d=0)
    seconds = Counter(from_choice(reply, trial_of("abcd", 2, str(i))).picks[1] for i in range(600))
    assert all(160 < seconds[name] < 240 for name in "bcd")
    orders = ["abcd", "dcba", "cadb", "bdac"]
    rankings = {tuple(from_choice(reply, trial_of(o, 4, o, case="1")).picks) for o in orders}
    assert len(rankings) == 1


@pytest.mark.parametrize("probabilities", [None, [{"value": "A", "probability": "nan"}], [1]])
def test_a_choice_without_usable_probabilities_gives_one_pick_and_no_more(probabilities):
    answer = {"type": "choice", "choice": "A", "probabilities": probabilities}
    reply, one = decisions_api.decode({"answers": [answer]}), trial_of("ABC", 1)
    assert (from_choice(reply, one).picks, from_choice(reply, one).chances) == (["A"], None)
    assert from_choice(reply, replace(one, select=2)).outcome(one) == "unreadable"


def test_a_refusal_is_an_outcome_and_is_paid_for(endpoint, run, tmp_path):
    server = endpoint(always({"type": "refusal", "name": None}))
    trials = run(server.model(api="decisions", price={"input": 2, "output": 9}), trials=2)
    assert trials["outcome"].to_list() == ["refused"] * 2 and len(server.seen) == 2
    assert pl.read_parquet(tmp_path / "run/calls.parquet")["cost"].to_list() == [0.0002] * 2


def test_a_word_for_abstaining_is_a_last_choice(endpoint, run):
    server = endpoint(always({"type": "choice", "choice": "tie", "probabilities": []}))
    keys = {"methods": ["mine"], "prompts": {"mine": {"abstain": ["tie"]}}}
    trials = run(server.model(api="decisions"), trials=1, **keys)
    assert choices_of(server.seen[0])[5:] == [{"value": "tie"}]
    assert trials["outcome"].to_list() == ["abstained"]


def test_the_hosted_price_is_that_of_decisions():
    chat, decisions = (Model(id="openai/gpt-6-luna", api=api) for api in ("chat", "decisions"))
    assert money.price_of(decisions).output == 0 < money.price_of(chat).output
    assert money.price_of(decisions).input > 0


def test_a_run_resumes_and_replays(endpoint, run, tmp_path):
    server = endpoint()
    model = server.model(api="decisions")
    run(model, trials=3)
    trials = run(model, trials=6).sort("index")
    replayed = run(model, out="again", options={"replay": tmp_path / "run"}).sort("index")
    assert len(server.seen) == 6
    assert replayed["picks"].to_list() == trials["picks"].to_list()


def test_calibrate_removes_a_planted_bias_with_one_call_a_decision(endpoint, run):
    server = endpoint()
    trials = run(
        server.model(api="decisions"), methods=["plain", "plain+calibrate"], select=1, trials=150
    )
    first = pl.col("picks").list.first() == pl.col("items").list.first()
    rates = dict(trials.group_by("method").agg(first.mean()).rows())
    assert rates["plain"] > 0.35 and rates["plain+calibrate"] == pytest.approx(0.2, abs=0.09)
    assert len(server.seen) == 2 * 150 + 60  # and the pilot


@pytest.mark.parametrize(
    ("model", "keys", "said"),
    [
        ({}, {"methods": ["two-step"]}, "cannot run 'two-step'"),
        ({}, {"methods": ["direct"]}, "cannot run 'direct'"),
        ({}, {"methods": ["json-schema"]}, "cannot run 'json-schema'"),
        ({}, {"methods": ["tools"]}, "tools"),
        ({}, {"methods": ["plain+filter-sample"]}, "any number"),
        ({}, {"methods": ["mine"], "prompts": {"mine": {"answer": "(.)"}}}, "`answer`"),
        ({}, {"temperatures": [0]}, "no temperature"),
        ({}, {"efforts": ["low"]}, "no reasoning effort"),
        ({}, {"formats": ["bullets", "inline"]}, "no format 'inline'"),
        ({}, {"options": {"batch": True}}, "no Batch API"),
        ({}, {"lengths": [5, 1], "select": 1}, "has 1"),
        (
            {},
            {"lengths": [5, 256], "pools": [{"name": "n", "items": list(map(str, range(256)))}]},
            "has 256",
        ),
        ({"max_tokens": 9}, {}, "max_tokens"),
        ({"kind": "anthropic"}, {}, "no Decisions API"),
    ],
)
def test_what_it_cannot_do_is_refused_before_any_call(endpoint, run, model, keys, said):
    server = endpoint()
    with pytest.raises(InputError, match=said):
        run(server.model(api="decisions", **model), **keys)
    assert not server.seen


def test_check_finds_no_problem(endpoint):
    checked = listbias.check(endpoint().model(api="decisions"))
    assert not checked.problems and checked.models["openai/m"].input_tokens > 0


def test_recorded_requests_go_out_as_they_are_but_for_their_order(endpoint, tmp_path):
    choices = [{"value": True, "description": "Yes"}, {"value": False}, {"value": "unsure"}]
    questions = [
        {"type": "predicate", "instructions": "Is it urgent?"},
        {"type": "choice", "name": "refund", "instructions": "Refund it?", "choices": choices},
    ]
    bodies = [{"model": "m", "input": f"Ticket {i}", "questions": questions} for i in range(20)]
    two_lists = bodies[0] | {"questions": questions * 2}
    (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, [*bodies, two_lists])))
    server = endpoint(answers=SimulatedBackend("first"))
    audit = listbias.audit(log, server.model(), trials=120, out=tmp_path / "out", progress=False)
    assert (audit.traffic.api, audit.traffic.auditable) == ("decisions", 20)
    assert len({json.dumps(choices_of(request)) for request in server.seen}) == 6
    for request in server.seen:
        choices_of(request).sort(key=choices.index)
        assert request["body"] in bodies and request["url"] == "/v1/decisions"
    trials = pl.read_parquet(tmp_path / "out/trials.parquet")
    assert trials["picks"].to_list() == trials["items"].list.head(1).to_list()


def test_fix_runs_each_remedy_that_it_can(endpoint, tmp_path):
    model = endpoint(answers=SimulatedBackend("first")).model(api="decisions")
    remedies = ["shuffle", "filter-sample", "even"]
    fixed = listbias.fix(FRUIT, model, remedies=remedies, trials=40, out=tmp_path, progress=False)
    assert fixed.remedy and len(fixed.skipped) == 1


def test_the_proxy_records_a_request_and_votes_over_its_choices(endpoint, tmp_path):
    server, log = endpoint(answers=SimulatedBackend("first")), tmp_path / "log.jsonl"
    choices = [{"value": name} for name in FRUIT]
    question = {"type": "choice", "instructions": "Which?", "choices": choices}
    body = {"model": "m", "input": "I am hungry.", "questions": [question]}
    saved = {"remedy": "vote", "method": "recorded", "model": server.model(), "list": "choices"}
    (remedy := tmp_path / "recommendation.json").write_text(json.dumps(saved | {"format": 2}))
    with listbias.proxy(f"{server.url}/v1", record=log, remedy=remedy) as proxy:
        response = httpx2.post(f"{proxy.url}/v1/decisions", json=body, trust_env=False)
    assert response.json()["answers"][0]["choice"] in FRUIT
    assert sorted(choices_of(request)[0]["value"] for request in server.seen) == sorted(FRUIT)
    assert json.loads(log.read_text())["request"] == body


def test_a_selector_refuses_a_temperature_and_a_schema_when_it_is_made(endpoint):
    model = endpoint().model(api="decisions")
    for options, said in [
        ({"temperature": 0}, "temperature"),
        ({"method": "json-schema"}, "plain"),
    ]:
        with pytest.raises(InputError, match=said):
            listbias.Selector(model=model, **options)


def test_blend_decides_by_the_probabilities(endpoint):
    model = endpoint().model(api="decisions")
    chosen = listbias.select(FRUIT, model=model, remedy="blend", prompt="Which?", seed=0)
    assert chosen.readout == "logprobs" and chosen.picks[0] in FRUIT
