"""One model's calls: limited, retried, budgeted, and saved the moment they are answered."""

import json
import logging
import random
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, count
from typing import TypeVar

import anyio
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_after_attempt

from listbias.harness.design.models import Model, Price
from listbias.harness.exchange import Reply, Request
from listbias.harness.providers import Api, Call, Engine, faults
from listbias.harness.running import money
from listbias.harness.running.concessions import Concessions
from listbias.harness.running.context import Context
from listbias.harness.running.limiter import PATIENCE, Limiter
from listbias.records import CHARGES, Json
from listbias.runs import folder

log = logging.getLogger("listbias")
T = TypeVar("T")
BACKOFF = 0.25  # seconds before the second attempt, at most; it doubles up to 128 times this
_DEAD_AFTER = {faults.Unreachable: 8, faults.Transient: 40}  # failures before any answer


def encoded(model: Model, temperature: float | None, request: Request) -> str:
    if request.logprobs and not (model.provider.logprobs and model.logprobs):
        request = replace(request, logprobs=False)
    body = model.wire.encode(request)
    if request.tools and model.tool_choice == "auto":
        forced = body["tool_choice"]
        body["tool_choice"] = forced | {"type": "auto"} if isinstance(forced, dict) else "auto"
    effort = model.effort_fields(request.trial.axes["effort"])
    for key, value in chain(model.provider.routing.items(), model.fields.items(), effort.items()):
        # Anthropic's `output_config` holds both our schema and the user's settings.
        ours = body.get(key)
        body[key] = ours | value if isinstance(ours, dict) and isinstance(value, dict) else value
    if temperature is not None:
        body["temperature"] = temperature
    return json.dumps(body)


def decoded(api: Api, response: str) -> Reply:
    try:
        return api.decode(json.loads(response)).tidied()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        fault = faults.classify(200, {}, response or "an empty body")
    if not isinstance(fault, faults.Filtered):
        raise fault
    return Reply(fault.said, None, "content_filter", "refused", 0, 0).tidied()


def worst_cost(model: Model, price: Price | None, body: str) -> float:
    """A token is at least a byte; providers add a few hundred of their own for tools."""
    return money.cost(price, len(body) + 600, model.longest_reply) if price else 0


def may_be_billed(fault: faults.Fault) -> bool:
    """Whether the model may have worked on the call: all but a refusal or a failure to connect."""
    if isinstance(fault, faults.Unreachable):
        return False
    return fault.status in (0, 200, 408, 502, 504, 520, 524)


@dataclass
class Endpoint:
    """An engine, and what its calls have shown of it."""

    engine: Engine
    concessions: Concessions
    context: Context | None  # None where no prompt can be cut
    dearest: float = 0  # of its calls so far; some services reason beyond `max_tokens`
    price: Price | None = None  # of the dearest tier that has served a call
    told: bool = False  # of a refusal
    honoured: set[str] = field(default_factory=set)  # schemas or tools, once a reply has used them


@dataclass
class Caller:
    model: Model
    endpoint: Endpoint
    limiter: Limiter
    price: Price | None
    budget: money.Budget
    save: Callable[[Json], None] = lambda row: None
    charge: Callable[[Json], None] = lambda row: None  # writes down a request that may be billed
    source: str | None = None  # where its calls go
    replaying: bool = False
    shielded: bool = True  # a call in flight is paid for, so a stop waits for its reply
    retries: int = 0
    _flying: set[anyio.CancelScope] = field(default_factory=set)
    _answered: bool = False
    _failures: int = 0
    _fatal: faults.Fatal | None = None

    @property
    def engine(self) -> Engine:
        return self.endpoint.engine

    async def __call__(self, call: Call) -> tuple[Reply, float | None]:
        """The reply and its cost. Raises a `Fault` or `OverBudget`."""
        reply, row = await self._asked(call)
        if (context := self.endpoint.context) and context.doubts(call.request, call.body, reply):
            try:  # a refusal of the longer prompt is no reason to lose this reply
                await self.confirm_whole(call, reply)
            except (faults.Fault, money.OverBudget) as fault:
                if isinstance(fault, faults.Fatal | faults.Transient):
                    raise
        self.save(row)
        return reply, row["cost"]

    async def confirm_whole(self, call: Call, reply: Reply) -> None:
        """Raises `Fatal` if the server cut this call's prompt."""

        async def ask(request: Request) -> Reply:
            body = encoded(self.model, json.loads(call.body).get("temperature"), request)
            longer, row = await self._asked(Call(call.trial_id, 0, request, body))
            if row["cost"]:
                self.charge({column: row[column] for column in CHARGES})
            return longer

        if self.endpoint.context:
            await self.endpoint.context.confirm(call.request, reply, ask)

    def worst(self, body: str, batched: bool = False) -> float:
        """The most that a call can cost. A batch has one price, and no tiers."""
        price = self.price
        if price and not batched:
            price = self.endpoint.price or money.at_dearest_tier(self.model, price)
        return max(worst_cost(self.model, price, body), self.endpoint.dearest)

    def record(self, key: str, body: str, response: str, reply: Reply, time: str) -> Json:
        """Count an answered call against the budget, and give its row of `calls.parquet`."""
        cost = self._cost(body, reply)
        self.budget.spent += cost or 0
        self.endpoint.dearest = max(self.endpoint.dearest, cost or 0)
        trial_id, _, step = key.rpartition("-")
        tool_calls = "\n".join(f"{name}({given})" for name, given in reply.tool_calls)
        return {
            "trial_id": trial_id,
            "step": int(step),
            "model": self.model.label,
            "api": self.model.wire.NAME,
            "request": body,
            "response": response,
            "text": reply.text or tool_calls,
            "returned_model": reply.model,
            "host": reply.host,
            "finish_reason": reply.finish_reason,
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "reasoning_tokens": reply.reasoning_tokens,
            "latency": None,
            "attempts": 1,
            "cost": cost,
            "source": self.source,
            "time": time,
        }

    def _cost(self, body: str, reply: Reply) -> float | None:
        """A reply that reports no usage is charged at its worst."""
        if reply.charged is not None and not self.replaying:
            return reply.charged
        if not self.price:
            return None
        price = money.at_tier(self.model, self.price, reply.tier)
        if reply.input_tokens is None or reply.output_tokens is None:
            return worst_cost(self.model, price, body)
        return money.cost(price, reply.input_tokens, reply.output_tokens, reply.cache_writes or 0)

    def abandon(self) -> None:
        """Give up on the calls in flight, which a cancellation alone lets finish."""
        for scope in self._flying:
            scope.cancel()

    async def _asked(self, call: Call) -> tuple[Reply, Json]:
        attempt = partial(self._attempt, call, count(1))
        while not (answered := await retried(self.model, attempt)):
            pass
        return answered

    async def _attempt(self, call: Call, attempts: "count[int]") -> tuple[Reply, Json] | None:
        """None if the endpoint refused a field that the next attempt will do without."""
        sent, charged = await self.limiter.acquire(len(call.body) // 3)
        worst, concessions = 0.0, self.endpoint.concessions
        try:
            # Only now, so that a call that waited its turn goes by what earlier ones showed.
            worst = await self.budget.hold(partial(self.worst, call.body))
            if self._fatal:  # this call was waiting its turn when the model was stopped
                raise self._fatal
            if (body := concessions.applied(call.body)) != call.body:
                call = replace(call, body=body)
            attempt, time = next(attempts), folder.now("microseconds")
            self.retries += attempt > 1
            with self._billing(call, time, worst):
                response, headers = await self._send(call)
                reply = decoded(self.model.wire, response)
        except faults.Fault as fault:
            if fault is not self._fatal and concessions.mend(call.body, fault):
                return None
            self._note(fault, sent)
            raise
        finally:
            self.budget.release(worst)
            self.limiter.release()
        self._answered = True
        self._note_tier(reply)
        row = self.record(call.key, call.body, response, reply, time)
        tokens = reply.input_tokens or len(call.body) // 3, reply.output_tokens or 0
        self.limiter.answered(sent, charged, headers, tokens, self.model.longest_reply)
        return reply, row | {"latency": round(anyio.current_time() - sent, 4), "attempts": attempt}

    @contextmanager
    def _billing(self, call: Call, time: str, worst: float) -> Iterator[None]:
        """A request costs its worst, even after a crash, unless it is answered or turned away."""
        row = {"trial_id": call.trial_id, "step": call.step, "model": self.model.label}
        if worst:
            self.charge(row | {"time": time, "cost": worst})
        try:
            yield
        except faults.Fault as fault:
            if may_be_billed(fault):
                self.budget.spent += worst
            elif worst:
                self.charge(row | {"time": time, "cost": 0.0})
            raise

    def _note_tier(self, reply: Reply) -> None:
        if self.price:
            served = money.at_tier(self.model, self.price, reply.tier)
            if not self.endpoint.price or served.output > self.endpoint.price.output:
                self.endpoint.price = served

    async def _send(self, call: Call) -> tuple[str, Mapping[str, str]]:
        scope = anyio.CancelScope(shield=self.shielded)
        if not self.model.provider.in_process:
            scope.deadline = anyio.current_time() + self.model.timeout
        self._flying.add(scope)
        try:
            with scope:
                return await self.engine.send(call)
        finally:
            self._flying.discard(scope)
        self.limiter.timed_out()
        raise faults.Transient(
            f"No reply came within {self.model.timeout:g} s. "
            "Raise the model's `timeout`, or lower its `concurrency`."
        )

    def _note(self, fault: faults.Fault, sent: float) -> None:
        if isinstance(fault, faults.Fatal):
            self._fatal = fault
        elif isinstance(fault, faults.RateLimited):
            if not self.endpoint.told:
                log.warning(f"{self.model.label}: {fault} Slowing down, and trying again.")
            self.endpoint.told = True
            if (stalled := self.limiter.refused(sent, fault.wait)) > PATIENCE:
                raise faults.Fatal(
                    f"Every call was refused for {stalled:.0f} s. {fault} "
                    "Raise the account's limit, or come back when it has been renewed."
                )
        elif isinstance(fault, faults.Transient):
            self._failures += 1
            if not self._answered and self._failures >= _DEAD_AFTER[type(fault)]:
                raise faults.Fatal(
                    f"{self._failures} requests failed and none was answered. {fault}"
                )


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
    most = 6 if isinstance(fault, faults.RateLimited) else 7  # to be back soon when refusals end
    backoff = BACKOFF * 2.0 ** min(state.attempt_number - 1, most)
    return float(getattr(fault, "wait", 0)) + backoff * random.uniform(0.7, 1)
