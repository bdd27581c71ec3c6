"""What a local model's files hold, found without loading them, and without torch."""

import hashlib
from contextlib import suppress
from pathlib import Path

from listbias.harness.models import Model
from listbias.records import Json


def fingerprint(model: Model) -> Json:
    """The facts that change when other weights or soft prompts take a model's name.

    What is not on this machine is left out.
    """
    found = {}
    if Path(model.name).is_dir():
        found["weights"] = digest(Path(model.name), "*")
    elif revision := _cached_revision(model):
        found["revision"] = revision
    if (trained := model.params.get("trained")) and Path(str(trained)).is_dir():
        found["soft prompt files"] = digest(Path(str(trained)), "*/adapter_model.safetensors")
    return found


def digest(folder: Path, pattern: str) -> str:
    whole = hashlib.sha256()
    for path in sorted(filter(Path.is_file, folder.glob(pattern))):
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:20]


def _cached_revision(model: Model) -> str | None:
    with suppress(ImportError, ValueError):
        from huggingface_hub import try_to_load_from_cache

        revision = model.params.get("revision")
        cached = try_to_load_from_cache(model.name, "config.json", revision=revision)
        return Path(cached).parent.name if isinstance(cached, str) else None
    return None
