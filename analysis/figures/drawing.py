"""From tables to a finished figure, with its caption and its data."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from listbias.analysis.figures import subplots
from listbias.analysis.figures.canvas import PrintFigure
from listbias.analysis.figures.kinds import DEFINITIONS, KINDS
from listbias.analysis.figures.plot import Plot
from listbias.analysis.figures.view import View
from listbias.analysis.measures import PAPER_RATES
from listbias.analysis.tables import Tables
from listbias.analysis.wording import (
    FIRST_PLACE_NOTE,
    KEYS,
    SYMBOLS,
    column_title,
    sample_size_text,
    simulation_warning,
    varying,
)
from listbias.errors import InputError

_OF_WHOLE_RANKINGS = "correspondence", "correct_count", "consistency", "repeatability"


class NothingToDraw(InputError):
    """The cells lack what the kind of figure shows."""


def tables_needed(name: str, view: View) -> list[str]:
    """The tables that a figure reads. A measure other than the paper's needs the whole summary."""
    kind, measures = KINDS[name], view.where.get("measure", [])
    if kind.of_measures and any(measure not in PAPER_RATES for measure in measures):
        return [*kind.tables, "summary"]
    return list(kind.tables)


def plot(
    name: str,
    tables: Tables,
    view: View,
    x: str | None = None,
    color: str | None = None,
    panels: Sequence[str] = (),
    *,
    single: bool = False,
) -> Plot:
    """Arrange the rows of the figure `name` on its x axis, colours and panels."""
    kind = KINDS[name]
    rows = kind.rows(tables, replace(view, placed=[key for key in (x, color, *panels) if key]))
    if rows.is_empty():
        raise NothingToDraw(f"There is nothing to draw: a figure of {name} needs {kind.needs}.")
    return Plot(kind, rows, view, x, color, panels, single)


def figure(plot: Plot, cells: pl.DataFrame, width: float | None = None) -> PrintFigure:
    drawn = subplots.figure(plot, width)
    drawn.caption, drawn.data = caption(plot, cells), plot.data
    return drawn


def caption(plot: Plot, cells: pl.DataFrame) -> str:
    """What is drawn, from how many trials, and what the whiskers mean."""
    kind, view, rows = plot.kind, plot.view, plot.rows
    measures = plot.levels("measure") if kind.of_measures else []
    title = kind.title
    if measures and ("measure" in view.where or set(plot.left_out["measure"]) - set(measures)):
        title = ", ".join(view.name("measure", measure) for measure in measures)
    shared, warning = view.shared(cells), simulation_warning(rows["simulated"])
    parts = [f"{warning}." if warning else "", f"{title}: {shared}." if shared else f"{title}."]
    parts += dict.fromkeys([kind.note, *(DEFINITIONS.get(measure, "") for measure in measures)])
    if "aside" in rows.columns:
        parts.extend(rows["aside"].drop_nulls().unique().sort())
    if plot.left_out.height:
        parts.append(_left_out_sentence(plot))
    if (rows["span"] > 1).any():
        parts.append("Long lists are pooled into bands of positions, without intervals.")
    pooled = [
        f"{column_title(key).lower()} "
        + ", ".join(view.name(key, level) for level in view.order(cells, key))
        for key in varying(cells)
        if key not in plot.keys and key != "model"
    ]
    if pooled:
        parts.append(f"It covers {'; '.join(pooled)}.")
    if cells["ranked"].any() and kind.by_first_place:
        parts.append(FIRST_PLACE_NOTE)
        if whole := [column_title(name) for name in measures if name in _OF_WHOLE_RANKINGS]:
            parts.append(f"These measures use the whole ranking: {', '.join(whole).lower()}.")
    parts.append(sample_size_text(cells))
    if "primacy" in measures and (cells["usable"] < cells["answered"]).any():
        parts.append("An unusable answer counts as no primacy.")
    if rows["low"].count():
        parts.append(f"Whiskers are {kind.whiskers}.")
    symbols = [f"{SYMBOLS[k]} is the {column_title(k).lower()}" for k in KEYS if k in SYMBOLS]
    return " ".join(filter(None, [*parts, f"{'; '.join(symbols)}."]))


def _left_out_sentence(plot: Plot) -> str:
    rows, view = plot.left_out, plot.view
    names = ", ".join(column_title(name).lower() for name in dict.fromkeys(rows["measure"]))
    methods = view.order(rows, "method") if "method" in rows.columns else []
    under = ", ".join(view.name("method", name) for name in methods if name in rows["method"])
    where = f" under {under}" if under else ""
    return f"Left out, because the decoder fixes them at 100%{where}: {names}."
