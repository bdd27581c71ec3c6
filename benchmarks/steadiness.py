"""`fix`: its check that the order matters, and its interval for a fall in flips.

python benchmarks/steadiness.py [--simulations 500]

The design of a slice and every estimate are the product's own. Only the replies are simulated.
"""

import argparse
import math
from dataclasses import replace

import numpy as np
import polars as pl
from flips import DRAWS, Setting, holds, shares, show, trials

from listbias.analysis import remedies


def methods(setting, rng):
    """`notice` keeps the order that it is given, and halves its pull. `rerun` changes nothing."""
    n, milder = setting.length, replace(setting, position=setting.position / 2)

    def plain(case, places):
        return setting.answers(case, places, rng)

    def vote(case, _):
        start, votes = setting.orders(len(case), rng), rng.random((len(case), n)) / 2
        for turn in range(rounds := min(n, 5)):
            votes += np.eye(n)[plain(case, (start + turn * n // rounds) % n)]
        return votes.argmax(axis=1)

    return {
        "none": plain,
        "none+rerun": plain,
        "no change": plain,
        "shuffle": lambda case, _: plain(case, setting.orders(len(case), rng)),
        "notice": lambda case, places: milder.answers(case, places, rng),
        "vote": vote,
    }


def truth(setting):
    """Each method's fall in flips between two independent random orders."""
    rng, case = np.random.default_rng(1), np.arange(DRAWS) % setting.cases
    one, other = setting.orders(DRAWS, rng), setting.orders(DRAWS, rng)
    ways = methods(setting, rng)
    flipped = {name: np.mean(way(case, one) != way(case, other)) for name, way in ways.items()}
    return {name: flipped["none"] - rate for name, rate in flipped.items()}


def sample(setting, count, rng):
    """Whole passes through `count` of the setting's cases, as `fix` makes them without answers."""
    n, rows = setting.length, setting.length if setting.rotated else 1
    passes = max(math.ceil(setting.trials / count / rows), 4 if 2 < n <= 12 else 2)
    block, row = np.divmod(index := np.arange(passes * count * rows), rows)
    case = rng.choice(setting.cases, count, replace=False)[block % count]
    places = (setting.orders(passes * count, rng)[block] + row[:, None]) % n
    return pl.concat(
        trials(index, block, case, places, way(case, places)).with_columns(
            method=pl.lit(name), trial_id=pl.format(f"{name}{{}}", "index")
        )
        for name, way in methods(setting, rng).items()
    )


def as_given(setting, seen, rng):
    """No remedy on the same cases, in one order each, for half as many decisions."""
    cases = seen["case"].cast(int).unique().sort().to_numpy()
    index = np.arange(math.ceil(setting.trials / 2 / len(cases)) * len(cases))
    case, places = cases[index % len(cases)], setting.orders(len(cases), rng)[index % len(cases)]
    found = trials(index, index, case, places, setting.answers(case, places, rng))
    return found.with_columns(method=pl.lit("none"), trial_id=pl.format("given{}", "index"))


def error_rates(setting, simulations):
    """How often the order is said to matter, each interval holds, and a gain is claimed."""
    count, setting = setting.cases, replace(setting, cases=2000)
    rng, falls, rows = np.random.default_rng(2), truth(setting), []
    for _ in range(simulations):
        seen = sample(setting, count, rng)
        found = remedies.falls_in_flips(seen, "none", ["no change", "shuffle", "notice", "vote"])
        results = remedies.Results(seen, as_given(setting, seen, rng), seen.clear())
        rows.append(
            {"order matters": remedies.order_matters(results, "none")}
            | {f"holds: {name}": holds(fall, falls[name]) for name, fall in found.items()}
            | {f"gains: {name}": fall.low > 0 for name, fall in found.items()}
        )
    return shares(rows)


SETTINGS = {
    "blind to order, 10 pairs": Setting(10, 2, 200, True),
    "blind to order, 100 cases of 4": Setting(100, 4, 200),
    "blind to order, nearly steady, 40 cases of 4": Setting(40, 4, 200, temperature=0.05),
    "blind to order, 100 cases of 20": Setting(100, 20, 200),
    "primacy, 100 pairs": Setting(100, 2, 200, True, position=3),
    "primacy at temperature 0, 20 cases of 4": Setting(20, 4, 200, position=3, temperature=0),
    "primacy, 250 cases of 3": Setting(250, 3, 200, position=6),
    "opposite leanings, 50 cases of 20": Setting(50, 20, 200, position=6, leanings=(1, -1)),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=500)
    show(error_rates, SETTINGS, parser.parse_args().simulations)
