"""The state of a run folder, read without disturbing a run that is writing to it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from listbias.errors import InputError
from listbias.records import OUTCOMES
from listbias.runs import folder, store
from listbias.runs.journal import Journal


@dataclass(frozen=True)
class Progress:
    path: Path
    state: Literal["live", "stopped", "finished"]
    planned: int  # trials
    answered: int
    outcomes: dict[str, int]
    calls: int
    input_tokens: int
    output_tokens: int
    spend: float  # US dollars, over the calls whose price is known
    unpriced_calls: int
    simulated: bool


def progress(run: Path) -> Progress:
    manifest = folder.read_manifest(run)
    trials = trials_so_far(run, ["trial_id", "outcome", "simulated"])
    counts = dict(trials["outcome"].value_counts().rows())
    columns = ["trial_id", "step", "input_tokens", "output_tokens", "cost"]
    calls = calls_so_far(run, columns).unique(columns[:2], keep="last")
    return Progress(
        path=run,
        state="live" if store.is_live(run) else "finished" if manifest["ended"] else "stopped",
        planned=manifest["planned"],
        answered=trials.height - counts.get("error", 0),
        outcomes={outcome: counts[outcome] for outcome in OUTCOMES if outcome in counts},
        calls=calls.height,
        input_tokens=int(calls["input_tokens"].sum()),
        output_tokens=int(calls["output_tokens"].sum()),
        spend=float(calls["cost"].sum()),
        unpriced_calls=calls["cost"].null_count(),
        simulated=trials["simulated"].any(),
    )


def trials_so_far(run: Path, columns: list[str] | None = None) -> pl.DataFrame:
    files = store.Store(run)
    rows = _rows(files.trials, folder.scan_trials(run), columns or files.trials.schema.names())
    return rows.unique("trial_id", keep="last") if files.trials.path.exists() else rows


def calls_so_far(run: Path, columns: list[str]) -> pl.DataFrame:
    return _rows(store.Store(run).calls, folder.scan_calls(run), columns)


def answered(run: Path) -> set[str]:
    """The ids of the trials that need no more calls. A new or damaged table holds none."""
    try:
        trials = trials_so_far(run, ["trial_id", "outcome"])
    except InputError:
        return set()
    return set(trials.filter(pl.col("outcome") != "error")["trial_id"])


def _rows(journal: Journal, stored: pl.LazyFrame, columns: list[str]) -> pl.DataFrame:
    # The journal is read first: if it is folded meanwhile, its rows turn up in the table.
    recent = [chunk.select(columns) for chunk in journal.chunks()]
    with folder.reading(journal.table):
        return pl.concat([stored.select(columns).collect(), *recent])
