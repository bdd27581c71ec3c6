"""A server of open models, which also scores given text through routes of its own.

One call takes several HTTP requests, sent in turn. What they gave is remembered, so a call that
is tried again goes on where it failed, and other orders and strengths of a case cost nothing.
"""

import json
import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import anyio
import httpx2

from listbias.harness.design.models import Model
from listbias.harness.exchange import Message, Reply, Request, Score
from listbias.harness.providers import Call, faults, openai_api, transport
from listbias.harness.providers.remote import Remote
from listbias.harness.providers.server_chat import ServerChat, Tokens
from listbias.records import Json

MEMORY_SECONDS = 600.0  # after that, the server may hold another model
_MAX_REMEMBERED = 20_000  # prompts and texts
_ROUNDING = 1e-3  # by which a log-probability may pass 0
_MINUS_INFINITY = -9999  # as vLLM writes it


@dataclass
class Scoring:
    """One call's texts, and what is known of their tokens' log-probabilities."""

    head: Tokens  # which all the texts begin with
    tails: list[Tokens]
    logprobs: dict[Tokens, float]  # of the last token of each beginning of a tail

    def missing(self) -> dict[Tokens, list[int]]:
        """The tokens that are still to be scored, by what comes between them and the head."""
        paths = {tail[: at + 1] for tail in self.tails for at in range(len(tail))}
        wanted = defaultdict(list)
        for path in sorted(paths - self.logprobs.keys()):
            wanted[path[:-1]].append(path[-1])
        return dict(wanted)

    def unfinished(self) -> list[Tokens]:
        missing = self.missing()
        return [
            tail
            for tail in dict.fromkeys(self.tails)
            if any(token in missing.get(tail[:at], ()) for at, token in enumerate(tail))
        ]

    def add_next(self, path: Tokens, logprobs: Mapping[int, Any], wanted: Iterable[int]) -> None:
        """Take those of the `wanted` tokens that the server gave. Any other is still unknown."""
        given = [token for token in wanted if token in logprobs]
        check_logprobs(logprobs[token] for token in given)
        # Logits in their place show best in the likeliest tokens, which may not be wanted.
        check_logprobs(value for value in logprobs.values() if value and value > 0)
        self.logprobs.update({(*path, token): logprobs[token] for token in given})

    def add_tail(self, tail: Tokens, logprobs: Sequence[Any]) -> None:
        check_logprobs(logprobs)
        paths = (tail[: at + 1] for at in range(len(tail)))
        self.logprobs.update(dict(zip(paths, logprobs, strict=True)))

    def scores(self) -> list[float]:
        return [
            round(sum(self.logprobs[tail[: at + 1]] for at in range(len(tail))), 5)
            for tail in self.tails
        ]


def check_whole(sent: int, counted: int) -> None:
    if counted < sent:
        raise faults.Fault(
            f"The server read only {counted:,} of {sent:,} tokens. {faults.LONGER_CONTEXT}"
        )


def check_logprobs(values: Iterable[Any]) -> None:
    for value in values:
        if not isinstance(value, int | float) or math.isnan(value) or value <= _MINUS_INFINITY:
            raise faults.CannotScore(
                f"It gave {json.dumps(value)} as a log-probability. The model may overflow at its "
                "precision, so serve it in bfloat16 or float32."
            )
        if value > _ROUNDING:
            raise faults.CannotScore(
                f"It gave {value:g} as a log-probability, so it must be giving logits. Start vLLM "
                "without --logprobs-mode."
            )


@dataclass
class _Memory:
    chat: ServerChat
    since: float = field(default_factory=anyio.current_time)
    prompts: dict[int, tuple[anyio.Lock, dict[Tokens, float]]] = field(default_factory=dict)

    def is_fresh(self) -> bool:
        is_small = len(self.prompts) + len(self.chat) < _MAX_REMEMBERED
        return is_small and anyio.current_time() - self.since < MEMORY_SECONDS


class ScoringServer(Remote):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.served_name: str | None = None  # as its last score named the model
        self._root = (model.address or "").rstrip("/").removesuffix("/v1")
        self._memory: _Memory | None = None

    @abstractmethod
    async def tokenize(self, text: str) -> Tokens:
        """With special tokens read as such, and none added."""

    @abstractmethod
    async def detokenize(self, tokens: Tokens) -> str: ...

    @abstractmethod
    async def tokenize_chat(
        self, messages: Sequence[Message], thinking: bool = False
    ) -> Tokens: ...

    @abstractmethod
    async def fill(self, scoring: Scoring) -> None:
        """Ask for the log-probabilities that are missing."""

    async def send(self, call: Call) -> tuple[str, Mapping[str, str]]:
        try:
            if not call.request.score:
                return await super().send(call)
            reply = await self._score(call.request, call.request.score)
        except faults.Unreachable:  # it may come back with another model
            self._memory = None
            raise
        except faults.CannotScore as fault:
            said = f"The server at {self._root} cannot score given texts. {fault}"
            fault.args = (self.redactor.error(f"{said} {faults.WITHOUT_SCORES}"),)
            raise
        return json.dumps(openai_api.respond(reply)), {}

    async def _score(self, request: Request, score: Score) -> Reply:
        if not (self._memory and self._memory.is_fresh()):
            self._memory = _Memory(ServerChat(self))
        memory = self._memory
        try:
            head, tails = await memory.chat.continued(request.messages, score)
            turn, logprobs = memory.prompts.setdefault(hash(head), (anyio.Lock(), {}))
            scoring = Scoring(head, tails, logprobs)
            async with turn:  # calls that arrive together ask only once
                if scoring.missing():
                    await self.fill(scoring)
            scores = scoring.scores()
        except (LookupError, TypeError, AttributeError, ValueError):
            raise faults.CannotScore(
                "Its reply lacks the tokens or log-probabilities that were asked for. Check that "
                "the id names this kind of server, and update the server."
            ) from None
        # Cached or not, as in a chat: else a remedy would look free after another had run.
        tokens = len(head) + sum(map(len, tails))
        return Reply("", self.served_name, None, None, tokens, 0, scores=scores)

    def params(self, *keys: str) -> Json:
        """Those of the user's `params` that bear on a score."""
        return {key: self.model.params[key] for key in keys if key in self.model.params}

    def chat_fields(self, messages: Sequence[Message], thinking: bool) -> Json:
        options = self.params("chat_template_kwargs").get("chat_template_kwargs") or {}
        return self.params("chat_template") | {
            "messages": messages,
            "chat_template_kwargs": options | {"enable_thinking": thinking},
        }

    async def post(self, route: str, body: Json) -> Any:
        """One request to a route beside /v1. The model's `timeout` is for each of them."""
        with anyio.move_on_after(self.model.timeout) as deadline:
            try:
                with self.classifying_faults():
                    response = await self.client.post(
                        self._root + route,
                        content=json.dumps(body).encode(),
                        cast_to=httpx2.Response,
                        options=self._options | {"headers": {transport.SCORE_HEADER: "1"}},
                    )
            except faults.Fault as fault:
                names_model = self.model.name in fault.said and "model" in fault.said.lower()
                if fault.status in (404, 405, 501) and not names_model:
                    raise faults.CannotScore(f"It has no {route} (HTTP {fault.status}).") from None
                raise
        if deadline.cancelled_caught:
            raise faults.TimedOut(self.model.timeout)
        try:
            answer = json.loads(response.content.decode(errors="replace"))
        except (ValueError, RecursionError):
            answer = None
        if answer is None or (isinstance(answer, dict) and answer.get("error")):
            raise faults.classify(200, {}, self.redactor.error(response.text or "an empty body"))
        return answer
