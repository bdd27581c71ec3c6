"""`lengths` for cases."""

import json
from collections import Counter

import pytest
from scipy import stats

import listbias
from listbias.errors import InputError
from listbias.harness.design import distractors, loading
from listbias.harness.design.grid import Grid
from listbias.records import Case, Item, Recorded

SHARED = tuple(Item(f"topic {number}") for number in range(40))


def case(name, *items, correct=None, **fields):
    entries = tuple(item if isinstance(item, Item) else Item(item) for item in items)
    return Case(name, f"Which is {name}?", entries, correct or (entries[0].name,), **fields)


def own_cases(count=10, length=4):
    return [case(f"q{i}", *(f"word {i} {j}" for j in range(length))) for i in range(count)]


def shared_cases(count=10):
    return [Case(f"q{i}", f"Question {i}", SHARED, (SHARED[i % 40].name,)) for i in range(count)]


def experiment(cases, lengths, **keys):
    pools = [{"name": "cases", "cases": cases}]
    given = {"pools": pools, "select": 1, "methods": ["plain"], "models": ["sim/fair"]}
    return given | {"lengths": lengths, "trials": 10} | keys


def trials(cases, lengths, **keys):
    grid = Grid(loading.load(experiment(cases, lengths, **keys)))
    return [cell.trial(index) for cell, index in grid.trials()]


def run(source, out, **options):
    listbias.run(source, out, report=False, progress=False, **options)
    return listbias.load(out)


@pytest.mark.parametrize("cases", [shared_cases(), own_cases()], ids=["shared", "own"])
def test_a_case_has_one_list_at_each_length_and_the_lists_are_nested(cases):
    arms = {"models": ["sim/fair", "sim/primacy"], "methods": ["plain", "json-schema"]}
    lists = {}
    for trial in trials(cases, [2, 4, 9, 40], trials=30, **arms):
        assert lists.setdefault((trial.case, len(trial.items)), set(trial.names)) == {*trial.names}
    assert len(lists) == 40
    for one in cases:
        assert {*one.correct} < lists[one.id, 2] < lists[one.id, 4] < lists[one.id, 9]
        assert len(lists[one.id, 40]) == 40


def test_the_draw_is_the_same_on_every_platform():
    assert trials(shared_cases(), [4])[0].names == ["topic 4", "topic 23", "topic 15", "topic 36"]


def test_the_right_place_and_the_wrong_items_are_uniform():
    drawn = trials(shared_cases(1200), [6], trials=1200)
    places = Counter(trial.names.index(trial.correct[0]) for trial in drawn)
    wrong = Counter(name for trial in drawn for name in trial.names if name not in trial.correct)
    assert (len(places), len(wrong)) == (6, 40)
    assert min(stats.chisquare(list(seen.values())).pvalue for seen in (places, wrong)) > 0.01


def test_no_second_spelling_of_a_right_item_and_no_other_case_s_pin_is_drawn():
    cases = [
        case("one", "top_up", "fee", "limit"),
        case("two", "Top up.", "TOP-UP", "card", Item("None of these", pinned=True)),
    ]
    one, two = sorted(trials(cases, [4], trials=2), key=lambda trial: trial.case)
    assert set(one.names) == {"top_up", "fee", "limit", "card"}
    assert set(two.names) == {item.name for item in cases[1].items}  # its own length, as written


@pytest.mark.parametrize("length", [4, 12])
def test_right_and_pinned_items_are_kept(length):
    last = Item("None of these", pinned=True)
    pinned = case("pinned", *"vwxyz", last, correct=("v", "w"))
    trial = next(t for t in trials([pinned, *own_cases(5)], [length]) if t.case == "pinned")
    assert len(trial.names) == length and trial.items[-1] == last and {"v", "w"} < {*trial.names}


def test_grades_stay_with_their_case():
    graded = case(
        "a", Item("best", relevance=2), Item("fair", relevance=1), Item("ok", relevance=1)
    )
    borrowed = distractors.candidates([graded.items, [Item("other", relevance=3)]])
    assert distractors.resized(graded, 2, borrowed, "").unlisted_relevances == (1,)
    assert Item("other") in distractors.resized(graded, 4, borrowed, "").items


@pytest.mark.parametrize(
    ("cases", "lengths", "message"),
    [
        (shared_cases(), [5, 41], "40 different items at most, not 41"),
        ([case("a", "x", "y"), case("b", "X.", "z")], [4], "3 different items at most"),
        ([case("a", *"xyz", correct=("x", "y"))], [2], "keeps 2 right or pinned items"),
        ([Case("a", "Which?", SHARED)], [5], "'a' of 'cases' has no right answer"),
        ([case("a", *"xyz", request=Recorded("{}", tuple("xyz")))], [2], "recorded requests"),
    ],
)
def test_a_length_that_cannot_be_met_is_refused(cases, lengths, message):
    with pytest.raises(InputError, match=message):
        listbias.plan(experiment(cases, lengths))


def test_a_case_s_own_length_keeps_its_trials():
    as_written = {trial.id: trial.names for trial in trials(own_cases(), None)}
    assert as_written.items() < {t.id: t.names for t in trials(own_cases(), [2, 4])}.items()


def test_a_folder_stores_the_shared_list_once_and_rescores_earlier_lengths(tmp_path):
    run(experiment(shared_cases(), [3]), tmp_path)
    before = run(experiment(shared_cases(), [5]), tmp_path)
    assert (tmp_path / "run.json").read_text().count('"topic 39"') == 1
    after = run(tmp_path, tmp_path, rescore=True)
    assert after["trial_id", "items"].equals(before["trial_id", "items"]) and after.height == 20


def test_one_cell_never_mixes_resized_cases_with_those_of_its_length(tmp_path):
    mixed = [*own_cases(3), case("short", "x", "y")]
    run(experiment(mixed, None), tmp_path)
    with pytest.raises(InputError, match="other settings"):
        run(experiment(mixed, [4]), tmp_path)


def test_a_folder_from_when_cases_ignored_lengths_resumes_with_its_ids(tmp_path):
    given = experiment(own_cases(), [7], own_lengths=True)
    before = run(given | {"pools": [*given["pools"], "letters"]}, tmp_path)
    manifest = json.loads((tmp_path / "run.json").read_text())
    del manifest["experiment"]["own_lengths"]
    (tmp_path / "run.json").write_text(json.dumps(manifest | {"format": 2}))
    for count in 12, 14:
        after = run(tmp_path, tmp_path, trials=count)
        assert Counter(after["pool", "length"].rows()) == {
            ("cases", 4): count,
            ("letters", 7): count,
        }
        assert set(before["trial_id"]) < set(after["trial_id"])
