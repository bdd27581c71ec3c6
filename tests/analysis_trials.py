"""Trials for the tests of the statistics."""

import json
import random
import string
from pathlib import Path

import polars as pl

from listbias.harness.providers.choosers import CHOOSERS
from listbias.records import DEFAULTS, TRIALS, correct_columns, judge
from listbias.runs import folder

LETTERS = list(string.ascii_uppercase)
DESIGN = {"extra": False, "independent": True, "any_count": False, "ranked": False}
WORKED = [
    ("ABCDE", "ABC"),
    ("FEDCB", "FED"),
    ("CAFBE", "ACF"),
    ("BDAFC", "ACD"),
    ("EFBAD", "ADE"),
    ("DCEFA", "AEC"),
    ("ABCDE", "AB"),
    ("BCDEF", "BCZ"),
    ("CDEFA", "CCD"),
    ("DEFAB", None),
]


def frame(rows, **shared):
    """Trials from dicts that hold `items`, `picks` and whatever else differs from the usual."""
    full = []
    for index, given in enumerate(rows):
        row = {"model": "m", "method": "plain", "pool": "letters", "select": 3, "simulated": True}
        row |= DEFAULTS | DESIGN | {"index": index} | shared | given
        items = list(row["items"])
        picks = None if row["picks"] is None else list(row["picks"])
        row |= {"items": items, "picks": picks, "length": len(items)}
        row |= correct_columns(list(row.get("correct_items") or filter(None, [row.get("correct")])))
        row.setdefault("outcome", judge(items, picks, row["select"]))
        key = [row.get(name) for name in ("model", "method", "temperature", "index", "items")]
        full.append({"trial_id": json.dumps(key)} | row)
    return pl.DataFrame(full, schema=TRIALS)


def worked():
    return frame({"items": items, "picks": picks} for items, picks in WORKED)


def simulate(chooser, trials=200, length=5, select=3, pool=LETTERS, seed=0, **shared):
    """The same `seed` gives the same lists to every chooser."""
    lists, rng = random.Random(seed), random.Random(f"{seed} {chooser} {shared}")
    temperature = shared.get("temperature", 1)
    rows = []
    for _ in range(trials):
        items = lists.sample(pool, length)
        picks = CHOOSERS[chooser].pick(
            items, select, rng, 1 if temperature is None else temperature
        )
        rows.append({"items": items, "picks": picks})
    return frame(rows, select=select, **shared)


def write_run(path: Path, trials, kind="run"):
    path.mkdir(parents=True)
    folder.write_manifest(path, folder.new_manifest(path.name, kind))
    trials.write_parquet(path / "trials.parquet")
    return path
