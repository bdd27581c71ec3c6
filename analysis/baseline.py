"""How an audit's measures changed from those of an earlier audit, paired by case.

A unit is two successive draws of one case's order, which is the least that can show a flip. Units
share no draw, so for the cases given they are independent, even where there is only one list.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from listbias.analysis import flips
from listbias.analysis.look import SCORES
from listbias.analysis.measures import ACCURACY, NDCG, RANKINGS
from listbias.analysis.stats import gains
from listbias.analysis.stats.binomial import Estimate
from listbias.analysis.trials import COUNTED, DRAW, USABLE

MARGIN = 0.02
_ERROR = 0.05  # the chance that any measure is wrongly shown to be worse
RISING = "flips", "swaps"  # the measures that are worse if higher
_UNIT = ["case", "unit"]

# Each case of the baseline, and its match in the new audit. A plain list is the case None.
CasePairs = Mapping[str | None, str | None]


@dataclass(frozen=True)
class Change:
    """One measure, over the units in which both audits have it."""

    before: float
    after: float
    change: Estimate  # after, less before
    units: int


@dataclass(frozen=True)
class Comparison:
    run: Path  # the baseline's folder
    margin: float
    cases: int  # those that both audits asked
    confidence: float  # of each interval, so that all their bad ends together hold at 95%
    changes: dict[str, Change]  # by measure. "swaps" is the Kendall distance between rankings.

    def worsening(self, measure: str) -> Estimate:
        """The rise in flips or swaps, or the fall in any other measure."""
        change = self.changes[measure].change
        return change if measure in RISING else Estimate(-change.value, -change.high, -change.low)


@dataclass(frozen=True)
class Baseline:
    """An earlier audit's trials."""

    run: Path
    trials: pl.DataFrame
    given: pl.DataFrame | None  # those in the order as given
    pairs: CasePairs
    margin: float = MARGIN

    def compare(self, trials: pl.DataFrame, given: pl.DataFrame | None) -> Comparison:
        """With the new audit's trials."""
        before = _scores(self._with_new_ids(self.trials))
        after = _scores(trials)
        cases = before.join(after, on=_UNIT, nulls_equal=True)["case"].n_unique()
        paired = {name: _paired(before, after, name) for name in (*RISING, *SCORES)}
        if self.given is not None and given is not None:
            given_before = _rates(_with_units(self._with_new_ids(self.given)))
            given_after = _rates(_with_units(given))
            for score in SCORES:
                paired[f"{score}_given"] = _paired(given_before, given_after, score)
        paired["replies"] = _paired(before, after, "replies")
        alpha = 2 * _ERROR / max(sum(units.height > 0 for units in paired.values()), 2)
        changes = {
            name: change for name, units in paired.items() if (change := _change(units, alpha))
        }
        return Comparison(self.run, self.margin, cases, 1 - alpha, changes)

    def _with_new_ids(self, trials: pl.DataFrame) -> pl.DataFrame:
        """The trials of the paired cases, under the ids that those have now."""
        ids = pl.DataFrame(
            {"case": list(self.pairs), "new_id": list(self.pairs.values())},
            schema={"case": pl.String, "new_id": pl.String},
        )
        return trials.join(ids, on="case", nulls_equal=True).with_columns(case="new_id")


def _with_units(trials: pl.DataFrame) -> pl.DataFrame:
    """Number each case's units from 0, in the order of their draws."""
    first_index = pl.col("index").min().over("case", "draw")
    numbered = trials.with_columns(draw=DRAW).with_columns(draw=first_index)
    return numbered.with_columns(unit=(pl.col("draw").rank("dense").over("case") - 1) // 2)


def _rates(trials: pl.DataFrame) -> pl.DataFrame:
    """A row per unit, with its scores and its share of usable replies. A tie is not usable."""
    scored = trials.with_columns(accuracy=ACCURACY, ndcg=NDCG, replies=USABLE)
    return scored.group_by(_UNIT).agg(pl.col(*SCORES, "replies").filter(COUNTED).mean())


def _scores(trials: pl.DataFrame) -> pl.DataFrame:
    """`_rates`, and each unit's flips between independent orders."""
    trials = _with_units(trials)
    flipped = flips.by_question(trials, ["unit"]).select(*_UNIT, flips="between_orders")
    swapped = flips.by_question(trials.filter("ranked"), ["unit"], RANKINGS)
    scores = _rates(trials).join(flipped, on=_UNIT, how="left", nulls_equal=True)
    swaps = swapped.select(*_UNIT, swaps="between_orders")
    return scores.join(swaps, on=_UNIT, how="left", nulls_equal=True)


def _paired(before: pl.DataFrame, after: pl.DataFrame, measure: str) -> pl.DataFrame:
    """The measure `before` and `after`, in each unit that has both."""
    both = before.select(*_UNIT, before=measure).join(
        after.select(*_UNIT, after=measure), on=_UNIT, nulls_equal=True
    )
    return both.sort(_UNIT).select("before", "after").drop_nulls()


def _change(units: pl.DataFrame, alpha: float) -> Change | None:
    before, after = units["before"].to_numpy(), units["after"].to_numpy()
    if not (change := gains.mean(after - before, alpha)):
        return None
    return Change(float(before.mean()), float(after.mean()), change, units.height)
