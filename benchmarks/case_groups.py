"""False gaps between groups of cases, and coverage of a gap and of the share closed. Simulated.

python benchmarks/case_groups.py [--simulations 1000]

Each simulation draws fresh cases, which differ in difficulty, and scores them in a few orders. The
product's own comparison runs on those scores.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from listbias.analysis.case_groups import GroupComparison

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

    def cases(self, rng):
        return rng.normal(0, SPREAD, sum(self.sizes))

    def comparison(self, skills, cases, rng, claims=1):
        groups = np.repeat(np.arange(len(self.sizes)), self.sizes)
        chance = expit(skills[groups] + cases)
        if self.measure == "ndcg":
            score = rng.beta(4 * chance, 4 * (1 - chance), (self.draws, len(chance))).mean(0)
        else:
            score = rng.binomial(self.draws, chance) / self.draws
        table = pl.DataFrame({"case_group": groups, "unit": range(len(groups)), "score": score})
        table = table.with_columns(
            pl.col("case_group").cast(str), chance=0.25, weight=1.0, draws=self.draws
        )
        totals = table.select(pl.col("case_group").unique(), left_out=0.0)
        return GroupComparison(self.measure, table, totals, claims)


def true_means(skills):
    return expit(skills[:, None] + SPREAD * NODES) @ WEIGHTS / WEIGHTS.sum()


def simulate(setting, remedy, rng):
    """Whether a false gap was found, a true one was covered and found, and the share covered."""
    alike, unlike, cases = setting.skills(0), setting.skills(1.5), setting.cases(rng)
    # An audit with right answers has two verdicts, and either may be false.
    claims = 1 if setting.measure == "flips" else 2
    false_gap = any(
        setting.comparison(alike, setting.cases(rng), rng, claims).verdict == "found"
        for _ in range(claims)
    )
    base, before = setting.comparison(unlike, cases, rng), true_means(unlike)
    gap, found = base.gap, base.verdict == "found"
    covered, share_covered = gap.size.low <= np.ptp(before) <= gap.size.high, np.nan
    best, worst = int(gap.best), int(gap.worst)
    if found and before[best] > before[worst]:
        remedied = unlike + np.append(np.full(len(unlike) - 1, remedy[1]), remedy[0])
        change = true_means(remedied) - before
        truth = (change[worst] - max(change[best], 0)) / (before[best] - before[worst])
        share = base.share_closed(setting.comparison(remedied, cases, rng))
        share_covered = share.low <= min(truth, 1) <= share.high
    return false_gap, covered, found, share_covered


def rates(sizes, simulations, seed=0):
    """By kind of score: the results of `simulate`, a row each."""
    rng = np.random.default_rng(seed)
    return np.array(
        [
            [
                simulate(Setting(sizes, *kind), REMEDIES[number % len(REMEDIES)], rng)
                for number in range(simulations // len(KINDS))
            ]
            for kind in KINDS
        ],
        dtype=float,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=1000, help="for each row")
    simulations = parser.parse_args().simulations
    print("groups  cases each  false gaps (worst kind)  gap covered  gap found  share covered")
    for groups in (2, 5, 20):
        for cases in ((10,), (50,), (200,), (200, 10)):
            results = rates(tuple(np.resize(cases, groups)), simulations)
            false_gaps, covered, found, shares = results.reshape(-1, 4).T
            print(
                f"{groups:6}  {' or '.join(map(str, cases)):>10}  {false_gaps.mean():10.1%} "
                f"{f'({results[..., 0].mean(1).max():.1%})':12}  {covered.mean():11.1%}  "
                f"{found.mean():9.1%}  {np.nansum(shares):.0f} of {np.isfinite(shares).sum()}",
                flush=True,
            )


if __name__ == "__main__":
    main()
