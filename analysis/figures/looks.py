"""Each series' colour, marker and dashes. Any one of the three tells it from the others."""

import math
import zlib
from typing import Any

import matplotlib
import numpy as np

from listbias.analysis.naming import SYMBOLS

Look = dict[str, Any]

# Okabe and Ito's colours stay apart under the common kinds of colour blindness. Their yellow is
# too pale for lines, and their black is the chance level's, so two of Paul Tol's stand in.
BLUE, SKY, ORANGE, RED, GREEN = "#0072B2", "#56B4E9", "#E69F00", "#D55E00", "#009E73"
INK, GREY = "#222222", "#8a8a8a"
_COLOURS = [BLUE, RED, GREEN, "#CC79A7", ORANGE, "#332288", SKY, "#882255"]
_MARKERS = "os^DvPX<"
_DASHES = ["-", (0, (5, 1.5)), (0, (5, 1.5, 1.5, 1.5)), (0, (2.5, 1.5))]

CHANCE: Look = {"color": INK, "linestyle": (0, (1, 1.5)), "linewidth": 0.9}
HOLLOW: Look = {"color": INK, "marker": "o", "markerfacecolor": "white", "linestyle": ""}


def look(slot: int) -> Look:
    turn, at = divmod(slot, len(_COLOURS))
    return {
        "color": _COLOURS[at],
        "marker": _MARKERS[(at + turn) % len(_MARKERS)],
        "linestyle": _DASHES[(at + turn) % len(_DASHES)],
    }


def looks(key: str, levels: list[Any]) -> dict[Any, Look]:
    """A look for each of an axis's `levels`. Give them all, so that a selection changes none."""
    if key == "model":
        return {name: look(slot) for name, slot in _slots(levels).items()}
    if key not in SYMBOLS and key != "position":
        return {level: look(slot) for slot, level in enumerate(levels)}
    numbers = sorted(level for level in levels if level is not None)
    shades = matplotlib.colormaps["plasma"](np.linspace(0.03, 0.8, len(numbers)))  # dark to light
    found = {
        number: look(slot) | {"color": tuple(shades[slot]), "linestyle": "-"}
        for slot, number in enumerate(numbers)
    }
    return found | {None: {"color": "#6b6b6b", "marker": "p", "linestyle": _DASHES[1]}}


def _slots(models: list[str]) -> dict[str, int]:
    """A model's look follows from its name, so it is the same in figures of other runs.

    Of two models that would look alike, the later in the alphabet takes the next free look.
    """
    size = len(_COLOURS) * math.ceil(len(models) / len(_COLOURS))
    taken: dict[int, str] = {}
    wishes = {name: zlib.crc32(name.encode()) % len(_COLOURS) for name in sorted(models)}
    for name, slot in wishes.items():
        taken.setdefault(slot, name)
    for name, slot in wishes.items():
        if name not in taken.values():
            free = (at % size for at in range(slot, slot + size) if at % size not in taken)
            taken[next(free)] = name
    return {name: slot for slot, name in taken.items()}
