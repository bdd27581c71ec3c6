"""Find an experiment (a file, a preset, a run folder or a dict) and resolve the files it names."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from listbias import presets
from listbias.errors import InputError, unknown
from listbias.harness.experiment import Experiment
from listbias.harness.providers import PROVIDERS
from listbias.harness.settings import validated
from listbias.harness.stimuli import POOLS
from listbias.inputs.lists import read_list
from listbias.inputs.text import read_text
from listbias.records import Case, Json
from listbias.runs import folder

Source = str | Path | Mapping[str, Any]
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
        given, where = _resolved({"name": "experiment", **source}, Path()), "The experiment"
    else:
        given, where = _read(preset(source) or Path(source)), str(source)
    return validated(Experiment, given if trials is None else given | {"trials": trials}, where)


def pool(given: Any, base: Path) -> Any:
    if not isinstance(given, str | Path):
        return given
    if given in POOLS:
        return {"name": given, "items": POOLS[str(given)]}
    path = base / Path(given).expanduser()
    if not path.suffix and not path.exists():
        raise unknown("pool", str(given), POOLS)
    entries = read_list(path)
    return {"name": path.stem, "cases" if isinstance(entries[0], Case) else "items": entries}


def _read(path: Path) -> Json:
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
    return _resolved({"name": path.stem} | given, path.parent)


def _resolved(given: Json, base: Path) -> Json:
    given["pools"] = [pool(entry, base) for entry in _several(given.get("pools", "letters"))]
    if "models" in given:
        given["models"] = [_model(entry, base) for entry in _several(given["models"])]
    if not isinstance(given.get("prompts", {}), dict):
        return given
    prompts = dict(given.get("prompts", {}))
    if "methods" in given:
        given["methods"] = [_method(name, prompts) for name in _several(given["methods"])]
    given["prompts"] = {name: _prompt(files, base) for name, files in prompts.items()}
    return given


def _model(given: Any, base: Path) -> Any:
    """A folder of weights may be named relative to the experiment file."""
    given = {"id": given} if isinstance(given, str) else given
    if isinstance(given, dict) and isinstance(given.get("id"), str):
        prefix, _, name = given["id"].partition("/")
        weights = base / Path(name).expanduser()
        local = prefix in PROVIDERS and PROVIDERS[prefix].in_process
        if local and (weights / "config.json").is_file():
            return {"label": given["id"]} | given | {"id": f"{prefix}/{weights.resolve()}"}
    return given


def _method(name: Any, prompts: Json) -> Any:
    """A file's path stands for a prompt named after the file."""
    if not isinstance(name, str | Path):
        return name
    file, plus, remedies = str(name).partition("+")
    path = Path(file)
    if path.suffix not in (".txt", ".md", ".rail", ".xml"):
        return name
    kind = "template" if path.suffix in (".txt", ".md") else "rail"
    files = {kind: file, "constrained": path.stem.endswith("-schema")}
    if prompts.setdefault(path.stem, files) != files:
        raise InputError(f"Two methods would be named {path.stem!r}. Rename {file}.")
    return path.stem + plus + remedies


def _prompt(files: Any, base: Path) -> Any:
    if not isinstance(files, dict):
        return files
    return {
        key: read_text(base / value).removesuffix("\n")
        if key in ("template", "system", "rail") and isinstance(value, str | Path)
        else value
        for key, value in files.items()
    }


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]
