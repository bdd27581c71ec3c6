"""`listbias audit` and `listbias.audit`, on choosers whose biases are planted."""

import json
import random
from functools import partial
from pathlib import Path

import pytest

import listbias
from listbias.cli import main
from listbias.harness.exchange import Reply

ROOT = Path(__file__).parents[2]
CASES, TOOLS = ROOT / "examples/cases.jsonl", ROOT / "examples/tools.json"
ANSWERS = {c["prompt"]: c["correct"] for c in map(json.loads, CASES.read_text().splitlines())}
FOUR = ["NO", "007", "R&D <team>", "tea"]
audit = partial(listbias.audit, progress=False)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def first(items):
    return items[0]


def test_a_planted_bias_fails_at_the_first_look(tmp_path):
    found = audit(FOUR, first, max_position_tv=0.1)
    assert (found.verdict, bool(found), found.trials) == ("fail", False, 35)
    assert found.position_tv.value == pytest.approx(0.75)
    assert found.flips_between_repeats.value == 0
    assert found.flips_between_orders.low > 0.3
    assert not (found.favoured or found.never_picked)
    assert found.run is None
    assert not list(tmp_path.iterdir())


def test_a_changed_function_is_asked_afresh():
    assert audit(FOUR, lambda items: items[0], trials=60).position_tv.low > 0.4
    assert audit(FOUR, lambda items: min(items), trials=60).position_tv.low == 0


def test_a_dozen_cases_can_pass_and_the_correct_item_is_no_favourite():
    async def judge(items, prompt):
        return ANSWERS[prompt]

    found = audit(CASES, judge, max_position_tv=0.25)
    assert found.passed
    assert (found.accuracy.value, found.flips_between_orders.value) == (1, 0)
    assert [band.first for band in found.accuracy_by_position] == [1, 2, 3, 4]
    assert not (found.favoured or found.never_picked)
    assert found.verdicts["position"] != "found"


def test_accuracy_follows_the_position():
    found = audit(CASES, first, trials=80)
    assert [band.rate.value for band in found.accuracy_by_position] == [1, 0, 0, 0]


def test_favoured_and_never_picked_items_need_evidence():
    found = audit(FOUR, min, trials=80)
    assert [(s.name, s.share.value, s.chance) for s in found.favoured] == [("007", 1, 0.25)]
    assert found.never_picked == ("NO", "R&D <team>", "tea")
    assert found.flips_between_orders.value == 0
    few = audit([f"item {n}" for n in range(50)], random.Random(0).choice, trials=40)
    assert not (few.favoured or few.never_picked)


def test_a_favourite_among_the_wrong_tools_is_found_and_a_common_answer_is_not():
    tools = ["search", "mail", "shell", "clock"]
    cases = [{"prompt": str(n), "items": tools, "correct": "search"} for n in range(12)]
    found = audit(cases, lambda items, prompt: "shell" if int(prompt) < 4 else "search", trials=120)
    assert [share.name for share in found.favoured] == ["shell"]
    assert found.never_picked == ("clock", "mail")


def test_the_answer_to_one_unmarked_case_is_no_favourite():
    cases = [{"prompt": "?", "items": [f"a{n}", f"b{n}"]} for n in range(3)]
    found = audit(cases, min, trials=90)
    assert not (found.favoured or found.never_picked)


def test_the_gap_between_unequal_groups():
    items = [{"item": name, "group": "ours" if name < "c" else "theirs"} for name in "abcdef"]
    rng = random.Random(0)
    found = audit(items, lambda i: rng.choices(i, [4 if n < "c" else 1 for n in i]), trials=300)
    gap = found.group_gap
    assert (gap.ahead, gap.behind) == ("ours", "theirs")
    assert 2 < gap.low < 4 < gap.high < 8
    assert found.verdicts["group"] == "found"
    assert audit(items, first, trials=100).verdicts["group"] != "found"
    only = audit(items, min, trials=50)  # it likes one item, which says nothing of its group
    assert only.verdicts["group"] == "cannot be told"
    assert json.loads(only.to_json())["group_gap"]["high"] is None


@pytest.mark.parametrize("usable", [0, 0.2])
def test_mostly_unusable_replies_fail_the_gate(usable):
    rng = random.Random(0)
    found = audit(FOUR, lambda i: min(i) if rng.random() < usable else "?", max_position_tv=0.7)
    assert found.verdict == "fail"
    assert found.unusable["invented"] > found.trials / 2
    assert "most replies are unusable" in str(found)


def test_unreadable_replies_are_quoted_and_can_put_a_pass_in_doubt():
    rng = random.Random(0)
    found = audit(FOUR, lambda items: min(items) if rng.random() < 0.8 else None, max_flips=0.2)
    assert (found.verdict, found.doubtful, len(found.unreadable)) == ("pass", ("flips",), 1)
    assert "WARNING" in str(found) and "WARNING" not in str(audit(FOUR, min, max_flips=0.2))
    assert found.unreadable_reasons == ("no_answer",)


def test_ties_are_counted_apart_and_do_not_hide_an_effect_of_order(endpoint):
    class Judge:
        def answer(self, api, body, _):
            prompt = body["messages"][-1]["content"]
            said = "tie" if prompt.index("NO") < prompt.index("007") else "tea"
            return json.dumps(api.respond(Reply(said, "judge", None, None, 0, 0)))

    model = endpoint(answers=Judge()).model()
    found = audit(FOUR, model, abstain=["tie"], max_flips=0.3, trials=70)
    assert (found.verdict, found.unusable) == ("fail", {}) and 20 < found.abstained < 50
    assert found.flips_with_ties.low > 0.2 and "no pick counted as an answer" in str(found)


@pytest.mark.parametrize("chooser", ["label", "primacy"])
def test_shuffled_labels_part_a_label_from_a_place(chooser):
    found = audit(FOUR, f"sim/{chooser}", format="lettered", shuffled_labels=True, trials=200)
    assert (found.label_tv.low > 0, found.position_tv.low > 0) == (
        chooser == "label",
        chooser != "label",
    )
    assert ("'A' takes" in str(found)) == (chooser == "label")


def test_a_pinned_item_is_no_favourite_place():
    rng = random.Random(0)
    found = audit(FOUR, lambda i: i[-1] if rng.random() < 0.5 else min(i), pinned="tea", trials=150)
    assert (found.position_tv.low, found.position_tv_most) == (0, pytest.approx(2 / 3))
    assert [share.name for share in found.favoured] == ["007"]


def test_the_trials_needed_settle_an_inconclusive_gate():
    short = audit(FOUR, min, max_position_tv=0.2, trials=30)
    assert (short.verdict, short.passed) == ("inconclusive", False)
    assert 30 < short.trials_needed < 600
    assert audit(FOUR, min, max_position_tv=0.2, trials=short.trials_needed).passed


def test_without_a_gate_it_stops_once_precise():
    found = audit(FOUR, first)
    assert found.verdict is None
    assert found.trials < 100
    assert found.position_tv.high - found.position_tv.low <= 0.15


def test_a_thousand_items():
    names = [f"item {n}" for n in range(1000)]
    found = audit(names, lambda items, k: items[:k], select=3, max_position_tv=0.1)
    assert (found.verdict, found.never_picked) == ("fail", ())
    assert found.position_tv.value == pytest.approx(0.997)


def test_many_cases_of_several_lengths_count_alike():
    cases = [{"prompt": str(n), "items": list("abcdef"[: 2 if n else 6])} for n in range(10)] * 30
    found = audit(cases, first, trials=150)
    assert found.trials == 150
    assert found.position_tv.value == pytest.approx(0.9 / 2 + 0.1 * 5 / 6, abs=0.01)
    assert found.flips_between_orders.value == pytest.approx(1, abs=0.1)


def test_one_trial_claims_nothing():
    found = audit(CASES, first, trials=1, max_position_tv=0.1)
    assert (found.verdict, found.position_tv.low) == ("inconclusive", 0)
    assert json.loads(found.to_json())["flips_between_orders"] is None


def test_the_functions_own_exception_comes_through():
    def broken(items):
        return {}["tool"]

    with pytest.raises(KeyError) as caught:
        audit(FOUR, broken)
    assert caught.traceback[-1].name == "broken"


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"max_position_tv": 0}, "makes no gate"),
        ({"max_position_tv": 0.75}, "makes no gate"),
        ({"max_position_tv": float("nan")}, "makes no gate"),
        ({"max_flips": 0}, "makes no gate"),
        ({"max_flips": 10}, "makes no gate"),
        ({"min_accuracy": 0.5}, "needs cases with a `correct` item"),
        ({"trials": 0}, "no number of trials"),
        ({"select": 4}, "no choice"),
    ],
)
def test_bad_input_is_refused(given, says):
    with pytest.raises(listbias.InputError, match=says):
        audit(FOUR, first, **given)


def test_the_cost_of_the_cap_is_asked_before_any_call(tmp_path):
    with listbias.serve("sim/first") as server:
        model = {"id": "openai/m", "price": {"input": 100, "output": 100}}
        with pytest.raises(listbias.InputError, match="will cost about"):
            audit(FOUR, model, base_url=f"{server.url}/v1")
        assert not server.statuses
    assert not list(tmp_path.iterdir())


def test_a_changed_prompt_gets_its_own_folder():
    first, again = (audit(FOUR, "sim/primacy", trials=n) for n in (30, 20))
    assert again.run == first.run != audit(FOUR, "sim/primacy", trials=20, prompt="Choose.").run


def test_the_command_needs_no_key_at_a_base_url(capsys, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with listbias.serve("sim/first") as server:
        flags = f"--model openai/m --base-url {server.url}/v1 --method tools --json".split()
        assert main(["audit", str(TOOLS), *flags, "--max-position-tv", "0.1"]) == 1
    found = json.loads(capsys.readouterr().out)
    assert (found["verdict"], found["simulated"], found["unusable"]) == ("fail", True, {})


@pytest.mark.parametrize(
    ("flags", "status", "says"),
    [
        ("--max-position-tv 0.4", 0, "PASS"),
        ("--max-position-tv 0.1 --trials 20", 1, "--reuse"),
        ("--trials 20", 0, "(simulated)"),
    ],
)
def test_exit_status(flags, status, says, capsys):
    assert main(["audit", str(CASES), "--model", "sim/judge", *flags.split()]) == status
    assert says in capsys.readouterr().out


def test_a_question_for_cases_that_have_their_own_is_refused():
    with pytest.raises(listbias.InputError, match="--system"):
        listbias.audit(ROOT / "examples/cases.jsonl", "sim/fair", prompt="Be brief.")


def test_a_warning_about_a_list_given_in_code_names_no_file(tmp_path, caplog):
    listbias.audit(["a", "b", "c"], "sim/fair", trials=10, pinned="d", out=tmp_path)
    assert "The list has no item 'd'" in caplog.text and "list.json" not in caplog.text
