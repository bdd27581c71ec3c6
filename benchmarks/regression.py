"""The runner's trials for each CPU second, against another installed release of listbias.

Usage: python benchmarks/regression.py OTHER_PYTHON. The two take turns against one endpoint.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from loopback import endpoint, listbias_run

TRIALS, ROUNDS = 6000, 5


def rate(python: str, url: str, method: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "e.toml")).write_text(
            f'trials = {TRIALS // 5}\nlengths = [5, 10, 15, 20, 26]\nmethods = ["{method}"]\n'
            f'models = [{{id = "openai/m", base_url = "{url}/v1"}}]'
        )
        command = [python, *listbias_run(file, Path(scratch, "run"))[1:]]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)
    return TRIALS / (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def main() -> None:
    with endpoint(0.05) as url:
        for method in ("plain", "two-step"):
            ratios = [
                rate(sys.executable, url, method) / rate(sys.argv[1], url, method)
                for _ in range(ROUNDS)
            ]
            print(f"{method}: {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
