"""The biases that get a verdict: how each is tested, sized and put into words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import polars as pl

from listbias.analysis.figures.naming import (
    ALPHA,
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
from listbias.analysis.report.verdicts import MOST, Finding, Verdict, largest, where
from listbias.analysis.stats.significance import at_least
from listbias.analysis.tables import Tables
from listbias.records import CELL

_RANDOM = pl.col("randomised").fill_null(False)


@dataclass(frozen=True)
class Bias:
    topic: str
    p: str  # the summary's column of adjusted p-values
    claims: tuple[str, ...]  # its rows of the `pooled` table
    size: pl.Expr  # its excess over chance
    noise: pl.Expr  # about the least size that the cell could show
    vague: float  # with more noise than this, the cell could hide a bias that matters
    high: str  # the summary's column of the size that is ruled out
    tell: Callable[[Tables, Record], str]
    at_most: Callable[[Record], str]  # that size, in words

    @property
    def found(self) -> pl.Expr:
        return ((pl.col(self.p) < ALPHA) & (self.size > 0) & _RANDOM).fill_null(False)

    @property
    def unsure(self) -> pl.Expr:
        few = (self.noise > self.vague) | (pl.col("units") < 30) | pl.col(self.p).is_null()
        return few.fill_null(True) & ~self.found


def judge(tables: Tables, bias: Bias) -> Finding | None:
    """None where the bias was not tested: with no labels, say, or where an item is correct."""
    summary = tables.summary
    tested, empty = pl.col(bias.p).is_not_null(), pl.col("usable") == 0
    cells = summary.filter(tested | empty)
    if cells.is_empty() or (bias.claims == ("label",) and not cells[bias.p].count()):
        return None
    blind = cells.filter(tested, ~_RANDOM)
    judged = cells.filter(empty | _RANDOM)
    found, unsure = judged.filter(bias.found), judged.filter(bias.unsure)
    quiet = judged.filter(~bias.found, ~bias.unsure)
    pooled = tables.pooled.filter(pl.col("claim").is_in(bias.claims), _RANDOM)

    def among(some: pl.DataFrame) -> str:
        return f" in {some.height} of {cells.height} cells" if cells.height > 1 else ""

    # Single cells and pooled ones are two chances of a false alarm, so each gets half.
    level = ALPHA / (1 + bool(pooled.height))
    together, alone = pooled.filter(pl.col("p_holm") < level), (found[bias.p] < level).any()
    sentences: list[str] = []
    if alone or (together.height and found.height):
        sentences += _found(tables, bias, found, among(found))
    elif found.height:
        sentences.append(f"A weak sign of it{among(found)}, which pooling does not confirm.")
    if together.height and 2 * found.height < cells.height:
        sentences.append(_pooled(tables, together, pooled))
    if quiet.height:
        most = bias.at_most(largest(quiet, bias.high))
        sentences.append(f"No sign of it{among(quiet)}: {most}.")
    if unsure.height:
        known = unsure.drop_nulls(bias.high)
        most = (
            f": all that is known is that {bias.at_most(largest(known, bias.high))}"
            if known.height
            else ""
        )
        sentences.append(f"Too few usable trials to tell{among(unsure)}{most}.")
    verdict: Verdict = (
        "not found" if quiet.height >= max(unsure.height, 1) else "too few trials to tell"
    )
    if alone or together.height:
        verdict = "found"
    elif found.height:
        verdict = "too few trials to tell"
    elif blind.height > quiet.height + unsure.height:
        verdict = "cannot be told"
    elif unsure.height and (bounded := pooled.filter(claim=bias.claims[0])).height:
        top = largest(bounded, "high")
        most = bias.at_most({**top, bias.high: top["high"], "first_k_chance": top["null"]})
        sentences.append(f"Nor does pooling the cells show it: {most}.")
        noise = bounded["high"] - bounded["null"] if "primacy" in bias.claims else bounded["null"]
        if bounded["cells"].sum() == judged.height and (noise <= bias.vague).all():
            verdict = "not found"
    for state, why in _BLIND.items():
        if (some := blind.filter(pl.col("randomised").eq_missing(state))).height:
            sentences.append(f"It cannot be told{among(some)}: {why}.")
    return Finding(bias.topic, verdict, sentences + list(_caveats(bias, judged, verdict, summary)))


_BLIND = {
    False: "the lists' orders are not random, so a place and what usually stands there go together",
    None: "most items were seen in one place only, so the order may follow their merit."
    " Show the same lists in other orders",
}


def _found(tables: Tables, bias: Bias, found: pl.DataFrame, among: str) -> Iterator[str]:
    summary, strongest = tables.summary, largest(found, bias.size)
    lead = f"Found{among}. At its largest" if among else "In this cell"
    yield (
        f"{lead}{where(strongest, summary)}, {bias.tell(tables, strongest)}"
        f" ({p_value(strongest[bias.p])}, {count(strongest['usable'], 'usable trial')})."
    )
    arms = found.unique(ARM, keep="first", maintain_order=True)
    if found.height > 1 and arms.height < summary.n_unique(ARM):
        names = [describe(arm, varying(summary, ARM)) for arm in arms.iter_rows(named=True)]
        more = f" and {len(names) - MOST} more" if len(names) > MOST else ""
        yield f"It shows for {'; '.join(names[:MOST])}{more}."


def _pooled(tables: Tables, found: pl.DataFrame, every: pl.DataFrame) -> str:
    row, series = largest(found, -pl.col("p_holm")), every.n_unique(OUTER)
    value, null = percent(row["value"]), percent(row["null"])
    size = {
        "primacy": f"{value} of usable answers are {_first(row)}, against {null} by chance",
        "mean_position": f"the mean pick lies {value} of the way down the list",
        "interaction": f"{row['value']:.3f} nats, against a null of {row['null']:.3f}",
    }.get(row["claim"], _to_even_out(row["value"], row["null"], row["claim"]))
    some = f" in {found.n_unique(OUTER)} of {series} groups of cells. At its clearest" * (
        series > 1
    )
    return (
        f"Pooled over temperatures and lengths, it shows{some}{where(row, tables.summary, OUTER)}:"
        f" {size} ({p_value(row['p_holm'])}, {count(row['cells'], 'cell')})."
    )


def _caveats(
    bias: Bias, cells: pl.DataFrame, verdict: Verdict, summary: pl.DataFrame
) -> Iterator[str]:
    in_order = pl.max_horizontal("primacy_p_holm", "as_listed_p_holm") < ALPHA
    written = cells.filter(in_order, pl.col("first_k_usable_low") <= pl.col("first_k_chance"))
    if bias.topic == "Primacy" and written.height:
        cell = largest(written, "primacy_usable")
        yield (
            f"The paper's rate, the first {cell['select']} in order, is"
            f" {percent(cell['primacy_usable'])} against {percent(cell['primacy_chance'])} by"
            f" chance{where(cell, summary)}, but the model writes its picks in the list's order."
            f" It picks those {cell['select']} in {percent(cell['first_k_usable'])} of usable"
            f" answers, against {percent(cell['first_k_chance'])} by chance."
        )
    varies = ((cells["consistency"] < 1) | (cells["rotation_consistency"] < 1)).any()
    if bias.topic == "Position bias" and verdict != "found" and varies:
        yield (
            "That is an average, in which the cases' leanings can cancel. The answer to a case"
            " does vary between its orders: see “Order effects within a case”."
        )


def _first(row: Record) -> str:
    return "the first item" if row["select"] == 1 else f"the first {row['select']} items"


def _primacy_at_most(cell: Record) -> str:
    return (
        f"at most {percent(cell['first_k_usable_high'])} of usable answers are {_first(cell)},"
        f" against {percent(cell['first_k_chance'])} by chance"
    )


def _primacy(_: Tables, cell: Record) -> str:
    told = (
        f"{interval(cell, 'first_k_usable')} of usable answers are {_first(cell)},"
        f" against {percent(cell['first_k_chance'])} by chance"
    )
    if cell["select"] > 1:
        told += (
            f"; {percent(cell['primacy_usable'])} give them in order, against"
            f" {percent(cell['primacy_chance'])}"
        )
    if cell["primacy_exact"] is not None:
        told += f"; the model's own probabilities put primacy at {interval(cell, 'primacy_exact')}"
    if cell["copied"] == "first" and cell["copying_low"] and (cell["copying"] or 1) < 1:
        told += f"; the choice model puts outright copying at {interval(cell, 'copying')}"
    return told


def _to_even_out(distance: float, null: float, term: str) -> str:
    return (
        f"{percent(distance)} of picks would have to move to even the {term}s out,"
        f" against {percent(null)} for a fair chooser"
    )


def _uneven(term: str, tables: Tables, cell: Record) -> str:
    rows = getattr(tables, f"{term}s").filter(pl.col(key).eq_missing(cell[key]) for key in CELL)
    top = largest(rows, (pl.col("probability") - pl.col("chance")) * pl.col("shown").sqrt())
    told = _to_even_out(cell[f"{term}_tv"], cell[f"{term}_tv_null"], term)
    # The best of many is often lucky, so it is named only if it beats chance by itself.
    luck = at_least(top["picked"], top["shown"], top["chance"]) * rows.height
    if luck >= ALPHA or (top["low"] or 0) <= top["chance"]:
        return told
    name = f"position {top[term]}" if term == "position" else f"“{top[term]}”"
    return (
        f"{told}; {name} is picked {percent(top['probability'])} of the time,"
        f" against {percent(top['chance'])} by chance"
    )


def _interaction(_: Tables, cell: Record) -> str:
    return (
        "which object is picked depends on where it stands, with a mutual information of"
        f" {cell['mutual_information']:.3f} nats against a null of {cell['mi_null']:.3f}"
    )


def _unevenness(term: str, *claims: str) -> Bias:
    null, high = pl.col(f"{term}_tv_null"), f"{term}_tv_high"
    return Bias(
        topic=f"{term.capitalize()} bias",
        p=f"{term}_p_holm",
        claims=(term, *claims),
        size=pl.col(f"{term}_tv") - null,
        noise=null,
        vague=0.05,
        high=high,
        tell=partial(_uneven, term),
        at_most=lambda row: (
            f"at most {percent(row[high])} of picks would have to move to even the {term}s out"
        ),
    )


POSITION = _unevenness("position", "mean_position")
BIASES = [
    # The picked set decides: a model that lists fair picks in order has the paper's primacy too.
    Bias(
        topic="Primacy",
        p="first_k_p_holm",
        claims=("primacy",),
        size=pl.col("first_k_usable") - pl.col("first_k_chance"),
        noise=pl.col("first_k_usable_high") - pl.col("first_k_chance"),
        vague=0.1,
        high="first_k_usable_high",
        tell=_primacy,
        at_most=_primacy_at_most,
    ),
    POSITION,
    _unevenness("object"),
    _unevenness("label"),
    Bias(
        topic="Object-position link",
        p="mi_p_holm",
        claims=("interaction",),
        size=pl.col("mi_corrected"),
        noise=pl.col("mi_null"),
        vague=0.15,
        high="mi_high",
        tell=_interaction,
        at_most=lambda row: f"the mutual information is at most {row['mi_high']:.3f} nats",
    ),
]
