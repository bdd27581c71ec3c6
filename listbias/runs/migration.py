"""Folders of earlier formats, read as today's. Reading rewrites nothing on disk."""

import polars as pl

from listbias.records import DEFAULTS, Json

FORMAT = 3
# The columns that format 1 lacks, with the value that its rows have.
_ADDED: Json = DEFAULTS | {"labels": None, "pinned": None, "reader": 1, "host": None}
_ADDED |= dict.fromkeys(["exact_primacy", "exact_picks", "exact_unwalked"])
_ADDED |= {"source": None, "time": None}  # format 2 lacks these too


def row(stored: Json, schema: pl.Schema) -> Json:
    """A journal's row, with the columns that were added since it was written."""
    if len(stored) == len(schema):
        return stored
    return {name: _ADDED[name] for name in _ADDED.keys() & schema.keys()} | stored


def table(stored: pl.LazyFrame, schema: pl.Schema) -> pl.LazyFrame:
    lacking = _ADDED.keys() & schema.keys() - stored.collect_schema().keys()
    return stored.with_columns(**{name: pl.lit(_ADDED[name], schema[name]) for name in lacking})


def earlier(manifest: Json) -> Json:
    """Format 1 kept only its latest experiment, but the identity tells each earlier model."""
    models = {}
    for label, settings in manifest["identity"]["model"].items():
        params = {key: value for key, value in settings.items() if key not in ("id", "model")}
        cap = params.pop("max_tokens", None) or params.pop("max_completion_tokens", None)
        models[label] = {"id": settings["id"], "label": label, "max_tokens": cap, "params": params}
    return {"models": models, "pools": {}, "prompts": {}}


def identity(stored: Json) -> Json:
    return stored | {"design": {"shuffled_labels": False} | stored["design"]}


def command(manifest: Json) -> str:
    """What made a folder. Format 1 did not say, and knows an audit only by its two repeats."""
    silent = manifest["kind"] == "run" and "shard" not in manifest
    if "sample" in manifest or (silent and manifest["experiment"].get("repeats") == 2):
        return "audit"
    return str(manifest["kind"])
