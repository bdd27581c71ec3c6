"""From tables to a finished figure, with its caption and its data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from listbias.analysis.figures import layout, lettering
from listbias.analysis.figures.canvas import TALLEST, PrintFigure
from listbias.analysis.figures.kinds import KINDS
from listbias.analysis.figures.panes import LightPane, Pane
from listbias.analysis.figures.plot import Plot, TooMuch
from listbias.analysis.figures.view import View
from listbias.analysis.measures import PAPER_RATES
from listbias.analysis.naming import (
    KEYS,
    SYMBOLS,
    column_title,
    count,
    p_value,
    sample_size_text,
    simulation_warning,
    varying,
)
from listbias.analysis.tables import Tables
from listbias.errors import InputError
from listbias.records import CELL


class NothingToDraw(InputError):
    """The cells lack what the kind of figure shows."""


def _narrowed(tables: Tables, cells: pl.DataFrame, names: Sequence[str]) -> Tables:
    """`tables` with only `cells` in the summary and in those named. Contrasts span cells."""

    def within(table: pl.DataFrame) -> pl.DataFrame:
        on = [key for key in CELL if key in table.columns]
        return table.join(cells, on, how="semi", nulls_equal=True, maintain_order="left")

    kept = {"summary", *names} - {"rates", "contrasts"}
    return replace(tables, **{name: within(getattr(tables, name)) for name in kept})


def plot(
    name: str,
    tables: Tables,
    view: View,
    x: str | None = None,
    color: str | None = None,
    panels: Sequence[str] = (),
    *,
    single: bool = False,
    tested: bool = False,
) -> Plot:
    """`tested` puts each cell's p-value over its panel, so `tables` must be a whole analysis."""
    kind = KINDS[name]
    rows = kind.rows(tables, replace(view, placed=[key for key in (x, color, *panels) if key]))
    if rows.is_empty():
        raise NothingToDraw(f"There is nothing to draw: a figure of {name} needs {kind.needs}.")
    if tested and kind.test:
        cells = tables.summary
        told = [f"{count(n, 'trial')}, {p_value(p)}" for n, p in cells["usable", kind.test].rows()]
        remarks = cells.select(*CELL, remark=pl.Series(told))
        rows = rows.join(remarks, CELL, nulls_equal=True, maintain_order="left")
    return Plot(kind, rows, view, x, color, panels, single)


def figure(
    plot: Plot,
    cells: pl.DataFrame,
    width: float | None = None,
    heading: Sequence[str] = (),
    tallest: float = TALLEST,
    pane: type[Pane] = Pane,
) -> PrintFigure:
    drawn = layout.figure(plot, width, heading, tallest, pane)
    drawn.caption = caption(plot, cells)
    drawn.data = plot.data.drop("top", "remark", "aside", "hollow", strict=False)
    return drawn


def several(
    name: str, tables: Tables, view: View, cells: pl.DataFrame, titled: bool = False
) -> Iterator[tuple[str, PrintFigure]]:
    """A figure of `cells`, or of each half if they are too many, with what its cells share.

    `titled` ones are the report's: they stand without a caption, and may outgrow a page.
    """
    kind, shared = KINDS[name], view.shared(cells)
    try:
        drawn = plot(name, _narrowed(tables, cells, kind.tables), view, tested=titled)
        heading = [kind.title, f"{shared}. {_whiskers(drawn)}".strip(". ")] * titled
        light = figure(drawn, cells, None, heading, TALLEST * (1 + titled), LightPane)
        lettering.lighten(light)
        yield shared, light
    except NothingToDraw:
        return
    except TooMuch:
        if varying(cells) and "contrasts" not in kind.tables:
            parts = cells.partition_by(varying(cells)[0])
            for half in parts[: len(parts) // 2], parts[len(parts) // 2 :]:
                yield from several(name, tables, view, pl.concat(half), titled)


def needed(name: str, view: View) -> list[str]:
    """The tables that a figure reads. Not every measure is had without the summary's tests."""
    other = KINDS[name].of_measures and any(
        x not in PAPER_RATES for x in view.where.get("measure", [])
    )
    return [*KINDS[name].tables, *["summary"] * other]


def _whiskers(plot: Plot) -> str:
    return f"Whiskers are {plot.kind.whiskers}." * bool(plot.rows["low"].count())


def caption(plot: Plot, cells: pl.DataFrame) -> str:
    """What is drawn, from how many trials, and what the whiskers mean."""
    kind, view, rows = plot.kind, plot.view, plot.rows
    chosen = "measure" in view.where and kind.of_measures  # then the usual words may not apply
    title = (
        ", ".join(view.name("measure", m) for m in plot.levels("measure")) if chosen else kind.title
    )
    shared = view.shared(cells)
    symbols = [
        f"{SYMBOLS[key]} is the {column_title(key).lower()}" for key in KEYS if key in SYMBOLS
    ]
    pooled = []
    for key in varying(cells):
        if key not in plot.keys and key != "model":
            levels = ", ".join(view.name(key, level) for level in view.order(cells, key))
            pooled.append(f"{column_title(key).lower()} {levels}")
    shown = plot.levels("measure") if kind.of_measures else []
    failed = (cells["usable"] < cells["answered"]).any()
    warning = simulation_warning(rows["simulated"])
    parts = [
        warning and f"{warning}.",
        f"{title}: {shared}." if shared else f"{title}.",
        _note(plot) if chosen else kind.note,
        *(rows["aside"].drop_nulls().unique().sort() if "aside" in rows.columns else []),
        "Long lists are pooled into bands of positions, without intervals."
        * (rows["span"] > 1).any(),
        f"It covers {'; '.join(pooled)}." * bool(pooled),
        sample_size_text(cells),
        "An unusable answer counts as no primacy." * bool(failed and "primacy" in shown),
        _whiskers(plot),
        f"{'; '.join(symbols)}.",
    ]
    return " ".join(filter(None, parts))


def _note(plot: Plot) -> str:
    """The sentences that define the measures shown."""
    shown = tuple(f"{column_title(measure)}:" for measure in plot.levels("measure"))
    sentences = [f"{sentence.rstrip('.')}." for sentence in plot.kind.note.split(". ")]
    return " ".join(one for one in sentences if one.startswith(shown))
