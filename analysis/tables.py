"""Trials become tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl


@dataclass(frozen=True)
class Tables:
    """Every table has all of its columns even when it has no rows, and each has `simulated`.

    CELL is model, method, temperature, pool, length, select; rows are sorted by it, a null
    temperature last. `x±` stands for x, x_low, x_high (95%); `p†` for p, p_holm (adjusted over
    the table). What cannot be estimated is null. Objects come in natural order (2 before 10).
    """

    # A row per cell, even one with no usable trial: CELL,
    # trials, answered, usable, units (independent cases, blocks or trials among the usable),
    # n_error, n_refused, n_truncated, n_unreadable, n_wrong_count, n_invented, n_duplicate, n_ok,
    # primacy±, primacy_chance, primacy_p†, correspondence±, correct_count±,
    # first_k±, recency± (first and last k in any order), first_k_chance (of either),
    # guard_passed±, faithful±, accuracy±, consistency±, repeatability± (same order twice),
    # position_tv, position_tv_null, position_p†, neutrality,
    # object_tv, object_tv_null, object_p† (null given `correct`),
    # mutual_information, mi_null, mi_corrected, mi_p†,
    # as_listed±, as_listed_p†, sorted±, sorted_p†, order_chance (output order; null at k = 1),
    # randomised (false: the lists' orders are not random; null: cannot tell), randomised_p†,
    # enforced (names of the rates that the decoder guarantees)
    summary: pl.DataFrame
    # CELL, position (from 1), shown, picked, probability, se, low, high, chance (k/n),
    # scaled (probability / k; divide se, low, high and chance by `select` to go with it),
    # primacy_part (the addend of `probability` from primacy trials, so at most `probability`)
    positions: pl.DataFrame
    # CELL, object, then as `positions`
    objects: pl.DataFrame
    # CELL, object, position, then as `positions`; only the pairs that were shown
    joint: pl.DataFrame
    # CELL, group, then as `positions`; rows only where the pool gives groups
    groups: pl.DataFrame
    # CELL, object, picked, mutual_information (its addend of the cell's), mi_null, mi_null_sd,
    # mi_corrected
    information: pl.DataFrame
    # The mean and SD of `information` over objects and lengths, at each numeric temperature:
    # model, method, pool, select, temperature, measure ("mutual_information", "mi_null" or
    # "mi_corrected"), mean, sd, count
    trend_points: pl.DataFrame
    # The line through those means, given two temperatures or more: model, method, pool, select,
    # measure, temperatures (how many), intercept, slope±, r_squared (null below three), p†
    trend: pl.DataFrame
    # between ("method" or "model"), baseline, other (their names, in alphabetical order),
    # CELL (null in the column compared; if `pooled`, null in temperature, pool, length and select
    # too), pooled (over the pair's common cells, given two or more), cells, paired,
    # measure ("primacy", "first_k", "correspondence", "correct_count" or "accuracy"),
    # baseline_trials, other_trials, baseline_rate, other_rate,
    # difference± (other - baseline), reduction± (1 - other / baseline), p†,
    # enforced (true: a decoder guarantees this measure on either side)
    contrasts: pl.DataFrame
    # Plackett-Luce effects on log weight, centred within each term: CELL,
    # term ("position", "object" or "correct"), object, position, position_end (equal to position,
    # but lists of over 50 have bands), effect, se, low, high,
    # separated (never or always picked: the interval's open end is null)
    choice: pl.DataFrame
    # CELL, first, second (objects), shown (together), picked (together), expected (by the choice
    # model), lift (picked / expected), p†; no rows at k = 1
    pairs: pl.DataFrame
    # CELL, position (of the correct item), trials, accuracy, low, high
    accuracy: pl.DataFrame


def load(runs: Sequence[Path]) -> pl.DataFrame:
    raise NotImplementedError


def compute(
    trials: pl.DataFrame | pl.LazyFrame, *, seed: int = 0, replicates: int = 3000
) -> Tables:
    raise NotImplementedError


def analyze(
    runs: Sequence[Path], out: Path | None = None, *, seed: int = 0, replicates: int = 3000
) -> Tables:
    raise NotImplementedError
