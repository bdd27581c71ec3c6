"""In the ablation's `rail-shuffled-schema` arm, which copy of the list does the model follow?"""

import json
import re
from pathlib import Path

import polars as pl

run = Path(__file__).with_name("ablation")
trials = pl.read_parquet(run / "trials.parquet").filter(method="rail-shuffled-schema")
rows = trials.join(pl.read_parquet(run / "calls.parquet"), on="trial_id")
request = rail = 0
for items, picks, sent in rows.select("items", "picks", "request").iter_rows():
    cases = re.findall(r'<case name="(\w+)"', json.loads(sent)["messages"][-1]["content"])
    request += picks == items[:3]
    rail += picks == cases[:3]
print(f"Of {rows.height} replies, {request} are the request's first three, and {rail} the rail's.")
