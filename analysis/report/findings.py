"""The tables in plain sentences: which bias, how large and how sure.

Only a Holm-adjusted p-value makes a finding. Without one, a verdict tells a small bias from a
sample too small to show a large one.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from listbias.analysis.figures.naming import (
    ALPHA,
    KEYS,
    MEASURES,
    PAIR,
    Row,
    count,
    describe,
    interval,
    overall,
    p_value,
    percent,
    varying,
)
from listbias.analysis.report.biases import BIASES, Bias
from listbias.analysis.stats.trend import SERIES
from listbias.analysis.tables import Tables
from listbias.records import OUTCOMES

Verdict = Literal["found", "not found", "too few trials to tell", "measured"]

ARM = ["model", "method"]
FAILURES = {
    "error": "no reply was obtained",
    "refused": "the model refused",
    "truncated": "the reply was cut off",
    "abstained": "the model declared a tie, or chose nothing",
    "unreadable": "no picks could be read from the reply",
    "wrong_count": "the number of picks was wrong",
    "invented": "a pick was not in the list",
    "duplicate": "an item was picked twice",
}
_MOST = 3  # examples in a finding


@dataclass(frozen=True)
class Finding:
    topic: str
    verdict: Verdict
    sentences: list[str]


def findings(tables: Tables) -> list[Finding]:
    """A short list, however many cells there are."""
    every = [
        *(_bias(tables, bias) for bias in BIASES),
        *(_contrasts(tables, between) for between in ("method", "model")),
        _accuracy(tables.summary),
        _trend(tables),
        _pairs(tables),
        _failures(tables.summary),
    ]
    return [finding for finding in every if finding]


def _where(row: Row, summary: pl.DataFrame, keys: Iterable[str] = KEYS) -> str:
    """A cell's name in brackets, as far as it differs from the run's other cells."""
    words = [describe(row, varying(summary, list(keys)))]
    if row["simulated"] and not summary["simulated"].all():
        words.append("simulated")
    return f" [{', '.join(filter(None, words))}]" if any(words) else ""


def _bias(tables: Tables, bias: Bias) -> Finding | None:
    summary = tables.summary
    # Where an item is correct, picking it is no bias, and the analysis leaves that untested.
    cells = summary.filter(pl.col(bias.p).is_not_null() | (pl.col("units") < 30))
    if cells.is_empty():
        return None
    found, unsure = cells.filter(bias.found), cells.filter(bias.unsure).height
    quiet = cells.height - found.height - unsure

    def among(some: int) -> str:
        return f" in {some} of {cells.height} cells" if cells.height > 1 else ""

    sentences = []
    if found.height:
        strongest = found.sort(bias.size, descending=True, maintain_order=True).row(0, named=True)
        lead = f"Found{among(found.height)}. At its largest" * (cells.height > 1)
        sentences.append(
            f"{lead or 'In this cell'}{_where(strongest, summary)}, {bias.tell(tables, strongest)}"
            f" ({p_value(strongest[bias.p])}, {count(strongest['answered'], 'trial')})."
        )
        if doubtful := found["randomised"].eq(False).sum():
            sentences.append(
                f"The lists' orders are not random in {doubtful} of these, so a position's"
                " effect may belong to what usually stands there."
            )
        arms = found.unique(ARM, keep="first", maintain_order=True)
        if found.height > 1 and arms.height < summary.n_unique(ARM):
            names = [describe(arm, varying(summary, ARM)) for arm in arms.iter_rows(named=True)]
            more = f" and {len(names) - _MOST} more" if len(names) > _MOST else ""
            sentences.append(f"It shows for {'; '.join(names[:_MOST])}{more}.")
    if quiet:
        sentences.append(f"No sign of it{among(quiet)}, with trials enough to show a large one.")
    if unsure:
        sentences.append(f"Too few usable trials to tell{among(unsure)}.")
    nothing: Verdict = "too few trials to tell" if unsure > quiet else "not found"
    return Finding(bias.topic, "found" if found.height else nothing, sentences)


def _contrasts(tables: Tables, between: str) -> Finding | None:
    table = tables.contrasts.filter(pl.col("between") == between, pl.col("measure").is_in(MEASURES))
    whole = overall(table).drop_nulls("difference")
    if whole.is_empty():
        return None
    topic, clear = f"Differences between {between}s", pl.col("p_holm") < ALPHA
    found = whole.filter(clear).sort(
        "enforced", pl.col("measure") != "primacy", -pl.col("difference").abs(), maintain_order=True
    )
    if found.is_empty():
        if local := table.filter(clear).height:
            told = f"None overall, but {count(local, 'contrast')} within single cells are clear."
            return Finding(topic, "found", [told])
        widest = whole.select(
            pl.max_horizontal(pl.col("difference_low", "difference_high").abs().fill_null(1)).max()
        ).item()
        told = f"None is clear. Differences of up to {100 * widest:.1f} points are not ruled out."
        return Finding(topic, "too few trials to tell" if widest > 0.1 else "not found", [told])
    sentences = [_gap(tables, row) for row in found.head(2).iter_rows(named=True)]
    pairs, differing = whole.n_unique(PAIR), found.n_unique(PAIR)
    if pairs > 1:
        sentences.append(f"In all, {differing} of {pairs} pairs differ on some rate.")
    return Finding(topic, "found", sentences)


def _gap(tables: Tables, row: Row) -> str:
    """One clear contrast, told from the side with the lower rate."""
    between, measure = row["between"], row["measure"]
    (held,) = set(ARM) - {between}
    sides = [(row[f"{side}_rate"], row[side]) for side in ("baseline", "other")]
    (low_rate, lower), (high_rate, higher) = sorted(sides)
    sign = 100 if row["difference"] > 0 else -100
    low, high = sorted(sign * row[f"difference_{end}"] for end in ("low", "high"))
    over = f" over {row['cells']} cells" if row["pooled"] else ""
    told = (
        f"{MEASURES[measure]} is {percent(1 - low_rate / high_rate)} lower for {lower} than for"
        f" {higher}{_where(row, tables.summary, [held])}: {percent(low_rate)} against"
        f" {percent(high_rate)}{over}, a gap of"
        f" {sign * row['difference']:.1f} points (95% interval {low:.1f} to {high:.1f},"
        f" {p_value(row['p_holm'])})."
    )
    arm = tables.summary.filter(pl.col(between) == lower, pl.col(held) == row[held])
    usable = arm.select(pl.col("usable").sum() / pl.col("answered").sum()).item()
    if measure == "primacy" and usable < 0.8:
        told += f" But {percent(1 - usable)} of its answers failed, which also lowers primacy."
    return f"{told} A decoder enforces this rate for one or both." if row["enforced"] else told


def _accuracy(summary: pl.DataFrame) -> Finding | None:
    sentences = []
    for name, subject in (
        ("accuracy", "Accuracy, how often the correct item is picked,"),
        ("consistency", "Consistency, how often two orders of one case give the same picks,"),
    ):
        cells = summary.drop_nulls(name).sort(name, maintain_order=True)
        ends = [cells.row(i, named=True) for i in sorted({0, cells.height - 1}) if cells.height]
        if told := [interval(cell, name) + _where(cell, summary) for cell in ends]:
            span = f"runs from {told[0]} to {told[1]}" if len(told) > 1 else f"is {told[0]}"
            sentences.append(f"{subject} {span}.")
    return Finding("Accuracy and consistency", "measured", sentences) if sentences else None


def _trend(tables: Tables) -> Finding | None:
    fits = tables.trend.filter(pl.col("measure") == "mi_corrected", pl.col("p_holm") < ALPHA)
    sentences = [
        f"Mutual information above its null {'rises' if fit['slope'] > 0 else 'falls'} with"
        f" temperature{_where(fit, tables.summary, SERIES)}, by {abs(fit['slope']):.2g} nats an"
        f" object for each unit (R² {fit['r_squared']:.2f}, {p_value(fit['p_holm'])})."
        for fit in fits.sort("p_holm").head(_MOST).iter_rows(named=True)
    ]
    return Finding("Temperature", "found", sentences) if sentences else None


def _pairs(tables: Tables) -> Finding | None:
    pairs = tables.pairs.filter(pl.col("p_holm") < ALPHA).sort("p_holm", maintain_order=True)
    if pairs.is_empty():
        return None
    top = pairs.row(0, named=True)
    told = (
        f"{count(pairs.height, 'pair')} of objects, counted by cell, came together more or less"
        f" often than position and object effects explain. The clearest"
        f"{_where(top, tables.summary)}: “{top['first']}” and “{top['second']}”,"
        f" {count(top['picked'], 'time')} against {top['expected']:.1f} expected"
        f" ({p_value(top['p_holm'])})."
    )
    return Finding("Objects picked together", "found", [told])


def _failures(summary: pl.DataFrame) -> Finding:
    totals = {outcome: int(summary[f"n_{outcome}"].sum()) for outcome in OUTCOMES}
    errors, usable = totals.pop("error"), totals.pop("ok")
    answered = usable + sum(totals.values())
    sentences = [f"{usable:,} of {count(answered, 'answered trial')} gave a usable answer."]
    if not answered:
        sentences = ["No trial has been answered."]
    elif answered > usable:
        commonest = max(totals, key=totals.__getitem__)
        sentences.append(f"The commonest failure ({totals[commonest]:,}): {FAILURES[commonest]}.")
    if errors:
        sentences.append(f"{count(errors, 'trial')} got no reply; no rate counts those.")
    if empty := summary.filter(pl.col("usable") == 0).height:
        sentences.append(f"{count(empty, 'cell')} had no usable trial.")
    return Finding("Usable answers", "measured", sentences)
