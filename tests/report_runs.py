"""Simulated run folders for the report's tests."""

import itertools
import json
import random
import string

import polars as pl

from listbias.harness.providers.choosers import CHOOSERS
from listbias.records import CALLS, DEFAULTS, TRIALS, judge
from listbias.runs import folder

LETTERS = {"letters": list(string.ascii_uppercase)}


def simulate(
    arms, *, trials=30, lengths=(5,), temperatures=(1.0,), selects=(3,), pools=LETTERS, **columns
):
    """`arms` maps (model, method) to a chooser's name. `columns` are set on every trial."""
    grid = itertools.product(arms.items(), pools, selects, temperatures, lengths)
    rng, cells = random.Random(0), []
    for ((model, method), chooser), pool, select, temperature, length in grid:
        rows, lists = [], random.Random(f"{pool}{length}")
        for index in range(trials):
            items = lists.sample(pools[pool], length)
            correct = min(items) if "judge" in chooser else None
            heat = 1 if temperature is None else temperature
            picks = CHOOSERS[chooser].pick(items, select, rng, heat, correct)
            rows.append(
                {
                    "trial_id": f"{len(cells)}-{index}",
                    "model": model,
                    "method": method,
                    "temperature": temperature,
                    "pool": pool,
                    "length": length,
                    "select": select,
                    "index": index,
                    "items": items,
                    "picks": picks,
                    "outcome": judge(items, picks, select),
                    "correct": correct,
                    "simulated": True,
                    "enforced": ["correspondence", "correct_count"] if "schema" in method else [],
                    **DEFAULTS | columns,
                }
            )
        cells.append(pl.DataFrame(rows, schema=TRIALS))
    return pl.concat(cells)


def fail(trials, where, outcome="unreadable"):
    """`trials` with those that match `where` given no picks."""
    return trials.with_columns(
        outcome=pl.when(where).then(pl.lit(outcome)).otherwise("outcome"),
        picks=pl.when(~where).then("picks"),
    )


def write(run, trials, *, record=True, **manifest):
    run.mkdir(parents=True, exist_ok=True)
    trials.write_parquet(run / "trials.parquet")
    if record:
        answered = trials.filter(pl.col("outcome") != "error").iter_rows(named=True)
        pl.DataFrame(map(_call, answered), schema=CALLS).write_parquet(run / "calls.parquet")
    base = folder.new_manifest(run.name, "run") | {"planned": len(trials), "ended": folder.now()}
    folder.write_manifest(run, base | manifest)
    return run


def _call(trial):
    prompt = "Please select:" + "".join(f"\n- {item}" for item in trial["items"])
    request = {"system": "Be brief.", "messages": [{"role": "user", "content": prompt}], "top_p": 1}
    return {
        "trial_id": trial["trial_id"],
        "step": 1,
        "model": trial["model"],
        "request": json.dumps(request),
        "text": ", ".join(trial["picks"] or ["<script>no</script>"]),
        "returned_model": "served-1",
    }
