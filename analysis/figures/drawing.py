"""From tables to a finished figure, with its caption and its data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from listbias.analysis.figures import layout, lettering
from listbias.analysis.figures.canvas import TALLEST, PrintFigure
from listbias.analysis.figures.kinds import KINDS
from listbias.analysis.figures.panes import LightPane, Pane
from listbias.analysis.figures.plot import Plot, TooCrowded
from listbias.analysis.figures.view import View
from listbias.analysis.measures import PAPER_RATES
from listbias.analysis.tables import Tables
from listbias.analysis.wording import (
    FIRST_PLACE_NOTE,
    KEYS,
    SYMBOLS,
    column_title,
    count,
    p_value,
    sample_size_text,
    simulation_warning,
    varying,
)
from listbias.errors import InputError
from listbias.records import CELL

_OF_WHOLE_RANKINGS = "correspondence", "correct_count", "consistency", "repeatability"


class NothingToDraw(InputError):
    """The cells lack what the kind of figure shows."""


def _restrict_to_cells(tables: Tables, cells: pl.DataFrame, names: Sequence[str]) -> Tables:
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
    """Arrange the rows of the figure `name` on its x axis, colours and panels.

    `tested` puts each cell's p-value over its panel, so `tables` must be a whole analysis.
    """
    kind = KINDS[name]
    rows = kind.rows(tables, replace(view, placed=[key for key in (x, color, *panels) if key]))
    if rows.is_empty():
        raise NothingToDraw(f"There is nothing to draw: a figure of {name} needs {kind.needs}.")
    if tested and kind.test:
        cells = tables.summary
        remark_texts = [
            f"{count(n, 'trial')}, {p_value(p)}" for n, p in cells["usable", kind.test].rows()
        ]
        remarks = cells.select(*CELL, remark=pl.Series(remark_texts))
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
    drawn.data = plot.data.drop("bottom", "top", "remark", "aside", "hollow", strict=False)
    return drawn


def legible_figures(
    name: str, tables: Tables, view: View, cells: pl.DataFrame, titled: bool = False
) -> Iterator[tuple[str, PrintFigure]]:
    """Draw `cells` in one figure, or split them in halves until each figure is legible.

    Yields each figure with the text of what its cells share. `titled` figures are the report's:
    they carry a heading in place of a caption, and may be taller than a page.
    """
    kind, shared = KINDS[name], view.shared(cells)
    try:
        drawn = plot(name, _restrict_to_cells(tables, cells, kind.tables), view, tested=titled)
        heading, tallest = [], TALLEST
        if titled:
            heading = [kind.title, f"{shared}. {_whiskers_sentence(drawn)}".strip(". ")]
            tallest = 2 * TALLEST
        light = figure(drawn, cells, None, heading, tallest, LightPane)
        lettering.lighten(light)
        yield shared, light
    except NothingToDraw:
        return
    except TooCrowded:
        if varying(cells) and "contrasts" not in kind.tables:
            parts = cells.partition_by(varying(cells)[0])
            for half in parts[: len(parts) // 2], parts[len(parts) // 2 :]:
                yield from legible_figures(name, tables, view, pl.concat(half), titled)


def tables_needed(name: str, view: View) -> list[str]:
    """The tables that a figure reads. A measure other than the paper's needs the whole summary."""
    kind, measures = KINDS[name], view.where.get("measure", [])
    if kind.of_measures and any(measure not in PAPER_RATES for measure in measures):
        return [*kind.tables, "summary"]
    return list(kind.tables)


def _whiskers_sentence(plot: Plot) -> str:
    return f"Whiskers are {plot.kind.whiskers}." if plot.rows["low"].count() else ""


def caption(plot: Plot, cells: pl.DataFrame) -> str:
    """What is drawn, from how many trials, and what the whiskers mean."""
    kind, view, rows = plot.kind, plot.view, plot.rows
    measures_chosen = (
        "measure" in view.where and kind.of_measures
    )  # then the usual words may not apply
    title = (
        ", ".join(view.name("measure", measure) for measure in plot.levels("measure"))
        if measures_chosen
        else kind.title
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
    any_unusable = (cells["usable"] < cells["answered"]).any()
    warning = simulation_warning(rows["simulated"])
    parts = [
        f"{warning}." if warning else "",
        f"{title}: {shared}." if shared else f"{title}.",
        _measure_definitions(plot) if measures_chosen else kind.note,
    ]
    if "aside" in rows.columns:
        parts.extend(rows["aside"].drop_nulls().unique().sort())
    if (rows["span"] > 1).any():
        parts.append("Long lists are pooled into bands of positions, without intervals.")
    if pooled:
        parts.append(f"It covers {'; '.join(pooled)}.")
    if cells["ranked"].any() and kind.by_first_place:
        parts.append(FIRST_PLACE_NOTE)
        if whole := [column_title(name) for name in shown if name in _OF_WHOLE_RANKINGS]:
            parts.append(f"These measures use the whole ranking: {', '.join(whole).lower()}.")
    parts.append(sample_size_text(cells))
    if any_unusable and "primacy" in shown:
        parts.append("An unusable answer counts as no primacy.")
    parts += [_whiskers_sentence(plot), f"{'; '.join(symbols)}."]
    return " ".join(filter(None, parts))


def _measure_definitions(plot: Plot) -> str:
    """The sentences that define the measures shown."""
    prefixes = tuple(f"{column_title(measure)}:" for measure in plot.levels("measure"))
    sentences = [f"{sentence.rstrip('.')}." for sentence in plot.kind.note.split(". ")]
    return " ".join(sentence for sentence in sentences if sentence.startswith(prefixes))
