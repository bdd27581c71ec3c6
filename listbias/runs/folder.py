"""A run folder's files: written whole or not at all, and checked when opened."""

import errno
import json
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import polars as pl

from listbias.errors import InputError, Stopped
from listbias.records import CALLS, CHARGES, TRIALS, Json
from listbias.runs import migration
from listbias.runs.migration import FORMAT

MORE_FILES = "Raise the limit (ulimit -n) or lower the models' `concurrency`, and run it again."
SLICES = "tuning-given", "checking-given", "checking", "tuning"  # the runs within a fix's folder
GIVEN = "given"  # the run within an audit's
_PACKAGES = "listbias openai anthropic guardrails-ai polars numpy torch transformers llguidance"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is safely on disk."""
    scratch = path.with_name(f".{path.name}.tmp")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def make(run: Path) -> None:
    try:
        run.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make {run}: {error.strerror}. Give another --out.") from None


def now(timespec: str = "seconds") -> str:
    return datetime.now(UTC).isoformat(timespec=timespec)


def new_manifest(name: str, kind: str) -> Json:
    """The part of `run.json` that every folder has. `kind` is "run", "import" or "fix"."""
    versions = {"python": platform.python_version()}
    for package in _PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return {
        "format": FORMAT,
        "kind": kind,
        "name": name,
        "experiment": None,
        "planned": 0,  # trials
        "versions": versions,
        "started": now(),
        "ended": None,  # stays null while work is left
    }


def write_manifest(run: Path, manifest: Json) -> None:
    with replacing(run / "run.json") as scratch:
        scratch.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def is_fix(run: Path) -> bool:
    """A fix keeps each of its slices as a run within its folder."""
    return (run / "tuning" / "run.json").is_file()


def runs_within(run: Path) -> list[Path]:
    """The folder itself, and the parts that an audit or a fix keeps in it, if they are runs."""
    parts = [run / name for name in SLICES] if is_fix(run) else [run, run / GIVEN]
    return [part for part in parts if (part / "run.json").is_file()]


def read_manifest(run: Path, fix: bool = False) -> Json:
    if is_fix(run) and not (fix and (run / "run.json").exists()):
        raise InputError(f"{run} holds a fix. Name one of its runs, such as {run / 'tuning'}.")
    path = run / "run.json"
    if not path.is_file():
        raise InputError(
            f"{run} is not a run folder: it has no run.json. "
            "Name a folder that `listbias run` or `listbias import` wrote."
        )
    try:
        manifest: Json = json.loads(path.read_bytes())
        newer = manifest["format"] > FORMAT
        missing = {"kind", "name", "experiment", "planned", "ended"} - manifest.keys()
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, repr(error)) from None
    if newer:
        raise InputError(f"{run} has format {manifest['format']}. Upgrade listbias to open it.")
    if missing:
        raise damaged(path, f"it lacks {', '.join(sorted(missing))}")
    migration.prompts(manifest["experiment"])
    migration.prompts(manifest.get("earlier"))
    migration.lengths(manifest["experiment"])
    return manifest


def scan_trials(run: Path) -> pl.LazyFrame:
    return with_design(run, _scan(run / "trials.parquet", TRIALS))


def with_design(run: Path, trials: pl.LazyFrame) -> pl.LazyFrame:
    """The run's trials, with the design of those that were stored without it."""
    with reading(run / "trials.parquet"):
        older = trials.select(pl.col("extra").has_nulls()).collect().item()
    return migration.design(trials, read_manifest(run)) if older else trials


def scan_calls(run: Path) -> pl.LazyFrame:
    """The recording. An imported run has none, and gives no rows."""
    path = run / "calls.parquet"
    return _scan(path, CALLS) if path.exists() else pl.LazyFrame(schema=CALLS)


def scan_charges(run: Path) -> pl.LazyFrame:
    path = run / "charges.parquet"
    return _scan(path, CHARGES) if path.exists() else pl.LazyFrame(schema=CHARGES)


def damaged(path: Path, why: str) -> InputError:
    remedy = (
        f"To rebuild it from the saved calls: listbias run {path.parent} --rescore"
        if path.name == "trials.parquet"
        else "Restore it from a copy, or start afresh in another folder with --out."
    )
    return InputError(f"{path} is damaged or missing ({why}). {remedy}")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn polars' complaints about a file into one that says what to do."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        if too_many_open_files(error):
            raise Stopped(f"Cannot read {path}: too many open files. {MORE_FILES}") from None
        raise damaged(path, str(error).splitlines()[0]) from None


def too_many_open_files(error: BaseException) -> bool:
    """Polars gives the system's message, and no error number."""
    number = getattr(error, "errno", None)
    return number in (errno.EMFILE, errno.ENFILE) or "Too many open files" in str(error)


def _scan(path: Path, schema: pl.Schema) -> pl.LazyFrame:
    with reading(path):
        frame = migration.table(pl.scan_parquet(path, glob=False), schema)
        columns = frame.collect_schema()
    if wrong := [name for name, kind in schema.items() if columns.get(name) != kind]:
        raise damaged(path, f"wrong or absent columns: {', '.join(wrong)}")
    return frame.select(schema.names())
