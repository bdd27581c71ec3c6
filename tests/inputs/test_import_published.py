"""Known values, from a log through `import` and `analyze`."""

import json
from pathlib import Path

import polars as pl
import pytest
from analysis_trials import WORKED

from listbias.analysis.tables import analyze
from listbias.workflows.importing import import_choices

LLMBAR = Path(__file__).parents[3] / "shared/data/llmbar-natural.csv"


def test_the_worked_example(tmp_path):
    rows = [{"items": list(items), "picks": picks and list(picks)} for items, picks in WORKED]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    tables = analyze([import_choices(tmp_path / "log.jsonl", tmp_path / "run")], replicates=100)
    expected = {
        "answered": 10,
        "usable": 6,
        "primacy": 0.2,
        "correspondence": 0.8,
        "correct_count": 0.8,
        "mutual_information": 0.306720,
        "position_tv": 0.177778,
        "object_tv": 0.166667,
    }
    assert tables.summary.select(*expected).to_dicts() == [pytest.approx(expected, abs=5e-7)]
    positions = tables.positions.sort("position")["probability"]
    assert list(positions) == pytest.approx([4 / 6, 5 / 6, 5 / 6, 1 / 6, 3 / 6])
    objects = tables.objects.sort("object")["probability"]
    assert list(objects) == pytest.approx([1, 0.2, 0.8, 0.6, 0.6, 0.4])


@pytest.mark.skipif(not LLMBAR.exists(), reason="the LLMBar data is not part of the repository")
def test_llmbar_as_its_authors_published_it(tmp_path):
    tables = analyze([import_choices(LLMBAR, tmp_path / "run")], replicates=100)
    first = tables.positions.filter(position=1).select("model", "probability")
    found = tables.summary.select("model", "accuracy", "consistency").join(first, on="model")
    assert {model: values for model, *values in found.rows()} == {
        "ChatGPT": pytest.approx([0.815, 0.71, 121 / 200]),
        "GPT-4": pytest.approx([0.955, 0.95, 101 / 200]),
        "LLaMA2": pytest.approx([0.805, 0.79, 103 / 200]),
        "Falcon": pytest.approx([0.740, 0.52, 148 / 200]),
    }


@pytest.mark.skipif(not LLMBAR.exists(), reason="the LLMBar data is not part of the repository")
@pytest.mark.parametrize(("judge", "accuracy"), [("gpt-4", 0.945), ("chatgpt", 0.74)])
def test_llmbar_from_its_judges_whole_replies(tmp_path, judge, accuracy):
    runs = []
    for swap, order in [(False, "12"), (True, "21")]:
        columns = {
            "items": ",".join(f"output_{number}" for number in order),
            "correct": f"label:{','.join(order)}",
            "reply": f"results[0].swap = {swap}.completion[0]:Output (a),Output (b)",
        }
        file = LLMBAR.with_name(f"llmbar-natural-replies-{judge}.json")
        runs.append(import_choices(file, tmp_path / order, columns=columns))
    trials = pl.read_parquet([run / "trials.parquet" for run in runs])
    assert (trials["picks"].list.first() == trials["correct"]).sum() / 200 == accuracy
