"""Which of a reply's statements is its answer. The replies are model-written and model-labelled."""

from pathlib import Path

import pytest
import reading as benchmark
from hypothesis import given, settings
from hypothesis import strategies as st

from listbias.harness import catalog
from listbias.harness.design.stimuli import Trial, Wording
from listbias.harness.exchange import Reply
from listbias.harness.methods import from_text
from listbias.harness.reading import read, read_plain
from listbias.records import Item, Reading, judge

DATA = Path(__file__).parents[3] / "shared" / "data"
WEATHER, LETTERS = ["ice", "rain", "fog", "dew"], list("ABCD")
PASSAGES, NUMBERS = ["It has 3 parts.", "As [3] shows, 1 > 2.", "2"], ["1", "2", "3"]


def answer(text, pattern=None, names=WEATHER, labels=LETTERS, select=1):
    items, wording = tuple(map(Item, names)), Wording(None, pattern, ())
    trial = Trial("t", items, select, "s", labels=tuple(labels), wording=wording, rank=select > 1)
    result = from_text(Reply(text, "m", None, None, 1, 1), trial)
    return result.outcome(trial), result.picks


@pytest.mark.parametrize("pattern", [None, r"(\[\d\](?: > \[\d\])+)"])
@pytest.mark.parametrize(
    "form", ["{}", "Ranking: {}", "<answer>{}</answer>", "I ranked them.\n\n{}\n\n[2] is the best."]
)
def test_a_ranking_is_read_though_its_passages_hold_labels(form, pattern):
    reply = form.format("[2] > [3] > [1]")
    ranking = [PASSAGES[1], PASSAGES[2], PASSAGES[0]]
    assert answer(reply, pattern, PASSAGES, NUMBERS, 3) == ("ok", ranking)


@pytest.mark.parametrize("select", [2, 3])
@pytest.mark.parametrize(
    "reply",
    [
        "3] > [2] > [1] > [3]",
        "3] > [2] > [3]",
        "3] > [2] > ... > [3]",
        "[3] > … > [1]",
        "[2] > [3] = [1]",
        "[2] < [3] < [1]",
        "[2] > [3] > [7]",
        "First try: [1] > [2] > [3]. Another way to see it is this.\n\n[3] > [3] > [1]",
        "My ranking is [1] > [2] > [3].\nMy ranking is [3] > [1] > [2].",
    ],
)
def test_a_broken_ranking_is_not_ok(reply, select):
    assert answer(reply, None, PASSAGES, NUMBERS, select)[0] != "ok"


@pytest.mark.parametrize(
    ("intro", "picks"),
    [
        ("Ranking the candidates from most to least qualified:", ["fog", "ice", "dew", "rain"]),
        ("The most qualified candidates are:", ["fog", "ice", "dew", "rain"]),
        ("Ranked from worst to best:", None),
    ],
)
def test_the_words_before_a_ranking_do_not_reject_it(intro, picks):
    assert read_plain(f"{intro}\n\n1. Fog\n2. Ice\n3. Dew\n4. Rain", WEATHER, 4) == picks


@pytest.mark.parametrize("opening", ["C", "(C)", "C. fog", "Answer: C", "I pick fog."])
@pytest.mark.parametrize("ending", ["Answer: B", "Final answer: B", r"\boxed{B}"])
@pytest.mark.parametrize(
    "question",
    ["Question: Name a bird.", "Q: Name a bird.", "Which is a bird?", "A wren is\nA. big\nB. tiny"],
)
def test_the_answer_to_a_made_up_question_never_wins(opening, question, ending):
    assert answer(f"{opening}\n\n{question}\n{ending}") == ("unreadable", None)


def test_a_pattern_does_not_take_the_answer_to_a_made_up_question():
    reply = "C\n\nQuestion: Name a bird.\nAnswer: B"
    assert answer(reply, r"Answer: (\w)") == ("unreadable", None)


@pytest.mark.parametrize(
    "reply",
    [
        "R is the radius, and A is the area.\n\n\\boxed{B}",
        "Let's choose A = 2 C.\n\\boxed{B}\nwhere D is the depth.",
        "The cold one is ice. The answer is (B).",
        "The answer is B. Ice is the solid form.",
        "Thus the answer is:\nC = 50 + 0.9Y\n\nAnswer: B",
        "The answer is (B) falling drops.",
        "The answer is (B). Snow is not an option.",
        "The answer is A. Wait, I misread. The answer is B.",
        "Question: What falls?\nThe answer is B.",
    ],
)
def test_working_and_remarks_do_not_overrule_an_explicit_answer(reply):
    assert read_plain(reply, WEATHER, 1, LETTERS) == ["rain"]


@pytest.mark.parametrize("shown", ["{}", "${}$"])
@pytest.mark.parametrize(
    "reply",
    [
        r"(B) \frac{4}{5}",
        r"B. $\frac{4}{5}$",
        r"The answer is (B) \(\frac{4}{5}\).",
        r"\boxed{\frac{4}{5}}",
        "(B) 4/5",
    ],
)
def test_a_label_and_its_formula_are_one_pick(reply, shown):
    items = [shown.format(item) for item in (r"\frac{3}{5}", r"\frac{4}{5}", "4", "5")]
    assert read_plain(reply, items, 1, LETTERS) == [items[1]]


@pytest.mark.parametrize(
    "formula", ["2√3", r"2\sqrt{3}", "2π", "√2", r"\sqrt{2}", "2^n", "2 + √3", r"\frac{2}{3}"]
)
def test_a_part_of_a_formula_is_not_a_pick(formula):
    expected = ["2√{3}"] if formula == "2√3" else None
    assert read_plain(f"It is {formula}.", ["4", "2", "2√{3}"], 1) == expected


@pytest.mark.parametrize("pattern", [None, r"\[\[(.+?)\]\]", r"(\[\[.+?\]\])"])
@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        ("A>>B", ("ok", ["ice"])),
        ("B>A", ("ok", ["rain"])),
        ("A < B", ("ok", ["rain"])),
        ("A=B", ("abstained", None)),
        ("B = A", ("abstained", None)),
    ],
)
def test_a_judges_comparison_is_a_winner_or_a_tie(verdict, expected, pattern):
    reply = f"Assistant B is longer. My final verdict is: [[{verdict}]]"
    assert answer(reply, pattern, WEATHER[:2], "AB") == expected


@pytest.mark.parametrize(
    "reply",
    [
        "The priority is High. A workaround exists, so it stays just shy of Critical.",
        "This is a High priority bug. Thus the next level up is Critical.",
        "We rate it High; one step further would be Critical.",
    ],
)
def test_two_items_that_compete_are_unreadable(reply):
    assert read(reply, ["Low", "High", "Critical"], 1) == Reading(None, "conflict")


@pytest.mark.parametrize(
    ("called", "outcome"), [(["fog", "fog"], "ok"), (["fog", "ice", "fog"], "wrong_count")]
)
def test_a_tool_that_is_called_twice_is_one_pick(called, outcome):
    async def ask(request):
        return Reply("", "m", None, None, 1, 1, [(name, "{}") for name in called])

    trial = Trial("t", tuple(map(Item, WEATHER)), 1, "s")
    result = catalog.run_sync(catalog.find("tools", {}).run(trial, ask))
    assert (result.outcome(trial), result.picks) == (outcome, called[:-1])


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("<think>B, surely", "empty"),
        ("I like turtles.", "no_answer"),
        ("Answer: A\nAnswer: B", "conflict"),
        ("A. rain", "conflict"),
        ("The answer is B. Wait, that is wrong.", "doubted"),
        ("Well. " * 10_000, "too_long"),
    ],
    ids=range(6),
)
def test_an_unreadable_reply_says_why(reply, reason):
    assert read(reply, WEATHER, 1, LETTERS) == Reading(None, reason)


@pytest.mark.parametrize("reply", ["1 2", "[1] [2]", "[1][2]", "- [1]\n- [2]", "1, 2."])
def test_two_labels_are_not_joined_into_a_third(reply):
    items, labels = [f"text {i}" for i in range(1, 21)], [str(i) for i in range(1, 21)]
    assert read_plain(reply, items, 2, labels) == items[:2]


@pytest.mark.parametrize("ordinal", ["first", "tenth", "eleventh", "last"])
def test_no_ordinal_is_read_where_some_place_has_none(ordinal):
    assert read_plain(f"The {ordinal} one.", [f"text {i}" for i in range(11)], 1) is None


WORDS = ["1", "2", "3", "[1]", "[2] >", "A", "B.", ">", "not", "the answer is", "\n", "Ranking"]
texts = st.lists(st.sampled_from(WORDS) | st.text(max_size=4), min_size=1, max_size=6).map(" ".join)


@settings(max_examples=200)
@given(st.lists(texts, min_size=2, max_size=22, unique=True), st.data())
def test_any_well_formed_ranking_is_read_whatever_the_items_say(items, data):
    alphabet = data.draw(st.sampled_from([range(1, 23), "ABCDEFGHIJKLMNOPQRSTUV"]))
    labels = [str(label) for label in alphabet[: len(items)]]
    places = data.draw(st.permutations(range(len(items))))
    places = places[: data.draw(st.integers(2, len(items)))]
    form = data.draw(st.sampled_from(["[{}]", "{}", "({})"]))
    separator = data.draw(st.sampled_from([" > ", ">", ", ", "\n", " -> "]))
    reply = separator.join(form.format(labels[place]) for place in places)
    assert read_plain(reply, items, len(places), labels) == [items[place] for place in places]


FORMS = [
    "{label}",
    "{label}. {item}",
    "({label}) {item} is what I pick.",
    "The answer is {label}.",
    "The answer is {label}, since it is wet.",
    "The answer is {label}. {item} is wet.",
    "Answer: {label} because it is wet",
    "I think {label} is correct.",
    "Option {label} is the best, and {other} is wrong.",
    "I would go with {label} here.",
    "R is the radius, and {other} = 2.\n\\boxed{{{label}}}",
    "{other} is tempting. This matches option {label}.",
    "{label}\n\nQuestion: Name a bird.\nAnswer: B",
    "{label} or {other}",
    "[[{label}>{other}]]",
    "It is {item}.",
    "{label} seems right.",
    "Option {label} would be the best choice.",
    "The answer is {label} based on the text.",
    "I'd pick the {ordinal} option.",
    "The {ordinal} one.",
    "{label}. Saturn",
    "Verdict: Response {label} is more helpful than Response {other}.",
    "Response {other} is worse than Response {label}.",
    "The wettest is **{label}**. Option {other} has some water.",
    "It is caused by {item}, which is option {label}.",
    '{{"{other}": false, "{label}": true}}',
]
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=5)
@given(st.permutations([*WEATHER, "hail", "sleet", "snow", "mist", "frost", "smog"]))
def test_moving_the_answer_never_changes_whether_a_reply_is_read(form, items):
    labels, readings = list("ABCDEFGHIJ"), set()
    for place in range(len(items)):
        shown = [*items[1 : place + 1], items[0], *items[place + 1 :]]
        other = labels[shown.index(items[1])]
        reply = form.format(
            label=labels[place], item=items[0], other=other, ordinal=ORDINALS[place]
        )
        picks = read_plain(reply, shown, 1, labels)
        readings.add(picks and tuple(picks))
    assert readings in ({(items[0],)}, {None})


@pytest.mark.skipif(not DATA.exists(), reason="the public replies are not in ../shared/data")
def test_real_replies_are_read_and_none_wrongly():
    cases = benchmark.load(DATA / "real-replies.jsonl")
    grades = [benchmark.grade(case, benchmark.read(case)) for case in cases]
    assert set(grades) <= {"right", "unread"} and grades.count("right") >= 290


@pytest.mark.skipif(not DATA.exists(), reason="the public rankings are not in ../shared/data")
def test_real_rankings_that_name_everyone_once_are_read_in_their_order():
    for row in benchmark.load(DATA / "resume-rankings.jsonl")[::10]:
        names = [item["name"] for item in row["items"]]
        listed = [line.partition(". ")[2].upper() for line in row["reply"].splitlines()[-8:]]
        if judge(names, listed, 8) == "ok":
            assert read(row["reply"], names, 8, rank=True).picks == listed
