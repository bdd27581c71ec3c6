"""The `ask` that a method is given, in a run, in `check` and in a `Selector`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from listbias.harness.design.models import Model
from listbias.harness.exchange import Reply, Request
from listbias.harness.providers import Call
from listbias.harness.running.caller import encode_request

Send = Callable[[Call], Awaitable[tuple[Reply, float | None]]]  # gives the reply and its cost


@dataclass(frozen=True, slots=True)
class AnsweredCall:
    call: Call
    reply: Reply
    cost: float | None


@dataclass
class Asker:
    """Numbers the requests of one trial, encodes them for its model, and keeps their replies."""

    model: Model
    temperature: float | None
    trial_id: str
    send: Send
    sent: int = 0  # calls, including those that got no reply
    answered: list[AnsweredCall] = field(default_factory=list)

    async def __call__(self, request: Request) -> Reply:
        self.sent += 1
        body = encode_request(self.model, self.temperature, request)
        call = Call(self.trial_id, self.sent, request, body)
        reply, cost = await self.send(call)
        self.answered.append(AnsweredCall(call, reply, cost))
        return reply
