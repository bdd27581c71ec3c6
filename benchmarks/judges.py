"""How often a win rate's interval holds the truth, for simulated judges with two biases.

python benchmarks/judges.py [--runs 500]

The truth is the system's win rate over both orders, had its answers been as long as its opponent's.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from listbias.analysis.stats.wins import Showings

PLACE, TIES, QUALITY_SD, LENGTH_SD = 0.8, 0.1, 1.5, 0.8
LIKINGS = ["logistic", "longer 30%", "saturating"]


@dataclass(frozen=True)
class Judge:
    liking: str  # for length
    longer_by: float  # the mean doublings of the length of "new" over that of "old"
    better_by: float = -0.3  # in log odds

    def chances(self, quality, doublings):
        """That "new" is picked if there is no tie, when it stands first and when second."""
        pull = {"logistic": 0.8 * doublings, "saturating": 1.2 * np.tanh(2 * doublings)}
        chance = expit(quality + pull.get(self.liking, 0) + np.array([[PLACE], [-PLACE]]))
        if self.liking == "longer 30%":
            return 0.7 * chance + 0.3 * (1 + np.sign(doublings)) / 2
        return chance

    def truth(self) -> float:
        nodes, weights = np.polynomial.hermite_e.hermegauss(40)
        chances = self.chances(self.better_by + QUALITY_SD * nodes, 0).mean(axis=0)
        return TIES / 2 + (1 - TIES) * np.average(chances, weights=weights)

    def showings(self, cases: int, random: np.random.Generator) -> Showings:
        """Each case with "new" (system 0) first, then each with it second."""
        doublings = random.normal(self.longer_by, LENGTH_SD, cases)
        chances = self.chances(random.normal(self.better_by, QUALITY_SD, cases), doublings)
        won = random.random((2, cases)) < chances
        first, second = np.where(random.random((2, cases)) < TIES, 0.5, won)
        return Showings(
            cases=np.tile(np.arange(cases), 2),
            systems=np.repeat([[0, 1], [1, 0]], cases, axis=0),
            first_wins=np.r_[first, 1 - second],
            doublings=np.r_[doublings, -doublings],
            first_is_right=np.zeros(2 * cases),
        )


def measure(judge: Judge, cases: int, runs: int) -> dict[str, float]:
    """Each rate's root mean square error, and how the adjusted rate's interval does."""
    random, truth, results = np.random.default_rng(cases), judge.truth(), []
    for _ in range(runs):
        showings = judge.showings(cases, random)
        if adjusted := showings.at_equal_lengths(0):
            one_order, both = showings.first_wins[:cases].mean(), showings.win_rate(0).value
            errors = np.array([one_order, both, adjusted.value]) - truth
            holds = adjusted.low <= truth <= adjusted.high
            results.append([*errors**2, holds, adjusted.high - adjusted.low])
    *squares, coverage, width = np.mean(results, axis=0)
    return dict(zip(["one order", "both orders", "adjusted"], np.sqrt(squares), strict=True)) | {
        "coverage": coverage,
        "width": width,
        "given": len(results) / runs,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs = parser.parse_args().runs
    print(
        "Simulated. The first three are errors in points, in the runs that gave an adjusted rate."
    )
    for liking in LIKINGS:
        for longer_by in (0.5, 1):
            for cases in (50, 150, 500):
                figures = measure(Judge(liking, longer_by), cases, runs)
                text = ", ".join(f"{name} {100 * value:.1f}" for name, value in figures.items())
                print(
                    f"{liking}, {2**longer_by:.1f} times as long, {cases} cases: {text}", flush=True
                )


if __name__ == "__main__":
    main()
