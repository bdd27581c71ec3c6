"""Accuracy by the right item's depth, from 0 (first) to 1 (last), in bands of positions."""

import numpy as np
import polars as pl

from listbias.analysis import accuracy
from listbias.analysis.columns import conform
from listbias.analysis.intervals import estimate
from listbias.analysis.measures import ACCURACY_CHANCE
from listbias.analysis.stats.cells import seeded_rng
from listbias.analysis.stats.claim_tests import Columns
from listbias.analysis.stats.depth_gap import gap_limits, gap_test
from listbias.analysis.stats.significance import holm
from listbias.analysis.trials import SELECT
from listbias.records import CELL, DEFAULTS, sort_keys

MOST_BANDS = 5
_GAP = ["depth_gap", "depth_gap_low", "depth_gap_high", "depth_gap_null", "depth_p"]
_length, _position = pl.col("length"), pl.col("position")


def _scored(trials: pl.DataFrame) -> pl.LazyFrame:
    """The trials that have one right item, which can move, and can be missed."""
    return accuracy.with_position(trials.lazy().filter(_length > SELECT))


def by_depth(trials: pl.DataFrame) -> pl.DataFrame:
    """The table `depth`: a row per cell and band. Trials have a `unit`."""
    by = [*CELL, "position", "position_end"]
    first, last = accuracy.band_of(_position, MOST_BANDS)
    rows = (
        _scored(trials)
        .select(
            *CELL,
            "unit",
            "simulated",
            "score",
            position=first,
            position_end=last,
            chance=ACCURACY_CHANCE,
        )
        .collect()
    )
    counts = rows.group_by(by).agg(pl.col("simulated").any(), pl.first("chance"), trials=pl.len())
    middle = (_position + pl.col("position_end")) / 2
    return (
        estimate(rows.lazy(), by, {"accuracy": pl.col("score")})
        .rename({"accuracy_low": "low", "accuracy_high": "high"})
        .join(counts, on=by, nulls_equal=True)
        .with_columns(depth=(middle - 1) / (_length - 1))
        .sort(sort_keys(by), nulls_last=True)
    )


def gaps(trials: pl.DataFrame, bands: pl.DataFrame, seed: int, draws: int) -> pl.DataFrame:
    """The summary's columns on the claim `depth`. `bands` is `by_depth` of the trials."""
    scored = (
        _scored(trials)
        .sort("index", "trial_id")
        .select(*CELL, "unit", "score", "position", "items", "pinned")
        .collect()
        .partition_by(CELL, as_dict=True)
    )
    rows = []
    for values, cell_bands in bands.group_by(CELL, maintain_order=True):
        if cell_bands.height > 1:
            cell = dict(zip(CELL, values, strict=True))
            named = [[*pair] for pair in cell.items() if pair not in DEFAULTS.items()]
            rng = seeded_rng(seed, [*named, "depth"])
            rows.append(cell | _gap_columns(scored[values], cell_bands, rng, draws))
    table = conform("summary", pl.DataFrame(rows, infer_schema_length=None))
    return holm(table.select(*CELL, *_GAP), "depth_p")


def _gap_columns(
    trials: pl.DataFrame, bands: pl.DataFrame, rng: np.random.Generator, draws: int
) -> Columns:
    length = trials["length"][0]
    free = np.ones((trials.height, length), bool)
    pinned = trials.with_row_index("row").filter(pl.col("pinned").list.len() > 0)
    for row, items, names in pinned.select("row", "items", "pinned").iter_rows():
        free[row] = [item not in names for item in items]
    layouts, layout_of = np.unique(free, axis=0, return_inverse=True)
    positions = pl.DataFrame({"position": range(1, length + 1), "length": length})
    first, _ = accuracy.band_of(_position, MOST_BANDS)
    band = positions.select(first.rle_id()).to_series().to_numpy()
    bands_by_layout = np.full(layouts.shape, -1)
    for row, is_free in zip(bands_by_layout, layouts, strict=True):
        row[: is_free.sum()] = band[is_free]
    ranks = layouts.cumsum(axis=1)[layout_of, trials["position"].to_numpy() - 1] - 1
    first_rows = trials.with_row_index("row").select(pl.first("row").over("unit").rank("dense"))
    units = first_rows.to_series().to_numpy().astype(int) - 1
    scores = trials["score"].to_numpy()
    test = gap_test(scores, ranks, layout_of, bands_by_layout, units, rng, draws)
    low, high = gap_limits(*bands.select("accuracy", "low", "high").to_numpy().T)
    return dict(zip(_GAP, (test.value, low, high, test.null, test.p), strict=True))
