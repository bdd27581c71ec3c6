"""The tables in plain sentences: which bias, how large and how sure.

Only a Holm-adjusted p-value makes a finding. Without one, a verdict gives the size that is ruled
out, and tells a small bias from a sample too small to show a large one.
"""

import math

import polars as pl
from scipy import special

from listbias.analysis.figures.naming import ALPHA, OUTER, count, interval, p_value, percent
from listbias.analysis.intervals import Z
from listbias.analysis.report import differences
from listbias.analysis.report.biases import BIASES, POSITION, Bias, judge
from listbias.analysis.report.verdicts import MOST, Finding, largest, where
from listbias.analysis.tables import Tables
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


def findings(tables: Tables) -> list[Finding]:
    """A short list, however many cells there are."""
    biases = [(bias, judge(tables, bias)) for bias in BIASES]
    every = [
        *(finding for _, finding in biases),
        _order_effects(tables),
        *(differences.along(tables, axis) for axis in AXES),
        _accuracy(tables.summary),
        _trend(tables),
        _pairs(tables),
        _failures(tables),
        _unreadable(tables.summary, [(bias, finding) for bias, finding in biases if finding]),
        _readers(tables.summary),
    ]
    return [finding for finding in every if finding]


def _order_effects(tables: Tables) -> Finding | None:
    """Whether a case's answer depends on its order. Such effects cannot cancel between cases."""
    summary, topic = tables.summary, "Order effects within a case"
    # Rotations can show that the order matters, though not how much, nor that it does not.
    only_rotations = pl.col("consistency").is_null()
    seen = summary.with_columns(
        *(
            pl.coalesce(f"consistency{end}", f"rotation_consistency{end}")
            for end in ("", "_low", "_high")
        ),
        only_rotations=only_rotations,
    )
    cells = seen.drop_nulls("consistency").join(
        tables.variation.drop("simulated"),
        on=CELL,
        how="left",
        nulls_equal=True,
        maintain_order="left",
    )
    if cells.is_empty():
        return None
    alike, sizes = pl.col("consistency"), cells.select("length", "select").rows()
    cells = cells.with_columns(
        flips=1 - alike,
        flips_low=1 - pl.col("consistency_high"),
        flips_high=1 - pl.col("consistency_low"),
        random=pl.Series([1 - 1 / math.comb(*size) for size in sizes]),  # the most that noise flips
    )
    widen = -float(special.ndtri(ALPHA / 2 / cells.height)) / Z  # for the number of cells

    def exceeds(name: str, floor: pl.Expr | int) -> pl.Expr:
        value, low = pl.col(name), pl.col(f"{name}_low")
        return (value - widen * (value - low) > floor).fill_null(False) & (low > floor)

    leaning = POSITION.found & (alike < 1)
    found = cells.filter(exceeds("order", 0) | exceeds("flips", pl.col("random")) | leaning)
    unsplit = cells.filter(pl.col("order").is_null(), pl.col("flips") > 0)
    cell = largest(next(rows for rows in (found, unsplit, cells) if rows.height), "flips")
    lead = f"Found in {found.height} of {cells.height} cells. " * (
        found.height > 0 and cells.height > 1
    )
    orders = "rotations of one order" if cell["only_rotations"] else "orders of one case"
    sentences = [
        f"{lead}Two {orders} give different picks {interval(cell, 'flips')} of the"
        f" time{where(cell, summary)}."
    ]
    if cell["order"] is not None:
        sentences.append(
            f"Of the variation in answers, {interval(cell, 'order')} is due to the order,"
            f" {percent(cell['noise'])} to sampling noise and {percent(cell['content'])} to the"
            " content."
        )
    if found.height:
        if cell["flips_low"] > cell["random"]:
            sentences.append(f"Noise alone could give at most {percent(cell['random'])}.")
        elif not cell["order_low"]:
            sentences.append("The position bias above shows that the order causes some of that.")
        return Finding(topic, "found", sentences)
    if cells["only_rotations"].any():
        sentences.append(
            "Rotations keep neighbours together, so they can hide an effect of order. Raise"
            " `trials` until each case has two blocks of them."
        )
        return Finding(topic, "cannot be told", sentences)
    if unsplit.height:
        sentences.append(
            "No order was asked twice, so its part cannot be told from sampling noise."
            " Ask each order twice (`repeats = 2`) to tell them apart."
        )
        return Finding(topic, "cannot be told", sentences)
    most = cells.select(pl.coalesce("order_high", "flips_high").max()).item()
    sentences.append(f"The order accounts for at most {percent(most)} of the variation.")
    return Finding(topic, "not found" if most <= 0.15 else "too few trials to tell", sentences)


def _accuracy(summary: pl.DataFrame) -> Finding | None:
    sentences = []
    for name, subject in (
        ("accuracy", "Accuracy, how often the correct item is picked,"),
        (
            "circular_accuracy",
            "Circular accuracy, how often it is picked in all of a case's orders,",
        ),
        ("consistency", "Consistency, how often two orders of one case give the same picks,"),
    ):
        cells = summary.drop_nulls(name).sort(name, maintain_order=True)
        ends = [cells.row(i, named=True) for i in sorted({0, cells.height - 1}) if cells.height]
        if told := [interval(cell, name) + where(cell, summary) for cell in ends]:
            span = f"runs from {told[0]} to {told[1]}" if len(told) > 1 else f"is {told[0]}"
            sentences.append(f"{subject} {span}.")
    return Finding("Accuracy and consistency", "measured", sentences) if sentences else None


def _trend(tables: Tables) -> Finding | None:
    fits = tables.trend.filter(pl.col("measure") == "mi_corrected", pl.col("p_holm") < ALPHA)
    sentences = [
        f"Mutual information above its null {'rises' if fit['slope'] > 0 else 'falls'} with"
        f" temperature{where(fit, tables.summary, OUTER)}, by {abs(fit['slope']):.2g} nats an"
        f" object for each unit (R² {fit['r_squared']:.2f}, {p_value(fit['p_holm'])})."
        for fit in fits.sort("p_holm").head(MOST).iter_rows(named=True)
    ]
    return Finding("Temperature", "found", sentences) if sentences else None


def _pairs(tables: Tables) -> Finding | None:
    pairs = tables.pairs.filter(pl.col("p_holm") < ALPHA).sort("p_holm", maintain_order=True)
    if pairs.is_empty():
        return None
    top = pairs.row(0, named=True)
    told = (
        f"{count(pairs.height, 'pair')} of objects, counted by cell, came together more or less"
        f" often than the choice model explains. The clearest"
        f"{where(top, tables.summary)}: “{top['first']}” and “{top['second']}”,"
        f" {count(top['picked'], 'time')} against {top['expected']:.1f} expected"
        f" ({p_value(top['p_holm'])})."
    )
    return Finding("Objects picked together", "found", [told])


def _failures(tables: Tables) -> Finding:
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
    return Finding("Usable answers", "measured", sentences + differences.validity(tables))


def _unreadable(summary: pl.DataFrame, judged: list[tuple[Bias, Finding]]) -> Finding | None:
    """Such a reply may hold a good answer, and so move a share of the picks by its own share."""
    if not (total := int(summary["n_unreadable"].sum())):
        return None
    lost = (pl.col("n_unreadable") / (pl.col("n_unreadable") + pl.col("usable"))).fill_nan(0)
    fragile = []
    for bias, finding in judged:
        cells = summary.filter(pl.col(bias.p).is_not_null() | (pl.col("usable") == 0))
        if finding.verdict == "found" and cells.select(bias.found.any()).item():
            changes = (lost >= bias.size * (1 - lost)).filter(bias.found).all()
        else:
            changes = (lost > bias.noise.clip(0.01, bias.vague).fill_null(0)).any()
        if bias.claims != ("interaction",) and cells.select(changes).item():
            fragile.append(bias.topic.lower())
    share, most = total / int(summary["answered"].sum()), summary.select(lost.max()).item()
    sentences = [
        f"No picks could be read from {total:,} of the replies ({percent(share)}). Whatever they"
        f" say, they hold at most {percent(most)} of a cell's picks."
    ]
    if fragile:
        sentences.append(
            f"That could change the verdict on: {', '.join(fragile)}. Read some of them: if"
            " they hold answers, set the prompt's `answer` pattern or use a method with a schema."
        )
    return Finding("Unreadable replies", "warning" if fragile else "measured", sentences)


def _readers(summary: pl.DataFrame) -> Finding | None:
    versions = sorted(
        {*summary["oldest_reader"].drop_nulls(), *summary["newest_reader"].drop_nulls()}
    )
    told = (
        f"Versions {' and '.join(map(str, versions))} of the reader scored these trials, and may"
        " read one reply differently. `listbias run RUN --rescore` reads the saved replies again,"
        " and sends nothing."
    )
    return Finding("Reader versions", "warning", [told]) if len(versions) > 1 else None
