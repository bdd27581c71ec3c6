"""One look at an audit's trials: the measures that can be gated, for the cases given."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from listbias.analysis import flips, position
from listbias.analysis.estimators import agreement_for_cases_given, for_cases_given, reported
from listbias.analysis.flips import Lapses
from listbias.analysis.measures import MEASURES
from listbias.analysis.stats import gate
from listbias.analysis.stats.binomial import ERROR, Estimate, Observed
from listbias.analysis.trials import TIED, USABLE

SCORES = "accuracy", "ndcg"  # these are measured in the order as given too
AMONG_USABLE = {"flips", "kendall_tau"}  # the gates that compare pairs of usable replies


@dataclass(frozen=True)
class Look:
    trials: pl.DataFrame
    limits: dict[str, float]  # of the gates, by measure
    error: float  # this look's part of the error of each end of a gated interval
    given: pl.DataFrame | None = None  # the trials in the order as given, if there are any

    @property
    def aim(self) -> str:
        """The measure that an audit with no gate makes precise."""
        if self.trials["any_count"].any():
            return "flips"
        return "kendall_tau" if self.trials["ranked"].any() else "position_tv"

    @cached_property
    def questions(self) -> pl.DataFrame:
        return flips.by_question(self.trials)

    @cached_property
    def unevenness(self) -> position.Unevenness:
        return position.Unevenness.of(self.trials, self.questions)

    @cached_property
    def observed(self) -> dict[str, Observed]:
        """The rates on which verdicts rest, where the trials show them. Each runs from 0 to 1."""
        # A tie is neither a good reply nor a bad one.
        replies = self.trials.filter("independent", ~TIED)
        usable = replies.select(USABLE.mean()).item()
        given = {} if self.given is None else for_cases_given(self.given, SCORES)
        rates = {
            "flips": self.unevenness.flips,
            **for_cases_given(self.trials, [*SCORES, "order_tau"]),
            **{f"{name}_given": rate for name, rate in given.items()},
            "kendall_tau": agreement_for_cases_given(self.trials, "kendall_tau"),
            "replies": Observed(usable, replies.height) if replies.height else None,
        }
        return {name: rate for name, rate in rates.items() if rate}

    def estimate(self, measure: str) -> Estimate | None:
        """Position TV and the gated rates allow for the audit's stopping early."""
        if measure == "position_tv":
            return self._position_tv
        gated = measure.removesuffix("_given") in self.limits
        observed = self.observed.get(measure)
        if not observed:
            return None
        estimate = gate.rate(observed, self.error if gated else ERROR)
        return reported(measure, estimate) if measure in MEASURES else estimate

    @cached_property
    def _position_tv(self) -> Estimate | None:
        return self.unevenness.position_tv(self.error)

    @cached_property
    def position_tv_by_length(self) -> dict[int, Estimate]:
        """Where lists differ in length. The intervals hold all at once."""
        lengths = self.trials.sort("length").partition_by("length", as_dict=True)
        if len(lengths) < 2:
            return {}
        estimates = {
            length: position.Unevenness.of(rows).position_tv(ERROR / len(lengths))
            for (length,), rows in lengths.items()
        }
        return {length: estimate for length, estimate in estimates.items() if estimate}

    @cached_property
    def case_tv_low(self) -> float:
        return position.lower_limit_within_cases(self.trials, self.error if self.limits else ERROR)

    @cached_property
    def lapses(self) -> Lapses | None:
        gated = AMONG_USABLE & self.limits.keys()
        return flips.lapses(self.trials, self.error if gated else ERROR)
