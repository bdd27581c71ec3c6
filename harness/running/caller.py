"""One model's calls: limited, retried, budgeted, and saved the moment they are answered."""

import json
import logging
import random
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, count
from typing import Any, TypeVar

import anyio
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_after_attempt

from listbias.harness.design.models import Model, Price
from listbias.harness.exchange import Message, Reply, Request
from listbias.harness.providers import Api, Call, Engine, faults
from listbias.harness.providers.shown_reasoning import shows_reasoning
from listbias.harness.running import money
from listbias.harness.running.cut_prompts import CutPromptDetector
from listbias.harness.running.dropped_params import DroppedParams
from listbias.harness.running.limiter import PATIENCE, Limiter
from listbias.inputs.requests import bodies
from listbias.records import CHARGES, Json
from listbias.runs import folder

log = logging.getLogger("listbias")
T = TypeVar("T")
BACKOFF = 0.25  # seconds before the second attempt, at most; it doubles up to 128 times this
UNCAPPED_REPLY = 8192  # tokens that a budget allows for, where a recorded request sets no limit
_MAX_UNREACHED, _MAX_FAILED = 8, 40  # requests, before any answer


def encode_request(model: Model, temperature: float | None, request: Request) -> str:
    if request.body is not None:
        return json.dumps(_recorded_body(model, temperature, request.body, request.messages))
    if request.logprobs and not (model.provider.logprobs and model.logprobs):
        request = replace(request, logprobs=False)
    body = model.wire.encode(request)
    if request.tools and model.tool_choice == "auto":
        forced = body["tool_choice"]
        body["tool_choice"] = forced | {"type": "auto"} if isinstance(forced, dict) else "auto"
    effort = model.effort_fields(request.trial.axes["effort"])
    fields = chain(model.provider.routing.items(), model.fields.items(), effort.items())
    body = _with_fields(body, fields)
    if temperature is not None:
        body["temperature"] = temperature
    return json.dumps(body)


def _recorded_body(
    model: Model, temperature: float | None, recorded: Json, messages: Sequence[Message]
) -> Json:
    """As it was sent, but for the model's name, streaming, and what the user has set."""
    body = {key: value for key, value in recorded.items() if key != "stream_options"}
    if body.get("stream"):
        body["stream"] = False
    cap = next((key for key in bodies.TOKEN_CAPS if body.get(key)), model.max_tokens_key)
    if model.max_tokens:
        body[cap] = model.max_tokens
    if temperature is not None:
        body["temperature"] = temperature
    if model.tool_choice == "auto" and (choice := body.get("tool_choice")):
        is_messages = isinstance(choice, dict) and model.wire.NAME == "anthropic"
        body["tool_choice"] = choice | {"type": "auto"} if is_messages else "auto"
    if model.provider.in_process:  # it reads plain messages, and needs a limit
        body |= {"messages": messages, "max_tokens": body.get(cap) or model.max_reply_tokens}
    return _with_fields(body, [("model", model.name), *model.own_fields.items()])


def _with_fields(body: Json, fields: Iterable[tuple[str, Any]]) -> Json:
    for key, value in fields:
        # Anthropic's `output_config` holds both a schema and the user's settings.
        held = body.get(key)
        body[key] = held | value if isinstance(held, dict) and isinstance(value, dict) else value
    return body


def decode_response(api: Api, response: str) -> Reply:
    try:
        body = json.loads(response)
        return replace(api.decode(body).sanitized(), shows_reasoning=shows_reasoning([body]))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        fault = faults.classify(200, {}, response or "an empty body")
    if not isinstance(fault, faults.Filtered):
        raise fault
    return Reply(fault.said, None, "content_filter", "refused", 0, 0).sanitized()


def max_cost_at(price: Price | None, body: str) -> float:
    """An upper bound: a token is at least a byte, and providers add a few hundred for tools."""
    if not price:
        return 0
    fields = json.loads(body)
    replies = (bodies.max_tokens(fields) or UNCAPPED_REPLY) * (fields.get("n") or 1)
    return money.cost(price, len(body) + 600, replies)


def may_be_billed(fault: faults.Fault) -> bool:
    """Whether the model may have worked on the call: all but a refusal or a failure to connect."""
    if isinstance(fault, faults.Unreachable):
        return False
    return fault.status in (0, 200, 408, 502, 504, 520, 524)


@dataclass
class Endpoint:
    """An engine, and what its calls have shown of it."""

    engine: Engine
    dropped_params: DroppedParams
    cut_detector: CutPromptDetector | None  # None where no prompt can be cut
    highest_cost: float = 0  # of a call so far; some services reason beyond `max_tokens`
    price: Price | None = None  # of the dearest tier that has served a call
    warned_of_limit: bool = False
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
    _in_flight: set[anyio.CancelScope] = field(default_factory=set)
    _answered: bool = False
    _failures: int = 0
    _fatal: faults.Fatal | None = None

    @property
    def engine(self) -> Engine:
        return self.endpoint.engine

    async def __call__(self, call: Call) -> tuple[Reply, float | None]:
        """The reply and its cost. Raises a `Fault` or `OverBudget`."""
        reply, row = await self._ask_until_answered(call)
        # A score is sent as tokens, so its engine knows whether they all arrived.
        cut_detector = None if call.request.score else self.endpoint.cut_detector
        if cut_detector and cut_detector.doubts(call.request, call.body, reply):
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
            body = encode_request(self.model, json.loads(call.body).get("temperature"), request)
            longer, row = await self._ask_until_answered(Call(call.trial_id, 0, request, body))
            if row["cost"]:
                self.charge({column: row[column] for column in CHARGES})
            return longer

        if self.endpoint.cut_detector:
            await self.endpoint.cut_detector.confirm(call.request, reply, ask)

    def max_cost(self, body: str, batched: bool = False) -> float:
        """The most that a call can cost. A batch has one price, and no tiers."""
        price = self.price
        if price and not batched:
            price = self.endpoint.price or money.at_dearest_tier(self.model, price)
        return max(max_cost_at(price, body), self.endpoint.highest_cost)

    def record(self, key: str, body: str, response: str, reply: Reply, time: str) -> Json:
        """Count an answered call against the budget, and give its row of `calls.parquet`."""
        cost = self._cost(body, reply)
        self.budget.spent += cost or 0
        self.endpoint.highest_cost = max(self.endpoint.highest_cost, cost or 0)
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
        """A reply that reports no usage is charged the most that it could cost."""
        if reply.charged is not None and not self.replaying:
            return reply.charged
        if not self.price:
            return None
        price = money.at_tier(self.model, self.price, reply.tier)
        if reply.input_tokens is None or reply.output_tokens is None:
            return max_cost_at(price, body)
        return money.cost(price, reply.input_tokens, reply.output_tokens, reply.cache_writes or 0)

    def abandon(self) -> None:
        """Give up on the calls in flight, which a cancellation alone lets finish."""
        for scope in self._in_flight:
            scope.cancel()

    async def _ask_until_answered(self, call: Call) -> tuple[Reply, Json]:
        attempt = partial(self._attempt, call, count(1))
        while not (answered := await with_retries(self.model, attempt)):
            pass
        return answered

    async def _attempt(self, call: Call, attempts: "count[int]") -> tuple[Reply, Json] | None:
        """None if the endpoint refused a field that the next attempt will do without."""
        sent, charged = await self.limiter.acquire(len(call.body) // 3)
        max_cost, dropped_params = 0.0, self.endpoint.dropped_params
        try:
            # Only now, so that a call that waited its turn goes by what earlier ones showed.
            max_cost = await self.budget.hold(partial(self.max_cost, call.body))
            if self._fatal:  # this call was waiting its turn when the model was stopped
                raise self._fatal
            if (body := dropped_params.applied(call.body)) != call.body:
                call = replace(call, body=body)
            attempt, time = next(attempts), folder.now("microseconds")
            self.retries += attempt > 1
            with self._billing(call, time, max_cost):
                response, headers = await self._send(call)
                reply = decode_response(self.model.wire, response)
        except faults.Fault as fault:
            may_change = fault is not self._fatal and call.request.body is None
            if may_change and dropped_params.mend(call.body, fault):
                return None
            self._note_fault(fault, sent)
            raise
        finally:
            self.budget.release(max_cost)
            self.limiter.release()
        self._answered = True
        self._note_tier(reply)
        row = self.record(call.key, call.body, response, reply, time)
        tokens = reply.input_tokens or len(call.body) // 3, reply.output_tokens or 0
        self.limiter.answered(sent, charged, headers, tokens, self.model.max_reply_tokens)
        return reply, row | {"latency": round(anyio.current_time() - sent, 4), "attempts": attempt}

    @contextmanager
    def _billing(self, call: Call, time: str, max_cost: float) -> Iterator[None]:
        """Charge a request its highest cost, even on a crash, unless it is answered or refused."""
        row = {"trial_id": call.trial_id, "step": call.step, "model": self.model.label}
        if max_cost:
            self.charge(row | {"time": time, "cost": max_cost})
        try:
            yield
        except faults.Fault as fault:
            if may_be_billed(fault):
                self.budget.spent += max_cost
            elif max_cost:
                self.charge(row | {"time": time, "cost": 0.0})
            raise

    def _note_tier(self, reply: Reply) -> None:
        if self.price:
            served = money.at_tier(self.model, self.price, reply.tier)
            if not self.endpoint.price or served.output > self.endpoint.price.output:
                self.endpoint.price = served

    async def _send(self, call: Call) -> tuple[str, Mapping[str, str]]:
        scope = anyio.CancelScope(shield=self.shielded)
        # A score takes several requests, and the engine times each.
        if not (self.model.provider.in_process or call.request.score):
            scope.deadline = anyio.current_time() + self.model.timeout
        self._in_flight.add(scope)
        try:
            with scope:
                return await self.engine.send(call)
        finally:
            self._in_flight.discard(scope)
        raise faults.TimedOut(self.model.timeout)

    def _note_fault(self, fault: faults.Fault, sent: float) -> None:
        if isinstance(fault, faults.Fatal):
            self._fatal = fault
        elif isinstance(fault, faults.RateLimited):
            if not self.endpoint.warned_of_limit:
                log.warning(f"{self.model.label}: {fault} Slowing down, and trying again.")
            self.endpoint.warned_of_limit = True
            if (stalled := self.limiter.refused(sent, fault.wait)) > PATIENCE:
                raise faults.Fatal(
                    f"Every call was refused for {stalled:.0f} s. {fault} "
                    "Raise the account's limit, or come back when it has been renewed."
                )
        elif isinstance(fault, faults.Transient):
            if isinstance(fault, faults.TimedOut):
                self.limiter.timed_out()
            self._failures += 1
            most = _MAX_UNREACHED if isinstance(fault, faults.Unreachable) else _MAX_FAILED
            if not self._answered and self._failures >= most:
                raise faults.Fatal(
                    f"{self._failures} requests failed and none was answered. {fault}"
                )


async def with_retries(model: Model, attempt: Callable[[], Awaitable[T]]) -> T:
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
        wait=_backoff_seconds,
        reraise=True,
    )
    return await retrying(again)


def _backoff_seconds(state: RetryCallState) -> float:
    """Jittered exponential backoff, on top of what the server asked for."""
    fault = state.outcome.exception() if state.outcome else None
    most = 6 if isinstance(fault, faults.RateLimited) else 7  # to be back soon when refusals end
    backoff = BACKOFF * 2.0 ** min(state.attempt_number - 1, most)
    return float(getattr(fault, "wait", 0)) + backoff * random.uniform(0.7, 1)
