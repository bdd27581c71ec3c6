"""What `audit` and `fix` are given, as an experiment: one list or set of cases, and one model."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from listbias.errors import InputError, unknown
from listbias.harness.design import loading
from listbias.harness.design.experiment import Experiment
from listbias.harness.design.models import Model
from listbias.harness.design.settings import validated
from listbias.harness.methods import formats, recorded
from listbias.harness.providers.function import Choose
from listbias.records import DEFAULTS, Json
from listbias.workflows import recorded_requests

ListSource = str | Path | Sequence[str | Mapping[str, Any]]  # a file, or its content as JSON
ModelSource = str | Mapping[str, Any] | Choose  # a model's id, its table, or a function


class WordingOptions(TypedDict, total=False):
    """How the list is shown, and how a reply is read."""

    format: str
    system: str | Path  # a text, or its file
    labels: Sequence[str]
    answer: str
    abstain: str | Sequence[str]


class PromptOptions(WordingOptions, total=False):
    shuffled_labels: bool
    columns: Mapping[str, str]
    items: str | Path
    answers: str | Path
    pinned: str | Sequence[str]
    attributes: str | Sequence[str]
    counterfactual: str | Path
    list: str  # where a recorded request's list is: "tools", "text" or a regular expression
    sample: int  # the most recorded requests to take from a log


def check_names(given: Mapping[str, object], kind: type) -> None:
    for key in given.keys() - kind.__annotations__.keys():
        raise unknown("argument", key, kind.__annotations__)


def prompt_keys(given: Mapping[str, Any]) -> Json:
    """The keys of a `Prompt` among the arguments."""
    return {key: given[key] for key in ("system", "labels", "answer", "abstain") if given.get(key)}


def to_experiment(
    lists: ListSource,
    model: ModelSource,
    *,
    base_url: str | None = None,
    method: str | None = None,
    select: int | None = None,
    rank: bool = False,
    temperature: float | str = "default",
    prompt: str | None = None,
    seed: int = 0,
    default_sample: int = recorded_requests.SAMPLE,
    **options: Unpack[PromptOptions],
) -> tuple[Experiment, dict[str, Choose]]:
    """The experiment, and the user's function by its label, if the model is one."""
    check_names(options, PromptOptions)
    table, wording = model_table(model, base_url), prompt_keys(options)
    pool, table = None, loading.model(table, Path())
    if recorded_requests.are_given(lists, prompt, options):
        if options.get("counterfactual"):
            raise InputError(
                "Recorded requests are sent as they are, so leave out --counterfactual. To deal "
                "texts to their items, write them as cases."
            )
        recorded_requests.check_unchanged(method, prompt, table, options)
        pool, table = recorded_requests.read(lists, table, seed, default_sample, options)
        method = recorded.NAME
        if rank and pool["traffic"].api == "decisions":
            raise InputError("A recorded Decisions request asks for one choice. Leave out --rank.")
        if rank and not all(case.request.spans for case in pool["cases"]):
            raise InputError("Tools are not ranked. Leave out --rank, or add --list text.")
    elif callable(model) and (
        method not in (None, "plain") or wording.keys() - {"abstain"} or options.get("format")
    ):
        raise InputError("A function is given the list itself, so it takes no method or wording.")
    method, prompts = loading.method(
        method or validated(Model, table, "model").provider.method, wording
    )
    reading = {k: v for k, v in options.items() if v and k in loading.PoolFile.model_fields}
    given = {
        "name": "question",
        "pools": [pool or _pool(lists, reading)],
        "models": [table],
        "methods": [method],
        "prompts": prompts,
        "formats": options.get("format") or DEFAULTS["format"],
        "shuffled_labels": options.get("shuffled_labels") or False,
        "select": 1 if select is None and not rank else select,
        "rank": rank,
        "temperatures": [temperature],
        "prompt": prompt,
        "seed": seed,
    }
    experiment = validated(Experiment, loading.with_pool_question(given), "The experiment")
    if prompt and experiment.pools[0].cases:
        raise InputError(
            "--prompt is the question for a plain list, and these cases have their own. To add an "
            "instruction to every case, give it as --system, or in a --method file."
        )
    may_choose_format = not (pool or callable(model) or options.get("format"))
    if rank and may_choose_format and experiment.models[0].api != "decisions":
        items = (item for items in experiment.pools[0].lists for item in items)
        experiment = experiment.model_copy(update={"formats": [formats.for_ranking(items)]})
    loaded = loading.load(experiment)
    label = loaded.models[0].label
    return _with_name(loaded), {label: model} if callable(model) else {}


def usual_folder(experiment: Experiment, name: Callable[[Experiment], str]) -> Path:
    """A new label leads to the old folder, which then refuses to pay for its trials again."""
    model = experiment.models[0].model_copy(update={"label": experiment.models[0].id})
    labelled = Path("results", name(experiment))
    unlabelled = _with_name(experiment.model_copy(update={"models": [model]}))
    return labelled if labelled.exists() else Path("results", name(unlabelled))


def _with_name(experiment: Experiment) -> Experiment:
    name = re.sub(
        r"[^\w.]+", "-", f"{experiment.pools[0].name}-{experiment.models[0].label}"
    ).strip("-")
    return experiment.model_copy(update={"name": name})


def model_table(model: ModelSource, base_url: str | None = None) -> Json:
    if callable(model):
        return {"id": f"python/{getattr(model, '__name__', type(model).__name__)}"}
    table = {"id": model} if isinstance(model, str) else dict(model)
    return table | ({"base_url": base_url} if base_url else {})


def _pool(lists: ListSource, reading: Json) -> Any:
    if isinstance(lists, str | Path):
        return loading.pool({"file": lists} | reading if reading else lists, Path())
    return loading.read_pool(
        list(lists), validated(loading.PoolFile, {"file": "list"} | reading, "pools"), Path()
    )
