"""How often `--max-error` is exceeded, how much it keeps, and the calibration, in simulation.

python benchmarks/max_error.py [--simulations 200] [--max-error 0.1]

Each simulation draws fresh cases, fits on a third and tests on the rest, as `fix` does. Its
threshold is then judged on the whole population. The oracle knows that population. The naive
threshold keeps as much as has an observed error within the limit.
"""

import argparse

import numpy as np
from scipy.special import expit, logit

from listbias.analysis.stats import confidence, withholding

POPULATION = 50_000


def scorer(rng, skill=3.0, sharpness=1.0, lengths=(6,)):
    """Each decision's sureness, rivals and true chance. A sharpness of 1 is calibrated."""
    length = rng.choice(lengths, POPULATION)
    signal = rng.normal(size=(POPULATION, max(lengths)))
    signal[:, 0] += skill
    signal[np.arange(max(lengths)) >= length[:, None]] = -np.inf
    gaps = skill * (signal - signal.max(axis=1, keepdims=True))
    return 1 / np.exp(sharpness * gaps).sum(axis=1), length - 1, 1 / np.exp(gaps).sum(axis=1)


def voter(rng):
    """The share of five votes for the better of two items, in cases that differ in difficulty."""
    votes = rng.binomial(5, expit(rng.normal(2, 2, POPULATION)))
    share = np.maximum(votes, 5 - votes) / 5
    levels, level = np.unique(share, return_inverse=True)
    chance = np.array([(votes[share == one] > 2).mean() for one in levels])
    return share, np.ones(POPULATION), chance[level]


def blind(rng, error):
    """Its sureness says nothing, and every threshold is just over the limit: the hardest case."""
    sureness = expit(rng.normal(2, 2, POPULATION))
    return sureness, np.full(POPULATION, 3), np.full(POPULATION, 1 - 1.01 * error)


def sure_and_wrong(rng):
    """Its surest twentieth is wrong four times in ten."""
    sureness, rivals, chance = scorer(rng)
    return sureness, rivals, np.where(sureness > np.quantile(sureness, 0.95), 0.6, chance)


def choosers(rng, error):
    shifted = scorer(rng, skill=2)
    return {
        "calibrated, strong": scorer(rng, skill=2.8),
        "calibrated, weak": scorer(rng, skill=1.8),
        "too sure": scorer(rng, skill=2.2, sharpness=3),
        "too unsure": scorer(rng, skill=2.2, sharpness=0.3),
        "too sure, 2 to 40 items": scorer(rng, skill=2.4, sharpness=2, lengths=(2, 5, 40)),
        "always nearly sure": (expit(logit(shifted[0]) + 5), *shifted[1:]),
        "five votes": voter(rng),
        "blind, at the limit": blind(rng, error),
        "surest are wrong": sure_and_wrong(rng),
    }


def most_within(stated, wrong, error):
    """The lowest threshold at which the kept decisions' error is within the limit."""
    order = np.argsort(-stated)
    rates = np.cumsum(wrong[order]) / np.arange(1, len(order) + 1)
    within = (rates <= error) & (np.diff(stated[order], append=-1) < 0)
    return stated[order][within][-1] if within.any() else None


def judged(threshold, stated, chance, error):
    """Whether the population's kept decisions exceed the limit, and their share."""
    if threshold is None:
        return False, 0
    kept = stated >= threshold
    return 1 - chance[kept].mean() > error, kept.mean()


def simulate(rng, population, cases, error):
    sureness, rivals, chance = population
    drawn = rng.integers(POPULATION, size=cases)
    right, cut = rng.random(cases) < chance[drawn], cases // 3
    tuning, checking = drawn[:cut], drawn[cut:]
    fitted = confidence.fit(sureness[tuning], rivals[tuning], right[:cut])
    stated = fitted.confidence(sureness, rivals)
    ours = withholding.threshold(stated[checking], right[cut:], error, stated[tuning])
    naive = most_within(stated[checking], ~right[cut:], error)
    return [
        *judged(ours, stated, chance, error),
        *judged(naive, stated, chance, error),
        confidence.calibration_error(stated[checking], right[cut:]),
        confidence.calibration_error(sureness[checking], right[cut:]),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--max-error", type=float, default=0.1)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    print("| chooser | accuracy | cases | exceeded | kept | naive exceeded | naive kept ", end="")
    print("| oracle kept | ECE | raw ECE |\n" + "|---" * 10 + "|")
    for name, population in choosers(rng, args.max_error).items():
        chance = population[2]
        best = most_within(population[0], 1 - chance, args.max_error)
        _, oracle = judged(best, population[0], chance, args.max_error)
        for cases in (60, 200, 600, 2000):
            runs = [
                simulate(rng, population, cases, args.max_error) for _ in range(args.simulations)
            ]
            over, kept, naive_over, naive_kept, ece, raw = np.mean(runs, axis=0)
            print(
                f"| {name} | {chance.mean():.0%} | {cases:,} | {over:.1%} | {kept:.0%} "
                f"| {naive_over:.0%} | {naive_kept:.0%} | {oracle:.0%} | {ece:.3f} | {raw:.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
