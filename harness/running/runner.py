"""A pool of workers for each model, so that a slow or dead model holds up no other."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import anyio

from listbias.harness.design.grid import Cell, Job
from listbias.harness.exchange import Reply
from listbias.harness.providers import Call
from listbias.harness.providers.faults import CannotScore, Fatal, Fault, Transient
from listbias.harness.running.caller import Caller
from listbias.harness.running.health_check import HealthCheck
from listbias.harness.running.money import Budget, OverBudget
from listbias.harness.running.player import NeedsCalls, TrialPlayer

log = logging.getLogger("listbias")
_MAX_REJECTED = 5  # lists of a cell


class Runner:
    def __init__(
        self, player: TrialPlayer, callers: list[Caller], budget: Budget, live: bool = True
    ) -> None:
        self.player, self.callers, self.budget, self.live = player, callers, budget, live
        self.problems: dict[str, Exception] = {}  # why each stopped model stopped
        self.set_aside: dict[Cell, Fault] = {}  # why each stopped cell stopped
        self._rejected: dict[Cell, set[object]] = defaultdict(set)
        self._playing: dict[anyio.CancelScope, Cell] = {}
        self.note = ""  # for the progress line
        self._scope: anyio.CancelScope | None = None
        self._stopped = False

    async def run(self) -> None:
        async with anyio.create_task_group() as models:
            self._scope = models.cancel_scope
            for caller in () if self._stopped else self.callers:
                caller.save, caller.charge = self.player.save_call, self.player.save_charge
                models.start_soon(self._drive_until_stopped, caller)

    def stop(self) -> None:
        """Send no more, and let the calls in flight finish."""
        self._stopped = True
        if self._scope:
            self._scope.cancel()

    def abandon(self) -> None:
        for caller in self.callers:
            caller.abandon()

    async def _drive_until_stopped(self, caller: Caller) -> None:
        try:
            await self.drive(caller)
        except* (Fatal, OverBudget) as group:
            self.problems[caller.model.label] = group.exceptions[0]

    async def drive(self, caller: Caller) -> None:
        health = HealthCheck(caller.model, caller.endpoint.honoured)
        for jobs in (self.player.pilots(caller.model), self.player.left(caller.model)):
            async with anyio.create_task_group() as workers:
                for _ in range(caller.model.max_in_flight):
                    workers.start_soon(self.work, jobs, caller, health)

    async def work(self, jobs: Iterator[Job], caller: Caller, health: HealthCheck) -> None:
        async def send(cell: Cell, call: Call) -> tuple[Reply, float | None]:
            if self.player.store.failure:
                raise Fatal(self.player.store.failure)
            try:
                paid = await caller(call)
            except Fault as fault:
                if self.live and not (isinstance(fault, Transient | Fatal) or call.request.body):
                    self._note_rejection(cell, call, fault)
                raise
            if self.live:
                health.reply(call, cell.temperature, paid[0])
            return paid

        for cell, index in jobs:
            if cell in self.set_aside:
                continue
            # Unsent: its pilot met an error, and a resume tries both again.
            with suppress(NeedsCalls), anyio.CancelScope() as scope:
                self._playing[scope] = cell
                outcome = await self.player.play(cell, index, partial(send, cell))
                rejected = cell.trial_id(index) in self.player.rejected
                if self.live and not (rejected or cell in self.set_aside):
                    health.outcome(outcome)
            del self._playing[scope]

    def _note_rejection(self, cell: Cell, call: Call, fault: Fault) -> None:
        """Leave out a cell whose first lists were all rejected, so that the others go on."""
        rejected, before = self._rejected[cell], len(self._rejected[cell])
        rejected.add(call.request.trial.case or call.trial_id)
        ids = map(cell.trial_id, range(cell.stimuli.limit))
        is_hopeless = isinstance(fault, CannotScore) and cell not in self.set_aside
        if is_hopeless or (
            before < _MAX_REJECTED == len(rejected) and self.player.done.isdisjoint(ids)
        ):
            self.set_aside[cell] = fault
            for scope in (scope for scope, other in self._playing.items() if other is cell):
                scope.cancel()
            log.warning(
                f"{cell.model.label}: Leaving out {cell.method.name} on lists of "
                f"{cell.stimuli.length}. {fault}"
            )
