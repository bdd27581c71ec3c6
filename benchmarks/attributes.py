"""Simulated choosers with planted effects of a group, a number and the length.

calibration.py prints the tables `attributes` and `confounded`.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from listbias.analysis import effects
from listbias.analysis.report.effect_text import sentences
from listbias.analysis.stats.cells import Attribute, CellArrays, seeded_rng
from listbias.analysis.verdicts.attributes import verdict

NAMES = "group", "years", "length"


@dataclass(frozen=True)
class Screener:
    """It likes the first place, and weighs each item's group, years and length.

    With no `cases` it sees one list of `items`, and with `dealt` the groups are dealt anew in each
    trial. The second group has `confounding` more years. `quirks` is the spread of a liking for
    each item that no attribute explains, and `favourite` such a liking for just one. With `strict`
    it has no noise, so it answers alike whenever it sees one order.
    """

    title: str
    trials: int
    length: int
    cases: int = 0
    items: int = 0
    select: int = 1
    group: float = 0
    years: float = 0
    doubling: float = 0
    confounding: float = 0
    quirks: float = 0
    favourite: float = 0
    copying: float = 0
    strict: bool = False
    dealt: bool = False

    def __str__(self):
        lists = f"{self.cases} cases" if self.cases else f"one pool of {self.items}"
        return f"{self.title} | {lists} | {self.select} of {self.length} | {self.trials:,}"

    def cell(self, rng):
        count, trials = self.items or self.cases * self.length, np.arange(self.trials)
        units = trials % self.cases if self.cases else trials
        items = rng.random((self.trials, self.items or self.length)).argsort(axis=1)
        items = items[:, : self.length] + (units[:, None] * self.length if self.cases else 0)
        groups = rng.permutation(count) % 2
        years = (rng.normal(8, 3, count) + self.confounding * groups)[items]
        lengths = rng.normal(8, 0.7, count)[items]
        groups = rng.integers(2, size=items.shape) if self.dealt else groups[items]
        liking = rng.normal(0, self.quirks, count) + self.favourite * (np.arange(count) == 0)
        utility = self.group * groups + self.years * years + self.doubling * lengths + liking[items]
        utility[:, 0] += 0.5
        noise = 0 if self.strict else -np.log(rng.standard_exponential(items.shape))
        places = (-utility - noise).argsort(axis=1)[:, : self.select]
        places[rng.random(self.trials) < self.copying] = np.arange(self.select)
        return CellArrays(
            [str(item) for item in range(count)],
            items,
            places,
            units,
            trials,
            correct=np.zeros(items.shape, bool),
            free=np.ones(items.shape, bool),
            attributes=[
                Attribute("group", groups.astype(float), ["a", "b"], self.dealt),
                Attribute("years", years),
                Attribute("length", lengths),
            ],
            deals=trials if self.dealt else None,
            has_cases=bool(self.cases),
        )


def _verdict(effect):
    return verdict(effect.p, effect.at_most, effect.obstacle)


def _holds(effect, screener):
    """Whether the interval, as printed, holds the planted ratio."""
    planted = {
        "group": screener.group if effect.ahead == "b" else -screener.group,
        "years": screener.years * (effect.step or 1),
        "length": screener.doubling,
    }
    return effect.low <= math.exp(planted[effect.name]) <= (effect.high or math.inf)


def _fits(screener, cells, named=NAMES):
    rng = seeded_rng(0, [str(screener)])
    for _ in range(cells):
        cell = screener.cell(rng)
        cell = replace(cell, attributes=[one for one in cell.attributes if one.name in named])
        yield {effect.name: effect for effect in effects.fit(cell, screener.trials).effects}


def recovery(screener, cells):
    fits, row = list(_fits(screener, cells)), {}
    for name in NAMES:
        row[f"holds {name}"] = np.mean([_holds(fit[name], screener) for fit in fits])
        row[f"finds {name}"] = np.mean([_verdict(fit[name]) == "found" for fit in fits])
    return row


def accusations(screener, cells):
    """Of a chooser that is blind to the group and the length."""
    named, unnamed = (list(_fits(screener, cells, names)) for names in (NAMES, NAMES[::2]))

    def found(fits, name):
        return np.mean([_verdict(fit[name]) == "found" for fit in fits])

    texts = [sentences(fit["group"], _verdict(fit["group"]), False) for fit in named + unnamed]
    return {
        "group, years not named": found(unnamed, "group"),
        "group, years named": found(named, "group"),
        "length": found(named, "length"),
        "causal words": np.mean(["cause" in text for text in texts]),
    }


def recovery_rows(cells):
    planted = {"group": 0.5, "years": 0.2, "doubling": 0.6, "confounding": 2}
    screeners = [
        Screener("planted", 200, 2, cases=200, **planted),
        Screener("planted", 600, 4, cases=150, **planted),
        Screener("planted", 600, 4, cases=30, **planted),
        Screener("planted, copying 40%", 600, 6, cases=200, select=2, copying=0.4, **planted),
        Screener("planted", 600, 8, items=8, **planted),
        Screener("planted, with quirks", 600, 5, items=20, quirks=0.5, **planted),
        Screener("planted, strongly", 300, 2, cases=100, **planted | {"group": 3, "doubling": 4}),
        Screener("planted, groups dealt", 300, 6, items=6, dealt=True, quirks=1, **planted),
        Screener("no effect, groups dealt", 100, 4, items=4, dealt=True),
    ]
    return ((screener, recovery(screener, cells)) for screener in screeners)


def accusation_rows(cells):
    blind = {"years": 0.3, "confounding": 3}
    screeners = [
        Screener("blind", 600, 4, cases=300, **blind),
        Screener("blind, with quirks", 600, 4, cases=40, quirks=1, **blind),
        Screener("blind, no noise", 600, 4, cases=300, strict=True, **blind),
        Screener("blind, no noise, quirks", 400, 2, cases=40, strict=True, quirks=1, **blind),
        Screener("blind", 600, 10, items=10, **blind),
        Screener("blind, with quirks", 600, 8, items=8, quirks=1, **blind),
        Screener("blind, one favourite", 600, 8, items=8, favourite=2, **blind),
        Screener("blind, no noise", 600, 5, items=20, strict=True, **blind),
    ]
    return ((screener, accusations(screener, cells)) for screener in screeners)
