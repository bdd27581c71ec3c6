"""False alarms, sensitivity and coverage of the statistics, on the simulated choosers.

python benchmarks/calibration.py [--cells 1000] [--only TABLE]
"""

import argparse
import itertools
import time
from dataclasses import replace

import numpy as np
import polars as pl
from attributes import accusation_rows, recovery_rows
from error_rates import (
    alarms,
    circular,
    compared,
    coverage,
    covered,
    limits,
    pooled_alarms,
    recovery,
    scores,
)
from simulation import Design
from threadpoolctl import threadpool_limits

from listbias.analysis.intervals import estimate
from listbias.analysis.power import detectable_difference
from listbias.analysis.stats.cells import seeded_rng

BALANCED = [
    {"rotate": True},
    {"rotate": True, "repeats": 2, "identical": True},
    {"repeats": 4, "identical": True},
]


def test_rows(cells):
    sizes = (100, 5), (100, 26), (1000, 5)
    designs = [Design("fair", trials, length, label=0) for trials, length in sizes]
    designs += [Design(name, 100, 10) for name in ("primacy", "objects", "interaction")]
    designs += [Design(name, 200, 5, **BALANCED[1]) for name in ("fair", "primacy", "objects")]
    designs += [Design("fair", 200, 5, **BALANCED[2])]
    designs += [Design("objects", 200, 5, temperature=0, rotate=True, repeats=2)]
    designs += [Design("biased-judge", 200, 4, 1, rotate=True, label=0)]
    designs += [Design("judge", 200, 4, 1, rotate=True, label=2)]
    designs += [Design("fair", 200, 5, select, pinned=True) for select in (1, 3)]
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
    rng = seeded_rng(0, ["exact"])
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
        "attributes": recovery_rows,
        "confounded": accusation_rows,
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
