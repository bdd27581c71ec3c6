"""A pool of workers for each model, so that a slow or dead model holds up no other."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

import anyio

from listbias.harness import endpoints
from listbias.harness.providers import Call
from listbias.harness.providers.faults import Fatal
from listbias.harness.running.caller import Caller
from listbias.harness.running.ledger import Job, Ledger, Paid, Unsent
from listbias.harness.running.money import Budget, OverBudget
from listbias.harness.running.symptoms import Symptoms


class Runner:
    def __init__(
        self, ledger: Ledger, accesses: list[endpoints.Access], budget: Budget, live: bool = True
    ) -> None:
        self.ledger, self.accesses, self.budget, self.live = ledger, accesses, budget, live
        self.problems: dict[str, str] = {}  # why each stopped model stopped
        self.callers: Mapping[str, Caller] = {}
        self.note = ""  # for the progress line
        self._scope: anyio.CancelScope | None = None
        self._stopped = False

    async def run(self) -> None:
        save = partial(self.ledger.store.save, self.ledger.store.calls)
        async with (
            endpoints.connected(self.accesses, self.budget, save) as self.callers,
            anyio.create_task_group() as models,
        ):
            self._scope = models.cancel_scope
            for label, caller in self.callers.items():
                if not self._stopped:
                    models.start_soon(self._guarded, label, caller)

    def stop(self) -> None:
        """Send no more, and let the calls in flight land."""
        self._stopped = True
        if self._scope:
            self._scope.cancel()

    def abandon(self) -> None:
        for caller in self.callers.values():
            caller.abandon()

    async def _guarded(self, label: str, caller: Caller) -> None:
        try:
            await self.drive(caller)
        except* Fatal as group:
            self.problems[label] = str(group.exceptions[0])
        except* OverBudget:
            self.problems[label] = self.budget.advice

    async def drive(self, caller: Caller) -> None:
        symptoms = Symptoms(caller.model)
        for jobs in (self.ledger.pilots(caller.model), self.ledger.left(caller.model)):
            async with anyio.create_task_group() as workers:
                for _ in range(endpoints.concurrency(caller.model)):
                    workers.start_soon(self._work, jobs, caller, symptoms)

    async def _work(self, jobs: Iterator[Job], caller: Caller, symptoms: Symptoms) -> None:
        async def send(temperature: float | None, call: Call) -> Paid:
            if self.ledger.store.failure:
                raise Fatal(self.ledger.store.failure)
            paid = await caller(call)
            if self.live:
                symptoms.reply(call, temperature, paid[0])
            return paid

        for cell, index in jobs:
            with suppress(Unsent):  # its pilot met an error; a resume tries both again
                outcome = await self.ledger.play(cell, index, partial(send, cell.temperature))
                if self.live:
                    symptoms.outcome(outcome)
