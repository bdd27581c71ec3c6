"""Mutual information against temperature, as in the paper's Figures 9 and 21."""

import polars as pl
from scipy import special

from listbias.analysis.stats.significance import holm
from listbias.records import CELL, sort_keys

SERIES = [name for name in CELL if name not in ("temperature", "length")]
TREND_MEASURES = ["mutual_information", "mi_null", "mi_corrected"]


def points(information: pl.DataFrame) -> pl.DataFrame:
    """The mean and SD over objects and lengths, at each numeric temperature."""
    # Mutual information changes with length, so a length that some temperatures lack would
    # pass for a trend. Keep the lengths that have the most temperatures in common.
    temperature, reach = pl.col("temperature"), pl.col("reach")
    rows = information.drop_nulls("temperature")
    rows = rows.with_columns(reach=temperature.n_unique().over(*SERIES, "length"))
    widest = pl.col("length").filter(reach == reach.max()).min().over(SERIES)
    grid = temperature.unique().sort().cast(pl.String).str.join().over(*SERIES, "length")
    rows = rows.with_columns(grid=grid, model_length=widest)
    wanted = pl.col("grid").filter(pl.col("length") == pl.col("model_length")).first().over(SERIES)
    value = pl.col("value").sort()
    return (
        rows.filter(pl.col("grid") == wanted)
        .unpivot(
            TREND_MEASURES, index=[*SERIES, "temperature", "simulated"], variable_name="measure"
        )
        .group_by(*SERIES, "temperature", "measure")
        .agg(pl.col("simulated").any(), mean=value.mean(), sd=value.std(), count=pl.len())
        .sort(*sort_keys(SERIES), "temperature", "measure")
    )


def lines(points: pl.DataFrame) -> pl.DataFrame:
    """Least squares through the means."""
    x, y, slope = pl.col("temperature"), pl.col("mean"), pl.col("slope")
    xx, yy, xy = (((a - a.mean()) * (b - b.mean())).sum() for a, b in ((x, x), (y, y), (x, y)))
    freedom = pl.len().cast(pl.Float64) - 2
    judged = (freedom > 0) & (yy > 1e-24)
    fits = (
        points.group_by(*SERIES, "measure", maintain_order=True)
        .agg(
            pl.col("simulated").any(),
            temperatures=pl.len(),
            slope=xy / xx,
            intercept=y.mean() - xy / xx * x.mean(),
            r_squared=pl.when(judged).then((xy**2 / (xx * yy)).clip(0, 1)),
            se=pl.when(judged).then(((yy - xy**2 / xx).clip(0) / freedom / xx).sqrt()),
        )
        .filter(pl.col("temperatures") > 1)
    )
    left = fits["temperatures"].to_numpy() - 2.0
    reach = pl.col("se") * pl.Series(special.stdtrit(left, 0.975), nan_to_null=True)
    t = (fits["slope"] / fits["se"]).abs().to_numpy()
    p = pl.Series(2 * special.stdtr(left, -t), nan_to_null=True)
    return holm(fits.with_columns(slope_low=slope - reach, slope_high=slope + reach, p=p), "p")
