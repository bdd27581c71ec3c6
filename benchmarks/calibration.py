"""False alarms, sensitivity and coverage of the statistics, on the simulated choosers.

python benchmarks/calibration.py [--cells 1000] [--only TABLE]
"""

import argparse
import itertools
import time
from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from simulation import LETTERS, Design, lists
from threadpoolctl import threadpool_limits

from listbias.analysis import cases, claims
from listbias.analysis.intervals import estimate
from listbias.analysis.power import detectable_difference
from listbias.analysis.stats import choice
from listbias.analysis.stats.bootstrap import shares
from listbias.analysis.stats.cells import stream
from listbias.analysis.stats.contrasts import contrasts
from listbias.analysis.stats.design import randomised_p
from listbias.analysis.stats.pairs import together
from listbias.analysis.stats.sides import RATES, Side
from listbias.harness.providers.choosers import CHOOSERS
from listbias.records import CELL, TRIALS

DRAWS, REPLICATES = 99, 200
TESTS = [
    "position",
    "object",
    "mi",
    "label",
    "first_k",
    "primacy",
    "as_listed",
    "sorted",
    "randomised",
]
CLAIMS = ["primacy", "position", "mean_position", "object", "label", "interaction"]
COMPARED = ["first_k", "mean_position", "position_tv", "position_distance"]
BALANCED = [
    {"rotate": True},
    {"rotate": True, "repeats": 2, "identical": True},
    {"repeats": 4, "identical": True},
]


def means(found, names=None):
    return {name: np.mean(found[name]) if len(found[name]) else None for name in names or found}


def alarms(design, cells):
    """The share of cells in which each test gives p <= 0.05."""
    rng, raised = stream(0, [repr(design)]), defaultdict(list)
    for _ in range(cells):
        cell = design.cell(rng)
        found = claims.in_cell(cell, lambda _: rng, DRAWS)[0]
        found["randomised_p"] = randomised_p(cell, rng)
        for test in TESTS:
            if found.get(f"{test}_p") is not None:
                raised[test].append(found[f"{test}_p"] <= 0.05)
    return means(raised, TESTS)


def pooled_alarms(design, cells):
    """The same for the claims pooled over three lengths. Repeats stand for the temperatures."""
    rng, raised = stream(0, [repr(design)]), defaultdict(list)
    for _ in range(cells):
        strata = [replace(design, length=design.length + more).cell(rng) for more in (0, 3, 6)]
        for row in claims.pooled(strata, lambda _: rng, DRAWS):
            raised[row["claim"]].append(row["p"] <= 0.05)
    return means(raised, CLAIMS)


def scores(cell):
    return {
        "primacy": (cell.places == np.arange(cell.select)).all(axis=1),
        "first_k": (cell.places < cell.select).all(axis=1),
    }


def population(design, rng):
    """A cell so large that its rates stand for the truth."""
    return replace(design, trials=400_000, rotate=False, repeats=1).cell(rng)


def spread(codes):
    return np.bincount(codes.ravel()) / codes.size


def distance(codes, fair):
    return np.abs(spread(codes) - fair).sum() / 2


def covered(table, truth, prefix=""):
    """An end that is null or NaN is open."""
    low, high = (np.array(table[prefix + end], float) for end in ("low", "high"))
    return ~((truth < low) | (high < truth))


def coverage(design, cells):
    """The share of 95% intervals that hold the truth."""
    rng, length = stream(0, [repr(design)]), design.length

    def kinds(cell):
        objects = np.array([LETTERS.index(name) for name in cell.objects])[cell.items]
        places = np.broadcast_to(np.arange(length), objects.shape)
        found = {"positions": places, "objects": objects, "joint": objects * length + places}
        return found | {"labels": cell.labels.codes}

    whole = population(design, rng)
    truth = {
        kind: np.bincount(whole.picked(codes).ravel()) / np.bincount(codes.ravel())
        for kind, codes in kinds(whole).items()
    }
    held, hits = defaultdict(list), []
    for at in range(cells):
        cell = design.cell(rng)
        hits.append(pl.DataFrame(scores(cell) | {"unit": cell.units, "cell": at}))
        for kind, entries in kinds(cell).items():
            codes, table = shares(cell, entries, rng, REPLICATES)
            held[kind].extend(covered(table, truth[kind][codes]))
    true = scores(whole)
    rates = estimate(pl.concat(hits).lazy(), ["cell"], {name: pl.col(name) for name in true})
    return means(
        {name: covered(rates, hit.mean(), f"{name}_") for name, hit in true.items()} | held
    )


def limits(design, cells):
    """How often the mean position's interval, and each size said to be ruled out, are right."""
    rng, held = stream(0, [repr(design)]), defaultdict(list)
    whole, even = population(design, rng), 1 / design.length
    entropy = [
        -(shares := spread(codes))[shares > 0] @ np.log(shares[shares > 0])
        for codes in (whole.picks, whole.places, whole.picks * design.length + whole.places)
    ]
    truth = {
        "position_tv": distance(whole.places, even),
        "object_tv": distance(whole.picks, 1 / len(LETTERS)),
        "label_tv": distance(whole.picked(whole.labels.codes), even),
        "mi": entropy[0] + entropy[1] - entropy[2],
    }
    depth = whole.places.mean() / (design.length - 1)
    for _ in range(cells):
        found = claims.in_cell(design.cell(rng), lambda _: rng, 19)[0]
        held["mean_position"].append(covered(found, depth, "mean_position_"))
        for name, true in truth.items():
            held[f"{name}_high"].append(true <= found[f"{name}_high"])
    return means(held)


def circular(design, cells):
    """The coverage of circular accuracy, for a judge asked each case in all its rotations."""
    rng, parts = stream(0, [repr(design)]), []
    for at in range(cells):
        cell = design.cell(rng)
        right = cell.items[np.arange(design.trials), cell.correct]
        lists = {"items": cell.items, "picks": cell.picks, "case": cell.units, "correct": right}
        parts.append(pl.DataFrame(lists).with_columns(model=at, outcome=pl.lit("ok")))
    rows = pl.concat(parts)
    rows = rows.cast({name: TRIALS[name] for name in rows.columns})
    found = cases.circular_accuracy(pl.concat([TRIALS.to_frame(), rows], how="diagonal").lazy())
    whole = replace(design, trials=400_000, repeats=1).cell(rng)
    truth = (whole.places[:, 0] == whole.correct).reshape(-1, design.length).all(axis=1).mean()
    return {"truth": truth, "coverage": covered(found, truth, "circular_accuracy_").mean()}


@cache
def measures(design):
    """The true first-k rate, mean position and position TV."""
    whole = population(design, stream(0, [repr(design)]))
    depth, tv = whole.places.mean() / (whole.length - 1), distance(whole.places, 1 / whole.length)
    return np.array([scores(whole)["first_k"].mean(), depth, tv])


def side(cell, shift, lost):
    """`lost` marks the unusable replies. `shift` keeps the lists apart from another side's."""
    hits = np.full((len(cell.items), len(RATES)), np.nan)
    hits[:, RATES.index("first_k")] = scores(cell)["first_k"] & ~lost
    return Side.of(cell, np.arange(len(hits)) + shift, cell.units + shift, hits, ~lost)


def compared(design, rival, cells, temperatures=1, paired=True, lose=None):
    """Each measure between two methods, pooled over `temperatures` cells that share their lists.

    Those cells also share their answers, the worst case for a pooled contrast. `lose` gives each
    of the rival's trials its chance of being unusable.
    """
    rng, found = stream(0, [repr(design), repr(rival), temperatures, paired]), {}
    for at in range(cells):
        blocks = design.trials // (design.repeats * (design.length if design.rotate else 1))
        base = lists(rng, blocks, design.length) if paired else None
        for method, plan in enumerate((design, rival)):
            cell = plan.cell(rng, base)
            lost = rng.random(len(cell.items)) < (lose(cell) if lose and method else 0)
            arm = side(cell, 0 if paired else method * design.trials, lost)
            for temperature in range(temperatures):
                key = {"model": str(at), "method": f"{at} {method}", "temperature": temperature}
                found[tuple(map(key.get, CELL))] = arm
    table = contrasts(found).filter(between="method", pooled=temperatures > 1)
    truth = measures(rival) - measures(design)
    rows = [table.filter(measure=name) for name in COMPARED]
    alarms = {name: (part["p"] <= 0.05).mean() for name, part in zip(COMPARED, rows, strict=True)}
    held = {
        name: covered(part, true, "outer_").mean()
        for name, part, true in zip(COMPARED, rows, truth, strict=False)
    }
    reduction = covered(rows[0], -truth[0] / measures(design)[0], "reduction_").mean()
    return alarms, held | {"reduction": None if lose else reduction}


def recovery(design, cells):
    """The choice model against the planted utilities, and the false alarms among pairs."""
    rng, chooser = stream(0, [repr(design)]), CHOOSERS[design.chooser]
    places = np.array([chooser.position_utility(at, design.length) for at in range(design.length)])
    labels = (design.label or 0) * ((np.arange(design.length) == 0) - 1 / design.length)
    held, errors = defaultdict(list), defaultdict(list)
    for _ in range(cells):
        cell = design.cell(rng)
        fit = choice.fit(cell)
        tastes = np.array([chooser.object_utility(name) for name in cell.objects])
        truth = np.concatenate(
            [
                places - places.mean(),
                (tastes - tastes.mean())[fit.objects],
                [chooser.preference] * bool(chooser.preference),
                labels if cell.labels else [],
            ]
        )
        names = zip(*map(fit.effects.get, ("term", "object", "label", "position")), strict=True)
        misses = fit.effects["effect"] - truth
        for name, miss, inside in zip(names, misses, covered(fit.effects, truth), strict=True):
            held[name[0]].append(inside)
            errors[name].append(miss)
        held["copying"].append(covered(fit.summary, design.copying, "copying_"))
        if design.select > 1:
            p = together(cell, fit, rng)["p"]
            held["pair alarms"].extend(p <= 0.05)
            held["any pair, adjusted"].append(p.min() * len(p) <= 0.05)
    bias = max(abs(np.mean(values)) for values in errors.values())
    terms = "position", "object", "correct", "label", "copying", "pair alarms", "any pair, adjusted"
    return means(held, terms) | {"largest bias": f"{bias:.2f}"}


def test_rows(cells):
    designs = [Design("fair", trials, n, label=0) for n in (5, 26) for trials in (100, 1000)]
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
    designs += [Design("biased-judge", 200, 4, 1, rotate=True, label=0)]
    designs += [Design("judge", 200, 4, 1, rotate=True, label=2)]
    designs += [
        Design(name, 200, 5, k, pinned=True) for name in ("fair", "primacy") for k in (1, 3)
    ]
    designs += [Design("objects", 200, 5, rotate=True, pinned=True)]
    return ((design, alarms(design, cells)) for design in designs)


def pooled_rows(cells):
    designs = [Design("fair", 80, 5, repeats=4, identical=same, label=0) for same in (False, True)]
    designs += [Design("objects", 80, 5, temperature=0, repeats=4)]
    designs += [Design("fair", 80, 5, repeats=4, copying=0.6)]
    designs += [Design(name, 80, 5, temperature=3, repeats=4) for name in ("primacy", "objects")]
    return ((design, pooled_alarms(design, cells)) for design in designs)


def interval_rows(cells):
    designs = [Design("both", trials, 5, label=1) for trials in (100, 1000)]
    designs += [Design("both", 400, 5, label=1, **how) for how in BALANCED]
    return ((design, coverage(design, cells)) for design in designs)


def limit_rows(cells):
    designs = [Design("both", 100, 2, 1, label=1), Design("both", 1000, 5, label=1)]
    designs += [
        Design("interaction", 1000, 3, 1, label=1),
        Design("both", 400, 5, label=1, **BALANCED[1]),
    ]
    return ((design, limits(design, cells)) for design in designs)


def circular_rows(cells):
    designs = [Design(name, 200, 4, 1, rotate=True) for name in ("judge", "biased-judge")]
    designs += [Design("judge", 400, 4, 1, rotate=True, repeats=2)]
    return ((design, circular(design, cells)) for design in designs)


def comparisons():
    """Each kind of contrast: its design, its name, and how it is made."""
    plain = Design("both", 200, 5)
    kinds = [(plain, "paired", {}), (plain, "unpaired", {"paired": False})]
    kinds += [(plain, "pooled over 4", {"temperatures": 4})]
    kinds += [(Design("both", 400, 5, **how), "paired", {}) for how in BALANCED]
    kinds += [(Design("both", 200, 2, 1), "paired", {}), (Design("both", 100, 20), "paired", {})]
    copier = replace(plain, copying=0.8)
    kinds += [(copier, "15% lost at random", {"lose": lambda _: 0.15})]
    return [
        *kinds,
        (copier, "15% of first-k lost", {"lose": lambda c: 0.15 * scores(c)["first_k"]}),
    ]


def contrast_rows(cells):
    for design, name, how in comparisons():
        yield design, {"contrast": name} | compared(design, design, cells, **how)[0]


def difference_rows(cells):
    for design, name, how in comparisons():
        rival = replace(design, chooser="objects", copying=design.copying / 2)
        alarms, held = compared(design, rival, cells, **how)
        found = {f"finds {measure}": share for measure, share in alarms.items()}
        yield design, {"contrast": name} | found | held


def exact_rows(cells):
    """Exact primacy, whose value for each list is a draw from a beta distribution."""
    rng = stream(0, ["exact"])
    for trials, shape in itertools.product((12, 50), ((8, 4), (2, 18))):
        values = rng.beta(*shape, size=(cells, trials))
        rows = {"cell": np.arange(cells).repeat(trials), "value": values.ravel()}
        table = pl.DataFrame(rows).with_row_index("unit").lazy()
        found = estimate(table, ["cell"], {"exact": pl.col("value")})
        held = covered(found, shape[0] / sum(shape), "exact_").mean()
        yield f"beta{shape} | random | | {trials}", {"coverage": held}


def power_rows(cells):
    """Two choosers whose first-k rates lie around one half, as far apart as `plan` promises."""
    for trials in (30, 100, 1000):
        gap = detectable_difference(trials)
        # A fair chooser takes the first 3 of 5 one time in ten.
        low, high = (
            Design("fair", trials, 5, copying=(0.4 + half) / 0.9) for half in (-gap / 2, gap / 2)
        )
        yield low, {"gap": gap, "found": compared(low, high, cells, paired=False)[0]["first_k"]}


def choice_rows(cells):
    designs = [
        Design("both", 300, 10),
        Design("both", 300, 5),
        Design("both", 400, 5, **BALANCED[1]),
    ]
    designs += [Design("biased-judge", 400, 4, 1, rotate=True, label=1)]
    designs += [Design("both", 500, n, copying=share) for n in (5, 10) for share in (0.1, 0.6)]
    designs += [
        Design("objects", 1000, 5, 1, copying=0.6),
        Design("both", 400, 10, copying=0.6, **BALANCED[2]),
    ]
    return ((design, recovery(design, cells)) for design in designs)


def shown(value):
    return value if isinstance(value, str) else "" if value is None else f"{value:.1%}"


def main():
    tables = {
        "tests": test_rows,
        "pooled": pooled_rows,
        "intervals": interval_rows,
        "limits": limit_rows,
        "circular": circular_rows,
        "contrasts": contrast_rows,
        "differences": difference_rows,
        "exact": exact_rows,
        "power": power_rows,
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
