"""Peak memory of the paper's full grid against loopback, and of a tenth of it."""

import tempfile
from pathlib import Path

from loopback import endpoint, listbias_run, measured

GRID = """
trials = {trials}
lengths = [5, 10, 15, 20, 26]
pools = ["letters", "numbers"]
temperatures = ["default", 0, 0.5, 1]
models = [{{id = "openai/m", base_url = "{url}/v1"}}, {{id = "anthropic/m", base_url = "{url}"}}]
"""

if __name__ == "__main__":
    print("| trials | seconds | peak MB |\n|---|---|---|")
    for trials in (100, 1000):
        with endpoint(0.05) as url, tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch, "e.toml")).write_text(GRID.format(trials=trials, url=url))
            seconds, peak = measured(listbias_run(file, Path(scratch, "run")))
        print(f"| {160 * trials:,} | {seconds:.0f} | {peak:.0f} |", flush=True)
