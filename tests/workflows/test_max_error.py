import json
import pickle
import random

import pytest
from made_cases import cases, chooser

import listbias
from listbias import InputError, NoAnswer
from listbias.cli import main
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Answer
from listbias.harness.methods.sureness import sureness
from listbias.records import Item

FEW = {"trials": 20, "progress": False, "temperature": 0, "remedies": ["vote"]}
ITEMS = ["item 0", "*", "item 1"]


@chooser
def guesses_a_third(items, case, prompt):
    """It takes the first item there, which is wrong as given."""
    return items[0] if case % 3 == 0 else "*"


@chooser
def knows(items, case, prompt):
    return "*"


def saved(result):
    return json.loads(result.recommendation.read_text())


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    lists, out = cases(150, 3, place=lambda case: 1), tmp_path_factory.mktemp("fix")
    return listbias.fix(lists, guesses_a_third, out=out, max_error=0.1, **FEW)


@pytest.mark.parametrize(
    ("picks", "rank", "has_chances", "expected"),
    [
        ("a", False, True, 0.5),
        ("ab", False, True, 0.3 / 0.5),
        ("abc", True, True, 0.5),
        ("abc", True, False, 0.7),  # percentiles: odds of 1 against 3/7
    ],
)
def test_sureness(picks, rank, has_chances, expected):
    scores = {"a": 0.5, "b": 0.3, "c": 0.2}
    trial = Trial("", tuple(map(Item, "cab")), len(picks), "", rank=rank)
    answer = Answer(list(picks), scores=scores, chances=scores if has_chances else None)
    assert sureness(answer, trial) == pytest.approx(expected)
    assert sureness(Answer(list(picks)), trial) is None


def test_fix_keeps_the_cases_that_the_model_knows(limited):
    result = limited.withholding
    assert limited.remedy == "vote" and result.wrong == 0 and 0.55 < result.kept_share < 0.8
    assert saved(limited)["threshold"] == result.threshold > 0.9
    assert limited.confidence.calibration_error < 0.1
    assert limited.confidence.brier < limited.confidence.brier_constant


def test_a_selector_withholds_the_unsure_decision_and_hands_it_over(limited):
    with listbias.Selector(model=guesses_a_third, remedy=limited.recommendation) as selector:
        sure = selector.select(ITEMS, prompt="Case 1000.")
        with pytest.raises(NoAnswer) as withheld:
            selector.select(ITEMS, prompt="Case 999.")
        with pytest.raises(InputError, match="k=1"):
            selector.select(ITEMS, 2, prompt="Case 1000.")
    assert sure.picks == ["*"] and sure.confidence == limited.withholding.threshold
    unsure = pickle.loads(pickle.dumps(withheld.value)).selection
    assert len(unsure.picks) == 1 and unsure.confidence < 0.6


def test_a_vote_whose_other_calls_failed_is_not_sure(limited):
    answers = iter(["*"])
    with pytest.raises(NoAnswer) as withheld:
        listbias.select(
            ITEMS, model=chooser(lambda *_: next(answers)), remedy=limited.recommendation,
            prompt="Case 1.",
        )  # fmt: skip
    assert withheld.value.selection.confidence < 0.6


def test_other_options_than_were_measured_get_a_warning(limited, caplog):
    listbias.Selector(model=knows, remedy=limited.recommendation)
    assert not caplog.records
    listbias.Selector(model="sim/fair", remedy=limited.recommendation).close()
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_the_proxy_refuses_a_limit(limited):
    with pytest.raises(InputError, match="max-error"):
        listbias.proxy("http://127.0.0.1:9", remedy=limited.recommendation)


def test_with_no_recommendation_it_is_the_raw_share_or_nothing():
    def confidence(**options):
        return listbias.select(ITEMS, model="sim/first", seed=0, **options).confidence

    assert confidence() == pytest.approx(1 / 3)
    assert confidence(remedy="shuffle") is confidence(rank=True) is None


def test_a_model_that_is_within_the_limit_needs_no_remedy(tmp_path):
    result = listbias.fix(cases(60, 3), knows, out=tmp_path, max_error=0.1, **FEW)
    assert (result.remedy, result.withholding.threshold) == (None, 0)
    chosen = listbias.select(ITEMS, model=knows, remedy=result.recommendation, prompt="Case 1.")
    assert (chosen.picks, chosen.calls, chosen.confidence) == (["*"], 1, None)


def test_a_remedy_with_no_gain_is_recommended_for_its_confidence(tmp_path):
    @chooser
    def fair(items, case, prompt):
        others = [item for item in items if item != "*"]
        return "*" if case % 4 else random.Random(f"{case}{items}").choice(others)

    lists = cases(180, 13)
    result = listbias.fix(lists, fair, out=tmp_path, max_error=0.15, **FEW)
    assert result.checking is None and result.remedy == "vote"
    assert 0.6 < result.withholding.kept_share < 0.95 and saved(result)["calibration"]


def test_too_few_cases_withhold_everything(tmp_path):
    result = listbias.fix(cases(24, 3), knows, out=tmp_path, max_error=0.1, **FEW)
    assert result.withholding.threshold is None and result.withholding.cases_needed >= 29 * 1.5
    with pytest.raises(NoAnswer) as withheld:
        listbias.select(ITEMS, model=knows, remedy=result.recommendation, prompt="Case 1.")
    assert withheld.value.selection.picks == ["*"]


def test_a_ranking_is_judged_by_its_first_place(tmp_path):
    @chooser
    def ranker(items, case, prompt):
        return items if case % 3 == 0 else sorted(items, key=lambda item: item != "*")

    lists = cases(120, 3, place=lambda case: 2)
    result = listbias.fix(lists, ranker, rank=True, out=tmp_path, max_error=0.15, **FEW)
    assert result.remedy == "vote" and result.withholding.kept_share > 0.55
    chosen = listbias.select(ITEMS, model=ranker, remedy=result.recommendation, prompt="Case 1.")
    assert chosen.picks[0] == "*" and chosen.confidence > 0.8


@pytest.mark.parametrize(
    ("lists", "limit"),
    [(ITEMS, 0.1), (cases(30, 3, marked=False), 0.1)]
    + [(cases(30, 3), limit) for limit in (0, 1, 10, "0.1", float("nan"))],
)
def test_a_limit_that_cannot_be_shown_is_refused_before_any_call(tmp_path, lists, limit):
    with pytest.raises(InputError, match="max-error"):
        listbias.fix(lists, "sim/judge", out=tmp_path / "fix", max_error=limit, **FEW)
    assert not (tmp_path / "fix").exists()


def test_the_command_line_and_a_resumed_fix_give_the_same_limit(tmp_path, capsys):
    (file := tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases(60, 3))))
    out = tmp_path / "fix"
    flags = "--model sim/judge --remedies vote --trials 20 --max-error 0.3 --json"
    assert main(["fix", str(file), *flags.split(), "--out", str(out)]) == 0
    printed = json.loads(capsys.readouterr().out)["withholding"]
    (out / "recommendation.json").unlink()
    listbias.run(out, progress=False, report=False, reuse=True)
    again = json.loads((out / "recommendation.json").read_text())
    assert printed["kept"] and (again["max_error"], again["threshold"]) == (
        0.3,
        printed["threshold"],
    )
