"""Mutual information against temperature, as in the paper's Figures 9 and 21.

Only lengths that were run at the same temperatures count, so a gap in the grid makes no trend. The
slope's interval, R² and the p-value need three temperatures.
"""

import polars as pl
from scipy import special

from listbias.analysis.stats.significance import holm
from listbias.records import CELL, sort_keys

SERIES = [name for name in CELL if name not in ("temperature", "length")]
TREND_MEASURES = ["mutual_information", "mi_null", "mi_corrected"]


def points(information: pl.DataFrame) -> pl.DataFrame:
    """The `trend_points` table: the mean and SD over objects and lengths, at each temperature."""
    # Mutual information changes with length, so a length that some temperatures lack would
    # pass for a trend. Keep the lengths that have the most temperatures in common.
    temperature = pl.col("temperature")
    temperature_count = pl.col("temperature_count")
    rows = information.drop_nulls("temperature")
    rows = rows.with_columns(temperature_count=temperature.n_unique().over(*SERIES, "length"))
    best_covered_length = (
        pl.col("length").filter(temperature_count == temperature_count.max()).min().over(SERIES)
    )
    grid = temperature.unique().sort().cast(pl.String).str.join().over(*SERIES, "length")
    rows = rows.with_columns(grid=grid, reference_length=best_covered_length)
    reference_grid = (
        pl.col("grid").filter(pl.col("length") == pl.col("reference_length")).first().over(SERIES)
    )
    value = pl.col("value").sort()
    return (
        rows.filter(pl.col("grid") == reference_grid)
        .unpivot(
            TREND_MEASURES, index=[*SERIES, "temperature", "simulated"], variable_name="measure"
        )
        .group_by(*SERIES, "temperature", "measure")
        .agg(pl.col("simulated").any(), mean=value.mean(), sd=value.std(), count=pl.len())
        .sort(*sort_keys(SERIES), "temperature", "measure")
    )


def lines(points: pl.DataFrame) -> pl.DataFrame:
    """The `trend` table: the least-squares line through each series of means."""
    x, y, slope = pl.col("temperature"), pl.col("mean"), pl.col("slope")
    xx, yy, xy = (((a - a.mean()) * (b - b.mean())).sum() for a, b in ((x, x), (y, y), (x, y)))
    freedom = pl.len().cast(pl.Float64) - 2
    testable = (freedom > 0) & (yy > 1e-24)
    fits = (
        points.group_by(*SERIES, "measure", maintain_order=True)
        .agg(
            pl.col("simulated").any(),
            temperatures=pl.len(),
            slope=xy / xx,
            intercept=y.mean() - xy / xx * x.mean(),
            r_squared=pl.when(testable).then((xy**2 / (xx * yy)).clip(0, 1)),
            se=pl.when(testable).then(((yy - xy**2 / xx).clip(0) / freedom / xx).sqrt()),
        )
        .filter(pl.col("temperatures") > 1)
    )
    residual_freedom = fits["temperatures"].to_numpy() - 2.0
    half_width = pl.col("se") * pl.Series(
        special.stdtrit(residual_freedom, 0.975), nan_to_null=True
    )
    t = (fits["slope"] / fits["se"]).abs().to_numpy()
    p = pl.Series(2 * special.stdtr(residual_freedom, -t), nan_to_null=True)
    return holm(
        fits.with_columns(slope_low=slope - half_width, slope_high=slope + half_width, p=p), "p"
    )
