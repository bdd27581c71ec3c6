"""A method's decisions in the order as given: how sure each one was, and whether it was right."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from listbias.analysis.measures import ACCURACY
from listbias.analysis.stats import confidence as stats
from listbias.analysis.stats.cells import Floats
from listbias.analysis.trials import ANSWERED, COUNTED, SELECT, USABLE

# A ranking of a graded list that lacks every relevant item cannot have a right first place.
_RIGHT = pl.coalesce(ACCURACY, pl.when("ranked", pl.col("relevances").is_not_null()).then(0))


@dataclass(frozen=True)
class Decisions:
    """Those of one method on one slice, in the cases that have right answers."""

    rows: pl.DataFrame  # of the usable ones
    cases: int  # with or without a usable answer

    @classmethod
    def of(cls, given: pl.DataFrame, method: str, one_a_case: bool = False) -> "Decisions":
        rows = (
            given.filter(COUNTED, ANSWERED, method=method)
            .with_columns(right=_RIGHT > 0, rivals=pl.col("length") - SELECT)
            .drop_nulls("right")
            .sort("case", "index")
        )
        if one_a_case:
            rows = rows.unique("case", keep="first", maintain_order=True)
        rows = rows.with_columns(weight=1 / pl.len().over("case"))
        columns = "case", "sureness", "rivals", "right", "weight"
        return cls(rows.filter(USABLE).select(columns), rows["case"].n_unique())

    @property
    def scored(self) -> pl.DataFrame:
        return self.rows.drop_nulls("sureness")

    @property
    def accuracy(self) -> float:
        """Of the usable ones, with half a right and half a wrong case added."""
        weights = self.rows["weight"].to_numpy()
        return float((weights @ self.rows["right"].to_numpy() + 0.5) / (weights.sum() + 1))

    def calibration(self) -> stats.Calibration | None:
        """None for a method that has no scores."""
        if self.scored.is_empty():
            return None
        return stats.fit(*self.scored["sureness", "rivals", "right", "weight"].to_numpy().T)

    def confidence(self, calibration: stats.Calibration | None) -> Floats:
        """A decision that has none counts as 0, so it is kept only if all are."""
        if not calibration:
            return np.zeros(self.rows.height)
        columns = self.rows["sureness", "rivals"].to_numpy().T
        return np.nan_to_num(calibration.confidence(*columns))

    def forecast(self) -> Floats:
        """The chances of being right that these decisions predict for others, one for each case."""
        if not (calibration := self.calibration()):
            return np.full(max(self.rows["case"].n_unique(), 1), self.accuracy)
        return self.confidence(calibration).compress(self.rows["case"].is_first_distinct())


@dataclass(frozen=True)
class ConfidenceCheck:
    """The calibration of the tuning slice, on the checking slice. Lower errors are better."""

    cases: int
    calibration_error: float
    calibration_error_raw: float  # of the sureness as it is
    calibration_error_constant: float  # of giving each decision the tuning slice's accuracy
    brier: float
    brier_raw: float
    brier_constant: float


def check(tuning: Decisions, checking: Decisions) -> ConfidenceCheck | None:
    """None for a method that has no scores."""
    if not (calibration := tuning.calibration()) or checking.scored.is_empty():
        return None
    columns = checking.scored["sureness", "rivals", "right", "weight"]
    sureness, rivals, right, weights = columns.to_numpy().T
    stated: list[Floats | float] = [
        calibration.confidence(sureness, rivals),
        sureness,
        tuning.accuracy,
    ]
    return ConfidenceCheck(
        checking.scored["case"].n_unique(),
        *(stats.calibration_error(one, right, weights) for one in stated),
        *(stats.brier_score(one, right, weights) for one in stated),
    )
