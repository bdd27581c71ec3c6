"""The calls behind one decision of a `Selector`. One that fails or comes late abstains."""

import math

import anyio

from listbias.harness.design.models import Model
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Answer, Ask, Method, Reply
from listbias.harness.providers import Call
from listbias.harness.providers.faults import Fatal, Fault
from listbias.harness.running.asker import Asker
from listbias.harness.running.caller import Caller

ABSTAINED = Answer(None)  # this very object stands for a call that failed or came late


class DecisionCalls:
    """With no `caller`, the method is the user's own function, and no model is asked."""

    def __init__(
        self,
        method: Method,
        trial_id: str,
        model: Model,
        temperature: float | None,
        caller: Caller | None,
        deadline: float,
    ) -> None:
        self._method, self._caller, self.deadline = method, caller, deadline
        self.ask = Asker(model, temperature, trial_id, self._send)
        self.answers: list[Answer] = []
        self.last_reply: str | None = None  # to quote in an error
        self.errors: list[Exception] = []
        self.late = False
        self._method_runs = 0
        self._running = 0  # the method's runs that are under way
        self._dropped = 0  # the method's runs that the deadline cut short, or came before

    @property
    def calls(self) -> int:
        return self.ask.sent if self._caller else self._method_runs

    @property
    def answered_share(self) -> float:
        """Of the method's runs, those that neither failed nor came late."""
        lost = len(self.errors) + self._dropped
        return len(self.answers) / (len(self.answers) + lost) if lost else 1

    async def answer(self, trial: Trial, ask: Ask) -> Answer:
        """The method's answer, or `ABSTAINED`. A fault that stops the model is raised."""
        if self.late:
            self._dropped += 1
            return ABSTAINED
        self._method_runs += 1
        self._running += 1
        failure = Fault if self._caller else Exception
        with anyio.CancelScope(deadline=self.deadline):
            try:
                answer = await self._method(trial, ask)
            except Fatal:
                raise
            except failure as error:
                self.errors.append(error)
                return ABSTAINED
            finally:
                self._running -= 1
            self.answers.append(answer)
            return answer
        self.late = True
        self._dropped += 1
        return ABSTAINED

    async def _send(self, call: Call) -> tuple[Reply, float | None]:
        assert self._caller, "a user's function asks no model"
        # A scoring remedy asks outside `answer`, and cannot do without any of its replies.
        with anyio.CancelScope(deadline=math.inf if self._running else self.deadline):
            reply, cost = await self._caller(call)
            self.last_reply = reply.text
            return reply, cost
        raise Fault("The deadline passed before the items were scored.")
