"""What a panel is drawn on: matplotlib's axes, or something lighter that looks the same."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import (
    Bbox,
    BboxBase,
    BboxTransformFrom,
    BboxTransformTo,
    Transform,
    TransformedBbox,
    blended_transform_factory,
)

from listbias.analysis.figures.lettering import Word, tall

Box = tuple[float, float, float, float]  # left, bottom, width and height, as shares of a figure
Ticks = dict[float, str]

_TICK = 2 / 72  # inches: the length of a tick, and the gap to its label


class Pane:
    """Axes, which the figure's user can go on to change."""

    bbox: BboxBase
    data: Transform
    ticked = True  # whether the x axis has labels
    whole: Transform  # from 0 to 1 each way

    def __init__(self, ax: Axes) -> None:
        self.ax, self.figure = ax, ax.figure
        self.bbox, self.data, self.whole = ax.bbox, ax.transData, ax.transAxes

    @classmethod
    def on(cls, figure: Figure, box: Box, title: str) -> "Pane":
        return cls(figure.add_axes(box, title=title))

    def inches(self, axis: str) -> float:
        return round(float(self.bbox.size["xy".index(axis)] / self.figure.dpi), 3)

    def across(self, axis: str) -> Transform:
        """From 0 to 1 along `axis`, and in the data's units along the other."""
        pair = self.whole, self.data
        return blended_transform_factory(*(pair if axis == "x" else pair[::-1]))

    def add(self, artist: Artist) -> None:
        self.ax.add_artist(artist)

    def scale(
        self, axis: str, ends: tuple[float, float], ticks: Ticks, marked: bool = True
    ) -> None:
        """Span "x" or "y" from one end to the other. `marked` puts a tick at each label."""
        self.ax.set(**{f"{axis}lim": ends})
        getattr(self.ax, f"{axis}axis").set_ticks(list(ticks), self._labels(axis, ticks))
        if not marked:
            self.ax.tick_params("x" if axis == "x" else "y", length=0)

    def write(self, at: tuple[float, ...], text: str, place: Transform, **style: Any) -> None:
        self.ax.text(at[0], at[1], text, transform=place, **style)

    def _labels(self, axis: str, ticks: Ticks) -> list[str]:
        return [text * (self.ticked or axis == "y") for text in ticks.values()]

    def name(self, axis: str, text: str, at: tuple[float, float]) -> None:
        """Title an axis of every panel, `at` a place in the figure."""
        artist = getattr(self.ax, f"{axis}axis")
        artist.set_label_text(text, va="top")
        artist.set_label_coords(*at, self.figure.transFigure)


class LightPane(Pane):
    """For figures that are only saved. Axes and their ticks take longer than all the marks."""

    def __init__(self, figure: Figure, box: Box, title: str) -> None:
        self.figure, self._view = figure, Bbox.unit()
        self.bbox = TransformedBbox(Bbox.from_bounds(*box), figure.transFigure)
        self.whole = BboxTransformTo(self.bbox)
        self.data = BboxTransformFrom(self._view) + self.whole
        for below, line in enumerate(reversed(title.split("\n"))):
            up = 1.5 * _TICK + below * tall(line)
            self.write((0.5, 1 + up / self.inches("y")), line, self.whole, ha="center")

    @classmethod
    def on(cls, figure: Figure, box: Box, title: str) -> "Pane":
        return cls(figure, box, title)

    def add(self, artist: Artist) -> None:
        if not artist.is_transform_set():
            artist.set_transform(self.data)
        self.figure.add_artist(artist)

    def scale(
        self, axis: str, ends: tuple[float, float], ticks: Ticks, marked: bool = True
    ) -> None:
        setattr(self._view, f"interval{axis}", ends)
        other, way = ("y", 1) if axis == "x" else ("x", -1)
        out, place = -_TICK / self.inches(other), self.across(other)
        places = np.array(list(ticks) * marked, float)
        along = np.r_[ends, np.nan, np.repeat(places, 3)]
        away = np.r_[0, 0, np.nan, np.tile([0, out, np.nan], len(places))]
        x, y = (along, away)[::way]
        self.add(Line2D(x, y, transform=place, color="#777777", lw=0.5, zorder=2.5))
        aligned = (
            {"ha": "center", "va": "top"}
            if axis == "x"
            else {"ha": "right", "va": "center_baseline"}
        )
        for at, text in zip(ticks, self._labels(axis, ticks), strict=True):
            self.write((at, out * (1 + marked))[::way], text, place, **aligned)

    def name(self, axis: str, text: str, at: tuple[float, float]) -> None:
        turned = {"rotation": 90 * (axis == "y"), "rotation_mode": "anchor"}
        self.write(at, text, self.figure.transFigure, ha="center", va="top", **turned)

    def write(self, at: tuple[float, ...], text: str, place: Transform, **style: Any) -> None:
        if text:
            self.add(Word(at[0], at[1], text, transform=place, **style))
