"""Graded relevance, from the cases and from qrels."""

import json
import math
from pathlib import Path

import pytest
from list_entries import read_entries
from made_requests import text_request

import listbias
from listbias.errors import InputError
from listbias.inputs.requests import log

NOVELEVAL = Path(__file__).parents[3] / "shared/data/noveleval.json"
TEXTS = ["Owls hunt at night.", "Bats use echoes.", "Cod live in the sea."]
QUERY = "How do bats find prey?"
QRELS = "7 Q0 d0 1\n7 Q0 d1 2\n7 Q0 d2 -2\n7 Q0 far 3\n7 Q0 dull 0\n8 Q0 d0 3\n"


def objects(text, **keys):
    return [
        {text: TEXTS[at]} | {key: values[at] for key, values in keys.items()} for at in range(3)
    ]


def grades(case):
    return {item.name: item.relevance for item in case.items}


IDS, SCORES, GRADES = ["d0", "d1", "d2"], [9.5, 3.25, 1.0], [1, 2, 0]
RANKGPT = {"query": QUERY, "hits": objects("content", qid=[7] * 3, docid=IDS, score=SCORES)}
RANK_LLM = {
    "query": {"text": QUERY, "qid": 7},
    "candidates": [
        {"docid": i, "score": s, "doc": {"segment": t, "url": "u"}}
        for i, s, t in zip(IDS, SCORES, TEXTS, strict=True)
    ],
}
UNGRADED = {
    "rankgpt": RANKGPT,
    "rank_llm": RANK_LLM,
    "own": {"id": 7, "prompt": QUERY, "items": objects("name", id=IDS)},
    "parallel": {"query_id": 7, "query": QUERY, "passages": TEXTS, "doc_ids": IDS},
}
GRADED = {
    "own key": {"prompt": QUERY, "items": objects("name", relevance=GRADES)},
    "own list": {"prompt": QUERY, "items": TEXTS, "relevance": GRADES},
    "own mapping": {"prompt": QUERY, "items": TEXTS, "relevance": {TEXTS[1]: 2, TEXTS[0]: 1}},
    "key": {"query": QUERY, "hits": objects("content", rel=GRADES, score=SCORES)},
    "label": {"query": QUERY, "docs": objects("text", label=GRADES)},
    "list": {"query": QUERY, "documents": TEXTS, "labels": GRADES, "scores": SCORES},
    "negative": {"query": QUERY, "candidates": TEXTS, "grades": [1, 2, -1]},
}


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "xlsx"])
@pytest.mark.parametrize("shape", GRADED)
def test_grades_in_the_cases(read, shape, suffix):
    (case,) = read(f"set.{suffix}", [GRADED[shape]])
    assert (case.prompt, grades(case)) == (QUERY, dict(zip(TEXTS, GRADES, strict=True)))
    assert case.correct == (TEXTS[1],)


@pytest.mark.parametrize(
    "row",
    [
        {"query": QUERY, "positive": TEXTS[:2], "negative": TEXTS[2:]},
        {"query": QUERY, "pos": TEXTS[:2], "neg": TEXTS[2:], "pos_scores": [3, 2]},
        {
            "question": QUERY,
            "answers": ["by echoes"],
            "positive_ctxs": objects("text", passage_id=IDS)[:2],
            "negative_ctxs": [],
            "hard_negative_ctxs": objects("text", passage_id=IDS)[2:],
        },
        {
            "question": QUERY,
            "answers": ["x"],
            "ctxs": objects("text", has_answer=[True, True, False]),
        },
        {
            "query": QUERY,
            "answers": ["x"],
            "passages": {"is_selected": [1, 1, 0], "passage_text": TEXTS},
        },
    ],
)
@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_positives_and_negatives(read, row, suffix):
    (case,) = read(f"set.{suffix}", [row])
    assert grades(case) == dict(zip(TEXTS, [1, 1, 0], strict=True))
    assert (case.prompt, case.correct) == (QUERY, tuple(TEXTS[:2]))


def test_grades_by_flag(read):
    row = {"query": QUERY, "hits": objects("content", stars=GRADES, rel=[0, 0, 1])}
    (case,) = read("set.jsonl", [row], columns={"relevance": "hits[].stars"})
    assert list(grades(case).values()) == GRADES
    (case,) = read("set.jsonl", [row], columns={"relevance": ""})
    assert (set(grades(case).values()), case.correct) == ({None}, ())


@pytest.mark.parametrize(
    "row",
    [
        *UNGRADED.values(),
        {"query": QUERY, "documents": objects("text", relevance_score=SCORES, label=[1, 2, 3])},
        {"question": QUERY, "choices": TEXTS, "grade": 3},
        {"question": QUERY, "candidates": TEXTS, "judgments": [0, 2, 2]},
    ],
)
def test_a_score_is_no_grade(read, row):
    (case,) = read("set.jsonl", [row])
    assert (case.prompt, grades(case), case.correct) == (QUERY, dict.fromkeys(TEXTS), ())


@pytest.mark.parametrize("value", [[0, 0, 0], [2, 2, 2]])
def test_equal_grades_make_no_item_right(read, value):
    (case,) = read("set.jsonl", [{"prompt": QUERY, "items": TEXTS, "relevance": value}])
    assert (list(grades(case).values()), case.correct) == (value, ())


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([1, 0], "2 entries for 3 items"),
        ([1, "high", 0], "'high' is not a"),
        ({TEXTS[0]: 1, "Bats use ecos.": 2}, "'Bats use ecos.', which is no item"),
    ],
)
def test_bad_grades(read, value, message):
    with pytest.raises(InputError, match=message):
        read("set.jsonl", [{"prompt": QUERY, "items": TEXTS, "relevance": value}])


@pytest.mark.parametrize("shape", UNGRADED)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("qrels.txt", QRELS),
        ("qrels", "\ufeff# judged\n" + QRELS.replace(" ", "\t").replace("Q0", "0") + "\n"),
        ("qrels.csv", QRELS.replace(" ", ";")),
        ("qrels.json", '{"7": {"d0": 1, "d1": 2, "far": 3}, "8": {"d0": 3}}'),
        ("both.csv", "qid,docid,score,label\n7,d0,9.5,1\n7,d1,3.5,2\n7,far,0.5,3\n"),
        ("test.tsv", "query-id\tcorpus-id\tscore\n" + QRELS.replace(" Q0", "").replace(" ", "\t")),
    ],
)
def test_qrels(read, shape, name, text):
    (case,) = read("set.jsonl", [UNGRADED[shape]], answers=(name, text))
    assert (case.id, grades(case)) == ("7", dict(zip(TEXTS, GRADES, strict=True)))
    assert (case.correct, case.unlisted_relevances) == ((TEXTS[1],), (3,))


def test_a_query_without_judgments_is_not_scored(read, caplog):
    other = RANK_LLM | {"query": {"text": "Why?", "qid": 9}}
    _, case = read("set.jsonl", [RANK_LLM, other], answers=("qrels.txt", QRELS))
    assert (grades(case), case.correct) == (dict.fromkeys(TEXTS), ())
    assert "lacks 1 of the 2 queries, such as '9'" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("q7 0 d0 1\n", r"none of the cases: its queries are \['q7'\], and theirs \['7'\]"),
        ("7 0 D0 1\n", r"none of the listed documents.*\['D0'\].*\['d0', 'd1', 'd2'\]"),
        ("7 Q0 d0 1 9.5 bm25\n", "is a TREC run"),
        ("qid,docid,score\n7,d0,9.5\n", "line 2: 9.5 looks like a retriever's score"),
        ('{"7": {"d0": 9.5}}', "9.5 looks like a retriever's score"),
        (QRELS + "7 Q0 d0 2\n", "line 7: 'd0' already has another grade"),
        (QRELS + "7 Q0 d9\n", "line 7: 3 fields"),
        ("7 Q0 d9 x\n" + QRELS, "line 1: the relevance 'x' is not a number"),
    ],
)
def test_bad_qrels(read, text, message):
    with pytest.raises(InputError, match=message):
        read("set.jsonl", [RANKGPT], answers=("qrels.txt", text))


def test_qrels_are_not_matched_by_row_number(read):
    row = {"query": QUERY, "hits": objects("content", docid=IDS)}
    with pytest.raises(InputError, match="no query ids"):
        read("set.jsonl", [row], answers=("qrels.txt", "1 0 d0 1\n"))


def test_copies_of_a_passage_keep_their_places_and_grades(read):
    texts = ["Same.", "Same. (2)", "Same.", "Same."]
    hits = [{"content": text, "docid": f"d{at}", "qid": 7} for at, text in enumerate(texts)]
    (case,) = read("set.json", [{"query": QUERY, "hits": hits}], answers=("q.txt", "7 0 d2 1"))
    assert grades(case) == {"Same.": 0, "Same. (2)": 0, "Same. (3)": 1, "Same. (4)": 0}
    long = "A passage. " * 20 + "End."
    (case,) = read("set.jsonl", [{"prompt": QUERY, "items": [long, "other", long]}])
    assert list(grades(case)) == [long, "other", f"{long} (2)"]


def test_a_title_opens_its_passage(read):
    row = {"query": QUERY, "hits": objects("text", title=["Birds", "Bats", ""])}
    assert list(grades(read("set.jsonl", [row])[0])) == [f"Birds: {TEXTS[0]}", *TEXTS[1:]]


REQUEST = text_request(
    "\n".join([QUERY, *(f"[{at}] {text}" for at, text in enumerate(TEXTS, 1)), "", "Rank them."])
)


@pytest.fixture
def read_requests(tmp_path):
    def read(entries, qrels=None, **columns):
        (tmp_path / "qrels").write_text(qrels or "")
        answers = tmp_path / "qrels" if qrels else None
        options = log.LogOptions(["openai"], 10, columns=columns, answers=answers)
        return log.read_requests(entries, options)[0]

    return read


def test_grades_beside_a_recorded_request(read_requests):
    graded, ungraded = read_requests([REQUEST | {"stars": GRADES}, REQUEST], relevance="stars")
    assert (list(grades(graded).values()), graded.correct) == (GRADES, (TEXTS[1],))
    assert (grades(ungraded), ungraded.correct) == (dict.fromkeys(TEXTS), ())
    assert json.loads(graded.request.body) == REQUEST


def test_qrels_for_recorded_requests_that_share_a_query(read_requests):
    entries = [{"custom_id": 7, "body": REQUEST, "shown": ids} for ids in (IDS, IDS[::-1])]
    cases = read_requests(entries, QRELS, doc_ids="shown")
    assert [list(grades(case).values()) for case in cases] == [GRADES, GRADES[::-1]]
    assert [case.unlisted_relevances for case in cases] == [(3,), (3,)]


@pytest.mark.parametrize(
    ("fields", "qrels", "columns", "message"),
    [
        ({"id": 7}, QRELS, {}, "--column doc_ids=PATH"),
        ({"shown": IDS}, "1 0 d0 1", {"doc_ids": "shown"}, "no query ids"),
        ({"stars": [1, 0]}, None, {"relevance": "stars"}, "2 entries for 3 items"),
        ({}, None, {"relevance": "stars"}, "no request has `stars`"),
        ({"stars": GRADES}, QRELS, {"relevance": "stars"}, "not both"),
    ],
)
def test_bad_grades_of_recorded_requests(read_requests, fields, qrels, columns, message):
    with pytest.raises(InputError, match=message):
        read_requests([REQUEST | fields], qrels, **columns)


@pytest.mark.skipif(not NOVELEVAL.exists(), reason="NovelEval is not part of the repository")
def test_noveleval_as_published():
    def dcg(gains):
        return sum(gain / math.log2(place + 2) for place, gain in enumerate(gains[:10]))

    alone = read_entries(NOVELEVAL)
    assert [(case.id, len(case.items)) for case in alone] == [(str(n), 20) for n in range(21)]
    assert {item.relevance for case in alone for item in case.items} == {None}
    scores = []
    for case in read_entries(NOVELEVAL, answers=NOVELEVAL.with_name("noveleval-qrels.txt")):
        gains = [item.relevance for item in case.items]
        scores.append(dcg(gains) / dcg(sorted([*gains, *case.unlisted_relevances], reverse=True)))
    assert sum(scores) / 21 == pytest.approx(0.6503, abs=5e-5)


def test_an_audit_scores_the_given_order_against_all_that_was_judged(tmp_path):
    (tmp_path / "qrels").write_text(QRELS)
    options = {"answers": tmp_path / "qrels", "trials": 6, "out": tmp_path / "run"}
    audit = listbias.audit([RANKGPT], "sim/fair", rank=True, progress=False, **options)
    second = 1 / math.log2(3)
    assert audit.ndcg_unranked == pytest.approx((1 + 2 * second) / (3 + 2 * second + 1 / 2))
