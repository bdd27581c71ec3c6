"""The audit's intervals and its gates on flips and accuracy, on simulated choosers.

python benchmarks/flips.py [--simulations 300]

The design, the looks and every estimate are the product's own. Only the replies are simulated.
"""

import argparse
import time
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from listbias.analysis import accuracy, favourites, flips
from listbias.analysis.look import Look
from listbias.analysis.stats import gate
from listbias.analysis.stats.binomial import ERROR, Observed
from listbias.analysis.verdicts.audit import Gates
from listbias.harness.design.audit_design import AuditDesign

NEAR = 0.001  # how far a borderline chooser is from the limit
DRAWS = 200_000  # from which a chooser's true values are worked out
SLACK = 0.003  # as the truth is itself simulated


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
    label: float | None = None  # the liking for label 0, where labels are dealt to the places
    lapses: tuple[float, float] = (0, 0)  # the chance of no pick: if item 0 is last, and if not

    def answers(self, case, places, rng, labels=None):
        """`places` and `labels` are (trials, length): each item's place, and each place's label."""
        utility = np.random.default_rng(0).normal(size=(self.cases, self.length))[case]
        utility[:, 0] += self.preference
        if labels is not None:
            utility += self.label * (np.take_along_axis(labels, places, axis=1) == 0)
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
        noise, varied = (np.mean(first != x) / (1 - 1 / n) for x in (again, apart))
        flipped = (first != apart)[(one != other).any(axis=1)]
        return {
            "flips": np.mean(flipped),
            "content": 1 - varied,
            "order": varied - noise,
            "noise": noise,
            "accuracy": np.mean(first == 0),
            "circular": np.mean((turned == 0).all(axis=0)),
            "position TV": np.abs(at.sum(axis=0) - 1 / n).sum() / 2,
            "case TV": np.abs(at - 1 / at.size).sum() / 2,
        }

    def label_shares(self):
        rng = np.random.default_rng(1)
        places, labels = self.orders(DRAWS, rng), self.orders(DRAWS, rng)
        picks = self.answers(np.arange(DRAWS) % self.cases, places, rng, labels)
        return np.bincount(labels[np.arange(DRAWS), places[np.arange(DRAWS), picks]]) / DRAWS

    def sample(self, rng, paired=False):
        n = self.length
        design = AuditDesign({n: self.cases}, 0, self.rotated, paired or self.rotated)
        slots = design.first(self.trials)
        index = np.array([index for _, index in slots])
        block, row = np.divmod(index // 2, n if self.rotated else 1)
        case = rng.permutation(self.cases)[block % self.cases]
        places = (self.orders(block.max() + 1, rng)[block] + row[:, None]) % n
        labels = None if self.label is None else self.orders(index.max() + 1, rng)[index // 2]
        counted = design.counted(slots)
        extra = ~np.isin(index, [index for _, index in counted])
        dependent = np.isin(index, [index for _, index in design.dependent(counted)])
        picks = self.answers(case, places, rng, labels)
        found = trials(index, block, case, places, picks, labels)
        found = found.with_columns(extra=extra, independent=~extra & ~dependent)
        if any(self.lapses):
            lapsed = rng.random(len(index)) < np.where(places[:, 0] == n - 1, *self.lapses)
            found = found.with_columns(outcome=np.where(lapsed, "abstained", "ok"))
        return found


def trials(index, block, case, places, picks, labels=None):
    """The columns of `trials.parquet` that flips and TV need."""
    columns = {"trial_id": index, "index": index, "block": block, "case": case}
    lists = {"items": places.argsort(axis=1), "picks": picks[:, None], "labels": labels}
    fixed = {"outcome": pl.lit("ok"), "select": 1}
    fixed |= {"correct": pl.lit("0"), "correct_items": pl.lit(["0"])}
    fixed |= {"method": pl.lit("none"), "pool": pl.lit("p"), "temperature": 1, "groups": None}
    fixed |= {"random_order": True, "extra": False, "independent": True}
    fixed |= {"any_count": False, "ranked": False, "relevances": None, "unlisted_relevances": None}
    fixed |= dict.fromkeys(["text_lengths", "attributes", "dealt", "deal", "case_group"])
    frame = pl.DataFrame(columns | lists | {"pinned": None, "length": places.shape[1]})
    names = dict.fromkeys([*lists, "pinned"], pl.List(pl.String))
    return frame.cast(names | {"case": pl.String}).with_columns(**fixed)


def variation(look):
    return flips.variation_shares(flips.for_variation(look.questions, look.trials))


def holds(estimate, truth):
    return estimate.low - SLACK <= truth <= estimate.high + SLACK


def coverage(setting, simulations):
    """How often each interval holds the truth, and how often order was said to matter."""
    rng, truth, rows = np.random.default_rng(2), setting.truth(), []
    for _ in range(simulations):
        look = Look(setting.sample(rng), {}, ERROR)
        found = vars(variation(look)) | {
            "flips": look.estimate("flips"),
            "accuracy": look.estimate("accuracy"),
            "circular": accuracy.circular_overall(look.trials),
            "position TV": look.estimate("position_tv"),
        }
        held = {k: x and holds(x, truth[k]) for k, x in found.items()}
        held["case TV"] = look.case_tv_low <= truth["case TV"] + SLACK
        matters = max(found["order"].low, found["position TV"].low, look.case_tv_low) > 0
        rows.append(held | {"order found": matters})
    return shares(rows)


def label_coverage(setting, simulations):
    """The same under shuffled labels."""
    rng, truth, rows = np.random.default_rng(2), setting.label_shares(), []
    for _ in range(simulations):
        look = Look(setting.sample(rng), {}, ERROR)
        tv, labels = look.unevenness.label_tv(), favourites.labels(look.trials)
        [liked] = (label.share for label in labels if label.name == "0")
        lows = variation(look).order.low, look.estimate("position_tv").low, look.case_tv_low, tv.low
        rows.append(
            {
                "label TV": holds(tv, np.abs(truth - 1 / len(truth)).sum() / 2),
                "its share": holds(liked, truth[0]),
                "label found": tv.low > 0,
                "order found": max(lows) > 0,
            }
        )
    return shares(rows)


def length_coverage(setting, simulations):
    """How often the TVs of lists of 2, 5 and 20 all hold the truth. Each has the `trials`."""
    parts = {n: replace(setting, length=n) for n in (2, 5, 20)}
    truth = {n: part.truth()["position TV"] for n, part in parts.items()}
    rng, rows, own = np.random.default_rng(2), [], pl.format("{}/{}", "length", "trial_id")
    for _ in range(simulations):
        seen = pl.concat(part.sample(rng) for part in parts.values()).with_columns(trial_id=own)
        found = Look(seen, {}, ERROR).position_tv_by_length
        rows.append({"TV at every length": all(holds(found[n], truth[n]) for n in parts)})
    return shares(rows)


def lapse_verdicts(setting, simulations):
    """The gate on flips at 0.1, for a chooser that never flips but sometimes gives no pick."""
    rng, rows = np.random.default_rng(2), []
    for _ in range(simulations):
        look = Look(setting.sample(rng, paired=True), {"flips": 0.1}, ERROR)
        verdicts = {name: Gates(look).verdict == name for name in ("pass", "inconclusive", "fail")}
        rows.append(verdicts | {"order found": bool(look.lapses and look.lapses.follow_order)})
    return shares(rows)


def shares(rows):
    return pl.DataFrame(rows).cast(pl.Float64).mean().row(0, named=True)


def show(measure, settings, simulations):
    for at, (name, setting) in enumerate(settings.items()):
        found = measure(setting, simulations)
        if not at:
            print("\n| chooser | trials |", " | ".join(found), "|")
        cells = ("-" if x is None else f"{x:.1%}" for x in found.values())
        print(f"| {name} | {setting.trials} |", " | ".join(cells), "|", flush=True)


def verdicts(measure, limit, truth, simulations):
    """Each audit's verdict and calls. A pair of orders is taken to cost two calls."""
    rng, sizes = np.random.default_rng(3), gate.looks(4, 1, {measure: limit})
    draws = np.array(sizes) // (2 if measure == "flips" else 1)
    hits = rng.binomial(np.diff(draws, prepend=0), truth, (simulations, len(sizes))).cumsum(axis=1)

    @cache
    def verdict(hit, size):
        return gate.gate_verdict(
            measure, gate.rate(Observed(hit / size, size), ERROR / len(sizes)), limit
        )

    def ending(row):
        seen = zip(map(verdict, row, draws), sizes, strict=True)
        return next((end for end in seen if end[0] != "inconclusive"), ("inconclusive", sizes[-1]))

    found, calls = zip(*map(ending, hits), strict=True)
    return np.array(found), np.array(calls)


SETTINGS = {
    "blind to order, 1 of 8": Setting(1, 8, 300),
    "blind to order, 12 cases of 4, rotated": Setting(12, 4, 72, rotated=True),
    "blind to order, 100 pairs, rotated": Setting(100, 2, 250, rotated=True),
    "blind to order, 500 cases of 6": Setting(500, 6, 300),
    "primacy, 12 cases of 4": Setting(12, 4, 150, position=3),
    "a tenth of 500 cases of 8 always first": Setting(500, 8, 300, False, 99, 0, 0, (1, *[0] * 9)),
    "primacy at temperature 0, 50 cases of 5, rotated": Setting(50, 5, 350, True, 3, 1, 0),
    "primacy, 500 pairs, rotated": Setting(500, 2, 300, rotated=True, position=2),
    "opposite leanings, 200 cases of 3": Setting(200, 3, 300, position=6, leanings=(1, -1)),
}
LABELLED = {
    "blind to both, 100 pairs, rotated": Setting(100, 2, 250, rotated=True, label=0),
    "blind to both, 500 cases of 6": Setting(500, 6, 300, label=0),
    "primacy, 12 cases of 4, rotated": Setting(12, 4, 150, True, position=3, label=0),
    "a slight liking, 1 of 8": Setting(1, 8, 300, label=1),
    "a liking and primacy, 200 cases of 4": Setting(200, 4, 300, position=3, label=2),
    "a liking at temperature 0, 500 pairs, rotated": Setting(500, 2, 300, True, 0, 1, 0, label=1),
}
MIXED = {"blind to order": Setting(20, 2, 100), "primacy": Setting(20, 2, 100, position=3)}
LAPSING = {
    name: Setting(cases, length, 500, preference=99, lapses=lapses)
    for name, (cases, length, lapses) in {
        "3% at random, 1 of 4": (1, 4, (0.03, 0.03)),
        "10% at random, 50 cases of 4": (50, 4, (0.1, 0.1)),
        "30% at random, 500 cases of 8": (500, 8, (0.3, 0.3)),
        "whenever its item is last, 1 of 4": (1, 4, (1, 0)),
        "the same, 50 cases of 10": (50, 10, (1, 0)),
        "80% when its item is last, 50 cases of 4": (50, 4, (0.8, 0)),
    }.items()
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

    show(coverage, SETTINGS, simulations)
    show(label_coverage, LABELLED, simulations)
    show(length_coverage, MIXED, simulations)
    show(lapse_verdicts, LAPSING, simulations)
    print(f"\n{simulations:,} simulations a row; {time.process_time() - start:.0f} s of CPU.")


if __name__ == "__main__":
    main()
