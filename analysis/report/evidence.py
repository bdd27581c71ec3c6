"""What the report quotes from a run folder: its state, its prompts and its failed replies."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl

from listbias.analysis.loading import Source
from listbias.analysis.wording import ARM, KEYS, NAMED, SYMBOLS, describe, keys_worth_naming
from listbias.runs import folder

_MAX_EXAMPLES = 30  # examples of each sort from a run
_MAX_UNREADABLE = 8
_CALL_COLUMNS = ["trial_id", "step", "request", "text"]
_TRIAL_COLUMNS = [
    *KEYS,
    "trial_id",
    "outcome",
    "items",
    "picks",
    "error",
    "simulated",
    "unreadable_reason",
]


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
    served: list[tuple[str, str]]  # each label, and a model id that its endpoint returned
    prompts: list[QuotedTrial]  # one for each model and method
    failures: list[QuotedTrial]  # one for each model, method and outcome, the commonest first
    unreadable: list[QuotedTrial]  # a few, from as many models and methods as there are


def gather(source: Source) -> Evidence:
    """Collect what the report quotes of one run.

    It reads only a few rows, since a recording can be far larger than memory.
    """
    run, relabelled = source.folder, pl.col("model").replace(source.labels)
    trials = folder.scan_trials(run).with_columns(relabelled)
    calls = folder.scan_calls(run).with_columns(relabelled)
    kinds = (
        trials.with_row_index("row")
        .group_by(*NAMED, "outcome")
        .agg(pl.col("row").min(), pl.len())
        .sort("row")
        .collect()
    )
    answered = kinds.filter(pl.col("outcome") != "error")
    prompts = answered.sort(pl.col("outcome") != "ok", "row").unique(ARM, keep="first")
    failed = kinds.filter(~pl.col("outcome").is_in(["ok", "unreadable"])).group_by(*ARM, "outcome")
    failures = failed.agg(pl.col("row").min(), pl.col("len").sum()).sort(
        -pl.col("len").cast(int), "row"
    )
    unread = trials.with_row_index("row").filter(outcome="unreadable").select("row", *ARM).collect()
    rank_in_arm = pl.int_range(pl.len()).shuffle(seed=0).over(ARM)
    unread = unread.sort(rank_in_arm, "row").head(_MAX_UNREADABLE)
    wanted = [
        rows["row"].to_list()[:_MAX_EXAMPLES] for rows in (prompts.sort("row"), failures, unread)
    ]
    chosen = trials.with_row_index("row").filter(pl.col("row").is_in([*chain(*wanted)]))
    rows = {
        row["row"]: row
        for row in chosen.select("row", *_TRIAL_COLUMNS).collect().iter_rows(named=True)
    }
    recorded = calls.filter(pl.col("trial_id").is_in([row["trial_id"] for row in rows.values()]))
    with folder.reading(run / "calls.parquet"):
        steps = recorded.select("trial_id", "step", "request", "text", "finish_reason").collect()

    def quote(row: dict[str, Any]) -> QuotedTrial:
        trial_calls = steps.filter(trial_id=row["trial_id"]).sort("step").drop("trial_id", "step")
        return QuotedTrial(
            describe(row, keys_worth_naming(kinds) + list(SYMBOLS)),
            row,
            [_quote_call(*step) for step in trial_calls.iter_rows()],
        )

    quoted_prompts, quoted_failures, unreadable = (
        [quote(rows[row]) for row in row_numbers] for row_numbers in wanted
    )
    served = calls.select("model", "returned_model").drop_nulls().unique().sort(pl.all()).collect()
    return Evidence(
        source.manifest,
        int(answered["len"].sum()),
        served.rows(),
        [quoted for quoted in quoted_prompts if quoted.calls],
        quoted_failures,
        unreadable,
    )


def with_calls(trials: pl.DataFrame, sources: Sequence[Source]) -> pl.DataFrame:
    """`trials` with what the user's side said in each call, and what came back.

    Two runs may hold different calls of one trial, so each is read from the trial's `source`.
    """
    parts = []
    for source in sources:
        with folder.reading(source.folder / "calls.parquet"):
            wanted = trials.lazy().filter(source=source.rank)
            source_calls = folder.scan_calls(source.folder).join(wanted, "trial_id", how="semi")
            parts.append(
                source_calls.select(_CALL_COLUMNS).with_columns(source=source.rank).collect()
            )
    calls = pl.concat(parts).sort("step")
    sent = pl.DataFrame(
        [_prompt_and_lengths(request) for request in calls["request"]],
        {"prompt": pl.String, "prompt_length": pl.Int64, "system_length": pl.Int64},
        orient="row",
    )
    by_trial = (
        calls.hstack(sent)
        .group_by("source", "trial_id")
        .agg(
            pl.col("prompt").first(),
            reply=pl.col("text").first(),
            prompts="prompt",
            replies="text",
            prompt_lengths="prompt_length",
            system_lengths="system_length",
        )
    )
    return trials.join(by_trial, ["source", "trial_id"], how="left", maintain_order="left")


def _prompt_and_lengths(request: str) -> tuple[str, int, int]:
    """The last user message, the characters of all the messages, and those of the system prompt."""
    messages = _quote_call(request, None, None).messages
    return (
        next((text for role, text in reversed(messages) if role == "user"), ""),
        sum(len(text) for _, text in messages),
        sum(len(text) for role, text in messages if role in ("system", "developer")),
    )


def _quote_call(request: str, reply: str | None, finish_reason: str | None) -> QuotedCall:
    body = json.loads(request)
    turns = body.pop("messages", None) or body.pop("input", [])  # the latter in the Responses API
    turns = [{"role": "user", "content": turns}] if isinstance(turns, str) else turns
    messages = [(turn.get("role", "user"), _content_text(turn.get("content"))) for turn in turns]
    if system := body.pop("system", None) or body.pop("instructions", None):
        messages.insert(0, ("system", _content_text(system)))
    return QuotedCall(messages, json.dumps(body, ensure_ascii=False), reply, finish_reason)


def _content_text(content: object) -> str:
    return (
        content if isinstance(content, str) else json.dumps(content, ensure_ascii=False, indent=2)
    )
