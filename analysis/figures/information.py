"""Mutual information between object and position, always beside its null."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from listbias.analysis.figures import marks
from listbias.analysis.figures.canvas import Chart, frame
from listbias.analysis.figures.marks import values
from listbias.analysis.figures.naming import OUTER, p_value
from listbias.analysis.figures.paging import choose, pages, within
from listbias.analysis.tables import Tables

_NULL = "Null: the mean with objects and positions permuted. Noise alone scatters values around it."
_SERIES: dict[str, tuple[str, dict[str, Any]]] = {
    "mutual_information": ("measured", {"color": marks.BLUE, "marker": "o"}),
    "mi_null": ("null", {"color": marks.GREY, "marker": "s"}),
    "mi_corrected": ("measured less null", {"color": marks.RED, "marker": "^"}),
}


def per_object(tables: Tables) -> Iterator[Chart]:
    """The paper's Figures 8 and 18-20."""
    for page in pages(tables.summary, 12, overlay="temperature"):
        shown = choose(within(tables.objects, page.cells))
        rows = shown.placed(within(tables.information, page.cells))
        looks = marks.temperatures(page.cells)
        legend = marks.temperature_legend(looks) or [
            marks.entry("measured", linestyle="", **next(iter(looks.values())))
        ]
        null: dict[str, Any] = {"marker": "|", "linestyle": "", "markersize": 4}
        chart, axes = frame(
            f"information{page.suffix}", "Mutual information with position, by object", page.cells,
            page.titles(), columns=page.columns, rows=shown.labels,
            height=shown.height(page, 0.1 + 0.025 * len(looks)),
            xlabel="The object's part of the mutual information (nats)",
            legend=[*legend, marks.entry("its null", color=marks.INK, **null)],
            note=_NULL + shown.note,
        )  # fmt: skip
        top = marks.reach(values(rows, "mutual_information"), values(rows, "mi_null"))
        for ax, cells in zip(axes, page.panels, strict=True):
            marks.scale(ax, "x", -0.05 * top, 1.05 * top)
            marks.stripes(ax, len(shown.names))
            for series, look, shift in marks.by_temperature(within(rows, cells), looks, 0.8):
                at = values(series, "row") + shift
                seen, fair = values(series, "mutual_information"), values(series, "mi_null")
                marks.whiskers(ax, at, fair, seen, flat=True, color=look["color"], linewidth=0.5)
                marks.dots(ax, at, seen, flat=True, markersize=2, **look)
                ax.plot(fair, at, color=marks.INK, zorder=4, **null)
            if not cells["usable"].sum():
                marks.say(ax, "no usable\ntrials")
        yield chart


def trend(tables: Tables) -> Iterator[Chart]:
    """The paper's Figures 9 and 21."""
    keys = [key for key in OUTER if key in tables.trend.columns]
    fitted = tables.summary.join(tables.trend, on=keys, how="semi", maintain_order="left")
    lines = fitted.filter(pl.col("temperature").is_not_null(), pl.col("usable") > 0)
    lines = lines.unique(keys, keep="first", maintain_order=True)
    for page in pages(lines.with_columns(temperature=0, length=0), 12):
        points, fits = (
            [table.join(panel, on=keys, how="semi") for panel in page.panels]
            for table in (tables.trend_points, tables.trend)
        )
        titles = [f"{t}\n{_fit(fit)}".strip() for t, fit in zip(page.titles(), fits, strict=True)]
        chart, axes = frame(
            f"trend{page.suffix}", "Mutual information against temperature",
            page.cells.drop("temperature", "length"), titles, columns=page.columns, height=1.4,
            xlabel="Temperature", ylabel="Per object (nats)",
            legend=[marks.entry(label, **look) for label, look in _SERIES.values()],
            note="Means and standard deviations over objects and list lengths, with least-squares"
            f" lines through the means; p is Holm-adjusted. {_NULL}",
        )  # fmt: skip
        every = pl.concat(points).with_columns(pl.col("sd").fill_null(0))
        mean, sd = values(every, "mean"), values(every, "sd")
        top, bottom = marks.reach(mean + sd), min(0, float(np.nanmin(mean - sd)))
        for index, (ax, part, fit) in enumerate(zip(axes, points, fits, strict=True)):
            marks.scale(ax, "y", bottom - 0.05 * top, 1.05 * top, bare=index % page.columns > 0)
            ends = np.array([part["temperature"].min(), part["temperature"].max()])
            span = ends[1] - ends[0]
            ax.set_xlim(ends[0] - 0.1 * span, ends[1] + 0.1 * span)
            tried = np.unique(values(part, "temperature"))
            ticks = tried if np.diff(tried).min() > 0.15 * span else ends
            ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
            for place, (measure, (_, look)) in enumerate(_SERIES.items()):
                series = part.filter(measure=measure)
                at = values(series, "temperature") + (place - 1) * 0.025 * span
                mean, sd = values(series, "mean"), values(series, "sd")
                marks.whiskers(ax, at, mean - sd, mean + sd, color=look["color"])
                marks.dots(ax, at, mean, **look)
                for line in fit.filter(measure=measure).iter_rows(named=True):
                    ax.plot(ends, line["intercept"] + line["slope"] * ends, color=look["color"])
        yield chart


def _fit(fits: pl.DataFrame) -> str:
    words = {"mutual_information": "measured", "mi_corrected": "less null"}
    told = {
        fit["measure"]: f"R² {fit['r_squared']:.2f}, {p_value(fit['p_holm'])}"
        for fit in fits.drop_nulls("r_squared").iter_rows(named=True)
    }
    lines = [f"{word}: {told[measure]}" for measure, word in words.items() if measure in told]
    return "\n".join(lines) or "too few points for R²"
