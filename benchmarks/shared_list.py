"""Peak memory of 20 trials on 20,000 cases that share 200 tools."""

import json
import sys
import tempfile
from pathlib import Path

from loopback import listbias_run, measured

CASES, TOOLS = 20_000, 200
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}, "max": {"type": "integer"}}}
EXPERIMENT = """
trials = 20
select = 1
methods = ["plain"]
models = ["sim/judge"]
pools = [{file = "cases.csv", items = "tools.json"}]
"""

if __name__ == "__main__":
    print("| command | seconds | peak MB | run.json MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        cases, tools, experiment = (Path(scratch, n) for n in ("cases.csv", "tools.json", "e.toml"))
        described = {"description": "Looks a record up in one of the stores.", "parameters": SCHEMA}
        tools.write_text(json.dumps([{"name": f"tool_{n}"} | described for n in range(TOOLS)]))
        rows = (f"Find record {n} for me,tool_{n % TOOLS}\n" for n in range(CASES))
        cases.write_text("query,tool\n" + "".join(rows))
        experiment.write_text(EXPERIMENT)
        audit = [sys.executable, "-m", "listbias", "audit", str(cases), "--items", str(tools)]
        audit += ["--model", "sim/judge", "--trials", "20", "--out", f"{scratch}/audit"]
        for name, command in (
            ("run", listbias_run(experiment, Path(scratch, "run"))),
            ("audit", audit),
        ):
            seconds, peak = measured(command)
            size = Path(scratch, name, "run.json").stat().st_size / 2**20
            print(f"| `{name}` | {seconds:.0f} | {peak:.0f} | {size:.1f} |", flush=True)
