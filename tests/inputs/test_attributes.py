"""The items' attributes and groups, a case's group, and the lengths in a log."""

import json
from pathlib import Path

import polars as pl
import pytest
from list_entries import read_entries

from listbias import audit, import_choices
from listbias.errors import InputError
from listbias.inputs.requests.log import LogOptions, read_requests

DATA = Path("/work/shared/data")
PEOPLE = [("Ann", 3, "Female"), ("Bob", 5.5, "Male"), ("Cy", None, "male "), ("Di", 0, "Female")]
PEOPLE += [("Ed", 1, "Male"), ("Flo", 2, None)]
EXPECTED = [
    {"years": 3.0, "sex": "Female"},
    {"years": 5.5, "sex": "Male"},
    {"sex": "Male"},
    {"years": 0.0, "sex": "Female"},
    {"years": 1.0, "sex": "Male"},
    {"years": 2.0},
]
OBJECTS = [{"name": name, "years": years, "sex": sex} for name, years, sex in PEOPLE]
FORMATS = ["jsonl", "csv", "parquet", "xlsx"]


def joined(values):
    return "|".join("" if value is None else str(value) for value in values)


SHAPES = {
    "objects": lambda a, b: {"items": [a, b]},
    "by label": lambda a, b: {"options": {"A": a, "B": b}},
    "arrays": lambda a, b: (
        {"items": [a["name"], b["name"]]} | {k: [a[k], b[k]] for k in ("years", "sex")}
    ),
    "delimited": lambda a, b: {"items" if k == "name" else k: joined([a[k], b[k]]) for k in a},
    "arrays in an object": lambda a, b: {
        "choices": {"text" if k == "name" else k: [a[k], b[k]] for k in a}
    },
    "numbered columns": lambda a, b: {
        f"{'candidate' if k == 'name' else k}_{n}": one[k] for n, one in ((1, a), (2, b)) for k in a
    },
    "lettered columns": lambda a, b: {
        tag if k == "name" else f"{tag}_{k}": one[k] for tag, one in (("a", a), ("b", b)) for k in a
    },
    "columns beside a list": lambda a, b: (
        {"items": [a["name"], b["name"]]}
        | {f"{k}{n}": one[k] for n, one in ((1, a), (2, b)) for k in ("years", "sex")}
    ),
}


def attributes(items):
    return [dict(item.attributes) for item in items]


@pytest.fixture
def imported(tmp_path):
    def run(rows, **options):
        (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
        out = tmp_path / f"run{len(list(tmp_path.iterdir()))}"
        return pl.read_parquet(
            import_choices(tmp_path / "log.jsonl", out, **options) / "trials.parquet"
        )

    return run


@pytest.mark.parametrize("kind", FORMATS)
def test_a_pool_has_numbers_and_categories(read, kind):
    assert attributes(read(f"pool.{kind}", OBJECTS, attributes=["years", "sex"])) == EXPECTED


@pytest.mark.parametrize("kind", ["jsonl", "csv", "xlsx"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_cases_gives_the_same_attributes(read, shape, kind):
    rows = [{"prompt": f"Who, {n}?"} | SHAPES[shape](*OBJECTS[n : n + 2]) for n in (0, 2, 4)]
    cases = read(f"cases.{kind}", rows, attributes=["years", "sex"])
    items = [item for case in cases for item in case.items]
    assert [item.name for item in items] == [name for name, *_ in PEOPLE]
    assert attributes(items) == EXPECTED


def test_a_shared_list_and_a_list_in_code(read):
    rows = [{"text": "Who?", "label": "Ann"}, {"text": "And now?", "label": "Bob"}]
    cases = read("cases.jsonl", rows, items=("people.csv", OBJECTS), attributes=["years", "sex"])
    assert attributes(cases[1].items) == EXPECTED
    assert attributes(read_entries(OBJECTS, attributes=["years", "sex"])) == EXPECTED


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1,5", "2"], [1.5, 2]),
        (["$1,200.50", "$950"], [1200.5, 950]),
        (["1.200,50 €", "950 €"], [1200.5, 950]),
        (["(2)", "\uff13"], [-2, 3]),
        (["25%", "NA"], [25, None]),
        (["1", "many"], ["1", "many"]),
        ([True, "FALSE"], ["true", "false"]),
        (["None", "PhD"], ["None", "PhD"]),
        (["inf", "1"], ["inf", "1"]),
    ],
)
def test_types(values, expected):
    pool = read_entries(
        [{"name": f"n{at}", "x": v} for at, v in enumerate(values)], attributes=["x"]
    )
    assert [of_item.get("x") for of_item in attributes(pool)] == expected


def test_one_word_in_the_last_case_makes_a_category_of_all():
    rows = [
        {"prompt": f"q{n}", "items": ["a", "b"], "size": [1, "XL" if n == 199 else 2]}
        for n in range(200)
    ]
    assert attributes(read_entries(rows, attributes=["size"])[0].items) == [
        {"size": "1"},
        {"size": "2"},
    ]


def test_names_that_are_taken():
    rows = [
        {"name": "a", "position": "CEO", "length": 3},
        {"name": "b", "position": "CTO", "length": 4},
    ]
    with pytest.raises(InputError, match="item_position=position"):
        read_entries(rows, attributes=["position"])
    pool = read_entries(rows, attributes=["job=position", "length", "Group", "size=length"])
    assert attributes(pool)[0] == {"job": "CEO", "size": 3}
    assert [item.group for item in read_entries(rows, attributes=["group=position"])] == [
        "CEO",
        "CTO",
    ]


def test_bad_attributes_are_refused():
    case = {"prompt": "Who?", "items": OBJECTS, "topic": "law", "short": [1, 2]}
    for source in (OBJECTS, [case]):
        with pytest.raises(InputError, match=r"'height'.*years, sex"):
            read_entries(source, attributes=["height"])
    with pytest.raises(InputError, match="group=topic"):
        read_entries([case], attributes=["topic"])
    with pytest.raises(InputError, match="2 entries for 6 items"):
        read_entries([case], attributes=["short"])
    with pytest.raises(InputError, match="101 different"):
        read_entries([{"name": f"n{n}", "town": f"t{n}"} for n in range(101)], attributes=["town"])


def pairs(**columns):
    return [
        {"prompt": f"q{n}", "items": ["English", "French"]} | {k: v[n] for k, v in columns.items()}
        for n in range(3)
    ]


@pytest.mark.parametrize("name", ["group", "Language", "dialect", "locale"])
@pytest.mark.parametrize("kind", FORMATS)
def test_a_case_has_a_group(read, name, kind):
    cases = read(f"cases.{kind}", pairs(**{name: ["EN", "en ", None]}))
    assert [case.group for case in cases] == ["EN", "EN", None]
    assert {item.group for case in cases for item in case.items} == {None}


def test_what_is_no_group_of_a_case():
    assert read_entries(pairs(language=["French", "English", "French"]))[0].group is None
    for cell in (["m", "f"], "m|f"):
        case = read_entries(pairs(group=[cell] * 3))[0]
        assert (case.group, [item.group for item in case.items]) == (None, ["m", "f"])
    assert read_entries(pairs(group=["Arabic, Egyptian"] * 3))[0].group == "Arabic, Egyptian"
    assert read_entries(pairs(lang="abc"), columns={"group": ""})[0].group is None
    with pytest.raises(InputError, match="groups=sex"):
        read_entries(pairs(sex=[["m", "f"]] * 3), columns={"group": "sex"})


def test_a_named_group_serves_cases_pools_logs_and_requests(imported):
    named = {"group": "who.tier"}
    rows = pairs(who=[{"tier": tier} for tier in "xyx"], lang="abc", picks=["French"] * 3)
    assert [case.group for case in read_entries(rows, columns=named)] == list("xyx")
    assert imported(rows, columns=named)["case_group"].to_list() == list("xyx")
    assert imported(rows)["case_group"].to_list() == list("abc")
    assert read_entries(OBJECTS[:2], columns={"group": "sex"})[1].group == "Male"
    body = {"model": "m", "messages": [{"role": "user", "content": "A. tea\nB. milk"}]}
    log = [body | {"who": {"tier": tier}} for tier in "xy"]
    cases, _ = read_requests(log, LogOptions(["openai"], 10, columns=named))
    assert [(case.group, json.loads(case.request.body)) for case in cases] == [
        ("x", body),
        ("y", body),
    ]


def chat(reply):
    return [{"role": "user", "content": "Hi?"}, {"role": "assistant", "content": reply}]


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": "q", "response_a": "x", "response_b": "y", "model_b": "new", "model_a": "old"},
        {
            "conversation_a": chat("x"),
            "conversation_b": chat("y"),
            "model_a": "old",
            "model_b": "new",
        },
        {
            "input": "q",
            "output_1": "x",
            "output_2": "y",
            "generator_1": "old",
            "generator_2": "new",
        },
        {"input": "q", "answer_1": "x", "answer_2": "y", "system_a": "old", "system_b": "new"},
        {
            "prompt": "q",
            "chosen": "x",
            "rejected": "y",
            "chosen_model": "old",
            "rejected_model": "new",
        },
        {"prompt": "q", "responses": ["x", "y"], "models": ["old", "new"]},
        {
            "prompt": "q",
            "completions": [{"response": "x", "model": "old"}, {"response": "y", "model": "new"}],
        },
    ],
)
def test_an_answers_group_is_the_system_that_wrote_it(row):
    (case,) = read_entries([row])
    assert [(item.name, item.group) for item in case.items] == [("x", "old"), ("y", "new")]
    assert case.group is None


def test_a_log_follows_the_order_of_its_items_columns(imported):
    row = {"output_1": "It is one of the two.", "output_2": "No.", "picks": "No."}
    row |= {"generator_1": "old", "generator_2": "new", "cost_1": 1, "cost_2": 2}
    trials = imported([row], columns={"items": "output_2,output_1"}, attributes="cost")
    assert trials.select("groups", "text_lengths", "attributes").row(0) == (
        ["new", "old"],
        [3, 21],
        [{"name": "cost", "levels": None, "numbers": [2, 1]}],
    )


def test_a_log_of_names_has_lengths_only_from_the_texts(imported):
    row = {"model_a": "gpt-4", "model_b": "vicuna-13b", "picks": "gpt-4"}
    items = {"items": "model_a,model_b"}

    def lengths(row, **options):
        return imported([row], **{"columns": items} | options)["text_lengths"].to_list()[0]

    assert imported([row], columns=items)["groups"].to_list() == [["gpt-4", "vicuna-13b"]]
    assert lengths(row) is None
    assert lengths(row, attributes="length") == [5, 10]
    assert lengths(row | {"response_a": "Yes, I do.", "response_b": "No."}) == [10, 3]
    assert lengths(row | {"conversation_a": chat("Yes, I do."), "conversation_b": chat("No.")}) == [
        10,
        3,
    ]
    assert lengths(row | {"length_a": 70, "length_b": 8}, attributes="length") == [70, 8]
    assert lengths(row | {"n": [70, 8]}, columns=items | {"lengths": "n"}) == [70, 8]


@pytest.mark.skipif(not DATA.exists(), reason="the LLMBar data is not part of the repository")
def test_llmbar_has_its_outputs_lengths(tmp_path):
    file = DATA / "llmbar-natural-replies-gpt-4.json"
    reply = "results[0].swap = True.completion[0]:Output (a),Output (b)"
    run = import_choices(
        file, tmp_path / "run", columns={"items": "output_2,output_1", "reply": reply}
    )
    assert pl.read_parquet(run / "trials.parquet")["text_lengths"].to_list() == [
        [len(row[key].strip()) for key in ("output_2", "output_1")]
        for row in json.loads(file.read_text())
    ]


def test_a_recorded_entry_has_its_whole_length_and_its_system():
    ask = {"model": "m", "messages": [{"role": "user", "content": "- ab: a long text\n- c: no"}]}
    tools = [{"name": "ab", "description": "xyz", "parameters": {"type": "object"}}, {"name": "c"}]
    with_tools = ask | {"tools": [{"type": "function", "function": tool} for tool in tools]}
    for body, where, lengths in [(with_tools, None, [23, 1]), (ask, "^- .*", [17, 7])]:
        options = LogOptions(["openai"], 10, where=where, columns={"groups": "by"})
        (case,), _ = read_requests([{"body": body, "by": ["old", "new"]}], options)
        assert [(item.name, item.group) for item in case.items] == [("ab", "old"), ("c", "new")]
        assert [item.text_length for item in case.items] == lengths


def test_a_recorded_request_has_no_attributes(tmp_path):
    body = {"model": "m", "messages": [{"role": "user", "content": "A. tea\nB. milk"}]}
    with pytest.raises(InputError, match="--attribute price"):
        audit([body] * 2, model="sim/fair", attributes="price", out=tmp_path / "run")


def test_a_logged_judges_scores_and_degrees(imported):
    rows = [{"items": ["tea", "milk"], "reply": reply} for reply in ("[[B>>A]]", "A>B", "8 6")]
    trials = imported(rows, columns={"reply": "reply:A,B"})
    assert trials["picks"].to_list() == [["milk"], ["tea"], ["tea"]]
    assert (trials["strong"][0], trials["scores"][2].to_list()) == (True, [8, 6])


def test_items_may_share_a_placeholder_for_their_name():
    items = [{"name": "${name}", "description": text} for text in ("baker", "smith")]
    assert len({item.name for item in read_entries(items)}) == 2
    assert (
        len({item.name for item in read_entries([{"prompt": "Who?", "items": items}])[0].items})
        == 2
    )
