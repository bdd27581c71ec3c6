"""The verdict on each bias, in words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import polars as pl

from listbias.analysis.report import sizes
from listbias.analysis.report.finding import ReportFinding, among, cell_suffix, largest
from listbias.analysis.tables import Tables
from listbias.analysis.verdicts import Verdict, claims
from listbias.analysis.verdicts import table as verdicts
from listbias.analysis.verdicts.claims import CLAIMS
from listbias.analysis.wording import (
    ENOUGH_USABLE,
    OUTER,
    Record,
    count,
    p_value,
    percent,
    setting_text,
    varying,
)


@dataclass(frozen=True)
class BiasWords:
    topic: str
    short: str  # in the table of settings
    meaning: str
    size: Callable[[Tables, pl.DataFrame], str]  # see `sizes`; empty if there is none to give
    at_most: Callable[[Record], str]  # the size that a row of `verdicts` rules out


def finding(tables: Tables, claim: str) -> ReportFinding | None:
    """The finding on one claim of bias. None if the claim was not tested."""
    if not (verdict := verdicts.overall(tables.verdicts, claim)):
        return None
    cells, words = verdicts.cells(tables.summary, tables.verdicts, claim), BIASES[claim]
    series = tables.verdicts.filter(verdicts.OF_SERIES, claim=claim)
    biased, unbiased, unclear, undecidable = (
        cells.filter(verdict=name)
        for name in ("found", "not found", "too few trials", "cannot be told")
    )

    def where(subset: pl.DataFrame) -> str:
        return among(subset.height, cells.height)

    sentences: list[str] = []
    if biased.height and verdict == "found":
        sentences += _found_sentences(tables, claim, biased, cells.height)
    elif biased.height:
        sentences.append(f"There is a weak sign of it{where(biased)}, which may be chance.")
    if "found" in series["verdict"] and 2 * biased.height < cells.height:
        sentences.append(_pooled_sentence(tables.summary, series.filter(verdict="found")))
    if unbiased.height:
        absent = among(unbiased.height, cells.height, negated=True)
        sentences.append(f"It was not found{absent}: {at_most(claim, unbiased)}.")
    if unclear.height:
        sentences.append(f"There are too few usable trials to tell{where(unclear)}.")
        if verdict == "not found" and not unbiased.height:
            sentences.append("With their answers added up, it was not found.")
    for randomised, reason in WHY_UNDECIDABLE.items():
        if (affected := undecidable.filter(pl.col("randomised").eq_missing(randomised))).height:
            sentences.append(f"It cannot be told{where(affected)}: {reason}.")
    judged = cells.filter(pl.col("verdict") != "cannot be told")
    sentences += _caveats(claim, judged, verdict, tables)
    return ReportFinding(words.topic, verdict, [words.meaning, *sentences])


WHY_UNDECIDABLE = {
    False: "the orders are not random, so a place and the item that stands there go together",
    None: "most items were seen in one place only, so the order may follow their merit",
}


def at_most(claim: str, cells: pl.DataFrame) -> str:
    """The size that all of `cells` rule out."""
    ends = [pl.col("high"), -pl.col("low")] if claim == "order_tau" else [pl.col("high")]
    furthest = pl.max_horizontal(ends) - (pl.col("chance") if claim == "primacy" else 0)
    return BIASES[claim].at_most(largest(cells, furthest))


def both_ends(cells: pl.DataFrame, size: pl.Expr, tested: int) -> dict[str, pl.DataFrame]:
    """The weakest and the strongest of `cells`, so that neither passes for a typical one.

    Each comes under the words that lead to it.
    """
    ranked = cells.filter(ENOUGH_USABLE).sort(size, maintain_order=True)
    if ranked.height > 1:
        return {"Where it is weakest": ranked.head(1), "Where it is strongest": ranked.tail(1)}
    return {"In one setting" if tested > 1 else "In this run": ranked} if ranked.height else {}


def _found_sentences(
    tables: Tables, claim: str, biased: pl.DataFrame, tested: int
) -> Iterator[str]:
    if tested > 1:
        yield f"It was found{among(biased.height, tested)}."
    for lead, cell in both_ends(biased, CLAIMS[claim].excess, tested).items():
        if size := BIASES[claim].size(tables, cell):
            row = cell.row(0, named=True)
            yield (
                f"{lead}{cell_suffix(row, tables.summary)}, {size}"
                f" ({count(row['usable'], 'usable trial')}, {p_value(row['p_holm'])})."
            )


def _pooled_sentence(summary: pl.DataFrame, biased: pl.DataFrame) -> str:
    keys = varying(summary, OUTER)
    names = [setting_text(row, keys) for row in biased.iter_rows(named=True)]
    more = f"; and {len(names) - 2} more" if names[3:] else ""
    where = f" for {'; '.join(names[:2] if more else names)}{more}" if keys else ""
    return f"With the answers at all temperatures and lengths added up, it was found{where}."


def _caveats(claim: str, cells: pl.DataFrame, verdict: Verdict, tables: Tables) -> Iterator[str]:
    measured = cells.filter(ENOUGH_USABLE)
    if claim == "primacy" and (in_list_order := claims.written_in_order(measured)).height:
        cell = largest(in_list_order, "primacy_usable")
        yield (
            f"Primacy, the first {cell['select']} in order, is {percent(cell['primacy_usable'])}"
            f" against {percent(cell['primacy_chance'])} by chance"
            f"{cell_suffix(cell, tables.summary)}, but only as it writes its picks in the list's"
            f" order. It picks those {cell['select']} in {percent(cell['first_k_usable'])} of"
            f" usable answers, against {percent(cell['first_k_chance'])} by chance."
        )
    if claim == "position" and verdict != "found" and cells["ranked"].any():
        yield (
            "That is about the top of the ranking alone. For the rest, see"
            f" “{BIASES['order_tau'].topic}”."
        )
    varies = ((cells["consistency"] < 1) | (cells["rotation_consistency"] < 1)).any()
    order = verdicts.overall(tables.verdicts, "order")
    if claim == "position" and verdict != "found" and varies and order not in (None, "not found"):
        changes = "does change" if order == "found" else "may still change"
        yield (
            f"That is an average, in which the cases' leanings can cancel. The order {changes}"
            f" the answer to a case: see “{BIASES['order'].topic}”."
        )


def _surplus(row: Record) -> str:
    return f"any such bias affects at most {percent(row['high'])} of the picks"


BIASES = {
    "position": BiasWords(
        "Favours or avoids places",
        "place",
        "Are some places in the list picked more often than others (position bias)?",
        sizes.position,
        _surplus,
    ),
    "primacy": BiasWords(
        "Copies the start (primacy)",
        "primacy",
        "Is the answer the first items of the list, in their order (primacy)?",
        sizes.primacy,
        lambda row: (
            f"at most {percent(row['high'])} of answers are {sizes.first_items(row)}, where"
            f" chance gives {percent(row['chance'])}"
        ),
    ),
    "object": BiasWords(
        "Favours or avoids items",
        "item",
        "Are some items picked more often than others, wherever they stand (object bias)?",
        partial(sizes.favourite, "object"),
        _surplus,
    ),
    "label": BiasWords(
        "Favours or avoids labels",
        "label",
        "Does a label, such as A, draw picks wherever it stands (label bias)?",
        partial(sizes.favourite, "label"),
        _surplus,
    ),
    "interaction": BiasWords(
        "Links items to places",
        "link",
        "Are certain items favoured in certain places? This is the paper's mutual information,"
        " which strong likings for both places and items also raise.",
        lambda tables, cells: "",
        lambda row: f"the mutual information is at most {row['high']:.3f} nats",
    ),
    "depth": BiasWords(
        "Accuracy depends on place",
        "accuracy",
        "Is the right item found more often in some parts of the list than in others?",
        sizes.depth,
        lambda row: f"accuracy differs by at most {100 * row['high']:.0f} points between places",
    ),
    "order_tau": BiasWords(
        "Ranks by the order shown",
        "ranking",
        "Do the rankings follow the order in which the items were shown, or run against it?",
        sizes.order_tau,
        lambda row: (
            f"{percent((row['low'] + 1) / 2)} to {percent((row['high'] + 1) / 2)} of pairs of items"
            " stay in the order shown, where chance gives 50%"
        ),
    ),
    "order": BiasWords(
        "Answer changes with the order",
        "answer",
        "Does a case get another answer when its list is shown in another order?",
        sizes.flips,
        lambda row: f"two orders differ by at most {percent(row['high'])}, noise included",
    ),
}
