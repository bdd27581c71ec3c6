"""False gaps between groups of cases, and coverage of a gap and of the share closed. Simulated.

python benchmarks/case_groups.py [--simulations 2000]

Each simulation draws fresh cases, which differ in difficulty, and scores them in a few orders. The
product's own estimators and rule run on those scores.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from listbias.analysis import intervals
from listbias.analysis.stats import gains, group_gaps
from listbias.analysis.verdicts import case_groups as rule

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(40)
SPREAD = 1.5  # the SD of the cases' log odds
# The measure, the mean log odds of a good score, and the draws of each case.
KINDS = [
    ("accuracy", 0.5, 4),
    ("accuracy", 3.0, 4),
    ("accuracy", 0.0, 1),
    ("flips", 1.5, 1),
    ("ndcg", 1.5, 2),
]
# What a remedy adds to the log odds of the last group, and of the others.
REMEDIES = [(0.0, 0.0), (1.0, 0.0), (1.0, 0.5), (0.0, -1.5)]


@dataclass(frozen=True)
class Setting:
    sizes: tuple[int, ...]  # the cases of each group
    measure: str
    skill: float
    draws: int

    def skills(self, deficit):
        """The last group is worse by `deficit`."""
        return np.append(np.full(len(self.sizes) - 1, self.skill), self.skill - deficit)

    @property
    def groups(self):
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def scores(self, skills, cases, rng):
        """Each case's mean. All three have a row for each simulation."""
        chance = expit(skills[:, self.groups] + cases)
        if self.measure == "ndcg":
            return rng.beta(4 * chance, 4 * (1 - chance), (self.draws, *chance.shape)).mean(0)
        return rng.binomial(self.draws, chance) / self.draws

    def gaps(self, scores, claims):
        """Each simulation's verdict, best group, worst group and gap."""
        count, none = len(self.sizes), np.zeros(len(self.sizes))
        groups = np.arange(len(scores))[:, None] * count + self.groups
        rows = pl.LazyFrame({"group": groups.ravel(), "score": scores.ravel()})
        means = intervals.estimate(
            rows.with_row_index("unit"),
            ["group"],
            {"score": pl.col("score")},
            self.draws,
            graded=["score"] if self.measure == "ndcg" else [],
            draws=self.draws,
        )
        for of_groups in means.sort("group").drop("group").to_numpy().reshape(-1, count, 3):
            rates, low, high = of_groups.T
            lows, highs = group_gaps.pairwise(rates, low, high, claims)
            verdict, best, worst = rule.gap(rates, lows, highs, none, none)
            yield verdict, best, worst, group_gaps.gap_between(rates, lows, highs, best, worst)


def true_means(skills):
    return expit(skills[:, None] + SPREAD * NODES) @ WEIGHTS / WEIGHTS.sum()


def false_gaps(setting, count, rng):
    """An audit with right answers has two verdicts, and either may be false."""
    claims = 1 if setting.measure == "flips" else 2
    cases = rng.normal(0, SPREAD, (count * claims, sum(setting.sizes)))
    scores = setting.scores(setting.skills(0)[None], cases, rng)
    found = [verdict == "found" for verdict, *_ in setting.gaps(scores, claims)]
    return np.reshape(found, (count, claims)).any(1)


def true_gaps(setting, count, rng):
    """Whether each gap was covered and found, and whether the share closed was covered."""
    groups, skills = len(setting.sizes), setting.skills(1.5)
    remedies = np.resize(REMEDIES, (count, 2))
    remedied = skills + np.where(np.arange(groups) == groups - 1, remedies[:, :1], remedies[:, 1:])
    cases = rng.normal(0, SPREAD, (count, sum(setting.sizes)))
    scores = setting.scores(skills[None], cases, rng)
    changes, truth = setting.scores(remedied, cases, rng) - scores, true_means(skills)
    alpha = 2 * group_gaps.pair_error(groups)
    for number, (verdict, best, worst, gap) in enumerate(setting.gaps(scores, claims=1)):
        share_covered = np.nan
        if verdict == "found" and truth[best] > truth[worst]:
            change = true_means(remedied[number]) - truth
            closed = (change[worst] - max(change[best], 0)) / (truth[best] - truth[worst])
            seen = (gains.mean(changes[number, setting.groups == g], alpha) for g in (worst, best))
            share = group_gaps.share_closed(gap, *seen)
            share_covered = share.low <= min(closed, 1) <= share.high
        yield gap.low <= np.ptp(truth) <= gap.high, verdict == "found", share_covered


def rates(sizes, simulations, seed=0):
    """By kind of score and simulation: `false_gaps`, and then the three of `true_gaps`."""
    rng, count = np.random.default_rng(seed), simulations // len(KINDS)
    return np.array(
        [
            np.column_stack([false_gaps(setting, count, rng), list(true_gaps(setting, count, rng))])
            for setting in (Setting(sizes, *kind) for kind in KINDS)
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=2000, help="for each row")
    simulations = parser.parse_args().simulations
    print("groups  cases each  false gaps (worst kind)  gap covered  gap found  share covered")
    for groups in (2, 5, 20):
        for cases in ((10,), (50,), (200,), (200, 10)):
            results = rates(tuple(np.resize(cases, groups)), simulations)
            false, covered, found, shares = results.reshape(-1, 4).T
            print(
                f"{groups:6}  {' or '.join(map(str, cases)):>10}  {false.mean():10.1%} "
                f"{f'({results[..., 0].mean(1).max():.1%})':12}  {covered.mean():11.1%}  "
                f"{found.mean():9.1%}  {np.nansum(shares):.0f} of {np.isfinite(shares).sum()}",
                flush=True,
            )


if __name__ == "__main__":
    main()
