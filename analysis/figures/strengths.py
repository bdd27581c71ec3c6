"""What the strength of the bias prompt does."""

from pathlib import Path

import polars as pl

from listbias.analysis.figures import canvas, subplots
from listbias.analysis.figures.kinds import Kind
from listbias.analysis.figures.plot import Plot
from listbias.analysis.figures.view import View

_KIND = Kind(
    "The trained prompts at each strength, beside no remedy and a simpler one",
    lambda *_: pl.DataFrame(),  # its rows come from no table of an analysis
    (),
    "Share of cases",
    "with 95% intervals.",
    terms=("remedy", "measure"),
    x="remedy",
    sideways=True,
    percent=True,
    chance="picking at random",
)
_PANELS = {"accuracy": "Right answer picked", "primacy": "First place picked"}


def accuracy_against_strength(table: pl.DataFrame, chosen: str, model: str, out: Path) -> Path:
    """`table` is from `strengths.sweep`. Writes a PNG and a PDF."""
    rows = pl.concat(
        table.select(
            pl.col("remedy").replace(chosen, f"{chosen} (chosen)"),
            "chance",
            measure=pl.lit(column),
            value=column,
            **{end: f"{column}_{end}" for end in ("low", "high")},
            simulated=False,
        )
        for column in _PANELS
    )
    plot = Plot(_KIND, rows, View({}, rename=_PANELS), panels=["measure"])
    note = f"{model}, on {table['cases'][0]:,} cases that it never saw, {_KIND.note}"
    figure = subplots.figure(plot, canvas.PAGE, f"{_KIND.title}\n{note}")
    canvas.save_small(figure, out / "sweep.png")
    canvas.save(figure, out / "sweep.pdf")
    return out / "sweep.png"
