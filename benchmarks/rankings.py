"""The intervals and gates of rankings, on simulated rankers.

python benchmarks/rankings.py [--simulations 300]

The design and every estimate are the product's own. Only the replies are simulated.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np
import polars as pl
from flips import NEAR, holds, shares, show, trials, variation

from listbias.analysis import estimators, flips, ranks
from listbias.analysis.look import Look
from listbias.analysis.stats import rankings
from listbias.analysis.stats.binomial import ERROR, Estimate
from listbias.analysis.verdicts.audit import Gates, biases
from listbias.harness.design.audit_design import AuditDesign
from listbias.records import CELL

DRAWS = 40_000  # from which a ranker's true values are worked out
MEASURES = "kendall_tau", "repeat_tau", "order_tau", "first_consistency", "ndcg"


@dataclass(frozen=True)
class Ranker:
    """It sorts by quality, less `position` times the place from 0 to 1, plus noise."""

    cases: int
    length: int
    trials: int
    top: int | None = None
    position: float = 0
    noise: float = 0.7
    copying: float = 0  # the chance that it gives the list back
    reversing: float = 0  # the chance that it ranks from worst to best
    dropping: float = 0  # the chance that its ranking is unusable

    def qualities(self, count, rng):
        """For each case: the quality that the ranker sees, and the grade, of each item."""
        quality = rng.normal(size=(count, self.length))
        return quality, np.digitize(quality + rng.normal(size=quality.shape), [0.7, 1.7])

    def places(self, count, rng):
        return rng.random((count, self.length)).argsort(axis=1)

    def rank(self, quality, places, rng):
        utility = quality - self.position * places / (self.length - 1)
        utility += self.noise * rng.normal(size=places.shape)
        chance = rng.random((len(places), 1))
        utility = np.where(chance < self.copying, -places, utility)
        utility = np.where(chance > 1 - self.reversing, -utility, utility)
        return (-utility).argsort(axis=1)[:, : self.top]

    def truth(self, quality, grades):
        rng, case = np.random.default_rng(1), np.arange(DRAWS) % len(quality)
        one, other = self.places(DRAWS, rng), self.places(DRAWS, rng)
        first, again, apart = (self.rank(quality[case], x, rng).tolist() for x in (one, one, other))
        lengths, shown = [self.length] * DRAWS, one.argsort(axis=1).tolist()
        grades = [dict(enumerate(row)) for row in grades[case].tolist()]
        values = {
            "kendall_tau": map(rankings.kendall_tau, first, apart, lengths),
            "repeat_tau": map(rankings.kendall_tau, first, again, lengths),
            "order_tau": map(rankings.order_tau, first, shown),
            "first_consistency": (a[0] == b[0] for a, b in zip(first, apart, strict=True)),
            "ndcg": map(rankings.ndcg, first, grades, [()] * DRAWS),
        }
        means = {name: np.mean(list(each)) for name, each in values.items()}
        return means | {"ndcg": means["ndcg"] * (1 - self.dropping)}

    def sample(self, quality, grades, rng):
        design = AuditDesign({self.length: self.cases}, 0, False, True)
        slots = design.first(self.trials)
        index = np.array([index for _, index in slots])
        block = index // 2
        case = rng.permutation(self.cases)[block % self.cases]
        places = self.places(block.max() + 1, rng)[block]
        extra = ~np.isin(index, [index for _, index in design.counted(slots)])
        picks = self.rank(quality[case], places, rng)
        return trials(index, block, case, places, picks[:, 0]).with_columns(
            picks=pl.Series(picks.astype(str).tolist()),
            relevances=pl.Series(np.take_along_axis(grades[case], places.argsort(1), 1).tolist()),
            outcome=np.where(rng.random(len(index)) < self.dropping, "wrong_count", "ok"),
            select=picks.shape[1],
            ranked=True,
            extra=extra,
            independent=~extra,
        )


def for_cases_given(ranker, simulations):
    """An audit's coverage and findings, and its gates with the limit just beside the truth."""
    rng = np.random.default_rng(2)
    cases = ranker.qualities(ranker.cases, rng)
    truth, rows = ranker.truth(*cases), []
    for _ in range(simulations):
        seen = ranker.sample(*cases, rng)
        look = Look(seen, {"kendall_tau": 0.5, "ndcg": 0.5}, ERROR, seen)
        row = {name: holds(audit_estimate(look, name), truth[name]) for name in MEASURES}
        row["order found"] = biases(look, variation(look), None, [])["order"] == "found"
        for wrong, offset in (("pass", NEAR), ("fail", -NEAR)):
            look.limits.update({name: truth[name] + offset for name in look.limits})
            checks = Gates(look).checks
            row |= {f"{name}: wrong {wrong}": checks[name] == wrong for name in look.limits}
        rows.append(row)
    return shares(rows)


def audit_estimate(look, name):
    if name in look.observed:
        return look.estimate(name)
    observed = estimators.agreement_for_cases_given(look.trials, name)
    return estimators.reported(name, observed.estimate())


def for_sample_of_cases(ranker, simulations):
    """The summary's coverage, where each simulation draws new cases."""
    rng, by, rows = np.random.default_rng(2), ["length", "select"], []
    truth = ranker.truth(*ranker.qualities(DRAWS, rng))
    for _ in range(simulations):
        seen = ranker.sample(*ranker.qualities(ranker.cases, rng), rng).with_columns(unit="case")
        means = estimators.for_sample_of_cases(seen.lazy(), by, ["order_tau", "ndcg"])
        pairs = estimators.agreements(flips.by_question(seen), by, seen)
        row = means.row(0, named=True) | pairs.row(0, named=True)
        ends = {name: [row[name + end] for end in ("", "_low", "_high")] for name in MEASURES}
        held = {name: holds(Estimate(*ends[name]), truth[name]) for name in MEASURES}
        cell = {axis: 0 for axis in CELL if axis not in seen}
        [p] = ranks.order_tau_test(seen.with_columns(**cell))["order_tau_p"]
        rows.append(held | {"order_tau found": p < 0.05})
    return shares(rows)


RANKERS = {
    "fair, one list of 8": Ranker(1, 8, 150),
    "fair, 21 cases of 20": Ranker(21, 20, 150),
    "fair, top 3 of 10, 200 cases": Ranker(200, 10, 150, top=3),
    "fair, reversing 3%, 50 cases of 8": Ranker(50, 8, 150, noise=0.1, reversing=0.03),
    "primacy, no noise, 21 cases of 10": Ranker(21, 10, 150, position=2, noise=0),
    "primacy, 11% unusable, 50 cases of 8": Ranker(50, 8, 150, position=2, dropping=0.11),
    "copying 20%, top 3 of 10, 200 cases": Ranker(200, 10, 150, top=3, copying=0.2),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=300)
    simulations, start = parser.parse_args().simulations, time.process_time()
    show(for_cases_given, RANKERS, simulations)
    show(for_sample_of_cases, {k: v for k, v in RANKERS.items() if v.cases > 1}, simulations)
    print(f"\n{simulations:,} simulations a row; {time.process_time() - start:.0f} s of CPU.")


if __name__ == "__main__":
    main()
