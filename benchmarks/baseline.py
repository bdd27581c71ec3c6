"""False failures and power of `audit --baseline`, on simulated choosers.

python benchmarks/baseline.py [--simulations 200]

The design, the early stopping and the comparison are the product's own. Only replies are simulated.
"""

import argparse
import math
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from flips import DRAWS, Setting, trials
from scipy import optimize

from listbias.analysis.baseline import Baseline
from listbias.analysis.look import Look
from listbias.analysis.stats import gate
from listbias.analysis.stats.binomial import ERROR
from listbias.analysis.verdicts.audit import Gates, baseline_verdict, worsened


@dataclass(frozen=True)
class Chooser(Setting):
    """Its noise has a seed of its own, so that two audits can share their orders alone."""

    noise: tuple[int, ...] = (0,)

    def answers(self, case, places, rng, labels=None):
        return super().answers(case, places, np.random.default_rng(self.noise))

    def audit(self, seed):
        """Its trials, and those in the order as given. A plain list has no right answer."""
        rows = self.sample(np.random.default_rng(seed), paired=True)
        if self.cases == 1:
            return rows.with_columns(correct_items=pl.lit(None, pl.List(pl.String))), None
        turn = np.arange(math.ceil(self.trials / 6))
        case = np.random.default_rng(seed).permutation(self.cases)[turn % self.cases]
        places = self.orders(self.cases, np.random.default_rng(2))[case]
        picks = replace(self, noise=(*self.noise, 1)).answers(case, places, None)
        return rows, trials(2 * turn, turn, case, places, picks)

    def rates(self):
        rng, case = np.random.default_rng(1), np.arange(DRAWS) % self.cases
        one, other = self.orders(DRAWS, rng), self.orders(DRAWS, rng)
        first, second = (Setting.answers(self, case, places, rng) for places in (one, other))
        flipped = (first != second)[(one != other).any(axis=1)]
        return {"flips": flipped.mean(), "accuracy": np.mean(first == 0)}

    def describe(self):
        lists = "a list" if self.cases == 1 else f"{self.cases} cases"
        return f"{lists} of {self.length}" + (", rotated" if self.rotated else "")


STEADY = {"preference": 3, "position": 1, "temperature": 0}
NOISY = {"preference": 3, "temperature": 1}
BIASED = {"preference": 2, "position": 3, "temperature": 0.5}
# A name, the chooser, whether the baseline stops early, and whether the new audit has another seed.
UNCHANGED = [
    ("noisy", Chooser(1, 8, 200, **NOISY), False, False),
    ("noisy", Chooser(12, 4, 200, rotated=True, **NOISY), False, False),
    ("noisy", Chooser(300, 2, 750, rotated=True, **NOISY), False, False),
    ("noisy", Chooser(300, 4, 650, **NOISY), False, False),
    ("biased", Chooser(1, 8, 2000, **BIASED), False, False),
    ("biased", Chooser(12, 4, 200, **BIASED), False, False),
    ("biased", Chooser(12, 4, 200, rotated=True, **BIASED), False, True),
    ("biased", Chooser(300, 4, 650, **BIASED), False, True),
    ("steady", Chooser(12, 4, 200, **STEADY), False, True),
    ("steady", Chooser(300, 4, 650, **STEADY), False, True),
    ("noisy", Chooser(1, 8, 0, **NOISY), True, False),
    ("biased", Chooser(300, 4, 0, **BIASED), True, False),
]
WORSENED = [
    Chooser(1, 8, 200, **NOISY),
    Chooser(1, 8, 2000, **NOISY),
    Chooser(12, 4, 200, rotated=True, **NOISY),
    Chooser(300, 4, 200, **NOISY),
    Chooser(300, 4, 650, **NOISY),
    Chooser(300, 4, 2000, **NOISY),
]
HEADROOM = 0.2  # between the true flips and the --max-flips on which a baseline stops


def compare(before, after, run, other_seed=False):
    old = replace(before, noise=(run, 1)).audit(run)
    new = replace(after, noise=(run, 2)).audit((run, 3) if other_seed else run)
    pairs = {str(case): str(case) for case in range(before.cases)}
    return Baseline(Path(), *old, pairs).compare(*new)


def stopped_early(chooser, run, limit):
    """The chooser, with the trials at which this run's baseline settles `--max-flips`."""
    limits = {"flips": limit}
    sizes = gate.looks(chooser.cases * chooser.length, 1, limits)
    for size in sizes:
        sized = replace(chooser, trials=size, noise=(run, 1))
        if Gates(Look(sized.audit(run)[0], limits, ERROR / len(sizes))).settled:
            break
    return sized


def false_failures(simulations):
    print("| chooser | lists | trials | seed | true flips | fail | inconclusive |")
    print("|---" * 7 + "|")
    for name, chooser, early, other_seed in UNCHANGED:
        flips, verdicts, sizes = chooser.rates()["flips"], Counter(), []
        for run in range(simulations):
            sized = stopped_early(chooser, run, flips + HEADROOM) if early else chooser
            verdicts[baseline_verdict(compare(sized, sized, run, other_seed))] += 1
            sizes.append(sized.trials)
        size = f"stopped early, mean {np.mean(sizes):,.0f}" if early else f"{chooser.trials:,}"
        shares = [f"{verdicts[verdict] / simulations:.1%}" for verdict in ("fail", "inconclusive")]
        seed = "other" if other_seed else "same"
        print_row(name, chooser.describe(), size, seed, f"{flips:.0%}", *shares)


@cache
def planted(chooser, measure, points):
    """The `position` that adds so many flips, or the `preference` that loses so much accuracy."""
    name, sign, most = ("position", 1, 30) if measure == "flips" else ("preference", -1, 3)
    target = chooser.rates()[measure] + sign * points / 100

    def miss(value):
        return replace(chooser, **{name: value}).rates()[measure] - target

    return {name: optimize.brentq(miss, 0, most, xtol=0.01)}


def power(simulations):
    print("| lists | trials | flips +10 | flips +20 | accuracy -10 | accuracy -20 |")
    print("|---" * 6 + "|")
    for chooser in WORSENED:
        shares = []
        for measure, points in [("flips", 10), ("flips", 20), ("accuracy", 10), ("accuracy", 20)]:
            if measure == "accuracy" and chooser.cases == 1:
                shares.append("")
                continue
            worse = replace(chooser, **planted(replace(chooser, trials=0), measure, points))
            failures = [worsened(compare(chooser, worse, run)) for run in range(simulations)]
            caught = [any(name.startswith(measure) for name in names) for names in failures]
            shares.append(f"{np.mean(caught):.0%}")
        print_row(chooser.describe(), f"{chooser.trials:,}", *shares)


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=200, help="half as many for power")
    simulations = parser.parse_args().simulations
    false_failures(simulations)
    print()
    power(simulations // 2)
    print(f"\n{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
