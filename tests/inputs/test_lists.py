"""Pools and cases from files."""

import csv
import io
import json
import sys
from pathlib import Path

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from list_entries import read_entries

from listbias.errors import InputError
from listbias.records import Case, Item

EXAMPLES = Path(__file__).parents[2] / "examples"
TYPED = ["NO", "007", "1.50", "R&D <team>", "null", "=1+1", "東京"]
SCHEMA = {"type": "object", "properties": {"n": {"type": "number", "minimum": 1, "default": 2.5}}}
FRUIT = (Item("apple", "Red, round", "fruit"), Item("leek", None, "veg"))
CASES = (
    Case("q1", "Which, if any?", (Item("a"), Item("007")), ("007",)),
    Case("q2", "And now?", (Item("NO"), Item("1.50"))),
)
# From Python 3.13, json points at the comma, and not at the bracket after it.
TRAILING_COMMA = "line 3, column 4" if sys.version_info >= (3, 13) else "line 4, column 1"


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_entries(tmp_path / name)

    return read


def names(pool):
    return [item.name for item in pool]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\n\n".join(TYPED)),
        ("a", " \n".join(TYPED)),
        ("a.md", "```text\n" + "\n".join(TYPED) + "\n```\n"),
        ("a.csv", "item\n" + "\n".join(TYPED)),
        ("a.tsv", "id\tName\n" + "".join(f"{n}\t{item}\n" for n, item in enumerate(TYPED))),
        ("a.json", json.dumps(TYPED).replace('"1.50"', "1.50")),
        ("a.json", json.dumps({"name": "pool", "items": TYPED})),
        ("a.txt", json.dumps([{"item": item} for item in TYPED])),
        ("a.jsonl", "\n".join(map(json.dumps, TYPED))),
    ],
)
def test_items_stay_as_typed(read, caplog, name, text):
    assert read(name, text) == tuple(map(Item, TYPED))
    assert not caplog.text


@pytest.mark.parametrize(
    "text",
    [
        'item,description,group\napple,"Red, round",fruit\nleek,,veg',
        "\ufeffGroup ;Description;NAME\nfruit;Red, round;apple\n;;\nveg;;leek\n;;\n",
        'item, description, group,\napple, "Red, round", fruit,\n  \nleek , , veg ,',
        "sep=;\nitem;group;description\napple;fruit;Red,\xa0round\nleek;veg",
        "Our shop,,\n,,\nitem\tdescription\tgroup\napple\tRed, round\tfruit\nleek\t\tveg",
        '# Exported today\nproduce,group,description\napple,fruit,"Red, round"\nleek,veg,',
        ',item,description,group\n0,apple,"Red, round",fruit\n1,leek,,veg',
    ],
)
def test_tables_as_spreadsheets_save_them(read, text):
    assert read("a.CSV", text) == FRUIT


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", "item\nParis, France\nRome; Italy", ["Paris, France", "Rome; Italy"]),
        ("a.csv", 'item\n"Paris, France"\nRome', ["Paris, France", "Rome"]),
        ("a.tsv", 'item\tgroup\n"Best" buy\tx\n5" nail\tx', ['"Best" buy', '5" nail']),
        ("a.csv", "email\nphone\nname\ngroup", ["email", "phone", "name", "group"]),
        ("a.txt", "Name, in full\nAge, in years", ["Name, in full", "Age, in years"]),
        ("a.txt", "item\tprice\napple\t1\npear\t2", ["apple", "pear"]),
        ("a.txt", "[draft] one\n{x} two", ["[draft] one", "{x} two"]),
        ("a.txt", "cafe\u0301\na\nA", ["café", "a", "A"]),
    ],
)
def test_items_that_look_like_structure(read, name, text, expected):
    assert names(read(name, text)) == expected


@pytest.mark.parametrize(
    ("name", "text", "expected", "warning"),
    [
        ("a.csv", "city,size\nOslo,1\nRome,2", ["Oslo", "Rome"], "items under 'city'"),
        ("a.csv", "kit,label,tools\na,x,y|z\nb,x,y", ["a", "b"], "items under 'kit'"),
        ("a.csv", "text,category\nhi,x\nyo,y", ["hi", "yo"], "pass --items FILE"),
        ("a.csv", "tool\nmail\ncalc", ["mail", "calc"], "items under 'tool'"),
        ("a.csv", "Oslo\nRome", ["Oslo", "Rome"], "'Oslo' is read as an item"),
        ("a.csv", "Title\n\nitem\na\nb", ["a", "b"], "line 3: the table starts here"),
        ("a.csv", "item,category\na,x\nb,y", ["a", "b"], "'category' is not read"),
        ("a.csv", "item,n\na,1\nTotal,1", ["a", "Total"], "line 3: 'Total' is read as an item"),
        ("a.csv", "name,question,options\na,Q,x|y\nb,R,x|z", ["a", "b"], "read as one pool"),
        ("a.txt", "- a\n- b", ["- a", "- b"], "'- a' is read as an item"),
        ("a.txt", "item\na", ["item", "a"], "'item' is read as an item"),
    ],
)
def test_a_guess_is_shown(read, caplog, name, text, expected, warning):
    assert names(read(name, text)) == expected
    assert warning in caplog.text


def test_a_workbook_is_read_from_the_sheet_that_holds_the_list(tmp_path, caplog):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Notes").write("A1", "Made today")
        sheet = book.add_worksheet("Stock")
        sheet.write("B2", "Our shop")
        sheet.write_column("B4", ["Item", "007", 12, 2.5])
    assert names(read_entries(tmp_path / "a.xlsx")) == ["007", "12", "2.5"]
    assert "only 'Stock' is read" in caplog.text
    assert "line 4: the table starts here" in caplog.text


def tools(key):
    return [{"name": name, "description": f"Does {name}", key: SCHEMA} for name in "ab"]


@pytest.mark.parametrize(
    "document",
    [
        [{"type": "function", "function": tool} for tool in tools("parameters")],
        [{"type": "function", **tool} for tool in tools("parameters")],
        {"model": "m", "messages": [{"role": "user"}], "tools": tools("input_schema")},
        {"model": "m", "input": "Hello", "tools": tools("parameters")},
        tools("input_schema"),
        {"tools": tools("inputSchema")},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": tools("inputSchema")}},
    ],
)
def test_tool_definitions_keep_their_schema(read, document):
    expected = tuple(Item(name, f"Does {name}", None, json.dumps(SCHEMA)) for name in "ab")
    assert read("a.json", json.dumps(document, indent=2)) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.jsonl",
            '{"id": "q1", "prompt": "Which, if any?", "items": ["a", "007"], "correct": "007"}\n'
            '{"case": "q2", "prompt": "And now?", "items": [{"name": "NO"}, 1.50]}',
        ),
        ("a.csv", 'id,prompt,items,correct\nq1,"Which, if any?",a|007,007\nq2,And now?,NO|1.50,'),
        (
            "a.csv",
            'Case;Prompt;Items;Correct\nq1;Which, if any?;"[""a"", ""007""]";007\n'
            "q2;And now?;['NO', 1.50];NA",
        ),
    ],
)
def test_cases(read, name, text):
    assert read(name, text) == CASES


def test_one_case_is_not_a_pool_and_gets_an_id(read, caplog):
    cases = read("a.json", '{"prompt": "Q", "items": ["a", "b"], "answer": "a"}')
    assert cases == (Case("1", "Q", (Item("a"), Item("b"))),)
    assert "'answer' is not read. If it is the `correct`" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "a\nb\n\na ", "line 4: 'a' repeats line 1"),
        (
            "a.json",
            '{"tools": [\n{"name": "a"},\n\n{"name": "a"}]}',
            "entry 2: 'a' repeats entry 1",
        ),
        ("a.json", '["a", "b", "a"]', "entry 3: 'a' repeats entry 1"),
        ("a.txt", "\n \n", "empty list"),
        ("a.csv", "item,group\n", "empty list"),
        ("a.json", '{"tools": []}', "empty list"),
        ("a.txt", "a, b, c", "line 1: the list has one item"),
        ("a.txt", "\n".join(map(str, range(1001))), "line 1001: the list has 1,001 items"),
        ("a.csv", "item,group\na,x\n,y", "line 3: .* no `item`"),
        ("a.csv", "item,group\na,x\nb,X", "line 3: the group 'X' looks like 'x'"),
        ("a.csv", "item,description\na,red, round\nb,", "line 2: 3 fields"),
        ("a.csv", 'item,description\na,"red\nb,green', "line 2: a quoted field"),
        ("a.csv", "item,Item\na,b\nc,d", "two columns are named 'item'"),
        ("a.json", '[\n"a",\n"b",\n]', f"{TRAILING_COMMA}: not valid JSON"),
        ("a.json", '[\n"a",\n"b"\n"c"]', "line 4, column 1: not valid JSON"),
        ("a.json", '[{"name": "a", "name": "b"}]', "'name' is given twice"),
        ("a.json", '[{"name": "a"},\n{"type": "web_search"}]', "entry 2: .* no `item` or `name`"),
        ("a.json", '["a", "\\ud83d"]', "half a character"),
        ("a.json", '{"fruit": ["a", "b"], "veg": ["c", "d"]}', "several lists"),
        ("a.json", '{"result": {"tools": ["a", "b"], "nextCursor": "x"}}', "one page"),
        ("a.yaml", "- a\n- b", "yaml files are not read"),
        ("a.csv", "id,items,correct\n1,a|b,a\n2,a|c,a", "has no `prompt`"),
        ("a.csv", "prompt,X,Y,correct\nQ,x,y,A\nR,x,z,B", "has no `items`"),
        ("a.csv", 'prompt,items,correct\n"Q\nQ",a|b,a\nR,a|c,B', "line 4: `correct` is 'B'"),
        ("a.csv", "prompt,items\nQ,a|b|a", "line 2: 'a' is in the list twice"),
        ("a.csv", "prompt,items\nQ,a|b\nR,", "line 3: the list of items is empty"),
        ("a.csv", "prompt,items\n,a|b", "line 2: the case has no `prompt`"),
        ("a.csv", "id,prompt,items\n1,Q,a|b\n1,R,a|b", "line 3: the id '1' repeats line 2"),
        ("a.csv", 'prompt,items\nQ,"a, b|c"', "line 2: .* could be split at"),
        ("a.jsonl", json.dumps({"prompt": "Q", "items": list(range(1001))}), "1,001 items"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_list_is_named(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)


def test_a_thousand_items_and_a_long_prompt(read):
    assert len(read("a.txt", "\n".join(map(str, range(1000))))) == 1000
    assert len(read("a.csv", f"prompt,items\n{'x' * 200_000},a|b")[0].prompt) == 200_000


NAMES = st.text("ab01 ,;|\t\n\"'[]{}\\#é", min_size=1, max_size=6).filter(lambda s: s == s.strip())


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(NAMES, min_size=2, max_size=5, unique=True), st.sampled_from(",;\t"))
def test_any_written_table_reads_back(tmp_path_factory, items, separator):
    path = tmp_path_factory.getbasetemp() / "table.csv"

    def write(rows):
        csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
        path.write_bytes(text.getvalue().encode())
        return read_entries(path)

    assert names(write([("item", "note"), *((item, "x") for item in items)])) == items
    for array in (json.dumps, repr):
        (case,) = write([("prompt", "items", "correct"), ("Q", array(items), items[0])])
        assert (names(case.items), case.correct) == (items, (items[0],))


def test_the_examples(caplog):
    pool, cases = read_entries(EXAMPLES / "tools.json"), read_entries(EXAMPLES / "cases.jsonl")
    assert [bool(tool.description and tool.parameters) for tool in pool] == [True] * 8
    positions = sorted(names(case.items).index(*case.correct) for case in cases)
    assert positions == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert not caplog.text
