"""What passes between a method and a model, whatever the provider."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NotRequired, TypedDict, TypeVar

import anyio

from listbias.harness.design.stimuli import Trial
from listbias.records import Json, Outcome, Readout, Reason, judge, storable

T = TypeVar("T")
Message = dict[str, str]
Tier = tuple[tuple[str, str], ...]  # such as (("service_tier", "priority"),)
Cut = Literal["refused", "truncated", "unreadable"]  # the last: the server voided the reply


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: Json
    strict: bool = False


class Score(TypedDict):
    """Asks for the log-probability of each of the `continuations` of a reply that has `begun`.

    It is a dict because it enters trial ids, and saved requests, as JSON.
    """

    begun: str
    continuations: list[str]
    strength: NotRequired[float | None]  # under soft prompts; None: at their saved strength


@dataclass(frozen=True, slots=True)
class Request:
    trial: Trial  # as shown. Of it, only the `effort` of its axes is sent.
    messages: Sequence[Message]
    schema: Json | None = None  # decode the reply under this JSON Schema
    tools: Sequence[Tool] = ()  # the reply must call one or more of these
    logprobs: bool = False
    purpose: Literal["list", "json", "extract"] = "list"  # for simulated choosers
    score: Score | None = None  # sample nothing, and give `scores`
    exact: Json | None = None  # also work out the chances of the options in this `order`
    body: Json | None = None  # a recorded request to send. The fields above only describe it.
    question: str | None = None  # the last message without its list, for an API that takes choices


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    model: str | None
    finish_reason: str | None
    cut: Cut | None
    input_tokens: int | None
    output_tokens: int | None
    tool_calls: Sequence[tuple[str, str]] = ()  # name, and arguments as JSON
    logprobs: Sequence[Json] = ()  # a token each, in OpenAI's format
    cache_writes: int | None = None  # the input tokens written to a cache, which cost more
    host: str | None = None  # who answered, behind a router
    scores: Sequence[float] = ()  # each continuation's log-probability
    exact: Json | None = None  # `primacy`, the `picks` by place, and the mass left `unwalked`
    tier: Tier = ()  # how the service says that it served the call, which sets the price
    charged: float | None = None  # US dollars, where the service reports them
    reasoning_tokens: int | None = None  # among the output tokens, where the service reports them
    shows_reasoning: bool = False  # the response holds the model's reasoning, apart from `text`
    probabilities: dict[str, float] | None = None  # by choice, from an API that takes choices

    def sanitized(self) -> "Reply":
        """With only what Parquet can hold, whatever types and text the server sent."""
        return replace(
            self,
            text=storable(self.text),
            model=storable(self.model) if self.model else None,
            finish_reason=storable(self.finish_reason) if self.finish_reason else None,
            input_tokens=_valid_token_count(self.input_tokens),
            output_tokens=_valid_token_count(self.output_tokens),
            reasoning_tokens=_valid_token_count(self.reasoning_tokens),
            cache_writes=_valid_token_count(self.cache_writes),
            charged=_valid_dollars(self.charged),
            host=storable(self.host) if self.host else None,
            tool_calls=[
                (storable(name), storable(arguments)) for name, arguments in self.tool_calls
            ],
        )


@dataclass(frozen=True, slots=True)
class Answer:
    picks: list[str] | None
    cut: Cut | Literal["abstained"] | None = None  # why it has no picks, where that is known
    guard_passed: bool | None = None
    faithful: bool | None = None
    chances: dict[str, float] | None = None  # of each item being the first pick
    scores: dict[str, float] | None = None  # by which a remedy chose
    arguments: dict[str, str] = field(default_factory=dict)  # of each tool called, as JSON
    calls: str | None = None  # the tools called and their arguments, in one canonical spelling
    ranked: bool = False  # the order of the picks is part of the answer, though none was asked for
    bare: bool = False  # the reply to a recorded request is a usable ranking and nothing more
    fell_back: bool = False  # a remedy could not be delivered, so this is the answer as given
    logprobs: dict[str, float] = field(default_factory=dict)  # of each item, where it was scored
    exact: Json | None = None  # as in a reply
    reason: Reason | None = None  # why the reader found no picks
    judge_scores: dict[str, float] | None = None  # that the reply gave each item
    strong: bool | None = None  # of a verdict in degrees: whether it is "much better"
    readout: Readout | None = None  # that decided, for a remedy which can do with any

    def outcome(self, trial: Trial) -> Outcome:
        return self.cut or judge(trial.names, self.picks, None if trial.any_count else trial.select)

    def unreadable_reason(self) -> Reason | None:
        if self.cut:
            return "voided" if self.cut == "unreadable" else None
        return (self.reason or "no_answer") if self.picks is None else None


Ask = Callable[[Request], Awaitable[Reply]]
Method = Callable[[Trial, Ask], Awaitable[Answer]]


async def each(method: Method, trials: Sequence[Trial], ask: Ask) -> list[Answer]:
    """The method's answers to several showings of one trial."""
    if len(trials) == 1 or not trials[0].concurrent:
        return [await method(trial, ask) for trial in trials]
    answers: dict[int, Answer] = {}

    async def answer_one(index: int) -> None:
        answers[index] = await method(trials[index], ask)

    try:
        async with anyio.create_task_group() as tasks:
            for index in range(len(trials)):
                tasks.start_soon(answer_one, index)
    except ExceptionGroup as group:
        raise group.exceptions[0] from group.exceptions[0].__cause__
    return [answers[index] for index in range(len(trials))]


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never has to wait, with no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    coroutine.close()
    raise RuntimeError("A method may await nothing but `ask`.")


def _valid_token_count(tokens: object) -> int | None:
    return int(tokens) if isinstance(tokens, int | float) and 0 <= tokens < 1e12 else None


def _valid_dollars(dollars: object) -> float | None:
    return float(dollars) if isinstance(dollars, int | float) and 0 <= dollars < 1e6 else None


def tier_in(fields: Json) -> Tier:
    """Those of a request's or a response's fields that choose a price."""
    return tuple((key, str(fields[key])) for key in ("service_tier", "speed") if fields.get(key))


def user(content: str) -> Message:
    return {"role": "user", "content": content}
