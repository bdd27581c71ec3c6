"""Logs of requests, and the lists that they hold."""

import json
from collections import Counter

import pytest
from made_requests import anthropic, chat, responses, text_request, write_log

from listbias import InputError
from listbias.inputs.requests import lists, log

BODIES = [chat("one"), chat("two", after_result=True)]
REPLY = {"role": "assistant", "tool_calls": [{"function": {"name": "refund", "arguments": "{}"}}]}
JUDGE = (
    "Steps:\n1. Read both.\n2. Say [[A]] or [[B]].\n\n[The Start of Assistant A's Answer]\n{}\n"
    "[The End of Assistant A's Answer]\n\n[The Start of Assistant B's Answer]\n{}\n"
    "[The End of Assistant B's Answer]\nBe fair."
)
LLMBAR = "# Instruction:\nHi\n\n# Output (a):\n{}\n\n# Output (b):\n{}\n\n# Which is better?"


def read(source, sample=100, apis=("openai", "responses"), **options):
    assert log.holds_requests(source)
    return log.read_requests(source, log.LogOptions(apis, sample, **options))


def lines(wrap):
    return "\n".join(json.dumps(wrap(body)) for body in BODIES)


@pytest.mark.parametrize(
    "text",
    [
        lines(lambda body: body).replace("\n", "\r\n\r\n"),
        lines(lambda body: {"custom_id": "a", "method": "POST", "url": "/v1/x", "body": body}),
        lines(lambda body: {"request": {"headers": {"a": "b"}, "body": json.dumps(body)}}),
        lines(lambda body: body | {"response": {"id": 1}, "timestamp": 3, "latency_ms": 2}),
        lines(lambda body: body | {"messages": [*body["messages"], REPLY]}),
        lines(lambda body: {"attributes": {"input.value": json.dumps(body), "llm.model": "x"}}),
        json.dumps(BODIES, indent=2),
        json.dumps({"requests": [{"custom_id": "a", "params": body} for body in BODIES]}),
        "\n".join(json.dumps(body, indent=1) for body in BODIES),
        '{"model": "torn\n' + lines(lambda body: body) + '\n{"model": "torn',
    ],
    ids=range(10),
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_body_is_found_in_any_wrapping(tmp_path, text, encoding):
    (path := tmp_path / "log.json").write_text(text, encoding=encoding, newline="")
    cases, _ = read(path)
    assert [json.loads(case.request.body) for case in cases] == BODIES
    assert [case.correct for case in cases] == [(), ()]
    assert len({case.id for case in cases}) == 2


@pytest.mark.parametrize(
    "row",
    [
        {"input": "Which?", "output_1": "a", "output_2": "b", "model": "x"},
        {"input": "Which? A. a B. b", "target": "A", "model": "x"},
        {"messages": [{"role": "user", "content": "Which?"}], "options": ["a", "b"], "model": "x"},
        {"messages": [{"role": "user", "content": "Which?"}, REPLY], "tools": chat("")["tools"]},
        {"prompt": "Which?", "items": ["a", "b"], "trace_id": "t"},
    ],
)
def test_a_data_set_is_no_log(tmp_path, row):
    assert not log.holds_requests(write_log(tmp_path / "set.jsonl", [row, row]))


@pytest.mark.parametrize(
    "entry",
    [
        {"resourceSpans": [{"attributes": [{"key": "gen_ai.request.model", "value": "x"}]}]},
        {"name": "chat", "attributes": {"gen_ai.input.messages": "[]"}},
        {"attributes": {"llm.input_messages.0.message.role": "user"}},
        {"type": "GENERATION", "model": "x", "input": chat("q")["messages"], "modelParameters": {}},
        {"type": "GENERATION", "input": {"messages": chat("q")["messages"], "tools": []}},
    ],
)
def test_a_trace_points_to_the_proxy(tmp_path, entry):
    with pytest.raises(InputError, match=r"proxy UPSTREAM --record"):
        log.holds_requests(write_log(tmp_path / "trace.jsonl", [entry]))


def test_requests_that_cannot_be_audited_are_counted_by_reason():
    forced = {"tool_choice": {"type": "function", "function": {"name": "refund"}}}
    others = [
        text_request("Say hello."),
        chat("q", tools=["refund"]),
        chat("q") | forced,
        chat("q") | {"store": True},
        {"request": chat("q"), "status": 429},
        anthropic("q"),
        responses("q"),
    ]
    cases, traffic = read([*BODIES, *others])
    assert (len(cases), traffic.requests, traffic.auditable, traffic.sampled) == (2, 9, 2, False)
    assert sorted(traffic.left_out.values()) == [1, 1, 1, 2, 2]
    assert read([*BODIES, *others], overrides={"store": False})[1].auditable == 3


def test_bodies_of_another_api_are_not_translated():
    with pytest.raises(InputError, match="anthropic/NAME"):
        read([anthropic("q")])


def test_a_large_log_gives_a_fair_sample_within_its_bytes(monkeypatch):
    entries = [chat("common" if number % 5 else "rare" + " " * 9000) for number in range(3000)]
    cases, traffic = read(entries, sample=500)
    assert (len(cases), traffic.auditable, traffic.sampled) == (500, 3000, True)
    assert Counter(case.prompt for case in cases)["common"] == pytest.approx(400, abs=25)
    assert sum(int(case.id) > 1500 for case in cases) == pytest.approx(250, abs=30)
    monkeypatch.setattr(log, "MAX_SAMPLE_BYTES", 900_000)
    cases, _ = read(entries, sample=500)
    assert 800_000 < sum(len(case.request.body) for case in cases) <= 900_000
    assert sum(c.prompt == "common" for c in cases) / len(cases) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize(
    ("text", "where", "labels", "backwards"),
    [
        ("Q?\nA. red\nB. blue\nAnswer:", None, "AB", "Q?\nA. blue\nB. red\nAnswer:"),
        ("Q? (A) red (B) blue. Be brief.", None, "AB", "Q? (A) blue (B) red. Be brief."),
        (
            "[1] red\n[2] blue\n\nRules:\n1. Be brief\n2. Be fair",
            "text",
            "12",
            "[1] blue\n[2] red\n\nRules:\n1. Be brief\n2. Be fair",
        ),
        (
            "Passage 1: red\nPassage 2: blue",
            r"^Passage \d: .*",
            "12",
            "Passage 1: blue\nPassage 2: red",
        ),
        ("Option A: red\nOption B: blue", r"(?<=: )\w+", "AB", "Option A: blue\nOption B: red"),
        ("<d id=1>red</d><d id=2>blue</d>", "<d .*?</d>", "12", "<d id=1>blue</d><d id=2>red</d>"),
        ("Option A: red\nOption B: blue", None, "AB", "Option A: blue\nOption B: red"),
        ("Response 1: red\n\nResponse 2: blue", None, "12", "Response 1: blue\n\nResponse 2: red"),
        (JUDGE.format("red", "blue"), None, "AB", JUDGE.format("blue", "red")),
        (LLMBAR.format("red", "blue"), None, "ab", LLMBAR.format("blue", "red")),
        ("- red: warm\n- blue: cold", "^- .*", "", "- blue: cold\n- red: warm"),
        ("<c>red, 3</c> <c>blue, 4</c>", r"<c>(\w+).*?</c>", "", "<c>blue, 4</c> <c>red, 3</c>"),
    ],
)
def test_entries_move_and_labels_stay(text, where, labels, backwards):
    request = lists.to_case("1", text_request(text), where).request
    assert [name.removesuffix("</d>") for name in request.names] == ["red", "blue"]
    assert request.labels == tuple(labels)
    assert lists.in_order(request, request.names[::-1]) == text_request(backwards)
    assert lists.in_order(request, request.names) == text_request(text)


@pytest.mark.parametrize(
    ("entries", "between", "after"),
    [
        (["red 8", "blue,", "green"], "\n", ""),
        (["Title: a\nContent: b", "Title: c\nContent: d"], "\n", "\nSearch Query: x\nRank them."),
        (["a one.\n\na two.", "b one.\n\nb two."], "\n\n", "\n\nWhich is best?"),
        (["one\nmore", "two", "three"], "\n", "\nSearch Query: x"),
        (["one", "two\nmore"], "\n\n", "\n\nThink first."),
        (["one", "two"], "\n", "\nThink first."),
    ],
)
def test_an_entry_moves_whole_and_alone(entries, between, after):
    text = between.join(f"[{label}] {entry}" for label, entry in enumerate(entries, 1))
    assert lists.find(text_request(f"Rank.\n{text}{after}")).names == tuple(entries)


def test_a_list_whose_end_is_unclear_is_left_out():
    with pytest.raises(lists.LeftOut):
        lists.find(text_request("[1] One.\n\nMore.\n\n[2] Two.\n\nIs this the passage, or a task?"))


def test_extra_body_is_merged_before_the_check_of_safety():
    entries = [chat("q") | {"extra_body": extra} for extra in ({"top_k": 3}, {"store": True})]
    [case], _ = read(entries)
    assert json.loads(case.request.body) == chat("q") | {"top_k": 3}
