"""What the report quotes from a run folder: its state, its prompts and its failed replies."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from listbias.analysis.figures.naming import ARM, KEYS, NAMED, SYMBOLS, describe, telling
from listbias.records import AXES, Axis
from listbias.runs import folder

_MOST = 30  # examples of each sort from a run
_SHOWN = [*KEYS, "trial_id", "outcome", "items", "picks", "error", "simulated"]


@dataclass(frozen=True)
class QuotedCall:
    messages: list[tuple[str, str]]  # role and text
    settings: str  # the rest of the request, as JSON
    reply: str | None
    finish_reason: str | None


@dataclass(frozen=True)
class QuotedTrial:
    cell: str
    trial: dict[str, Any]
    calls: list[QuotedCall]


@dataclass(frozen=True)
class Evidence:
    manifest: dict[str, Any]
    answered: int
    order: dict[str, list[str]]  # the levels of each named axis, in the experiment's order
    served: list[tuple[str, str]]  # each label, and a model id that its endpoint returned
    prompts: list[QuotedTrial]  # one for each model and method
    failures: list[QuotedTrial]  # one for each model, method and outcome, the commonest first


def gather(run: Path) -> Evidence:
    """Read a few rows, lazily: a recording can be far larger than memory."""
    manifest, trials, calls = (
        folder.read_manifest(run),
        folder.scan_trials(run),
        folder.scan_calls(run),
    )
    kinds = (
        trials.with_row_index("row")
        .group_by(*NAMED, "outcome")
        .agg(pl.col("row").min(), pl.len())
        .sort("row")
        .collect()
    )
    answered = kinds.filter(pl.col("outcome") != "error")
    prompts = answered.sort(pl.col("outcome") != "ok", "row").unique(ARM, keep="first")
    failed = kinds.filter(pl.col("outcome") != "ok").group_by(*ARM, "outcome")
    failures = failed.agg(pl.col("row").min(), pl.col("len").sum()).sort(
        -pl.col("len").cast(int), "row"
    )
    wanted = [rows["row"].to_list()[:_MOST] for rows in (prompts.sort("row"), failures)]
    chosen = trials.with_row_index("row").filter(pl.col("row").is_in(wanted[0] + wanted[1]))
    rows = {
        row["row"]: row for row in chosen.select("row", *_SHOWN).collect().iter_rows(named=True)
    }
    recorded = calls.filter(pl.col("trial_id").is_in([row["trial_id"] for row in rows.values()]))
    try:
        steps = recorded.select("trial_id", "step", "request", "text", "finish_reason").collect()
    except (OSError, pl.exceptions.PolarsError) as error:
        raise folder.damaged(run / "calls.parquet", str(error).splitlines()[0]) from None

    def quote(row: dict[str, Any]) -> QuotedTrial:
        own = steps.filter(trial_id=row["trial_id"]).sort("step").drop("trial_id", "step")
        return QuotedTrial(
            describe(row, telling(kinds) + list(SYMBOLS)),
            row,
            [_call(*step) for step in own.iter_rows()],
        )

    asked, wrong = ([quote(rows[row]) for row in some] for some in wanted)
    served = calls.select("model", "returned_model").drop_nulls().unique().sort(pl.all()).collect()
    return Evidence(
        manifest,
        int(answered["len"].sum()),
        {a.name: [*_declared(manifest, a), *kinds[a.name]] for a in AXES if a.name in NAMED},
        served.rows(),
        [one for one in asked if one.calls],
        wrong,
    )


def _declared(manifest: dict[str, Any], axis: Axis) -> list[str]:
    entries = (manifest["experiment"] or {}).get(axis.key, [])
    return [
        entry if isinstance(entry, str) else entry.get("label") or entry.get("id") or entry["name"]
        for entry in entries
    ]


def _call(request: str, reply: str | None, finish_reason: str | None) -> QuotedCall:
    body = json.loads(request)
    messages = [(turn["role"], _text(turn.get("content"))) for turn in body.pop("messages", [])]
    if system := body.pop("system", None):
        messages.insert(0, ("system", _text(system)))
    return QuotedCall(messages, json.dumps(body, ensure_ascii=False), reply, finish_reason)


def _text(content: object) -> str:
    return (
        content if isinstance(content, str) else json.dumps(content, ensure_ascii=False, indent=2)
    )
