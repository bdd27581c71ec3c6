"""Several run folders as one set of trials, which lacks no reply and counts none twice."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from listbias.analysis import grouping
from listbias.analysis.metrics import ANSWERED, UNKNOWN_BLOCK
from listbias.errors import InputError
from listbias.records import CELL, Json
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
    """`trials` has two more columns. `source` is the rank of the run that a trial was taken
    from, and `drawn` is true where the harness drew the list's order at random."""

    trials: pl.DataFrame
    sources: list[Source]
    notices: list[str]  # which runs were kept apart, and why


def load(runs: Sequence[Path]) -> pl.DataFrame:
    """The trials of `combined`, without `source`."""
    with combined(runs) as together:
        return together.trials.drop("source")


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
        for path, name in zip(paths, _names(paths), strict=True):
            saved = stack.enter_context(store.snapshot(path))
            sources.append(Source(ranked.index(path), name, saved, folder.read_manifest(saved)))
        trials = pl.concat(map(_read, sources), rechunk=True)
        notices = []
        if len(sources) > 1:
            notices = _label_apart(trials, sorted(sources, key=lambda source: source.rank))
            trials = _once_each(_relabelled(trials, sources))
        for notice in notices:
            log.warning(notice)
        trials = _block_imported_cases(trials).drop("imported").rename({"run": "source"})
        yield Combined(trials, sources, notices)


def _precedence(run: Path) -> tuple[bool, str, Path]:
    """A recording comes before its replay, and an earlier run before a later."""
    manifest = folder.read_manifest(run)
    return "replayed_from" in manifest, manifest.get("started") or "", run.resolve()


def _names(paths: Sequence[Path]) -> list[str]:
    names = [path.resolve().name for path in paths]
    return [
        name if names.count(name) == 1 else str(path)
        for name, path in zip(names, paths, strict=True)
    ]


def _read(source: Source) -> pl.DataFrame:
    imported = source.manifest["kind"] != "run"
    drawn = not imported and (source.manifest.get("experiment") or {}).get("orders") != "given"
    with folder.reading(source.folder / "trials.parquet"):
        trials = folder.scan_trials(source.folder).collect()
    return trials.with_columns(run=source.rank, imported=imported, drawn=drawn)


def _label_apart(trials: pl.DataFrame, sources: Sequence[Source]) -> list[str]:
    """Give the sources, sorted by rank, their new labels. Returns a notice for each split."""
    folders, manifests = [one.folder for one in sources], [one.manifest for one in sources]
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


def _relabelled(trials: pl.DataFrame, sources: Sequence[Source]) -> pl.DataFrame:
    model = pl.col("model")
    labels = [
        pl.when(run=source.rank).then(model.replace(source.labels))
        for source in sources
        if source.labels
    ]
    return trials.with_columns(model=pl.coalesce(*labels, model))


def _once_each(trials: pl.DataFrame) -> pl.DataFrame:
    """Of a trial's copies, an answer is preferred to an error, and then the newest reading."""
    ranked = trials.with_row_index("row").sort(
        ANSWERED, "reader", "run", descending=[True, True, False], nulls_last=True
    )
    return ranked.unique(["model", "trial_id"], keep="first").sort("row").drop("row")


def _block_imported_cases(trials: pl.DataFrame) -> pl.DataFrame:
    """Make each imported case one block, as a log may show it in both orders, or twice in one.

    A cell's only case is left alone: as one block it could show nothing.
    """
    case = pl.col("case")
    unknown = pl.col("imported") & pl.col("block").is_null() & (case.n_unique().over(CELL) > 1)
    return trials.with_columns(
        block=pl.when(unknown & case.is_not_null()).then(UNKNOWN_BLOCK).otherwise("block")
    )
