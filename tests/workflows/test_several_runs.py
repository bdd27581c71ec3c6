"""Runs that are analysed together lose no reply, and count none twice."""

import json
import shutil
from itertools import permutations
from pathlib import Path

import polars as pl
import pytest
from aiohttp import web
from report_runs import fail, simulate, write

import listbias
from listbias.harness.mock.replay import Recording
from listbias.harness.mock.simulated import SimulatedBackend

QUICK = {"replicates": 100}
FIRST = simulate({("m", "plain"): "first"}, trials=12)
FAIR = simulate({("m", "plain"): "fair"}, trials=12)  # the same trials, with other replies


def counts(*runs):
    """The trials under each label, which must be the same in every order of the runs."""
    loaded = (listbias.load(list(order)) for order in permutations(runs))
    first, *others = (trials.sort("model", "trial_id") for trials in loaded)
    assert all(other.equals(first) for other in others)
    return dict(first["model"].value_counts().rows())


@pytest.fixture
def days(endpoint, run, tmp_path):
    """One experiment, run twice. The model picks the first items on Monday and not on Friday."""
    for day, chooser in ("monday", "first"), ("friday", "fair"):
        run(endpoint(answers=SimulatedBackend(chooser)).model(label="m"), out=day)
    return tmp_path / "monday", tmp_path / "friday"


@pytest.mark.parametrize("step", [1, -1])
def test_two_runs_of_one_experiment_keep_their_replies_everywhere(days, step, tmp_path):
    runs, alone = days[::step], {f"m ({day.name})": listbias.load(day) for day in days}
    primacy = {"m (monday)": 1, "m (friday)": 0}

    for label, trials in alone.items():
        assert listbias.load(runs).filter(model=label).drop("model").equals(trials.drop("model"))
    summary = listbias.analyze(runs, **QUICK).summary
    assert dict(summary.select("model", "primacy").rows()) == primacy
    assert summary["trials"].to_list() == [6, 6]
    table = listbias.table(runs, "summary", **QUICK).data
    assert dict(table.select("model", "primacy").rows()) == primacy
    assert set(listbias.figure(runs, "positions", **QUICK).data["model"]) == set(primacy)

    page = listbias.report(runs, tmp_path / "report", **QUICK)
    assert pl.read_parquet(page.parent / "analysis/summary.parquet").equals(summary)
    assert "Runs kept apart" in page.read_text(encoding="utf-8")
    paper = listbias.export(runs, tmp_path / "paper", **QUICK).parent
    methods = (paper / "methods.tex").read_text(encoding="utf-8")
    assert all(f"{label} (served as" in methods for label in primacy)


def test_a_copy_and_a_replay_count_once_even_beside_another_run(days, tmp_path):
    monday, friday = days
    copy = Path(shutil.copytree(monday, tmp_path / "spare"))
    listbias.run(monday, tmp_path / "again", replay=monday, report=False, progress=False)
    assert counts(monday, copy, tmp_path / "again") == {"m": 6}
    assert counts(monday, copy, tmp_path / "again", friday) == {"m (monday)": 6, "m (friday)": 6}


def test_the_same_words_asked_for_twice_are_two_replies(endpoint, run, tmp_path):
    async def same_words(count, request):
        choice = {"message": {"content": "I would rather not."}, "finish_reason": "stop"}
        return web.json_response({"id": f"chatcmpl-{count}", "choices": [choice]})

    model = endpoint(same_words).model(label="m")
    for day in "monday", "friday":
        run(model, out=day)
    assert counts(tmp_path / "monday", tmp_path / "friday") == {"m (monday)": 6, "m (friday)": 6}


def test_replies_that_agree_by_chance_stay_in_both_runs(tmp_path):
    monday = write(tmp_path / "monday", FIRST, record=False)
    friday = write(tmp_path / "friday", pl.concat([FIRST[:11], FAIR[11:]]), record=False)
    assert counts(monday, friday) == {"m (monday)": 12, "m (friday)": 12}


def test_only_the_model_whose_replies_differ_is_split(tmp_path):
    steady = FIRST.with_columns(pl.col("trial_id") + "s", model=pl.lit("steady"))
    monday = write(tmp_path / "monday", pl.concat([FIRST, steady[:8]]))
    friday = write(tmp_path / "friday", pl.concat([FAIR, steady[4:]]))
    assert counts(monday, friday) == {"m (monday)": 12, "m (friday)": 12, "steady": 12}


def test_shards_stay_together_unless_they_could_belong_to_either_run(tmp_path):
    m1, m2 = (write(tmp_path / f"m{i + 1}", FIRST[i::2]) for i in range(2))
    f1, f2 = (write(tmp_path / f"f{i + 1}", FAIR[i::2]) for i in range(2))
    friday = write(tmp_path / "friday", FAIR)
    assert counts(m1, m2) == {"m": 12}
    assert counts(m1, m2, friday) == {"m (m1 and 1 more)": 12, "m (friday)": 12}
    assert counts(m1, m2, f1, f2) == {f"m ({name})": 6 for name in ("m1", "m2", "f1", "f2")}
    assert counts(m1, friday, f2) == {"m (m1)": 6, "m (friday)": 12}


@pytest.mark.parametrize(
    "manifest",
    [
        lambda day: {"models": {"m": {"weights": day}}},
        lambda day: {"identity": {"model": {"m": {"id": f"openai/{day}"}}}},
    ],
)
def test_shards_of_two_models_under_one_label_are_kept_apart(tmp_path, manifest):
    monday = write(tmp_path / "monday", FIRST[:6], **manifest("monday"))
    friday = write(tmp_path / "friday", FIRST[6:], **manifest("friday"))
    assert counts(monday, friday) == {"m (monday)": 6, "m (friday)": 6}


def test_a_trial_is_taken_whole_from_the_run_that_answered_it(tmp_path):
    broken = write(tmp_path / "broken", FAIR)  # each trial's second call failed
    fail(FAIR, pl.lit(True), "error").write_parquet(broken / "trials.parquet")
    whole = write(tmp_path / "whole", FIRST)
    assert counts(broken, whole) == {"m": 12}
    assert listbias.load([broken, whole]).equals(listbias.load(whole))


def test_of_two_readings_of_one_reply_the_newer_counts(tmp_path):
    new = write(tmp_path / "new", FIRST.with_columns(reader=pl.lit(2, pl.Int64)))
    old = Path(shutil.copytree(new, tmp_path / "archived"))
    unread = fail(FIRST.with_columns(reader=pl.lit(1, pl.Int64)), pl.lit(True))
    unread.write_parquet(old / "trials.parquet")
    assert counts(old, new) == {"m": 12}
    assert set(listbias.load([old, new])["outcome"]) == {"ok"}


def test_folders_of_one_name_go_by_their_paths_even_in_mid_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monday, friday = write(Path("monday/run"), FIRST), write(Path("friday/run"), FAIR[:11])
    (friday / "trials.jsonl").write_text(json.dumps(FAIR.row(11, named=True)) + "\n")
    assert counts(monday, friday) == {f"m ({monday})": 12, f"m ({friday})": 12}


@pytest.mark.parametrize("batch", [False, True])
def test_a_served_recording_counts_once_however_its_json_is_spaced(endpoint, run, tmp_path, batch):
    async def spaced_out(count, request):
        choice = {"message": {"content": "- É"}, "finish_reason": "stop"}
        reply = {"id": f"chatcmpl-{count}", "created": count, "choices": [choice]}
        return web.json_response(text=json.dumps(reply, indent=2, ensure_ascii=False))

    run(endpoint(spaced_out).model(label="m"))
    run(
        endpoint(answers=Recording(tmp_path / "run")).model(label="m"),
        out="again",
        options={"batch": batch},
    )
    assert counts(tmp_path / "run", tmp_path / "again") == {"m": 6}
