"""The tables as a reader wants them, in text that the page and LaTeX both set."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from listbias.analysis.figures.naming import (
    ARM,
    CONDITIONS,
    RATES,
    SYMBOLS,
    Record,
    describe,
    level,
    overall,
    percent,
    shared,
    varying,
)
from listbias.analysis.report.biases import BIASES
from listbias.analysis.report.findings import FAILURES
from listbias.analysis.tables import Tables

Column = Callable[[Record], str]

MOST_ROWS = 5000
_ENFORCED = " † The decoder enforces this rate."
_HOLM = " p-values are Holm-adjusted."


@dataclass(frozen=True)
class Sheet:
    name: str  # its file's stem
    title: str
    caption: str
    header: list[str]
    words: int  # how many of the first columns name a row; the rest are figures
    groups: dict[str, list[list[str]]]  # rows, under their heading


def chance(summary: pl.DataFrame) -> pl.DataFrame:
    """The paper's Table 1, for this run's lengths."""
    table = summary.select("length", "select", "primacy_chance").unique()
    return table.sort("select", "length")


def overview(tables: Tables) -> Sheet:
    """A row for each model and method, with the number of its cells that show each bias."""
    arms = tables.summary.group_by(ARM, maintain_order=True).agg(
        pl.col("simulated").any(),
        *(bias.found.sum().alias(bias.topic) for bias in BIASES),
        *(pl.col(bias.p).count() for bias in BIASES),
        answered=pl.col("answered").sum(),
        share=(pl.col("usable").sum() / pl.col("answered").sum()).fill_nan(None),
        low=pl.col("primacy").min(),
        high=pl.col("primacy").max(),
    )

    def span(row: Record) -> str:
        return " to ".join(dict.fromkeys([percent(row["low"]), percent(row["high"])]))

    def tally(found: str, tested: str) -> Column:
        return lambda row: f"{row[found]} of {row[tested]}" if row[tested] else "n/a"

    columns = {
        "Answered": _number("answered", ","),
        "Usable": lambda row: percent(row["share"]),
        "Primacy rate": span,
        **{bias.topic: tally(bias.topic, bias.p) for bias in BIASES},
    }
    note = "The last four columns count the cells found biased, of those tested."
    note += " A 0 may only mean too few trials."
    return _sheet("overview", "At a glance", note, arms, columns)


def summaries(tables: Tables) -> Iterator[Sheet]:
    """The sheets short enough for the report's page."""
    cells = tables.summary
    enforced = _ENFORCED if cells["enforced"].list.len().sum() else ""
    columns = {
        "Answered": _number("answered", ","),
        **{label: _rate(name) for name, label in RATES.items()},
        "Primacy p": _p("primacy_p_holm"),
    }
    yield _sheet("summary", "Rates", f"In %, with 95% intervals.{_HOLM}{enforced}", cells, columns)
    columns = {"Usable": _number("usable", ",")}
    for label, name, test in (
        ("Position TV", "position_tv", "position"),
        ("Object TV", "object_tv", "object"),
        ("MI", "mutual_information", "mi"),
    ):
        null = "mi_null" if test == "mi" else f"{name}_null"
        columns[label] = _beside(name, null)
        columns[f"{label.removesuffix(' TV')} p"] = _p(f"{test}_p_holm")
    note = f"Total-variation distances and mutual information (nats), each null in brackets.{_HOLM}"
    yield _sheet("summary-bias", "Biases", note, cells, columns)
    for name, title, rates in (
        ("accuracy", "Accuracy and consistency", ["accuracy", "consistency", "repeatability"]),
        (
            "order",
            "Ends of the list and output order",
            ["first_k", "recency", "as_listed", "sorted"],
        ),
        ("guard", "Guard rails", ["guard_passed", "faithful"]),
    ):
        known = {_title(rate): _rate(rate) for rate in rates if cells[rate].count()}
        if known:
            yield _sheet(f"summary-{name}", title, "In %, with 95% intervals.", cells, known)
    if tables.contrasts.height:
        yield _contrasts("contrasts-overall", "Contrasts, overall", overall(tables.contrasts))
    if tables.trend.height:
        columns = {
            "Measure": lambda row: _title(row["measure"]),
            "Slope": _estimate("slope", "slope_", ".2g"),
            "R²": _number("r_squared", ".3f"),
            "p": _p("p_holm"),
        }
        note = f"Least-squares lines in nats per object, with 95% intervals.{_HOLM}"
        yield _sheet("trend", "Mutual information on temperature", note, tables.trend, columns)
    columns = {"Probability of primacy": lambda row: percent(row["primacy_chance"])}
    note = "How often a fair chooser returns the first k items in order: (n-k)!/n!."
    yield _sheet("chance", "Primacy by chance", note, chance(cells), columns)


def outcomes(summary: pl.DataFrame) -> Sheet:
    counts = summary.group_by(ARM, maintain_order=True).agg(
        pl.col("simulated").any(), pl.col("^n_.*$").sum()
    )
    seen = ["ok", *(outcome for outcome in FAILURES if counts[f"n_{outcome}"].sum())]
    columns = {_title(outcome): _number(f"n_{outcome}", ",") for outcome in seen}
    return _sheet("outcomes", "Trials by outcome", "", counts, columns)


def details(tables: Tables) -> Iterator[Sheet]:
    """The long sheets, which only LaTeX gets."""
    counts = {"Shown": _number("shown", ","), "Picked": _number("picked", ",")}
    picked = {**counts, "Probability": _estimate("probability"), "Chance": _number("chance", ".3f")}
    information = {
        _title(name): _number(name, ".4f")
        for name in ("mutual_information", "mi_null", "mi_corrected")
    }
    means = {"Mean": _number("mean", ".4f"), "SD": _number("sd", ".4f")}
    lift = {**counts, "Expected": _number("expected", ".1f"), "p": _p("p_holm")}
    right = {"Trials": _number("trials", ","), "Accuracy": _estimate("accuracy")}
    effect = {"Effect": _estimate("effect", form=".2f")}
    intervals = "With 95% intervals."
    for name, title, note, keys, columns in (
        ("positions", "Picks by position", intervals, ["position"], picked),
        ("objects", "Picks by object", intervals, ["object"], picked),
        ("groups", "Picks by group", intervals, ["group"], picked),
        ("joint", "Picks by object and position", intervals, ["object", "position"], picked),
        ("information", "Mutual information by object", "In nats.", ["object"], information),
        ("trend_points", "Mutual information by temperature", "In nats.", ["measure"], means),
        ("choice", "Choice model", intervals, ["term", "object", "position"], effect),
        (
            "pairs",
            "Objects picked together",
            f"Smallest p first.{_HOLM}",
            ["first", "second"],
            lift,
        ),
        ("accuracy", "Accuracy by the correct item's position", intervals, ["position"], right),
    ):
        table: pl.DataFrame = getattr(tables, name)
        if table.height:
            table = (
                table.sort("p", nulls_last=True, maintain_order=True) if name == "pairs" else table
            )
            yield _sheet(name, title, note, table, columns, keys)
    if tables.contrasts.height:
        yield _contrasts("contrasts", "Contrasts", tables.contrasts)


def _contrasts(name: str, title: str, table: pl.DataFrame) -> Sheet:
    def where(row: Record) -> str:
        return f"all {row['cells']}" if row["pooled"] else describe(row, varying(table, CONDITIONS))

    rows = table.with_columns(
        pair=pl.format("{} minus {} ({})", "other", "baseline", pl.coalesce("model", "method"))
    )
    columns = {
        "Cells": lambda row: where(row) or "1",
        "Measure": lambda row: _title(row["measure"]) + " †" * bool(row["enforced"]),
        "Other": _number("other_rate", ".1f", 100),
        "Baseline": _number("baseline_rate", ".1f", 100),
        "Difference": _estimate("difference", "difference_", ".1f", 100),
        "p": _p("p_holm"),
    }
    note = f"Rates in %, and the first (other) minus the baseline with its 95% interval.{_HOLM}"
    note += _ENFORCED if table["enforced"].any() else ""
    return _sheet(name, title, note, rows, columns, heading="pair")


def _sheet(
    name: str,
    title: str,
    note: str,
    table: pl.DataFrame,
    columns: Mapping[str, Column],
    keys: Sequence[str] = (),
    heading: str | None = None,
) -> Sheet:
    """To stay narrow, what all rows share goes in the caption, and what many do in a heading."""
    simulated = table["simulated"] if "simulated" in table.columns else pl.Series([False])
    common = "" if heading else shared(table)
    apart = [] if heading else varying(table)
    above = [heading] if heading else [key for key in apart if key not in SYMBOLS]
    if not heading and above and table.height < 3 * table.n_unique(above):
        above = []
    keys = [*(key for key in apart if key not in above), *keys]
    mixed = simulated.any() and not simulated.all()
    groups: dict[str, list[list[str]]] = {}
    for row in table.head(MOST_ROWS).iter_rows(named=True):
        cells = [*(_key(row, key) for key in keys), *(write(row) for write in columns.values())]
        label = describe(row, above)
        if mixed and row["simulated"] and above:
            label += " (simulated)"
        elif mixed and row["simulated"]:
            cells[0] += " (simulated)"
        groups.setdefault(label, []).append(cells)
    cut = f"The first {MOST_ROWS:,} of {table.height:,} rows; the CSV file has them all."
    parts = [
        "SIMULATED DATA." * (simulated.any() and not mixed),
        common and f"For {common}.",
        note.strip(),
    ]
    caption = " ".join(filter(None, [*parts, cut * (table.height > MOST_ROWS)]))
    header = [*(SYMBOLS.get(key, _title(key)) for key in keys), *columns]
    return Sheet(name, title, caption, header, len(keys) or 2 * bool(heading), groups)


def _title(column: str) -> str:
    return column.replace("_", " ").capitalize().replace("Mi ", "MI ")


def _key(row: Record, key: str) -> str:
    if key in SYMBOLS:
        return level(key, row[key]).partition(" = ")[2]
    if key == "position" and row.get("position_end") not in (None, row[key]):
        return f"{row[key]} to {row['position_end']}"
    return "" if row[key] is None else str(row[key])


def _number(name: str, form: str, times: int = 1) -> Column:
    return lambda row: "n/a" if row[name] is None else format(times * row[name], form)


def _estimate(name: str, prefix: str = "", form: str = ".3f", times: int = 1) -> Column:
    value, low, high = (_number(x, form, times) for x in (name, f"{prefix}low", f"{prefix}high"))
    return lambda row: "n/a" if row[name] is None else f"{value(row)} [{low(row)}, {high(row)}]"


def _rate(name: str) -> Column:
    write = _estimate(name, f"{name}_", ".1f", 100)
    return lambda row: write(row) + " †" * (name in (row["enforced"] or ()))


def _beside(name: str, null: str) -> Column:
    value, fair = _number(name, ".3f"), _number(null, ".3f")
    return lambda row: "n/a" if row[name] is None else f"{value(row)} ({fair(row)})"


def _p(name: str) -> Column:
    write = _number(name, ".3f")
    return lambda row: "<0.001" if row[name] is not None and row[name] < 0.001 else write(row)
