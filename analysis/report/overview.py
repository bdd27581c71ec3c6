"""Two tables of which biases were found, by model and by cell."""

import polars as pl

from listbias.analysis.figures.view import View
from listbias.analysis.report.biases import BIASES
from listbias.analysis.report.sheets import (
    Sheet,
    SheetColumn,
    number,
    share,
    sheet,
)
from listbias.analysis.tables import Tables
from listbias.analysis.verdicts import table as verdicts
from listbias.analysis.wording import (
    ARM,
    ENOUGH_USABLE,
    FEWEST_TRIALS,
    Record,
    interval,
    percent,
)
from listbias.records import CELL

_TITLES = {claim: f"{claim.capitalize()} bias" for claim in ("position", "object", "label")}


def _with_verdicts(tables: Tables) -> pl.DataFrame:
    """The summary with a column for each claim, which is null where it was not tested."""
    cells = tables.summary
    for claim in BIASES:
        tested = tables.verdicts.filter(verdicts.OF_CELL, claim=claim).drop_nulls("value")
        column = tested.select(*CELL, pl.col("verdict").alias(f"{claim} verdict"))
        cells = cells.join(column, CELL, "left", nulls_equal=True, maintain_order="left")
    return cells


def _was_found(claim: str) -> pl.Expr:
    return pl.col(f"{claim} verdict").eq_missing("found")


def overview_sheet(name: str, tables: Tables, view: View) -> Sheet | None:
    """A row for each model and method, with the number of its cells that show each bias."""
    titles = {claim: _TITLES.get(claim, bias.topic) for claim, bias in BIASES.items()}
    tested = {claim: pl.col(f"{claim} verdict").count() for claim in BIASES}
    arms = (
        _with_verdicts(tables)
        .group_by(ARM, maintain_order=True)
        .agg(
            pl.col("simulated").any(),
            *(_was_found(claim).sum().alias(title) for claim, title in titles.items()),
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

    def primacy_range(row: Record) -> str:
        return " to ".join(dict.fromkeys([percent(row["low"]), percent(row["high"])]))

    def count_column(topic: str, tested: str) -> SheetColumn:
        return SheetColumn(tested, lambda row: f"{row[topic]} of {row[tested]}")

    columns = {
        "Answered": number("answered"),
        "Usable": share("usable"),
        "Primacy": SheetColumn("low", primacy_range),
        **{title: count_column(title, f"{claim}_tested") for claim, title in titles.items()},
    }
    note = (
        "Under each bias are the cells that show it, of those tested. A 0 may mean too few trials."
    )
    return sheet(name, "At a glance", note, arms, view, columns)


def cells_sheet(name: str, tables: Tables, view: View) -> Sheet | None:
    """A row for each cell, with its main rates and the biases that were found in it."""
    judged = _with_verdicts(tables)
    names = [pl.when(_was_found(claim)).then(pl.lit(bias.short)) for claim, bias in BIASES.items()]
    first_places = tables.positions.filter(position=1).select(
        *CELL, first="probability", first_low="low", first_high="high", first_chance="chance"
    )
    several_picks = ~pl.col("ranked") & (pl.col("select") > 1)
    cells = judged.join(first_places, CELL, "left", nulls_equal=True, maintain_order="left").select(
        *CELL,
        "simulated",
        "usable",
        pl.when(ENOUGH_USABLE).then(pl.col("^first(_low|_high)?$")).name.keep(),
        "first_chance",
        pl.when(pl.col("answered") >= FEWEST_TRIALS)
        .then(pl.col("^accuracy(_low|_high)?$"))
        .name.keep(),
        primacy=pl.when(several_picks, ENOUGH_USABLE).then("primacy_usable"),
        primacy_chance=pl.when(several_picks).then("primacy_chance"),
        excess="position_tv_corrected",
        found=pl.concat_str(names, separator=", ", ignore_nulls=True),
    )
    picked = "ranked first" if judged["ranked"].all() else "picked"
    columns = {
        "Usable": number("usable"),
        f"First item {picked}": SheetColumn("first", lambda row: interval(row, "first")),
        "Fair": share("first_chance"),
        "Primacy": share("primacy"),
        "By chance": share("primacy_chance"),
        "Accuracy": SheetColumn("accuracy", lambda row: interval(row, "accuracy")),
        "Found": SheetColumn("found", lambda row: row["found"]),
    }
    found = [bias for claim, bias in BIASES.items() if "found" in judged[f"{claim} verdict"]]
    note = f"Brackets hold 95% intervals. No rate is given from under {FEWEST_TRIALS} trials."
    if found:
        key = "; ".join(f"“{bias.short}” is “{bias.topic.lower()}”" for bias in found)
        note += f" Among the biases found, {key}. An empty entry may mean too few trials."
    return sheet(name, "Every setting", note, cells, view, columns)
