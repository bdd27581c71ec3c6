"""The two tables that open a report: which biases were found, by model and by cell."""

from dataclasses import replace
from functools import partial

import polars as pl

from listbias.analysis.figures.view import View
from listbias.analysis.report.biases import BIASES
from listbias.analysis.report.sheets import (
    Shaded,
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
    CONDITIONS,
    Record,
    percent,
    select_follows_length,
    varying,
)
from listbias.records import CELL


def _with_verdicts(tables: Tables) -> pl.DataFrame:
    """The summary with a column for each claim, which is null where it was not tested."""
    cells = tables.summary
    for claim in BIASES:
        tested = tables.verdicts.filter(verdicts.OF_CELL, claim=claim).drop_nulls("p_holm")
        column = tested.select(*CELL, pl.col("verdict").alias(f"{claim} verdict"))
        cells = cells.join(column, CELL, "left", nulls_equal=True, maintain_order="left")
    return cells


def _was_found(claim: str) -> pl.Expr:
    return pl.col(f"{claim} verdict").eq_missing("found")


def overview_sheet(name: str, tables: Tables, view: View) -> Sheet | None:
    """A row for each model and method, with the number of its cells that show each bias."""
    tested = {claim: pl.col(f"{claim} verdict").count() for claim in BIASES}
    arms = (
        _with_verdicts(tables)
        .group_by(ARM, maintain_order=True)
        .agg(
            pl.col("simulated").any(),
            *(_was_found(claim).sum().alias(bias.topic) for claim, bias in BIASES.items()),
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
        "Primacy rate": SheetColumn("low", primacy_range),
        **{
            bias.topic: count_column(bias.topic, f"{claim}_tested")
            for claim, bias in BIASES.items()
        },
    }
    note = (
        "Under each bias are the cells that show it, of those tested. A 0 may mean too few trials."
    )
    return sheet(name, "At a glance", note, arms, view, columns)


def cells_sheet(name: str, tables: Tables, view: View) -> Sheet | None:
    """Every cell in one grid, with one of the axes across the top."""
    letters = [
        pl.when(_was_found(claim)).then(pl.lit(bias.letter)) for claim, bias in BIASES.items()
    ]
    judged = _with_verdicts(tables)
    cells = judged.select(
        *CELL,
        "simulated",
        excess="position_tv_corrected",
        found=pl.concat_str(letters, ignore_nulls=True),
    )
    wide = [legend for legend in reversed(varying(cells)) if cells[legend].n_unique() <= 6]
    across = next((legend for legend in wide if legend in CONDITIONS), None)
    levels = view.order(cells, across) if across else [None]
    together = ["select"] if across == "length" and select_follows_length(cells) else []
    down = [legend for legend in CELL if legend not in (across, *together)]
    grid = cells.group_by(down, maintain_order=True).agg(
        pl.col("simulated").any(),
        *(
            pl.struct("excess", "found")
            .filter(pl.col(across).eq_missing(level) if across else pl.col("found").is_not_null())
            .first()
            .alias(str(index))
            for index, level in enumerate(levels)
        ),
    )

    def write(column: str, row: Record) -> str:
        size, marks = row[column]["excess"], row[column]["found"]
        text = Shaded("n/a" if size is None else f"{size:.0%} {marks}".strip())
        text.shade = min(1, 1.5 * size) if size and marks else 0
        return text

    headers = [view.level(across, level) for level in levels] if across else ["Position bias"]
    columns = {
        head: SheetColumn(str(index), partial(write, str(index)))
        for index, head in enumerate(headers)
    }
    tested = [bias for claim, bias in BIASES.items() if judged[f"{claim} verdict"].count()]
    legend = ", ".join(f"{bias.letter} {bias.topic.lower()}" for bias in tested)
    note = (
        "The number is the position bias: the share of picks that would have to move to even the"
        " positions out, corrected for sampling noise."
    )
    if legend:
        note += f" Letters name what was found: {legend}."
    printed = sheet(name, "Every cell", note, grid, view, columns)
    return printed and replace(printed, data=cells)
