"""What earlier commands left in a folder: the replies that they paid for, and their results."""

import shutil
from collections.abc import Collection
from itertools import count
from pathlib import Path

import polars as pl

from listbias.errors import InputError
from listbias.runs import folder, migration, status, store
from listbias.runs.folder import GIVEN, SLICES

_RESULTS = "analysis", "figures", "report.html", "remedies.csv", "remedies.png", "remedies.pdf"
# In this order, a move that is cut short leaves a folder that is still known for what it was.
_MOVED = *_RESULTS, GIVEN, "charges.jsonl", "charges.parquet", *store.FILES, *SLICES, "run.json"
# A program may be reading the recommendation, and the looks at the cases count for good.
_COPIED = "recommendation.json", "looks.json"


def command(run: Path) -> str | None:
    """What filled the folder: "audit", "fix", "run" or "import". None if it is new."""
    if folder.is_fix(run):
        return "fix"
    if not (run / "run.json").exists():
        return None
    return migration.command(folder.read_manifest(run))


def finished(run: Path) -> bool:
    """Whether the folder's audit or fix gave its result."""
    manifest = folder.read_manifest(run, fix=True) if (run / "run.json").exists() else {}
    if "finished" in manifest.get("command", {}):
        return bool(manifest["command"]["finished"])
    if not folder.is_fix(run):
        return bool(manifest.get("ended"))
    # Before format 3, only its recommendation shows that a fix came to an end.
    old = folder.read_manifest(run / "tuning")["format"] < 3
    return old and (run / "recommendation.json").exists()


def mark_finished(run: Path, verdict: str | None) -> None:
    manifest = folder.read_manifest(run, fix=True)
    manifest["command"] |= {"finished": True, "verdict": verdict}
    folder.write_manifest(run, manifest)


def set_aside(run: Path) -> Path:
    """Move the folder's replies and results to `earlier/N`, where they open as before."""
    places = (run / "earlier" / str(number) for number in count(1))
    kept = next(place for place in places if not command(place))
    with store.locked(run):
        if any(store.is_live(run / name) for name in (GIVEN, *SLICES)):
            raise InputError(f"Another run is writing to {run}. Wait for it, or use another --out.")
        folder.make(kept)
        for name in _COPIED:
            if (run / name).exists():
                shutil.copyfile(run / name, kept / name)
        for name in _MOVED:
            if (run / name).exists():
                (run / name).rename(kept / name)
    return kept


class PaidTrials:
    """The trials for which a folder holds replies, at the moment that this is made."""

    def __init__(self, out: Path) -> None:
        self._calls = [
            status.calls_so_far(run, ["trial_id", "time"]).with_columns(
                pl.col("time").fill_null(folder.read_manifest(run).get("started"))
            )
            for run in folder.runs_within(out)
        ]

    def among(self, trial_ids: Collection[str]) -> tuple[int, str | None]:
        """How many of these they are, and when the first of them was asked."""
        if not self._calls:
            return 0, None
        calls = pl.concat(self._calls).filter(pl.col("trial_id").is_in(list(trial_ids)))
        return calls["trial_id"].n_unique(), calls.select(pl.min("time")).item()
