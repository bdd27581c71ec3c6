"""Run a grid through a provider's Batch API, in rounds.

A round plays every trial as far as its saved replies go, and submits the calls that come next.
Each batch is written down before it is submitted, so that a restart finds it and pays once.
"""

import json
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import anyio

from listbias.harness.exchange import Reply
from listbias.harness.providers import Call, batch_apis, faults
from listbias.harness.providers.remote import Remote
from listbias.harness.running import caller as calling
from listbias.harness.running import money
from listbias.harness.running.health_check import HealthCheck
from listbias.harness.running.player import NeedsCalls
from listbias.harness.running.runner import Runner
from listbias.runs import folder

T = TypeVar("T")
_LIVE_TRIALS = 3  # trials that go before the batches, and one of each method and temperature
_TOO_FEW_FOR_LIVE = 20  # trials, which are too few to be worth it
POLL = 0.25  # seconds before the first look at a batch; it doubles up to a minute


@dataclass
class Batch:
    model: str
    file: str = field(default_factory=lambda: f"batch-{uuid.uuid4().hex}.jsonl")
    count: int = 0
    size: int = 0  # bytes
    worst: float = 0  # the most that it can cost
    before: list[str] | None = None  # the provider's batches just before we tried to submit it
    ids: list[str] = field(default_factory=list)


class PendingBatches(list[Batch]):
    """`batches.json`: the batches whose results are not yet saved."""

    def __init__(self, run: Path) -> None:
        self.path = run / "batches.json"
        try:
            stored = json.loads(self.path.read_bytes()) if self.path.exists() else []
            super().__init__(Batch(**batch) for batch in stored)
        except (ValueError, TypeError) as error:
            raise folder.damaged(self.path, str(error)) from None
        for file in run.glob("batch-*.jsonl"):
            if file.name not in [batch.file for batch in self]:
                file.unlink()

    def save(self) -> None:
        if not self:
            self.path.unlink(missing_ok=True)
            return
        with folder.replacing(self.path) as scratch:
            scratch.write_text(json.dumps([asdict(batch) for batch in self], indent=2))


class BatchRunner(Runner):
    async def run(self) -> None:
        self.waiting = PendingBatches(self.player.store.run)
        active = {caller.model.label for caller in self.callers}
        for batch in self.waiting:
            self.budget.commit(batch.worst)
        for label in {batch.model for batch in self.waiting} - active:
            self._write_off(label)
        await super().run()

    async def drive(self, caller: calling.Caller) -> None:
        try:
            if self.live and all(batch.model != caller.model.label for batch in self.waiting):
                await self._try_live(caller)
            await Rounds(self, caller).play()
        except OSError as error:
            raise faults.Fatal(self.player.store.describe_failure(error)) from None
        finally:
            self._write_off(caller.model.label)

    async def _try_live(self, caller: calling.Caller) -> None:
        """Send a few trials at full price first: a batch would take hours to show a mistake."""
        player, model = self.player, caller.model
        jobs = list(islice(chain(player.pilots(model), player.left(model)), 2000))
        if len(jobs) <= _TOO_FEW_FOR_LIVE:
            return
        kinds = {(cell.method, cell.temperature): (cell, i) for cell, i in reversed(jobs)}
        first = list(dict.fromkeys([*kinds.values(), *jobs[:_LIVE_TRIALS]]))[: 4 * _LIVE_TRIALS]
        health = HealthCheck(model, caller.endpoint.honoured)
        price, caller.price = caller.price, money.price_of(model)
        try:
            with suppress(money.OverBudget):  # at half price there may still be room
                await self.work(iter(first), caller, health)
        finally:
            caller.price = price
        health.check_all_cut()

    def _write_off(self, label: str) -> None:
        """Count as spent the batches that will not be collected now, so no call waits for them."""
        worst = sum(batch.worst for batch in self.waiting if batch.model == label)
        self.budget.spent += worst
        self.budget.release(worst)


class Rounds:
    def __init__(self, runner: BatchRunner, caller: calling.Caller) -> None:
        assert isinstance(caller.engine, Remote)
        self.runner, self.caller, self.remote = runner, caller, caller.engine
        self.player, self.model, self.folder = runner.player, caller.model, runner.player.store.run
        self.api = batch_apis.BY_SDK[self.model.wire.SDK](self.remote.client, self.model.wire)
        self.queue_limit: int | None = (
            None  # calls that the provider will queue, once it has objected
        )
        self.attempts: Counter[str] = Counter()
        self.given_up: dict[str, faults.Fault] = {}  # calls that will not be tried again
        self.failed: set[str] = set()  # their trials
        self.fatal: faults.Fault | None = None
        self.health = HealthCheck(self.model, caller.endpoint.honoured)
        self.dropped_params = caller.endpoint.dropped_params

    async def play(self) -> None:
        while True:
            model_batches = [
                batch for batch in self.runner.waiting if batch.model == self.model.label
            ]
            for batch in model_batches:
                await self._submit(batch)
            for batch in model_batches:
                await self._collect(batch)
            if not await self._write_round():
                return

    async def _next_calls(self) -> AsyncIterator[Call]:
        async def send(call: Call) -> tuple[Reply, float | None]:
            if call.key in self.given_up:
                self.failed.add(call.trial_id)
                raise self.given_up[call.key]
            raise NeedsCalls(call)

        for cell, index in chain(self.player.pilots(self.model), self.player.left(self.model)):
            try:
                if cell.trial_id(index) not in self.failed:
                    self._check_outcome(await self.player.play(cell, index, send))
            except NeedsCalls as unsent:
                for call in unsent.calls:
                    yield call

    def _check_outcome(self, outcome: str) -> None:
        try:
            if self.runner.live and outcome != "error":
                self.health.outcome(outcome)
        except faults.Fatal as fatal:
            self.fatal = fatal

    async def _write_round(self) -> bool:
        """Write the next calls into batch files, within the provider's limits and the budget."""
        budget, batches, full = self.runner.budget, list[Batch](), False
        async for call in self._next_calls():
            line = self.api.line(call.key, self.dropped_params.applied(call.body))
            worst = partial(self.caller.max_cost, call.body, batched=True)
            last = batches[-1] if batches else None
            full = full or bool(
                last and (last.count == self.queue_limit or not budget.allows(worst()))
            )
            if full or self.fatal:  # the pass goes on, to score the trials that are complete
                continue
            held = await budget.hold(worst)
            if (
                not last
                or last.count == self.api.max_calls
                or (last.size + len(line) > self.api.max_bytes)
            ):
                batches.append(last := Batch(self.model.label))
            with (self.folder / last.file).open("a", newline="") as file:
                file.write(line)
            last.count += 1
            last.size += len(line)
            last.worst += held
        if self.fatal:
            raise self.fatal
        self.runner.waiting += batches
        self.runner.waiting.save()
        return bool(batches)

    async def _submit(self, batch: Batch) -> None:
        file = self.folder / batch.file

        async def submit() -> None:
            newest = await self.api.newest()
            if batch.before is not None:  # an earlier try may have got through unheard
                known = {*batch.before, *(i for other in self.runner.waiting for i in other.ids)}
                new = [b for b in newest if b.id not in known]
                batch.ids = [b.id for b in new if self.api.may_be(b, file, batch.count)]
            if not batch.ids:
                batch.before = [b.id for b in newest]
                self.runner.waiting.save()
                try:
                    with self.remote.classifying_faults():
                        batch.ids = [await self.api.create(file)]
                except faults.Fault as fault:
                    if 400 <= fault.status < 500 and fault.status != 408:
                        batch.before = None  # it was refused, so there is none to look for
                    raise
            self.runner.waiting.save()

        if not batch.ids:
            try:
                await self._with_retries(submit)
            except faults.Fatal:
                if batch.before is None:
                    self._forget(batch)
                raise

    async def _collect(self, batch: Batch) -> None:
        pause, results = POLL, list[batch_apis.Result]()
        try:
            for batch_id in batch.ids:
                self.runner.note = (
                    f"waiting for {sum(b.count for b in self.runner.waiting):,} calls"
                )
                while (ended := await self._with_retries(self.api.results, batch_id)) is None:
                    await anyio.sleep(pause := min(2 * pause, 60))
                results += ended.results
                if ended.cancelled:
                    self.fatal = faults.Fatal(
                        f"The batch {batch_id} was cancelled at the provider."
                    )
        except batch_apis.QueueFull:
            self.queue_limit = batch.count // 2
            if not self.queue_limit:
                self.fatal = faults.Fatal("The account's batch queue is full. Come back later.")
        except batch_apis.Rejected as rejected:
            self.fatal = rejected
        else:
            self._save(batch, results)
        self.runner.note = ""
        self._forget(batch)

    def _save(self, batch: Batch, results: list[batch_apis.Result]) -> None:
        by_key = {key: (status, body) for key, status, body in results}
        with (self.folder / batch.file).open() as lines:
            for key, body in map(batch_apis.body_of, lines):
                status, response = by_key.get(key, (500, "The batch gave no result for this call"))
                self._save_one(key, body, status, self.remote.redactor.reply(response, body))
        if self.player.store.failure:
            raise faults.Fatal(self.player.store.failure)
        self.player.store.calls.sync()

    def _save_one(self, key: str, body: str, status: int, response: str) -> None:
        trial_id, step = key.split("-")
        if self.player.holds(trial_id, int(step), body):
            return
        attempts = self.attempts[key] = self.attempts[key] + 1
        try:
            objection = faults.classify(status, {}, response) if status != 200 else None
            if objection and not isinstance(objection, faults.Filtered):
                raise objection
            reply = calling.decode_response(self.model.wire, response)
        except faults.Fault as fault:
            self.caller.retries += 1
            if self.dropped_params.mend(body, fault):
                return
            if isinstance(fault, faults.Fatal):
                self.fatal = fault
            elif not isinstance(fault, faults.Transient) or attempts >= self.model.attempts:
                self.given_up[key] = fault
        else:
            row = self.caller.record(key, body, response, reply, folder.now("microseconds"))
            self.caller.save(row := row | {"attempts": self.attempts.pop(key)})
            self.player.remember(row)

    def _forget(self, batch: Batch) -> None:
        self.runner.budget.release(batch.worst)
        self.runner.waiting.remove(batch)
        self.runner.waiting.save()
        with suppress(FileNotFoundError):
            (self.folder / batch.file).unlink()

    async def _with_retries(self, request: Callable[..., Awaitable[T]], *args: Any) -> T:
        async def attempt() -> T:
            try:
                with self.remote.classifying_faults():
                    return await request(*args)
            except (ValueError, LookupError, TypeError, AttributeError):
                raise faults.Transient(
                    "The Batch API sent a web page or a cut file. Check `base_url` and any proxy."
                ) from None

        try:
            return await calling.with_retries(self.model, attempt)
        except batch_apis.Rejected:
            raise
        except faults.Fault as fault:
            raise faults.Fatal(str(fault)) from None
