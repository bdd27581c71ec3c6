"""The report's figures: the few that this run can show, each of a part small enough for a phone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from listbias.analysis.figures import canvas, drawing
from listbias.analysis.figures.kinds import KINDS
from listbias.analysis.figures.plot import TooCrowded
from listbias.analysis.figures.view import View
from listbias.analysis.tables import Tables
from listbias.analysis.verdicts import table as verdicts
from listbias.analysis.wording import (
    ENOUGH_USABLE,
    KEYS,
    SWEPT,
    Record,
    select_follows_length,
    varying,
)
from listbias.records import CELL

INCHES = 3.6  # 7-point text is then 10 pixels high on a phone
_MAX_MODELS = 8
_OTHER_AXES = [key for key in KEYS if key not in ("model", "method", "temperature", "length")]
_HOLD_FIRST = [*reversed(_OTHER_AXES), "temperature", "length", "method", "model"]


@dataclass(frozen=True)
class Spec:
    """One figure of the report. Axes are held at one level until it has few enough panels."""

    kind: str
    title: str
    drawn_within: tuple[str, ...] = ()  # the axes that share a panel, along x or by colour
    most_panels: int = 4
    where: Mapping[str, list[str]] = field(default_factory=dict)
    held: tuple[str, ...] = ()  # whatever the number of panels
    color: str | None = None
    only_measured: bool = False  # it leaves out the cells with too few usable trials for a rate
    lists: Record = field(default_factory=dict)  # the only length and number of picks that it shows
    rename: Mapping[str, str] = field(default_factory=dict)  # plainer words than a paper's

    @property
    def flags(self) -> list[str]:
        return ["--color", self.color] if self.color else []


@dataclass(frozen=True)
class Picture:
    """A figure on disk."""

    spec: Spec
    caption: str
    cells: pl.DataFrame
    where: dict[str, list[Any]]  # with which `figure` draws the same
    png: Path
    pdf: Path


def specs(tables: Tables, lists: Record) -> dict[str, Spec]:
    """By their files' stems, the main figure first. There are never more than 15.

    `lists` are those that the report's first table is about. If the main figure has no room for
    every length, it shows those too, so that the two agree.
    """
    summary = tables.summary
    ranked, scored = summary["ranked"].any(), summary["accuracy"].count() > 0
    picked = "ranked first" if summary["ranked"].all() else "picked"
    picks = "first ranks" if summary["ranked"].all() else "picks"
    several = varying(summary)
    coloured = next((key for key in ("model", "temperature", "method") if key in several), "")
    along = next((key for key in ("length", "temperature", "method") if key in several), "")
    compared = coloured, along
    color = "model" if coloured == "model" and along else None

    def is_found(claim: str) -> bool:
        return verdicts.overall(tables.verdicts, claim) == "found"

    attributes = tables.effects.drop_nulls("verdict")["name"].unique()
    has_effects = any(name != "length" or scored or is_found(name) for name in attributes)
    is_grid = bool(along) and not (ranked or scored)
    first = "first item"
    if (summary["select"] > 1).any():
        first = f"first {summary['select'][0]} items" if "select" not in several else "first items"
        first += ", in their order"
    # The release's `rates.png`: the methods side by side, or the models if there is one method.
    side_by_side = "model" if "method" not in several else "method"
    rates_held = tuple(key for key in ("model", *_OTHER_AXES) if key != side_by_side)
    rates_within = (*SWEPT, side_by_side) if set(SWEPT) - set(several) else tuple(SWEPT)
    # As the paper scores it, a method whose answers fail would look fair.
    primacy = "primacy" if summary["usable"].equals(summary["answered"]) else "primacy_usable"
    is_crowded = {"model", "temperature", "length"} <= set(several)
    if is_crowded and lists:  # no model may drop out
        is_crowded = set(summary.filter(**lists)["model"]) == set(summary["model"])
    in_one_panel = ("model", "temperature") if is_crowded else compared
    found = tables.verdicts.filter(verdicts.OF_CELL, verdict="found")["claim"]
    has_item_bias = is_grid and "object" in found
    further = " (the bias for items is drawn further down)" if has_item_bias else ""
    places_lead = "position" in found and "primacy" not in found and is_grid
    wanted: dict[str, tuple[bool, Spec]] = {
        "ranks": (
            ranked,
            Spec("ranks", "The rank that an item gets, by its place in the list", (coloured,), 2),
        ),
        "depth": (
            scored and "length" in several,
            Spec("depth", "Accuracy, by where the right item stands", ("length",), 8),
        ),
        "accuracy-by-position": (
            scored and "length" not in several,
            Spec("accuracy-by-position", "Accuracy, by the right item's place", (coloured,)),
        ),
        "primacy": (
            is_grid,
            Spec(
                "rates",
                f"Primacy: how often the answer is the {first}{further}",
                in_one_panel,
                where={"measure": [primacy]},
                color=color,
                only_measured=True,
                lists=lists if is_crowded else {},
            ),
        ),
        "positions": (
            True,
            Spec(
                "positions",
                f"Each place's share of all {picks}",
                (),
                8,
                held=("temperature",),
            ),
        ),
        "bias": (
            has_item_bias,
            Spec(
                "bias",
                "Strength of each bias (0% is fair)",
                in_one_panel,
                2,
                color=color,
                only_measured=True,
                rename={
                    "position_tv_corrected": "place bias",
                    "object_bias_above_chance": "item bias",
                    "label_tv_corrected": "label bias",
                    KINDS["bias"].value: "Strength of the bias",
                },
            ),
        ),
        "forest": (has_effects, Spec("forest", "What decides the pick", (coloured,), 1)),
        "rates": (
            not summary["ranked"].all(),
            Spec("rates", "The paper's rates", rates_within, 2, held=rates_held),
        ),
        "objects": (
            not scored and verdicts.overall(tables.verdicts, "object") is not None,
            Spec("objects", f"How often each item is {picked}", (), 2),
        ),
        "labels": (True, Spec("labels", "Picks by label and by place")),
        "accuracy": (scored, Spec("accuracy", "Accuracy and consistency", compared, 2)),
        "rankings": (ranked, Spec("rankings", "Agreement and quality of rankings", compared, 1)),
        "variation": (True, Spec("variation", "Why the answers vary", (), 8)),
        "size": (True, Spec("size", "Primacy by the model's size", ("model", "method"), 2)),
        "checkpoint": (True, Spec("checkpoint", "Primacy by checkpoint", ("model", "method"), 2)),
    }
    if places_lead:  # a figure of primacy would miss what was found
        wanted = {"positions": wanted["positions"], **wanted}
    return {stem: spec for stem, (shown, spec) in wanted.items() if shown and summary.height}


def draw(tables: Tables, view: View, folder: Path, lists: Record) -> Iterator[Picture]:
    """Write each figure, holding one in memory at a time."""
    folder.mkdir(exist_ok=True)
    for stem, spec in specs(tables, lists).items():
        for cells in _ever_fewer_cells(spec, _cells_with_data(spec, tables), view):
            try:
                shown = _restricted(tables, spec, cells)
                worded = replace(view, where=spec.where, rename=spec.rename)
                plot = drawing.plot(spec.kind, shown, worded, color=spec.color)
                figure = drawing.figure(plot, cells, INCHES)
            except drawing.NothingToDraw:
                break
            except TooCrowded:
                continue
            canvas.save_small(figure, png := folder / f"{stem}.png", dpi=240)
            canvas.save(figure, pdf := folder / f"{stem}.pdf")
            where = {
                key: view.order(cells, key)
                for key in KEYS
                if cells[key].n_unique() < tables.summary[key].n_unique()
            }
            yield Picture(spec, figure.caption, cells, where | dict(spec.where), png, pdf)
            break


def _cells_with_data(spec: Spec, tables: Tables) -> pl.DataFrame:
    """The summary, less each level of an axis for which the figure's table has no row."""
    cells, name = tables.summary, KINDS[spec.kind].tables[0]
    if name not in ("rates", "summary"):
        rows: pl.DataFrame = getattr(tables, name)
        return cells.filter(
            pl.col(key).is_in(rows[key].unique().to_list(), nulls_equal=True) for key in CELL
        )
    if spec.lists:
        cells = cells.filter(**spec.lists)
    measured = cells.filter(ENOUGH_USABLE)
    return measured if spec.only_measured and measured.height else cells


def _ever_fewer_cells(spec: Spec, cells: pl.DataFrame, view: View) -> Iterator[pl.DataFrame]:
    """Selections with few enough panels, the largest first.

    Which levels they keep never depends on the size of a bias.
    """
    if cells.is_empty():
        return
    cells = cells.filter(pl.col("model").is_in(view.order(cells, "model")[:_MAX_MODELS]))
    for key in [key for key in _HOLD_FIRST if key in spec.held]:
        cells = _hold(cells, key, view)
    apart = [key for key in _HOLD_FIRST if key not in spec.drawn_within]
    if select_follows_length(cells):
        apart.remove("select")
    for key in [*apart, *filter(None, spec.drawn_within)]:
        if cells[key].n_unique() == 1:
            continue
        if cells.n_unique(apart) <= spec.most_panels:
            yield cells
        elif (
            key == "method"
            and (room := spec.most_panels * cells[key].n_unique() // cells.n_unique(apart)) > 1
        ):
            yield cells.filter(pl.col(key).is_in(view.order(cells, key)[:room]))
        cells = _hold(cells, key, view)
    yield cells


def _hold(cells: pl.DataFrame, key: str, view: View) -> pl.DataFrame:
    """The cells at one level of `key`, and at another for any model that lacks that one.

    It is the level with most models, then most cells with enough usable trials, then most trials.
    Of equals, it is the middle length, the temperature nearest to 1, or the first name.
    """
    levels = view.order(cells, key)
    if key == "temperature":
        levels.sort(key=lambda level: 0.1 if level is None else abs(level - 1))
    elif key == "length":
        levels = [*levels[(len(levels) - 1) // 2 :], *levels[: (len(levels) - 1) // 2]]
    kept: list[Any] = []
    left = cells
    while left.height and not (kept and key == "model"):
        counts = left.group_by(key).agg(
            models=pl.col("model").n_unique(),
            measured=ENOUGH_USABLE.sum(),
            trials=pl.sum("trials"),
        )
        merits = {level: merit for level, *merit in counts.rows()}
        kept.append(max(levels, key=lambda level: merits.get(level, [])))
        covered = left.filter(pl.col(key).eq_missing(kept[-1]))
        left = left.join(covered, "model", how="anti")
    return cells.filter(pl.col(key).is_in(kept, nulls_equal=True))


def _restricted(tables: Tables, spec: Spec, cells: pl.DataFrame) -> Tables:
    """`tables` with only `cells` in those that the figure reads."""
    names = {"summary", *KINDS[spec.kind].tables} - {"rates"}
    return replace(
        tables,
        **{
            name: getattr(tables, name).join(
                cells, CELL, how="semi", nulls_equal=True, maintain_order="left"
            )
            for name in names
        },
    )
