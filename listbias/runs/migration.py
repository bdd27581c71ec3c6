"""Folders of earlier formats, read as today's. Reading rewrites nothing on disk."""

import polars as pl

from listbias.records import CELL, DEFAULTS, Json

FORMAT = 3
# The columns that format 1 lacks, with the value that its rows have.
_ADDED: Json = DEFAULTS | {"labels": None, "pinned": None, "reader": 1, "host": None}
_ADDED |= dict.fromkeys(["exact_primacy", "exact_picks", "exact_unwalked"])
# Format 2 lacks these too. `design` works out the last three.
_ADDED |= dict.fromkeys(
    ["reasoning_tokens", "source", "time", "random_order", "extra", "independent"]
)
_ADDED["unreadable_reason"] = None  # not known until the run is rescored
_ADDED |= {"any_count": False, "ranked": False, "arguments": None, "fell_back": False}
_ADDED |= dict.fromkeys(["relevances", "unlisted_relevances"])
_ADDED |= dict.fromkeys(["text_lengths", "attributes", "dealt", "deal", "case_group"])
_ADDED |= dict.fromkeys(["scores", "strong", "readout", "sureness"])


def row(stored: Json, schema: pl.Schema) -> Json:
    """A journal's row, with the columns that were added since it was written."""
    if len(stored) == len(schema):
        return stored
    if "correct" in stored:
        stored = {"correct_items": stored["correct"] and [stored["correct"]]} | stored
    return {name: _ADDED[name] for name in _ADDED.keys() & schema.keys()} | stored


def table(stored: pl.LazyFrame, schema: pl.Schema) -> pl.LazyFrame:
    columns = stored.collect_schema().keys()
    if "correct" in columns and "correct_items" not in columns:
        correct = pl.col("correct")
        as_list = pl.when(correct.is_not_null()).then(pl.concat_list(correct))
        stored = stored.with_columns(correct_items=as_list)
    lacking = _ADDED.keys() & schema.keys() - columns
    return stored.with_columns(**{name: pl.lit(_ADDED[name], schema[name]) for name in lacking})


def design(trials: pl.LazyFrame, manifest: Json) -> pl.LazyFrame:
    """Fill in how each trial was designed, which only the manifest told before format 3."""
    experiment, index = manifest["experiment"] or {}, pl.col("index")
    repeat, extra = index % experiment.get("repeats", 1) > 0, pl.lit(False)
    if command(manifest) == "audit":
        # Its orders have the even indices. Those past the first gap were asked ahead of their turn.
        turn = pl.when(~repeat).then(index).rank("dense").over(CELL) - 1
        extra = repeat | (turn != index // 2)
    random_order = None if manifest["kind"] == "import" else experiment.get("orders") != "given"
    return trials.with_columns(
        pl.col("random_order").fill_null(pl.lit(random_order, pl.Boolean)),
        pl.col("extra").fill_null(extra),
        pl.col("independent").fill_null(~extra & ~repeat),
    )


def earlier(manifest: Json) -> Json:
    """Format 1 kept only its latest experiment, but the identity tells each earlier model."""
    models = {}
    for label, settings in manifest["identity"]["model"].items():
        params = {key: value for key, value in settings.items() if key not in ("id", "model")}
        cap = params.pop("max_tokens", None) or params.pop("max_completion_tokens", None)
        models[label] = {"id": settings["id"], "label": label, "max_tokens": cap, "params": params}
    return {"models": models, "pools": {}, "prompts": {}}


def prompts(holder: object) -> None:
    """Respell `constrained` in the prompts of a stored experiment or recommendation, in place."""
    stored = holder.get("prompts") if isinstance(holder, dict) else None
    for prompt in stored.values() if isinstance(stored, dict) else ():
        if isinstance(prompt, dict) and prompt.pop("constrained", False):
            prompt["method"] = "json-schema"


def lengths(experiment: Json | None) -> None:
    """Cases used to ignore `lengths`. Say so in an experiment that was stored then, in place."""
    if experiment and experiment.get("lengths"):
        has_cases = any(pool.get("cases") for pool in experiment["pools"])
        experiment.setdefault("own_lengths", has_cases)


def identity(stored: Json) -> Json:
    return stored | {"design": {"shuffled_labels": False, "rank": False} | stored["design"]}


def command(manifest: Json) -> str:
    """What made a folder. Format 1 did not say, and knows an audit only by its two repeats."""
    silent = manifest["kind"] == "run" and "shard" not in manifest
    if "sample" in manifest or (silent and (manifest["experiment"] or {}).get("repeats") == 2):
        return "audit"
    return str(manifest["kind"])
