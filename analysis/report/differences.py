"""The contrasts along one axis, in words."""

import polars as pl

from listbias.analysis.naming import (
    ARM,
    KEYS,
    PAIR,
    SYMBOLS,
    Record,
    column_title,
    count,
    overall_contrasts,
    p_value,
    percent,
)
from listbias.analysis.report.finding import Finding, largest, where
from listbias.analysis.tables import Tables
from listbias.analysis.verdicts import contrasts
from listbias.records import Axis

# What is chosen, in the order of telling. Whether a reply is valid is another finding's matter.
_CHOICES = {
    "primacy_exact": "exact primacy",
    "primacy": "primacy",
    "first_k": "the rate of picking the first items",
    "accuracy": "accuracy",
    "mean_position": "the mean position",
    "position_tv": "the unevenness of the positions",
    "position_distance": "the places picked",
}
_VALIDITY = {"correspondence": "correspondence", "correct_count": "the rate of correct counts"}
_MEASURE = pl.col("measure")


def along(tables: Tables, axis: Axis) -> Finding | None:
    table = contrasts.of_picks(tables.contrasts, axis.name)
    if table.is_empty():
        return None
    topic = f"Differences between {'numbers of picks' if axis.name == 'select' else axis.key}"
    verdict, whole = contrasts.along_axis(table), overall_contrasts(table)
    if verdict != "found":
        return Finding(topic, verdict, _none_clear(tables, whole))
    sentences, found = [], whole.filter(verdict="found")
    if found.is_empty():
        found = table.filter(verdict="found")
        sentences.append("None overall, but some within single cells.")
    rank = _MEASURE.replace_strict(list(_CHOICES), range(len(_CHOICES)), default=len(_CHOICES))
    ranked = found.sort(rank, -pl.col("difference").abs(), maintain_order=True)
    for row in ranked.filter((_MEASURE == "accuracy").is_first_distinct()).iter_rows(named=True):
        sentences.append(_gap(tables, row))
    if (pairs := whole.n_unique(PAIR)) > 1:
        sentences.append(f"In all, {found.n_unique(PAIR)} of {pairs} pairs differ in some way.")
    return Finding(topic, "found", sentences)


def validity(tables: Tables) -> list[str]:
    """The widest clear gap in how often replies are valid, if there is one."""
    found = overall_contrasts(tables.contrasts).filter(
        _MEASURE.is_in(contrasts.VALIDITY), verdict="found"
    )
    return [_gap(tables, largest(found, pl.col("difference").abs()))] if found.height else []


def _none_clear(tables: Tables, whole: pl.DataFrame) -> list[str]:
    widest = dict(whole.group_by("measure").agg(contrasts.WIDEST_GAP.max()).rows())
    sizes = [
        f"{100 * widest[name]:.1f} points in {_CHOICES[name]}"
        for name in contrasts.SIZED
        if widest.get(name, 1) < 1
    ]
    ruled_out = f"Gaps of over {' or '.join(sizes)} are" if sizes else "No gap of any size is"
    sentences = [f"None is clear. {ruled_out} ruled out."]
    lost = pl.col("bound_low") < pl.col("bound_high")
    seeming = whole.filter(lost, pl.col("difference_low") * pl.col("difference_high") > 0)
    if (seeming := seeming.filter(_MEASURE.is_in(("primacy", "accuracy")))).height:
        row = largest(seeming, pl.col("difference").abs())
        sentences.append(
            f"As scored, {_CHOICES[row['measure']]} is {percent(row['baseline_rate'])} for"
            f" {_level(row, 'baseline')} and {percent(row['other_rate'])} for"
            f" {_level(row, 'other')}{_place(tables, row)}, but unusable replies score 0 and may"
            " account for that: had they been"
            f" usable, the change could be from {_span(row, 'bound', 1)} points."
        )
    return sentences


def _gap(tables: Tables, row: Record) -> str:
    """One clear contrast, told from the side with the lower value."""
    measure, sign = row["measure"], 1 if row["bound_low"] > 0 else -1
    sides = ("baseline", "other")[::sign]
    (lower, higher), (low, high) = (
        (_level(row, s) for s in sides),
        (row[f"{s}_rate"] for s in sides),
    )
    place, lost = _place(tables, row), row["bound_low"] < row["bound_high"]
    less = "lower" if lost or measure == "position_tv" else f"{percent(1 - low / high)} lower"
    low, high = percent(low), percent(high)
    name = (_CHOICES | _VALIDITY).get(measure, column_title(measure)).capitalize()
    told = {
        "mean_position": f"{lower} picks nearer the start than {higher}{place}: its mean pick"
        f" lies {low} of the way down the list, against {high}",
        "position_distance": f"{lower} and {higher} favour different places{place}: those that"
        f" the second favours more get {high} of its picks, and {low} of the first's",
    }.get(
        measure,
        f"{name} is {less} for {lower} than for {higher}{place}: {low} against {high}",
    )
    told += f" over {count(row['cells'], 'cell')}" * row["pooled"]
    gap = f", a gap of {100 * sign * row['difference']:.1f}"
    if lost:
        gap = ". Whatever the unusable replies would have been, the gap is "
        gap += _span(row, "bound", sign)
    told += f"{gap} points (95% interval {_span(row, 'outer', sign)}, {p_value(row['p_holm'])})."
    return f"{told} A decoder enforces this rate for one or both." if row["enforced"] else told


def _level(row: Record, side: str) -> str:
    symbol = SYMBOLS.get(row["between"])
    return f"{symbol} = {row[side]}" if symbol else str(row[side])


def _place(tables: Tables, row: Record) -> str:
    held = ARM if row["pooled"] else KEYS
    return where(row, tables.summary, [key for key in held if key != row["between"]])


def _span(row: Record, name: str, sign: int) -> str:
    low, high = sorted(100 * sign * row[f"{name}_{end}"] + 0.0 for end in ("low", "high"))
    return f"{low:.1f} to {high:.1f}"
