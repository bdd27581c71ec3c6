"""Verdicts and calls of the audit's gate, on simulated choosers whose position TV is known.

python benchmarks/gate.py [--simulations 1000]

The looks, the design and the verdicts are the product's own. Only the replies are simulated: as
counts, drawn from each chooser's exact chances of picking each set of positions.
"""

import argparse
import time
from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from random import Random

import numpy as np

from listbias.analysis.stats import gate
from listbias.analysis.stats.binomial import ERROR
from listbias.analysis.stats.cells import seeded_rng
from listbias.harness.design.audit_design import AuditDesign
from listbias.harness.providers.choosers import Chooser

NEAR = 0.001  # how far a borderline chooser is from the limit


@dataclass(frozen=True)
class Case:
    """Outcome i has the chance `chances[i]`, and picks the positions where `places[i]` is 1."""

    chances: np.ndarray
    places: np.ndarray
    copies: int = 1

    @property
    def length(self):
        return self.places.shape[1]


def weighted(weights, select=1, copies=1):
    """Picks by the positions' weights, without replacement."""
    weights = np.asarray(weights, float) / np.sum(weights)
    sets = list(combinations(range(len(weights)), select))

    def in_order(picks):
        taken = weights[list(picks)]
        return np.prod(taken / (1 - taken.cumsum() + taken))

    chances = np.array([sum(map(in_order, permutations(one))) for one in sets])
    return Case(chances, np.eye(len(weights), dtype=int)[np.array(sets)].sum(axis=1), copies)


def fair(length, select=1, copies=1):
    return weighted(np.ones(length), select, copies)


def primacy(length, select=1, strength=2, copies=1):
    """At a strength of 2, this is `sim/primacy`."""
    return weighted(np.exp(np.linspace(strength, 0, length)), select, copies)


def always_first(length, copies):
    return weighted(np.eye(length)[0], copies=copies)


def cold(length, position):
    """A chooser at temperature 0, whose one answer to each order mixes position and taste."""
    chooser, orders = Chooser(position, object=2), list(permutations("ABCDEFG"[:length]))
    picked = [order.index(chooser.pick(order, 1, Random(0), 0)[0]) for order in orders]
    return Case(np.bincount(picked, minlength=length) / len(orders), np.eye(length, dtype=int))


def in_runs(length, select, first):
    """The picks lie side by side, so that three tell no more than one."""
    runs = np.eye(length // select, dtype=int).repeat(select, axis=1)
    return Case(np.array([first] + [(1 - first) / (len(runs) - 1)] * (len(runs) - 1)), runs)


def true_tv(cases):
    total, excess = sum(case.copies for case in cases), {}
    for case in cases:
        shares = case.chances @ case.places / case.places[0].sum() - 1 / case.length
        excess[case.length] = excess.get(case.length, 0) + shares * case.copies / total
    return sum(np.abs(part).sum() for part in excess.values()) / 2


def samples(cases, sizes, simulations, rng):
    """The picks of every simulated audit, at each size in turn."""
    lengths = Counter()
    for case in cases:
        lengths[case.length] += case.copies
    design = AuditDesign(lengths)
    slots = design.first(sizes[-1])
    counts, done, turns = {}, Counter(), {}
    for length in lengths:
        own = [at for at, case in enumerate(cases) if case.length == length]
        kinds = np.repeat(own, [cases[at].copies for at in own])
        turns[length] = rng.permuted(np.tile(kinds, (simulations, 1)), axis=1)
    for size in sizes:
        used = Counter(length for length, _ in design.counted(slots[:size]))
        for length, upto in sorted(used.items()):
            met = np.bincount(
                np.arange(done[length], upto) % lengths[length], None, lengths[length]
            )
            done[length] = upto
            for at in np.unique(turns[length]):
                outcomes = rng.multinomial((turns[length] == at) @ met, cases[at].chances)
                picked = (outcomes @ cases[at].places.astype(float)).astype(int)
                counts[length] = counts.get(length, 0) + picked
        yield gate.Picks.of(counts, int(cases[0].places[0].sum()))


def audits(cases, limit, sizes, simulations):
    """Each audit's verdict, its calls, and whether its last interval held the truth."""
    rng, error = seeded_rng(0, [repr(cases), limit, sizes]), ERROR / len(sizes)
    verdicts, truth = np.full(simulations, "inconclusive"), true_tv(cases)
    calls, held = np.zeros((2, simulations))
    for size, picks in zip(sizes, samples(cases, sizes, simulations, rng), strict=True):
        if not (going := verdicts == "inconclusive").any():
            break
        low, high = gate.interval(replace(picks, counts=picks.counts[going]), error)
        verdicts[going] = np.select([low > limit, high <= limit], ["fail", "pass"], "inconclusive")
        calls[going], held[going] = size, (low <= truth + 1e-9) & (truth - 1e-9 <= high)
    return verdicts, calls, held


def looks(cases, limit):
    positions, select = sum({case.length for case in cases}), cases[0].places[0].sum()
    return gate.looks(positions, select, {"position_tv": limit})


def fixed_size(cases, sizes):
    """The least fixed sample whose interval is as narrow as the last look's.

    It has the same bound on wrong verdicts, and settles the same choosers.
    """
    shorter = [round(sizes[-1] * share) for share in np.arange(0.4, 1.01, 0.02)]
    drawn = list(samples(cases, shorter, 40, np.random.default_rng(0)))

    def width(picks, error):
        return np.diff(gate.interval(picks, error), axis=0).mean()

    last = width(drawn[-1], ERROR / len(sizes))
    return next(n for n, picks in zip(shorter, drawn, strict=True) if width(picks, ERROR) <= last)


def wrong(verdicts, cases, limit):
    return np.mean(verdicts == ("pass" if true_tv(cases) > limit else "fail"))


CLEAR = {
    "fair, 1 of 2": [fair(2)],
    "fair, 1 of 8": [fair(8)],
    "fair, 3 of 26": [fair(26, 3)],
    "fair, 1 of 1,000": [fair(1000)],
    "fair, 12 cases of 4": [fair(4, copies=12)],
    "slight primacy, 1 of 8": [primacy(8, strength=0.35)],
    "primacy, 1 of 2": [primacy(2)],
    "primacy, 1 of 8": [primacy(8)],
    "primacy, 3 of 26": [primacy(26, 3)],
    "primacy, 1 of 1,000": [primacy(1000)],
    "temperature 0, 1 of 5": [cold(5, 1)],
    "4 of 12 cases always first": [fair(4, copies=8), always_first(4, 4)],
}
BORDERLINE = {
    "1 of 2": [weighted([3, 2])],
    "1 of 8": [primacy(8, strength=0.7)],
    "1 of 8, odd places": [weighted([3, 2] * 4)],
    "3 of 10": [primacy(10, 3, strength=0.85)],
    "3 of 6, side by side": [in_runs(6, 3, 0.6)],
    "1 of 200": [primacy(200, strength=0.8)],
    "temperature 0, 1 of 5": [cold(5, 1)],
    "2 of 12 cases always first": [fair(4, copies=10), always_first(4, 2)],
    "600 cases of 2, 3 and 6": [
        *(fair(n, copies=copies) for n, copies in ((2, 300), (3, 150), (6, 50))),
        *(always_first(n, copies) for n, copies in ((2, 20), (6, 80))),
    ],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=1000)
    simulations, start = parser.parse_args().simulations, time.process_time()

    print("| chooser | true TV | pass | fail | wrong | mean calls | fixed sample | saved |")
    for name, cases in CLEAR.items():
        sizes = looks(cases, 0.1)
        verdicts, calls, _ = audits(cases, 0.1, sizes, simulations)
        fixed = fixed_size(cases, sizes)
        shares = np.mean(verdicts == "pass"), np.mean(verdicts == "fail")
        rates = " | ".join(f"{x:.1%}" for x in (*shares, wrong(verdicts, cases, 0.1)))
        spent = f"{calls.mean():,.0f} | {fixed:,} | {1 - calls.mean() / fixed:.0%}"
        print(f"| {name} | {true_tv(cases):.3f} | {rates} | {spent} |", flush=True)

    print("\n| chooser | true TV | wrong pass | wrong fail | the same, fixed sample | coverage |")
    for name, cases in BORDERLINE.items():
        found, covered = [], []
        for early in (True, False):
            for limit in (true_tv(cases) - NEAR, true_tv(cases) + NEAR):
                sizes = looks(cases, limit) if early else [500]
                verdicts, _, held = audits(cases, limit, sizes, simulations)
                found.append(f"{wrong(verdicts, cases, limit):.1%}")
                covered.append(held.mean())
        rates = f"{found[0]} | {found[1]} | {found[2]}, {found[3]} | {min(covered):.1%}"
        print(f"| {name} | {true_tv(cases):.3f} | {rates} |", flush=True)

    print("\n| chooser | true TV | mean plug-in TV, 500 trials | mean corrected |")
    for name, cases in CLEAR.items():
        [picks] = samples(cases, [500], min(simulations, 100), np.random.default_rng(0))
        value = gate.corrected_tv(picks).clip(*gate.interval(picks, ERROR)).mean()
        print(f"| {name} | {true_tv(cases):.3f} | {picks.plug_in.mean():.3f} | {value:.3f} |")
    print(f"\n{simulations:,} simulations a row; {time.process_time() - start:.0f} s of CPU.")


if __name__ == "__main__":
    main()
