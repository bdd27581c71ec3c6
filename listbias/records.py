"""The Parquet schemas and record types: the contract between collecting and analysing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import polars as pl

Outcome = Literal[
    "error", "refused", "truncated", "unreadable", "wrong_count", "invented", "duplicate", "ok"
]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

CELL = ["model", "method", "temperature", "pool", "length", "select"]

TRIALS = pl.Schema(
    {
        "trial_id": pl.String(),
        "model": pl.String(),
        "method": pl.String(),
        "temperature": pl.Float64(),  # null: none was sent
        "pool": pl.String(),
        "length": pl.Int64(),
        "select": pl.Int64(),
        "index": pl.Int64(),
        "items": pl.List(pl.String()),
        "picks": pl.List(pl.String()),  # null: nothing could be read
        "outcome": pl.String(),
        "guard_passed": pl.Boolean(),
        "faithful": pl.Boolean(),
        "case": pl.String(),
        "correct": pl.String(),
        "input_tokens": pl.Int64(),
        "output_tokens": pl.Int64(),
        "simulated": pl.Boolean(),
        # A cell's trials with one block are rotations or repeats of one random order, so they
        # are not independent draws. Null: the trial's order was drawn on its own.
        "block": pl.Int64(),
        "groups": pl.List(pl.String()),  # each item's group, where the pool gives groups
        "enforced": pl.List(pl.String()),  # the rates that the decoder guarantees
        "calls": pl.Int64(),
        "cost": pl.Float64(),  # US dollars; null where the price is unknown
        "error": pl.String(),  # why an `error` trial has no reply
    }
)

CALLS = pl.Schema(
    {
        "trial_id": pl.String(),
        "step": pl.Int64(),  # from 1
        "model": pl.String(),
        "api": pl.String(),  # the format of `request` and `response`: "openai" or "anthropic"
        "request": pl.String(),  # the JSON body sent
        "response": pl.String(),  # the JSON body received
        "text": pl.String(),  # the answer within it
        "returned_model": pl.String(),
        "finish_reason": pl.String(),
        "input_tokens": pl.Int64(),
        "output_tokens": pl.Int64(),
        "latency": pl.Float64(),  # seconds, of the attempt that was answered
        "attempts": pl.Int64(),
        "cost": pl.Float64(),
    }
)


@dataclass(frozen=True, slots=True)
class Item:
    """An entry of a list. `name` is what a model picks."""

    name: str
    description: str | None = None
    group: str | None = None
    parameters: str | None = None  # a tool's JSON Schema, as JSON text


@dataclass(frozen=True, slots=True)
class Case:
    """A question with its own list, and perhaps a right answer."""

    id: str
    prompt: str
    items: tuple[Item, ...]
    correct: str | None = None


def judge(items: Sequence[str], picks: Sequence[str] | None, select: int) -> Outcome:
    """The outcome of a reply that arrived whole."""
    if picks is None:
        return "unreadable"
    if len(picks) != select:
        return "wrong_count"
    if not set(picks).issubset(items):
        return "invented"
    return "ok" if len(set(picks)) == select else "duplicate"
