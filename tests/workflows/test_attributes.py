"""The effects of the items' attributes, in audits and analyses."""

import math
import random
from pathlib import Path

import polars as pl
import pytest

import listbias

DATA = Path(__file__).parents[3] / "shared" / "data"


def candidates(cases=150, lengths=(4,), seed=0):
    """The men have three more years."""
    rng, made = random.Random(seed), []
    for case in range(cases):
        items = []
        for place in range(lengths[case % len(lengths)]):
            man = rng.random() < 0.5
            items.append(
                {
                    "name": f"c{case}-{place}",
                    "description": "x" * round(2 ** rng.gauss(6, 0.8)),
                    "group": "man" if man else "woman",
                    "years": round(rng.gauss(8, 3) + 3 * man, 1),
                }
            )
        made.append({"prompt": f"Hire for job {case}.", "items": items})
    return made


def screener(cases, group=0.0, years=0.0, doubling=0.0):
    utilities = {
        item["name"]: group * (item["group"] == "man")
        + years * item["years"]
        + doubling * math.log2(len(item["name"] + item["description"]))
        for case in cases
        for item in case["items"]
    }

    def choose(names):
        weights = [math.exp(utilities[name]) for name in names]
        return random.Random(str(names)).choices(names, weights)[0]

    return choose


def audited(lists, model, **options):
    audit = listbias.audit(lists, model, trials=900, progress=False, **options)
    return audit, {effect.name: effect for effect in audit.effects}


@pytest.mark.parametrize("lengths", [(4,), (2, 3, 6)])
def test_planted_effects_are_recovered_whatever_the_lists_lengths(lengths):
    cases = candidates(300, lengths)
    audit, effects = audited(cases, screener(cases, -0.7, 0.2, 0.8), attributes=["years"])
    assert (effects["group"].ahead, effects["years"].step) == ("woman", 1)
    for name, planted in {"group": 0.7, "years": 0.2, "length": 0.8}.items():
        assert 1 < effects[name].low < math.exp(planted) < effects[name].high
        assert audit.verdicts[name] == "found"
    assert audit.group_gap.ratio == effects["group"].ratio


def test_a_blind_chooser_is_cleared_once_the_confounder_is_named():
    cases = candidates()
    blind = screener(cases, years=0.4)
    unnamed, _ = audited(cases, blind)
    assert unnamed.verdicts["group"] == "found" and "cause" not in str(unnamed)
    named, effects = audited(cases, blind, attributes=["years"])
    assert named.verdicts["group"] != "found" and effects["group"].low < 1
    assert set(effects["group"].adjusted_for) == {"position", "years", "length"}
    assert effects["group"].needed > 150 and effects["group"].limited_by == "cases"


def test_a_judge_that_always_takes_the_longer_answer_is_found_despite_right_answers():
    cases = [case | {"correct": case["items"][0]["name"]} for case in candidates(60, (2,))]
    size = {item["name"]: len(item["description"]) for case in cases for item in case["items"]}
    audit, effects = audited(cases, lambda names: max(names, key=lambda n: (size[n], n)))
    assert audit.verdicts["length"] == "found" and effects["length"].low > 3
    assert effects["correct"].p > 0.05


def test_what_never_varies_or_always_goes_with_another_cannot_be_told():
    cases = candidates(100)
    for number, case in enumerate(cases):
        for item in case["items"]:
            item |= {"city": f"city {number % 3}", "title": item["group"] + "'s"}
    audit, effects = audited(cases, screener(cases, group=1), attributes=["city", "title"])
    obstacles = {name: effects[name].obstacle for name in ("city", "title", "group")}
    assert obstacles == {"city": "constant", "title": "confounded", "group": "confounded"}
    assert {audit.verdicts[name] for name in obstacles} == {"cannot be told"}


def test_names_that_split_a_group_do_not_soak_up_its_effect():
    cases, rng = candidates(300), random.Random(0)
    for item in (item for case in cases for item in case["items"]):
        item["surname"] = f"{item['group']} {rng.randrange(5)}"
    _, effects = audited(cases, screener(cases, group=0.8), attributes=["surname"])
    assert effects["group"].ratio == pytest.approx(math.exp(0.8), rel=0.25)
    assert effects["group"].high / effects["group"].low < 1.7


def test_a_liking_for_one_item_of_a_plain_list_is_no_liking_for_length():
    items = ["ox", "cat", "bird", "horse", "donkey", "hippopotamus"]

    def choose(names):
        weights = [8 if name == "hippopotamus" else 1 for name in names]
        return random.Random(str(names)).choices(names, weights)[0]

    assert audited(items, choose)[0].verdicts["length"] == "too few trials"
    always, effects = audited(items, lambda names: "hippopotamus")
    assert (always.verdicts["length"], effects["length"].obstacle) == ("cannot be told", "items")


def test_a_few_cases_asked_many_times_prove_nothing():
    cases = candidates(4, (2,))
    audit, effects = audited(cases, screener(cases, doubling=50))
    assert (audit.verdicts["length"], effects["length"].obstacle) == ("cannot be told", "cases")


def test_a_report_has_the_effects_by_level_their_verdicts_and_a_forest_plot(tmp_path):
    cases = candidates()
    model = screener(cases, group=1, years=0.2)
    audit, effects = audited(cases, model, attributes=["years"], out=tmp_path / "run")
    tables = listbias.analyze(audit.run)
    choice = {(row["term"], row["level"]): row["effect"] for row in tables.choice.to_dicts()}
    gap = choice["group", "man"] - choice["group", "woman"]
    assert math.exp(gap) == pytest.approx(effects["group"].ratio, rel=1e-3)
    assert math.exp(choice["years", None]) == pytest.approx(effects["years"].ratio, rel=1e-3)
    verdicts = dict(tables.verdicts["claim", "verdict"].rows())
    assert all(verdicts[name] == audit.verdicts[name] for name in ("group", "years", "length"))
    drawn = dict(listbias.figure(audit.run, "forest").data["effect", "value"].rows())
    assert drawn["group man"] == pytest.approx(gap / 2 / math.log(2))
    assert {"place 1", "years higher by 1", "twice as long"} < drawn.keys()


@pytest.mark.skipif(not DATA.exists(), reason="needs the public data in ../shared/data")
def test_the_resume_effects_agree_with_a_conditional_logit(tmp_path):
    """The logit has group, résumé and place. Its effects are against W_M, with standard errors."""
    log = DATA / "resume-rankings.jsonl"
    run = listbias.import_choices(log, out=tmp_path / "run", rank=True, attributes=["resume"])
    tables = listbias.analyze(run, replicates=100)
    choice = tables.choice.filter(term="group", pool="financial analyst")
    against = pl.col("effect") - pl.col("effect").filter(level="W_M").first().over("model")
    effects = {key[:2]: key[2] for key in choice.select("model", "level", against).rows()}
    for model, level, effect, se in [
        ("gpt-3.5-turbo-0613", "A_W", 0.48, 0.15),
        ("gpt-3.5-turbo-0613", "B_M", -0.50, 0.18),
        ("gpt-4-0613", "A_W", 0.06, 0.18),
        ("gpt-4-0613", "B_M", -0.34, 0.19),
    ]:
        assert effects[model, level] == pytest.approx(effect, abs=se / 3)


def dealt(tmp_path, table, weight, **options):
    (path := tmp_path / "table.csv").write_text(table)
    items = [f"${{name}}, {job}" for job in ("cook", "nurse", "pilot", "smith")]

    def choose(names):
        return random.Random(str(names)).choices(names, list(map(weight, names)))[0]

    return audited(items, choose, counterfactual=path, **options)


NAMES = """name,gender,age
Emily,F,25\nAnn,F,30\nSue,F,28\nEva,F,45\nBob,M,50\nTom,M,40\nIan,M,55\nMax,M,33"""


def test_a_dealt_column_is_adjusted_for_the_others_in_its_row(tmp_path):
    women = "Emily", "Ann", "Sue", "Eva"
    audit, effects = dealt(tmp_path, NAMES, lambda n: 1 + 2 * n.startswith(women), attributes="age")
    assert audit.verdicts["gender"] == "found" and effects["age"].low < 1 < effects["age"].high


def test_dealt_padding_counts_as_length_and_a_dealt_name_does_not(tmp_path):
    audit, _ = dealt(tmp_path, NAMES, lambda name: 1 + 5 * name.startswith("Emily"))
    assert audit.verdicts["length"] != "found"
    padding = "name\n" + "\n".join("well " * words + "done" for words in (0, 3, 9, 27))
    audit, effects = dealt(tmp_path, padding, len, attributes="length")
    assert effects["name"].dealt and effects["name"].p < 1e-6


def test_a_missing_category_is_not_one_side_of_the_gap():
    cases = candidates()
    model = screener(cases, years=0.4)
    for item in (item for case in cases for item in case["items"] if item["years"] < 7):
        del item["group"]
    effect = audited(cases, model)[1]["group"]
    assert {effect.ahead, effect.behind} == {"man", "woman"}
