"""What the docs of b6a2adf showed is still offered, but for what the changelog removes."""

import argparse
import dataclasses
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import listbias
from listbias.analysis import columns
from listbias.analysis.tables import Tables
from listbias.cli import parser
from listbias.harness.design import experiment
from listbias.workflows.selector import Options

ROOT = Path(__file__).parents[1]
RELEASED = json.loads((ROOT / "tests/fixtures/api-b6a2adf.json").read_text())


@pytest.mark.parametrize(("name", "released"), RELEASED["functions"].items())
def test_arguments_keep_their_names_places_and_defaults(name, released):
    now = [
        f"{p.name}:{p.kind.name.lower()}" + ("" if p.default is p.empty else f"={p.default!r}")
        for p in inspect.signature(getattr(listbias, name)).parameters.values()
    ]
    # These are still 1 without `rank`, and with it the whole list.
    released = [re.sub(r"^((select|k):\w+)=1$", r"\1=None", argument) for argument in released]
    by_place = [argument for argument in released if "positional" in argument]
    assert now[: len(by_place)] == by_place and set(released) <= set(now)


def test_flags_options_keys_fields_and_columns():
    [commands] = [a for a in parser()._actions if isinstance(a, argparse._SubParsersAction)]

    def fields(name):
        kind = Tables if name == "Tables" else getattr(listbias, name)
        return [field.name for field in dataclasses.fields(kind)]

    offered = {
        "flags": lambda name: commands.choices[name]._option_string_actions,
        "keys": lambda name: getattr(experiment, name).model_fields,
        "tables": lambda name: columns.schema(name).names(),
        "fields": fields,
    }
    for kind, now in offered.items():
        for name, released in RELEASED[kind].items():
            assert set(released) <= set(now(name)), name
    assert set(RELEASED["select_options"]) <= Options.__annotations__.keys()


def test_the_columns_of_a_fix(tmp_path):
    found = listbias.fix(list("abc"), "sim/fair", out=tmp_path, remedies=["shuffle"], trials=6)
    assert set(RELEASED["fix_columns"]) <= set(found.tuning.columns)


def test_one_row_adds_an_axis_and_leaves_stored_ids_alone(tmp_path):
    shutil.copytree(ROOT / "listbias", tmp_path / "listbias")
    records = tmp_path / "listbias" / "records.py"
    row = '    Axis("tone", "tones", pl.String(), default="calm"),\n'
    records.write_text(records.read_text().replace("]\nCELL =", f"{row}]\nCELL ="))
    run = shutil.copytree(ROOT / "tests/fixtures/format-1/two-models", tmp_path / "run")
    before = pl.read_parquet(run / "trials.parquet").filter(model="sim/recency", method="plain")
    grid = json.loads((run / "run.json").read_text())["experiment"]
    grid |= {"methods": ["plain"], "tones": ["calm", "urgent"]}
    code = f"import listbias; listbias.run({grid}, 'run')"
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    after = pl.read_parquet(run / "trials.parquet").filter(model="sim/recency", method="plain")
    assert after.filter(tone="calm")["trial_id"].equals(before["trial_id"])
    assert after["trial_id"].n_unique() == 2 * before.height
    assert set(pl.read_parquet(run / "analysis/positions.parquet")["tone"]) == {"calm", "urgent"}
    assert "urgent" in (run / "report.html").read_text()
