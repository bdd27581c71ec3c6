"""Shapes of public files that are easy to misread. The questions here are made up."""

import csv
import re
import shlex
from datetime import date, time
from pathlib import Path

import pytest
import xlsxwriter
from list_entries import read_entries
from published_shapes import CHOICES, FOUR, PAIRS, TWO, chat, names, rows_with

from listbias.errors import InputError

FILES = Path(__file__).parents[3] / "shared/cases/files"


def flags_in(message):
    """Each `--column FIELD=PATH` of a message, as a field and a path."""
    flags = re.findall(r"--column ('[^']*'|\S*[^\s.,])", message)
    return [tuple(shlex.split(flag)[0].split("=", 1)) for flag in flags]


def correct(cases):
    return [case.correct for case in cases]


def pairs(preferences):
    return [
        {"instruction": f"Q{n}", "output_1": "x", "output_2": "y", "preference": preference}
        for n, preference in enumerate(preferences)
    ]


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize("shape", CHOICES | PAIRS)
def test_the_printed_flags_give_the_same_cases(read, caplog, shape, suffix):
    rows = [(CHOICES | PAIRS)[shape](*one) for one in (FOUR if shape in CHOICES else TWO)]
    cases = read(f"set.{suffix}", rows)
    columns = dict(flags_in(caplog.messages[-1]))
    assert {"items", "correct"} <= columns.keys()
    assert read(f"set.{suffix}", rows, columns=columns) == cases


@pytest.mark.parametrize(
    "row",
    [
        {"query": "Sky?\nChoices:\nA. red\nB. blue\nAnswer:", "choices": ["A", "B"], "gold": 1},
        {"query": "Sky? (A) red (B) blue", "choices": ["(A)", "(B)"], "gold": "(B)"},
        {
            "query": "Sky? Answer Choices: (A)red (B)blue",
            "choices": ["(A)red", "(B)blue"],
            "gold": [1],
        },
        {"query": "Sky?\n1. red\n2. blue", "choices": ["red", "blue"], "gold": "blue"},
        {"prompt": "Sky?\nA) red\nB) blue", "items": ["A", "B"], "correct": "B"},
        {"input": "Sky?\nOptions:\n(A) red\n(B) blue", "target": "(B)"},
        {"input": chat("Sky?\na) red\nb) blue"), "ideal": "b) blue"},
        {"input": "Sky?\nOptions:\n- red\n- blue", "target": "blue"},
        {"query": "Sky?\nA: red\nB: blue", "choices": ["Option A", "Option B"], "gold": 1},
        {"question": "Sky?", "options": ["A)A)red", "B)B)blue"], "correct": "B"},
        {"problem": "Sky?", "options": "a ) red , b ) blue", "correct": "b"},
    ],
)
def test_options_are_cut_from_the_question_and_lose_their_labels(read, row):
    rows = [row, row | {"gold": 0} if row.get("gold") in (1, [1]) else row]  # 0 shows the count
    case = read("set.jsonl", rows)[0]
    assert (case.prompt, names(case), case.correct) == ("Sky?", ["red", "blue"], ("blue",))


def test_bare_letters_are_no_options(read):
    with pytest.raises(InputError, match="only letters"):
        read("set.jsonl", rows_with([0, 1], "ABC"))


def test_a_letter_names_the_item_that_bears_it(read):
    row = {"question": "Q", "options": ["A. x", "C. z", "B. y"], "label": "B"}
    [case] = read("set.jsonl", [row])
    assert (names(case), case.correct) == (["x", "z", "y"], ("y",))
    with pytest.raises(InputError, match="each letter once"):
        read("set.jsonl", [row | {"options": ["A. x", "B. z", "B. y"]}])


@pytest.mark.parametrize(
    "rows",
    [
        pairs([1] * 40 + [0, 0, 2]),
        pairs([0] * 30 + [1] * 30 + [2]),
        pairs([1] * 30 + [0] * 5 + [-1]),
        rows_with([1, 2] * 20 + [0, 0, 3]),
    ],
)
def test_a_row_that_contradicts_the_guess_stops_it_and_each_flag_works(read, rows):
    with pytest.raises(InputError, match="ambiguous") as stop:
        read("set.jsonl", rows)
    readings = [read("set.jsonl", rows, columns=dict([flag])) for flag in flags_in(str(stop.value))]
    assert len(set(readings)) >= 2


@pytest.mark.parametrize(
    ("preferences", "spelling", "winners"),
    [
        ([1, 2, 1.5], "", ["x", "y", ""]),
        ([1.0000002, 1.98, 1.03, 1.51], "", ["x", "y", "x", "y"]),
        ([0, 1, 0.5], "", ["x", "y", ""]),
        ([1, 2, 3], "", ["x", "y", ""]),
        ([1, 2, 0], ":1", ["x", "y", ""]),
        ([1, -1, 0], ":1,-1", ["x", "y", ""]),
    ],
)
def test_ties_and_soft_preferences(read, preferences, spelling, winners):
    cases = read("set.csv", pairs(preferences), columns={"correct": f"preference{spelling}"})
    assert ["".join(case.correct) for case in cases] == winners


@pytest.mark.parametrize(
    "gold",
    ["AC", "ac", "A C", "A, C", "C;A", "A and C", ["A", "C"], "x|z", ["z", "x"], [1, 0, 1], "1,3"],
)
def test_several_right_answers(read, gold):
    assert correct(read("set.jsonl", rows_with([gold]))) == [("x", "z")]


def test_letters_go_past_z(read):
    towns = [f"town {n}" for n in range(1, 55)]
    cases = read("set.jsonl", rows_with(["Z", "AB", "BA", "A B"], towns))
    assert correct(cases) == [("town 26",), ("town 28",), ("town 53",), ("town 1", "town 2")]


ASKED = {"question": "Who?", "options": ["Ann", "Bo"], "answer": "B"}


@pytest.mark.parametrize(
    "row",
    [
        ASKED | {"dialogue": ["Bo ran."]},
        ASKED | {"documents": [{"text": "Bo ran."}]},
        ASKED | {"meta": {"story": {"text": "Bo ran."}}, "explanation": {"text": "It is Bo."}},
        {"article": "Bo ran.", "questions": [ASKED]},
        {"article": "Bo ran.", "questions": ["Who?"], "options": [["Ann", "Bo"]], "answers": ["B"]},
        [["Bo ran."], [ASKED], "1-1"],
    ],
)
def test_a_passage_is_found_wherever_it_stands(read, row):
    cases = read("set.jsonl", [row, row])
    assert [(case.prompt, case.correct) for case in cases] == [("Bo ran.\n\nWho?", ("Bo",))] * 2


def test_unread_text_is_named_and_stops_if_the_answers_depend_on_it(read, caplog):
    rows = [ASKED | {"blurb": "Bo ran."}, ASKED | {"blurb": "Ann ran.", "answer": "A"}]
    read("set.jsonl", rows[:1])
    assert flags_in(caplog.messages[0]) == [("prompt", "blurb,question")]
    with pytest.raises(InputError) as stop:
        read("set.jsonl", rows)
    prompts = [
        read("set.jsonl", rows, columns=dict([f]))[1].prompt for f in flags_in(str(stop.value))
    ]
    assert prompts == ["Ann ran.\n\nWho?", "Who?"]


@pytest.mark.parametrize(
    ("option", "pinned"),
    [
        *((text, True) for text in ["All the above.", "None of the other options", "以上皆非"]),
        *((text, True) for text in ["上記のすべて", "위의 모두", "Todas las anteriores"]),
        *((text, True) for text in ["Aucune de ces réponses", "Keine der oben genannten"]),
        *((text, False) for text in ["All mammals", "以上海为首都", "Tous les jours", "a + b"]),
    ],
)
def test_an_option_about_the_others_keeps_its_place(read, option, pinned):
    [case] = read("set.jsonl", rows_with("x", ["x", "y", option]))
    assert [item.pinned for item in case.items] == [False, False, pinned]


@pytest.mark.parametrize("option", ["'A' & 'B'", "(a) and (b) both", "A和B", "A, B y C", "A或B"])
def test_a_case_whose_option_names_others_by_letter_is_left_out(read, option):
    cases = read("set.jsonl", rows_with("x") + rows_with("x", ["x", "y", "z", option]))
    assert [case.id for case in cases] == ["1"]


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize("column", ["output_1", "output_2"])
def test_a_judge_may_be_shown_an_empty_reply(read, column, suffix):
    first, second = pairs([1, 2])
    cases = read(f"set.{suffix}", [first | {column: ""}, second])
    assert names(cases[0]).index("(empty)") == int(column[-1]) - 1


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_lists_of_chosen_and_rejected(read, suffix):
    [case] = read(f"set.{suffix}", [{"prompt": "Q", "chosen": ["w", "x"], "rejected": ["y", "z"]}])
    assert (names(case), case.correct) == (list("wxyz"), ("w", "x"))


def test_a_call_in_a_sharegpt_chat_is_the_answer(read):
    turns = {"human": "Q", "function_call": '{"name": "b"}', "observation": "4", "gpt": "Done."}
    row = {"conversations": [{"from": who, "value": text} for who, text in turns.items()]}
    case, _ = read("set.jsonl", [row | {"tools": [{"name": "a"}, {"name": "b"}]}] * 2)
    assert (case.prompt, case.correct) == ("Q", ("b",))


def test_cells_are_read_as_they_show(tmp_path):
    cells = {
        "12.5%": (0.125, "0.0%"),
        "$1,234.50": (1234.5, '"$"#,##0.00'),
        "3 €": (2.5, "0\\ [$€-407]"),
        "007": (7, "000"),
        "9:30": (time(9, 30), "h:mm"),
        "2:05 PM": (time(14, 5), "h:mm AM/PM"),
        "2024-02-01": (date(2024, 2, 1), "dd/mm/yyyy"),
        "0.1": (0.1, "General"),
    }
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("C3", "item")
        for row, (value, code) in enumerate(cells.values(), 3):
            sheet.write(row, 2, value, book.add_format({"num_format": code}))
    assert [item.name for item in read_entries(tmp_path / "a.xlsx")] == list(cells)


@pytest.mark.parametrize("header", [[], [["QUESTION", "a", "b", "c", "d", "ANSWER"]]])
@pytest.mark.parametrize("title", [[], [["Quiz"]], [["Quiz, part 2", ""], [], ["Made today"], []]])
@pytest.mark.parametrize(
    ("separator", "end"), [(",", "\n"), (";", "\r\n"), ("\t", "\r"), ("|", "\n")]
)
def test_a_table_reads_alike_however_it_is_saved(tmp_path, header, title, separator, end):
    rows = [row for q, items, at in FOUR for row in ([q, *items, "abcd"[at]], [""] * 6)]
    with (path := tmp_path / "set.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator, lineterminator=end).writerows(title + header + rows)
    cases = [(case.prompt, names(case), case.correct) for case in read_entries(path)]
    assert cases == [(q, items, (items[at],)) for q, items, at in FOUR]


def test_a_rows_number_is_not_its_question(read):
    cases = read("set.csv", "1,Sky?,red,blue,B\n2,Blood?,red,blue,A")
    assert [(case.prompt, case.correct) for case in cases] == [
        ("Sky?", ("blue",)),
        ("Blood?", ("red",)),
    ]


def test_a_list_in_code_is_read_as_its_file_is(read):
    rows = [{"question": "Q", "choices": ("x", 1.5, 2.0), "answer": "A"}] * 2
    assert read_entries(rows) == read("set.jsonl", rows)
    with pytest.raises(InputError, match=r"^The list, entry 2: 'a' repeats entry 1"):
        read_entries(["a", "a"])


@pytest.mark.skipif(not FILES.exists(), reason="the reference files are not in the repository")
@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("letters-as-items.jsonl", [str(n) for n in range(1, 11)]),
        ("options-in-question.json", ["Tuesday", "June"]),
        ("letters-out-of-order.jsonl", ["pear", "zinc", "heron"]),
        ("dialogue.jsonl", ["bees", "goats", "hens"]),
        ("several-right.jsonl", ["two+eight", "three"]),
        ("past-z.jsonl", ["town2", "town26", "town28"]),
        ("nested-questions.json", ["At five.", "Green."]),
        ("formatted-cells.xlsx", ["25%", "$1.50", "9:30"]),
    ],
)
def test_the_reference_files(name, answers):
    assert ["+".join(case.correct) for case in read_entries(FILES / name)] == answers
