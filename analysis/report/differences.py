"""The contrasts along one axis, in words."""

import polars as pl

from listbias.analysis.report.finding import ReportFinding, cell_suffix, largest
from listbias.analysis.tables import Tables
from listbias.analysis.verdicts import contrasts
from listbias.analysis.wording import (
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
from listbias.records import LEVELS, Axis

# The measures of what is picked, the most important first. Validity has a finding of its own.
_PICK_MEASURES = {
    "primacy_exact": "exact primacy",
    "primacy": "primacy",
    "first_k": "the rate of picking the first items",
    "ndcg": "nDCG@10",
    "accuracy": "accuracy",
    "mean_position": "the mean position",
    "position_tv": "the unevenness of the positions",
    "position_distance": "the places picked",
}
_VALIDITY_MEASURES = {
    "correspondence": "correspondence",
    "correct_count": "the rate of correct counts",
}
_MEASURE = pl.col("measure")


def finding(tables: Tables, axis: Axis) -> ReportFinding | None:
    """The finding on the differences along one axis. None if nothing was compared."""
    table = contrasts.pick_contrasts(tables.contrasts, axis.name)
    if table.is_empty():
        return None
    topic = f"Differences between {'numbers of picks' if axis.name == 'select' else axis.key}"
    verdict, overall = contrasts.along_axis(table), overall_contrasts(table)
    if verdict != "found":
        return ReportFinding(topic, verdict, _no_difference_sentences(tables, overall))
    sentences, clear = [], overall.filter(verdict="found")
    if clear.is_empty():
        clear = table.filter(verdict="found")
        sentences.append("None overall, but some within single cells.")
    rank = _MEASURE.replace_strict(
        list(_PICK_MEASURES), range(len(_PICK_MEASURES)), default=len(_PICK_MEASURES)
    )
    ranked = clear.sort(rank, -pl.col("difference").abs(), maintain_order=True)
    # The first row of nDCG or accuracy, and the first of any other measure.
    leading = ranked.filter(_MEASURE.is_in(["ndcg", "accuracy"]).is_first_distinct())
    for row in leading.iter_rows(named=True):
        sentences.append(_gap_sentence(tables, row))
    if (pairs := overall.n_unique(PAIR)) > 1:
        sentences.append(f"In all, {clear.n_unique(PAIR)} of {pairs} pairs differ in some way.")
    return ReportFinding(topic, "found", sentences)


def validity_sentences(tables: Tables) -> list[str]:
    """The widest clear gap in how often replies are valid, if there is one."""
    clear = overall_contrasts(tables.contrasts).filter(
        _MEASURE.is_in(contrasts.VALIDITY), verdict="found"
    )
    return (
        [_gap_sentence(tables, largest(clear, pl.col("difference").abs()))] if clear.height else []
    )


def _no_difference_sentences(tables: Tables, overall: pl.DataFrame) -> list[str]:
    widest = dict(overall.group_by("measure").agg(contrasts.WIDEST_GAP.max()).rows())
    sizes = [
        f"{100 * widest[name]:.1f} points in {_PICK_MEASURES[name]}"
        for name in contrasts.SIZED
        if widest.get(name, 1) < 1
    ]
    ruled_out = f"Gaps of over {' or '.join(sizes)} are" if sizes else "No gap of any size is"
    sentences = [f"None is clear. {ruled_out} ruled out."]
    has_unusable = pl.col("bound_low") < pl.col("bound_high")
    apparent = overall.filter(
        has_unusable, pl.col("difference_low") * pl.col("difference_high") > 0
    )
    if (apparent := apparent.filter(_MEASURE.is_in(("primacy", "accuracy")))).height:
        row = largest(apparent, pl.col("difference").abs())
        sentences.append(
            f"As scored, {_PICK_MEASURES[row['measure']]} is {percent(row['baseline_rate'])} for"
            f" {_level_text(row, 'baseline')} and {percent(row['other_rate'])} for"
            f" {_level_text(row, 'other')}{_cell_text(tables, row)}, but unusable replies"
            " score 0 and may account for that: had they been"
            f" usable, the change could be from {_range_text(row, 'bound', 1)} points."
        )
    return sentences


def _gap_sentence(tables: Tables, row: Record) -> str:
    """A sentence on one clear contrast, which names the side with the lower value first."""
    measure, sign = row["measure"], 1 if row["bound_low"] > 0 else -1
    lower_side, higher_side = ("baseline", "other") if sign == 1 else ("other", "baseline")
    lower, higher = _level_text(row, lower_side), _level_text(row, higher_side)
    low, high = row[f"{lower_side}_rate"], row[f"{higher_side}_rate"]
    place = _cell_text(tables, row)
    has_unusable = row["bound_low"] < row["bound_high"]
    less = (
        "lower" if has_unusable or measure == "position_tv" else f"{percent(1 - low / high)} lower"
    )
    low, high = (f"{end:.3f}" if measure == "ndcg" else percent(end) for end in (low, high))
    name = (_PICK_MEASURES | _VALIDITY_MEASURES).get(measure, column_title(measure))
    name = name if measure == "ndcg" else name.capitalize()
    text = {
        "mean_position": f"{lower} picks nearer the start than {higher}{place}: its mean pick"
        f" lies {low} of the way down the list, against {high}",
        "position_distance": f"{lower} and {higher} favour different places{place}: those that"
        f" the second favours more get {high} of its picks, and {low} of the first's",
    }.get(
        measure,
        f"{name} is {less} for {lower} than for {higher}{place}: {low} against {high}",
    )
    if row["pooled"]:
        text += f" over {count(row['cells'], 'cell')}"
    gap = f", a gap of {100 * sign * row['difference']:.1f}"
    if has_unusable:
        gap = ". Whatever the unusable replies would have been, the gap is "
        gap += _range_text(row, "bound", sign)
    text += (
        f"{gap} points (95% interval {_range_text(row, 'outer', sign)}, {p_value(row['p_holm'])})."
    )
    return f"{text} A decoder enforces this rate for one or both." if row["enforced"] else text


def _level_text(row: Record, side: str) -> str:
    symbol = row["between"] if row["between"] in LEVELS else SYMBOLS.get(row["between"])
    return f"{symbol} = {row[side]}" if symbol else str(row[side])


def _cell_text(tables: Tables, row: Record) -> str:
    held = ARM if row["pooled"] else KEYS
    return cell_suffix(row, tables.summary, [key for key in held if key != row["between"]])


def _range_text(row: Record, name: str, sign: int) -> str:
    low, high = sorted(100 * sign * row[f"{name}_{end}"] + 0.0 for end in ("low", "high"))
    return f"{low:.1f} to {high:.1f}"
