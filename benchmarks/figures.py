"""The CPU time, words and figures of the report of a simulated grid of 96 cells.

python benchmarks/figures.py [--against CHECKOUT] [--trials 100 1000]

The grid is 2 models, 2 methods, letters and numbers, 3 lengths and 4 temperatures, in the first
format of folder, which every version reads. The words include tables and what is folded away.
"""

import argparse
import html
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from analysis_scale import build

HERE = Path(__file__).parents[1]


def cpu(checkout, *arguments):
    """The CPU seconds of one command, its imports included."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-P", "-m", "listbias", *arguments]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    subprocess.run(command, check=True, capture_output=True, env=environment)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def words(page):
    text = re.sub(r"<head>.*?</head>|<[^>]*(>|$)", " ", page, flags=re.DOTALL)
    return len(html.unescape(text).split())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="a checkout of another version")
    parser.add_argument("--trials", type=int, nargs="+", default=[100, 1000], help="in a cell")
    args = parser.parse_args()
    versions = {"this": HERE} | ({"other": args.against} if args.against else {})
    print("| trials a cell | version | CPU s | ratio | words first | words | figures | MB |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for trials in args.trials:
            build(run := Path(scratch, str(trials)), trials, lengths=(5, 15, 26))
            seconds = {
                name: cpu(checkout, "report", run, "--out", run / name)
                for name, checkout in versions.items()
            }
            for name in versions:
                page = (run / name / "report.html").read_text(encoding="utf-8")
                ratio = seconds[name] / seconds.get("other", seconds[name])
                print(
                    f"| {trials:,} | {name} | {seconds[name]:.1f} | {ratio:.2f}"
                    f" | {words(page.partition('<img')[0]):,} | {words(page):,}"
                    f" | {page.count('<img')} | {len(page) / 1e6:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
