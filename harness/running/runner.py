"""A pool of workers for each model, so that a slow or dead model holds up no other."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import anyio

from listbias.harness.grid import Job
from listbias.harness.providers import Call
from listbias.harness.providers.faults import Fatal
from listbias.harness.running.caller import Caller
from listbias.harness.running.ledger import Ledger, Paid, Unsent
from listbias.harness.running.money import Budget, OverBudget
from listbias.harness.running.symptoms import Symptoms


class Runner:
    def __init__(
        self, ledger: Ledger, callers: list[Caller], budget: Budget, live: bool = True
    ) -> None:
        self.ledger, self.callers, self.budget, self.live = ledger, callers, budget, live
        self.problems: dict[str, Exception] = {}  # why each stopped model stopped
        self.note = ""  # for the progress line
        self._scope: anyio.CancelScope | None = None
        self._stopped = False

    async def run(self) -> None:
        async with anyio.create_task_group() as models:
            self._scope = models.cancel_scope
            for caller in () if self._stopped else self.callers:
                caller.save = self.ledger.save_call
                models.start_soon(self._guarded, caller)

    def stop(self) -> None:
        """Send no more, and let the calls in flight land."""
        self._stopped = True
        if self._scope:
            self._scope.cancel()

    def abandon(self) -> None:
        for caller in self.callers:
            caller.abandon()

    async def _guarded(self, caller: Caller) -> None:
        try:
            await self.drive(caller)
        except* (Fatal, OverBudget) as group:
            self.problems[caller.model.label] = group.exceptions[0]

    async def drive(self, caller: Caller) -> None:
        symptoms = Symptoms(caller.model)
        for jobs in (self.ledger.pilots(caller.model), self.ledger.left(caller.model)):
            async with anyio.create_task_group() as workers:
                for _ in range(caller.model.most_in_flight):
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
