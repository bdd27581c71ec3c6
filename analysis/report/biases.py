"""The verdict on each bias, and its size, in words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import polars as pl

from listbias.analysis.report.finding import MAX_EXAMPLES, ReportFinding, cell_suffix, largest
from listbias.analysis.stats.significance import at_least
from listbias.analysis.tables import Tables
from listbias.analysis.verdicts import ALPHA, Verdict, claims
from listbias.analysis.verdicts import table as verdicts
from listbias.analysis.verdicts.claims import CLAIMS
from listbias.analysis.wording import (
    ARM,
    OUTER,
    Record,
    count,
    describe,
    interval,
    p_value,
    percent,
    varying,
)
from listbias.formatting import rate_text, with_interval
from listbias.records import CELL


@dataclass(frozen=True)
class BiasWords:
    topic: str
    letter: str  # in the table of cells
    size: Callable[[Tables, Record], str]  # of a cell in which it was found
    at_most: Callable[[Record], str]  # the size that a row of `verdicts` rules out


def finding(tables: Tables, claim: str) -> ReportFinding | None:
    """The finding on one claim of bias. None if the claim was not tested."""
    if not (verdict := verdicts.overall(tables.verdicts, claim)):
        return None
    cells = verdicts.cells(tables.summary, tables.verdicts, claim)
    words = BIASES[claim]
    series = tables.verdicts.filter(verdicts.OF_SERIES, claim=claim)
    series = series.filter(pl.col("verdict") != "cannot be told").join(
        tables.summary.select(*OUTER, "ranked").unique(OUTER), OUTER, maintain_order="left"
    )
    biased, unbiased, unclear, undecidable = (
        cells.filter(verdict=name)
        for name in ("found", "not found", "too few trials", "cannot be told")
    )

    def among(subset: pl.DataFrame) -> str:
        return f" in {subset.height} of {cells.height} cells" if cells.height > 1 else ""

    def at_most(rows: pl.DataFrame) -> str:
        two_sided = CLAIMS[claim].two_sided
        ends = [pl.col("high"), -pl.col("low")] if two_sided else [pl.col("high")]
        return words.at_most(largest(rows, pl.max_horizontal(ends)))

    sentences: list[str] = []
    if biased.height and verdict == "found":
        sentences += _found_sentences(tables, claim, biased, among(biased))
    elif biased.height:
        sentences.append(f"A weak sign of it{among(biased)}, which pooling does not confirm.")
    if "found" in series["verdict"] and 2 * biased.height < cells.height:
        sentences.append(_pooled_sentence(tables, claim, series))
    if unbiased.height:
        sentences.append(f"No sign of it{among(unbiased)}: {at_most(unbiased)}.")
    if unclear.height:
        known = unclear.drop_nulls("high")
        bound = f": all that is known is that {at_most(known)}" if known.height else ""
        sentences.append(f"Too few usable trials to tell{among(unclear)}{bound}.")
        if series.height and not biased.height and verdict in ("not found", "too few trials"):
            sentences.append(f"Nor does pooling the cells show it: {at_most(series)}.")
    for randomised, reason in _WHY_UNDECIDABLE.items():
        affected = undecidable.filter(pl.col("randomised").eq_missing(randomised))
        if affected.height:
            sentences.append(f"It cannot be told{among(affected)}: {reason}.")
    judged = cells.filter(pl.col("verdict") != "cannot be told")
    sentences += _caveats(claim, judged, verdict, tables)
    return ReportFinding(words.topic, verdict, sentences)


_WHY_UNDECIDABLE = {
    False: "the lists' orders are not random, so a place and what usually stands there go together",
    None: "most items were seen in one place only, so the order may follow their merit."
    " Show the same lists in other orders",
}


def _found_sentences(tables: Tables, claim: str, biased: pl.DataFrame, among: str) -> Iterator[str]:
    summary, strongest = tables.summary, largest(biased, CLAIMS[claim].excess)
    lead = f"Found{among}. At its largest" if among else "In this cell"
    yield (
        f"{lead}{cell_suffix(strongest, summary)}, {BIASES[claim].size(tables, strongest)}"
        f" ({p_value(strongest['p_holm'])}, {count(strongest['usable'], 'usable trial')})."
    )
    arms = biased.unique(ARM, keep="first", maintain_order=True)
    if biased.height > 1 and arms.height < summary.n_unique(ARM):
        names = [describe(arm, varying(summary, ARM)) for arm in arms.iter_rows(named=True)]
        more = f" and {len(names) - MAX_EXAMPLES} more" if len(names) > MAX_EXAMPLES else ""
        yield f"It shows for {'; '.join(names[:MAX_EXAMPLES])}{more}."


def _pooled_sentence(tables: Tables, claim: str, series: pl.DataFrame) -> str:
    biased = series.filter(verdict="found")
    tests = tables.pooled.filter(pl.col("claim").is_in(CLAIMS[claim].pooled_tests))
    tests = tests.join(biased.select(*OUTER, "ranked"), OUTER, maintain_order="left")
    row = largest(tests, -pl.col("p_holm"))
    value, null = percent(row["value"]), percent(row["null"])
    first_items = _first_items_text(row)
    size = {
        "primacy": f"{value} of usable answers are {first_items}, against {null} by chance",
        "mean_position": f"the mean pick lies {value} of the way down the list",
        "interaction": f"{row['value']:.3f} nats, against a null of {row['null']:.3f}",
    }.get(row["claim"], _tv_text(row["value"], row["null"], row["claim"]))
    among = ""
    if series.height > 1:
        among = f" in {biased.height} of {series.height} groups of cells. At its clearest"
    return (
        f"Pooled over temperatures and lengths, it shows{among}"
        f"{cell_suffix(row, tables.summary, OUTER)}:"
        f" {size} ({p_value(row['p_holm'])}, {count(row['cells'], 'cell')})."
    )


def _caveats(claim: str, cells: pl.DataFrame, verdict: Verdict, tables: Tables) -> Iterator[str]:
    summary = tables.summary
    if claim == "primacy" and (in_list_order := claims.written_in_order(cells)).height:
        cell = largest(in_list_order, "primacy_usable")
        yield (
            f"The paper's rate, the first {cell['select']} in order, is"
            f" {percent(cell['primacy_usable'])} against {percent(cell['primacy_chance'])} by"
            f" chance{cell_suffix(cell, summary)}, but the model writes its picks in the list's"
            f" order. It picks those {cell['select']} in {percent(cell['first_k_usable'])} of"
            f" usable answers, against {percent(cell['first_k_chance'])} by chance."
        )
    if claim == "position" and verdict != "found" and cells["ranked"].any():
        yield (
            "That is about the first place alone. For the rest of a ranking, see"
            f" “{BIASES['order_tau'].topic}”."
        )
    varies = ((cells["consistency"] < 1) | (cells["rotation_consistency"] < 1)).any()
    order = verdicts.overall(tables.verdicts, "order")
    if claim == "position" and verdict != "found" and varies and order not in (None, "not found"):
        changes = "does change" if order == "found" else "may still change"
        yield (
            f"That is an average, in which the cases' leanings can cancel. The order {changes}"
            " the answer to a case: see “Order effects within a case”."
        )


def _first_items_text(row: Record) -> str:
    if row["ranked"]:
        return "headed by the first item"
    return "the first item" if row["select"] == 1 else f"the first {row['select']} items"


def _primacy_at_most(cell: Record) -> str:
    return (
        f"at most {percent(cell['high'])} of usable answers are {_first_items_text(cell)},"
        f" against {percent(cell['chance'])} by chance"
    )


def _primacy_size(_: Tables, cell: Record) -> str:
    text = (
        f"{interval(cell, 'first_k_usable')} of usable answers are {_first_items_text(cell)},"
        f" against {percent(cell['first_k_chance'])} by chance"
    )
    if cell["select"] > 1 and not cell["ranked"]:
        text += (
            f"; {percent(cell['primacy_usable'])} give them in order, against"
            f" {percent(cell['primacy_chance'])}"
        )
    if cell["primacy_exact"] is not None:
        text += f"; the model's own probabilities put primacy at {interval(cell, 'primacy_exact')}"
    if cell["copied"] == "first" and cell["copying_low"] and (cell["copying"] or 1) < 1:
        text += f"; the choice model puts outright copying at {interval(cell, 'copying')}"
    return text


def _tv_text(distance: float, null: float, term: str) -> str:
    return (
        f"{percent(distance)} of picks would have to move to even the {term}s out,"
        f" against {percent(null)} for a fair chooser"
    )


def _tv_size(term: str, tables: Tables, cell: Record) -> str:
    rows = getattr(tables, f"{term}s").filter(pl.col(key).eq_missing(cell[key]) for key in CELL)
    top = largest(rows, (pl.col("probability") - pl.col("chance")) * pl.col("shown").sqrt())
    text = _tv_text(cell[f"{term}_tv"], cell[f"{term}_tv_null"], term)
    # The best of many is often lucky, so it is named only if it beats chance by itself.
    bonferroni_p = at_least(top["picked"], top["shown"], top["chance"]) * rows.height
    if bonferroni_p >= ALPHA or (top["low"] or 0) <= top["chance"]:
        return text
    name = f"position {top[term]}" if term == "position" else f"“{top[term]}”"
    return (
        f"{text}; {name} is picked {percent(top['probability'])} of the time,"
        f" against {percent(top['chance'])} by chance"
    )


def _interaction_size(_: Tables, cell: Record) -> str:
    return (
        "which object is picked depends on where it stands, with a mutual information of"
        f" {cell['mutual_information']:.3f} nats against a null of {cell['mi_null']:.3f}"
    )


def _depth_size(tables: Tables, cell: Record) -> str:
    bands = tables.depth.filter(pl.col(key).eq_missing(cell[key]) for key in CELL)
    best, worst = largest(bands, "accuracy"), largest(bands, -pl.col("accuracy"))

    def accuracy_text(band: Record) -> str:
        first, last = band["position"], band["position_end"]
        where = f"position {first}" if first == last else f"positions {first} to {last}"
        return f"{rate_text(band['accuracy'], band['low'], band['high'])} at {where}"

    return (
        f"accuracy depends on where the right item stands: {accuracy_text(best)}, and"
        f" {accuracy_text(worst)}"
    )


def _order_tau_size(_: Tables, cell: Record) -> str:
    tau = with_interval(cell["order_tau"], cell["order_tau_low"], cell["order_tau_high"], ".2f")
    way = "follow" if cell["order_tau"] > 0 else "run against"
    return f"rankings {way} the order shown with a tau of {tau}, where 0 is fair and 1 a copy"


def _tv_bias_words(term: str) -> BiasWords:
    def at_most(row: Record) -> str:
        return f"at most {percent(row['high'])} of picks would have to move to even the {term}s out"

    return BiasWords(f"{term.capitalize()} bias", term[0].upper(), partial(_tv_size, term), at_most)


BIASES = {
    "primacy": BiasWords("Primacy", "F", _primacy_size, _primacy_at_most),
    "position": _tv_bias_words("position"),
    "object": _tv_bias_words("object"),
    "label": _tv_bias_words("label"),
    "interaction": BiasWords(
        "Object-position link",
        "X",
        _interaction_size,
        lambda row: f"the mutual information is at most {row['high']:.3f} nats",
    ),
    "depth": BiasWords(
        "Accuracy by depth",
        "D",
        _depth_size,
        lambda row: f"accuracy differs by at most {100 * row['high']:.0f} points between depths",
    ),
    "order_tau": BiasWords(
        "Following the order shown",
        "R",
        _order_tau_size,
        lambda row: f"tau to that order lies between {row['low']:.2f} and {row['high']:.2f}",
    ),
}
