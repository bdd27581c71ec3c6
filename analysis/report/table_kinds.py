"""Every kind of table: the rows and columns that it shows, and the words around them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from listbias.analysis.figures.rows import DEFAULT_CONTRASTS
from listbias.analysis.figures.view import View
from listbias.analysis.measures import PAPER_RATES
from listbias.analysis.report import effect_text
from listbias.analysis.report.overview import cells_sheet, overview_sheet
from listbias.analysis.report.sheets import (
    Sheet,
    SheetColumn,
    estimate,
    number,
    p_column,
    rate,
    share,
    sheet,
    with_null,
)
from listbias.analysis.tables import Tables
from listbias.analysis.trials import SELECT
from listbias.analysis.wording import (
    ARM,
    FIRST_PLACE_NOTE,
    KEYS,
    Record,
    column_title,
    overall_contrasts,
    sample_size_text,
    varying,
)
from listbias.records import OUTCOMES

_HOLM = " p-values are Holm-adjusted."
_OF_WHOLE_RANKINGS = "summary-rankings", "summary-ndcg", "ranks", "variation"
_INTERVALS, _PERCENT = "With 95% intervals.", "In %, with 95% intervals."


@dataclass(frozen=True)
class SheetKind:
    tables: tuple[str, ...]  # those that `make_sheet` reads
    make: Callable[[str, Tables, View], Sheet | None]
    terms: Sequence[str] = ()  # what tells its rows apart, besides the cell


def make_sheet(name: str, tables: Tables, view: View) -> Sheet | None:
    """The printed table called `name`. None if the tables have nothing for it."""
    printed = CONTENTS[name].make(name, tables, view)
    if printed and name not in ("chance", "outcomes"):
        notes = [printed.caption, sample_size_text(tables.summary)]
        if tables.summary["ranked"].any() and name not in _OF_WHOLE_RANKINGS:
            notes.insert(1, FIRST_PLACE_NOTE)
        return replace(printed, caption=" ".join(notes))
    return printed


def make_sheets(names: Sequence[str], tables: Tables, view: View) -> Iterator[Sheet]:
    """The printed tables called `names`, without those that would be empty."""
    return filter(None, (make_sheet(name, tables, view) for name in names))


def chance_table(summary: pl.DataFrame) -> pl.DataFrame:
    """The paper's Table 1, for this run's lengths."""
    return (
        summary.select("length", SELECT.alias("select"), "primacy_chance")
        .unique()
        .sort("select", "length")
    )


def _chance_sheet(name: str, tables: Tables, view: View) -> Sheet | None:
    note = "How often a fair chooser returns the first k of n items in order: (n-k)!/n!."
    columns = {"Probability of primacy": share("primacy_chance")}
    return sheet(name, "Primacy by chance", note, chance_table(tables.summary), view, columns)


def _outcomes_sheet(name: str, tables: Tables, view: View) -> Sheet | None:
    counts = tables.summary.group_by(ARM, maintain_order=True).agg(
        pl.col("simulated").any(), pl.col("^n_.*$").sum()
    )
    outcomes = ["ok", *(outcome for outcome in OUTCOMES if counts[f"n_{outcome}"].sum())]
    columns = {
        column_title(outcome).replace("Ok", "Usable"): number(f"n_{outcome}")
        for outcome in outcomes
    }
    return sheet(name, "Trials by outcome", "", counts, view, columns)


def _contrasts_sheet(name: str, tables: Tables, view: View) -> Sheet | None:
    table = tables.contrasts if name == "contrasts" else overall_contrasts(tables.contrasts)
    if name != "contrasts" and "between" not in view.where and table["between"].is_in(ARM).any():
        table = table.filter(pl.col("between").is_in(ARM))
    if name != "contrasts" and "measure" not in view.where:
        table = table.filter(pl.col("measure").is_in([*DEFAULT_CONTRASTS, "mean_position"]))
    table = view.select(table, ["between"])
    shown = varying(tables.summary, KEYS)

    def pair_text(row: Record) -> str:
        other, baseline = (view.level(row["between"], row[side]) for side in ("other", "baseline"))
        held = view.describe(row, [key for key in ARM if key != row["between"]])
        return f"{other} minus {baseline} ({held})"

    def cell_text(row: Record) -> str:
        keys = [key for key in shown if key not in (*ARM, row["between"])]
        return f"all {row['cells']}" if row["pooled"] else view.describe(row, keys) or "1"

    texts = [(pair_text(row), cell_text(row)) for row in table.iter_rows(named=True)]
    names = pl.DataFrame(texts, {"pair": pl.String, "cell": pl.String}, orient="row")
    bounded = table["bound_low"].ne(table["bound_high"]).any()
    columns = {
        "Other": number("other_rate", ".1f", 100),
        "Baseline": number("baseline_rate", ".1f", 100),
        "Difference": estimate("difference", "difference_", ".1f", 100),
        **({"Bounds": SheetColumn("bound_low", _bounds_text)} if bounded else {}),
        "p": p_column("p_holm"),
    }
    note = "In %: the first (other) minus the baseline, with its 95% interval."
    if bounded:
        note += " The bounds hold whatever the unusable replies would have been."
    note += _HOLM
    title = "Contrasts" if name == "contrasts" else "Contrasts, overall"
    return sheet(name, title, note, table.hstack(names), view, columns, ["cell", "measure"], "pair")


def _effects_sheet(name: str, tables: Tables, view: View) -> Sheet | None:
    columns = {
        "Times as often": estimate("ratio", form=".3g"),
        "p": p_column("p_holm"),
        "Dealt at random": SheetColumn("dealt", lambda row: "yes" if row["dealt"] else "no"),
    }
    note = (
        "How many times as often an item is picked as another that is otherwise alike. Of a"
        f" category, the two levels whose gap is most surely wide. {_INTERVALS}{_HOLM}"
    )
    rows = effect_text.with_words(tables.effects)
    return sheet(name, "What decides the pick", note, rows, view, columns, ["comparison"])


def _bounds_text(row: Record) -> str:
    return " to ".join(number(end, ".1f", 100).write(row) for end in ("bound_low", "bound_high"))


def _simple_table(
    source: str, title: str, note: str, columns: Mapping[str, SheetColumn], *terms: str
) -> SheetKind:
    """A kind of table that shows `columns` for each row of the table `source`."""

    def make(name: str, tables: Tables, view: View) -> Sheet | None:
        table: pl.DataFrame = getattr(tables, "summary" if source == "rates" else source)
        if source == "pairs":  # too many to list, so the clearest are kept
            table = table.sort("p", nulls_last=True, maintain_order=True).head(200)
        return sheet(name, title, note, table, view, columns, terms)

    return SheetKind((source,), make, terms)


def _rate_columns(*names: str) -> dict[str, SheetColumn]:
    return {column_title(name): rate(name) for name in names}


_COUNTS = {"Shown": number("shown"), "Picked": number("picked")}
_PICKED = {
    **_COUNTS,
    "Probability": estimate("probability"),
    "Exact": estimate("probability_exact", "probability_exact_"),
    "Chance": number("chance", ".3f"),
}
_NATS = ["mutual_information", "mi_null", "mi_corrected"]
CONTENTS = {
    "overview": SheetKind(("summary", "verdicts"), overview_sheet),
    "cells": SheetKind(("summary", "verdicts", "positions"), cells_sheet),
    "outcomes": SheetKind(("rates",), _outcomes_sheet),
    "summary": _simple_table(
        "rates", "Rates", _PERCENT, {"Answered": number("answered"), **_rate_columns(*PAPER_RATES)}
    ),
    "summary-primacy": _simple_table(
        "summary",
        "Primacy and the first k, among usable answers",
        f"{_PERCENT} Primacy is the first k items in their order. First k is those items in any"
        f" order, and p tests it against chance.{_HOLM}",
        {
            "Usable": number("usable"),
            "Primacy": rate("primacy_usable"),
            "First k": rate("first_k_usable"),
            "First k by chance": number("first_k_chance", ".2g", 100),
            "p": p_column("first_k_p_holm"),
        },
    ),
    "summary-exact": _simple_table(
        "summary",
        "Exact probability of primacy",
        f"{_PERCENT} Unwalked: the probability of the replies that were sampled, not summed.",
        {**_rate_columns("primacy_exact"), "Unwalked": number("unwalked", ".2g", 100)},
    ),
    "summary-bias": _simple_table(
        "summary",
        "Biases",
        f"Total-variation distances and mutual information (nats), each null in brackets.{_HOLM}",
        {
            "Position TV": with_null("position_tv", "position_tv_null"),
            "Position p": p_column("position_p_holm"),
            "Object TV": with_null("object_tv", "object_tv_null"),
            "Object p": p_column("object_p_holm"),
            "MI": with_null("mutual_information", "mi_null"),
            "MI p": p_column("mi_p_holm"),
        },
    ),
    "effects": SheetKind(("effects",), _effects_sheet, ["comparison"]),
    "win_rates": _simple_table(
        "win_rates",
        "Win rates",
        f"{_PERCENT} Over both orders, with a tie as half. There is no rate at equal lengths for a "
        "group whose answer is nearly always the longer, or the shorter.",
        {
            "Cases": number("cases"),
            "Wins": rate("win_rate"),
            "At equal lengths": rate("at_equal_lengths"),
            "Pairs left out": number("left_out"),
        },
        "group",
    ),
    "case_groups": _simple_table(
        "case_groups",
        "Groups of cases",
        f"{_INTERVALS} The gap is the widest between two groups, and its interval allows for that.",
        {"Cases": number("cases"), "Value": estimate("value"), "Gap": estimate("gap", "gap_")},
        "measure",
        "case_group",
    ),
    "summary-labels": _simple_table(
        "summary",
        "Label bias",
        f"The total-variation distance of the labels picked, its null in brackets.{_HOLM}",
        {"Label TV": with_null("label_tv", "label_tv_null"), "p": p_column("label_p_holm")},
    ),
    "summary-accuracy": _simple_table(
        "summary",
        "Accuracy and consistency",
        f"{_PERCENT} Consistency and repeatability compare whole answers.",
        _rate_columns("accuracy", "consistency", "repeatability"),
    ),
    "summary-rankings": _simple_table(
        "summary",
        "Agreement between rankings",
        f"{_INTERVALS} Kendall's tau between two rankings of one case, shown in two orders or twice"
        " in one, and how often, in %, two orders give the same first place.",
        {
            "Tau, orders": estimate("kendall_tau", "kendall_tau_", ".2f"),
            "Tau, repeats": estimate("repeat_tau", "repeat_tau_", ".2f"),
            **_rate_columns("first_consistency"),
        },
    ),
    "summary-ndcg": _simple_table(
        "summary",
        "Rankings against the order shown and the right one",
        f"{_INTERVALS} Tau is 0 for a fair ranker, and 1 for one that copies the list.",
        {
            "Tau to the order shown": estimate("order_tau", "order_tau_", ".2f"),
            "nDCG@10": estimate("ndcg", "ndcg_"),
            "At random": number("ndcg_chance", ".3f"),
        },
    ),
    "summary-depth": _simple_table(
        "summary",
        "Accuracy by depth: the widest gap",
        f"In points, between the best band of depth and the worst, with 95% intervals.{_HOLM}",
        {
            "Gap": rate("depth_gap"),
            "By noise alone": number("depth_gap_null", ".1f", 100),
            "p": p_column("depth_p_holm"),
        },
    ),
    "summary-robustness": _simple_table(
        "summary",
        "Accuracy over positions",
        f"{_PERCENT} RStd is the standard deviation of accuracy over the correct item's positions,"
        " its null in brackets.",
        {**_rate_columns("circular_accuracy"), "RStd": with_null("rstd", "rstd_null", ".1f")},
    ),
    "variation": _simple_table(
        "variation", "What decides the picks", _PERCENT, _rate_columns("content", "order", "noise")
    ),
    "summary-order": _simple_table(
        "summary",
        "Ends of the list and output order",
        _PERCENT,
        _rate_columns("first_k", "recency", "as_listed", "sorted"),
    ),
    "summary-copying": _simple_table(
        "summary",
        "Copying and mean position",
        f"{_PERCENT} Copying is the share of answers that copy an end of the list, in a mixture"
        " with fair picks. Mean position runs from 0 (first) to 100 (last).",
        _rate_columns("copying", "mean_position"),
    ),
    "summary-guard": _simple_table(
        "summary", "Guard rails", _PERCENT, _rate_columns("guard_passed", "faithful")
    ),
    "pooled": _simple_table(
        "pooled",
        "Each bias over all lengths and temperatures",
        f"The size of each, its null in brackets, and its upper 95% limit.{_HOLM}",
        {
            "Cells": number("cells"),
            "Trials": number("trials"),
            "Size": with_null("value", "null"),
            "At most": number("high", ".3f"),
            "p": p_column("p_holm"),
        },
        "claim",
    ),
    "contrasts-overall": SheetKind(("contrasts",), _contrasts_sheet, ["between", "measure"]),
    "trend": _simple_table(
        "trend",
        "Mutual information on temperature",
        f"Least-squares lines in nats per object, with 95% intervals.{_HOLM}",
        {
            "Slope": estimate("slope", "slope_", ".2g"),
            "R²": number("r_squared", ".3f"),
            "p": p_column("p_holm"),
        },
        "measure",
    ),
    "chance": SheetKind(("rates",), _chance_sheet),
    **{
        f"{term}s": _simple_table(f"{term}s", f"Picks by {term}", _INTERVALS, _PICKED, term)
        for term in ("position", "object", "group", "label")
    },
    "joint": _simple_table(
        "joint", "Picks by object and position", _INTERVALS, _PICKED, "object", "position"
    ),
    "information": _simple_table(
        "information",
        "Mutual information by object",
        "In nats.",
        {column_title(name): number(name, ".4f") for name in _NATS},
        "object",
    ),
    "trend_points": _simple_table(
        "trend_points",
        "Mutual information by temperature",
        "In nats.",
        {"Mean": number("mean", ".4f"), "SD": number("sd", ".4f")},
        "measure",
    ),
    "choice": _simple_table(
        "choice",
        "Choice model",
        _INTERVALS,
        {"Effect": estimate("effect", form=".2f")},
        "term",
        "object",
        "label",
        "level",
        "position",
    ),
    "pairs": _simple_table(
        "pairs",
        "Objects picked together",
        f"At most 200 pairs, those with the smallest p.{_HOLM}",
        {**_COUNTS, "Expected": number("expected", ".1f"), "p": p_column("p_holm")},
        "first",
        "second",
    ),
    "accuracy": _simple_table(
        "accuracy",
        "Accuracy by the correct item's position",
        _INTERVALS,
        {"Trials": number("trials"), "Accuracy": estimate("accuracy")},
        "position",
    ),
    "depth": _simple_table(
        "depth",
        "Accuracy by the depth of the right item",
        f"{_PERCENT} Depth runs from 0 (first) to 1 (last).",
        {
            "Depth": number("depth", ".2f"),
            "Trials": number("trials"),
            "Accuracy": estimate("accuracy", form=".1f", scale=100),
            "Chance": number("chance", ".1f", 100),
        },
        "position",
    ),
    "ranks": _simple_table(
        "ranks",
        "Mean rank by place in the list",
        f"{_INTERVALS} Rank 1 is the top.",
        {
            "Trials": number("trials"),
            "Mean rank": estimate("mean_rank", form=".2f"),
            "Fair ranker": number("chance", ".2f"),
        },
        "position",
    ),
    "contrasts": SheetKind(("contrasts",), _contrasts_sheet, ["between", "measure"]),
}
