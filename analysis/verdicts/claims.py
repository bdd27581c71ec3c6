"""The verdict on each claim of bias: in each cell, in each series of cells, and in the whole run.

Only a Holm-adjusted p-value finds a bias. Without one, the size that is ruled out tells a small
bias from a sample too small to show a large one.
"""

from dataclasses import dataclass, replace

import polars as pl

from listbias.analysis.stats.trend import SERIES
from listbias.analysis.verdicts import ALPHA, Verdict
from listbias.records import CELL

_FEWEST_UNITS = 30
# The most of a cell's picks that its unreadable replies could hold.
UNREADABLE = (pl.col("n_unreadable") / (pl.col("n_unreadable") + pl.col("usable"))).fill_nan(0)
_RANDOMISED = pl.col("randomised").fill_null(False)


@dataclass(frozen=True)
class Claim:
    """Its `p`, `value`, `low`, `high` and `chance` name columns of the summary."""

    name: str
    p: str
    value: str
    low: str
    high: str
    chance: str
    tolerance: float  # with more noise than this, a sample could hide a bias that matters
    pooled_tests: tuple[str, ...]  # its rows of the `pooled` table; the first gives its size
    is_rate: bool = False  # and not a distance, whose chance level is its noise
    two_sided: bool = False  # a value below chance is a bias too
    of_every_run: bool = True  # else it has rows only where some cell could be tested
    also_needs: str | None = None  # another rate, whose test must find a bias too

    @property
    def p_value(self) -> pl.Expr:
        if not self.also_needs:
            return pl.col(self.p)
        other = pl.col(f"{self.also_needs}_p_holm")
        return pl.when(other.is_not_null()).then(pl.max_horizontal(self.p, other))

    @property
    def excess(self) -> pl.Expr:
        excess = pl.col(self.value) - pl.col(self.chance)
        return excess.abs() if self.two_sided else excess

    def noise(self, low: str, high: str, chance: str) -> pl.Expr:
        """About the least excess that the sample could show."""
        above, below = pl.col(high) - pl.col(chance), pl.col(chance) - pl.col(low)
        if self.two_sided:
            return pl.max_horizontal(above, below)
        return above if self.is_rate else pl.col(chance)


def _distance_claim(name: str, *more_tests: str) -> Claim:
    tv = f"{name}_tv"
    columns = f"{name}_p_holm", tv, f"{tv}_low", f"{tv}_high", f"{tv}_null"
    return Claim(name, *columns, tolerance=0.05, pooled_tests=(name, *more_tests))


_ALL = [
    # A model that only lists its fair picks in order beats chance too, so the picked set must.
    Claim(
        "primacy",
        p="primacy_p_holm",
        value="primacy_usable",
        low="primacy_usable_low",
        high="primacy_usable_high",
        chance="primacy_chance",
        tolerance=0.1,
        pooled_tests=("primacy", "first_k"),
        is_rate=True,
        also_needs="first_k",
    ),
    _distance_claim("position", "mean_position"),
    _distance_claim("object"),
    replace(_distance_claim("label"), of_every_run=False),
    Claim(
        "interaction",
        p="mi_p_holm",
        value="mutual_information",
        low="mi_low",
        high="mi_high",
        chance="mi_null",
        tolerance=0.15,
        pooled_tests=("interaction",),
    ),
    Claim(
        "depth",
        p="depth_p_holm",
        value="depth_gap",
        low="depth_gap_low",
        high="depth_gap_high",
        chance="depth_gap_null",
        tolerance=0.15,
        pooled_tests=(),
        is_rate=True,
        of_every_run=False,
    ),
    Claim(
        "order_tau",
        p="order_tau_p_holm",
        value="order_tau",
        low="order_tau_low",
        high="order_tau_high",
        chance="order_tau_null",
        tolerance=0.15,
        pooled_tests=(),
        two_sided=True,
        of_every_run=False,
    ),
]
CLAIMS = {claim.name: claim for claim in _ALL}


def rows(summary: pl.DataFrame, pooled: pl.DataFrame, claim: Claim) -> list[pl.DataFrame]:
    """The claim's rows of the `verdicts` table. It has none where it was not tested: with no
    labels, say, or for objects where an item is correct.
    """
    cells = summary.filter(claim.p_value.is_not_null() | (pl.col("usable") == 0))
    if cells.is_empty() or not (claim.of_every_run or cells[claim.p].count()):
        return []
    tests = pooled.filter(pl.col("claim").is_in(claim.pooled_tests))
    # Single cells and pooled ones are two chances of a false alarm, so each gets half.
    level = ALPHA / 2 if tests.filter(_RANDOMISED).height else ALPHA
    in_cells, in_series = _in_cells(cells, claim), _in_series(tests, claim, level)
    parts = [in_cells, in_series.drop("cells")]
    if summary.height > 1:
        parts.append(whole_run(cells, overall(in_cells, in_series, level)))
    return [part.with_columns(claim=pl.lit(claim.name)) for part in parts]


def whole_run(cells: pl.DataFrame, verdict: Verdict) -> pl.DataFrame:
    return cells.select(pl.col("simulated").any(), verdict=pl.lit(verdict))


def _in_cells(cells: pl.DataFrame, claim: Claim) -> pl.DataFrame:
    p = claim.p_value
    noisy = claim.noise(claim.low, claim.high, claim.chance) > claim.tolerance
    if other := claim.also_needs:
        ends = f"{other}_usable_low", f"{other}_usable_high", f"{other}_chance"
        noisy &= claim.noise(*ends) > claim.tolerance
    verdict = (
        pl.when(p.is_not_null(), ~_RANDOMISED)
        .then(pl.lit("cannot be told"))
        .when(p < ALPHA, claim.excess > 0)
        .then(pl.lit("found"))
        .when(p.is_not_null(), ~noisy, pl.col("units") >= _FEWEST_UNITS)
        .then(pl.lit("not found"))
        .otherwise(pl.lit("too few trials"))
    )
    sizes = {name: getattr(claim, name) for name in ("value", "low", "high", "chance")}
    return cells.select(*CELL, "simulated", verdict=verdict, p_holm=p, **sizes)


def _in_series(tests: pl.DataFrame, claim: Claim, level: float) -> pl.DataFrame:
    """Over the temperatures and lengths of a series. Any test will do, unless it `also_needs`."""
    p = pl.col("p_holm")
    deciding, noise = p.min(), claim.noise("low", "high", "null")
    if claim.also_needs:
        deciding, noise = p.max(), noise.min()
    verdict = (
        pl.when(~_RANDOMISED)
        .then(pl.lit("cannot be told"))
        .when(p < level)
        .then(pl.lit("found"))
        .when(pl.col("noise") <= claim.tolerance)
        .then(pl.lit("not found"))
        .otherwise(pl.lit("too few trials"))
    )
    return (
        tests.with_columns(deciding.over(SERIES), noise=noise.over(SERIES))
        .filter(pl.col("claim").is_in(claim.pooled_tests[:1]))
        .select(
            *SERIES, "simulated", "cells", "value", "low", "high", p, verdict=verdict, chance="null"
        )
    )


def overall(cells: pl.DataFrame, series: pl.DataFrame, level: float) -> Verdict:
    found, absent, unclear, untold = (
        cells.filter(verdict=verdict)
        for verdict in ("found", "not found", "too few trials", "cannot be told")
    )
    series = series.filter(pl.col("verdict") != "cannot be told")
    if (found["p_holm"] < level).any() or "found" in series["verdict"]:
        return "found"
    if found.height:  # a weak sign, which pooling does not confirm
        return "too few trials"
    if untold.height > absent.height + unclear.height:
        return "cannot be told"
    covered = series["cells"].sum() == absent.height + unclear.height
    ruled_out = covered and (series["verdict"] == "not found").all()
    return "not found" if ruled_out or absent.height >= max(unclear.height, 1) else "too few trials"


def written_in_order(cells: pl.DataFrame) -> pl.DataFrame:
    """The cells whose primacy comes only from writing fair picks in the list's order."""
    both_shown = pl.max_horizontal("primacy_p_holm", "as_listed_p_holm") < ALPHA
    return cells.filter(both_shown, pl.col("first_k_usable_low") <= pl.col("first_k_chance"))


def fragile(cells: pl.DataFrame, claim: Claim, verdict: Verdict) -> bool:
    """Whether the unreadable replies could change the verdict. `cells` have their `verdict`.

    Such a reply may hold a good answer, and so move a share of the picks by its own share.
    """
    if claim.name == "interaction":  # its size is in nats, and no share of the picks
        return False
    lost, found = UNREADABLE, cells.filter(verdict="found")
    if verdict == "found" and found.height:
        return bool(found.select((lost >= claim.excess * (1 - lost)).all()).item())
    noise = (
        claim.noise(claim.low, claim.high, claim.chance).clip(0.01, claim.tolerance).fill_null(0)
    )
    return bool(cells.select((lost > noise).any()).item())
