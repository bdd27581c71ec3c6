"""Where a folder's replies came from, and whether new ones would come from the same place."""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name

import polars as pl

from listbias.errors import InputError
from listbias.harness.design.models import Model
from listbias.harness.running.caller import Caller
from listbias.records import Json
from listbias.runs import folder, status

ADVICE = "Give another --out or, if it is still the same model, add --reuse."
_FILES = "weights", "revision", "soft prompts", "soft prompt files"


def fingerprint(model: Model) -> Json:
    """What identifies a local model's files. Other models have none."""
    if not model.provider.fingerprint:
        return {}
    files: Json = resolve_name(f"listbias.harness.providers.{model.provider.fingerprint}")(model)
    return files


def source(model: Model, replay: Path | None) -> str:
    """What each call records of where it went."""
    if replay:
        return f"replay of {replay.name}"
    files = [f"{name} {value}" for name, value in fingerprint(model).items()]
    return ", ".join([model.address or model.id, *files])


def manifest_entries(record: Json, callers: list[Caller], replay: Path | None) -> Json:
    """The entries of `run.json` for the models about to be called. What they replace is kept."""
    if not callers:
        return {}
    if replay:
        recording = folder.read_manifest(replay)
        return {
            "replayed_from": replay.name,
            "recording_started": recording.get("started"),
            "models": recording.get("models", {}),
        }
    known, now = record["models"], {caller.model.label: _source_facts(caller) for caller in callers}
    replaced = [
        {"model": label, "until": folder.now()} | known[label]
        for label in now
        if known.get(label, now[label]) != now[label]
    ]
    history = [*record.get("earlier_sources", []), *replaced]
    return {"models": known | now} | ({"earlier_sources": history} if history else {})


def served_names(runs: Sequence[Path]) -> dict[str, list[str]]:
    """For each label that has replies in these runs, the model names that came with them."""
    calls = pl.concat(status.calls_so_far(run, ["model", "returned_model"]) for run in runs)
    return dict(calls.group_by("model").agg(pl.col("returned_model").drop_nulls().unique()).rows())


def check(
    run: Path, record: Json, models: Sequence[Model], callers: list[Caller], replay: Path | None
) -> None:
    """Refuse to go on if one of `models`, which have replies in the folder, has changed."""
    if replay:
        started = folder.read_manifest(replay).get("started")
        was = record.get("replayed_from", replay.name), record.get("recording_started", started)
        if models and was != (replay.name, started):
            raise InputError(f"{run} replays another recording than today's {replay}. {ADVICE}")
        return
    loaded = {caller.model.label: _source_facts(caller) for caller in callers}
    for model in models:
        now = loaded.get(model.label) or fingerprint(model)
        if change := address_change(model, record) or _file_change(model, record, now):
            raise InputError(f"The replies of {model.label} in {run} came from {change}. {ADVICE}")


def address_change(model: Model, record: Json) -> str | None:
    known = record.get("models", {}).get(model.label, {})
    if "base_url" not in known and not model.base_url:
        return None  # it has no address, or is of format 1, which left out the environment's
    was, now = (url or "the provider's own" for url in (known.get("base_url"), model.address))
    return None if was.rstrip("/") == now.rstrip("/") else f"another address: {was}, not {now}"


def _file_change(model: Model, record: Json, now: Json) -> str | None:
    known = record["models"].get(model.label, {})
    for fact in _FILES:
        if known.get(fact) and now.get(fact) and known[fact] != now[fact]:
            return f"other files: {fact} {known[fact]}, not {now[fact]}"
    if "weights" in now and "weights" not in known:
        return "weights that the folder does not identify"
    return None


def _source_facts(caller: Caller) -> Json:
    return caller.engine.facts | fingerprint(caller.model)
