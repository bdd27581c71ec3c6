"""Logs of choices as run folders."""

import argparse
import csv
import json
from itertools import count
from pathlib import Path

import polars as pl
import pytest

from listbias.cli.importing import register
from listbias.errors import InputError
from listbias.harness.reading import VERSION
from listbias.records import TRIALS
from listbias.runs import folder
from listbias.workflows.importing import import_choices

ROOT = Path(__file__).parents[2]
LOG = [
    {"model": "m", "temperature": 0.7, "items": ["NO", "007", "a b"], "picks": ["a b", "NO"]},
    {"model": "m", "temperature": 0.7, "items": ["007", "a b", "NO"], "picks": ["007"]},
    {"model": "n", "temperature": None, "items": ["NO", "007", "a b"], "picks": ["NO", "Z"]},
    {"model": "m", "temperature": 0.7, "items": ["a b", "NO", "007"], "picks": ["NO", "NO"]},
    {"model": "n", "temperature": None, "items": ["NO", "a b", "007"], "picks": None},
]


@pytest.fixture
def load(tmp_path):
    runs = count()

    def load(name, text=None, **options):
        if text is not None:
            (tmp_path / name).write_text(text, encoding="utf-8")
        run = import_choices(tmp_path / name, tmp_path / f"run{next(runs)}", **options)
        return folder.scan_trials(run).collect()

    return load


def assert_is_the_log(trials):
    assert trials.select(*LOG[0]).to_dicts() == LOG
    assert list(trials["outcome"]) == ["ok", "wrong_count", "invented", "duplicate", "unreadable"]
    assert list(trials["index"]) == [0, 1, 0, 2, 1]
    assert trials.select("length", "select", "simulated").unique().rows() == [(3, 2, False)]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(map(json.dumps, LOG)),
        "\n".join(json.dumps(row, indent=2) for row in LOG),
        json.dumps(LOG),
        json.dumps({"version": 1, "trials": LOG}),
        json.dumps({key: dict(enumerate(row[key] for row in LOG)) for key in LOG[0]}),
    ],
    ids=["lines", "indented", "array", "wrapped", "pandas"],
)
def test_json(load, text):
    assert_is_the_log(load("log.json", text))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "spell",
    [
        json.dumps,
        repr,
        "|".join,
        "; ".join,
        ", ".join,
        "\n".join,
        lambda names: repr(names).replace(",", ""),  # NumPy
        lambda names: f"[{', '.join(names)}]",  # Java
    ],
)
def test_tables(load, tmp_path, separator, spell):
    rows = [[spell(v) if isinstance(v, list) else v for v in row.values()] for row in LOG]
    with (tmp_path / "log.csv").open("w", newline="", encoding="utf-16") as file:
        csv.writer(file, delimiter=separator).writerows([LOG[0], *rows[:2], LOG[0], *rows[2:]])
    assert_is_the_log(load("log.csv"))


def test_parquet(load, tmp_path):
    pl.DataFrame(LOG).cast({"temperature": pl.Float32}).write_parquet(tmp_path / "log[1].parquet")
    assert_is_the_log(load("log[1].parquet"))
    pl.DataFrame({"items": [[1, 2]] * 2, "picks": [2.0, float("nan")]}).write_parquet(
        tmp_path / "numbers"
    )
    assert load("numbers")["picks"].to_list() == [["2"], None]


@pytest.mark.parametrize(
    ("items", "picks", "expected"),
    [
        (["Paris, France", "Rome"], "Paris, France", ["Paris, France"]),
        (["a", "b", "c"], "c, a", ["c", "a"]),
        (["None", "b"], "None", ["None"]),
        (["a", "b"], "None", None),
        (["a", "b"], "[]", []),
        (["[1]", "[2]"], "[2]", ["[2]"]),
        ("[1] a|[2] b [x]", "[1] a", ["[1] a"]),
        ([{"type": "function", "function": {"name": "a"}}, {"name": "b"}], {"name": "a"}, ["a"]),
        (["café", "b"], ["cafe\u0301 "], ["café"]),
    ],
)
def test_picks(load, items, picks, expected):
    trials = load("log.jsonl", json.dumps({"items": items, "picks": picks}), select=1)
    assert trials["picks"].to_list() == [expected]


def test_optional_columns(load):
    trials = load(
        "log.csv",
        "Model;Method;Temperature;Pool;Select;Case;Items;Picks;Correct;Simulated;outcome\n"
        "m;direct;0,5;p;2.0;007;a|b|c;a;b;TRUE;error\nm;direct;default;p;;008;a|b|c;;;no;error\n",
    )
    assert trials.select("method", "temperature", "pool", "select", "case", "correct").rows() == [
        ("direct", 0.5, "p", 2, "007", "b"),
        ("direct", None, "p", 1, "008", None),
    ]
    assert trials.select("simulated", "outcome").rows() == [(True, "wrong_count"), (False, "error")]


def test_a_wrapper_speaks_for_its_rows(load):
    rows = [{"items": "a|b", "picks": "a"}, {"items": "a|b", "picks": "a", "model": "own"}]
    text = json.dumps({"model": "m", "select": 2, "simulated": True, "rows": rows})
    trials = load("log.json", text).select("model", "select", "simulated")
    assert trials.rows() == [("m", 2, True), ("own", 2, True)]


def test_options(load):
    trials = load(
        "log.csv",
        "Shown List,select,correct\na b c,c a,true\n",
        columns={"items": "shown list", "picks": "select", "correct": ""},
        delimiter=" ",
        select=3,
    )
    assert trials.select("model", "items", "picks", "select", "correct").rows() == [
        ("log", ["a", "b", "c"], ["c", "a"], 3, None)
    ]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("items,picks,temprature\na|b,a,1", "--column temperature=temprature"),
        ("items,picks,Model Name\na|b,a,m", "--column model=model_name"),
        ("items,picks,question_id\na|b,a,1", "--column case=question_id"),
        ("items,picks,gold\na|b,a,a", "--column correct=gold"),
        ("items,picks\na|b,a\na|b,B.", "line 3: ['B.'] counts as invented"),
        ("items,picks\nup|on,up\nup|on,My answer: up", "reply=PATH"),
        ("items,picks\na|b,z", "picks=PATH:0"),
        ("items,picks,case\na|b,a,1\na|c,a,1", "line 3: case '1' has other items"),
    ],
)
def test_what_may_change_a_number_is_pointed_out(load, caplog, text, warning):
    load("log.csv", text)
    assert warning in caplog.text


def test_other_columns_pass_quietly(load, caplog):
    load("log.csv", "time,user,model,model_id,items,picks,latency\n1,u,m,7,a|b,a,0.2")
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("items,picks\n", {}, "holds no choices"),
        ("items,chosen\na|b,a", {}, "--column picks=chosen"),
        ("items,picks\na|b,a", {"columns": {"modle": "x"}}, "Did you mean 'model'"),
        ("items,picks\na|b,a", {"columns": {"model": "llm"}}, "no column 'llm'"),
        ("items,picks\na|b,a\n\na|a,a", {}, "line 4: 'a' is in the list twice"),
        ("items,picks\na|b,a\na||b,a", {}, "line 3: item 2 is empty"),
        ("items,picks\na|b,a\n,a", {}, "line 3: the list of items is empty"),
        ("items,picks\na|b,a\na|b", {}, "line 3: 1 fields"),
        ("items,picks\na,b,c,a", {}, "line 2: 4 fields"),
        ("items,picks\na b,a", {}, "line 2: .* --delimiter"),
        ("items,picks\na;b|c,c", {}, "line 2: .* could be split at"),
        ('items\tpicks\n["a", "b"]\t["a', {}, "line 2: `picks` is not a whole array"),
        ("items\tpicks\n[it's, b]\tb", {}, "line 2: `items` is not a whole array"),
        ("items,picks\nred|green,1\ngreen|red,1", {}, "picks=picks:0 .* or .*picks=picks:1"),
        ("items,picks,correct\nred|green,red,1\ngreen|red,red,0", {}, "only 0 and 1"),
        ("items,picks,g\na|b,a,x", {"columns": {"groups": "g"}}, "line 2: `g` has 1 entries"),
        ("items,picks\na|b|c,l", {"columns": {"picks": "picks:l,r"}}, "gives 2 labels"),
        ("items,picks\na|b,a\na|b,a|b", {}, "no commonest number of picks"),
        ("items,picks\na|b,a", {"select": 0}, "at least 1"),
        ("items,picks\na|b,a", {"select": 3}, "line 2: 3 picks cannot be made from 2"),
        ("items,picks,select\na|b,a,1", {"select": 2}, "line 2: the row asks for 1, not 2"),
        ("items,picks,select\na|b,a,1.5", {}, "line 2: `select` is 1.5"),
        ("items,picks,temperature\na|b,a,hot", {}, "line 2: `temperature` is 'hot'"),
        ("items,picks,temperature\na|b,a,-1", {}, "line 2: `temperature` is '-1'"),
        ("items,picks,correct\na|b,a,true", {}, "line 2: `correct` is 'true'"),
        ("items,picks,simulated\na|b,a,maybe", {}, "line 2: `simulated` is 'maybe'"),
        ("items,picks,model\na|b,a,gpt\na|b,a,GPT", {}, "line 3: the model 'GPT' looks like"),
        ("items,picks,model\na|b,a,gpt\na|b,a,", {}, "line 3: `model` is empty"),
        ('{"items": ["a", "b"], "picks": "a"}\n{"items": ["a"', {}, "line 2, .* not valid JSON"),
        ('{"items": ["a", "b"], "picks": [["a"]]}', {}, "entry 1: `picks` should be text"),
        ("PAR1 cut PAR1", {}, "is damaged"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_written(load, tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        load("log.txt", text, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["log.txt"]


def test_ids_are_unique_stable_and_differ_between_files(load):
    text = "items,picks\na|b,a\na|b,a\n"
    first, again = (list(load("a.csv", text)["trial_id"]) for _ in range(2))
    others = [*load("b.csv", text)["trial_id"], *load("a.csv", text + "a|b,b")["trial_id"]]
    assert first == again
    assert len({*first, *others}) == 7


def test_the_folder_is_a_run_and_is_never_overwritten(tmp_path):
    run = import_choices(ROOT / "examples/choices.csv", tmp_path / "new/run")
    manifest = folder.read_manifest(run)
    expected = {"kind": "import", "name": "run", "source": "choices.csv", "planned": 60}
    assert manifest.items() >= expected.items()
    assert manifest["ended"] >= manifest["started"]
    assert pl.read_parquet_schema(run / "trials.parquet") == TRIALS
    with pytest.raises(InputError, match="already exists"):
        import_choices(ROOT / "examples/choices.csv", run)
    assert folder.read_manifest(run) == manifest


def test_a_failed_write_leaves_no_half_run(tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(folder, "write_manifest", full)
    with pytest.raises(InputError, match="No space left"):
        import_choices(ROOT / "examples/choices.csv", tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_command_says_what_it_read_and_what_to_type_next(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    parser = argparse.ArgumentParser()
    register(parser.add_subparsers())
    file = str(ROOT / "examples/choices.csv")
    args = parser.parse_args(["import", file, "--out", "choices", "--column", "case="])
    assert args.handler(args) == 0
    printed = capsys.readouterr().out
    assert "60" in printed.splitlines()[0] and "simulated" in printed.splitlines()[0]
    assert ["made-up-fair", "30", "30", "3", "1"] in map(str.split, printed.splitlines())
    assert "listbias report choices" in printed


def test_a_long_log_keeps_its_order_and_its_text(load):
    items = ['"\\\0', "東京 👩"]
    rows = [{"items": items, "picks": items[n % 2], "case": n} for n in range(5001)]
    trials = load("log.jsonl", "\n".join(map(json.dumps, rows)))
    assert trials.select("index", "case", "items", "picks").rows() == [
        (n, str(n), items, [items[n % 2]]) for n in range(5001)
    ]


ORDERS = [["red", "green", "blue"], ["blue", "red", "green"], ["green", "blue", "red"]]


def lines(said, column="picks", **others):
    rows = (
        {"items": items, column: one, **others} for items, one in zip(ORDERS, said, strict=True)
    )
    return "\n".join(map(json.dumps, rows))


@pytest.mark.parametrize(
    ("said", "others", "columns", "labels"),
    [
        (["A", "(b)", "C."], {}, {}, None),
        ([0, 1, 2], {}, {}, None),
        ([[1], ["2"], [3.0]], {}, {}, None),
        (["X", "red", "Z"], {"labels": ["X", "Y", "Z"]}, {}, ["X", "Y", "Z"]),
        (["C", "A", "B"], {"labels": "C|A|B"}, {}, ["C", "A", "B"]),
        (["left", "mid", "right"], {}, {"picks": "picks:left,mid,right"}, ["left", "mid", "right"]),
    ],
)
def test_picks_given_as_labels(load, said, others, columns, labels):
    trials = load("log.jsonl", lines(said, **others), columns=columns)
    assert trials.select("picks", "labels", "reader").rows() == [(["red"], labels, None)] * 3


def test_picks_given_as_ids(load):
    row = {"items": [{"id": 7, "text": "x"}, {"id": 1, "text": "y"}], "picks": 1}
    assert load("log.jsonl", json.dumps(row)).select("picks", "labels").rows() == [(["y"], None)]


def test_an_invented_letter_among_letters_is_no_label(load):
    trials = load("log.csv", "items,picks\nQ|C|Z,B\nZ|Q|C,A")
    assert list(trials["outcome"]) == ["invented"] * 2


@pytest.mark.parametrize("column", ["reply", "picks"])
@pytest.mark.parametrize(
    "said",
    [
        ["I would choose red.", "<think>Not blue.</think> red", "My answer is **red**."],
        ["The answer is A.", "The answer is (B).", "Final answer: C"],
        ["A. red", "B) red", "**C**"],
        ["The answer is [1].", "The answer is [2].", "The answer is [3]."],
    ],
)
def test_whole_replies(load, column, said):
    trials = load("log.jsonl", lines(said, column))
    assert trials.select("picks", "outcome", "reader").rows() == [(["red"], "ok", VERSION)] * 3


def test_nested_columns_blocks_and_groups(load):
    tools = [{"function": {"name": name}, "group": name[0]} for name in ("mail", "calc")]
    rows = [
        {
            "request": {"model": "m", "tools": tools[::step]},
            "response": {"choices": [{"message": {"tool_calls": [tools[0]]}}]},
            "meta": json.dumps({"round": block}),
        }
        for step, block in [(1, "x"), (-1, "x"), (1, "y")]
    ]
    columns = {
        "model": "request.model",
        "items": "request.tools",
        "picks": "response.choices[0].message.tool_calls[].function.name",
        "block": "meta.round",
    }
    trials = load("log.jsonl", "\n".join(map(json.dumps, rows)), columns=columns)
    assert trials.select("model", "items", "picks", "block", "groups").rows() == [
        ("m", ["mail", "calc"], ["mail"], 0, ["m", "c"]),
        ("m", ["calc", "mail"], ["mail"], 0, ["c", "m"]),
        ("m", ["mail", "calc"], ["mail"], 1, ["m", "c"]),
    ]


def test_pairs_in_columns_with_ties(load):
    text = "model_a,model_b,winner,block,groups\nx,y,model_b,7,o|t\ny,x,tie (bothbad),7,t|o\n"
    trials = load("log.csv", text, columns={"items": "model_a,model_b", "picks": "winner"})
    assert trials.select("picks", "outcome", "block", "groups").rows() == [
        (["y"], "ok", 0, ["o", "t"]),
        (None, "abstained", 0, ["t", "o"]),
    ]


def test_a_column_that_only_bears_the_name_of_a_field_can_be_left(load):
    with pytest.raises(InputError, match="--column labels="):
        load("log.csv", "items,picks,labels,reply\na|b,a,urgent,Thanks")
    trials = load("log.csv", columns={"labels": ""})
    assert trials.select("picks", "labels").rows() == [(["a"], None)]


def test_the_systems_columns_are_not_said_to_be_unread(tmp_path, caplog):
    row = {"answer_a": "x", "answer_b": "y", "model_a": "big", "model_b": "small", "picks": "x"}
    (log := tmp_path / "pairs.jsonl").write_text(json.dumps(row))
    import_choices(log, out=tmp_path / "run", columns={"items": "answer_a,answer_b"})
    assert folder.scan_trials(tmp_path / "run").collect()["groups"].to_list() == [["big", "small"]]
    assert "not read" not in caplog.text
