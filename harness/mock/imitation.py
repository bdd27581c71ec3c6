"""Imitate a service: the requests that it rejects, and the quirks of its replies."""

import json
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from listbias.harness.exchange import Reply
from listbias.harness.mock.conditions import Refusal, error_body
from listbias.harness.providers import Api
from listbias.harness.running.caller import decode_response
from listbias.inputs.requests import bodies
from listbias.records import Json

SCHEMAS_A_MINUTE = 20


class Backend(Protocol):
    def answer(self, api: Api, body: Json, key: str | None) -> str: ...


@dataclass
class ReceivedRequest:
    body: Json
    number: int  # among all requests
    schemas: dict[str, float]  # when the service compiled each

    @property
    def tools(self) -> list[Json]:
        return list(map(bodies.definition, bodies.tools(self.body)))

    @property
    def max_tokens(self) -> int:
        return bodies.max_tokens(self.body) or 10**6

    @property
    def reasons(self) -> bool:
        return bodies.effort(self.body) != "none"

    @property
    def strict(self) -> str:
        """What a decoder must compile, or nothing."""
        parts = [bodies.schema(self.body), *(tool for tool in self.tools if tool.get("strict"))]
        return json.dumps(parts) if any(parts) else ""

    @property
    def routing(self) -> Json:
        return self.body.get("provider") or {}

    @cached_property
    def _hash(self) -> int:
        return zlib.crc32(json.dumps([bodies.messages(self.body), self.tools]).encode())

    def compiles(self) -> bool:
        now = time.monotonic()
        if sum(now - when < 60 for when in self.schemas.values()) < SCHEMAS_A_MINUTE:
            self.schemas.setdefault(self.strict, now)
        return not self.strict or self.strict in self.schemas

    def one_in(self, count: int) -> bool:
        """True for one prompt in `count`, and the same each time that a prompt is sent."""
        return self._hash % count == 0


@dataclass(frozen=True)
class Objection:
    to: Callable[[ReceivedRequest], object]
    message: str
    status: int = 400
    code: str | None = None
    headers: dict[str, str] | None = None


@dataclass(frozen=True)
class Service:
    objections: Sequence[Objection] = ()
    rewrite_request: Callable[[ReceivedRequest], Json] = lambda asked: (
        asked.body
    )  # what the model is given
    quirks: Sequence[Callable[[ReceivedRequest, Reply], Reply]] = ()
    error: Callable[[Objection], Any] = lambda objection: error_body(
        "invalid_request_error", objection.message, objection.code
    )
    hides_reasoning: bool = False  # from `completion_tokens`, but not from the total
    reserves: bool = False  # counts `max_tokens` against its limit


class Imitation:
    def __init__(self, service: Service, answers: Backend) -> None:
        self.service, self._answers = service, answers
        self._requests = 0
        self._schemas: dict[str, float] = {}

    def answer(self, api: Api, body: Json, key: str | None) -> str:
        self._requests += 1
        asked, service = ReceivedRequest(body, self._requests, self._schemas), self.service
        for objection in service.objections:
            if objection.to(asked):
                raise Refusal(objection.status, service.error(objection), objection.headers)
        reply = decode_response(api, self._answers.answer(api, service.rewrite_request(asked), key))
        for quirk in service.quirks:
            reply = quirk(asked, reply)
        response = api.respond(reply)
        if service.hides_reasoning:
            response["usage"]["completion_tokens"] -= reply.reasoning_tokens or 0
            response["usage"].pop("completion_tokens_details", None)
        return json.dumps(response)
