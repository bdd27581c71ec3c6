"""Find an experiment (a file, a preset, a run folder or a dict) and resolve the files it names."""

import logging
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from listbias import presets
from listbias.errors import InputError, unknown
from listbias.harness.design import deals, distractors
from listbias.harness.design.experiment import Experiment, Pool
from listbias.harness.design.settings import Section, Words, validated
from listbias.harness.design.stimuli import POOLS
from listbias.harness.methods.formats import confusable
from listbias.harness.providers import PROVIDERS
from listbias.inputs.build.placeholders import fill, numbered_repeat
from listbias.inputs.counterfactual import Counterfactual, read_columns, read_counterfactual
from listbias.inputs.guess.attributes import parse_attributes
from listbias.inputs.lists import read_list
from listbias.inputs.read.text import read_text
from listbias.inputs.rows import column_key, short_repr
from listbias.records import Case, Item, Json
from listbias.runs import folder

Source = str | Path | Mapping[str, Any]
log = logging.getLogger("listbias")
_MAX_DROPPED_SHARE = 0.1
_QUESTION_IN_ROWS = "question in its rows"  # a key of a pool that was read, and never a setting
PRESETS = Path(presets.__file__).parent


def preset(source: Source) -> Path | None:
    """The file or recording of a preset. A user's file of that name comes first."""
    if not isinstance(source, str) or Path(source).is_file() or source not in preset_names():
        return None
    return PRESETS / source if (PRESETS / source).is_dir() else PRESETS / f"{source}.toml"


def recording(name: str | Path) -> Path:
    shipped = None if Path(name).exists() else preset(name)
    return shipped if shipped and shipped.is_dir() else Path(name)


def preset_names() -> list[str]:
    recorded = [path.parent.name for path in PRESETS.glob("*/run.json")]
    return sorted({path.stem for path in PRESETS.glob("[!_]*.toml")} | set(recorded))


def load(source: Source | Experiment, trials: int | None = None) -> Experiment:
    if isinstance(source, Experiment):
        given, where = source.model_dump(), source.name
    elif isinstance(source, Mapping):
        given, where = _resolve_files({"name": "experiment", **source}, Path()), "The experiment"
    else:
        given, where = _read_experiment(preset(source) or Path(source)), str(source)
    given = given if trials is None else given | {"trials": trials}
    experiment = validated(Experiment, given, where)
    if experiment.shuffled_labels and not experiment.labels_of(1):
        raise InputError('There are no labels to shuffle. Use a format such as "lettered".')
    for one in experiment.pools:
        if one.counterfactual:
            _check_dealt_names(one, one.counterfactual, experiment)
    pools = [_drop_label_lookalikes(pool, experiment) for pool in experiment.pools]
    return experiment.model_copy(update={"pools": pools})


def _check_dealt_names(pool: Pool, table: Counterfactual, experiment: Experiment) -> None:
    """What depends on the lengths and labels, which a pool alone does not know."""
    if experiment.resizes(pool):  # any two items may then meet
        deals.check_names(table, [distractors.candidates(pool.lists)])
    labels = experiment.labels_of(max(experiment.lengths_of(pool)))
    bare = {
        item.name for items in pool.lists for item in items if not fill(item.name, lambda _: "")
    }
    filled = [Item(table.fill(name, row)) for name in sorted(bare) for row in range(table.size)]
    if clashes := confusable(filled, labels):
        raise InputError(
            f"In {pool.name!r}, a reply could mean the dealt name {clashes[0]!r} or that label. "
            "Use another format, or other labels."
        )


def _drop_label_lookalikes(pool: Pool, experiment: Experiment) -> Pool:
    """Refuse items that look like labels. A few such cases among many are left out."""
    labels = {length: experiment.labels_of(length) for length in experiment.lengths_of(pool)}
    clashes: dict[str, list[str]] = {}
    resized = experiment.resizes(pool)  # any item may then be in the longest list
    for items, cases in groupby(pool.cases, lambda case: case.items):
        shown = labels[max(labels) if resized else len(items)]
        clashes |= dict.fromkeys((case.id for case in cases), confusable(items, shown))
    clashes = clashes or {"": confusable(pool.items, labels[max(labels)])}
    unclear = {case: names[0] for case, names in clashes.items() if names}
    if not unclear:
        return pool
    problem = (
        f"In {pool.name!r}, a reply could mean the item {min(unclear.values())!r} or that label."
    )
    if len(unclear) > _MAX_DROPPED_SHARE * len(clashes):
        raise InputError(f"{problem} Use another format, or other labels.")
    log.warning(
        f"{problem} Left out: {len(unclear):,} such cases, the first being {min(unclear)!r}."
    )
    return pool.model_copy(update={"cases": tuple(c for c in pool.cases if c.id not in unclear)})


class PoolFile(Section):
    """A pool's file, and how to read it."""

    file: Path
    name: str | None = None
    columns: dict[str, str] = {}
    items: Path | None = None  # one list for every case
    answers: Path | None = None
    pinned: Words = []
    attributes: Words = []  # fields of the items, or columns of `counterfactual`
    counterfactual: Path | None = None  # a table whose rows are dealt to the items


def pool(given: Any, base: Path) -> Any:
    if isinstance(given, str) and given in POOLS:
        return {"name": given, "items": POOLS[given]}
    if isinstance(given, str | Path):
        given = {"file": given}
    if not isinstance(given, Mapping):
        return given
    if "file" not in given:
        return _with_counterfactual_file(dict(given), base)
    table = validated(PoolFile, dict(given), "pools")
    path = base / table.file.expanduser()
    if not path.suffix and not path.exists():
        raise unknown("pool", str(table.file), POOLS)
    return read_pool(path, table, base)


def _with_counterfactual_file(given: Json, base: Path) -> Json:
    """A pool that is written out in the experiment may still name its table's file."""
    if not isinstance(given.get("counterfactual"), str | Path):
        return given
    keys = {key: given.pop(key) for key in ("counterfactual", "attributes") if key in given}
    names = validated(PoolFile, {"file": "list"} | keys, "pools").attributes
    path = base / Path(keys["counterfactual"]).expanduser()
    others, of_table = _split_attributes(names, path)
    if others:
        raise InputError(f"{path} has no column {others[0]!r}. Add it, or drop that attribute.")
    lists = validated(Pool, given, "pools").lists
    return given | {"counterfactual": _counterfactual(path, lists, of_table)}


def read_pool(source: Path | Sequence[Any], table: PoolFile, base: Path) -> Json:
    """A pool's table, from its file or from a list given in code.

    It holds any question in the rows, until `with_pool_question` makes that the `prompt`.
    """
    items, answers = (name and base / name.expanduser() for name in (table.items, table.answers))
    path = table.counterfactual and base / table.counterfactual.expanduser()
    of_items, of_table = _split_attributes(table.attributes, path)
    contents = read_list(
        source,
        columns=table.columns,
        items=items,
        answers=answers,
        pinned=table.pinned,
        attributes=of_items,
    )
    kind = "cases" if isinstance(contents.entries[0], Case) else "items"
    given: Json = {"name": table.name or table.file.stem, kind: contents.entries}
    lists = validated(Pool, given, "pools").lists
    if contents.question:
        given[_QUESTION_IN_ROWS] = contents.question
    if path:
        return given | {"counterfactual": _counterfactual(path, lists, of_table)}
    for name in filter(None, map(numbered_repeat, lists)):
        raise InputError(
            f"Several items of a list are named {short_repr(name)}. Give --counterfactual a table "
            "that fills it in, or give each item its own name."
        )
    return given


def with_pool_question(given: Json) -> Json:
    """The experiment, whose `prompt` is by default the question in its plain lists' rows."""
    pools = [dict(table) if isinstance(table, Mapping) else table for table in given["pools"]]
    plain = [table for table in pools if isinstance(table, dict) and table.get("items")]
    questions = [table.pop(_QUESTION_IN_ROWS, None) for table in plain]
    if given.get("prompt") is not None or not any(questions):
        return given | {"pools": pools}
    if any(question != questions[0] for question in questions):
        raise InputError(
            "The pools do not all have the same question in their rows, but an experiment has only "
            'one. Write it as `prompt` (or prompt = "" to ask none), or give each pool its own run.'
        )
    log.warning(f"The question is taken from the list's rows: {short_repr(questions[0])}.")
    return given | {"pools": pools, "prompt": questions[0]}


def _split_attributes(names: list[str], table: Path | None) -> tuple[list[str], dict[str, str]]:
    """Those that are fields of the items, and by name those that are columns of the table."""
    if not (names and table):
        return names, {}
    fields = parse_attributes(names)
    fields.pop("length", None)  # always that of an item's text
    columns = read_columns(table, list(map(column_key, fields.values())))
    of_table = {name: column_key(f) for name, f in fields.items() if column_key(f) in columns}
    return [name for name in names if parse_attributes([name]).keys() - of_table.keys()], of_table


def _counterfactual(
    path: Path, lists: Sequence[Sequence[Item]], attributes: Mapping[str, str]
) -> Counterfactual:
    items = list(chain.from_iterable(lists))
    table = read_counterfactual(path, deals.columns_asked(items), attributes)
    deals.check_names(table, lists)
    if "group" in table.attributes and any(item.group for item in items):
        log.warning(f"The `group` of {path} takes the place of the items' own.")
    return table


def _read_experiment(path: Path) -> Json:
    if path.is_dir():
        stored = folder.read_manifest(path, fix=True)["experiment"]
        if not isinstance(stored, dict):
            raise InputError(f"{path} was imported, so it has no experiment. Use `analyze` on it.")
        return stored
    if not path.exists():
        if not path.suffix and len(path.parts) == 1:
            raise unknown("preset", str(path), preset_names())
        raise InputError(f"There is no file {path}. `listbias init {path}` writes one.")
    text = read_text(path)
    try:
        try:
            given = tomllib.loads(text)
        except tomllib.TOMLDecodeError:  # text copied from a web page
            given = tomllib.loads(text.replace("\N{NO-BREAK SPACE}", " "))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put text in straight double quotes, and write "
            "paths with forward slashes."
        ) from None
    return _resolve_files({"name": path.stem} | given, path.parent)


def _resolve_files(given: Json, base: Path) -> Json:
    given["pools"] = [pool(entry, base) for entry in _as_list(given.get("pools", "letters"))]
    given = with_pool_question(given)
    if "models" in given:
        given["models"] = [model(entry, base) for entry in _as_list(given["models"])]
    if not isinstance(given.get("prompts", {}), dict):
        return given
    prompts = dict(given.get("prompts", {}))
    if "methods" in given:
        given["methods"] = [_resolve_method(name, prompts) for name in _as_list(given["methods"])]
    given["prompts"] = {name: prompt(files, base) for name, files in prompts.items()}
    return given


def method(name: str | Path, overrides: Json) -> tuple[str, Json]:
    """The name and prompts of a method or a prompt's file, reworded by `overrides`."""
    prompts: Json = {}
    base, plus, remedies = _resolve_method(name, prompts).partition("+")
    if overrides and not prompts:
        prompts[f"my-{base}"] = {"method": base}
    resolved = {key: prompt(files | overrides, Path()) for key, files in prompts.items()}
    return next(iter(prompts), base) + plus + remedies, resolved


def model(given: Any, base: Path) -> Any:
    """A folder of weights may be named relative to the experiment file."""
    given = {"id": given} if isinstance(given, str) else given
    if isinstance(given, dict) and isinstance(given.get("id"), str):
        prefix, _, name = given["id"].partition("/")
        weights = base / Path(name).expanduser()
        local = prefix in PROVIDERS and PROVIDERS[prefix].in_process
        if local and (weights / "config.json").is_file():
            return {"label": given["id"]} | given | {"id": f"{prefix}/{weights.resolve()}"}
    return given


def _resolve_method(name: Any, prompts: Json) -> Any:
    """A file's path stands for a prompt named after the file."""
    if not isinstance(name, str | Path):
        return name
    file, plus, remedies = str(name).partition("+")
    path = Path(file)
    if path.suffix not in (".txt", ".md", ".rail", ".xml"):
        return str(name)
    kind = "template" if path.suffix in (".txt", ".md") else "rail"
    files: Json = {kind: path}
    if path.stem.endswith("-schema"):
        files["method"] = "json-schema"
    if prompts.setdefault(path.stem, files) != files:
        raise InputError(f"Two methods would be named {path.stem!r}. Rename {file}.")
    return path.stem + plus + remedies


def prompt(files: Any, base: Path) -> Any:
    if not isinstance(files, dict):
        return files
    texts = {"template", "system", "rail"} & files.keys()
    return files | {key: _file_or_text(files[key], base) for key in texts}


def _file_or_text(given: Any, base: Path) -> Any:
    """A file's text, if `given` names a file or looks as if it meant to."""
    named = isinstance(given, str) and (
        os.path.isfile(base / given) or re.fullmatch(r"[\w./\\~-]+\.\w+", given)  # noqa: PTH113 (it takes any text)
    )
    return read_text(base / given).removesuffix("\n") if named or isinstance(given, Path) else given


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]
