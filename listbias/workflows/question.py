"""What `audit` and `fix` are given, as an experiment: one list or set of cases, and one model."""

import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from listbias.errors import InputError
from listbias.harness import loading
from listbias.harness.experiment import Experiment
from listbias.harness.providers.function import Choose, Function
from listbias.records import Json

Lists = str | Path | Sequence[str | Mapping[str, Any]]  # a file, or what a JSON file would hold
Chooser = str | Mapping[str, Any] | Choose  # a model's id, its table, or a function


def experiment(
    lists: Lists,
    model: Chooser,
    *,
    base_url: str | None = None,
    method: str | None = None,
    select: int = 1,
    temperature: float | str = "default",
    prompt: str | None = None,
    seed: int = 0,
) -> tuple[Experiment, dict[str, Any]]:
    """The experiment, and the engines to give to `collect`."""
    table = model_table(model, base_url)
    if callable(model) and method not in (None, "plain"):
        raise InputError("A function is given the list itself, so it takes no `method`.")
    given = {
        "pools": [_pool(lists)],
        "models": [table],
        "methods": [method or usual_method(table)],
        "select": select,
        "temperatures": [temperature],
        "prompt": prompt,
        "seed": seed,
    }
    loaded = loading.load(given)
    label = loaded.models[0].label
    name = re.sub(r"[^\w.]+", "-", f"{loaded.pools[0].name}-{label}").strip("-")
    engines = {label: Function(model)} if callable(model) else {}
    return loaded.model_copy(update={"name": name}), engines


def model_table(model: Chooser, base_url: str | None = None) -> Json:
    if callable(model):
        return {"id": f"python/{getattr(model, '__name__', type(model).__name__)}"}
    table = {"id": model} if isinstance(model, str) else dict(model)
    return table | ({"base_url": base_url} if base_url else {})


def usual_method(table: Json) -> str:
    """Models small enough to run in process seldom keep to the task without a schema."""
    return "json-schema" if str(table.get("id")).startswith("hf/") else "plain"


def _pool(lists: Lists) -> Any:
    if isinstance(lists, str | Path):
        return lists
    # Through a file, so that lists given in code get the same reading and the same checks.
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "list.json")
        file.write_text(json.dumps(list(lists), default=str))
        try:
            return loading.pool(file, Path())
        except InputError as error:
            raise InputError(str(error).replace(str(file), "The list")) from None
