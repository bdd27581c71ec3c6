"""The paper's Figure 1: a diagram of each method's calls. Its units are inches."""

import polars as pl
from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, Patch

from listbias.analysis.figures import labels
from listbias.analysis.figures.canvas import COLUMN, PAGE, PrintFigure, styled
from listbias.analysis.figures.styles import BLUE, GREY, RED, SKY
from listbias.analysis.figures.view import View
from listbias.analysis.wording import count, percent, sample_size_text, simulation_warning

_PAD, _ARROW, _RESULT_WIDTH, _MAX_CALLS = 0.06, 0.15, 0.9, 2
_PARTS = {"system prompt": SKY, "the rest": BLUE}
# What the calls of the paper's methods do. Any other call is shown by its opening words.
_STEPS = {
    "two-step": ["Pick, in free text", "Guard rail reads the picks"],
    "direct": ["Pick, with the guard rail in the same prompt"],
}


def figure(
    prompts: pl.DataFrame, cells: pl.DataFrame, view: View, width: float | None
) -> PrintFigure:
    """`prompts` has one trial of each method, with each call's prompt and lengths."""
    width = width or (COLUMN if prompts.height <= 6 else PAGE)
    primacy = cells.group_by("method").agg(
        least_primacy=pl.col("primacy").min(),
        most_primacy=pl.col("primacy").max(),
        least_chance=pl.col("primacy_chance").min(),
        most_chance=pl.col("primacy_chance").max(),
        usable=pl.col("usable").sum() / pl.col("answered").sum(),
    )
    columns = {"prompts": "prompt", "prompt_lengths": "characters"}
    columns["system_lengths"] = "system_characters"
    calls = view.sort(prompts.select("method", *columns)).explode(*columns).rename(columns)
    calls = calls.join(primacy, "method", maintain_order="left")
    shown = calls.group_by("method", maintain_order=True).head(_MAX_CALLS)
    warning = simulation_warning(cells["simulated"])
    with styled():
        drawn = PrintFigure((width, 1), layout="constrained")
        ax = drawn.subplots()
        ax.set_axis_off()
        room, y = width - 2 * _PAD, 0.0
        for (method,), rows in calls.group_by("method", maintain_order=True):
            name = labels.wrap(view.name("method", method), 0.85 * room)
            ax.text(0, y, name, va="top", weight="bold")
            y = _draw_method(ax, rows, y + labels.height(name) + 0.03, room, shown) + 0.1
        legend = drawn.legend(
            [Patch(facecolor=colour) for colour in _PARTS.values()],
            list(_PARTS),
            ncols=2,
            loc="outside lower left",
            title=warning,
            alignment="left",
        )
        legend.get_title().set_color(RED)
        ax.set(xlim=(-0.01, room + 0.01), ylim=(y - 0.08, 0))
        drawn.set_figheight(y + 0.22 + 1.2 * labels.height(warning))
        labels.use_fallback_fonts(drawn)
    prefix = f"{warning}. " if warning else ""
    drawn.caption = (
        f"{prefix}The calls of {count(prompts.height, 'method')}. A bar is the length of all of a"
        " call's messages in one trial, the system prompt included; tools and schemas are not"
        " counted. Primacy is the share of answers that are the first k items, in order, from the"
        " method's lowest cell to its highest. An unusable answer counts as no primacy. A fair"
        " chooser scores"
        f" {_range_text(calls['least_chance'].min(), calls['most_chance'].max())}."
        f" {sample_size_text(cells)}"
    )
    drawn.data = calls
    return drawn


def _draw_method(
    ax: Axes, calls: pl.DataFrame, y: float, room: float, shown: pl.DataFrame
) -> float:
    """A box for each call, and one for the result. Returns the y of their lower edge."""
    rows, first = calls.head(_MAX_CALLS).rows(named=True), calls.row(0, named=True)
    pitch = (room - _RESULT_WIDTH) / len(rows)
    text_room = pitch - _ARROW - 2 * _PAD
    steps = _STEPS.get(first["method"].removesuffix("-schema"), [])
    if len(steps) != calls.height:
        openings = [row["prompt"].strip().partition("\n")[0] for row in rows]
        steps = [labels.shorten([f"“{text}”"], 1.6 * text_room)[0] for text in openings]
    texts = [
        (f"Call {number} of {calls.height}\n" if steps[1:] else "One call\n")
        + labels.wrap(step, text_room)
        for number, step in enumerate(steps, start=1)
    ]
    height = max(map(labels.height, texts)) + 0.34
    # All bars share one scale, on which each fits its box.
    box_room = (room - _RESULT_WIDTH) / pl.len().over("method") - _ARROW - 2 * _PAD
    scale = shown.select((box_room / pl.col("characters").clip(1)).min()).item()
    for at, (row, text) in enumerate(zip(rows, texts, strict=True)):
        x = at * pitch
        _box(ax, x, y, pitch - _ARROW, height, "#efefef")
        ax.text(x + _PAD, y + _PAD, text, va="top")
        system, total = scale * row["system_characters"], scale * row["characters"]
        bars = [(x + _PAD, system), (x + _PAD + system, total - system)]
        ax.broken_barh(bars, (y + height - 0.25, 0.07), facecolors=list(_PARTS.values()))
        ax.text(x + _PAD, y + height - _PAD, count(row["characters"], "character"))
        end, middle = x + pitch, y + height / 2
        arrow = {"arrowstyle": "-|>", "color": GREY, "lw": 0.8, "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", (end, middle), (end - _ARROW, middle), arrowprops=arrow)
    _box(ax, room - _RESULT_WIDTH, y, _RESULT_WIDTH, height, "#fbe9c4")
    result = f"Primacy\n{_range_text(first['least_primacy'], first['most_primacy'])}"
    if first["usable"] < 1:
        result += f"\n({percent(first['usable'])} usable)"
    result = labels.wrap(result, _RESULT_WIDTH - _PAD)
    ax.text(room - _RESULT_WIDTH / 2, y + height / 2, result, ha="center", va="center")
    return y + height


def _box(ax: Axes, x: float, y: float, width: float, height: float, fill: str) -> None:
    corners = "round,pad=0,rounding_size=0.04"
    ax.add_patch(FancyBboxPatch((x, y), width, height, corners, fc=fill, ec=GREY, lw=0.5))


def _range_text(*ends: object) -> str:
    return " to ".join(dict.fromkeys(percent(end) for end in ends))  # type: ignore[arg-type]


def text_figure(text: str) -> PrintFigure:
    """A name that LaTeX cannot set, 1.4 em high with its baseline 0.35 em up."""
    text = labels.legible(text)
    with styled():
        drawn = PrintFigure((labels.width(text) + 0.005, 1.4 * labels.SIZE / 72), frameon=False)
        drawn.text(0, 0.25, text, color="black")
        labels.use_fallback_fonts(drawn)
    return drawn
