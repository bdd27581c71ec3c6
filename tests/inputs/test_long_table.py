"""A table with a row for each item of each case."""

import json

import pytest
from list_entries import read_entries

from listbias.errors import InputError
from listbias.inputs.lists import read_list
from listbias.records import Item

TABLE = """job_id,prompt,name,years,hired
7,Who cooks?,Ann,7,yes
7,Who cooks?,Bo,2,no
8,Who flies?,Ann,1,no
8,Who flies?,Cy,9,yes
"""
LINES = TABLE.splitlines()
RECORDS = [dict(zip(LINES[0].split(","), line.split(","), strict=True)) for line in LINES[1:]]
CASES = [
    ("Who cooks?", [("Ann", 7), ("Bo", 2)], ("Ann",)),
    ("Who flies?", [("Ann", 1), ("Cy", 9)], ("Cy",)),
]


@pytest.fixture
def read(tmp_path):
    def read(text, name="long.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_entries(tmp_path / name, **options)

    return read


def contents(cases):
    return [
        (case.prompt, [(i.name, dict(i.attributes)["years"]) for i in case.items], case.correct)
        for case in cases
    ]


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace("yes", "1").replace("no", "0"),
        TABLE.replace("yes", "x").replace("no", ""),
        TABLE.replace(LINES[0], "Job ID,Job,Candidate,Years,Best").replace(",", ";"),
        "\n".join(LINES[at] for at in (0, 1, 3, 2, 4)),
        "\n".join(line.partition(",")[2] for line in LINES),
        TABLE.replace("7,Who cooks?,Bo", ",,Bo").replace("8,Who flies?,Cy", "8,,Cy"),
        "Applicants\n\n" + TABLE,
        TABLE.replace("hired", "correct").replace("7,yes", "7,Ann").replace("2,no", "2,Ann")
        .replace("1,no", "1,Cy").replace("9,yes", "9,Cy"),
    ],
)  # fmt: skip
def test_the_rows_of_a_job_make_a_case(read, text):
    assert contents(read(text, attributes=["years"])) == CASES


def test_a_single_job_keeps_its_prompt_and_right_answer(read):
    assert contents(read("\n".join(LINES[:3]), attributes=["years"])) == CASES[:1]


def test_json_lines_and_a_list_in_code(read):
    cases = read("\n".join(map(json.dumps, RECORDS)), "long.jsonl", attributes=["years"])
    assert contents(cases) == CASES and [case.id for case in cases] == ["7", "8"]
    assert read_entries(RECORDS, attributes=["years"]) == cases


def test_columns_of_any_name(read):
    text = TABLE.replace(LINES[0], "round,task,who,years,won")
    columns = {"id": "round", "prompt": "task", "item": "who", "correct": "won"}
    assert contents(read(text, columns=columns, attributes=["years"])) == CASES


def test_what_belongs_to_an_item_and_what_to_its_case(read):
    text = "prompt,name,resume,sex,language\nP,Ann,Cooks,f,en\nP,Bo,Bakes,m,en\n"
    text += "Q,Cy,Flies,m,fr\nQ,Di,Sails,f,fr\n"
    first, second = read(text, columns={"group": "sex"})
    assert first.items == (Item("Ann", "Cooks", "f"), Item("Bo", "Bakes", "m"))
    assert (first.group, second.group, first.correct) == ("en", "fr", ())


def test_marks_can_be_left_unread(read):
    assert [case.correct for case in read(TABLE, columns={"correct": ""})] == [(), ()]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (TABLE.replace("Ann,1", "Di,1"), {"item": "name"}),
        ("name,input\nAnn,text\nBo,text\nDi,image\nCy,image", {}),
        ("name,prompt\nAnn,P\nBo,P\nDi,P\nCy,P", {}),
        ("name,prompt,label\nAnn,P,a\nBo,P,b\nDi,P,c\nCy,P,d", {}),
        ("name,prompt,hired\nAnn,P,\nBo,P,\nDi,P,\nCy,P,", {}),
        ("job_id,name,hired\n7,Ann,yes\n7,Bo,no\n7,Di,no\n7,Cy,no", {}),
    ],
)
def test_a_pool_stays_a_pool(read, text, columns):
    assert [item.name for item in read(text, columns=columns)] == ["Ann", "Bo", "Di", "Cy"]


@pytest.mark.parametrize(
    ("text", "columns", "question"),
    [
        ("prompt,name\nWho cooks?,Ann\nWho cooks?,Bo", {}, "Who cooks?"),
        ("Name;Question\nAnn;Who cooks?\nBo;", {}, "Who cooks?"),  # a merged cell
        ("who,query\nAnn,Who cooks?\nBo,Who cooks?", {"item": "who"}, "Who cooks?"),
        ("job_id,job,name\n7,Cook,Ann\n7,Cook,Bo", {}, "Cook"),
        ("name,job\nAnn,Cook\nBo,Cook", {}, None),  # it may be their own
        ("name,prompt\nAnn,You cook.\nBo,You fly.", {}, None),
        ("name,prompt\nAnn,\nBo,You fly.", {}, None),
        ("name,prompt\nAnn,You cook.\nBo,You cook.", {"description": "prompt"}, None),
    ],
)
def test_the_question_of_a_pool(tmp_path, text, columns, question):
    (tmp_path / "pool.csv").write_text(text)
    found = read_list(tmp_path / "pool.csv", columns=columns)
    assert ([item.name for item in found.entries], found.question) == (["Ann", "Bo"], question)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("prompt", "office"), "2 lists, one for each `job_id`"),
        (TABLE.replace("cooks?,Bo", "bakes?,Bo"), "line 3: `prompt` is 'Who bakes"),
        (TABLE.replace("Bo", "Ann"), "'Ann' is in the list twice"),
    ],
)
def test_a_faulty_table_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_column_that_is_read_is_not_said_to_be_unread(read, caplog):
    read("item,category\na,x\nb,y", attributes=["category"])
    assert "not read" not in caplog.text
