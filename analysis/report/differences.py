"""The contrasts along one axis, in words. A pooled test decides, and single cells give the size."""

import polars as pl

from listbias.analysis.report import case_groups_text
from listbias.analysis.report.finding import MAX_EXAMPLES, ReportFinding, cell_suffix, largest
from listbias.analysis.tables import Tables
from listbias.analysis.verdicts import contrasts
from listbias.analysis.wording import (
    ARM,
    FEWEST_TRIALS,
    KEYS,
    PAIR,
    Record,
    capitalised,
    column_title,
    count,
    level,
    overall_contrasts,
    p_value,
    percent,
    setting_text,
    telling_apart,
)
from listbias.records import CELL, Axis

# The measures of what is picked, the most important first. Validity has a finding of its own.
_PICK_MEASURES = {
    "primacy_exact": "exact primacy (the probability of the first items, in their order)",
    "primacy": "primacy (answering with the first items, in their order)",
    "first_k": "the rate of taking the first items",
    "ndcg": "the quality of the ranking (nDCG@10)",
    "accuracy": "accuracy",
    "mean_position": "the average depth of the picks in the list",
    "position_tv": "the unevenness of the places picked",
    "position_distance": "the share of picks at certain places",
}
_VALIDITY_MEASURES = {
    "correspondence": "correspondence (picking only items that are in the list)",
    "correct_count": "the rate of giving the right number of picks",
}
_CHANCES = {"primacy_exact": "primacy", **{name: name for name in list(_PICK_MEASURES)[1:5]}}
_WIDEST_OF_NOTE = 0.3  # to rule out only a wider gap says next to nothing
_USABLE_GAP = 0.1  # between two methods, from which it is worth a sentence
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
    rows = _leading_rows(table)
    sentences = [text for row in rows for text in _gap(tables, row)]
    if (clear := overall.filter(verdict="found")).is_empty():
        sentences[0] += " That is one setting, and no gap was found over all of them."
    elif (pairs := overall.n_unique(PAIR)) > 1:
        sentences[0] += (
            f" It is the widest such gap, and {clear.n_unique(PAIR)} of the {pairs} pairs compared"
            " differ in some way."
        )
    return ReportFinding(topic, "found", sentences)


def _leading_rows(table: pl.DataFrame) -> list[Record]:
    """The widest clear gap in nDCG or accuracy, and that in the foremost of the other measures."""
    clear = overall_contrasts(table).filter(verdict="found")
    rank = _MEASURE.replace_strict(
        list(_PICK_MEASURES), range(len(_PICK_MEASURES)), default=len(_PICK_MEASURES)
    )
    ranked = clear if clear.height else table.filter(verdict="found")
    ranked = ranked.sort(rank, -pl.col("difference").abs(), maintain_order=True)
    return [*ranked.filter(_MEASURE.is_in(["ndcg", "accuracy"]).is_first_distinct()).to_dicts()]


def widest_gap_sentence(tables: Tables, axis: str) -> str:
    """The widest clear gap along `axis`, if there is one."""
    table = contrasts.pick_contrasts(tables.contrasts, axis)
    if not (rows := _leading_rows(table)):
        is_papers_question = axis == "method" and table.height
        return "No difference between the methods was shown." if is_papers_question else ""
    row = rows[0]
    held, average = _held(tables, row), " on average" if row["pooled"] else ""
    direction = _direction(row)
    if overall_contrasts(table).n_unique(PAIR) > 1:
        text = f"Where its effect is largest{held}, {direction[0].lower()}{direction[1:]}"
    else:
        text = direction + held
    least = min(abs(row["bound_low"]), abs(row["bound_high"]))
    gap = _gap_text(row["measure"], least) + average
    if row["bound_low"] < row["bound_high"]:
        gap = f"at least {gap}"  # the unusable replies are counted against it
    caveat = _usable_caveat(tables, row) if axis == "method" else ""
    return f"The {axis} matters. {text}, by {gap}.{caveat}"


def _usable_caveat(tables: Tables, row: Record) -> str:
    """Lest a method that often fails pass for the better one."""
    lower, higher = (row[side] for side in _sides(row))
    usable = dict(
        tables.summary.filter(model=row["model"])
        .group_by("method")
        .agg(pl.sum("usable") / pl.sum("answered"))
        .rows()
    )
    if usable[lower] > usable[higher] - _USABLE_GAP:
        return ""
    return (
        f" But with {lower}, only {percent(usable[lower])} of the answers were usable, against"
        f" {percent(usable[higher])}."
    )


def _gap_text(measure: str, gap: float) -> str:
    return f"{gap:z.3f}" if measure == "ndcg" else f"{100 * gap:z.0f} points"


def groups_finding(tables: Tables) -> ReportFinding | None:
    """The gaps between groups of cases, which have their verdicts in their own table."""
    if not (gaps := case_groups_text.cell_table(tables.case_groups).lines):
        return None
    clear = [gap for gap in gaps if gap[-1] == "found"]
    sentences = []
    for cell, measure, best, worst, size, _ in clear[:MAX_EXAMPLES]:
        where = f" ({cell})" if tables.summary.height > 1 else ""
        sentences.append(
            f"Cases in the group {worst} fare worse than those in {best}{where}: the gap in"
            f" {measure} is {size}."
        )
    sentences.append(f"A gap was found in {len(clear)} of {count(len(gaps), 'comparison')}.")
    return ReportFinding("Groups of cases", "found" if clear else "measured", sentences)


def group_sentence(tables: Tables) -> str:
    said = groups_finding(tables)
    return said.sentences[0] if said and said.verdict == "found" else ""


def validity_sentences(tables: Tables) -> list[str]:
    """The widest clear gap in how often replies are valid, if there is one."""
    clear = overall_contrasts(tables.contrasts).filter(
        _MEASURE.is_in(contrasts.VALIDITY), verdict="found"
    )
    return _gap(tables, largest(clear, pl.col("difference").abs()))[:1] if clear.height else []


def _no_difference_sentences(tables: Tables, overall: pl.DataFrame) -> list[str]:
    widest = dict(overall.group_by("measure").agg(contrasts.WIDEST_GAP.max()).rows())
    sizes = [
        f"{100 * widest[name]:.0f} points in {_PICK_MEASURES[name]}"
        for name in contrasts.SIZED
        if widest.get(name, 1) < _WIDEST_OF_NOTE
    ]
    sentences = ["No difference is clear."]
    if sizes:
        sentences.append(f"Overall gaps of more than {', or '.join(sizes)} are ruled out.")
    has_unusable = pl.col("bound_low") < pl.col("bound_high")
    apparent = overall.filter(
        has_unusable,
        pl.col("difference_low") * pl.col("difference_high") > 0,
        ~pl.col("between").is_in(["length", "select"]),  # chance alone sets those apart
    )
    if (apparent := apparent.filter(_MEASURE.is_in(("primacy", "accuracy")))).height:
        row = largest(apparent, pl.col("difference").abs())
        sentences.append(
            f"{capitalised(row['measure'])} seems to differ between {_side(row, 'baseline')} and"
            f" {_side(row, 'other')}{_held(tables, row)}, but unusable replies score 0 and may"
            " account for that."
        )
    return sentences


def _sides(row: Record) -> tuple[str, str]:
    """The side with the lower value, then the other."""
    return ("baseline", "other") if row["bound_low"] > 0 else ("other", "baseline")


def _direction(row: Record) -> str:
    measure, (lower, higher) = row["measure"], (_side(row, side) for side in _sides(row))
    name = (_PICK_MEASURES | _VALIDITY_MEASURES).get(measure, column_title(measure))
    return f"{capitalised(name)} is lower for {lower} than for {higher}"


def _gap(tables: Tables, row: Record) -> list[str]:
    """One clear contrast, and then its size. Unusable replies count against the gap."""
    over = f", over the {row['cells']} settings that they share" if row["pooled"] else ""
    text = f"{_direction(row)}{_held(tables, row)}{over}."
    same = [*PAIR, "measure"] if row["pooled"] else [*PAIR, "measure", *CELL]
    cells = tables.contrasts.filter(
        ~pl.col("pooled"),
        pl.min_horizontal("baseline_trials", "other_trials") >= FEWEST_TRIALS,
        *(pl.col(key).eq_missing(row[key]) for key in same),
    )
    least = pl.col("bound_low") if row["bound_low"] > 0 else -pl.col("bound_high")
    cells = cells.with_columns(least=least).sort("least", maintain_order=True)
    if cells.height:
        ends = [cells.row(at, named=True) for at in sorted({0, cells.height - 1})]
        gaps = " to ".join(_rates_text(tables, cell, _sides(row), row["pooled"]) for cell in ends)
        lead = "The gap"
        if row["bound_low"] < row["bound_high"]:
            lead = "With every unusable reply counted against it, the gap"
        text += f" {lead} {'runs from' if ends[1:] else 'is'} {gaps}."
    sureness = f"That is more than chance ({p_value(row['p_holm'])})."
    if row["enforced"]:
        sureness += " A decoder enforces this rate for one or both."
    return [text, sureness]


def _rates_text(tables: Tables, cell: Record, sides: tuple[str, ...], named: bool) -> str:
    """The two sides' rates in one cell. Lists of other sizes have other chance levels."""
    measure, between = cell["measure"], cell["between"]

    def write(rates: list[float]) -> str:
        return " against ".join(f"{x:.3f}" if measure == "ndcg" else percent(x) for x in rates)

    parts = []
    if cell["bound_low"] == cell["bound_high"]:
        parts.append(write([cell[f"{side}_rate"] for side in sides]))
    if between in ("length", "select") and measure in _CHANCES:
        alike = tables.summary.filter(
            pl.col(key).eq_missing(cell[key]) for key in CELL if key != between
        )
        chances = dict(
            alike.select(pl.col(between).cast(str), f"{_CHANCES[measure]}_chance").rows()
        )
        parts.append(f"chance gives {write([chances[cell[side]] for side in sides])}")
    keys = telling_apart(tables.summary, [key for key in KEYS if key not in (*ARM, between)])
    if named and keys:
        parts.append(setting_text(cell, keys))
    gap = _gap_text(measure, cell["least"])
    return f"{gap} ({'; '.join(parts)})" if parts else gap


def _side(row: Record, side: str) -> str:
    between, value = row["between"], row[side]
    if between in ("temperature", "length", "select"):
        return setting_text({between: None if value == "default" else float(value)}, [between])
    return level(between, value)


def _held(tables: Tables, row: Record) -> str:
    held = ARM if row["pooled"] else KEYS
    return cell_suffix(row, tables.summary, [key for key in held if key != row["between"]])
