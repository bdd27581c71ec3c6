"""The result of `fix`."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from listbias.analysis.confidence import ConfidenceCheck
from listbias.analysis.remedies import Ties
from listbias.analysis.report.screen import Screen
from listbias.analysis.verdicts.withholding import Withholding
from listbias.notebook import Shown
from listbias.records import Json, Traffic


@dataclass(frozen=True)
class Fix(Shown):
    remedy: str | None  # None: keep what you have
    reason: str  # the `headline`, and then the evidence for it
    tuning: pl.DataFrame  # a row for each remedy
    checking: pl.DataFrame | None  # the baseline and the winner, if there was one
    looks: list[Json]  # every look at the checking slice so far
    recommendation: Path  # give this to `select`
    figure: Path
    lengths: pl.DataFrame  # of the tuning slice: a row for each remedy and length of list
    margin: float
    cases_needed: int | None  # how many more would settle a gain that is in doubt
    skipped: dict[str, str]  # the remedies that could not run, and why
    reused: int  # the trials that an earlier command paid for
    reused_since: str | None  # when the first of them was asked
    inconclusive: bool  # no reply of the model was usable, so nothing was measured
    order: list[str] | None  # that of `reorder` where it wins; else the evenest of a plain list
    orders: list[list[str]] | None  # of a plain list: that order, or a set that is clearly evener
    evenness: pl.DataFrame | None  # of a plain list: object TV on fresh trials, by way of ordering
    ties: Ties | None  # of pairs: how often the two orders disagree
    traffic: Traffic | None  # the log, where the cases are recorded requests
    fallbacks: dict[str, float]  # the share of each remedy's tuning decisions that fell back
    case_groups: pl.DataFrame | None  # a row for each slice, remedy, measure and group of cases
    confidence: ConfidenceCheck | None  # where the remedy has scores, and cases answers
    withholding: Withholding | None  # with `max_error`: the threshold, and the share that is kept
    headline: str
    trials_needed: int | None  # of a plain list: how many would settle a gain that is in doubt
    needs_questions: bool  # it had only tools to go by, so its remedy only evens out the picks
    descriptions: dict[str, str]  # what each remedy does
    model: str
    method: str
    pool: str
    cases: tuple[int, int]  # in the tuning slice, and in the checking slice

    def screen(self) -> Screen:
        from listbias.analysis.report.fix_screen import screen  # which imports this module

        return screen(self)

    def details(self) -> str:
        """The text of `str`, with every table."""
        return self.screen().text(details=True)

    def __str__(self) -> str:
        return self.screen().text()
