"""The Parquet schemas and record types: the contract between collecting and analysing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import polars as pl

Json = dict[str, Any]
JsonPath = tuple[str | int, ...]
Outcome = Literal[
    "error",
    "refused",
    "truncated",
    "abstained",
    "unreadable",
    "wrong_count",
    "invented",
    "duplicate",
    "ok",
]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
# Why a reply gave no picks. A tie is `abstained`; the others are kept as `unreadable_reason`.
Reason = Literal[
    "empty", "no_answer", "conflict", "doubted", "too_long", "no_json", "no_match", "voided", "tie"
]
# The most that a model shows of its choice: the log-probability of any text, those of its likeliest
# next tokens, or only the text of its reply.
Readout = Literal["scores", "logprobs", "text"]
REASONS: dict[str, str] = {
    "empty": "the reply is empty, apart from any reasoning",
    "no_answer": "it states no answer",
    "conflict": "it gives answers that disagree",
    "doubted": "it takes its answer back, or leaves it in doubt",
    "too_long": "it is too long, or it loops",
    "no_json": "it holds no JSON answer",
    "no_match": "the answer pattern does not match",
    "voided": "the server voided it",
}


@dataclass(frozen=True, slots=True)
class Reading:
    """What a reply picked, or else why it gave no picks."""

    picks: list[str] | None
    reason: Reason | None = None
    scores: dict[str, float] | None = None  # that a judge gave each item of a pair
    strong: bool | None = None  # of a verdict in degrees: whether it is "much better"


@dataclass(frozen=True)
class Axis:
    """One of the things that tell a grid's cells apart."""

    name: str  # its column in every table
    key: str  # its key in an experiment
    dtype: pl.DataType
    symbol: str | None = None  # how a figure names a number on it, as in "T = 0.5"
    # An axis with a default is optional. Trials stored before it existed have that value, and
    # at that value it leaves a trial's id as it was.
    default: Any = None
    levels: tuple[str, ...] = ()  # all its values from the lowest, if they are words with an order


API_NAMES = {
    "openai": "Chat Completions",
    "responses": "Responses",
    "anthropic": "Messages",
    "decisions": "Decisions",
}
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")  # of a model's reasoning

AXES = [
    Axis("model", "models", pl.String()),
    Axis("method", "methods", pl.String()),
    Axis("temperature", "temperatures", pl.Float64(), "T"),  # null: none was sent
    Axis("pool", "pools", pl.String()),
    Axis("length", "lengths", pl.Int64(), "n"),
    Axis("select", "select", pl.Int64(), "k"),
    Axis("format", "formats", pl.String(), default="bullets"),
    # "default": none was sent. It comes last, as the default temperature does.
    Axis("effort", "efforts", pl.String(), default="default", levels=(*EFFORTS, "default")),
]
CELL = [axis.name for axis in AXES]
DEFAULTS = {axis.name: axis.default for axis in AXES if axis.default is not None}
LEVELS = {axis.name: axis.levels for axis in AXES if axis.levels}

# One attribute of a list's items. A category has `levels`, and a number `numbers`, by place.
_ATTRIBUTE = pl.Struct(
    {"name": pl.String(), "levels": pl.List(pl.String()), "numbers": pl.List(pl.Float64())}
)

TRIALS = pl.Schema(
    {
        "trial_id": pl.String(),
        **{axis.name: axis.dtype for axis in AXES},
        "index": pl.Int64(),
        "items": pl.List(pl.String()),
        "picks": pl.List(pl.String()),  # null: nothing could be read
        "outcome": pl.String(),
        "guard_passed": pl.Boolean(),
        "faithful": pl.Boolean(),
        "case": pl.String(),
        "correct": pl.String(),  # the right item, where there is exactly one
        "correct_items": pl.List(pl.String()),  # all the right items; null if there are none
        "input_tokens": pl.Int64(),
        "output_tokens": pl.Int64(),
        "reasoning_tokens": pl.Int64(),  # among the output tokens; null if not reported
        "simulated": pl.Boolean(),
        # A cell's trials with one block are rotations or repeats of one random order, so they
        # are not independent draws. Null: the trial's order was drawn on its own.
        "block": pl.Int64(),
        "groups": pl.List(pl.String()),  # each item's group, where the pool gives groups
        "enforced": pl.List(pl.String()),  # the rates that the decoder guarantees
        "calls": pl.Int64(),
        "cost": pl.Float64(),  # US dollars; null where the price is unknown
        "error": pl.String(),  # why an `error` trial has no reply
        "labels": pl.List(pl.String()),  # the label shown at each place, where there are any
        "pinned": pl.List(pl.String()),  # the items that keep their place in every order
        "reader": pl.Int64(),  # the version of the reader that found `picks`; null if none did
        # This list's probabilities, from the logits. Null unless the experiment has `exact`.
        "exact_primacy": pl.Float64(),
        "exact_picks": pl.List(pl.Float64()),  # by place: of a usable reply that picks that item
        "exact_unwalked": pl.Float64(),  # the mass of the branches that a few drawn ones stand for
        # How the trial was designed. Its order was drawn at random, or given; null in a log.
        "random_order": pl.Boolean(),
        # It was asked only to count flips, as a second order or a repeat, and is in no other rate.
        "extra": pl.Boolean(),
        # It is a new draw from the cases and their orders: not extra, and not a repeat. While an
        # audit has cases that it has not seen, a case's later rotations are not new draws either.
        "independent": pl.Boolean(),
        "unreadable_reason": pl.String(),  # a key of REASONS; null for any other outcome
        # Any number of picks is an answer, as with the tools that a recorded request gets called.
        "any_count": pl.Boolean(),
        "ranked": pl.Boolean(),  # the order of the picks is part of the answer
        "arguments": pl.String(),  # of the tools called, as JSON that is equal for equal calls
        # Each item's graded relevance, where the case has any, and that of up to ten relevant
        # items that the list lacks, from the highest. nDCG's ideal ranking holds those too.
        "relevances": pl.List(pl.Float64()),
        "unlisted_relevances": pl.List(pl.Float64()),
        # A remedy could not be delivered on a recorded request, so this is its answer as given.
        "fell_back": pl.Boolean(),
        "text_lengths": pl.List(pl.Int64()),  # the characters of each item
        "attributes": pl.List(_ATTRIBUTE),  # other than the group and the length; null if none
        "dealt": pl.List(pl.String()),  # the attributes that were dealt to the items at random
        "deal": pl.Int64(),  # a case's trials with one deal show the same texts; null if none
        "case_group": pl.String(),  # who the case comes from, such as a language
        "scores": pl.List(pl.Float64()),  # that a judge gave each item, by place
        "strong": pl.Boolean(),  # of a verdict in degrees: whether it is "much better", as A>>B
        "readout": pl.String(),  # the `Readout` by which `blend` or `letters` decided
        # By a remedy's own scores, uncalibrated: that its picks are right, or its first place.
        "sureness": pl.Float64(),
    }
)

CALLS = pl.Schema(
    {
        "trial_id": pl.String(),
        "step": pl.Int64(),  # from 1
        "model": pl.String(),
        "api": pl.String(),  # the bodies' format: "openai", "responses" or "anthropic"
        "request": pl.String(),  # the JSON body sent
        "response": pl.String(),  # the JSON body received
        "text": pl.String(),  # the answer within it
        "returned_model": pl.String(),
        "host": pl.String(),  # who answered, behind a router
        "finish_reason": pl.String(),
        "input_tokens": pl.Int64(),
        "output_tokens": pl.Int64(),
        "reasoning_tokens": pl.Int64(),  # among the output tokens; null if not reported
        "latency": pl.Float64(),  # seconds, of the attempt that was answered
        "attempts": pl.Int64(),
        "cost": pl.Float64(),
        "source": pl.String(),  # where it went: an address, or a local model and its files' digests
        "time": pl.String(),  # when it was sent: ISO 8601, in UTC
    }
)
# The requests that may have been billed and have no row among the calls, at their highest cost.
CHARGES = pl.Schema({name: CALLS[name] for name in ("trial_id", "step", "model", "time", "cost")})


@dataclass(frozen=True, slots=True)
class Item:
    """An entry of a list. `name` is what a model picks."""

    name: str
    description: str | None = None
    group: str | None = None
    parameters: str | None = None  # a tool's JSON Schema, as JSON text
    pinned: bool = False  # it keeps its place, as "All of the above" must
    relevance: float | None = None  # to its case, from 0 up
    # Each name with its category or number. It has no entry for a value that is missing.
    attributes: tuple[tuple[str, str | float], ...] = ()
    recorded_length: int | None = (
        None  # of its whole entry in a request, or before a name was dealt
    )

    @property
    def text_length(self) -> int:
        if self.recorded_length is not None:
            return self.recorded_length
        return len(self.name) + len(self.description or "") + len(self.parameters or "")


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of one of the texts in a request's body."""

    path: JsonPath
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Recorded:
    """A request as its user sent it, and where its list stands."""

    body: str  # JSON
    names: tuple[str, ...]  # of the list's entries, in the body's order
    spans: tuple[Span, ...] = ()  # of each entry. With none, the list is its tools.
    labels: tuple[str, ...] = ()  # by place


@dataclass(frozen=True, slots=True)
class Traffic:
    """The log of requests from which cases were taken."""

    api: str
    requests: int
    auditable: int
    sampled: bool  # the cases are only a sample of the auditable requests
    left_out: dict[str, int]  # by the reason
    redacted: int  # the cases from which a credential was taken
    where: str | None = None  # its lists were looked for, as `--list` gives it


@dataclass(frozen=True, slots=True)
class Case:
    """A question with its own list, and perhaps right answers."""

    id: str
    prompt: str
    items: tuple[Item, ...]
    correct: tuple[str, ...] = ()  # the right items' names. A tie has none.
    request: Recorded | None = None  # to be sent in place of a prompt
    unlisted_relevances: tuple[float, ...] = ()  # of judged items that the list lacks
    group: str | None = None  # who it comes from, such as a language
    ratings: tuple[str | None, ...] = ()  # each rater's item; "" for a tie, None for no rating

    def is_scored(self, ranked: bool) -> bool:
        """Whether it has right items, or for a ranking grades."""
        graded = self.unlisted_relevances or any(item.relevance is not None for item in self.items)
        return bool(self.correct or (ranked and graded))


def correct_columns(correct: Sequence[str]) -> Json:
    """The columns of a trial's row that hold its right answers."""
    return {
        "correct": correct[0] if len(correct) == 1 else None,
        "correct_items": list(correct) or None,
    }


def attribute_columns(items: Sequence[Item]) -> Json:
    """The columns of a trial's row that describe its items, in the order shown."""
    groups, values = [item.group for item in items], [dict(item.attributes) for item in items]
    attributes = []
    for name in dict.fromkeys(name for of_item in values for name in of_item):
        column = [of_item.get(name) for of_item in values]
        is_category = any(isinstance(value, str) for value in column)
        levels, numbers = (column, None) if is_category else (None, column)
        attributes.append({"name": name, "levels": levels, "numbers": numbers})
    return {
        "groups": groups if any(groups) else None,
        "text_lengths": [item.text_length for item in items],
        "attributes": attributes or None,
    }


def relevance_columns(items: Sequence[Item], unlisted: Sequence[float]) -> Json:
    """The columns of a trial's row that hold its grades. An item with none has 0."""
    graded = bool(unlisted) or any(item.relevance is not None for item in items)
    return {
        "relevances": [item.relevance or 0.0 for item in items] if graded else None,
        "unlisted_relevances": sorted(unlisted, reverse=True)[:10] or None,
    }


def storable(text: object) -> str:
    """Without lone surrogates, which are no UTF-8."""
    return str(text).encode(errors="replace").decode()


def sort_keys(columns: Sequence[str]) -> list[pl.Expr]:
    """Keys that sort a table by these columns, with `effort` in the order of its levels."""
    return [
        pl.col(name).cast(pl.Enum(LEVELS[name])) if name in LEVELS else pl.col(name)
        for name in columns
    ]


def judge(items: Sequence[str], picks: Sequence[str] | None, select: int | None) -> Outcome:
    """The outcome of a reply that arrived whole. With no `select`, any count is right."""
    if picks is None:
        return "unreadable"
    if select is not None and len(picks) != select:
        return "wrong_count"
    if not set(picks).issubset(items):
        return "invented"
    return "ok" if len(set(picks)) == len(picks) else "duplicate"
