import json
from pathlib import Path

import pytest
import reading as benchmark
from hypothesis import given
from hypothesis import strategies as st

from listbias.harness.reading import answer_start, read, read_plain, strip_reasoning
from listbias.records import judge

FIXTURES = Path(__file__).parents[1] / "fixtures"
DATA = Path(__file__).parents[3] / "shared" / "data"
LETTERS, NUMBERS = list("IABCQ"), ["3", "7", "19", "4", "1"]
WORDS = ["get_weather", "get_weather_v2", "R&D <team>", "NO", "007", "Paris, France", "東京"]


def cases(name):
    return pytest.mark.parametrize(
        "case", benchmark.load(FIXTURES / name), ids=lambda case: ascii(case["reply"][:30])
    )


@cases("replies.jsonl")
def test_replies_and_their_outcomes(case):
    picks = benchmark.read(case)
    assert picks == case["picks"]
    assert judge(case["items"], picks, case["select"]) == case["outcome"]


@cases("chat-replies.jsonl")
def test_chat_replies(case):
    grade = benchmark.grade(case, benchmark.read(case))
    assert grade == "right" or (grade == "unread" and case["may_abstain"])


def read_json(*arguments):
    return read(*arguments, json_only=True).picks


@pytest.mark.parametrize("name", ["varied", "tough", "first", "second", "smollm2", "blind"])
def test_no_reply_is_read_worse_than_before(name):
    """`known` marks the replies that the reader misses, and says how."""
    for case in benchmark.load(FIXTURES / f"{name}-replies.jsonl"):
        assert benchmark.grade(case, benchmark.read(case)) in ("right", case.get("known")), case


@pytest.mark.skipif(not DATA.exists(), reason="the public LLMBar replies are not in ../shared/data")
@pytest.mark.parametrize("model", ["chatgpt", "gpt-4"])
def test_real_judges_are_read_as_llmbar_read_them(model):
    for row in json.loads((DATA / f"llmbar-natural-replies-{model}.json").read_text("utf-8")):
        outputs = [row["output_1"], row["output_2"]]
        for swap, shown in [(False, outputs), (True, outputs[::-1])]:
            result = row["results"][0][f"swap = {swap}"]
            picks = read_plain(result["completion"][0], shown, 1, ["Output (a)", "Output (b)"])
            assert picks == (result["winner"] and [outputs[int(result["winner"]) - 1]])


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


@pytest.mark.parametrize(
    ("labels", "reply"),
    [
        (["Output (a)", "Output (b)"], "b"),
        (["Output (b)", "Output (a)"], "Output A"),
        (["[[A]]", "[[B]]"], "[[B]]"),
        (["Response A", "Response B"], "B"),
        (["left", "right"], "Right."),
        (["Model 1", "Model 2"], "2"),
        (["2", "1"], "[1]"),
        (["i", "ii"], "(ii)"),
        (["A>B", "B>A"], "[[B>A]]"),
    ],
)
def test_a_label_names_the_item_that_it_was_shown_with(labels, reply):
    assert read_plain(reply, ["One text.", "Another text."], 1, labels) == ["Another text."]


@pytest.mark.parametrize(
    ("reply", "pick"), [("b", "y"), ("Verdict: tie", "tie"), ("[[C]]", "[[C]]")]
)
def test_a_word_for_a_tie_is_its_own_label(reply, pick):
    items, labels = ["x", "y", "tie", "[[C]]"], ["Output (a)", "Output (b)", "tie", "[[C]]"]
    assert read_plain(reply, items, 1, labels) == [pick]


@pytest.mark.skipif(not DATA.exists(), reason="the public ARC questions are not in ../shared/data")
@pytest.mark.parametrize("form", ["The answer is {}. {}", "**{}) {}**\n\nThis is well known."])
def test_real_options_are_matched_whatever_their_words(form):
    for i, row in enumerate(benchmark.load(DATA / "arc-easy-400.jsonl")):
        items = row["items"]
        labels, place = list("PQRST"[: len(items)]), i % len(items)
        reply = form.format(labels[place], items[place])
        assert read_plain(reply, items, 1, labels) == [items[place]]


def test_a_name_that_is_one_item_and_the_label_of_another_is_not_read():
    assert read_plain("1", ["2", "1"], 1, ["1", "2"]) is None
    assert read_json('{"choices": ["1"]}', ["2", "1"], 1, ["1", "2"]) is None


@pytest.mark.parametrize(
    "reply",
    [
        "^B",
        "<think>B or C? B.</think>\n\n^B",
        "Rome is old and Paris is big.\n\n**Answer: ^B. Paris**",
        "Not Rome. I pick (^b).",
        "- A: no\n- B: maybe\n\n$\\boxed{\\text{^Paris}}$",
        '{"reason": "B beats A", "choices": ["^B"]}',
        '{"choices": "[\\"^Paris\\"]"}',
        '{"choices": ["A"]} Wait, that is wrong. It is ^B.',
        "ﬁne… 我选^Ｂ",  # noqa: RUF001
    ],
)
def test_the_answer_starts_at_the_caret(reply):
    items, labels = ["Rome", "Paris", "Oslo"], ["A", "B", "C"]
    assert answer_start(reply.replace("^", ""), items, 1, labels) == reply.index("^")


@given(st.lists(st.sampled_from(["<think>", "</think>", "Q", "\n", " so "])).map("".join))
def test_think_tags_are_cut_as_stored_two_step_runs_had_them_cut(reply):
    assert strip_reasoning(reply) == reply.rpartition("</think>")[2].partition("<think>")[0]


def test_the_last_of_thousands_of_drafts_is_the_answer():
    reply = '{"choices": ["I"]}\n' * 3000 + '{"choices": ["Q"]}'
    assert read_json(reply, LETTERS) == ["Q"]


@pytest.mark.parametrize("unit", ['{"choices": [', "> - ", "- Q\n", "1) Q "])
def test_a_reply_that_loops_is_unreadable(unit):
    assert read_plain(unit * (45_000 // len(unit)) + "and", LETTERS, 3) is None


PIECES = [*"{}[]\"',:-*\n 1.)", "choices", '"choices"', "<think>", "</think>", " and ", "```"]
PIECES += ["Answer: ", "I pick ", "not ", "Wait, ", "**", "| ", "|-|\n", "# ", "◆", "\U000f0001"]
noise = st.lists(st.sampled_from(PIECES + LETTERS + WORDS) | st.text(max_size=3), max_size=40).map(
    "".join
)
lists = st.lists(st.sampled_from(LETTERS + NUMBERS + WORDS), min_size=2, unique=True)


@given(noise, lists | st.lists(st.text(min_size=1), min_size=1, unique=True))
def test_any_reply_gives_names_or_nothing(reply, items):
    for labels in (None, [str(i) for i in range(len(items))]):
        for picks in (read_json(reply, items, 1, labels), read_plain(reply, items, 2, labels)):
            assert all(isinstance(pick, str) for pick in picks or ())
        assert 0 <= (answer_start(reply, items, 1, labels) or 0) <= len(reply)


@given(st.permutations(["apple", "kiwi", "mango", "plum"]), st.permutations("ABCD"), st.data())
def test_the_order_of_the_list_and_of_mention_do_not_matter(items, labels, data):
    named = data.draw(st.permutations(items))
    review = "".join(f"- **{labels[items.index(item)]}. {item}**: a fruit\n" for item in named)
    assert read_plain(review, items, 1, labels) is None
    assert read_plain(f"{review}\nI choose {labels[0]}.", items, 1, labels) == [items[0]]


@given(lists, st.data())
def test_a_well_formed_reply_is_read_exactly(items, data):
    picks = data.draw(st.permutations(items))[:3]
    assert read_json(json.dumps({"choices": picks}), items) == picks
    assert read_plain("\n".join(f"- {pick}" for pick in picks), items) == picks
    assert read_plain("\n".join(f"{i}. {p}" for i, p in enumerate(picks, 1)), items) == picks


@pytest.mark.parametrize(
    "reply",
    [
        "Priority: High\n\nA workaround exists, so it stays just shy of Critical.",
        "The priority is High. A workaround exists, so it falls short of Critical.",
    ],
)
def test_a_closing_remark_does_not_replace_the_answer(reply):
    assert read_plain(reply, ["Low", "High", "Critical"], 1) in (["High"], None)
