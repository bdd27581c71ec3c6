"""The question in a plain list's rows is the one that the model is asked."""

from pathlib import Path

import pytest

import listbias
from listbias.errors import InputError
from listbias.harness.design import loading

COOKS = [{"prompt": "Who cooks?", "name": name} for name in ("Ann", "Bo", "Cy")]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, question in {"cooks": "Who cooks?", "pilots": "Who flies?"}.items():
        Path(f"{name}.csv").write_text(f"prompt,name\n{question},Ann\n{question},Bo\n")


@pytest.mark.parametrize("workflow", [listbias.audit, listbias.fix])
@pytest.mark.parametrize(
    ("lists", "given", "expected"),
    [
        ("cooks.csv", None, "Who cooks?"),
        (COOKS, None, "Who cooks?"),
        ("cooks.csv", "Who bakes?", "Who bakes?"),
        ("cooks.csv", "", None),
    ],
)
def test_what_the_model_is_asked(workflow, lists, given, expected):
    asked = set()

    def first(items, prompt):
        asked.add(prompt)
        return items[0]

    workflow(lists, first, prompt=given, trials=12, progress=False)
    assert expected in asked  # some remedies add words to it
    assert {"Who cooks?" in (prompt or "") for prompt in asked} == {given is None}


def test_a_grid_asks_it_and_stores_it():
    grid = {"models": ["sim/primacy"], "methods": ["plain"], "select": 1, "trials": 2}
    listbias.run(grid | {"pools": ["cooks.csv"]}, out="run", progress=False)
    assert listbias.load("run")["prompt"].str.count_matches("Who cooks").to_list() == [1, 1]
    assert loading.load("run").prompt == "Who cooks?"


@pytest.mark.parametrize("other", ["pilots.csv", "letters"])
def test_a_grid_of_pools_with_different_questions_needs_a_prompt(other):
    grid = {"models": ["sim/primacy"], "select": 1, "pools": ["cooks.csv", other]}
    with pytest.raises(InputError, match="`prompt`"):
        loading.load(grid)
    assert loading.load(grid | {"prompt": "Who?"}).prompt == "Who?"


def test_a_written_pool_takes_no_prompt_of_its_own():
    pool = {"name": "cooks", "items": ["Ann", "Bo"], "prompt": "Who cooks?"}
    with pytest.raises(InputError, match="prompt"):
        loading.load({"models": ["sim/primacy"], "select": 1, "pools": [pool], "prompt": "Who?"})
