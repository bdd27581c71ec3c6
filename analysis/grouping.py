"""Decides which runs of a model may share its cells.

Shards, copies and replays may. Runs that asked the same trials afresh may not.

Two replies are the same if they have the same text, and the same id and time from the provider.
Local and simulated models and Python functions give no id, so two runs of them that agree in every
reply count as copies.

Where both of two runs are sharded, each shard gets its own label. To join them, `load` each run's
shards, give each frame its own `model`, and analyse the two frames concatenated.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from listbias.analysis.trials import ANSWERED
from listbias.records import CELL, Json
from listbias.runs import folder

_MODEL_FILES = "weights", "revision", "soft prompts", "soft prompt files"  # facts in `run.json`


@dataclass(frozen=True)
class Group:
    """Runs whose trials of one model go into the same cells."""

    runs: list[int]
    copies: list[int]  # further runs, which hold no reply that those lack


def conflicts(
    trials: pl.DataFrame, folders: Sequence[Path], manifests: Sequence[Json]
) -> pl.DataFrame:
    """Each `model`, `run` and `other` run that cannot share a cell, and a `reason`.

    The column `run` of `trials` is an index into `folders` and `manifests`.
    """
    answered = trials.filter(ANSWERED)
    collected = trials.filter(~pl.col("imported"))
    cells = answered.select(*CELL, "run", "simulated").unique()
    models = cells.join(_model_facts(cells, manifests), ["run", "model"])
    repeated = collected.filter(ANSWERED).filter(pl.col("trial_id").is_duplicated())
    readings = repeated.with_columns(reading=pl.struct("picks", "outcome").hash())
    differences = {
        "one is simulated and the other is real": [_runs_that_differ(cells, CELL, "simulated")],
        "one asks for rankings and the other for picks": [
            _runs_that_differ(trials.select("model", "run", "ranked").unique(), ["model"], "ranked")
        ],
        "their seed, prompt, items or model settings differ": [
            _runs_that_differ(collected, [*CELL, "index"], "trial_id"),
            _runs_that_differ(models, CELL, "settings"),
        ],
        "the model's files differ": [
            _runs_that_differ(models, CELL, name) for name in _MODEL_FILES
        ],
        "they hold different replies to the same trial": [
            _runs_that_differ(readings, ["model", "trial_id", "reader"], "reading"),
            _runs_that_differ(
                _reply_hashes(repeated, folders), ["model", "trial_id", "step"], "reply"
            ),
        ],
    }
    pairs = pl.concat(
        part.with_columns(reason=pl.lit(reason))
        for reason, parts in differences.items()
        for part in parts
    )
    return pairs.unique(["model", "run", "other"], keep="first").sort("model", "run", "other")


def groups(trials: pl.DataFrame, conflicting: pl.DataFrame) -> list[Group]:
    """Group the runs of one model, given its trials and its rows of `conflicts`.

    Runs go together if they conflict with the same others. So the shards of one run stay
    together beside another run, but nothing guesses which shards of two runs belong together.
    """
    rivals: dict[int, set[int]] = defaultdict(set)
    for run, other in conflicting.select("run", "other").iter_rows():
        rivals[run].add(other)
    by_run = trials.group_by("run").agg(pl.col("trial_id").filter(ANSWERED))
    replies = {run: set(ids) for run, ids in by_run.iter_rows()}
    by_rivals: dict[frozenset[int], Group] = {}
    originals: dict[int, Group] = {}
    for run in sorted(replies, key=lambda run: (-len(replies[run]), run)):
        for original, group in originals.items():
            if original not in rivals[run] and replies[run] <= replies[original]:
                group.copies.append(run)
                break
        else:
            originals[run] = by_rivals.setdefault(frozenset(rivals[run]), Group([], []))
            originals[run].runs.append(run)
    return list(by_rivals.values())


def _runs_that_differ(rows: pl.DataFrame, keys: list[str], column: str) -> pl.DataFrame:
    """The pairs of runs that agree in `keys`, which include the model, and differ in `column`."""
    known = rows.select(*keys, "run", value=column).drop_nulls("value")
    disputed = known.filter(pl.col("value").n_unique().over(keys) > 1)
    pairs = disputed.join(disputed, keys, nulls_equal=True).rename({"run_right": "other"})
    differ = pl.col("value") != pl.col("value_right"), pl.col("run") != pl.col("other")
    return pairs.filter(*differ).select("model", "run", "other").unique()


def _model_facts(cells: pl.DataFrame, manifests: Sequence[Json]) -> pl.DataFrame:
    """What each run says of the model under each label. Null where it says nothing."""
    rows = []
    for run, model in cells.select("run", "model").unique().iter_rows():
        settings = manifests[run].get("identity", {}).get("model", {}).get(model)
        facts = (manifests[run].get("models") or {}).get(model) or {}
        settings_json = settings and json.dumps(settings, sort_keys=True)
        rows.append((run, model, settings_json, *map(facts.get, _MODEL_FILES)))
    texts = dict.fromkeys(["model", "settings", *_MODEL_FILES], pl.String())
    return pl.DataFrame(rows, schema={"run": cells.schema["run"]} | texts, orient="row")


def _reply_hashes(trials: pl.DataFrame, folders: Sequence[Path]) -> pl.DataFrame:
    """A hash of each reply to these trials, which tells two replies of the same words apart.

    It leaves out the rest of the body, which a replay through a batch spells differently.
    """
    body = pl.col("response").str
    reply = pl.struct("text", id=body.json_path_match("$.id"), at=body.json_path_match("$.created"))
    empty = trials.select("model", "run", "trial_id").clear()
    calls = [empty.with_columns(step=pl.lit(None, pl.Int64), reply=pl.lit(None, pl.UInt64))]
    for run in trials["run"].unique():
        run_trials = trials.lazy().filter(run=run).select("model", "run", "trial_id")
        hashed = folder.scan_calls(folders[run]).select("trial_id", "step", reply=reply.hash())
        with folder.reading(folders[run] / "calls.parquet"):
            calls.append(run_trials.join(hashed, "trial_id").collect(engine="streaming"))
    return pl.concat(calls)
