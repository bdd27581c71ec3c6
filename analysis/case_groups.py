"""Accuracy and flips for each group of cases, and the gaps between the groups."""

from dataclasses import dataclass

import polars as pl

from listbias.analysis.remedies import SliceTrials
from listbias.analysis.verdicts import Verdict


@dataclass(frozen=True)
class CaseGroups:
    verdicts: dict[str, Verdict]


def compare(trials: pl.DataFrame, given: pl.DataFrame | None) -> CaseGroups | None:
    return None


def by_remedy(trials: SliceTrials, baseline: str) -> pl.DataFrame | None:
    return None
