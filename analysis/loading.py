"""Loads several run folders as one set of trials, with each reply counted exactly once."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from listbias.analysis import grouping
from listbias.analysis.trials import ANSWERED
from listbias.errors import InputError
from listbias.records import Json
from listbias.runs import folder, store

log = logging.getLogger("listbias")


@dataclass
class Source:
    """One of the runs that are analysed together."""

    rank: int  # from 0; of a trial's equal copies, that of the lowest rank is used
    name: str  # its folder's, or its path where two folders have one name
    folder: Path  # with all that the run has saved in its Parquet files
    manifest: Json  # its `models` go by their new labels
    labels: dict[str, str] = field(default_factory=dict)  # of the models kept apart: old to new


@dataclass(frozen=True)
class Combined:
    """`trials` has one more column, `source`: the rank of the run that a trial was taken from."""

    trials: pl.DataFrame
    sources: list[Source]
    notices: list[str]  # which runs were kept apart, and why


def load(runs: Sequence[Path]) -> pl.DataFrame:
    """The trials of `combined`, without `source`."""
    with combined(runs) as loaded:
        return loaded.trials.drop("source")


@contextmanager
def combined(runs: Sequence[Path]) -> Iterator[Combined]:
    """The runs as one. Where they cannot share a model's cells, its label gains each run's name.

    The order of `runs` decides only the order of the rows and of the sources. The sources'
    folders can be read until the block ends.
    """
    if not runs:
        raise InputError("No run to analyse. Name at least one run folder.")
    paths = list({Path(run).resolve(): Path(run) for run in runs}.values())
    ranked = sorted(paths, key=_precedence)
    with ExitStack() as stack:
        sources = []
        for path, name in zip(paths, _run_names(paths), strict=True):
            saved = stack.enter_context(store.snapshot(path))
            sources.append(Source(ranked.index(path), name, saved, folder.read_manifest(saved)))
        trials = pl.concat(map(_read_trials, sources), rechunk=True)
        notices = []
        if len(sources) > 1:
            notices = _label_conflicting_runs(
                trials, sorted(sources, key=lambda source: source.rank)
            )
            trials = _deduplicate(_apply_labels(trials, sources))
        for notice in notices:
            log.warning(notice)
        trials = trials.drop("imported").rename({"run": "source"})
        yield Combined(trials, sources, notices)


def _precedence(run: Path) -> tuple[bool, str, Path]:
    """A sort key: a recording comes before its replay, and an earlier run before a later."""
    manifest = folder.read_manifest(run)
    return "replayed_from" in manifest, manifest.get("started") or "", run.resolve()


def _run_names(paths: Sequence[Path]) -> list[str]:
    """Each folder's name, or its path where two folders have one name."""
    names = [path.resolve().name for path in paths]
    return [
        name if names.count(name) == 1 else str(path)
        for name, path in zip(names, paths, strict=True)
    ]


def _read_trials(source: Source) -> pl.DataFrame:
    imported = source.manifest["kind"] != "run"
    with folder.reading(source.folder / "trials.parquet"):
        trials = folder.scan_trials(source.folder).collect()
    return trials.with_columns(run=source.rank, imported=imported)


def _label_conflicting_runs(trials: pl.DataFrame, sources: Sequence[Source]) -> list[str]:
    """Give the sources, sorted by rank, their new labels. Returns a notice for each split."""
    folders = [source.folder for source in sources]
    manifests = [source.manifest for source in sources]
    conflicts, notices = grouping.conflicts(trials, folders, manifests), []
    for (model,), pairs in conflicts.group_by("model", maintain_order=True):
        labels = []
        for group in grouping.groups(trials.filter(model=model), pairs):
            more = f" and {len(group.runs) - 1} more" if len(group.runs) > 1 else ""
            labels.append(f"{model} ({sources[min(group.runs)].name}{more})")
            for run in group.runs + group.copies:
                sources[run].labels[model] = labels[-1]
        run, other, reason = pairs.select("run", "other", "reason").row(0)
        notices.append(
            f"{sources[run].name} and {sources[other].name} cannot share the cells of {model}: "
            f"{reason}. It is shown as {', '.join(sorted(labels))}."
        )
    for source in sources:
        facts = source.manifest.get("models") or {}
        source.manifest["models"] = {source.labels.get(old, old): facts[old] for old in facts}
    return notices


def _apply_labels(trials: pl.DataFrame, sources: Sequence[Source]) -> pl.DataFrame:
    model = pl.col("model")
    labels = [
        pl.when(run=source.rank).then(model.replace(source.labels))
        for source in sources
        if source.labels
    ]
    return trials.with_columns(model=pl.coalesce(*labels, model))


def _deduplicate(trials: pl.DataFrame) -> pl.DataFrame:
    """Keep one copy of each trial: an answer before an error, and then the newest reading."""
    ranked = trials.with_row_index("row").sort(
        ANSWERED, "reader", "run", descending=[True, True, False], nulls_last=True
    )
    return ranked.unique(["model", "trial_id"], keep="first").sort("row").drop("row")
