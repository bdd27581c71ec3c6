"""The runner's trials for each CPU second, against another installed release of listbias.

Usage: python benchmarks/regression.py OTHER_PYTHON. The two run at once against one endpoint, so
that a drift in the machine's speed meets both alike.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from loopback import endpoint, listbias_run

TRIALS, ROUNDS = 6000, 7


def cpu_seconds(url: str, method: str, python: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "e.toml")).write_text(
            f'trials = {TRIALS // 5}\nlengths = [5, 10, 15, 20, 26]\nmethods = ["{method}"]\n'
            f'models = [{{id = "openai/m", base_url = "{url}/v1"}}]'
        )
        command = [python, *listbias_run(file, Path(scratch, "run"))[1:]]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=scratch, **quiet) as process:
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    with endpoint(0.05) as url, ThreadPoolExecutor(2) as both:
        for method in ("plain", "two-step"):
            timed, pythons = partial(cpu_seconds, url, method), [sys.executable, sys.argv[1]]
            rounds = [list(both.map(timed, pythons)) for _ in range(ROUNDS)]
            ratios = [other / own for own, other in rounds]
            print(f"{method}: {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
