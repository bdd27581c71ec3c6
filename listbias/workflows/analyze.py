"""`analyze` and `report`: from run folders to tables, figures and a page."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from listbias.errors import InputError
from listbias.records import TRIALS
from listbias.terminal import status_line
from listbias.workflows.status import Status

if TYPE_CHECKING:
    from listbias.analysis.report.page import Report
    from listbias.analysis.tables import Tables

Runs = str | Path | Status | Sequence[str | Path | Status]
_SHIPPED = Path(str(resources.files("listbias.presets")))


def analyze(
    runs: Runs | pl.DataFrame,
    out: str | Path | None = None,
    *,
    seed: int = 0,
    replicates: int = 3000,
) -> "Tables":
    """Compute every table of one run or several, and write them to `RUN/analysis/`.

    The tables of a frame from `load` are written only if `out` is given.
    """
    from listbias.analysis import tables

    if isinstance(runs, pl.DataFrame):
        computed = tables.compute(trials_in(runs), seed=seed, replicates=replicates)
        if out:
            tables.write(computed, Path(out))
        return computed
    out = Path(out or _first_writable(runs) / "analysis")
    return tables.analyze(run_folders(runs), out, seed=seed, replicates=replicates)


def report(
    runs: Runs,
    out: str | Path | None = None,
    *,
    seed: int = 0,
    replicates: int = 3000,
    progress: bool = False,
) -> Path:
    """Write the tables, `RUN/figures/` and `RUN/report.html`. Returns the page's path."""
    return make_report(runs, out, seed=seed, replicates=replicates, progress=progress).page


def make_report(
    runs: Runs,
    out: str | Path | None = None,
    *,
    seed: int = 0,
    replicates: int = 3000,
    progress: bool = False,
) -> "Report":
    """`report`, with what the command prints of it."""
    from listbias.analysis.report import page

    folders, out = run_folders(runs), Path(out or _first_writable(runs))
    with status_line("Making the report", progress) as show:
        return page.report(folders, out, seed=seed, replicates=replicates, progress=show)


def trials_in(frame: pl.DataFrame) -> pl.DataFrame:
    """The trials' own columns of a frame that came from `load`."""
    if lacking := [name for name in TRIALS if name not in frame.columns]:
        raise InputError(
            f"The frame lacks {', '.join(lacking)}. Keep the columns that `listbias.load` gives."
        )
    if (mixed := frame.filter(pl.col("ranked").n_unique().over("model") > 1)).height:
        raise InputError(
            f"The frame has both rankings and picks of the model {mixed['model'][0]!r}, which do "
            "not compare. Filter it by `ranked`, or give `listbias.load` all the runs at once."
        )
    return frame.select(TRIALS.names()).cast(TRIALS)


def run_folders(runs: Runs) -> list[Path]:
    """A name that is no folder may be that of a recording that comes with listbias."""
    if isinstance(runs, pl.DataFrame):
        raise InputError("A report quotes its runs' folders, so name those in place of a frame.")
    several = [runs] if isinstance(runs, str | Path | Status) else runs
    paths = [run.path if isinstance(run, Status) else Path(run) for run in several]
    if not paths:
        raise InputError("No run was given. Name one run folder or more.")
    shipped = {path.parent.name: path.parent for path in _SHIPPED.glob("*/run.json")}
    return [path if path.exists() else shipped.get(str(path), path) for path in paths]


def _first_writable(runs: Runs) -> Path:
    """The first run that is the user's own, to write into."""
    writable = [path for path in run_folders(runs) if path.parent != _SHIPPED]
    if not writable:
        raise InputError(
            "That recording comes with listbias. Name a folder to write in with --out."
        )
    return writable[0]
