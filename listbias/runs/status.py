"""The state of a run folder, read without disturbing a run that is writing to it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from listbias.errors import InputError
from listbias.records import OUTCOMES, Json
from listbias.runs import folder, store

State = Literal["live", "waiting", "stopped", "finished"]  # waiting: for a batch


@dataclass(frozen=True)
class Progress:
    path: Path
    state: State
    planned: int  # trials
    answered: int
    outcomes: dict[str, int]
    calls: int
    input_tokens: int
    output_tokens: int
    spend: float  # US dollars, where the price is known. It includes the two spends below.
    unpriced_calls: int
    simulated: bool
    unsaved_calls: int  # sent and perhaps billed, with no reply in the folder
    unsaved_spend: float  # the most that they can cost
    waiting_calls: int  # in batches at the provider
    waiting_spend: float  # the most that they can cost


def progress(run: Path) -> Progress:
    manifest = folder.read_manifest(run)
    trials = trials_so_far(run, ["trial_id", "outcome", "simulated"])
    counts = dict(trials["outcome"].value_counts().rows())
    columns = ["trial_id", "step", "input_tokens", "output_tokens", "cost"]
    parts = folder.runs_within(run)  # an audit also pays for the order as given
    calls = pl.concat(calls_so_far(part, columns) for part in parts).unique(
        columns[:2], keep="last"
    )
    unsaved = pl.concat(store.Store(part).unsaved_calls() for part in parts)
    batches = submitted_batches(run)
    unsaved_spend = float(unsaved["cost"].sum())
    waiting_spend = float(sum(batch["worst"] for batch in batches))
    state: State = "finished" if manifest["ended"] else "waiting" if batches else "stopped"
    return Progress(
        path=run,
        state="live" if store.is_live(run) else state,
        planned=manifest["planned"],
        answered=trials.height - counts.get("error", 0),
        outcomes={outcome: counts[outcome] for outcome in OUTCOMES if outcome in counts},
        calls=calls.height,
        input_tokens=int(calls["input_tokens"].sum()),
        output_tokens=int(calls["output_tokens"].sum()),
        spend=float(calls["cost"].sum()) + unsaved_spend + waiting_spend,
        unpriced_calls=calls["cost"].null_count(),
        simulated=trials["simulated"].any(),
        unsaved_calls=unsaved.height,
        unsaved_spend=unsaved_spend,
        waiting_calls=sum(batch["count"] for batch in batches),
        waiting_spend=waiting_spend,
    )


def trials_so_far(run: Path, columns: list[str] | None = None) -> pl.DataFrame:
    files = store.Store(run)
    rows = files.trials.rows(folder.scan_trials(run), columns or files.trials.schema.names())
    if files.trials.path.exists():
        rows = rows.unique("trial_id", keep="last")
    return rows if columns else folder.with_design(run, rows.lazy()).collect()


def calls_so_far(run: Path, columns: list[str]) -> pl.DataFrame:
    return store.Store(run).calls.rows(folder.scan_calls(run), columns)


def answered(run: Path) -> set[str]:
    """The ids of the trials that need no more calls. A new or damaged table holds none."""
    try:
        trials = trials_so_far(run, ["trial_id", "outcome"])
    except InputError:
        return set()
    return set(trials.filter(pl.col("outcome") != "error")["trial_id"])


def submitted_batches(run: Path) -> list[Json]:
    """The entries of `batches.json` that the provider has, or may have."""
    path = run / "batches.json"
    try:
        batches = json.loads(path.read_bytes())
        return [batch for batch in batches if batch["ids"] or batch["before"] is not None]
    except FileNotFoundError:
        return []
    except (ValueError, LookupError, TypeError) as error:
        raise folder.damaged(path, str(error)) from None


def paid_calls(run: Path) -> set[tuple[str, int]]:
    """The trial and step of each call that is saved, or that waits in a batch."""
    paid = set(calls_so_far(run, ["trial_id", "step"]).rows())
    for batch in submitted_batches(run):
        with folder.reading(file := run / batch["file"]), file.open("rb") as lines:
            keys = (json.loads(line)["custom_id"].split("-") for line in lines)
            paid |= {(trial_id, int(step)) for trial_id, step in keys}
    return paid
