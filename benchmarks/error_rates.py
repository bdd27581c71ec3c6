"""How often each statistic is right, over many simulated cells of one design."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from simulation import LETTERS, lists

from listbias.analysis import accuracy
from listbias.analysis.intervals import estimate
from listbias.analysis.stats import choice, claim_tests
from listbias.analysis.stats.bootstrap import pick_rates
from listbias.analysis.stats.cells import seeded_rng
from listbias.analysis.stats.contrast_scores import Rate, Side
from listbias.analysis.stats.contrasts import contrasts
from listbias.analysis.stats.order_checks import randomised_p
from listbias.analysis.stats.pairs import picked_together
from listbias.harness.providers.choosers import CHOOSERS
from listbias.records import CELL, DEFAULTS, TRIALS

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
CLAIMS = ["primacy", "first_k", "position", "mean_position", "object", "label", "interaction"]
COMPARED = ["first_k", "mean_position", "position_tv", "position_distance"]


def means(found, names=None):
    return {name: np.mean(found[name]) if len(found[name]) else None for name in names or found}


def alarms(design, cells):
    """The share of cells in which each test gives p <= 0.05."""
    rng, raised = seeded_rng(0, [repr(design)]), defaultdict(list)
    for _ in range(cells):
        cell = design.cell(rng)
        found = claim_tests.in_cell(cell, lambda _: rng, DRAWS)[0]
        found["randomised_p"] = randomised_p(cell, rng)
        for test in TESTS:
            if found.get(f"{test}_p") is not None:
                raised[test].append(found[f"{test}_p"] <= 0.05)
    return means(raised, TESTS)


def pooled_alarms(design, cells):
    """The same for the claims pooled over three lengths. Repeats stand for the temperatures."""
    rng, raised = seeded_rng(0, [repr(design)]), defaultdict(list)
    for _ in range(cells):
        strata = [replace(design, length=design.length + more).cell(rng) for more in (0, 3, 6)]
        for row in claim_tests.pooled(strata, lambda _: rng, DRAWS):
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
    rng, length = seeded_rng(0, [repr(design)]), design.length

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
            codes, table = pick_rates(cell, entries, rng, REPLICATES)
            held[kind].extend(covered(table, truth[kind][codes]))
    true = scores(whole)
    rates = estimate(pl.concat(hits).lazy(), ["cell"], {name: pl.col(name) for name in true})
    return means(
        {name: covered(rates, hit.mean(), f"{name}_") for name, hit in true.items()} | held
    )


def limits(design, cells):
    """How often the mean position's interval, and the limits of each size, are right."""
    rng, held = seeded_rng(0, [repr(design)]), defaultdict(list)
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
        found = claim_tests.in_cell(design.cell(rng), lambda _: rng, 19)[0]
        held["mean_position"].append(covered(found, depth, "mean_position_"))
        for name, true in truth.items():
            held[name].append(covered(found, true, f"{name}_"))
    return means(held)


def circular(design, cells):
    """The coverage of circular accuracy, for a judge asked each case in all its rotations."""
    rng, parts = seeded_rng(0, [repr(design)]), []
    for at in range(cells):
        cell = design.cell(rng)
        right = cell.items[cell.correct]
        lists = {"items": cell.items, "picks": cell.picks, "case": cell.units, "correct": right}
        lists["correct_items"] = right[:, None]
        parts.append(pl.DataFrame(lists).with_columns(model=at, outcome=pl.lit("ok"), extra=False))
    rows = pl.concat(parts)
    rows = rows.cast({name: TRIALS[name] for name in rows.columns})
    found = accuracy.circular(pl.concat([TRIALS.to_frame(), rows], how="diagonal").lazy(), CELL)
    whole = replace(design, trials=400_000, repeats=1).cell(rng)
    truth = (
        (whole.places[:, 0] == whole.correct.argmax(axis=1))
        .reshape(-1, design.length)
        .all(axis=1)
        .mean()
    )
    return {"truth": truth, "coverage": covered(found, truth, "circular_accuracy_").mean()}


@cache
def measures(design):
    """The true first-k rate, mean position and position TV."""
    whole = population(design, seeded_rng(0, [repr(design)]))
    depth, tv = whole.places.mean() / (whole.length - 1), distance(whole.places, 1 / whole.length)
    return np.array([scores(whole)["first_k"].mean(), depth, tv])


def side(cell, shift, lost):
    """`lost` marks the unusable replies. `shift` keeps the lists apart from another side's."""
    hits, rates = 1.0 * (scores(cell)["first_k"] & ~lost)[:, None], [Rate("first_k", 0, True)]
    return Side.of(cell, np.arange(len(hits)) + shift, cell.units + shift, rates, hits, ~lost)


def compared(design, rival, cells, temperatures=1, paired=True, lose=None):
    """Each measure between two methods, pooled over `temperatures` cells that share their lists.

    Those cells also share their answers, the worst case for a pooled contrast. `lose` gives each
    of the rival's trials its chance of being unusable.
    """
    rng, found = seeded_rng(0, [repr(design), repr(rival), temperatures, paired]), {}
    for at in range(cells):
        blocks = design.trials // (design.repeats * (design.length if design.rotate else 1))
        base = lists(rng, blocks, design.length) if paired else None
        for method, plan in enumerate((design, rival)):
            cell = plan.cell(rng, base)
            lost = rng.random(len(cell.items)) < (lose(cell) if lose and method else 0)
            arm = side(cell, 0 if paired else method * design.trials, lost)
            for temperature in range(temperatures):
                key = {"model": str(at), "method": f"{at} {method}", "temperature": temperature}
                found[tuple(map((DEFAULTS | key).get, CELL))] = arm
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
    rng, chooser = seeded_rng(0, [repr(design)]), CHOOSERS[design.chooser]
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
            p = picked_together(cell, fit, rng)["p"]
            held["pair alarms"].extend(p <= 0.05)
            held["any pair, adjusted"].append(p.min() * len(p) <= 0.05)
    bias = max(abs(np.mean(values)) for values in errors.values())
    terms = "position", "object", "correct", "label", "copying", "pair alarms", "any pair, adjusted"
    return means(held, terms) | {"largest bias": f"{bias:.2f}"}
