"""Every kind of table: the rows and columns that it shows, and the words around them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from listbias.analysis.figures.rows import COMPARED
from listbias.analysis.figures.view import View
from listbias.analysis.measures import PAPER_RATES
from listbias.analysis.naming import (
    ARM,
    CONDITIONS,
    KEYS,
    Record,
    column_title,
    overall_contrasts,
    percent,
    sample_size_text,
    varying,
)
from listbias.analysis.report.biases import BIASES
from listbias.analysis.report.sheets import (
    Column,
    Shaded,
    Sheet,
    beside,
    estimate,
    number,
    p,
    rate,
    share,
    sheet,
)
from listbias.analysis.tables import Tables
from listbias.analysis.verdicts import table as verdicts
from listbias.records import CELL, OUTCOMES

_HOLM = " p-values are Holm-adjusted."
_INTERVALS, _PERCENT = "With 95% intervals.", "In %, with 95% intervals."


@dataclass(frozen=True)
class Content:
    tables: tuple[str, ...]  # those that `make` reads
    make: Callable[[str, Tables, View], Sheet | None]
    terms: Sequence[str] = ()  # what tells its rows apart, besides the cell


def make(name: str, tables: Tables, view: View) -> Sheet | None:
    """None if the tables have nothing for it."""
    found = CONTENTS[name].make(name, tables, view)
    if found and name not in ("chance", "outcomes"):
        return replace(found, caption=f"{found.caption} {sample_size_text(tables.summary)}")
    return found


def several(names: Sequence[str], tables: Tables, view: View) -> Iterator[Sheet]:
    return filter(None, (make(name, tables, view) for name in names))


def chance(summary: pl.DataFrame) -> pl.DataFrame:
    """The paper's Table 1, for this run's lengths."""
    return summary.select("length", "select", "primacy_chance").unique().sort("select", "length")


def _chance(name: str, tables: Tables, view: View) -> Sheet | None:
    note = "How often a fair chooser returns the first k of n items in order: (n-k)!/n!."
    columns = {"Probability of primacy": share("primacy_chance")}
    return sheet(name, "Primacy by chance", note, chance(tables.summary), view, columns)


def _with_verdicts(tables: Tables) -> pl.DataFrame:
    """The summary with a column for each claim, which is null where it was not tested."""
    cells = tables.summary
    for claim in BIASES:
        tested = tables.verdicts.filter(verdicts.OF_CELL, claim=claim).drop_nulls("p_holm")
        column = tested.select(*CELL, pl.col("verdict").alias(f"{claim} verdict"))
        cells = cells.join(column, CELL, "left", nulls_equal=True, maintain_order="left")
    return cells


def _found(claim: str) -> pl.Expr:
    return pl.col(f"{claim} verdict").eq_missing("found")


def _overview(name: str, tables: Tables, view: View) -> Sheet | None:
    """A row for each model and method, with the number of its cells that show each bias."""
    tested = {claim: pl.col(f"{claim} verdict").count() for claim in BIASES}
    arms = (
        _with_verdicts(tables)
        .group_by(ARM, maintain_order=True)
        .agg(
            pl.col("simulated").any(),
            *(_found(claim).sum().alias(bias.topic) for claim, bias in BIASES.items()),
            *(
                pl.when(cells > 0).then(cells).alias(f"{claim}_tested")
                for claim, cells in tested.items()
            ),
            answered=pl.col("answered").sum(),
            usable=(pl.col("usable").sum() / pl.col("answered").sum()).fill_nan(None),
            low=pl.col("primacy").min(),
            high=pl.col("primacy").max(),
        )
    )

    def span(row: Record) -> str:
        return " to ".join(dict.fromkeys([percent(row["low"]), percent(row["high"])]))

    def tally(found: str, tested: str) -> Column:
        return Column(tested, lambda row: f"{row[found]} of {row[tested]}")

    columns = {
        "Answered": number("answered"),
        "Usable": share("usable"),
        "Primacy rate": Column("low", span),
        **{bias.topic: tally(bias.topic, f"{claim}_tested") for claim, bias in BIASES.items()},
    }
    note = (
        "Under each bias are the cells that show it, of those tested. A 0 may mean too few trials."
    )
    return sheet(name, "At a glance", note, arms, view, columns)


def _cells(name: str, tables: Tables, view: View) -> Sheet | None:
    """Every cell in one grid, with one of the axes across the top."""
    found = [pl.when(_found(claim)).then(pl.lit(bias.letter)) for claim, bias in BIASES.items()]
    judged = _with_verdicts(tables)
    cells = judged.select(
        *CELL,
        "simulated",
        excess="position_tv_corrected",
        found=pl.concat_str(found, ignore_nulls=True),
    )
    wide = [key for key in reversed(varying(cells)) if cells[key].n_unique() <= 6]
    across = next((key for key in wide if key in CONDITIONS), None)
    levels = view.order(cells, across) if across else [None]
    down = [key for key in CELL if key != across]
    grid = cells.group_by(down, maintain_order=True).agg(
        pl.col("simulated").any(),
        *(
            pl.struct("excess", "found")
            .filter(pl.col(across).eq_missing(level) if across else pl.col("found").is_not_null())
            .first()
            .alias(str(at))
            for at, level in enumerate(levels)
        ),
    )

    def write(column: str, row: Record) -> str:
        size, marks = row[column]["excess"], row[column]["found"]
        text = Shaded("n/a" if size is None else f"{size:.0%} {marks}".strip())
        text.shade = min(1, 1.5 * size) if size and marks else 0
        return text

    heads = [view.level(across, level) for level in levels] if across else ["Position bias"]
    columns = {head: Column(str(at), partial(write, str(at))) for at, head in enumerate(heads)}
    tested = [bias for claim, bias in BIASES.items() if judged[f"{claim} verdict"].count()]
    key = ", ".join(f"{bias.letter} {bias.topic.lower()}" for bias in tested)
    note = (
        "The number is the position bias: the share of picks that would have to move to even the"
        " positions out, corrected for sampling noise."
    ) + f" Letters name what was found: {key}." * bool(key)
    made = sheet(name, "Every cell", note, grid, view, columns)
    return made and replace(made, data=cells)


def _outcomes(name: str, tables: Tables, view: View) -> Sheet | None:
    counts = tables.summary.group_by(ARM, maintain_order=True).agg(
        pl.col("simulated").any(), pl.col("^n_.*$").sum()
    )
    seen = ["ok", *(outcome for outcome in OUTCOMES if counts[f"n_{outcome}"].sum())]
    columns = {column_title(x).replace("Ok", "Usable"): number(f"n_{x}") for x in seen}
    return sheet(name, "Trials by outcome", "", counts, view, columns)


def _contrasts(name: str, tables: Tables, view: View) -> Sheet | None:
    table = tables.contrasts if name == "contrasts" else overall_contrasts(tables.contrasts)
    if name != "contrasts" and "between" not in view.where and table["between"].is_in(ARM).any():
        table = table.filter(pl.col("between").is_in(ARM))
    if name != "contrasts" and "measure" not in view.where:
        table = table.filter(pl.col("measure").is_in([*COMPARED, "mean_position"]))
    table = view.select(table, ["between"])
    shown = varying(tables.summary, KEYS)

    def pair(row: Record) -> str:
        other, baseline = (view.level(row["between"], row[side]) for side in ("other", "baseline"))
        held = view.describe(row, [key for key in ARM if key != row["between"]])
        return f"{other} minus {baseline} ({held})"

    def where(row: Record) -> str:
        keys = [key for key in shown if key not in (*ARM, row["between"])]
        return f"all {row['cells']}" if row["pooled"] else view.describe(row, keys) or "1"

    texts = [(pair(row), where(row)) for row in table.iter_rows(named=True)]
    names = pl.DataFrame(texts, {"pair": pl.String, "cell": pl.String}, orient="row")
    bounded = table["bound_low"].ne(table["bound_high"]).any()
    columns = {
        "Other": number("other_rate", ".1f", 100),
        "Baseline": number("baseline_rate", ".1f", 100),
        "Difference": estimate("difference", "difference_", ".1f", 100),
        **({"Bounds": Column("bound_low", _bounds)} if bounded else {}),
        "p": p("p_holm"),
    }
    note = "In %: the first (other) minus the baseline, with its 95% interval."
    note += " The bounds hold whatever the unusable replies would have been." * bounded + _HOLM
    title = "Contrasts" + ", overall" * (name != "contrasts")
    return sheet(name, title, note, table.hstack(names), view, columns, ["cell", "measure"], "pair")


def _bounds(row: Record) -> str:
    return " to ".join(number(end, ".1f", 100).write(row) for end in ("bound_low", "bound_high"))


def _plain(
    source: str, title: str, note: str, columns: Mapping[str, Column], *terms: str
) -> Content:
    def make(name: str, tables: Tables, view: View) -> Sheet | None:
        table: pl.DataFrame = getattr(tables, "summary" if source == "rates" else source)
        if source == "pairs":  # too many to list, so the clearest are kept
            table = table.sort("p", nulls_last=True, maintain_order=True).head(200)
        return sheet(name, title, note, table, view, columns, terms)

    return Content((source,), make, terms)


def _rates(*names: str) -> dict[str, Column]:
    return {column_title(name): rate(name) for name in names}


_COUNTS = {"Shown": number("shown"), "Picked": number("picked")}
_PICKED = {
    **_COUNTS,
    "Probability": estimate("probability"),
    "Exact": estimate("probability_exact", "probability_exact_"),
    "Chance": number("chance", ".3f"),
}
_NATS = ["mutual_information", "mi_null", "mi_corrected"]
# Those short enough for the report's page, in its order.
SHORT = {
    "summary": _plain(
        "rates", "Rates", _PERCENT, {"Answered": number("answered"), **_rates(*PAPER_RATES)}
    ),
    "summary-primacy": _plain(
        "summary",
        "Primacy among usable answers",
        f"{_PERCENT} p tests the first k, in any order, against chance.{_HOLM}",
        {
            "Usable": number("usable"),
            "Primacy": rate("primacy_usable"),
            "First k": rate("first_k_usable"),
            "First k by chance": number("first_k_chance", ".2g", 100),
            "p": p("first_k_p_holm"),
        },
    ),
    "summary-exact": _plain(
        "summary",
        "Exact probability of primacy",
        f"{_PERCENT} Unwalked: the probability of the replies that were sampled, not summed.",
        {**_rates("primacy_exact"), "Unwalked": number("unwalked", ".2g", 100)},
    ),
    "summary-bias": _plain(
        "summary",
        "Biases",
        f"Total-variation distances and mutual information (nats), each null in brackets.{_HOLM}",
        {
            "Position TV": beside("position_tv", "position_tv_null"),
            "Position p": p("position_p_holm"),
            "Object TV": beside("object_tv", "object_tv_null"),
            "Object p": p("object_p_holm"),
            "MI": beside("mutual_information", "mi_null"),
            "MI p": p("mi_p_holm"),
        },
    ),
    "summary-labels": _plain(
        "summary",
        "Label bias",
        f"The total-variation distance of the labels picked, its null in brackets.{_HOLM}",
        {"Label TV": beside("label_tv", "label_tv_null"), "p": p("label_p_holm")},
    ),
    "summary-accuracy": _plain(
        "summary",
        "Accuracy and consistency",
        _PERCENT,
        _rates("accuracy", "consistency", "repeatability"),
    ),
    "summary-robustness": _plain(
        "summary",
        "Accuracy over positions",
        f"{_PERCENT} RStd is the standard deviation of accuracy over the correct item's positions,"
        " its null in brackets.",
        {**_rates("circular_accuracy"), "RStd": beside("rstd", "rstd_null", ".1f")},
    ),
    "variation": _plain(
        "variation", "What decides the picks", _PERCENT, _rates("content", "order", "noise")
    ),
    "summary-order": _plain(
        "summary",
        "Ends of the list and output order",
        _PERCENT,
        _rates("first_k", "recency", "as_listed", "sorted"),
    ),
    "summary-copying": _plain(
        "summary",
        "Copying and mean position",
        f"{_PERCENT} Copying is the share of answers that copy an end of the list, in a mixture"
        " with fair picks. Mean position runs from 0 (first) to 100 (last).",
        _rates("copying", "mean_position"),
    ),
    "summary-guard": _plain("summary", "Guard rails", _PERCENT, _rates("guard_passed", "faithful")),
    "pooled": _plain(
        "pooled",
        "Each bias over all lengths and temperatures",
        f"The size of each, its null in brackets, and its upper 95% limit.{_HOLM}",
        {
            "Cells": number("cells"),
            "Trials": number("trials"),
            "Size": beside("value", "null"),
            "At most": number("high", ".3f"),
            "p": p("p_holm"),
        },
        "claim",
    ),
    "contrasts-overall": Content(("contrasts",), _contrasts, ["between", "measure"]),
    "trend": _plain(
        "trend",
        "Mutual information on temperature",
        f"Least-squares lines in nats per object, with 95% intervals.{_HOLM}",
        {
            "Slope": estimate("slope", "slope_", ".2g"),
            "R²": number("r_squared", ".3f"),
            "p": p("p_holm"),
        },
        "measure",
    ),
    "chance": Content(("rates",), _chance),
}
CONTENTS = {
    "overview": Content(("summary", "verdicts"), _overview),
    "cells": Content(("summary", "verdicts"), _cells),
    "outcomes": Content(("rates",), _outcomes),
    **SHORT,
    **{
        f"{term}s": _plain(f"{term}s", f"Picks by {term}", _INTERVALS, _PICKED, term)
        for term in ("position", "object", "group", "label")
    },
    "joint": _plain(
        "joint", "Picks by object and position", _INTERVALS, _PICKED, "object", "position"
    ),
    "information": _plain(
        "information",
        "Mutual information by object",
        "In nats.",
        {column_title(name): number(name, ".4f") for name in _NATS},
        "object",
    ),
    "trend_points": _plain(
        "trend_points",
        "Mutual information by temperature",
        "In nats.",
        {"Mean": number("mean", ".4f"), "SD": number("sd", ".4f")},
        "measure",
    ),
    "choice": _plain(
        "choice",
        "Choice model",
        _INTERVALS,
        {"Effect": estimate("effect", form=".2f")},
        "term",
        "object",
        "label",
        "position",
    ),
    "pairs": _plain(
        "pairs",
        "Objects picked together",
        f"At most 200 pairs, those with the smallest p.{_HOLM}",
        {**_COUNTS, "Expected": number("expected", ".1f"), "p": p("p_holm")},
        "first",
        "second",
    ),
    "accuracy": _plain(
        "accuracy",
        "Accuracy by the correct item's position",
        _INTERVALS,
        {"Trials": number("trials"), "Accuracy": estimate("accuracy")},
        "position",
    ),
    "contrasts": Content(("contrasts",), _contrasts, ["between", "measure"]),
}
