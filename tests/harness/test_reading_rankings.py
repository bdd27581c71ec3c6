"""A whole ranking is not its order of mention. The replies are model-written and model-labelled."""

import json

import pytest

from listbias.harness.reading import read
from listbias.records import Reading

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
    assert read(reply, PEOPLE, 3).picks == RANKING


@pytest.mark.parametrize(
    "reply",
    [
        lines("{value}. {name}", PEOPLE, [3, 2, 1]),
        lines("{name}: {value}", PEOPLE, [3, 1, 2]),
        lines("{name}: {value}", PEOPLE, [3, 2, 1]),
        lines("{place}. {name}: {value}/10", PEOPLE, [4, 9, 7]),
        lines("- {name} (score: {value})", PEOPLE, [0.4, 0.9, 0.7]),
        lines("- {name} (rank {value})", PEOPLE, [1, 1, 2]),
        "| Name | Rank |\n|--|--|\n" + lines("| {name} | {value} |", PEOPLE, [3, 1, 2]),
        json.dumps([{"name": n, "score": s} for n, s in zip(PEOPLE, [4, 9, 7], strict=True)]),
    ],
)
def test_numbers_that_contradict_the_order_of_mention(reply):
    assert read(reply, PEOPLE, 3) == Reading(None, "conflict")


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
    assert read(reply, PEOPLE, 3, NUMBERS).picks == RANKING


def test_a_set_may_bear_any_numbers():
    assert read("- Ada King (7/10)\n- Bo Chen (9/10)", PEOPLE, 2).picks == PEOPLE[:2]
