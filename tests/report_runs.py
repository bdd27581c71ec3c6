"""Simulated run folders for the report's tests."""

import itertools
import json
import random
import string

import numpy as np
import polars as pl
from analysis_trials import DESIGN
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from listbias.harness.providers.choosers import CHOOSERS
from listbias.records import CALLS, DEFAULTS, TRIALS, correct_columns, judge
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
            correct = [min(items)] if "judge" in chooser else []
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
                    **correct_columns(correct),
                    "simulated": True,
                    "enforced": ["correspondence", "correct_count"] if "schema" in method else [],
                    **DEFAULTS | DESIGN | {"random_order": True} | columns,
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


def faults(figure):
    """Each text of a figure that is under 7 points, is cut off, or overlaps another."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw(renderer)
    texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
    boxes = [(text.get_text(), text.get_window_extent(renderer).padded(-1)) for text in texts]
    found = [f"small: {text.get_text()}" for text in texts if text.get_size() < 7]
    found += [
        f"cut off: {text}" for text, box in boxes if figure.bbox.count_contains(box.corners()) < 4
    ]
    every = np.array([box.extents for _, box in boxes])
    meet = (every[:, None, :2] < every[None, :, 2:]).all(axis=2)
    pairs = np.argwhere(np.triu(meet & meet.T, 1))
    return found + [f"overlap: {boxes[one][0]} | {boxes[other][0]}" for one, other in pairs]


def texts(figure):
    return [
        text.get_text() for text in figure.findobj(Text) if text.get_visible() and text.get_text()
    ]
