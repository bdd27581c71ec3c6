"""Each remedy's gain, against what it costs."""

from pathlib import Path

import polars as pl

from listbias.analysis.figures import canvas, subplots
from listbias.analysis.figures.kinds import Kind
from listbias.analysis.figures.plot import Plot
from listbias.analysis.figures.view import View
from listbias.analysis.measures import MEASURES

_KIND = Kind(
    "The gain of each remedy",
    lambda *_: pl.DataFrame(),  # its rows come from no table of an analysis
    (),
    "Gain over no remedy, in percentage points",
    "Measured on the tuning cases, with 95% intervals. The cheapest, per decision, comes first.",
    terms=("remedy", "measure"),
    x="remedy",
    sideways=True,
    chance="no remedy",
    hollow="no proven gain",
)


def gain_against_cost(table: pl.DataFrame, cells: pl.DataFrame, out: Path) -> Path:
    """`table` has a `remedy` for each row of `remedies.compare`. Writes a PNG and a PDF."""
    table = table.filter(pl.col("remedy") != "none").sort("calls", "tokens", maintain_order=True)
    panels = {"gain": f"Fall in {table['distance'][0]}"}
    if "answers" in table["gain_in"]:
        panels["gain"] += ", or rise in answers"
    if score := table["score"][0]:
        panels = {
            "gain": f"{MEASURES[score].label}, against the order as given",
            f"{score}_change": f"{MEASURES[score].label}, against a random order",
        }
    names = [
        f"{remedy}: {calls:.1f} calls" + (f", {tokens:,.0f} tokens" if tokens else "")
        for remedy, calls, tokens in table["remedy", "calls", "tokens"].rows()
    ]
    rows = pl.concat(
        table.select(
            remedy=pl.Series(names),
            measure=pl.lit(column),
            value=pl.when(pl.col(f"{column}_low").is_not_null()).then(100.0 * pl.col(column)),
            **{end: 100.0 * pl.col(f"{column}_{end}") for end in ("low", "high")},
            chance=0.0,
            hollow=(pl.col(f"{column}_low") <= 0).fill_null(True),
            simulated=cells["simulated"].any(),
        )
        for column in panels
    )
    view = View({}, rename=panels)
    heading = f"{_KIND.title}: {cells['model'][0]}\n{_KIND.note}"
    figure = subplots.figure(Plot(_KIND, rows, view, panels=["measure"]), canvas.PAGE, heading)
    canvas.save_small(figure, out / "remedies.png")
    canvas.save(figure, out / "remedies.pdf")
    return out / "remedies.png"
