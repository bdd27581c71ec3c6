"""Identify a local model by what its files hold, without loading them, and without torch."""

import hashlib
import json
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from listbias.harness.design.models import Model
from listbias.records import Json

ADAPTERS = ("task", "bias")  # the soft prompts, each in a folder of its name
ADAPTER_FILE = "adapter_model.safetensors"
SUMMARY = "trained.json"

# transformers loads the first of these that exists.
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_SETTINGS = (
    "config.json generation_config.json adapter_config.json quantize_config.json "
    "tokenizer*.json tokenizer.model* special_tokens_map.json added_tokens.json tekken.json "
    "vocab.* merges.txt *.model *.tiktoken chat_template.* additional_chat_templates/*"
).split()
_CLOCK_TICK = 2.0  # seconds; some file systems give the same time to two writes this close
_digests: dict[Path, tuple[tuple[int, ...], str]] = {}  # with the file's status when it was read


def fingerprint(model: Model) -> Json:
    """The facts that change when other weights or soft prompts take a model's name.

    What is not on this machine is left out.
    """
    revision = model.params.get("revision")
    facts = identity(model.name, None if revision is None else str(revision))
    if (trained := model.params.get("trained")) and (folder := Path(str(trained))).is_dir():
        prompts = [_file_digest(folder / name / ADAPTER_FILE) for name in ADAPTERS]
        strength = _read_settings(folder / SUMMARY).get("strength")
        facts["soft prompt files"] = _digest([prompts, strength])
    return facts


def identity(name: str, revision: str | None) -> Json:
    """A hub model's commit, or a digest of a folder's weights, config, tokenizer and template."""
    if not (folder := _find_folder(name, revision)):
        return {}
    if not Path(name).is_dir():
        return {"revision": folder.name}
    settings = {path for pattern in _SETTINGS for path in folder.glob(pattern) if path.is_file()}
    digests = {path.relative_to(folder).as_posix(): _file_digest(path) for path in settings}
    base = _base_model(folder)
    base_identity = identity(base, None) if base else None
    return {"weights": _digest([_weights_digests(folder), digests, base_identity])}


def weights_digest(name: str, revision: str | None) -> str | None:
    """Of the weights alone, so that a commit which only edits a model's card leaves it as it is."""
    if not (folder := _find_folder(name, revision)):
        return None
    base = _base_model(folder)
    return _digest([_weights_digests(folder), weights_digest(base, None) if base else None])


def _find_folder(name: str, revision: str | None) -> Path | None:
    """The named folder, or else the model's snapshot in the hub's cache."""
    if Path(name).is_dir():
        return Path(name)
    with suppress(ImportError, ValueError):  # no `local` extra, or not the name of a repository
        from huggingface_hub import try_to_load_from_cache

        for file in ("config.json", "adapter_config.json"):
            if isinstance(cached := try_to_load_from_cache(name, file, revision=revision), str):
                return Path(cached).parent
    return None


def _base_model(folder: Path) -> str | None:
    """The model that transformers loads beneath a folder which holds only an adapter."""
    if (folder / "config.json").exists():
        return None
    base: str | None = _read_settings(folder / "adapter_config.json").get("base_model_name_or_path")
    return None if base and Path(base).resolve() == folder.resolve() else base


def _weights_digests(folder: Path) -> list[str | None]:
    named = _read_settings(folder / "config.json").get("transformers_weights")
    files = _first_file(folder, [named] if named else _WEIGHTS)
    if files and files[0].suffix == ".json":
        shards = set(_read_settings(files[0]).get("weight_map", {}).values())
        files = [folder / shard for shard in sorted(shards)]
    files += _first_file(folder, [ADAPTER_FILE, "adapter_model.bin"])
    return [_file_digest(path) for path in files]


def _first_file(folder: Path, names: Iterable[str]) -> list[Path]:
    return [folder / name for name in names if (folder / name).is_file()][:1]


def _read_settings(path: Path) -> Json:
    """Empty for a missing or damaged file, which the loader will name."""
    with suppress(OSError, ValueError):
        if isinstance(settings := json.loads(path.read_bytes()), dict):
            return settings
    return {}


def _file_digest(path: Path) -> str | None:
    """A file is read again only if it has been written since. None if it cannot be read."""
    try:
        stat = path.stat()
        status = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        if path in _digests and _digests[path][0] == status:
            return _digests[path][1]
        settled = abs(time.time() - max(stat.st_mtime, stat.st_ctime)) > _CLOCK_TICK
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
    if settled:
        _digests[path] = status, digest
    return digest


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]
