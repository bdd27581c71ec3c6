"""What `run.json` says of a folder's trials, as one experiment after another adds to them."""

import logging
from itertools import product
from pathlib import Path

from listbias.errors import InputError
from listbias.records import Json
from listbias.runs import folder, migration
from listbias.runs.store import FILES

log = logging.getLogger("listbias")
_LATEST = "shard", "sample", "paired", "command"  # these describe the latest experiment alone


def stored(run: Path) -> Json | None:
    """The manifest of a folder that is about to be added to. None if the folder is new."""
    if not (run / "run.json").exists() and not any((run / name).exists() for name in FILES):
        return None
    if not (run / "run.json").exists():
        raise folder.damaged(run / "run.json", "there is no such file")
    manifest = folder.read_manifest(run)
    if manifest["kind"] != "run":
        raise InputError(f"{run} holds imported choices. Give another --out.")
    if not {"identity", "models"} <= manifest.keys():
        raise folder.damaged(run / "run.json", "it lacks identity or models")
    if (run / "trials.parquet").exists() and not (run / "calls.parquet").exists():
        raise folder.damaged(run / "calls.parquet", "there is no such file")
    return manifest


def extended(run: Path, old: Json | None, new: Json) -> Json:
    """`new` gives an experiment and its identity, and becomes the folder's latest."""
    if old is None:
        return folder.new_manifest(new["experiment"]["name"], "run") | {"models": {}} | new
    identity = migration.identity(old["identity"])
    # A model's settings may change until its first reply is saved.
    if not (run / "calls.jsonl").exists() and not (run / "batches.json").exists():
        answered = set(folder.scan_calls(run).select("model").unique().collect().to_series())
        models = {label: model for label, model in identity["model"].items() if label in answered}
        identity = identity | {"model": models} if answered else new["identity"]
    latest = _definitions_in(new["experiment"])
    earlier = {
        kind: {name: entry for name, entry in entries.items() if name not in latest[kind]}
        for kind, entries in definitions(old).items()
    }
    kept = {key: value for key, value in old.items() if key not in _LATEST}
    identity = _merge_identities(run, identity, new["identity"])
    return kept | new | {"format": migration.FORMAT, "identity": identity, "earlier": earlier}


def definitions(manifest: Json) -> Json:
    """By name, the models, pools and prompts of every experiment that the folder has seen."""
    earlier = manifest.get("earlier") or migration.earlier(manifest)
    return {
        kind: earlier[kind] | latest
        for kind, latest in _definitions_in(manifest["experiment"]).items()
    }


def _definitions_in(experiment: Json) -> Json:
    return {
        "models": {model["label"]: model for model in experiment["models"]},
        "pools": {pool["name"]: pool for pool in experiment["pools"]},
        "prompts": experiment["prompts"],
    }


def _merge_identities(run: Path, stored: Json, new: Json) -> Json:
    """Both identities together. Refuses a change that would mix two settings in one cell."""
    for kind, entries in new.items():
        for name, entry in entries.items():
            if (old := stored[kind].get(name, entry)) != entry:
                raise InputError(
                    f"{run} holds trials with other settings: "
                    f"{_describe_difference(kind, name, old, entry)}. "
                    "Undo the change, or run into another folder with --out."
                )
    for label, old in product(new["model"].keys() - stored["model"].keys(), stored["model"]):
        if stored["model"][old] == new["model"][label]:
            problem = (
                f"{run} already has the model {label!r} as {old!r}. "
                "A new label would repeat, and bill, every call."
            )
            if old not in new["model"]:
                raise InputError(
                    f"{problem} Keep the old one, or run into another folder with --out."
                )
            log.warning(problem)
    return {kind: stored[kind] | entries for kind, entries in new.items()}


def _describe_difference(kind: str, name: str, old: object, new: object) -> str:
    if isinstance(old, dict) and isinstance(new, dict):
        key = next(key for key in [*old, *new] if old.get(key) != new.get(key))
        return f"`{key}` of {name} was {old.get(key)!r}, and is now {new.get(key)!r}"
    if kind == "design":
        return f"`{name}` was {old!r}, and is now {new!r}"
    return f"the {'prompt text' if kind == 'method' else 'content'} of the {kind} {name!r} changed"
