"""What passes between a method and a model, whatever the provider."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from listbias.harness.stimuli import Trial
from listbias.records import Outcome, judge

Json = dict[str, Any]
Message = dict[str, str]
Cut = Literal["refused", "truncated"]


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: Json
    strict: bool = False


@dataclass(frozen=True, slots=True)
class Request:
    trial: Trial  # as shown. It is never sent: only simulated choosers look at it.
    messages: Sequence[Message]
    schema: Json | None = None  # decode the reply under this JSON Schema
    tools: Sequence[Tool] = ()  # the reply must call one or more of these
    logprobs: bool = False
    purpose: Literal["list", "json", "extract"] = "list"  # for simulated choosers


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


@dataclass(frozen=True, slots=True)
class Answer:
    picks: list[str] | None
    cut: Cut | None = None
    guard_passed: bool | None = None
    faithful: bool | None = None
    chances: dict[str, float] | None = None  # of each item being the first pick

    def outcome(self, trial: Trial) -> Outcome:
        return self.cut or judge(trial.names, self.picks, trial.select)


Ask = Callable[[Request], Awaitable[Reply]]
Method = Callable[[Trial, Ask], Awaitable[Answer]]


def user(content: str) -> Message:
    return {"role": "user", "content": content}
