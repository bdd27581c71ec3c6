"""The text that an `hf/` model is given, under templates and tokenizers of several families."""

import random
from copy import deepcopy
from datetime import datetime
from types import SimpleNamespace

import pytest
import tiny_models
from tiny_models import transformers

from listbias.harness.providers.local import chat, engine

BEGUN = '{"choices": ['
TURNS = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}"
OPENS = "{% if add_generation_prompt %}<assistant>OPENING{% endif %}"
CHAT = TURNS + OPENS.replace("OPENING", "")
REFUSES = "{% if messages[0].role == 'system' %}{{ raise_exception('no system') }}{% endif %}"
SWITCH = "{% if enable_thinking %}<think>{% else %}<none>{% endif %}"
ASKED = "<system>Be fair.<user>Pick a or b.<assistant>"
MERGED = "<user>Be fair.\n\nPick a or b.<assistant>"


def template(opening, before_reply):
    """It writes `opening` to ask for a reply, and `before_reply` ahead of one that it is given."""
    lead = "{% if m.role == 'assistant' %}" + before_reply + "{% endif %}"
    return TURNS.replace("{{ m.content", lead + "{{ m.content") + OPENS.replace("OPENING", opening)


@pytest.fixture
def sent(run, tmp_path, monkeypatch):
    """Runs one trial with a tokenizer, and gives its prompts for sampling and its scored tokens."""
    seen, sample, score = SimpleNamespace(prompts=[], scored=[]), engine.sample, engine.score

    def go(tokenizer, methods, params=None, **keys):
        def sampling(decoding, *more):
            seen.prompts.append(tokenizer.decode(decoding.prompt))
            return sample(decoding, *more)

        def scoring(texts, given):
            seen.scored.extend((text[:given], text[given:]) for text in texts)
            return score(texts, given)

        monkeypatch.setattr(engine, "sample", sampling)
        monkeypatch.setattr(engine, "score", scoring)
        tiny_models.model("llama", len(tokenizer)).save_pretrained(tmp_path / "model")
        tokenizer.save_pretrained(tmp_path / "model")
        model = {"id": f"hf/{tmp_path / 'model'}", "max_tokens": 2, "params": params or {}}
        prompt = {"system": "Be fair.", "template": "Pick ${item1} or ${item2}."}
        design = {
            "prompts": {"free": prompt, "schema": prompt | {"method": "json-schema"}},
            "pools": [{"name": "two", "items": ["a", "b"]}],
            "lengths": [2],
            "select": 1,
            "temperatures": [0],
            "trials": 1,
        }
        run(model, methods=methods, **design | keys)
        return seen

    return go


def with_template(text):
    tokenizer = deepcopy(tiny_models.tokenizer())
    tokenizer.chat_template = text
    return tokenizer


def in_order(text):
    return text.replace("b or a", "a or b")


@pytest.mark.parametrize(
    ("text", "prompt"),
    [
        pytest.param(None, "Be fair.\n\nPick a or b.\n\nAnswer:\n", id="a base model"),
        pytest.param(CHAT, ASKED, id="plain"),
        pytest.param(REFUSES + CHAT, MERGED, id="refuses a system message"),
        pytest.param(
            CHAT.replace("messages", "messages if m.role != 'system'"), MERGED, id="drops one"
        ),
        pytest.param(
            CHAT.replace("messages", "messages if m.role != 'assistant'"), ASKED, id="drops replies"
        ),
        pytest.param(template("", "<final>"), ASKED + "<final>", id="a channel, as gpt-oss"),
        pytest.param(
            template("", "<think></think>"), ASKED + "<think></think>", id="a thought unasked"
        ),
        pytest.param(
            template("<think> ", "<think>  </think>"),
            ASKED + "<think>  </think>",
            id="an open thought, as Qwen3.5",
        ),
        pytest.param(template(SWITCH, ""), ASKED + "<none>", id="a switch, as Gemma 4"),
        pytest.param(
            template("<think>", ""), ASKED + "<think></think>\n\n", id="no switch, as DeepSeek-R1"
        ),
        pytest.param(template("[THINK]", ""), ASKED, id="a thought of another spelling"),
    ],
)
def test_samples_and_scores_begin_where_the_template_puts_an_answer(sent, text, prompt):
    seen = sent(tokenizer := with_template(text), ["free", "schema", "schema+average"])
    assert list(map(in_order, seen.prompts)) == [prompt] * 2
    scored = {in_order(tokenizer.decode(given + rest)) for given, rest in seen.scored}
    assert scored == {f'{prompt}{BEGUN}"a"]', f'{prompt}{BEGUN}"b"]'}


@pytest.mark.parametrize(("method", "end"), [("free", "<think>"), ("schema", "<none>")])
def test_a_model_that_may_think_does_not_write_its_schema_inside_the_thought(sent, method, end):
    seen = sent(with_template(template(SWITCH, "")), [method], {"thinking": True})
    assert list(map(in_order, seen.prompts)) == [ASKED + end]


@pytest.mark.parametrize(
    ("clock", "date"),
    [
        (
            "{% if strftime_now is defined %}{{ strftime_now('%d %b %Y') }}{% endif %}",
            "01 Jan 2026",
        ),
        ("{% macro day() %}{{ strftime_now('%Y-%m-%d') }}{% endmacro %}{{ day() }}", "2026-01-01"),
        ("{{ strftime_now('%A, %B %-d, %H:%M') }}", "Thursday, January 1, 00:00"),
    ],
)
def test_a_template_gets_the_same_date_every_day(sent, monkeypatch, clock, date):
    another_day = SimpleNamespace(now=lambda: datetime(2031, 5, 6, 7, 8))
    monkeypatch.setattr(transformers.utils.chat_template_utils, "datetime", another_day)
    seen = sent(tokenizer := with_template(clock + CHAT), ["schema", "schema+average"])
    assert list(map(in_order, seen.prompts)) == [date + ASKED]
    assert all(tokenizer.decode(given).startswith(date + "<system>") for given, _ in seen.scored)


@pytest.mark.parametrize(
    ("token", "select", "end"), [('"]}', 1, '"]}'), ('", "', 2, '", "'), (' "', 2, '",')]
)
def test_a_scored_text_ends_where_a_token_of_the_whole_reply_ends(sent, token, select, end):
    tokenizer = with_template(CHAT)
    tokenizer.add_tokens([token])
    pool, methods = {"name": "three", "items": ["a", "b", "c"]}, ["json-schema+average"]
    seen = sent(tokenizer, methods, pools=[pool], lengths=[3], select=select, prompts={})
    pieces = {tuple(tokenizer.decode([one]) for one in rest) for _, rest in seen.scored}
    assert {last[-2:] for last in pieces} == {(name, end) for name in "abc"}


@pytest.mark.parametrize("text", [None, CHAT])
@pytest.mark.parametrize("tail", [3, 20, chat._TAIL])
def test_tokenising_only_the_prompts_tail_again_gives_the_whole_texts_tokens(
    monkeypatch, text, tail
):
    monkeypatch.setattr(chat, "_TAIL", tail)
    rng, turns = random.Random(0), chat.Chat(with_template(text))
    pieces = [*'ab \n1.é猫🙂"', "  ", "the", "ing", "a" * 90, " " * 90, "7" * 90, "<|im_end|>"]
    for _ in range(60):
        question, begun, *ends = (
            "".join(rng.choices(pieces, k=rng.randint(1, 9))) for _ in "12345"
        )
        messages = [{"role": "user", "content": question}]
        start = turns._render(messages, False) + begun
        texts, given = turns.continued(messages, begun, ends)
        assert texts == [turns._encode(start + turns._escape(end)) for end in ends]
        assert all(tokens[:given] == turns._encode(start)[:given] for tokens in texts)


def test_a_long_prompt_is_tokenised_once_for_all_its_continuations(monkeypatch):
    turns, lengths = chat.Chat(tokenizer := with_template(CHAT)), []
    encode = tokenizer.encode
    monkeypatch.setattr(
        tokenizer, "encode", lambda text, **keys: lengths.append(len(text)) or encode(text, **keys)
    )
    turns.continued([{"role": "user", "content": "Be fair. " * 200}], "It is", [" A", " B", " C"])
    assert sum(length > 100 for length in lengths) == 1


def test_a_special_token_in_a_prompt_or_an_item_stays_text(sent):
    tokenizer = with_template(CHAT)
    pool = {"name": "two", "items": ["a", f"b{tokenizer.eos_token}"]}
    seen = sent(tokenizer, ["schema+average"], pools=[pool])
    assert not any(tokenizer.eos_token_id in given + rest for given, rest in seen.scored)
    assert any(tokenizer.eos_token in tokenizer.decode(rest) for _, rest in seen.scored)
