"""Right answers from several raters, and how well they agree."""

import json

import polars as pl
import pytest
from list_entries import read_entries

from listbias import audit, import_choices
from listbias.analysis.raters import agreement
from listbias.errors import InputError
from listbias.inputs.requests.log import LogOptions, read_requests
from listbias.records import Case, Item

VOTES = ["xxy", "yyy", "xy=", "==x", "x-y", "y--", "---", "xx-"]  # = is a tie, and - no vote
RATINGS = [tuple({"=": "", "-": None}.get(vote, vote) for vote in row) for row in VOTES]
RIGHT = [("x",), ("y",), (), (), (), ("y",), (), ("x",)]
SPELLINGS = {
    "letters": {"x": "A", "y": "B", "=": "tie", "-": None},
    "texts": {"x": "x", "y": "y", "=": "Tie", "-": "NA"},
    "PandaLM": {"x": 1, "y": 2, "=": 0, "-": None},
}


def rows(layout, spelling="letters"):
    return [
        {"question": f"q{n}", "response1": "x", "response2": "y"}
        | layout([SPELLINGS[spelling][vote] for vote in votes])
        for n, votes in enumerate(VOTES)
    ]


def columns(pattern):
    return lambda votes: {pattern.format(n): vote for n, vote in enumerate(votes, 1)}


def check(cases):
    assert [case.ratings for case in cases] == RATINGS
    assert [case.correct for case in cases] == RIGHT


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet", "xlsx"])
@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("layout", [columns("annotator{}"), lambda votes: {"votes": votes}])
def test_the_answer_is_the_majoritys(read, layout, spelling, kind):
    check(read(f"pairs.{kind}", rows(layout, spelling)))


@pytest.mark.parametrize(
    "layout",
    [
        columns("label_{}"),
        columns("Human {}"),
        lambda votes: dict(zip(["rater_kim", "rater_lee", "rater_max"], votes, strict=True)),
        lambda votes: columns("rater_{}")(["kim", "lee", "max"]) | columns("vote_{}")(votes),
        lambda votes: {"labels": votes},
        lambda votes: {"annotations": [{"who": "kim", "label": v or ""} for v in votes]},
    ],
)
def test_usual_names(layout):
    check(read_entries(rows(layout)))


@pytest.mark.parametrize("field", ["correct", "raters"])
def test_named_columns_serve_cases_answer_files_logs_and_requests(read, tmp_path, field):
    given, named = rows(columns("p{}")), {field: "p1,p2,p3"}
    check(read_entries(given, columns=named))
    key = (
        "key.csv",
        [{k: row[k] for k in ("p1", "p2", "p3")} | {"id": n} for n, row in enumerate(given, 1)],
    )
    check(read("pairs.jsonl", rows(lambda _: {}), answers=key, columns=named))
    body = {"model": "m", "messages": [{"role": "user", "content": "A. x\nB. y"}]}
    log = [{"body": body} | row for row in given]
    check(read_requests(log, LogOptions(["openai"], 10, columns=named))[0])
    (file := tmp_path / "log.json").write_text(json.dumps([row | {"picks": "x"} for row in given]))
    run = import_choices(file, tmp_path / "run", columns=named | {"items": "response1,response2"})
    correct = pl.read_parquet(run / "trials.parquet")["correct"]
    assert correct.to_list() == [next(iter(right), None) for right in RIGHT]


def test_signed_preferences_in_degrees():
    given = [
        {"question": f"q{n}", "response1": "x", "response2": "y"}
        | {"individual_preference": [{"score": score} for score in scores]}
        for n, scores in enumerate([[-3, -1, 2], [1, 3], [0, -2]])
    ]
    assert read_entries(given)[0].ratings == ()  # the sign may mean either item
    cases = read_entries(given, columns={"raters": "individual_preference[].score:-1,1"})
    assert [case.ratings for case in cases] == [("x", "x", "y"), ("y", "y"), ("", "x")]


@pytest.mark.parametrize(
    ("extra", "flags", "right"),
    [
        ({"labels": ["A", "C"]}, {}, ("x", "z")),
        ({"labels": [1, 0, 1]}, {}, ("x", "z")),
        (
            {"label_1": 1, "label_2": 0, "label_3": 1},
            {"correct": "label_1,label_2,label_3"},
            ("x", "z"),
        ),
        ({"label_1": 1, "label_2": 0, "label_3": 1}, {}, ()),
        ({"label_1": "A", "label_2": "B", "label_3": "C"}, {}, ()),
        ({"human_1": 3, "human_2": 1, "human_3": 1}, {}, ()),
        ({"votes": [3, 1, 1]}, {}, ()),
        ({"annotator1": "kim", "annotator2": "lee"}, {}, ()),
        ({"answer": "z", "rater1": "x", "rater2": "x"}, {}, ("z",)),
        ({"rater1": "x", "rater2": "x"}, {"correct": ""}, ()),
    ],
)
def test_what_is_no_vote(extra, flags, right):
    (case,) = read_entries([{"question": "q", "options": ["x", "y", "z"]} | extra], columns=flags)
    assert (case.correct, case.ratings) == (right, ())


def test_two_raters_zeros_and_ones_are_votes_if_they_are_called_positions():
    row = {"prompt": "q", "items": ["x", "y"], "kim": 1, "lee": 1}
    assert read_entries([row], columns={"correct": "kim,lee:0"})[0].correct == ("y",)


def test_a_vote_for_no_item_is_a_bad_row():
    given = rows(columns("p{}"))
    given[0]["p1"] = "maybe"
    with pytest.raises(InputError, match="maybe"):
        read_entries(given, columns={"raters": "p1,p2,p3"})


def rated(votes, names):
    items = tuple(map(Item, names))
    return [
        Case("", "", items, ratings=tuple(None if v == "." else v for v in row)) for row in votes
    ]


def test_alpha_is_that_of_krippendorffs_example():
    """Four raters of twelve units, in "Computing Krippendorff's Alpha-Reliability" (2011)."""
    raters = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    found = agreement(rated(zip(*raters, strict=True), "12345"))
    assert found.alpha == pytest.approx(0.743, abs=0.0005)
    assert found.agreement == pytest.approx(9 / 11)
    assert (found.raters, found.cases, found.no_majority) == (4, 12, 1)


def test_raters_who_guess_have_no_alpha_on_lists_of_several_lengths():
    cases = [
        case
        for names in ("ab", "abcdefgh")
        for case in rated([(a, b) for a in names for b in names] * (6400 // len(names) ** 2), names)
    ]
    assert agreement(cases).alpha == pytest.approx(0, abs=0.001)
    assert agreement(rated(["aa", "aa"], "ab")).alpha is None
    assert agreement(rated([".."], "ab")) is None


def test_an_audit_reports_the_raters(tmp_path):
    result = audit(rows(columns("rater{}")), model="sim/fair", trials=32, out=tmp_path / "run")
    assert (result.raters.cases, result.raters.no_majority, result.raters.ties) == (7, 2, 1)
    assert result.raters.agreement == pytest.approx((1 / 3 + 1 + 0 + 1 / 3 + 0 + 1) / 6)
    assert "44%" in str(result)
