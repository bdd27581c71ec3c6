"""The tables in plain sentences: which bias, how large and how sure.

Only a Holm-adjusted p-value makes a finding. Without one, a verdict tells a small bias from a
sample too small to show a large one.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from listbias.analysis.figures.naming import (
    ALPHA,
    KEYS,
    PAIR,
    RATES,
    Row,
    count,
    describe,
    overall,
    p_value,
    percent,
    varying,
)
from listbias.analysis.tables import Tables
from listbias.records import CELL, OUTCOMES

Verdict = Literal["found", "not found", "too few trials to tell", "measured"]

ARM = ["model", "method"]
FAILURES = {
    "error": "no reply was obtained",
    "refused": "the model refused",
    "truncated": "the reply was cut off",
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


@dataclass(frozen=True)
class Bias:
    topic: str
    p: str  # the summary's column of adjusted p-values
    size: pl.Expr  # its excess over chance
    vague: pl.Expr  # the cell could hide a bias that matters
    tell: Callable[[Tables, Row], str]

    @property
    def found(self) -> pl.Expr:
        return ((pl.col(self.p) < ALPHA) & (self.size > 0)).fill_null(False)

    @property
    def unsure(self) -> pl.Expr:
        few = self.vague | (pl.col("units") < 30) | pl.col(self.p).is_null()
        return few.fill_null(True) & ~self.found


def _interval(row: Row, name: str) -> str:
    low, high = percent(row[f"{name}_low"]), percent(row[f"{name}_high"])
    return f"{percent(row[name])} (95% interval {low} to {high})"


def _primacy(_: Tables, cell: Row) -> str:
    first = "item" if cell["select"] == 1 else f"{cell['select']} items in order"
    return (
        f"{_interval(cell, 'primacy')} of answers are the first {first},"
        f" against {percent(cell['primacy_chance'])} by chance"
    )


def _uneven(table: pl.DataFrame, cell: Row, term: str) -> str:
    rows = table.filter(pl.col(key).eq_missing(cell[key]) for key in CELL)
    lean = (pl.col("probability") - pl.col("chance")) * pl.col("shown").sqrt()
    top = rows.sort(lean, descending=True, nulls_last=True, maintain_order=True).row(0, named=True)
    name = f"position {top[term]}" if term == "position" else f"“{top[term]}”"
    return (
        f"{percent(cell[f'{term}_tv'])} of picks would have to move to even the {term}s out,"
        f" against {percent(cell[f'{term}_tv_null'])} for a fair chooser; {name} is picked"
        f" {percent(top['probability'])} of the time, against {percent(top['chance'])} by chance"
    )


def _interaction(_: Tables, cell: Row) -> str:
    return (
        "which object is picked depends on where it stands, with a mutual information of"
        f" {cell['mutual_information']:.3f} nats against a null of {cell['mi_null']:.3f}"
    )


BIASES = [
    Bias(
        "Primacy",
        "primacy_p_holm",
        pl.col("primacy") - pl.col("primacy_chance"),
        pl.col("primacy_high") - pl.col("primacy_chance") > 0.1,
        _primacy,
    ),
    Bias(
        "Position bias",
        "position_p_holm",
        pl.col("position_tv") - pl.col("position_tv_null"),
        pl.col("position_tv_null") > 0.05,
        lambda tables, cell: _uneven(tables.positions, cell, "position"),
    ),
    Bias(
        "Object bias",
        "object_p_holm",
        pl.col("object_tv") - pl.col("object_tv_null"),
        pl.col("object_tv_null") > 0.05,
        lambda tables, cell: _uneven(tables.objects, cell, "object"),
    ),
    Bias(
        "Object-position interaction",
        "mi_p_holm",
        pl.col("mi_corrected"),
        pl.col("mi_null") > 0.15,
        _interaction,
    ),
]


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


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST} more" if len(names) > _MOST else ""
    return "; ".join(names[:_MOST]) + more


def _bias(tables: Tables, bias: Bias) -> Finding | None:
    summary = tables.summary
    # Where an item is correct, picking it is no bias, and the analysis leaves that untested.
    cells = summary.filter(pl.col(bias.p).is_not_null() | (pl.col("units") < 30))
    if cells.is_empty():
        return None
    found, unsure = cells.filter(bias.found), cells.filter(bias.unsure).height
    quiet, total = cells.height - found.height - unsure, count(cells.height, "cell")
    sentences = []
    if found.height:
        strongest = found.sort(bias.size, descending=True, maintain_order=True).row(0, named=True)
        lead = f"Found in {found.height} of {total}. At its largest" * (cells.height > 1)
        sentences.append(
            f"{lead or 'In this cell'}{_where(strongest, summary)}, {bias.tell(tables, strongest)}"
            f" ({p_value(strongest[bias.p])}, {count(strongest['answered'], 'trial')})."
        )
        if doubtful := found["randomised"].eq(False).sum():
            sentences.append(
                f"The lists' orders are not random in {doubtful} of these, so a position's"
                " effect may belong to what usually stands there."
            )
        clear = cells.join(found, on=ARM, how="anti", maintain_order="left")
        if clear.height:
            arms = clear.unique(ARM, keep="first", maintain_order=True).iter_rows(named=True)
            names = [describe(arm, varying(summary, ARM)) for arm in arms]
            sentences.append(f"No cell shows it for {_some(names)}.")
    if quiet:
        sentences.append(
            f"No sign of it in {quiet} of {total}, with trials enough to show a large one."
        )
    if unsure:
        sentences.append(f"Too few usable trials to tell in {unsure} of {total}.")
    nothing: Verdict = "too few trials to tell" if unsure > quiet else "not found"
    return Finding(bias.topic, "found" if found.height else nothing, sentences)


def _contrasts(tables: Tables, between: str) -> Finding | None:
    names = {**{name: label.lower() for name, label in RATES.items()}, "accuracy": "accuracy"}
    table = tables.contrasts.filter(pl.col("between") == between, pl.col("measure").is_in(names))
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
    sentences = []
    for row in found.head(_MOST).iter_rows(named=True):
        sides = [(row[f"{side}_rate"], row[side]) for side in ("baseline", "other")]
        (low_rate, lower), (high_rate, higher) = sorted(sides)
        sign = 100 if row["difference"] > 0 else -100
        low, high = sorted(sign * row[f"difference_{end}"] for end in ("low", "high"))
        sentences.append(
            f"{lower} has {percent(1 - low_rate / high_rate)} less {names[row['measure']]} than"
            f" {higher}{_where(row, tables.summary, set(ARM) - {between})}: {percent(low_rate)}"
            f" against {percent(high_rate)} over {count(row['cells'], 'cell')}, a gap of"
            f" {sign * row['difference']:.1f} points (95% interval {low:.1f} to {high:.1f},"
            f" {p_value(row['p_holm'])})."
            + " A decoder enforces this rate, so the gap is by construction."
            * row["enforced"]
        )
    pairs, differing = whole.n_unique(PAIR), found.n_unique(PAIR)
    if pairs > 1:
        sentences.append(f"In all, {differing} of {pairs} pairs differ on some rate.")
    return Finding(topic, "found", sentences)


def _accuracy(summary: pl.DataFrame) -> Finding | None:
    sentences = []
    for name, subject in (
        ("accuracy", "The correct item is picked in"),
        ("consistency", "Two orders of one case give the same picks in"),
    ):
        cells = summary.drop_nulls(name).sort(name, maintain_order=True)
        ends = [cells.row(i, named=True) for i in sorted({0, cells.height - 1}) if cells.height]
        if told := [_interval(cell, name) + _where(cell, summary) for cell in ends]:
            span = f"between {told[0]} and {told[1]}" if len(told) > 1 else told[0]
            sentences.append(f"{subject} {span} of trials.")
    return Finding("Accuracy and consistency", "measured", sentences) if sentences else None


def _trend(tables: Tables) -> Finding | None:
    fits = tables.trend.filter(pl.col("measure") == "mi_corrected", pl.col("p_holm") < ALPHA)
    sentences = [
        f"Mutual information above its null {'rises' if fit['slope'] > 0 else 'falls'} with"
        f" temperature{_where(fit, tables.summary, KEYS[:4])}, by {abs(fit['slope']):.2g} nats an"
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
    if answered > usable:
        commonest = max(totals, key=totals.__getitem__)
        sentences.append(f"The commonest failure ({totals[commonest]:,}): {FAILURES[commonest]}.")
    if errors:
        sentences.append(f"{count(errors, 'more trial')} got no reply, and count in no rate.")
    if empty := summary.filter(pl.col("usable") == 0).height:
        sentences.append(f"{count(empty, 'cell')} had no usable trial.")
    return Finding("Usable answers", "measured", sentences)
