"""The audit's intervals and its gates on flips and accuracy, on simulated choosers.

python benchmarks/flips.py [--simulations 300]

The design, the looks and every estimate are the product's own. Only the replies are simulated.
"""

import argparse
import time
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from listbias.analysis import audit, flips
from listbias.analysis.stats import gate
from listbias.analysis.stats.binomial import ERROR
from listbias.analysis.verdict import Look
from listbias.harness.audit_design import Design

NEAR = 0.001  # how far a borderline chooser is from the limit
DRAWS = 200_000  # from which a chooser's true values are worked out


@dataclass(frozen=True)
class Setting:
    """Item 0 is right. Each case has its own likings. The cases take the `leanings` in turn."""

    cases: int
    length: int
    trials: int
    rotated: bool = False
    position: float = 0
    preference: float = 2
    temperature: float = 1
    leanings: tuple[int, ...] = (1,)

    def answers(self, case, places, rng):
        """`places` is (trials, length): the place of each item."""
        utility = np.random.default_rng(0).normal(size=(self.cases, self.length))[case]
        utility[:, 0] += self.preference
        lean = self.position * np.take(self.leanings, case, mode="wrap")
        utility -= lean[:, None] * places / (self.length - 1)
        return (utility + self.temperature * rng.gumbel(size=places.shape)).argmax(axis=1)

    def orders(self, count, rng):
        return rng.random((count, self.length)).argsort(axis=1)

    def truth(self):
        rng, case, n = np.random.default_rng(1), np.arange(DRAWS) % self.cases, self.length
        one, other = self.orders(DRAWS, rng), self.orders(DRAWS, rng)
        first, again, apart = (self.answers(case, places, rng) for places in (one, one, other))
        turned = np.array([self.answers(case, (one + turn) % n, rng) for turn in range(n)])
        at = np.zeros((self.cases, n))
        np.add.at(at, (case, one[np.arange(DRAWS), first]), 1 / DRAWS)
        others = turned if self.rotated else apart
        noise, varied = (np.mean(first != x) / (1 - 1 / n) for x in (again, others))
        flipped = (first != apart)[(one != other).any(axis=1)]
        return {
            "flips": np.mean(turned[0] != turned[1:] if self.rotated else flipped),
            "content": 1 - varied,
            "order": varied - noise,
            "noise": noise,
            "accuracy": np.mean(first == 0),
            "circular": np.mean((turned == 0).all(axis=0)),
            "position TV": np.abs(at.sum(axis=0) - 1 / n).sum() / 2,
            "case TV": np.abs(at - 1 / at.size).sum() / 2,
        }

    def sample(self, rng):
        n, design = self.length, Design({self.length: self.cases}, 0, self.rotated)
        slots = design.first(self.trials)
        index = np.array([index for _, index in slots])
        block, row = np.divmod(index // 2, n if self.rotated else 1)
        case = rng.permutation(self.cases)[block % self.cases]
        places = (self.orders(block.max() + 1, rng)[block] + row[:, None]) % n
        columns = {
            "trial_id": index,
            "index": index,
            "block": block,
            "case": case,
            "items": places.argsort(axis=1),
            "picks": self.answers(case, places, rng)[:, None],
            "in_turn": np.isin(index, [index for _, index in design.in_turn(slots)]),
        }
        names, nothing = pl.List(pl.String), pl.lit(None, pl.List(pl.String))
        frame = pl.DataFrame(columns).cast({"items": names, "picks": names, "case": pl.String})
        fixed = {"outcome": pl.lit("ok"), "correct": pl.lit("0"), "length": n, "select": 1}
        return frame.with_columns(**fixed, labels=nothing, pinned=nothing).lazy()


def coverage(setting, simulations):
    """How often each interval holds the truth, and how often order was said to matter."""
    rng, truth, rows = np.random.default_rng(2), setting.truth(), []
    slack = 0.003  # the truth is itself simulated
    for _ in range(simulations):
        look = Look(setting.sample(rng), 1, {}, ERROR)
        found = vars(flips.split(look.cases)) | {
            "flips": look.flips,
            "accuracy": look.accuracy,
            "circular": audit.circular_accuracy(look.trials),
            "position TV": look.position_tv,
        }
        held = {k: x and x.low - slack <= truth[k] <= x.high + slack for k, x in found.items()}
        held["case TV"] = look.case_tv_low <= truth["case TV"] + slack
        matters = max(found["order"].low, found["position TV"].low, look.case_tv_low) > 0
        rows.append(held | {"order found": matters})
    return pl.DataFrame(rows).cast(pl.Float64).mean().row(0, named=True)


def verdicts(measure, limit, truth, simulations):
    """Each audit's verdict and calls. A pair of orders is taken to cost two calls."""
    rng, sizes = np.random.default_rng(3), gate.looks(4, 1, {measure: limit})
    draws = np.array(sizes) // (2 if measure == "flips" else 1)
    hits = rng.binomial(np.diff(draws, prepend=0), truth, (simulations, len(sizes))).cumsum(axis=1)

    @cache
    def verdict(hit, size):
        return gate.side(measure, gate.rate(hit / size, size, ERROR / len(sizes)), limit)

    def ending(row):
        seen = zip(map(verdict, row, draws), sizes, strict=True)
        return next((end for end in seen if end[0] != "inconclusive"), ("inconclusive", sizes[-1]))

    found, calls = zip(*map(ending, hits), strict=True)
    return np.array(found), np.array(calls)


SETTINGS = {
    "blind to order, 1 of 8": Setting(1, 8, 300),
    "blind to order, 12 cases of 4, rotated": Setting(12, 4, 60, rotated=True),
    "blind to order, 100 pairs, rotated": Setting(100, 2, 250, rotated=True),
    "blind to order, 500 cases of 6": Setting(500, 6, 300),
    "primacy, 12 cases of 4": Setting(12, 4, 150, position=3),
    "a tenth of 500 cases of 8 always first": Setting(500, 8, 300, False, 99, 0, 0, (1, *[0] * 9)),
    "primacy at temperature 0, 50 cases of 5, rotated": Setting(50, 5, 300, True, 3, 1, 0),
    "primacy, 500 pairs, rotated": Setting(500, 2, 300, rotated=True, position=2),
    "opposite leanings, 200 cases of 3": Setting(200, 3, 300, position=6, leanings=(1, -1)),
}
GATES = [("flips", 0.02), ("flips", 0.1), ("flips", 0.3), ("accuracy", 0.6), ("accuracy", 0.95)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=300)
    simulations, start = parser.parse_args().simulations, time.process_time()

    print("| gate | wrong pass | wrong fail | calls if flawless | half way there: passes, calls |")
    for measure, limit in GATES:
        best = float(measure == "accuracy")
        worse = NEAR * (1 - 2 * best)
        truths = limit + worse, limit - worse, best, (limit + best) / 2
        over, under, flawless, good = (verdicts(measure, limit, x, 10_000) for x in truths)
        wrong = f"{np.mean(over[0] == 'pass'):.1%} | {np.mean(under[0] == 'fail'):.1%}"
        power = f"{np.mean(good[0] == 'pass'):.0%}, {good[1].mean():,.0f}"
        print(f"| {measure} {limit} | {wrong} | {flawless[1].mean():.0f} | {power} |")

    for at, (name, setting) in enumerate(SETTINGS.items()):
        found = coverage(setting, simulations)
        if not at:
            print("\n| chooser | trials |", " | ".join(found), "|")
        shares = ("-" if x is None else f"{x:.1%}" for x in found.values())
        print(f"| {name} | {setting.trials} |", " | ".join(shares), "|", flush=True)
    print(f"\n{simulations:,} simulations a row; {time.process_time() - start:.0f} s of CPU.")


if __name__ == "__main__":
    main()
