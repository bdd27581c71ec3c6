"""`analyze` and `report`: from run folders to tables, figures and a page."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from listbias.errors import InputError
from listbias.runs import store
from listbias.workflows.status import Status

if TYPE_CHECKING:
    from listbias.analysis.tables import Tables

Runs = str | Path | Status | Sequence[str | Path | Status]


def analyze(
    runs: Runs, out: str | Path | None = None, *, seed: int = 0, replicates: int = 3000
) -> "Tables":
    """Compute every table of one run or several, and write them to `RUN/analysis/`."""
    from listbias.analysis import tables

    with _opened(runs) as (first, folders):
        return tables.analyze(
            folders, Path(out or first / "analysis"), seed=seed, replicates=replicates
        )


def report(
    runs: Runs, out: str | Path | None = None, *, seed: int = 0, replicates: int = 3000
) -> Path:
    """Write the tables, `RUN/figures/` and `RUN/report.html`. Returns the page's path."""
    from listbias.analysis.report import page

    with _opened(runs) as (first, folders):
        return page.report(folders, Path(out or first), seed=seed, replicates=replicates)


@contextmanager
def _opened(runs: Runs) -> Iterator[tuple[Path, list[Path]]]:
    several = [runs] if isinstance(runs, str | Path | Status) else runs
    paths = [run.path if isinstance(run, Status) else Path(run) for run in several]
    if not paths:
        raise InputError("No run was given. Name one run folder or more.")
    with ExitStack() as stack:
        yield paths[0], [stack.enter_context(store.snapshot(path)) for path in paths]
