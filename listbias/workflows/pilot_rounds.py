"""When the decisions of a `Selector` ask the trials of its pilot, and when they wait for them."""

from concurrent.futures import Future
from threading import Lock

import anyio

from listbias.harness.design.stimuli import Prior, Trial
from listbias.harness.exchange import Method, each
from listbias.harness.methods.priors import Pilot
from listbias.harness.running.threads import finished
from listbias.workflows.decision import ABSTAINED, DecisionCalls


class PilotRounds:
    """Shares out a pilot's calls among decisions, which may run on any threads and event loops.

    A round is one decision's list in each of its rotations. A decision asks one, unless those that
    are answered or running will complete the pilot. It then waits for half of the pilot's answers
    and not for all, so that a round which hangs holds up no other decision.
    """

    def __init__(self, pilot: Pilot) -> None:
        self._pilot = pilot
        self._lock = Lock()
        self._running = 0  # rounds
        self._round_ended = Future[None]()

    async def prior(self, method: Method, trial: Trial, decision: DecisionCalls) -> Prior | None:
        """What has been learnt so far. None if no call of the pilot has been answered."""
        pilot = self._pilot
        while not decision.late:
            with self._lock:
                round_ended, answered = self._round_ended, len(pilot.answers)
                if needed := answered + self._running * pilot.rotations < pilot.size:
                    self._running += 1
            if needed:
                await self._ask_round(method, trial, decision)
            if needed or 2 * answered >= pilot.size:
                break
            with anyio.CancelScope(deadline=decision.deadline) as waiting:
                await finished(round_ended)
            decision.late = waiting.cancelled_caught
        with self._lock:
            return pilot.prior

    async def _ask_round(self, method: Method, trial: Trial, decision: DecisionCalls) -> None:
        try:
            orders = trial.rotations(self._pilot.rotations, "pilot")
            answers = await each(method, orders, decision.ask)
            decision.answers.clear()  # they are no part of its result
            # A deadline cuts off the same orders each time, so that a liking for an item would
            # look like a liking for a position.
            if not decision.late:
                with self._lock:
                    for shown, answer in zip(orders, answers, strict=True):
                        if answer is not ABSTAINED:
                            self._pilot.add(len(self._pilot.answers), shown, answer)
        finally:
            with self._lock:
                self._running -= 1
                round_ended, self._round_ended = self._round_ended, Future()
            round_ended.set_result(None)
