"""The figures that are words: each method's calls, and a name for LaTeX to set."""

import polars as pl
from matplotlib.patches import FancyArrowPatch, Rectangle

from listbias.analysis.figures import lettering
from listbias.analysis.figures.canvas import COLUMN, PAGE, TALLEST, PrintFigure, styled
from listbias.analysis.figures.lettering import tall, wrap
from listbias.analysis.figures.looks import GREY, RED
from listbias.analysis.figures.view import View
from listbias.analysis.naming import count, percent, sample_size_text, simulation_warning

_EDGE, _ARROW, _MOST_CALLS = 0.05, 0.16, 2


def figure(
    prompts: pl.DataFrame, cells: pl.DataFrame, view: View, width: float | None
) -> PrintFigure:
    """The paper's Figure 1. `prompts` has a trial of each method, with the prompt of each call."""
    width = width or (COLUMN if prompts.height <= 4 else PAGE)
    rows = view.sort(prompts.select("method", "prompts")).join(
        cells.group_by("method").agg(low=pl.col("primacy").min(), high=pl.col("primacy").max()),
        "method",
        maintain_order="left",
    )
    warning = simulation_warning(cells["simulated"])
    with styled():
        drawn = PrintFigure((width, TALLEST))
        ax = drawn.add_axes((0, 0, 1, 1), xlim=(0, width))
        ax.set_axis_off()
        ax.text(_EDGE, _EDGE, warning, va="top", color=RED)
        y = _EDGE + tall(warning)
        for method, asked, low, high in rows.rows():
            name = wrap(view.name("method", method), 0.85 * width)
            ax.text(_EDGE, y + 0.03, name, va="top", weight="bold")
            y += tall(name) + 0.07
            last = "Primacy\n" + " to ".join(dict.fromkeys(map(percent, (low, high))))
            shown = asked[:_MOST_CALLS]
            wide = (width - 2 * _EDGE - 0.78) / len(shown) - _ARROW
            boxes = [
                (
                    f"Call {at} of {len(asked)}\n{_opening(text, wide - 0.1)}",
                    wide,
                    "#f3f3f3",
                )
                for at, text in enumerate(shown, start=1)
            ] + [(last, 0.78, "#fbe9c4")]
            x, high = _EDGE, max(tall(text) for text, _, _ in boxes) + 0.1
            for text, size, fill in boxes:
                if x > _EDGE:
                    ends = (x - _ARROW, y + high / 2), (x, y + high / 2)
                    ax.add_artist(
                        FancyArrowPatch(
                            *ends,
                            arrowstyle="-|>",
                            mutation_scale=6,
                            color=GREY,
                            lw=0.8,
                            shrinkA=0,
                            shrinkB=0,
                        )
                    )
                ax.add_artist(Rectangle((x, y), size, high, facecolor=fill, edgecolor=GREY, lw=0.5))
                ax.text(x + size / 2, y + high / 2, text, ha="center", va="center")
                x += size + _ARROW
            y += high + _EDGE
        drawn.set_figheight(y)
        ax.set_ylim(y, 0)
        lettering.dress(drawn)
    drawn.caption = (
        f"{warning}. "
        * bool(warning)
        + f"The calls of {count(rows.height, 'method')}: each prompt's length and opening in one"
        f" trial, and the range of primacy over the method's cells. {sample_size_text(cells)}"
    )
    drawn.data = rows.explode("prompts").rename(
        {"prompts": "prompt", "low": "least_primacy", "high": "most_primacy"}
    )
    return drawn


def _opening(prompt: str, room: float) -> str:
    lines = wrap(f"“{' '.join(prompt.split())[:300]}”", room - 0.16).split("\n")
    return "\n".join([count(len(prompt), "character"), *lines[:3]]) + "…”" * (len(lines) > 3)


def specimen(text: str) -> PrintFigure:
    """`text` alone, 1.4 em high with its baseline 0.35 em up."""
    text = lettering.legible(text)
    with styled():
        drawn = PrintFigure(
            (lettering.width(text) + 0.005, 1.4 * lettering.SIZE / 72), frameon=False
        )
        drawn.text(0, 0.25, text, color="black")
        lettering.dress(drawn)
    return drawn
