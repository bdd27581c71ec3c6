"""Figures made of text: the diagram of each method's calls, and names that LaTeX cannot set."""

import polars as pl
from matplotlib.patches import FancyArrowPatch, Rectangle

from listbias.analysis.figures import lettering
from listbias.analysis.figures.canvas import COLUMN, PAGE, TALLEST, PrintFigure, styled
from listbias.analysis.figures.lettering import tall, wrap
from listbias.analysis.figures.styles import GREY, RED
from listbias.analysis.figures.view import View
from listbias.analysis.wording import count, percent, sample_size_text, simulation_warning

_EDGE, _ARROW, _MAX_CALLS = 0.05, 0.16, 2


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
        for method, method_prompts, low, high in rows.rows():
            name = wrap(view.name("method", method), 0.85 * width)
            ax.text(_EDGE, y + 0.03, name, va="top", weight="bold")
            y += tall(name) + 0.07
            primacy_text = "Primacy\n" + " to ".join(dict.fromkeys(map(percent, (low, high))))
            shown = method_prompts[:_MAX_CALLS]
            call_width = (width - 2 * _EDGE - 0.78) / len(shown) - _ARROW
            boxes = []
            for number, prompt in enumerate(shown, start=1):
                preview = _prompt_preview(prompt, call_width - 0.1)
                label = f"Call {number} of {len(method_prompts)}\n{preview}"
                boxes.append((label, call_width, "#f3f3f3"))
            boxes.append((primacy_text, 0.78, "#fbe9c4"))
            box_height = max(tall(text) for text, _, _ in boxes) + 0.1
            x, middle = _EDGE, y + box_height / 2
            for text, box_width, fill in boxes:
                if x > _EDGE:
                    ax.add_artist(_arrow((x - _ARROW, middle), (x, middle)))
                box = Rectangle(
                    (x, y), box_width, box_height, facecolor=fill, edgecolor=GREY, lw=0.5
                )
                ax.add_artist(box)
                ax.text(x + box_width / 2, middle, text, ha="center", va="center")
                x += box_width + _ARROW
            y += box_height + _EDGE
        drawn.set_figheight(y)
        ax.set_ylim(y, 0)
        lettering.dress(drawn)
    prefix = f"{warning}. " if warning else ""
    drawn.caption = (
        f"{prefix}The calls of {count(rows.height, 'method')}: each prompt's length and opening"
        " in one trial, and the range of primacy over the method's cells."
        f" {sample_size_text(cells)}"
    )
    drawn.data = rows.explode("prompts").rename(
        {"prompts": "prompt", "low": "least_primacy", "high": "most_primacy"}
    )
    return drawn


def _arrow(start: tuple[float, float], end: tuple[float, float]) -> FancyArrowPatch:
    return FancyArrowPatch(
        start, end, arrowstyle="-|>", mutation_scale=6, color=GREY, lw=0.8, shrinkA=0, shrinkB=0
    )


def _prompt_preview(prompt: str, room: float) -> str:
    """The prompt's length, and its first three lines when wrapped to `room` inches."""
    lines = wrap(f"“{' '.join(prompt.split())[:300]}”", room - 0.16).split("\n")
    ellipsis = "…”" if len(lines) > 3 else ""
    return "\n".join([count(len(prompt), "character"), *lines[:3]]) + ellipsis


def text_figure(text: str) -> PrintFigure:
    """`text` alone, 1.4 em high with its baseline 0.35 em up."""
    text = lettering.legible(text)
    with styled():
        drawn = PrintFigure(
            (lettering.width(text) + 0.005, 1.4 * lettering.SIZE / 72), frameon=False
        )
        drawn.text(0, 0.25, text, color="black")
        lettering.dress(drawn)
    return drawn
