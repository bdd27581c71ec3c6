"""The choice of a grid for a plot's panels, with room for every word. All sizes are inches.

Margins come from the measured text, as matplotlib's layout engines draw everything twice.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, pairwise

from listbias.analysis.figures import lettering, marks
from listbias.analysis.figures.lettering import tall, wrap
from listbias.analysis.figures.plot import Panel, Plot

EDGE, TICKS, TITLE = 0.05, 0.2, 0.16  # the room for each
_COLOUR_BAR = 0.62  # the room for a heat map's
_MAX_COLUMNS = 5


@dataclass(frozen=True)
class PanelRow:
    """A row of panels, under what they share."""

    heading: str
    panels: Sequence[Panel]
    titles: list[str]
    ticked: bool  # false if the next line's tick labels serve this one too

    @property
    def below(self) -> float:
        return TICKS if self.ticked else 0.05

    @property
    def above(self) -> float:
        heading_gap = 0.04 if self.heading else 0
        return tall(self.heading, 8) + heading_gap + max(map(tall, self.titles)) + 0.07


@dataclass(frozen=True)
class PanelGrid:
    lines: list[PanelRow]
    left: float
    gap: float
    wide: float  # of a panel, as is the next
    high: float
    untidy: float  # 1 for a full grid with short titles, whose columns each hold one level

    @property
    def height(self) -> float:
        return sum(line.above + self.high + line.below for line in self.lines)

    @property
    def right(self) -> float:
        columns = max(len(line.panels) for line in self.lines)
        return self.left + columns * (self.wide + self.gap) - self.gap


@dataclass(frozen=True)
class Frame:
    """A plot at a width. `flat` runs its x axis down the side, where long names fit."""

    plot: Plot
    width: float
    flat: bool

    @property
    def titles(self) -> tuple[str, str]:
        """The words below the panels, and those beside them."""
        if self.plot.kind.y:
            return self.plot.x_title, ""
        return (
            (self.plot.value_title, "") if self.flat else (self.plot.x_title, self.plot.value_title)
        )

    def labels(self, panel: Panel) -> list[str]:
        """The names of a panel's rows, if it has rows."""
        if panel.y:
            names = panel.y.labels
        elif self.flat:
            names = panel.x.labels
        else:
            names = ()
        return _row_labels(names, min(0.42 * self.width, 2.4))

    def alike(self, panel: Panel, other: Panel) -> bool:
        """Whether the words at one panel's side serve the other too."""
        return (self.labels(panel) or panel.limits) == (self.labels(other) or other.limits)

    def _bottom_axes(self, panels: Sequence[Panel]) -> list[object]:
        """What stands under each panel."""
        return [panel.limits if self.flat else panel.x for panel in panels]

    def best(self, room: float) -> PanelGrid | None:
        """The lowest tidy grid that is at most `room` high."""
        fitting = [grid for grid in self._grids(room) if grid.height <= room + 1e-6]
        return min(fitting, key=lambda grid: grid.height * grid.untidy, default=None)

    def _grids(self, room: float) -> Iterator[PanelGrid]:
        plot = self.plot
        side, heights = self._side_room()
        left = EDGE + side + (TITLE if self.titles[1] else 0)
        right = _COLOUR_BAR if plot.kind.y else EDGE + 0.12
        points = max(len(panel.x.places) for panel in plot.panels) * len(plot.series)
        narrowest = 0.9 if heights else min(max(0.9, 0.045 * points), 0.6 * self.width)
        for across, parts in self._arrangements():
            columns = max(len(panels) for _, panels in parts)
            alike = all(self.alike(panel, panels[0]) for _, panels in parts for panel in panels)
            if not alike:  # each panel needs its own words at the side
                gap = 0.1 + side
            elif self.flat:
                gap = 0.3
            else:
                gap = 0.14
            wide = (self.width - left - right + gap) / columns - gap
            if wide < narrowest:
                continue
            lines = [
                PanelRow(
                    wrap(heading, self.width - 2 * TITLE, 8),
                    panels,
                    [_panel_title(panel, across, wide) for panel in panels],
                    ticked=bool(after) or self._bottom_axes(panels) != self._bottom_axes(under),
                )
                for (heading, panels), (after, under) in pairwise([*parts, ("", [])])
            ]
            inner = len({panel.words[across[-1]] for panel in plot.panels}) if across else 1
            wrapped = any(
                title.count("\n") > bool(panel.remark)
                for line in lines
                for title, panel in zip(line.titles, line.panels, strict=True)
            )
            untidy = 3 - 2 * len(plot.panels) / (columns * len(lines))
            ragged_penalty = 1.3 if columns > 1 and columns % inner else 1
            wrapping_penalty = 1.6 if wrapped and len(across) > 1 else 1
            untidy *= ragged_penalty * wrapping_penalty
            least, high = heights or (0.6, min(max(0.6 * wide, 1.05), 1.25 if lines[1:] else 1.8))
            high = max(high, (lettering.width(self.titles[1]) - 0.2) / len(lines))
            grid = PanelGrid(lines, left, gap, wide, high, untidy)
            overflow = max(0, grid.height - room) / len(lines)
            yield replace(
                grid, high=max(least, high - overflow), untidy=untidy * (1 + overflow / high)
            )

    def _arrangements(self) -> Iterator[tuple[list[str], list[tuple[str, list[Panel]]]]]:
        """Each way to put some keys in the panels' titles, and the rest in the headings."""
        keys = self.plot.split
        for across in [keys[at:] for at in range(len(keys) + 1)] + [[key] for key in keys[:-1]]:
            groups: dict[str, list[Panel]] = {}
            for panel in self.plot.panels:
                heading = ", ".join(panel.words[key] for key in keys if key not in across)
                groups.setdefault(heading, []).append(panel)
            for columns in range(min(max(map(len, groups.values())), _MAX_COLUMNS), 0, -1):
                parts = [
                    (heading if at == 0 else "", group[at : at + columns])
                    for heading, group in groups.items()
                    for at in range(0, len(group), columns)
                ]
                yield across, parts

    def _side_room(self) -> tuple[float, tuple[float, float] | None]:
        """The room beside a panel and, if it has rows, its least and its best height."""
        plot = self.plot
        labels = [self.labels(panel) for panel in plot.panels]
        if not (rows := max(map(len, labels))):
            scales = {panel.limits: panel for panel in plot.panels}.values()
            ticks = (
                marks.ticks(plot, p, steps)[1].values() for p in scales for steps in range(2, 6)
            )
            return max(map(lettering.width, chain(*ticks))) + 0.09, None
        names, series = set(chain(*labels)), len(plot.series)
        widest = max(map(lettering.width, names))
        lines = max(map(tall, names)) - tall("one")
        staggered = (
            widest < 0.2 and series == 1 and rows > 12
        )  # short names may stand in two columns
        name_columns = 2 if staggered else 1
        padding = 0.06 if rows <= 12 else 0
        least = max(marks.ROW / name_columns + 1.2 * lines, 0.027 * series)
        best = max(marks.ROW + 1.2 * lines + padding, 0.04 * series + 0.02)
        heights = max(0.3, (rows + 0.2) * least), max(0.45, (rows + 0.2) * best)
        return widest * name_columns + 0.09, heights


@lru_cache(maxsize=32)
def _row_labels(names: tuple[str, ...], room: float) -> list[str]:
    """Names are wrapped whole where there are few, and else shortened."""
    wrapped = [wrap(name, room) for name in names]
    lines = max((name.count("\n") + 1 for name in wrapped), default=1)
    return wrapped if lines == 1 or lines * len(names) <= 60 else lettering.labels(names, room)


def _panel_title(panel: Panel, keys: Sequence[str], wide: float) -> str:
    words = ", ".join(panel.words[key] for key in keys)
    return wrap(f"{words}\n{panel.remark}".strip(), wide + 0.08)
