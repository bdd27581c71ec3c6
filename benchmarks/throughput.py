"""Calls a second against one loopback endpoint: 50 ms latency, 256 in flight.

listbias is timed as a whole process, from start-up to its Parquet files. The others are timed
over their loop alone, which favours them.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from loopback import endpoint, listbias_run, measured

TRIALS = 20_000
RIVALS = {
    "bare aiohttp": 20_000,
    "sdk post aiohttp": 6000,
    "sdk create aiohttp": 4000,
    "sdk create httpx": 1500,
    "sdk create httpx2": 1500,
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--inspect-python", default=sys.executable, help="a Python that has inspect-ai and openai"
    )
    args = parser.parse_args()
    with endpoint(0.05) as root:
        url = f"{root}/v1"
        rates = {f"listbias {m}": ours(url, m) for m in ("plain", "two-step", "direct")}
        for name, calls in RIVALS.items():
            python = args.inspect_python if name.startswith("inspect") else sys.executable
            command = [python, str(Path(__file__).with_name("rivals.py")), name, url, str(calls)]
            rates[name] = calls / float(subprocess.check_output(command).split()[-1])
    print("| client | calls a second | listbias `plain` is |\n|---|---|---|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.0f} | {rates['listbias plain'] / rate:.2f} times that |")


if __name__ == "__main__":
    main()
