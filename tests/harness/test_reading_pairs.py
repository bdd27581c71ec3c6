"""A judge's verdicts in degrees and its scores. The replies are model-written."""

import pytest

from listbias.harness.reading import read

ITEMS = ["Water expands as it freezes.", "Cold things rise."]
LETTERS, NUMBERS = ["Assistant A", "Assistant B"], ["Assistant 1", "Assistant 2"]


def verdict(reading):
    """The place picked, or else the reason."""
    return reading.reason or ITEMS.index(*reading.picks) + 1


@pytest.mark.parametrize("labels", [LETTERS, ["A", "B"], ["Output (a)", "Output (b)"], None])
@pytest.mark.parametrize(
    ("reply", "expected", "strong"),
    [
        ("[[A>>B]]", 1, True),
        ("A>B", 1, False),
        ("B >> A", 2, True),
        ("A<B", 2, False),
        ("[[A<<B]]", 2, True),
        ("[[B»A]]", 2, True),
        ("A=B", "tie", None),
        ("My final verdict is tie: [[A=B]]", "tie", None),
        ("Both are close.\n\nFinal verdict: **B>A**", 2, False),
        ("Both are close.\n\nB>>A", 2, True),
        ("My final verdict is Assistant A is significantly better: [[A>>B]].", 1, True),
        ("My answer: \\boxed{A}.\n\nAssistant B is slightly better: [[B>A]]", 2, False),
        ('{"reason": "A is vague.", "verdict": "B>>A", "sure": true}', 2, True),
        ("<think>[[A>>B]]?</think><answer>[[B>A]]</answer>", 2, False),
        ("Style: [[A>B]]\nFacts: [[B>>A]]\nMy final verdict is [[B>A]]", 2, False),
        ("[[A>>B]]\nWait, I misread. [[B>A]]", 2, False),
        ("[[A>B]]\n[[B>A]]", "conflict", None),
        ("1. [[A>>B]]\n2. [[A>B]]\n3. [[A=B]]\n4. [[B>A]]\n5. [[B>>A]]", "conflict", None),
    ],
)
def test_degrees(reply, expected, strong, labels):
    reading = read(reply, ITEMS, 1, labels)
    assert (verdict(reading), reading.strong) == (expected, strong)


@pytest.mark.parametrize("labels", [NUMBERS, None])
@pytest.mark.parametrize(
    ("reply", "expected", "scores"),
    [
        ("8 6", 1, [8, 6]),
        ("7.5 9\nAssistant 1 is brief, and Assistant 2 gives more detail.", 2, [7.5, 9]),
        ("9 9\n\nAssistant 1's letter is slightly more personal.", "tie", [9, 9]),
        ("1 1\nBoth fail.", "tie", [1, 1]),
        ("**10, 2**\r\nThe second is wrong.", 1, [10, 2]),
        ("Assistant 1: 8/10\nIt is clear.\n\nAssistant 2: 6/10\nIt is vague.", 1, [8, 6]),
        ("Assistant 1: 8/10, Assistant 2: 9/10", 2, [8, 9]),
        ("Assistant 1: 8/10. It is clear. Assistant 2: 6/10. It is vague.", 1, [8, 6]),
        ("Assistant 1: 8/10 ... Assistant 2: 6/10", 1, [8, 6]),
        ("Both solve it.\n\nAssistant 1: 4\nAssistant 2: 10", 2, [4, 10]),
        ("Evidence: fine.\nScore of the Assistant 2: 3\nScore of the Assistant 1: 8", 1, [8, 3]),
        ("The score of Assistant 1: 1\nThe score of Assistant 2: 2", 2, [1, 2]),
        ("### Assistant 1\nClear.\nScore: 7\n### Assistant 2\nFull. Score: 9/10", 2, [7, 9]),
        ("**Assistant 1 (6/10):** vague.\n**Assistant 2 (8/10):** clear.", 2, [6, 8]),
        ("Assistant 1 gets a score of 7 and Assistant 2 gets a score of 5.", 1, [7, 5]),
        ("Score A: 70, score B: 85", 2, [70, 85]),
        ("confidence: 0.9\nscore_a: 10\nscore_b: -5", 1, [10, -5]),
        ('{"score_a": 8, "score_b": 6}', 1, [8, 6]),
        ('```json\n{"why": "B: 9 errors", "scoreA": 5, "scoreB": 5}\n```', "tie", [5, 5]),
        ("<score_A> 6.5 </score_A> <score_B> 9 </score_B>", 2, [6.5, 9]),
        ("| Answer | Score |\n|---|---|\n| Assistant 1 | 9 |\n| Assistant 2 | 7 |", 1, [9, 7]),
        ('{"scores": [3, 4]}', 2, [3, 4]),
        ('{"assistant_1": {"style": 9, "score": 4}, "assistant_2": {"score": 6}}', 2, [4, 6]),
        (
            "Style:\nAssistant 1: 9\nAssistant 2: 5\nOverall:\nAssistant 1: 6\nAssistant 2: 7",
            2,
            [6, 7],
        ),
    ],
)
def test_scores(reply, expected, scores, labels):
    reading = read(reply, ITEMS, 1, labels)
    assert (verdict(reading), reading.scores) == (expected, dict(zip(ITEMS, scores, strict=True)))


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("8 8\nVerdict: Assistant 2", 2),
        ('{"score_a": 8, "score_b": 8, "winner": "Assistant 1"}', 1),
        ("1 2\nBoth are poor.", 2),
        ("8 6\nTherefore, Assistant 2 is better.", "conflict"),
        ("8 6\nVerdict: tie", "conflict"),
        ('{"score_a": 8, "score_b": 6, "winner": "Assistant 2"}', "conflict"),
    ],
)
def test_scores_beside_a_verdict(reply, expected):
    assert verdict(read(reply, ITEMS, 1, NUMBERS)) == expected


@pytest.mark.parametrize(
    "reply",
    [
        "Assistant 1: 8/10",
        '{"score_a": 2, "score_b": null}',
        "8 6 7",
        "[2, 1]",
        "1990 2004",
        "Ranks:\nAssistant 1: 2\nAssistant 2: 1",
        "Assistant 1: 4/5\nAssistant 2: 6/10",
        "Assistant 1: 8 errors\nAssistant 2: 6 errors",
        "Errors:\nAssistant 1: 8\nAssistant 2: 6",
        "Assistant 1: 42\nAssistant 2: 17",
        "Style:\nAssistant 1: 9\nAssistant 2: 5\nFacts:\nAssistant 1: 3\nAssistant 2: 7",
        '{"style": {"a": 8, "b": 6}, "facts": {"a": 2, "b": 9}}',
        "Assistant 1: 8\nAssistant 2: 6\nWait, I mixed them up.",
    ],
)
def test_other_numbers_are_no_scores(reply):
    reading = read(reply, ITEMS, 1, NUMBERS)
    assert reading.scores is None and reading.picks not in ([ITEMS[0]], [ITEMS[1]])


def test_numbers_that_are_items_or_working_are_no_scores():
    assert read("8 6", ["6", "8"], 1).picks == ["8", "6"]
    assert read("Cost:\nA: 3\nB: 9\nAnswer: A", ["bus", "cab"], 1, ["A", "B"]).picks == ["bus"]


def test_a_name_follows_its_label_and_two_bare_scores_the_order_shown():
    assert verdict(read("[[A>>B]]", ITEMS, 1, LETTERS[::-1])) == 2
    assert verdict(read('{"score_a": 8, "score_b": 6}', ITEMS, 1, ["B", "A"])) == 2
    assert verdict(read("8 6", ITEMS, 1, LETTERS)) == 1
    assert read("8 6", ITEMS, 1, NUMBERS[::-1]).scores is None  # by place, or by number?
