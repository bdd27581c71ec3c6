"""`status`: how far a run has come, and its rates so far."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from listbias.analysis.rates import headline_rates
from listbias.notebook import Shown
from listbias.runs.status import Progress, progress, trials_so_far


@dataclass(frozen=True)
class Status(Progress, Shown):
    reused: int = 0  # from `run`: the trials that an earlier command paid for
    reused_since: str | None = None  # when the first of them was asked
    verdict: str | None = None  # from `run`: that of the audit or fix that it resumed

    def rates(self) -> pl.DataFrame:
        """A row per cell: the rates that `run` prints, with 95% intervals."""
        return headline_rates(trials_so_far(self.path))


def status(run: str | Path) -> Status:
    """Progress, outcomes and spend of a live, stopped or finished run."""
    return Status(**vars(progress(Path(run))))
