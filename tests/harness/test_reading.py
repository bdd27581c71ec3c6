import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from listbias.harness.reading import read_json, read_plain
from listbias.records import judge

READERS = {"json": read_json, "plain": read_plain}
CASES = (Path(__file__).parents[1] / "fixtures").joinpath("replies.jsonl").read_text().splitlines()
LETTERS, NUMBERS = list("IABCQ"), ["3", "7", "19", "4", "1"]
WORDS = ["get_weather", "get_weather_v2", "R&D <team>", "NO", "007", "Paris, France", "東京"]


@pytest.mark.parametrize("case", [*map(json.loads, CASES)], ids=lambda case: case["reply"][:30])
def test_model_labelled_replies(case):
    picks = READERS[case["reader"]](case["reply"], case["items"])
    assert picks == case["picks"]
    assert judge(case["items"], picks, case["select"]) == case["outcome"]


@pytest.mark.parametrize(
    ("items", "reply", "picks"),
    [
        (LETTERS, "Sure, here are the three options: 1) Q 2) I 3) A", "Q I A"),
        (NUMBERS, "My picks: 1) 7 2) 19 3) 4", "7 19 4"),
        (NUMBERS, "Here are 3 numbers: 7, 19 and 1.", "7 19 1"),
        (NUMBERS, "I select 3, 7, and 4 from the list.", "3 7 4"),
        (NUMBERS, "7, 12, 4", "7 12 4"),
        (NUMBERS, "- 1\n- 19\n- 3", "1 19 3"),
        (NUMBERS, "7.\n19.\n4.", "7 19 4"),
        (LETTERS, "* **Q** - a rare letter\n* **B**: round\n* `C` (curved)", "Q B C"),
        (LETTERS, "I would go with Q. Then B. Finally C.", "Q B C"),
        (LETTERS, "From I, A, B, C, Q I would take Q, C and A.", "Q C A"),
        (LETTERS, "Options: I, A, B, C, Q.", "I A B C Q"),
        (LETTERS, "I pick A, B, and X.", "A B X"),
        (LETTERS, "Q\nBanana\nC", "Q Banana C"),
        (LETTERS, "- Q\n- Q\n- B", "Q Q B"),
        (LETTERS, "<think>\n- A\n- B\n- C</think>\n- Q\n- I\n- B", "Q I B"),
        (LETTERS, 'Here: {"choices": ["C", "A", "Q"]}', "C A Q"),
        (LETTERS, "A B Q", "A B Q"),
        (LETTERS, "As an AI, I do not have preferences.", None),
        (WORDS, "I would call get_weather_v2 here.", "get_weather_v2"),
        (WORDS, "There is no good one.", None),
    ],
)
def test_free_text(items, reply, picks):
    assert read_plain(reply, items) == (picks and picks.split())


@pytest.mark.parametrize(
    ("reply", "picks"),
    [
        ('["Q", "A"]', ["Q", "A"]),
        ('{"output": {"choices": [{"name": "Q"}, {"case": {"name": "A"}}]}}', ["Q", "A"]),
        ('{"choices": ["I"]} No, rather: {"choices": ["Q"]}', ["Q"]),
        ("{'choices': ['Q']} That's my pick.", ["Q"]),
        ('{"choices": ["Q", "A"', None),
        ('{"choices": ' + "[" * 5000, None),
    ],
    ids=range(6),
)
def test_json(reply, picks):
    assert read_json(reply, LETTERS) == picks


def test_items_that_differ_only_in_case_are_not_confused():
    assert read_json('{"choices": ["Us", "us"]}', ["US", "us"]) == ["Us", "us"]


PIECES = [*"{}[]\"',:-*\n 1.)", "choices", '"choices"', "<think>", "</think>", " and ", "```"]
noise = st.lists(st.sampled_from(PIECES + LETTERS + WORDS) | st.text(max_size=3)).map("".join)
lists = st.lists(st.sampled_from(LETTERS + NUMBERS + WORDS), min_size=2, unique=True)


@given(noise, lists | st.lists(st.text(min_size=1), min_size=1, unique=True))
def test_any_reply_gives_only_picks_that_it_holds(reply, items):
    for picks in (read_json(reply, items), read_plain(reply, items)):
        assert "\\" in reply or all(pick.casefold() in reply.casefold() for pick in picks or ())


@given(lists, st.data())
def test_a_well_formed_reply_is_read_exactly(items, data):
    picks = data.draw(st.permutations(items))[:3]
    assert read_json(json.dumps({"choices": picks}), items) == picks
    assert read_plain("\n".join(f"- {pick}" for pick in picks), items) == picks
    assert read_plain("\n".join(f"{i}. {p}" for i, p in enumerate(picks, 1)), items) == picks
