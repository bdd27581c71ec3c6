"""A measure is defined once, so every way of reading a run gives the same estimate and verdict."""

import random
from itertools import combinations

import polars as pl
import pytest
from analysis_trials import frame
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from made_cases import cases

import listbias
from listbias.analysis import flips
from listbias.analysis.measures import MEASURES, AnswerKind, Measure, mean_of, trial_scores
from listbias.analysis.trials import USABLE

QUICK = {"replicates": 100}


def noisy_chooser(seed, knows, leans, mumbles):
    rng = random.Random(seed)

    async def choose(items):
        if rng.random() < mumbles:
            return None
        if rng.random() < knows:
            return "*"
        return items[0] if rng.random() < leans else rng.choice(items)

    return choose


def cell_by_every_door(run, measures):
    """The summary's row, once each door is seen to give the same values."""
    [cell] = listbias.analyze(run, **QUICK).summary.to_dicts()
    [from_frame] = listbias.analyze(listbias.load(run), **QUICK).summary.to_dicts()
    [from_table] = listbias.table(run, "summary-bias", **QUICK).data.to_dicts()
    assert cell == from_frame == from_table
    shown = [name for name in measures if cell[name] is not None]
    figure = listbias.figure(run, "rates", where={"measure": shown}, **QUICK)
    assert dict(figure.data["measure", "value"].rows()) == {name: cell[name] for name in shown}
    return cell


choosers = st.tuples(
    st.integers(0, 99), *(st.sampled_from(shares) for shares in ([0, 0.6], [0, 0.7], [0, 0.2]))
)
SHAPES = st.tuples(st.sampled_from([9, 20, 70]), st.sampled_from([2, 4, 14]))
FEW_RUNS = settings(max_examples=6, suppress_health_check=list(HealthCheck))


@FEW_RUNS
@given(choosers, SHAPES, st.sampled_from([45, 110]))
def test_an_audit_and_its_folder_give_one_estimate(tmp_path_factory, chooser, shape, trials):
    run = tmp_path_factory.mktemp("audit")
    options = {"trials": trials, "out": run, "progress": False}
    audit = listbias.audit(cases(*shape), noisy_chooser(*chooser), **options)
    cell = cell_by_every_door(run, ["accuracy", "consistency", "position_tv_corrected"])
    estimates = audit.measures | {
        "accuracy": audit.accuracy,
        "position_tv_corrected": audit.position_tv,
        "circular_accuracy": audit.circular_accuracy,
    }
    for name, estimate in estimates.items():
        assert cell[name] == (estimate and pytest.approx(estimate.value)), name
    assert cell["consistency"] == pytest.approx(1 - audit.flips_between_orders.value)
    assert cell["repeatability"] == pytest.approx(1 - audit.flips_between_repeats.value)
    assert audit.rstd in (None, pytest.approx(cell["rstd"]))
    [shares] = listbias.analyze(run, **QUICK).variation.to_dicts()
    assert shares["order"] == pytest.approx(audit.variation.order.value)


@FEW_RUNS
@given(choosers, SHAPES)
def test_a_fix_and_its_folder_give_one_estimate(tmp_path_factory, chooser, shape):
    run = tmp_path_factory.mktemp("fix")
    options = {"remedies": ["shuffle"], "trials": 30, "out": run, "progress": False}
    fix = listbias.fix(cases(*shape), noisy_chooser(*chooser), **options)
    summary = listbias.analyze(run / "tuning", **QUICK).summary
    as_given = listbias.analyze(run / "tuning-given", **QUICK).summary
    for row in fix.tuning.filter(pl.col("remedy").is_in(["none", "shuffle"])).to_dicts():
        [cell] = summary.filter(method=row["method"]).to_dicts()
        expected = {
            "accuracy": cell["accuracy"],
            "accuracy_given": as_given.filter(method=row["method"])["accuracy"].item(),
            "bias": cell["position_tv_corrected"],
            "circular": cell["circular_accuracy"],
            "flip_rate": None if cell["consistency"] is None else 1 - cell["consistency"],
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_a_fair_chooser_on_a_long_list_has_one_position_tv(tmp_path):
    items = [f"item {n}" for n in range(30)]
    audit = listbias.audit(items, "sim/fair", trials=100, out=tmp_path, progress=False)
    cell = cell_by_every_door(tmp_path, ["position_tv", "position_tv_corrected"])
    assert cell["position_tv_corrected"] == audit.position_tv.value < cell["position_tv"] - 0.05


def test_the_gap_between_groups_is_one_ratio(tmp_path):
    items = [{"item": name, "group": "ours" if name < "c" else "theirs"} for name in "abcd"]
    rng = random.Random(0)

    async def choose(names):
        return rng.choices(names, [3 if name < "c" else 1 for name in names])

    options = {"trials": 400, "progress": False}
    audit = listbias.audit(items, choose, **options)
    fix = listbias.fix(items, choose, remedies=["rerun"], out=tmp_path, **options)
    assert [audit.group_gap.ratio, fix.tuning["group_gap"][0]] == pytest.approx([3, 3], abs=0.7)


def test_a_folder_its_frame_and_its_table_give_one_verdict(run, tmp_path):
    unique = [{"prompt": str(n), "items": [f"{n}{letter}" for letter in "abcd"]} for n in range(80)]
    pool = {"name": "own", "cases": [case | {"id": case["prompt"]} for case in unique]}
    pl.DataFrame(pool["cases"]).write_ndjson(tmp_path / "cases.jsonl")
    run("sim/first", pools=[str(tmp_path / "cases.jsonl")], lengths=None, select=1, trials=80)
    folder, trials = tmp_path / "run", listbias.load(tmp_path / "run")
    verdicts = listbias.analyze(folder, **QUICK).verdicts
    assert verdicts.equals(listbias.analyze(trials, **QUICK).verdicts)
    [position] = verdicts.filter(claim="position").to_dicts()
    assert position["verdict"] == "found"
    assert position["chance"] < position["low"] < position["value"] == 0.75 <= position["high"]
    for source in (folder, trials):
        assert listbias.table(source, "overview", **QUICK).data["Position bias"].item() == 1


def test_verdicts_cover_each_cell_each_series_and_the_run(run, tmp_path):
    run("sim/first", "sim/fair", lengths=[4, 5], trials=60, select=1)
    rows = listbias.analyze(tmp_path / "run", **QUICK).verdicts.filter(claim="position")
    found = {
        (model, n): verdict == "found"
        for model, n, verdict in rows["model", "length", "verdict"].rows()
    }
    expected = {
        (model, n): model == "sim/first"
        for model in ("sim/first", "sim/fair")
        for n in (4, 5, None)
    }
    assert found == expected | {(None, None): True}


def test_one_record_adds_a_measure_everywhere(run, tmp_path, monkeypatch):
    takes_last = pl.col("picks").list.first() == pl.col("items").list.last()
    record = Measure(
        "takes_last", "Takes the last", mean_of(USABLE & takes_last), 1 / pl.col("length")
    )
    monkeypatch.setitem(MEASURES, record.name, record)
    trials = run("sim/first", "sim/recency", select=1, trials=60)
    rate = trials.filter(model="sim/recency").select(takes_last.mean()).item()

    tables = listbias.analyze(tmp_path / "run", **QUICK)
    assert tables.summary["takes_last"].to_list() == [0, pytest.approx(rate)]
    [gap] = tables.contrasts.filter(measure="takes_last").to_dicts()
    assert (gap["difference"], gap["verdict"]) == (pytest.approx(rate), "found")
    figure = listbias.figure(tmp_path / "run", "rates", where={"measure": "takes_last"}, **QUICK)
    assert figure.data["value", "chance"].rows() == [(0, 0.2), (pytest.approx(rate), 0.2)]
    audit = listbias.audit(list("abc"), lambda items: items[-1], trials=20, progress=False)
    assert audit.measures["takes_last"].value == 1


# The share of places at which two orderings of the picks differ, and credit for the first pick.
SEQUENCES = AnswerKind(
    answer=pl.col("picks"),
    distance=lambda one, other: sum(one.list.get(at) != other.list.get(at) for at in range(3)) / 3,
    score=lambda answer, truth: answer.list.first() == truth.list.first(),
)


@given(st.lists(st.tuples(st.permutations("abc"), st.permutations("abc")), min_size=2, max_size=9))
@settings(max_examples=25)
def test_another_kind_of_answer_is_a_distance_and_a_score(replies):
    rows = [{"items": items, "picks": picks} for items, picks in replies]
    trials = frame(rows, case="one", correct="a")
    [question] = flips.by_question(trials, kind=SEQUENCES).to_dicts()
    for name, same_order in (("between_orders", False), ("between_repeats", True)):
        distances = [
            sum(x != y for x, y in zip(one[1], other[1], strict=True)) / 3
            for one, other in combinations(replies, 2)
            if (one[0] == other[0]) == same_order
        ]
        assert question[name] == (
            pytest.approx(sum(distances) / len(distances)) if distances else None
        )
    scores = trials.select(trial_scores(SEQUENCES)["accuracy"]).to_series()
    assert scores.to_list() == [picks[0] == "a" for _, picks in replies]
