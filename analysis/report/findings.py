"""The tables in plain sentences: which bias, how large and how sure."""

from collections.abc import Iterator

import polars as pl

from listbias.analysis.measures import MEASURES
from listbias.analysis.report import biases, differences, effect_text
from listbias.analysis.report.finding import (
    MAX_EXAMPLES,
    ReportFinding,
    among,
    cell_suffix,
)
from listbias.analysis.tables import Tables
from listbias.analysis.verdicts import claims, order
from listbias.analysis.verdicts import table as verdicts
from listbias.analysis.wording import (
    FAILURES,
    FEWEST_TRIALS,
    OUTER,
    Record,
    count,
    interval,
    listed,
    p_value,
    percent,
    quoted,
)
from listbias.formatting import with_interval
from listbias.records import AXES, CELL, OUTCOMES


def findings(tables: Tables) -> list[ReportFinding]:
    """The findings of an analysis. The list is short however many cells there are."""
    shown = [claim for claim in biases.BIASES if claim in claims.CLAIMS]
    one_pick = (tables.summary["ranked"] | (tables.summary["select"] == 1)).all()
    said = {verdicts.overall(tables.verdicts, claim) for claim in ("position", "primacy")}
    if one_pick and len(said) == 1:  # it would only repeat the liking for the first place
        shown.remove("primacy")
    candidates = [
        *(biases.finding(tables, claim) for claim in shown),
        _exact_primacy_finding(tables.summary),
        *effect_text.findings(tables),
        _order_finding(tables),
        _rankings_finding(tables.summary),
        _accuracy_finding(tables.summary),
        differences.groups_finding(tables),
        *(differences.finding(tables, axis) for axis in AXES),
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
    deciding, words = cells.filter(verdict=verdict), biases.BIASES["order"]
    sentences = [words.meaning]
    if verdict == "found" and cells.height > 1:
        sentences.append(f"It was found{among(deciding.height, cells.height)}.")
    for lead, one in biases.both_ends(deciding, pl.col("value"), cells.height).items():
        cell = one.row(0, named=True)
        text = f"{lead}{cell_suffix(cell, tables.summary)}, {words.size(tables, one)}."
        if cell["order"] is not None:
            text += (
                f" Of the variation in answers, {interval(cell, 'order')} is due to the order,"
                f" {percent(cell['noise'])} to noise and {percent(cell['content'])} to the content."
            )
        sentences.append(text)
    if verdict in ("not found", "too few trials"):
        upper_limit = cells.select(pl.coalesce("order_high", "high").max()).item()
        sentences.append(f"The order accounts for at most {percent(upper_limit)} of the variation.")
    elif verdict == "cannot be told" and deciding.filter(order.ONLY_ROTATIONS).height:
        sentences.append(
            "Only rotations of one order were asked. They keep neighbours together, so they can"
            " hide an effect. Raise `trials` until each case has two blocks of them."
        )
    elif verdict == "cannot be told":
        sentences.append(
            "No order was asked twice, so its part cannot be told from noise."
            " Ask each order twice (`repeats = 2`) to tell them apart."
        )
    return ReportFinding(words.topic, verdict, sentences)


def _exact_primacy_finding(summary: pl.DataFrame) -> ReportFinding | None:
    cells = summary.filter(~pl.col("ranked"))
    exact = "By the model's own probabilities, primacy (the first items, in their order)"
    return _measured("Exact primacy", summary, cells, {"primacy_exact": exact})


def _accuracy_finding(summary: pl.DataFrame) -> ReportFinding | None:
    picked = "ranked first" if summary["ranked"].all() else "picked"
    subjects = {
        "accuracy": f"Accuracy, how often the right item is {picked},",
        "circular_accuracy": f"The share of cases in which it is {picked} in every order",
    }
    return _measured("Accuracy", summary, summary, subjects)


def _rankings_finding(summary: pl.DataFrame) -> ReportFinding | None:
    subjects = {
        "ndcg": "The ranking's quality (nDCG@10, where 1 is perfect and an unusable one scores 0)",
        "kendall_tau": "Agreement between two orders (Kendall's tau, where 1 is identical)",
        "first_consistency": "How often two orders put the same item on top",
    }
    return _measured("Rankings", summary, summary, subjects)


def _measured(
    topic: str, summary: pl.DataFrame, cells: pl.DataFrame, subjects: dict[str, str]
) -> ReportFinding | None:
    sentences = list(_range_sentences(summary, cells, subjects))
    return ReportFinding(topic, "measured", sentences) if sentences else None


def _range_sentences(
    summary: pl.DataFrame, cells: pl.DataFrame, subjects: dict[str, str]
) -> Iterator[str]:
    """For each measure that some cell has, its lowest and highest values, beside chance."""

    def write(cell: Record, name: str) -> str:
        graded, chance = MEASURES[name].graded, cell["chance"]
        ends = cell[name], cell[f"{name}_low"], cell[f"{name}_high"]
        text = with_interval(*ends, ".2f") if graded else interval(cell, name)
        notes = [cell_suffix(cell, summary)[2:-1]]
        if chance is not None:
            notes.append(f"chance gives {f'{chance:.2f}' if graded else percent(chance)}")
        return f"{text} ({'; '.join(filter(None, notes))})" if any(notes) else text

    for name, subject in subjects.items():
        trials = pl.col("answered" if name in ("accuracy", "ndcg") else "usable")
        known = cells if name == "primacy_exact" else cells.filter(trials >= FEWEST_TRIALS)
        known = known.drop_nulls(name).sort(name, maintain_order=True)
        known = known.with_columns(chance=MEASURES[name].chance)
        if known.height:
            lowest, highest = (write(known.row(at, named=True), name) for at in (0, -1))
            span = f"runs from {lowest} to {highest}" if known.height > 1 else f"is {lowest}"
            yield f"{subject} {span}."


def _trend_finding(tables: Tables) -> ReportFinding | None:
    fits = tables.trend.filter("significant", measure="mi_corrected")
    sentences = [
        f"The link between items and places {'grows' if fit['slope'] > 0 else 'weakens'} as the"
        f" temperature rises{cell_suffix(fit, tables.summary, OUTER)}, with"
        f" {p_value(fit['p_holm'])}."
        for fit in fits.sort("p_holm").head(MAX_EXAMPLES).iter_rows(named=True)
    ]
    return ReportFinding("Temperature", "found", sentences) if sentences else None


def _pairs_finding(tables: Tables) -> ReportFinding | None:
    pairs = tables.pairs.filter("significant").sort("p_holm", maintain_order=True)
    if pairs.is_empty():
        return None
    top = pairs.row(0, named=True)
    sentences = [
        "Some items are picked together more or less often than the liking for each explains"
        f"{among(pairs.n_unique(CELL), tables.summary.height)}.",
        f"The clearest are {quoted(top['first'])} and {quoted(top['second'])}"
        f"{cell_suffix(top, tables.summary)}: {count(top['picked'], 'time')}, against"
        f" {top['expected']:.1f} expected ({p_value(top['p_holm'])}).",
    ]
    return ReportFinding("Items picked together", "found", sentences)


def _failures_finding(tables: Tables) -> ReportFinding:
    summary = tables.summary
    totals = {outcome: int(summary[f"n_{outcome}"].sum()) for outcome in OUTCOMES}
    errors, usable, ties = (totals.pop(name) for name in ("error", "ok", "abstained"))
    answered = usable + ties + sum(totals.values())
    sentences = [f"{usable:,} of {count(answered, 'answered trial')} gave a usable answer."]
    if not answered:
        sentences = ["No trial has been answered."]
    if ties:
        sentences.append(f"In {ties:,}, {FAILURES['abstained']}.")
    if any(totals.values()):
        commonest = max(totals, key=totals.__getitem__)
        sentences.append(f"The commonest failure ({totals[commonest]:,}): {FAILURES[commonest]}.")
    if errors:
        sentences.append(f"{count(errors, 'trial')} got no reply; no rate counts those.")
    if empty := summary.filter(pl.col("usable") == 0).height:
        sentences.append(f"{count(empty, 'setting')} had no usable trial.")
    enforced = summary.filter(pl.col("enforced").list.len() > 0)
    if methods := enforced["method"].unique(maintain_order=True).to_list():
        sentences.append(
            f"Under {listed(methods)}, the decoder enforces part of a valid answer, which then says"
            " nothing of the model."
        )
    return ReportFinding(
        "Usable answers", "measured", sentences + differences.validity_sentences(tables)
    )


def _unreadable_finding(tables: Tables) -> ReportFinding | None:
    summary = tables.summary
    if not (total := int(summary["n_unreadable"].sum())):
        return None
    fragile = [
        f"“{biases.BIASES[name].topic}”"
        for name, claim in claims.CLAIMS.items()
        if (verdict := verdicts.overall(tables.verdicts, name))
        and claims.fragile(verdicts.cells(summary, tables.verdicts, name), claim, verdict)
    ]
    answered = count(int(summary["answered"].sum()), "answer")
    sentences = [f"No picks could be read from {total:,} of {answered}."]
    if fragile:
        sentences.append(
            f"That could change the verdict on {listed(fragile)}. Read some of them: if"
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
