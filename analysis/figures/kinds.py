"""Every kind of figure: the rows that it draws, how, and the words around it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from listbias.analysis.figures import rows
from listbias.analysis.figures.styles import BLUE, ORANGE
from listbias.analysis.figures.view import View
from listbias.analysis.measures import PAPER_RATES
from listbias.analysis.tables import Tables
from listbias.records import AXES

Rows = Callable[[Tables, View], pl.DataFrame]


@dataclass(frozen=True)
class Kind:
    """How one kind of figure gets its rows, lays them out and is described."""

    title: str
    rows: Rows
    tables: tuple[str, ...]  # those that `rows` reads
    value: str  # the title of the value's axis
    note: str
    needs: str = "a usable trial"  # or there is nothing to draw
    whiskers: str = "95% intervals"
    terms: tuple[str, ...] = ("measure",)  # what tells its rows apart, besides the cell
    x: str | None = None  # where these go unless told otherwise
    color: str | None = None
    x_title: str = ""  # of its own `x`, where that axis's name does not say enough
    y: str | None = None  # a heat map's rows
    # Its bars, from the base up: each part's column, with its words and colour.
    layers: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    coloured: bool = False  # its colours are taken, and cannot show an axis
    sideways: bool = False  # names on its x axis always run down the side
    percent: bool = False
    ratios: bool = False  # its values are the log2 of ratios
    chance: str = "fair chooser"  # in the legend, as is the next
    hollow: str = "enforced by the decoder"
    by_first_place: bool = True  # what it calls a pick is, of a ranking, the first place

    @property
    def of_measures(self) -> bool:
        """Whether it draws the summary's measures, any of which `where` may ask for."""
        return self.tables[:1] in [("rates",), ("summary",)]


def _measures_kind(
    title: str, names: list[str], value: str, needs: str, table: str = "summary"
) -> Kind:
    return Kind(title, partial(rows.measures, names), (table,), value, "", needs, percent=True)


def _by_model_kind(term: str, axis_title: str) -> Kind:
    return Kind(
        f"Primacy by {axis_title}",
        partial(rows.by_model, term),
        ("summary",),
        "Rate",
        "",
        f"local models of more than one {term}",
        terms=("size", "checkpoint", "measure"),
        x=term,
        color="method",
        percent=True,
    )


def _picks_kind(term: str, needs: str = "a usable trial") -> Kind:
    return Kind(
        f"Picks by {term}",
        partial(rows.picks, term),
        (f"{term}s",),
        "Share of picks" if term == "position" else "Share of picks, when shown",
        f"How often each {term} is picked when shown, divided by k, in usable trials: the paper's"
        " scaled probability. Primacy: the picks are the first k items, in order.",
        needs,
        terms=(term,),
        x=term,
        percent=True,
        layers={
            "other_part": ("other answers", ORANGE),
            "primacy_part": ("first items, in order (primacy)", BLUE),
        },
    )


def _choice_kind(term: str) -> Kind:
    return Kind(
        f"Choice model: effect of the {term}",
        partial(rows.choice, term),
        ("choice", "objects"),
        "Effect on log weight",
        "A Plackett-Luce model, which separates position from object. 0 is the average; each +0.7"
        " doubles the odds of being picked next.",
        "trials enough to fit the choice model",
        terms=(term,),
        x=term,
        chance="no effect",
        hollow="never or always picked, or off the scale",
    )


def _contrasts_kind(between: str | None, plural: str) -> Kind:
    return Kind(
        f"Differences between {plural}",
        partial(rows.contrasts, between),
        ("contrasts",),
        "Difference in percentage points",
        "Each pair is compared over the cells that it shares. A filled marker is a difference that"
        " was found, after Holm's adjustment; the intervals are not adjusted.",
        f"two {plural} that are alike on every other axis",
        terms=("pair", "measure"),
        x="pair",
        sideways=True,
        chance="by chance",
        hollow="no clear difference",
    )


# What a caption says of each measure that the figure shows.
DEFINITIONS = {
    **dict.fromkeys(
        ["primacy", "primacy_exact", "primacy_usable"],
        "Primacy: the picks are the first k items, in order.",
    ),
    "correspondence": "Correspondence: every pick is in the list.",
    "correct_count": "Correct count: there are exactly k picks.",
    "accuracy": "Accuracy: the correct item is picked.",
    "consistency": "Consistency: two different orders of one case give the same picks.",
    "as_listed": "As listed: in the order of the list.",
    "sorted": "Sorted: in alphabetical or numerical order.",
    "kendall_tau": "Tau between orders: 1 if two orders of one case give the same ranking.",
    "repeat_tau": "Tau between repeats: 1 if one order, asked twice, gives the same ranking.",
    "order_tau": "Tau to the order shown: 0 for a fair ranker, and 1 for one that copies the list.",
    **dict.fromkeys(
        ["position_tv_corrected", "label_tv_corrected"],
        "A bias is the share of picks that would have to move to spread them evenly (the"
        " total-variation distance). Corrected for sampling noise, it is 0 for a fair chooser.",
    ),
    "object_bias_above_chance": "Object bias above chance is the objects' distance from even, less"
    " a fair chooser's in a sample of this size. It errs on the low side.",
    **dict.fromkeys(
        ["position_tv", "object_tv", "label_tv"],
        "A bias as measured includes sampling noise, so a fair chooser scores above 0. It has no"
        " interval: those belong to the corrected estimates.",
    ),
}
_NULL_NOTE = (
    "The null is the mean with objects and positions permuted; noise scatters values around it."
)
KINDS = {
    "rates": _measures_kind(
        "Primacy, correspondence and correct count",
        list(PAPER_RATES),
        "Share of answers",
        "a trial",
        "rates",
    ),
    "size": _by_model_kind("size", "the model's size"),
    "checkpoint": _by_model_kind("checkpoint", "checkpoint"),
    "contrasts": _contrasts_kind(None, "cells"),
    **{f"contrasts-{axis.key}": _contrasts_kind(axis.name, f"{axis.name}s") for axis in AXES},
    "bias": _measures_kind(
        "Size of the biases",
        ["position_tv_corrected", "object_bias_above_chance", "label_tv_corrected"],
        "Share of picks that would have to move",
        "a usable trial",
    ),
    "accuracy": _measures_kind(
        "Accuracy and consistency",
        ["accuracy", "consistency"],
        "Rate",
        "cases with right answers, or asked in two orders",
    ),
    "accuracy-by-position": Kind(
        "Accuracy by the position of the correct item",
        rows.accuracy,
        ("accuracy",),
        "Accuracy",
        "",
        "cases with right answers",
        terms=("position",),
        x="position",
        percent=True,
        chance="guessing",
    ),
    "depth": Kind(
        "Accuracy by the depth of the right item",
        rows.depth,
        ("depth",),
        "Accuracy",
        "A point is a band of positions, of five or fewer in a list.",
        "cases with one right answer",
        terms=("depth",),
        x="depth",
        color="length",
        x_title="Depth of the right item (0 first, 1 last)",
        percent=True,
        chance="guessing",
    ),
    "rankings": Kind(
        "Agreement and quality of the rankings",
        partial(rows.measures, ["kendall_tau", "repeat_tau", "order_tau", "ndcg"]),
        ("summary",),
        "Score",
        "",
        "a run with `rank = true`",
        by_first_place=False,
        chance="by chance",
    ),
    "ranks": Kind(
        "Mean rank by place in the list",
        rows.ranks,
        ("ranks",),
        "Mean rank (1 is the top)",
        "The rank that usable rankings give to the item shown at each place. Items that a top k"
        " leaves out share the remaining ranks.",
        "usable trials of a run with `rank = true`",
        terms=("position",),
        x="position",
        x_title="Place in the list shown",
        by_first_place=False,
        chance="fair ranker",
    ),
    "variation": Kind(
        "What decides the picks",
        rows.variation,
        ("variation",),
        "Share",
        "Content: the picks stay the same whatever the order. Order: they change with it. Noise:"
        " they change when one order is asked again. The table of this name has the intervals.",
        "cases asked in several orders, and in some order twice",
        terms=(),
        layers={
            "content": ("content", BLUE),
            "order": ("order", ORANGE),
            "noise": ("noise", "#dcdcdc"),
        },
        coloured=True,
        sideways=True,
        percent=True,
        by_first_place=False,
    ),
    "positions": _picks_kind("position"),
    "labels": Kind(
        "Picks by label and by place",
        rows.labels,
        ("labels", "positions"),
        "Picked",
        "The labels were dealt in an order of their own, so a liking for a label shows apart from"
        " a liking for a place.",
        "a run with `shuffled_labels = true`",
        terms=("slot", "measure"),
        x="slot",
        color="measure",
        percent=True,
    ),
    "objects": _picks_kind("object"),
    "groups": _picks_kind("group", "a pool whose items have groups"),
    "joint": Kind(
        "Picks by object and position",
        rows.joint,
        ("joint", "objects"),
        "Picked / shown",
        "A fair chooser picks k of n everywhere. A white square was never shown. A square rests on"
        " few trials, so speckle is noise.",
        terms=("object", "position"),
        x="position",
        y="object",
        coloured=True,
    ),
    "information": Kind(
        "Mutual information with position, by object",
        rows.information,
        ("information", "objects"),
        "Mutual information (nats)",
        f"Each object's part of the mutual information. {_NULL_NOTE}",
        terms=("object",),
        x="object",
        chance="null",
    ),
    "trend": Kind(
        "Mutual information against temperature",
        rows.trend,
        ("trend_points", "trend"),
        "Per object (nats)",
        f"Means over objects and list lengths, with least-squares lines through them. {_NULL_NOTE}",
        "usable trials at two temperatures or more",
        "standard deviations",
        x="temperature",
        color="measure",
    ),
    "forest": Kind(
        "What decides the pick",
        rows.forest,
        ("choice", "effects"),
        "Picked, times as often (a place or category: as their average)",
        "A choice model, in which each effect is adjusted for the others. A place or a category is"
        " set against the average of its kind. Only what was dealt at random is a cause. An effect"
        " that the trials say nothing about is left out.",
        "items with an attribute, a group or a length that varies",
        terms=("effect",),
        x="effect",
        sideways=True,
        ratios=True,
        chance="no effect",
        hollow="never or always picked, or off the scale",
    ),
    "choice-positions": _choice_kind("position"),
    "choice-objects": _choice_kind("object"),
    "order": _measures_kind(
        "Order in which the picks are written",
        ["as_listed", "sorted"],
        "Share of usable answers",
        "usable trials with two picks or more",
    ),
}
