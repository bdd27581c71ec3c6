"""`fix` on a plain list: how even the picks are under the orders that it finds.

python benchmarks/even_orders.py [--seeds 10] [--only TEXT] [--simulations 1000] [--model ID]

The first table runs `fix` itself, and gives the mean object TV of its fresh trials. The second
simulates only those trials, to test the interval of the fall in object TV.
"""

import argparse
import random
import tempfile
from collections import Counter

import numpy as np
import polars as pl

import listbias
from listbias.analysis import evenness
from listbias.analysis.verdicts.fix import OrderDecision
from listbias.harness.providers.choosers import CHOOSERS

FRUITS = ["apple", "banana", "cherry", "date", "elder", "fig"]
WAYS = evenness.GIVEN, "reorder", evenness.SHUFFLE, evenness.ONE_ORDER


def copier(seed):
    """Copies the head of the list two times in five."""
    rng = random.Random(seed)

    def agent(items, prompt, k):
        return items[:k] if rng.random() < 0.4 else CHOOSERS["objects"].pick(items, k, rng)

    return agent


def follower(seed):
    """Half of the time takes the item after the apple, which the choice model cannot express."""
    rng = random.Random(seed)

    def agent(items, prompt):
        after = items[(items.index("apple") + 1) % len(items)]
        return after if rng.random() < 0.5 else CHOOSERS["primacy"].pick(items, 1, rng)[0]

    return agent


SETTINGS = {
    "sim/both": ("sim/both", {}),
    "sim/both, 3 picks": ("sim/both", {"select": 3}),
    "sim/both, 1 pinned": ("sim/both", {"pinned": ["fig"]}),
    "sim/both, temperature 0": ("sim/both", {"temperature": 0}),
    "sim/both, 50 items": ("sim/both", {"lists": [f"tool {i}" for i in range(50)]}),
    "sim/primacy": ("sim/primacy", {}),
    "sim/first": ("sim/first", {}),
    "sim/interaction": ("sim/interaction", {}),
    "sim/objects": ("sim/objects", {}),
    "sim/fair": ("sim/fair", {}),
    "copies, 2 picks": (copier, {"select": 2}),
    "follows one item": (follower, {}),
}


def measure(model, options, seeds):
    rows, remedies = [], Counter()
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as out:
            fixed = {"lists": FRUITS, "remedies": ["reorder", "even"], "progress": False}
            chooser = model(seed) if callable(model) else model
            result = listbias.fix(model=chooser, seed=seed, out=out, **fixed | options)
        tvs = dict(result.evenness["orders", "object_tv"].rows())
        found = tvs[evenness.ORDER_SET if len(result.orders) > 1 else evenness.ONE_ORDER]
        beats = found < min(tvs[evenness.GIVEN], tvs["reorder"])
        rows.append([*(tvs[way] for way in WAYS), found, len(result.orders), beats])
        remedies[result.remedy or "nothing"] += 1
    *tvs, size, beats = np.mean(rows, axis=0)
    recommended = ", ".join(f"{name} {count}" for name, count in remedies.most_common())
    return [*(f"{tv:.2f}" for tv in tvs), f"{size:.1f}", f"{beats:.0%}", recommended]


def error_rates(given, others, simulations, rng):
    """How often a change is recommended, and how often all the intervals hold the true fall."""
    names = [str(index) for index in range(len(given))]
    proposal = evenness.Proposal(names, [names], names)
    shares = {evenness.GIVEN: given} | dict.fromkeys(evenness.CANDIDATES, others)
    fall = (abs(given - 1 / len(names)).sum() - abs(others - 1 / len(names)).sum()) / 2
    fixed = {"outcome": pl.lit("ok"), "select": 1, "ranked": False, "independent": True}
    fixed["pinned"] = pl.lit(None, pl.List(pl.String))
    recommended = covered = 0
    for _ in range(simulations):
        picks = np.concatenate([rng.choice(names, 400, p=p) for p in shares.values()])
        trials = pl.DataFrame({"method": np.repeat(list(shares), 400), "picks": picks})
        trials = trials.with_columns(pl.concat_list("picks"), **fixed)
        table = evenness.compare(trials, {name: name for name in shares}, proposal)
        recommended += OrderDecision(table, False, None).remedy is not None
        covered += table["gain_low"].max() <= fall + 1e-9 and fall <= table["gain_high"].min()
    return [f"{fall:.2f}", f"{recommended / simulations:.1%}", f"{covered / simulations:.1%}"]


def show(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", nargs="*", default=list(SETTINGS), help="names of settings")
    parser.add_argument("--simulations", type=int, default=1000)
    parser.add_argument("--model", help="measure this model in place of the simulated ones")
    args = parser.parse_args()
    settings = {name: SETTINGS[name] for name in args.only}
    if args.model:
        settings = {args.model: (args.model, {"method": "json-schema", "temperature": 1})}
    show("chooser", *WAYS, "found", "orders", "beats given and reorder", "recommended")
    for name, (model, options) in settings.items():
        show(name, *measure(model, options, args.seeds))
    if not args.simulations:
        return
    show("shares", "true fall", "change recommended", "coverage")
    rng = np.random.default_rng(0)
    for length in 6, 50:
        fair, slope = np.full(length, 1 / length), np.exp(np.linspace(2, 0, length))
        slope /= slope.sum()
        pairs = {"fair": (fair, fair), "uneven": (slope, slope), "evened": (slope, fair)}
        for name, (given, others) in pairs.items():
            show(f"{name}, {length} items", *error_rates(given, others, args.simulations, rng))


if __name__ == "__main__":
    main()
