"""What `audit` and `fix` are given, as an experiment: one list or set of cases, and one model."""

import json
import logging
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from listbias.errors import InputError
from listbias.harness import loading
from listbias.harness.experiment import Experiment
from listbias.harness.models import Model
from listbias.harness.providers.function import Choose
from listbias.harness.settings import validated
from listbias.records import Json
from listbias.runs import folder, status

log = logging.getLogger("listbias")
ListSource = (
    str | Path | Sequence[str | Mapping[str, Any]]
)  # a file, or what a JSON file would hold
ModelSource = str | Mapping[str, Any] | Choose  # a model's id, its table, or a function


class Asking(TypedDict, total=False):
    """How the list is read and shown, and how a reply is read."""

    format: str


def experiment(
    lists: ListSource,
    model: ModelSource,
    *,
    base_url: str | None = None,
    method: str | None = None,
    select: int = 1,
    temperature: float | str = "default",
    prompt: str | None = None,
    seed: int = 0,
    **asking: Unpack[Asking],
) -> tuple[Experiment, dict[str, Choose]]:
    """The experiment, and the user's function by its label, if the model is one."""
    table = model_table(model, base_url)
    if callable(model) and method not in (None, "plain"):
        raise InputError("A function is given the list itself, so it takes no `method`.")
    given = {
        "pools": [_pool(lists)],
        "models": [table],
        "methods": [method or validated(Model, table, "model").provider.method],
        "select": select,
        "temperatures": [temperature],
        "prompt": prompt,
        "seed": seed,
    }
    loaded = loading.load(given)
    label = loaded.models[0].label
    return _named(loaded), {label: model} if callable(model) else {}


def usual_folder(asked: Experiment, name: Callable[[Experiment], str]) -> Path:
    """A new label leads to the old folder, which then refuses to pay for its trials again."""
    model = asked.models[0].model_copy(update={"label": asked.models[0].id})
    labelled = Path("results", name(asked))
    unlabelled = _named(asked.model_copy(update={"models": [model]}))
    return labelled if labelled.exists() else Path("results", name(unlabelled))


def check_reuse(asked: Experiment, run: Path, replay: Path | None) -> None:
    """A verdict on one server must not rest on another's replies."""
    if replay or not (saved := status.answered(run)):
        return
    model = asked.models[0]
    if elsewhere(model, run):
        raise InputError(
            f"{run} holds replies of {model.label} at another address. Give a new --out."
        )
    log.warning(
        f"Reusing up to {len(saved):,} trials saved in {run}. "
        "If the model has changed, delete that folder or give another --out."
    )


def elsewhere(model: Model, run: Path) -> bool:
    """Whether the folder knows this model at another address."""
    known = folder.read_manifest(run).get("models", {}) if (run / "run.json").exists() else {}
    return model.label in known and known[model.label].get("base_url") != model.address


def _named(asked: Experiment) -> Experiment:
    name = re.sub(r"[^\w.]+", "-", f"{asked.pools[0].name}-{asked.models[0].label}").strip("-")
    return asked.model_copy(update={"name": name})


def model_table(model: ModelSource, base_url: str | None = None) -> Json:
    if callable(model):
        return {"id": f"python/{getattr(model, '__name__', type(model).__name__)}"}
    table = {"id": model} if isinstance(model, str) else dict(model)
    return table | ({"base_url": base_url} if base_url else {})


def _pool(lists: ListSource) -> Any:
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
