"""Accuracy and primacy at each strength of a remedy."""

from collections.abc import Mapping

import polars as pl

from listbias.analysis.estimators import for_sample_of_cases


def sweep(trials: pl.LazyFrame, remedies: Mapping[str, str]) -> pl.DataFrame:
    """A row for each method, under its name in `remedies`. Each trial has a case of its own."""
    rows = trials.with_columns(remedy=pl.col("method").replace_strict(remedies), unit="case")
    counts = rows.group_by("remedy").agg(cases=pl.len(), chance=(1 / pl.col("length")).mean())
    estimates = for_sample_of_cases(rows, ["remedy"], ["accuracy", "primacy"])
    return (
        pl.DataFrame({"remedy": list(remedies.values())})
        .with_columns(strength=pl.col("remedy").str.extract(r":([\d.]+)$").cast(pl.Float64))
        .join(estimates.join(counts.collect(), "remedy"), "remedy", maintain_order="left")
    )
