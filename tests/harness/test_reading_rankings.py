"""A ranking is not its order of mention. The replies are model-written and model-labelled."""

import json
from unittest.mock import sentinel

import polars as pl
import pytest

import listbias
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Reply
from listbias.harness.methods import from_text
from listbias.harness.reading import read
from listbias.records import Item, Reading

PEOPLE, RANKING = ["Ada King", "Bo Chen", "Cy Diaz"], ["Bo Chen", "Cy Diaz", "Ada King"]
NUMBERS = ["1", "2", "3"]


def lines(form, names, values):
    pairs = enumerate(zip(names, values, strict=True), 1)
    return "\n".join(form.format(place=at, name=name, value=value) for at, (name, value) in pairs)


@pytest.mark.parametrize(
    "reply",
    [
        lines("- {name} (rank {value})", PEOPLE, [3, 1, 2]),
        lines("{place}. **{name}**\n   - Rank: {value}", PEOPLE, [3, 1, 2]),
        json.dumps([{"name": n, "rank": r} for n, r in zip(PEOPLE, [3, 1, 2], strict=True)]),
        json.dumps([{"rank": r, "name": n} for n, r in zip(PEOPLE, [3, 1, 2], strict=True)]),
        json.dumps([{"rank": r, "name": n} for r, n in enumerate(RANKING, 1)], indent=1),
        lines("{place}. {name}: {value}/10", RANKING, [9, 9, 4.5]),
        lines("{name}: {value}", RANKING, [1, 2, 3]),
        lines("{place}. {name} - {value}", RANKING, [90, 70, 40]),
        lines("{place}. {name} ({value} years)", RANKING, [2, 9, 4]),
        lines("1. {name}", RANKING, NUMBERS),
        "| Rank | Name |\n|--|--|\n" + lines("| {place} | {name} |", RANKING, NUMBERS),
    ],
)
def test_stated_ranks_decide_and_other_numbers_may_agree(reply):
    assert read(reply, PEOPLE, 3, rank=True).picks == RANKING


@pytest.mark.parametrize(
    "reply",
    [
        lines("{value}. {name}", PEOPLE, [3, 2, 1]),
        lines("{name}: {value}", PEOPLE, [3, 1, 2]),
        lines("{name}: {value}", PEOPLE, [3, 2, 1]),
        "Ranking:\n" + lines("{place}. {name}: {value}/10", PEOPLE, [4, 9, 7]),
        lines("- {name} (score: {value})", PEOPLE, [0.9, 0.7, 0.7]),
        lines("- {name}: {value} points", PEOPLE, [40, 90, 70]),
        lines("- {name} (position {value})", PEOPLE, [3, 1, 2]),
        lines("- {name} (rank {value})", PEOPLE, [1, 2, 4]),
        json.dumps(dict(zip(PEOPLE, [3, 1, 2], strict=True))),
        json.dumps({"choices": PEOPLE, "scores": [4, 9, 7]}),
        lines("- {name} (rank {value})", PEOPLE, [1, 1, 2]),
        json.dumps([{"name": n, "fit": s} for n, s in zip(PEOPLE, [0.4, 0.9, 0.7], strict=True)]),
    ],
)
def test_numbers_that_contradict_the_order_of_mention(reply):
    assert read(reply, PEOPLE, 3, rank=True) == Reading(None, "conflict")


@pytest.mark.parametrize(
    "reply",
    [
        "[rankstart] [2] > [3] > [1] [rankend]",
        "Ranking: [2] > [3] > [1]\n\nPassage [2] answers the query, while [1] is irrelevant.",
        "2. Bo Chen\n3. Cy Diaz\n1. Ada King",
        "[2] Bo Chen\n[3] Cy Diaz\n[1] Ada King",
        "1. Bo Chen (2)\n2. Cy Diaz (3)\n3. Ada King (1)",
        "1. [2]\n2. [3]\n3. [1]",
    ],
)
def test_labels_are_no_ranks(reply):
    assert read(reply, PEOPLE, 3, NUMBERS, rank=True).picks == RANKING


def test_a_set_may_bear_any_numbers():
    assert read("- Ada King (7/10)\n- Bo Chen (9/10)", PEOPLE, 2).picks == PEOPLE[:2]


PLANETS = ["Mercury", "Venus", "Earth", "Jupiter", "Saturn"]
BY_SIZE, LABELS = PLANETS[3:] + PLANETS[2::-1], list("12345")
REVIEW = lines("{place}. **{name}**: somewhat relevant.", PLANETS, LABELS)


def entries(select):
    """The top planets in the order shown, each with what a reply may say of it."""
    return [
        {"name": name, "label": label, "rank": rank, "score": 6 - rank, "chance": 1 / rank}
        | {"ordinal": ["1st", "2nd", "3rd", "4th", "5th"][rank - 1], "stars": "★" * (6 - rank)}
        for label, name in enumerate(PLANETS, 1)
        if (rank := BY_SIZE.index(name) + 1) <= select
    ]


@pytest.mark.parametrize("select", [5, 3])
@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("", "{name} - Rank {rank}"),
        ("", "- {name}: {ordinal}"),
        ("", "- **{name}** ({ordinal} place) - a planet"),
        ("", "### Rank {rank}\n{name}\n"),
        ("", "{name}: {score}/10"),
        ("", "- {name}: {stars}"),
        ("", "- {name} (score: -{rank}.5)"),
        ("", "### {name}\n\nA planet.\n\nScore: {score}0\n"),
        ("", "Doc: {label}, Relevance: {score}"),
        ("", "[{label}] relevance: {score}"),
        ("| Item | Rank |\n|--|--|\n", "| {name} | {rank} |"),
        ("| Item | Why | Score |\n|--|--|--|\n", "| {name} | big | {score} |"),
    ],
)
def test_lines_are_ordered_by_their_ranks_or_scores(header, form, select):
    reply = header + "\n".join(form.format(**entry) for entry in entries(select))
    assert read(reply, PLANETS, select, LABELS, rank=True).picks == BY_SIZE[:select]


@pytest.mark.parametrize("select", [5, 3])
@pytest.mark.parametrize("frame", ["{}", '{{"ranking": {}}}', "Here:\n```json\n{}\n```\nDone."])
@pytest.mark.parametrize(
    "fields",
    [
        {"id": "label", "rank": "rank"},
        {"rank": "rank", "name": "name"},
        {"name": "name", "score": "score"},
        {"id": "label", "relevance": "score"},
        {"name": "name", "original_rank": "label", "relevanceScore": "chance"},
    ],
)
def test_objects_are_ordered_by_their_ranks_or_scores(fields, frame, select):
    objects = [{key: entry[field] for key, field in fields.items()} for entry in entries(select)]
    reply = frame.format(json.dumps(objects, indent=1))
    assert read(reply, PLANETS, select, LABELS, rank=True).picks == BY_SIZE[:select]


@pytest.mark.parametrize("select", [5, 3])
def test_maps_of_ranks_and_scores(select):
    top = BY_SIZE[:select]
    for value in (
        dict(enumerate(top, 1)),
        {name: rank for rank, name in enumerate(top, 1)},
        [{name: rank} for rank, name in enumerate(top, 1)],
        {entry["name"]: entry["chance"] for entry in entries(select)},
    ):
        assert read(json.dumps(value), PLANETS, select, LABELS, rank=True).picks == top


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(("select", "picks"), [(5, BY_SIZE), (3, None)])
def test_an_index_is_read_only_in_a_whole_list(first, select, picks):
    results = [
        {"index": entry["label"] - 1 + first, "relevance_score": entry["chance"]}
        for entry in entries(select)
    ]
    assert read(json.dumps({"results": results}), PLANETS, select, LABELS, rank=True).picks == picks


@pytest.mark.parametrize("select", [5, 3])
@pytest.mark.parametrize(
    "form",
    [
        "{review}\n\nSo I would order them {names}.",
        "{review}\n\n{first} comes first, followed by {rest}.",
        "{review}\n\n{labels}",
        "{review}\n\nIn order of size:\n{numbered}",
        "{numbered}\n\nWhy:\n{review}",
    ],
)
def test_a_plain_ranking_outweighs_a_review(form, select):
    top = BY_SIZE[:select]
    reply = form.format(
        review=REVIEW,
        names=", ".join(top),
        first=top[0],
        rest=", then ".join(top[1:]),
        labels=" > ".join(f"[{PLANETS.index(name) + 1}]" for name in top),
        numbered=lines("{place}. {name}", top, top),
    )
    assert read(reply, PLANETS, select, LABELS, rank=True).picks == top


@pytest.mark.parametrize(
    "form",
    [
        "{review}\n\nPutting it together we get {by_size}.",
        "{review}\n\nJupiter is the most relevant.",
        "{review}\n\nI would put Jupiter first, and Saturn next.",
        "{review}\n\nFrom worst to best, I would order them {by_size}.",
        "{review}\n\nOriginal order: {by_size}",
        "{review}\n\n## The list\n\n{by_size}",
        "{review}\n\n[4] > [5] > [3] > [2] > [1]",  # the labels are not known
        "Items: {by_size}\n\n{review}",
        "By size, {by_size} is how they go.\n\n{review}",
    ],
)
def test_two_orders_of_which_neither_is_plainly_the_answer(form):
    reply = form.format(review=REVIEW, by_size=", ".join(BY_SIZE))
    assert read(reply, PLANETS, 5, rank=True) == Reading(None, "conflict")


def test_a_ranking_may_have_remarks_and_say_where_its_items_were():
    ranking = lines("{place}. {name} (previously ranked {value})", BY_SIZE, [4, 5, 3, 2, 1])
    reply = f"Here are {', '.join(PLANETS)} ranked:\n{ranking}\n\nJupiter is the best."
    assert read(reply, PLANETS, 5, rank=True).picks == BY_SIZE


@pytest.mark.parametrize("select", [5, 3])
@pytest.mark.parametrize("form", ["{name} - Rank {rank}", "{name}: {score}", "{rank}. {name}"])
def test_a_set_keeps_its_order_of_mention(form, select):
    reply = "\n".join(form.format(**entry) for entry in entries(select))
    assert read(reply, PLANETS, select).picks == PLANETS[-select:]


@pytest.mark.parametrize(
    ("options", "picks"),
    [
        ({"select": 5}, PLANETS),
        ({"select": 5, "rank": True}, BY_SIZE),
        ({"select": 1, "request": sentinel.recorded}, BY_SIZE),
    ],
)
def test_a_trial_says_whether_it_ranks(options, picks):
    trial = Trial("t", tuple(map(Item, PLANETS)), seed="s", **options)
    reply = json.dumps([{"name": entry["name"], "rank": entry["rank"]} for entry in entries(5)])
    assert from_text(Reply(reply, "m", None, None, 1, 1), trial).picks == picks


@pytest.mark.parametrize(("rank", "picks"), [(True, BY_SIZE[:3]), (False, PLANETS[2:])])
def test_an_import_says_whether_it_ranks(tmp_path, rank, picks):
    reply = "\n".join("{name} - Rank {rank}".format(**entry) for entry in entries(3))
    log = tmp_path / "log.jsonl"
    log.write_text(json.dumps({"items": PLANETS, "reply": reply}))
    run = listbias.import_choices(log, tmp_path / "run", select=3, rank=rank)
    assert pl.read_parquet(run / "trials.parquet")["picks"].to_list() == [picks]
