"""A log of requests, as the pool of an audit or a fix."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from listbias.errors import InputError
from listbias.harness.design.loading import PoolFile
from listbias.harness.design.models import Model
from listbias.harness.design.settings import validated
from listbias.harness.methods import recorded
from listbias.inputs.guess.attributes import parse_attributes
from listbias.inputs.requests import answers, log
from listbias.records import API_NAMES, Json

SAMPLE, SAMPLE_FOR_FIX = 2000, 300  # requests; a fix asks each one many times
MAX_SAMPLE = 50_000
_AS_CASES = "To ask in another way, read the file as cases: --column prompt=messages"
Source = str | Path | Sequence[Any]


def are_given(lists: Source, prompt: str | None, options: Mapping[str, Any]) -> bool:
    """False too if the user reads the requests as cases, or takes only their tools as a list."""
    fields = (options.get("columns") or {}).keys() - answers.FIELDS
    if not (fields or options.get("items")) and log.holds_requests(_source(lists)):
        return not (prompt and log.has_one_entry(_source(lists)))
    for name in ("list", "sample"):
        if options.get(name) is not None:
            raise InputError(f"--{name} is for a file of recorded requests. Leave it out.")
    return False


def check_unchanged(
    method: str | None, prompt: str | None, model: Json, options: Mapping[str, Any]
) -> None:
    """Refuse what would put a request of ours in the place of the user's."""
    given = {name: options.get(name) for name in ("system", "format", "shuffled_labels")}
    given |= {"prompt": prompt, "method": method not in (None, "tools", recorded.NAME)}
    given["set tool_choice=required"] = model.get("tool_choice") == "required"
    for name in filter(given.get, given):
        raise InputError(
            f"Recorded requests are sent as they are, so leave out --{name.replace('_', '-')}. "
            + _AS_CASES
        )
    named = options.get("attributes") or ()
    for name, field in parse_attributes([named] if isinstance(named, str) else named).items():
        if name not in ("group", "length") or field.lower() != name:
            raise InputError(
                f"The items of recorded requests have no fields, so leave out --attribute {name}. "
                "Their length is always measured, and --column groups=PATH gives their groups."
            )


def read(
    lists: Source, table: Json, seed: int, default_sample: int, options: Mapping[str, Any]
) -> tuple[Json, Json]:
    """The pool, and the model's table with the API that the requests are written for."""
    source, model = _source(lists), validated(Model, table, "model")
    sample = default_sample if options.get("sample") is None else options["sample"]
    if type(sample) is not int or not 0 < sample <= MAX_SAMPLE:
        raise InputError(f"{sample!r} is no size of a sample. Give 1 to {MAX_SAMPLE:,} requests.")
    given = {key: options[key] for key in ("columns", "answers", "pinned") if options.get(key)}
    file = validated(PoolFile, {"file": source if isinstance(source, Path) else "list"} | given, "")
    reading = log.LogOptions(
        apis=_apis(model, "api" in table),
        sample=sample,
        seed=seed,
        where=options.get("list"),
        columns=file.columns,
        answers=file.answers and file.answers.expanduser(),
        pinned=file.pinned,
        overrides=model.params,
    )
    cases, traffic = log.read_requests(source, reading)
    lists_tools = (case.request and not case.request.spans for case in cases)
    if not model.provider.tools and traffic.api != "decisions" and any(lists_tools):
        raise InputError(f"{model.id} cannot call tools. Serve it, and give --base-url.")
    if traffic.api in ("responses", "decisions") and not model.provider.in_process:
        table = table | {"api": traffic.api}
    return {"name": file.file.stem, "cases": cases, "traffic": traffic}, table


def _apis(model: Model, is_chosen: bool) -> list[str]:
    """Those in which the model can be sent a request."""
    if model.provider.in_process:
        return [api for api in API_NAMES if api != "decisions"]
    if is_chosen or model.wire.SDK != "openai":
        return [model.wire.NAME]
    return ["openai", "responses", "decisions"]


def _source(lists: Source) -> log.Source:
    return Path(lists).expanduser() if isinstance(lists, str | Path) else list(lists)
