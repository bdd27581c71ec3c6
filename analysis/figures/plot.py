"""Assigns a figure's rows to the x axis, the colours and the panels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import polars as pl

from listbias.analysis.figures import labels
from listbias.analysis.figures.kinds import Kind
from listbias.analysis.figures.styles import Style, level_styles
from listbias.analysis.figures.view import View, choices
from listbias.analysis.wording import (
    KEYS,
    NAMED,
    SYMBOLS,
    column_title,
    select_follows_length,
    varying,
)
from listbias.errors import InputError

MAX_SERIES, MAX_PANELS = 10, 60
_FOR_X = ["length", "temperature", "select", *NAMED, "measure"]  # the most fitting first
_FOR_COLOUR = ["temperature", *NAMED, "length", "select"]
# What a kind's rows may hold besides `value`, and what stands in where they do not.
_OPTIONAL = {
    **dict.fromkeys(["low", "high", "chance", "exact", "fit"], pl.lit(None, pl.Float64)),
    **dict.fromkeys(["bottom", "top"], pl.lit(None, pl.Float64)),  # of the value's axis
    "hollow": pl.lit(False),
    "span": pl.lit(1),
    "fixed": pl.lit(False),  # at 100%, by the decoder
    "remark": pl.lit(""),
}
_NOT_DATA = "bottom", "top", "remark", "aside", "hollow", "fixed"


class TooCrowded(InputError):
    """The selection cannot be drawn legibly in one figure."""


@dataclass(frozen=True)
class Scale:
    """Where an axis's levels stand."""

    places: dict[Any, float]
    labels: tuple[str, ...]
    ordered: bool = False  # they are numbers, and lines may join them
    step: float = 1


_DEPTH_SCALE = Scale({0: 0, 0.5: 0.5, 1: 1}, ("0", "0.5", "1"), ordered=True, step=0.1)


@dataclass(frozen=True)
class Panel:
    words: tuple[str, ...]  # its level on each axis that tells panels apart
    remark: str
    rows: pl.DataFrame
    x: Scale
    y: Scale | None  # a heat map's rows
    limits: tuple[float, float]  # of the value


class Plot:
    """A figure's rows, arranged on the x axis, the colours and the panels.

    An axis that varies and is given no place goes where it fits best, or else to the panels.
    """

    def __init__(
        self,
        kind: Kind,
        rows: pl.DataFrame,
        view: View,
        x: str | None = None,
        color: str | None = None,
        panels: Sequence[str] = (),
        single: bool = False,
    ) -> None:
        self.kind, self.view, self._all_rows = kind, view, rows
        self.keys = [key for key in [*KEYS, *kind.terms] if key in rows.columns]
        absent = {name: column for name, column in _OPTIONAL.items() if name not in rows.columns}
        chosen = view.sort(view.select(rows, kind.terms), self.keys).with_columns(**absent)
        self.rows = chosen.filter(~_all_fixed([key for key in self.keys if key == "measure"]))
        given = [key for key in (x, color, *panels) if key]
        self._check_placement(given, color)

        free = [key for key in varying(self.rows, self.keys) if key not in [*given, kind.y]]
        self._followers = self._take_followers(given, free)
        self.x = x or self._choose_x(given, free)
        free = [key for key in free if key != self.x]
        self.color = color or self._choose_color(free, single)
        self.split = [*(key for key in free if key != self.color), *panels]
        if "measure" in self.split:
            self.rows = self.rows.filter(~_all_fixed(self.split))
        self.left_out = chosen.filter("fixed").join(self.rows, self.keys, "anti", nulls_equal=True)
        self.data = self.rows.drop(*absent).drop(_NOT_DATA, strict=False)
        if kind.x and kind.x != self.x:  # a cell with no usable trial has a row, but no level here
            self.rows = self.rows.drop_nulls(kind.x)
        self.series = self.levels(self.color) if self.color else [None]
        self.panels = self._make_panels()
        if len(self.series) > MAX_SERIES:
            raise self.too_crowded(f"{len(self.series)} colours could not be told apart")

    def _check_placement(self, given: list[str], color: str | None) -> None:
        for key in given:
            if key not in self.keys or key == self.kind.y:
                usable = ", ".join(key for key in self.keys if key != self.kind.y)
                raise InputError(f"This figure cannot place {key!r}. It can place {usable}.")
            if given.count(key) > 1:
                raise InputError(f"Give {key} to only one of `x`, `color` and `panels`.")
        if color and self.kind.coloured:
            raise InputError(f"This figure's colours show values. Give {color} to `panels`.")

    def _choose_x(self, given: list[str], free: list[str]) -> str:
        usual = self.kind.x
        if usual and usual not in given and (usual != "pair" or usual in free):
            return usual
        unplaced = [key for key in self.keys if key not in given]
        return _first_in(_FOR_X, free) or _first_in(["model", *unplaced], unplaced) or ""

    def _choose_color(self, free: list[str], single: bool) -> str | None:
        """Unless a `single` panel is asked for, stacked bars keep their own colours."""
        kind, wanted = self.kind, [self.kind.color, *_FOR_COLOUR, *self.kind.terms]
        if kind.coloured:
            return None
        if not single:
            wanted = [kind.color, *([] if kind.layers and self.x == kind.x else _FOR_COLOUR)]
            if self.rows["bottom"].count():  # each length has a scale of its own
                free = [key for key in free if key != "length"]
        return _first_in(wanted, [key for key in free if self.rows[key].n_unique() <= MAX_SERIES])

    def _take_followers(self, given: list[str], free: list[str]) -> dict[str, list[str]]:
        """Remove from `free` each axis whose level follows from a named axis, and return them.

        A model may decide its temperature, for example. The result maps each leader to its
        followers.
        """
        followers: dict[str, list[str]] = {}
        for leader in [key for key in [*given, *free] if key in NAMED]:
            if leader in given or leader in free:
                levels = self.rows[leader].n_unique()
                followers[leader] = [
                    key
                    for key in free
                    if key in KEYS and key not in (leader, self.kind.x)
                    if self.rows.n_unique([leader, key]) == levels
                ]
                free[:] = [key for key in free if key not in followers[leader]]
        if "select" in free and "length" in [*given, *free] and select_follows_length(self.rows):
            followers["length"] = ["select"]
            free.remove("select")
        return followers

    def too_crowded(self, reason: str) -> TooCrowded:
        keys = [key for key in varying(self.rows, self.keys) if key in [*KEYS, "measure"]]
        return TooCrowded(
            f"This is too much for one figure: {reason}. Narrow it with `where` (--where), choosing"
            f" among {choices(self.rows, keys or self.keys[-1:])}."
        )

    def levels(self, key: str, rows: pl.DataFrame | None = None) -> list[Any]:
        present = (self.rows if rows is None else rows)[key].unique().to_list()
        ordered = self.view.order(self._all_rows, key)
        return [
            level for level in ordered if level in present and (level is not None or key in KEYS)
        ]

    def label(self, key: str, level: Any, spelled: bool = False) -> str:
        row = {key: level}
        if followers := self._followers.get(key, []):
            row = self.rows.filter(pl.col(key) == level).row(0, named=True)
        if key == "length" and followers and row["select"] == level:  # the whole list is ranked
            followers = []
        return self.view.describe(row, [key, *followers], spelled)

    @cached_property
    def chance_per_series(self) -> bool:
        """Whether points that stand together have different chance levels."""
        rows, together = self.rows.drop_nulls("chance"), [*self.split, self.x]
        if self.color and (self.x == "depth" or (self.x, self.color) == ("position", "length")):
            # The lengths' bands lie at different places.
            return rows.n_unique([*self.split, "chance"]) > len(self.panels)
        return bool(self.color) and rows.n_unique([*together, "chance"]) > rows.n_unique(together)

    @property
    def stacked(self) -> bool:
        """Whether it is drawn as bars in layers, and not as points."""
        kind = self.kind
        return bool(kind.layers) and not self.color and (kind.coloured or self.x == kind.x)

    def sideways(self, panel_width: float) -> bool:
        """Whether x runs down the side, as names do that have no room along the bottom."""
        scales = [panel.x for panel in self.panels]
        if self.kind.y or scales[0].ordered:
            return False
        return self.kind.sideways or any(
            (labels.width(name) + 0.015) * (len(scale.labels) + 0.1) > panel_width
            for scale in scales
            for name in scale.labels
        )

    @cached_property
    def styles(self) -> dict[Any, Style]:
        key = self.color or "model"
        all_levels = (
            self._all_rows[key].unique(maintain_order=True).to_list() if key in self.keys else []
        )
        return level_styles(key, self.view.levels.get(key) or all_levels)

    @property
    def x_title(self) -> str:
        symbol = f" ({SYMBOLS[self.x]})" if self.x in SYMBOLS else ""
        usual = (self.x == self.kind.x and self.kind.x_title) or column_title(self.x) + symbol
        title = self.view.title(usual, self.x)
        plain = title == usual and self.x in NAMED and not self.panels[0].x.ordered
        return "" if plain or self.x in ("measure", "pair", "effect") else title

    @property
    def value_title(self) -> str:
        if self.kind.of_measures and self.rows["measure"].n_unique() == 1:
            title = self.view.title(self.view.name("measure", self.rows["measure"][0]))
            return "Primacy (first items, in order)" if title == "Primacy" else title
        # What is alike in all the rows would otherwise be named nowhere.
        terms = [
            key
            for key in ("measure", "pair")
            if key in self.keys and key not in [self.x, self.color, *self.split]
        ]
        lone = [
            self.view.name(key, self.rows[key][0])
            for key in terms
            if self.rows[key].n_unique() == 1
        ]
        title = self.view.title(self.kind.value)
        return labels.legible(f"{title}: {', '.join(lone)}") if lone else title

    def _make_panels(self) -> list[Panel]:
        rows = self.view.sort(self.rows, self.split)
        if self.split and (count := rows.n_unique(self.split)) > MAX_PANELS:
            raise self.too_crowded(f"it would have {count:,} panels")
        # Panels share the value's scale, and their x axis, but for those apart on these keys.
        own_scale_keys = []
        if "measure" in self.split and self.kind.of_measures:
            own_scale_keys.append("measure")
        if "length" in self.split:  # a fair chooser's bars are 1/n high, and ranks run to n
            far_apart = self.kind.x != "position" or max(rows["length"]) > 6 * min(rows["length"])
            if (self.kind.layers and far_apart) or rows["bottom"].count():
                own_scale_keys.append("length")
        named = {self.x, self.kind.y} & {"object", "group"}
        pooled = ["pool"] if named and rows["pool"].n_unique() > 1 else []
        limits = {
            key: self._value_limits(part) for key, part in _partition(rows, own_scale_keys).items()
        }
        pools = _partition(rows, pooled)
        scales = cache(lambda key, pool: self._make_scale(key, pools.get(pool, rows)))
        panels, spelled = [], len(SYMBOLS.keys() & self.split) == 1
        for part in _partition(rows, self.split).values():
            row = part.row(0, named=True)
            pool = tuple(level for key in pooled for level in part[key].unique())
            if self.x == "position":
                x = _position_scale(max(part["length"]))
            else:
                x = _DEPTH_SCALE if self.x == "depth" else scales(self.x, pool)
            y = scales(self.kind.y, pool) if self.kind.y else None
            remark = row["remark"] if part["remark"].n_unique() == 1 else ""
            names = tuple(self.label(key, row[key], spelled) for key in self.split)
            span = limits[tuple(row[key] for key in own_scale_keys)]
            panels.append(Panel(names, remark or "", part, x, y, span))
        return panels

    def _value_limits(self, rows: pl.DataFrame) -> tuple[float, float]:
        """The value axis's range. It includes 0, unless the rates all lie near 100%."""
        if rows["bottom"].count():
            return min(rows["bottom"]), max(rows["top"])
        shown = rows.select("value", "low", "high", "chance", "exact", "top").cast(pl.Float64)
        values = shown.to_numpy()[np.isfinite(shown.to_numpy())]
        low, high = float(values.min(initial=0)), float(values.max(initial=0))
        if not self.kind.percent or high <= 0.7:
            return low, high if high > low else 1
        if not self.kind.layers and rows["value"].count() and values.min() > 0.5:
            low = 0.75 if values.min() > 0.75 else 0.5
        return low, 1

    def _make_scale(self, key: str, rows: pl.DataFrame) -> Scale:
        levels = self.levels(key, rows)
        numeric = rows[key].dtype.is_numeric()
        numbers = [x if numeric else self.view.renamed(key, x) for x in levels]
        if not numeric and not (levels and all(isinstance(x, int | float) for x in numbers)):
            names = tuple(self.label(key, level) for level in levels)
            return Scale({level: at for at, level in enumerate(levels)}, names, key == "checkpoint")
        values = np.array(numbers, float)
        if key not in self.view.where:
            levels = [levels[at] for at in np.argsort(values)]
            values = np.sort(values)
        # True to scale or logarithmic, unless both would crowd some levels, or one is no number.
        with np.errstate(all="ignore"):
            options = [(places, np.diff(places)) for places in (values, np.log10(values))]
        even = np.arange(len(levels)), np.ones(1)
        roomy = [
            (places, gaps)
            for places, gaps in options
            if len(levels) > 1 and gaps.min() > 0.4 * abs(gaps.mean())
        ]
        places, gaps = [*roomy, even][0]
        names = tuple(self.view.name(key, level) for level in levels)
        return Scale(dict(zip(levels, places.tolist(), strict=True)), names, True, gaps.min())


def _all_fixed(keys: Sequence[str]) -> pl.Expr:
    """Whether a row and all those like it on `keys` are fixed by the decoder."""
    return pl.col("fixed").all().over(keys or pl.lit(0))


def _position_scale(length: int) -> Scale:
    """The scale of a list's positions. Each panel runs to the end of its own lists."""
    return Scale({1: 1, length: length}, (), ordered=True)


def _first_in(wanted: Sequence[str | None], free: Sequence[str]) -> str | None:
    return next((key for key in wanted if key in free), None)


def _partition(rows: pl.DataFrame, keys: Sequence[str]) -> dict[tuple[Any, ...], pl.DataFrame]:
    return rows.partition_by(keys, as_dict=True) if keys else {(): rows}
