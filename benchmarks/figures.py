"""CPU time of the paper-sized report and of one figure from it, and the size of a 36-cell report.

python benchmarks/figures.py [--against OTHER_PYTHON]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from analysis_scale import build

ONE = ["--where", "model=sim/a", "--where", "method=direct", "--where", "pool=letters"]


def cpu(python, *arguments):
    """The CPU seconds of one command, its imports included."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [python, "-P", "-m", "listbias", *arguments]  # -P: not the listbias in this folder
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", help="a Python with another version of listbias installed")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        build(run := Path(scratch, "paper"), 1000)
        report = cpu(sys.executable, "report", run, "--out", Path(scratch, "report"))
        print(f"report of 160 cells: {report:.1f} CPU seconds")
        if args.against:
            other = cpu(args.against, "report", run, "--out", Path(scratch, "other"))
            print(f"the other version's: {other:.1f}, so this takes {report / other:.2f} of it")
        for kind in "rates", "positions":
            one = cpu(sys.executable, "figure", run, kind, *ONE, "--out", Path(scratch, "a.pdf"))
            print(f"figure of {kind}, 20 cells: {one:.1f}, or {one / report:.2f} of the report")

        trials = pl.read_parquet(run / "trials.parquet")
        some = pl.col("length").is_in([5, 15, 26]) & (pl.col("temperature") < 1.5)
        trials.filter(some, pool="letters").write_parquet(run / "trials.parquet")
        cpu(sys.executable, "report", run)
        print(f"report of 36 cells: {(run / 'report.html').stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
