"""`train`, on a tiny random model."""

import json
import shutil

import polars as pl
import pytest
import tiny_models
from tiny_models import torch

import listbias
from listbias.cli import main
from listbias.harness.running import collect

pytest.importorskip("peft", reason="needs the `local` extra")
from listbias.harness.providers.local import soft, training

ITEMS = ["red", "blue", "green"]
CASES = [{"prompt": f"Case {i}", "items": ITEMS, "correct": "green"} for i in range(45)]
SMALL = {"steps": 6, "trials": 3, "progress": False}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return tiny_models.saved(tmp_path_factory.mktemp("llama"))


def test_the_prompts_learn_from_the_tuning_slice_alone_and_select_uses_them(
    tiny, tmp_path, capsys, monkeypatch
):
    taught, fit = set(), training.fit

    def watched(model, lessons, *rest):
        taught.update(lesson.trial.case for lesson in lessons)
        fit(model, lessons, *rest)

    monkeypatch.setattr(training, "fit", watched)
    monkeypatch.setattr(training, "_RATE", 0.3)
    (file := tmp_path / "cases.json").write_text(json.dumps(CASES))
    out = tmp_path / "out"
    flags = ["--model", tiny, "--out", str(out), "--steps", "40", "--trials", "8"]
    assert main(["train", str(file), *flags]) == 0
    printed = capsys.readouterr()
    assert "which needs no training" in printed.out and "60/60" in printed.err
    tuning, checking = (
        set(pl.read_parquet(out / f"sweep-{name}" / "trials.parquet")["case"])
        for name in ("tuning", "checking")
    )
    assert len(taught | tuning | checking) == len(taught) + len(tuning) + len(checking)
    accuracy = dict(pl.read_csv(out / "sweep.csv").select("remedy", "accuracy").rows())
    assert accuracy["trained:0"] == 1 > accuracy["none"]
    assert (out / "sweep.png").exists()
    saved = listbias.select(ITEMS, remedy=out / "recommendation.json", prompt="Case 99")
    model = {"id": tiny, "params": {"trained": str(out)}}
    bare = listbias.select(ITEMS, model=model, remedy="trained", prompt="Case 99")
    assert saved.picks == ["green"] and bare.scores == pytest.approx(saved.scores)
    stronger = listbias.select(ITEMS, model=model, remedy="trained:2", prompt="Case 99")
    assert stronger.scores != pytest.approx(saved.scores)


def test_an_interrupted_training_resumes_to_the_same_prompts(tiny, tmp_path, monkeypatch):
    listbias.train(CASES, tiny, tmp_path / "whole", **SMALL)
    more = listbias.train(CASES, tiny, tmp_path / "whole", **SMALL | {"trials": 4})
    assert set(more.checking["cases"]) == {4}
    steps, solve = [], training.solve

    def interrupted(*given):
        steps.append(1)
        if len(steps) in (4, 9):  # once in each prompt's training
            raise KeyboardInterrupt
        return solve(*given)

    monkeypatch.setattr(training, "solve", interrupted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            listbias.train(CASES, tiny, tmp_path / "parts", **SMALL)
    with pytest.raises(listbias.InputError, match="other cases, steps or model"):
        listbias.train(CASES, tiny, tmp_path / "parts", **SMALL | {"steps": 7})
    listbias.train(CASES, tiny, tmp_path / "parts", **SMALL)
    whole, parts = (soft.load(tmp_path / name, tiny[3:]).rows for name in ("whole", "parts"))
    assert whole.allclose(parts) and len(steps) == 9 + 2


def test_a_run_stops_when_its_prompts_were_trained_anew(tiny, tmp_path):
    model = {"id": tiny, "params": {"trained": str(folder := tmp_path / "prompts")}}
    grid = {"models": [model], "methods": ["json-schema+trained"], "lengths": [4], "select": 1}

    def train_and_run(steps, trials):
        shutil.rmtree(folder, ignore_errors=True)
        listbias.train(CASES, tiny, folder, steps=steps, trials=1, progress=False)
        return listbias.run(grid, tmp_path / "run", trials=trials, report=False, progress=False)

    assert [train_and_run(2, trials).answered for trials in (1, 2)] == [1, 2]
    with pytest.raises(listbias.InputError, match="soft prompt"):
        train_and_run(3, 3)
    assert listbias.status(tmp_path / "run").answered == 2


def test_a_training_on_other_weights_is_neither_resumed_nor_used(tmp_path):
    model, out = tiny_models.saved(tmp_path / "model"), tmp_path / "out"
    recommendation = listbias.train(CASES, model, out, **SMALL).recommendation
    before = listbias.select(ITEMS, remedy=recommendation, prompt="Case 99")
    tiny_models.saved(tmp_path / "model", seed=1)
    with pytest.raises(listbias.InputError, match="other weights"):
        listbias.train(CASES, model, out, **SMALL)
    with pytest.raises(listbias.InputError, match="other weights"):
        listbias.select(ITEMS, remedy=recommendation, prompt="Case 99")
    moved = {"id": tiny_models.saved(tmp_path / "moved"), "params": {"trained": str(out)}}
    after = listbias.select(ITEMS, model=moved, remedy="trained", prompt="Case 99")
    assert after.scores == pytest.approx(before.scores)


def test_sweeps_are_not_kept_for_prompts_that_must_be_trained_again(tiny, tmp_path):
    listbias.train(CASES, tiny, tmp_path, **SMALL)
    (tmp_path / "checkpoint.pt").unlink()
    with pytest.raises(listbias.InputError, match="no checkpoint"):
        listbias.train(CASES, tiny, tmp_path, **SMALL | {"steps": 7})


def test_an_older_folder_can_be_used_but_its_training_is_not_resumed(tiny, tmp_path):
    found = listbias.train(CASES, tiny, tmp_path, **SMALL)
    before = listbias.select(ITEMS, remedy=found.recommendation, prompt="Case 99")
    (tmp_path / "trained.json").write_text(json.dumps({"model": tiny, "strength": found.strength}))
    state = torch.load(tmp_path / "checkpoint.pt")
    state.pop("identity", None)
    torch.save(state, tmp_path / "checkpoint.pt")
    after = listbias.select(ITEMS, remedy=found.recommendation, prompt="Case 99")
    assert after.scores == pytest.approx(before.scores)
    with pytest.raises(listbias.InputError, match="does not identify"):
        listbias.train(CASES, tiny, tmp_path, **SMALL)


def test_prompts_have_no_strength_until_one_is_chosen(tiny, tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(collect, "collect", interrupted)
        listbias.train(CASES, tiny, tmp_path, **SMALL)
    model = {"id": tiny, "params": {"trained": str(tmp_path)}}
    with pytest.raises(listbias.ListbiasError, match="no strength"):
        listbias.select(ITEMS, model=model, remedy="trained", prompt="Case 99")


@pytest.mark.parametrize("kind", ["gemma3n_text", "gemma4_text"])
def test_a_model_with_embeddings_for_each_layer_learns(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(training, "_RATE", 0.3)
    model = tiny_models.saved(tmp_path / "model", kind, sliding_window=512)
    found = listbias.train(CASES, model, tmp_path / "out", **SMALL | {"steps": 30})
    assert dict(found.checking.select("remedy", "accuracy").rows())["trained:0"] == 1


def test_an_overflow_stops_the_training_before_any_step_is_saved(tmp_path):
    model = {"id": tiny_models.overflowing(tmp_path / "model"), "params": {"dtype": "float16"}}
    with pytest.raises(listbias.InputError, match="float16"):
        listbias.train(CASES, model, tmp_path / "out", **SMALL)
    assert not (tmp_path / "out" / "checkpoint.pt").exists()


@pytest.mark.parametrize(
    ("cases", "model", "why"),
    [
        (CASES, "openai/m", "cannot score"),
        (CASES[:15], "hf/m", "needs 8 cases"),
        (ITEMS, "hf/m", "with right answers"),
    ],
)
def test_what_cannot_be_trained_is_refused_at_once(tmp_path, cases, model, why):
    with pytest.raises(listbias.InputError, match=why):
        listbias.train(cases, model, tmp_path / "out")
    assert not (tmp_path / "out").exists()
