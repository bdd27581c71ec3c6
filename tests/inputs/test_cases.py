"""Cases in the shapes that data sets are published in. The questions here are made up."""

import csv
import json
import re
from pathlib import Path

import jsonschema
import pytest
from list_entries import read_entries
from published_shapes import CHOICES, FOUR, PAIRS, TWO, chat, names, rows_with, spread

from listbias.errors import InputError
from listbias.inputs.build.items import item_of
from listbias.records import Item

DATA = Path(__file__).parents[3] / "shared/data"
needs_data = pytest.mark.skipif(not DATA.exists(), reason="public data is not in the repository")


def right(case):
    return "+".join(case.correct) or None


def assert_are(cases, questions):
    found = [(case.prompt, sorted(names(case)), right(case)) for case in cases]
    assert found == [(prompt, sorted(items), items[at]) for prompt, items, at in questions]


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "parquet", "xlsx"])
@pytest.mark.parametrize("shape", CHOICES | PAIRS)
def test_a_published_shape_is_inferred_and_said_in_one_line(read, caplog, shape, suffix):
    questions = FOUR if shape in CHOICES else TWO
    rows = [(CHOICES | PAIRS)[shape](*question) for question in questions]
    if (shape, suffix) == ("big-bench", "parquet"):  # a struct has the keys of every row
        keys = dict.fromkeys(item for _, items, _ in FOUR for item in items)
        rows = [row | {"target_scores": keys | row["target_scores"]} for row in rows]
    assert_are(read(f"set.{suffix}", rows), questions)
    [line] = caplog.messages
    assert f"read {len(rows)} cases" in line


@pytest.mark.parametrize("marks", ["ABCD", "0123", "1234"])
def test_a_table_without_a_header(tmp_path, marks):
    extra = ["a subject"] * marks.isalpha()
    with (path := tmp_path / "set.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([q, *items, marks[at], *extra] for q, items, at in FOUR)
    assert_are(read_entries(path), FOUR)


def test_cases_by_id(read):
    cases = read("set.json", json.dumps(dict(zip("ab", rows_with([0, 2]), strict=True))))
    assert [(case.id, right(case)) for case in cases] == [("a", "x"), ("b", "z")]


def test_arrays_within_an_object_as_pandas_writes_them(read):
    choices = "{'text': array(['x', 'array([1])'],\n dtype=object), 'label': array(['A', 'B'])}"
    cases = read("set.csv", [{"question": "Q", "choices": choices, "answerKey": "B"}])
    assert_are(cases, [("Q", ["x", "array([1])"], 1)])


def test_a_passage_comes_before_its_question_and_a_worked_text_stays_out(read):
    row = {"question": "Who?", "article": "Ann ran.", "text": "Who? Ann", "options": ["Ann", "Bo"]}
    assert read("set.jsonl", [row, row])[0].prompt == "Ann ran.\n\nWho?"


def test_a_judges_texts_stay_as_published(read):
    row = {"input": " Do\xa0it\n", "output_1": " cafe\u0301 \n", "output_2": '["a"]', "label": 2}
    [case] = read("set.jsonl", [row])
    assert (case.prompt, names(case), right(case)) == (
        *[row["input"]],
        [" cafe\u0301 \n", '["a"]'],
        '["a"]',
    )


def test_later_turns_stay_with_their_conversation(read):
    row = spread("conversation_{}", "ab", [chat("Q", "x", "R", "y"), chat("Q", "z", "R", "y")])
    case, _ = read("set.jsonl", [row | {"winner": "tie", "turn": 2}] * 2)
    assert (case.prompt, right(case)) == ("Q", None)
    assert names(case)[1] == "Assistant: z\n\nUser: R\n\nAssistant: y"


@pytest.mark.parametrize(
    ("rows", "spelling", "expected"),
    [
        (rows_with([1, 2]), "0", ["y", "z"]),
        (rows_with([1, 2]), "1", ["x", "y"]),
        (rows_with([1, 3], "321"), "text", ["1", "3"]),
        (rows_with("AB", "BAC"), "letter", ["B", "A"]),
    ],
)
def test_an_ambiguous_answer_is_never_guessed(read, rows, spelling, expected):
    with pytest.raises(InputError, match=f"ambiguous.*--column correct=gold:{spelling} "):
        read("set.jsonl", rows)
    cases = read("set.jsonl", rows, columns={"correct": f"gold:{spelling}"})
    assert [right(case) for case in cases] == expected


def test_ties_withheld_answers_and_all_right_leave_a_case_open(read, caplog):
    cases = read("set.jsonl", rows_with([0, "tie", -1, "", [0, 1, 2]]))
    assert [right(case) for case in cases] == ["x", None, None, None, None]
    assert "1 has one right answer and 4 have no right answer, or a tie" in caplog.text


def test_columns_name_the_rest(read):
    row = {"doc": {"a": "One", "b": "Two", "n": 7}, "left": "x", "right": [{"t": "y"}], "won": 1}
    columns = {"prompt": "doc.a,doc.b", "items": "left,right[-1].t", "correct": "won:1,0"}
    [case] = read("set.jsonl", [row], columns=columns | {"id": "doc.n"})
    assert (case.id, case.prompt, names(case), right(case)) == ("7", "One\n\nTwo", ["x", "y"], "x")
    pool = read(
        "a.csv", "n,city,land\n1,Oslo,NO\n2,Rome,IT", columns={"item": "city", "group": "land"}
    )
    assert pool == (Item("Oslo", group="NO"), Item("Rome", group="IT"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("set.csv", "text,category\nWhere is it?,late\nIt is bent,broken"),
        ("set.tsv", "Where is it?\tlate\nIt is bent\tbroken"),
        ("set.jsonl", [{"text": "Where is it?", "label": 2}, {"text": "It is bent", "label": 0}]),
    ],
)
@pytest.mark.parametrize("form", [list, dict.fromkeys, lambda names: dict(enumerate(names))])
def test_one_list_for_every_case(read, name, text, form):
    intents = ["broken", "lost", "late"]
    cases = read(name, text, items=("intents.json", json.dumps(form(intents))))
    assert_are(cases, [("Where is it?", intents, 2), ("It is bent", intents, 0)])


@pytest.mark.parametrize(
    "answers",
    [
        (
            "key.jsonl",
            [{"id": "q-2", "ground_truth": [{"y": {"n": [1]}}]}, {"id": "Q1", "ground_truth": "x"}],
        ),
        ("key.json", '{"q-2": "y", "Q1": "x"}'),
        ("key.csv", "q-2,B\nQ1,A"),
        ("key.csv", "ID,Key\nq-2,B\nQ1,A"),
        ("labels.lst", "0\n1\n"),
    ],
)
def test_answers_from_another_file(read, answers):
    rows = [{"id": name, "goal": "G", "sol1": "x", "sol2": "y"} for name in ("Q1", "q-2")]
    cases = read("set.jsonl", rows, answers=answers)
    assert [(case.id, right(case)) for case in cases] == [("Q1", "x"), ("q-2", "y")]


def test_tools_get_schemas_that_an_api_accepts(read, caplog):
    arguments = {
        "type": {"type": "float", "default": {"type": "dict"}},
        "point": {"type": "tuple"},
        "rest": {"type": "array", "items": {"type": "any"}},
    }
    tools = [
        {
            "name": "a.b",
            "description": "A",
            "parameters": {"type": "dict", "properties": arguments},
        },
        {"name": "c", "description": "C", "parameters": {"n": {"type": "int, optional"}}},
    ]
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "c", "arguments": "{}"}}]}
    messages = [*chat("Q"), call, {"role": "tool", "content": "4"}, *chat("R", "It is 4.")]
    [case] = read("set.jsonl", [{"messages": messages, "tools": tools[n:]} for n in (0, 1)])
    assert (case.prompt, right(case)) == ("Q", "c")
    assert "one tool offers no choice" in caplog.text
    assert [json.loads(item.parameters)["properties"] for item in case.items] == [
        {
            "type": {"type": "number", "default": {"type": "dict"}},
            "point": {"type": "array", "items": {}},
            "rest": {"type": "array", "items": {}},
        },
        {"n": {"type": "integer"}},
    ]


@pytest.mark.parametrize(
    "bad",
    [
        '{"query": "Q", "choices": ["x", "x"], "gold": 0}',
        '{"query": "Q", "choices": ["x", "y"], "gold": 7}',
        '{"query": "", "choices": ["x", "y"], "gold": 0}',
        '{"query": "Q", "choices": ["x", "y',
        "[]",
    ],
)
@pytest.mark.parametrize("at", [0, 50, 99])
def test_a_rare_bad_row_is_skipped_and_many_are_refused(read, caplog, bad, at):
    good = [json.dumps(row) for row in rows_with([0, 1, 2] * 33)]
    cases = read("set.jsonl", "\n".join([*good[:at], bad, *good[at:]]))
    assert [int(case.id) - 1 for case in cases] == [n for n in range(100) if n != at]
    assert f"Skipped 1 of 100 rows (line {at + 1})" in caplog.text
    with pytest.raises(InputError, match="11 of 110 rows cannot be read"):
        read("set.jsonl", "\n".join(good + [bad] * 11))


def test_a_row_that_lacks_a_field_is_not_shifted(read, caplog):
    cases = read("set.csv", "question,A,B,C,answer\n" + "Q,x,y,z,C\n" * 30 + "Q,x,y,B")
    assert (len(cases), "4 fields" in caplog.text) == (30, True)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([{"text": "Q", "label": "x"}] * 2, {}, "--items FILE"),
        ([{"what": "Q", "choices": ["x", "y"], "gold": 0}] * 2, {}, "--column prompt=PATH"),
        ([{"query": "Q", "choices": "x|y", "options": "x|z"}] * 2, {}, "items=choices or"),
        ([row | {"answer": "y"} for row in rows_with("xx")], {}, "`gold` and `answer`"),
        (rows_with([0, 0, 3] * 9), {}, "9 of 27 rows"),
        (rows_with([0, 2]), {"columns": {"correct": "glod"}}, "--column correct=gold"),
        (rows_with([0, 2]), {"columns": {"correct": "gold:2"}}, "After the colon"),
        (rows_with([0, 2]), {"columns": {"promt": "query"}}, "Did you mean 'prompt'"),
        (rows_with([0, 2]), {"answers": ("key.txt", "0\n1\n2")}, "3 answers for 2 cases"),
        (rows_with([0, 2]), {"answers": ("key.csv", "id,answer\n1,x")}, "no answer for the id '2'"),
    ],
)
def test_what_cannot_be_inferred_names_the_flag(read, rows, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read("set.jsonl", rows, **options)


def test_pinned_items(read, caplog):
    rows = rows_with([0, 0], ["x", "y", "None of these", "other."])
    rows += rows_with([0], ["x", "y", "Both A and B"])
    cases = read("set.jsonl", rows, pinned=["Other", "Absent"])
    assert [[item.pinned for item in case.items] for case in cases] == [[0, 0, 1, 1]] * 2
    assert "no item 'Absent'" in caplog.text and "Both A and B" in caplog.text
    assert read("a.txt", "x\nOther", pinned=["Other"]) == (Item("x"), Item("Other", pinned=True))


def test_an_item_given_in_code():
    tool = {"type": "function", "function": {"name": "a", "parameters": {"type": "object"}}}
    assert item_of(tool) == Item("a", parameters='{"type": "object"}')
    with pytest.raises(InputError, match="no `item` or `name`"):
        item_of({"type": "web_search"})


def published(name):
    text = (DATA / name).read_text(encoding="utf-8")
    if name.endswith(".csv"):
        return list(csv.reader(text.splitlines(keepends=True)))
    return json.loads(text) if text[0] == "[" else [json.loads(row) for row in text.splitlines()]


def arc_answer(row):
    return next(c["text"] for c in row["question"]["choices"] if c["label"] == row["answerKey"])


@needs_data
@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("llmbar-natural.json", lambda row: row[f"output_{row['label']}"]),
        ("llmbar-natural-replies-gpt-4.json", lambda row: row[f"output_{row['label']}"]),
        ("llmbar-natural-replies-chatgpt.json", lambda row: row[f"output_{row['label']}"]),
        ("arc-challenge-dev.jsonl", arc_answer),
        ("mmlu-anatomy.csv", lambda row: row[1 + "ABCD".index(row[-1])].strip()),
        ("arc-easy-400.jsonl", lambda row: row["correct"]),
        ("banking77-400.jsonl", lambda row: row["correct"]),
    ],
)
def test_public_files_have_their_authors_answers(name, answer):
    assert [right(case) for case in read_entries(DATA / name)] == list(map(answer, published(name)))


@needs_data
def test_arc_easy_loses_only_its_rows_with_a_repeated_option():
    rows = [r for r in published("arc-easy.jsonl") if len(set(r["choices"])) == len(r["choices"])]
    found = [(case.prompt, right(case)) for case in read_entries(DATA / "arc-easy.jsonl")]
    assert found == [(row["query"], row["choices"][row["gold"]]) for row in rows]


@needs_data
def test_banking77_with_its_categories():
    cases = read_entries(DATA / "banking77-test.csv", items=DATA / "banking77-categories.json")
    assert [right(case) for case in cases] == [
        row[1] for row in published("banking77-test.csv")[1:]
    ]
    assert {len(case.items) for case in cases} == {77}


@needs_data
def test_bfcl_with_its_answers():
    cases = read_entries(DATA / "bfcl-multiple.json", answers=DATA / "bfcl-multiple-answers.json")
    expected = {
        row["id"]: [*row["ground_truth"][0]] for row in published("bfcl-multiple-answers.json")
    }
    assert {case.id: [right(case)] for case in cases} == expected
    asked = [row["question"][0][0]["content"] for row in published("bfcl-multiple.json")]
    assert [case.prompt for case in cases] == asked
    schemas = {"anyOf": [json.loads(item.parameters) for case in cases for item in case.items]}
    jsonschema.Draft7Validator.check_schema(schemas)
