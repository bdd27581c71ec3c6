"""One model's calls: limited, retried, budgeted, and saved the moment they are answered."""

import json
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import TypeVar

import anyio
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_after_attempt

from listbias.harness.exchange import Reply, Request
from listbias.harness.models import Model, Price
from listbias.harness.providers import Api, Call, Engine, faults
from listbias.harness.running import money
from listbias.harness.running.limiter import Limiter
from listbias.records import Json

T = TypeVar("T")
BACKOFF = 0.25  # seconds before the second attempt, at most; it doubles up to 128 times this
_DEAD_AFTER = {faults.Unreachable: 8, faults.Transient: 40}  # failures before any answer


def encoded(model: Model, temperature: float | None, request: Request) -> str:
    if request.logprobs and not (model.provider.logprobs and model.logprobs):
        request = replace(request, logprobs=False)
    body = model.provider.api.encode(request)
    for key, value in model.settings.items():
        # Anthropic's `output_config` holds both our schema and the user's settings.
        ours = body.get(key)
        body[key] = ours | value if isinstance(ours, dict) else value
    if temperature is not None:
        body["temperature"] = temperature
    return json.dumps(body)


def decoded(api: Api, response: str) -> Reply:
    try:
        return api.decode(json.loads(response)).tidied()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise faults.classify(200, {}, response or "an empty body") from None


def worst_cost(model: Model, price: Price | None, body: str) -> float:
    """A token is at least a byte; providers add a few hundred of their own for tools."""
    return money.cost(price, len(body) + 600, model.longest_reply) if price else 0


def record(
    model: Model, price: Price | None, key: str, body: str, response: str, reply: Reply
) -> Json:
    """A row of `calls.parquet`. A reply that reports no usage is charged at its worst."""
    cost = None
    if price and reply.input_tokens is not None and reply.output_tokens is not None:
        cost = money.cost(price, reply.input_tokens, reply.output_tokens)
    elif price:
        cost = worst_cost(model, price, body)
    trial_id, _, step = key.rpartition("-")
    return {
        "trial_id": trial_id,
        "step": int(step),
        "model": model.label,
        "api": model.provider.api.NAME,
        "request": body,
        "response": response,
        "text": reply.text or "\n".join(f"{name}({given})" for name, given in reply.tool_calls),
        "returned_model": reply.model,
        "host": reply.host,
        "finish_reason": reply.finish_reason,
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "latency": None,
        "attempts": 1,
        "cost": cost,
    }


@dataclass
class Caller:
    model: Model
    engine: Engine
    limiter: Limiter
    price: Price | None
    budget: money.Budget
    save: Callable[[Json], None] = lambda row: None
    shielded: bool = True  # a call in flight is paid for, so a stop waits for its reply
    retries: int = 0
    _flying: set[anyio.CancelScope] = field(default_factory=set)
    _answered: bool = False
    _failures: int = 0
    _fatal: faults.Fatal | None = None

    async def __call__(self, call: Call) -> tuple[Reply, float | None]:
        """The reply and its cost. Raises a `Fault` or `OverBudget`."""
        worst = worst_cost(self.model, self.price, call.body)
        await self.budget.hold(worst)
        try:
            return await retried(self.model, partial(self._attempt, call, count(1)))
        finally:
            self.budget.release(worst)

    def abandon(self) -> None:
        """Give up on the calls in flight, which a cancellation alone lets finish."""
        for scope in self._flying:
            scope.cancel()

    async def _attempt(self, call: Call, attempts: "count[int]") -> tuple[Reply, float | None]:
        sent, charged = await self.limiter.acquire(len(call.body) // 3)
        attempt = next(attempts)
        self.retries += attempt > 1
        scope = anyio.CancelScope(shield=self.shielded)
        if not self.model.provider.in_process:
            scope.deadline = anyio.current_time() + self.model.timeout
        self._flying.add(scope)
        try:
            if self._fatal:  # this call was waiting its turn when the model was stopped
                raise self._fatal
            with scope:
                response, headers = await self.engine.send(call)
            if scope.cancelled_caught:
                self.limiter.timed_out()
                raise faults.Transient(
                    f"No reply came within {self.model.timeout:g} s. "
                    "Raise the model's `timeout`, or lower its `concurrency`."
                )
            reply = decoded(self.model.provider.api, response)
        except faults.Fatal as fatal:
            self._fatal = fatal
            raise
        except faults.Transient as fault:
            self._note(fault, sent)
            raise
        finally:
            self._flying.discard(scope)
            self.limiter.release()
        self._answered = True
        row = record(self.model, self.price, call.key, call.body, response, reply)
        self.save(row | {"latency": round(anyio.current_time() - sent, 4), "attempts": attempt})
        self.budget.spent += row["cost"] or 0
        tokens = reply.input_tokens or len(call.body) // 3, reply.output_tokens or 0
        self.limiter.answered(charged, headers, tokens)
        return reply, row["cost"]

    def _note(self, fault: faults.Transient, sent: float) -> None:
        if isinstance(fault, faults.RateLimited):
            self.limiter.refused(sent, fault.wait)
            return
        self._failures += 1
        if not self._answered and self._failures >= _DEAD_AFTER[type(fault)]:
            raise faults.Fatal(f"{self._failures} requests failed and none was answered. {fault}")


async def retried(model: Model, attempt: Callable[[], Awaitable[T]]) -> T:
    """Most calls succeed at once, so tenacity is set up only after a first fault."""
    try:
        return await attempt()
    except faults.Transient as fault:
        first = [fault]

    async def again() -> T:
        if first:
            raise first.pop()
        return await attempt()

    retrying = AsyncRetrying(
        sleep=anyio.sleep,
        retry=retry_if_exception_type(faults.Transient),
        stop=stop_after_attempt(model.attempts),
        wait=_wait,
        reraise=True,
    )
    return await retrying(again)


def _wait(state: RetryCallState) -> float:
    """Jittered exponential backoff, on top of what the server asked for."""
    fault = state.outcome.exception() if state.outcome else None
    backoff = BACKOFF * 2.0 ** min(state.attempt_number - 1, 7)
    return float(getattr(fault, "wait", 0)) + backoff * random.uniform(0.5, 1)
