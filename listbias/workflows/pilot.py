"""The pilot from which a `Selector` learns a prior, shared by the decisions that need it."""

from concurrent.futures import Future
from threading import Lock

import anyio

from listbias.harness.design.stimuli import Prior, Trial
from listbias.harness.exchange import Answer, Method, each
from listbias.harness.methods import priors
from listbias.harness.running.threads import finished
from listbias.workflows.decision import ABSTAINED, Decision

Played = list[tuple[Trial, Answer]]


class Pilot:
    """For lists of one length. Its decisions may run on any threads and event loops.

    A decision asks its own list in rotation, as one round, unless the rounds that are played or
    running will complete the pilot. It then waits for half of the pilot's answers and not for
    all, so that a round which hangs holds up no other decision.
    """

    def __init__(self, length: int, played: Played) -> None:
        self._size, self._rotations = priors.pilot_size(length), priors.rotations(length)
        self._played = played
        self._prior = priors.learn(played) if played else None
        self._lock = Lock()
        self._running = 0  # rounds
        self._round_ended = Future[None]()

    async def prior(self, method: Method, trial: Trial, decision: Decision) -> Prior | None:
        """What has been learnt so far. None if no call of the pilot has been answered."""
        while not decision.late:
            with self._lock:
                round_ended, answers = self._round_ended, len(self._played)
                if needed := answers + self._running * self._rotations < self._size:
                    self._running += 1
            if needed:
                await self._play(method, trial, decision)
            if needed or 2 * answers >= self._size:
                break
            with anyio.CancelScope(deadline=decision.deadline) as waiting:
                await finished(round_ended)
            decision.late = waiting.cancelled_caught
        return self._prior

    async def _play(self, method: Method, trial: Trial, decision: Decision) -> None:
        played: Played = []
        try:
            turns = trial.rotations(self._rotations, "pilot")
            answers = await each(method, turns, decision.ask)
            # A deadline cuts off the same turns each time, so an item would pass for a place.
            if not decision.late:
                pairs = zip(turns, answers, strict=True)
                played = [(turn, answer) for turn, answer in pairs if answer is not ABSTAINED]
            decision.heard.clear()  # they are no part of its result
        finally:
            with self._lock:
                self._running -= 1
                if played:
                    self._played += played
                    self._prior = priors.learn(self._played)
                round_ended, self._round_ended = self._round_ended, Future()
            round_ended.set_result(None)
