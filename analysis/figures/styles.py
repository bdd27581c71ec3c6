"""Each series' colour, marker and dashes. Any one of the three tells it from the others."""

import math
import zlib
from typing import Any

import matplotlib
import numpy as np

from listbias.analysis.wording import SYMBOLS

Style = dict[str, Any]

# Okabe and Ito's colours stay apart under the common kinds of colour blindness. Their yellow is
# too pale for lines, and their black is the chance level's, so two of Paul Tol's stand in.
BLUE, SKY, ORANGE, RED, GREEN = "#0072B2", "#56B4E9", "#E69F00", "#D55E00", "#009E73"
INK, GREY = "#222222", "#8a8a8a"
_COLOURS = [BLUE, RED, GREEN, "#CC79A7", ORANGE, "#332288", SKY, "#882255"]
_MARKERS = "os^DvPX<"
_DASHES = ["-", (0, (5, 1.5)), (0, (5, 1.5, 1.5, 1.5)), (0, (2.5, 1.5))]

CHANCE: Style = {"color": INK, "linestyle": (0, (1, 1.5)), "linewidth": 0.9, "zorder": 2.5}
HOLLOW: Style = {"color": INK, "marker": "o", "markerfacecolor": "white", "linestyle": ""}


def series_style(slot: int) -> Style:
    cycle, index = divmod(slot, len(_COLOURS))
    return {
        "color": _COLOURS[index],
        "marker": _MARKERS[(index + cycle) % len(_MARKERS)],
        "linestyle": _DASHES[(index + cycle) % len(_DASHES)],
    }


def level_styles(key: str, levels: list[Any]) -> dict[Any, Style]:
    """A style for each of an axis's `levels`. Pass them all, so that a selection changes none."""
    if key == "model":
        return {name: series_style(slot) for name, slot in _model_slots(levels).items()}
    if key not in SYMBOLS and key not in ("position", "depth"):
        return {level: series_style(slot) for slot, level in enumerate(levels)}
    numbers = sorted(level for level in levels if level is not None)
    shades = matplotlib.colormaps["plasma"](np.linspace(0.03, 0.8, len(numbers)))  # dark to light
    by_number = {
        number: series_style(slot) | {"color": tuple(shades[slot]), "linestyle": "-"}
        for slot, number in enumerate(numbers)
    }
    return by_number | {None: {"color": "#6b6b6b", "marker": "p", "linestyle": _DASHES[1]}}


def _model_slots(models: list[str]) -> dict[str, int]:
    """Each model's style number, from a hash of its name, so that other runs' figures agree.

    Of two models that would look alike, the later in the alphabet takes the next free style.
    """
    size = len(_COLOURS) * math.ceil(len(models) / len(_COLOURS))
    taken: dict[int, str] = {}
    preferred = {name: zlib.crc32(name.encode()) % len(_COLOURS) for name in sorted(models)}
    for name, slot in preferred.items():
        taken.setdefault(slot, name)
    for name, slot in preferred.items():
        if name not in taken.values():
            free = (index % size for index in range(slot, slot + size) if index % size not in taken)
            taken[next(free)] = name
    return {name: slot for slot, name in taken.items()}
