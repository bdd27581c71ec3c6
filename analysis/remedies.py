"""What each remedy buys over the baseline, on the same lists, and what it costs."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import special

from listbias.analysis import cases
from listbias.analysis.metrics import HITS, USABLE
from listbias.analysis.tables import compute

Floats = NDArray[np.float64]
_REPLICATES = 2000
_BANDS = 12  # a longer list's places are pooled into five


@dataclass(frozen=True)
class Tally:
    """Counts of shape (..., bands of places). A first axis of units sums to a sample's counts."""

    placed: Floats  # trials whose correct item stood there
    right: Floats  # those that picked it
    picked: Floats
    due: Floats  # the picks that a fair chooser would make there

    def summed(self, weights: Floats) -> "Tally":
        return Tally(*(weights @ getattr(self, field.name) for field in fields(self)))

    def by_place(self) -> Floats:
        return _ratio(self.right, self.placed)

    def accuracy(self) -> Floats:
        return _ratio(self.right.sum(-1), self.placed.sum(-1))

    def worst(self) -> Floats:
        return np.asarray(np.fmin.reduce(self.by_place(), axis=-1))

    def spread(self) -> Floats:
        return np.asarray(np.fmax.reduce(self.by_place(), axis=-1) - self.worst())

    def bias(self) -> Floats:
        return _ratio(np.abs(self.picked - self.due).sum(-1), 2 * self.due.sum(-1))

    def evenness(self) -> Floats:
        return -self.bias()


def compare(
    trials: pl.DataFrame, baseline: str, alpha: float = 0.05, seed: int = 0
) -> pl.DataFrame:
    """A row per method. `gain` is the rise in accuracy at the worst place, or, where no case has
    a right answer, the fall in bias. Intervals are paired, and resample whole cases or blocks.
    """
    named = pl.when(pl.col("case").n_unique() > 1).then("c" + pl.col("case"))
    rows = trials.sort("method", "length", "index").with_columns(
        unit=pl.coalesce(named, pl.coalesce("block", "index").cast(pl.String))
    )
    units = rows["unit"].unique().sort().to_list()
    count, rng = len(units), np.random.default_rng(seed)
    draws = rng.multinomial(count, np.full(count, 1 / count), _REPLICATES).astype(float)
    weights = np.vstack([np.ones(count), draws])  # the sample itself, then its replicates
    # Student's t, and the bootstrap's missing degree of freedom: a slice may have few cases.
    freedom = max(count - 1, 1)
    reach = special.stdtrit(freedom, 1 - alpha / 2) * np.sqrt(count / freedom)
    groups = {str(key[0]): found for key, found in rows.group_by("method", maintain_order=True)}
    tallies = {name: _tally(found, units).summed(weights) for name, found in groups.items()}
    merit = Tally.worst if rows["correct"].is_not_null().any() else Tally.evenness

    def change(name: str, measure: Callable[[Tally], Floats], other: Floats) -> list[float]:
        values = measure(tallies[name]) - other
        known = values[1:][~np.isnan(values[1:])]
        margin = reach * known.std() if len(known) else np.nan
        return [values[0], values[0] - margin, values[0] + margin]

    labelled = rows.filter(pl.col("correct").is_not_null())
    chance = np.array(
        labelled.select((pl.col("select") / pl.col("length")).mean()).item() or np.nan
    )
    table = []
    for name, tally in tallies.items():
        row = {"method": name} | _plainly(groups[name])
        row |= {m.__name__: m(tally)[0] for m in (Tally.bias, Tally.worst, Tally.spread)}
        for column, measure, other in (
            ("accuracy", Tally.accuracy, np.array(0.0)),
            ("gain", merit, merit(tallies[baseline])),
            ("accuracy_change", Tally.accuracy, tallies[baseline].accuracy()),
            ("over_chance", Tally.accuracy, chance),
        ):
            names = column, f"{column}_low", f"{column}_high"
            row |= dict(zip(names, change(name, measure, other), strict=True))
        table.append(row)
    frame = pl.DataFrame(table, infer_schema_length=None).cast({pl.Null: pl.Float64}).fill_nan(None)
    twin = frame.filter(pl.col("method") == f"{baseline}+rerun")["gain"].abs().sum()
    return frame.with_columns(
        pl.col("accuracy_low", "accuracy_high").clip(0, 1),
        measured=((pl.col("gain_low") > 0) & (pl.col("gain") > twin)).fill_null(False),
    )


def sound() -> pl.Expr:
    """A measured gain that was not bought with accuracy, nor by doing no better than chance."""
    keeps = (pl.col("accuracy_change_high") >= 0) & (pl.col("over_chance_low") > 0)
    answers = pl.col("usable") >= 0.5
    return pl.col("measured") & answers & (keeps | pl.col("accuracy").is_null())


def winner(table: pl.DataFrame, candidates: list[str]) -> str | None:
    """The cheapest sound remedy within about a standard error of the best one."""
    fit = table.filter(sound(), pl.col("method").is_in(candidates)).sort("gain", descending=True)
    near = pl.col("gain") >= (pl.col("gain") - (pl.col("gain") - pl.col("gain_low")) / 2).first()
    ranked = fit.filter(near).sort(pl.col("calls").round(1), -pl.col("gain"), "tokens", "method")
    return ranked["method"][0] if ranked.height else None


def biased(trials: pl.DataFrame, baseline: str, seed: int = 0) -> bool:
    """Whether the baseline's two runs show a position bias, by the analysis' own test."""
    own = trials.filter(pl.col("method").is_in([baseline, f"{baseline}+rerun"]))
    return bool((compute(own, seed=seed).summary["position_p_holm"] < 0.05).any())


def _tally(rows: pl.DataFrame, units: list[str]) -> Tally:
    shortest = rows.select(pl.col("length").min()).item()
    bands = shortest if shortest <= _BANDS else 5
    places = (
        rows.with_columns(hit=HITS["accuracy"], usable=USABLE)
        .with_columns(place=pl.int_ranges(pl.col("length")))
        .explode("items", "place")
        .select(
            unit=pl.col("unit").replace_strict(units, range(len(units))),
            band=pl.col("place") * bands // pl.col("length"),
            placed=pl.col("items") == pl.col("correct"),
            right=(pl.col("items") == pl.col("correct")) & pl.col("hit"),
            picked=pl.col("usable") & pl.col("picks").list.contains(pl.col("items")),
            due=pl.col("usable") * pl.col("select") / pl.col("length"),
        )
    )
    counts = np.zeros((len(fields(Tally)), len(units), bands))
    where = places["unit"].to_numpy(), places["band"].to_numpy()
    for count, field in zip(counts, fields(Tally), strict=True):
        np.add.at(count, where, places[field.name].cast(pl.Float64).fill_null(0).to_numpy())
    return Tally(*counts)


def _plainly(rows: pl.DataFrame) -> dict[str, object]:
    """The figures that need no resampling. Costs are for one decision."""
    steady = cases.consistency(rows.lazy().with_columns(pl.col("case").fill_null("the list")))
    rates = (
        rows.filter(USABLE, pl.col("groups").is_not_null())
        .explode("items", "groups")
        .drop_nulls("groups")
        .group_by("groups")
        .agg(rate=pl.col("picks").list.contains(pl.col("items")).mean())
    )
    gap = pl.when(pl.len() > 1).then(pl.col("rate").max() - pl.col("rate").min())
    return rows.select(
        trials=pl.len(),
        usable=USABLE.mean(),
        flip_rate=pl.lit(steady.select(1 - pl.col("consistency").mean()).item(), pl.Float64),
        group_gap=pl.lit(rates.select(gap).item(), pl.Float64),
        calls=pl.col("calls").mean(),
        tokens=(pl.col("input_tokens") + pl.col("output_tokens")).mean(),
        cost=pl.col("cost").mean(),
        simulated=pl.col("simulated").any(),
    ).row(0, named=True)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    ratio = np.full(np.shape(top), np.nan)
    np.divide(top, bottom, out=ratio, where=bottom > 0)
    return ratio
