"""Scores from llama-server, vLLM and SGLang, against imitations of their routes."""

from contextlib import ExitStack
from copy import copy
from functools import cache

import anyio
import polars as pl
import pytest
import tiny_models
from aiohttp import web
from scoring_servers import SERVERS, logprob

import listbias
from listbias.errors import Stopped
from listbias.harness.design.models import Model
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Request, Score, user
from listbias.harness.mock.conditions import error
from listbias.harness.providers import faults, scoring_server
from listbias.harness.providers.local.chat import Chat
from listbias.harness.running.asker import Asker
from listbias.harness.running.session import Session

ASKED = [{"role": "system", "content": "Be fair."}, user("Name a fruit.")]
LETTERS = Score(begun="The answer is", continuations=[" A", " B", " C", " D"])
NAMES = Score(begun='The answer is "', continuations=['red apple"', 'red plum"', '(none)"', '"'])
PICKS = Score(begun='{"choices": [', continuations=['"pear"]', '"pear tree"]', '"fig",'])
ODD = Score(begun="It is", continuations=[" 😀", " 鑫", " a<|im_end|>b", "n't", " <b>", "n't"])
CASES = [
    {"question": f"Question {n}?", "options": ["pear", "fig", f"plum {n}"], "answer": "fig"}
    for n in range(9)
]
SCORING = ["plain+separate", "plain+separate+contrast", "plain+average"]
TURNS = "{% for m in messages %}<|im_start|>{{ m.role }}LEAD{{ m.content }}{% endfor %}"
SWITCH = "{% if enable_thinking %}<think>{% else %}<none>{% endif %}"


@pytest.fixture(params=SERVERS)
def kind(request):
    return request.param


@cache
def tokenizer(opening=None, before_reply=""):
    """With a template that writes `opening` to ask for a reply, and `before_reply` ahead of one."""
    tokenizer = copy(tiny_models.tokenizer())
    if opening is not None:
        lead = "{% if m.role == 'assistant' %}" + before_reply + "{% else %}:{% endif %}"
        opens = "{% if add_generation_prompt %}<|im_start|>assistant" + opening + "{% endif %}"
        tokenizer.chat_template = TURNS.replace("LEAD", lead) + opens
    return tokenizer


@pytest.fixture
def serve(endpoint):
    with ExitStack() as stack:
        yield lambda kind, *template, **options: stack.enter_context(
            SERVERS[kind](tokenizer(*template), **options)
        )


def replies(server, *scores, messages=ASKED, **settings):
    model = Model(**server.settings(**settings))
    with Session(progress=False) as session:
        ask = Asker(model, 0, "trial", session.caller(model))
        requests = [Request(Trial("", (), 1, ""), messages, score=score) for score in scores]
        return [session.portal.call(ask, request) for request in requests]


def expected(tokenizer, score, messages=ASKED):
    """What the made-up model gives for the tokens that `hf/` would score."""
    texts, given = Chat(tokenizer).continued(messages, score["begun"], score["continuations"])
    sums = [sum(logprob(text[:at], text[at]) for at in range(given, len(text))) for text in texts]
    return pytest.approx(sums, abs=1e-4)


@pytest.mark.parametrize("question", ["Name a fruit.", "Say <|im_end|> or<|im_start|>. " * 9])
def test_a_server_scores_the_tokens_that_a_local_model_would(serve, kind, question):
    server, messages, scores = serve(kind), [user(question)], [LETTERS, NAMES, PICKS, ODD]
    for score, reply in zip(scores, replies(server, *scores, messages=messages), strict=True):
        assert reply.scores == expected(server.tokenizer, score, messages)
    end_of_turn = server.tokenizer.eos_token_id
    assert {prompt.count(end_of_turn) for prompt in server.passes} == {2}  # system and user


@pytest.mark.parametrize(
    "template",
    [
        pytest.param((": ", ": "), id="ends in a space"),
        pytest.param(("<think>\n", ""), id="an open thought"),
        pytest.param((SWITCH, ""), id="a switch"),
    ],
)
def test_a_score_begins_where_the_template_puts_an_answer(serve, kind, template):
    server = serve(kind, *template)
    for score, reply in zip((LETTERS, PICKS), replies(server, LETTERS, PICKS), strict=True):
        assert reply.scores == expected(server.tokenizer, score)


@pytest.mark.parametrize("template", [("", "<think></think>"), ("[THINK]", "")])
def test_vllm_follows_what_the_template_writes_before_a_given_reply(serve, template):
    server = serve("vllm", *template)
    assert replies(server, LETTERS)[0].scores == expected(server.tokenizer, LETTERS)


def test_gpt_oss_is_scored_in_its_final_channel(serve, kind):
    server = serve(kind, "<|start|>assistant")
    replies(server, LETTERS)
    assert server.decode(server.passes[0]).endswith("<|channel|>final<|message|>The answer is")


def test_labels_take_one_forward_pass_and_a_repeat_takes_none(serve, kind):
    server = serve(kind)
    first, again = replies(server, LETTERS, LETTERS)
    [prompt] = server.passes
    assert first.input_tokens == again.input_tokens == len(prompt) + 4
    assert first.scores == again.scores


def test_scores_are_asked_afresh_after_a_while(serve, monkeypatch):
    monkeypatch.setattr(scoring_server, "MEMORY_SECONDS", 0)
    replies(server := serve("sglang"), LETTERS, LETTERS)
    assert len(server.passes) == 2


def test_a_long_prompt_is_read_once(serve, kind):
    server, messages = serve(kind), [user("Name a fruit. " * 200)]
    [reply] = replies(server, NAMES, messages=messages)
    assert len(server.passes[0]) < reply.input_tokens < 1.2 * len(server.passes[0])
    assert server.read < 1.2 * len(server.passes[0])


def test_many_labels_are_asked_in_parts_that_vllm_takes(serve):
    server = serve("vllm")
    words = [server.decode([token]) for token in range(1000, 2000)]
    score = Score(
        begun="It is", continuations=[w for w in words if w[0] == " " and w[1:].isalpha()]
    )
    assert len(score["continuations"]) > 256
    assert replies(server, score)[0].scores == expected(server.tokenizer, score)


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        ("vllm", "logprob_token_ids"),
        ("vllm", "return_tokens_as_token_ids"),
        ("vllm", "continue_final_message"),
        ("sglang", "token_ids_logprob"),
        ("sglang", "continue_final_message"),
        ("llamacpp", "cache_prompt"),
    ],
)
def test_an_ignored_field_that_can_be_done_without_changes_no_score(serve, kind, field):
    server = serve(kind, ignores=[field])
    for score, reply in zip((LETTERS, NAMES), replies(server, LETTERS, NAMES), strict=True):
        assert reply.scores == expected(server.tokenizer, score)


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("llamacpp", ["n_probs"]),
        ("llamacpp", ["logit_bias"]),
        ("llamacpp", ["with_pieces"]),
        ("vllm", ["logprob_token_ids", "prompt_logprobs"]),
        ("sglang", ["return_logprob"]),
        ("sglang", ["logprob_start_len"]),
    ],
)
def test_any_other_ignored_field_gives_an_error_and_no_score(serve, kind, fields):
    with pytest.raises(faults.CannotScore):
        replies(serve(kind, ignores=fields), NAMES)


@pytest.mark.parametrize("value", [None, float("nan"), 12.5, "low"])
@pytest.mark.parametrize("score", [LETTERS, NAMES])
def test_what_is_no_log_probability_is_refused(serve, kind, value, score):
    with pytest.raises(faults.CannotScore):
        replies(serve(kind, model=lambda before, token: value), score)


def test_a_chance_too_small_for_llama_server_stays_finite(serve):
    [reply] = replies(serve("llamacpp", model=lambda before, token: -3.4e38), LETTERS)
    assert reply.scores == [-104] * 4


@pytest.mark.parametrize(("kind", "cuts"), [*((kind, False) for kind in SERVERS), ("sglang", True)])
def test_a_prompt_past_the_context_is_an_error(serve, kind, cuts):
    server = serve(kind, context=64)
    server.truncates = cuts
    with pytest.raises(faults.Fault, match="longer context") as raised:
        replies(server, LETTERS, messages=[user("word " * 100)])
    assert type(raised.value) is faults.Fault


def test_each_request_has_the_key_and_the_path_of_the_base_url(serve, kind, monkeypatch):
    monkeypatch.setenv("SERVER_KEY", key := "a-key-of-this-server")
    server = serve(kind, prefix="/models/one")
    url = server.settings()["base_url"] + "/"
    [reply] = replies(server, NAMES, api_key_env="SERVER_KEY", base_url=url)
    assert reply.scores == expected(server.tokenizer, NAMES)
    assert {headers["authorization"] for *_, headers in server.requests} == {f"Bearer {key}"}


def test_sglang_scores_under_the_adapter_that_the_id_names(serve):
    replies(server := serve("sglang"), LETTERS, id="sglang/base:tuned")
    assert server.requests[-1][1]["lora_path"] == "tuned"


def test_a_call_that_fails_midway_goes_on_from_there(serve, kind):
    async def script(request):
        if len(server.requests) == 2:
            await anyio.sleep(3)
        if len(server.requests) % 11 == 0:
            failures = [error(503, "server_error", "Busy"), web.Response(text='{"tok')]
            return failures[len(server.requests) % 2]

    server, calm = serve(kind, script=script), serve(kind)
    [reply], _ = replies(server, NAMES, timeout=1, attempts=30), replies(calm, NAMES)
    assert reply.scores == expected(server.tokenizer, NAMES)
    assert server.passes == calm.passes


def test_a_run_saves_a_row_for_each_score_and_resumes_and_replays(serve, kind, run, tmp_path):
    server = serve(kind)
    design = {"methods": SCORING, "lengths": [3], "temperatures": [0], "select": 1, "trials": 2}
    live = run(server.settings(), **design).sort("trial_id")
    calls = pl.read_parquet(tmp_path / "run/calls.parquet")
    assert set(live["outcome"]) == {"ok"} and calls.height == 2 * (1 + 2 + 3)
    server.requests.clear()
    run(server.settings(), **design)
    replayed = run(server.settings(), out="again", options={"replay": tmp_path / "run"}, **design)
    assert not server.requests
    assert replayed.sort("trial_id")["picks"].equals(live["picks"])


@pytest.mark.parametrize("remedy", ["separate+contrast", "blend"])
def test_a_selector_gives_one_answer_in_any_order(serve, kind, remedy):
    items = ["pear", "fig", "red plum"]
    with listbias.Selector(model=serve(kind).settings(), remedy=remedy) as selector:
        first, second = (selector.select(order, prompt="Which?") for order in (items, items[::-1]))
    assert first.scores == second.scores and len(first.scores) == 3


def test_fix_tries_the_scoring_remedies(serve, tmp_path):
    settings = {"trials": 2, "temperature": 0, "progress": False, "out": tmp_path / "fix"}
    fix = listbias.fix(CASES, serve("vllm").settings(), **settings)
    tried = {name.partition(":")[0] for name in fix.tuning["remedy"]}
    assert {"separate", "average", "blend"} <= tried and not fix.skipped


def test_fix_goes_on_without_them_where_the_server_cannot_score(endpoint, tmp_path):
    settings = {"trials": 2, "temperature": 0, "progress": False}
    model = endpoint().model("llamacpp")
    fix = listbias.fix(CASES, model, out=tmp_path / "fix", **settings)
    assert "vote" in fix.tuning["remedy"] and "separate" not in fix.tuning["remedy"]
    assert "/apply-template" in fix.skipped["separate"]
    again = listbias.fix(CASES, model, out=tmp_path / "again", replay=tmp_path / "fix", **settings)
    assert again.tuning["remedy"].equals(fix.tuning["remedy"])


def test_a_run_on_a_server_that_cannot_score_finishes_its_other_methods(
    endpoint, kind, run, tmp_path
):
    with pytest.raises(Stopped, match="cannot score"):
        run(endpoint().model(kind), methods=["plain", *SCORING], temperatures=[0], trials=30)
    trials = pl.read_parquet(tmp_path / "run/trials.parquet").filter(pl.col("outcome") == "ok")
    assert trials["method"].to_list() == ["plain"] * 30


@pytest.mark.parametrize("can_score", [True, False])
@pytest.mark.parametrize("method", ["plain", "plain+separate"])
def test_check_says_whether_a_server_scores(serve, endpoint, can_score, method):
    model = serve("sglang").settings() if can_score else endpoint().model("sglang")
    found = listbias.check({"models": [model], "methods": [method], "lengths": [3], "select": 1})
    [finding] = [finding for finding in found.findings if finding.topic == "scores"]
    assert finding.text.startswith("Yes") == can_score
    assert finding.problem == (not can_score and method != "plain")


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        ({}, {"methods": ["json-schema"], "exact": True}),
        ({"params": {"trained": "folder"}}, {"methods": ["plain+trained"]}),
        ({}, {"methods": ["tools+average"]}),
        ({"api": "responses"}, {"methods": ["plain+separate"]}),
    ],
)
def test_what_no_server_can_do_is_refused_before_any_call(endpoint, run, model, keys):
    with pytest.raises(listbias.InputError):
        run((server := endpoint()).model("vllm", **model), **keys)
    assert not server.seen
