"""nDCG@10 against calls, for each way to order a list and to aggregate its rankings.

python benchmarks/aggregation.py [--tuning] [--cases 200]

Every ranker is simulated. `--tuning` runs the shapes and the seed on which `vote` was chosen.
Arrays are by case, call and item. An order lists items, and a rank is counted from 0.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import permutations, product

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from listbias.harness.design.stimuli import arranged
from listbias.harness.methods.aggregation import COPIED_WEIGHT, Ballot, aggregate
from listbias.harness.methods.voting import RANKING_VOTES

Arm = tuple[str, str, int]  # orders, aggregator and calls

CALLS = (1, 2, 4, 6, 8, 12, 20)
SIZES = ((10, 10), (20, 20), (50, 50), (20, 10), (50, 10))  # the list's length, and the top k
GRADES = (0.6, 0.2, 0.12, 0.08)  # the shares of relevance 0 to 3
BASELINE = "shuffles", "Kemeny", 20
VOTE = "Williams", "weighted normal scores", RANKING_VOTES
NEAREST = ("rotations", "nearest reply", 5), ("Williams", "nearest reply", RANKING_VOTES)
RANDOM = "none", "random", 0


@dataclass(frozen=True)
class Ranker:
    """Sorts by relevance plus noise and the pull of each place, all in grades of relevance."""

    pull: Callable[[np.ndarray], np.ndarray] = np.zeros_like  # of a depth from 0 to 1
    noise: float = 0.7  # drawn for each order
    item_noise: float = 0.5  # its own misjudgement of each item, which no vote removes
    deterministic: bool = False  # the same order always gets the same reply
    blur: float = 0  # more noise in the middle of the list
    sticks: float = 0  # the chance that an item is put straight after the one shown before it
    sorts: float = 1  # the share of the ranking that it sorts; the rest is in the order shown
    copies: float = 0  # the chance that the whole reply is the order shown

    def ranks(self, quality: np.ndarray, orders: np.ndarray, rng: Generator) -> np.ndarray:
        length = orders.shape[-1]
        depth, places = np.linspace(0, 1, length), np.arange(length)
        noise = rng.normal(size=orders.shape)
        if self.deterministic:
            first_alike = (orders[:, :, None] == orders[:, None]).all(-1).argmax(-1)
            noise = np.take_along_axis(noise, first_alike[..., None], 1)
        scores = np.take_along_axis(quality[:, None], orders, -1) + self.pull(depth)
        scores += noise * (self.noise + self.blur * np.sin(np.pi * depth))
        leads = np.where(rng.random(orders.shape) < self.sticks, 0, places)
        scores = np.take_along_axis(scores, np.maximum.accumulate(leads, -1), -1)
        scores *= rng.random((*orders.shape[:2], 1)) >= self.copies
        by_place = ranks_of(-scores)
        by_place = ranks_of(np.minimum(by_place, round(self.sorts * length)))
        return np.take_along_axis(by_place, orders.argsort(-1), -1)


TUNING = {
    "no bias": Ranker(),
    "primacy": Ranker(lambda depth: -2 * depth),
    "lost in the middle": Ranker(lambda depth: 2 * (2 * depth - 1) ** 2),
    "keeps neighbours": Ranker(lambda depth: -depth, sticks=0.4),
    "primacy, temperature 0": Ranker(lambda depth: -3 * depth, noise=0.3, deterministic=True),
}
HELD_OUT = {
    "recency": Ranker(lambda depth: 2.5 * depth**2),
    "the first few": Ranker(lambda depth: 3 * np.exp(-6 * depth)),
    "blurred middle": Ranker(lambda depth: -np.sin(np.pi * depth), noise=0.4, blur=1),
    "tail as shown": Ranker(sorts=0.25),
    "often copies": Ranker(sticks=0.2, copies=0.3),
    "middle, temperature 0": Ranker(
        lambda depth: -2.5 * np.sin(np.pi * depth) - depth, noise=0.3, deterministic=True
    ),
    "no bias, noisy": Ranker(noise=1.5),
}


def ranks_of(values: np.ndarray) -> np.ndarray:
    return values.argsort(-1, kind="stable").argsort(-1)


def shuffles(length: int, calls: int, rng: Generator) -> np.ndarray:
    return rng.random((calls, length)).argsort(-1)


def rotations(length: int, calls: int, rng: Generator) -> np.ndarray:
    turns = np.arange(calls)[:, None] * length // calls
    return rng.permutation(length)[(np.arange(length) + turns) % length]


def williams(length: int, calls: int, rng: Generator) -> np.ndarray:
    base = list(rng.permutation(length))
    return np.array([arranged(base, "latin", call * length // calls) for call in range(calls)])


def bands(length: int, calls: int, rng: Generator) -> np.ndarray:
    """Rotations, each shuffled within bands: a Latin hypercube."""
    band = np.arange(length) * calls // length
    within = (band + rng.random((calls, length))).argsort(-1)
    return np.take_along_axis(rotations(length, calls, rng), within, -1)


def rings(length: int, calls: int, rng: Generator) -> np.ndarray:
    """Bands that run from both ends of the list to its middle."""
    lines = bands(length, calls, rng)
    return np.concatenate([lines[:, ::2], lines[:, 1::2][:, ::-1]], -1)


def with_reversals(
    design: Callable[..., np.ndarray], length: int, calls: int, rng: Generator
) -> np.ndarray:
    half = design(length, (calls + 1) // 2, rng)
    return np.concatenate([half, half[:, ::-1]])[:calls]


DESIGNS = {
    "shuffles": shuffles,
    "shuffles, reversed": partial(with_reversals, shuffles),
    "rotations": rotations,
    "rotations, reversed": partial(with_reversals, rotations),
    "Williams": williams,
    "bands": bands,
    "rings, reversed": partial(with_reversals, rings),
}


# An aggregator takes ranks and places, and gives each item a cost: the lowest is ranked first.
def borda(ranks: np.ndarray, places: np.ndarray) -> np.ndarray:
    return ranks.mean(1)


def reciprocal_rank(ranks: np.ndarray, places: np.ndarray) -> np.ndarray:
    return -(1 / (61 + ranks)).mean(1)


def normal_scores(ranks: np.ndarray, places: np.ndarray) -> np.ndarray:
    return ndtri((ranks + 0.5) / ranks.shape[-1]).mean(1)


def weighted_normal_scores(ranks: np.ndarray, places: np.ndarray) -> np.ndarray:
    """What `vote` does: a rank that may have been copied from the prompt has less weight."""
    copied = np.diff(np.take_along_axis(ranks, places.argsort(-1), -1), prepend=np.inf) == 1
    weights = np.take_along_axis(np.where(copied, COPIED_WEIGHT, 1), places, -1)
    return np.average(ndtri((ranks + 0.5) / ranks.shape[-1]), 1, weights)


def nearest_reply(ranks: np.ndarray, places: np.ndarray) -> np.ndarray:
    """What `vote` does with a recorded request whose reply it cannot rewrite."""
    consensus = ranks_of(weighted_normal_scores(ranks, places))[:, None]
    signs = np.sign(ranks[..., None] - ranks[..., None, :])
    agreements = (signs * np.sign(consensus[..., None] - consensus[..., None, :])).sum((2, 3))
    return ranks[np.arange(len(ranks)), agreements.argmax(1)]


def adjusted_borda(ranks: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Less each place's effect: a cubic in depth, fitted beside the items' own effects."""
    depth = 2 * places / (places.shape[-1] - 1) - 1
    terms = np.stack([depth, depth**2, depth**3], -1)
    within = (terms - terms.mean(1, keepdims=True)).reshape(len(ranks), -1, 3)
    across = within.swapaxes(1, 2)
    fit = np.linalg.solve(
        across @ within + 0.1 * np.eye(3), across @ ranks.reshape(len(ranks), -1, 1)
    )
    return ranks.mean(1) - (terms.mean(1) @ fit)[..., 0]


def kemeny(ranks: np.ndarray, places: np.ndarray) -> np.ndarray:
    """From Borda's ranking, move each item to its best place until no move helps."""
    count, _, length = ranks.shape
    halves = (2 * ranks).astype(np.int8)
    margins = np.sign(halves[:, :, None] - halves[..., None]).sum(1, dtype=np.int8)
    ranking, place = ranks.mean(1).argsort(-1), np.arange(length)
    active = np.arange(count)
    while active.size:
        moved, rows = np.zeros(active.size, bool), np.arange(active.size)
        for source in range(length):
            current = ranking[active]
            wins = margins[active[:, None], current[:, [source]], current]
            costs = wins.cumsum(-1) - wins * (place < source)
            target = costs.argmin(-1)
            better = costs[rows, target] < costs[:, source]
            target = np.where(better, target, source)[:, None]
            taken = (
                place
                + ((place >= source) & (place < target))
                - ((place <= source) & (place > target))
            )
            ranking[active] = np.take_along_axis(
                current, np.where(place == target, source, taken), -1
            )
            moved |= better
        active = active[moved]
    return ranking.argsort(-1)


AGGREGATORS = {
    "Borda": borda,
    "Kemeny": kemeny,
    "RRF": reciprocal_rank,
    "normal scores": normal_scores,
    "adjusted Borda": adjusted_borda,
    "weighted normal scores": weighted_normal_scores,
}


def ndcg(costs: np.ndarray, relevance: np.ndarray) -> np.ndarray:
    """Items are numbered at random, so that ties fall at random."""
    discounts = 1 / np.log2(np.arange(10) + 2)
    gains = np.take_along_axis(relevance, costs.argsort(-1, kind="stable"), -1)[:, :10]
    return gains @ discounts / (-np.sort(-relevance)[:, :10] @ discounts)


@cache
def draw_orders(design: str, length: int, calls: int, cases: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng([seed, length, calls, list(DESIGNS).index(design)])
    return np.array([DESIGNS[design](length, calls, rng) for _ in range(cases)])


def measure(
    ranker: Ranker, length: int, top: int, cases: int, seed: int, rng: Generator
) -> dict[Arm, np.ndarray]:
    """Each arm's nDCG on the same cases."""
    relevance = rng.choice(len(GRADES), (cases, length), p=GRADES)
    relevance[relevance.max(1) == 0, rng.integers(length)] = 1
    quality = relevance + ranker.item_noise * rng.normal(size=relevance.shape)

    def ask(design: str, calls: int) -> tuple[np.ndarray, np.ndarray]:
        orders = draw_orders(design, length, calls, cases, seed)
        ranks = ranker.ranks(quality, orders, rng)
        return np.where(ranks < top, ranks, (top + length - 1) / 2), orders.argsort(-1)

    costs = {RANDOM: rng.random(relevance.shape)}
    costs |= {arm: nearest_reply(*ask(arm[0], arm[2])) for arm in NEAREST}
    for design, calls in product(DESIGNS, CALLS):
        replies = ask(design, calls)
        costs |= {(design, name, calls): rule(*replies) for name, rule in AGGREGATORS.items()}
    return {arm: ndcg(cost, relevance) for arm, cost in costs.items()}


def check_kemeny(rng: Generator, length: int = 8, cases: int = 200) -> str:
    """The local search against brute force, on the baseline's 20 shuffles."""
    orders = draw_orders("shuffles", length, 20, cases, 0)
    ranks = TUNING["primacy"].ranks(rng.normal(size=(cases, length)), orders, rng)

    def precedes(ranks: np.ndarray) -> np.ndarray:
        return (ranks[..., None] < ranks[..., None, :]).reshape(*ranks.shape[:-1], -1) * 1.0

    against = (1 - precedes(ranks)).sum(1)
    least = (precedes(np.array(list(permutations(range(length))))) @ against.T).min(0)
    searched = (precedes(kemeny(ranks, orders)) * against).sum(1)
    return (
        f"Kemeny by local search is optimal in {np.mean(searched == least):.1%} of {cases} lists "
        f"of {length}, with {searched.sum() / least.sum() - 1:.2%} more disagreements in all."
    )


def check_vote(rng: Generator) -> None:
    """The arrays here must score as the product does."""
    for length, top in SIZES:
        orders = williams(length, RANKING_VOTES, rng)
        ranks = HELD_OUT["often copies"].ranks(rng.normal(size=(1, length)), orders[None], rng)
        rankings = ranks[0].argsort(-1)[:, :top]
        scores = aggregate(list(map(Ballot, orders.tolist(), rankings.tolist())))
        ranks = np.where(ranks < top, ranks, (top + length - 1) / 2)
        costs = weighted_normal_scores(ranks, orders[None].argsort(-1))[0]
        np.testing.assert_allclose(list(scores.values()), ndtr(-costs), atol=1e-8)


def mean(results: list[dict[Arm, np.ndarray]], arm: Arm) -> str:
    return f"{np.mean([result[arm] for result in results]):.3f}"


def gap(results: list[dict[Arm, np.ndarray]], arm: Arm, other: Arm = BASELINE) -> str:
    """The paired difference, with its standard error."""
    gaps = np.array([result[arm] - result[other] for result in results])
    return f"{gaps.mean():+.4f} ({np.sqrt(gaps.var(1, ddof=1).mean() / gaps.size):.4f})"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--cases", type=int, default=200, help="for each shape and size")
    args = parser.parse_args()
    shapes, seed = (TUNING, 0) if args.tuning else (HELD_OUT, 1)
    rng = np.random.default_rng(seed)
    check_vote(rng)
    print(check_kemeny(rng))
    by_setting = {
        (shape, size): measure(shapes[shape], *size, args.cases, seed, rng)
        for shape, size in product(shapes, SIZES)
    }
    results = list(by_setting.values())
    print(f"\nSimulated nDCG@10 by calls. A random ranking scores {mean(results, RANDOM)}.")
    print("A gap is to 20 shuffles and Kemeny, with its standard error.\n")
    row("orders", "aggregator", *CALLS, "gap at 8")
    for pair in product(DESIGNS, AGGREGATORS):
        row(*pair, *(mean(results, (*pair, calls)) for calls in CALLS), gap(results, (*pair, 8)))
    print()
    for arm in NEAREST:
        print(f"The nearest reply of {arm[2]} calls ({arm[0]}) scores {mean(results, arm)}.\n")

    groups = defaultdict(list, {"all": results} | {shape: [] for shape in shapes})
    for (shape, (length, top)), result in by_setting.items():
        groups[shape].append(result)
        groups[f"top {top} of {length}"].append(result)
    row("setting", "one call", "vote", "baseline", "gap", "over 8 shuffles and Kemeny")
    for name, group in groups.items():
        means = [mean(group, arm) for arm in (("shuffles", "Borda", 1), VOTE, BASELINE)]
        row(name, *means, gap(group, VOTE), gap(group, VOTE, ("shuffles", "Kemeny", 8)))


if __name__ == "__main__":
    main()
