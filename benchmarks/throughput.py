"""Calls a second against one loopback endpoint: 50 ms latency, 256 in flight.

listbias is timed as a whole process, from start-up to its Parquet files. The others are timed
over their loop alone, which favours them. The clients take turns, since a machine's speed drifts.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from loopback import endpoint, listbias_run, measured

TRIALS = 20_000
RIVALS = {
    "sdk create aiohttp": 10_000,
    "sdk create httpx2": 3000,
    "sdk create httpx": 1500,
    "sdk post aiohttp": 10_000,
    "bare aiohttp": 20_000,
    "inspect 64": 500,
    "inspect 256": 500,
}


def ours(url: str, method: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "e.toml")).write_text(
            f'trials = {TRIALS // 5}\nlengths = [5, 10, 15, 20, 26]\nmethods = ["{method}"]\n'
            f'models = [{{id = "openai/m", base_url = "{url}", concurrency = 256}}]'
        )
        seconds, _ = measured(listbias_run(file, Path(scratch, "run")))
    return TRIALS * (2 if method == "two-step" else 1) / seconds


def one_round(url: str, inspect_python: str) -> dict[str, float]:
    rates = {f"listbias {m}": ours(url, m) for m in ("two-step", "direct", "plain")}
    for name, calls in RIVALS.items():
        python = inspect_python if name.startswith("inspect") else sys.executable
        command = [python, str(Path(__file__).with_name("rivals.py")), name, url, str(calls)]
        rates[name] = calls / float(subprocess.check_output(command).split()[-1])
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--inspect-python", default=sys.executable, help="a Python that has inspect-ai and openai"
    )
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with endpoint(0.05) as root:
        rounds = [one_round(f"{root}/v1", args.inspect_python) for _ in range(args.rounds)]
    print("| client | calls a second | `plain` against it | range |\n|---|---|---|---|")
    for name in rounds[0]:
        rate = median(rates[name] for rates in rounds)
        ratios = [rates["listbias plain"] / rates[name] for rates in rounds]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"| {name} | {rate:,.0f} | {median(ratios):.2f} | {spread} |")


if __name__ == "__main__":
    main()
