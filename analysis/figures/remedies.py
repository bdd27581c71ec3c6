"""Each remedy's gain, against what it costs."""

from pathlib import Path
from typing import Any

import polars as pl

from listbias.analysis.figures import canvas, lettering
from listbias.analysis.figures.marks import BLUE, CHANCE, GREY, entry


def gain_against_cost(table: pl.DataFrame, cells: pl.DataFrame, out: Path) -> Path:
    """`table` has a `remedy` for each row of `remedies.compare`. Writes a PNG and a PDF."""
    rows = table.sort("calls", "tokens").to_dicts()
    labelled = table["accuracy"].is_not_null().any()
    panels = {"gain": "Gain in accuracy at the worst place" if labelled else "Fall in bias"}
    panels |= {"accuracy_change": "Change in overall accuracy"} if labelled else {}
    looks: dict[bool, dict[str, Any]] = {
        True: {"color": BLUE},
        False: {"color": GREY, "markerfacecolor": "white"},
    }
    names = {True: "gain measured", False: "gain not measured"}
    labels = [
        f"{lettering.legible(row['remedy'])}: {row['calls']:.1f} calls"
        + (f", {row['tokens']:,.0f} tokens" if row["tokens"] else "")
        for row in rows
    ]
    with canvas.styled(), lettering.latin_font() as latin:
        chart, axes = canvas.frame(
            "remedies",
            "What each remedy buys, from the cheapest to the dearest",
            cells,
            list(panels.values()),
            columns=len(panels),
            height=0.2 * len(rows) + 0.2,
            xlabel="Percentage points over no remedy",
            rows=labels,
            legend=[entry(names[key], marker="o", linestyle="", **looks[key]) for key in looks],
            note="On the tuning slice, with 95% intervals. Calls and tokens are for one decision.",
        )
        for ax, column in zip(axes, panels, strict=True):
            ax.axvline(0, **CHANCE)
            for y, row in enumerate(rows):
                if row[f"{column}_low"] is not None:
                    look = looks[row["measured"]]
                    ends = [100 * row[f"{column}_{end}"] for end in ("low", "high")]
                    ax.plot(ends, [y, y], color=look["color"], linewidth=1, marker="")
                    ax.plot(100 * row[column], y, marker="o", linestyle="", **look)
        canvas.save(chart, out / "remedies.png", out / "remedies.pdf", latin)
    return out / "remedies.png"
