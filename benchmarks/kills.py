"""kill -9 at 20 random moments: what is lost, and what is asked for twice."""

import json
import random
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import polars as pl
from loopback import listbias_run

from listbias.harness.mock.conditions import Conditions
from listbias.harness.mock.server import Server
from listbias.harness.mock.simulated import SimulatedBackend

KILLS, TRIALS, IN_FLIGHT = 20, 2000, 16


class Counting(SimulatedBackend):
    asked: Counter[str] = Counter()  # noqa: RUF012

    def answer(self, api, body, key):
        self.asked[key] += 1
        return super().answer(api, body, key)


def saved(run: Path) -> set[str]:
    table, journal = run / "calls.parquet", run / "calls.jsonl"
    rows = pl.read_parquet(table).to_dicts() if table.exists() else []
    lines = journal.read_text().splitlines(keepends=True) if journal.exists() else []
    rows += [json.loads(line) for line in lines if line.endswith("}\n")]
    return {f"{row['trial_id']}-{row['step']}" for row in rows}


def main() -> None:
    rng, model = random.Random(0), Counting("fair")
    with Server(model, Conditions(latency=0.1)) as server, tempfile.TemporaryDirectory() as scratch:
        file, run = Path(scratch, "e.toml"), Path(scratch, "run")
        file.write_text(
            f'trials = {TRIALS}\nlengths = [5]\nmethods = ["plain+self-review"]\n'
            f'[[models]]\nid = "openai/m"\nbase_url = "{server.url}/v1"\nconcurrency = {IN_FLIGHT}'
        )
        when_saved: dict[str, int] = {}
        start_up, midway = 0.0, 0
        for _ in range(KILLS):
            start, before = time.monotonic(), model.asked.total()
            with subprocess.Popen(listbias_run(file, run), stderr=subprocess.DEVNULL) as process:
                while not start_up and process.poll() is None:
                    time.sleep(0.01)
                    start_up = (time.monotonic() - start) * (model.asked.total() > before)
                # From the folding of the last journal to well into the calls.
                time.sleep(max(start + rng.uniform(0.5, 1.6) * start_up - time.monotonic(), 0))
                process.kill()
            time.sleep(0.1)
            midway += model.asked.total() > before
            when_saved = {key: model.asked[key] for key in saved(run)} | when_saved
        subprocess.run(listbias_run(file, run), check=True, capture_output=True)
        trials = pl.read_parquet(run / "trials.parquet")
    print(f"kills: {KILLS}, {midway} of them with calls under way")
    print(f"trials: {trials.height} rows, {trials['trial_id'].n_unique()} distinct, of {TRIALS}")
    print(f"calls repeated: {model.asked.total() - 2 * TRIALS}, with {IN_FLIGHT} in flight a kill")
    print(f"saved calls asked again: {sum(model.asked[k] > n for k, n in when_saved.items())}")


if __name__ == "__main__":
    main()
