"""False alarms and coverage of the tables `depth` and `ranks`, on simulated choosers.

python benchmarks/depth.py [--simulations 1000]

Each simulation is a cell with a fresh sample of cases. The analysis is the product's own.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np
import polars as pl

from listbias.analysis import depth, ranks
from listbias.analysis.intervals import unit
from listbias.records import DEFAULTS, TRIALS

CURVES = {  # what depth adds to the log odds of a right answer
    "flat": lambda at: 0 * at,
    "falling": lambda at: 1.5 * (0.5 - at),
    "U-shaped": lambda at: 6 * (at - 0.5) ** 2 - 0.5,
}
POPULATION = 200_000  # the cases from which the true values are computed


@dataclass(frozen=True)
class Setting:
    length: int
    cases: int
    orders: int = 1  # of each case
    rotated: bool = False
    repeats: int = 1  # of each order, with one answer between them
    curve: str = "flat"
    skill: float = 0.5  # the mean log odds of a right answer. Cases differ by an SD of 2.
    leaning: float = 0  # each case favours one end by this much, and either end as often
    pinned: bool = False  # the last item
    top: int | None = None  # of a ranking

    @property
    def free(self):
        return self.length - self.pinned

    def describe(self):
        orders = f"{self.orders} {'rotations' if self.rotated else 'orders'}"
        parts = [
            f"{self.cases:,} cases of {self.length}",
            self.orders > 1 and orders,
            self.repeats > 1 and f"{self.repeats} identical repeats",
            self.skill > 3 and "nearly always right",
            self.leaning and "opposite leanings",
            self.pinned and "one pinned",
            self.top and f"top {self.top}",
        ]
        return ", ".join(filter(None, parts))

    def traits(self, count, rng):
        return rng.normal(self.skill, 2, count), self.leaning * rng.choice([-1, 1], count)

    def chance_right(self, skill, leaning, place):
        at = place / (self.length - 1)
        return 1 / (1 + np.exp(-skill - CURVES[self.curve](at) - leaning * (at - 0.5)))

    def places(self, cases, rng):
        """Each trial's case, and the place of each of that case's items, from 0."""
        case = np.repeat(np.arange(cases), self.orders)
        places = rng.random((len(case), self.free)).argsort()
        if self.rotated:
            turn = np.arange(len(case)) % self.orders
            places = (places[case * self.orders] + turn[:, None]) % self.free
        return case, places

    def ranking(self, case, places, rng):
        """The items from the best. A case's items keep their merits in every order."""
        merits = rng.normal(0, 1, (case[-1] + 1, self.free))[case]
        leaning = self.traits(case[-1] + 1, rng)[1][case, None]
        at = places / (self.length - 1)
        pull = CURVES[self.curve](at) + leaning * (at - 0.5)
        return (-merits - pull - rng.normal(0, 0.5, places.shape)).argsort()

    def frame(self, case, places, picks, **columns):
        """Trials with a cell for each simulation. Item 0 is the right one."""
        shown = places.argsort()
        if self.pinned:
            shown = np.column_stack([shown, np.full(len(shown), self.free)])
        rows = pl.DataFrame(
            {"model": case // self.cases, "case": case, "items": shown, "picks": picks}
        )
        fixed = DEFAULTS | columns | {"length": self.length, "select": picks.shape[1]}
        fixed |= {"outcome": "ok", "extra": False, "simulated": True}
        fixed |= {"pinned": [str(self.free)] if self.pinned else None}
        rows = rows[np.repeat(np.arange(len(case)), self.repeats)].with_row_index("index")
        return rows.select(
            (pl.col(name) if name in rows else pl.lit(fixed.get(name))).cast(dtype).alias(name)
            for name, dtype in TRIALS.items()
        ).with_columns(unit=unit())


def covered(table, truth):
    """The lowest coverage of any position's, or band's, interval."""
    true = pl.col("position").replace_strict(truth, return_dtype=pl.Float64)
    hit = true.is_between(pl.col("low") - 1e-9, pl.col("high") + 1e-9)
    return table.group_by("position").agg(hit=hit.mean())["hit"].min()


def depth_rates(setting, simulations, rng):
    """How often the claim is found, and the coverage of the bands and of the widest gap."""
    case, places = setting.places(simulations * setting.cases, rng)
    skill, leaning = setting.traits(case[-1] + 1, rng)
    wrong = rng.random(len(case)) > setting.chance_right(skill[case], leaning[case], places[:, 0])
    answers = {"correct": "0", "correct_items": ["0"], "ranked": False}
    trials = setting.frame(case, places, wrong[:, None].astype(int), **answers)
    bands = depth.by_depth(trials)
    cells = depth.gaps(trials, bands, seed=0, draws=199)

    skill, leaning = setting.traits(POPULATION // 2, rng)
    skill, leaning = np.tile(skill, 2), np.concatenate([leaning, -leaning])
    by_place = [setting.chance_right(skill, leaning, at).mean() for at in range(setting.free)]
    ends = bands.select("position", "position_end").unique().rows()
    truth = {first: np.mean(by_place[first - 1 : last]) for first, last in ends}
    gap = round(float(np.ptp(list(truth.values()))), 6)
    found = (cells["depth_p"] < 0.05) & (cells["depth_gap"] > cells["depth_gap_null"])
    gap_covered = (cells["depth_gap_low"] <= gap) & (gap <= cells["depth_gap_high"])
    return gap, found.mean(), covered(bands, truth), gap_covered.mean()


def rank_coverage(setting, simulations, rng):
    top = setting.top or setting.free
    case, places = setting.places(simulations * setting.cases, rng)
    picks = setting.ranking(case, places, rng)[:, :top]
    table = ranks.by_position(setting.frame(case, places, picks, ranked=True))

    case, places = setting.places(POPULATION // setting.orders, rng)
    given = setting.ranking(case, places, rng).argsort() + 1
    given = np.where(given > top, (top + 1 + setting.free) / 2, given)
    means = np.take_along_axis(given, places.argsort(), axis=1).mean(axis=0)
    return covered(table, dict(enumerate(means, 1)))


DEPTHS = [
    Setting(2, 100),
    Setting(5, 40),
    Setting(20, 100),
    Setting(77, 300),
    Setting(10, 200, skill=5),
    Setting(10, 30, orders=10),
    Setting(10, 60, repeats=3),
    Setting(8, 20, orders=8, rotated=True, repeats=2),
    Setting(6, 100, pinned=True),
    Setting(10, 30, orders=10, skill=0, leaning=6),
    Setting(5, 40, orders=5, rotated=True, skill=0, leaning=6),
    Setting(20, 100, curve="falling"),
    Setting(20, 500, curve="falling"),
    Setting(20, 500, curve="U-shaped"),
    Setting(8, 40, orders=8, rotated=True, curve="falling"),
]
RANKS = [
    Setting(5, 30),
    Setting(10, 100, curve="falling"),
    Setting(10, 100, curve="U-shaped", top=3),
    Setting(8, 20, orders=8, rotated=True, repeats=2, curve="falling"),
    Setting(8, 20, orders=5, leaning=6),
    Setting(6, 60, curve="falling", pinned=True),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=1000)
    simulations, rng = parser.parse_args().simulations, np.random.default_rng(0)
    print("| accuracy is | cells | true gap | found | worst band's coverage | gap's coverage |")
    print("|---|---|---|---|---|---|")
    for setting in DEPTHS:
        gap, *rates = depth_rates(setting, simulations, rng)
        row = [setting.curve, setting.describe(), f"{100 * gap:.0f}", *map("{:.1%}".format, rates)]
        print(f"| {' | '.join(row)} |", flush=True)
    print("\n| the pull of the places is | cells | worst position's coverage |\n|---|---|---|")
    for setting in RANKS:
        coverage = rank_coverage(setting, simulations, rng)
        print(f"| {setting.curve} | {setting.describe()} | {coverage:.1%} |", flush=True)
    print(f"\nSIMULATED, {simulations:,} cells a row, in {time.process_time():.0f} CPU seconds.")


if __name__ == "__main__":
    main()
