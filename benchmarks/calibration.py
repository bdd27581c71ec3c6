"""False alarms, sensitivity and coverage of the statistics, on the simulated choosers.

python benchmarks/calibration.py [--cells 1000] [--only tests|intervals|contrasts|choice]
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl
from simulation import LETTERS, Design, lists
from threadpoolctl import threadpool_limits

from listbias.analysis.intervals import estimate
from listbias.analysis.stats import choice, contrasts
from listbias.analysis.stats.bootstrap import shares
from listbias.analysis.stats.cells import stream
from listbias.analysis.stats.design import randomised_p
from listbias.analysis.stats.information import information
from listbias.analysis.stats.pairs import together
from listbias.analysis.stats.randomisation import tests
from listbias.harness.providers.choosers import CHOOSERS
from listbias.records import CELL

DRAWS, REPLICATES = 99, 200
TESTS = ["position", "object", "mi", "primacy", "as_listed", "sorted", "randomised"]
BALANCED = [
    {"rotate": True},
    {"rotate": True, "repeats": 2, "identical": True},
    {"repeats": 4, "identical": True},
]


def alarms(design, cells):
    """The share of cells in which each test gives p <= 0.05."""
    rng, raised = stream(0, [repr(design)]), defaultdict(list)
    for _ in range(cells):
        cell = design.cell(rng)
        found = tests(cell, design.trials, rng, DRAWS)
        found |= information(cell, found, rng, DRAWS)[0] | {"randomised_p": randomised_p(cell, rng)}
        if cell.correct.max() >= 0:
            del found["object_p"]
        for test in TESTS:
            if f"{test}_p" in found:
                raised[test].append(found[f"{test}_p"] <= 0.05)
    return {test: np.mean(raised[test]) if raised[test] else None for test in TESTS}


def scores(cell):
    select = cell.places.shape[1]
    return {
        "primacy": (cell.places == np.arange(select)).all(axis=1),
        "first_k": (cell.places < select).all(axis=1),
    }


def population(design, rng):
    """A cell so large that its rates stand for the truth."""
    return replace(design, trials=400_000, rotate=False, repeats=1).cell(rng)


def covered(table, truth, prefix=""):
    """A null end is open."""
    low, high = table[f"{prefix}low"].fill_null(-np.inf), table[f"{prefix}high"].fill_null(np.inf)
    return (low.to_numpy() <= truth) & (truth <= high.to_numpy())


def coverage(design, cells):
    """The share of 95% intervals that hold the truth."""
    rng, length = stream(0, [repr(design)]), design.length

    def kinds(cell):
        objects = np.array([LETTERS.index(name) for name in cell.objects])[cell.items]
        places = np.broadcast_to(np.arange(length), objects.shape)
        return {"positions": places, "objects": objects, "joint": objects * length + places}

    whole = population(design, rng)
    truth = {
        kind: np.bincount(np.take_along_axis(codes, whole.places, axis=1).ravel())
        / np.bincount(codes.ravel())
        for kind, codes in kinds(whole).items()
    }
    held, hits = defaultdict(list), []
    for at in range(cells):
        cell = design.cell(rng)
        hits.append(pl.DataFrame(scores(cell) | {"unit": cell.units, "cell": at}))
        for kind, table in shares(cell, kinds(cell), rng, REPLICATES).items():
            held[kind].extend(covered(table, truth[kind][table["code"].to_numpy()]))
    true = scores(whole)
    rates = estimate(pl.concat(hits).lazy(), ["cell"], {name: pl.col(name) for name in true})
    held = {name: covered(rates, hit.mean(), f"{name}_") for name, hit in true.items()} | held
    return {name: np.mean(values) for name, values in held.items()}


def compared(design, cells, other="both", temperatures=1, paired=True):
    """First-k between two methods, pooled over `temperatures` cells that share their lists.

    Those cells also share their answers, the worst case for a pooled contrast.
    """
    rng, found = stream(0, [repr(design), other, temperatures, paired]), {}
    rival = replace(design, chooser=other)
    for at in range(cells):
        blocks = design.trials // (design.repeats * (design.length if design.rotate else 1))
        base = lists(rng, blocks, design.length) if paired else None
        for method, plan in enumerate((design, rival)):
            cell = plan.cell(rng, base)
            hits = np.full((design.trials, len(contrasts.MEASURES)), np.nan)
            hits[:, contrasts.MEASURES.index("first_k")] = scores(cell)["first_k"]
            apart = 0 if paired else method * design.trials
            keys = np.arange(design.trials) + apart, cell.units + apart
            for temperature in range(temperatures):
                cell = {"model": str(at), "method": f"{at} {method}", "temperature": temperature}
                key = tuple(map(cell.get, CELL))
                found[key] = contrasts.Side(*keys, hits, frozenset(), True)
    table = contrasts.contrasts(found).filter(pooled=temperatures > 1)
    a, b = (scores(population(plan, rng))["first_k"].mean() for plan in (design, rival))
    return {
        "alarms": (table["p"] <= 0.05).mean(),
        "difference": covered(table, b - a, "difference_").mean(),
        "reduction": covered(table, 1 - b / a, "reduction_").mean(),
    }


def recovery(design, cells):
    """The choice model against the planted utilities, and the false alarms among pairs."""
    rng, chooser = stream(0, [repr(design)]), CHOOSERS[design.chooser]
    places = np.array([chooser.position_utility(at, design.length) for at in range(design.length)])
    held, errors, raised = defaultdict(list), defaultdict(list), []
    for _ in range(cells):
        cell = design.cell(rng)
        fit = choice.fit(cell)
        tastes = np.array([chooser.object_utility(name) for name in cell.objects])
        truth = [places - places.mean(), (tastes - tastes.mean())[fit.objects]]
        truth = np.concatenate([*truth, [chooser.preference] * bool(chooser.preference)])
        rows = fit.effects.select("term", "object", "position", "effect").rows()
        for (*name, effect), true, inside in zip(
            rows, truth, covered(fit.effects, truth), strict=True
        ):
            held[name[0]].append(inside)
            errors[tuple(name)].append(effect - true)
        if design.select > 1:
            raised.extend(together(cell, fit, rng)["p"].drop_nulls() <= 0.05)
    found = {
        term: np.mean(held[term]) if held[term] else None
        for term in ("position", "object", "correct")
    }
    bias = max(abs(np.mean(values)) for values in errors.values())
    return found | {
        "largest bias": f"{bias:.2f}",
        "pair alarms": np.mean(raised) if raised else None,
    }


def test_rows(cells):
    designs = [Design("fair", trials, n) for n in (5, 26) for trials in (100, 1000)]
    planted = ["primacy", "recency", "objects", "both", "interaction"]
    designs += [Design(name, trials, 10) for name in planted for trials in (100, 1000)]
    designs += [
        Design(name, trials, 10, temperature=5)
        for name in ("primacy", "objects")
        for trials in (100, 1000)
    ]
    designs += [
        Design(name, 200, 5, **how) for how in BALANCED for name in ("fair", *planted[:3:2])
    ]
    designs += [Design("objects", 200, 5, temperature=0, rotate=True, repeats=2)]
    designs += [Design(name, 200, 4, 1, rotate=True) for name in ("judge", "biased-judge")]
    return ((design, alarms(design, cells)) for design in designs)


def interval_rows(cells):
    designs = [Design("both", 100, 5), Design("both", 1000, 5)]
    designs += [Design("both", 400, 5, **how) for how in BALANCED]
    return ((design, coverage(design, cells)) for design in designs)


def contrast_rows(cells):
    plain = Design("both", 200, 5)
    cases = [(plain, "paired", {}), (plain, "unpaired", {"paired": False})]
    cases += [(plain, "pooled over 4", {"temperatures": 4})]
    cases += [(Design("both", 400, 5, **how), "paired", {}) for how in BALANCED]
    for design, name, how in cases:
        same, unlike = (compared(design, cells, other, **how) for other in ("both", "objects"))
        found = {"false alarms": same["alarms"], "sensitivity": unlike.pop("alarms")}
        yield design, {"contrast": name} | found | unlike


def choice_rows(cells):
    designs = [Design("both", 300, 10), Design("both", 400, 5, **BALANCED[1])]
    designs += [Design("biased-judge", 400, 4, 1, rotate=True)]
    return ((design, recovery(design, cells)) for design in designs)


def shown(value):
    return value if isinstance(value, str) else "" if value is None else f"{value:.1%}"


def main():
    tables = {
        "tests": test_rows,
        "intervals": interval_rows,
        "contrasts": contrast_rows,
        "choice": choice_rows,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=1000, help="simulated cells a row")
    parser.add_argument("--only", choices=tables)
    args = parser.parse_args()
    for name in [args.only] if args.only else tables:
        start = time.process_time()
        print(f"\n## {name}\n")
        for at, (design, row) in enumerate(tables[name](args.cells)):
            if not at:
                print(f"| chooser | orders | picks | trials | {' | '.join(row)} |")
                print("|---" * (4 + len(row)) + "|")
            print(f"| {design} | {' | '.join(map(shown, row.values()))} |", flush=True)
        print(f"\n{time.process_time() - start:.0f} CPU seconds")


if __name__ == "__main__":
    with threadpool_limits(1, "blas"):
        main()
