"""A run folder, open for writing: one writer, nothing lost, and no unlike trials mixed."""

import shutil
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from listbias.errors import InputError, Stopped
from listbias.records import CALLS, CELL, CHARGES, TRIALS, Json, sort_keys
from listbias.runs import folder
from listbias.runs.journal import Journal

# Journals first: if they are folded while they are being read, their rows turn up in the tables.
FILES = "trials.jsonl", "calls.jsonl", "trials.parquet", "calls.parquet"
_RESERVE = 2**20  # bytes held back, so that replies in flight can be saved when the disk fills


class Store:
    def __init__(self, run: Path) -> None:
        self.run = run
        self.calls = Journal(run, "calls", CALLS)
        self.trials = Journal(run, "trials", TRIALS)
        self.charges = Journal(run, "charges", CHARGES)
        self.failure: str | None = None  # why the disk takes no more
        self._reserve = run / ".reserve"
        self._kept = pl.lit(True)
        self._unwritten: deque[tuple[Journal, Json]] = deque()

    def begin(self) -> None:
        """Get ready to save new replies. Earlier `error` trials are dropped, to be retried."""
        self._kept = pl.col("outcome") != "error"
        self._reserve.write_bytes(bytes(_RESERVE))

    def save(self, journal: Journal, row: Json) -> None:
        self._unwritten.append((journal, row))
        self._write()

    def _write(self) -> None:
        """In order, so that no trial is saved without its calls. A row that fails is kept."""
        while self._unwritten:
            journal, row = self._unwritten[0]
            try:
                journal.append(row)
            except OSError as error:
                self.failure = self.describe_failure(error)
                try:
                    self._reserve.unlink()
                except OSError:  # it has been given up already
                    return
            else:
                self._unwritten.popleft()

    def describe_failure(self, error: Exception) -> str:
        why = getattr(error, "strerror", None) or str(error).splitlines()[0]
        if folder.too_many_open_files(error):
            advice = folder.MORE_FILES
        elif isinstance(error, PermissionError):
            advice = "Make the folder writable, or give another --out."
        else:
            advice = "Free some disk space, and run it again."
        return f"Cannot write to {self.run}: {why}. {advice}"

    def stored_trials(self) -> pl.LazyFrame:
        """Trials can be rebuilt from the calls, so a damaged table counts as an empty one."""
        try:
            return folder.scan_trials(self.run)
        except InputError:
            return pl.LazyFrame(schema=TRIALS)

    def unsaved_calls(self) -> pl.DataFrame:
        """The requests that may have been billed, and whose replies the folder lacks.

        Each is written down before it is sent, and again at no cost if it is turned away.
        """
        charges = self.charges.rows(folder.scan_charges(self.run), CHARGES.names())
        if charges.is_empty():
            return charges
        key = ["trial_id", "step", "time"]
        billable = charges.unique(key, keep="last", maintain_order=True).filter(pl.col("cost") > 0)
        return billable.join(self.calls.rows(folder.scan_calls(self.run), key), key, how="anti")

    def drop(self, trials: pl.Expr) -> None:
        """Forget how these trials were scored. Their calls are kept."""
        self.trials.fold(self.stored_trials().filter(~trials), ["trial_id"])

    def update(self, columns: pl.DataFrame) -> None:
        """Set columns that no reply decides, such as `extra`, which a larger sample can change."""
        updated = self.stored_trials().update(columns.lazy(), on="trial_id", include_nulls=True)
        self.trials.fold(updated, ["trial_id"])

    def fold(self) -> None:
        """Move the journals into the Parquet files. If that fails, the journals stay."""
        self._reserve.unlink(missing_ok=True)
        self._write()
        for scratch in self.run.glob(".fold*"):
            shutil.rmtree(scratch)
        try:
            if self.calls.path.exists() or not self.calls.table.exists():
                self.calls.fold(folder.scan_calls(self.run), ["trial_id", "step"])
            if self.trials.path.exists() or not self.trials.table.exists():
                stored = self.stored_trials().filter(self._kept)
                self.trials.fold(stored, ["trial_id"], sort_keys([*CELL, "index"]))
            if self.charges.path.exists():
                with folder.replacing(self.charges.table) as table:
                    self.unsaved_calls().write_parquet(table)
                self.charges.close()
                self.charges.path.unlink()
        finally:
            for journal in (self.calls, self.trials, self.charges):
                journal.close()


@contextmanager
def locked(run: Path) -> Iterator[None]:
    try:
        with FileLock(run / ".lock", timeout=0.5):  # long enough to outlast a `status`
            yield
    except Timeout:
        raise InputError(
            f"Another run is writing to {run}. Wait for it, or use another --out."
        ) from None


@contextmanager
def writing(run: Path) -> Iterator[Store]:
    """Lock the folder, and leave its Parquet files whole on the way out."""
    folder.make(run)
    store = Store(run)
    try:
        with locked(run):
            try:
                yield store
            finally:
                if (run / "run.json").exists():
                    store.fold()
    except (OSError, pl.exceptions.PolarsError) as error:
        from_system = "os error" in str(error) or getattr(error, "errno", None)
        if not from_system and not folder.too_many_open_files(error):
            raise folder.damaged(run / "calls.parquet", str(error).splitlines()[0]) from None
        raise Stopped(store.describe_failure(error)) from None


def is_live(run: Path) -> bool:
    try:
        if (run / ".lock").exists():
            with FileLock(run / ".lock", blocking=False):
                pass
    except OSError as error:  # any other is a folder that we may not write to
        return isinstance(error, Timeout)
    return False


@contextmanager
def snapshot(run: Path) -> Iterator[Path]:
    """A folder whose Parquet files hold all that the run has saved. The run is only read."""
    folder.read_manifest(run)
    if not any((run / name).exists() for name in FILES[:2]):
        yield run
        return
    with tempfile.TemporaryDirectory() as scratch:
        (copy := Path(scratch, run.resolve().name)).mkdir()
        for name in (*FILES, "run.json"):
            with suppress(FileNotFoundError):
                shutil.copyfile(run / name, copy / name)
        with writing(copy):
            pass
        yield copy
