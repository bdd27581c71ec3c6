"""Beyond the paper: contrasts, the choice model, and accuracy by position."""

from collections.abc import Iterator

import polars as pl
from matplotlib.lines import Line2D

from listbias.analysis.figures import lettering, marks
from listbias.analysis.figures.canvas import Chart, frame
from listbias.analysis.figures.marks import values
from listbias.analysis.figures.naming import (
    ALPHA,
    ARM,
    CONDITIONS,
    MEASURES,
    PAIR,
    Record,
    describe,
    overall,
    varying,
)
from listbias.analysis.figures.paging import (
    MOST_POSITIONS,
    band,
    band_note,
    choose,
    pages,
    within,
)
from listbias.analysis.tables import Tables

_MOST_ROWS = 30
_EFFECT = "Effect on log weight"
_CHOICE = (
    "A Plackett-Luce model, which separates position from object. 0 is the average; each +0.7"
    " doubles the odds of being picked next. Whiskers are 95% intervals, not adjusted."
)


def contrasts(tables: Tables) -> Iterator[Chart]:
    """A forest plot between methods, and one between models."""
    for table in tables.contrasts.filter(pl.col("measure").is_in(MEASURES)).partition_by("between"):
        between, line = table["between"][0], [*PAIR, "pooled", *CONDITIONS]
        note = "Whiskers are 95% intervals, not adjusted; colour goes by the Holm-adjusted p."
        if table.n_unique(line) > _MOST_ROWS:
            table = overall(table)
        rows = table.sort(*PAIR, ~pl.col("pooled"), maintain_order=True).partition_by(line)
        if len(rows) > _MOST_ROWS:
            note += f" Shown: the {_MOST_ROWS} of {len(rows)} pairs that differ most."
            rows = sorted(rows, key=lambda row: -marks.reach(abs(values(row, "difference")), 1e-9))
            rows = rows[:_MOST_ROWS]
        table = pl.concat(row.with_columns(row=pl.lit(at)) for at, row in enumerate(rows))
        measures = [measure for measure in MEASURES if measure in table["measure"]]
        pairs, singles = table.n_unique(["baseline", "other"]), table.filter(~pl.col("pooled"))
        keys = [*varying(table, ARM), *varying(singles, CONDITIONS)]
        labels = [_label(row.row(0, named=True), keys, pairs > 1, table) for row in rows]
        context = table.drop([between, *(CONDITIONS if table["pooled"].any() else [])])
        xlabel = "Difference in percentage points"
        if pairs == 1:
            xlabel += f": {_minus(table.row(0, named=True), 1.7)}"
        chart, axes = frame(
            f"contrasts-{between}s", f"Differences between {between}s", context,
            [MEASURES[measure] for measure in measures], columns=len(measures), xlabel=xlabel,
            height=max(0.4, len(rows) * (0.07 + 0.11 * max(len(x.split("\n")) for x in labels))),
            rows=labels, legend=_verdicts(table["enforced"].any()), note=note,
        )  # fmt: skip
        for ax, measure in zip(axes, measures, strict=True):
            part = table.filter(measure=measure)
            ends = [100 * abs(values(part, f"difference{end}")) for end in ("", "_low", "_high")]
            limit = 1.12 * marks.reach(*ends, 2)
            marks.scale(ax, "x", -limit, limit)
            marks.stripes(ax, len(rows))
            marks.rule(ax, 0, flat=False, **marks.CHANCE)
            part = part.with_columns(clear=(pl.col("p_holm") < ALPHA).fill_null(False))
            for series in part.partition_by("clear"):
                look = _look(series["clear"][0])
                at, (mid, low, high) = values(series, "row"), (
                    100 * values(series, f"difference{end}") for end in ("", "_low", "_high")
                )  # fmt: skip
                marks.whiskers(ax, at, low, high, flat=True, color=look["color"])
                marks.dots(ax, at, mid, series["enforced"].to_numpy(), flat=True, **look)
        yield chart


def _minus(row: Record, room: float) -> str:
    other, baseline = lettering.labels([row["other"], row["baseline"]], room)
    return f"{other} \N{MINUS SIGN} {baseline}"


def _label(row: Record, keys: list[str], name_pair: bool, table: pl.DataFrame) -> str:
    told = [key for key in keys if key in ARM or not row["pooled"]]
    where = [describe(row, told), f"all {row['cells']} cells" if row["pooled"] else ""]
    if row["simulated"] and not table["simulated"].all():
        where.append("simulated")
    lines = [_minus(row, 1.3) if name_pair else "", ", ".join(filter(None, where))]
    return "\n".join(lettering.shorten(line, 2.8, 6.5) for line in lines if line) or "one cell"


def _look(clear: bool) -> dict[str, str]:
    return {"color": marks.RED, "marker": "D"} if clear else {"color": marks.GREY, "marker": "o"}


def _verdicts(enforced: bool) -> list[Line2D]:
    return [
        marks.entry(f"differs (p < {ALPHA})", **_look(True)),
        marks.entry("no clear difference", **_look(False)),
        *([marks.entry("enforced by a decoder", **marks.HOLLOW)] if enforced else []),
    ]


def position_effects(tables: Tables) -> Iterator[Chart]:
    return _choice(tables, "position")


def object_effects(tables: Tables) -> Iterator[Chart]:
    return _choice(tables, "object")


def _choice(tables: Tables, term: str) -> Iterator[Chart]:
    table = tables.choice.filter(term=term)
    for page in pages(within(tables.summary, table), 12, overlay="temperature"):
        flat, rows = term == "object", within(table, page.cells)
        looks = marks.temperatures(page.cells)
        if flat:
            shown = choose(within(tables.objects, page.cells))
            rows, note = shown.placed(rows), " Objects seldom shown have no estimate." + shown.note
            height = shown.height(page, 0.1 + 0.025 * len(looks))
        else:
            rows = rows.with_columns(row=(pl.col("position") + pl.col("position_end")) / 2)
            note, height = band_note(page.cells), 1.3
        legend = marks.temperature_legend(looks)
        # Effects at temperature 0 can be huge, and would flatten the others.
        warm = rows.filter(~pl.col("separated"), pl.col("temperature").ne_missing(0))
        ends = (abs(values(rows, end)).clip(max=4) for end in ("effect", "low", "high"))
        edge = marks.reach(abs(values(warm, "effect")), *ends)
        rows = rows.with_columns(hollow=pl.col("separated") | (pl.col("effect").abs() > edge))
        if rows["hollow"].any():
            legend.append(marks.entry("never or always picked, or off the scale", **marks.HOLLOW))
        chart, axes = frame(
            f"choice-{term}s{page.suffix}", f"Choice model: effect of the {term}", page.cells,
            page.titles(), columns=page.columns, height=height, legend=legend,
            xlabel=_EFFECT if flat else "Position in the list", ylabel="" if flat else _EFFECT,
            rows=shown.labels if flat else (), note=_CHOICE + note,
        )  # fmt: skip
        limit = 1.1 * edge
        for index, (ax, cells) in enumerate(zip(axes, page.panels, strict=True)):
            bare = not flat and index % page.columns > 0
            marks.scale(ax, "x" if flat else "y", -limit, limit, bare=bare)
            marks.rule(ax, 0, flat=not flat, **marks.CHANCE)
            if flat:
                marks.stripes(ax, len(shown.names))
            else:
                marks.position_axis(ax, cells["length"][0])
            for series, look, shift in marks.by_temperature(within(rows, cells), looks, 0.7):
                at = values(series, "row") + shift
                low, high = values(series, "low"), values(series, "high")
                marks.whiskers(ax, at, low, high, flat=flat, color=look["color"], linewidth=0.5)
                effect = values(series, "effect").clip(-edge, edge)
                marks.dots(
                    ax, at, effect, series["hollow"].to_numpy(), flat=flat, markersize=2.2, **look
                )
        yield chart


def accuracy(tables: Tables) -> Iterator[Chart]:
    for page in pages(within(tables.summary, tables.accuracy), 20, overlay="temperature"):
        looks = marks.temperatures(page.cells)
        note = "Whiskers are 95% intervals."
        if band_note(page.cells):
            note += f" Lists of over {MOST_POSITIONS} are pooled into bands, without intervals."
        chart, axes = frame(
            f"accuracy-by-position{page.suffix}", "Accuracy by the position of the correct item",
            page.cells, page.titles(), columns=page.columns, height=1.2,
            xlabel="Position of the correct item", ylabel="Accuracy", note=note,
            legend=[*marks.temperature_legend(looks), marks.entry("guessing", **marks.CHANCE)],
        )  # fmt: skip
        for index, (ax, cells) in enumerate(zip(axes, page.panels, strict=True)):
            length = cells["length"][0]
            marks.scale(ax, "y", -0.05, 1.05, "%", bare=index % page.columns > 0)
            marks.position_axis(ax, length)
            marks.rule(ax, cells["select"][0] / length, flat=True, **marks.CHANCE)
            rows = within(tables.accuracy, cells)
            for series, look, shift in marks.by_temperature(rows, looks, 0.4):
                if band(length) > 1:
                    series = _pooled(series, band(length))
                at, rate = values(series, "position") + shift, values(series, "accuracy")
                low, high = values(series, "low"), values(series, "high")
                marks.whiskers(ax, at, low, high, color=look["color"])
                ax.plot(at, rate, linewidth=0.7, markersize=3, **look)
        yield chart


def _pooled(series: pl.DataFrame, size: int) -> pl.DataFrame:
    trials, unknown = pl.col("trials"), pl.lit(None, pl.Float64)
    return series.group_by(band=(pl.col("position") - 1) // size, maintain_order=True).agg(
        (pl.col("position", "accuracy") * trials).sum() / trials.sum(), low=unknown, high=unknown
    )
