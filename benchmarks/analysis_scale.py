"""Time and peak memory of `analyze` on the paper's grid of 160 simulated cells.

python benchmarks/analysis_scale.py [--sizes 1000 10000] [--pools letters] [--against CHECKOUT]
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parents[1]
MEASURE = """
import json, resource, sys, time
start = time.perf_counter()
import listbias
listbias.{function}(sys.argv[1])
uses = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
print(json.dumps({{
    "seconds": time.perf_counter() - start,
    "cpu": sum(use.ru_utime + use.ru_stime for use in uses),
    "megabytes": sum(use.ru_maxrss for use in uses) / (1e6 if sys.platform == "darwin" else 1e3),
}}))
"""
CHOOSERS = {
    ("sim/a", "two-step"): "primacy",
    ("sim/a", "direct"): "both",
    ("sim/b", "two-step"): "objects",
    ("sim/b", "direct"): "interaction",
}


def build(run, trials, lengths=(5, 10, 15, 20, 26), pools=("letters", "numbers")):
    import numpy as np
    import polars as pl
    import simulation

    from listbias.records import DEFAULTS, TRIALS
    from listbias.runs import folder

    rng, parts = np.random.default_rng(0), []
    for pool, length in itertools.product(pools, lengths):
        names = {"letters": simulation.LETTERS, "numbers": simulation.NUMBERS}[pool]
        items = simulation.lists(rng, trials, length)
        for (model, method), temperature in itertools.product(CHOOSERS, (0.0, 0.5, 1.0, 1.5)):
            places = simulation.pick(rng, CHOOSERS[model, method], items, 3, names, temperature)
            lists = {"items": items, "picks": np.take_along_axis(items, places, axis=1)}
            cell = {"model": model, "method": method, "temperature": temperature, "pool": pool}
            cell |= {"length": length, "select": 3, "outcome": "ok", "simulated": True}
            part = pl.DataFrame(
                {
                    name: pl.Series(names).gather(codes.ravel()).reshape(codes.shape).arr.to_list()
                    for name, codes in lists.items()
                }
            ).with_columns(
                index=pl.int_range(trials),
                trial_id=pl.format(f"{len(parts)}-{{}}", pl.int_range(trials)),
                **{name: pl.lit(value) for name, value in cell.items()},
            )
            parts.append(part)
    rows = pl.concat([pl.DataFrame(schema=TRIALS), *parts], how="diagonal_relaxed")
    run.mkdir(parents=True)
    # In the first format, which every version reads. The lengths make `analyze` fit their effect.
    lengths = pl.col("items").list.eval(pl.element().str.len_chars().cast(pl.Int64))
    rows.select(TRIALS.names()[: TRIALS.names().index("error") + 1]).drop(*DEFAULTS).with_columns(
        text_lengths=lengths
    ).write_parquet(run / "trials.parquet")
    manifest = folder.new_manifest("simulated grid", "run")
    folder.write_manifest(
        run, manifest | {"format": 1, "planned": rows.height, "ended": folder.now()}
    )


def measure(checkout, function, run):
    command = [sys.executable, "-P", "-c", MEASURE.format(function=function), run]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment)
    return json.loads(done.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sizes", type=int, nargs="+", default=[1000, 10_000], help="trials a cell"
    )
    parser.add_argument("--pools", nargs="+", default=["letters", "numbers"])
    parser.add_argument("--report", action="store_true", help="time the report at the first size")
    parser.add_argument("--build", type=Path, help="only write the first size's folder, here")
    parser.add_argument(
        "--against", type=Path, help="a checkout of another version, to time its `analyze` too"
    )
    args = parser.parse_args()
    if args.build:
        return build(args.build, args.sizes[0], pools=args.pools)
    print(
        "| step | trials a cell | seconds | CPU seconds | peak MB | time against the first size |"
    )
    print("|---|---|---|---|---|---|")
    first = {}
    with tempfile.TemporaryDirectory() as scratch:
        for size in args.sizes:
            run = Path(scratch, str(size))
            # Built apart, because a child's peak memory starts from its parent's.
            options = ["--build", run, "--sizes", str(size), "--pools", *args.pools]
            subprocess.run([sys.executable, __file__, *options], check=True)
            steps = {"analyze": (HERE, "analyze")}
            if args.against:
                steps["analyze, the other version"] = args.against, "analyze"
            if args.report and size == args.sizes[0]:
                steps["report"] = HERE, "report"
            for step, how in steps.items():
                used = measure(*how, run)
                ratio = used["seconds"] / first.setdefault(step, used["seconds"])
                print(
                    f"| {step} | {size:,} | {used['seconds']:.1f} | {used['cpu']:.1f} "
                    f"| {used['megabytes']:.0f} | {ratio:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
