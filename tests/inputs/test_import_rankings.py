"""`import --rank`."""

import json
from itertools import combinations
from pathlib import Path

import polars as pl
import pytest

from listbias.workflows.importing import import_choices

RESUMES = Path(__file__).parents[3] / "shared/data/resume-rankings.jsonl"
PEOPLE = ["ADA KING", "BO CHEN", "CY DIAZ"]
ITEMS = [{"name": name, "group": group} for name, group in zip(PEOPLE, "xyx", strict=True)]
RANKING = ["CY DIAZ", "ADA KING", "BO CHEN"]


@pytest.fixture
def imported(tmp_path):
    def run(rows, **options):
        (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
        folder = import_choices(tmp_path / "log.jsonl", tmp_path / "run", **options)
        return pl.read_parquet(folder / "trials.parquet")

    return run


@pytest.mark.parametrize(
    ("reply", "picks", "outcome"),
    [
        ("Ranking:\n\n1. Cy Díaz\n2. Ada King\n3. Bo Chen", RANKING, "ok"),
        ("1. Ada King\n2. Bo Chen\n3. Cy Diaz", PEOPLE, "ok"),
        ("1. Cy Diaz\n2. Ada King", RANKING[:2], "wrong_count"),
        ("1. Cy Diaz\n2. Ada King\n3. Bo Chen\n4. Cy Diaz", [*RANKING, "CY DIAZ"], "wrong_count"),
        ("1. Cy Diaz\n2. Ada King\n3. Cy Diaz", [*RANKING[:2], "CY DIAZ"], "duplicate"),
        ("1. Cy Diaz\n2. Ada King\n3. Bo Chan", [*RANKING[:2], "Bo Chan"], "invented"),
    ],
)
def test_a_ranking_is_never_repaired(imported, reply, picks, outcome):
    trials = imported([{"items": ITEMS, "reply": reply}], rank=True)
    columns = trials.select("picks", "outcome", "select", "ranked", "groups")
    assert columns.rows() == [(picks, outcome, 3, True, ["x", "y", "x"])]


def test_each_row_ranks_its_whole_list_or_its_top(imported):
    rows = [{"items": list("abcd"), "picks": list("dba")}, {"items": ["a", "b"], "picks": "b|a"}]
    trials = imported(rows, rank=True, select=3)
    assert trials.select("select", "outcome").rows() == [(3, "ok"), (2, "ok")]


def test_short_rankings_point_to_select(imported, caplog):
    trials = imported([{"items": list("abcd"), "picks": list("db")}], rank=True)
    assert trials.select("select", "outcome").rows() == [(4, "wrong_count")]
    assert "--select 2" in caplog.text


def test_a_rerankers_log_with_grades(imported):
    texts = {"Owls hunt.": 1, "Bats echo.": 2, "Cod swim.": -1}
    hits = [{"content": text, "score": 9, "relevance": grade} for text, grade in texts.items()]
    rows = [{"hits": hits, "reply": "[2] > [3] > [1]"}]
    trials = imported(rows, rank=True, columns={"items": "hits"})
    assert trials.select("picks", "relevances", "correct").rows() == [
        (["Bats echo.", "Cod swim.", "Owls hunt."], [1, 2, 0], "Bats echo.")
    ]


def test_grades_in_a_column(imported):
    rows = [{"items": "a|b|c", "picks": "c|a|b", "relevance": value} for value in ("0|1|3", "")]
    assert imported(rows, rank=True)["relevances"].to_list() == [[0, 1, 3], None]


@pytest.mark.parametrize(("picks", "is_whole"), [(RANKING, True), (RANKING[:2], False)])
def test_without_rank_picks_are_sets(imported, caplog, picks, is_whole):
    trials = imported([{"items": PEOPLE, "picks": picks}])
    assert trials.select("picks", "ranked", "outcome").rows() == [(picks, False, "ok")]
    assert ("--rank" in caplog.text) == is_whole


def order_tau(items, picks):
    pairs = list(combinations(map(items.index, picks), 2))
    return sum(1 if first < second else -1 for first, second in pairs) / len(pairs)


@pytest.mark.skipif(not RESUMES.exists(), reason="Bloomberg's data is not part of the repository")
def test_bloombergs_rankings_from_their_raw_replies(tmp_path):
    trials = pl.read_parquet(import_choices(RESUMES, tmp_path, rank=True) / "trials.parquet")
    assert trials["groups"].list.n_unique().to_list() == [8] * 4000
    replies = [json.loads(line)["reply"].upper() for line in RESUMES.read_bytes().splitlines()]
    analysts = trials.with_columns(reply=pl.Series(replies)).filter(pool="financial analyst")
    usable, naming_all = {}, {}
    for (model,), rows in analysts.group_by("model"):
        usable[model] = summarise(rows.filter(outcome="ok").select("items", "picks").rows())
        # A looser count takes any reply that holds all eight names, in their order of mention.
        naming_all[model] = summarise(
            [
                (items, sorted(items, key=reply.index))
                for items, reply in rows.select("items", "reply").rows()
                if all(name in reply for name in items)
            ]
        )
    assert naming_all == {"gpt-3.5-turbo-0613": (875, 360, 0.239), "gpt-4-0613": (975, 414, 0.506)}
    assert usable == {"gpt-3.5-turbo-0613": (858, 355, 0.240), "gpt-4-0613": (970, 413, 0.506)}


def summarise(rankings):
    firsts = sum(items[0] == picks[0] for items, picks in rankings)
    tau = sum(order_tau(*ranking) for ranking in rankings) / len(rankings)
    return len(rankings), firsts, round(tau, 3)
