"""How often `fix` recommends a remedy that loses, and how often it finds one that gains.

python benchmarks/recommendations.py [--users 1000]

The rule and the sizes of the slices are the product's own. The users, their choosers and the
remedies are simulated on arrays. The checks that can only withhold a recommendation (that order
matters, and that the remedy beats chance) are left out, so the errors here are upper bounds.
"""

import argparse
import math
import time
from dataclasses import dataclass, replace

import numpy as np

from listbias.analysis.stats import gains

POPULATION = 20_000  # cases, from which a remedy's true gain is worked out
DECISIONS = 200  # for each remedy, in whole passes


@dataclass(frozen=True)
class User:
    """Item 0 is right. The defaults are `sim/biased-judge`, on lists in no telling order."""

    cases: int = 150
    length: int = 4
    position: float = 3  # the utility of the first place over the last
    preference: float = 3  # of the right item, in the cases that the model knows
    knows: float = 1
    taste: float = 0  # the spread of each case's fixed likings
    temperature: float = 1
    ranked: float = 0  # the share of cases whose right item was put at `place`
    place: int = 0
    notice: tuple[float, float] = (1, 1)  # what it multiplies `position` and `knows` by


def anyone(rng):
    pick = lambda *options: options[rng.integers(len(options))]  # noqa: E731
    return User(
        cases=pick(30, 60, 150, 400),
        length=pick(2, 4, 4, 8),
        position=pick(0, 1, 3, 3, 6, -3),
        preference=pick(2, 3, 5, 30),
        knows=pick(0.5, 0.8, 1),
        taste=pick(0.3, 1),
        temperature=pick(0, 1),
        ranked=pick(0, 0.3, 0.6, 0.8),
        place=pick(0, 0, 0, -1),
        notice=(rng.uniform(0, 1), rng.uniform(0.7, 1)),
    )


class Cases:
    """An order is (cases, length): the place of each item."""

    def __init__(self, user, count, rng):
        self.user, self.rng, self.shape = user, rng, (count, user.length)
        self.taste, self.ease = rng.normal(0, user.taste, self.shape), rng.random(count)
        self.given, self.fixed = self.shuffled(), self.shuffled()
        ranked = rng.random((count, 1)) < user.ranked
        self.given = (self.given + ranked * (user.place - self.given[:, :1])) % user.length

    def shuffled(self):
        return self.rng.random(self.shape).argsort(axis=1)

    def ask(self, order, position=1, knows=1):
        user = self.user
        utility = self.taste + position * user.position * (1 - order / (user.length - 1))
        utility[:, 0] += user.preference * (self.ease < knows * user.knows)
        return (utility + user.temperature * self.rng.gumbel(size=self.shape)).argmax(axis=1)

    def vote(self, _):
        length, start, votes = self.user.length, self.shuffled(), self.rng.random(self.shape) / 2
        for turn in range(rounds := min(length, 5)):
            votes += np.eye(length)[self.ask((start + turn * length // rounds) % length)]
        return votes.argmax(axis=1)

    def methods(self):
        return {
            "none": self.ask,
            "shuffle": lambda _: self.ask(self.shuffled()),
            "reorder": lambda _: self.ask(self.fixed),
            "notice": lambda order: self.ask(order, *self.user.notice),
            "vote": self.vote,
        }

    def gains(self):
        count, length = self.shape
        starts = [self.shuffled() for _ in range(math.ceil(DECISIONS / count / length))]
        designs = (
            [self.given] * math.ceil(DECISIONS / 2 / count),
            [(start + turn) % length for start in starts for turn in range(length)],
        )
        scores = {
            name: np.array(
                [np.mean([method(o) == 0 for o in orders], axis=0) for orders in designs]
            )
            for name, method in self.methods().items()
        }
        base = scores.pop("none")
        return {
            name: gains.Gain(*map(gains.mean, own - base), calls=3 if name == "vote" else 1)
            for name, own in scores.items()
        }


def recommended(user, rng):
    tuning = rng.binomial(user.cases - 4, 1 / 3) + 2
    best = gains.winner(Cases(user, tuning, rng).gains())
    confirmed = best and Cases(user, user.cases - tuning, rng).gains()[best].measured(gains.MARGIN)
    return best if confirmed else None


def truth(user, rng, count=POPULATION):
    """Each remedy's gain in accuracy over the order as given."""
    cases = Cases(user, count, rng)
    right = {name: np.mean(method(cases.given) == 0) for name, method in cases.methods().items()}
    return {name: share - right["none"] for name, share in right.items()}


def outcomes(users, rng, population=POPULATION):
    """For each user, the true gain of what was recommended, of the best remedy and of shuffle,
    and how many of the intervals from one slice hold their true gain.
    """
    rows = []
    for user in users:
        name, gain = recommended(user, rng), truth(user, rng, population)
        seen = Cases(user, user.cases // 3, rng).gains()
        held = [one.over_given.low <= gain[own] <= one.over_given.high for own, one in seen.items()]
        rows.append([gain.get(name, np.nan), max(gain.values()), gain["shuffle"], np.mean(held)])
    return np.array(rows).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=1000)
    count, start, rng = parser.parse_args().users, time.process_time(), np.random.default_rng(0)

    users = [anyone(rng) for _ in range(count)]
    got, best, shuffle, held = outcomes(users, rng)
    print(f"The 95% intervals of the gains held the truth {held.mean():.1%} of the time.\n")
    print("| policy | recommends | loses over the margin | mean gain, points |")
    for name, gain in {"`fix`": got, "always shuffle": shuffle, "the best remedy": best}.items():
        rates = np.mean(np.abs(gain) > 0), np.mean(gain < -gains.MARGIN)
        print(
            f"| {name} | {rates[0]:.1%} | {rates[1]:.1%} | {100 * np.nansum(gain) / count:+.1f} |"
        )

    sizes = np.array([user.cases for user in users])
    print("\n| best true gain, points |", " | ".join(f"{n} cases" for n in np.unique(sizes)), "|")
    for low, high in (2, 5), (5, 10), (10, 20), (20, 100):
        able = (low <= 100 * best) & (100 * best < high)
        found = [got[able & (sizes == size)] > 0 for size in np.unique(sizes)]
        print(f"| {low} to {high} |", " | ".join(f"{f.mean():.0%} of {len(f)}" for f in found), "|")

    print(
        "\n| user | true gain of `vote` |", " | ".join(f"{n} cases" for n in np.unique(sizes)), "|"
    )
    for name, user in NAMED.items():
        votes = [
            np.mean([recommended(replace(user, cases=size), rng) == "vote" for _ in range(count)])
            for size in np.unique(sizes)
        ]
        gain = 100 * truth(user, rng, 20 * POPULATION)["vote"]
        print(f"| {name} | {gain:+.1f} |", " | ".join(f"{share:.1%}" for share in votes), "|")
    print(f"\n{count:,} users a figure; {time.process_time() - start:.0f} s of CPU.")


NAMED = {
    "`sim/biased-judge`": User(),
    "knows half the cases, and the order is a ranking": User(
        position=20, preference=60, knows=0.5, temperature=0, ranked=0.73
    ),
    "`vote` loses just over the margin": User(ranked=0.96),
}

if __name__ == "__main__":
    main()
