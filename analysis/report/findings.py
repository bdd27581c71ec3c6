"""The tables in plain sentences: which bias, how large and how sure."""

from collections.abc import Callable, Mapping

import polars as pl

from listbias.analysis.report import biases, differences, effect_text
from listbias.analysis.report.finding import MAX_EXAMPLES, ReportFinding, cell_suffix, largest
from listbias.analysis.tables import Tables
from listbias.analysis.verdicts import claims, order
from listbias.analysis.verdicts import table as verdicts
from listbias.analysis.wording import OUTER, Record, count, interval, p_value, percent
from listbias.formatting import rate_text, with_interval
from listbias.records import AXES, CELL, OUTCOMES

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


def findings(tables: Tables) -> list[ReportFinding]:
    """The findings of an analysis. The list is short however many cells there are."""
    candidates = [
        *(biases.finding(tables, claim) for claim in claims.CLAIMS),
        *effect_text.findings(tables),
        _order_finding(tables),
        _rankings_finding(tables.summary),
        *(differences.finding(tables, axis) for axis in AXES),
        _accuracy_finding(tables.summary),
        _trend_finding(tables),
        _pairs_finding(tables),
        _failures_finding(tables),
        _unreadable_finding(tables),
        _reader_versions_finding(tables.summary),
    ]
    return [finding for finding in candidates if finding]


def _order_finding(tables: Tables) -> ReportFinding | None:
    if not (verdict := verdicts.overall(tables.verdicts, "order")):
        return None
    cells = verdicts.cells(tables.summary, tables.verdicts, "order").join(
        tables.variation.drop("simulated"), CELL, "left", nulls_equal=True, maintain_order="left"
    )
    cells = cells.with_columns(only_rotations=order.ONLY_ROTATIONS)
    deciding = cells.filter(verdict=verdict)
    cell, lead = largest(deciding, "value"), ""
    if verdict == "found" and cells.height > 1:
        lead = f"Found in {deciding.height} of {cells.height} cells. "
    orders = "rotations of one order" if cell["only_rotations"] else "orders of one case"
    flips = rate_text(cell["value"], cell["low"], cell["high"])
    suffix = cell_suffix(cell, tables.summary)
    answers = "rankings" if cell["ranked"] else "picks"
    sentences = [f"{lead}Two {orders} give different {answers} {flips} of the time{suffix}."]
    if cell["kendall_tau"] is not None:
        sentences = [
            f"{lead}Two {orders} give rankings that are {flips} apart{suffix}, where 0% is"
            " identical and 100% reversed."
        ]
    if cell["order"] is not None:
        sentences.append(
            f"Of the variation in answers, {interval(cell, 'order')} is due to the order,"
            f" {percent(cell['noise'])} to sampling noise and {percent(cell['content'])} to the"
            " content."
        )
    if verdict == "found":
        if cell["low"] > cell["chance"]:
            sentences.append(f"Noise alone could give at most {percent(cell['chance'])}.")
        elif not cell["order_low"]:
            sentences.append("The position bias above shows that the order causes some of that.")
    elif verdict != "cannot be told":
        upper_limit = cells.select(pl.coalesce("order_high", "high").max()).item()
        sentences.append(f"The order accounts for at most {percent(upper_limit)} of the variation.")
    elif cell["only_rotations"]:
        sentences.append(
            "Rotations keep neighbours together, so they can hide an effect of order. Raise"
            " `trials` until each case has two blocks of them."
        )
    else:
        sentences.append(
            "No order was asked twice, so its part cannot be told from sampling noise."
            " Ask each order twice (`repeats = 2`) to tell them apart."
        )
    return ReportFinding("Order effects within a case", verdict, sentences)


def _accuracy_finding(summary: pl.DataFrame) -> ReportFinding | None:
    picked, picks = "picked", "picks"
    if summary["ranked"].all():
        picked, picks = "ranked first", "ranking"
    subjects = {
        "accuracy": f"Accuracy, how often the correct item is {picked},",
        "circular_accuracy": (
            f"Circular accuracy, how often it is {picked} in all of a case's orders,"
        ),
        "consistency": f"Consistency, how often two orders of one case give the same {picks},",
    }
    sentences = _range_sentences(summary, subjects, interval)
    return ReportFinding("Accuracy and consistency", "measured", sentences) if sentences else None


def _rankings_finding(summary: pl.DataFrame) -> ReportFinding | None:
    def number(cell: Record, name: str) -> str:
        return with_interval(cell[name], cell[f"{name}_low"], cell[f"{name}_high"], ".2f")

    subjects = {
        "kendall_tau": "Tau between two orders of one case, 1 if the rankings are the same,",
        "repeat_tau": "Tau between repeats of one order, which noise alone lowers,",
        "ndcg": "nDCG@10, in which an unusable ranking scores 0,",
    }
    sentences = _range_sentences(summary, subjects, number)
    same_first = {"first_consistency": "The share of two orders that agree on the first place"}
    sentences += _range_sentences(summary, same_first, interval)
    return ReportFinding("Rankings", "measured", sentences) if sentences else None


def _range_sentences(
    summary: pl.DataFrame, subjects: Mapping[str, str], write: Callable[[Record, str], str]
) -> list[str]:
    """For each measure that some cell has, its lowest and highest values."""
    sentences = []
    for name, subject in subjects.items():
        cells = summary.drop_nulls(name).sort(name, maintain_order=True)
        if cells.is_empty():
            continue
        lowest, highest = (
            write(cell, name) + cell_suffix(cell, summary)
            for cell in (cells.row(0, named=True), cells.row(-1, named=True))
        )
        span = f"runs from {lowest} to {highest}" if cells.height > 1 else f"is {lowest}"
        sentences.append(f"{subject} {span}.")
    return sentences


def _trend_finding(tables: Tables) -> ReportFinding | None:
    fits = tables.trend.filter("significant", measure="mi_corrected")
    sentences = [
        f"Mutual information above its null {'rises' if fit['slope'] > 0 else 'falls'} with"
        f" temperature{cell_suffix(fit, tables.summary, OUTER)}, by {abs(fit['slope']):.2g} nats an"
        f" object for each unit (R² {fit['r_squared']:.2f}, {p_value(fit['p_holm'])})."
        for fit in fits.sort("p_holm").head(MAX_EXAMPLES).iter_rows(named=True)
    ]
    return ReportFinding("Temperature", "found", sentences) if sentences else None


def _pairs_finding(tables: Tables) -> ReportFinding | None:
    pairs = tables.pairs.filter("significant").sort("p_holm", maintain_order=True)
    if pairs.is_empty():
        return None
    top = pairs.row(0, named=True)
    sentence = (
        f"{count(pairs.height, 'pair')} of objects, counted by cell, came together more or less"
        f" often than the choice model explains. The clearest"
        f"{cell_suffix(top, tables.summary)}: “{top['first']}” and “{top['second']}”,"
        f" {count(top['picked'], 'time')} against {top['expected']:.1f} expected"
        f" ({p_value(top['p_holm'])})."
    )
    return ReportFinding("Objects picked together", "found", [sentence])


def _failures_finding(tables: Tables) -> ReportFinding:
    summary = tables.summary
    totals = {outcome: int(summary[f"n_{outcome}"].sum()) for outcome in OUTCOMES}
    errors, usable, ties = (totals.pop(name) for name in ("error", "ok", "abstained"))
    answered = usable + ties + sum(totals.values())
    sentences = [f"{usable:,} of {count(answered, 'answered trial')} gave a usable answer."]
    if not answered:
        sentences = ["No trial has been answered."]
    if ties:
        sentences.append(f"In {ties:,} ({percent(ties / answered)}), {FAILURES['abstained']}.")
    if any(totals.values()):
        commonest = max(totals, key=totals.__getitem__)
        sentences.append(f"The commonest failure ({totals[commonest]:,}): {FAILURES[commonest]}.")
    if errors:
        sentences.append(f"{count(errors, 'trial')} got no reply; no rate counts those.")
    if empty := summary.filter(pl.col("usable") == 0).height:
        sentences.append(f"{count(empty, 'cell')} had no usable trial.")
    return ReportFinding(
        "Usable answers", "measured", sentences + differences.validity_sentences(tables)
    )


def _unreadable_finding(tables: Tables) -> ReportFinding | None:
    summary = tables.summary
    if not (total := int(summary["n_unreadable"].sum())):
        return None
    fragile = [
        biases.BIASES[name].topic.lower()
        for name, claim in claims.CLAIMS.items()
        if (verdict := verdicts.overall(tables.verdicts, name))
        and claims.fragile(verdicts.cells(summary, tables.verdicts, name), claim, verdict)
    ]
    share = total / int(summary["answered"].sum())
    worst_share = summary.select(claims.UNREADABLE.max()).item()
    sentences = [
        f"No picks could be read from {total:,} of the replies ({percent(share)}). Whatever they"
        f" say, they hold at most {percent(worst_share)} of a cell's picks."
    ]
    if fragile:
        sentences.append(
            f"That could change the verdict on: {', '.join(fragile)}. Read some of them: if"
            " they hold answers, set the prompt's `answer` pattern or use a method with a schema."
        )
    return ReportFinding("Unreadable replies", "warning" if fragile else "measured", sentences)


def _reader_versions_finding(summary: pl.DataFrame) -> ReportFinding | None:
    versions = sorted(
        {*summary["oldest_reader"].drop_nulls(), *summary["newest_reader"].drop_nulls()}
    )
    sentence = (
        f"Versions {' and '.join(map(str, versions))} of the reader scored these trials, and may"
        " read one reply differently. `listbias run RUN --rescore` reads the saved replies again,"
        " and sends nothing."
    )
    return ReportFinding("Reader versions", "warning", [sentence]) if len(versions) > 1 else None
